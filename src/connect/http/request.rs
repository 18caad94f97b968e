//! One request, with its redirects and its retries.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};

use crate::connect::copy::unwritable;
use crate::connect::network::{self, failure};
use crate::connect::{Connection, Watch};
use crate::error::{Error, Result};
use crate::formats::Format;
use crate::words;

pub const TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const MOST_REDIRECTS: usize = 10;

/// A part of a media type, and the extension that it stands for.
const MEDIA_TYPES: [(&str, &str); 10] = [
    ("ndjson", "jsonl"),
    ("jsonl", "jsonl"),
    ("json", "json"),
    ("csv", "csv"),
    ("tab-separated", "tsv"),
    ("spreadsheetml", "xlsx"),
    ("opendocument.spreadsheet", "ods"),
    ("/xml", "xml"),
    ("+xml", "xml"),
    ("parquet", "parquet"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub url: Url,
    /// With one, the call is a POST.
    pub body: Option<String>,
}

pub struct Reply {
    /// After any redirects.
    pub url: Url,
    pub links: Vec<String>,
    /// A name whose extension tells the format.
    pub name: String,
    pub encoding: Option<&'static encoding_rs::Encoding>,
    pub bytes: u64,
}

enum Setback {
    /// With how long the server asks to be left alone.
    Passing(String, Option<Duration>),
    Lasting(Error),
}

impl From<reqwest::Error> for Setback {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(failure(error), None)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

pub struct Caller<'a> {
    connection: &'a Connection,
    client: Client,
    /// The only origin that gets the headers, the user and the body.
    home: Url,
    headers: HeaderMap,
    watch: &'a Watch,
}

impl<'a> Caller<'a> {
    /// Also gives the first call.
    pub fn new(connection: &'a Connection, watch: &'a Watch) -> Result<(Self, Call)> {
        let home = Url::parse(&connection.address)
            .map_err(|error| Error::invalid(format!("this is not a valid address: {error}")))?;
        let (api, mut headers) = (&connection.api, HeaderMap::new());
        for (name, value) in &api.headers {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            let unfit = || {
                Error::invalid(format!("the header {} holds a sign that a header cannot", words::quoted(name)))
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
        let client =
            network::client(connection.timeout_seconds).read_timeout(Duration::from_secs(connection.timeout_seconds));
        let client = client.build().map_err(|error| Error::data(failure(error)))?;
        let first = Call { url: home.clone(), body: api.posts.then(|| api.body.clone()) };
        Ok((Self { connection, client, home, headers, watch }, first))
    }

    pub fn download(&self, call: Call, to: &Path, tries: u32) -> Result<Reply> {
        self.watch.wait(async {
            let mut tried = 0;
            loop {
                tried += 1;
                let (reason, asked) = match self.attempt(call.clone(), to).await {
                    Ok(reply) => return Ok(reply),
                    Err(Setback::Lasting(error)) => return Err(error),
                    Err(Setback::Passing(reason, asked)) => (reason, asked),
                };
                match asked.unwrap_or(FIRST_PAUSE * 2_u32.pow(tried - 1)) {
                    _ if tries == 1 => return Err(Error::data(reason)),
                    _ if tried == tries => return Err(Error::data(format!("{reason}, in each of {tries} tries"))),
                    pause if pause > LONGEST_PAUSE => {
                        return Err(Error::data(format!("{reason}, and asks for a pause of {} s", pause.as_secs())));
                    }
                    pause => tokio::time::sleep(pause).await,
                }
            }
        })
    }

    async fn attempt(&self, call: Call, to: &Path) -> Result<Reply, Setback> {
        let mut response = self.follow(call).await?;
        let status = response.status();
        if !status.is_success() {
            let asked = pause_asked(&response);
            let said = response
                .chunk()
                .await
                .ok()
                .flatten()
                .map(|start| self.connection.without_secrets(&String::from_utf8_lossy(&start)));
            let said = said
                .filter(|text| !text.trim_start().starts_with('<'))
                .map(|text| format!(": {}", words::one_line(text.trim(), 200)));
            let reason = format!("the server answered {status}{}", said.unwrap_or_default());
            let may_pass = status.is_server_error()
                || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
            return Err(if may_pass { Setback::Passing(reason, asked) } else { Error::data(reason).into() });
        }
        let (mut file, mut bytes) = (File::create(to).map_err(unwritable)?, 0);
        while let Some(chunk) = response.chunk().await? {
            file.write_all(&chunk).map_err(unwritable)?;
            self.watch.meter.add(chunk.len() as u64);
            bytes += chunk.len() as u64;
        }
        let texts = |name| {
            response
                .headers()
                .get_all(name)
                .into_iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let ty = texts(header::CONTENT_TYPE).collect::<String>().to_lowercase();
        let charset = ty.split_once("charset=").and_then(|(_, rest)| rest.split(';').next());
        Ok(Reply {
            name: name_for(&ty, response.url(), to)?,
            encoding: charset
                .and_then(|label| encoding_rs::Encoding::for_label_no_replacement(label.trim_matches('"').as_bytes())),
            links: texts(header::LINK).collect(),
            url: response.url().clone(),
            bytes,
        })
    }

    async fn follow(&self, mut call: Call) -> Result<Response, Setback> {
        for _ in 0..=MOST_REDIRECTS {
            let is_home = call.url.origin() == self.home.origin();
            if !["http", "https"].contains(&call.url.scheme()) || call.body.is_some() && !is_home {
                let place = call.url.origin().ascii_serialization();
                return Err(
                    Error::data(format!("the server leads on to {place}, where this request may not be sent")).into()
                );
            }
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
        Err(Error::data(format!("the server redirects more than {MOST_REDIRECTS} times")).into())
    }
}

pub fn joined(base: &Url, link: &str) -> Result<Url> {
    base.join(link)
        .map_err(|error| Error::data(format!("the server leads on to an address that is not valid: {error}")))
}

/// `Retry-After` holds seconds or a date.
fn pause_asked(response: &Response) -> Option<Duration> {
    let asked = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || {
        Some(
            (chrono::DateTime::parse_from_rfc2822(asked).ok()?.to_utc() - chrono::Utc::now())
                .to_std()
                .unwrap_or_default(),
        )
    };
    asked.parse().ok().map(Duration::from_secs).or_else(until)
}

/// The media type tells the format, else the address does, else JSON shows by its first sign.
fn name_for(media_type: &str, url: &Url, body: &Path) -> Result<String> {
    let mut start = Vec::new();
    File::open(body).and_then(|file| file.take(64).read_to_end(&mut start)).map_err(unwritable)?;
    let stated = MEDIA_TYPES.iter().find(|(part, _)| media_type.contains(part)).map(|(_, extension)| *extension);
    let (named, _) = crate::formats::extension(url.path().as_ref());
    let named = Some(named.as_str()).filter(|_| Format::of_path(url.path().as_ref()).is_some());
    let seen = matches!(start.trim_ascii_start().first(), Some(b'{' | b'[')).then_some("json");
    if media_type.contains("text/html") && start.trim_ascii_start().starts_with(b"<") {
        return Err(Error::data("the server answered with a web page, not with data"));
    }
    let packing = if start.starts_with(&[0x1f, 0x8b]) {
        ".gz"
    } else if start.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]) {
        ".zst"
    } else {
        ""
    };
    Ok(format!("page.{}{packing}", stated.or(named).or(seen).unwrap_or("data")))
}
