//! Looks up the rows that go into the open step, whose columns, values and types its editor offers.

use std::sync::Arc;

use crate::app::Scene;
use crate::app::background::{AsyncMemo, Publish};
use crate::authoring::cleaning;
use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::{Error, Result};
use crate::engine::{Control, Engine, ScanMode, Summary, View};
use crate::expr::type_fit::{TypeFitCounter, TypeFits};
use crate::flow::{Node, Port};
use crate::nodes::kinds::clean::{CleanConfig, Step};
use crate::plan::{Fingerprint, RelationId};
use crate::value::Fields;

/// The node's input, and the steps before the open one. Editing the open step changes neither.
type InputKey = (Option<Fingerprint>, Vec<Step>);

#[derive(Default)]
pub struct StepLookups {
    input: AsyncMemo<InputKey, StepInput>,
    /// The key is the input's fingerprint and the step's columns.
    type_fits: AsyncMemo<(Fingerprint, Vec<String>), TypeFits>,
    summary: AsyncMemo<Fingerprint, Option<Arc<Summary>>>,
    /// The index of the open step, and whether it has been scrolled into view.
    scrolled_to: Option<(usize, bool)>,
}

#[derive(Clone)]
struct StepInput {
    compiled: Arc<CompiledFlow>,
    port: Port,
    relation: RelationId,
}

impl StepInput {
    fn compile(engine: &Engine, job: &Job, port: Port, control: &Control) -> Result<Self> {
        let compiled = engine.check(job, ScanMode::Full, control)?;
        let relation = compiled.relation(&port).ok_or_else(|| Error::invalid("an earlier step needs attention"))?;
        Ok(Self { compiled: Arc::new(compiled), port, relation })
    }

    fn fingerprint(&self) -> Fingerprint {
        self.compiled.plan.fingerprint(self.relation)
    }

    fn count_type_fits(&self, engine: &Engine, columns: &[String], control: &Control) -> Result<TypeFits> {
        let mut counter = TypeFitCounter::default();
        engine.each_batch(&self.compiled, self.relation, control, |batch| {
            for name in columns {
                control.check()?;
                if let Some(ty) = self.compiled.plan[self.relation].columns.get(name)
                    && let Some(array) = batch.column_by_name(name)
                {
                    counter.add(array, ty)?;
                }
            }
            Ok(())
        })?;
        Ok(counter.finish())
    }
}

impl StepLookups {
    pub fn is_working(&self) -> bool {
        self.input.working().or(self.type_fits.working()).or(self.summary.working()).is_some()
    }

    pub(super) fn follow(&mut self, context: &egui::Context, scene: &Scene, node: &Node, index: usize) {
        if self.scrolled_to.is_none_or(|(open, _)| open != index) {
            *self = Self { scrolled_to: Some((index, false)), ..Self::default() };
        }
        let compiled = scene.analyzer.compiled();
        let fingerprint = compiled.and_then(|it| Some(it.plan.fingerprint(it.relation(node.input(0)?)?)));
        let mut earlier_steps = CleanConfig::STEPS.get(node);
        earlier_steps.truncate(index);
        self.input.follow(context, (fingerprint, earlier_steps), || {
            let engine = scene.analyzer.engine.clone();
            let flow = cleaning::with_first_steps(scene.flow, &node.name, index);
            let job = Job { flow, ..Job::clone(scene.analyzer.job()) };
            let port = match node.input(0) {
                Some(input) if index == 0 => input.clone(),
                _ => Port::main(&node.name),
            };
            move |control: &Control, _: Publish<StepInput>| StepInput::compile(&engine, &job, port, control)
        });
    }

    /// Whether to scroll to the open step, which is done once, when its editor has its full height.
    pub(super) fn take_wish_to_scroll(&mut self) -> bool {
        let is_working = self.is_working();
        match &mut self.scrolled_to {
            Some((_, is_done)) if !is_working => !std::mem::replace(is_done, true),
            _ => false,
        }
    }

    pub(super) fn columns(&self) -> Option<Fields> {
        let input = self.input.value()?;
        Some(input.compiled.plan[input.relation].columns.clone())
    }

    /// The profile of the step's input, once it has been computed.
    pub(super) fn summary(&mut self, context: &egui::Context, scene: &Scene) -> Option<Arc<Summary>> {
        let input = self.input.value()?;
        self.summary.follow(context, input.fingerprint(), || {
            let engine = scene.analyzer.engine.clone();
            let input = input.clone();
            move |control: &Control, publish: Publish<Option<Arc<Summary>>>| {
                let view = View { port: input.port, search: String::new(), rows: 0..1, wants_profile: true };
                Ok(engine.view(&input.compiled, &view, control, &|state| publish(state.summary.clone()))?.summary)
            }
        });
        self.summary.fresh()?.clone()
    }

    /// How many of all the values of some columns each type fits, once they have been counted.
    pub(super) fn type_fits(
        &mut self,
        context: &egui::Context,
        scene: &Scene,
        columns: &[String],
    ) -> Option<Result<&TypeFits, &Error>> {
        let input = self.input.value()?;
        self.type_fits.follow(context, (input.fingerprint(), columns.to_vec()), || {
            let engine = scene.analyzer.engine.clone();
            let input = input.clone();
            let columns = columns.to_vec();
            move |control: &Control, _: Publish<TypeFits>| input.count_type_fits(&engine, &columns, control)
        });
        self.type_fits.fresh().map(Ok).or(self.type_fits.error().map(Err))
    }
}
