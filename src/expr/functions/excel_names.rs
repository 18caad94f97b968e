//! What Excel calls the things that functions and nodes do here. Expressions do not accept these names, since the
//! arguments often differ. They only lead a search or an error's hint to the right place.

use super::{Func, Function};

/// Each function with the names of the Excel functions that do its job.
const FUNCTIONS: &[(Func, &str)] = &[
    (Func::InitCap, "PROPER"),
    (Func::Length, "LEN"),
    (Func::ToString, "TEXT FIXED DOLLAR"),
    (Func::Concat, "CONCATENATE"),
    (Func::ConcatWS, "TEXTJOIN"),
    (Func::Substring, "MID"),
    (Func::Replace, "SUBSTITUTE"),
    (Func::Locate, "FIND SEARCH"),
    (Func::Split, "TEXTSPLIT"),
    (Func::SubstringIndex, "TEXTBEFORE TEXTAFTER"),
    (Func::RegexMatch, "REGEXTEST"),
    (Func::Equals, "EXACT"),
    (Func::Ascii, "CODE"),
    (Func::Iif, "IF"),
    (Func::Case, "IFS SWITCH"),
    (Func::Coalesce, "IFERROR IFNA"),
    (Func::IsNull, "ISBLANK ISNA"),
    (Func::IsDouble, "ISNUMBER"),
    (Func::ToDecimal, "VALUE NUMBERVALUE"),
    (Func::ToDate, "DATE DATEVALUE"),
    (Func::Floor, "INT"),
    (Func::Ceil, "CEILING"),
    (Func::Log, "LN"),
    (Func::Factorial, "FACT"),
    (Func::Random, "RAND RANDBETWEEN"),
    (Func::Greatest, "MAX"),
    (Func::Least, "MIN"),
    (Func::CurrentDate, "TODAY"),
    (Func::CurrentTimestamp, "NOW"),
    (Func::DayOfMonth, "DAY"),
    (Func::DayOfWeek, "WEEKDAY"),
    (Func::WeekOfYear, "WEEKNUM ISOWEEKNUM"),
    (Func::LastDayOfMonth, "EOMONTH"),
    (Func::AddMonths, "EDATE"),
    (Func::MonthsBetween, "DATEDIF"),
    (Func::At, "INDEX CHOOSE"),
    (Func::Distinct, "UNIQUE"),
    (Func::Lookup, "VLOOKUP XLOOKUP HLOOKUP"),
    (Func::Count, "COUNTA"),
    (Func::CountIf, "COUNTIFS COUNTBLANK"),
    (Func::SumIf, "SUMIFS"),
    (Func::Avg, "AVERAGE"),
    (Func::AvgIf, "AVERAGEIF AVERAGEIFS"),
    (Func::MinIf, "MINIFS"),
    (Func::MaxIf, "MAXIFS"),
    (Func::StddevSample, "STDEV"),
    (Func::StddevPopulation, "STDEVP"),
    (Func::VarianceSample, "VAR"),
    (Func::VariancePopulation, "VARP"),
    (Func::RowNumber, "ROW"),
];

impl Function {
    /// The Excel functions that do this one's job under another name.
    pub fn excel_names(&self) -> impl Iterator<Item = &'static str> {
        let id = self.id;
        FUNCTIONS.iter().filter(move |(own, _)| *own == id).flat_map(|(_, names)| names.split(' '))
    }

    /// Advice for someone who comes from Excel, where the function is not the easiest way to do the job.
    pub fn excel_advice(&self) -> Option<&'static str> {
        (self.id == Func::Lookup).then_some("A Lookup node adds the columns of a matching row without an expression")
    }
}

/// The hint for an unknown function that has the name of one of Excel's.
pub(super) fn hint(name: &str) -> Option<String> {
    let is_meant = |function: &&Function| function.excel_names().any(|own| own.eq_ignore_ascii_case(name));
    let function = super::all().iter().find(is_meant)?;
    let advice = function.excel_advice().map(|advice| format!(". {advice}")).unwrap_or_default();
    Some(format!("Did you mean \"{}\"? It does the job of Excel's {}{advice}", function.name, name.to_uppercase()))
}
