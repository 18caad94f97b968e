//! One response, examined: its format, its rows, and what it says about itself. A page knows nothing of the others.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::api_error::{self, ApiError};
use super::client::{Client, MAX_ERROR_BYTES, Response};
use super::envelope::{Envelope, Field, RowsContent, fields};
use super::hints::PagingHints;
use super::json::Json;
use super::lines::DelimitedPage;
use super::media;
use super::paging::Paging;
use super::request::Request;
use super::retry::{RequestError, RequestErrorKind};
use super::vocabulary::{self, MESSAGES, METADATA, SIDE_LISTS, is_one_of};
use crate::connect::keys;
use crate::connect::snapshot::temp_file_error;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix};
use crate::formats::{self, Format, MAX_RECORD_BYTES};

/// The size above which a response is treated as a plain download and is not inspected, unless it is a JSON object or a
/// setting pages it.
const MAX_INSPECTED_BYTES: u64 = 64 << 20;

/// The hashes by which a row is recognised on another page: of its whole text, and of its id if it has one.
#[derive(Clone, Copy)]
pub struct RowHash {
    pub content: u64,
    pub id: Option<u64>,
}

/// What a response has instead of its rows.
pub enum MissingRows {
    EmptyBody,
    NoList {
        error: Error,
        /// The response has a message or another list, so an error or a wrong path is likelier than an empty list.
        is_suspect: bool,
        /// The response has keys that describe a page.
        is_page: bool,
    },
}

/// A request and its successful response. The body is in `file`.
pub struct Page {
    pub request: Request,
    pub response: Response,
    pub file: PathBuf,
    /// A file name whose extension identifies the format.
    pub name: String,
    /// The start of the body, for a message.
    pub start: String,
    /// The body as JSON, if it is one JSON or XML document.
    pub document: Option<String>,
    /// The rows, or `None` if they cannot be counted.
    pub rows: Option<Vec<RowHash>>,
    /// The path of the array that holds the rows.
    pub list: Option<Vec<String>>,
    /// The format is known to be delimited text.
    pub is_delimited: bool,
    /// The first line of delimited text, if that is taken for its header.
    pub header: Option<String>,
    /// The reader takes at least this many records from a JSON or XML page. They are what a `limit` counts.
    pub min_records: usize,
    /// Some of the counted rows may be titles or footers.
    pub is_count_uncertain: bool,
    pub missing_rows: Option<MissingRows>,
    /// The keys beside the rows that hold data of their own.
    pub data_keys: Vec<String>,
    pub hints: PagingHints,
    /// Descriptions of the data that the response says it lacks, although it has rows.
    pub data_losses: Vec<String>,
}

fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

fn read_start(file: &Path, length: u64) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(length as usize);
    File::open(file).and_then(|file| file.take(length).read_to_end(&mut bytes)).map_err(temp_file_error)?;
    Ok(bytes)
}

impl RowHash {
    fn of_json(row: Json) -> Self {
        let members = row.members();
        let own = members.iter().find(|(name, id)| vocabulary::is_identifier(name) && !id.is_null());
        // A map feature has its id among its attributes.
        let of_feature = || {
            let (_, attributes) = members.iter().find(|(name, _)| name == "attributes")?;
            attributes.members().into_iter().find(|(name, _)| name.eq_ignore_ascii_case("objectid"))
        };
        let id = own.cloned().or_else(of_feature);
        Self { content: hash(row.raw()), id: id.map(|(_, id)| hash(id.raw())) }
    }

    fn of_line(line: &str) -> Self {
        Self { content: hash(line), id: None }
    }

    /// Returns the id's hash if there is one. Unlike the content, an id stays the same in a row that holds something
    /// that changes with each request, such as a signed address.
    pub fn key(self) -> u64 {
        self.id.unwrap_or(self.content)
    }
}

impl Page {
    /// Makes one request, with the body going to `file`. It fails if the response is an error, by its status or its
    /// body.
    pub fn fetch(client: &Client, request: &Request, records: &[String], file: &Path) -> Result<Self, RequestError> {
        let api = &client.connection.api;
        let response = client.download(request, file)?;
        let is_paged = !matches!(api.paging, Paging::None | Paging::Links(None));
        if is_paged && response.bytes > MAX_RECORD_BYTES as u64 {
            return Err(Error::data("a page may have at most 1 GB").into());
        }
        let mut bytes = read_start(file, 64)?;
        // A JSON object of any size may end in a link to the next page.
        let is_object = media::extension(&response, &bytes) == "json" && bytes.trim_ascii_start().starts_with(b"{");
        let max_bytes = if is_paged || is_object { MAX_RECORD_BYTES as u64 } else { MAX_INSPECTED_BYTES };
        let is_inspected = response.bytes <= max_bytes;
        if is_inspected {
            bytes = read_start(file, response.bytes)?;
        }
        let name = format!("page.{}{}", media::extension(&response, &bytes), media::compression(&bytes));
        let (text, _, _) = media::encoding(&response).unwrap_or(encoding_rs::UTF_8).decode(&bytes);
        let text = text.trim_ascii();
        let is_attached = response.header("content-disposition").is_some() && !name.ends_with("data");
        let is_web_page = media::media_type(&response).contains("text/html") && text.starts_with('<');
        if is_web_page && !is_attached && api.format != Some(Format::Html) {
            let error = Error::io("the server answered with a web page, not with data");
            return Err(RequestError { error, kind: RequestErrorKind::Rejected(response.status) });
        }
        let mut page = Self {
            request: request.clone(),
            response,
            file: file.to_owned(),
            name,
            start: client.excerpt(&text[..text.floor_char_boundary(MAX_ERROR_BYTES)]),
            document: None,
            rows: None,
            list: None,
            is_delimited: false,
            header: None,
            min_records: 0,
            is_count_uncertain: false,
            missing_rows: None,
            data_keys: vec![],
            hints: PagingHints::default(),
            data_losses: vec![],
        };
        if is_inspected && media::compression(&bytes).is_empty() {
            page.read_body(client, text, records)?;
        }
        if page.document.is_none() {
            page.hints = PagingHints::of(&page.response, None, page.count());
        }
        Ok(page)
    }

    /// Returns the number of rows, if they can be counted.
    pub fn count(&self) -> Option<usize> {
        self.rows.as_ref().map(Vec::len)
    }

    /// Returns whether the page is known to have no rows.
    pub fn is_empty(&self) -> bool {
        self.count() == Some(0)
    }

    /// Returns whether the rows are a search engine's hits.
    pub fn has_hits(&self) -> bool {
        self.list.as_ref().is_some_and(|path| path.last().is_some_and(|name| name == vocabulary::SEARCH_HITS))
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.missing_rows, Some(MissingRows::EmptyBody))
    }

    pub fn rows(&self) -> &[RowHash] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn json(&self) -> Option<Json<'_>> {
        self.document.as_deref().map(Json::of_raw)
    }

    /// Finds the rows and any error in the body. The content counts before the format's name, since an error may come
    /// as JSON or XML whatever format was requested.
    fn read_body(&mut self, client: &Client, text: &str, records: &[String]) -> Result<(), RequestError> {
        let api = &client.connection.api;
        let format = api.format.or(Format::of_path(self.name.as_ref()));
        if text.is_empty() || text == "null" {
            self.rows = Some(vec![]);
            self.missing_rows = Some(MissingRows::EmptyBody);
            return Ok(());
        }
        let is_xml = text.starts_with('<') && !matches!(format, Some(Format::Excel | Format::Html));
        let converted = if is_xml { formats::xml_to_json(text, &StatsCollector::default()).ok() } else { None };
        let document = Json::parse(converted.as_deref().unwrap_or(text)).filter(|it| it.is_object() || it.is_array());
        if let Some(document) = document {
            let envelope = Envelope::of(document, records, is_xml);
            if !api.errors_as_data {
                self.check_for_errors(client, document, &envelope)?;
            }
            if !self.name.ends_with("jsonl") || !records.is_empty() {
                self.read_envelope(document, &envelope);
                if api.limit.is_some() {
                    self.min_records = min_records(document, &envelope, &api.records);
                }
                self.document = Some(document.raw().to_owned());
                return Ok(());
            }
        }
        if api_error::is_in_plain_text(text) && !is_xml && document.is_none() && !api.errors_as_data {
            let error = Error::io(format!("the reply is a failure: {}", client.excerpt(text)));
            return Err(RequestError::of(&self.response, text, error));
        }
        if format == Some(Format::Json) && records.is_empty() {
            let lines = text.lines().filter(|line| !line.trim_ascii().is_empty());
            self.rows = lines.map(|line| Json::parse(line).map(RowHash::of_json)).collect();
            self.min_records = self.rows().len();
        } else if format == Some(Format::Delimited) || format.is_none() && !is_xml && !text.contains('\0') {
            let DelimitedPage { mut lines, is_rectangular } = DelimitedPage::of(text);
            if api.has_header {
                self.header = Some(lines.remove(0).to_owned());
            }
            self.rows = Some(lines.into_iter().map(RowHash::of_line).collect());
            self.is_count_uncertain = !is_rectangular;
            self.is_delimited = format == Some(Format::Delimited);
        }
        Ok(())
    }

    /// Fails if the body is an error or a rate limit. An error beside data is recorded as a loss.
    fn check_for_errors<'a>(
        &mut self,
        client: &Client,
        document: Json<'a>,
        envelope: &Envelope<'a>,
    ) -> Result<(), RequestError> {
        let api_error = if media::media_type(&self.response).contains("/problem+") {
            Some(ApiError::WithoutData(document.raw()))
        } else {
            api_error::find(document, envelope)
        };
        let Some(ApiError::WithoutData(details) | ApiError::WithData(details)) = api_error else { return Ok(()) };
        let excerpt = client.excerpt(details);
        let mut error = Error::io(format!("the reply is a failure: {excerpt}"));
        if api_error::gives_no_reason(document) {
            error = error.with_fixes([Fix::new("Read it as data", keys::ERRORS_AS_DATA, true)]);
        }
        let failure = RequestError::of(&self.response, details, error);
        let is_rate_limit = matches!(failure.kind, RequestErrorKind::RateLimit(_));
        if is_rate_limit || matches!(api_error, Some(ApiError::WithoutData(_))) {
            return Err(failure);
        }
        self.data_losses.push(format!("beside its data, the reply reports an error: {excerpt}"));
        Ok(())
    }

    fn read_envelope(&mut self, document: Json, envelope: &Envelope) {
        let keyed_rows = envelope.keyed_rows();
        let rows = keyed_rows.as_deref().unwrap_or(envelope.rows());
        self.rows = Some(rows.iter().copied().map(RowHash::of_json).collect());
        if let RowsContent::List(path, _) = &envelope.content {
            self.list = Some(path.clone());
        }
        self.is_count_uncertain = matches!(envelope.content, RowsContent::Single(_));
        self.missing_rows = MissingRows::of(envelope);
        let data_fields = envelope.fields_beside_rows().filter(|field| vocabulary::is_data(&field.term));
        self.data_keys = data_fields.map(|field| field.name.clone()).collect();
        self.hints = PagingHints::of(&self.response, Some(envelope), self.count());
        if let Some(flag) = &self.hints.incomplete {
            self.data_losses.push(format!("its {flag} says that the reply lacks rows"));
        }
        let truncated = if envelope.is_declared || document.is_array() {
            api_error::truncated_list(envelope.rows(), "")
        } else {
            let paged = envelope.row_container().map(|section| section.path.join(".")).unwrap_or_default();
            api_error::truncated_list(&[document], &paged)
        };
        if let Some(path) = truncated {
            self.data_losses.push(format!("in one of its rows, {path} says that it has more elements than were sent"));
        }
    }
}

impl MissingRows {
    /// Returns `None` if the document has rows, an empty list, or a null without a message beside it.
    fn of(envelope: &Envelope) -> Option<Self> {
        let has_message = || envelope.row_container().is_some_and(|section| section.fields.iter().any(is_message));
        let error = match &envelope.content {
            RowsContent::Null if has_message() => Error::data("the reply has null instead of its rows"),
            RowsContent::List(..) | RowsContent::Single(_) | RowsContent::Null => return None,
            RowsContent::Scalar(path) => {
                Error::data(format!("{} holds a single value, where the rows should be", path.join(".")))
            }
            RowsContent::Missing(missing) => missing.error(),
        };
        let is_only_missing = matches!(envelope.content, RowsContent::Missing(_));
        let is_suspect = !is_only_missing || envelope.fields_beside_rows().any(contradicts_empty_list);
        Some(Self::NoList { error, is_suspect, is_page: envelope.fields_beside_rows().any(describes_a_page) })
    }
}

/// Returns a lower bound for the number of records that the reader takes from a document with the `records` setting.
fn min_records(document: Json, envelope: &Envelope, records: &[String]) -> usize {
    match &envelope.content {
        RowsContent::List(path, rows) if path == records => rows.len(),
        // The path goes on inside each element, as `entry.resource` does.
        RowsContent::List(..) if !records.is_empty() => objects_at(document, records),
        // The document is one record, however many rows it wraps.
        _ => envelope.rows().len().min(1),
    }
}

/// Counts the objects at a path, in every element of the arrays along it.
fn objects_at(value: Json, path: &[String]) -> usize {
    if value.is_array() {
        let objects = value.elements().into_iter().filter(|element| element.is_object());
        return objects.map(|object| objects_at(object, path)).sum();
    }
    match path.split_first() {
        Some((name, rest)) => value.get(name).map_or(0, |inner| objects_at(inner, rest)),
        None => usize::from(value.is_object()),
    }
}

fn is_message(field: &Field) -> bool {
    let is_harmless = field.value.text().is_some_and(|text| is_one_of(&text.to_lowercase(), "ok success"));
    is_one_of(&field.term, MESSAGES) && !field.value.is_blank() && !is_harmless
}

/// Returns whether a field suggests that the rows are missing because of an error or a wrong path.
fn contradicts_empty_list(field: &Field) -> bool {
    let is_known = is_one_of(&field.term, SIDE_LISTS) || is_one_of(&field.term, METADATA);
    let is_list = |value: Json| value.is_array() && !value.is_blank();
    let is_wrapper = !vocabulary::holds_paging(&field.term) && fields(field.value).iter().any(|it| is_list(it.value));
    is_message(field) || api_error::is_unknown_status(field) || !is_known && (is_list(field.value) || is_wrapper)
}

fn describes_a_page(field: &Field) -> bool {
    let is_zero_count = vocabulary::meaning(&field.term).is_some() && field.value.count() == Some(0);
    is_zero_count || vocabulary::is_paging(&field.term) || vocabulary::holds_links(&field.term) || field.term == "next"
}
