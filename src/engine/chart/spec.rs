//! What a chart shows: its kind, its columns and how their values are grouped.

use crate::diagnostics::{Error, ErrorKind, Result, messages};
use crate::value::{Fields, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChartSpec {
    pub kind: ChartKind,
    pub x: String,
    pub grouping: Grouping,
    /// A scatter chart shows each row, and has no use for this.
    pub measure: Measure,
    /// A count has no use for this.
    pub y: Option<String>,
    /// The column whose values each get a colour.
    pub series: Option<String>,
    pub order: CategoryOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ChartKind {
    #[default]
    Bar,
    Line,
    Scatter,
}

/// How the numbers or dates along the x axis are put into groups.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grouping {
    /// Dates go into a period that suits their range, and the numbers of a bar chart into bins.
    #[default]
    Automatic,
    EachValue,
    By(Period),
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Period {
    Hour,
    Day,
    Month,
    Year,
}

/// The aggregate that gives a bar or a point of a line its height.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Measure {
    #[default]
    Count,
    Sum,
    Average,
    Minimum,
    Maximum,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CategoryOrder {
    #[default]
    LargestFirst,
    ByLabel,
    /// In order of first appearance.
    AsInRows,
}

impl Period {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        }
    }
}

impl Measure {
    pub const ALL: [Self; 5] = [Self::Count, Self::Sum, Self::Average, Self::Minimum, Self::Maximum];

    pub fn label(self) -> &'static str {
        match self {
            Self::Count => "Count",
            Self::Sum => "Sum",
            Self::Average => "Average",
            Self::Minimum => "Minimum",
            Self::Maximum => "Maximum",
        }
    }
}

/// Whether a column's values can name the categories or the series of a chart.
pub fn is_chartable(ty: &Type) -> bool {
    !ty.is_nested() && *ty != Type::Binary
}

/// Whether a column's values have a position on an axis.
pub(super) fn is_continuous(ty: &Type) -> bool {
    ty.is_number() || ty.is_datetime()
}

impl ChartSpec {
    /// Whether a column of this type can be the x axis.
    pub fn accepts_x(&self, ty: &Type) -> bool {
        if self.kind == ChartKind::Scatter { is_continuous(ty) } else { is_chartable(ty) }
    }

    pub fn needs_y(&self) -> bool {
        self.kind == ChartKind::Scatter || self.measure != Measure::Count
    }

    /// Whether the x axis lists the values of a column of this type one by one.
    pub fn has_categories(&self, x: &Type) -> bool {
        match self.kind {
            ChartKind::Bar => !is_continuous(x) || self.grouping == Grouping::EachValue,
            ChartKind::Line => !is_continuous(x),
            ChartKind::Scatter => false,
        }
    }

    /// The groupings that can be chosen for an x column of this type.
    pub fn groupings(&self, x: &Type) -> Vec<Grouping> {
        let periods: &[Period] = match (self.kind, x) {
            (ChartKind::Scatter, _) => return vec![],
            (_, Type::Timestamp) => &[Period::Hour, Period::Day, Period::Month, Period::Year],
            (_, Type::Date) => &[Period::Day, Period::Month, Period::Year],
            (ChartKind::Bar, _) if x.is_number() => &[],
            _ => return vec![],
        };
        let periods = periods.iter().map(|period| Grouping::By(*period));
        [Grouping::Automatic].into_iter().chain(periods).chain([Grouping::EachValue]).collect()
    }

    /// The columns that it reads, as `x`, `y` and `series`. Fails if one is missing or has a type that does not suit.
    pub(super) fn inputs<'a>(&'a self, columns: &'a Fields) -> Result<Vec<(&'static str, &'a str, &'a Type)>> {
        let find = |name: &str, suits: &dyn Fn(&Type) -> bool, need: &str| {
            let ty = columns.get(name);
            let ty = ty.ok_or_else(|| Error::unknown(ErrorKind::Invalid, "column", name, columns.names()))?;
            // A column without any values has the null type, and its rows are reported as not shown.
            if suits(ty) || *ty == Type::Null {
                return Ok(ty);
            }
            let message = format!("{} has the type {}, and {need}", messages::quoted(name), ty.brief());
            Err(Error::invalid(message).with_hint("choose another column, or change its type in the column's menu"))
        };
        let need = if self.kind == ChartKind::Scatter {
            "a scatter chart needs numbers or dates"
        } else {
            "cannot be charted"
        };
        let mut inputs = vec![("x", self.x.as_str(), find(&self.x, &|ty| self.accepts_x(ty), need)?)];
        if self.needs_y() {
            let y = self.y.as_deref().ok_or_else(|| {
                Error::unfinished("this chart needs a column of numbers for its y axis")
                    .with_hint("to turn text into numbers, choose \"Change type\" in the column's menu")
            })?;
            inputs.push(("y", y, find(y, &Type::is_number, "the y axis needs numbers")?));
        }
        if let Some(series) = &self.series {
            inputs.push(("series", series, find(series, &is_chartable, "cannot be charted")?));
        }
        Ok(inputs)
    }
}
