//! The rows and the profile of one port, fetched in the background: first from the sample, then exactly.

use std::ops::Range;
use std::sync::Arc;

use crate::app::analyzer::Analyzer;
use crate::app::background::AsyncMemo;
use crate::diagnostics::Error;
use crate::engine::{Control, Preview, Profile, ScanMode, View};
use crate::flow::Port;
use crate::value::Fields;
use crate::value::print::Printer;

/// Three pages are held: the one in view, and one to each side.
const PAGE_ROWS: usize = 1000;

#[derive(Clone)]
pub struct Summary {
    pub columns: Fields,
    pub profile: Arc<Profile>,
    pub is_partial: bool,
    /// Each column's commonest values, ready for every frame.
    pub top_values: Arc<Vec<Vec<(String, u64)>>>,
}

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
    page: AsyncMemo<(u64, String, usize), Preview>,
    summary: AsyncMemo<(u64, String), Summary>,
    /// The row at the top. A pixel offset could not tell millions of rows apart.
    pub first_row: f64,
    pub selected: Option<Cells>,
    /// Whether the search's first match has yet to be scrolled to.
    seeks_match: bool,
}

impl Table {
    pub fn follow(&mut self, context: &egui::Context, analyzer: &Analyzer, port: Option<Port>, search: &str) {
        if self.port != port {
            *self = Self { port, ..Self::default() };
        }
        if self.search != search {
            (self.search, self.first_row, self.selected) = (search.to_owned(), 0.0, None);
            self.seeks_match = !search.is_empty();
        }
        let found =
            analyzer.analysis().and_then(|analysis| Some((analysis, analysis.compiled.relation(self.port.as_ref()?)?)));
        let Some((analysis, rows)) = found else {
            self.page.suspend();
            return self.summary.suspend();
        };
        let inputs = || (analyzer.engine.clone(), analysis.compiled.clone(), search.to_owned());
        let start = (self.first_row as usize / PAGE_ROWS).saturating_sub(1) * PAGE_ROWS;
        self.page.follow(context, (analysis.serial, search.to_owned(), start), || {
            let (engine, compiled, search) = inputs();
            move |control: &Control, publish: &dyn Fn(Preview)| {
                let view = View { compiled: &compiled, rows, mode: ScanMode::Sample, search: &search };
                sample_then_whole(view, start > 0, publish, |view| {
                    engine.page(view, start..start + 3 * PAGE_ROWS, control)
                })
            }
        });
        self.summary.follow(context, (analysis.serial, search.to_owned()), || {
            let (engine, compiled, search) = inputs();
            move |control: &Control, publish: &dyn Fn(Summary)| {
                sample_then_whole(
                    View { compiled: &compiled, rows, mode: ScanMode::Sample, search: &search },
                    false,
                    publish,
                    |view| {
                        let mut profile = Profile::default();
                        engine.each_batch(view, control, |batch| profile.add_rows(batch))?;
                        let top_values =
                            Arc::new(profile.children.iter().map(|column| column.top_values(12)).collect());
                        let (columns, is_partial) =
                            (compiled.plan[rows].columns.clone(), view.mode == ScanMode::Sample && !view.is_small());
                        Ok(Summary { columns, profile: Arc::new(profile), is_partial, top_values })
                    },
                )
            }
        });
    }

    /// The column of a new search's first match, once.
    pub fn take_match(&mut self) -> Option<usize> {
        let (batch, row) = self.fresh_rows().filter(|_| self.seeks_match)?.locate(0)?;
        let wanted = self.search.to_lowercase();
        let mut texts = batch.columns().iter().map(|column| Printer::new(column).to_text(row).unwrap_or_default());
        let column = texts.position(|text| text.to_lowercase().contains(&wanted));
        self.seeks_match = false;
        column
    }

    /// They may be from before the last edit.
    pub fn rows(&self) -> Option<&Preview> {
        self.page.value()
    }

    pub fn fresh_rows(&self) -> Option<&Preview> {
        self.page.fresh()
    }

    /// Only while it has the same columns as the rows.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.value().filter(|summary| self.rows().is_some_and(|rows| rows.columns == summary.columns))
    }

    pub fn error(&self) -> Option<&Error> {
        self.page.error()
    }

    /// How many rows there are as far as is known, and whether that is all of them.
    pub fn count(&self) -> (usize, bool) {
        let rows = self.rows();
        match (self.summary.fresh(), self.summary()) {
            (Some(fresh), _) if !fresh.is_partial => (fresh.profile.count as usize, true),
            _ if let Some(all) = rows.filter(|rows| !rows.has_more && !rows.is_partial && rows.start == 0) => {
                (all.rows(), true)
            }
            (_, summary) => (
                rows.map_or(0, |it| it.start + it.rows()).max(summary.map_or(0, |it| it.profile.count as usize)),
                false,
            ),
        }
    }

    pub fn is_working(&self) -> bool {
        self.page.working().or(self.summary.working()).is_some()
    }
}

/// The whole input is read only once its types are known.
fn sample_then_whole<T>(
    sample: View,
    skips_sample: bool,
    publish: &dyn Fn(T),
    compute: impl Fn(&View) -> Result<T, Error>,
) -> Result<T, Error> {
    if sample.is_small() || !sample.compiled.is_exact {
        return compute(&sample);
    }
    if !skips_sample {
        publish(compute(&sample)?);
    }
    compute(&View { mode: ScanMode::Full, ..sample })
}
