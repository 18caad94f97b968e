//! Divides an axis into round bins or calendar periods. A date's position is its number of days since 1970.

use chrono::{Datelike, Months, NaiveDate};

use super::spec::Period;

/// Bins whose width is 1, 2 or 5 times a power of ten, and whose edges are multiples of that width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bins {
    // A width of 0.1 is kept as 1 over 10, so that the third edge is the double nearest to 0.3.
    numerator: f64,
    denominator: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Buckets {
    Bins(Bins),
    Periods(Period),
}

impl Bins {
    /// The narrowest bins of at least `min_width` of which about `max_count` cover a range.
    pub fn covering((min, max): (f64, f64), max_count: usize, min_width: f64) -> Self {
        // Halving first keeps the widest ranges finite.
        let share = (max / 2.0 - min / 2.0) / max_count.max(2) as f64 * 2.0;
        let size = min.abs().max(max.abs());
        let wanted = if share > 0.0 {
            share
        } else if size > 0.0 && min_width == 0.0 {
            size / 10.0
        } else {
            1.0
        };
        // Doubles could not tell the edges of narrower bins apart.
        let wanted = wanted.max(min_width).max(size * 1e-14).clamp(1e-300, 1e308);
        let exponent = wanted.log10().floor() as i32;
        let power = 10_f64.powi(exponent.abs());
        let bins = |digit: f64| {
            if exponent < 0 {
                Self { numerator: digit, denominator: power }
            } else {
                Self { numerator: digit * power, denominator: 1.0 }
            }
        };
        [1.0, 2.0, 5.0].map(bins).into_iter().find(|bins| bins.width() >= wanted * (1.0 - 1e-9)).unwrap_or(bins(10.0))
    }

    pub fn width(self) -> f64 {
        self.edge(1.0)
    }

    /// The lower edge of the bin with this number.
    pub fn edge(self, index: f64) -> f64 {
        // Adding zero turns a negative zero into a positive one.
        (index * self.numerator / self.denominator).clamp(f64::MIN, f64::MAX) + 0.0
    }

    /// The number of the bin that holds a value.
    pub fn index(self, value: f64) -> f64 {
        let nearest = (value / self.width()).round();
        if self.edge(nearest) > value { nearest - 1.0 } else { nearest }
    }
}

pub(super) fn date(days: f64) -> NaiveDate {
    NaiveDate::from_epoch_days(days.floor() as i32).unwrap_or(if days < 0.0 { NaiveDate::MIN } else { NaiveDate::MAX })
}

pub(super) fn days(date: NaiveDate) -> f64 {
    date.to_epoch_days().into()
}

impl Period {
    /// Its usual length in days.
    pub(super) fn days(self) -> f64 {
        match self {
            Self::Hour => 1.0 / 24.0,
            Self::Day => 1.0,
            Self::Month => 365.25 / 12.0,
            Self::Year => 365.25,
        }
    }

    fn bins(self) -> Bins {
        Bins { numerator: 1.0, denominator: if self == Self::Hour { 24.0 } else { 1.0 } }
    }
}

impl Buckets {
    /// Where the bucket that holds a value starts.
    pub fn start(self, value: f64) -> f64 {
        match self {
            Self::Bins(bins) => bins.edge(bins.index(value)),
            Self::Periods(period @ (Period::Hour | Period::Day)) => Self::Bins(period.bins()).start(value),
            Self::Periods(Period::Month) => value.floor() - f64::from(date(value).day0()),
            Self::Periods(Period::Year) => value.floor() - f64::from(date(value).ordinal0()),
        }
    }

    /// Where the bucket after the one at `start` starts.
    pub fn next(self, start: f64) -> f64 {
        let months = match self {
            Self::Bins(bins) => return bins.edge(bins.index(start) + 1.0),
            Self::Periods(period @ (Period::Hour | Period::Day)) => return Self::Bins(period.bins()).next(start),
            Self::Periods(Period::Month) => 1,
            Self::Periods(Period::Year) => 12,
        };
        days(date(start).checked_add_months(Months::new(months)).unwrap_or(NaiveDate::MAX))
    }

    /// The usual width of a bucket.
    pub fn width(self) -> f64 {
        match self {
            Self::Bins(bins) => bins.width(),
            Self::Periods(period) => period.days(),
        }
    }
}
