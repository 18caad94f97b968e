//! Runs the engine's Aggregate operator on a chart's rows, to find its categories and then its points.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use foldhash::HashMap;
use futures::TryStreamExt;

use super::buckets::Buckets;
use super::rows::{ChartRows, positions};
use super::spec::{CategoryOrder, Measure};
use super::{OTHER, Point};
use crate::diagnostics::{Result, messages};
use crate::engine::exec::stream::{BatchStream, Stream};
use crate::expr::{AggregateFunction, Expr};
use crate::plan::{Aggregate, AggregateExpr};
use crate::value::{MAX_PRECISION, Type, arrays};

const MAX_LABEL_CHARS: usize = 200;

/// The values of a column that are shown one by one.
#[derive(Clone, Default)]
pub struct Categories {
    /// `None` is the null value.
    values: Vec<Option<String>>,
    /// How many more values there are, which share one last category.
    pub others: u64,
}

/// How a column's values become the key of a group.
#[derive(Clone)]
pub enum Key {
    Category(Categories),
    Bucket(Buckets),
    Exact,
}

struct Candidate {
    value: Option<String>,
    height: f64,
    first_seen: u64,
}

impl Categories {
    pub fn labels(&self) -> Vec<String> {
        let label = |value: &Option<String>| match value.as_deref() {
            None => "(null)".into(),
            Some("") => "(empty)".into(),
            Some(text) if text.trim() != text => messages::quoted(text),
            Some(text) => messages::one_line(text, MAX_LABEL_CHARS),
        };
        let mut labels: Vec<String> = self.values.iter().map(label).collect();
        if self.others > 0 {
            let is_taken = labels.iter().any(|label| label == OTHER);
            labels.push(if is_taken { format!("{OTHER} (combined)") } else { OTHER.into() });
        }
        labels
    }
}

impl Key {
    fn of(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let keys: Float64Array = match self {
            Self::Category(Categories { values: shown, .. }) => {
                let indexes: HashMap<_, _> = shown.iter().map(Option::as_deref).zip(0..).collect();
                let index = |value: Option<&str>| indexes.get(&value).copied().unwrap_or(shown.len()) as f64;
                Float64Array::from_iter_values(values.as_string_view().iter().map(index))
            }
            Self::Bucket(buckets) => positions(values)?.unary(|value| buckets.start(value)),
            Self::Exact => positions(values)?,
        };
        Ok(Arc::new(keys))
    }
}

/// Each group's number of rows and its height.
fn heights(groups: &RecordBatch, measure: Measure) -> Result<Vec<(u64, f64)>> {
    let counts = groups["rows"].as_primitive::<Int64Type>().values();
    let values = positions(&groups[if measure == Measure::Count { "rows" } else { "value" }])?;
    let height = |(rows, value): (&i64, &f64)| {
        (*rows as u64, if measure == Measure::Average { value / *rows as f64 } else { *value })
    };
    Ok(counts.iter().zip(values.values()).map(height).collect())
}

impl ChartRows<'_> {
    /// The groups in order of first appearance, each with its keys, its `rows` and the `value` of its measure.
    fn grouped(&self, input: BatchStream, keys: &[&str], ty: &Type, measure: Measure) -> Result<Stream<RecordBatch>> {
        let keys = keys.iter().map(|name| ((*name).to_owned(), Expr::column(name, ty))).collect();
        let mut measures =
            vec![AggregateExpr { name: "rows".into(), function: AggregateFunction::Count, arg: None, ty: Type::Long }];
        let function = match measure {
            Measure::Count => None,
            Measure::Sum | Measure::Average => Some(AggregateFunction::Sum),
            Measure::Minimum => Some(AggregateFunction::Min),
            Measure::Maximum => Some(AggregateFunction::Max),
        };
        if let (Some(function), Some(y)) = (function, &self.types.y) {
            let is_exact_sum = function == AggregateFunction::Sum && y.is_exact();
            let ty = if is_exact_sum { Type::Decimal(MAX_PRECISION, y.scale()) } else { y.clone() };
            measures.push(AggregateExpr { name: "value".into(), function, arg: Some(Expr::column("y", y)), ty });
        }
        Ok(self.engine.aggregate(input, &Aggregate { keys, measures })?.batches())
    }

    /// The `limit` values of a column whose measures are furthest from zero.
    pub async fn categories(
        &self,
        column: &str,
        measure: Measure,
        order: CategoryOrder,
        limit: usize,
    ) -> Result<Categories> {
        let mut groups = self.grouped(self.stream()?, &[column], &Type::String, measure)?;
        let mut best: Vec<Candidate> = Vec::new();
        let mut seen = 0;
        while let Some(batch) = groups.try_next().await? {
            for (value, (_, height)) in batch[column].as_string_view().iter().zip(heights(&batch, measure)?) {
                let rank = best.partition_point(|other| other.height.abs() >= height.abs());
                if rank < limit {
                    best.insert(rank, Candidate { value: value.map(str::to_owned), height, first_seen: seen });
                    best.truncate(limit);
                }
                seen += 1;
            }
        }
        match order {
            CategoryOrder::LargestFirst => best.sort_by(|a, b| b.height.total_cmp(&a.height)),
            CategoryOrder::AsInRows => best.sort_by_key(|candidate| candidate.first_seen),
            CategoryOrder::ByLabel => {
                let number =
                    |it: &Candidate| it.value.as_deref().and_then(|text| text.parse().ok()).unwrap_or(f64::INFINITY);
                let text = |it: &Candidate| (it.value.is_none(), it.value.as_deref().map(str::to_lowercase));
                best.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| text(a).cmp(&text(b))));
            }
        }
        Ok(Categories { others: seen - best.len() as u64, values: best.into_iter().map(|it| it.value).collect() })
    }

    /// Groups the rows by these columns, and calls `visit` with each group's series and point. Where `y` is a key, it is
    /// the point's height.
    pub async fn each_point(
        &self,
        keys: Vec<(&'static str, Key)>,
        measure: Measure,
        mut visit: impl FnMut(usize, Point),
    ) -> Result<()> {
        let names: Vec<&str> = keys.iter().map(|(name, _)| *name).collect();
        let keyed = self.stream()?.map(move |batch| {
            let keys = keys.iter().map(|(name, key)| Ok(((*name).to_owned(), key.of(&batch[*name])?)));
            arrays::with_columns(&batch, keys.collect::<Result<Vec<_>>>()?)
        })?;
        let mut groups = self.grouped(keyed, &names, &Type::Double, measure)?;
        while let Some(batch) = groups.try_next().await? {
            let x = positions(&batch["x"])?;
            let y = batch.column_by_name("y").map(positions).transpose()?;
            let series = batch.column_by_name("series").map(positions).transpose()?;
            for (row, (rows, height)) in heights(&batch, measure)?.into_iter().enumerate() {
                let point = Point { x: x.value(row), y: y.as_ref().map_or(height, |y| y.value(row)), rows };
                visit(series.as_ref().map_or(0, |series| series.value(row) as usize), point);
            }
        }
        Ok(())
    }
}
