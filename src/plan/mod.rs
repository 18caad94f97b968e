//! The checked flow: a few relational steps that every kind of node is written in. Knows no engine.

mod builder;
mod display;
mod lineage;
mod node_id;
pub mod optimize;
mod provenance;
mod repeats;
mod write;

use std::sync::Arc;

pub use builder::PlanBuilder;
use indexmap::IndexMap;
pub use lineage::PlanLineage;
pub use node_id::NodeId;
pub use provenance::{Inferred, Provenance, Route, Term};
pub use write::{Destination, Files, Target, Write};

use crate::diagnostics::stats::NodeStats;
use crate::expr::{AggregateFunction, Cache, Expr, RankingFunction};
use crate::formats::ParseOptions;
use crate::formats::Source;
use crate::formats::infer::{ObservedSchema, ReadSchema};
use crate::formats::io::chunk::Chunk;
use crate::value::{Fields, Type};

/// A graph of relations, in which each comes after its inputs. [`PlanBuilder`] makes one.
#[derive(Default)]
pub struct Plan {
    relations: Vec<Relation>,
    /// By node, each with the relation that holds its keys and then its rows as structs.
    pub caches: IndexMap<String, (Cache, RelationId)>,
    /// The value of the current-time functions, in microseconds since 1970.
    pub started: i64,
}

/// Identifies a relation within its plan. An input's id is less than its consumer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelationId(usize);

/// An operator, with its inputs and the columns that it gives.
#[derive(Debug)]
pub struct Relation {
    pub node: NodeId,
    pub operator: Operator,
    pub inputs: Vec<RelationId>,
    pub columns: Fields,
    /// The columns that travel with the rows and are never shown or written.
    pub hidden: Fields,
    /// Its columns are a stream of their own, as ADF counts them.
    pub starts_stream: bool,
    /// A rule looked at every column's type, so every column must be read to prove that it saw the right ones.
    pub needs_all_columns: bool,
    /// Computed on first use.
    fingerprint: std::sync::OnceLock<u128>,
}

impl Plan {
    /// Every relation, inputs first.
    pub fn relations(&self) -> impl DoubleEndedIterator<Item = (RelationId, &Relation)> {
        self.relations.iter().enumerate().map(|(index, relation)| (RelationId(index), relation))
    }

    /// The relations that one node has added.
    pub fn relations_of(&self, node: &str) -> impl DoubleEndedIterator<Item = (RelationId, &Relation)> {
        self.relations().filter(move |(_, relation)| *relation.node == *node)
    }
}

impl std::ops::Index<RelationId> for Plan {
    type Output = Relation;

    fn index(&self, id: RelationId) -> &Relation {
        &self.relations[id.0]
    }
}

impl std::fmt::Display for RelationId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "#{}", self.0)
    }
}

/// Every step but `Sort` keeps the order of its rows.
#[derive(Debug)]
pub enum Operator {
    Scan(Scan),
    Project(Vec<(String, Expr)>),
    Filter(Expr),
    Unnest(Unnest),
    Parse(Parse),
    /// Adds a column that counts the rows from 1.
    RowNumber(String),
    Aggregate(Aggregate),
    /// Rows that tie keep their order.
    Sort(Vec<SortKey>),
    Join(Join),
    /// Each input in turn. They have the same columns.
    Union,
    Window(Window),
    PivotColumns(PivotColumns),
    /// Passes the rows on, and tells the report how many meet each condition.
    Count(Vec<(Counter, Expr)>),
    /// Passes the first input on, once the others have been read into the caches with these numbers.
    BuildCaches(Vec<usize>),
}

#[derive(Clone, Debug)]
pub enum Counter {
    /// With what such rows did.
    Rows(String),
    /// With the assertion's id.
    Failures(String),
    Rejects,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub value: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Gives the left rows in order, each with its partners in order, and then any right rows without a partner.
#[derive(Clone, Debug, Default)]
pub struct Join {
    /// Each of the left rows and of the right ones, with one type. Null matches nothing.
    pub keys: Vec<(Expr, Expr)>,
    /// On the joined columns.
    pub condition: Option<Expr>,
    /// For each name in the result, the right input's column.
    pub right_columns: IndexMap<String, String>,
    pub join_type: JoinType,
    pub partners: MatchMode,
    /// Adds a column that says whether there was a partner.
    pub matched_column: Option<String>,
}

/// Which rows without a match a join keeps. A cross join is an inner join without keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum JoinType {
    #[default]
    Inner,
    Left,
    Right,
    Full,
}

impl JoinType {
    pub fn keeps_unmatched_left(self) -> bool {
        matches!(self, Self::Left | Self::Full)
    }

    pub fn keeps_unmatched_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MatchMode {
    #[default]
    All,
    /// The rows that have more are counted.
    First,
    /// Only whether there is one matters.
    Any,
}

/// Adds columns that are computed from other rows of the same partition.
#[derive(Clone, Debug, Default)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub frame: WindowFrame,
    pub columns: Vec<WindowExpr>,
}

/// The rows that an aggregate in a window sees. `None` is as far as the partition goes.
#[derive(Clone, Copy, Debug, Default)]
pub enum WindowFrame {
    /// From the start to the row's last tie; without an order, all rows tie.
    #[default]
    Default,
    Rows(Option<i64>, Option<i64>),
    /// By how far the first sort key is from the row's own: a long, a decimal, a double or a timestamp's milliseconds.
    Range(Option<i64>, Option<i64>),
}

#[derive(Clone, Debug)]
pub struct WindowExpr {
    pub name: String,
    pub what: WindowFunction,
    pub of: Option<Expr>,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug)]
pub enum WindowFunction {
    Frame(AggregateFunction),
    Partition(RankingFunction),
}

/// Adds a column for each of some keys, with the element of an array of structs whose first field is that key.
#[derive(Clone, Debug)]
pub struct PivotColumns {
    pub entries: String,
    /// For each key, its column.
    pub columns: IndexMap<String, String>,
    /// The keys were found in the data, so there are no others.
    pub is_found: bool,
    /// The keys are those of a sample, so the whole input cannot be run with them.
    pub is_guess: bool,
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub source: Arc<Source>,
    pub survey: Arc<InferredSchema>,
    pub layout: ReadSchema,
    pub file_column: Option<String>,
    pub rejected_column: Option<String>,
    /// Why no rows can be read. The declared columns still let later nodes be checked.
    pub unbound: Option<crate::diagnostics::Error>,
}

/// What is known of a source's files.
#[derive(Clone)]
pub struct InferredSchema {
    /// What was read, which may be the source in pieces.
    pub of: Arc<Source>,
    pub shape: ObservedSchema,
    /// The shape is that of all the input, not of a sample.
    pub is_whole: bool,
    /// The start of the input, kept so that a preview need not read it again.
    pub sample: Vec<Chunk>,
    pub sample_is_everything: bool,
    pub stats: NodeStats,
}

impl std::fmt::Debug for InferredSchema {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Survey")
    }
}

/// A row for each element, in which the array is replaced by the element. Any other value is an array of one, and a
/// map is an array of its entries.
#[derive(Clone, Debug)]
pub struct Unnest {
    /// Several go side by side, the shorter ones filled up with nulls.
    pub paths: Vec<Vec<String>>,
    /// A row without elements still gives one.
    pub keeps_empty: bool,
    pub position: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Parse {
    pub parser: ParseOptions,
    /// Each column to set, the text to read, and how.
    pub columns: Vec<(String, Expr, ReadSchema)>,
    pub rejected_column: Option<String>,
}

/// Gives the keys and then the measures, with the groups in order of first appearance.
#[derive(Clone, Debug)]
pub struct Aggregate {
    pub keys: Vec<(String, Expr)>,
    pub measures: Vec<AggregateExpr>,
}

#[derive(Clone, Debug)]
pub struct AggregateExpr {
    pub name: String,
    pub reduction: AggregateFunction,
    pub of: Option<Expr>,
    pub ty: Type,
}

impl WindowFunction {
    /// The aggregate that is computed, over the window's frame or over one of its own.
    pub fn reduction(self) -> Option<AggregateFunction> {
        match self {
            Self::Frame(reduction) | Self::Partition(RankingFunction::Running(reduction)) => Some(reduction),
            Self::Partition(_) => None,
        }
    }
}

impl SortKey {
    pub fn ascending(value: Expr) -> Self {
        Self { value, descending: false, nulls_first: false }
    }
}

impl Operator {
    /// The expressions that are computed on the first input's rows, whatever is needed of the result.
    fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(condition) => vec![condition],
            // Every text is parsed, used or not, since a bad one stops the run.
            Self::Parse(parse) => parse.columns.iter().map(|(_, text, _)| text).collect(),
            Self::Aggregate(step) => {
                step.keys.iter().map(|(_, key)| key).chain(step.measures.iter().flat_map(|it| &it.of)).collect()
            }
            Self::Sort(keys) => keys.iter().map(|key| &key.value).collect(),
            Self::Join(join) => join.keys.iter().map(|(left, _)| left).collect(),
            Self::Window(step) => step
                .partition
                .iter()
                .chain(step.order.iter().map(|key| &key.value))
                .chain(step.columns.iter().flat_map(|it| &it.of))
                .collect(),
            Self::Count(counters) => counters.iter().map(|(_, condition)| condition).collect(),
            _ => vec![],
        }
    }

    pub fn reads_row_numbers(&self) -> bool {
        let values = if let Self::Project(columns) = self {
            columns.iter().map(|(_, value)| value).collect()
        } else {
            self.expressions()
        };
        values.into_iter().any(Expr::reads_row_numbers)
    }
}
