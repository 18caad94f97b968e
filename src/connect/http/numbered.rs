//! Pagination by page number or by offset. Whether an API counts from 0 or from 1 is detected from its rows.

use std::collections::HashSet;

use reqwest::StatusCode;

use super::page::{Page, RowHash};
use super::pager::Pager;
use super::request::{PagingParameter, Request};
use super::retry::RequestErrorKind;
use crate::connect::keys;
use crate::diagnostics::{Error, Result};

/// The most offsets that one page can cover. If the same rows still come that many offsets later, the API ignores the
/// offset.
const MAX_PAGE_WIDTH: u64 = 50_000;

/// A list whose pages are requested by setting `parameter` in the `first` request to a number.
pub struct NumberedPages<'a, 'b> {
    pub pager: &'a mut Pager<'b>,
    pub first: &'a Request,
    pub parameter: PagingParameter<'a>,
}

/// Returns whether two non-empty lists are equal for the length of the shorter.
fn share_prefix(one: &[RowHash], other: &[RowHash], key: fn(RowHash) -> u64) -> bool {
    !one.is_empty() && !other.is_empty() && one.iter().zip(other).all(|(one, other)| key(*one) == key(*other))
}

/// Returns the length of the longest prefix of `rows` that is a suffix of `previous`.
fn overlap_length(previous: &[RowHash], rows: &[RowHash]) -> usize {
    let is_shared = |length: &usize| share_prefix(&previous[previous.len() - length..], rows, RowHash::key);
    (1..=previous.len().min(rows.len())).rev().find(is_shared).unwrap_or(0)
}

fn content(row: RowHash) -> u64 {
    row.content
}

fn rows_of(page: &Option<Page>) -> &[RowHash] {
    page.as_ref().map_or(&[], Page::rows)
}

impl NumberedPages<'_, '_> {
    /// Reads the pages in order, and returns the last.
    pub fn read_by_page_number(mut self) -> Result<Page> {
        let (mut number, mut last) = match self.first_number()? {
            Some(number) => (number, self.get(number)?),
            None => self.find_first_page()?,
        };
        loop {
            self.pager.keep(&last)?;
            if self.ends_at(&last)? {
                return Ok(last);
            }
            number += 1;
            let Some(page) = self.get_after(&last, number)? else { return Ok(last) };
            if self.is_past_the_end(&last, &page)? {
                return Ok(last);
            }
            last = page;
        }
    }

    /// Reads the pages in order, and returns the last. The offset advances by the number of rows received, and further
    /// if the next page overlaps them.
    pub fn read_by_offset(mut self) -> Result<Page> {
        let (mut offset, mut last) = match self.first_number()? {
            Some(offset) => (offset, self.get(offset)?),
            None => self.find_first_offset()?,
        };
        let mut previous = Vec::new();
        // The number of offsets that one page is known to cover.
        let mut width = 1;
        loop {
            if last.is_count_uncertain {
                let reason = "the rows of this reply cannot be counted for certain, so an offset could skip some";
                return Err(Error::data(reason).in_setting(keys::OFFSET_PARAMETER));
            }
            self.pager.keep(&last)?;
            if self.ends_at(&last)? {
                return Ok(last);
            }
            let start = offset;
            // A server that filters after paginating may send an empty page that is not the last.
            width = width.max(last.rows().len() as u64);
            offset += if last.is_empty() { width } else { last.rows().len() as u64 };
            if !last.is_empty() {
                previous = last.rows().to_vec();
            }
            let may_be_filtered = !self.is_last(&last) && self.are_distinguishable(&previous);
            let mut overlaps = 0;
            last = loop {
                let Some(page) = self.get_after(&last, offset)? else { return Ok(last) };
                if !may_be_filtered && self.is_past_the_end(&last, &page)? {
                    return Ok(last);
                }
                let repeated = self.overlap(&previous, &page, offset)?;
                if repeated == 0 && self.pager.coverage.has_seen(&page) {
                    return Err(self.loop_error());
                }
                if repeated == 0 {
                    break page;
                }
                offset += repeated as u64;
                overlaps += 1;
                if may_be_filtered && overlaps > 1 {
                    offset = self.first_offset_after(&previous, offset)?;
                    width = width.max(offset - start);
                }
            };
        }
    }

    /// Returns whether one of these rows, if it comes again, is certain to be the same row and not an equal one.
    fn are_distinguishable(&self, rows: &[RowHash]) -> bool {
        let keys: HashSet<u64> = rows.iter().map(|row| row.key()).collect();
        keys.len() == rows.len() && (self.pager.coverage.longest_page > 1 || rows.iter().all(|row| row.id.is_some()))
    }

    /// Finds, by exponential search, the smallest offset whose page lacks the last rows of `previous`. No unread row
    /// lies before `low`.
    fn first_offset_after(&mut self, previous: &[RowHash], mut low: u64) -> Result<u64> {
        let mut step = 1;
        let mut high = None;
        while high.is_none_or(|high| low < high) {
            if step > MAX_PAGE_WIDTH {
                return Err(self.loop_error());
            }
            let offset = high.map_or(low + step, |high| (low + high) / 2);
            let page = self.try_get(&self.first.with(self.parameter, offset))?;
            match overlap_length(previous, rows_of(&page)) {
                0 => high = Some(offset),
                rows => low = offset + rows as u64,
            }
            if high.is_none() {
                step *= 8;
            }
        }
        Ok(low)
    }

    /// Returns the number that the flow starts from, if its request has one.
    fn first_number(&mut self) -> Result<Option<u64>> {
        let Some(text) = self.first.value(self.parameter) else { return Ok(None) };
        let not_integer = |_| Error::invalid(format!("{} must be an integer", self.parameter.name));
        let number = u64::from(text.parse::<u32>().map_err(not_integer)?);
        self.pager.coverage.starts_late = number > 1;
        Ok(Some(number))
    }

    /// Fails unless the page's rows can be counted, since an empty page is what ends the list.
    fn require_countable(page: Page) -> Result<Page> {
        let is_one_row = page.document.is_some() && page.list.is_none() && page.count() == Some(1);
        if page.rows.is_none() || is_one_row {
            let reason = "choose the array that holds the rows, so that the last page can be recognised";
            return Err(Error::unfinished(reason).in_setting(keys::RECORDS));
        }
        Ok(page)
    }

    fn get(&mut self, number: u64) -> Result<Page> {
        let page = self.pager.get(&self.first.with(self.parameter, number)).map_err(|failure| {
            self.pager.was_parameter_rejected = self.pager.coverage.pages == 0 && failure.is_bad_request();
            failure.error
        });
        Self::require_countable(page?)
    }

    /// Gets a page, or returns `None` if the server rejects the request as a bad one.
    fn try_get(&mut self, request: &Request) -> Result<Option<Page>> {
        match self.pager.get(request) {
            Ok(page) => Self::require_countable(page).map(Some),
            Err(failure) if failure.is_bad_request() => Ok(None),
            Err(failure) => Err(failure.error),
        }
    }

    /// Returns the first page and its number. A request without a number gives the start of the list, so the first page
    /// is the one that starts with the same rows. Page 0 is requested last, since an API that counts from 1 may answer
    /// it with anything.
    fn find_first_page(&mut self) -> Result<(u64, Page)> {
        let start = self.try_get(self.first)?;
        let start = rows_of(&start);
        let one = self.try_get(&self.first.with(self.parameter, 1))?;
        if share_prefix(start, rows_of(&one), content) {
            return self.start_at(1, one);
        }
        let zero = self.try_get(&self.first.with(self.parameter, 0))?;
        if one.is_none() && zero.as_ref().is_some_and(Page::is_empty) {
            return self.start_at(0, zero);
        }
        if rows_of(&zero).is_empty() {
            return self.start_without_zero(start, one);
        }
        if share_prefix(rows_of(&zero), rows_of(&one), content) {
            return self.start_at(1, one);
        }
        let is_zero_like_one = share_prefix(rows_of(&zero), rows_of(&one), RowHash::key);
        let is_zero_first = start.is_empty() || share_prefix(start, rows_of(&zero), RowHash::key);
        if share_prefix(start, rows_of(&zero), content) || is_zero_first && !is_zero_like_one {
            self.start_at(0, zero)
        } else if share_prefix(start, rows_of(&one), RowHash::key) {
            self.start_at(1, one)
        } else {
            Err(self.unknown_start())
        }
    }

    /// Returns the first page and its offset. If offsets count from 0, offset 1 starts a row later. If they count from
    /// 1, offset 0 is rejected or treated as 1.
    fn find_first_offset(&mut self) -> Result<(u64, Page)> {
        let zero = self.try_get(&self.first.with(self.parameter, 0))?;
        let one = self.try_get(&self.first.with(self.parameter, 1))?;
        let from_zero = rows_of(&zero);
        let from_one = rows_of(&one);
        if zero.is_none() || from_zero.is_empty() && !from_one.is_empty() {
            let start = self.try_get(self.first)?;
            return self.start_without_zero(rows_of(&start), one);
        }
        if from_one.is_empty() {
            return self.start_at(0, zero);
        }
        for key in [content, RowHash::key] {
            let is_same = from_zero.len() == from_one.len() && share_prefix(from_zero, from_one, key);
            let is_shifted = share_prefix(&from_zero[1..], from_one, key);
            match (is_same, is_shifted) {
                (true, false) => return self.start_at(1, one),
                (false, true) => return self.start_at(0, zero),
                _ => {}
            }
        }
        // Pages of one row have nothing in common to compare, and pages of different lengths are not the same page.
        if from_zero.len() == 1 || from_zero.len() != from_one.len() {
            self.start_at(0, zero)
        } else {
            Err(self.unknown_start())
        }
    }

    /// Starts at 1 after 0 gave no rows. That may have been a server failure, so page 1 must also start as the list
    /// does.
    fn start_without_zero(&mut self, start: &[RowHash], one: Option<Page>) -> Result<(u64, Page)> {
        let (number, one) = self.start_at(1, one)?;
        if start.is_empty() || share_prefix(start, one.rows(), RowHash::key) {
            return Ok((number, one));
        }
        self.get(0)?;
        Err(self.unknown_start())
    }

    /// Starts at a page that was tried. If it was rejected, it is requested again to get the server's reason.
    fn start_at(&mut self, number: u64, page: Option<Page>) -> Result<(u64, Page)> {
        Ok((number, page.map_or_else(|| self.get(number), Ok)?))
    }

    fn unknown_start(&self) -> Error {
        let name = self.parameter.name;
        Error::data(format!("the rows do not show whether {name} counts from 0 or from 1"))
            .with_hint(format!("Write {name}=0 or {name}=1 in the address"))
    }

    /// Returns whether no page is to be requested after `last`.
    fn ends_at(&self, last: &Page) -> Result<bool> {
        if last.hints.is_last() || self.pager.has_reached_limit() {
            return Ok(true);
        }
        let has_pages_left = last.hints.page_count.is_some() && self.pager.coverage.shortfall().is_some();
        let may_continue = last.hints.more.is_some() || has_pages_left || self.pager.api.empty_pages.is_some();
        let is_out_of_pages = last.hints.page_count.as_ref().is_some_and(|it| it.count <= self.pager.coverage.pages);
        Ok(last.is_empty() && (!may_continue || is_out_of_pages || self.pager.ends_at_empty_pages()?))
    }

    fn has_nothing_at(&mut self, number: u64) -> Result<bool> {
        Ok(rows_of(&self.try_get(&self.first.with(self.parameter, number))?).is_empty())
    }

    fn may_be_last(&self, page: &Page) -> bool {
        page.hints.more.is_none() && self.pager.coverage.shortfall().is_none()
    }

    fn is_last(&self, page: &Page) -> bool {
        self.may_be_last(page) && (self.pager.coverage.is_complete() || page.hints.has_blank_next)
    }

    /// Gets the page after `last`. Returns `None` past the end, where some APIs answer with an error.
    fn get_after(&mut self, last: &Page, number: u64) -> Result<Option<Page>> {
        let failure = match self.pager.get(&self.first.with(self.parameter, number)) {
            Ok(page) => return Self::require_countable(page).map(Some),
            Err(failure) => failure,
        };
        let is_past_the_end = match failure.kind {
            RequestErrorKind::Rejected(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => {
                self.is_last(last)
            }
            RequestErrorKind::Rejected(StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) => {
                self.is_last(last)
                    || self.may_be_last(last) && last.hints.next.is_none() && self.has_nothing_at(number + 1)?
            }
            _ => false,
        };
        if is_past_the_end { Ok(None) } else { Err(failure.error) }
    }

    /// Returns whether `page` repeats an earlier one because the list has ended, as it does in some APIs. Any other
    /// repeated page is a loop.
    fn is_past_the_end(&mut self, last: &Page, page: &Page) -> Result<bool> {
        let is_seen = self.pager.coverage.has_seen(page);
        if is_seen && !self.is_last(last) { Err(self.loop_error()) } else { Ok(is_seen) }
    }

    fn loop_error(&mut self) -> Error {
        self.pager.repeated_page_error().with_hint(format!("Does the API take {}?", self.parameter.name))
    }

    /// Returns how many rows at the start of a page repeat the end of the previous one. Pages overlap if rows are added
    /// to the list while it is read, or if the server filters rows out of a page.
    fn overlap(&mut self, previous: &[RowHash], page: &Page, offset: u64) -> Result<usize> {
        let rows = page.rows();
        let length = overlap_length(previous, rows);
        if length == 0 {
            return Ok(0);
        }
        // The list may really have equal rows there. Then a page that starts one row earlier has them too.
        let earlier = self.get(offset - 1)?;
        let are_real = earlier.rows().split_first().is_some_and(|(before, rest)| {
            previous.last().is_some_and(|last| last.key() == before.key()) && share_prefix(rest, rows, RowHash::key)
        });
        let is_certain = rows.len() > 1 || previous.len() > 1 || self.are_distinguishable(previous);
        Ok(if are_real || !is_certain { 0 } else { length })
    }
}
