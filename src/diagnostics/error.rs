//! The one error type. The same value feeds the canvas badge, the settings panel and the command line.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::Path;

use datafusion::arrow::error::ArrowError;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Problem>);

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub cause: ErrorKind,
    pub node: Option<String>,
    pub setting: Option<String>,
    pub message: String,
    /// The line of the setting that the message is about.
    pub line: Option<String>,
    /// The bytes of `line` to underline.
    pub span: Option<Range<usize>>,
    /// Settings of the node, any one of which would settle the problem.
    pub fixes: Vec<Fix>,
}

/// A value for a setting. The window offers it as a button, and the command line prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    /// What the setting does here, as a command: "Leave out the last line".
    pub label: String,
    pub setting: &'static str,
    pub value: serde_json::Value,
}

impl Fix {
    pub fn new(label: impl Into<String>, setting: &'static str, value: impl Into<serde_json::Value>) -> Self {
        Self { label: label.into(), setting, value: value.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Follows from the flow and its columns' types, so it may go away once the whole input's types are known.
    Flow,
    /// Wrong as written, whatever the input holds.
    Invalid,
    /// A node that still lacks a wire or a setting.
    Unfinished,
    /// A bad record, or a file that cannot be read or written.
    Data,
    /// A value did not fit the schema taken from a sample. The engine scans everything and starts again.
    SchemaMismatch,
    Cancelled,
}

impl Error {
    fn with(cause: ErrorKind, message: String) -> Self {
        Self(Box::new(Problem { cause, node: None, setting: None, message, line: None, span: None, fixes: vec![] }))
    }

    pub fn new(message: impl Into<String>) -> Self {
        Self::with(ErrorKind::Flow, message.into())
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::with(ErrorKind::Invalid, message.into())
    }

    pub fn unfinished(message: impl Into<String>) -> Self {
        Self::with(ErrorKind::Unfinished, message.into())
    }

    pub fn data(message: impl Into<String>) -> Self {
        Self::with(ErrorKind::Data, message.into())
    }

    /// Worded for the one case in which it is seen: after a scan of the whole input.
    pub fn schema_mismatch() -> Self {
        Self::with(ErrorKind::SchemaMismatch, "the input changed while it was being read".into())
    }

    pub fn out_of_memory() -> Self {
        Self::data("this needs more memory than is allowed; raise the limit with --memory")
    }

    pub fn cancelled() -> Self {
        Self::with(ErrorKind::Cancelled, "cancelled".into())
    }

    /// "cannot read in.json: No such file or directory"
    pub fn file(verb: &str, path: &Path, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        let reason = reason.split(" (os error").next().unwrap_or_default();
        Self::data(format!("cannot {verb} {}: {reason}", path.display()))
    }

    /// Each of these keeps a place that is already known, since the innermost is the most exact.
    pub fn in_node(mut self, node: &str) -> Self {
        self.0.node.get_or_insert_with(|| node.into());
        self
    }

    pub fn in_setting(mut self, setting: &str) -> Self {
        self.0.setting.get_or_insert_with(|| setting.into());
        self
    }

    pub fn in_line(mut self, line: &str) -> Self {
        self.0.line.get_or_insert_with(|| line.into());
        self
    }

    pub fn at(mut self, span: &Range<usize>) -> Self {
        self.0.span.get_or_insert_with(|| span.clone());
        self
    }

    /// The problem then belongs to the setting of its first fix, unless it has one.
    pub fn with_fixes(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.0.fixes.extend(fixes);
        match self.0.fixes.first().map(|fix| fix.setting) {
            Some(setting) => self.in_setting(setting),
            None => self,
        }
    }

    pub fn because(mut self, cause: ErrorKind) -> Self {
        self.0.cause = cause;
        self
    }

    pub fn reworded(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.0.message = change(&self.0.message);
        self
    }

    pub fn prefixed(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }
}

impl Deref for Error {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let place: Vec<&str> = [&self.node, &self.setting].into_iter().flatten().map(String::as_str).collect();
        if !place.is_empty() {
            write!(out, "{}: ", place.join(", "))?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ArithmeticOverflow(what) => {
                Self::new(format!("overflow: {} is too large", what.trim_start_matches("Overflow happened on: ")))
            }
            other => Self::new(other.to_string()),
        }
    }
}

impl From<fancy_regex::Error> for Error {
    fn from(_: fancy_regex::Error) -> Self {
        Self::new("a regular expression took too many steps on a value; simplify it")
    }
}

/// Returns early with a formatted [`ErrorKind::Flow`] error.
macro_rules! fail {
    ($($format:tt)*) => { return Err($crate::diagnostics::Error::new(format!($($format)*))) };
}
pub(crate) use fail;
