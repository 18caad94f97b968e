//! The flow file.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::{Flow, Node, Parameter, Port, Position, check_name};
use crate::diagnostics::{Error, ErrorKind, Result, messages};

pub const EXTENSION: &str = ".flow.json";
const VERSION: u64 = 1;
pub const MAX_NODES: usize = 2_000;
/// Keeps sums of positions far from overflow.
const FARTHEST: f64 = 1e6;

pub fn is_flow_file(path: &Path) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(EXTENSION)
}

impl Flow {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::load_with_text(path)?.0)
    }

    pub(super) fn load_with_text(path: &Path) -> Result<(Self, String)> {
        let bytes = std::fs::read(path).map_err(|error| Error::file("read", path, error))?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let flow = if is_damaged {
            Err(Error::invalid("a flow is UTF-8 text, and this is not"))
        } else {
            Self::from_text(&text)
        };
        Ok((flow.map_err(|error| error.prefixed(path.display()))?, text.into_owned()))
    }

    pub fn from_text(text: &str) -> Result<Self> {
        let value = serde_json::from_str(text).map_err(|error| Error::invalid(format!("not valid JSON: {error}")))?;
        let mut top = object(value, "a flow")?;
        match top.shift_remove("version").as_ref().and_then(Value::as_u64) {
            Some(VERSION) => {}
            Some(newer) if newer > VERSION => {
                return Err(Error::invalid(format!(
                    "this flow has version {newer}, from a newer Flowmill; this one reads version {VERSION}"
                )));
            }
            _ => return Err(Error::invalid(format!("a flow starts with \"version\": {VERSION}"))),
        }
        only_keys(&top, &["parameters", "nodes", "layout", "adf"])?;
        let mut flow = Self { adf: object(top.shift_remove("adf").unwrap_or(json!({})), "adf")?, ..Self::default() };
        for (name, value) in object(top.shift_remove("parameters").unwrap_or(json!({})), "parameters")? {
            let parameter = parameter(value).map_err(|error| error.prefixed(format!("parameter {name}")))?;
            flow.parameters.insert(name, parameter);
        }
        let nodes = match top.shift_remove("nodes").unwrap_or(json!([])) {
            Value::Array(nodes) if nodes.len() <= MAX_NODES => nodes,
            _ => {
                return Err(Error::invalid(format!(
                    "nodes must be a list of at most {}",
                    messages::counted(MAX_NODES as u64, "node")
                )));
            }
        };
        for (place, value) in nodes.into_iter().enumerate() {
            let node = node(value).and_then(|node| flow.check_new_name(&node.name).map(|()| node));
            flow.nodes.push(node.map_err(|error| error.prefixed(format!("node {}", place + 1)))?);
        }
        for (name, value) in object(top.shift_remove("layout").unwrap_or(json!({})), "layout")? {
            let position =
                position(value).ok_or_else(|| Error::invalid(format!("the layout of {name} must be [x, y]")))?;
            if flow.node(&name).is_some() {
                flow.layout.insert(name, position);
            }
        }
        Ok(flow)
    }

    /// A setting a line, so that a change shows as a small difference.
    pub fn to_text(&self) -> String {
        let mut sections = vec![format!("\"version\": {VERSION}")];
        if !self.parameters.is_empty() {
            let each = self.parameters.iter().map(|(name, parameter)| {
                let given = [
                    ("default", parameter.default.clone()),
                    ("expression", parameter.expression.clone().map(Value::from)),
                ];
                let default: String =
                    given.into_iter().filter_map(|(key, value)| Some(format!(", \"{key}\": {}", value?))).collect();
                format!("{}: {{ \"type\": {}{default} }}", json!(name), json!(parameter.ty))
            });
            sections.push(format!("\"parameters\": {}", block("{}", each)));
        }
        sections.push(format!("\"nodes\": {}", block("[]", self.nodes.iter().map(node_text))));
        let placed = self.nodes.iter().filter_map(|node| Some((&node.name, self.layout.get(&node.name)?)));
        sections.push(format!(
            "\"layout\": {}",
            block("{}", placed.map(|(name, [x, y])| format!("{}: [{x}, {y}]", json!(name))))
        ));
        sections.extend((!self.adf.is_empty()).then(|| format!("\"adf\": {}", json!(self.adf))));
        block("{}", sections.into_iter()) + "\n"
    }
}

fn node_text(node: &Node) -> String {
    const LONGEST_INLINE_LIST: usize = 80;
    let inputs: Vec<String> = node.inputs.iter().map(Port::to_string).collect();
    let head = [("name", json!(node.name)), ("kind", json!(node.kind)), ("inputs", json!(inputs))];
    let head = head.iter().take(if inputs.is_empty() { 2 } else { 3 }).map(|(key, value)| (*key, value));
    let members = head.chain(node.settings.iter().map(|(key, value)| (key.as_str(), value))).map(|(key, value)| {
        let items = value.as_array().map(|items| items.iter().map(Value::to_string).collect::<Vec<_>>());
        match items {
            Some(items) if items.concat().len() > LONGEST_INLINE_LIST => {
                format!("{}: {}", json!(key), block("[]", items.into_iter()))
            }
            Some(items) => format!("{}: [{}]", json!(key), items.join(", ")),
            None => format!("{}: {value}", json!(key)),
        }
    });
    block("{}", members)
}

fn block(brackets: &str, members: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = members.map(|member| format!("  {}", member.replace('\n', "\n  "))).collect();
    if lines.is_empty() {
        brackets.to_owned()
    } else {
        format!("{}\n{}\n{}", &brackets[..1], lines.join(",\n"), &brackets[1..])
    }
}

fn object(value: Value, what: &str) -> Result<Map<String, Value>> {
    if let Value::Object(members) = value {
        Ok(members)
    } else {
        Err(Error::invalid(format!("{what} must be a JSON object")))
    }
}

fn only_keys(members: &Map<String, Value>, known: &[&str]) -> Result<()> {
    let unknown = members.keys().find(|key| !known.contains(&key.as_str()));
    unknown.map_or(Ok(()), |key| Err(Error::unknown(ErrorKind::Invalid, "key", key, known.iter().copied())))
}

fn take_text(members: &mut Map<String, Value>, key: &str) -> Result<String> {
    if let Some(Value::String(text)) = members.shift_remove(key) {
        return Ok(text);
    }
    let others: Vec<&String> = members.keys().collect();
    let hint = messages::nearest(key, &others).map(|near| format!("; there is only \"{near}\"")).unwrap_or_default();
    Err(Error::invalid(format!("\"{key}\" must be given, as text{hint}")))
}

fn parameter(value: Value) -> Result<Parameter> {
    let mut members = object(value, "it")?;
    only_keys(&members, &["type", "default", "expression"])?;
    let expression = members.contains_key("expression").then(|| take_text(&mut members, "expression")).transpose()?;
    Ok(Parameter { ty: take_text(&mut members, "type")?, default: members.shift_remove("default"), expression })
}

fn node(value: Value) -> Result<Node> {
    let mut settings = object(value, "it")?;
    let (name, kind) = (take_text(&mut settings, "name")?, take_text(&mut settings, "kind")?);
    check_name(&name)?;
    let inputs: Vec<String> = serde_json::from_value(settings.shift_remove("inputs").unwrap_or(json!([])))
        .map_err(|_| Error::invalid(format!("the inputs of {name} must be a list of names, like [\"orders\"]")))?;
    Ok(Node { name, kind, inputs: inputs.iter().map(|input| Port::parse(input)).collect(), settings })
}

fn position(value: Value) -> Option<Position> {
    Some(
        serde_json::from_value::<[f64; 2]>(value)
            .ok()?
            .map(|coordinate| coordinate.round().clamp(-FARTHEST, FARTHEST) as i32),
    )
}
