//! The nodes that the window offers to add, and where they go. Plain edits come out, so all of it can be undone.

use std::path::Path;

use crate::diagnostics::messages;
use crate::flow::{COLUMN_STEP, Edit, Flow, Node, Port, Position, ROW_STEP};
use crate::nodes;
use crate::value::{Fields, Type, quote_name, quote_path};

#[derive(Clone, Debug)]
pub enum InsertAt {
    /// To the right of a port and wired to it. If only sinks follow the port, they then follow the new node.
    After(Port),
    /// A new branch from a port, wherever there is room.
    Branch(Port),
    At {
        position: Position,
        from: Option<Port>,
    },
    /// In the middle of the wire that goes into this node.
    InWire {
        position: Position,
        to: String,
        input: usize,
    },
    /// Unwired, wherever there is room.
    Free,
}

pub fn node(kind: &str) -> Node {
    Node::new(kind, kind)
}

/// The edits that add `node`, and the name that it gets.
pub fn add(flow: &Flow, folder: &Path, mut node: Node, place: InsertAt) -> (Vec<Edit>, String) {
    node.name = flow.unused_name(&node.name);
    let kind = nodes::kind(&node.kind).ok();
    let (takes_input, gives_output) =
        (kind.is_some_and(|it| it.takes_input()), kind.is_some_and(|it| !(it.outputs)(&node).is_empty()));
    let fed_by = |port: &Port| flow.nodes.iter().filter(|other| other.inputs.contains(port)).collect::<Vec<_>>();
    let sinks_only =
        |port: &Port| Some(fed_by(port)).filter(|fed| !fed.is_empty() && fed.iter().all(|it| it.kind == "sink"));
    let (from, position, followers) = match place {
        InsertAt::At { position, from } => (from, position, vec![]),
        InsertAt::InWire { position, to, input } => (
            flow.node(&to).and_then(|to| to.input(input).cloned()),
            position,
            flow.node(&to).map(|to| (to, input)).into_iter().collect(),
        ),
        InsertAt::After(port)
            if takes_input
                && gives_output
                && let Some(sinks) = sinks_only(&port) =>
        {
            (
                Some(port),
                flow.layout.get(&sinks[0].name).copied().unwrap_or_default(),
                sinks.into_iter().map(|sink| (sink, 0)).collect(),
            )
        }
        InsertAt::After(port) | InsertAt::Branch(port) if takes_input => {
            (Some(port.clone()), flow.free_position_after(Some(&port.node)), vec![])
        }
        _ => (None, flow.free_position_after(None), vec![]),
    };
    node.inputs.extend(from.filter(|_| takes_input));
    if node.kind == "sink" && !node.settings.contains_key("path") && !node.inputs.is_empty() {
        let path = output_path(flow, folder, &source_name(flow, &node.inputs[0].node));
        node = node.with("path", path);
    }
    let port = nodes::first_port(&node);
    let mut edits = vec![Edit::Add(node, position)];
    edits.extend(followers.into_iter().flat_map(|(next, input)| feed(flow, &port, position, &next.name, input)));
    (edits, port.node)
}

/// Puts a node that has no wires into the one that goes into `to`.
pub fn splice(flow: &Flow, node: &str, to: &str, input: usize) -> Vec<Edit> {
    let from = flow.node(to).and_then(|to| to.input(input).cloned());
    let wire_in = from.map(|from| Edit::Connect { from, to: node.to_owned(), input: 0 });
    let port = flow.node(node).map_or_else(|| Port::main(node), nodes::first_port);
    wire_in
        .into_iter()
        .chain(feed(flow, &port, flow.layout.get(node).copied().unwrap_or_default(), to, input))
        .collect()
}

/// What else must change for an edit to leave the flow meaning the same: expressions that name a renamed node, and
/// wires from a renamed output.
pub fn following(before: &Flow, after: &Flow, edit: &Edit) -> Vec<Edit> {
    match edit {
        Edit::Rename { node: old, to } => {
            let of_node = |node: &Node| {
                let changed = nodes::common::references::renamed(node, |name| (name == old).then(|| to.clone()));
                changed
                    .into_iter()
                    .map(|(setting, value)| Edit::Configure { node: node.name.clone(), setting, value })
                    .collect::<Vec<_>>()
            };
            after.nodes.iter().flat_map(of_node).collect()
        }
        Edit::Configure { node, .. } => {
            let [old, new] = [before, after].map(|flow| flow.node(node).map(nodes::outputs).unwrap_or_default());
            let moved = |to: &Node, input: usize, from: &Port| {
                let is_gone = from.node == *node && old.len() == new.len() && !new.contains(&from.output);
                let output = new.get(old.iter().position(|output| is_gone && *output == from.output)?)?.clone();
                Some(Edit::Connect { from: Port { node: node.clone(), output }, to: to.name.clone(), input })
            };
            after
                .nodes
                .iter()
                .flat_map(|to| to.inputs.iter().enumerate().filter_map(move |(input, from)| moved(to, input, from)))
                .collect()
        }
        _ => vec![],
    }
}

/// Wires a port into `to`, and moves it and all that follow it to the right where they would be too close.
fn feed(flow: &Flow, from: &Port, mut position: Position, to: &str, input: usize) -> Vec<Edit> {
    let mut edits = vec![Edit::Connect { from: from.clone(), to: to.to_owned(), input }];
    let feeder = flow.node(to).and_then(|to| flow.layout.get(&to.input(input)?.node));
    if let Some([x, y]) =
        feeder.filter(|[x, y]| position[0] < x + COLUMN_STEP && (position[1] - y).abs() < ROW_STEP / 2)
    {
        position = [x + COLUMN_STEP, *y];
        edits.push(Edit::Move(from.node.clone(), position));
    }
    let shift = flow.layout.get(to).map_or(0, |next| position[0] + COLUMN_STEP - next[0]);
    let following = flow.layout.iter().filter(|(name, _)| shift > 0 && flow.upstream(name).contains(to));
    edits.extend(following.map(|(name, [x, y])| Edit::Move(name.clone(), [x + shift, *y])));
    edits
}

fn source_name(flow: &Flow, from: &str) -> String {
    let upstream = flow.upstream(from);
    let source = flow.nodes.iter().find(|node| node.kind == "source" && upstream.contains(node.name.as_str()));
    source
        .and_then(|source| source.settings.get("path")?.as_str())
        .map_or("result".into(), |path| name_from(Path::new(path.split('?').next().unwrap_or(path))))
}

/// A CSV file that is not there yet and that no other sink writes.
pub fn output_path(flow: &Flow, folder: &Path, stem: &str) -> String {
    let path = |stem: &str| format!("out/{stem}.csv");
    let is_written =
        |path: &str| flow.nodes.iter().any(|node| node.settings.get("path").is_some_and(|other| other == path));
    path(&messages::unused_name(stem, |stem| folder.join(path(stem)).exists() || is_written(&path(stem))))
}

/// A node's name from a file's: `orders` for `data/orders.json.gz`.
pub fn name_from(path: &Path) -> String {
    plain_name(path.file_name().unwrap_or_default().to_string_lossy().split('.').next().unwrap_or_default())
}

pub fn plain_name(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "data".into() } else { words.join("_") }
}

fn named_for(path: &[String], kind: &str) -> Node {
    Node::new(&plain_name(path.last().map_or(kind, String::as_str)), kind)
}

pub fn unroll_line(path: &[String], ty: &Type) -> String {
    quote_path(path) + if matches!(ty, Type::Array(_)) { "" } else { ".*" }
}

pub fn flatten(path: &[String], ty: &Type) -> Node {
    named_for(path, "flatten").with("unroll", vec![unroll_line(path, ty)])
}

/// `name = path`, which replaces a column and adds a nested field.
pub fn in_place(path: &[String]) -> String {
    format!("{} = {}", quote_name(&path.join("_")), quote_path(path))
}

pub fn parse(path: &[String], format: &str) -> Node {
    let node = if format == "json" { node("parse") } else { node("parse").with("format", format) };
    node.with("columns", vec![in_place(path)])
}

/// The format that texts seem to be in.
pub fn format_of_texts(samples: &[String]) -> Option<&'static str> {
    let start = |sample: &String| sample.trim_start_matches("\\n").trim_start().chars().next();
    match samples.iter().filter_map(start).collect::<Vec<_>>().as_slice() {
        [] => None,
        starts if starts.iter().filter(|c| matches!(c, '{' | '[')).count() * 2 > starts.len() => Some("json"),
        starts if starts.iter().all(|c| *c == '<') => Some("xml"),
        _ => None,
    }
}

pub fn stringify(path: &[String]) -> Node {
    node("stringify").with("columns", vec![in_place(path)])
}

pub fn group_by(column: &str) -> Node {
    let count = if column == "rows" { "count = count()" } else { "rows = count()" };
    node("aggregate").with("group_by", vec![quote_name(column)]).with("columns", vec![count])
}

pub fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

// Renaming and dropping are rules, so that a column which the data gains later still flows.
pub fn rename(column: &str, to: &str) -> Node {
    let rule = format!("each(match(true()), iif(name == {}, {}, name) = $$)", text_literal(column), text_literal(to));
    Node::new("rename", "select").with("columns", vec![rule])
}

pub fn drop_column(column: &str) -> Node {
    Node::new("drop", "select").with("columns", vec![format!("each(match(name != {}))", text_literal(column))])
}

/// A mapping line for a path: bare where its last name is free, else named after as much of the path as it takes.
pub fn mapping_line(path: &[String], is_taken: impl Fn(&str) -> bool) -> (String, String) {
    let mut names = (1..=path.len()).map(|count| path[path.len() - count..].join("_"));
    let name = names.find(|name| !is_taken(name)).unwrap_or_else(|| messages::unused_name(&path.join("_"), &is_taken));
    let line = if Some(&name) == path.last() {
        quote_path(path)
    } else {
        format!("{} = {}", quote_name(&name), quote_path(path))
    };
    (name, line)
}

pub fn mapping_lines(paths: &[Vec<String>], reserved: &[String]) -> Vec<String> {
    let mut taken: std::collections::HashSet<String> = reserved.iter().cloned().collect();
    let line = |path: &Vec<String>| {
        let (name, line) = mapping_line(path, |name| taken.contains(name));
        taken.insert(name);
        line
    };
    paths.iter().map(line).collect()
}

/// A flatten that gives just these fields, unrolling the arrays that they are in.
pub fn keep(columns: &Fields, paths: &[Vec<String>]) -> Node {
    let mut arrays = Vec::new();
    for path in paths {
        let is_array = |length: &usize| matches!(columns.type_at(&path[..*length]), Type::Array(_));
        arrays.extend(
            (1..=path.len()).rev().find(is_array).map(|length| &path[..length]).filter(|array| !arrays.contains(array)),
        );
    }
    let innermost =
        arrays.iter().filter(|array| !arrays.iter().any(|other| other.len() > array.len() && other.starts_with(array)));
    let unroll: Vec<String> = innermost.map(|array| quote_path(array)).collect();
    let node = if unroll.is_empty() { node("flatten") } else { node("flatten").with("unroll", unroll) };
    node.with("columns", mapping_lines(paths, &[]))
}
