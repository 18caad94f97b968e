//! Prints numbers, dates and timestamps into a slot of a fixed size, without allocating.
//!
//! Each function returns the length of its text, and may leave anything in the rest of the slot.

use chrono::{Datelike, NaiveDate};

use super::time;

/// One cache line. The longest text is that of a timestamp out of range, with fewer than 48 bytes.
pub const SLOT_BYTES: usize = 64;
pub type Slot = [u8; SLOT_BYTES];

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The four digits of each number below 10⁴, one in each byte, with the first in the lowest.
static FOUR_DIGITS: [u32; 10_000] = {
    let mut table = [0; 10_000];
    let mut value = 0;
    while value < 10_000 {
        table[value as usize] = (value / 1000) | (value / 100 % 10) << 8 | (value / 10 % 10) << 16 | (value % 10) << 24;
        value += 1;
    }
    table
};

/// The same for the eight digits of a number below 10⁸.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let four = |half: u32| u64::from(FOUR_DIGITS[half as usize]);
    four(value as u32 / 10_000) | four(value as u32 % 10_000) << 32
}

/// The two digits of each of four numbers below 100, which have 16 bits each, computed in one word (SWAR).
#[inline(always)]
fn digit_pairs(quarters: u64) -> u64 {
    let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (quarters - tens * 10) << 8
}

/// Writes the last `count` of eight digits at `start`, and returns their end.
#[inline(always)]
fn put_digits(digits: u64, count: usize, slot: &mut Slot, start: usize) -> usize {
    slot[start..start + 8].copy_from_slice(&((digits | ZEROS) >> (64 - 8 * count)).to_le_bytes());
    start + count
}

fn put(text: &str, slot: &mut Slot, start: usize) -> usize {
    slot[start..start + text.len()].copy_from_slice(text.as_bytes());
    start + text.len()
}

/// Writes a sign and a magnitude.
#[inline(always)]
fn signed(is_negative: bool, magnitude: u64, slot: &mut Slot) -> usize {
    slot[0] = b'-';
    let start = usize::from(is_negative);
    let without_leading_zeros = |value: u64, slot: &mut Slot| {
        let digits = eight_digits(value);
        put_digits(digits, 8 - (digits | 1 << 56).trailing_zeros() as usize / 8, slot, start)
    };
    if magnitude < EIGHT_DIGITS {
        without_leading_zeros(magnitude, slot)
    } else if magnitude < EIGHT_DIGITS * EIGHT_DIGITS {
        let end = without_leading_zeros(magnitude / EIGHT_DIGITS, slot);
        put_digits(eight_digits(magnitude % EIGHT_DIGITS), 8, slot, end)
    } else {
        long_integer(magnitude, slot, start)
    }
}

fn long_integer(magnitude: u64, slot: &mut Slot, start: usize) -> usize {
    put(itoa::Buffer::new().format(magnitude), slot, start)
}

#[inline(always)]
pub fn boolean(value: bool, slot: &mut Slot) -> usize {
    slot[..5].copy_from_slice(if value { b"true " } else { b"false" });
    5 - usize::from(value)
}

#[inline(always)]
pub fn integer(value: i64, slot: &mut Slot) -> usize {
    signed(value < 0, value.unsigned_abs(), slot)
}

/// Prints the shortest digits that round-trip. An exponent always has its sign, since `1e21` could be a code and would
/// be read back from CSV as text.
pub fn floating(value: impl zmij::Float, slot: &mut Slot) -> usize {
    match zmij::Buffer::new().format(value) {
        "inf" => put("Infinity", slot, 0),
        "-inf" => put("-Infinity", slot, 0),
        text => put(text, slot, 0),
    }
}

/// A fast path for doubles that are amounts. If an integer number of ten-thousandths gives the value, those are its
/// shortest digits.
#[inline(always)]
pub fn double(value: f64, slot: &mut Slot) -> usize {
    const UNITS: u64 = 10_000;
    /// Adding this rounds to an integer, which is then in the lowest bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let rounded = value.abs() * UNITS as f64 + ROUNDER;
    let units = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
    if !(1..EIGHT_DIGITS * UNITS).contains(&units) || (rounded - ROUNDER) / UNITS as f64 != value.abs() {
        return floating(value, slot);
    }
    let point = signed(value.is_sign_negative(), units / UNITS, slot);
    slot[point] = b'.';
    let fraction = eight_digits(units % UNITS);
    put_digits(fraction, 4, slot, point + 1) - (fraction.leading_zeros() as usize / 8).min(3)
}

#[inline(always)]
pub fn decimal(value: i128, scale: usize, slot: &mut Slot) -> usize {
    let (Ok(magnitude), 1..=8) = (u64::try_from(value.unsigned_abs()), scale) else {
        return any_decimal(value, scale, slot);
    };
    let unit = 10_u64.pow(scale as u32);
    let point = signed(value < 0, magnitude / unit, slot);
    slot[point] = b'.';
    put_digits(eight_digits(magnitude % unit), scale, slot, point + 1)
}

fn any_decimal(value: i128, scale: usize, slot: &mut Slot) -> usize {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    slot.fill(b'0');
    let start = put(if value < 0 { "-" } else { "" }, slot, 0);
    let point = put(if whole.is_empty() { "0" } else { whole }, slot, start);
    if scale == 0 {
        return point;
    }
    slot[point] = b'.';
    put(fraction, slot, point + 1 + scale - fraction.len())
}

/// Writes `2024-03-01`, if the year has four digits.
#[inline(always)]
fn ordinary_date(days: i32, slot: &mut Slot) -> Option<usize> {
    let date = NaiveDate::from_epoch_days(days).filter(|date| (0..10_000).contains(&date.year()))?;
    let year = date.year() as u64;
    let numbers = (year / 100) | (year % 100) << 16 | u64::from(date.month()) << 32 | u64::from(date.day()) << 48;
    let digits = digit_pairs(numbers) | ZEROS;
    let year_and_month = digits & 0xffff_ffff | (digits << 8) & 0x00ff_ff00_0000_0000;
    slot[..8].copy_from_slice(&(year_and_month | u64::from_le_bytes(*b"\0\0\0\0-\0\0-")).to_le_bytes());
    slot[8..10].copy_from_slice(&((digits >> 48) as u16).to_le_bytes());
    Some(10)
}

/// The text of [`time::date_text`].
#[inline(always)]
pub fn date(days: i32, slot: &mut Slot) -> usize {
    ordinary_date(days, slot).unwrap_or_else(|| put(&time::date_text(days), slot, 0))
}

/// The text of [`time::timestamp_text`].
#[inline(always)]
pub fn timestamp(micros: i64, slot: &mut Slot) -> usize {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    if ordinary_date(micros.div_euclid(MICROS_PER_DAY) as i32, slot).is_none() {
        return put(&time::timestamp_text(micros), slot, 0);
    }
    let of_day = micros.rem_euclid(MICROS_PER_DAY) as u64;
    let seconds = (of_day / 1_000_000) as u32;
    let digits =
        digit_pairs(u64::from(seconds / 3600) | u64::from(seconds / 60 % 60) << 16 | u64::from(seconds % 60) << 32);
    let spread = digits & 0xffff | (digits & 0xffff_0000) << 8 | (digits & 0xffff_0000_0000) << 16;
    slot[10] = b'T';
    slot[11..19].copy_from_slice(&(spread | u64::from_le_bytes(*b"00:00:00")).to_le_bytes());
    slot[19] = b'.';
    let end = match of_day % 1_000_000 {
        0 => 19,
        fraction if fraction % 1000 == 0 => put_digits(eight_digits(fraction / 1000), 3, slot, 20),
        fraction => put_digits(eight_digits(fraction), 6, slot, 20),
    };
    slot[end] = b'Z';
    end + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(print: impl FnOnce(&mut Slot) -> usize) -> String {
        let mut slot = [b'?'; SLOT_BYTES];
        let length = print(&mut slot);
        String::from_utf8(slot[..length].to_vec()).unwrap()
    }

    #[test]
    fn each_fast_path_prints_what_the_general_way_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let magnitudes = (0..20_000).map(|_| random.i64(..) >> random.u32(..64));
        for value in magnitudes.chain([0, 99_999_999, 100_000_000, i64::MIN, i64::MAX]) {
            assert_eq!(printed(|slot| integer(value, slot)), value.to_string());
            for amount in [value as f64 / 100.0, value as f64 / 10_000.0, value as f64 / 7.0] {
                assert_eq!(printed(|slot| double(amount, slot)), printed(|slot| floating(amount, slot)));
            }
            for scale in [1, 2, 8] {
                let general = printed(|slot| any_decimal(value.into(), scale, slot));
                assert_eq!(printed(|slot| decimal(value.into(), scale, slot)), general);
            }
            assert_eq!(printed(|slot| date(value as i32, slot)), time::date_text(value as i32));
            for micros in [value, value / 1000 * 1000, value / 1_000_000 * 1_000_000] {
                assert_eq!(printed(|slot| timestamp(micros, slot)), time::timestamp_text(micros));
            }
        }
    }

    #[test]
    fn a_decimal_keeps_its_scale() {
        assert_eq!(printed(|slot| decimal(-5, 3, slot)), "-0.005");
        assert_eq!(printed(|slot| decimal(120, 0, slot)), "120");
        assert_eq!(printed(|slot| decimal(-12, 38, slot)), format!("-0.{}12", "0".repeat(36)));
    }
}
