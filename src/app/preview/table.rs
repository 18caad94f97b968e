//! The page and the profile of the port in a grid.
//!
//! After an edit both come from the analysis. Only another node, search or page takes work of its own.

use std::ops::Range;
use std::sync::Arc;

use crate::app::analyzer::{Analyzer, JobAnalysis};
use crate::app::background::AsyncMemo;
use crate::diagnostics::{Error, Result};
use crate::engine::{Control, Preview, Summary, View, ViewState};
use crate::flow::Port;
use crate::value::print::Printer;

/// Three pages are held: the one in view, and one to each side.
const PAGE_ROWS: usize = 1000;

/// Rows and columns, counted from 0. `head` is the corner that was clicked last.
#[derive(Clone, Copy, PartialEq)]
pub struct Cells {
    pub anchor: (usize, usize),
    pub head: (usize, usize),
}

impl Cells {
    pub fn rows(&self) -> Range<usize> {
        self.anchor.0.min(self.head.0)..self.anchor.0.max(self.head.0) + 1
    }

    pub fn columns(&self) -> Range<usize> {
        self.anchor.1.min(self.head.1)..self.anchor.1.max(self.head.1) + 1
    }
}

#[derive(Default)]
pub struct Table {
    pub port: Option<Port>,
    pub search: String,
    /// The profile and a page, where the analysis does not give them. The key is its version and the search.
    own_view: AsyncMemo<(RowsVersion, String), ViewState>,
    /// The page that has been scrolled to since.
    scrolled_view: AsyncMemo<(RowsVersion, View), ViewState>,
    /// The analysis gives the page and the profile, and is still at it.
    awaits_analysis: bool,
    page: Latest<Result<Arc<Preview>>>,
    summary: Latest<Arc<Summary>>,
    /// The row at the top. A pixel offset could not tell millions of rows apart.
    pub first_row: f64,
    pub selected: Option<Cells>,
    /// Whether the search's first match has yet to be scrolled to.
    seeks_match: bool,
}

/// Changes when an analysis may give a port other rows.
#[derive(Clone, Copy, PartialEq)]
struct RowsVersion {
    serial: u64,
    /// The rows depend on random values, and the analysis has yet to cache the ones that it counts.
    is_provisional: bool,
}

impl RowsVersion {
    fn of(analysis: &JobAnalysis, port: &Port) -> Self {
        let compiled = &analysis.compiled;
        let is_volatile = compiled.relation(port).is_some_and(|id| compiled.plan.fingerprint(id).is_volatile);
        Self { serial: analysis.serial, is_provisional: is_volatile && !analysis.dry_run.is_complete }
    }
}

/// The newest value, which stays in view while the next is computed.
struct Latest<T> {
    value: Option<T>,
    is_current: bool,
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self { value: None, is_current: false }
    }
}

impl<T> Latest<T> {
    fn update(&mut self, current: Option<T>) {
        self.is_current = current.is_some();
        if current.is_some() {
            self.value = current;
        }
    }

    fn current(&self) -> Option<&T> {
        if self.is_current { self.value.as_ref() } else { None }
    }
}

/// The background work that computes a view.
fn compute(
    analyzer: &Analyzer,
    analysis: &JobAnalysis,
    view: View,
) -> impl FnOnce(&Control, &dyn Fn(ViewState)) -> Result<ViewState> + use<> {
    let engine = analyzer.engine.clone();
    let compiled = analysis.compiled.clone();
    move |control, publish| engine.view(&compiled, &view, control, &|state| publish(state.clone()))
}

impl Table {
    /// What this table would show of a port. It keeps its scroll position only for the same port and search.
    pub fn view_of(&self, port: Port, search: &str) -> View {
        let is_same = self.port.as_ref() == Some(&port) && self.search == search;
        let first_row = if is_same { self.first_row as usize } else { 0 };
        let start = (first_row / PAGE_ROWS).saturating_sub(1) * PAGE_ROWS;
        View { port, search: search.to_owned(), rows: start..start + 3 * PAGE_ROWS, wants_profile: true }
    }

    pub fn follow(&mut self, context: &egui::Context, analyzer: &Analyzer, port: Option<Port>, search: &str) {
        if self.port != port {
            *self = Self { port: port.clone(), ..Self::default() };
        }
        if self.search != search {
            self.search = search.to_owned();
            self.first_row = 0.0;
            self.selected = None;
            self.seeks_match = !search.is_empty();
        }
        self.awaits_analysis = false;
        let mut state = None;
        if let (Some(port), Some(analysis)) = (port, analyzer.analysis())
            && analysis.compiled.relation(&port).is_some()
        {
            state = self.follow_view(context, analyzer, analysis, self.view_of(port, search));
        } else {
            self.own_view.suspend();
            self.scrolled_view.suspend();
        }
        self.summary.update(state.as_ref().and_then(|state| state.summary.clone()));
        self.page.update(state.and_then(|state| state.page));
    }

    /// What is known of a view by now. It starts the work for whatever the analysis does not give.
    fn follow_view(
        &mut self,
        context: &egui::Context,
        analyzer: &Analyzer,
        analysis: &JobAnalysis,
        view: View,
    ) -> Option<ViewState> {
        let version = RowsVersion::of(analysis, &view.port);
        let is_of_view = |state: &&ViewState| state.view.port == view.port && state.view.search == view.search;
        let state = if let Some(state) = analysis.views.iter().find(is_of_view) {
            self.own_view.suspend();
            self.awaits_analysis = analyzer.working().is_some();
            state.clone()
        } else {
            let key = (version, view.search.clone());
            self.own_view.follow(context, key, || compute(analyzer, analysis, view.clone()));
            outcome(&self.own_view, &view)?
        };
        if state.view.rows == view.rows {
            self.scrolled_view.suspend();
            return Some(state);
        }
        let view = View { wants_profile: false, ..view };
        self.scrolled_view.follow(context, (version, view.clone()), || compute(analyzer, analysis, view.clone()));
        Some(ViewState { page: outcome(&self.scrolled_view, &view).and_then(|scrolled| scrolled.page), ..state })
    }

    /// The column of a new search's first match, once.
    pub fn take_match(&mut self) -> Option<usize> {
        if !self.seeks_match {
            return None;
        }
        let (batch, row) = self.fresh_rows()?.locate(0)?;
        let wanted = self.search.to_lowercase();
        let mut texts = batch.columns().iter().map(|column| Printer::new(column).to_text(row).unwrap_or_default());
        let column = texts.position(|text| text.to_lowercase().contains(&wanted));
        self.seeks_match = false;
        column
    }

    /// The newest page, which may be from before the last edit.
    pub fn rows(&self) -> Option<&Preview> {
        self.page.value.as_ref()?.as_deref().ok()
    }

    pub fn fresh_rows(&self) -> Option<&Preview> {
        self.page.current()?.as_deref().ok()
    }

    /// The newest summary, as long as it has the same columns as the page.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.value.as_deref().filter(|summary| self.rows().is_some_and(|rows| rows.columns == summary.columns))
    }

    pub fn error(&self) -> Option<&Error> {
        self.page.current()?.as_ref().err()
    }

    /// How many rows there are as far as is known, and whether that is all of them.
    pub fn count(&self) -> (usize, bool) {
        if let Some(summary) = self.summary.current()
            && !summary.is_partial
        {
            return (summary.profile.count as usize, true);
        }
        let Some(page) = self.rows() else { return (0, false) };
        if page.start == 0 && !page.has_more && !page.is_partial {
            return (page.rows(), true);
        }
        let profiled = self.summary().map_or(0, |summary| summary.profile.count as usize);
        (profiled.max(page.start + page.rows()), false)
    }

    pub fn is_working(&self) -> bool {
        self.awaits_analysis || self.own_view.working().is_some() || self.scrolled_view.working().is_some()
    }
}

/// What the work for the present key has given so far. Its failure is the page's.
fn outcome<K: PartialEq>(memo: &AsyncMemo<K, ViewState>, view: &View) -> Option<ViewState> {
    match memo.error() {
        Some(error) => Some(ViewState { view: view.clone(), page: Some(Err(error.clone())), summary: None }),
        None => memo.fresh().cloned(),
    }
}
