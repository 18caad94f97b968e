//! Counts the pages and rows that have been read, and compares them with the totals that the API states.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};

use super::hints::StatedCount;
use super::page::Page;
use crate::diagnostics::messages::counted;

/// The counts and row hashes of the pages that have been kept.
#[derive(Default)]
pub struct Coverage {
    pub pages: u64,
    pub rows: u64,
    pub longest_page: usize,
    /// The number of consecutive empty pages at the end.
    pub empty_pages: u64,
    /// The flow starts at a later page, so the totals include rows that it does not want.
    pub starts_late: bool,
    has_uncounted_rows: bool,
    /// The first total that was stated. Later ones may count only what is left, or hide a row that slipped between
    /// pages.
    total: Option<StatedCount>,
    page_count: Option<StatedCount>,
    seen_pages: HashSet<u64>,
    seen_rows: HashSet<u64>,
    /// The number of rows that were on an earlier page too.
    repeats: u64,
    has_repeat_with_id: bool,
    /// Some rows of one page have the same id, so the id is not a key.
    are_ids_shared: bool,
}

fn fingerprint(page: &Page) -> u64 {
    let mut hasher = DefaultHasher::new();
    for row in page.rows() {
        hasher.write_u64(row.content);
    }
    hasher.finish()
}

impl Coverage {
    pub fn add(&mut self, page: &Page) {
        self.pages += 1;
        self.rows += page.rows().len() as u64;
        self.longest_page = self.longest_page.max(page.rows().len());
        self.empty_pages = if page.is_empty() { self.empty_pages + 1 } else { 0 };
        self.has_uncounted_rows |= page.rows.is_none();
        self.total = self.total.take().or_else(|| page.hints.total.clone());
        self.page_count = self.page_count.take().or_else(|| page.hints.page_count.clone());
        self.seen_pages.insert(fingerprint(page));
        for row in page.rows().iter().filter(|row| self.seen_rows.contains(&row.content)) {
            self.repeats += 1;
            self.has_repeat_with_id |= row.id.is_some();
        }
        let mut ids = HashSet::new();
        self.are_ids_shared |= !page.rows().iter().filter_map(|row| row.id).all(|id| ids.insert(id));
        self.seen_rows.extend(page.rows().iter().map(|row| row.content));
    }

    /// Returns whether an earlier page had exactly these rows.
    pub fn has_seen(&self, page: &Page) -> bool {
        !page.rows().is_empty() && self.seen_pages.contains(&fingerprint(page))
    }

    /// Returns whether a stated total or page count shows that everything has been read.
    pub fn is_complete(&self) -> bool {
        match (&self.total, &self.page_count) {
            (Some(total), _) => !total.is_lower_bound && total.count == self.rows,
            (None, Some(pages)) => pages.count <= self.pages,
            (None, None) => false,
        }
    }

    /// Describes how a stated total or page count shows that something has not been read, if it does.
    pub fn shortfall(&self) -> Option<String> {
        if self.starts_late || self.is_complete() {
            return None;
        }
        if let Some(total) = &self.total
            && total.count > self.rows
            && !self.has_uncounted_rows
        {
            return Some(format!("its {} says {}, and {} came", total.name, counted(total.count, "row"), self.rows));
        }
        let pages = self.page_count.as_ref().filter(|pages| pages.count > self.pages)?;
        Some(format!("its {} says {}, and {} came", pages.name, counted(pages.count, "page"), self.pages))
    }

    /// Describes rows that came twice, if any did. Equal rows may both be real, so this needs an id, or a total that
    /// they exceed.
    pub fn excess(&self) -> Option<String> {
        let leaves_no_room =
            |total: &StatedCount| !total.is_lower_bound && (self.rows - self.repeats..self.rows).contains(&total.count);
        let is_wrong =
            self.has_repeat_with_id && !self.are_ids_shared || self.total.as_ref().is_some_and(leaves_no_room);
        is_wrong.then(|| {
            let rows = counted(self.repeats, "row");
            format!("{rows} came again on a later page, so the list changed while it was read or has no fixed order")
        })
    }
}
