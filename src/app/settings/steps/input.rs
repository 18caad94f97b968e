//! Looks up the rows that go into the open step, whose columns, values and types its editor offers.

use std::sync::Arc;

use crate::app::Scene;
use crate::app::background::{AsyncMemo, Publish};
use crate::compile::CompiledFlow;
use crate::diagnostics::{Error, Result};
use crate::engine::{Control, Engine, Summary, View};
use crate::expr::type_fit::{TypeFitCounter, TypeFits};
use crate::flow::{Node, Port};
use crate::nodes::kinds::clean;
use crate::plan::{Fingerprint, RelationId};
use crate::value::Fields;

/// The lookups are keyed by the fingerprint of the step's input, which editing the step itself does not change.
#[derive(Default)]
pub struct StepLookups {
    /// The index of the open step.
    index: Option<usize>,
    input: Option<StepInput>,
    type_fits: AsyncMemo<(Fingerprint, Vec<String>), TypeFits>,
    /// The flag in the key says whether the schemas are exact.
    summary: AsyncMemo<(Fingerprint, bool), Option<Arc<Summary>>>,
    is_scrolled_to: bool,
}

#[derive(Clone)]
struct StepInput {
    compiled: Arc<CompiledFlow>,
    port: Port,
    relation: RelationId,
}

impl StepInput {
    fn of(scene: &Scene, node: &Node, index: usize) -> Option<Self> {
        let port = match index.checked_sub(1) {
            Some(previous) => clean::port_after(&node.name, previous),
            None => node.input(0)?.clone(),
        };
        let compiled = scene.analyzer.analysis()?.compiled.clone();
        Some(Self { relation: compiled.relation(&port)?, compiled, port })
    }

    fn columns(&self) -> &Fields {
        &self.compiled.plan[self.relation].columns
    }

    fn fingerprint(&self) -> Fingerprint {
        self.compiled.plan.fingerprint(self.relation)
    }

    fn count_type_fits(&self, engine: &Engine, columns: &[String], control: &Control) -> Result<TypeFits> {
        let mut counter = TypeFitCounter::default();
        engine.each_batch(&self.compiled, self.relation, control, |batch| {
            for name in columns {
                control.check()?;
                if let Some(ty) = self.columns().get(name)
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
        self.type_fits.working().or(self.summary.working()).is_some()
    }

    pub(super) fn follow(&mut self, scene: &Scene, node: &Node, index: usize) {
        if self.index != Some(index) {
            *self = Self { index: Some(index), ..Self::default() };
        }
        self.input = StepInput::of(scene, node, index);
        self.type_fits.poll();
        self.summary.poll();
    }

    /// Whether to scroll to the open step, which is done once, when its editor has its full height.
    pub(super) fn take_wish_to_scroll(&mut self) -> bool {
        self.input.is_some() && !self.is_working() && !std::mem::replace(&mut self.is_scrolled_to, true)
    }

    pub(super) fn columns(&self) -> Option<&Fields> {
        self.input.as_ref().map(StepInput::columns)
    }

    /// The profile of the step's input, once it has been computed.
    pub(super) fn summary(&mut self, context: &egui::Context, scene: &Scene) -> Option<Arc<Summary>> {
        let input = self.input.as_ref()?;
        self.summary.follow(context, (input.fingerprint(), input.compiled.is_exact), || {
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
        let input = self.input.as_ref()?;
        // An edit is compiled from samples first, and the counts from before it stay in view meanwhile.
        if input.compiled.is_exact {
            self.type_fits.follow(context, (input.fingerprint(), columns.to_vec()), || {
                let engine = scene.analyzer.engine.clone();
                let input = input.clone();
                let columns = columns.to_vec();
                move |control: &Control, _: Publish<TypeFits>| input.count_type_fits(&engine, &columns, control)
            });
        }
        self.type_fits.fresh().map(Ok).or(self.type_fits.error().map(Err))
    }
}
