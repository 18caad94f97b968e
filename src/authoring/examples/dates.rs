//! The pieces that come from a date or a time, or from text that holds one: its parts, and other ways to write it.

use super::search::{Candidate, Column, Piece, Search};
use crate::diagnostics::Result;
use crate::expr::type_fit;
use crate::value::{Type, quote_text};

/// The patterns that are read besides those which a change of type proposes.
const MORE_PATTERNS: &[&str] =
    &["yyyyMMdd", "d.M.yy", "d-MMM-yy", "MMM d yyyy", "MMM yyyy", "yyyy.M.d", "EEE, d MMM yyyy", "EEEE, MMMM d, yyyy"];
/// These are read alone, and after any date.
const TIME_PATTERNS: &[&str] = &["H:mm", "H:mm:ss", "h:mm a", "h:mma", "h:mm:ss a"];
const DATE_FIELDS: &[&str] = &["yyyy", "MMMM", "MMM", "EEEE", "EEE", "MM", "dd", "M", "d", "yy"];
const TIME_FIELDS: &[&str] = &["HH", "mm", "ss", "H", "h", "hh", "a"];
const MAX_FORMATS: usize = 40;
const MAX_CANDIDATES: usize = 200;

pub fn pieces(search: &Search) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    let mut dates: Vec<Piece> = Vec::new();
    for column in search.columns() {
        let readings = readings(search, &column);
        let candidates = readings.iter().flat_map(|date| written(search, date)).collect();
        pieces.extend(search.useful_pieces(candidates, MAX_CANDIDATES)?);
        dates.extend(readings.into_iter().filter(|date| date.ty == Type::Date).min_by_key(Piece::cost));
    }
    let mut differences = Vec::new();
    for (index, first) in dates.iter().enumerate().take(2) {
        for second in &dates[index + 1..] {
            for (end, start) in [(&first.candidate, &second.candidate), (&second.candidate, &first.candidate)] {
                differences.push(end.then(format!("{} - {}", end.expression, start.expression), start.cost));
            }
        }
    }
    pieces.extend(search.useful_pieces(differences, MAX_CANDIDATES)?);
    Ok(pieces)
}

/// Each way to read the column as a date or a timestamp in all the examples.
fn readings(search: &Search, column: &Column) -> Vec<Piece> {
    if column.ty.is_datetime() {
        return search.piece(column.value()).into_iter().collect();
    }
    let Some(text) = search.piece(column.value().then(column.text(), 0)) else { return vec![] };
    let first = text.value(0);
    let digits = first.chars().filter(char::is_ascii_digit).count();
    if !(3..=24).contains(&digits) || column.ty.is_number() && digits != 8 {
        return vec![];
    }
    let reader = |has_time: bool| if has_time { "toTimestamp" } else { "toDate" };
    let mut candidates = Vec::new();
    if first.contains('-') {
        candidates.push(text.candidate.call(reader(first.contains(':')), "", 2));
    }
    let dates = type_fit::time_patterns().filter(|pattern| !pattern.contains(':'));
    let mut patterns: Vec<String> = TIME_PATTERNS.iter().map(|time| (*time).to_owned()).collect();
    for date in dates.chain(MORE_PATTERNS.iter().copied()) {
        patterns.push(date.to_owned());
        patterns.extend(TIME_PATTERNS.iter().map(|time| format!("{date} {time}")));
    }
    // An abbreviation may end with a full stop that its pattern lacks.
    let marks = |text: &str| text.replace(". ", " ").replace(|ch: char| ch.is_alphanumeric() || ch == ' ', "");
    for pattern in patterns.iter().filter(|pattern| marks(pattern) == marks(first)) {
        candidates.push(text.candidate.call(reader(pattern.contains(':')), &format!(", {}", quote_text(pattern)), 3));
    }
    let mut readings: Vec<Piece> = Vec::new();
    for reading in candidates.into_iter().filter_map(|candidate| search.piece(candidate)) {
        if readings.iter().all(|other| other.values != reading.values) {
            readings.push(reading);
        }
    }
    readings
}

/// A date as it is, its parts, and the patterns that write it as an example does.
fn written(search: &Search, date: &Piece) -> Vec<Candidate> {
    let source = &date.candidate;
    let format = |pattern: &str, cost| source.call("toString", &format!(", {}", quote_text(pattern)), cost);
    let mut found = vec![source.clone()];
    found.extend(["year", "month", "dayOfMonth"].map(|function| source.call(function, "", 3)));
    found.push(source.call("weekOfYear", "", 9));
    found.push(source.then(format!("toInteger(ceil(month({}) / 3))", source.expression), 8));
    let mut fields = DATE_FIELDS.to_vec();
    if date.ty == Type::Timestamp {
        fields.extend(TIME_FIELDS);
        found.extend(["toDate", "hour", "minute"].map(|function| source.call(function, "", 3)));
    } else if let Ok(from) = date.value(0).parse::<chrono::NaiveDate>()
        && let Ok(to) = search.wanted[0].parse::<chrono::NaiveDate>()
    {
        found.push(source.call("addDays", &format!(", {}", (to - from).num_days()), 20));
        found.push(source.call("lastDayOfMonth", "", 10));
    }
    let fields: Vec<(&str, Piece)> =
        fields.into_iter().filter_map(|field| Some((field, search.piece(format(field, 5))?))).collect();
    for (field, piece) in &fields {
        found.push(piece.candidate.clone());
        if field.starts_with("MMM") || field.starts_with('E') || *field == "a" {
            found.extend(["upper", "lower"].map(|function| piece.candidate.call(function, "", 2)));
        }
    }
    let mut patterns = Vec::new();
    let texts: Vec<(&str, String)> =
        fields.iter().map(|(field, piece)| (*field, piece.value(0).to_lowercase())).collect();
    collect_patterns(&search.wanted[0].to_lowercase(), &texts, &mut vec![], &mut patterns);
    for parts in patterns {
        // Beside a month's name a day is rarely padded, and among numbers it usually is, unless the month is not.
        let is_padded = !parts.iter().any(|part| part.starts_with("MMM") || part == "M");
        let unusual = ["M", "H", "hh", "yy", if is_padded { "d" } else { "dd" }];
        let whole =
            format(&parts.concat(), 4 + parts.iter().filter(|part| unusual.contains(&part.as_str())).count() as u32);
        found.extend(["upper", "lower"].map(|function| whole.call(function, "", 2)));
        found.push(whole);
    }
    found
}

/// Finds the sequences of fields and punctuation that spell `rest`, using each letter's field at most once.
fn collect_patterns(rest: &str, fields: &[(&str, String)], parts: &mut Vec<String>, found: &mut Vec<Vec<String>>) {
    let Some(next) = rest.chars().next() else { return found.push(parts.clone()) };
    if found.len() >= MAX_FORMATS || parts.len() > 24 {
        return;
    }
    let mut options: Vec<(String, usize)> = Vec::new();
    if !next.is_alphanumeric() {
        options.push((next.to_string().replace('\'', "''"), next.len_utf8()));
    }
    for (field, text) in fields {
        if rest.starts_with(text) && parts.iter().all(|part| !part.starts_with(&field[..1])) {
            options.push(((*field).to_owned(), text.len()));
        }
    }
    for (part, length) in options {
        parts.push(part);
        collect_patterns(&rest[length..], fields, parts, found);
        parts.pop();
    }
}
