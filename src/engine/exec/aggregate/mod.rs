//! Grouped aggregation, as a parallel partitioned hash aggregate that spills.
//!
//! No state depends on the order in which rows arrive: sums are exact, and `first`, `last` and `collect` go by each row's
//! ordinal. So any thread may take any chunk, and the result is the same with any threads and memory. At the end the groups
//! are sorted by their first row.

mod accumulators;
mod double_sum;
mod groups;
mod measure;
mod packing;
mod partitioned;
mod selectors;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, new_null_array};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, SchemaRef};
use groups::{Contribution, Layout};
use measure::Measure;
use packing::PackedPlan;
use partitioned::PartitionedGroups;

use super::memory::MemoryPool;
use super::operators::project;
use super::sort::sort_by_columns;
use super::stream::BatchStream;
use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::expr::eval::EvalContext;
use crate::expr::{AggregateFunction, Expr, HiddenColumn};
use crate::plan::Aggregate;
use crate::value::key_table::KeyRuns;
use crate::value::{Type, arrays, cast, flat};

/// A column that stands in for the order of the rows.
const ORDINAL: HiddenColumn = HiddenColumn::Scratch("group ordinal");

/// The order in which the groups are given.
#[derive(Clone, Copy, PartialEq)]
pub enum GroupOrder {
    ByFirstRow,
    /// Those that share so many of their first keys are in one batch, and a column of ordinals tells their order. This is
    /// for an aggregate by those keys, which can then finish each batch by itself.
    Clustered(usize),
}

pub fn aggregate(
    input: BatchStream,
    plan: &Aggregate,
    order: GroupOrder,
    eval_context: EvalContext,
    pool: MemoryPool,
) -> Result<BatchStream> {
    let packed = PackedPlan::new(plan);
    let plan = &packed.plan;
    let stats = eval_context.stats.clone();
    let mut expressions = plan.keys.clone();
    for measure in &plan.measures {
        expressions.push((measure.name.clone(), measure.arg.clone().unwrap_or_else(|| Expr::boolean(true))));
    }
    let is_input_clustered = input.schema.index_of(&ORDINAL.name()).is_ok();
    if is_input_clustered {
        expressions.push((ORDINAL.name(), Expr::column(&ORDINAL.name(), &Type::Long)));
    }
    let input = project(input, expressions.iter(), eval_context)?;
    let no_rows = RecordBatch::new_empty(input.schema.clone());
    let aggregation = Arc::new(Aggregation::new(plan, &no_rows));
    let mut layout = Layout::new(aggregation.contribution(&no_rows, 0)?, aggregation.accumulators());
    if let GroupOrder::Clustered(keys) = order {
        layout.cluster_keys = Some(keys);
    }
    let schema = layout.groups().into_states()?.schema();

    let (this, for_groups) = (aggregation.clone(), pool.clone());
    let groups = if is_input_clustered {
        input.map(move |rows| {
            let mut groups = layout.groups();
            groups.add(&this.contribution(&rows, 0)?)?;
            groups.into_states()
        })?
    } else {
        input.deferred(Some(schema.clone()), async move |input| this.group(input, layout, schema, for_groups).await)
    };
    let first_row = plan.keys.len();
    let finish = move |states: &RecordBatch| packed.unpack(&aggregation.finish(states, &stats)?);
    match order {
        GroupOrder::ByFirstRow => {
            sort_by_columns(groups, &[(first_row, SortOptions::default())], pool).map(move |states| finish(&states))
        }
        GroupOrder::Clustered(_) => groups.map(move |states| {
            arrays::with_columns(&finish(&states)?, [(ORDINAL.name(), states.column(first_row).clone())])
        }),
    }
}

/// Converts between rows and states. The rows have the keys, each measure's argument and any ordinals. The states have
/// the flattened keys, the ordinal of the group's first row, and then each measure's states.
struct Aggregation {
    /// Each key's name and expression, and the type that it has in the input.
    keys: Vec<(String, Expr, DataType)>,
    measures: Vec<Measure>,
}

impl Aggregation {
    fn new(plan: &Aggregate, rows: &RecordBatch) -> Self {
        let mut types = rows.columns().iter().map(|column| column.data_type().clone());
        let keys = plan.keys.iter().zip(&mut types).map(|((name, key), ty)| (name.clone(), key.clone(), ty)).collect();
        Self { keys, measures: plan.measures.iter().zip(types).map(|(expr, ty)| Measure::new(expr, ty)).collect() }
    }

    fn accumulators(&self) -> Vec<accumulators::Kind> {
        let measures = self.measures.iter().flat_map(Measure::accumulators);
        std::iter::once(accumulators::Kind::Earliest).chain(measures).collect()
    }

    async fn group(
        self: Arc<Self>,
        input: BatchStream,
        layout: Layout,
        schema: SchemaRef,
        pool: MemoryPool,
    ) -> Result<BatchStream> {
        let threads = input.threads();
        let of_chunks = input.chunk_factory();
        let groups = Arc::new(PartitionedGroups::new(layout.clone(), pool.clone(), threads));
        if self.keys.is_empty() {
            // Without keys there is one group even if there are no rows.
            groups.add(&layout.without_values(KeyRuns::new(&[], 1)?))?;
        }
        // A distinct count first groups by the keys and its argument, so that it is partitioned and spills like any group.
        let no_rows = RecordBatch::new_empty(input.schema.clone());
        let mut distinct = Vec::new();
        for (index, measure) in self.measures.iter().enumerate() {
            if measure.expr.function == AggregateFunction::CountDistinct {
                let layout = Layout::new(self.distinct_pairs(&no_rows, index)?, Vec::new());
                distinct.push((index, Arc::new(PartitionedGroups::new(layout, pool.clone(), threads))));
            }
        }

        let (this, all, pairs) = (self.clone(), groups.clone(), distinct.clone());
        let add_rows = move |rows: RecordBatch, first_ordinal| {
            for (index, pairs) in &pairs {
                pairs.add(&this.distinct_pairs(&rows, *index)?)?;
            }
            all.add(&this.contribution(&rows, first_ordinal)?)
        };
        input.for_each(add_rows).await?;

        for (index, pairs) in distinct {
            let state = 1 + self.measures[..index].iter().flat_map(Measure::accumulators).count();
            let (groups, layout) = (groups.clone(), layout.clone());
            let count_pairs = move |pairs: RecordBatch, _| {
                let (values, keys) = pairs.columns().split_last().expect("a pair has a value");
                let mut counts = layout.without_values(KeyRuns::new(keys, values.len())?);
                counts.values[state] = measure::ones(values);
                groups.add(&counts)
            };
            of_chunks(pairs.schema()?, pairs.finish()?).for_each(count_pairs).await?;
        }
        Ok(of_chunks(schema, groups.finish()?))
    }

    fn contribution(&self, rows: &RecordBatch, first_ordinal: i64) -> Result<Contribution> {
        let (keys, arguments) = rows.columns().split_at(self.keys.len());
        let ordinals = match arguments.get(self.measures.len()) {
            Some(ordinals) => ordinals.as_primitive().clone(),
            None => Int64Array::from_iter_values(first_ordinal..first_ordinal + rows.num_rows() as i64),
        };
        let mut values: Vec<ArrayRef> = vec![Arc::new(ordinals.clone())];
        for (measure, argument) in self.measures.iter().zip(arguments) {
            if measure.expr.function == AggregateFunction::CountDistinct {
                values.push(new_null_array(&DataType::Int64, rows.num_rows()));
            } else {
                values
                    .extend(measure.prepare(argument, &ordinals).map_err(|error| error.prefixed(&measure.expr.name))?);
            }
        }
        Ok(Contribution { keys: KeyRuns::new(keys, rows.num_rows())?, values })
    }

    /// The keys with the argument of the measure at `index`, all as keys.
    fn distinct_pairs(&self, rows: &RecordBatch, index: usize) -> Result<Contribution> {
        let mut columns = rows.columns()[..self.keys.len()].to_vec();
        columns.push(rows.column(self.keys.len() + index).clone());
        Ok(Contribution { keys: KeyRuns::new(&columns, rows.num_rows())?, values: Vec::new() })
    }

    fn finish(&self, states: &RecordBatch, stats: &StatsCollector) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for ((name, key, data_type), column) in self.keys.iter().zip(states.columns()) {
            columns.push((name.clone(), cast::widen(&flat::restore(column, data_type)?, &key.ty)?));
        }
        let mut rest = &states.columns()[self.keys.len() + 1..];
        for measure in &self.measures {
            let name = &measure.expr.name;
            let own;
            (own, rest) = rest.split_at(measure.accumulators().len());
            columns.push((name.clone(), measure.finish(own, stats).map_err(|error| error.prefixed(name))?));
        }
        arrays::batch(columns, states.num_rows())
    }
}
