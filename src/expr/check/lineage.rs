//! What an expression can know of its rows besides their columns: where those came from, and what travels with them.

use crate::diagnostics::{Error, Result};
use crate::expr::Expr;
use crate::value::Type;

/// The defaults are those of an expression outside any flow.
pub trait Lineage {
    /// The nodes through which a column came unchanged, nearest first, each with the column's name there.
    fn column_lineage(&self, _column: &str) -> Vec<(&str, &str)> {
        vec![]
    }

    /// The source or select that a column belongs to, or else the node that made it.
    fn stream(&self, _column: &str) -> &str {
        ""
    }

    /// Every node before this one.
    fn streams(&self) -> Vec<&str> {
        vec![]
    }

    /// Whether a source gave the column without its schema naming it.
    fn is_drifted(&self, _column: &str) -> bool {
        false
    }

    fn hidden(&self, _column: &str) -> Option<Expr> {
        None
    }

    fn cache(&self, name: &str) -> Result<Cache> {
        Err(Error::new(format!("no cache \"{name}\"")))
    }

    /// When the run began, in microseconds since 1970.
    fn started(&self) -> i64 {
        chrono::Utc::now().timestamp_micros()
    }

    /// Told when a result depends on which columns there are, which only reading all of them can prove.
    fn depends_on_every_column(&self) {}
}

pub struct NoLineage;

impl Lineage for NoLineage {}

/// The lineage of an expression that has no rows, such as a parameter's. It knows only when the run began.
pub struct StartTime(pub i64);

impl Lineage for StartTime {
    fn started(&self) -> i64 {
        self.0
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    pub number: usize,
    pub keys: Vec<Type>,
    /// A struct.
    pub row: Type,
}

/// A column that travels with the rows and is never shown or written.
#[derive(Clone, Copy)]
pub enum HiddenColumn<'a> {
    /// `insert`, `update`, `upsert` or `delete`.
    Action,
    /// Whether a lookup found a partner.
    Match,
    /// A struct with a field for each assertion, which holds its message where it failed.
    Errors,
    Local {
        node: &'a str,
        name: &'a str,
    },
    /// For a node's own use.
    Scratch(&'a str),
}

impl HiddenColumn<'_> {
    pub const MARKS: [Self; 3] = [Self::Action, Self::Match, Self::Errors];

    /// The column that [`ExprKind::RowNumber`](crate::expr::ExprKind::RowNumber) reads.
    pub const ROW_NUMBER: Self = Self::Scratch("row numbers");

    /// Stands for a null key among the texts of a pivot's keys.
    pub const NULL_KEY: Self = Self::Scratch("null");

    /// No file could give a column such a name.
    pub fn name(self) -> String {
        let label = match self {
            Self::Action => "action".into(),
            Self::Match => "match".into(),
            Self::Errors => "errors".into(),
            Self::Local { node, name } => format!("{node}:{name}"),
            Self::Scratch(purpose) => format!("for {purpose}"),
        };
        format!("\0\u{ffff}{label}")
    }

    /// The name of a mark that came with the right side of a join.
    pub fn right_side_name(self) -> String {
        self.name() + " 2"
    }

    /// What tells a hidden column from the others. `None` for one that is not hidden.
    pub fn label(column: &str) -> Option<&str> {
        column.strip_prefix("\0\u{ffff}")
    }

    /// The name that the user knows a column by. A hidden one has it after a colon, or has none.
    pub fn user_name(column: &str) -> Option<&str> {
        match Self::label(column) {
            Some(label) => label.split_once(':').map(|(_, name)| name),
            None => Some(column),
        }
    }

    /// What a message calls a column.
    pub fn display_name(column: &str) -> &str {
        Self::label(column).and_then(|label| label.rsplit(':').next()).unwrap_or(column)
    }
}
