//! Sends a request for each row. The row's values are put into a template, encoded for their place in it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue, SET_COOKIE};
use reqwest::{Method, StatusCode, Url};

use super::client::Client;
use super::request::Request;
use super::retry::{self, RequestError, RequestErrorKind};
use crate::connect::network::WaitReason;
use crate::connect::{CancelToken, HttpConnection, json_escaped, url_encoded};
use crate::diagnostics::{Error, ErrorKind, Result, messages};

/// A reply becomes one value of a row.
const MAX_REPLY_BYTES: usize = 64 << 20;

/// A part of an address, a header or a body.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// The row's value with this index, which messages call `name`.
    Value {
        index: usize,
        name: String,
        encoding: Encoding,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// In an address's path, where a missing value would lead to another resource.
    PathSegment,
    /// In a query or a form.
    Parameter,
    Header,
    /// Between the quotes of a JSON string.
    JsonText,
    /// The value is JSON already.
    Json,
    XmlText,
}

/// What a Call node sends.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    /// Its address is the start that every request shares.
    pub connection: HttpConnection,
    pub method: Method,
    pub address: Vec<Piece>,
    pub headers: Vec<(String, Vec<Piece>)>,
    pub body: Vec<Piece>,
    pub content_type: &'static str,
    /// A request may be repeated, and need not be sent twice.
    pub is_read_only: bool,
    pub keeps_headers: bool,
    pub concurrency: usize,
}

/// A row's values, as [`Piece::Value`] numbers them.
pub type RowValues = Vec<Option<String>>;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Reply {
    pub status: Option<u16>,
    pub body: Option<String>,
    /// Why the request failed.
    pub error: Option<String>,
    /// By their names in lower case, if the endpoint keeps them. Cookies are left out, since they may be credentials.
    pub headers: BTreeMap<String, String>,
}

impl Encoding {
    pub fn encode(self, value: &str) -> String {
        match self {
            Self::PathSegment | Self::Parameter => url_encoded(value),
            Self::Header | Self::Json => value.to_owned(),
            Self::JsonText => json_escaped(value),
            Self::XmlText => quick_xml::escape::escape(value).into_owned(),
        }
    }
}

fn fill(pieces: &[Piece], row: &RowValues) -> Result<String> {
    let mut filled = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => filled += text,
            Piece::Value { index, name, encoding } => match (row[*index].as_deref(), encoding) {
                (None | Some(""), Encoding::PathSegment) => {
                    return Err(Error::data(format!("{name} is empty, which would lead to another address")));
                }
                (None, Encoding::Json) => filled += "null",
                (value, _) => filled += &encoding.encode(value.unwrap_or_default()),
            },
        }
    }
    Ok(filled)
}

impl Endpoint {
    fn request(&self, row: &RowValues) -> Result<Request> {
        let address = fill(&self.address, row)?;
        let path = address.split(['?', '#']).next().unwrap_or_default();
        if let Some(dots) = path.split('/').find(|segment| matches!(*segment, "." | "..")) {
            return Err(Error::data(format!("{dots} would lead to another address")));
        }
        let url = Url::parse(&address).map_err(|error| Error::data(format!("its address is not valid: {error}")))?;
        Ok(Request { url, body: (!self.body.is_empty()).then(|| fill(&self.body, row)).transpose()? })
    }

    fn headers(&self, row: &RowValues) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, pieces) in &self.headers {
            let invalid =
                || Error::data(format!("the header {} has a character that is not allowed", messages::quoted(name)));
            let value = HeaderValue::from_bytes(fill(pieces, row)?.as_bytes()).map_err(|_| invalid())?;
            headers.append(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        if !self.body.is_empty() {
            headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(self.content_type));
        }
        Ok(headers)
    }
}

/// Sends the requests of one endpoint. It keeps its connections and the server's rate limit between batches.
pub struct Caller {
    pub endpoint: Endpoint,
    http: reqwest::Client,
    /// No request is sent before this, since a rate limit holds for all of them.
    resume_at: Mutex<Instant>,
}

impl Caller {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        Ok(Self { http: Client::transport(&endpoint.connection)?, endpoint, resume_at: Mutex::new(Instant::now()) })
    }

    /// Gives each row's reply to `receive`, with the row's index, as it arrives. Once that returns `false`, no further
    /// request is started.
    pub fn call(
        &self,
        rows: &[&RowValues],
        cancel: &CancelToken,
        receive: impl Fn(usize, Reply) -> Result<bool> + Sync,
    ) -> Result<()> {
        let client = Client::with_transport(&self.endpoint.connection, self.http.clone(), cancel)?;
        let next = AtomicUsize::new(0);
        let has_stopped = AtomicBool::new(false);
        let work = || {
            while !has_stopped.load(Ordering::Relaxed) {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(row) = rows.get(index) else { break };
                let goes_on = self.reply(&client, row).and_then(|reply| receive(index, reply));
                has_stopped.fetch_or(!matches!(goes_on, Ok(true)), Ordering::Relaxed);
                goes_on?;
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.endpoint.concurrency.min(rows.len())).map(|_| scope.spawn(work)).collect();
            let outcomes =
                workers.into_iter().map(|it| it.join().unwrap_or_else(|_| Err(Error::internal("a call stopped"))));
            outcomes.collect::<Result<()>>().map_err(|error| self.endpoint.connection.info.redacted(error))
        })
    }

    /// A failure of the row's own request is a reply too. Only one that every row would have is an error.
    fn reply(&self, client: &Client, row: &RowValues) -> Result<Reply> {
        client.sign_in()?;
        let info = &self.endpoint.connection.info;
        let status = Mutex::new(None);
        let send = || {
            let (request, headers) = (self.endpoint.request(row)?, self.endpoint.headers(row)?);
            retry::with_retries(client.cancel, || self.attempt(client, &request, &headers, &status))
        };
        let outcome = send();
        let status = status.into_inner().unwrap_or_else(PoisonError::into_inner).map(|it: StatusCode| it.as_u16());
        match outcome {
            Ok((body, all_headers)) => {
                let mut headers = BTreeMap::new();
                for name in all_headers.keys().filter(|name| self.endpoint.keeps_headers && *name != SET_COOKIE) {
                    let values: Vec<_> = all_headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
                    let text = info.without_secrets(&String::from_utf8_lossy(&values.join(&b", "[..])));
                    headers.insert(name.to_string(), text);
                }
                Ok(Reply { status, body: Some(body), error: None, headers })
            }
            Err(failure) if failure.error.kind == ErrorKind::Cancelled => Err(failure.error),
            Err(failure) => {
                Ok(Reply { status, error: Some(info.without_secrets(&failure.error.message)), ..Reply::default() })
            }
        }
    }

    fn attempt(
        &self,
        client: &Client,
        request: &Request,
        headers: &HeaderMap,
        status: &Mutex<Option<StatusCode>>,
    ) -> Result<(String, HeaderMap), RequestError> {
        while let Some(pause) = self.resume_at().checked_duration_since(Instant::now()) {
            client.cancel.pause(pause, WaitReason::RateLimit)?;
        }
        let last_status = || status.lock().unwrap_or_else(PoisonError::into_inner);
        let exchange = async |token: Option<&str>| {
            *last_status() = None;
            let raw = client.follow(self.endpoint.method.clone(), request.clone(), headers, token).await?;
            *last_status() = Some(raw.status());
            client.text_of(request, raw, MAX_REPLY_BYTES).await
        };
        match client.with_token(|token| client.cancel.block_on(async { Ok(exchange(token).await) })?) {
            Ok((response, text)) => {
                self.hold_back(retry::requested_pause(&response));
                Ok((text, response.headers))
            }
            // Any other failure may have come after the server did the work.
            Err(failure) if !self.endpoint.is_read_only && *last_status() != Some(StatusCode::TOO_MANY_REQUESTS) => {
                Err(failure.error.into())
            }
            Err(failure) => {
                if let RequestErrorKind::RateLimit(pause) = failure.kind {
                    self.hold_back(pause.or(Some(Duration::from_secs(1))));
                }
                Err(failure)
            }
        }
    }

    fn resume_at(&self) -> Instant {
        *self.resume_at.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hold_back(&self, pause: Option<Duration>) {
        if let Some(pause) = pause.filter(|pause| *pause <= retry::MAX_PAUSE) {
            let mut resume_at = self.resume_at.lock().unwrap_or_else(PoisonError::into_inner);
            *resume_at = (*resume_at).max(Instant::now() + pause);
        }
    }
}
