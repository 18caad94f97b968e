//! The nodes that the window offers to add, and where they go. Plain edits come out, so all of it can be undone.

use std::path::Path;

use super::grouping;
use crate::connect::Uri;
use crate::diagnostics::messages;
use crate::flow::{COLUMN_STEP, Edit, Flow, Node, Port, Position, ROW_STEP};
use crate::formats::io::file_list;
use crate::nodes::common::paths;
use crate::nodes::kinds::flatten::{self, FlattenConfig};
use crate::nodes::kinds::parse::{self, ParseConfig, ParseFormat};
use crate::nodes::kinds::sink::{self, SinkConfig};
use crate::nodes::kinds::source;
use crate::nodes::kinds::stringify::{self, StringifyConfig};
use crate::nodes::{self, Kind};
use crate::value::{Fields, Type, quote_name, quote_path};

/// Where a new node goes on the canvas, and how it is wired.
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

/// A new node that is named after its kind.
pub fn node(kind: &Kind) -> Node {
    kind.node(kind.name)
}

/// An [`InsertAt`] that has been resolved against a flow.
struct Placement {
    from: Option<Port>,
    position: Position,
    /// The inputs that the new node feeds, each as a node's name and an index.
    feeds: Vec<(String, usize)>,
}

fn placement(flow: &Flow, node: &Node, at: InsertAt) -> Placement {
    let takes_input = nodes::kind(&node.kind).is_ok_and(Kind::takes_input);
    if let InsertAt::After(port) = &at
        && takes_input
        && !nodes::outputs(node).is_empty()
    {
        let readers: Vec<&Node> = flow.nodes.iter().filter(|other| other.inputs.contains(port)).collect();
        if !readers.is_empty() && readers.iter().all(|reader| sink::KIND.matches(reader)) {
            return Placement {
                from: Some(port.clone()),
                position: flow.layout.get(&readers[0].name).copied().unwrap_or_default(),
                feeds: readers.iter().map(|sink| (sink.name.clone(), 0)).collect(),
            };
        }
    }
    let mut placement = match at {
        InsertAt::At { position, from } => Placement { from, position, feeds: vec![] },
        InsertAt::InWire { position, to, input } => match flow.node(&to) {
            Some(reader) => Placement { from: reader.input(input).cloned(), position, feeds: vec![(to, input)] },
            None => Placement { from: None, position, feeds: vec![] },
        },
        InsertAt::After(port) | InsertAt::Branch(port) if takes_input => {
            Placement { position: flow.free_position_after(Some(&port.node)), from: Some(port), feeds: vec![] }
        }
        _ => Placement { from: None, position: flow.free_position_after(None), feeds: vec![] },
    };
    if !takes_input {
        placement.from = None;
    }
    placement
}

/// Returns the edits that add `node`, and the name that it gets. A new sink also gets a path.
pub fn add(flow: &Flow, folder: &Path, mut node: Node, at: InsertAt) -> (Vec<Edit>, String) {
    node.name = flow.unused_name(&node.name);
    let Placement { from, position, feeds } = placement(flow, &node, at);
    node.inputs.extend(from);
    if sink::KIND.matches(&node) && !SinkConfig::PATH.is_written(&node) && !node.inputs.is_empty() {
        let path = output_path(flow, folder, &source_name(flow, &node.inputs[0].node));
        SinkConfig::PATH.set(&mut node, path);
    }
    let port = nodes::first_port(&node);
    let adoption = node.input(0).and_then(|from| grouping::adopt(flow, &node.name, from, &feeds));
    let mut edits = vec![Edit::Add(node, position)];
    edits.extend(adoption);
    for (reader, input) in feeds {
        edits.extend(feed(flow, &port, position, &reader, input));
    }
    (edits, port.node)
}

/// Returns the edits that add `node` between a port and some of the inputs that it feeds, and the name that it gets.
pub(super) fn between(flow: &Flow, mut node: Node, from: &Port, feeds: &[(String, usize)]) -> (Vec<Edit>, String) {
    node.name = flow.unused_name(&node.name);
    node.inputs = vec![from.clone()];
    let port = nodes::first_port(&node);
    // It takes the place of the leftmost node that it feeds. That and all that follow move one column to the right.
    let leftmost = feeds.iter().filter_map(|(name, _)| flow.layout.get(name)).min();
    let position = leftmost.copied().unwrap_or_else(|| flow.free_position_after(Some(&from.node)));
    let mut edits = vec![Edit::Add(node, position)];
    edits.extend(grouping::adopt(flow, &port.node, from, feeds));
    for (to, input) in feeds {
        edits.push(Edit::Connect { from: port.clone(), to: to.clone(), input: *input });
    }
    for (name, [x, y]) in flow.layout.iter() {
        let upstream = flow.upstream(name);
        if feeds.iter().any(|(to, _)| upstream.contains(to.as_str())) {
            edits.push(Edit::Move(name.clone(), [x + COLUMN_STEP, *y]));
        }
    }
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
    if shift > 0 {
        for (name, [x, y]) in flow.layout.iter().filter(|(name, _)| flow.upstream(name).contains(to)) {
            edits.push(Edit::Move(name.clone(), [x + shift, *y]));
        }
    }
    edits
}

/// A name for the results of the node `from`, after the file of its first source.
pub(super) fn source_name(flow: &Flow, from: &str) -> String {
    let upstream = flow.upstream(from);
    let source = flow.nodes.iter().find(|node| source::KIND.matches(node) && upstream.contains(node.name.as_str()));
    match source.map_or("", paths::written) {
        "" => "result".into(),
        path if let (Some(source), Some(_)) = (source, file_list::at_end_of(path)) => source.name.clone(),
        path => name_from(Path::new(Uri::parse(path).without_query())),
    }
}

/// The path of a CSV file that does not exist yet and that no other sink writes.
fn output_path(flow: &Flow, folder: &Path, stem: &str) -> String {
    let path = |stem: &str| format!("out/{stem}.csv");
    let is_written = |path: &str| flow.nodes.iter().any(|node| paths::written(node) == path);
    path(&messages::unused_name(stem, |stem| folder.join(path(stem)).exists() || is_written(&path(stem))))
}

/// A node's name from a file's: `orders` for `data/orders.json.gz`.
pub fn name_from(path: &Path) -> String {
    plain_name(path.file_name().unwrap_or_default().to_string_lossy().split('.').next().unwrap_or_default())
}

/// The letters and digits of a text, with `_` between its words.
pub fn plain_name(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "data".into() } else { words.join("_") }
}

/// The line of `unroll` for an array, or for the entries of an object.
pub fn unroll_line(path: &[String], ty: &Type) -> String {
    quote_path(path) + if matches!(ty, Type::Array(_)) { "" } else { ".*" }
}

/// A flatten of one array or object, named after it.
pub fn flatten(path: &[String], ty: &Type) -> Node {
    let mut node = flatten::KIND.node(&plain_name(path.last().map_or(flatten::KIND.name, String::as_str)));
    FlattenConfig::UNROLL.set(&mut node, [unroll_line(path, ty)]);
    node
}

/// The line `name = path`, which replaces a column, or adds a column for a nested field.
pub fn in_place(path: &[String]) -> String {
    format!("{} = {}", quote_name(&path.join("_")), quote_path(path))
}

pub fn parse(path: &[String], format: ParseFormat) -> Node {
    let mut node = node(&parse::KIND);
    if format != ParseConfig::FORMAT.get(&node) {
        ParseConfig::FORMAT.set(&mut node, format);
    }
    ParseConfig::COLUMNS.set(&mut node, [in_place(path)]);
    node
}

/// Guesses whether texts are JSON or XML, from their first characters.
pub fn format_of_texts(samples: &[String]) -> Option<ParseFormat> {
    let start = |sample: &String| sample.trim_start_matches("\\n").trim_start().chars().next();
    let starts: Vec<char> = samples.iter().filter_map(start).collect();
    if starts.iter().filter(|ch| matches!(ch, '{' | '[')).count() * 2 > starts.len() {
        Some(ParseFormat::Json)
    } else if !starts.is_empty() && starts.iter().all(|ch| *ch == '<') {
        Some(ParseFormat::Xml)
    } else {
        None
    }
}

pub fn stringify(path: &[String]) -> Node {
    let mut node = node(&stringify::KIND);
    StringifyConfig::COLUMNS.set(&mut node, [in_place(path)]);
    node
}

/// Returns the column name and the mapping line for a path. The name is the shortest end of the path that is not taken.
pub fn mapping_line(path: &[String], is_taken: impl Fn(&str) -> bool) -> (String, String) {
    let mut names = (1..=path.len()).map(|count| path[path.len() - count..].join("_"));
    let name = names.find(|name| !is_taken(name)).unwrap_or_else(|| messages::unused_name(&path.join("_"), &is_taken));
    let line = named_line(&name, path);
    (name, line)
}

/// The mapping line that gives the value at a path this name.
pub(super) fn named_line(name: &str, path: &[String]) -> String {
    if path.last().is_some_and(|last| last == name) {
        return quote_path(path);
    }
    format!("{} = {}", quote_name(name), quote_path(path))
}

fn mapping_lines(paths: &[Vec<String>]) -> Vec<String> {
    let mut taken = std::collections::HashSet::new();
    let line = |path: &Vec<String>| {
        let (name, line) = mapping_line(path, |name| taken.contains(name));
        taken.insert(name);
        line
    };
    paths.iter().map(line).collect()
}

/// A flatten that gives just these fields, unrolling the arrays that they are in.
pub fn keep(columns: &Fields, paths: &[Vec<String>]) -> Node {
    let mut arrays: Vec<&[String]> = Vec::new();
    for path in paths {
        let is_array = |length: &usize| matches!(columns.type_at(&path[..*length]), Type::Array(_));
        if let Some(length) = (1..=path.len()).rev().find(is_array)
            && !arrays.contains(&&path[..length])
        {
            arrays.push(&path[..length]);
        }
    }
    let innermost =
        arrays.iter().filter(|array| !arrays.iter().any(|other| other.len() > array.len() && other.starts_with(array)));
    let unroll: Vec<String> = innermost.map(|array| quote_path(array)).collect();
    let mut node = node(&flatten::KIND);
    if !unroll.is_empty() {
        FlattenConfig::UNROLL.set(&mut node, unroll);
    }
    FlattenConfig::COLUMNS.set(&mut node, mapping_lines(paths));
    node
}
