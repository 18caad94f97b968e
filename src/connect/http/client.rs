//! The HTTP client. It follows redirects and decides which server gets the credentials, and knows nothing of pages.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};

use super::request::Request;
use super::retry::{self, RequestError, RequestErrorKind};
use super::{Api, media};
use crate::connect::keys;
use crate::connect::network;
use crate::connect::snapshot::temp_file_error;
use crate::connect::{CancelToken, HttpConnection};
use crate::diagnostics::{Error, Result, messages};

const MAX_REDIRECTS: usize = 10;
/// A shorter secret may be part of any word by chance, so it counts only as a whole segment of an address.
const MIN_DISTINCT_SECRET_BYTES: usize = 6;
/// The number of bytes that are read from the body of an error.
pub const MAX_ERROR_BYTES: usize = 16 << 10;

/// A response without its body, which is written to a file.
pub struct Response {
    pub status: StatusCode,
    /// The address after any redirects.
    pub url: Url,
    pub headers: HeaderMap,
    pub bytes: u64,
}

impl Response {
    pub fn headers_named(&self, name: &str) -> impl Iterator<Item = String> {
        self.headers.get_all(name).into_iter().map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned())
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers_named(name).next()
    }
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        Self { error: network::request_error(error), kind: RequestErrorKind::Transient(None) }
    }
}

/// The HTTP client of one source.
pub struct Client<'a> {
    pub connection: &'a HttpConnection,
    http: reqwest::Client,
    /// The source's address. Only its origin gets the headers, the user name and password, and the body.
    base_url: Url,
    headers: HeaderMap,
    pub cancel: &'a CancelToken,
}

impl<'a> Client<'a> {
    /// Returns the client and the request for the first page.
    pub fn new(connection: &'a HttpConnection, cancel: &'a CancelToken) -> Result<(Self, Request)> {
        let api = &connection.api;
        let base_url = Url::parse(&connection.info.address)
            .map_err(|error| Error::invalid(format!("this is not a valid address: {error}")))?;
        let headers = request_headers(api)?;
        let timeout = Duration::from_secs(connection.info.timeout_seconds);
        let http = network::client(timeout).read_timeout(timeout).build().map_err(network::request_error)?;
        let first = Request { url: base_url.clone(), body: api.posts.then(|| api.body.clone()) };
        Ok((Self { connection, http, base_url, headers, cancel }, first))
    }

    /// Sends a request, and writes the body of a successful response to a file.
    pub fn download(&self, request: &Request, to: &Path) -> Result<Response, RequestError> {
        self.cancel.block_on(async { Ok(self.receive(request, to).await) })?
    }

    async fn receive(&self, request: &Request, to: &Path) -> Result<Response, RequestError> {
        let mut raw = self.follow(request.clone()).await?;
        let mut response =
            Response { status: raw.status(), url: raw.url().clone(), headers: raw.headers().clone(), bytes: 0 };
        if !response.status.is_success() || response.status == StatusCode::ACCEPTED {
            let mut body = Vec::new();
            while body.len() < MAX_ERROR_BYTES
                && let Ok(Some(chunk)) = raw.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
            return Err(self.status_error(request, &response, String::from_utf8_lossy(&body).trim()));
        }
        let mut file = File::create(to).map_err(temp_file_error)?;
        while let Some(chunk) = raw.chunk().await? {
            file.write_all(&chunk).map_err(temp_file_error)?;
            self.cancel.byte_counter.add(chunk.len() as u64);
            response.bytes += chunk.len() as u64;
        }
        Ok(response)
    }

    /// Builds the error for a response whose status is not a success.
    fn status_error(&self, request: &Request, response: &Response, body: &str) -> RequestError {
        let mut message = format!("the server answered {}", response.status);
        if response.status == StatusCode::ACCEPTED {
            message += ", so the data is not ready";
        }
        if !body.is_empty() && !body.starts_with('<') {
            message += &format!(": {}", self.excerpt(body));
        }
        let mut error = Error::io(message);
        let has_credentials = !self.connection.api.headers.is_empty() || !self.base_url.username().is_empty();
        let is_denied = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status);
        if is_denied && has_credentials && response.url.origin() != self.base_url.origin() {
            let origin = response.url.origin().ascii_serialization();
            let hint = format!("The request was redirected to {origin}, which does not get the token or the headers");
            error = error.with_hint(hint);
        }
        // The scripts in a web page may contain any word, so they are not searched for a rate limit.
        let searched = if media::media_type(response).contains("html") { "" } else { body };
        let mut failure = RequestError::of(response, searched, error);
        // Only a GET is polled, since sending a POST again would start the work again.
        if response.status == StatusCode::ACCEPTED
            && request.body.is_none()
            && let Some(pause) = retry::requested_pause(response)
        {
            failure.kind = RequestErrorKind::Transient(Some(pause));
        }
        failure
    }

    /// Returns the start of a server's text, for a message. Secrets are removed first, since one that has been cut
    /// short would not be found.
    pub fn excerpt(&self, text: &str) -> String {
        messages::one_line(&self.connection.info.without_secrets(text), 200)
    }

    /// Fails if a request would take the body or a secret to another origin, or is not HTTP.
    fn check_destination(&self, request: &Request, is_same_origin: bool) -> Result<()> {
        let destination = if !["http", "https"].contains(&request.url.scheme()) {
            "an address that is not HTTP"
        } else if is_same_origin {
            return Ok(());
        } else if request.body.is_some() {
            "another origin, where the body may not be sent"
        } else if self.has_secret(&request.url) {
            "another origin, by an address with a secret that may not be sent there"
        } else {
            return Ok(());
        };
        Err(Error::io(format!("the server points to {destination}: {}", &request.url[..url::Position::BeforePath])))
    }

    /// Returns whether an address contains a secret. Servers copy a request's query, with any key, into their links.
    fn has_secret(&self, url: &Url) -> bool {
        let address = percent_decode_str(url.as_str()).decode_utf8_lossy().replace('+', " ");
        self.connection.info.secrets.iter().any(|secret| {
            let secret = secret.replace('+', " ");
            if secret.len() >= MIN_DISTINCT_SECRET_BYTES {
                return address.contains(&secret);
            }
            !secret.is_empty() && address.split(['/', '?', '&', '=', ';']).any(|part| part == secret)
        })
    }

    /// Sends a request, and follows its redirects.
    async fn follow(&self, mut request: Request) -> Result<reqwest::Response, RequestError> {
        for _ in 0..=MAX_REDIRECTS {
            let raw = self.build(&request)?.send().await?;
            let status = raw.status();
            let location = match raw.headers().get(header::LOCATION) {
                Some(location) if status.is_redirection() => String::from_utf8_lossy(location.as_bytes()),
                _ => return Ok(raw),
            };
            request.url = join_url(&request.url, &location)?;
            if ![StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&status) {
                request.body = None;
            }
        }
        Err(Error::io(format!("the server redirects more than {MAX_REDIRECTS} times")).into())
    }

    /// Builds one request, with the credentials only if it goes to the source's own origin.
    fn build(&self, request: &Request) -> Result<reqwest::RequestBuilder> {
        let is_same_origin = request.url.origin() == self.base_url.origin();
        self.check_destination(request, is_same_origin)?;
        let mut url = request.url.clone();
        let mut headers = HeaderMap::new();
        if is_same_origin {
            _ = url.set_username(self.base_url.username());
            _ = url.set_password(self.base_url.password());
            headers = self.headers.clone();
        } else {
            _ = url.set_username("");
            _ = url.set_password(None);
        }
        Ok(match &request.body {
            Some(body) => self.http.post(url).headers(headers).body(body.clone()),
            None => self.http.get(url).headers(headers),
        })
    }
}

/// Parses the `headers` setting, and adds the body's content type unless the setting has one.
fn request_headers(api: &Api) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &api.headers {
        let invalid = || {
            let message = format!("the header {} contains a character that is not allowed", messages::quoted(name));
            Error::invalid(message).in_setting(keys::HEADERS)
        };
        let name = HeaderName::try_from(name).map_err(|_| invalid())?;
        let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| invalid())?;
        headers.append(name, value);
    }
    if api.posts && !api.body.is_empty() {
        let is_json = api.body.trim_start().starts_with(['{', '[']);
        let content_type = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
        headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
    }
    Ok(headers)
}

/// Resolves a link from a server against the address that it came from.
pub fn join_url(base: &Url, link: &str) -> Result<Url> {
    base.join(link).map_err(|error| Error::io(format!("the server points to an address that is not valid: {error}")))
}
