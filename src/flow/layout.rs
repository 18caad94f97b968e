//! Automatic layout of nodes on the canvas.

use super::{Flow, Position};

/// The horizontal distance between laid-out nodes.
pub const COLUMN_STEP: i32 = 260;
/// The vertical distance between laid-out nodes.
pub const ROW_STEP: i32 = 130;
/// A flow of more nodes than this that has no layout at all is tidied.
const MAX_NODES_UNTIDIED: usize = 12;
/// The room on the canvas of a small window.
const SMALL_CANVAS: [f32; 2] = [680.0, 270.0];

impl Flow {
    /// Gives each node that has no position one to the right of its inputs.
    pub fn lay_out(&mut self) {
        if self.layout.is_empty() && (self.nodes.len() > MAX_NODES_UNTIDIED || !self.groups.is_empty()) {
            self.layout = self.tidy_layout_within(SMALL_CANVAS);
        }
        let (ordered, in_cycles) = self.topological_order();
        let nodes = ordered.into_iter().chain(in_cycles).filter(|node| !self.layout.contains_key(&node.name));
        let unplaced: Vec<_> = nodes.map(|node| (node.name.clone(), node.inputs.clone())).collect();
        for (name, inputs) in unplaced {
            let rightmost =
                inputs.iter().rev().max_by_key(|input| self.layout.get(&input.node).map(|position| position[0]));
            let position = self.free_position_after(rightmost.map(|input| input.node.as_str()));
            self.layout.insert(name, position);
        }
    }

    /// The first free position to the right of a node, or at the left edge if none is given.
    pub fn free_position_after(&self, node: Option<&str>) -> Position {
        let [x, mut y] = node.and_then(|name| self.layout.get(name)).map_or([0, 0], |[x, y]| [x + COLUMN_STEP, *y]);
        while self.layout.values().any(|other| overlaps(*other, [x, y])) {
            y += ROW_STEP;
        }
        [x, y]
    }
}

/// Whether nodes at these positions would be too close. They may be a little closer than a full step.
pub fn overlaps(a: Position, b: Position) -> bool {
    (a[0] - b[0]).abs() < COLUMN_STEP - 40 && (a[1] - b[1]).abs() < ROW_STEP - 20
}
