//! Every change to a flow, as a value. Gestures, menus and tests all make these.

use indexmap::IndexMap;
use serde_json::Value;

use super::{Flow, Node, Parameter, Port, Position, check_name};
use crate::diagnostics::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Add(Node, Position),
    /// Whatever the node fed is then fed by the node's own input.
    Remove(String),
    /// Wires follow.
    Rename {
        node: String,
        to: String,
    },
    Move(String, Position),
    /// Replaces the wire at that input, if there is one.
    Connect {
        from: Port,
        to: String,
        input: usize,
    },
    Disconnect {
        to: String,
        input: usize,
    },
    /// `Null` takes the setting away.
    Configure {
        node: String,
        setting: String,
        value: Value,
    },
    SetParameters(IndexMap<String, Parameter>),
}

impl Flow {
    /// A refused edit changes nothing.
    pub fn apply(&mut self, edit: Edit) -> Result<()> {
        match edit {
            Edit::Add(node, position) => {
                self.check_new_name(&node.name)?;
                self.layout.insert(node.name.clone(), position);
                self.nodes.push(node);
            }
            Edit::Remove(name) => {
                let feeder = self.node_mut(&name)?.input(0).cloned();
                self.nodes.retain(|node| node.name != name);
                self.layout.shift_remove(&name);
                let healed = |_, input: &Port| {
                    if input.node == name {
                        feeder.clone().filter(|_| input.output.is_empty())
                    } else {
                        Some(input.clone())
                    }
                };
                self.nodes.iter_mut().for_each(|node| node.rewire(healed));
            }
            Edit::Rename { node, to } if node == to => {}
            Edit::Rename { node, to } => {
                self.check_new_name(&to)?;
                self.node_mut(&node)?.name.clone_from(&to);
                let wires =
                    self.nodes.iter_mut().flat_map(|other| &mut other.inputs).filter(|input| input.node == node);
                wires.for_each(|input| input.node.clone_from(&to));
                self.layout.shift_remove(&node).map(|position| self.layout.insert(to, position));
            }
            Edit::Move(name, position) => {
                self.node_mut(&name)?;
                self.layout.insert(name, position);
            }
            Edit::Connect { from, to, input } => {
                if self.upstream(&from.node).contains(to.as_str()) {
                    return Err(Error::invalid(format!(
                        "{to} already feeds {}, so that wire would make a loop",
                        from.node
                    )));
                }
                let inputs = &mut self.node_mut(&to)?.inputs;
                inputs.resize(inputs.len().max(input + 1), Port::unwired());
                inputs[input] = from;
            }
            Edit::Disconnect { to, input } => {
                self.node_mut(&to)?.rewire(|place, from| (place != input).then(|| from.clone()))
            }
            Edit::Configure { node, setting, value: Value::Null } => {
                _ = self.node_mut(&node)?.settings.shift_remove(&setting)
            }
            Edit::Configure { node, setting, value } => _ = self.node_mut(&node)?.settings.insert(setting, value),
            Edit::SetParameters(parameters) => self.parameters = parameters,
        }
        Ok(())
    }

    pub fn check_new_name(&self, name: &str) -> Result<()> {
        check_name(name)?;
        self.node(name).map_or(Ok(()), |_| Err(Error::invalid(format!("there is already a node named \"{name}\""))))
    }

    fn node_mut(&mut self, name: &str) -> Result<&mut Node> {
        self.nodes
            .iter_mut()
            .find(|node| node.name == name)
            .ok_or_else(|| Error::invalid(format!("no node \"{name}\"")))
    }
}
