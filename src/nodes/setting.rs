//! The declaration of a setting, and reading its value from a node.

use serde_json::Value;

use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::ExprContext;
use crate::flow::Node;

pub struct Setting {
    /// As in the flow file.
    pub key: &'static str,
    pub label: &'static str,
    pub help: &'static str,
    pub editor: Editor,
    /// Whether it has any bearing, given the node's other settings.
    pub applies: fn(&Node) -> bool,
    /// Most flows leave it alone.
    pub is_advanced: bool,
}

/// What a setting holds, and so how it is edited.
#[derive(Clone, Copy, PartialEq)]
pub enum Editor {
    InputPath,
    OutputPath,
    /// With what to show while it is empty.
    Text(&'static str),
    /// Text with a default.
    TextOr(&'static str),
    /// An integer with a default.
    IntegerOr(i64),
    /// A whole number that is not negative.
    Count(&'static str),
    /// A whole number that may be negative, with what to show while it is empty.
    Integer(&'static str),
    /// With its default.
    Flag(bool),
    /// A flag that means a third thing when it is not set, with a label for each.
    OptionalFlag {
        unset: &'static str,
        on: &'static str,
        off: &'static str,
    },
    /// The first is the default.
    Choice(&'static [(&'static str, &'static str)]),
    /// A choice that is worked out when it is not set.
    DetectedChoice(&'static [(&'static str, &'static str)]),
    /// With what happens when it is not set.
    Delimiter(&'static str),
    /// The path to a source's rows.
    Records,
    /// One of the node's output columns.
    Column,
    /// One expression, most often a column.
    Value,
    /// Paths to arrays of the input.
    Arrays,
    /// One of the arrays being unrolled, or one above them.
    Root,
    /// One of the workbook's sheets.
    Sheet,
    Condition,
    Lines(Lines),
    /// Text that takes effect only once it is whole, since it may be a secret or be sent somewhere. With what to show
    /// while it is empty.
    DeferredText(&'static str),
    /// As `DeferredText`, with several lines.
    DeferredMultiline(&'static str),
    /// An object of names and values, or a list of `Name: value`.
    Headers,
    /// One of a database's tables.
    Table,
    /// Text of several lines in ADF's script.
    Script,
    /// An object that is shown and not edited.
    ReadOnlyJson,
}

/// What the lines of a list are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Lines {
    /// `id as long`
    Declarations,
    /// The columns to keep. None keeps all.
    Mapping,
    Computed,
    Parsed,
    Stringified,
    Keys,
    Aggregates,
    /// Sort keys, on the input at this place.
    Order(usize),
    /// `left == right`
    Pairs,
    /// Plain texts.
    Texts,
    /// Lines that are started from a menu.
    Offered(&'static Menu),
}

#[derive(PartialEq)]
pub struct Menu {
    pub button: &'static str,
    /// What an empty line shows.
    pub hint: &'static str,
    pub place: ExprContext,
    pub offers: &'static [Offer],
}

/// A label and a line. Where the line holds `{column}`, a column is asked for; `{name}` is then that column's name.
pub type Offer = (&'static str, &'static str);

impl Setting {
    pub const fn new(key: &'static str, label: &'static str, editor: Editor, help: &'static str) -> Self {
        Self { key, label, help, editor, applies: |_| true, is_advanced: false }
    }

    pub const fn when(self, applies: fn(&Node) -> bool) -> Self {
        Self { applies, ..self }
    }

    pub const fn advanced(self) -> Self {
        Self { is_advanced: true, ..self }
    }

    pub fn error(&self, error: Error) -> Error {
        error.in_setting(self.key)
    }

    /// What the setting means when it is not set. It is null where there is no such value.
    pub fn default_value(&self) -> Value {
        match self.editor {
            Editor::TextOr(default) => default.into(),
            Editor::IntegerOr(default) => default.into(),
            Editor::Flag(default) => default.into(),
            Editor::Choice(options) => options[0].0.into(),
            _ => Value::Null,
        }
    }

    /// Whether the node has this key, whatever its value.
    pub fn is_written(&self, node: &Node) -> bool {
        node.settings.contains_key(self.key)
    }

    /// Whether the node gives this setting a value that is not empty, even if that is the default.
    pub fn is_set(&self, node: &Node) -> bool {
        node.settings.get(self.key).is_some_and(|value| !is_empty(value))
    }

    /// Whether the node gives this setting a value that is neither empty nor the default.
    pub fn is_changed(&self, node: &Node) -> bool {
        node.settings.get(self.key).is_some_and(|value| !is_empty(value) && *value != self.default_value())
    }

    pub fn line_list(&self, node: &Node) -> super::LineList {
        super::SettingValue::parse(self, node.settings.get(self.key).unwrap_or(&Value::Null))
    }

    pub(super) fn check(&self, value: &Value) -> Result<()> {
        let wanted = match (self.editor, value) {
            (_, Value::Null) => return Ok(()),
            (Editor::Headers, _) => {
                let texts = value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain(value.as_object().into_iter().flat_map(|it| it.values()));
                let is_right = (value.is_array() || value.is_object()) && texts.into_iter().all(Value::is_string);
                // The value may hold a secret, so it is not quoted.
                return if is_right {
                    Ok(())
                } else {
                    Err(self.error(Error::invalid("this must be like {\"Accept\": \"text/csv\"}")))
                };
            }
            (Editor::DeferredMultiline(_), Value::Object(_) | Value::Array(_)) => {
                return Err(self.error(Error::invalid("this must be text in quotes")));
            }
            (Editor::ReadOnlyJson, _) => (!value.is_object()).then_some("an object"),
            (Editor::Count(_), _) => (!value.is_u64()).then_some("a whole number, 0 or more"),
            (Editor::Integer(_) | Editor::IntegerOr(_), _) => (!value.is_i64()).then_some("a whole number"),
            (Editor::Flag(_) | Editor::OptionalFlag { .. }, _) => (!value.is_boolean()).then_some("true or false"),
            (Editor::Arrays | Editor::Lines(_), _) => {
                (!value.as_array().is_some_and(|lines| lines.iter().all(Value::is_string)))
                    .then_some("a list of texts, like [\"id\"]")
            }
            (Editor::Choice(options) | Editor::DetectedChoice(options), Value::String(chosen))
                if options.iter().all(|it| it.0 != chosen) =>
            {
                return Err(self.error(Error::unknown(
                    ErrorKind::Invalid,
                    "choice",
                    chosen,
                    options.iter().map(|option| option.0),
                )));
            }
            _ => (!value.is_string()).then_some("text in quotes"),
        };
        wanted.map_or(Ok(()), |wanted| Err(self.error(Error::invalid(format!("this must be {wanted}, not {value}")))))
    }

    /// Empty text is not set. A choice that is not set is its default.
    pub fn text<'a>(&self, node: &'a Node) -> Option<&'a str> {
        let default = match self.editor {
            Editor::Choice(options) => Some(options[0].0),
            _ => None,
        };
        node.settings.get(self.key).and_then(Value::as_str).filter(|text| !text.is_empty()).or(default)
    }

    pub fn flag(&self, node: &Node) -> Option<bool> {
        let default = if let Editor::Flag(default) = self.editor { Some(default) } else { None };
        node.settings.get(self.key).and_then(Value::as_bool).or(default)
    }

    pub fn is_on(&self, node: &Node) -> bool {
        self.flag(node) == Some(true)
    }

    pub fn count(&self, node: &Node) -> Option<usize> {
        node.settings.get(self.key)?.as_u64()?.try_into().ok()
    }

    pub fn integer(&self, node: &Node) -> Option<i64> {
        node.settings.get(self.key)?.as_i64()
    }

    /// Whether its text is in the expression language.
    pub fn holds_expressions(&self) -> bool {
        matches!(self.editor, Editor::Condition | Editor::Value | Editor::Lines(_))
            && self.editor != Editor::Lines(Lines::Texts)
    }

    /// Blank lines are left out.
    pub fn lines<'a>(&self, node: &'a Node) -> Vec<&'a str> {
        let lines = node.settings.get(self.key).and_then(Value::as_array).into_iter().flatten();
        lines.filter_map(Value::as_str).filter(|line| !line.trim().is_empty()).collect()
    }

    pub fn delimiter(&self, node: &Node) -> Result<Option<String>> {
        match self.text(node) {
            Some("\\t" | "tab") => Ok(Some("\t".into())),
            Some(other) if other.contains(['"', '\r', '\n']) => {
                Err(self.error(Error::invalid("a quote or a line end cannot be the delimiter")))
            }
            other => Ok(other.map(str::to_owned)),
        }
    }
}

/// Whether a value is null, empty text or an empty list, each of which counts as not set.
pub fn is_empty(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}
