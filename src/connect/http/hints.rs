//! What a reply says of its place in a list: where the next page is, whether there is one, and how long the list is.

use reqwest::StatusCode;

use super::envelope::{Content, Envelope, Field, Section, fields};
use super::json::Json;
use super::links::{self, Link};
use super::paging::CursorSource;
use super::request::Response;
use super::vocabulary::{self, AMOUNTS, LISTS, Meaning, Scope, is_among};

/// A number, and the key or header that states it.
#[derive(Clone)]
pub struct Stated {
    pub name: String,
    pub count: u64,
    /// The true number may be larger.
    pub is_lower_bound: bool,
}

#[derive(Clone)]
pub struct Cursor {
    pub source: CursorSource,
    /// The key's path, or the header.
    pub name: String,
    pub is_number: bool,
    /// The last page would not have it.
    pub means_more: bool,
}

#[derive(Clone, Default)]
pub struct PagingHints {
    /// The next page's address.
    pub next: Option<String>,
    /// The path of an address that may lead to the next record instead.
    pub doubtful_next: Option<Vec<String>>,
    pub cursor: Option<Cursor>,
    /// The flag or the status which says that there is more.
    pub more: Option<String>,
    is_flagged_last: bool,
    /// The key for the next page is there, and empty.
    pub has_blank_next: bool,
    pub total: Option<Stated>,
    pub page_count: Option<Stated>,
    pub page_size: Option<Stated>,
    /// The key that gives this page's number or offset.
    pub position: Option<String>,
    /// The reply is a range of rows out of an unknown number.
    pub has_open_range: bool,
    /// The key which says that rows are missing from this page.
    pub incomplete: Option<String>,
    /// A total in doubtful words, which counts only where there is no other.
    count: Option<Stated>,
}

/// A key or a header.
struct Entry<'a> {
    word: &'a str,
    value: Json<'a>,
    source: CursorSource,
    name: String,
}

/// The path of the key for the next page in a JSON reply, and whether it holds an address.
pub fn next_key(document: &str, records: &[String]) -> Option<(Vec<String>, bool)> {
    let (envelope, mut signs) = (Envelope::of(Json::parse(document)?, records, false), PagingHints::default());
    for section in &envelope.sections {
        for field in &section.fields {
            signs.read_field(None, &envelope, section, field, None);
            if signs.next.is_some() || signs.has_blank_next {
                return Some((section.path_of(field), signs.next.is_some()));
            }
        }
    }
    None
}

impl PagingHints {
    pub fn of(reply: &Response, envelope: Option<&Envelope>, rows: Option<usize>) -> Self {
        let mut signs = Self::default();
        signs.read_headers(reply, rows);
        signs.read_range(reply);
        if let Some(envelope) = envelope {
            for section in &envelope.sections {
                section
                    .fields
                    .iter()
                    .for_each(|field| signs.read_field(Some(&reply.url), envelope, section, field, rows));
            }
        }
        signs.total = signs.total.take().or(signs.count.take());
        signs
    }

    pub fn is_last(&self) -> bool {
        self.is_flagged_last && self.more.is_none()
    }

    /// Whether the rows of this page are said to be the whole list.
    pub fn show_one_page(&self, rows: usize) -> bool {
        let has_all = self.total.as_ref().is_some_and(|total| !total.is_lower_bound && total.count == rows as u64);
        self.more.is_none() && (has_all || self.page_count.as_ref().is_some_and(|pages| pages.count <= 1))
    }

    fn read_headers(&mut self, reply: &Response, rows: Option<usize>) {
        match reply.headers_named("link").find_map(|header| links::in_header(&header)) {
            Some(Link::To(address)) => self.next = Some(address),
            Some(Link::Exhausted) => self.is_flagged_last = true,
            None => {}
        }
        for (name, value) in &reply.headers {
            let name = name.as_str();
            if ["rate", "quota", "credit", "usage", "cost", "retry", "time", "cache"].iter().any(|it| name.contains(it))
            {
                continue;
            }
            // A header starts with its maker's prefixes, as in `X-WP-Total`.
            let starts = std::iter::once(0).chain(name.match_indices('-').map(|(index, _)| index));
            let mut words = starts.map(|start| vocabulary::word(&name[start..]));
            let Some((word, (meaning, _))) = words.find_map(|word| Some(word.clone()).zip(vocabulary::meaning(&word)))
            else {
                continue;
            };
            let is_too_general =
                matches!(meaning, Meaning::Count | Meaning::Remaining | Meaning::Done | Meaning::Offset)
                    || is_among(&word, "limit after marker bookmark");
            let text = serde_json::Value::from(String::from_utf8_lossy(value.as_bytes()).trim()).to_string();
            if !is_too_general && let Some(value) = Json::parse(&text) {
                let source = CursorSource::Header(name.to_owned());
                self.read(meaning, Entry { word: &word, value, source, name: format!("header {name}") }, rows);
            }
        }
    }

    /// `Content-Range: items 0-24/250`, where the unit may be missing or `bytes`, and the total unknown.
    fn read_range(&mut self, reply: &Response) {
        let header = reply.header("content-range").unwrap_or_default();
        let (range, total) = header.split_once('/').unwrap_or_default();
        self.has_open_range = total.trim() == "*" && !range.starts_with("bytes");
        let total: Option<u64> = total.trim().parse().ok();
        let last: Option<u64> = range.rsplit_once('-').and_then(|(_, last)| last.trim().parse().ok());
        let is_at_end = total.is_some_and(|total| last.is_none_or(|last| last.saturating_add(1) >= total));
        if reply.status == StatusCode::PARTIAL_CONTENT && !is_at_end {
            self.more = Some(format!("status {}", reply.status));
        }
        if let Some(count) = total.filter(|_| !range.starts_with("bytes")) {
            self.total = Some(Stated { name: "header content-range".into(), count, is_lower_bound: false });
        }
    }

    fn read_field(
        &mut self,
        page: Option<&url::Url>,
        envelope: &Envelope,
        section: &Section,
        field: &Field,
        rows: Option<usize>,
    ) {
        let path = section.path_of(field);
        let meaning = vocabulary::meaning(&field.word).or_else(|| match &envelope.content {
            Content::List(list, _) => vocabulary::total_of(&field.word, list.last()?),
            _ => None,
        });
        let address = match meaning {
            Some((Meaning::Next, _)) => next_address(&field.word, field.value),
            _ if vocabulary::holds_links(&field.word) => links::by_relation(field.value),
            _ => None,
        };
        if let Some(address) = address {
            // A record may link to the record after it, which is no further page.
            let is_same_list = page.is_some_and(|page| page.join(&address).is_ok_and(|url| url.path() == page.path()));
            let least = if is_same_list { Scope::Aside } else { Scope::Mixed };
            if section.scope >= least
                || meaning.is_some_and(|(_, least)| section.scope >= least)
                || links::asks_for_a_page(&address)
            {
                self.next.get_or_insert(address);
            } else if envelope.is_declared && matches!(envelope.content, Content::List(..)) {
                self.doubtful_next.get_or_insert(path);
            }
            return;
        }
        let name = path.join(".");
        if field.word == "failed" && section.get("successful").is_some() && field.value.count() > Some(0) {
            self.incomplete = Some(name.clone());
        }
        let Some((meaning, _)) = meaning.filter(|(_, least)| section.scope >= *least) else { return };
        let is_estimated = || section.fields.iter().any(|it| it.word.contains("estimate") && it.value.raw() == "true");
        match meaning {
            Meaning::Total | Meaning::Count if is_estimated() => {}
            Meaning::Total if field.word == "total" && is_an_amount(envelope, section, field.value) => {}
            // Beside `start`, it is how many rows were asked for.
            Meaning::Count if section.get("start").is_some() => {}
            _ => {
                let entry = Entry { word: &field.word, value: field.value, source: CursorSource::Body(path), name };
                self.read(meaning, entry, rows);
            }
        }
    }

    fn read(&mut self, meaning: Meaning, entry: Entry, rows: Option<usize>) {
        let flag = entry.value.flag();
        let stated = entry.value.count().map(|count| Stated { name: entry.name.clone(), count, is_lower_bound: false });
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
                    self.count = Some(Stated { name, count: left.count.saturating_add(rows as u64), ..left });
                }
            }
            Meaning::PageCount if entry.word == "lastpage" && entry.value.raw() == "false" => {
                self.more = Some(entry.name)
            }
            Meaning::PageCount => self.page_count = self.page_count.take().or(stated),
            Meaning::PageSize => self.page_size = self.page_size.take().or(stated),
            Meaning::Offset if entry.word == "offset" && (is_row_count || is_opaque(entry.value)) => {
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
        } else if let Some(address) = next_address(entry.word, entry.value) {
            self.next.get_or_insert(address);
        } else if entry.value.text().is_some() || !vocabulary::holds_paging(entry.word) {
            self.add_cursor(entry, true);
        } else if entry.value.members().iter().any(|(_, value)| !is_absent(*value)) {
            // The object's own keys are read too, and one of them may be the cursor.
            self.more = Some(entry.name);
        }
    }

    fn add_cursor(&mut self, entry: Entry, means_more: bool) {
        let is_better = self.cursor.as_ref().is_none_or(|known| means_more && !known.means_more);
        let is_holder = entry.value.is_object() && vocabulary::holds_paging(entry.word);
        if is_better && !is_holder && !is_absent(entry.value) {
            let is_number = entry.value.count().is_some();
            self.cursor = Some(Cursor { source: entry.source, name: entry.name, is_number, means_more });
        }
    }
}

/// Whether a `total` is like an invoice's: nothing else speaks of pages, and the rows are its lines or add up to it.
fn is_an_amount(envelope: &Envelope, section: &Section, total: Json) -> bool {
    let Content::List(path, rows) = &envelope.content else { return false };
    let Some(list) = path.last().map(|name| vocabulary::word(name)) else { return false };
    let paging_keys = section.fields.iter().filter(|field| vocabulary::meaning(&field.word).is_some()).count();
    if is_among(&list, LISTS) || paging_keys > 1 || !section.is_on_the_way || rows.is_empty() {
        return false;
    }
    if section.scope == Scope::Mixed && is_among(&list, "lines lineitems orderlines invoicelines") {
        return true;
    }
    let number = |value: Json| value.text()?.parse::<f64>().ok();
    let in_row = |row: Json, words: &str| number(fields(row).iter().find(|it| is_among(&it.word, words))?.value);
    let is_total = |sum: Option<f64>| sum.zip(number(total)).is_some_and(|(sum, total)| (sum - total).abs() < 0.005);
    AMOUNTS.split(' ').any(|column| {
        is_total(rows.iter().map(|row| in_row(*row, column)).sum())
            || is_total(rows.iter().map(|row| Some(in_row(*row, column)? * in_row(*row, "quantity qty")?)).sum())
    })
}

fn is_absent(value: Json) -> bool {
    value.is_blank() || value.text().is_some_and(|text| is_among(&text, "null false 0 -1"))
}

fn next_address(word: &str, value: Json) -> Option<String> {
    match value.text() {
        Some(text) => (!is_absent(value) && links::is_address(word, &text)).then_some(text),
        None => links::in_object(value),
    }
}

/// Whether an `offset` is a token, as opposed to a number or a time zone's offset.
fn is_opaque(value: Json) -> bool {
    let text = value.text().unwrap_or_default();
    let is_zone = text == "Z" || ["+", "-", "UTC", "GMT"].iter().any(|start| text.starts_with(start));
    !is_zone && text.contains(char::is_alphabetic) && text.parse::<f64>().is_err()
}

/// `{"value": 10000, "relation": "gte"}`
fn bounded_total(entry: &Entry) -> Option<Stated> {
    let count = entry.value.get("value")?.count()?;
    let is_lower_bound = entry.value.get("relation").and_then(Json::text).is_some_and(|relation| relation != "eq");
    Some(Stated { name: format!("{}.value", entry.name), count, is_lower_bound })
}
