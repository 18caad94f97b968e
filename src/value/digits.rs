//! Prints numbers, dates and timestamps into a slot of a fixed size, without allocating.
//!
//! Each function returns the length of its text, and may leave anything in the rest of the slot.

use chrono::{Datelike, NaiveDate};

use super::time;

/// Room for the longest text, which is that of a timestamp out of range.
pub const SLOT_BYTES: usize = 48;
pub type Slot = [u8; SLOT_BYTES];

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The eight digits of a number below 10⁸, one in each byte, with the first in the lowest. They are computed in parallel
/// in one word (SWAR): first halves, then quarters, then bytes.
#[inline]
fn eight_digits(value: u64) -> u64 {
    let halves = u64::from(value as u32 / 10_000) | u64::from(value as u32 % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x7f_0000_007f;
    let quarters = hundreds | (halves - hundreds * 100) << 16;
    let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (quarters - tens * 10) << 8
}

/// Writes the last `count` of eight digits at `start`, and returns their end.
#[inline]
fn put_digits(digits: u64, count: usize, slot: &mut Slot, start: usize) -> usize {
    slot[start..start + 8].copy_from_slice(&((digits | ZEROS) >> (64 - 8 * count)).to_le_bytes());
    start + count
}

fn put(text: &str, slot: &mut Slot, start: usize) -> usize {
    slot[start..start + text.len()].copy_from_slice(text.as_bytes());
    start + text.len()
}

/// Writes a sign and a magnitude.
#[inline]
fn signed(is_negative: bool, magnitude: u64, slot: &mut Slot) -> usize {
    slot[0] = b'-';
    let start = usize::from(is_negative);
    if magnitude >= EIGHT_DIGITS {
        return put(itoa::Buffer::new().format(magnitude), slot, start);
    }
    let digits = eight_digits(magnitude);
    put_digits(digits, 8 - (digits.trailing_zeros() as usize / 8).min(7), slot, start)
}

#[inline]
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
#[inline]
pub fn double(value: f64, slot: &mut Slot) -> usize {
    const UNITS: i64 = 10_000;
    let units = (value.abs() * UNITS as f64 + 0.5) as i64;
    if !(1..EIGHT_DIGITS as i64 * UNITS).contains(&units) || units as f64 / UNITS as f64 != value.abs() {
        return floating(value, slot);
    }
    let point = signed(value.is_sign_negative(), (units / UNITS) as u64, slot);
    slot[point] = b'.';
    let fraction = eight_digits((units % UNITS) as u64);
    put_digits(fraction, 4, slot, point + 1) - (fraction.leading_zeros() as usize / 8).min(3)
}

#[inline]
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
#[inline]
fn ordinary_date(days: i32, slot: &mut Slot) -> Option<usize> {
    let date = NaiveDate::from_epoch_days(days).filter(|date| (0..10_000).contains(&date.year()))?;
    let number = date.year() as u32 * 10_000 + date.month() * 100 + date.day();
    let [y1, y2, y3, y4, m1, m2, d1, d2] = (eight_digits(number.into()) | ZEROS).to_le_bytes();
    slot[..10].copy_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
    Some(10)
}

/// The text of [`time::date_text`].
pub fn date(days: i32, slot: &mut Slot) -> usize {
    ordinary_date(days, slot).unwrap_or_else(|| put(&time::date_text(days), slot, 0))
}

/// The text of [`time::timestamp_text`].
pub fn timestamp(micros: i64, slot: &mut Slot) -> usize {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    if ordinary_date(micros.div_euclid(MICROS_PER_DAY) as i32, slot).is_none() {
        return put(&time::timestamp_text(micros), slot, 0);
    }
    let of_day = micros.rem_euclid(MICROS_PER_DAY) as u64;
    let seconds = of_day / 1_000_000;
    let number = seconds / 3600 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let [_, _, h1, h2, m1, m2, s1, s2] = (eight_digits(number) | ZEROS).to_le_bytes();
    slot[10..20].copy_from_slice(&[b'T', h1, h2, b':', m1, m2, b':', s1, s2, b'.']);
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
