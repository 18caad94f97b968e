//! Keeps references valid when a node or one of its outputs is renamed.

use serde_json::Value;

use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes;
use crate::nodes::common::references;
use crate::value::quote_name;

/// Rewrites the node names in an expression, as in `orders@id` and `prices#lookup(sku)`. `new_name` returns `None` for a
/// name that stays.
pub fn renamed_in(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let mut renamed = text.to_owned();
    for (name, span) in references::names_before(text, &["@", "#"]).into_iter().rev() {
        if let Some(new) = new_name(&name) {
            renamed.replace_range(span, &quote_name(&new));
        }
    }
    renamed
}

/// The key and the new value of each of a node's settings that [`renamed_in`] changes.
pub(super) fn renamed_settings(node: &Node, new_name: impl Fn(&str) -> Option<String>) -> Vec<(String, Value)> {
    let in_text =
        |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| renamed_in(text, &new_name).into());
    let mut changed = vec![];
    for setting in references::settings_of(node).iter().filter(|setting| setting.holds_expressions()) {
        let old = setting.raw(node);
        let new = old.as_array().map_or_else(|| in_text(old), |lines| lines.iter().map(in_text).collect());
        if new != *old {
            changed.push((setting.key.to_string(), new));
        }
    }
    changed
}

/// The further edits that keep a flow's meaning after `edit`. They update the expressions that name a renamed node, and
/// the wires from a renamed output.
pub fn follow_up_edits(before: &Flow, after: &Flow, edit: &Edit) -> Vec<Edit> {
    let mut edits = vec![];
    match edit {
        Edit::Rename { node: old, to } => {
            for node in &after.nodes {
                for (setting, value) in renamed_settings(node, |name| (name == old).then(|| to.clone())) {
                    edits.push(Edit::Configure { node: node.name.clone(), setting, value });
                }
            }
        }
        Edit::Configure { node, .. } => {
            let [old, new] = [before, after].map(|flow| flow.node(node).map(nodes::outputs).unwrap_or_default());
            // An output counts as renamed if its name is gone and the number of outputs is the same.
            if old.len() != new.len() {
                return edits;
            }
            for to in &after.nodes {
                for (input, from) in to.inputs.iter().enumerate() {
                    if from.node == *node
                        && !new.contains(&from.output)
                        && let Some(index) = old.iter().position(|output| *output == from.output)
                    {
                        let from = Port { node: node.clone(), output: new[index].clone() };
                        edits.push(Edit::Connect { from, to: to.name.clone(), input });
                    }
                }
            }
        }
        _ => {}
    }
    edits
}
