//! Nests flat rows into objects and arrays, as an Aggregate for each array, or a Select where there are only objects.

mod arrange;
mod codes;

use std::collections::HashSet;

use arrow::array::RecordBatch;
pub use codes::ValueCodes;

use super::cleaning::StepAddress;
use super::{inline, insert};
use crate::authoring::row_reader::RowReader;
use crate::compile::Job;
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Node, Port};
use crate::nodes::kinds::aggregate::{self, AggregateConfig};
use crate::nodes::kinds::select::{self, SelectConfig};
use crate::value::quote_name;
use crate::value::words::words;

/// What the user asked to nest.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum NestRequest {
    /// The rows, by whichever key suits them.
    #[default]
    Rows,
    Array(Vec<String>),
    Object(Vec<String>),
}

#[derive(Clone, PartialEq)]
pub struct Column {
    pub name: String,
    /// How many arrays it is inside.
    pub level: usize,
    /// The index of the object that it is a field of.
    pub object: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub struct Array {
    pub name: String,
    /// Whether the user has typed the name, which then stays when a key changes.
    pub is_named: bool,
    /// The column that identifies the record which holds the array.
    pub key: usize,
}

#[derive(Clone, PartialEq)]
pub struct Nesting {
    pub columns: Vec<Column>,
    /// Each is inside the one before it.
    pub arrays: Vec<Array>,
    /// The name of each object.
    pub objects: Vec<String>,
    /// Whether an innermost array of one column holds its values, and not objects with that one field.
    pub has_plain_values: bool,
}

/// A field of a record, and the expression that gives it.
struct Member {
    name: String,
    value: String,
}

impl Member {
    fn of_column(name: &str) -> Self {
        Self { name: name.to_owned(), value: quote_name(name).into_owned() }
    }

    fn line(&self) -> String {
        if quote_name(&self.name) == self.value { self.value.clone() } else { self.assignment() }
    }

    fn assignment(&self) -> String {
        format!("{} = {}", quote_name(&self.name), self.value)
    }
}

fn structure(members: &[Member]) -> String {
    format!("@({})", members.iter().map(Member::assignment).collect::<Vec<_>>().join(", "))
}

impl Nesting {
    pub fn flat<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let columns = names.map(|name| Column { name: name.to_owned(), level: 0, object: None }).collect();
        Self { columns, arrays: vec![], objects: vec![], has_plain_values: false }
    }

    /// Adds an object of the columns with these names. It is named for the word that they all start with.
    pub fn add_object(&mut self, members: &[String]) {
        let wanted = shared_first_word(members.iter().map(String::as_str)).unwrap_or_else(|| "details".to_owned());
        for column in self.columns.iter_mut().filter(|column| members.contains(&column.name)) {
            column.object = Some(self.objects.len());
        }
        self.objects.push(self.unused_name(&wanted));
    }

    pub fn remove_object(&mut self, index: usize) {
        self.objects.remove(index);
        for column in &mut self.columns {
            column.object = match column.object {
                Some(object) if object == index => None,
                Some(object) if object > index => Some(object - 1),
                other => other,
            };
        }
    }

    fn unused_name(&self, wanted: &str) -> String {
        messages::unused_name(wanted, |name| {
            self.columns.iter().any(|column| column.object.is_none() && column.name == name)
                || self.objects.iter().any(|object| object == name)
                || self.arrays.iter().any(|array| array.name == name)
        })
    }

    fn fields_of(&self, object: usize) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.object == Some(object))
    }

    /// An object goes as deep as its deepest field, and takes the others with it.
    fn level_of(&self, column: &Column) -> usize {
        let of_object = column.object.and_then(|object| self.fields_of(object).map(|field| field.level).max());
        of_object.unwrap_or(column.level)
    }

    /// The columns and objects of a level, in the order of the input.
    fn members(&self, level: usize) -> Vec<Member> {
        let mut members = Vec::new();
        let mut seen_objects = HashSet::new();
        for column in self.columns.iter().filter(|column| self.level_of(column) == level) {
            match column.object {
                None => members.push(Member::of_column(&column.name)),
                Some(object) if seen_objects.insert(object) => members.push(self.object(object)),
                Some(_) => {}
            }
        }
        members
    }

    /// An object's fields lose the prefix that only repeats its name, so `customer_city` becomes `customer.city`.
    fn object(&self, index: usize) -> Member {
        let name = self.objects[index].trim();
        let mut fields: Vec<Member> = self.fields_of(index).map(|column| Member::of_column(&column.name)).collect();
        for index in 0..fields.len() {
            if let Some((prefix, rest)) = fields[index].name.split_at_checked(name.len())
                && prefix.eq_ignore_ascii_case(name)
                && let Some(short) = rest.strip_prefix(['_', ' ', '.']).map(str::to_owned)
                && !short.is_empty()
                && fields.iter().all(|field| field.name != short)
            {
                fields[index].name = short;
            }
        }
        Member { name: name.to_owned(), value: structure(&fields) }
    }

    /// Whether the innermost array has a single column, and so can be one of plain values.
    pub fn may_have_plain_values(&self) -> bool {
        let innermost: Vec<_> = self.columns.iter().filter(|it| self.level_of(it) == self.arrays.len()).collect();
        !self.arrays.is_empty() && matches!(innermost[..], [column] if column.object.is_none())
    }

    pub fn check(&self) -> Result<()> {
        if self.arrays.is_empty() && self.objects.is_empty() {
            return Err(Error::unfinished("add an array or an object"));
        }
        if self.objects.iter().chain(self.arrays.iter().map(|array| &array.name)).any(|name| name.trim().is_empty()) {
            return Err(Error::unfinished("name each array and object"));
        }
        let empty_object = (0..self.objects.len()).find(|object| self.fields_of(*object).next().is_none());
        let empty_array = self.arrays.last().filter(|_| self.members(self.arrays.len()).is_empty());
        if let Some(name) = empty_object.map(|object| &self.objects[object]).or(empty_array.map(|array| &array.name)) {
            return Err(Error::unfinished(format!("choose the columns that go in {name}")));
        }
        // The first Aggregate has the members of all the levels side by side.
        let members = (0..=self.arrays.len()).flat_map(|level| self.members(level)).map(|member| member.name);
        let mut seen = HashSet::new();
        for name in members.chain(self.arrays.iter().map(|array| array.name.trim().to_owned())) {
            if !seen.insert(name.clone()) {
                let error = Error::invalid(format!("the name {} is used twice", messages::quoted(&name)));
                return Err(error.with_hint("Give the array or the object another name"));
            }
        }
        Ok(())
    }

    /// The nodes in order. Each groups by all the columns that stay outside its array, and not by the key alone, so
    /// that a value which differs within a key gives a second record and is never lost.
    pub fn nodes(&self) -> Vec<Node> {
        let mut levels: Vec<Vec<Member>> = (0..=self.arrays.len()).map(|level| self.members(level)).collect();
        if self.arrays.is_empty() {
            let mut node = select::KIND.node(&format!("nest_{}", insert::plain_name(&self.objects.join("_"))));
            SelectConfig::COLUMNS.set(&mut node, levels[0].iter().map(Member::line).collect::<Vec<_>>());
            return vec![node];
        }
        let mut nodes = Vec::new();
        for (level, array) in self.arrays.iter().enumerate().rev() {
            let inner = levels.split_off(level + 1).remove(0);
            let is_plain = nodes.is_empty() && self.has_plain_values && self.may_have_plain_values();
            let element = if is_plain { inner[0].value.clone() } else { structure(&inner) };
            let name = array.name.trim();
            let mut node = aggregate::KIND.node(&format!("nest_{}", insert::plain_name(name)));
            AggregateConfig::GROUP_BY.set(&mut node, levels.iter().flatten().map(Member::line).collect::<Vec<_>>());
            AggregateConfig::COLUMNS.set(&mut node, [format!("{} = collect({element})", quote_name(name))]);
            nodes.push(node);
            for member in levels.iter_mut().flatten() {
                *member = Member::of_column(&member.name);
            }
            levels[level].push(Member::of_column(name));
        }
        nodes
    }

    /// Runs the nodes on all the rows, and returns the first record, or `None` if there are no rows.
    pub fn first_record(
        &self,
        reader: &impl RowReader,
        job: &Job,
        port: &Port,
        open_step: Option<&StepAddress>,
    ) -> Result<Option<RecordBatch>> {
        let mut job = job.clone();
        let (edits, last) = inline::add_nodes(&job.flow, port, self.nodes(), open_step)?;
        for edit in edits {
            job.flow.apply(edit)?;
        }
        let input = reader.open(&job, &Port::main(&last))?;
        let mut first = None;
        reader.read(&input, 0..1, |batch| {
            if batch.num_rows() > 0 {
                first = Some(batch.clone());
            }
            Ok(())
        })?;
        Ok(first)
    }
}

/// The word that several names all start with.
fn shared_first_word<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let firsts: Vec<Option<String>> = names.map(|name| words(name).into_iter().next()).collect();
    if firsts.len() > 1 && firsts.iter().all(|word| *word == firsts[0]) { firsts[0].clone() } else { None }
}
