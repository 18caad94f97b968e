//! "Flatten everything": a linked table for each array, as ordinary nodes.

use std::path::Path;

use super::insert::{InsertAt, add, flatten, mapping_lines, output_path, plain_name};
use crate::diagnostics::messages;
use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes::kinds::flatten::FlattenConfig;
use crate::nodes::kinds::sink::{self, SinkConfig};
use crate::nodes::kinds::source::SourceConfig;
use crate::value::{Fields, Type, quote_name, quote_path};

/// The paths in the rows of one table, not counting those inside its arrays.
#[derive(Default)]
struct TableContents {
    values: Vec<Vec<String>>,
    /// The arrays and maps, each of which becomes a child table.
    arrays: Vec<(Vec<String>, Type)>,
}

impl TableContents {
    fn add(&mut self, path: Vec<String>, ty: &Type) {
        match ty {
            Type::Struct(fields) if !fields.is_empty() => {
                for (name, ty) in fields.iter() {
                    self.add([&path[..], &[name.to_owned()]].concat(), ty);
                }
            }
            Type::Array(_) | Type::Map(_) => self.arrays.push((path, ty.clone())),
            _ => self.values.push(path),
        }
    }

    /// The path of the id that the rows have in the data. In a child table, a path starts with the element's name.
    fn own_id(&self, is_child: bool) -> Option<&[String]> {
        let is_id = |name: &str| name.trim_start_matches(['_', '@']).eq_ignore_ascii_case("id");
        self.values
            .iter()
            .map(Vec::as_slice)
            .find(|path| matches!(&path[usize::from(is_child)..], [name] if is_id(name)))
    }
}

/// Normalizes a source into a table for its rows and one for each array in them, each with a sink. They are linked by
/// row numbers and positions, since an id may be missing or repeated. A child table has its parents' ids as well.
pub fn flatten_everything(flow: &Flow, folder: &Path, source: &str, columns: &Fields) -> Vec<Edit> {
    let mut builder = TablesBuilder { flow: flow.clone(), folder, edits: vec![] };
    let row_column = flow.node(source).and_then(|node| SourceConfig::ROW_COLUMN.get(node));
    let key = row_column.unwrap_or_else(|| columns.unused_name(&format!("{source}_row")));
    builder.apply(vec![SourceConfig::ROW_COLUMN.edit(source, key.clone())]);
    let mut contents = TableContents::default();
    for (name, ty) in columns.iter().filter(|(name, _)| *name != key) {
        contents.add(vec![name.to_owned()], ty);
    }
    builder.table(source, source, source, &[key], contents);
    let moves = builder.flow.tidy_layout().into_iter().map(|(name, position)| Edit::Move(name, position));
    builder.edits.into_iter().chain(moves).collect()
}

struct TablesBuilder<'a> {
    /// The flow with the edits so far.
    flow: Flow,
    folder: &'a Path,
    edits: Vec<Edit>,
}

impl TablesBuilder<'_> {
    fn apply(&mut self, edits: Vec<Edit>) {
        for edit in edits {
            if self.flow.apply(edit.clone()).is_ok() {
                self.edits.push(edit);
            }
        }
    }

    /// Adds a node on a new branch from the node `from`, and returns its name.
    fn branch(&mut self, from: &str, node: Node) -> String {
        let (edits, name) = add(&self.flow, self.folder, node, InsertAt::Branch(Port::main(from)));
        self.apply(edits);
        name
    }

    /// Adds a sink for the rows of the node `from`, and then a table for each of their arrays. `stem` names the file,
    /// `entity` names the rows' id in the child tables, and `keys` are the columns that link the rows to their parents.
    fn table(&mut self, from: &str, stem: &str, entity: &str, keys: &[String], contents: TableContents) {
        let mut carried: Vec<String> = keys.iter().map(|key| quote_name(key).into_owned()).collect();
        let mut sink = sink::KIND.node(&format!("{from}_csv"));
        SinkConfig::PATH.set(&mut sink, output_path(&self.flow, self.folder, stem));
        SinkConfig::COLUMNS.set(&mut sink, [carried.clone(), mapping_lines(&contents.values, keys)].concat());
        self.branch(from, sink);

        let is_child = keys.len() > 1;
        let unused =
            |wanted: &str, keys: &[String]| messages::unused_name(wanted, |name| keys.iter().any(|key| key == name));
        let mut keys = keys.to_vec();
        if let Some(id) = contents.own_id(is_child) {
            let name = unused(&format!("{entity}_id"), &keys);
            carried.push(format!("{} = {}", quote_name(&name), quote_path(id)));
            keys.push(name);
        }
        for (path, ty) in contents.arrays {
            // In a child table, a path starts with the element's name, which the stem has already.
            let child = plain_name(&path[usize::from(is_child && path.len() > 1)..].join("_"));
            let position = unused(&format!("{child}_position"), &keys);
            let child_keys = [&keys, std::slice::from_ref(&position)].concat();
            let element = unused(&path[path.len() - 1], &child_keys);
            let added =
                [quote_name(&position).into_owned(), format!("{} = {}", quote_name(&element), quote_path(&path))];
            let mut node = flatten(&path, &ty);
            FlattenConfig::ROOT.set(&mut node, quote_path(&path));
            FlattenConfig::POSITION.set(&mut node, position);
            FlattenConfig::COLUMNS.set(&mut node, [&carried[..], &added].concat());
            let name = self.branch(from, node);
            let mut child_contents = TableContents::default();
            child_contents.add(vec![element], &ty.element());
            self.table(&name, &format!("{stem}_{child}"), &child, &child_keys, child_contents);
        }
    }
}
