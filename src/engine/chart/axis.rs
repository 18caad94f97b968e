//! An axis of a chart: what its positions stand for, and where its round ticks are.

use chrono::{DateTime, Datelike, NaiveDate};

use super::buckets::{self, Bins, Buckets};
use super::numbers;
use super::spec::Period;
use crate::value::Type;

const SECONDS_PER_DAY: f64 = 86_400.0;
/// The steps between the ticks of a time axis that are shorter than a month, in seconds.
const SECOND_STEPS: [u32; 16] =
    [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400, 172_800, 604_800, 1_209_600];
/// Integers that all lie in this range are taken for years, which have no thousands separator.
const YEARS: std::ops::RangeInclusive<f64> = 1800.0..=2200.0;

#[derive(Clone, Debug)]
pub struct Axis {
    pub title: String,
    pub unit: Unit,
    /// The buckets that its values were put into. A point's position is then the start of its bucket.
    pub buckets: Option<Buckets>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unit {
    /// A position is an index into these labels.
    Categories(Vec<String>),
    Integers,
    Years,
    Numbers,
    Dates,
    Timestamps,
}

pub struct Tick {
    pub position: f64,
    pub label: String,
}

impl Unit {
    /// The unit of a column of numbers or dates whose values have this range.
    pub(super) fn of(ty: &Type, (min, max): (f64, f64)) -> Self {
        match ty {
            Type::Date => Self::Dates,
            Type::Timestamp => Self::Timestamps,
            _ if !ty.is_integral() => Self::Numbers,
            _ if YEARS.contains(&min) && YEARS.contains(&max) => Self::Years,
            _ => Self::Integers,
        }
    }

    /// The least distance between two of its values.
    pub(super) fn resolution(&self) -> f64 {
        if matches!(self, Self::Numbers | Self::Timestamps) { 0.0 } else { 1.0 }
    }
}

fn time_text(days: f64, format: &str) -> String {
    let time = DateTime::from_timestamp_millis((days * SECONDS_PER_DAY * 1000.0).round() as i64);
    time.map_or_else(String::new, |time| time.format(format).to_string())
}

impl Axis {
    pub fn is_time(&self) -> bool {
        matches!(self.unit, Unit::Dates | Unit::Timestamps)
    }

    /// The bins of an axis on which a position stands for a range of values, and not for one value or one period.
    pub fn ranges(&self) -> Option<Bins> {
        match self.buckets {
            Some(Buckets::Bins(bins)) if bins.width() > self.unit.resolution() => Some(bins),
            _ => None,
        }
    }

    /// The stretch of the axis that a bar or a cell at this position covers.
    pub fn span(&self, position: f64) -> (f64, f64) {
        if let Some(bins) = self.ranges() {
            return (position, Buckets::Bins(bins).next(position));
        }
        let half = self.buckets.map_or(1.0, Buckets::width) / 2.0;
        (position - half, position + half)
    }

    /// What a position stands for, in full.
    pub fn text(&self, position: f64) -> String {
        if let Some(Buckets::Periods(period)) = self.buckets {
            let format = match period {
                Period::Hour => "%-d %b %Y, %H:00",
                Period::Day => "%-d %b %Y",
                Period::Month => "%b %Y",
                Period::Year => "%Y",
            };
            return time_text(position, format);
        }
        if self.ranges().is_none() {
            return self.value_text(position);
        }
        let (start, end) = self.span(position);
        if self.unit.resolution() > 0.0 {
            format!("{} to {}", self.value_text(start), self.value_text(end - 1.0))
        } else {
            format!("{} to below {}", self.value_text(start), self.value_text(end))
        }
    }

    fn value_text(&self, value: f64) -> String {
        match &self.unit {
            Unit::Categories(labels) => labels[value as usize].clone(),
            Unit::Years => value.to_string(),
            Unit::Integers => numbers::with_digits(value, 15),
            // The last digits of a sum of doubles are noise.
            Unit::Numbers => numbers::with_digits(value, 12),
            Unit::Dates => time_text(value, "%-d %b %Y"),
            Unit::Timestamps => time_text(value, "%-d %b %Y, %H:%M:%S%.f"),
        }
    }

    /// A range that holds the given one and is not empty. On an axis of numbers it starts and ends on a round tick.
    pub fn rounded(&self, (min, max): (f64, f64), max_ticks: usize) -> (f64, f64) {
        let bins = self.tick_bins((min, max), max_ticks);
        if min == max {
            let margin = if self.is_time() { self.buckets.map_or(1.0, Buckets::width) } else { bins.width() };
            return ((min - margin).max(f64::MIN), (max + margin).min(f64::MAX));
        }
        if self.is_time() {
            return (min, max);
        }
        (bins.edge(bins.index(min)), bins.edge(-bins.index(-max)))
    }

    fn tick_bins(&self, range: (f64, f64), max_ticks: usize) -> Bins {
        Bins::covering(range, max_ticks, self.buckets.map_or(self.unit.resolution(), Buckets::width))
    }

    /// About `max_ticks` round ticks inside a range, or fewer. An axis of categories has one for each.
    pub fn ticks(&self, range: (f64, f64), max_ticks: usize) -> Vec<Tick> {
        match &self.unit {
            Unit::Categories(labels) => {
                let tick = |(index, label): (usize, &String)| Tick { position: index as f64, label: label.clone() };
                labels.iter().enumerate().map(tick).collect()
            }
            Unit::Dates | Unit::Timestamps => self.time_ticks(range, max_ticks),
            Unit::Integers | Unit::Years | Unit::Numbers => {
                let bins = self.tick_bins(range, max_ticks);
                let decimals = (-bins.width().log10() - 1e-9).ceil().max(0.0) as usize;
                let label = |position: f64| match self.unit {
                    Unit::Years => position.to_string(),
                    _ if position == 0.0 => "0".into(),
                    _ => numbers::with_decimals(position, decimals),
                };
                let indexes = -bins.index(-range.0) as i64..=bins.index(range.1) as i64;
                // An edge past the largest double is no round number.
                let positions = indexes.map(|index| bins.edge(index as f64)).filter(|edge| edge.abs() < f64::MAX);
                positions.map(|position| Tick { position, label: label(position) }).collect()
            }
        }
    }

    fn time_ticks(&self, (min, max): (f64, f64), max_ticks: usize) -> Vec<Tick> {
        let shortest = self.buckets.map_or(self.unit.resolution(), Buckets::width);
        let wanted = ((max - min) / max_ticks.max(2) as f64).max(shortest) * (1.0 - 1e-9);
        let mut positions = Vec::new();
        let format;
        if let Some(step) = SECOND_STEPS.map(f64::from).into_iter().find(|step| step / SECONDS_PER_DAY >= wanted) {
            let indexes = (min * SECONDS_PER_DAY / step).ceil() as i64..=(max * SECONDS_PER_DAY / step).floor() as i64;
            positions.extend(indexes.map(|index| index as f64 * step / SECONDS_PER_DAY));
            format = match step as u32 {
                ..60 => "%H:%M:%S",
                60..86_400 => "%-d %b, %H:%M",
                _ => "%-d %b %Y",
            };
        } else {
            let months = [1, 2, 3, 6].into_iter().find(|months| f64::from(*months) * Period::Month.days() >= wanted);
            let years = Bins::covering((0.0, 0.0), 2, wanted / Period::Year.days()).width();
            let step = months.unwrap_or(years as i32 * 12);
            let month_of = |days: f64| buckets::date(days).year() * 12 + buckets::date(days).month0() as i32;
            for index in month_of(min).div_euclid(step)..=month_of(max).div_euclid(step) {
                let month = index * step;
                let start = NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1);
                positions.extend(start.map(buckets::days).filter(|start| *start >= min));
            }
            format = if months.is_some() { "%b %Y" } else { "%Y" };
        }
        if positions.is_empty() {
            return vec![Tick { position: min, label: self.value_text(min) }];
        }
        positions.into_iter().map(|position| Tick { position, label: time_text(position, format) }).collect()
    }
}
