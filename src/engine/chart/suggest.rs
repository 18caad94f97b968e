//! Chooses the chart that some columns most likely call for, and completes a choice that the user has changed.

use super::spec::{CategoryOrder, ChartKind, ChartSpec, Grouping, Measure, is_chartable, is_continuous};
use crate::engine::Profile;
use crate::value::{Fields, Type};

/// A column with more distinct values than this makes a poor set of categories.
const MAX_GOOD_CATEGORIES: u64 = 50;
/// The last words of the names of numbers that identify or date a row, and so are not to be added up.
const IDENTIFIER_WORDS: [&str; 11] =
    ["id", "key", "no", "number", "code", "zip", "row", "index", "year", "month", "day"];

fn is_identifier(name: &str, ty: &Type) -> bool {
    let last_word = name.rsplit(|ch: char| !ch.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
    let is_camel_case = name.ends_with("Id") || name.ends_with("ID");
    ty.is_integral() && (is_camel_case || IDENTIFIER_WORDS.contains(&last_word.to_lowercase().as_str()))
}

/// The columns of numbers, with the likeliest amounts first: fractions, then other integers, then identifiers.
fn amounts(columns: &Fields) -> Vec<&str> {
    let mut numbers: Vec<_> = columns.iter().filter(|(_, ty)| ty.is_number()).collect();
    numbers.sort_by_key(|(name, ty)| (is_identifier(name, ty), ty.is_integral()));
    numbers.into_iter().map(|(name, _)| name).collect()
}

impl ChartSpec {
    /// The chart for the `selected` columns, or with none for the likeliest of all. `profile` is that of the rows.
    /// `None` if no column can be charted.
    pub fn suggest(columns: &Fields, selected: &[usize], profile: Option<&Profile>) -> Option<Self> {
        let selected = selected.iter().filter_map(|index| columns.get_index(*index));
        let selected: Vec<_> = selected.filter(|(_, ty)| is_chartable(ty)).collect();
        if selected.is_empty() { Self::of_columns(&likeliest(columns, profile)) } else { Self::of_columns(&selected) }
    }

    fn of_columns(columns: &[(&str, &Type)]) -> Option<Self> {
        let named = |test: fn(&Type) -> bool| columns.iter().filter(move |(_, ty)| test(ty)).copied();
        let mut labels = named(|ty| !is_continuous(ty)).map(|(name, _)| name.to_owned());
        let mut numbers: Vec<_> = named(Type::is_number).collect();
        let mut spec = Self::default();
        if let Some((date, _)) = named(Type::is_datetime).next() {
            spec.kind = ChartKind::Line;
            spec.x = date.to_owned();
        } else if numbers.len() > 1 {
            let identifier = numbers.iter().position(|(name, ty)| is_identifier(name, ty));
            spec.kind = if identifier.is_some() { ChartKind::Bar } else { ChartKind::Scatter };
            spec.x = numbers.remove(identifier.unwrap_or(0)).0.to_owned();
        } else if let Some(label) = labels.next() {
            spec.x = label;
        } else {
            spec.x = numbers.pop()?.0.to_owned();
        }
        if let Some((y, _)) = numbers.first() {
            spec.measure = Measure::Sum;
            spec.y = Some((*y).to_owned());
        }
        spec.series = labels.next();
        Some(spec.with_kind(spec.kind))
    }

    /// The same chart in another kind, with its categories in the order that suits that kind.
    pub fn with_kind(&self, kind: ChartKind) -> Self {
        let order = if kind == ChartKind::Line { CategoryOrder::AsInRows } else { CategoryOrder::LargestFirst };
        Self { kind, order, ..self.clone() }
    }

    /// Fills in or replaces the choices that do not go with the one that the user has just made.
    pub fn complete(&mut self, columns: &Fields) {
        let amounts = amounts(columns);
        if self.needs_y() && self.y.is_none() {
            self.y = amounts.iter().find(|name| **name != self.x).or(amounts.first()).map(|name| (*name).to_owned());
        }
        if columns.get(&self.x).is_some_and(|ty| !self.accepts_x(ty)) {
            let dates = columns.iter().filter(|(_, ty)| ty.is_datetime()).map(|(name, _)| name);
            let other = amounts.iter().copied().chain(dates).find(|name| Some(*name) != self.y.as_deref());
            if let Some(x) = other.or(amounts.first().copied()) {
                self.x = x.to_owned();
            }
        }
        if columns.get(&self.x).is_some_and(|ty| !self.groupings(ty).contains(&self.grouping)) {
            self.grouping = Grouping::Automatic;
        }
    }
}

/// The column to chart along the x axis, and the amount to chart against it if there is one.
fn likeliest<'a>(columns: &'a Fields, profile: Option<&Profile>) -> Vec<(&'a str, &'a Type)> {
    let has_few_values = |name: &str| {
        let column = profile.and_then(|profile| profile.children.get(columns.index_of(name)?));
        column.is_none_or(|column| (2..=MAX_GOOD_CATEGORIES).contains(&column.distinct()))
    };
    let repeats = |name: &str| {
        let column = profile.and_then(|profile| profile.children.get(columns.index_of(name)?));
        column.is_none_or(|column| column.distinct() < column.count - column.nulls)
    };
    let numbers = amounts(columns).into_iter().filter_map(|name| Some((name, columns.get(name)?)));
    let (identifiers, amounts): (Vec<_>, Vec<_>) = numbers.partition(|(name, ty)| is_identifier(name, ty));
    let labels = || columns.iter().filter(|(_, ty)| is_chartable(ty) && !is_continuous(ty));
    let x = labels()
        .find(|(name, _)| has_few_values(name) && repeats(name))
        .or_else(|| columns.iter().find(|(_, ty)| ty.is_datetime()))
        .or_else(|| labels().chain(identifiers.iter().copied()).find(|(name, _)| has_few_values(name)));
    match (x, &amounts[..]) {
        (None, [first, second, ..]) => vec![*first, *second],
        (None, [only]) => vec![*only],
        (None, []) => labels().chain(identifiers).take(1).collect(),
        (Some(x), amounts) => [x].into_iter().chain(amounts.first().copied()).collect(),
    }
}
