//! The nodes that write the chosen tables: a Flatten and a Sink for each, and an Assert for each id that links them.

use std::path::Path;

use super::{Destination, Table, Tables, names};
use crate::authoring::insert::{InsertAt, add, named_line, plain_name};
use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes::kinds::assert::{self, AssertConfig, OnFailure};
use crate::nodes::kinds::flatten::{self, FlattenConfig};
use crate::nodes::kinds::sink::SinkConfig;
use crate::nodes::kinds::source::SourceConfig;
use crate::value::{quote_path, quote_text};

/// The node that gives a table's rows.
struct Stream {
    node: String,
    columns: Vec<String>,
    /// The path of the table's row among those columns, which is empty for the source.
    row: Vec<String>,
    /// The path of each ancestor's key, and then of the table's own.
    keys: Vec<Vec<String>>,
}

impl Stream {
    fn path(&self, from_row: &[String]) -> Vec<String> {
        [&self.row[..], from_row].concat()
    }

    fn key_lines(&self, names: &[String]) -> Vec<String> {
        names.iter().zip(&self.keys).map(|(name, path)| named_line(name, path)).collect()
    }
}

impl Tables {
    /// The edits that add the nodes.
    pub fn edits(&self, flow: &Flow, folder: &Path, destination: &Destination) -> Vec<Edit> {
        let mut builder = Builder { tables: self, destination, flow: flow.clone(), folder, edits: vec![] };
        builder.apply(self.source_edit.clone());
        let root = &self.tables[0];
        let key = match root.key {
            Some(column) => root.columns[column].path.clone(),
            None => vec![names::unused(&root.key_name(&[]), &self.source_columns)],
        };
        if root.key.is_none() {
            builder.apply([SourceConfig::ROW_COLUMN.edit(&self.source, key[0].as_str())]);
        }
        let columns = [&self.source_columns[..], &key].concat();
        builder.add_table(0, Stream { node: self.source.clone(), columns, row: vec![], keys: vec![key] });
        builder.edits
    }
}

struct Builder<'a> {
    tables: &'a Tables,
    destination: &'a Destination,
    /// The flow with the edits so far.
    flow: Flow,
    folder: &'a Path,
    edits: Vec<Edit>,
}

impl Builder<'_> {
    fn apply(&mut self, edits: impl IntoIterator<Item = Edit>) {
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

    fn add_table(&mut self, index: usize, mut stream: Stream) {
        let tables = self.tables;
        let table = &tables.tables[index];
        let children = tables.needed_children(index);
        if table.key.is_some() && table.key != table.row_column && !children.is_empty() {
            stream.node = self.branch(&stream.node, key_check(table, &stream.keys));
        }
        if table.is_written {
            let keys = tables.key_names(index);
            let mut lines = stream.key_lines(&keys);
            for (name, path) in table.value_columns(&keys) {
                lines.push(named_line(&name, &stream.path(path)));
            }
            let mut sink = self.destination.sink(table, &plain_name(&table.name), self.folder);
            SinkConfig::COLUMNS.set(&mut sink, lines);
            self.branch(&stream.node, sink);
        }
        for child in children {
            let rows = self.add_flatten(child, &stream);
            self.add_table(child, rows);
        }
    }

    /// Unrolls a table's array, and keeps its elements and the keys of their parents.
    fn add_flatten(&mut self, index: usize, parent: &Stream) -> Stream {
        let table = &self.tables.tables[index];
        let mut columns = self.tables.key_names(index);
        let array = parent.path(&table.path);
        let element = names::unused(&table.entity(), &columns);
        let mut keys: Vec<Vec<String>> = columns.iter().map(|name| vec![name.clone()]).collect();
        let own = keys.len() - 1;
        let mut lines = parent.key_lines(&columns);

        let mut node = flatten::KIND.node(&plain_name(&table.name));
        FlattenConfig::UNROLL.set(&mut node, [quote_path(&array) + if table.is_map { ".*" } else { "" }]);
        FlattenConfig::ROOT.set(&mut node, quote_path(&array));
        match table.key {
            Some(column) => keys[own] = [std::slice::from_ref(&element), &table.columns[column].path].concat(),
            None => {
                let position = names::unused(&columns[own], &parent.columns);
                lines.push(named_line(&columns[own], std::slice::from_ref(&position)));
                FlattenConfig::POSITION.set(&mut node, position);
            }
        }
        lines.push(named_line(&element, &array));
        FlattenConfig::COLUMNS.set(&mut node, lines);
        columns.push(element.clone());
        Stream { node: self.branch(&parent.node, node), columns, row: vec![element], keys }
    }
}

/// Stops a later run in which the id no longer identifies a row, since its children would link to the wrong parent.
fn key_check(table: &Table, keys: &[Vec<String>]) -> Node {
    let paths: Vec<String> = keys.iter().map(|path| quote_path(path)).collect();
    let own = &paths[paths.len() - 1];
    let all = if paths.len() == 1 { own.clone() } else { format!("[{}]", paths.join(", ")) };
    let rule = |expectation: &str, subject: &str, fault: &str| {
        let message = format!("the key of {} is {fault}, so other tables cannot link to it", table.name.trim());
        format!("{expectation}({subject}, false, null, null, {})", quote_text(&message))
    };
    let mut node = assert::KIND.node(&format!("{}_key", plain_name(&table.name)));
    let rules = [rule("expectTrue", &format!("!isNull({own})"), "missing"), rule("expectUnique", &all, "repeated")];
    AssertConfig::RULES.set(&mut node, rules);
    AssertConfig::ON_FAILURE.set(&mut node, OnFailure::Fail);
    node
}
