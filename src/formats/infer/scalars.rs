//! Single values as a reader finds them, and the narrowest type that keeps every one of them whole.

use crate::value::number::Number;
use crate::value::{MAX_PRECISION, Type, time};

/// How much a format says about its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Typing {
    Json,
    Excel,
    Delimited,
    Xml,
}

impl Typing {
    /// Everything is text, and only looks like a number or a date.
    pub fn is_untyped(self) -> bool {
        matches!(self, Self::Delimited | Self::Xml)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ScalarKind {
    Null = 0,
    /// Empty in a format that cannot tell empty from missing: `""` among text, and null among anything else.
    Blank = 1,
    Boolean = 2,
    Number = 4,
    Date = 8,
    Timestamp = 16,
    Text = 32,
    /// Text such as `1.234` where the point may group thousands. Not even a declared number takes it.
    Grouped = 64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DecimalMark {
    Point,
    Comma,
    /// Whichever a number has, unless that could also group its thousands.
    Either,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: ScalarKind,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    pub const NULL: Self = Self { kind: ScalarKind::Null, text: "" };

    /// What untyped text plainly is, with or without spaces around it.
    pub fn classify(text: &'a str, mark: DecimalMark) -> Self {
        let value = text.trim_ascii();
        let kind = match value.as_bytes().first() {
            None => ScalarKind::Blank,
            Some(b'-' | b'0'..=b'9') if is_plain_number(value, mark) => ScalarKind::Number,
            Some(b'-' | b'0'..=b'9') if mark != DecimalMark::Point && may_group_thousands(value) => ScalarKind::Grouped,
            Some(b'0'..=b'9') if time::parse_date(value).is_some() => ScalarKind::Date,
            // Only the spelling that is written out again, since any other would change.
            Some(b'0'..=b'9') if value.ends_with('Z') && is_plain_timestamp(value) => ScalarKind::Timestamp,
            _ if matches!(value, "true" | "false" | "TRUE" | "FALSE" | "True" | "False") => ScalarKind::Boolean,
            _ => ScalarKind::Text,
        };
        Self { kind, text }
    }
}

/// Whether the one mark in a number such as `12,500` could be a thousands separator.
pub fn may_group_thousands(number: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let Some((integer, rest)) = number.trim_start_matches('-').split_once(['.', ',']) else { return false };
    (1..=3).contains(&integer.len())
        && !integer.starts_with('0')
        && rest.len() == 3
        && is_digits(integer)
        && is_digits(rest)
}

fn is_plain_timestamp(text: &str) -> bool {
    time::parse_timestamp(text).is_some_and(|timestamp| time::timestamp_text(time::micros(timestamp)) == text)
}

/// No plus, no leading zero, and an exponent only as programs print it: `007`, `+44` and `12E3` are codes.
fn is_plain_number(text: &str, mark: DecimalMark) -> bool {
    fn digits(bytes: &[u8]) -> (usize, &[u8]) {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count, &bytes[count..])
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let (integer, mut rest) = digits(unsigned);
    if integer == 0 || integer > 1 && unsigned[0] == b'0' || text == "-0" {
        return false;
    }
    if mark == DecimalMark::Either && may_group_thousands(text) {
        return false;
    }
    if let ([b'.', b'0'..=b'9', ..], DecimalMark::Point | DecimalMark::Either)
    | ([b',', b'0'..=b'9', ..], DecimalMark::Comma | DecimalMark::Either) = (rest, mark)
    {
        rest = digits(&rest[1..]).1;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', power @ ..] => integer == 1 && matches!(digits(power), (1..=3, [])),
        _ => rest.is_empty(),
    }
}

/// A summary of all the single values seen in one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObservedScalars {
    kinds: u8,
    has_fraction: bool,
    beyond_long: bool,
    beyond_double: bool,
    beyond_decimal: bool,
    integer_digits: i64,
    /// The fewest and the most digits written after the point.
    scales: Option<(i64, i64)>,
    code_hints: CodeHints,
    pub name_hint: NameHint,
}

/// Signs of whether values such as `1.1` and `1.10` are numbers, or codes that only look like them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct CodeHints {
    /// As in `1.10`.
    has_trailing_zero: bool,
    /// As in `1.1`.
    has_one_decimal: bool,
    /// As in `1.05`, `-1.1` or `1e+3`, which no version or section number is like.
    has_quantity: bool,
}

/// What a column's name says that it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum NameHint {
    #[default]
    None,
    Code,
    Quantity,
}

impl CodeHints {
    fn of(number: &str, parsed: &Number) -> Self {
        let fraction = number.split_once(['.', ',']).map_or("", |(_, fraction)| fraction);
        Self {
            has_trailing_zero: fraction.len() > 1 && fraction.ends_with('0') && !parsed.has_exponent,
            has_one_decimal: fraction.len() == 1,
            has_quantity: number.starts_with('-')
                || parsed.has_exponent
                || fraction.len() > 3
                || fraction.len() > 1 && fraction.starts_with('0'),
        }
    }
}

impl ObservedScalars {
    pub fn is_empty(&self) -> bool {
        self.kinds == 0
    }

    pub fn has(&self, kind: ScalarKind) -> bool {
        self.kinds & kind as u8 != 0
    }

    pub fn has_fraction(&self) -> bool {
        self.has_fraction
    }

    pub fn is_blank(&self) -> bool {
        self.kinds & !(ScalarKind::Blank as u8) == 0
    }

    pub fn observe(&mut self, token: Token) {
        self.kinds |= if token.kind == ScalarKind::Grouped { ScalarKind::Text } else { token.kind } as u8;
        if token.kind == ScalarKind::Number {
            self.merge(&Self::of_number(token.text.trim_ascii()));
        }
    }

    /// Whether more values could show these numbers to be codes.
    #[inline]
    pub fn may_be_codes(&self, typing: Typing) -> bool {
        typing.is_untyped()
            && match self.name_hint {
                NameHint::Code => true,
                NameHint::Quantity => false,
                NameHint::None => !self.code_hints.has_quantity,
            }
    }

    pub fn has_trailing_zero(&self) -> bool {
        self.code_hints.has_trailing_zero
    }

    /// Whether the values are numbers among which a double would take `1.10` for `1.1`, and that may matter.
    pub fn are_codes(&self, typing: Typing) -> bool {
        let has_other_spelling = match self.name_hint {
            NameHint::Code => self.scales.is_some_and(|(min, max)| min != max),
            _ => self.code_hints.has_one_decimal,
        };
        self.is_only(ScalarKind::Number as u8)
            && self.may_be_codes(typing)
            && self.code_hints.has_trailing_zero
            && has_other_spelling
    }

    /// Whether the values are text only for want of others: nothing but blanks, or numbers that may be codes.
    pub fn may_stop_being_text(&self, typing: Typing) -> bool {
        self.kinds == ScalarKind::Blank as u8 || self.are_codes(typing)
    }

    fn is_only(&self, kinds: u8) -> bool {
        self.kinds & !(ScalarKind::Blank as u8) == kinds
    }

    fn of_number(text: &str) -> Self {
        let Some(number) = Number::parse(text) else {
            // NaN and the infinities, or an exponent that nothing holds.
            let beyond_double = !text.ends_with(['N', 'y']);
            return Self { has_fraction: true, beyond_double, beyond_decimal: true, ..Self::default() };
        };
        Self {
            has_fraction: number.has_point || number.has_exponent,
            beyond_long: number.integer_digits() > 18 && number.to_long().is_none(),
            beyond_double: !number.survives_double(text),
            integer_digits: number.integer_digits(),
            scales: Some((if number.has_exponent { -1 } else { number.scale }, number.scale)),
            code_hints: CodeHints::of(text, &number),
            ..Self::default()
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.kinds |= other.kinds;
        self.has_fraction |= other.has_fraction;
        self.beyond_long |= other.beyond_long;
        self.beyond_double |= other.beyond_double;
        self.beyond_decimal |= other.beyond_decimal;
        self.code_hints.has_trailing_zero |= other.code_hints.has_trailing_zero;
        self.code_hints.has_one_decimal |= other.code_hints.has_one_decimal;
        self.code_hints.has_quantity |= other.code_hints.has_quantity;
        self.integer_digits = self.integer_digits.max(other.integer_digits);
        self.scales = match (self.scales, other.scales) {
            (Some(ours), Some(theirs)) => Some((ours.0.min(theirs.0), ours.1.max(theirs.1))),
            (ours, theirs) => ours.or(theirs),
        };
    }

    /// The kinds among the values, by name.
    pub fn kind_names(&self) -> Vec<&'static str> {
        let names = [
            (ScalarKind::Number, "numbers"),
            (ScalarKind::Boolean, "booleans"),
            (ScalarKind::Date, "dates"),
            (ScalarKind::Timestamp, "times"),
            (ScalarKind::Text, "text"),
        ];
        names.into_iter().filter(|(kind, _)| self.has(*kind)).map(|(_, name)| name).collect()
    }

    pub fn ty(&self, typing: Typing) -> Type {
        let is_only = |kinds: u8| self.is_only(kinds);
        match () {
            () if self.is_empty() => Type::Null,
            () if self.are_codes(typing) => Type::String,
            () if is_only(ScalarKind::Boolean as u8) => Type::Boolean,
            () if is_only(ScalarKind::Number as u8) => self.number_type(typing),
            () if is_only(ScalarKind::Date as u8) => Type::Date,
            () if is_only(ScalarKind::Timestamp as u8) => Type::Timestamp,
            // Excel holds midnight and a bare date alike.
            () if is_only(ScalarKind::Date as u8 | ScalarKind::Timestamp as u8) && typing == Typing::Excel => {
                Type::Timestamp
            }
            () => Type::String,
        }
    }

    fn number_type(&self, typing: Typing) -> Type {
        let (min, max) = self.scales.unwrap_or_default();
        let fits_decimal = !self.beyond_decimal && self.integer_digits + max <= i64::from(MAX_PRECISION);
        let is_fixed_point = typing.is_untyped() && min == max && fits_decimal;
        match () {
            () if !self.has_fraction && !self.beyond_long => Type::Long,
            () if self.has_fraction && !self.beyond_double && !is_fixed_point => Type::Double,
            () if fits_decimal => Type::Decimal(MAX_PRECISION, max as u8),
            () => Type::String,
        }
    }
}
