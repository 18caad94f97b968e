//! One table of a normalized source: where its rows and columns are, and which column is its key.

use super::names::{self, Segment};
use crate::authoring::insert::plain_name;
use crate::expr::syntax::parser;
use crate::value::words::{identified_by, singular};
use crate::value::{Fields, Type};

/// Whether a column can be its table's key, judged on all the rows.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyFitness {
    /// It is never null, and no two rows with the same parent have the same value.
    Unique,
    Repeats,
    HasNulls,
    /// It is of a type that does not identify anything, such as a double or a flag.
    WrongType,
}

#[derive(Clone)]
pub struct Column {
    /// The path from the table's row. It is empty where the row is a plain value.
    pub(super) path: Vec<String>,
    /// The parts of the path that say what it holds.
    segments: Vec<Segment>,
    pub name: String,
    pub fitness: KeyFitness,
}

impl Column {
    /// Whether it is a field of the row itself that is named like an id.
    pub fn looks_like_id(&self) -> bool {
        self.segments.iter().filter(|segment| !segment.is_envelope()).count() == 1
            && identified_by(&self.name).is_some()
    }
}

/// The row itself or an object in it, which a later file may give more fields.
#[derive(Clone, Default)]
pub(super) struct Object {
    /// The path from the table's row.
    pub path: Vec<String>,
    /// What the names of its fields' columns start with.
    pub prefix: String,
    pub fields: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Table {
    pub name: String,
    pub is_written: bool,
    /// The index of the column that identifies a row. Without one, the rows are numbered.
    pub key: Option<usize>,
    pub columns: Vec<Column>,
    pub rows: u64,
    pub depth: usize,
    /// Where its rows are in the source, for display.
    pub origin: String,
    /// The index of the column in which the source already numbers its rows.
    pub row_column: Option<usize>,
    pub(super) objects: Vec<Object>,
    pub(super) parent: Option<usize>,
    pub(super) children: Vec<usize>,
    /// The path of its array or map, from its parent's row.
    pub(super) path: Vec<String>,
    /// Whether its rows are the entries of an object, so that the first column has their keys.
    pub(super) is_map: bool,
    /// How many of its rows have no row in any table inside it.
    pub(super) childless_rows: u64,
}

impl Table {
    pub(super) fn choose_defaults(&mut self) {
        self.key = self.own_id().or(self.row_column);
        // The keys of a row that has children are in their tables too.
        self.is_written = self.childless_rows > 0 || self.has_values() && self.rows > 0;
        self.is_written |= self.parent.is_none() && self.rows == 0;
    }

    /// Whether it has a column other than its key.
    pub(super) fn has_values(&self) -> bool {
        (0..self.columns.len()).any(|index| Some(index) != self.key)
    }

    /// The column that is named like the rows' own id, and that is unique and never null.
    fn own_id(&self) -> Option<usize> {
        let is_unique = |index: &usize| self.columns[*index].fitness == KeyFitness::Unique;
        if self.is_map {
            return Some(0).filter(is_unique);
        }
        let entity = singular(&self.name);
        let ids: Vec<usize> = (0..self.columns.len()).filter(|index| self.columns[*index].looks_like_id()).collect();
        let is_own = |index: &usize| {
            let owner = identified_by(&self.columns[*index].name).unwrap_or_default();
            owner.is_empty() || format!("_{entity}_").contains(&format!("_{owner}_"))
        };
        let mut own: Vec<usize> = ids.iter().copied().filter(is_own).collect();
        // A file's name often does not say what its records are, and their first id then does.
        if own.is_empty() && self.parent.is_none() {
            own.extend(ids.iter().find(|index| self.columns[**index].name.ends_with("id")));
        }
        own.sort_by_key(|index| !self.columns[*index].name.ends_with("id"));
        own.into_iter().find(is_unique)
    }

    /// What the key is called where it is not one of the table's columns.
    pub fn numbering(&self) -> &'static str {
        if self.parent.is_none() { "Row number" } else { "Position in its parent" }
    }

    /// What one of its rows is called.
    pub(super) fn entity(&self) -> String {
        singular(&plain_name(&self.name))
    }

    /// The name that its key has here and in the tables inside it.
    pub(super) fn key_name(&self, taken: &[String]) -> String {
        let entity = self.entity();
        let wanted = match self.key.map(|index| self.columns[index].name.trim_start_matches(['_', '@'])) {
            Some(name) if name.contains('_') || name == entity => name.to_owned(),
            Some(name) => format!("{entity}_{name}"),
            None if self.parent.is_none() => format!("{entity}_row"),
            None => format!("{entity}_position"),
        };
        self.free_name(&wanted, taken)
    }

    /// The name and the path of each column other than the key. None has the name of one of the `keys`.
    pub(super) fn value_columns(&self, keys: &[String]) -> Vec<(String, &[String])> {
        let mut taken = keys.to_vec();
        let mut values = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            if Some(index) != self.key {
                let name = self.free_name(&column.name, &taken);
                taken.push(name.clone());
                values.push((name, column.path.as_slice()));
            }
        }
        values
    }

    fn free_name(&self, wanted: &str, taken: &[String]) -> String {
        let prefix = format!("{}_", self.entity());
        if names::is_among(wanted, taken) && !wanted.starts_with(&prefix) {
            return names::unused(&format!("{prefix}{wanted}"), taken);
        }
        names::unused(wanted, taken)
    }
}

/// Makes a table of a source's rows, and one of each array and map in them.
pub(super) fn tree(source: &str, records: Option<&str>, columns: &Fields) -> Vec<Table> {
    let records = records.unwrap_or_default();
    let is_map = records.ends_with('*') && columns.names().take(2).eq(entry_fields().names());
    let mut builder = TreeBuilder::default();
    let root = Table { is_map, origin: if records.is_empty() { source } else { records }.into(), ..Table::default() };
    builder.add_table(root, &Type::Struct(columns.clone()), vec![]);

    let mut candidates: Vec<String> = parser::path(records).map(|path| path.names).unwrap_or_default();
    // The root element of an XML document says what the document is.
    if let (1, Some((name, Type::Struct(_)))) = (columns.len(), columns.get_index(0)) {
        candidates.push(name.to_owned());
    }
    let names = names::table_names(&names::root_name(source, &candidates), &builder.paths[1..]);
    let mut tables = builder.tables;
    for (table, name) in tables.iter_mut().zip(names) {
        table.name = name;
        table.columns.sort_by_key(|column| column.path.last().is_some_and(|name| is_xml_plumbing(name)));
        let paths: Vec<_> = table.columns.iter().map(|column| column.segments.clone()).collect();
        let names = names::column_names(&table.entity(), &paths);
        for (column, name) in table.columns.iter_mut().zip(names) {
            column.name = name;
        }
    }
    tables
}

fn entry_fields() -> Fields {
    if let Type::Struct(fields) = Type::Null.entry() { fields } else { Fields::default() }
}

fn is_xml_plumbing(name: &str) -> bool {
    name.starts_with("@xmlns") || name.starts_with('@') && name.to_lowercase().ends_with("schemalocation")
}

#[derive(Default)]
struct TreeBuilder {
    tables: Vec<Table>,
    /// For each table, the segments that lead to it from the source's row.
    paths: Vec<Vec<Segment>>,
}

impl TreeBuilder {
    fn add_table(&mut self, table: Table, row: &Type, segments: Vec<Segment>) {
        let index = self.tables.len();
        let is_map = table.is_map;
        self.tables.push(table);
        self.paths.push(segments);
        match row {
            Type::Struct(fields) if is_map => {
                for (position, (name, ty)) in fields.iter().enumerate() {
                    // An entry's value is the record itself, so it adds nothing to its fields' names.
                    let segments = if position == 1 { vec![] } else { vec![Segment::new(name, fields)] };
                    self.add_value(index, vec![name.to_owned()], segments, ty);
                }
            }
            Type::Struct(fields) if fields.is_empty() && index == 0 => self.tables[0].objects.push(Object::default()),
            _ => self.add_value(index, vec![], vec![], row),
        }
    }

    fn add_value(&mut self, table: usize, path: Vec<String>, segments: Vec<Segment>, ty: &Type) {
        match ty {
            Type::Struct(fields) if !fields.is_empty() => {
                let telling = segments.iter().filter(|segment| !segment.is_envelope());
                let prefix = telling.map(|segment| segment.words.join("_") + "_").collect();
                let names = fields.names().map(str::to_owned).collect();
                self.tables[table].objects.push(Object { path: path.clone(), prefix, fields: names });
                for (name, ty) in fields.iter() {
                    let is_whole_row =
                        table == 0 && segments.is_empty() && fields.len() == 1 && matches!(ty, Type::Struct(_));
                    let mut segments = segments.clone();
                    if !is_whole_row && !names::is_wrapper(name, fields) {
                        segments.push(Segment::new(name, fields));
                    }
                    self.add_value(table, [&path[..], &[name.to_owned()]].concat(), segments, ty);
                }
            }
            Type::Array(_) | Type::Map(_) => self.add_child(table, path, segments, ty),
            _ => {
                let can_identify = ty.is_exact() || ty.is_datetime() || *ty == Type::String;
                let fitness = if can_identify { KeyFitness::Unique } else { KeyFitness::WrongType };
                self.tables[table].columns.push(Column { path, segments, name: String::new(), fitness });
            }
        }
    }

    fn add_child(&mut self, parent: usize, path: Vec<String>, own_segments: Vec<Segment>, ty: &Type) {
        let index = self.tables.len();
        self.tables[parent].children.push(index);
        let mut segments = self.paths[parent].clone();
        if own_segments.is_empty() && parent > 0 {
            // Of an array of arrays, the inner one has the values and so gets the name.
            if let Some(last) = self.paths[parent].last_mut() {
                last.words.push("lists".into());
            }
        }
        segments.extend(own_segments);
        let above = &self.tables[parent];
        let origin = path.iter().fold(above.origin.clone(), |origin, name| format!("{origin}.{name}")) + "[]";
        let is_map = matches!(ty, Type::Map(_));
        let table = Table { parent: Some(parent), depth: above.depth + 1, origin, path, is_map, ..Table::default() };
        self.add_table(table, &ty.element(), segments);
    }
}
