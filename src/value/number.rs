//! Numbers as they are written, taken apart without losing a digit.

use super::MAX_PRECISION;

/// The value is `digits` × 10^`exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    negative: bool,
    /// Without zeros at either end. Meaningless when `significant` is past 38.
    digits: u128,
    significant: i64,
    exponent: i64,
    /// The digits after the point as written, trailing zeros included.
    pub scale: i64,
    pub has_point: bool,
    pub has_exponent: bool,
}

/// A double gives back any number with this many significant digits.
pub const DOUBLE_DIGITS: usize = 15;

impl Number {
    /// Reads `-12.50`, `+007`, `.5` or `1e-3`. A comma may stand for the point: the caller decides where that is meant.
    pub fn parse(text: &str) -> Option<Self> {
        let negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, power) = match text.split_once(['e', 'E']) {
            Some((mantissa, power)) => (mantissa, Some(i64::from(power.parse::<i32>().ok()?))),
            None => (text, None),
        };
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let (mut digits, mut significant, mut zeros) = (0_u128, 0, 0);
        for byte in whole.bytes().chain(fraction.bytes()) {
            match byte {
                b'0' => zeros += i64::from(significant > 0),
                b'1'..=b'9' => {
                    significant += zeros + 1;
                    if significant <= i64::from(MAX_PRECISION) {
                        digits = digits * 10_u128.pow(zeros as u32 + 1) + u128::from(byte - b'0');
                    }
                    zeros = 0;
                }
                _ => return None,
            }
        }
        let scale = fraction.len() as i64 - power.unwrap_or(0);
        Some(Self {
            negative,
            digits,
            significant,
            exponent: if significant == 0 { 0 } else { zeros - scale },
            scale: scale.max(0),
            has_point: whole.len() < mantissa.len(),
            has_exponent: power.is_some(),
        })
    }

    pub fn integer_digits(&self) -> i64 {
        (self.significant + self.exponent).max(0)
    }

    /// As [`Self::integer_digits`], and below 0 by the zeros that follow the point.
    pub fn magnitude(&self) -> i64 {
        self.significant + self.exponent
    }

    pub fn significant_digits(&self) -> i64 {
        self.significant
    }

    /// The value times 10^`scale`, where that is whole and has at most `precision` digits.
    pub fn to_decimal(&self, precision: u8, scale: u8) -> Option<i128> {
        let shift = u32::try_from(self.exponent + i64::from(scale)).ok()?;
        if self.significant + i64::from(shift) > i64::from(precision) {
            return None;
        }
        let magnitude = (self.digits * 10_u128.pow(shift)) as i128;
        Some(if self.negative { -magnitude } else { magnitude })
    }

    pub fn to_long(&self) -> Option<i64> {
        self.to_decimal(MAX_PRECISION, 0)?.try_into().ok()
    }

    /// The value times 10^`scale`, with the digits past that dropped as `rounding` says.
    pub fn rounded(&self, scale: i64, rounding: Rounding) -> Option<i128> {
        if self.significant > i64::from(MAX_PRECISION) {
            return None;
        }
        let signed = if self.negative { -(self.digits as i128) } else { self.digits as i128 };
        match self.exponent.checked_add(scale)? {
            shift @ 0.. => signed.checked_mul(10_i128.checked_pow(shift.try_into().ok()?)?),
            shift => rounding.drop_digits(signed, shift.unsigned_abs()),
        }
    }

    /// Whether printing the nearest double gives these digits again.
    pub fn survives_double(&self, text: &str) -> bool {
        if self.significant <= DOUBLE_DIGITS as i64 && self.exponent.abs() < 290 {
            return true;
        }
        let double = parse_double(text).filter(|double| double.is_finite());
        let printed = double.and_then(|double| Self::parse(zmij::Buffer::new().format_finite(double)));
        printed.is_some_and(|printed| printed.has_digits_of(self))
    }

    pub fn has_digits_of(&self, other: &Self) -> bool {
        (self.significant, self.digits, self.exponent) == (other.significant, other.digits, other.exponent)
    }
}

/// A JSON number without a power, and with so few digits that a double holds it exactly.
pub struct ShortNumber {
    /// Without the point.
    pub digits: i64,
    pub scale: usize,
    /// In bytes.
    pub length: usize,
}

impl ShortNumber {
    /// The one that `bytes` start with. `-0` is none, since only a double keeps its sign.
    #[inline]
    pub fn at(bytes: &[u8]) -> Option<Self> {
        let first = usize::from(bytes.first() == Some(&b'-'));
        let (mut digits, mut length, mut point) = (0_i64, first, 0);
        loop {
            match *bytes.get(length)? {
                digit @ b'0'..=b'9' => digits = digits.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')),
                b'.' if point == 0 && length > first => point = length,
                b',' | b'}' | b']' | b' ' | b'\n' | b'\r' => break,
                _ => return None,
            }
            length += 1;
        }
        let integer_digits = if point == 0 { length } else { point } - first;
        let is_valid =
            integer_digits > 0 && (integer_digits == 1 || bytes[first] != b'0') && (point == 0 || point + 1 < length);
        let is_short = length - first <= DOUBLE_DIGITS && (digits != 0 || first == 0);
        (is_valid && is_short).then(|| Self {
            digits: if first == 1 { -digits } else { digits },
            scale: if point == 0 { 0 } else { length - point - 1 },
            length,
        })
    }

    /// Both parts of the division are exact, so it rounds just once, as parsing does.
    #[inline]
    pub fn to_double(&self) -> f64 {
        const POWERS: [f64; DOUBLE_DIGITS] =
            [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        self.digits as f64 / POWERS[self.scale]
    }
}

pub fn parse_double(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| text.replacen(',', ".", 1).parse().ok())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
    Exact,
}

impl Rounding {
    /// In the order of ADF's mode numbers, from 1.
    pub const MODES: [Self; 8] =
        [Self::Up, Self::Down, Self::Ceiling, Self::Floor, Self::HalfUp, Self::HalfDown, Self::HalfEven, Self::Exact];

    /// `None` where `Exact` would drop a digit that is not zero.
    fn drop_digits(self, value: i128, count: u64) -> Option<i128> {
        let divisor = 10_u128.saturating_pow(count.min(64) as u32);
        let (kept, dropped) = (value.unsigned_abs() / divisor, value.unsigned_abs() % divisor);
        let against_half = dropped.cmp(&(divisor / 2));
        let away_from_zero = dropped != 0
            && match self {
                Self::Up => true,
                Self::Down => false,
                Self::Ceiling => value > 0,
                Self::Floor => value < 0,
                Self::HalfUp => against_half.is_ge(),
                Self::HalfDown => against_half.is_gt(),
                Self::HalfEven => against_half.is_gt() || against_half.is_eq() && kept % 2 == 1,
                Self::Exact => return None,
            };
        Some((kept + u128::from(away_from_zero)) as i128 * value.signum())
    }
}
