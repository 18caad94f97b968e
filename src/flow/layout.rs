//! Finds a place for the nodes that have none.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Flow, Node, Position};

pub const COLUMN_STEP: i32 = 260;
pub const ROW_STEP: i32 = 130;

impl Flow {
    /// Puts each to the right of its inputs.
    pub fn lay_out(&mut self) {
        let (ordered, left_over) = self.topological_order();
        let nodes = ordered.into_iter().chain(left_over).filter(|node| !self.layout.contains_key(&node.name));
        let unplaced: Vec<_> = nodes.map(|node| (node.name.clone(), node.inputs.clone())).collect();
        for (name, inputs) in unplaced {
            let rightmost =
                inputs.iter().rev().max_by_key(|input| self.layout.get(&input.node).map(|position| position[0]));
            let position = self.free_position_after(rightmost.map(|input| input.node.as_str()));
            self.layout.insert(name, position);
        }
    }

    /// A layout from nothing, in which each branch keeps to its own line and each node is right of all its inputs.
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
            let before = pending.len();
            pending.extend(
                self.nodes.iter().filter(|next| next.inputs.first().is_some_and(|input| input.node == node.name)).rev(),
            );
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
