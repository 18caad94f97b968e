//! Groups of nodes, which are part of the layout and change no result.

use std::collections::HashSet;

use super::{Flow, Position};
use crate::diagnostics::{Error, Result};

/// A named set of nodes, which the canvas shows in a frame or folded into one card. Groups do not nest.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub nodes: Vec<String>,
    pub is_folded: bool,
}

impl Group {
    pub fn contains(&self, node: &str) -> bool {
        self.nodes.iter().any(|name| name == node)
    }

    /// Whether all its nodes are among these.
    pub fn is_within(&self, nodes: &[String]) -> bool {
        self.nodes.iter().all(|name| nodes.contains(name))
    }
}

impl Flow {
    pub fn group_of(&self, node: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.contains(node))
    }

    /// The group that has exactly these nodes.
    pub fn group_with(&self, nodes: &[String]) -> Option<&Group> {
        self.group_of(nodes.first()?).filter(|group| group.nodes.len() == nodes.len() && group.is_within(nodes))
    }

    /// The top left corner of a group's nodes, which is where its card is while it is folded.
    pub fn corner_of(&self, group: &Group) -> Position {
        let positions = group.nodes.iter().filter_map(|name| self.layout.get(name).copied());
        positions.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).unwrap_or_default()
    }

    /// The nodes that are in folded groups.
    pub fn hidden_nodes(&self) -> HashSet<&str> {
        self.groups.iter().filter(|group| group.is_folded).flat_map(|group| &group.nodes).map(String::as_str).collect()
    }

    /// The cards on the canvas, each with its position and the nodes that it stands for: one, or a folded group's.
    pub fn cards(&self) -> Vec<(&[String], Position)> {
        let hidden = self.hidden_nodes();
        let mut cards = Vec::new();
        for (name, position) in self.layout.iter().filter(|(name, _)| !hidden.contains(name.as_str())) {
            cards.push((std::slice::from_ref(name), *position));
        }
        for group in self.groups.iter().filter(|group| group.is_folded) {
            cards.push((group.nodes.as_slice(), self.corner_of(group)));
        }
        cards
    }

    /// Replaces the groups. Nodes that the flow lacks are left out, and so are groups without nodes.
    pub(super) fn set_groups(&mut self, mut groups: Vec<Group>) -> Result<()> {
        for group in &mut groups {
            group.nodes.retain(|name| self.node(name).is_some());
        }
        groups.retain(|group| !group.nodes.is_empty());
        let mut names = HashSet::new();
        let mut grouped = HashSet::new();
        for group in &groups {
            if group.name.trim().is_empty() {
                return Err(Error::invalid("a group's name cannot be empty"));
            }
            if !names.insert(&group.name) {
                return Err(Error::invalid(format!("there is already a group named \"{}\"", group.name)));
            }
            if let Some(node) = group.nodes.iter().find(|node| !grouped.insert(*node)) {
                let error = Error::invalid(format!("the groups list the node \"{node}\" twice"));
                return Err(error.with_hint("A node can be in only one group"));
            }
        }
        self.groups = groups;
        Ok(())
    }
}
