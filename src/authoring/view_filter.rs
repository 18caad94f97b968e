//! A filter on one column of the grid, and the cleaning step or the condition that it stands for.

use crate::diagnostics::messages::{self, quoted};
use crate::diagnostics::{Error, Result};
use crate::nodes::kinds::clean::{Action, CellValue, Column, Step};
use crate::value::{Type, quote_text};

const MAX_VALUES_DESCRIBED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FilterTest {
    OneOf,
    NoneOf,
    Contains,
    Lacks,
    StartsWith,
    EndsWith,
    Above,
    AtLeast,
    Below,
    AtMost,
    Between,
    IsEmpty,
    IsNotEmpty,
}

impl FilterTest {
    /// The tests that suit a type, the most usual first.
    pub fn for_type(ty: &Type) -> Vec<Self> {
        let mut tests = Vec::new();
        if has_comparable_values(ty) {
            tests.extend([Self::OneOf, Self::NoneOf]);
        }
        if *ty == Type::String {
            tests.extend([Self::Contains, Self::Lacks, Self::StartsWith, Self::EndsWith]);
        } else if ty.is_number() || ty.is_datetime() {
            tests.extend([Self::Above, Self::AtLeast, Self::Below, Self::AtMost, Self::Between]);
        }
        tests.extend([Self::IsEmpty, Self::IsNotEmpty]);
        tests
    }

    pub fn label(self, ty: &Type) -> &'static str {
        match (self, ty.is_datetime()) {
            (Self::OneOf, _) => "is",
            (Self::NoneOf, _) => "is not",
            (Self::Contains, _) => "contains",
            (Self::Lacks, _) => "does not contain",
            (Self::StartsWith, _) => "starts with",
            (Self::EndsWith, _) => "ends with",
            (Self::Above, false) => "greater than",
            (Self::Above, true) => "after",
            (Self::AtLeast, false) => "at least",
            (Self::AtLeast, true) => "on or after",
            (Self::Below, false) => "less than",
            (Self::Below, true) => "before",
            (Self::AtMost, false) => "at most",
            (Self::AtMost, true) => "on or before",
            (Self::Between, _) => "between",
            (Self::IsEmpty, _) => "is empty",
            (Self::IsNotEmpty, _) => "is not empty",
        }
    }
}

/// Whether the values of a type can be ticked in a list and put in order.
pub fn has_comparable_values(ty: &Type) -> bool {
    !ty.is_nested() && *ty != Type::Binary
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnFilter {
    pub column: String,
    pub test: FilterTest,
    /// The ticked values of [`FilterTest::OneOf`] and [`FilterTest::NoneOf`].
    pub values: Vec<CellValue>,
    /// What the other tests compare with, as it was typed.
    pub operand: String,
    /// The upper end of [`FilterTest::Between`].
    pub upper: String,
}

/// What a filter is in a flow.
pub enum FlowForm {
    Step(Step),
    Condition(String),
}

impl ColumnFilter {
    pub fn new(column: &str, test: FilterTest, values: Vec<CellValue>) -> Self {
        Self { column: column.to_owned(), test, values, operand: String::new(), upper: String::new() }
    }

    /// Fails as unfinished while a value is missing, and otherwise if the filter does not suit the column's type.
    pub fn flow_form(&self, ty: &Type) -> Result<FlowForm> {
        if !FilterTest::for_type(ty).contains(&self.test) {
            return Err(Error::invalid(format!("this test does not suit a {}", ty.brief())));
        }
        let column = Column { name: self.column.clone(), ty: ty.clone() };
        let step = |action| Ok(FlowForm::Step(Step::new(action, [&self.column])));
        // Like the search, the tests on part of a text ignore case.
        let text_call = |function: &str| -> Result<String> {
            let part = quote_text(&required(&self.operand)?.to_lowercase());
            Ok(format!("{function}(lower({}), {part})", column.value()))
        };
        let condition = match self.test {
            FilterTest::OneOf | FilterTest::NoneOf if self.values.is_empty() => {
                return Err(Error::unfinished("tick a value"));
            }
            FilterTest::OneOf => return step(Action::KeepValues { values: self.values.clone() }),
            FilterTest::NoneOf => return step(Action::DropValues { values: self.values.clone() }),
            FilterTest::IsNotEmpty => return step(Action::RemoveEmptyRows),
            FilterTest::IsEmpty => column.is_empty(),
            FilterTest::Contains => format!("{} > 0", text_call("instr")?),
            FilterTest::Lacks => format!("(isNull({}) || {} == 0)", column.value(), text_call("instr")?),
            FilterTest::StartsWith => text_call("startsWith")?,
            FilterTest::EndsWith => text_call("endsWith")?,
            FilterTest::Above => comparison(&column, ">", &self.operand)?,
            FilterTest::AtLeast => comparison(&column, ">=", &self.operand)?,
            FilterTest::Below => comparison(&column, "<", &self.operand)?,
            FilterTest::AtMost => comparison(&column, "<=", &self.operand)?,
            FilterTest::Between => {
                format!("{} && {}", comparison(&column, ">=", &self.operand)?, comparison(&column, "<=", &self.upper)?)
            }
        };
        Ok(FlowForm::Condition(condition))
    }

    /// The test in words, without the column's name: `between 1 and 5`.
    pub fn description(&self, ty: &Type) -> String {
        let label = self.test.label(ty);
        let shown = |text: &str| if *ty == Type::String { quoted(text) } else { text.trim().to_owned() };
        match self.test {
            FilterTest::IsEmpty | FilterTest::IsNotEmpty => label.to_owned(),
            FilterTest::OneOf | FilterTest::NoneOf if self.values.len() > MAX_VALUES_DESCRIBED => {
                format!("{label} one of {}", messages::counted(self.values.len() as u64, "value"))
            }
            FilterTest::OneOf | FilterTest::NoneOf => {
                let values = self.values.iter().map(|value| value.as_deref().map_or_else(|| "null".into(), shown));
                format!("{label} {}", values.collect::<Vec<_>>().join(" or "))
            }
            FilterTest::Between => format!("{label} {} and {}", shown(&self.operand), shown(&self.upper)),
            _ => format!("{label} {}", shown(&self.operand)),
        }
    }
}

fn required(operand: &str) -> Result<&str> {
    if operand.is_empty() { Err(Error::unfinished("type a value")) } else { Ok(operand) }
}

/// Compares a column of numbers, dates or timestamps with a typed value.
fn comparison(column: &Column, operator: &str, operand: &str) -> Result<String> {
    let operand = required(operand.trim())?;
    let is_day = chrono::NaiveDate::parse_from_str(operand, "%Y-%m-%d").is_ok();
    // A day stands for all its hours, so that a range includes the whole of its last day.
    let (value, ty) = if column.ty == Type::Timestamp && is_day {
        (format!("toDate({})", column.value()), Type::Date)
    } else {
        (column.value(), column.ty.clone())
    };
    match (Column { name: column.name.clone(), ty }).literal(operand)? {
        Some(literal) => Ok(format!("{value} {operator} {literal}")),
        None => {
            let wanted = if column.ty.is_number() { "number" } else { "date" };
            Err(Error::invalid(format!("{} is not a {wanted}", quoted(operand)))
                .with_hint(format!("Write it like {}", example_value(&column.ty))))
        }
    }
}

/// How a value to compare with is written.
pub fn example_value(ty: &Type) -> &'static str {
    match ty {
        Type::Date => "2024-12-31",
        Type::Timestamp => "2024-12-31 or 2024-12-31 18:30:00",
        _ if ty.is_number() => "1234.5",
        _ => "Any text, in either case",
    }
}
