//! Makes, folds, renames and dissolves groups of nodes.

use crate::diagnostics::messages;
use crate::flow::{COLUMN_STEP, Edit, Flow, Group, Port, Position, ROW_STEP, overlaps};

/// The groups once these nodes have left them.
fn without(flow: &Flow, nodes: &[String]) -> Vec<Group> {
    let mut groups = flow.groups.clone();
    for group in &mut groups {
        group.nodes.retain(|name| !nodes.contains(name));
    }
    groups.retain(|group| !group.nodes.is_empty());
    groups
}

/// Returns the edit that puts the nodes in one group, and that group's name. If they include exactly one whole group,
/// the others join it.
pub fn group(flow: &Flow, nodes: &[String]) -> (Edit, String) {
    let mut groups = without(flow, nodes);
    let whole: Vec<&Group> = flow.groups.iter().filter(|group| group.is_within(nodes)).collect();
    let name = match whole.as_slice() {
        [only] => only.name.clone(),
        _ => messages::unused_name("Group", |name| groups.iter().any(|group| group.name == name)),
    };
    let in_file_order = flow.nodes.iter().map(|node| node.name.clone()).filter(|name| nodes.contains(name));
    groups.push(Group { name: name.clone(), nodes: in_file_order.collect(), is_folded: false });
    (Edit::SetGroups(groups), name)
}

/// Takes the nodes out of their groups. A group that is left without nodes is gone.
pub fn ungroup(flow: &Flow, nodes: &[String]) -> Vec<Edit> {
    let mut edits = set_folded(flow, nodes, false);
    edits.push(Edit::SetGroups(without(flow, nodes)));
    edits
}

pub fn rename(flow: &Flow, old: &str, new: &str) -> Edit {
    let mut groups = flow.groups.clone();
    if let Some(group) = groups.iter_mut().find(|group| group.name == old) {
        new.trim().clone_into(&mut group.name);
    }
    Edit::SetGroups(groups)
}

/// Puts a new node in a group if it is being inserted between nodes of that group.
pub(super) fn adopt(flow: &Flow, node: &str, from: &Port, feeds: &[(String, usize)]) -> Option<Edit> {
    let mut groups = flow.groups.clone();
    let group = groups.iter_mut().find(|group| group.contains(&from.node))?;
    if !feeds.iter().any(|(reader, _)| group.contains(reader)) {
        return None;
    }
    group.nodes.push(node.to_owned());
    Some(Edit::SetGroups(groups))
}

/// Folds or unfolds the groups of these nodes. Other nodes make room for a group that is unfolded.
pub fn set_folded(flow: &Flow, nodes: &[String], is_folded: bool) -> Vec<Edit> {
    let mut changed = flow.clone();
    let mut edits = Vec::new();
    for (index, group) in flow.groups.iter().enumerate() {
        if group.is_folded == is_folded || !nodes.iter().any(|node| group.contains(node)) {
            continue;
        }
        if !is_folded {
            make_room(&mut changed, group);
        }
        changed.groups[index].is_folded = is_folded;
    }
    for (name, position) in changed.layout {
        if flow.layout.get(&name) != Some(&position) {
            edits.push(Edit::Move(name, position));
        }
    }
    if changed.groups != flow.groups {
        edits.push(Edit::SetGroups(changed.groups));
    }
    edits
}

/// If a folded group's nodes would cover other cards, moves what is below the group down and what is beside it right.
fn make_room(flow: &mut Flow, group: &Group) {
    let [left, top] = flow.corner_of(group);
    let positions: Vec<_> = group.nodes.iter().filter_map(|name| flow.layout.get(name).copied()).collect();
    let is_covered = |card: Position| positions.iter().any(|position| overlaps(*position, card));
    if !flow.cards().iter().any(|(nodes, position)| !group.contains(&nodes[0]) && is_covered(*position)) {
        return;
    }
    let width = positions.iter().map(|[x, _]| x - left).max().unwrap_or(0);
    let height = positions.iter().map(|[_, y]| y - top).max().unwrap_or(0);
    let before = flow.clone();
    for (name, position) in flow.layout.iter_mut().filter(|(name, _)| !group.contains(name)) {
        // Another group moves as a whole.
        let [x, y] = before.group_of(name).map_or(*position, |other| before.corner_of(other));
        if y > top + ROW_STEP / 2 {
            position[1] += height;
        } else if x > left + COLUMN_STEP / 2 {
            position[0] += width;
        }
    }
}
