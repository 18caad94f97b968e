//! A borrowed view into the text of a JSON document. It builds no tree, so a large page costs little and every digit is
//! kept. The readers in `formats` stream through a document once, whereas a response is inspected in any order.

use jiter::{Jiter, JiterResult, Peek};

use crate::diagnostics::{Error, ErrorKind};

/// The text of one valid JSON value.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

fn reader(text: &str) -> Jiter<'_> {
    Jiter::new(text.as_bytes()).with_allow_inf_nan()
}

impl<'a> Json<'a> {
    /// Returns `None` unless the text is exactly one value.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut reader = reader(text);
        reader.next_skip().and_then(|()| reader.finish()).ok()?;
        Some(Self(text.trim_ascii()))
    }

    /// Wraps the [`Self::raw`] text of a value that has been parsed before.
    pub fn of_raw(text: &'a str) -> Self {
        Self(text)
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// Returns whether the value is null, false, zero, or an empty string, array or object.
    pub fn is_blank(self) -> bool {
        if self.is_object() || self.is_array() {
            return self.0[1..self.0.len() - 1].trim_ascii().is_empty();
        }
        ["null", "false", "0", "\"\""].contains(&self.0)
    }

    /// Skips the value at the reader's position, and returns its text.
    fn take(self, reader: &mut Jiter, peek: Peek) -> JiterResult<Self> {
        let start = reader.current_index();
        reader.known_skip(peek)?;
        Ok(Self(&self.0[start..reader.current_index()]))
    }

    /// Returns the members of an object, or none for any other value.
    pub fn members(self) -> Vec<(String, Self)> {
        let read = || -> JiterResult<_> {
            let mut reader = reader(self.0);
            let mut members = Vec::new();
            let mut key = reader.next_object()?.map(str::to_owned);
            while let Some(name) = key {
                let peek = reader.peek()?;
                members.push((name, self.take(&mut reader, peek)?));
                key = reader.next_key()?.map(str::to_owned);
            }
            Ok(members)
        };
        read().unwrap_or_default()
    }

    /// Returns the elements of an array, or none for any other value.
    pub fn elements(self) -> Vec<Self> {
        let read = || -> JiterResult<_> {
            let mut reader = reader(self.0);
            let mut elements = Vec::new();
            let mut next = reader.next_array()?;
            while let Some(peek) = next {
                elements.push(self.take(&mut reader, peek)?);
                next = reader.array_step()?;
            }
            Ok(elements)
        };
        read().unwrap_or_default()
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.members().into_iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// Returns a string, a number or a boolean as text. An XML element may hold it in an attribute, or beside
    /// attributes.
    pub fn text(self) -> Option<String> {
        if self.is_object() {
            return self.get("@value").or_else(|| self.get("_value_"))?.text();
        }
        if self.is_string() {
            return reader(self.0).next_str().ok().map(str::to_owned);
        }
        (!self.is_array() && !self.is_null()).then(|| self.0.to_owned())
    }

    /// Returns a non-negative integer, which may be written as a string.
    pub fn count(self) -> Option<u64> {
        self.text()?.trim().parse().ok()
    }

    /// Returns a boolean, which may be written as a string or a number.
    pub fn flag(self) -> Option<bool> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "1" | "yes" => Some(true),
            "false" | "0" | "no" => Some(false),
            _ => None,
        }
    }

    /// Returns the value at a path. A key may itself contain dots. In an array on the path, the last element is used.
    pub fn find(self, path: &[String]) -> Result<Self, MissingKey> {
        let Some(wanted) = path.first() else { return Ok(self) };
        if let Some(last) = self.elements().pop() {
            return last.find(path);
        }
        let members = self.members();
        for (name, value) in &members {
            if let Some(length) = (1..=path.len()).find(|length| path[..*length].join(".") == *name) {
                return value.find(&path[length..]);
            }
        }
        Err(MissingKey { name: wanted.clone(), keys: members.into_iter().map(|(name, _)| name).collect() })
    }
}

/// A name in a path that was not found, and the keys of the object that should have had it.
pub struct MissingKey {
    pub name: String,
    pub keys: Vec<String>,
}

impl MissingKey {
    pub fn error(&self) -> Error {
        let unknown = Error::unknown(ErrorKind::Data, "key", &self.name, self.keys.iter().map(String::as_str));
        unknown.reworded(|message| format!("the reply has {message}"))
    }
}
