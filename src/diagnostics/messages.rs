//! Pieces of the messages that users read.

use super::{Error, ErrorKind};

/// `no column "pirce". Did you mean "price"?`, for a reason that is not yet an error.
pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    Error::unknown(ErrorKind::Invalid, what, name, valid).text()
}

/// Suggests the valid name that is nearest to `name`, or lists the first few where none is near.
pub(super) fn suggestion<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const LISTED: usize = 12;
    let valid: Vec<&str> = valid.into_iter().collect();
    if let Some(near) = nearest(name, &valid) {
        return Some(format!("Did you mean {}?", quoted(near)));
    }
    match valid.len() {
        0 => None,
        1..=LISTED => Some(format!("Choose from: {}", valid.join(", "))),
        count => Some(format!("Choose from: {} and {} more", valid[..LISTED].join(", "), count - LISTED)),
    }
}

pub fn nearest<'a>(name: &str, valid: &'a [impl AsRef<str>]) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 200;
    let name = name.to_lowercase();
    let allowed = name.chars().count().div_ceil(3);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let last_segment = candidate.rsplit('.').next().unwrap_or_default();
        strsim::osa_distance(&name, &candidate).min(strsim::osa_distance(&name, last_segment))
    };
    let comparable =
        valid.iter().map(AsRef::as_ref).filter(|candidate| name.len().max(candidate.len()) <= LONGEST_COMPARED);
    let (distance, near) = comparable.map(|candidate| (distance(candidate), candidate)).min_by_key(|pair| pair.0)?;
    (distance <= allowed).then_some(near)
}

/// A value in quotes, cut short, with control characters made visible.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", one_line(value, 120))
}

pub fn one_line(text: &str, most_characters: usize) -> String {
    let mut line = String::new();
    for (place, character) in text.chars().enumerate() {
        if place == most_characters {
            line.push('…');
            break;
        }
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// Text as it is, and any other value as its JSON.
pub fn unquoted(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// "1 row", "12,345 rows"
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// `wanted`, or `wanted_2`, `wanted_3`… if that is taken.
pub fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}
