//! One reply, examined: its format, its rows, and what it says of itself. Knows nothing of the pages around it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::call::Request;
use super::envelope::{Content, Envelope, Field, fields};
use super::errors::{self, Trouble};
use super::hints::PagingHints;
use super::json::Json;
use super::lines::Lines;
use super::media;
use super::paging::Paging;
use super::request::{Client, ERROR_BYTES, Response};
use super::retry::{Failure, FailureKind};
use super::vocabulary::{self, BOOKKEEPING, MESSAGES, SIDE_LISTS, is_among};
use crate::connect::snapshot::unwritable;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix};
use crate::formats::{self, Format, MAX_RECORD_BYTES};

/// A larger reply that is no JSON object is taken for a download and is not searched, unless a setting pages it.
const LARGEST_SEARCHED: u64 = 64 << 20;

/// Hashes by which a row is recognised on another page.
#[derive(Clone, Copy)]
pub struct Row {
    pub whole: u64,
    pub id: Option<u64>,
}

/// What a reply has in the place of its rows.
pub enum Gap {
    NoBytes,
    NoList {
        reason: String,
        /// It has a message or another list, so it is more likely an error or a wrong path than an empty list.
        is_suspect: bool,
        /// It has keys that describe a page.
        is_page: bool,
    },
}

pub struct Page {
    pub call: Request,
    pub reply: Response,
    pub file: PathBuf,
    /// A name whose extension tells the format.
    pub name: String,
    /// The start of the body, for a message.
    pub start: String,
    /// The body as JSON, if it is one JSON or XML document.
    pub document: Option<String>,
    /// `None` where they cannot be counted.
    pub rows: Option<Vec<Row>>,
    /// The path of the array that holds them.
    pub list: Option<Vec<String>>,
    /// The first line of delimited text, if that is taken for its header.
    pub header: Option<String>,
    /// Some of what was counted may be titles or footers.
    pub is_count_doubtful: bool,
    pub gap: Option<Gap>,
    /// The keys beside the rows that hold data of their own.
    pub data_keys: Vec<String>,
    pub signs: PagingHints,
    /// What the reply admits to lacking, though it has rows.
    pub losses: Vec<String>,
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

fn read_start(file: &Path, length: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(file).and_then(|file| file.take(length).read_to_end(&mut bytes)).map_err(unwritable)?;
    Ok(bytes)
}

impl Row {
    fn of_json(row: Json) -> Self {
        let members = row.members();
        let own = members.iter().find(|(name, id)| vocabulary::is_identifier(name) && !id.is_null());
        // A feature of a map has its id among its attributes.
        let of_feature = || {
            let (_, attributes) = members.iter().find(|(name, _)| name == "attributes")?;
            attributes.members().into_iter().find(|(name, _)| name.eq_ignore_ascii_case("objectid"))
        };
        let id = own.cloned().or_else(of_feature);
        Self { whole: hash(row.raw()), id: id.map(|(_, id)| hash(id.raw())) }
    }

    fn of_line(line: &str) -> Self {
        Self { whole: hash(line), id: None }
    }

    /// It stays the same where a row holds something that changes with each request, such as a signed address.
    pub fn key(self) -> u64 {
        self.id.unwrap_or(self.whole)
    }
}

impl Page {
    /// Makes one request. A reply that is an error, by its status or its body, is no page.
    pub fn fetch(caller: &Client, call: &Request, records: &[String], file: &Path) -> Result<Self, Failure> {
        let api = &caller.connection.api;
        let reply = caller.download(call, file)?;
        let is_paged = !matches!(api.paging, Paging::None | Paging::Links(None));
        if is_paged && reply.bytes > MAX_RECORD_BYTES as u64 {
            return Err(Error::data("a page may have at most 1 GB").into());
        }
        let mut bytes = read_start(file, 64)?;
        // A document of any size may end in a link to the next.
        let is_object = media::extension(&reply, &bytes) == "json" && bytes.trim_ascii_start().starts_with(b"{");
        let is_searched = reply.bytes <= if is_paged || is_object { MAX_RECORD_BYTES as u64 } else { LARGEST_SEARCHED };
        if is_searched {
            bytes = read_start(file, reply.bytes)?;
        }
        let name = format!("page.{}{}", media::extension(&reply, &bytes), media::compression(&bytes));
        let (text, _, _) = media::encoding(&reply).unwrap_or(encoding_rs::UTF_8).decode(&bytes);
        let text = text.trim_ascii();
        let is_attached = reply.header("content-disposition").is_some() && !name.ends_with("data");
        let is_web_page = media::media_type(&reply).contains("text/html") && text.starts_with('<');
        if is_web_page && !is_attached && api.format != Some(Format::Html) {
            let error = Error::data("the server answered with a web page, not with data");
            return Err(Failure { error, kind: FailureKind::Rejected(reply.status) });
        }
        let mut page = Self {
            call: call.clone(),
            reply,
            file: file.to_owned(),
            name,
            start: caller.excerpt(&text[..text.floor_char_boundary(ERROR_BYTES)]),
            document: None,
            rows: None,
            list: None,
            header: None,
            is_count_doubtful: false,
            gap: None,
            data_keys: vec![],
            signs: PagingHints::default(),
            losses: vec![],
        };
        if is_searched && media::compression(&bytes).is_empty() {
            page.read_body(caller, text, records)?;
        }
        if page.document.is_none() {
            page.signs = PagingHints::of(&page.reply, None, page.count());
        }
        Ok(page)
    }

    pub fn count(&self) -> Option<usize> {
        self.rows.as_ref().map(Vec::len)
    }

    pub fn is_empty(&self) -> bool {
        self.count() == Some(0)
    }

    /// Whether the rows are a search engine's hits.
    pub fn has_hits(&self) -> bool {
        self.list.as_ref().is_some_and(|path| path.last().is_some_and(|name| name == "hits"))
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.gap, Some(Gap::NoBytes))
    }

    pub fn rows(&self) -> &[Row] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn json(&self) -> Option<Json<'_>> {
        self.document.as_deref().map(Json::of_raw)
    }

    /// An error may come as JSON or XML whatever format was asked for, so the content counts before the name.
    fn read_body(&mut self, caller: &Client, text: &str, records: &[String]) -> Result<(), Failure> {
        let api = &caller.connection.api;
        let format = api.format.or(Format::of_path(self.name.as_ref()));
        if text.is_empty() || text == "null" {
            self.rows = Some(vec![]);
            self.gap = Some(Gap::NoBytes);
            return Ok(());
        }
        let is_xml = text.starts_with('<') && !matches!(format, Some(Format::Excel | Format::Html));
        let converted = is_xml.then(|| formats::xml_to_json(text, &StatsCollector::default()).ok()).flatten();
        let document = Json::parse(converted.as_deref().unwrap_or(text)).filter(|it| it.is_object() || it.is_array());
        if let Some(document) = document {
            let envelope = Envelope::of(document, records, is_xml);
            if !api.errors_as_data {
                self.check_for_errors(caller, document, &envelope)?;
            }
            if !self.name.ends_with("jsonl") || !records.is_empty() {
                self.read_envelope(document, &envelope);
                self.document = Some(document.raw().to_owned());
                return Ok(());
            }
        }
        if errors::is_in_plain_text(text) && !is_xml && document.is_none() && !api.errors_as_data {
            let error = Error::data(format!("the reply is a failure: {}", caller.excerpt(text)));
            return Err(Failure::of(&self.reply, text, error));
        }
        if format == Some(Format::Json) && records.is_empty() {
            let lines = text.lines().filter(|line| !line.trim_ascii().is_empty());
            self.rows = lines.map(|line| Json::parse(line).map(Row::of_json)).collect();
        } else if format == Some(Format::Delimited) || format.is_none() && !is_xml && !text.contains('\0') {
            let Lines { mut records, is_rectangular } = Lines::of(text);
            self.header = api.has_header.then(|| records.remove(0).to_owned());
            self.rows = Some(records.into_iter().map(Row::of_line).collect());
            self.is_count_doubtful = !is_rectangular;
        }
        Ok(())
    }

    fn check_for_errors<'a>(
        &mut self,
        caller: &Client,
        document: Json<'a>,
        envelope: &Envelope<'a>,
    ) -> Result<(), Failure> {
        let is_problem = media::media_type(&self.reply).contains("/problem+");
        let trouble =
            if is_problem { Some(Trouble::Failure(document.raw())) } else { errors::find(document, envelope) };
        let Some(Trouble::Failure(told) | Trouble::BesideData(told)) = trouble else { return Ok(()) };
        let excerpt = caller.excerpt(told);
        let fix = errors::gives_no_reason(document).then(|| Fix::new("Read it as data", "errors_as_data", true));
        let error = Error::data(format!("the reply is a failure: {excerpt}")).with_fixes(fix);
        let failure = Failure::of(&self.reply, told, error);
        if matches!(trouble, Some(Trouble::Failure(_))) || matches!(failure.kind, FailureKind::RateLimit(_)) {
            return Err(failure);
        }
        self.losses.push(format!("beside its data, the reply tells of an error: {excerpt}"));
        Ok(())
    }

    fn read_envelope(&mut self, document: Json, envelope: &Envelope) {
        let rows = |rows: &[Json]| Some(rows.iter().copied().map(Row::of_json).collect());
        let no_list = |reason: String, is_suspect: bool| {
            let beside = || envelope.sections.iter().filter(|it| it.is_on_the_way).flat_map(|it| &it.fields);
            let is_suspect = is_suspect || beside().any(speaks_against_an_empty_list);
            Some(Gap::NoList { reason, is_suspect, is_page: beside().any(describes_a_page) })
        };
        self.rows = rows(envelope.rows());
        match &envelope.content {
            Content::List(path, _) => self.list = Some(path.clone()),
            Content::Single(_) => {
                if let Some(keyed) = envelope.keyed_rows() {
                    self.rows = rows(&keyed);
                }
                self.is_count_doubtful = true;
            }
            Content::Null => {
                let is_suspect = envelope.holder().into_iter().flat_map(|it| &it.fields).any(is_message);
                self.gap = no_list("the reply has null in the place of its rows".into(), true).filter(|_| is_suspect);
            }
            Content::Scalar(path) => {
                self.gap = no_list(format!("{} holds a single value, where the rows should be", path.join(".")), true)
            }
            Content::Missing(missing) => self.gap = no_list(missing.reason(), false),
        }
        let beside = envelope.sections.iter().filter(|section| section.is_on_the_way).flat_map(|it| &it.fields);
        self.data_keys = beside.filter(|it| vocabulary::is_data(&it.word)).map(|it| it.name.clone()).collect();
        self.signs = PagingHints::of(&self.reply, Some(envelope), self.count());
        if let Some(flag) = &self.signs.incomplete {
            self.losses.push(format!("its {flag} says that the reply lacks rows"));
        }
        let truncated = if envelope.is_declared || document.is_array() {
            errors::truncated_list(envelope.rows(), "")
        } else {
            errors::truncated_list(&[document], &envelope.holder().map(|it| it.path.join(".")).unwrap_or_default())
        };
        if let Some(path) = truncated {
            self.losses.push(format!("in one of its rows, {path} says that it has more elements than were sent"));
        }
    }
}

fn is_message(field: &Field) -> bool {
    let is_harmless = field.value.text().is_some_and(|text| is_among(&text.to_lowercase(), "ok success"));
    is_among(&field.word, MESSAGES) && !field.value.is_blank() && !is_harmless
}

fn speaks_against_an_empty_list(field: &Field) -> bool {
    let is_known = is_among(&field.word, SIDE_LISTS) || is_among(&field.word, BOOKKEEPING);
    let is_list = |value: Json| value.is_array() && !value.is_blank();
    let is_wrapper = !vocabulary::holds_paging(&field.word) && fields(field.value).iter().any(|it| is_list(it.value));
    is_message(field) || errors::is_doubtful_status(field) || !is_known && (is_list(field.value) || is_wrapper)
}

fn describes_a_page(field: &Field) -> bool {
    let is_zero_count = vocabulary::meaning(&field.word).is_some() && field.value.count() == Some(0);
    is_zero_count || vocabulary::is_paging(&field.word) || vocabulary::holds_links(&field.word) || field.word == "next"
}
