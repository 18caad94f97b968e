//! Finds a place for the nodes that have none.

use super::{Flow, Position};

pub const COLUMN_STEP: i32 = 260;
pub const ROW_STEP: i32 = 130;

impl Flow {
    /// Puts each to the right of its first input.
    pub fn lay_out(&mut self) {
        let (ordered, left_over) = self.in_order();
        let nodes = ordered.into_iter().chain(left_over).filter(|node| !self.layout.contains_key(&node.name));
        let unplaced: Vec<_> =
            nodes.map(|node| (node.name.clone(), node.inputs.first().map(|input| input.node.clone()))).collect();
        for (name, input) in unplaced {
            let position = self.free_position_after(input.as_deref());
            self.layout.insert(name, position);
        }
    }

    /// The first free place to the right of a node, or at the left edge.
    pub fn free_position_after(&self, node: Option<&str>) -> Position {
        let [x, mut y] = node.and_then(|name| self.layout.get(name)).map_or([0, 0], |[x, y]| [x + COLUMN_STEP, *y]);
        while self
            .layout
            .values()
            .any(|other| (other[0] - x).abs() < COLUMN_STEP - 40 && (other[1] - y).abs() < ROW_STEP - 20)
        {
            y += ROW_STEP;
        }
        [x, y]
    }
}
