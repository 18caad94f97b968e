//! Lowers a plan to streams of rows.

pub mod aggregate;
pub mod join;
pub mod operators;
pub mod session;
pub mod spill;
pub mod stream;
pub mod unnest;
pub mod window;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::source::scan::Scanning;
use super::{Control, Engine, Phase, ScanMode};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::EvalContext;
use crate::formats::io::chunk::ORIGIN_COLUMN;
use crate::plan::{Operator, Plan, Relation, RelationId};
use crate::value::Projection;
use stream::BatchStream;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To find the shape of parsed texts.
    Survey,
    Rows,
    /// Rows, each with the record that it came from.
    Origins,
}

pub struct Execution {
    /// In the order asked for.
    pub targets: Vec<BatchStream>,
    pub stats_by_node: HashMap<String, StatsCollector>,
    /// The rows so far, of each relation that plays a part.
    pub counts: HashMap<RelationId, Arc<AtomicU64>>,
}

impl Engine {
    /// Each relation is computed once, however many read it.
    pub(super) async fn execute(
        &self,
        plan: &Plan,
        targets: &[RelationId],
        mode: ScanMode,
        control: &Control,
        purpose: Purpose,
    ) -> Result<Execution> {
        let needs = plan.needs(targets);
        let needed = || needs.iter().map(|(id, need)| (*id, &plan[*id], need));
        let mut readers: HashMap<RelationId, usize> = HashMap::new();
        needed()
            .flat_map(|(_, relation, _)| relation.inputs.iter().copied())
            .chain(targets.iter().copied())
            .for_each(|id| *readers.entry(id).or_default() += 1);
        let bytes =
            |relation: &Relation| if let Operator::Scan(scan) = &relation.operator { scan.source.bytes() } else { 0 };
        let phase = if purpose == Purpose::Survey { Phase::Scanning } else { Phase::Running };
        let byte_counter = control.begin(phase, needed().map(|(_, relation, _)| bytes(relation)).sum());

        let mut execution = Execution { targets: vec![], stats_by_node: HashMap::new(), counts: HashMap::new() };
        let mut waiting: HashMap<RelationId, Vec<BatchStream>> = HashMap::new();
        let take = |waiting: &mut HashMap<_, Vec<BatchStream>>, id| {
            waiting.get_mut(&id).and_then(Vec::pop).expect("each reader was counted")
        };
        let caches: Arc<[_]> = plan.caches.iter().map(|_| OnceLock::new()).collect();
        for (id, relation, need) in needed() {
            let stats = execution.stats_by_node.entry(relation.node.to_string()).or_default().clone();
            let mut inputs: Vec<BatchStream> = relation.inputs.iter().map(|input| take(&mut waiting, *input)).collect();
            if inputs.len() > 1 {
                // An input that waits its turn must not hold up the other readers of what it comes from.
                let is_shared = |input: &RelationId| plan.upstream(*input).into_iter().any(|id| readers[&id] > 1);
                let buffered = |(rows, input): (BatchStream, _)| {
                    if is_shared(input) { rows.read_ahead(self.memory()) } else { rows }
                };
                inputs = inputs.into_iter().zip(&relation.inputs).map(buffered).collect();
            }
            let mut count = execution.counts.entry(id).or_default().clone();
            let rows = match &relation.operator {
                Operator::Scan(scan) => {
                    let reader = needed().find(|(_, other, _)| readers[&id] == 1 && other.inputs.contains(&id));
                    let (only_reader, count) =
                        (reader.map(|(_, other, _)| &other.operator), std::mem::take(&mut count));
                    self.scan(Scanning { scan, need, only_reader, purpose, mode, stats, count }, &byte_counter, control)
                }
                Operator::PivotColumns(spread) if spread.is_guess && mode == ScanMode::Full => {
                    Err(Error::schema_mismatch())
                }
                step => self.step(step, inputs, need, EvalContext { stats, caches: caches.clone() }),
            };
            let rows = rows.map_err(|error| error.in_node(&relation.node))?.accounted(relation.node.to_string(), count);
            waiting.insert(id, rows.shared(readers[&id]));
        }
        let shown = |id: &RelationId| {
            operators::only(take(&mut waiting, *id), plan[*id].columns.names().chain([ORIGIN_COLUMN]))
        };
        execution.targets = targets.iter().map(shown).collect::<Result<_>>()?;
        Ok(execution)
    }

    fn step(
        &self,
        step: &Operator,
        mut inputs: Vec<BatchStream>,
        need: &Projection,
        eval_context: EvalContext,
    ) -> Result<BatchStream> {
        if matches!(step, Operator::Union) {
            return operators::union(inputs);
        }
        let rows = inputs.remove(0);
        match step {
            Operator::Project(columns) => {
                operators::project(rows, columns.iter().filter(|(name, _)| need.field(name).is_some()), eval_context)
            }
            Operator::Filter(condition) => operators::filter(rows, condition, eval_context),
            Operator::Unnest(step) => rows.flat_map(unnest::step(step.clone(), eval_context.stats)),
            Operator::Parse(step) => operators::parse(rows, step.clone(), eval_context),
            Operator::RowNumber(name) => rows.numbered(name.clone()),
            Operator::Count(counters) => operators::count(rows, counters, eval_context),
            Operator::PivotColumns(step) => operators::spread(rows, step.clone()),
            Operator::Aggregate(step) => aggregate::aggregate(self.session()?, rows, step, eval_context),
            Operator::Sort(keys) => operators::sort(self.session()?, rows, keys, eval_context),
            Operator::Window(step) => window::window(self.session()?, rows, step, eval_context, self.memory()),
            Operator::Join(step) => {
                join::join(self.session()?, [rows, inputs.remove(0)], step, need, eval_context, self.memory())
            }
            Operator::BuildCaches(caches) => {
                let without_origins = |rows: BatchStream| {
                    let schema = rows.schema.clone();
                    operators::only(
                        rows,
                        schema.fields().iter().map(|field| field.name().as_str()).filter(|name| *name != ORIGIN_COLUMN),
                    )
                };
                let filling = inputs.into_iter().map(without_origins).collect::<Result<Vec<_>>>()?;
                Ok(operators::after_caches(
                    rows,
                    caches.iter().copied().zip(filling).collect(),
                    eval_context,
                    self.memory() / 2,
                ))
            }
            Operator::Scan(_) | Operator::Union => unreachable!("these do not have one main input"),
        }
    }
}
