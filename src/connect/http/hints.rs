//! What a response says about its position in a list: where the next page is, whether there is one, and how long the
//! list is.

use reqwest::StatusCode;

use super::client::Response;
use super::envelope::{Envelope, Field, RowsContent, Section, fields};
use super::json::Json;
use super::links::{self, Link};
use super::paging::CursorSource;
use super::vocabulary::{self, AMOUNTS, LISTS, Meaning, Relevance, is_one_of};

/// A number, and the key or header that states it.
#[derive(Clone)]
pub struct StatedCount {
    pub name: String,
    pub count: u64,
    /// The true number may be larger.
    pub is_lower_bound: bool,
}

/// A cursor that was found in a response.
#[derive(Clone)]
pub struct FoundCursor {
    pub source: CursorSource,
    /// The key's path or the header's name, for messages.
    pub name: String,
    pub is_number: bool,
    /// The last page would not have this cursor, so it shows that there is more.
    pub means_more: bool,
}

/// Everything that one response says about pagination.
#[derive(Clone, Default)]
pub struct PagingHints {
    /// The next page's address.
    pub next: Option<String>,
    /// The path of an address that may lead to the next record instead of the next page.
    pub ambiguous_next: Option<Vec<String>>,
    pub cursor: Option<FoundCursor>,
    /// The name of the flag or the status which says that there is more.
    pub more: Option<String>,
    is_flagged_last: bool,
    /// The key for the next page is present, and empty.
    pub has_blank_next: bool,
    pub total: Option<StatedCount>,
    pub page_count: Option<StatedCount>,
    pub page_size: Option<StatedCount>,
    /// The key that gives this page's number or offset.
    pub position: Option<String>,
    /// The response is a range of rows out of an unknown number.
    pub has_open_range: bool,
    /// The key which says that rows are missing from this page.
    pub incomplete: Option<String>,
    /// A total under an ambiguous name, which is used only if there is no other.
    count: Option<StatedCount>,
}

/// A key or a header that has a meaning for pagination.
struct Entry<'a> {
    term: &'a str,
    value: Json<'a>,
    source: CursorSource,
    name: String,
}

/// Returns the path of the next-page key in a JSON response, and whether it holds an address.
pub fn next_key(document: &str, records: &[String]) -> Option<(Vec<String>, bool)> {
    let envelope = Envelope::of(Json::parse(document)?, records, false);
    let mut hints = PagingHints::default();
    for section in &envelope.sections {
        for field in &section.fields {
            hints.read_field(None, &envelope, section, field, None);
            if hints.next.is_some() || hints.has_blank_next {
                return Some((section.path_of(field), hints.next.is_some()));
            }
        }
    }
    None
}

impl PagingHints {
    /// Reads the hints in the headers and the envelope. `rows` is the number of rows in the page, if they can be
    /// counted.
    pub fn of(response: &Response, envelope: Option<&Envelope>, rows: Option<usize>) -> Self {
        let mut hints = Self::default();
        hints.read_headers(response, rows);
        hints.read_range(response);
        if let Some(envelope) = envelope {
            for section in &envelope.sections {
                for field in &section.fields {
                    hints.read_field(Some(&response.url), envelope, section, field, rows);
                }
            }
        }
        hints.total = hints.total.take().or(hints.count.take());
        hints
    }

    /// Returns whether a flag marks this as the last page, and no other contradicts it.
    pub fn is_last(&self) -> bool {
        self.is_flagged_last && self.more.is_none()
    }

    /// Returns whether the response says that the rows of this page are the whole list.
    pub fn is_only_page(&self, rows: usize) -> bool {
        let has_all = self.total.as_ref().is_some_and(|total| !total.is_lower_bound && total.count == rows as u64);
        self.more.is_none() && (has_all || self.page_count.as_ref().is_some_and(|pages| pages.count <= 1))
    }

    fn read_headers(&mut self, response: &Response, rows: Option<usize>) {
        match response.headers_named("link").find_map(|header| links::in_header(&header)) {
            Some(Link::To(address)) => self.next = Some(address),
            Some(Link::Exhausted) => self.is_flagged_last = true,
            None => {}
        }
        for (name, value) in &response.headers {
            let name = name.as_str();
            let Some((term, meaning)) = header_meaning(name) else { continue };
            let text = serde_json::Value::from(String::from_utf8_lossy(value.as_bytes()).trim()).to_string();
            if let Some(value) = Json::parse(&text) {
                let source = CursorSource::Header(name.to_owned());
                self.read(meaning, Entry { term: &term, value, source, name: format!("header {name}") }, rows);
            }
        }
    }

    /// Reads `Content-Range: items 0-24/250`. The unit may be missing or `bytes`, and the total may be unknown.
    fn read_range(&mut self, response: &Response) {
        let header = response.header("content-range").unwrap_or_default();
        let (range, total) = header.split_once('/').unwrap_or_default();
        self.has_open_range = total.trim() == "*" && !range.starts_with("bytes");
        let total: Option<u64> = total.trim().parse().ok();
        let last: Option<u64> = range.rsplit_once('-').and_then(|(_, last)| last.trim().parse().ok());
        let is_at_end = total.is_some_and(|total| last.is_none_or(|last| last.saturating_add(1) >= total));
        if response.status == StatusCode::PARTIAL_CONTENT && !is_at_end {
            self.more = Some(format!("status {}", response.status));
        }
        if let Some(count) = total
            && !range.starts_with("bytes")
        {
            self.total = Some(StatedCount { name: "header content-range".into(), count, is_lower_bound: false });
        }
    }

    fn read_field(
        &mut self,
        page_url: Option<&url::Url>,
        envelope: &Envelope,
        section: &Section,
        field: &Field,
        rows: Option<usize>,
    ) {
        let path = section.path_of(field);
        let meaning = vocabulary::meaning(&field.term).or_else(|| match &envelope.content {
            RowsContent::List(list, _) => vocabulary::total_of(&field.term, list.last()?),
            _ => None,
        });
        let address = if matches!(meaning, Some((Meaning::Next, _))) {
            next_address(&field.term, field.value)
        } else if vocabulary::holds_links(&field.term) {
            links::by_relation(field.value)
        } else {
            None
        };
        if let Some(address) = address {
            // A record may link to the record after it, which is not a further page.
            let is_same_list =
                page_url.is_some_and(|page| page.join(&address).is_ok_and(|url| url.path() == page.path()));
            let min_scope = if is_same_list { Relevance::Sibling } else { Relevance::Mixed };
            if section.scope >= min_scope
                || meaning.is_some_and(|(_, min_scope)| section.scope >= min_scope)
                || links::asks_for_a_page(&address)
            {
                self.next.get_or_insert(address);
            } else if envelope.is_declared && matches!(envelope.content, RowsContent::List(..)) {
                self.ambiguous_next.get_or_insert(path);
            }
            return;
        }
        let name = path.join(".");
        if field.term == "failed" && section.get("successful").is_some() && field.value.count() > Some(0) {
            self.incomplete = Some(name.clone());
        }
        let Some((meaning, _)) = meaning.filter(|(_, min_scope)| section.scope >= *min_scope) else { return };
        let is_estimated = || section.fields.iter().any(|it| it.term.contains("estimate") && it.value.raw() == "true");
        match meaning {
            Meaning::Total | Meaning::Count if is_estimated() => {}
            Meaning::Total if field.term == "total" && is_an_amount(envelope, section, field.value) => {}
            // Beside `start`, a count is the number of rows that were requested.
            Meaning::Count if section.get("start").is_some() => {}
            _ => {
                let entry = Entry { term: &field.term, value: field.value, source: CursorSource::Body(path), name };
                self.read(meaning, entry, rows);
            }
        }
    }

    /// Records what one key or header says. For each hint, the first entry that gives it usually wins.
    fn read(&mut self, meaning: Meaning, entry: Entry, rows: Option<usize>) {
        let flag = entry.value.flag();
        let stated =
            entry.value.count().map(|count| StatedCount { name: entry.name.clone(), count, is_lower_bound: false });
        let is_row_count = stated.as_ref().is_some_and(|stated| Some(stated.count as usize) == rows);
        match meaning {
            Meaning::Next => self.read_next(entry),
            Meaning::Cursor => self.add_cursor(entry, false),
            Meaning::HasMore | Meaning::Truncated if flag == Some(true) => self.more = Some(entry.name),
            Meaning::IsLast if flag == Some(false) => self.more = Some(entry.name),
            Meaning::Done if entry.value.text().is_some_and(|text| text == "false") => self.more = Some(entry.name),
            Meaning::HasMore | Meaning::IsLast => self.is_flagged_last |= flag.is_some(),
            Meaning::Incomplete if flag == Some(true) || !entry.value.elements().is_empty() => {
                self.incomplete = Some(entry.name)
            }
            Meaning::Total => self.total = self.total.take().or(stated).or_else(|| bounded_total(&entry)),
            Meaning::Count if !is_row_count => self.count = self.count.take().or(stated),
            Meaning::Remaining => {
                if let Some((left, rows)) = stated.filter(|left| left.count > 0).zip(rows) {
                    let name = format!("{} of {}", left.name, left.count);
                    self.count = Some(StatedCount { name, count: left.count.saturating_add(rows as u64), ..left });
                }
            }
            Meaning::PageCount if entry.term == "lastpage" && entry.value.raw() == "false" => {
                self.more = Some(entry.name)
            }
            Meaning::PageCount => self.page_count = self.page_count.take().or(stated),
            Meaning::PageSize => self.page_size = self.page_size.take().or(stated),
            Meaning::Offset if entry.term == "offset" && (is_row_count || is_opaque(entry.value)) => {
                self.add_cursor(entry, !is_row_count)
            }
            Meaning::PageNumber | Meaning::Offset if stated.is_some() => {
                self.position.get_or_insert(entry.source.key());
            }
            _ => {}
        }
    }

    fn read_next(&mut self, entry: Entry) {
        if is_absent(entry.value) {
            self.has_blank_next = true;
        } else if entry.value.raw() == "true" {
            self.more = Some(entry.name);
        } else if let Some(address) = next_address(entry.term, entry.value) {
            self.next.get_or_insert(address);
        } else if entry.value.text().is_some() || !vocabulary::holds_paging(entry.term) {
            self.add_cursor(entry, true);
        } else if entry.value.members().iter().any(|(_, value)| !is_absent(*value)) {
            // The object's own keys are read too, and one of them may be the cursor.
            self.more = Some(entry.name);
        }
    }

    fn add_cursor(&mut self, entry: Entry, means_more: bool) {
        let is_better = self.cursor.as_ref().is_none_or(|known| means_more && !known.means_more);
        let is_container = entry.value.is_object() && vocabulary::holds_paging(entry.term);
        if is_better && !is_container && !is_absent(entry.value) {
            let is_number = entry.value.count().is_some();
            self.cursor = Some(FoundCursor { source: entry.source, name: entry.name, is_number, means_more });
        }
    }
}

/// Returns the term and the meaning of a header that is about pagination.
fn header_meaning(name: &str) -> Option<(String, Meaning)> {
    if vocabulary::UNRELATED_HEADERS.iter().any(|part| name.contains(part)) {
        return None;
    }
    // A header starts with vendor prefixes, as in `X-WP-Total`, so each of its suffixes is tried.
    let starts = std::iter::once(0).chain(name.match_indices('-').map(|(index, _)| index));
    for start in starts {
        let term = vocabulary::normalize(&name[start..]);
        let Some((meaning, _)) = vocabulary::meaning(&term) else { continue };
        let is_too_general = matches!(meaning, Meaning::Count | Meaning::Remaining | Meaning::Done | Meaning::Offset)
            || is_one_of(&term, "limit after marker bookmark");
        return if is_too_general { None } else { Some((term, meaning)) };
    }
    None
}

/// Returns whether a `total` is an amount, like an invoice's: no other key is about pages, and the rows are its line
/// items or add up to it.
fn is_an_amount(envelope: &Envelope, section: &Section, total: Json) -> bool {
    let RowsContent::List(path, rows) = &envelope.content else { return false };
    let Some(list) = path.last().map(|name| vocabulary::normalize(name)) else { return false };
    let paging_keys = section.fields.iter().filter(|field| vocabulary::meaning(&field.term).is_some()).count();
    if is_one_of(&list, LISTS) || paging_keys > 1 || !section.is_on_row_path || rows.is_empty() {
        return false;
    }
    if section.scope == Relevance::Mixed && is_one_of(&list, "lines lineitems orderlines invoicelines") {
        return true;
    }
    let number = |value: Json| value.text()?.parse::<f64>().ok();
    let Some(total) = number(total) else { return false };
    let in_row = |row: Json, terms: &str| number(fields(row).iter().find(|it| is_one_of(&it.term, terms))?.value);
    let is_total = |sum: Option<f64>| sum.is_some_and(|sum| (sum - total).abs() < 0.005);
    AMOUNTS.split(' ').any(|column| {
        is_total(rows.iter().map(|row| in_row(*row, column)).sum())
            || is_total(rows.iter().map(|row| Some(in_row(*row, column)? * in_row(*row, "quantity qty")?)).sum())
    })
}

/// Returns whether a value is one of the ways in which APIs say that there is no next page.
fn is_absent(value: Json) -> bool {
    value.is_blank() || value.text().is_some_and(|text| is_one_of(&text, "null false 0 -1"))
}

fn next_address(term: &str, value: Json) -> Option<String> {
    match value.text() {
        Some(text) => (!is_absent(value) && links::is_address(term, &text)).then_some(text),
        None => links::in_object(value),
    }
}

/// Returns whether an `offset` is a token, as opposed to a number or the offset of a time zone.
fn is_opaque(value: Json) -> bool {
    let text = value.text().unwrap_or_default();
    let is_zone = text == "Z" || ["+", "-", "UTC", "GMT"].iter().any(|start| text.starts_with(start));
    !is_zone && text.contains(char::is_alphabetic) && text.parse::<f64>().is_err()
}

/// Reads a total of the form `{"value": 10000, "relation": "gte"}`.
fn bounded_total(entry: &Entry) -> Option<StatedCount> {
    let count = entry.value.get("value")?.count()?;
    let is_lower_bound = entry.value.get("relation").and_then(Json::text).is_some_and(|relation| relation != "eq");
    Some(StatedCount { name: format!("{}.value", entry.name), count, is_lower_bound })
}
