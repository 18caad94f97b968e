//! The one error type. The same value feeds the canvas badge, the settings panel and the command line.

use std::fmt;
use std::ops::{Deref, Range};
use std::path::Path;

use arrow::error::ArrowError;
use serde::Serialize;

use super::{SettingKey, messages};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Error(Box<Problem>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub kind: ErrorKind,
    pub node: Option<String>,
    pub setting: Option<String>,
    /// What happened. It is for people: code decides by `kind`.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The line of the setting that the message is about.
    pub line: Option<String>,
    /// The bytes of `line` to underline.
    pub span: Option<Range<usize>>,
    /// Settings of the node, any one of which would settle the problem.
    pub fixes: Vec<Fix>,
}

/// A value for a setting. The window offers it as a button, and the command line prints it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Fix {
    /// What the setting does here, as a command: "Skip the last line".
    pub label: String,
    pub setting: SettingKey,
    pub value: serde_json::Value,
}

impl Fix {
    pub fn new(label: impl Into<String>, setting: SettingKey, value: impl Into<serde_json::Value>) -> Self {
        Self { label: label.into(), setting, value: value.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// Follows from the flow and its columns' types, so it may go away once the whole input's types are known.
    Flow,
    /// Wrong as written, whatever the input holds.
    Invalid,
    /// A node that still lacks a wire or a setting.
    Unfinished,
    /// A bad record, or input that cannot be read in one certain way.
    Data,
    /// A file, server or network failed, so trying again may succeed.
    Io,
    OutOfMemory,
    /// A bug in Flowmill.
    Internal,
    /// A value did not fit the schema taken from a sample. The engine scans everything and starts again.
    SchemaMismatch,
    Cancelled,
}

impl Error {
    fn with(kind: ErrorKind, message: String) -> Self {
        let problem =
            Problem { kind, node: None, setting: None, message, hint: None, line: None, span: None, fixes: vec![] };
        Self(Box::new(problem))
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

    pub fn io(message: impl Into<String>) -> Self {
        Self::with(ErrorKind::Io, message.into())
    }

    pub fn internal(what: impl fmt::Display) -> Self {
        Self::with(ErrorKind::Internal, format!("an internal error in Flowmill: {what}")).with_hint("please report it")
    }

    /// `no column "pirce"`, with the nearest valid name or the first few as its hint.
    pub fn unknown<'a>(kind: ErrorKind, what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        let mut error = Self::with(kind, format!("no {what} {}", messages::quoted(name)));
        error.0.hint = messages::suggestion(name, valid);
        error
    }

    /// Worded for the one case in which it is seen: after a scan of the whole input.
    pub fn schema_mismatch() -> Self {
        Self::with(ErrorKind::SchemaMismatch, "the input changed while it was being read".into())
    }

    pub fn out_of_memory() -> Self {
        Self::with(ErrorKind::OutOfMemory, "this needs more memory than is allowed".into())
            .with_hint("raise the limit with --memory")
    }

    /// A result that its type cannot hold. `what` names it, as in "the factorial".
    pub fn overflow(what: &str) -> Self {
        Self::new(format!("overflow: {what} is too large"))
    }

    pub fn cancelled() -> Self {
        Self::with(ErrorKind::Cancelled, "cancelled".into())
    }

    /// "cannot read in.json: No such file or directory"
    pub fn file(verb: &str, path: &Path, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        let reason = reason.split(" (os error").next().unwrap_or_default();
        Self::io(format!("cannot {verb} {}: {reason}", path.display()))
    }

    /// Each of these keeps a place that is already known, since the innermost is the most exact.
    pub fn in_node(mut self, node: &str) -> Self {
        self.0.node.get_or_insert_with(|| node.into());
        self
    }

    pub fn in_setting(self, setting: SettingKey) -> Self {
        self.in_key(setting.as_str())
    }

    /// As [`Self::in_setting`], for a key of a node that is not a declared setting: `kind`, `inputs` or an unknown one.
    pub fn in_key(mut self, key: &str) -> Self {
        self.0.setting.get_or_insert_with(|| key.into());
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

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn with_optional_hint(self, hint: Option<impl Into<String>>) -> Self {
        match hint {
            Some(hint) => self.with_hint(hint),
            None => self,
        }
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Passes the message and the hint through `redact`, which takes secrets out.
    pub fn redacted(mut self, redact: impl Fn(&str) -> String) -> Self {
        self.0.message = redact(&self.0.message);
        self.0.hint = self.0.hint.as_deref().map(redact);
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

impl Problem {
    pub fn is_about(&self, setting: SettingKey) -> bool {
        self.setting.as_deref() == Some(setting.as_str())
    }

    /// Whether it may go away once the types are taken from all the input, and not from a sample.
    pub fn may_depend_on_sample(&self) -> bool {
        matches!(self.kind, ErrorKind::Flow | ErrorKind::SchemaMismatch)
    }

    /// The message and the hint on one line. A hint that starts with a capital is a sentence of its own.
    pub fn text(&self) -> String {
        match &self.hint {
            None => self.message.clone(),
            Some(hint) if hint.starts_with(char::is_uppercase) => format!("{}. {hint}", self.message),
            Some(hint) => format!("{}; {hint}", self.message),
        }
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
        out.write_str(&self.text())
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
