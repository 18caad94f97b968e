//! The nodes that the window offers to add, and where they go. Plain edits come out, so all of it can be undone.

use std::path::Path;

use crate::flow::{COLUMN_STEP, Edit, Flow, Node, Port, Position, ROW_STEP};
use crate::nodes;
use crate::value::{Fields, Type, quote_name, quote_path};
use crate::words;

#[derive(Clone, Debug)]
pub enum Place {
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
    },
    /// Unwired, wherever there is room.
    Free,
}

pub fn node(kind: &str) -> Node {
    Node::new(kind, kind)
}

/// The edits that add `node`, and the name that it gets.
pub fn add(flow: &Flow, folder: &Path, mut node: Node, place: Place) -> (Vec<Edit>, String) {
    node.name = flow.unused_name(&node.name);
    let kind = nodes::kind(&node.kind).ok();
    let (takes_input, gives_output) =
        (kind.is_some_and(|it| it.inputs > 0), kind.is_some_and(|it| !(it.outputs)(&node).is_empty()));
    let fed_by = |port: &Port| flow.nodes.iter().filter(|other| other.inputs.contains(port)).collect::<Vec<_>>();
    let sinks_only =
        |port: &Port| Some(fed_by(port)).filter(|fed| !fed.is_empty() && fed.iter().all(|it| it.kind == "sink"));
    let (from, position, followers) = match place {
        Place::At { position, from } => (from, position, vec![]),
        Place::InWire { position, to } => {
            (flow.node(&to).and_then(|to| to.inputs.first().cloned()), position, flow.node(&to).into_iter().collect())
        }
        Place::After(port)
            if takes_input
                && gives_output
                && let Some(sinks) = sinks_only(&port) =>
        {
            (Some(port), flow.layout.get(&sinks[0].name).copied().unwrap_or_default(), sinks)
        }
        Place::After(port) | Place::Branch(port) if takes_input => {
            (Some(port.clone()), flow.free_position_after(Some(&port.node)), vec![])
        }
        _ => (None, flow.free_position_after(None), vec![]),
    };
    node.inputs.extend(from.filter(|_| takes_input));
    if node.kind == "sink" && !node.settings.contains_key("path") && !node.inputs.is_empty() {
        let path = output_path(flow, folder, &source_name(flow, &node.inputs[0].node));
        node = node.with("path", path);
    }
    let name = node.name.clone();
    let mut edits = vec![Edit::Add(node, position)];
    edits.extend(followers.into_iter().flat_map(|next| feed(flow, &name, position, &next.name)));
    (edits, name)
}

/// Puts a node that has no wires into the one that goes into `to`.
pub fn splice(flow: &Flow, node: &str, to: &str) -> Vec<Edit> {
    let from = flow.node(to).and_then(|to| to.inputs.first().cloned());
    let wire_in = from.map(|from| Edit::Connect { from, to: node.to_owned(), input: 0 });
    wire_in.into_iter().chain(feed(flow, node, flow.layout.get(node).copied().unwrap_or_default(), to)).collect()
}

/// Wires `node` into `to`, and moves it and all that follow it to the right where they would be too close.
fn feed(flow: &Flow, node: &str, mut position: Position, to: &str) -> Vec<Edit> {
    let mut edits = vec![Edit::Connect { from: Port::main(node), to: to.to_owned(), input: 0 }];
    let feeder = flow.node(to).and_then(|to| flow.layout.get(&to.inputs.first()?.node));
    if let Some([x, y]) =
        feeder.filter(|[x, y]| position[0] < x + COLUMN_STEP && (position[1] - y).abs() < ROW_STEP / 2)
    {
        position = [x + COLUMN_STEP, *y];
        edits.push(Edit::Move(node.to_owned(), position));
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
        .map_or("result".into(), |path| name_from(Path::new(path)))
}

/// A CSV file that is not there yet and that no other sink writes.
fn output_path(flow: &Flow, folder: &Path, stem: &str) -> String {
    let path = |stem: &str| format!("out/{stem}.csv");
    let is_written =
        |path: &str| flow.nodes.iter().any(|node| node.settings.get("path").is_some_and(|other| other == path));
    path(&words::unused_name(stem, |stem| folder.join(path(stem)).exists() || is_written(&path(stem))))
}

/// A node's name from a file's: `orders` for `data/orders.json.gz`.
pub fn name_from(path: &Path) -> String {
    plain_name(path.file_name().unwrap_or_default().to_string_lossy().split('.').next().unwrap_or_default())
}

fn plain_name(text: &str) -> String {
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
    let name = names.find(|name| !is_taken(name)).unwrap_or_else(|| words::unused_name(&path.join("_"), &is_taken));
    let line = if Some(&name) == path.last() {
        quote_path(path)
    } else {
        format!("{} = {}", quote_name(&name), quote_path(path))
    };
    (name, line)
}

fn mapping_lines(paths: &[Vec<String>], reserved: &[String]) -> Vec<String> {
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

/// The plain values and the arrays in a value, without looking inside the arrays.
fn take_apart(path: Vec<String>, ty: &Type, values: &mut Vec<Vec<String>>, arrays: &mut Vec<(Vec<String>, Type)>) {
    match ty {
        Type::Struct(fields) if !fields.is_empty() => {
            fields
                .iter()
                .for_each(|(name, ty)| take_apart([&path[..], &[name.to_owned()]].concat(), ty, values, arrays));
        }
        Type::Array(_) | Type::Map(_) => arrays.push((path, ty.clone())),
        _ => values.push(path),
    }
}

/// A table for a source's rows and one for each array in them, linked by row numbers and positions, each with a sink.
pub fn flatten_everything(flow: &Flow, folder: &Path, source: &str, columns: &Fields) -> Vec<Edit> {
    let mut tables = Tables { flow: flow.clone(), folder, edits: vec![] };
    let numbered =
        flow.node(source).and_then(|node| node.settings.get("row_column")?.as_str()).filter(|name| !name.is_empty());
    let key = numbered.map_or_else(|| columns.unused_name(&format!("{source}_row")), str::to_owned);
    tables.apply(vec![Edit::Configure {
        node: source.into(),
        setting: "row_column".into(),
        value: key.clone().into(),
    }]);
    let (mut values, mut arrays) = (vec![], vec![]);
    columns
        .iter()
        .filter(|(name, _)| *name != key)
        .for_each(|(name, ty)| take_apart(vec![name.to_owned()], ty, &mut values, &mut arrays));
    tables.table(source, source, &[key], &values, arrays);
    let moves = tables.flow.tidy_layout().into_iter().map(|(name, position)| Edit::Move(name, position));
    tables.edits.into_iter().chain(moves).collect()
}

struct Tables<'a> {
    /// The flow with the edits so far.
    flow: Flow,
    folder: &'a Path,
    edits: Vec<Edit>,
}

impl Tables<'_> {
    fn apply(&mut self, edits: Vec<Edit>) {
        self.edits.extend(edits.into_iter().filter(|edit| self.flow.apply(edit.clone()).is_ok()));
    }

    fn branch(&mut self, from: &str, node: Node) -> String {
        let (edits, name) = add(&self.flow, self.folder, node, Place::Branch(Port::main(from)));
        self.apply(edits);
        name
    }

    fn table(
        &mut self,
        from: &str,
        stem: &str,
        keys: &[String],
        values: &[Vec<String>],
        arrays: Vec<(Vec<String>, Type)>,
    ) {
        let key_lines = |keys: &[String]| keys.iter().map(|key| quote_name(key).into_owned()).collect::<Vec<_>>();
        let sink = Node::new(&format!("{stem}_csv"), "sink").with("path", output_path(&self.flow, self.folder, stem));
        self.branch(from, sink.with("columns", [key_lines(keys), mapping_lines(values, keys)].concat()));
        for (path, ty) in arrays {
            // Below the first table, a path starts with the element's name, which the stem has already.
            let own = plain_name(&path[usize::from(keys.len() > 1 && path.len() > 1)..].join("_"));
            let position = words::unused_name(&format!("{own}_position"), |name| keys.iter().any(|key| key == name));
            let keys = [keys, std::slice::from_ref(&position)].concat();
            let element = words::unused_name(&path[path.len() - 1], |name| keys.iter().any(|key| key == name));
            let columns =
                [key_lines(&keys), vec![format!("{} = {}", quote_name(&element), quote_path(&path))]].concat();
            let flatten =
                flatten(&path, &ty).with("root", quote_path(&path)).with("position", position).with("columns", columns);
            let name = self.branch(from, flatten);
            let (mut values, mut arrays) = (vec![], vec![]);
            take_apart(vec![element], &ty.element(), &mut values, &mut arrays);
            self.table(&name, &format!("{stem}_{own}"), &keys, &values, arrays);
        }
    }
}
