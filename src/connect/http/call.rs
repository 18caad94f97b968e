//! What is asked of an API, and the parameter in it that says which page.

use regex::Regex;
use reqwest::Url;
use serde_json::Value;
use url::form_urlencoded;

use super::vocabulary;
use crate::diagnostics::messages;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub url: Url,
    /// With one, the call is a POST.
    pub body: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    /// In a JSON body, dots lead into objects.
    pub name: &'a str,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Query,
    Json,
    Form,
    /// A clause of a `select` statement in the query, as in `OFFSET 100`.
    Statement,
}

/// A statement, split around a clause. The number is empty where the clause has yet to be added.
struct Clause {
    key: String,
    before: String,
    number: String,
    after: String,
}

impl Request {
    /// A parameter goes where the call already has it. Otherwise an API that takes JSON most likely wants it there,
    /// and the query comes as the second choice.
    pub fn parameter<'a>(&self, name: &'a str) -> (Parameter<'a>, Option<Parameter<'a>>) {
        let at = |place| Parameter { name, place };
        match self.json() {
            Some(body) if body.pointer(&pointer(name)).is_some() => (at(Place::Json), None),
            _ if pair(self.query(), name).is_some() => (at(Place::Query), None),
            _ if self.clause(name).is_some() => (at(Place::Statement), None),
            Some(Value::Object(_)) => (at(Place::Json), Some(at(Place::Query))),
            None if pair(self.form(), name).is_some() => (at(Place::Form), None),
            _ => (at(Place::Query), None),
        }
    }

    pub fn value(&self, parameter: Parameter) -> Option<String> {
        let value = match parameter.place {
            Place::Query => pair(self.query(), parameter.name),
            Place::Form => pair(self.form(), parameter.name),
            Place::Statement => self.clause(parameter.name).map(|clause| clause.number),
            Place::Json => {
                self.json()?.pointer(&pointer(parameter.name)).filter(|value| !value.is_null()).map(messages::unquoted)
            }
        };
        value.filter(|value| !value.is_empty())
    }

    pub fn with(&self, parameter: Parameter, value: impl Into<Value>) -> Self {
        let mut call = self.clone();
        let value = value.into();
        match parameter.place {
            Place::Query => call.url.set_query(Some(&with_pair(self.query(), parameter.name, &value))),
            Place::Form => call.body = Some(with_pair(self.form(), parameter.name, &value)),
            Place::Statement => {
                if let Some(Clause { key, before, after, .. }) = self.clause(parameter.name) {
                    let statement = format!("{before} {} {value}{after}", parameter.name);
                    call.url.set_query(Some(&with_pair(self.query(), &key, &statement.into())));
                }
            }
            Place::Json => {
                let mut body = self.json().unwrap_or_default();
                *field(&mut body, parameter.name) = value;
                call.body = Some(body.to_string());
            }
        }
        call
    }

    /// The page number or offset in the address, if it has one under a usual name.
    pub fn counter(&self) -> Option<u64> {
        let mut pairs = self.url.query_pairs();
        // A larger number is a time.
        pairs.find_map(|(name, value)| {
            value.parse().ok().filter(|it| vocabulary::is_counter(&name) && *it < 100_000_000)
        })
    }

    /// The whole numbers in the query and at the top of the body, with their names.
    pub fn numbers(&self) -> Vec<(String, u64)> {
        let pairs = self.url.query_pairs().chain(form_urlencoded::parse(self.form().as_bytes()));
        let mut numbers: Vec<_> =
            pairs.filter_map(|(name, text)| Some((name.into_owned(), text.parse().ok()?))).collect();
        if let Some(Value::Object(body)) = self.json() {
            numbers.extend(body.into_iter().filter_map(|(name, value)| Some((name, value.as_u64()?))));
        }
        numbers
    }

    /// The key and the text of a `select` statement in the query.
    pub fn statement(&self) -> Option<(String, String)> {
        self.url.query_pairs().into_owned().find(|(_, text)| text.trim_start().to_lowercase().starts_with("select "))
    }

    /// Only a clause at the statement's end pages it. `STARTPOSITION` is never a parameter, so it is added if missing.
    fn clause(&self, name: &str) -> Option<Clause> {
        let (key, text) = self.statement()?;
        let pattern =
            format!(r"(?is)^(.*?)(?:\s+{}\s+(\d+))?((?:\s+(?:limit|maxresults)\s+\d+)?[\s;]*)$", regex::escape(name));
        let parts = Regex::new(&pattern).ok()?.captures(&text)?;
        let [before, number, after] = [1, 2, 3].map(|index| parts.get(index).map_or("", |it| it.as_str()).to_owned());
        (!number.is_empty() || name.eq_ignore_ascii_case("startposition")).then_some(Clause {
            key,
            before,
            number,
            after,
        })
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

fn pointer(name: &str) -> String {
    format!("/{}", name.replace('.', "/"))
}

/// Adds the field, and the objects on the way to it, where the body lacks them.
fn field<'a>(body: &'a mut Value, name: &str) -> &'a mut Value {
    name.split('.').fold(body, |outer, key| match key.parse::<usize>() {
        Ok(index) if outer.get(index).is_some() => &mut outer[index],
        _ => {
            if !outer.is_object() {
                *outer = Value::Null;
            }
            &mut outer[key]
        }
    })
}

fn pair(pairs: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(pairs.as_bytes()).find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}

/// The other pairs stay as they were written. The elements of an array are separated by commas.
fn with_pair(pairs: &str, name: &str, value: &Value) -> String {
    // Such an object is a set of parameters, and no value.
    if let Some(members) = value.as_object().filter(|it| it.contains_key(name) || name.ends_with("params")) {
        return members.iter().fold(pairs.to_owned(), |pairs, (name, value)| with_pair(&pairs, name, value));
    }
    let others: Vec<&str> = pairs.split('&').filter(|other| !other.is_empty() && pair(other, name).is_none()).collect();
    let text = match value {
        Value::Array(parts) => parts.iter().map(messages::unquoted).collect::<Vec<_>>().join(","),
        other => messages::unquoted(other),
    };
    form_urlencoded::Serializer::for_suffix(others.join("&"), 0).append_pair(name, &text).finish()
}
