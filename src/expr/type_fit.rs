//! Counts how many texts each common type and pattern can read, by the same cast that a run would use.

use std::hash::BuildHasher;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use indexmap::IndexMap;

use super::Expr;
use super::eval::{CompiledExpr, EvalContext, ExprCompiler};
use super::functions::cast_or_null;
use super::syntax::parser;
use crate::diagnostics::Result;
use crate::value::Type;
use crate::value::print::Printer;

/// Each candidate's label, and its type with any pattern and locale. Among equals the earlier one is listed first.
const CANDIDATES: &[(&str, &str)] = &[
    ("Whole number", "long"),
    ("Whole number, like 1,234", "long '#,##0'"),
    ("Whole number, like 1.234", "long '#,##0' 'de'"),
    ("Amount", "decimal(18,2)"),
    ("Amount, like 1,234.50", "decimal(18,2) '#,##0.00'"),
    ("Amount, like 1.234,50", "decimal(18,2) '#,##0.00' 'de'"),
    ("Amount, like $1,234.50", "decimal(18,2) '$#,##0.00'"),
    ("Amount, like £1,234.50", "decimal(18,2) '£#,##0.00'"),
    ("Amount, like €1,234.50", "decimal(18,2) '€#,##0.00'"),
    ("Amount, like 1.234,50 €", "decimal(18,2) '#,##0.00 €' 'de'"),
    ("Percentage, like 12.5%", "decimal(18,6) '#,##0.####%'"),
    ("Floating-point number", "double"),
    ("True or false", "boolean"),
    ("Date, like 2024-12-31", "date"),
    ("Date, day first: 31/12/2024", "date 'd/M/yyyy'"),
    ("Date, month first: 12/31/2024", "date 'M/d/yyyy'"),
    ("Date, day first: 31/12/24", "date 'd/M/yy'"),
    ("Date, month first: 12/31/24", "date 'M/d/yy'"),
    ("Date, day first: 31-12-2024", "date 'd-M-yyyy'"),
    ("Date, month first: 12-31-2024", "date 'M-d-yyyy'"),
    ("Date, like 31.12.2024", "date 'd.M.yyyy'"),
    ("Date, like 2024/12/31", "date 'yyyy/M/d'"),
    ("Date, like 31 Dec 2024", "date 'd MMM yyyy'"),
    ("Date, like 31-Dec-2024", "date 'd-MMM-yyyy'"),
    ("Date, like 31 December 2024", "date 'd MMMM yyyy'"),
    ("Date, like Dec 31, 2024", "date 'MMM d, yyyy'"),
    ("Date, like December 31, 2024", "date 'MMMM d, yyyy'"),
    ("Date and time, like 2024-12-31 23:59:00", "timestamp"),
    ("Date and time, day first: 31/12/2024 23:59", "timestamp 'd/M/yyyy H:mm'"),
    ("Date and time, month first: 12/31/2024 23:59", "timestamp 'M/d/yyyy H:mm'"),
    ("Date and time, day first: 31/12/24 23:59", "timestamp 'd/M/yy H:mm'"),
    ("Date and time, month first: 12/31/24 23:59", "timestamp 'M/d/yy H:mm'"),
    ("Date and time, day first: 31/12/2024 23:59:00", "timestamp 'd/M/yyyy H:mm:ss'"),
    ("Date and time, month first: 12/31/2024 23:59:00", "timestamp 'M/d/yyyy H:mm:ss'"),
    ("Date and time, like 31.12.2024 23:59", "timestamp 'd.M.yyyy H:mm'"),
    ("Text", "string"),
];

const MAX_MISFITS: usize = 3;
const COLUMN: &str = "value";

/// How well one candidate reads the values.
#[derive(Clone, Debug)]
pub struct TypeFit {
    pub label: &'static str,
    pub to: &'static str,
    pub fits: u64,
    /// The first value that fits, and what it becomes.
    pub example: Option<(String, String)>,
    /// The first few values that do not fit.
    pub misfits: Vec<String>,
    /// The results' hashes, added up. Candidates that read the values alike have the same.
    checksum: u64,
}

/// The candidates that fit any value, the best first.
#[derive(Clone, Debug)]
pub struct TypeFits {
    /// How many values there are. Nulls and blank texts are left out, since every type takes them as null.
    pub values: u64,
    pub fits: Vec<TypeFit>,
}

pub struct TypeFitCounter {
    values: u64,
    candidates: Vec<TypeFit>,
}

impl Default for TypeFitCounter {
    fn default() -> Self {
        let candidate = |&(label, to)| TypeFit { label, to, fits: 0, example: None, misfits: vec![], checksum: 0 };
        Self { values: 0, candidates: CANDIDATES.iter().map(candidate).collect() }
    }
}

impl TypeFitCounter {
    /// Adds values of the type `ty`. Each distinct one is cast only once.
    pub fn add(&mut self, array: &ArrayRef, ty: &Type) -> Result<()> {
        let printer = Printer::new(array);
        let mut distinct: IndexMap<String, (u64, u64)> = IndexMap::new();
        for row in 0..array.len() {
            if let Some(text) = printer.to_text(row)
                && !text.trim().is_empty()
            {
                let (_, count) = distinct.entry(text).or_insert((row as u64, 0));
                *count += 1;
                self.values += 1;
            }
        }
        let first_rows = UInt64Array::from_iter_values(distinct.values().map(|(row, _)| *row));
        let batch = RecordBatch::try_from_iter([(COLUMN, arrow::compute::take(array, &first_rows, None)?)])?;
        for candidate in &mut self.candidates {
            // A pattern reads text only, and not every type can be cast to every other.
            let Ok(Some(cast)) = compile_cast(candidate.to, ty, &batch) else { continue };
            let results = cast.evaluate(&batch)?;
            let results = Printer::new(&results);
            for (row, (text, (_, count))) in distinct.iter().enumerate() {
                candidate.add(text, results.to_text(row), *count);
            }
        }
        Ok(())
    }

    /// Leaves out a candidate that gives the same results as an earlier one of its type.
    pub fn finish(self) -> TypeFits {
        let mut fits: Vec<TypeFit> = Vec::new();
        for candidate in self.candidates {
            let is_same =
                |other: &TypeFit| other.checksum == candidate.checksum && other.type_name() == candidate.type_name();
            if candidate.fits > 0 && !fits.iter().any(is_same) {
                fits.push(candidate);
            }
        }
        // Text takes anything, which says nothing about the values.
        fits.sort_by_key(|fit| (fit.to == Type::String.name(), std::cmp::Reverse(fit.fits)));
        TypeFits { values: self.values, fits }
    }
}

impl TypeFits {
    /// Whether the two best patterns give one type and fit as many values, but read them differently.
    pub fn is_ambiguous(&self) -> bool {
        matches!(&self.fits[..], [best, next, ..] if best.fits == next.fits && best.type_name() == next.type_name())
    }
}

impl TypeFit {
    fn type_name(&self) -> &'static str {
        self.to.split_once(' ').map_or(self.to, |(name, _)| name)
    }

    fn add(&mut self, text: &str, result: Option<String>, count: u64) {
        if let Some(result) = result {
            self.fits += count;
            let hash = foldhash::quality::FixedState::default().hash_one((text, &result));
            self.checksum = self.checksum.wrapping_add(hash);
            self.example.get_or_insert_with(|| (text.to_owned(), result));
        } else if self.misfits.len() < MAX_MISFITS && !self.misfits.iter().any(|misfit| misfit == text) {
            self.misfits.push(text.to_owned());
        }
    }
}

fn compile_cast(to: &str, from: &Type, batch: &RecordBatch) -> Result<Option<CompiledExpr>> {
    let (_, ty, format) = parser::formatted_declaration(&format!("{COLUMN} as {to}"))?;
    if *from != Type::String && !format.is_empty() {
        return Ok(None);
    }
    let cast = cast_or_null(Expr::column(COLUMN, from), &ty, &format)?;
    ExprCompiler::new(batch.schema(), EvalContext::default()).compile(&cast).map(Some)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::StringViewArray;

    use super::*;

    fn counted(values: &[&str]) -> TypeFitCounter {
        let mut counter = TypeFitCounter::default();
        counter.add(&(Arc::new(StringViewArray::from(values.to_vec())) as ArrayRef), &Type::String).unwrap();
        counter
    }

    #[test]
    fn every_candidate_reads_the_example_in_its_label() {
        let mut unread = Vec::new();
        for (index, (label, _)) in CANDIDATES.iter().enumerate() {
            if let Some((_, example)) = label.split_once("like ").or(label.split_once("first: "))
                && counted(&[example]).candidates[index].fits == 0
            {
                unread.push(*label);
            }
        }
        assert_eq!(unread, [""; 0]);
    }

    #[test]
    fn both_orders_of_day_and_month_are_offered_with_their_counts() {
        let found = counted(&["01/02/2024", "01/02/2024", "13/02/2024", " "]).finish();
        let counts: Vec<_> = found.fits.iter().map(|fit| (fit.to, fit.fits)).collect();
        assert_eq!(counts, [("date 'd/M/yyyy'", 3), ("date 'M/d/yyyy'", 2), ("string", 3)]);
        assert_eq!(found.fits[1].misfits, ["13/02/2024"]);
        assert!(!found.is_ambiguous() && counted(&["01/02/2024"]).finish().is_ambiguous());
    }
}
