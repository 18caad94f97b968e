//! Reads the selected cells, to copy them or to add them up. It reads all of them, and not only the page in view.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal256Type, DecimalType, Float64Type, i256};
use indicatif::HumanCount;

use super::selection::Selection;
use super::table::Table;
use crate::app::analyzer::Analyzer;
use crate::compile::CompiledFlow;
use crate::diagnostics::{Error, Result, messages};
use crate::engine::{Control, Engine, Preview};
use crate::plan::RelationId;
use crate::value::cells::CellWriter;
use crate::value::formulas::FormulaGuard;
use crate::value::{Fields, Type};

/// Clipboards and spreadsheets stall on more than this.
const MAX_COPY_MEGABYTES: usize = 100;

pub struct SelectedCells {
    selection: Selection,
    columns: Fields,
    source: RowSource,
}

enum RowSource {
    /// The loaded page, which holds every selected row.
    Page(Preview),
    Engine {
        engine: Arc<Engine>,
        compiled: Arc<CompiledFlow>,
        relation: RelationId,
        search: String,
    },
}

/// Cells as tab-separated text.
pub struct Copied {
    pub text: String,
    pub rows: u64,
}

impl SelectedCells {
    /// Fails if some of the selected rows cannot be read at present.
    pub fn of(table: &Table, selection: &Selection, analyzer: &Analyzer) -> Result<Self> {
        let not_loaded = || Error::invalid("The selection goes past the rows that have been read so far");
        let page = table.rows().ok_or_else(not_loaded)?;
        let rows = selection.rows();
        let reaches_the_end = !page.has_more && !page.is_partial;
        let source = if page.start <= rows.start && (rows.end <= page.start + page.rows() || reaches_the_end) {
            RowSource::Page(page.clone())
        } else {
            let (compiled, relation) = table.source.clone().ok_or_else(not_loaded)?;
            if !compiled.is_exact
                || compiled.bound_plan().is_large_document(relation)
                || compiled.plan[relation].columns != page.columns
            {
                return Err(not_loaded());
            }
            RowSource::Engine { engine: analyzer.engine.clone(), compiled, relation, search: table.search.clone() }
        };
        Ok(Self { selection: selection.clone(), columns: page.columns.clone(), source })
    }

    /// Whether the cells are in memory, and so can be read within a frame.
    pub fn is_loaded(&self) -> bool {
        matches!(self.source, RowSource::Page(_))
    }

    fn selected_columns(&self) -> Vec<(&str, &Type)> {
        self.selection.columns().into_iter().filter_map(|index| self.columns.get_index(index)).collect()
    }

    /// Calls `visit` with the selected columns of each batch of selected rows.
    fn each_batch(&self, control: &Control, mut visit: impl FnMut(&[ArrayRef]) -> Result<()>) -> Result<()> {
        let rows = self.selection.rows();
        let columns = self.selection.columns();
        let mut visit_batch = |batch: &arrow::array::RecordBatch| {
            control.check()?;
            visit(batch.project(&columns)?.columns())
        };
        match &self.source {
            RowSource::Page(page) => page.slice(rows).iter().try_for_each(&mut visit_batch),
            RowSource::Engine { engine, compiled, relation, search } => {
                engine.each_batch_of_view(compiled, *relation, search, rows, control, visit_batch)
            }
        }
    }

    /// The cells as a spreadsheet pastes them, guarded so that no text becomes a formula there.
    pub fn copy(&self, has_headers: bool, control: &Control) -> Result<Copied> {
        let mut writer = CellWriter::new("\t", false);
        writer.formula_guard = FormulaGuard::default();
        let write = |arrays: &[ArrayRef], text: &mut Vec<u8>| {
            let columns: Vec<_> = arrays.iter().map(|array| writer.column(array)).collect();
            for row in 0..arrays[0].len() {
                writer.row(columns.iter().map(|column| (column, row)), text);
                text.push(b'\n');
            }
        };
        let mut text = Vec::new();
        if has_headers {
            let mut names: Vec<ArrayRef> = Vec::new();
            for (name, _) in self.selected_columns() {
                names.push(Arc::new(StringViewArray::from(vec![name])));
            }
            write(&names, &mut text);
        }
        let mut rows = 0;
        self.each_batch(control, |arrays| {
            write(arrays, &mut text);
            rows += arrays[0].len() as u64;
            if text.len() > MAX_COPY_MEGABYTES * 1_000_000 {
                let advice = "Write them with a sink";
                return Err(Error::invalid(format!("These cells are more than {MAX_COPY_MEGABYTES} MB. {advice}")));
            }
            Ok(())
        })?;
        text.pop();
        Ok(Copied { text: String::from_utf8_lossy(&text).into_owned(), rows })
    }

    /// Says how many cells there are, how many are null, and the sum of those that are numbers.
    pub fn totals(&self, control: &Control) -> Result<String> {
        let types: Vec<&Type> = self.selected_columns().into_iter().map(|(_, ty)| ty).collect();
        let mut sum = Sum::new(&types);
        let mut cells = 0;
        let mut nulls = 0;
        self.each_batch(control, |arrays| {
            for (array, ty) in arrays.iter().zip(&types) {
                cells += array.len() as u64;
                nulls += array.logical_null_count() as u64;
                if ty.is_number() {
                    sum.add(array)?;
                }
            }
            Ok(())
        })?;
        let mut parts = vec![messages::counted(cells, "cell")];
        if nulls > 0 {
            parts.push(format!("{} null", HumanCount(nulls)));
        }
        if types.iter().any(|ty| ty.is_number()) {
            parts.push(format!("sum {}", sum.text()));
        }
        Ok(parts.join(", "))
    }
}

/// A sum is exact unless a floating-point column takes part in it.
enum Sum {
    Exact {
        units: i256,
        scale: i8,
    },
    /// `error` is what rounding has lost so far, as in Neumaier's compensated summation.
    Floating {
        total: f64,
        error: f64,
    },
}

impl Sum {
    fn new(types: &[&Type]) -> Self {
        if types.iter().any(|ty| ty.is_floating()) {
            return Self::Floating { total: 0.0, error: 0.0 };
        }
        Self::Exact { units: i256::ZERO, scale: types.iter().map(|ty| ty.scale()).max().unwrap_or(0) as i8 }
    }

    fn add(&mut self, numbers: &ArrayRef) -> Result<()> {
        match self {
            Self::Exact { units, scale } => {
                let decimals = cast(numbers, &DataType::Decimal256(Decimal256Type::MAX_PRECISION, *scale))?;
                for value in decimals.as_primitive::<Decimal256Type>().iter().flatten() {
                    *units = units.checked_add(value).ok_or_else(|| Error::invalid("The sum is too large"))?;
                }
            }
            Self::Floating { total, error } => {
                for value in cast(numbers, &DataType::Float64)?.as_primitive::<Float64Type>().iter().flatten() {
                    let next = *total + value;
                    *error += if total.abs() >= value.abs() { *total - next + value } else { value - next + *total };
                    *total = next;
                }
            }
        }
        Ok(())
    }

    fn text(&self) -> String {
        match *self {
            Self::Exact { units, scale } => Decimal256Type::format_decimal(units, Decimal256Type::MAX_PRECISION, scale),
            Self::Floating { total, .. } if !total.is_finite() => total.to_string(),
            // Like a spreadsheet, this shows 15 digits, so that 0.1 and 0.2 give 0.3.
            Self::Floating { total, error } => format!("{:.14e}", total + error).parse().unwrap_or(total).to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int64Array};

    use super::*;

    fn sum_of(ty: Type, numbers: ArrayRef) -> String {
        let mut sum = Sum::new(&[&ty]);
        sum.add(&numbers).unwrap();
        sum.text()
    }

    #[test]
    fn integers_are_summed_exactly_and_doubles_to_15_digits() {
        let integers = Int64Array::from(vec![Some(i64::MAX), None, Some(i64::MAX)]);
        assert_eq!(sum_of(Type::Long, Arc::new(integers)), "18446744073709551614");
        assert_eq!(sum_of(Type::Double, Arc::new(Float64Array::from(vec![0.1, 1e20, 0.2, -1e20]))), "0.3");
    }
}
