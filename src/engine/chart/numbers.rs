//! Prints numbers for people to read, with thousands separators.

/// Numbers outside this range are printed with an exponent.
const PLAIN_RANGE: std::ops::Range<f64> = 1e-6..1e15;

/// A number with a fixed count of decimals, such as `1,234.50`.
pub fn with_decimals(value: f64, decimals: usize) -> String {
    if value != 0.0 && !PLAIN_RANGE.contains(&value.abs()) {
        return with_exponent(value, 14);
    }
    let digits = format!("{:.decimals$}", value.abs());
    let whole_digits = digits.find('.').unwrap_or(digits.len());
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && index < whole_digits && (whole_digits - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A number without trailing zeros, whose fraction is rounded so that there are at most this many digits in all.
pub fn with_digits(value: f64, digits: usize) -> String {
    if value == 0.0 {
        return "0".into();
    }
    if !PLAIN_RANGE.contains(&value.abs()) {
        return with_exponent(value, digits);
    }
    let decimals = digits as i32 - 1 - value.abs().log10().floor() as i32;
    without_trailing_zeros(&with_decimals(value, decimals.max(0) as usize)).to_owned()
}

fn with_exponent(value: f64, digits: usize) -> String {
    let text = format!("{value:.*e}", digits - 1);
    match text.split_once('e') {
        Some((mantissa, exponent)) => format!("{}e{exponent}", without_trailing_zeros(mantissa)),
        None => text,
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// Short labels for the ends of bars, with the same number of decimals where that hides no value.
pub fn bar_labels(values: &[f64]) -> Vec<String> {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let has_fractions = largest < 10_000.0 && values.iter().any(|value| value.fract() != 0.0);
    let label = |&value: &f64| {
        let is_tiny = value != 0.0 && value.abs() < if has_fractions { 0.1 } else { 1.0 };
        if is_tiny || value.abs() >= PLAIN_RANGE.end {
            with_digits(value, 3)
        } else {
            with_decimals(value, if has_fractions { 2 } else { 0 })
        }
    };
    values.iter().map(label).collect()
}
