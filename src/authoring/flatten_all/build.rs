//! The nodes that write the chosen tables: a Flatten and a Sink for each, and an Assert for what they rely on.

use std::path::Path;

use super::{Destination, Table, Tables, later_fields, names};
use crate::authoring::insert::{InsertAt, add, named_line, plain_name};
use crate::flow::{Edit, Flow, Node, Port};
use crate::nodes::kinds::assert::{self, AssertConfig, OnFailure};
use crate::nodes::kinds::flatten::{self, FlattenConfig};
use crate::nodes::kinds::sink::SinkConfig;
use crate::nodes::kinds::source::SourceConfig;
use crate::value::{quote_path, quote_text};

/// The node that gives a table's rows.
#[derive(Clone)]
struct Stream {
    node: String,
    columns: Vec<String>,
    /// The path of the table's row among those columns, which is empty for the source.
    row: Vec<String>,
    /// The path of each ancestor's key, and then of the table's own.
    keys: Vec<Vec<String>>,
    /// Whether it may have more columns: the new fields of a parent that is not written.
    has_parents_fields: bool,
}

impl Stream {
    fn path(&self, from_row: &[String]) -> Vec<String> {
        [&self.row[..], from_row].concat()
    }

    fn key_lines(&self, names: &[String]) -> Vec<String> {
        names.iter().zip(&self.keys).map(|(name, path)| named_line(name, path)).collect()
    }

    /// The rules that give a column to each field of the table that only a later file has.
    fn later_field_lines(&self, table: &Table, prefix: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for object in &table.objects {
            let path = self.path(&object.path);
            // The source's columns include the row number that is added to it.
            let known = if path.is_empty() { &self.columns } else { &object.fields };
            lines.push(later_fields::rule(&path, known, &format!("{prefix}{}", object.prefix)));
        }
        if self.has_parents_fields {
            lines.push(later_fields::rule(&[], &self.columns, ""));
        }
        lines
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
        let mut columns = self.source_columns.clone();
        if root.key.is_none() {
            columns.push(key[0].clone());
        }
        let node = self.source.clone();
        builder.add_table(0, Stream { node, columns, row: vec![], keys: vec![key], has_parents_fields: false });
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
        let mut rules = Vec::new();
        if table.key.is_some() && table.key != table.row_column && !children.is_empty() {
            rules.extend(key_rules(table, &stream.keys));
        }
        for child in table.children.iter().filter(|child| !children.contains(child)) {
            let child = &tables.tables[*child];
            if child.rows == 0 {
                rules.push(later_fields::stays_empty(child, &stream.path(&child.path)));
            }
        }
        if !table.is_written && !table.has_values() && table.childless_rows == 0 && !children.is_empty() {
            let arrays: Vec<_> = children.iter().map(|child| stream.path(&tables.tables[*child].path)).collect();
            rules.push(later_fields::has_children(table, &arrays));
        }
        if !rules.is_empty() {
            let mut check = assert::KIND.node(&format!("{}_check", plain_name(&table.name)));
            AssertConfig::RULES.set(&mut check, rules);
            AssertConfig::ON_FAILURE.set(&mut check, OnFailure::Fail);
            stream.node = self.branch(&stream.node, check);
        }
        if table.is_written {
            let keys = tables.key_names(index);
            let mut lines = stream.key_lines(&keys);
            for (name, path) in table.value_columns(&keys) {
                lines.push(named_line(&name, &stream.path(path)));
            }
            lines.extend(stream.later_field_lines(table, ""));
            let mut sink = self.destination.sink(table, &plain_name(&table.name), self.folder);
            SinkConfig::COLUMNS.set(&mut sink, lines);
            self.branch(&stream.node, sink);
        }
        for child in children {
            let rows = self.add_flatten(child, table, &stream);
            self.add_table(child, rows);
        }
    }

    /// Unrolls a table's array, and keeps its elements and the keys of their parents.
    fn add_flatten(&mut self, index: usize, above: &Table, parent: &Stream) -> Stream {
        let table = &self.tables.tables[index];
        let mut columns = self.tables.key_names(index);
        let array = parent.path(&table.path);
        let element = names::unused(&table.entity(), &columns);
        let mut keys: Vec<Vec<String>> = columns.iter().map(|name| vec![name.clone()]).collect();
        let own = keys.len() - 1;
        let mut lines = parent.key_lines(&columns);
        // The rules of a Flatten also see the position that it adds.
        let mut unrolled = parent.clone();

        let mut node = flatten::KIND.node(&plain_name(&table.name));
        FlattenConfig::UNROLL.set(&mut node, [quote_path(&array) + if table.is_map { ".*" } else { "" }]);
        FlattenConfig::ROOT.set(&mut node, quote_path(&array));
        match table.key {
            Some(column) => keys[own] = [std::slice::from_ref(&element), &table.columns[column].path].concat(),
            None => {
                let position = names::unused(&columns[own], &parent.columns);
                lines.push(named_line(&columns[own], std::slice::from_ref(&position)));
                unrolled.columns.push(position.clone());
                FlattenConfig::POSITION.set(&mut node, position);
            }
        }
        lines.push(named_line(&element, &array));
        // A table that holds only keys is not written, so the fields that it gains go to the tables inside it.
        let has_parents_fields = !above.is_written && !above.has_values();
        if has_parents_fields {
            lines.extend(unrolled.later_field_lines(above, &format!("{}_", above.entity())));
        }
        FlattenConfig::COLUMNS.set(&mut node, lines);
        columns.push(element.clone());
        Stream { node: self.branch(&parent.node, node), columns, row: vec![element], keys, has_parents_fields }
    }
}

/// Stops a later run in which the id no longer identifies a row, since its children would link to the wrong parent.
fn key_rules(table: &Table, keys: &[Vec<String>]) -> [String; 2] {
    let paths: Vec<String> = keys.iter().map(|path| quote_path(path)).collect();
    let own = &paths[paths.len() - 1];
    let all = if paths.len() == 1 { own.clone() } else { format!("[{}]", paths.join(", ")) };
    let rule = |expectation: &str, subject: &str, fault: &str| {
        let message = format!("the key of {} is {fault}, so other tables cannot link to it", table.name.trim());
        format!("{expectation}({subject}, false, null, null, {})", quote_text(&message))
    };
    [rule("expectTrue", &format!("!isNull({own})"), "missing"), rule("expectUnique", &all, "repeated")]
}
