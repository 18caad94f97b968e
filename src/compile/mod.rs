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
pub use compiled::{Checked, CheckedNode};
pub use job::Job;
pub use parameters::check_arguments;
pub use shared_workbooks::{shared_workbooks, sheet_of};

use crate::diagnostics::stats::{NoteKind, Tally};
use crate::diagnostics::{Error, Result, messages};
use crate::expr::Parameters;
use crate::flow::Node;
use crate::formats::infer::ReadHints;
use crate::nodes::common::{adf_passthrough, references};
use crate::nodes::{self, Context, Surveyor};
use crate::plan::RelationId;
pub use guard::Guard;

/// Fails only when cancelled: problems are part of the answer.
pub fn compile(job: &Job, surveyor: &mut dyn Surveyor) -> Result<Checked> {
    let (parameters, flow_problems) = parameters::resolve(job);
    let mut hints = ReadHints::default();
    let mut refusals = Vec::new();
    loop {
        let known_hints = hints.count();
        let mut checker = Checker { job, parameters: &parameters, hints: &mut hints, refusals: &refusals, surveyor };
        let mut checked = checker.flow();
        let review = patterns::review(&mut checked.plan, surveyor);
        // A file has one decimal mark, so the review's samples have no bearing on `is_exact`.
        surveyor.take_used_samples();
        surveyor.check_cancelled()?;
        hints.texts.extend(review.texts);
        let known_refusals = refusals.len();
        for refusal in review.refusals {
            if !refusals.contains(&refusal) {
                refusals.push(refusal);
            }
        }
        if hints.count() == known_hints && refusals.len() == known_refusals {
            (checked.flow_problems, checked.parameters) = (flow_problems, parameters);
            guard::check_sinks(job, &mut checked);
            return Ok(checked);
        }
    }
}

struct Checker<'a> {
    job: &'a Job,
    parameters: &'a Parameters,
    hints: &'a mut ReadHints,
    /// Problems that an earlier pass found, and that the hints now hide.
    refusals: &'a [Error],
    surveyor: &'a mut dyn Surveyor,
}

impl Checker<'_> {
    fn flow(&mut self) -> Checked {
        let flow = &self.job.flow;
        let mut checked = Checked::default();
        checked.plan.started = chrono::Utc::now().timestamp_micros();
        let caches: HashMap<_, _> =
            flow.nodes.iter().map(|node| (node.name.as_str(), references::caches_read(node))).collect();
        let (ordered, left_over) = flow.in_order_with(&caches);
        for node in ordered.into_iter().chain(left_over) {
            let mut result = self
                .node(node, &caches[node.name.as_str()], &mut checked)
                .unwrap_or_else(|problems| CheckedNode { problems, ..CheckedNode::default() });
            result.problems = result.problems.into_iter().map(|problem| problem.in_node(&node.name)).collect();
            checked.nodes.insert(node.name.clone(), result);
        }
        checked.is_exact = !self.surveyor.take_used_samples();
        checked
    }

    fn node(&mut self, node: &Node, caches: &[String], checked: &mut Checked) -> Result<CheckedNode, Vec<Error>> {
        let kind = nodes::kind(&node.kind).map_err(|error| vec![error])?;
        let mut problems = kind.check_settings(node);
        problems.extend(self.wiring(node, &kind.inputs, checked).err().map(|error| error.in_setting("inputs")));
        problems.extend(self.refusals.iter().filter(|refusal| refusal.node.as_ref() == Some(&node.name)).cloned());
        if !adf_passthrough::is_at_an_end(node) {
            problems.extend(adf_passthrough::problem(node));
        }
        let inputs: Option<Vec<RelationId>> =
            node.inputs.iter().filter(|input| input.is_wired()).map(|input| checked.relation(input)).collect();
        let inputs = inputs.filter(|_| problems.is_empty()).ok_or(problems)?;
        let mut context = Context {
            flow: &self.job.flow,
            node,
            folder: &self.job.folder,
            parameters: self.parameters,
            access: &self.job.access,
            offered: inputs.first().map(|input| checked.plan.relations[*input].columns.clone()),
            inputs: inputs.clone(),
            plan: &mut checked.plan,
            surveyor: self.surveyor,
            hints: self.hints,
            tally: Tally::default(),
            problems: vec![],
        };
        adf_passthrough::remarks(node)
            .into_iter()
            .for_each(|remark| context.tally.note(NoteKind::NotCarriedOut, remark));
        context.problems.extend(adf_passthrough::problem(node));
        context.await_caches(caches);
        let built = (kind.build)(&mut context).map_err(|problem| context.problems.push(problem)).unwrap_or_default();
        let Context { problems, offered, tally, .. } = context;
        Ok(CheckedNode { built, inputs, problems, offered, findings: tally.findings() })
    }

    fn wiring(&self, node: &Node, wanted: &RangeInclusive<usize>, checked: &Checked) -> Result<()> {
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
            if checked.relation(input).is_none() && is_in_loop(&input.node.as_str()) {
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
