//! The pieces that come from a column's text: its parts, what patterns find in it, and their case and padding.

use std::sync::LazyLock;

use regex::Regex;

use super::cuts::{self, Cut};
use super::search::{Candidate, Column, Piece, Search, contains_ignoring_case};
use crate::diagnostics::Result;
use crate::value::{Type, quote_text};

/// How many candidates are evaluated for a chosen column, and for any other.
const CHOSEN_LIMIT: usize = 300;
const OTHER_LIMIT: usize = 30;
/// A longer text is searched only by patterns and single cuts.
const MAX_BYTES_CUT_TWICE: usize = 400;

/// Regular expressions for what people pick out of a text, with their costs.
const PATTERNS: &[(&str, u32)] = &[
    (r"(\d+)", 9),
    (r"(\d+(?:[.,]\d+)*)", 10),
    (r"(-?\d+(?:\.\d+)?)", 11),
    (r"(\d+)\D*$", 12),
    (r"\d+\D+(\d+)", 15),
    (r"(\p{L}+)", 12),
    (r"(\p{L}+)\P{L}*$", 14),
    (r"\b([A-Z]{2,})\b", 13),
    (r"^(\D*[^\d\s])", 14),
    (r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)", 7),
    (r"(https?://\S+)", 8),
];

/// Regular expressions with their replacements and costs.
const REWRITES: &[(&str, &str, u32)] = &[
    (r"\D", "", 11),
    (r"[^\d.]", "", 13),
    (r"\d", "", 14),
    (r"[^\p{L}\d]", "", 14),
    (r"[^\p{L}\d]+", "-", 15),
    (r"[^\p{L}\d]+", "_", 15),
    (r"\s+", " ", 9),
    (r"\s*\(.*?\)", "", 13),
    (r"<[^>]*>", "", 12),
    (r"^0+(\d)", "$1", 9),
    (r"(\S)\S*\s*", "$1", 13),
    (r"(\S)\S*\s*", "$1.", 13),
    (r"\P{Lu}", "", 15),
    (r"(\p{Ll})(\p{Lu})", "$1 $2", 14),
    (r"(\p{Ll})(\p{Lu})", "$1_$2", 14),
];

pub fn pieces(search: &Search) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for column in search.columns() {
        let Some(whole) = whole_text(search, &column) else { continue };
        let mut candidates = parts(search, &whole, true);
        if column.is_chosen {
            for found in rewrites(search, &whole).into_iter().filter_map(|candidate| search.piece(candidate)) {
                // A rewrite that changes no example has nothing to speak for it.
                if search.guides().any(|(index, _)| found.value(index) != whole.value(index)) {
                    candidates.extend(parts(search, &found, false));
                }
            }
        }
        let found = search.useful_pieces(candidates, if column.is_chosen { CHOSEN_LIMIT } else { OTHER_LIMIT })?;
        let variants = found.iter().flat_map(|piece| variants(search, piece)).collect();
        pieces.extend(search.useful_pieces(variants, CHOSEN_LIMIT)?);
        pieces.extend(found);
    }
    Ok(pieces)
}

/// A column as text. It is trimmed if it has stray spaces, unless an example keeps them.
fn whole_text(search: &Search, column: &Column) -> Option<Piece> {
    // A date has better ways to be taken apart.
    let cost = if column.ty.is_datetime() { 8 } else { u32::from(*column.ty != Type::String) };
    let whole = search.piece(column.value().then(column.text(), cost))?;
    let is_padded = |text: &str| text.trim() != text;
    let keeps_spaces = search.guides().any(|(index, wanted)| is_padded(wanted) && wanted.contains(whole.value(index)));
    if !keeps_spaces && whole.values.iter().flatten().any(|text| is_padded(text)) {
        return search.piece(whole.candidate.call("trim", "", 0));
    }
    Some(whole)
}

/// A piece, and those of its parts that occur in an example.
fn parts(search: &Search, source: &Piece, cuts_twice: bool) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (index, wanted) in search.guides() {
        let text = source.value(index);
        let markers = cuts::markers(text, wanted);
        let mut all: Vec<Cut> = vec![(source.candidate.clone(), text)];
        if text.trim() != text {
            all.push((source.candidate.call("trim", "", 1), text.trim()));
        }
        let first_cuts = at_separators(&source.candidate, text, &markers, &source.values);
        if cuts_twice && text.len() <= MAX_BYTES_CUT_TWICE {
            for (candidate, part) in &first_cuts {
                all.extend(at_separators(candidate, part, &markers, &[]));
                all.extend(cuts::at_positions(candidate, part, wanted));
            }
        }
        all.extend(first_cuts);
        all.extend(cuts::at_positions(&source.candidate, text, wanted));
        found.extend(
            all.into_iter().filter(|(_, part)| contains_ignoring_case(wanted, part)).map(|(candidate, _)| candidate),
        );
    }
    found
}

fn at_separators<'a>(source: &Candidate, text: &'a str, markers: &[String], sample: &[Option<String>]) -> Vec<Cut<'a>> {
    let separators = cuts::separators(text);
    separators.iter().chain(markers).flat_map(|separator| cuts::at_separator(source, text, separator, sample)).collect()
}

/// What patterns and replacements make of a whole text.
fn rewrites(search: &Search, whole: &Piece) -> Vec<Candidate> {
    let source = &whole.candidate;
    let extract = |pattern: &str, cost| source.call("regexExtract", &format!(", {}", raw_text(pattern)), cost);
    let replace = |source: &Candidate, old: &str, new: &str, cost| {
        source.call("replace", &format!(", {}, {}", quote_text(old), quote_text(new)), cost)
    };
    // Compiling a pattern is most of the cost of evaluating it, so one that cannot help is not proposed.
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let patterns = PATTERNS.iter().map(|entry| entry.0).chain(REWRITES.iter().map(|entry| entry.0));
        patterns.map(|pattern| Regex::new(pattern).expect("the patterns are valid")).collect()
    });
    let first = whole.value(0);
    let mut found = Vec::new();
    for ((pattern, cost), regex) in PATTERNS.iter().zip(&*COMPILED) {
        if regex.captures(first).is_some_and(|groups| are_related(&groups[1], search.wanted[0])) {
            found.push(extract(pattern, *cost));
        }
    }
    for ((pattern, new, cost), regex) in REWRITES.iter().zip(&COMPILED[PATTERNS.len()..]) {
        let helps = |(index, wanted): (usize, &str)| {
            let result = regex.replace_all(whole.value(index), new.replace("$1", "${1}"));
            result != whole.value(index) && are_related(&result, wanted)
        };
        if search.guides().any(helps) {
            found.push(source.call("regexReplace", &format!(", {}, {}", raw_text(pattern), quote_text(new)), *cost));
        }
    }
    if search.guides().any(|(index, _)| !whole.value(index).is_ascii()) {
        found.push(source.call("normalize", "", 0).call("regexReplace", r", `\p{M}`, ''", 12));
    }
    for (index, wanted) in search.guides() {
        let text = whole.value(index);
        if text.contains(wanted) && wanted.contains(|ch: char| ch.is_ascii_digit()) {
            found.push(extract(&format!("({})", shape(wanted, false)), 12));
            found.push(extract(&format!(r"\b({})\b", shape(wanted, true)), 13));
        }
        for old in cuts::separators(text).iter().filter(|old| !wanted.contains(*old)) {
            for new in cuts::separators(wanted).iter().map(String::as_str).take(3).chain([""]) {
                found.push(replace(source, old, new, 10));
            }
        }
        if let Some((old, new)) = changed_words(text, wanted) {
            let cost = 12 + (old.len() + new.len()) as u32;
            // "St" is not meant inside "Station".
            if old.chars().all(char::is_alphanumeric) && !new.contains(['$', '\\']) {
                found.push(source.call("regexReplace", &format!(r", `\b{old}\b`, {}", quote_text(new)), cost));
            } else {
                found.push(replace(source, old, new, cost));
            }
        }
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|candidate| seen.insert(candidate.expression.clone()));
    found
}

/// Whether the letters and digits of one text are a stretch of the other's.
fn are_related(result: &str, wanted: &str) -> bool {
    let [result, wanted] =
        [result, wanted].map(|text| text.to_lowercase().replace(|ch: char| !ch.is_alphanumeric(), ""));
    !result.is_empty() && (wanted.contains(&result) || result.contains(&wanted))
}

/// A regular expression as a literal, in backticks where it can be so that its backslashes stay single.
fn raw_text(pattern: &str) -> String {
    if pattern.contains(['`', '\n']) { quote_text(pattern) } else { format!("`{pattern}`") }
}

/// The regular expression for texts like this one, such as `[A-Z]+\-\d+` for `AB-123`.
fn shape(text: &str, keeps_lengths: bool) -> String {
    let class = |ch: char| match ch {
        '0'..='9' => Some(r"\d"),
        'A'..='Z' => Some("[A-Z]"),
        'a'..='z' => Some("[a-z]"),
        _ => None,
    };
    let chars: Vec<char> = text.chars().collect();
    let mut pattern = String::new();
    for run in chars.chunk_by(|left, right| class(*left).is_some() && class(*left) == class(*right)) {
        pattern += &match class(run[0]) {
            Some(class) if keeps_lengths => format!("{class}{{{}}}", run.len()),
            Some(class) => format!("{class}+"),
            None => regex::escape(&run[0].to_string()),
        };
    }
    pattern
}

/// The words in which two texts differ, if they start or end with the same ones.
fn changed_words<'a>(old: &'a str, new: &'a str) -> Option<(&'a str, &'a str)> {
    let (old_words, new_words): (Vec<&str>, Vec<&str>) = (words(old), words(new));
    let start: usize = old_words.iter().zip(&new_words).take_while(|(a, b)| a == b).map(|(word, _)| word.len()).sum();
    let (old_rest, new_rest) = (&old[start..], &new[start..]);
    let pairs = words(old_rest).into_iter().rev().zip(words(new_rest).into_iter().rev());
    let end: usize = pairs.take_while(|(a, b)| a == b).map(|(word, _)| word.len()).sum();
    let changed = (&old_rest[..old_rest.len() - end], &new_rest[..new_rest.len() - end]);
    (start + end > 0 && !changed.0.is_empty()).then_some(changed)
}

/// The words of a text, and each character between them.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    for (offset, gap) in text.match_indices(|ch: char| !ch.is_alphanumeric()) {
        words.extend([&text[start..offset], gap]);
        start = offset + gap.len();
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// A piece in another case, or padded, where an example asks for that.
fn variants(search: &Search, piece: &Piece) -> Vec<Candidate> {
    let source = &piece.candidate;
    let mut found = Vec::new();
    if search.wanted.iter().enumerate().any(|(index, wanted)| !wanted.contains(piece.value(index))) {
        found.extend(["upper", "lower", "initCap"].map(|function| source.call(function, "", 2)));
    }
    for (index, wanted) in search.guides() {
        let value = piece.value(index);
        // Padding a part that matched by chance would explain nearly any number.
        for (offset, _) in wanted.match_indices(value).filter(|_| source.cost < 24) {
            let (before, after) = (&wanted[..offset], &wanted[offset + value.len()..]);
            let sides = [("lpad", before.chars().rev().collect::<Vec<_>>()), ("rpad", after.chars().collect())];
            for (function, side) in sides {
                let Some(&fill) = side.first().filter(|fill| "0*_. ".contains(**fill)) else { continue };
                let count = side.iter().take_while(|ch| **ch == fill).count();
                if fill == '0' || count > 1 {
                    let length = value.chars().count() + count;
                    let padded = source.call(function, &format!(", {length}, '{fill}'"), 6);
                    // Padding cuts a longer text, which the user must get to see.
                    found.push(padded.guarded(format!("length({}) <= {length}", source.expression)));
                }
            }
        }
    }
    found
}
