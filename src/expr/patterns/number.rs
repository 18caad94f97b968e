//! Java's number patterns, such as `$#,##0.00`. Reading takes the whole text or nothing, where Java stops at what it cannot read.

use super::locale::Locale;
use crate::diagnostics::{Result, fail};
use crate::expr::functions::kernel::overflow;
use crate::value::number::{Number, Rounding};

pub struct NumberPattern {
    /// What stands before and after the digits.
    positive: [String; 2],
    negative: [String; 2],
    least_whole: usize,
    most_whole: usize,
    least_fraction: usize,
    most_fraction: usize,
    /// How many digits a group has.
    grouping: Option<usize>,
    least_exponent: Option<usize>,
    /// The power of ten by which a percentage is shown.
    shift: i64,
    locale: Locale,
}

/// A pattern's text before its digits, its digits and its text after them; and the shift that a `%` asks for.
fn sections(pattern: &str) -> ([String; 3], i64) {
    let (mut sections, mut section, mut shift, mut is_quoted) = (<[String; 3]>::default(), 0, 0, false);
    let mut chars = pattern.chars().peekable();
    while let Some(ch) = chars.next() {
        if ch == '\'' && chars.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
            continue;
        }
        let is_exponent = section == 1 && ch == 'E' && chars.peek() == Some(&'0');
        section = match (section, !is_quoted && ("#0,.".contains(ch) || is_exponent)) {
            (0 | 1, true) => 1,
            (0, false) => 0,
            _ => 2,
        };
        shift = if is_quoted {
            shift
        } else {
            [('%', 2), ('‰', 3)].iter().find(|it| it.0 == ch).map_or(shift, |it| it.1)
        };
        sections[section].push(ch);
    }
    (sections, shift)
}

impl NumberPattern {
    pub fn new(java: &str, locale: Locale) -> Result<Self> {
        let (positive, negative) = java.split_once(';').unwrap_or((java, ""));
        let ([prefix, digits, suffix], shift) = sections(positive);
        let (mantissa, exponent) =
            digits.split_once('E').map_or((&*digits, None), |(mantissa, exponent)| (mantissa, Some(exponent.len())));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if !mantissa.contains(['#', '0']) || fraction.contains(['.', ',']) || whole.ends_with(',') || digits.len() > 60
        {
            fail!("\"{java}\" is not a number pattern. Write it like #,##0.00 whatever the locale");
        }
        let ([before, _, after], _) = sections(negative);
        Ok(Self {
            negative: if negative.is_empty() { [format!("-{prefix}"), suffix.clone()] } else { [before, after] },
            positive: [prefix, suffix],
            least_whole: whole.matches('0').count(),
            most_whole: whole.matches(['0', '#']).count(),
            least_fraction: fraction.matches('0').count(),
            most_fraction: fraction.len(),
            grouping: whole.rsplit_once(',').map(|(_, last)| last.len()),
            least_exponent: exponent,
            shift,
            locale,
        })
    }

    /// From a number's plain text. Halves go to the even digit, as in Java.
    pub fn write(&self, plain: &str) -> Result<String> {
        let Some(number) = Number::parse(plain) else { return Ok(plain.to_owned()) };
        let digits_at = |exponent: i64| {
            let scaled = number.rounded(self.most_fraction as i64 + self.shift - exponent, Rounding::HalfEven);
            scaled.map(|scaled| scaled.unsigned_abs().to_string()).ok_or_else(|| overflow(plain))
        };
        let mut exponent = self.exponent_for(number.magnitude() + self.shift);
        // Rounding 9.99 up makes it a digit longer.
        exponent = self.exponent_for(digits_at(exponent)?.len() as i64 - self.most_fraction as i64 + exponent);
        let exponent = if number.significant_digits() == 0 { 0 } else { exponent };
        let digits =
            format!("{:0>1$}", digits_at(exponent)?.trim_start_matches('0'), self.least_whole + self.most_fraction);
        let (whole, fraction) = digits.split_at(digits.len() - self.most_fraction);
        let fraction = &fraction[..fraction.trim_end_matches('0').len().max(self.least_fraction)];

        let [prefix, suffix] = if plain.starts_with('-') { &self.negative } else { &self.positive };
        let groups = whole.as_bytes().rchunks(self.grouping.unwrap_or(usize::MAX)).rev().map(String::from_utf8_lossy);
        let mut text = prefix.clone() + &groups.collect::<Vec<_>>().join(self.locale.group_mark());
        if whole.is_empty() && self.least_fraction == 0 {
            text.push('0');
        }
        if !fraction.is_empty() {
            text.extend([self.locale.decimal_mark(), fraction]);
        }
        if let Some(width) = self.least_exponent {
            text += &format!("E{}{:0width$}", if exponent < 0 { "-" } else { "" }, exponent.abs());
        }
        Ok(text + suffix)
    }

    /// For a number with so many digits before its point. `##0.0E0` keeps to multiples of three.
    fn exponent_for(&self, magnitude: i64) -> i64 {
        match (self.least_exponent, self.most_whole as i64) {
            (None, _) => 0,
            (_, step @ 2..) if self.most_whole > self.least_whole => (magnitude - 1).div_euclid(step) * step,
            _ => magnitude - self.least_whole.max(self.most_whole.min(1)) as i64,
        }
    }

    /// The number's plain text.
    pub fn read(&self, text: &str) -> Option<String> {
        let inside = |[prefix, suffix]: &[String; 2]| text.strip_prefix(prefix.as_str())?.strip_suffix(suffix.as_str());
        let negative = inside(&self.negative).filter(|_| self.negative != self.positive);
        let (sign, digits) =
            negative.map_or_else(|| Some(("", inside(&self.positive)?)), |digits| Some(("-", digits)))?;
        let (mantissa, exponent) = digits.split_once(['E', 'e']).unwrap_or((digits, "0"));
        let (whole, fraction) = mantissa.split_once(self.locale.decimal_mark()).unwrap_or((mantissa, ""));

        // Groups must be whole, or 1.5 would be fifteen in German.
        let mark = self.locale.group_mark();
        let groups: Vec<&str> = if mark.trim().is_empty() {
            whole.split(char::is_whitespace).collect()
        } else {
            whole.split(mark).collect()
        };
        if groups.len() > 1 && groups[groups.len() - 1].len() != self.grouping.unwrap_or(3) {
            return None;
        }
        let plain =
            format!("{sign}{}.{fraction}e{}", groups.concat(), i64::from(exponent.parse::<i32>().ok()?) - self.shift);
        Number::parse(&plain).filter(|_| !plain.contains(',')).map(|_| plain)
    }
}
