//! Hidden columns, which travel with the rows but are never shown or written.

/// Starts the name of every hidden column. No file could give a column such a name.
const PREFIX: &str = "\0\u{ffff}";

#[derive(Clone, Copy)]
pub enum HiddenColumn<'a> {
    /// What a database sink does with the row: `insert`, `update`, `upsert` or `delete`.
    Action,
    /// Whether a lookup found a match.
    Match,
    /// A struct with a field for each assertion, which holds the assertion's message if the row failed it.
    Errors,
    /// A local that a derive defines with `name := value`.
    Local { node: &'a str, name: &'a str },
    /// A temporary column for a node's own use, with its purpose.
    Scratch(&'a str),
}

impl HiddenColumn<'_> {
    /// The columns that one node sets and later nodes read.
    pub const MARKS: [Self; 3] = [Self::Action, Self::Match, Self::Errors];

    /// The column that [`ExprKind::RowNumber`](super::ExprKind::RowNumber) reads.
    pub const ROW_NUMBER: Self = Self::Scratch("row numbers");

    /// Its name stands for null among the texts of a pivot's keys.
    pub const NULL_KEY: Self = Self::Scratch("null");

    pub fn name(self) -> String {
        match self {
            Self::Action => format!("{PREFIX}action"),
            Self::Match => format!("{PREFIX}match"),
            Self::Errors => format!("{PREFIX}errors"),
            Self::Local { node, name } => format!("{PREFIX}{node}:{name}"),
            Self::Scratch(purpose) => format!("{PREFIX}for {purpose}"),
        }
    }

    /// The name of this mark when it came from the right input of a join.
    pub fn right_side_name(self) -> String {
        self.name() + " 2"
    }

    /// The readable part of a hidden column's name, or `None` if the column is not hidden.
    pub fn label(column: &str) -> Option<&str> {
        column.strip_prefix(PREFIX)
    }

    /// The name that the user gave a column. A hidden column has it after a colon, or has none.
    pub fn user_name(column: &str) -> Option<&str> {
        match Self::label(column) {
            Some(label) => label.split_once(':').map(|(_, name)| name),
            None => Some(column),
        }
    }

    /// The name for a column in a message, whether or not it is hidden.
    pub fn display_name(column: &str) -> &str {
        Self::label(column).and_then(|label| label.rsplit(':').next()).unwrap_or(column)
    }
}
