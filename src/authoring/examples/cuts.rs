//! The ways to cut a part out of one text: at separators, and at fixed positions.

use super::search::Candidate;
use crate::value::quote_text;

const MAX_SEPARATORS: usize = 12;
const MAX_PARTS: usize = 12;
/// Positions further into a text are unlikely to be fixed.
const MAX_POSITION: usize = 60;

/// A candidate, and the part that it takes from the example's text.
pub type Cut<'a> = (Candidate, &'a str);

/// Each run of punctuation and spaces in a text, and each of their characters.
pub fn separators(text: &str) -> Vec<String> {
    let mut found = indexmap::IndexSet::new();
    for run in text.split(char::is_alphanumeric).filter(|run| !run.is_empty()) {
        found.insert(run.to_owned());
        found.extend(run.chars().map(String::from));
    }
    found.into_iter().take(MAX_SEPARATORS).collect()
}

/// The words on either side of the wanted value, with what parts them from it, such as `id=`.
pub fn markers(text: &str, wanted: &str) -> Vec<String> {
    let Some((before, after)) = text.split_once(wanted) else { return vec![] };
    let is_gap = |ch: char| !ch.is_alphanumeric();
    let start = before.trim_end_matches(is_gap).trim_end_matches(char::is_alphabetic).len();
    let end = after.len() - after.trim_start_matches(is_gap).trim_start_matches(char::is_alphabetic).len();
    let markers = [&before[start..], &after[..end]];
    markers.into_iter().filter(|marker| marker.contains(char::is_alphabetic)).map(str::to_owned).collect()
}

/// The parts of `text`, which `source` gives, around a separator. `sample` is what it gives for the other rows.
pub fn at_separator<'a>(source: &Candidate, text: &'a str, separator: &str, sample: &[Option<String>]) -> Vec<Cut<'a>> {
    let offsets: Vec<usize> = text.match_indices(separator).map(|(offset, _)| offset).collect();
    let (Some(&first), Some(&last)) = (offsets.first(), offsets.last()) else { return vec![] };
    let value = &source.expression;
    let quoted = quote_text(separator);
    // A space or a word is more often inside a part than other separators are.
    let extra = match separator {
        " " => 2,
        _ if separator.contains(char::is_alphabetic) => 3,
        _ => 0,
    };
    let has_separator = format!("instr({value}, {quoted}) > 0");
    let cut = |expression: String, cost: u32| source.then(expression, cost + extra).guarded(has_separator.clone());
    let mut counts = sample.iter().flatten().map(|other| other.matches(separator).count());
    let is_regular = separator != " " && counts.all(|count| count == 0 || count == offsets.len());

    let mut cuts = Vec::new();
    for (index, part) in text.split(separator).enumerate().take(MAX_PARTS) {
        let cost = if index == 0 { 6 } else { 8 };
        cuts.push((cut(format!("split({value}, {quoted})[{}]", index + 1), cost), part));
    }
    let after = |offset: usize| &text[offset + separator.len()..];
    cuts.push((cut(format!("substringIndex({value}, {quoted}, -1)"), if is_regular { 9 } else { 7 }), after(last)));
    let skipped = match separator.chars().count() - 1 {
        0 => String::new(),
        more => format!(" + {more}"),
    };
    cuts.push((cut(format!("dropLeft({value}, instr({value}, {quoted}){skipped})"), 10), after(first)));
    let all_but_last = quote_text(&format!("^(.*){}", regex::escape(separator)));
    cuts.push((cut(format!("regexExtract({value}, {all_but_last})"), 11), &text[..last]));
    for count in 2..=offsets.len().min(4) {
        cuts.push((cut(format!("substringIndex({value}, {quoted}, {count})"), 10), &text[..offsets[count - 1]]));
        let start = offsets[offsets.len() - count];
        cuts.push((cut(format!("substringIndex({value}, {quoted}, -{count})"), 11), after(start)));
        let part = &text[start + separator.len()..offsets[offsets.len() - count + 1]];
        let cost = if is_regular || count > 2 { 12 } else { 9 };
        cuts.push((cut(format!("split(substringIndex({value}, {quoted}, -{count}), {quoted})[1]"), cost), part));
    }
    cuts.into_iter().filter(|(_, part)| !part.trim().is_empty()).map(trimmed).collect()
}

fn trimmed<'a>((candidate, part): Cut<'a>) -> Cut<'a> {
    if part.trim() == part { (candidate, part) } else { (candidate.call("trim", "", 1), part.trim()) }
}

/// The stretches of `text` that are also in `wanted`, by their positions.
pub fn at_positions<'a>(source: &Candidate, text: &'a str, wanted: &str) -> Vec<Cut<'a>> {
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect();
    let length = offsets.len() - 1;
    let wanted = wanted.to_lowercase();
    let part = |start: usize, end: usize| &text[offsets[start]..offsets[end]];
    let is_wanted = |start: usize, end: usize| wanted.contains(&part(start, end).to_lowercase());
    let mut cuts = Vec::new();
    for count in 1..length.min(MAX_POSITION) {
        if is_wanted(0, count) {
            cuts.push((source.call("left", &format!(", {count}"), if count == 1 { 7 } else { 11 }), part(0, count)));
        }
        if is_wanted(length - count, length) {
            cuts.push((source.call("right", &format!(", {count}"), 12), part(length - count, length)));
        }
        // A rest of one character would be in nearly any value.
        if length - count > 1 && is_wanted(count, length) {
            cuts.push((source.call("dropLeft", &format!(", {count}"), 13), part(count, length)));
        }
        if length - count > 1 && is_wanted(0, length - count) {
            cuts.push((source.call("dropRight", &format!(", {count}"), 13), part(0, length - count)));
        }
    }
    let mut reached = 0;
    for start in 0..length.min(MAX_POSITION) {
        let end = (start + 1..=length).take_while(|end| is_wanted(start, *end)).last().unwrap_or(start);
        // A stretch inside a longer one adds nothing, and a single character matches by chance.
        let is_telling = end > start + 1 || end > start && wanted.chars().count() == 1;
        if start > 0 && end > reached && end < length && is_telling {
            cuts.push((source.call("substring", &format!(", {}, {}", start + 1, end - start), 16), part(start, end)));
            let rest = source.call("dropLeft", &format!(", {start}"), 10);
            cuts.push((rest.call("dropRight", &format!(", {}", length - end), 10), part(start, end)));
        }
        reached = reached.max(end);
    }
    cuts
}
