//! From one page to the call for the next.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiter::{Jiter, JiterResult, Peek};
use serde_json::Value;

use super::Seen;
use super::request::{Call, Reply, joined};
use super::signs::Signs;
use crate::error::{Error, Result};
use crate::words;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Paging {
    /// By the `Link` header, if there is one.
    #[default]
    Link,
    /// By the URL at this path of the reply.
    Next(Vec<String>),
    Cursor {
        at: Vec<String>,
        parameter: String,
    },
    /// Until a page has no records.
    Number {
        parameter: String,
        records: Vec<String>,
        /// It is an offset, from 0, and not a page's number, from 1.
        counts_rows: bool,
    },
}

impl Paging {
    pub(super) fn first(&self, call: Call) -> Call {
        match self {
            Self::Number { parameter, counts_rows, .. } if value_in(&call, parameter).is_none() => {
                with_value(call, parameter, u8::from(!counts_rows).into())
            }
            _ => call,
        }
    }

    pub(super) fn next(&self, call: Call, reply: &Reply, body: &[u8], seen: &mut Seen) -> Result<Option<Call>> {
        let is_first = seen.calls.len() == 1;
        let leading_to = |link: &str| Ok(Call { url: joined(&reply.url, link)?, body: call.body.clone() });
        let linked = || reply.links.iter().find_map(|header| next_link(header)).map(leading_to).transpose();
        match self {
            Self::Link => linked(),
            Self::Next(path) => match pointer(body, path, is_first).map_err(|error| error.in_setting("next"))? {
                None => linked(),
                Some(Value::String(link)) => leading_to(&link).map(Some),
                Some(other) => {
                    Err(Error::data(format!("the next page is {other}, which is no address. Use cursor for it"))
                        .in_setting("next"))
                }
            },
            Self::Cursor { at, parameter } => {
                let cursor = pointer(body, at, is_first).map_err(|error| error.in_setting("cursor"))?;
                Ok(cursor.map(|cursor| with_value(call, parameter, cursor)))
            }
            Self::Number { parameter, records, counts_rows } => {
                let Some(rows) = rows_of(reply, body, records, is_first)? else { return Ok(None) };
                let mut hash = DefaultHasher::new();
                rows.hash(&mut hash);
                if !seen.pages.insert(hash.finish()) {
                    return Err(Error::data(format!(
                        "the pages go round in a loop: an earlier one had the same rows. Does the API take {parameter}?"
                    )));
                }
                let number = value_in(&call, parameter).and_then(|number| number.parse::<u32>().ok());
                let number = number.ok_or_else(|| Error::invalid(format!("{parameter} must be a whole number")))?;
                let step = if *counts_rows { length(rows)? } else { 1 };
                Ok(Some(with_value(call, parameter, (u64::from(number) + step).into())))
            }
        }
    }
}

/// The target of `<…>; rel="next"`.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').skip(1).filter_map(|link| link.split_once('>'));
    let is_next = |attribute: &str| {
        let value = attribute.trim().split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
        value.is_some_and(|(_, kinds)| kinds.split(['"', ' ', ',']).any(|kind| kind.eq_ignore_ascii_case("next")))
    };
    links.find(|(_, attributes)| attributes.split(';').any(is_next)).map(|(target, _)| target.trim())
}

/// A POST whose JSON body has the field carries the value there. Otherwise it goes in the query.
fn in_body(call: &Call, name: &str) -> Option<(Value, String)> {
    let (body, pointer): (Value, _) =
        (serde_json::from_str(call.body.as_ref()?).ok()?, format!("/{}", name.replace('.', "/")));
    body.pointer(&pointer).is_some().then_some((body, pointer))
}

fn value_in(call: &Call, name: &str) -> Option<String> {
    match in_body(call, name) {
        Some((body, pointer)) => body.pointer(&pointer).filter(|value| !value.is_null()).map(words::unquoted),
        None => call.url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into_owned()),
    }
}

fn with_value(mut call: Call, name: &str, value: Value) -> Call {
    if let Some((mut body, pointer)) = in_body(&call, name) {
        body.pointer_mut(&pointer).into_iter().for_each(|field| field.clone_from(&value));
        return Call { body: Some(body.to_string()), ..call };
    }
    let is_other =
        |pair: &&str| !pair.is_empty() && url::form_urlencoded::parse(pair.as_bytes()).all(|(own, _)| own != name);
    let others = call.url.query().unwrap_or_default().split('&').filter(is_other).collect::<Vec<_>>().join("&");
    call.url.set_query(Some(&others));
    call.url.query_pairs_mut().append_pair(name, &words::unquoted(&value));
    call
}

fn length(array: &[u8]) -> Result<u64> {
    let elements = serde_json::from_slice::<Vec<serde::de::IgnoredAny>>(array);
    let not_json = |_| Error::invalid("an offset needs replies with a JSON array").in_setting("offset_parameter");
    Ok(elements.map_err(not_json)?.len() as u64)
}

/// The JSON at a path, or else the name that is missing and the keys where it should have been.
type Found<'a> = Result<&'a [u8], (String, Vec<String>)>;

/// A key may hold dots itself. In an array on the way, the last element counts.
fn find<'a>(json: &'a [u8], path: &[String]) -> JiterResult<Found<'a>> {
    let Some(wanted) = path.first() else { return Ok(Ok(json)) };
    let (mut reader, mut keys) = (Jiter::new(json).with_allow_inf_nan(), vec![]);
    let value = |reader: &mut Jiter| {
        let (peek, start) = (reader.peek()?, reader.current_index());
        reader.known_skip(peek).map(|()| &json[start..reader.current_index()])
    };
    match reader.peek()? {
        Peek::Array if reader.known_array()?.is_some() => {
            let mut last = value(&mut reader)?;
            while reader.array_step()?.is_some() {
                last = value(&mut reader)?;
            }
            return find(last, path);
        }
        Peek::Object => {
            let mut key = reader.known_object()?.map(str::to_owned);
            while let Some(name) = key {
                let inside = value(&mut reader)?;
                if let Some(length) = (1..=path.len()).find(|length| path[..*length].join(".") == name) {
                    return find(inside, &path[length..]);
                }
                keys.push(name);
                key = reader.next_key()?.map(str::to_owned);
            }
        }
        _ => {}
    }
    Ok(Err((wanted.clone(), keys)))
}

/// `None` where the value is missing, unless the reply looks like a failure or the path like a slip.
fn at<'a>(body: &'a [u8], path: &[String], is_first: bool) -> Result<Option<&'a [u8]>> {
    match body.first() {
        None => return Ok(None),
        Some(b'{' | b'[') => {}
        Some(_) => return Err(Error::data("the reply is not JSON, so only a Link header can lead to its next page")),
    }
    let invalid = |error: jiter::JiterError| {
        Error::data(format!("the reply is not valid JSON: {}", error.description(&Jiter::new(body))))
    };
    let (name, keys) = match find(body, path).map_err(invalid)? {
        Ok(json) => return Ok(Some(json)),
        Err(missing) => missing,
    };
    match Signs::of(body).complaint {
        Some(told) => Err(Error::data(format!("the reply is a failure: {told}"))),
        None if is_first
            && (words::nearest(&name, &keys).is_some() || path.last().is_some_and(|last| keys.contains(last))) =>
        {
            Err(Error::data(format!("the reply has {}", words::unknown("key", &name, keys.iter().map(String::as_str)))))
        }
        None => Ok(None),
    }
}

/// A link or a cursor. Null, false and empty text end the pages.
fn pointer(body: &[u8], path: &[String], is_first: bool) -> Result<Option<Value>> {
    let read = |json: &[u8]| match serde_json::from_slice(json) {
        // Its digits must go back as they came.
        Ok(Value::Number(number)) if number.is_f64() => Ok(String::from_utf8_lossy(json).into()),
        Ok(Value::Array(_) | Value::Object(_) | Value::Bool(true)) | Err(_) => Err(Error::data(format!(
            "{} is {}, and not one link or cursor",
            path.join("."),
            words::one_line(&String::from_utf8_lossy(json), 80)
        ))),
        Ok(value) => Ok(value),
    };
    Ok(at(body, path, is_first)?
        .map(read)
        .transpose()?
        .filter(|value: &Value| !value.is_null() && *value != false && *value != ""))
}

/// The rows of a numbered page, or `None` if it has none.
fn rows_of<'a>(reply: &Reply, body: &'a [u8], records: &[String], is_first: bool) -> Result<Option<&'a [u8]>> {
    if reply.name.ends_with("sv") || reply.name.ends_with("jsonl") {
        let lines = body.trim_ascii().split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).count();
        return Ok(Some(body).filter(|_| lines > usize::from(reply.name.ends_with("sv"))));
    }
    match at(body, records, is_first).map_err(|error| error.in_setting("records"))? {
        None | Some(b"null" | b"") => Ok(None),
        Some(rows @ [b'[', inside @ .., b']']) => Ok(Some(rows).filter(|_| !inside.trim_ascii().is_empty())),
        Some(_) => Err(Error::unfinished("choose the array that holds the rows, so that the last page can be told")
            .in_setting("records")),
    }
}
