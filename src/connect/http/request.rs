//! One request with its redirects. It decides who gets the credentials, and knows nothing of pages.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};

use super::call::Request;
use super::media;
use super::retry::{self, Failure, FailureKind};
use crate::connect::network::{self, failure};
use crate::connect::snapshot::unwritable;
use crate::connect::{CancelToken, HttpConnection};
use crate::diagnostics::{Error, Result, messages};

const MAX_REDIRECTS: usize = 10;
const SHORTEST_DISTINCT_SECRET: usize = 6;
/// How much of an error's body is read.
pub const ERROR_BYTES: usize = 16 << 10;

pub struct Response {
    pub status: StatusCode,
    /// After any redirects.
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

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self { error: Error::data(failure(error)), kind: FailureKind::Transient(None) }
    }
}

pub struct Client<'a> {
    pub connection: &'a HttpConnection,
    client: reqwest::Client,
    /// The only origin that gets the headers, the user and the body.
    home: Url,
    headers: HeaderMap,
    pub watch: &'a CancelToken,
}

impl<'a> Client<'a> {
    /// Also gives the first call.
    pub fn new(connection: &'a HttpConnection, watch: &'a CancelToken) -> Result<(Self, Request)> {
        let home = Url::parse(&connection.info.address)
            .map_err(|error| Error::invalid(format!("this is not a valid address: {error}")))?;
        let (api, mut headers) = (&connection.api, HeaderMap::new());
        for (name, value) in &api.headers {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            let unfit = || {
                Error::invalid(format!("the header {} holds a character that a header cannot", messages::quoted(name)))
                    .in_setting("headers")
            };
            let (name, value) = parsed.ok_or_else(unfit)?;
            headers.append(name, value);
        }
        if api.posts && !api.body.is_empty() {
            let is_json = api.body.trim_start().starts_with(['{', '[']);
            let ty = if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
            headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(ty));
        }
        let client = network::client(connection.info.timeout_seconds)
            .read_timeout(Duration::from_secs(connection.info.timeout_seconds));
        let client = client.build().map_err(|error| Error::data(failure(error)))?;
        let first = Request { url: home.clone(), body: api.posts.then(|| api.body.clone()) };
        Ok((Self { connection, client, home, headers, watch }, first))
    }

    /// Writes the body of a success to a file.
    pub fn download(&self, call: &Request, to: &Path) -> Result<Response, Failure> {
        self.watch.wait(async { Ok(self.receive(call, to).await) })?
    }

    async fn receive(&self, call: &Request, to: &Path) -> Result<Response, Failure> {
        let mut response = self.follow(call.clone()).await?;
        let mut reply = Response {
            status: response.status(),
            url: response.url().clone(),
            headers: response.headers().clone(),
            bytes: 0,
        };
        if !reply.status.is_success() || reply.status == StatusCode::ACCEPTED {
            let mut body = Vec::new();
            while body.len() < ERROR_BYTES
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
            return Err(self.refusal(call, &reply, String::from_utf8_lossy(&body).trim()));
        }
        let mut file = File::create(to).map_err(unwritable)?;
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).map_err(unwritable)?;
            self.watch.byte_counter.add(chunk.len() as u64);
            reply.bytes += chunk.len() as u64;
        }
        Ok(reply)
    }

    fn refusal(&self, call: &Request, reply: &Response, body: &str) -> Failure {
        let mut reason = format!("the server answered {}", reply.status);
        if reply.status == StatusCode::ACCEPTED {
            reason += ", so the data is not ready";
        }
        if !body.is_empty() && !body.starts_with('<') {
            reason += &format!(": {}", self.excerpt(body));
        }
        let has_credentials = !self.connection.api.headers.is_empty() || !self.home.username().is_empty();
        let is_denied = [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&reply.status);
        if is_denied && has_credentials && reply.url.origin() != self.home.origin() {
            let origin = reply.url.origin().ascii_serialization();
            reason += &format!(". The request was led on to {origin}, which does not get the token or the headers");
        }
        // The scripts of a web page may hold any word.
        let words = if media::media_type(reply).contains("html") { "" } else { body };
        let mut failure = Failure::of(reply, words, Error::data(reason));
        // A POST that is sent again would start the work again.
        if reply.status == StatusCode::ACCEPTED
            && call.body.is_none()
            && let Some(pause) = retry::pause_asked(reply)
        {
            failure.kind = FailureKind::Transient(Some(pause));
        }
        failure
    }

    /// The start of what a server said, for a message. Secrets go first, since one that is cut would not be found.
    pub fn excerpt(&self, said: &str) -> String {
        messages::one_line(&self.connection.info.without_secrets(said), 200)
    }

    /// Servers copy the query of a request into their links, and with it any key that it holds.
    fn check_destination(&self, call: &Request, is_home: bool) -> Result<()> {
        let address = percent_decode_str(call.url.as_str()).decode_utf8_lossy().replace('+', " ");
        // A short secret may be part of any word by chance.
        let is_in_address = |secret: &String| match secret.replace('+', " ") {
            secret if secret.len() >= SHORTEST_DISTINCT_SECRET => address.contains(&secret),
            secret => !secret.is_empty() && address.split(['/', '?', '&', '=', ';']).any(|part| part == secret),
        };
        let reason = if !["http", "https"].contains(&call.url.scheme()) {
            "an address that is not HTTP"
        } else if is_home {
            return Ok(());
        } else if call.body.is_some() {
            "another origin, where the body may not be sent"
        } else if self.connection.info.secrets.iter().any(is_in_address) {
            "another origin, by an address with a secret that may not be sent there"
        } else {
            return Ok(());
        };
        Err(Error::data(format!("the server leads on to {reason}: {}", &call.url[..url::Position::BeforePath])))
    }

    async fn follow(&self, mut call: Request) -> Result<reqwest::Response, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let is_home = call.url.origin() == self.home.origin();
            self.check_destination(&call, is_home)?;
            let (user, password) = if is_home { (self.home.username(), self.home.password()) } else { ("", None) };
            _ = (call.url.set_username(user), call.url.set_password(password));
            let request =
                self.client.request(if call.body.is_some() { Method::POST } else { Method::GET }, call.url.clone());
            let request = if is_home { request.headers(self.headers.clone()) } else { request };
            let response = call.body.iter().fold(request, |request, body| request.body(body.clone())).send().await?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            call.url = joined(&call.url, &String::from_utf8_lossy(location.as_bytes()))?;
            call.body.take_if(|_| {
                ![StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&response.status())
            });
        }
        Err(Error::data(format!("the server redirects more than {MAX_REDIRECTS} times")).into())
    }
}

pub fn joined(base: &Url, link: &str) -> Result<Url> {
    base.join(link)
        .map_err(|error| Error::data(format!("the server leads on to an address that is not valid: {error}")))
}
