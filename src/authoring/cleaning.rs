//! Puts a cleaning step into the flow, so that everything downstream sees the cleaned rows.

use super::{inline, insert};
use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes::kinds::clean::{self, Action, CleanConfig, Step};

/// One step of a Clean node.
#[derive(Clone, Debug, PartialEq)]
pub struct StepAddress {
    pub node: String,
    /// Counted from 0.
    pub index: usize,
}

impl StepAddress {
    pub fn is_in(&self, node: &Node) -> bool {
        self.node == node.name && self.index < CleanConfig::STEPS.get(node).len()
    }

    /// Whether the step exists and others follow it, so that its rows are not those of its node.
    pub fn has_later_steps(&self, flow: &Flow) -> bool {
        flow.node(&self.node).is_some_and(|node| self.index + 1 < CleanConfig::STEPS.get(node).len())
    }
}

/// Returns the edits that apply `step` to the rows at a port, and where the step then is.
///
/// A Clean node takes it itself: straight after the step `after` if that is one of its own, and otherwise last. Any
/// other node gets a new Clean node between it and all its consumers. A sink or a cache has no output, so its rows are
/// cleaned on their way in, which leaves the other consumers of its input alone.
pub fn add_step(flow: &Flow, port: &Port, step: Step, after: Option<&StepAddress>) -> (Vec<Edit>, StepAddress) {
    let (from, consumers) = inline::wires_at(flow, port);
    if consumers == consumers_of(flow, from)
        && let Some(node) = flow.node(&from.node)
        && clean::takes_another_step(flow, from)
    {
        let mut steps = CleanConfig::STEPS.get(node);
        let mut index = match after {
            Some(after) if after.node == node.name => steps.len().min(after.index + 1),
            _ => steps.len(),
        };
        if index > 0 && merge_reorders(&mut steps[index - 1], &step) {
            index -= 1;
        } else {
            steps.insert(index, step);
        }
        return (vec![CleanConfig::STEPS.edit(&node.name, steps)], StepAddress { node: node.name.clone(), index });
    }
    let mut node = insert::node(&clean::KIND);
    CleanConfig::STEPS.set(&mut node, vec![step]);
    let (edits, node) = insert::between(flow, node, from, &consumers);
    (edits, StepAddress { node, index: 0 })
}

/// If both steps move columns, makes the earlier one do the work of both. Returns whether it did.
fn merge_reorders(earlier: &mut Step, later: &Step) -> bool {
    let moves_columns = |step: &Step| step.action == Action::Reorder && !step.off && !step.columns.is_empty();
    if !moves_columns(earlier) || !moves_columns(later) {
        return false;
    }
    earlier.columns.retain(|name| !later.columns.contains(name));
    earlier.columns.splice(..0, later.columns.iter().cloned());
    true
}

/// Each input that a port feeds, as a node's name and an index.
pub(super) fn consumers_of(flow: &Flow, port: &Port) -> Vec<(String, usize)> {
    let mut consumers = Vec::new();
    for node in &flow.nodes {
        for (index, input) in node.inputs.iter().enumerate() {
            if input == port {
                consumers.push((node.name.clone(), index));
            }
        }
    }
    consumers
}

pub fn rename_step(old: &str, new: &str) -> Step {
    Step { action: Action::Rename { names: vec![(old.to_owned(), new.to_owned())] }, columns: vec![], off: false }
}

/// Guesses the text at which to split values, from a few of them.
pub fn likely_separator(samples: &[String]) -> &'static str {
    const SEPARATORS: [&str; 11] = [", ", ",", "; ", ";", " | ", "|", " - ", "/", "@", " ", "-"];
    let is_in_most = |separator: &&str| samples.iter().filter(|it| it.contains(separator)).count() * 2 > samples.len();
    SEPARATORS.into_iter().find(is_in_most).unwrap_or(",")
}
