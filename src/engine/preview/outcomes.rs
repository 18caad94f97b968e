//! What computing each node has shown: its row counts, statistics and problems.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use super::cache::PreviewCache;
use crate::compile::CompiledFlow;
use crate::diagnostics::stats::NodeStats;
use crate::diagnostics::{Error, ErrorKind};
use crate::engine::Report;
use crate::plan::{Fingerprint, RelationId};

/// The result of computing every row of every node, without writing any.
#[derive(Default)]
pub struct DryRun {
    /// A node that a problem reaches has no count.
    pub report: Report,
    /// The problems that only rows can show.
    pub problems: Vec<Error>,
    /// Until then, only the nodes that the cache knew have counts.
    pub is_complete: bool,
}

/// The result of computing one node.
pub struct NodeOutcome {
    /// The row count of each of [`PlannedNode::outputs`], or what stopped it.
    counts: Vec<Result<u64, OutputFailure>>,
    stats: NodeStats,
}

struct OutputFailure {
    error: Error,
    /// The fingerprint of the node that the error names. That node may since have been renamed.
    culprit: Option<Fingerprint>,
}

/// The relations of one node, which run together or not at all.
struct PlannedNode {
    /// The relations that other nodes can read.
    outputs: Vec<RelationId>,
    fingerprint: Fingerprint,
    outcome: Option<Arc<NodeOutcome>>,
}

/// The nodes that have relations of their own, with the outcomes that are known so far.
pub struct Outcomes<'a> {
    compiled: &'a CompiledFlow,
    nodes: IndexMap<&'a str, PlannedNode>,
}

impl<'a> Outcomes<'a> {
    /// Starts with the outcomes that the cache has.
    pub fn new(compiled: &'a CompiledFlow, cache: &PreviewCache) -> Self {
        let plan = &compiled.plan;
        let ports = compiled.nodes.values().flat_map(|node| &node.plan.outputs).map(|(_, id)| *id);
        let readable: BTreeSet<RelationId> = ports.chain(plan.caches.values().map(|(_, id)| *id)).collect();
        let mut outputs: IndexMap<&str, Vec<RelationId>> = IndexMap::new();
        for id in readable {
            outputs.entry(&plan[id].node).or_default().push(id);
        }
        let mut nodes = IndexMap::new();
        for (name, outputs) in outputs {
            // The same operators may be one node or two. The inputs tell where this one begins.
            let ends = compiled.nodes[name].inputs.iter().chain(&outputs);
            let ends: Vec<_> = ends.map(|id| plan.fingerprint(*id)).collect();
            let fingerprint = Fingerprint::of(outputs.len(), &ends);
            nodes.insert(name, PlannedNode { outputs, fingerprint, outcome: None });
        }
        let mut outcomes = Self { compiled, nodes };
        for index in 0..outcomes.nodes.len() {
            let cached = cache.outcome(outcomes.nodes[index].fingerprint);
            outcomes.nodes[index].outcome = cached.filter(|outcome| outcomes.names_are_current(outcome));
        }
        outcomes
    }

    fn culprit_of(&self, error: &Error) -> Option<Fingerprint> {
        Some(self.nodes.get(error.node.as_deref()?)?.fingerprint)
    }

    /// Whether each failure names the right node. That cannot be told where identical nodes share a fingerprint.
    fn names_are_current(&self, outcome: &NodeOutcome) -> bool {
        failures(outcome).all(|failure| {
            let candidates = self.nodes.values().filter(|node| Some(node.fingerprint) == failure.culprit);
            self.culprit_of(&failure.error) == failure.culprit && candidates.count() <= 1
        })
    }

    /// The relations that other nodes can read, of every node.
    pub fn outputs(&self) -> impl Iterator<Item = RelationId> {
        self.nodes.values().flat_map(|node| node.outputs.iter().copied())
    }

    /// Whether the outcome of a relation's node is known.
    pub fn is_known(&self, id: RelationId) -> bool {
        self.nodes.get(&*self.compiled.plan[id].node).is_some_and(|node| node.outcome.is_some())
    }

    /// Takes the outcome of each unknown node from a pass that has computed it, and caches those that would repeat.
    pub fn record(
        &mut self,
        counts: &HashMap<RelationId, Result<u64, Error>>,
        stats_of: impl Fn(&str) -> NodeStats,
        cache: &PreviewCache,
    ) {
        for index in 0..self.nodes.len() {
            let Some((name, node @ PlannedNode { outcome: None, .. })) = self.nodes.get_index(index) else { continue };
            let failure = |error: Error| OutputFailure { culprit: self.culprit_of(&error), error };
            let counts: Vec<_> = node.outputs.iter().map(|id| counts[id].clone().map_err(failure)).collect();
            // How far a node came before it failed depends on the threads.
            let stats = if counts.iter().all(Result::is_ok) { stats_of(name) } else { NodeStats::default() };
            let outcome = Arc::new(NodeOutcome { counts, stats });
            if failures(&outcome).all(|failure| would_repeat(&failure.error)) {
                cache.insert_outcome(node.fingerprint, outcome.clone());
            }
            self.nodes[index].outcome = Some(outcome);
        }
    }

    pub fn dry_run(&self) -> DryRun {
        let in_settings = self.compiled.problems();
        let mut counts = HashMap::new();
        let mut problems = Vec::new();
        for node in self.nodes.values() {
            let Some(outcome) = &node.outcome else { continue };
            for (id, count) in node.outputs.iter().zip(&outcome.counts) {
                match count {
                    Ok(count) => _ = counts.insert(*id, *count),
                    Err(OutputFailure { error, .. }) if problems.contains(error) || in_settings.contains(error) => {}
                    Err(OutputFailure { error, .. }) => problems.push(error.clone()),
                }
            }
        }
        let stats_of = |name: &str| Some(self.nodes.get(name)?.outcome.as_ref()?.stats.clone());
        let report = Report::new(self.compiled, |id| counts.get(&id).copied(), stats_of);
        DryRun { report, problems, is_complete: self.nodes.values().all(|node| node.outcome.is_some()) }
    }
}

fn failures(outcome: &NodeOutcome) -> impl Iterator<Item = &OutputFailure> {
    outcome.counts.iter().filter_map(|count| count.as_ref().err())
}

/// Whether the same plan on the same data would fail in the same way.
fn would_repeat(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Flow | ErrorKind::Invalid | ErrorKind::Unfinished | ErrorKind::Data)
}
