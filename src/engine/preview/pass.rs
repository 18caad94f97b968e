//! One pass over the data, which gives the nodes' counts, the views' pages and their profiles, and fills the cache.
//!
//! It starts from the cached rows nearest to what is asked for, so it runs only the nodes that an edit has affected.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use futures::future::{join, join_all};

use super::cache::Priority;
use super::outcomes::Outcomes;
use super::page::{PageBuilder, matching_rows};
use super::profile::Profile;
use super::view::{Summary, View, ViewUpdate};
use crate::compile::CompiledFlow;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::engine::exec::Query;
use crate::engine::exec::stream::BatchStream;
use crate::engine::{Control, Engine, ScanMode};
use crate::plan::optimize::{Demand, Root, split_documents};
use crate::plan::{Fingerprint, Plan, Relation, RelationId};

/// A page that is not full after this long is shown as it is, and again as it grows until it fills a screen.
const EARLY_PAGE_DELAY: Duration = Duration::from_millis(25);
const MAX_EARLY_ROWS: usize = 60;

/// A view whose port has rows.
pub struct OpenView<'a> {
    pub view: &'a View,
    pub relation: RelationId,
    pub publish: Box<dyn Fn(ViewUpdate) + 'a>,
}

impl OpenView<'_> {
    fn profile_key(&self, plan: &Plan) -> Fingerprint {
        Fingerprint::of(&self.view.search, &[plan.fingerprint(self.relation)])
    }
}

/// What a pass computes besides its views.
#[derive(Clone, Copy, PartialEq)]
pub enum PassScope {
    /// Every node whose outcome is not known.
    AllNodes,
    ViewsOnly,
}

pub struct Pass<'a> {
    pub engine: &'a Engine,
    pub compiled: &'a CompiledFlow,
    pub views: Vec<&'a OpenView<'a>>,
    pub control: &'a Control,
}

/// Whether a query calls a function such as `uuid`.
fn draws(query: &Query) -> bool {
    query.subplan.computed().any(|(_, relation)| relation.is_volatile())
}

impl<'a> Pass<'a> {
    /// Gives each view its page and its profile from samples. Nothing that comes from a sample is cached.
    pub fn run_on_samples(&self) -> Result<()> {
        if self.views.is_empty() {
            return Ok(());
        }
        let roots = self.views.iter().map(|view| Root::rows(view.relation)).collect();
        let query = self.engine.cached_query(self.compiled.bound_plan(), roots, ScanMode::Sample);
        self.engine.runtime.block_on(async {
            match self.engine.execute(&query, self.control) {
                Ok(execution) => {
                    let views = self.views.iter().zip(execution.streams);
                    join_all(views.map(|(view, stream)| self.read_view(view, stream, query.mode, false))).await;
                }
                Err(error) => self.fail_views(&error, query.mode),
            }
        });
        self.control.check()
    }

    /// Computes the views from all the input. With [`PassScope::AllNodes`] it also completes `outcomes`.
    pub fn run(&self, outcomes: &mut Outcomes<'a>, scope: PassScope) -> Result<()> {
        let cache = &self.engine.previews;
        let plan = &self.compiled.plan;
        let mut query = self.query(outcomes, scope);
        if scope == PassScope::AllNodes && self.draws_again(&query, outcomes) {
            // The counts and rows from the earlier random values would not match the new ones.
            cache.forget_volatile();
            *outcomes = Outcomes::new(self.compiled, cache);
            query = self.query(outcomes, scope);
        }
        // Only the pass that counts the nodes may keep its random values, or the rows would not match the counts.
        let keeps_volatile = scope == PassScope::AllNodes || !draws(&query);
        let may_cache = |id| keeps_volatile || !plan.fingerprint(id).is_volatile;
        let priorities = self.priorities();
        for (id, priority) in &priorities {
            cache.touch_rows(plan.fingerprint(*id), *priority);
        }
        let worth_keeping = self.worth_keeping();

        self.engine.runtime.block_on(async {
            let mut execution = self.engine.execute(&query, self.control).inspect_err(|error| {
                self.fail_views(error, ScanMode::Full);
            })?;
            let mut view_streams = std::mem::take(&mut execution.streams);
            let output_streams = view_streams.split_off(self.views.len());
            let views = self.views.iter().zip(view_streams);
            let views =
                views.map(|(view, stream)| self.read_view(view, stream, ScanMode::Full, may_cache(view.relation)));
            let outputs = query.subplan.roots[self.views.len()..].iter().zip(output_streams).map(|(root, stream)| {
                let id = root.relation;
                let is_kept = root.demand == Demand::Everything && worth_keeping.contains(&id) && may_cache(id);
                let priority = is_kept.then(|| priorities.get(&id).copied().unwrap_or(Priority::Other));
                let is_counted = scope == PassScope::AllNodes && !outcomes.is_known(id);
                async move { (id, self.read_output(id, stream, priority, is_counted).await) }
            });
            let (_, results) = join(join_all(views), join_all(outputs)).await;
            self.control.check()?;
            if scope == PassScope::AllNodes {
                let count = |(id, result): (_, Result<()>)| (id, result.map(|()| execution.count(id).unwrap_or(0)));
                let stats_of = |node: &str| execution.stats_by_node[node].snapshot();
                outcomes.record(&results.into_iter().map(count).collect(), stats_of, cache);
            }
            Ok(())
        })
    }

    /// Whether the query draws random values where some are known already, even if only from a cancelled pass.
    fn draws_again(&self, query: &Query, outcomes: &Outcomes) -> bool {
        let has_random_rows = |id| {
            let fingerprint = self.compiled.plan.fingerprint(id);
            fingerprint.is_volatile && self.engine.previews.touch_rows(fingerprint, Priority::Other)
        };
        let has_random_profile = |view: &&OpenView| {
            let key = view.profile_key(&self.compiled.plan);
            key.is_volatile && !outcomes.is_known(view.relation) && self.engine.previews.profile(key).is_some()
        };
        let is_drawn =
            |(id, relation): (_, &Relation)| relation.is_volatile() && outcomes.is_known(id) || has_random_rows(id);
        draws(query) && (query.subplan.computed().any(is_drawn) || self.views.iter().any(has_random_profile))
    }

    /// The query for this pass. Its roots are the views, and then each node output that it computes.
    fn query(&self, outcomes: &Outcomes, scope: PassScope) -> Query<'a> {
        let must_run = |id| scope == PassScope::AllNodes && !outcomes.is_known(id);
        let views = self.views.iter().map(|view| Root::rows(view.relation));
        let counted = outcomes.outputs().filter(|id| must_run(*id));
        let roots = views.chain(counted.map(|relation| Root { relation, demand: Demand::Count })).collect();
        let mut query = self.engine.cached_query_running(self.compiled.bound_plan(), roots, must_run);

        // The pieces of a large document are not its rows, and so cannot be kept for other consumers.
        let split_paths = split_documents(&query.subplan);
        let is_in_pieces = |id| split_paths.contains_key(&id) && self.compiled.bound_plan().is_large_document(id);
        let computed: BTreeSet<RelationId> = query.subplan.computed().map(|(id, _)| id).collect();
        query.subplan.roots.truncate(self.views.len());
        for relation in outcomes.outputs().filter(|id| computed.contains(id)) {
            let demand = if is_in_pieces(relation) { Demand::Count } else { Demand::Everything };
            query.subplan.roots.push(Root { relation, demand });
        }
        query
    }

    /// The priorities of the rows in view and of the rows that their nodes read.
    fn priorities(&self) -> HashMap<RelationId, Priority> {
        let plan = &self.compiled.plan;
        let mut priorities = HashMap::new();
        let mut raise = |id, priority: Priority| {
            let known = priorities.entry(id).or_insert(priority);
            *known = priority.max(*known);
        };
        for view in &self.views {
            let node = &plan[view.relation].node;
            let is_costly = plan.relations_of(node).any(|(_, relation)| relation.operator.is_blocking());
            raise(view.relation, if is_costly { Priority::ViewedAndCostly } else { Priority::Viewed });
            for (_, relation) in plan.relations_of(node) {
                for input in relation.inputs.iter().filter(|input| plan[**input].node != *node) {
                    raise(*input, Priority::FeedsView);
                }
            }
        }
        priorities
    }

    /// The relations whose rows would be read again: by another node, by scrolling, or because even their first page
    /// is slow or random. The rest stream, so that merely opening a large file takes little memory.
    fn worth_keeping(&self) -> BTreeSet<RelationId> {
        let plan = &self.compiled.plan;
        let mut kept = BTreeSet::new();
        if !self.engine.previews.is_enabled() {
            return kept;
        }
        let mut costly = BTreeSet::new();
        for (id, relation) in plan.relations() {
            kept.extend(relation.inputs.iter().filter(|input| plan[**input].node != relation.node));
            let follows_costly = relation.inputs.iter().any(|input| costly.contains(input));
            if follows_costly || relation.operator.is_blocking() || relation.is_volatile() {
                costly.insert(id);
            }
        }
        kept.extend(costly);
        kept.extend(self.views.iter().filter(|view| view.view.rows.start > 0).map(|view| view.relation));
        kept
    }

    /// Reads a node's output to its end if it is counted, and otherwise for as long as the cache wants its rows.
    async fn read_output(
        &self,
        id: RelationId,
        stream: BatchStream,
        keep: Option<Priority>,
        is_counted: bool,
    ) -> Result<()> {
        let fingerprint = self.compiled.plan.fingerprint(id);
        let mut draft = keep.map(|priority| self.engine.previews.draft(fingerprint, stream.schema.clone(), priority));
        let mut batches = stream.batches();
        while (is_counted || draft.is_some())
            && let Some(batch) = batches.try_next().await?
        {
            draft = draft.and_then(|draft| draft.with_batch(batch));
        }
        if let Some(draft) = draft {
            draft.finish();
        }
        Ok(())
    }

    /// Publishes a view's page as soon as it is full, and its profile at the end.
    async fn read_view(&self, view: &OpenView<'_>, stream: BatchStream, mode: ScanMode, may_cache: bool) {
        let plan = &self.compiled.plan;
        let columns = &plan[view.relation].columns;
        let is_partial = mode == ScanMode::Sample;
        let publish_page = |page: PageBuilder| (view.publish)(ViewUpdate::Page(Ok(page.finish(is_partial))));
        let publish_profile = |profile| (view.publish)(ViewUpdate::Summary(Summary::new(columns, profile, is_partial)));

        let known_profile = self.engine.previews.profile(view.profile_key(plan));
        let mut profile = None;
        if view.view.wants_profile && known_profile.is_none() {
            profile = Some(Profile::default());
        }
        let mut page = Some(PageBuilder::new(columns.clone(), view.view.rows.clone()));
        let started = Instant::now();
        let mut rows_shown = 0;
        let result: Result<()> = async {
            let mut batches = matching_rows(stream, &view.view.search)?.batches();
            while (page.is_some() || profile.is_some())
                && let Some(batch) = batches.try_next().await?
            {
                if let Some(page) = &mut page {
                    page.add(&batch);
                }
                if let Some(full) = page.take_if(|page| page.is_full()) {
                    publish_page(full);
                }
                // Rare rows would fill a page only at the end of the input, so the first of them are shown as they come.
                if let Some(page) = &page
                    && rows_shown < page.rows().min(MAX_EARLY_ROWS)
                    && started.elapsed() > EARLY_PAGE_DELAY
                {
                    rows_shown = page.rows();
                    (view.publish)(ViewUpdate::Page(Ok(page.clone().finish(true))));
                }
                if let Some(profile) = &mut profile {
                    profile.add_rows(&batch)?;
                }
            }
            Ok(())
        }
        .await;
        match (result, page) {
            (Ok(()), Some(last)) => publish_page(last),
            (Ok(()), None) => {}
            (Err(error), Some(_)) => return self.fail_view(view, &error, mode),
            // The page stands, and the node reports the problem in a later row.
            (Err(_), None) => return,
        }
        if let Some(profile) = profile.map(Arc::new) {
            if may_cache {
                self.engine.previews.insert_profile(view.profile_key(plan), profile.clone());
            }
            publish_profile(profile);
        } else if let Some(profile) = known_profile {
            (view.publish)(ViewUpdate::Summary(Summary::new(columns, profile, false)));
        }
    }

    fn fail_views(&self, error: &Error, mode: ScanMode) {
        for view in &self.views {
            self.fail_view(view, error, mode);
        }
    }

    /// Shows an error in place of a view's page, unless it came from a sample and the whole input may not have it.
    fn fail_view(&self, view: &OpenView, error: &Error, mode: ScanMode) {
        let may_pass = mode == ScanMode::Sample && error.may_depend_on_sample();
        if error.kind != ErrorKind::Cancelled && !may_pass {
            let error = self.engine.remote.redacted(error.clone());
            (view.publish)(ViewUpdate::Page(Err(error)));
        }
    }
}
