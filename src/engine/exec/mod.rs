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
use super::{Control, Engine, Phase, Reach};
use crate::diagnostics::stats::Tally;
use crate::diagnostics::{Error, Result};
use crate::expr::eval::Facilities;
use crate::formats::io::chunk::ORIGIN_COLUMN;
use crate::plan::{Plan, Relation, RelationId, Step};
use crate::value::Need;
use stream::Rows;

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
    pub targets: Vec<Rows>,
    pub tallies: HashMap<String, Tally>,
    /// The rows so far, of each relation that plays a part.
    pub counts: HashMap<RelationId, Arc<AtomicU64>>,
}

impl Engine {
    /// Each relation is computed once, however many read it.
    pub(super) async fn execute(
        &self,
        plan: &Plan,
        targets: &[RelationId],
        reach: Reach,
        control: &Control,
        purpose: Purpose,
    ) -> Result<Execution> {
        let needs = plan.needs(targets);
        let needed = || {
            plan.relations
                .iter()
                .zip(&needs)
                .enumerate()
                .filter_map(|(id, (relation, need))| Some((id, relation, need.as_ref()?)))
        };
        let mut readers = vec![0; needs.len()];
        needed()
            .flat_map(|(_, relation, _)| relation.inputs.iter().copied())
            .chain(targets.iter().copied())
            .for_each(|id| readers[id] += 1);
        let bytes = |relation: &Relation| if let Step::Scan(scan) = &relation.step { scan.source.bytes() } else { 0 };
        let phase = if purpose == Purpose::Survey { Phase::Scanning } else { Phase::Running };
        let meter = control.begin(phase, needed().map(|(_, relation, _)| bytes(relation)).sum());

        let mut execution = Execution { targets: vec![], tallies: HashMap::new(), counts: HashMap::new() };
        let mut waiting: HashMap<RelationId, Vec<Rows>> = HashMap::new();
        let take = |waiting: &mut HashMap<_, Vec<Rows>>, id| {
            waiting.get_mut(&id).and_then(Vec::pop).expect("each reader was counted")
        };
        let caches: Arc<[_]> = plan.caches.iter().map(|_| OnceLock::new()).collect();
        for (id, relation, need) in needed() {
            let tally = execution.tallies.entry(relation.node.clone()).or_default().clone();
            let mut inputs: Vec<Rows> = relation.inputs.iter().map(|input| take(&mut waiting, *input)).collect();
            if inputs.len() > 1 {
                // An input that waits its turn must not hold up the other readers of what it comes from.
                let is_shared = |input: &RelationId| plan.upstream(*input).into_iter().any(|id| readers[id] > 1);
                let buffered =
                    |(rows, input): (Rows, _)| if is_shared(input) { rows.read_ahead(self.memory()) } else { rows };
                inputs = inputs.into_iter().zip(&relation.inputs).map(buffered).collect();
            }
            let mut count = execution.counts.entry(id).or_default().clone();
            let rows = match &relation.step {
                Step::Scan(scan) => {
                    let reader = needed().find(|(_, other, _)| readers[id] == 1 && other.inputs.contains(&id));
                    let (only_reader, count) = (reader.map(|(_, other, _)| &other.step), std::mem::take(&mut count));
                    self.scan(Scanning { scan, need, only_reader, purpose, reach, tally, count }, &meter, control)
                }
                Step::Spread(spread) if spread.is_guess && reach == Reach::Whole => Err(Error::surprise()),
                step => self.step(step, inputs, need, Facilities { tally, caches: caches.clone() }),
            };
            let rows = rows.map_err(|error| error.in_node(&relation.node))?.accounted(relation.node.clone(), count);
            waiting.insert(id, rows.shared(readers[id]));
        }
        let shown = |id: &RelationId| {
            operators::only(take(&mut waiting, *id), plan.relations[*id].columns.names().chain([ORIGIN_COLUMN]))
        };
        execution.targets = targets.iter().map(shown).collect::<Result<_>>()?;
        Ok(execution)
    }

    fn step(&self, step: &Step, mut inputs: Vec<Rows>, need: &Need, facilities: Facilities) -> Result<Rows> {
        if matches!(step, Step::Union) {
            return operators::union(inputs);
        }
        let rows = inputs.remove(0);
        match step {
            Step::Project(columns) => {
                operators::project(rows, columns.iter().filter(|(name, _)| need.field(name).is_some()), facilities)
            }
            Step::Filter(condition) => operators::filter(rows, condition, facilities),
            Step::Unroll(step) => rows.flat_map(unnest::step(step.clone(), facilities.tally)),
            Step::Parse(step) => operators::parse(rows, step.clone(), facilities),
            Step::Number(name) => rows.numbered(name.clone()),
            Step::Count(counters) => operators::count(rows, counters, facilities),
            Step::Spread(step) => operators::spread(rows, step.clone()),
            Step::Aggregate(step) => aggregate::aggregate(self.session()?, rows, step, facilities),
            Step::Sort(keys) => operators::sort(self.session()?, rows, keys, facilities),
            Step::Window(step) => window::window(self.session()?, rows, step, facilities, self.memory()),
            Step::Join(step) => {
                join::join(self.session()?, [rows, inputs.remove(0)], step, need, facilities, self.memory())
            }
            Step::Await(caches) => {
                let without_origins = |rows: Rows| {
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
                    facilities,
                    self.memory() / 2,
                ))
            }
            Step::Scan(_) | Step::Union => unreachable!("these do not have one main input"),
        }
    }
}
