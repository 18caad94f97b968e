//! A cursor over JSON text: it reads scalars, skips values, explains syntax errors and observes the schema.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::diagnostics::{Fix, messages};
use crate::formats::MAX_NESTING;
use crate::formats::infer::{
    DecimalMark, LONE_VALUE, ObservedSchema, ReadError, RecordError, ScalarKind, ScalarToken, Typing, XML_TEXT,
};
use crate::formats::keys;

/// How the values in JSON text are read. XML and delimited text are also read through JSON, in which every value is
/// then a string that may turn out to be a number or a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub typing: Typing,
    pub mark: DecimalMark,
    pub allow_nan: bool,
}

impl Dialect {
    pub fn of(typing: Typing) -> Self {
        Self { typing, mark: DecimalMark::Point, allow_nan: false }
    }

    pub(super) fn json(allow_nan: bool) -> Self {
        Self { allow_nan, ..Self::of(Typing::Json) }
    }

    #[inline]
    pub(super) fn tokenizer(self, bytes: &[u8]) -> Jiter<'_> {
        if self.allow_nan { Jiter::new(bytes).with_allow_inf_nan() } else { Jiter::new(bytes) }
    }

    /// Returns the column for a row that is not an object.
    pub(super) fn value_column(self) -> &'static str {
        if self.typing == Typing::Xml { XML_TEXT } else { LONE_VALUE }
    }
}

pub struct Cursor<'a> {
    pub(super) jiter: Jiter<'a>,
    pub(super) text: &'a str,
    pub(super) dialect: Dialect,
}

/// The depth limit of jiter's own skipping.
const JITER_NESTING: usize = 200;

/// Skips a value that is inside `depth` others, and checks its syntax.
#[inline]
pub(super) fn skip(jiter: &mut Jiter, peek: Peek, depth: usize) -> Result<(), JiterError> {
    if peek != Peek::Array && peek != Peek::Object {
        return jiter.known_skip(peek);
    }
    if depth + JITER_NESTING < MAX_NESTING {
        let start = jiter.clone();
        match jiter.known_skip(peek) {
            Err(error) if error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                *jiter = start
            }
            skipped => return skipped,
        }
    }
    skip_one_level(jiter, peek, depth)
}

/// Skips a container that is too deep for jiter, by recursing into its members.
fn skip_one_level(jiter: &mut Jiter, peek: Peek, depth: usize) -> Result<(), JiterError> {
    if depth >= MAX_NESTING {
        return Err(syntax_error(JsonErrorType::RecursionLimitExceeded, jiter.current_index()));
    }
    if peek == Peek::Array {
        let mut next = jiter.known_array()?;
        while let Some(element) = next {
            skip(jiter, element, depth + 1)?;
            next = jiter.array_step()?;
        }
    } else {
        let mut has_key = jiter.known_object()?.is_some();
        while has_key {
            let value = jiter.peek()?;
            skip(jiter, value, depth + 1)?;
            has_key = jiter.next_key()?.is_some();
        }
    }
    Ok(())
}

pub(super) fn syntax_error(kind: JsonErrorType, index: usize) -> JiterError {
    JiterError { error_type: JiterErrorType::JsonError(kind), index }
}

/// Returns whether an error is only that the text ends too early.
pub(super) fn is_cut_off(error: &JiterError) -> bool {
    use JsonErrorType::*;
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
        )
    )
}

/// Returns the length of the value that `bytes` start with, and checks its syntax.
pub(super) fn value_length(bytes: &[u8], dialect: Dialect, depth: usize) -> Result<usize, JiterError> {
    let mut jiter = dialect.tokenizer(bytes);
    let peek = jiter.peek()?;
    skip(&mut jiter, peek, depth)?;
    Ok(jiter.current_index())
}

/// Describes a syntax error in `bytes` in plain words, with the setting that would accept it.
pub(super) fn explain(error: &JiterError, bytes: &[u8]) -> ReadError {
    if is_cut_off(error) {
        return ReadError::new("the JSON is cut off before its end", []);
    }
    let kind = match &error.error_type {
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            return ReadError::new(format!("the JSON is nested more than {MAX_NESTING} levels deep"), []);
        }
        JiterErrorType::JsonError(kind) => kind,
        JiterErrorType::WrongType { .. } => &JsonErrorType::KeyMustBeAString,
    };
    let rest = &bytes[error.index.min(bytes.len())..];
    let near = messages::one_line(&String::from_utf8_lossy(&rest[..rest.len().min(80)]), 20);
    let reason = format!("not valid JSON: {kind} at \"{near}\"");
    // The reason names the setting too, since it is all that a rejected record or a parsed text keeps.
    if rest.starts_with(b"NaN") || rest.starts_with(b"Inf") {
        let reason = format!("{reason} (a source accepts it with `allow_nan`)");
        return ReadError::new(reason, [Fix::new("Accept NaN", keys::ALLOW_NAN, true)]);
    }
    if matches!(kind, JsonErrorType::TrailingComma | JsonErrorType::KeyMustBeAString)
        || matches!(rest, [b'/' | b'\'', ..])
    {
        let reason = format!(
            "{reason} (a source accepts comments, single quotes, bare keys and trailing commas with `lenient`)"
        );
        return ReadError::new(reason, [Fix::new("Accept loose JSON", keys::LENIENT, true)]);
    }
    ReadError::new(reason, [])
}

impl From<JiterError> for RecordError {
    /// The hot path does not explain an error. [`Cursor::documents`] does that afterwards.
    fn from(_: JiterError) -> Self {
        Self::invalid("not valid JSON")
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { jiter: dialect.tokenizer(text.as_bytes()), text, dialect }
    }

    /// Calls `visit` at the start of each top-level value, which it must consume.
    #[inline]
    pub fn each_document(
        mut self,
        mut visit: impl FnMut(&mut Self, Peek) -> Result<(), RecordError>,
    ) -> Result<(), RecordError> {
        while let Ok(peek) = self.jiter.peek() {
            visit(&mut self, peek)?;
        }
        Ok(())
    }

    /// Checks the syntax, and returns each document's text.
    pub fn documents(self) -> Result<Vec<&'a str>, RecordError> {
        let mut documents = Vec::new();
        self.each_document(|cursor, peek| {
            let bytes = cursor.text.as_bytes();
            let document = cursor.raw(peek, 0).map_err(|error| explain(&error, bytes))?;
            documents.push(document);
            Ok(())
        })?;
        Ok(documents)
    }

    /// Returns the text that has not been read.
    #[inline]
    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.jiter.current_index()..]
    }

    /// Goes on from a later part of the text. The tokenizer cannot seek, but a new one costs little.
    #[inline]
    pub(super) fn seek(&mut self, rest: &'a str) {
        self.text = rest;
        self.jiter = self.dialect.tokenizer(rest.as_bytes());
    }

    /// Consumes the next value, and returns it as it is written.
    pub(super) fn raw(&mut self, peek: Peek, depth: usize) -> Result<&'a str, JiterError> {
        let start = self.jiter.current_index();
        skip(&mut self.jiter, peek, depth)?;
        Ok(&self.text[start..self.jiter.current_index()])
    }

    /// Consumes the next value, which must be a scalar. With `classify`, a string may turn out to be another kind.
    #[inline]
    pub(super) fn token(&mut self, peek: Peek, classify: bool) -> Result<ScalarToken<'_>, JiterError> {
        let kind = match peek {
            Peek::String if classify => return Ok(ScalarToken::classify(self.jiter.known_str()?, self.dialect.mark)),
            Peek::String => return Ok(ScalarToken { kind: ScalarKind::Text, text: self.jiter.known_str()? }),
            Peek::Null => ScalarKind::Null,
            Peek::True | Peek::False => ScalarKind::Boolean,
            _ => ScalarKind::Number,
        };
        Ok(ScalarToken { kind, text: self.raw(peek, 0)? })
    }

    /// Returns whether the next value stands for an empty XML element.
    pub(super) fn is_at_empty_element(&self) -> bool {
        self.dialect.typing == Typing::Xml && self.text[self.jiter.current_index()..].starts_with("\"\"")
    }

    /// Adds the next value to `rows`, as a whole row.
    pub fn observe_row(&mut self, peek: Peek, rows: &mut ObservedSchema) -> Result<(), RecordError> {
        if peek == Peek::Object {
            self.observe_object(rows, ObservedSchema::column, 0)
        } else if peek == Peek::Null || self.is_at_empty_element() {
            Ok(self.jiter.known_skip(peek)?)
        } else {
            self.observe(peek, rows.column(self.dialect.value_column()), 0)
        }
    }

    /// Adds the next value, which is inside `depth` others, to `observed`.
    pub fn observe(&mut self, peek: Peek, observed: &mut ObservedSchema, depth: usize) -> Result<(), RecordError> {
        match peek {
            Peek::Object | Peek::Array if depth >= MAX_NESTING => {
                return Err(syntax_error(JsonErrorType::RecursionLimitExceeded, 0).into());
            }
            Peek::Object => self.observe_object(observed, ObservedSchema::field, depth)?,
            Peek::Array => {
                let elements = observed.elements();
                let mut next = self.jiter.known_array()?;
                while let Some(peek) = next {
                    self.observe(peek, elements, depth + 1)?;
                    next = self.jiter.array_step()?;
                }
            }
            _ => observed.observe(self.token(peek, self.dialect.typing.is_untyped())?),
        }
        Ok(())
    }

    fn observe_object(
        &mut self,
        observed: &mut ObservedSchema,
        field: for<'s> fn(&'s mut ObservedSchema, &str) -> &'s mut ObservedSchema,
        depth: usize,
    ) -> Result<(), RecordError> {
        observed.open_object();
        let mut next = self.jiter.known_object()?;
        while let Some(key) = next {
            let field = field(observed, key);
            let peek = self.jiter.peek()?;
            self.observe(peek, field, depth + 1)?;
            next = self.jiter.next_key()?;
        }
        Ok(())
    }
}
