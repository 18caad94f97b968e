//! A request to an API, and the parameter in it that selects the page.

use regex::Regex;
use reqwest::Url;
use serde_json::Value;
use url::form_urlencoded;

use super::vocabulary;
use crate::diagnostics::messages;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub url: Url,
    /// A request with a body is a POST, and any other is a GET.
    pub body: Option<String>,
}

/// A paging parameter, and where in the request it goes.
#[derive(Clone, Copy)]
pub struct PagingParameter<'a> {
    /// In a JSON body, a name with dots is a path into nested objects.
    pub name: &'a str,
    location: ParameterLocation,
}

#[derive(Clone, Copy)]
enum ParameterLocation {
    Query,
    Json,
    Form,
    /// A clause of a `select` statement in the query, as in `OFFSET 100`.
    Statement,
}

/// A `select` statement, split around its paging clause. The number is empty if the clause has yet to be added.
struct Clause {
    key: String,
    before: String,
    number: String,
    after: String,
}

impl Request {
    /// Returns the best location for a parameter, and a fallback if there is one.
    ///
    /// A parameter goes where the request already has it. Otherwise an API that takes a JSON body most likely expects
    /// it there, and the query is the fallback.
    pub fn parameter<'a>(&self, name: &'a str) -> (PagingParameter<'a>, Option<PagingParameter<'a>>) {
        let at = |location| PagingParameter { name, location };
        let json = self.json();
        if json.as_ref().is_some_and(|body| body.pointer(&json_pointer(name)).is_some()) {
            return (at(ParameterLocation::Json), None);
        }
        if pair_value(self.query(), name).is_some() {
            return (at(ParameterLocation::Query), None);
        }
        if self.clause(name).is_some() {
            return (at(ParameterLocation::Statement), None);
        }
        match json {
            Some(Value::Object(_)) => (at(ParameterLocation::Json), Some(at(ParameterLocation::Query))),
            None if pair_value(self.form(), name).is_some() => (at(ParameterLocation::Form), None),
            _ => (at(ParameterLocation::Query), None),
        }
    }

    /// Returns the value that the request has for a parameter, unless it is null or empty.
    pub fn value(&self, parameter: PagingParameter) -> Option<String> {
        let value = match parameter.location {
            ParameterLocation::Query => pair_value(self.query(), parameter.name),
            ParameterLocation::Form => pair_value(self.form(), parameter.name),
            ParameterLocation::Statement => self.clause(parameter.name).map(|clause| clause.number),
            ParameterLocation::Json => self
                .json()?
                .pointer(&json_pointer(parameter.name))
                .filter(|value| !value.is_null())
                .map(messages::unquoted),
        };
        value.filter(|value| !value.is_empty())
    }

    /// Returns a copy of the request with a parameter set.
    pub fn with(&self, parameter: PagingParameter, value: impl Into<Value>) -> Self {
        let mut request = self.clone();
        let value = value.into();
        match parameter.location {
            ParameterLocation::Query => request.url.set_query(Some(&with_pair(self.query(), parameter.name, &value))),
            ParameterLocation::Form => request.body = Some(with_pair(self.form(), parameter.name, &value)),
            ParameterLocation::Statement => {
                if let Some(Clause { key, before, after, .. }) = self.clause(parameter.name) {
                    let statement = format!("{before} {} {value}{after}", parameter.name);
                    request.url.set_query(Some(&with_pair(self.query(), &key, &statement.into())));
                }
            }
            ParameterLocation::Json => {
                let mut body = self.json().unwrap_or_default();
                *field_mut(&mut body, parameter.name) = value;
                request.body = Some(body.to_string());
            }
        }
        request
    }

    /// Returns the page number or offset in the address, if it has one under a well-known name.
    pub fn page_position(&self) -> Option<u64> {
        // A larger number, as in `from=1700000000`, is a Unix time.
        const MAX_POSITION: u64 = 100_000_000;
        let positions = self.url.query_pairs().filter(|(name, _)| vocabulary::is_page_position(name));
        positions.filter_map(|(_, value)| value.parse().ok()).find(|position| *position < MAX_POSITION)
    }

    /// Returns the integers in the query and at the top level of the body, with their names.
    pub fn numbers(&self) -> Vec<(String, u64)> {
        let pairs = self.url.query_pairs().chain(form_urlencoded::parse(self.form().as_bytes()));
        let mut numbers: Vec<_> =
            pairs.filter_map(|(name, text)| Some((name.into_owned(), text.parse().ok()?))).collect();
        if let Some(Value::Object(body)) = self.json() {
            numbers.extend(body.into_iter().filter_map(|(name, value)| Some((name, value.as_u64()?))));
        }
        numbers
    }

    /// Returns the key and the text of a `select` statement in the query.
    pub fn statement(&self) -> Option<(String, String)> {
        self.url.query_pairs().into_owned().find(|(_, text)| text.trim_start().to_lowercase().starts_with("select "))
    }

    /// Finds the paging clause called `name`, which must be at the end of the statement.
    fn clause(&self, name: &str) -> Option<Clause> {
        let (key, text) = self.statement()?;
        let keyword = regex::escape(name);
        let size = vocabulary::SIZE_CLAUSES.replace(' ', "|");
        let pattern = format!(r"(?is)^(.*?)(?:\s+{keyword}\s+(\d+))?((?:\s+(?:{size})\s+\d+)?[\s;]*)$");
        let parts = Regex::new(&pattern).ok()?.captures(&text)?;
        let [before, number, after] = [1, 2, 3].map(|index| parts.get(index).map_or("", |it| it.as_str()).to_owned());
        if number.is_empty() && !vocabulary::is_one_of(&name.to_lowercase(), vocabulary::CLAUSE_ONLY_OFFSETS) {
            return None;
        }
        Some(Clause { key, before, number, after })
    }

    fn query(&self) -> &str {
        self.url.query().unwrap_or_default()
    }

    fn form(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    fn json(&self) -> Option<Value> {
        serde_json::from_str(self.body.as_ref()?).ok().filter(|body: &Value| body.is_object() || body.is_array())
    }
}

fn json_pointer(name: &str) -> String {
    format!("/{}", name.replace('.', "/"))
}

/// Returns the field at a dotted path, adding it and the objects above it if the body lacks them.
fn field_mut<'a>(body: &'a mut Value, path: &str) -> &'a mut Value {
    let mut current = body;
    for key in path.split('.') {
        if let Ok(index) = key.parse::<usize>()
            && current.get(index).is_some()
        {
            current = &mut current[index];
            continue;
        }
        if !current.is_object() {
            *current = Value::Null;
        }
        current = &mut current[key];
    }
    current
}

fn pair_value(pairs: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(pairs.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Sets one pair in URL-encoded text, leaving the others as they were written. The elements of an array are separated
/// by commas.
fn with_pair(pairs: &str, name: &str, value: &Value) -> String {
    // Such an object is a set of parameters rather than one value.
    if let Some(members) = value.as_object().filter(|it| it.contains_key(name) || vocabulary::holds_parameters(name)) {
        return members.iter().fold(pairs.to_owned(), |pairs, (name, value)| with_pair(&pairs, name, value));
    }
    let others: Vec<&str> =
        pairs.split('&').filter(|other| !other.is_empty() && pair_value(other, name).is_none()).collect();
    let text = match value {
        Value::Array(parts) => parts.iter().map(messages::unquoted).collect::<Vec<_>>().join(","),
        other => messages::unquoted(other),
    };
    form_urlencoded::Serializer::for_suffix(others.join("&"), 0).append_pair(name, &text).finish()
}
