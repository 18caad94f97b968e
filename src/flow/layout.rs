//! Automatic layout of nodes on the canvas.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Flow, Node, Position};

/// The horizontal distance between laid-out nodes.
pub const COLUMN_STEP: i32 = 260;
/// The vertical distance between laid-out nodes.
pub const ROW_STEP: i32 = 130;

impl Flow {
    /// Gives each node that has no position one to the right of its inputs.
    pub fn lay_out(&mut self) {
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

    /// A new layout for all nodes. A node's column is the length of the longest path to it. Rows come from a
    /// depth-first search along first inputs, so that each branch has a row of its own.
    pub fn tidy_layout(&self) -> IndexMap<String, Position> {
        let mut columns = HashMap::new();
        for node in self.topological_order().0 {
            let after_inputs = node.inputs.iter().filter_map(|input| Some(columns.get(&input.node)? + 1)).max();
            columns.insert(&node.name, after_inputs.unwrap_or(0));
        }
        let mut layout = IndexMap::new();
        let is_start = |node: &&Node| node.inputs.first().is_none_or(|input| self.node(&input.node).is_none());
        let mut pending: Vec<&Node> = self.nodes.iter().filter(is_start).rev().collect();
        let mut row = 0;
        while let Some(node) = pending.pop() {
            layout.insert(node.name.clone(), [columns.get(&node.name).unwrap_or(&0) * COLUMN_STEP, row * ROW_STEP]);
            let is_child = |next: &&Node| next.inputs.first().is_some_and(|input| input.node == node.name);
            let children: Vec<&Node> = self.nodes.iter().filter(is_child).collect();
            if children.is_empty() {
                row += 1;
            }
            pending.extend(children.into_iter().rev());
        }
        layout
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
fn overlaps(a: Position, b: Position) -> bool {
    (a[0] - b[0]).abs() < COLUMN_STEP - 40 && (a[1] - b[1]).abs() < ROW_STEP - 20
}
