//! Turns a plan into streams of Arrow batches. Nothing runs until a stream is read.

mod aggregate;
mod cache;
pub(super) mod call;
mod join;
mod memory;
mod operators;
mod sort;
pub(super) mod spill;
pub(super) mod stream;
mod table;
mod unnest;
pub mod watermark;
mod window;
mod workers;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use aggregate::GroupOrder;
pub(super) use memory::MemoryPool;
use stream::BatchStream;

use super::preview::cache::CachedRows;
use super::source::scan::ScanRequest;
use super::source::verify::Verifiers;
use super::{Control, Engine, Phase, Report, ScanMode};
use crate::compile::CompiledFlow;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::formats::{ByteCounter, RowFilter};
use crate::nodes::BoundPlan;
use crate::plan::optimize::{
    Demand, Root, Subplan, prune_columns, push_down_filters, push_down_limits, reduce_frames, split_documents,
};
use crate::plan::{Aggregate, NodeId, Operator, RelationId, Watermark};
use crate::value::Projection;

/// A sample of cached rows is this many from their start.
const SAMPLE_ROWS: usize = 10_000;

/// What to compute, and how.
pub struct Query<'a> {
    pub plan: BoundPlan<'a>,
    pub subplan: Subplan<'a>,
    /// The rows of the relations at which the subplan is cut.
    pub cached: BTreeMap<RelationId, CachedRows>,
    pub mode: ScanMode,
    /// What the progress shows while it runs.
    pub phase: Phase,
    /// Counts the bytes that it reads, where the caller shows the progress of several queries as one.
    pub byte_counter: Option<ByteCounter>,
    /// Where a scan with a sampled schema registers, so that the caller can go on from a mismatch.
    pub verifiers: Option<&'a Verifiers>,
}

impl<'a> Query<'a> {
    /// A query on all the input, which takes nothing from the preview cache.
    pub fn new(plan: BoundPlan<'a>, roots: Vec<Root>) -> Self {
        Self {
            plan,
            subplan: Subplan::new(plan.plan, roots),
            cached: BTreeMap::new(),
            mode: ScanMode::Full,
            phase: Phase::Running,
            byte_counter: None,
            verifiers: None,
        }
    }

    /// The size of the files that it reads.
    pub fn source_bytes(&self) -> u64 {
        self.subplan.computed().filter_map(|(id, _)| self.plan.scan(id)).map(|scan| scan.source.bytes()).sum()
    }
}

/// A query that is ready to run. Its streams must be read side by side, or dropped.
#[derive(Default)]
pub struct Execution {
    /// A stream for each root, in the order asked for.
    pub streams: Vec<BatchStream>,
    pub stats_by_node: HashMap<NodeId, StatsCollector>,
    /// How many rows each computed relation has given so far.
    pub counts: HashMap<RelationId, Arc<AtomicU64>>,
}

impl Execution {
    pub fn count(&self, id: RelationId) -> Option<u64> {
        Some(self.counts.get(&id)?.load(Ordering::Relaxed))
    }

    pub fn report(&self, compiled: &CompiledFlow) -> Report {
        Report::new(compiled, |id| self.count(id), |node| Some(self.stats_by_node.get(node)?.snapshot()))
    }
}

/// What the readers of an operator need of it.
struct Needed<'a> {
    projection: &'a Projection,
    /// How many of its first rows, if not all.
    limit: Option<usize>,
    order: GroupOrder,
}

/// A pivot is two aggregates: one makes the cells, and the next gathers them into rows. If `cells` is the first and has
/// no other reader, returns the number of the pivot's group keys.
fn pivot_group_keys(subplan: &Subplan, cells: RelationId) -> Option<usize> {
    let &[rows] = subplan.consumers(cells) else { return None };
    let Operator::Aggregate(by_group) = &subplan.plan[rows].operator else { return None };
    let is_pivot = |id: &RelationId| matches!(subplan.plan[*id].operator, Operator::PivotColumns(_));
    let applies = subplan.consumers(rows).iter().any(is_pivot) && subplan.demands(cells).next().is_none();
    Some(by_group.keys.len()).filter(|count| applies && *count > 0)
}

/// The streams that have been made and not yet taken: for each relation, one for each of its readers.
#[derive(Default)]
struct Unclaimed {
    streams: HashMap<RelationId, Vec<BatchStream>>,
    /// The relations that come, directly or not, from one with several readers.
    below_a_fork: HashSet<RelationId>,
}

impl Unclaimed {
    fn add(&mut self, subplan: &Subplan, id: RelationId, stream: BatchStream) {
        let readers = subplan.consumers(id).len() + subplan.demands(id).count();
        if readers > 1 || subplan.plan[id].inputs.iter().any(|input| self.below_a_fork.contains(input)) {
            self.below_a_fork.insert(id);
        }
        self.streams.insert(id, stream.shared(readers));
    }

    fn take(&mut self, id: RelationId) -> BatchStream {
        self.streams.get_mut(&id).and_then(Vec::pop).expect("each reader was counted")
    }

    /// Takes an operator's inputs. It reads several in turn, and one that waits must not hold up the other readers of a
    /// fork, so it is buffered.
    fn take_inputs(&mut self, inputs: &[RelationId], memory: usize) -> Vec<BatchStream> {
        let take = |input: &RelationId| {
            let stream = self.take(*input);
            if inputs.len() > 1 && self.below_a_fork.contains(input) { stream.read_ahead(memory) } else { stream }
        };
        inputs.iter().map(take).collect()
    }
}

impl Engine {
    /// Runs the optimizer's passes and makes the query's streams. Each relation is computed once, however many read it.
    /// This must be called inside the engine's runtime.
    pub(super) fn execute(&self, query: &Query, control: &Control) -> Result<Execution> {
        let subplan = &query.subplan;
        let projections = prune_columns(subplan);
        let limits = push_down_limits(subplan);
        let mut filters = push_down_filters(subplan);
        let replacements = reduce_frames(subplan)?;
        let split_paths = split_documents(subplan);
        let byte_counter =
            query.byte_counter.clone().unwrap_or_else(|| control.begin(query.phase, query.source_bytes()));
        let caches: Arc<[_]> = subplan.plan.caches.iter().map(|_| OnceLock::new()).collect();

        let mut execution = Execution::default();
        let mut unclaimed = Unclaimed::default();
        for (id, rows) in &query.cached {
            let mut stream =
                BatchStream::of_batches(rows.schema.clone(), rows.batches.clone(), self.options.threads, control);
            if query.mode == ScanMode::Sample && !query.plan.is_small(*id) {
                stream = stream.limit(SAMPLE_ROWS);
            }
            unclaimed.add(subplan, *id, operators::prune(stream, &projections[id])?);
        }
        for (id, relation) in subplan.computed() {
            self.counters.operators.fetch_add(1, Ordering::Relaxed);
            let stats = execution.stats_by_node.entry(relation.node.clone()).or_default().clone();
            let count = execution.counts.entry(id).or_default().clone();
            let projection = &projections[&id];
            let stream = if let Some(scan) = query.plan.scan(id) {
                let filter = filters.remove(&id).map(|filter| {
                    let counts = filter.relations.iter().map(|id| execution.counts.entry(*id).or_default().clone());
                    RowFilter { predicate: filter.predicate, counts: counts.collect() }
                });
                let request = ScanRequest {
                    scan,
                    projection,
                    limit: limits.get(&id).copied(),
                    filter,
                    split_path: split_paths.get(&id).copied(),
                    stats,
                    count,
                    byte_counter: &byte_counter,
                };
                self.scan(request, query, control)
            } else {
                let inputs = unclaimed.take_inputs(&relation.inputs, self.memory());
                let eval_context = EvalContext { stats, caches: caches.clone() };
                let limit = limits.get(&id).copied();
                let operator = replacements.get(&id).unwrap_or(&relation.operator);
                let order = pivot_group_keys(subplan, id).map_or(GroupOrder::ByFirstRow, GroupOrder::Clustered);
                self.operator(operator, inputs, Needed { projection, limit, order }, eval_context, query.mode)
                    .map(|stream| stream.counted(count))
            };
            let stream = stream.map_err(|error| error.in_node(&relation.node))?;
            unclaimed.add(subplan, id, stream.of_relation(relation).with_chunk_bytes(self.options.chunk_bytes));
        }
        for root in &subplan.roots {
            let stream = unclaimed.take(root.relation);
            let visible = subplan.plan[root.relation].columns.names();
            execution.streams.push(match root.demand {
                Demand::Rows | Demand::FirstRows(_) => operators::select(stream, visible)?,
                Demand::Everything | Demand::Count => stream,
            });
        }
        Ok(execution)
    }

    /// Aggregates a stream that is no relation of a plan.
    pub(super) fn aggregate(&self, input: BatchStream, aggregate: &Aggregate) -> Result<BatchStream> {
        aggregate::aggregate(input, aggregate, GroupOrder::ByFirstRow, EvalContext::default(), self.pool.clone())
    }

    fn operator(
        &self,
        operator: &Operator,
        mut inputs: Vec<BatchStream>,
        Needed { projection, limit, order }: Needed,
        context: EvalContext,
        mode: ScanMode,
    ) -> Result<BatchStream> {
        let input = inputs.remove(0);
        match operator {
            Operator::Scan(_) => Err(Error::internal("a scan has no input")),
            Operator::Project(columns) => {
                operators::project(input, columns.iter().filter(|(name, _)| projection.field(name).is_some()), context)
            }
            Operator::Filter(condition) => operators::filter(input, condition, context),
            Operator::Limit(count) => Ok(input.limit(*count)),
            Operator::Unseen(reached) => watermark::unseen(input, Watermark::clone(reached)),
            Operator::Pick(rows) => Ok(input.picked(rows.clone())),
            Operator::Unnest(unnest) => input.flat_map(unnest::step(unnest.clone(), context.stats)),
            Operator::Parse(parse) => operators::parse(input, parse.clone(), context),
            Operator::Call(call) => {
                let needed = limit.filter(|_| call.is_read_only);
                let input = needed.into_iter().fold(input, BatchStream::limit);
                call::call(input, call, self.remote.replies(call.endpoint)?, context)
            }
            Operator::RowNumber(name) => input.numbered(name.clone()),
            Operator::Count(counters) => operators::count(input, counters, context),
            // The whole input may hold keys for which a sample has made no column.
            Operator::PivotColumns(pivot) if pivot.is_from_sample && mode == ScanMode::Full => {
                Err(Error::schema_mismatch())
            }
            Operator::PivotColumns(pivot) => operators::pivot_columns(input, pivot.clone()),
            Operator::Aggregate(aggregate) => aggregate::aggregate(input, aggregate, order, context, self.pool.clone()),
            Operator::Sort(keys) => {
                sort::sort(input.counted(self.counters.rows_sorted.clone()), keys, limit, context, self.pool.clone())
            }
            Operator::Window(window) => window::window(input, window, context, self.pool.clone()),
            Operator::Join(join) => join::join([input, inputs.remove(0)], join, projection, context, self.pool.clone()),
            Operator::Union => operators::union(input, inputs),
            Operator::BuildCaches(numbers) => cache::build_caches(input, numbers, inputs, context, self.pool.clone()),
        }
    }
}
