//! The pieces that come from numbers: rounding, bands, formats, and arithmetic with another column or a constant.

use super::search::{Candidate, Piece, Search};
use crate::diagnostics::Result;
use crate::value::Type;

/// How many of the first number columns are combined with each of the others.
const MAX_FIRST_OPERANDS: usize = 3;
const MAX_DECIMALS: usize = 12;
const MAX_CANDIDATES: usize = 300;
/// A constant with more significant digits than this is more likely to fit by chance than to be meant.
const MAX_CONSTANT_DIGITS: usize = 4;
/// The widths of the bands that numbers are put in, as in `20-29`, and the multiples that they are rounded to.
const UNITS: [u32; 9] = [10, 100, 1000, 5, 50, 500, 20, 25, 10_000];

/// The first number in a wanted value.
struct Target {
    value: f64,
    decimals: usize,
    /// The arguments with which `toString` writes a number in this way.
    formats: Vec<String>,
}

impl Target {
    /// Reads `1,234.50` and `1.234,50` alike. Where the marks leave both readings open, it gives both.
    fn readings(wanted: &str) -> Vec<Self> {
        let Some(start) = wanted.find(|ch: char| ch.is_ascii_digit()) else { return vec![] };
        let rest = &wanted[start..];
        let text = &rest[..rest.find(|ch: char| !ch.is_ascii_digit() && ch != '.' && ch != ',').unwrap_or(rest.len())];
        let text = text.trim_end_matches(['.', ',']);
        let sign = if wanted[..start].contains('-') { -1.0 } else { 1.0 };
        let mut readings = Vec::new();
        for (point, group, locale) in [('.', ',', ""), (',', '.', ", 'de'")] {
            let Ok(value) = text.replace(group, "").replace(point, ".").parse::<f64>() else { continue };
            let decimals = text.split_once(point).map_or(0, |(_, fraction)| fraction.len());
            let fraction = if decimals == 0 { String::new() } else { format!(".{}", "0".repeat(decimals)) };
            let formats = ["0", "#,##0"].map(|whole| format!(", '{whole}{fraction}'{locale}")).to_vec();
            if locale.is_empty() || text.contains(['.', ',']) {
                readings.push(Self { value: sign * value, decimals, formats });
            }
        }
        readings
    }

    fn is_near(&self, value: f64) -> bool {
        (value - self.value).abs() <= 0.5001 * 10_f64.powi(-(self.decimals as i32))
    }
}

pub fn pieces(search: &Search) -> Result<Vec<Piece>> {
    let mut numbers: Vec<Piece> = Vec::new();
    for column in search.columns() {
        if column.ty.is_number() {
            numbers.extend(search.piece(column.value()));
        } else if *column.ty == Type::String && column.is_chosen {
            // A double would round a long integer, and a long would drop a fraction.
            let Some(text) = search.piece(column.value()) else { continue };
            let number = if text.values.iter().flatten().any(|text| text.contains('.')) {
                column.value().call("toDouble", "", 4)
            } else {
                column.value().call("toLong", "", 4).guarded(format!("instr({}, '.') == 0", column.text()))
            };
            numbers.extend(search.piece(number));
        }
    }
    let mut candidates = Vec::new();
    for (index, wanted) in search.guides() {
        let operands: Vec<(&Candidate, f64)> =
            numbers.iter().filter_map(|piece| Some((&piece.candidate, piece.value(index).parse().ok()?))).collect();
        if let Some((number, value)) = operands.first() {
            candidates.extend(multiples(number, *value, wanted));
        }
        for target in Target::readings(wanted) {
            for (result, value) in calculations(&operands, &target) {
                candidates.extend(rounded(&result, value, &target));
            }
        }
    }
    search.useful_pieces(candidates, MAX_CANDIDATES)
}

/// The round numbers next to a value that an example has: the nearest one, and the ends of the value's band.
fn multiples(number: &Candidate, value: f64, wanted: &str) -> Vec<Candidate> {
    let mut found = Vec::new();
    for (rank, unit) in UNITS.into_iter().enumerate() {
        let width = f64::from(unit);
        let multiple = |function: &str| format!("toLong({function}({} / {unit}) * {unit}", number.expression);
        let start = (value / width).floor() * width;
        let options = [
            (multiple("round") + ")", (value / width).round() * width, 1),
            (multiple("floor") + ")", start, 0),
            (multiple("ceil") + ")", (value / width).ceil() * width, 3),
            (format!("{} + {unit})", multiple("floor")), start + width, 2),
            (format!("{} + {})", multiple("floor"), unit - 1), start + width - 1.0, 2),
        ];
        for (expression, result, cost) in options {
            if wanted.split(|ch: char| !ch.is_ascii_digit()).any(|digits| digits.parse() == Ok(result.abs())) {
                found.push(number.then(expression, 8 + cost + rank as u32));
            }
        }
    }
    found
}

/// Each simple calculation, with its approximate value in one example.
fn calculations(operands: &[(&Candidate, f64)], target: &Target) -> Vec<(Candidate, f64)> {
    let mut found: Vec<(Candidate, f64)> =
        operands.iter().map(|(operand, value)| ((*operand).clone(), *value)).collect();
    for (index, &(first, x)) in operands.iter().enumerate().take(MAX_FIRST_OPERANDS) {
        let a = &first.expression;
        found.push((first.call("abs", "", 6), x.abs()));
        found.push((first.then(format!("-{a}"), 7), -x));
        for (operator, constant) in
            [('*', target.value / x), ('/', x / target.value), ('+', target.value - x), ('-', x - target.value)]
        {
            for (text, digits) in short_forms(constant) {
                let Ok(constant) = text.parse::<f64>() else { continue };
                let (value, extra) = match operator {
                    '*' => (x * constant, u32::from(constant < 1.0)),
                    '/' => (x / constant, u32::from(constant < 1.0) * 8),
                    '+' => (x + constant, 2),
                    _ => (x - constant, 2),
                };
                if target.is_near(value) {
                    found.push((first.then(format!("{a} {operator} {text}"), 16 + extra + 3 * digits), value));
                }
            }
        }
        for &(second, y) in &operands[index + 1..] {
            let b = &second.expression;
            let results = [
                (format!("{a} * {b}"), x * y, 0),
                (format!("{a} + {b}"), x + y, 0),
                (format!("{a} - {b}"), x - y, 0),
                (format!("{b} - {a}"), y - x, 0),
                (format!("{a} / {b}"), x / y, 1),
                (format!("{b} / {a}"), y / x, 1),
                (format!("{a} / {b} * 100"), x / y * 100.0, 5),
                (format!("{b} / {a} * 100"), y / x * 100.0, 5),
                (format!("{a} * {b} / 100"), x * y / 100.0, 6),
                (format!("({a} + {b}) / 2"), (x + y) / 2.0, 6),
                (format!("{a} * (1 - {b})"), x * (1.0 - y), 7),
                (format!("{a} * (1 + {b})"), x * (1.0 + y), 7),
                (format!("greatest({a}, {b})"), x.max(y), 8),
                (format!("least({a}, {b})"), x.min(y), 8),
            ];
            found.extend(results.map(|(expression, value, cost)| (first.then(expression, second.cost + cost), value)));
        }
    }
    found
}

/// A positive constant rounded to one significant digit, to two and so on, each with that number.
fn short_forms(constant: f64) -> Vec<(String, u32)> {
    if !(1e-9..1e12).contains(&constant) {
        return vec![];
    }
    let form =
        |digits: usize| Some((format!("{constant:.0$e}", digits - 1).parse::<f64>().ok()?.to_string(), digits as u32));
    (1..=MAX_CONSTANT_DIGITS).filter_map(form).collect()
}

/// The ways to round or write a result so that it may become the target.
fn rounded(result: &Candidate, value: f64, target: &Target) -> Vec<Candidate> {
    let mut found = Vec::new();
    if target.is_near(value) {
        found.push(result.clone());
    }
    // A number may be written with more decimals than it was rounded to, as 3.10 is.
    for decimals in (0..=target.decimals.min(MAX_DECIMALS)).rev() {
        let unit = 10_f64.powi(-(decimals as i32));
        let is_same_scale = decimals == target.decimals;
        if is_same_scale && target.is_near(value) || !is_same_scale && target.is_near((value / unit).round() * unit) {
            let arguments = if decimals == 0 { String::new() } else { format!(", {decimals}") };
            let round = result.call("round", &arguments, if is_same_scale { 3 } else { 4 });
            // Rounding comes first, so that halves go away from zero whatever the pattern does.
            found.extend(target.formats.iter().map(|format| round.call("toString", format, 2)));
            found.push(round.call("toDecimal", &format!(", 18, {}", target.decimals), 1));
            found.push(round);
        }
    }
    for (function, whole) in [("floor", value.floor()), ("ceil", value.ceil())] {
        if whole == target.value {
            found.push(result.call(function, "", 5));
        }
    }
    for zeros in 1..=6 {
        let unit = 10_f64.powi(zeros);
        if target.value != 0.0 && (value / unit).round() * unit == target.value {
            found.push(result.call("round", &format!(", -{zeros}"), 6));
        }
    }
    found
}
