//! Reads the two or three columns that a chart needs, and sets apart the rows that cannot be drawn.
//!
//! The columns are kept in the preview cache, so that another aggregate or period reads no file again.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Float64Type};
use futures::TryStreamExt;

use super::buckets::Buckets;
use super::spec::{ChartSpec, Period};
use crate::compile::CompiledFlow;
use crate::diagnostics::{Error, Result};
use crate::engine::exec::Query;
use crate::engine::exec::stream::BatchStream;
use crate::engine::preview::cache::Priority;
use crate::engine::{Control, Engine, ScanMode};
use crate::expr::Expr;
use crate::nodes::BoundPlan;
use crate::plan::optimize::Root;
use crate::plan::{NodeId, Operator, Plan, PlanBuilder, RelationId};
use crate::value::print::Printer;
use crate::value::{Type, arrays, cast::widen};

const MICROS_PER_DAY: f64 = 86_400e6;
/// The calendar reaches about this many days to each side of 1970. Databases write infinite dates beyond that.
const MAX_DAYS: f64 = 95e6;

/// Why a value has no position on an axis, in the order of [`Extent::unplaced`].
pub const UNPLACED_CAUSES: [&str; 3] = ["null", "NaN", "infinite"];

/// A plan that ends in the chart's columns, which are named `x`, `y` and `series`.
pub struct ChartInput<'a> {
    compiled: &'a CompiledFlow,
    plan: Plan,
    pub relation: RelationId,
    pub types: InputTypes,
}

#[derive(Clone)]
pub struct InputTypes {
    pub x: Type,
    pub has_categories: bool,
    /// The type in which `y` is aggregated.
    pub y: Option<Type>,
}

/// What one pass over the rows has shown.
#[derive(Default)]
pub struct Survey {
    pub rows: u64,
    pub drawn_rows: u64,
    pub x: Extent,
    pub y: Extent,
    /// Some date does not start a month.
    pub has_days: bool,
    /// Some date does not start a year.
    pub has_months: bool,
}

#[derive(Default)]
pub struct Extent {
    range: Option<(f64, f64)>,
    /// How many rows were left out for each of [`UNPLACED_CAUSES`].
    pub unplaced: [u64; 3],
}

impl Extent {
    pub fn range(&self) -> (f64, f64) {
        self.range.unwrap_or_default()
    }

    fn include(&mut self, (low, high): (f64, f64)) {
        self.range = Some(self.range.map_or((low, high), |(min, max)| (min.min(low), max.max(high))));
    }

    fn merge(&mut self, other: &Self) {
        if let Some(range) = other.range {
            self.include(range);
        }
        for (count, more) in self.unplaced.iter_mut().zip(other.unplaced) {
            *count += more;
        }
    }

    /// Whether a row's value has a position. If it has none, it is counted.
    fn places(&mut self, values: Option<&Float64Array>, row: usize) -> bool {
        let Some(values) = values else { return true };
        let cause = match values.value(row) {
            _ if values.is_null(row) => 0,
            value if value.is_nan() => 1,
            value if value.is_infinite() => 2,
            _ => return true,
        };
        self.unplaced[cause] += 1;
        false
    }
}

impl Survey {
    fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.drawn_rows += other.drawn_rows;
        self.x.merge(&other.x);
        self.y.merge(&other.y);
        self.has_days |= other.has_days;
        self.has_months |= other.has_months;
    }
}

impl<'a> ChartInput<'a> {
    pub fn new(compiled: &'a CompiledFlow, input: RelationId, spec: &ChartSpec) -> Result<Self> {
        let inputs = spec.inputs(&compiled.plan[input].columns)?;
        let x = inputs[0].2.clone();
        let y = inputs.iter().find(|(role, ..)| *role == "y").map(|(.., ty)| match ty {
            Type::Decimal(..) => (*ty).clone(),
            _ if ty.is_integral() => Type::Long,
            _ => Type::Double,
        });
        let values = inputs.iter().map(|(role, name, ty)| ((*role).to_owned(), Expr::column(name, ty))).collect();
        let columns = inputs.iter().map(|(role, _, ty)| ((*role).to_owned(), (*ty).clone())).collect();
        let mut plan = PlanBuilder::from(compiled.plan.clone());
        let node = NodeId::new(Some(&compiled.plan[input].node), "chart");
        let relation = plan.add(&node, Operator::Project(values), vec![input], columns);
        let types = InputTypes { has_categories: spec.has_categories(&x), x, y };
        Ok(Self { compiled, plan: plan.finish(), relation, types })
    }

    pub fn bound_plan(&self) -> BoundPlan<'_> {
        BoundPlan { plan: &self.plan, sources: &self.compiled.sources }
    }
}

/// The positions of numbers or dates on an axis.
pub fn positions(values: &ArrayRef) -> Result<Float64Array> {
    let doubles =
        |values: ArrayRef| Ok::<_, Error>(cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().clone());
    let in_calendar = |days: f64| if days.abs() > MAX_DAYS { f64::INFINITY } else { days };
    Ok(match values.data_type() {
        DataType::Date32 => doubles(cast(values, &DataType::Int32)?)?.unary(in_calendar),
        DataType::Timestamp(..) => {
            doubles(cast(values, &DataType::Int64)?)?.unary(|micros| in_calendar(micros / MICROS_PER_DAY))
        }
        DataType::Float32 => doubles(widen(values, &Type::Double)?)?,
        _ => doubles(values.clone())?,
    })
}

fn labels(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Utf8View | DataType::Null => widen(values, &Type::String),
        _ => Ok(Printer::map(values, |printer, row, text| printer.text(row, text))),
    }
}

/// The rows that can be drawn, with `x` as labels or positions and `series` as labels, and the survey of all of them.
fn prepare(batch: &RecordBatch, types: &InputTypes) -> Result<(RecordBatch, Survey)> {
    let mut columns = Vec::new();
    let mut x = None;
    let mut y = None;
    if types.has_categories {
        columns.push(("x".to_owned(), labels(&batch["x"])?));
    } else {
        columns.push(("x".to_owned(), Arc::new(x.insert(positions(&batch["x"])?).clone()) as ArrayRef));
    }
    if let Some(ty) = &types.y {
        let values = widen(&batch["y"], ty)?;
        y = Some(positions(&values)?);
        columns.push(("y".to_owned(), values));
    }
    if let Some(series) = batch.column_by_name("series") {
        columns.push(("series".to_owned(), labels(series)?));
    }

    let mut survey = Survey { rows: batch.num_rows() as u64, ..Survey::default() };
    let mut is_drawn = vec![false; batch.num_rows()];
    for (row, is_drawn) in is_drawn.iter_mut().enumerate() {
        if !survey.x.places(x.as_ref(), row) || !survey.y.places(y.as_ref(), row) {
            continue;
        }
        *is_drawn = true;
        survey.drawn_rows += 1;
        if let Some(y) = &y {
            survey.y.include((y.value(row), y.value(row)));
        }
        let Some(x) = x.as_ref().map(|x| x.value(row)) else { continue };
        survey.x.include((x, x));
        if types.x.is_datetime() && !survey.has_days {
            survey.has_days = Buckets::Periods(Period::Month).start(x) != x;
            survey.has_months |= Buckets::Periods(Period::Year).start(x) != x;
        }
    }
    Ok((filter_record_batch(&arrays::batch(columns, batch.num_rows())?, &BooleanArray::from(is_drawn))?, survey))
}

/// The rows that a chart draws, which can be read several times.
pub struct ChartRows<'a> {
    pub engine: &'a Engine,
    pub types: &'a InputTypes,
    pub survey: Survey,
    query: &'a Query<'a>,
    control: &'a Control,
    /// The rows, unless they take too much memory and have to be computed again for each pass.
    held: Option<Vec<RecordBatch>>,
}

impl<'a> ChartRows<'a> {
    /// Makes the first pass over the rows. This must be called inside the engine's runtime.
    pub async fn read(
        engine: &'a Engine,
        input: &'a ChartInput<'a>,
        query: &'a Query<'a>,
        control: &'a Control,
    ) -> Result<Self> {
        let stream = engine.execute(query, control)?.streams.remove(0);
        let is_random = query.subplan.computed().any(|(_, relation)| relation.is_volatile());
        let mut draft = None;
        if engine.previews.is_enabled() && query.mode == ScanMode::Full && !is_random {
            let fingerprint = input.plan.fingerprint(input.relation);
            draft = Some(engine.previews.draft(fingerprint, stream.schema.clone(), Priority::Viewed));
        }
        let types = input.types.clone();
        let mut batches = stream.compute(move |batch| Ok((prepare(&batch, &types)?, batch)));
        let mut survey = Survey::default();
        let mut held = Some(Vec::new());
        let mut held_bytes = 0;
        while let Some(((prepared, part), batch)) = batches.try_next().await? {
            survey.merge(&part);
            draft = draft.and_then(|draft| draft.with_batch(batch));
            held_bytes += prepared.get_array_memory_size();
            held.take_if(|_| held_bytes > engine.memory() / 4);
            if let Some(held) = &mut held {
                held.push(prepared);
            }
        }
        if let Some(draft) = draft {
            draft.finish();
        }
        // A second pass would draw other values than the first has seen.
        if is_random && held.is_none() {
            return Err(Error::out_of_memory().prefixed("a chart of random values must hold them in memory"));
        }
        Ok(Self { engine, types: &input.types, survey, query, control, held })
    }

    pub fn stream(&self) -> Result<BatchStream> {
        if let Some(held @ [first, ..]) = self.held.as_deref() {
            return Ok(BatchStream::of_batches(
                first.schema(),
                held.to_vec(),
                self.engine.options.threads,
                self.control,
            ));
        }
        let types = self.types.clone();
        self.engine
            .execute(self.query, self.control)?
            .streams
            .remove(0)
            .map(move |batch| Ok(prepare(&batch, &types)?.0))
    }
}

impl Engine {
    /// The query for a chart's columns, which starts from the nearest cached rows.
    pub(super) fn chart_query<'a>(&self, input: &'a ChartInput, mode: ScanMode) -> Query<'a> {
        self.cached_query(input.bound_plan(), vec![Root::rows(input.relation)], mode)
    }
}
