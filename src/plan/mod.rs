//! The checked flow: a few relational steps that every kind of node is written in. Knows no engine.

mod need;
mod repeats;

use std::path::PathBuf;
use std::sync::Arc;

pub use need::Need;

use crate::expr::{Expr, Reduction};
use crate::formats::Source;
use crate::formats::chunk::Chunk;
use crate::formats::parse::Parser;
use crate::formats::schema::{Layout, Shape};
use crate::formats::write::Writer;
use crate::tally::Findings;
use crate::value::{Fields, Type};

/// Each relation comes after its input.
#[derive(Default)]
pub struct Plan {
    pub relations: Vec<Relation>,
}

/// A place in [`Plan::relations`].
pub type RelationId = usize;

#[derive(Debug)]
pub struct Relation {
    pub node: String,
    pub step: Step,
    pub input: Option<RelationId>,
    pub columns: Fields,
    /// A rule looked at every column's type, so every column must be read to prove that it saw the right ones.
    pub is_wholly_needed: bool,
}

/// Every step keeps the order of its rows.
#[derive(Debug)]
pub enum Step {
    Scan(Scan),
    Project(Vec<(String, Expr)>),
    Filter(Expr),
    Unroll(Unroll),
    Parse(Parse),
    /// Adds a column that counts the rows from 1.
    Number(String),
    Aggregate(Aggregate),
    /// Brings rows with the same value in this column together.
    Cluster(String),
}

#[derive(Debug)]
pub struct Scan {
    pub source: Arc<Source>,
    pub survey: Arc<Survey>,
    pub layout: Layout,
    pub file_column: Option<String>,
    pub rejected_column: Option<String>,
}

/// What is known of a source's files.
pub struct Survey {
    pub shape: Shape,
    /// The shape is that of all the input, not of a sample.
    pub is_whole: bool,
    /// The start of the input, kept so that a preview need not read it again.
    pub sample: Vec<Chunk>,
    pub sample_is_everything: bool,
    pub findings: Findings,
}

impl std::fmt::Debug for Survey {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Survey")
    }
}

/// A row for each element, in which the array is replaced by the element. Any other value is an array of one, and a
/// map is an array of its entries.
#[derive(Clone, Debug)]
pub struct Unroll {
    /// Several go side by side, the shorter ones filled up with nulls.
    pub paths: Vec<Vec<String>>,
    /// A row without elements still gives one.
    pub keeps_empty: bool,
    pub position: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Parse {
    pub parser: Parser,
    /// Each column to set, the text to read, and how.
    pub columns: Vec<(String, Expr, Layout)>,
    pub rejected_column: Option<String>,
}

/// Gives the keys and then the measures, with the groups in order of first appearance.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<(String, Expr)>,
    pub measures: Vec<Measure>,
}

#[derive(Clone, Debug)]
pub struct Measure {
    pub name: String,
    pub reduction: Reduction,
    pub of: Option<Expr>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub rows: RelationId,
    pub path: PathBuf,
    pub writer: Writer,
    /// A file for each value of this column, which takes the place of the `*` in the file's name.
    pub file_per: Option<String>,
}

impl Plan {
    /// A relation, its input, and so on back to the scan.
    pub fn lineage(&self, id: RelationId) -> impl Iterator<Item = &Relation> {
        std::iter::successors(Some(&self.relations[id]), |relation| Some(&self.relations[relation.input?]))
    }

    pub fn scan_behind(&self, id: RelationId) -> Option<&Scan> {
        self.lineage(id).find_map(|relation| if let Step::Scan(scan) = &relation.step { Some(scan) } else { None })
    }
}
