//! Pages that are asked for by number or by offset. Whether an API counts from 0 or from 1 is found out from its rows.

use std::collections::HashSet;

use reqwest::StatusCode;

use super::call::{Parameter, Request};
use super::page::{Page, Row};
use super::pager::Pager;
use super::retry::FailureKind;
use crate::diagnostics::{Error, Result};

/// Rows that still come again so many offsets later show that the API ignores the offset.
const WIDEST_PAGE: u64 = 50_000;

pub struct Counter<'a, 'b> {
    pub pager: &'a mut Pager<'b>,
    pub first: &'a Request,
    pub parameter: Parameter<'a>,
}

/// Whether two lists start alike, as far as the shorter goes.
fn start_alike(one: &[Row], other: &[Row], key: fn(Row) -> u64) -> bool {
    !one.is_empty() && !other.is_empty() && one.iter().zip(other).all(|(one, other)| key(*one) == key(*other))
}

/// How many rows at the start of `rows` are the last of `latest`.
fn shared_rows(latest: &[Row], rows: &[Row]) -> usize {
    let is_shared = |length: &usize| start_alike(&latest[latest.len() - length..], rows, Row::key);
    (1..=latest.len().min(rows.len())).rev().find(is_shared).unwrap_or(0)
}

fn whole(row: Row) -> u64 {
    row.whole
}

fn rows_of(page: &Option<Page>) -> &[Row] {
    page.as_ref().map_or(&[], Page::rows)
}

impl Counter<'_, '_> {
    /// Gives the last page.
    pub fn count_pages(mut self) -> Result<Page> {
        let (mut number, mut last) = match self.given()? {
            Some(number) => (number, self.require(number)?),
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

    /// Gives the last page.
    pub fn count_rows(mut self) -> Result<Page> {
        let (mut offset, mut last) = match self.given()? {
            Some(offset) => (offset, self.require(offset)?),
            None => self.find_first_offset()?,
        };
        let mut latest = Vec::new();
        // How many offsets one page is known to cover.
        let mut width = 1;
        loop {
            if last.is_count_doubtful {
                let reason = "the rows of this reply cannot be counted for certain, so an offset could pass over some";
                return Err(Error::data(reason).in_setting("offset_parameter"));
            }
            self.pager.keep(&last)?;
            if self.ends_at(&last)? {
                return Ok(last);
            }
            let start = offset;
            // A server that filters its pages after cutting them may send an empty one that is not the last.
            width = width.max(last.rows().len() as u64);
            offset += if last.is_empty() { width } else { last.rows().len() as u64 };
            if !last.is_empty() {
                latest = last.rows().to_vec();
            }
            let may_be_thinned = !self.is_last(&last) && self.can_be_told_apart(&latest);
            let mut overlaps = 0;
            last = loop {
                let Some(page) = self.get_after(&last, offset)? else { return Ok(last) };
                if !may_be_thinned && self.is_past_the_end(&last, &page)? {
                    return Ok(last);
                }
                let repeated = self.overlap(&latest, &page, offset)?;
                if repeated == 0 && self.pager.coverage.has_seen(&page) {
                    return Err(self.in_a_loop());
                }
                if repeated == 0 {
                    break page;
                }
                offset += repeated as u64;
                overlaps += 1;
                if may_be_thinned && overlaps > 1 {
                    offset = self.first_offset_after(&latest, offset)?;
                    width = width.max(offset - start);
                }
            };
        }
    }

    /// Whether a row of these that comes again is that same row.
    fn can_be_told_apart(&self, rows: &[Row]) -> bool {
        let keys: HashSet<u64> = rows.iter().map(|row| row.key()).collect();
        keys.len() == rows.len() && (self.pager.coverage.longest_page > 1 || rows.iter().all(|row| row.id.is_some()))
    }

    /// An exponential search for the least offset whose page lacks the last of `latest`. No unread row lies before `low`.
    fn first_offset_after(&mut self, latest: &[Row], mut low: u64) -> Result<u64> {
        let mut step = 1;
        let mut high = None;
        while high.is_none_or(|high| low < high) {
            if step > WIDEST_PAGE {
                return Err(self.in_a_loop());
            }
            let offset = high.map_or(low + step, |high| (low + high) / 2);
            let page = self.probe(&self.first.with(self.parameter, offset))?;
            match shared_rows(latest, rows_of(&page)) {
                0 => high = Some(offset),
                rows => low = offset + rows as u64,
            }
            if high.is_none() {
                step *= 8;
            }
        }
        Ok(low)
    }

    /// The number that the flow starts from, if it gives one.
    fn given(&mut self) -> Result<Option<u64>> {
        let Some(text) = self.first.value(self.parameter) else { return Ok(None) };
        let not_whole = |_| Error::invalid(format!("{} must be a whole number", self.parameter.name));
        let number = u64::from(text.parse::<u32>().map_err(not_whole)?);
        self.pager.coverage.starts_late = number > 1;
        Ok(Some(number))
    }

    fn counted(page: Page) -> Result<Page> {
        let is_one_row = page.document.is_some() && page.list.is_none() && page.count() == Some(1);
        if page.rows.is_none() || is_one_row {
            let reason = "choose the array that holds the rows, so that the last page can be told";
            return Err(Error::unfinished(reason).in_setting("records"));
        }
        Ok(page)
    }

    fn require(&mut self, number: u64) -> Result<Page> {
        let page = self.pager.get(&self.first.with(self.parameter, number)).map_err(|failure| {
            self.pager.was_parameter_refused = self.pager.coverage.pages == 0 && failure.is_bad_request();
            failure.error
        });
        Self::counted(page?)
    }

    /// `None` if the server objects to the call.
    fn probe(&mut self, call: &Request) -> Result<Option<Page>> {
        match self.pager.get(call) {
            Ok(page) => Self::counted(page).map(Some),
            Err(failure) if failure.is_bad_request() => Ok(None),
            Err(failure) => Err(failure.error),
        }
    }

    /// A request without a number gives the start of the list, so the first page is the one that starts like it.
    /// Page 0 is asked for last, since an API that counts from 1 may answer it with anything.
    fn find_first_page(&mut self) -> Result<(u64, Page)> {
        let start = self.probe(self.first)?;
        let start = rows_of(&start);
        let one = self.probe(&self.first.with(self.parameter, 1))?;
        if start_alike(start, rows_of(&one), whole) {
            return self.start_at(1, one);
        }
        let zero = self.probe(&self.first.with(self.parameter, 0))?;
        if one.is_none() && zero.as_ref().is_some_and(Page::is_empty) {
            return self.start_at(0, zero);
        }
        if rows_of(&zero).is_empty() {
            return self.start_without_zero(start, one);
        }
        if start_alike(rows_of(&zero), rows_of(&one), whole) {
            return self.start_at(1, one);
        }
        let is_zero_like_one = start_alike(rows_of(&zero), rows_of(&one), Row::key);
        let is_zero_first = start.is_empty() || start_alike(start, rows_of(&zero), Row::key);
        if start_alike(start, rows_of(&zero), whole) || is_zero_first && !is_zero_like_one {
            self.start_at(0, zero)
        } else if start_alike(start, rows_of(&one), Row::key) {
            self.start_at(1, one)
        } else {
            Err(self.unknown_start())
        }
    }

    /// If offsets count from 0, offset 1 starts a row later. If they count from 1, offset 0 is refused or taken for 1.
    fn find_first_offset(&mut self) -> Result<(u64, Page)> {
        let zero = self.probe(&self.first.with(self.parameter, 0))?;
        let one = self.probe(&self.first.with(self.parameter, 1))?;
        let (from_zero, from_one) = (rows_of(&zero), rows_of(&one));
        if zero.is_none() || from_zero.is_empty() && !from_one.is_empty() {
            let start = self.probe(self.first)?;
            return self.start_without_zero(rows_of(&start), one);
        }
        if from_one.is_empty() {
            return self.start_at(0, zero);
        }
        for key in [whole, Row::key] {
            let is_same = from_zero.len() == from_one.len() && start_alike(from_zero, from_one, key);
            let is_shifted = start_alike(&from_zero[1..], from_one, key);
            match (is_same, is_shifted) {
                (true, false) => return self.start_at(1, one),
                (false, true) => return self.start_at(0, zero),
                _ => {}
            }
        }
        // Pages of one row have nothing in common to compare, and pages of unlike lengths are not the same page.
        if from_zero.len() == 1 || from_zero.len() != from_one.len() {
            self.start_at(0, zero)
        } else {
            Err(self.unknown_start())
        }
    }

    /// That 0 gave no rows may have been a fault of the server's, so 1 must also start as the list does.
    fn start_without_zero(&mut self, start: &[Row], one: Option<Page>) -> Result<(u64, Page)> {
        let (number, one) = self.start_at(1, one)?;
        if start.is_empty() || start_alike(start, one.rows(), Row::key) {
            return Ok((number, one));
        }
        self.require(0)?;
        Err(self.unknown_start())
    }

    /// Where the page was refused, it is asked for again to give the server's reason.
    fn start_at(&mut self, number: u64, page: Option<Page>) -> Result<(u64, Page)> {
        Ok((number, page.map_or_else(|| self.require(number), Ok)?))
    }

    fn unknown_start(&self) -> Error {
        let name = self.parameter.name;
        Error::data(format!(
            "the rows do not show whether {name} counts from 0 or from 1. Write {name}=0 or {name}=1 in the address"
        ))
    }

    fn ends_at(&self, last: &Page) -> Result<bool> {
        if last.signs.is_last() || self.pager.has_enough(last) {
            return Ok(true);
        }
        let has_pages_left = last.signs.page_count.is_some() && self.pager.coverage.shortfall().is_some();
        let may_go_on = last.signs.more.is_some() || has_pages_left || self.pager.api.empty_pages.is_some();
        let is_out_of_pages = last.signs.page_count.as_ref().is_some_and(|it| it.count <= self.pager.coverage.pages);
        Ok(last.is_empty() && (!may_go_on || is_out_of_pages || self.pager.ends_at_empty_pages()?))
    }

    fn has_nothing_at(&mut self, number: u64) -> Result<bool> {
        Ok(rows_of(&self.probe(&self.first.with(self.parameter, number))?).is_empty())
    }

    fn may_be_last(&self, page: &Page) -> bool {
        page.signs.more.is_none() && self.pager.coverage.shortfall().is_none()
    }

    fn is_last(&self, page: &Page) -> bool {
        self.may_be_last(page) && (self.pager.coverage.is_complete() || page.signs.has_blank_next)
    }

    /// `None` past the end, where some APIs answer with an error.
    fn get_after(&mut self, last: &Page, number: u64) -> Result<Option<Page>> {
        let failure = match self.pager.get(&self.first.with(self.parameter, number)) {
            Ok(page) => return Self::counted(page).map(Some),
            Err(failure) => failure,
        };
        let is_past_the_end = match failure.kind {
            FailureKind::Rejected(StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY) => self.is_last(last),
            FailureKind::Rejected(StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) => {
                self.is_last(last)
                    || self.may_be_last(last) && last.signs.next.is_none() && self.has_nothing_at(number + 1)?
            }
            _ => false,
        };
        if is_past_the_end { Ok(None) } else { Err(failure.error) }
    }

    /// Some APIs answer past the end with the last page again. Any other page that was seen before is a loop.
    fn is_past_the_end(&mut self, last: &Page, page: &Page) -> Result<bool> {
        let is_seen = self.pager.coverage.has_seen(page);
        if is_seen && !self.is_last(last) { Err(self.in_a_loop()) } else { Ok(is_seen) }
    }

    fn in_a_loop(&mut self) -> Error {
        self.pager.was_parameter_refused = self.pager.is_at_first_page();
        Error::data(format!(
            "the pages go round in a loop: an earlier one had the same rows. Does the API take {}?",
            self.parameter.name
        ))
    }

    /// How many rows at the start of a page are those that came last. This happens where rows are added to the list,
    /// and where the server leaves rows out of a page.
    fn overlap(&mut self, latest: &[Row], page: &Page, offset: u64) -> Result<usize> {
        let rows = page.rows();
        let length = shared_rows(latest, rows);
        if length == 0 {
            return Ok(0);
        }
        // The list may really have equal rows there. Then a page that starts one row earlier has them too.
        let earlier = self.require(offset - 1)?;
        let are_real = earlier.rows().split_first().is_some_and(|(before, rest)| {
            latest.last().is_some_and(|last| last.key() == before.key()) && start_alike(rest, rows, Row::key)
        });
        let can_tell = rows.len() > 1 || latest.len() > 1 || self.can_be_told_apart(latest);
        Ok(if are_real || !can_tell { 0 } else { length })
    }
}
