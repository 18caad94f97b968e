//! Nodes on the clipboard are a flow file, so they paste into another window or into a text editor.

use std::collections::HashMap;
use std::path::Path;

use crate::authoring::{relocate, rename};
use crate::diagnostics::messages;
use crate::flow::{Edit, Flow, Group, Port, ROW_STEP};

/// The text for the named nodes. Its paths are absolute, since it may be pasted into a flow in any folder.
pub fn copy(flow: &Flow, folder: &Path, names: &[String]) -> String {
    let mut part =
        Flow { nodes: flow.nodes.iter().filter(|node| names.contains(&node.name)).cloned().collect(), ..flow.clone() };
    part.groups.retain(|group| group.is_within(names));
    let settings: String =
        part.nodes.iter().map(|node| serde_json::Value::Object(node.settings.clone()).to_string()).collect();
    part.parameters.retain(|name, _| settings.contains(&format!("${name}")));
    relocate::rewrite(&mut part, |path| folder.join(path).to_string_lossy().into_owned());
    part.to_text()
}

/// The edits that add the nodes below those already there, and their new names. `None` if the text is not a flow.
pub fn paste(flow: &Flow, folder: &Path, text: &str) -> Option<(Vec<Edit>, Vec<String>)> {
    let mut part = Flow::from_text(text).ok()?;
    part.lay_out();
    relocate::rewrite(&mut part, |path| {
        if Path::new(path).is_absolute() { relocate::as_written(Path::new(path), folder) } else { path.to_owned() }
    });
    let mut names: HashMap<String, String> = HashMap::new();
    for node in &part.nodes {
        let name = messages::unused_name(&node.name, |name| {
            flow.node(name).is_some() || names.values().any(|taken| taken == name)
        });
        names.insert(node.name.clone(), name);
    }
    let top = part.layout.values().map(|position| position[1]).min()?;
    let shift = flow.layout.values().map(|position| position[1] + ROW_STEP - top).max().unwrap_or(0);

    let mut parameters = flow.parameters.clone();
    for (name, parameter) in part.parameters {
        parameters.entry(name).or_insert(parameter);
    }
    let mut edits = vec![Edit::SetParameters(parameters)];
    for mut node in part.nodes {
        let [x, y] = part.layout[&node.name];
        node.name.clone_from(&names[&node.name]);
        let feeder = |name: &String| names.get(name).or(flow.node(name).map(|there| &there.name)).cloned();
        node.rewire(|_, input| Some(Port { node: feeder(&input.node)?, ..input.clone() }));
        node.settings.extend(rename::renamed_settings(&node, |name| names.get(name).cloned()));
        edits.push(Edit::Add(node, [x, y + shift]));
    }
    let mut groups = flow.groups.clone();
    for group in part.groups {
        let name = messages::unused_name(&group.name, |name| groups.iter().any(|other| other.name == name));
        groups.push(Group { name, nodes: group.nodes.iter().map(|node| names[node].clone()).collect(), ..group });
    }
    edits.push(Edit::SetGroups(groups));
    Some((edits, names.into_values().collect()))
}
