//! Puts nodes into the flow at the rows in view, so that everything downstream reads their result.

use super::cleaning::{self, StepAddress};
use super::insert;
use crate::diagnostics::Result;
use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes;
use crate::nodes::kinds::clean::{self, CleanConfig};

/// Returns the edits that apply a chain of nodes to the rows at a port, and the name of the node that ends it.
///
/// The steps of a Clean node go where [`cleaning::add_step`] puts them. If the rows are those after `open_step`, which
/// is in the middle of its node, the later steps move to a Clean node of their own after the chain.
pub fn add_nodes(
    flow: &Flow,
    port: &Port,
    chain: Vec<Node>,
    open_step: Option<&StepAddress>,
) -> Result<(Vec<Edit>, String)> {
    let mut draft = Draft { flow: flow.clone(), edits: vec![], port: port.clone() };
    let open_step = open_step.filter(|step| step.node == port.node && step.has_later_steps(flow));
    let mut later_steps = Vec::new();
    if let Some(step) = open_step
        && let Some(node) = flow.node(&step.node)
    {
        let mut steps = CleanConfig::STEPS.get(node);
        later_steps = steps.split_off(step.index + 1);
        draft.apply(vec![CleanConfig::STEPS.edit(&node.name, steps)], &node.name)?;
    }
    for node in chain {
        draft.add(node)?;
    }
    let last = draft.port.node.clone();
    if !later_steps.is_empty() {
        let mut rest = insert::node(&clean::KIND);
        CleanConfig::STEPS.set(&mut rest, later_steps);
        draft.add(rest)?;
    }
    Ok((draft.edits, last))
}

/// A flow with the edits so far, since each edit depends on those before it.
struct Draft {
    flow: Flow,
    edits: Vec<Edit>,
    /// Where the next node goes.
    port: Port,
}

impl Draft {
    fn add(&mut self, node: Node) -> Result<()> {
        if !clean::KIND.matches(&node) {
            let (from, consumers) = wires_at(&self.flow, &self.port);
            let (edits, name) = insert::between(&self.flow, node, from, &consumers);
            return self.apply(edits, &name);
        }
        for step in CleanConfig::STEPS.get(&node) {
            let (edits, step) = cleaning::add_step(&self.flow, &self.port, step, None);
            self.apply(edits, &step.node)?;
        }
        Ok(())
    }

    fn apply(&mut self, edits: Vec<Edit>, last_node: &str) -> Result<()> {
        for edit in edits {
            self.flow.apply(edit.clone())?;
            self.edits.push(edit);
        }
        self.port = Port::main(last_node);
        Ok(())
    }
}

/// The wires that carry the rows at a port: where they leave from, and the inputs that they feed. A sink or a cache has
/// no output, so for one of those it is the wire into it.
pub fn wires_at<'a>(flow: &'a Flow, port: &'a Port) -> (&'a Port, Vec<(String, usize)>) {
    if let Some(node) = flow.node(&port.node)
        && nodes::outputs(node).is_empty()
        && let Some(input) = node.input(0)
    {
        return (input, vec![(node.name.clone(), 0)]);
    }
    (port, cleaning::consumers_of(flow, port))
}
