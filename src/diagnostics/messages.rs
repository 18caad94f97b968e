//! Helpers that format parts of the messages that users read.

use super::{Error, ErrorKind};

/// The text of [`Error::unknown`], for use inside a note or another message.
pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    Error::unknown(ErrorKind::Invalid, what, name, valid).text()
}

/// Suggests the valid name that is nearest to `name`, or lists the first few where none is near.
pub(super) fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const MAX_LISTED: usize = 12;
    let valid: Vec<&str> = valid.into_iter().collect();
    if let Some(near) = nearest(name, &valid) {
        return Some(format!("Did you mean {}?", quoted(near)));
    }
    match valid.len() {
        0 => None,
        1..=MAX_LISTED => Some(format!("Choose from: {}", valid.join(", "))),
        count => Some(format!("Choose from: {} and {} more", valid[..MAX_LISTED].join(", "), count - MAX_LISTED)),
    }
}

/// The valid name with the least Damerau-Levenshtein distance from `name`, if that is at most a third of its length.
/// Case is ignored, and a dotted path is also compared by its last segment.
pub fn nearest<'a>(name: &str, valid: &'a [impl AsRef<str>]) -> Option<&'a str> {
    // The distance takes quadratic time, so long names are not compared.
    const MAX_LENGTH: usize = 200;
    let name = name.to_lowercase();
    let max_distance = name.chars().count().div_ceil(3);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let last_segment = candidate.rsplit('.').next().unwrap_or_default();
        strsim::osa_distance(&name, &candidate).min(strsim::osa_distance(&name, last_segment))
    };
    let candidates = valid.iter().map(AsRef::as_ref).filter(|candidate| name.len().max(candidate.len()) <= MAX_LENGTH);
    let best = candidates.min_by_key(|candidate| distance(candidate))?;
    (distance(best) <= max_distance).then_some(best)
}

/// An error's text without the operating system's number, as in `(os error 2)`.
pub fn without_os_code(error: impl std::fmt::Display) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}

/// A value in quotes, truncated and with its control characters escaped.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", one_line(value, 120))
}

/// A text truncated to `max_chars`, with its control characters escaped.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    for (index, ch) in text.chars().enumerate() {
        if index == max_chars {
            line.push('…');
            break;
        }
        if ch.is_control() { line.extend(ch.escape_default()) } else { line.push(ch) }
    }
    line
}

/// A JSON string without its quotes, or any other value as JSON.
pub fn unquoted(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A count with its noun, such as "1 row" or "12,345 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// The first of `wanted`, `wanted_2`, `wanted_3` and so on that is not taken.
pub fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}
