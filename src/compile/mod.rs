//! Turns a flow into a plan. A problem marks its own node, and every branch that does not depend on it is still planned.

mod compiled;
mod guard;
mod job;
mod parameters;
mod patterns;
mod shared_workbooks;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use compiled::no_such_port;
pub use compiled::{CompiledFlow, CompiledNode};
pub use job::Job;
pub use parameters::check_arguments;
pub use shared_workbooks::{shared_workbooks, sheet_of};

use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result, messages};
use crate::expr::Parameters;
use crate::flow::Node;
use crate::formats::infer::ReadHints;
use crate::nodes::common::{adf_passthrough, references};
use crate::nodes::{self, BuildContext, SchemaProvider};
use crate::plan::RelationId;
pub use guard::Guard;

/// Fails only when cancelled: problems are part of the answer.
pub fn compile(job: &Job, schemas: &mut dyn SchemaProvider) -> Result<CompiledFlow> {
    let (parameters, flow_problems) = parameters::resolve(job);
    let mut hints = ReadHints::default();
    let mut refusals = Vec::new();
    loop {
        let known_hints = hints.count();
        let mut checker = Compiler { job, parameters: &parameters, hints: &mut hints, refusals: &refusals, schemas };
        let mut compiled = checker.flow();
        let review = patterns::review(&mut compiled.plan, schemas);
        // A file has one decimal mark, so the review's samples have no bearing on `is_exact`.
        schemas.take_used_samples();
        schemas.check_cancelled()?;
        hints.texts.extend(review.texts);
        let known_refusals = refusals.len();
        for refusal in review.refusals {
            if !refusals.contains(&refusal) {
                refusals.push(refusal);
            }
        }
        if hints.count() == known_hints && refusals.len() == known_refusals {
            (compiled.flow_problems, compiled.parameters) = (flow_problems, parameters);
            guard::check_sinks(job, &mut compiled);
            return Ok(compiled);
        }
    }
}

struct Compiler<'a> {
    job: &'a Job,
    parameters: &'a Parameters,
    hints: &'a mut ReadHints,
    /// Problems that an earlier pass found, and that the hints now hide.
    refusals: &'a [Error],
    schemas: &'a mut dyn SchemaProvider,
}

impl Compiler<'_> {
    fn flow(&mut self) -> CompiledFlow {
        let flow = &self.job.flow;
        let mut compiled = CompiledFlow::default();
        compiled.plan.started = chrono::Utc::now().timestamp_micros();
        let caches: HashMap<_, _> =
            flow.nodes.iter().map(|node| (node.name.as_str(), references::caches_read(node))).collect();
        let (ordered, left_over) = flow.in_order_with(&caches);
        for node in ordered.into_iter().chain(left_over) {
            let mut result = self
                .node(node, &caches[node.name.as_str()], &mut compiled)
                .unwrap_or_else(|problems| CompiledNode { problems, ..CompiledNode::default() });
            result.problems = result.problems.into_iter().map(|problem| problem.in_node(&node.name)).collect();
            compiled.nodes.insert(node.name.clone(), result);
        }
        compiled.is_exact = !self.schemas.take_used_samples();
        compiled
    }

    fn node(
        &mut self,
        node: &Node,
        caches: &[String],
        compiled: &mut CompiledFlow,
    ) -> Result<CompiledNode, Vec<Error>> {
        let kind = nodes::kind(&node.kind).map_err(|error| vec![error])?;
        let mut problems = kind.check_settings(node);
        problems.extend(self.wiring(node, &kind.inputs, compiled).err().map(|error| error.in_setting("inputs")));
        problems.extend(self.refusals.iter().filter(|refusal| refusal.node.as_ref() == Some(&node.name)).cloned());
        if !adf_passthrough::is_at_an_end(node) {
            problems.extend(adf_passthrough::problem(node));
        }
        let inputs: Option<Vec<RelationId>> =
            node.inputs.iter().filter(|input| input.is_wired()).map(|input| compiled.relation(input)).collect();
        let inputs = inputs.filter(|_| problems.is_empty()).ok_or(problems)?;
        let mut context = BuildContext {
            flow: &self.job.flow,
            node,
            folder: &self.job.folder,
            parameters: self.parameters,
            network_policy: &self.job.network_policy,
            offered: inputs.first().map(|input| compiled.plan.relations[*input].columns.clone()),
            inputs: inputs.clone(),
            plan: &mut compiled.plan,
            schemas: self.schemas,
            hints: self.hints,
            stats: StatsCollector::default(),
            problems: vec![],
        };
        adf_passthrough::remarks(node)
            .into_iter()
            .for_each(|remark| context.stats.note(NoteKind::NotCarriedOut, remark));
        context.problems.extend(adf_passthrough::problem(node));
        context.build_caches_first(caches);
        let plan = (kind.build)(&mut context).map_err(|problem| context.problems.push(problem)).unwrap_or_default();
        let BuildContext { problems, offered, stats, .. } = context;
        Ok(CompiledNode { plan, inputs, problems, offered, stats: stats.snapshot() })
    }

    fn wiring(&self, node: &Node, wanted: &RangeInclusive<usize>, compiled: &CompiledFlow) -> Result<()> {
        let (flow, wired) = (&self.job.flow, || node.inputs.iter().filter(|input| input.is_wired()));
        if node.inputs.len() > *wanted.end() {
            return Err(Error::invalid(format!(
                "a {} takes {}",
                node.kind,
                messages::counted(*wanted.end() as u64, "input")
            )));
        }
        match (*wanted.start(), *wanted.end()) {
            (1, _) if node.input(0).is_none() => return Err(Error::unfinished("connect an input")),
            (2, 2) if node.input(0).is_none() => return Err(Error::unfinished("connect the left input")),
            (2, 2) if node.input(1).is_none() => return Err(Error::unfinished("connect the right input")),
            (least, _) if wired().count() < least => {
                return Err(Error::unfinished(format!("connect at least {least} inputs")));
            }
            _ => {}
        }
        for input in wired() {
            let has_port =
                |feeder: &Node| nodes::kind(&feeder.kind).is_err() || nodes::outputs(feeder).contains(&input.output);
            if !flow.node(&input.node).is_some_and(has_port) {
                return Err(no_such_port(flow, input));
            }
            let is_in_loop = |name: &&str| flow.upstream(name).contains(node.name.as_str());
            if compiled.relation(input).is_none() && is_in_loop(&input.node.as_str()) {
                let mut members: Vec<&str> = flow.upstream(&node.name).into_iter().collect();
                members.sort_unstable();
                return Err(Error::invalid(format!(
                    "the wires make a loop through {}",
                    messages::one_line(&members.join(", "), 200)
                )));
            }
        }
        Ok(())
    }
}
