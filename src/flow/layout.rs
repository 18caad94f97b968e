//! Finds a place for the nodes that have none.

use indexmap::IndexMap;

use super::{Flow, Node, Position};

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

    /// A layout from nothing, in which each branch keeps to its own line.
    pub fn tidy_layout(&self) -> IndexMap<String, Position> {
        let mut layout = IndexMap::new();
        let is_start = |node: &&Node| node.inputs.first().is_none_or(|input| self.node(&input.node).is_none());
        let mut pending: Vec<(&Node, i32)> = self.nodes.iter().filter(is_start).rev().map(|node| (node, 0)).collect();
        let mut row = 0;
        while let Some((node, column)) = pending.pop() {
            layout.insert(node.name.clone(), [column * COLUMN_STEP, row * ROW_STEP]);
            let before = pending.len();
            let fed = self.nodes.iter().filter(|next| next.inputs.first().is_some_and(|input| input.node == node.name));
            pending.extend(fed.rev().map(|next| (next, column + 1)));
            row += i32::from(pending.len() == before);
        }
        layout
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
