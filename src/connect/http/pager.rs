//! What every way of paging shares: getting a page, keeping it, and making sure at the end that nothing was left.

use std::time::Duration;

use reqwest::StatusCode;

use super::call::Request;
use super::coverage::Coverage;
use super::page::{Gap, Page};
use super::paging::Paging;
use super::request::Client;
use super::retry::{self, Failure, FailureKind};
use super::{Api, advice, media, trial};
use crate::connect::Snapshot;
use crate::connect::network::WaitReason;
use crate::connect::snapshot::unwritable;
use crate::diagnostics::{Error, Fix, Result};

const MAX_PAGES: u64 = 200_000;
/// After so many empty pages in a row, an API that still points onward may do so for ever.
const MAX_EMPTY_PAGES: u64 = 50;

pub struct Pager<'a> {
    pub api: &'a Api,
    pub coverage: Coverage,
    /// The API rejected or ignored the first request that carried the paging parameter.
    pub was_parameter_refused: bool,
    pub caller: &'a Client<'a>,
    copy: &'a mut Snapshot,
    /// The number of the page that is being read, from 1.
    number: u64,
    requests: u64,
    /// The path of the list in the first page that had rows. It is empty if the reply is itself the list.
    list: Option<Vec<String>>,
    /// The first page's.
    data_keys: Vec<String>,
    /// The header line of the first page with a body. The inner `None` is for a page that is not delimited text.
    header: Option<Option<String>>,
    /// The flag of the latest page which says that there is more.
    promise: Option<String>,
    /// What the latest reply asks for before the next request.
    pause: Option<Duration>,
}

impl<'a> Pager<'a> {
    pub fn new(caller: &'a Client<'a>, copy: &'a mut Snapshot) -> Self {
        Self {
            api: &caller.connection.api,
            coverage: Coverage::default(),
            was_parameter_refused: false,
            caller,
            copy,
            number: 1,
            requests: 0,
            list: None,
            data_keys: vec![],
            header: None,
            promise: None,
            pause: None,
        }
    }

    /// The address, and the page that is being read.
    pub fn place(&self) -> String {
        let address = &self.caller.connection.info.display_address;
        if self.number == 1 { address.clone() } else { format!("{address}, page {}", self.number) }
    }

    pub fn is_at_first_page(&self) -> bool {
        self.coverage.pages == 1
    }

    /// Gives a page that may yet be discarded.
    pub fn get(&mut self, call: &Request) -> Result<Page, Failure> {
        self.number = self.coverage.pages + 1;
        self.requests += 1;
        if self.requests > MAX_PAGES {
            return Err(Error::data(format!("there are more than {MAX_PAGES} pages")).into());
        }
        let watch = self.caller.watch;
        if let Some(pause) = self.pause.take().filter(|pause| *pause <= retry::LONGEST_PAUSE) {
            watch.pause(pause, WaitReason::RateLimit)?;
        }
        retry::with_retries(watch, || self.fetch(call))
    }

    /// As [`Self::get`], but it fails where that would wait.
    pub fn get_once(&mut self, call: &Request) -> Result<Page, Failure> {
        if self.pause.is_some() {
            return Err(Error::data("the server asks for a pause").into());
        }
        self.requests += 1;
        self.fetch(call)
    }

    fn fetch(&mut self, call: &Request) -> Result<Page, Failure> {
        let file = self.copy.folder().path().join(format!("reply-{}", self.requests));
        let records = self.list.as_ref().filter(|_| self.api.records.is_empty()).unwrap_or(&self.api.records);
        let page = Page::fetch(self.caller, call, records, &file)?;
        self.pause = retry::pause_asked(&page.reply).or_else(|| retry::pause_in_body(page.json()?));
        match self.change_of_form(&page).or_else(|| self.unexplained_gap(&page)) {
            Some(error) => Err(Failure { error, kind: FailureKind::Rejected(page.reply.status) }),
            None => Ok(page),
        }
    }

    /// A later reply that is unlike the earlier ones is an error in unknown words, and no page.
    fn change_of_form(&self, page: &Page) -> Option<Error> {
        let was_array = self.list.as_ref().is_some_and(Vec::is_empty) && self.api.records.is_empty();
        if was_array && page.list != self.list && page.has_body() {
            return Some(Error::data(format!("the reply is not a list, as the earlier ones were: {}", page.start)));
        }
        let header = self.header.as_ref().filter(|header| **header != page.header && page.has_body())?;
        // Linked pages may each have columns of their own, since their lines are not counted on.
        let are_both_tables = header.is_some() && page.header.is_some() && !page.is_empty();
        if are_both_tables && !self.api.paging.is_numbered() {
            return None;
        }
        let error = Error::data(format!("the reply does not start as the first page did: {}", page.start));
        Some(error.with_fixes(are_both_tables.then(|| Fix::new("Take every line as a row", "header", false))))
    }

    /// A reply without the list is an empty page only if it looks like one.
    fn unexplained_gap(&self, page: &Page) -> Option<Error> {
        let leads_on = page.signs.next.is_some() || page.signs.cursor.is_some();
        let is_later = self.coverage.pages > 0;
        let (reason, is_page, looks_empty) = match page.gap.as_ref()? {
            Gap::NoBytes => {
                let may_be_past_the_end = is_later && (self.api.paging.is_numbered() || self.coverage.is_complete());
                let is_meant = page.reply.status == StatusCode::NO_CONTENT || leads_on || may_be_past_the_end;
                ("the reply is empty", leads_on, is_meant)
            }
            Gap::NoList { reason, is_suspect, is_page } => {
                let has_nothing_new = page.data_keys.iter().all(|key| self.data_keys.contains(key));
                // A cursor may lead to a bare `{}`, but an address leads to something that shows itself to be a page.
                let was_linked =
                    is_later && matches!(self.api.paging, Paging::Links(_)) && !self.coverage.is_complete();
                (reason.as_str(), *is_page, !is_suspect && (*is_page || has_nothing_new && !was_linked))
            }
        };
        if let Some(flag) = self.promise.as_ref().filter(|_| !is_page && !self.coverage.is_complete()) {
            return Some(Error::data(format!(
                "{reason}, although the {flag} of the page before says that there is more"
            )));
        }
        if looks_empty || self.api.allow_empty {
            return None;
        }
        let error = Error::data(reason).in_setting(if self.api.records.is_empty() { "path" } else { "records" });
        Some(error.with_fixes([Fix::new("Take such a reply as having no rows", "allow_empty", true)]))
    }

    /// Makes a page part of the source.
    pub fn keep(&mut self, page: &Page) -> Result<()> {
        self.number = self.coverage.pages + 1;
        for loss in &page.losses {
            self.accept_loss(loss.clone())?;
        }
        if self.coverage.pages == 0 {
            self.data_keys.clone_from(&page.data_keys);
        }
        if page.has_body() {
            self.header.get_or_insert_with(|| page.header.clone());
        }
        if self.list.is_none() && !page.is_empty() {
            self.list.clone_from(&page.list);
        }
        self.promise.clone_from(&page.signs.more);
        self.coverage.add(page);
        // The first page is kept even without rows, since it may name the columns.
        if page.gap.is_none() && (!page.is_empty() || self.is_at_first_page()) {
            let path = self.copy.next_path(&page.name);
            std::fs::rename(&page.file, &path).map_err(unwritable)?;
            self.copy.encoding = self.copy.encoding.or(media::encoding(&page.reply));
            self.copy.add(path, self.place())?;
        }
        Ok(())
    }

    fn accept_loss(&mut self, loss: String) -> Result<()> {
        if !self.api.allow_partial {
            return Err(Error::data(loss).with_fixes([Fix::new(
                "Accept the rows as they came",
                "allow_partial",
                true,
            )]));
        }
        self.copy.notes.push(self.caller.connection.info.without_secrets(&loss));
        Ok(())
    }

    /// Whether the source's `limit` needs no further page.
    pub fn has_enough(&self, last: &Page) -> bool {
        let counts_records = last.list.as_ref() == Some(&self.api.records);
        counts_records && self.api.limit.is_some_and(|limit| self.coverage.rows >= limit)
    }

    /// Whether the empty pages so far end the list, although the latest points onward.
    pub fn ends_at_empty_pages(&self) -> Result<bool> {
        let empty = self.coverage.empty_pages;
        if let Some(most) = self.api.empty_pages {
            return Ok(empty >= most);
        }
        if empty < MAX_EMPTY_PAGES {
            return Ok(false);
        }
        let mut fixes = [
            Fix::new("End at the first empty page", "empty_pages", 1),
            Fix::new("Go on past empty pages", "empty_pages", MAX_PAGES),
        ];
        if self.promise.is_some() || self.coverage.shortfall().is_some() {
            fixes.reverse();
        }
        let reason = format!("{empty} pages in a row have no rows, and each says that there is another");
        Err(Error::data(reason).with_fixes(fixes))
    }

    /// Stops where the last page that was kept, or a stated total, shows that the rows are not all there once.
    pub fn finish(&mut self, last: &Page) -> Result<()> {
        if self.api.paging == Paging::None || self.has_enough(last) {
            return Ok(());
        }
        let is_unpaged = self.api.paging == Paging::Links(None) && self.is_at_first_page();
        self.coverage.starts_late &= !is_unpaged;
        let shortfall = self.coverage.shortfall();
        let unsettled = shortfall.clone().filter(|_| is_unpaged && !self.api.allow_partial);
        if let Some(sign) = self.sign_of_more(last).or(unsettled) {
            if !is_unpaged {
                let error = Error::data(format!("{sign}, but the paging settings find no next page in it"));
                return Err(error.with_fixes(advice::cursor_source(last)));
            }
            return Err(trial::stop(self, last, &sign));
        }
        if is_unpaged {
            trial::look_for_more(self, last)?;
        }
        self.number = 1;
        if let Some(shortfall) = shortfall {
            self.accept_loss(format!("the pages ended early: {shortfall}"))?;
        }
        self.coverage.excess().map_or(Ok(()), |excess| self.accept_loss(excess))
    }

    fn sign_of_more(&self, last: &Page) -> Option<String> {
        let signs = &last.signs;
        let is_ended_by_setting = self.api.empty_pages.is_some_and(|most| self.coverage.empty_pages >= most);
        if let Some(flag) = signs.more.as_ref().filter(|_| !is_ended_by_setting) {
            return Some(format!("its {flag} says that there is more"));
        }
        if let Some(path) = signs.doubtful_next.as_ref().filter(|_| self.api.paging == Paging::Links(None)) {
            return Some(format!("its {} may lead to more rows, or to another record", path.join(".")));
        }
        // Once paging has worked, a cursor on the last page is one that the API always sends.
        if !self.is_at_first_page() || self.api.paging.is_numbered() || signs.is_last() || is_ended_by_setting {
            return None;
        }
        if last.is_empty() && signs.total.as_ref().is_some_and(|total| total.count == 0) {
            return None;
        }
        let may_be_whole = self.coverage.is_complete() || signs.has_blank_next || last.is_empty();
        if let Some(cursor) = signs.cursor.as_ref().filter(|cursor| cursor.means_more || !may_be_whole) {
            return Some(format!("its {} points to more", cursor.name));
        }
        match &self.api.paging {
            Paging::Cursor { .. } if signs.next.is_some() && !may_be_whole => Some("it links to another page".into()),
            Paging::Links(None) if !may_be_whole && signs.total.is_none() => {
                let size = signs.page_size.as_ref().filter(|size| size.count == self.coverage.rows)?;
                Some(format!("it has as many rows as its {} allows", size.name))
            }
            _ => None,
        }
    }
}
