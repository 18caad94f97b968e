//! All that the designer shows of a flow, worked out after each edit: first from samples, and then from all the input.

use std::cell::RefCell;
use std::sync::Arc;

use super::cache::Priority;
use super::outcomes::{DryRun, Outcomes};
use super::pass::{OpenView, Pass, PassScope};
use super::view::{View, ViewState, ViewUpdate};
use crate::compile::{CompiledFlow, Job};
use crate::diagnostics::Result;
use crate::engine::{Control, Engine, ScanMode, now};

#[derive(Clone)]
pub struct Analysis {
    pub compiled: Arc<CompiledFlow>,
    pub dry_run: Arc<DryRun>,
    /// One for each view that was asked for, in order.
    pub views: Vec<ViewState>,
}

impl Analysis {
    /// Whether each view has its page from all the input, or cannot have one.
    pub fn has_final_pages(&self) -> bool {
        self.views.iter().all(|state| match &state.page {
            Some(Ok(page)) => !page.is_partial,
            Some(Err(_)) => true,
            None => self.compiled.relation(&state.view.port).is_none(),
        })
    }
}

impl Engine {
    /// Compiles a flow, and computes every node and the views in one pass. `publish` gets each result on the way, and
    /// the last is returned. This fails only when it is cancelled, or when the plan cannot be started.
    pub fn analyze(
        &self,
        job: &Job,
        views: &[View],
        control: &Control,
        publish: &dyn Fn(&Analysis),
    ) -> Result<Analysis> {
        let started = self.previews.clock(now());
        let mut compiled = Arc::new(self.compile_at(job, started, ScanMode::Sample, control)?);
        let without_pages = |compiled: &Arc<CompiledFlow>, dry_run| Analysis {
            compiled: compiled.clone(),
            dry_run: Arc::new(dry_run),
            views: views.iter().map(ViewState::new).collect(),
        };
        let analysis = RefCell::new(without_pages(&compiled, DryRun::default()));
        let update_view = |index: usize, update: ViewUpdate| {
            analysis.borrow_mut().views[index].update(update);
            publish(&analysis.borrow());
        };

        if !compiled.is_exact {
            publish(&analysis.borrow());
            let open = open_views(&compiled, views, &update_view);
            self.pass(&compiled, open.iter().collect(), control).run_on_samples()?;
            compiled = Arc::new(self.compile_at(job, started, ScanMode::Full, control)?);
        }

        let plan = &compiled.plan;
        self.previews.begin_generation(plan.relations().map(|(id, _)| plan.fingerprint(id)));
        let mut outcomes = Outcomes::new(&compiled, &self.previews);
        analysis.replace(without_pages(&compiled, self.redacted_dry_run(&outcomes)));
        publish(&analysis.borrow());
        let open = open_views(&compiled, views, &update_view);
        self.show_samples(&compiled, &open, control)?.run(&mut outcomes, PassScope::AllNodes)?;
        analysis.borrow_mut().dry_run = Arc::new(self.redacted_dry_run(&outcomes));
        Ok(analysis.borrow().clone())
    }

    /// Computes one more view of a flow that has been analysed, such as another page or another node.
    pub fn view(
        &self,
        compiled: &CompiledFlow,
        view: &View,
        control: &Control,
        publish: &dyn Fn(&ViewState),
    ) -> Result<ViewState> {
        let state = RefCell::new(ViewState::new(view));
        let update_view = |_, update| {
            state.borrow_mut().update(update);
            publish(&state.borrow());
        };
        let open = open_views(compiled, std::slice::from_ref(view), &update_view);
        if compiled.is_exact {
            let mut outcomes = Outcomes::new(compiled, &self.previews);
            let pass = self.show_samples(compiled, &open, control)?;
            for view in &open {
                self.show_top_rows(compiled, view, control)?;
            }
            pass.run(&mut outcomes, PassScope::ViewsOnly)?;
        } else {
            self.pass(compiled, open.iter().collect(), control).run_on_samples()?;
        }
        Ok(state.borrow().clone())
    }

    /// Computes every row of every node that can be computed, and writes nothing.
    pub fn dry_run(&self, compiled: &CompiledFlow, control: &Control) -> Result<DryRun> {
        let mut outcomes = Outcomes::new(compiled, &self.previews);
        self.pass(compiled, vec![], control).run(&mut outcomes, PassScope::AllNodes)?;
        Ok(self.redacted_dry_run(&outcomes))
    }

    fn pass<'a>(&'a self, compiled: &'a CompiledFlow, views: Vec<&'a OpenView<'a>>, control: &'a Control) -> Pass<'a> {
        Pass { engine: self, compiled, views, control }
    }

    /// Shows a sample in each view whose exact rows may take a while, and gives the pass that computes those.
    fn show_samples<'a>(
        &'a self,
        compiled: &'a CompiledFlow,
        views: &'a [OpenView<'a>],
        control: &'a Control,
    ) -> Result<Pass<'a>> {
        let plan = compiled.bound_plan();
        // A large document is one row, which no one could read in a grid. Its first piece stands for it.
        let is_sample_only = |view: &OpenView| plan.is_large_document(view.relation);
        let is_slow = |view: &OpenView| {
            let is_cached = self.previews.touch_rows(plan.plan.fingerprint(view.relation), Priority::Viewed);
            !is_cached && view.view.rows.start == 0 && !plan.is_small(view.relation)
        };
        let sampled = views.iter().filter(|view| is_sample_only(view) || is_slow(view));
        self.pass(compiled, sampled.collect(), control).run_on_samples()?;
        Ok(self.pass(compiled, views.iter().filter(|view| !is_sample_only(view)).collect(), control))
    }

    fn redacted_dry_run(&self, outcomes: &Outcomes) -> DryRun {
        let dry_run = outcomes.dry_run();
        DryRun { problems: self.remote.redacted_all(dry_run.problems), ..dry_run }
    }
}

/// The views whose ports have rows. `update` gets each one's index among `views`.
fn open_views<'a>(
    compiled: &CompiledFlow,
    views: &'a [View],
    update: &'a dyn Fn(usize, ViewUpdate),
) -> Vec<OpenView<'a>> {
    let open = |(index, view): (usize, &'a View)| {
        let relation = compiled.relation(&view.port)?;
        Some(OpenView { view, relation, publish: Box::new(move |change| update(index, change)) })
    };
    views.iter().enumerate().filter_map(open).collect()
}
