//! What the grid asks to see of a port, and what it is given.

use std::ops::Range;
use std::sync::Arc;

use super::page::Preview;
use super::profile::Profile;
use crate::diagnostics::Result;
use crate::flow::Port;
use crate::value::Fields;

/// How many of a column's commonest values a summary lists.
const TOP_VALUES: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub port: Port,
    /// A text that each row must have in some cell, ignoring case. If it is empty, all rows match.
    pub search: String,
    /// The rows of the page, counted from 0 among those that match the search.
    pub rows: Range<usize>,
    pub wants_profile: bool,
}

/// The profile of all the rows of a view.
pub struct Summary {
    pub columns: Fields,
    pub profile: Arc<Profile>,
    /// Whether the profile is of a sample.
    pub is_partial: bool,
    /// Each column's commonest values, so that no frame has to sort them.
    pub top_values: Vec<Vec<(String, u64)>>,
}

impl Summary {
    pub(super) fn new(columns: &Fields, profile: Arc<Profile>, is_partial: bool) -> Self {
        let top_values = profile.children.iter().map(|column| column.top_values(TOP_VALUES)).collect();
        Self { columns: columns.clone(), profile, is_partial, top_values }
    }
}

pub(super) enum ViewUpdate {
    Page(Result<Preview>),
    Summary(Summary),
}

/// What is known of a view so far. Results from a sample come first, and those from all the input replace them.
#[derive(Clone)]
pub struct ViewState {
    pub view: View,
    pub page: Option<Result<Arc<Preview>>>,
    pub summary: Option<Arc<Summary>>,
}

impl ViewState {
    pub(super) fn new(view: &View) -> Self {
        Self { view: view.clone(), page: None, summary: None }
    }

    fn rows_shown(&self) -> usize {
        if let Some(Ok(page)) = &self.page { page.rows() } else { 0 }
    }

    pub(super) fn update(&mut self, update: ViewUpdate) {
        match update {
            // The first rows from all the input do not replace a longer page from a sample.
            ViewUpdate::Page(Ok(page)) if page.is_partial && page.rows() < self.rows_shown() => {}
            ViewUpdate::Page(page) => self.page = Some(page.map(Arc::new)),
            ViewUpdate::Summary(summary) => self.summary = Some(Arc::new(summary)),
        }
    }
}
