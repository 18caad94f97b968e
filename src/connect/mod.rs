//! APIs, databases and object stores, a module each behind [`Connector`]. Knows no nodes and no window.
//!
//! A source is copied into local files, which the usual readers then take. A sink gets its rows once they are all there.

mod http;
mod network;
mod snapshot;
mod sql;
mod stores;

use std::path::Path;
use std::sync::LazyLock;

use arrow::array::RecordBatch;
pub use http::{Api, CursorSource, Paging, next_key};
pub use network::{CancelToken, Wait, WaitReason, Waiting};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
pub use snapshot::Snapshot;
pub use sql::{Load, Mode, Query, ValueKind, qualified};
pub use stores::{Changes, Credentials, ObjectId, Store, StoreFolder};

use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result};

pub trait Connector: Sync {
    /// Tries the connection, and gives what there is to choose from: tables, or files.
    fn test(&self, connection: &Connection, watch: &CancelToken) -> Result<Vec<String>>;

    fn fetch(&self, connection: &Connection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()>;

    fn begin(&self, connection: &Connection, watch: &CancelToken) -> Result<Box<dyn SinkTransaction>>;
}

/// What the sinks of one run write through one connection. None of it shows unless it is committed.
pub trait SinkTransaction {
    /// Empties a table whose rows are to be replaced. It is called for every table before any gets rows.
    fn clear(&mut self, _connection: &Connection, _load: &Load, _tally: &StatsCollector) -> Result<()> {
        Ok(())
    }

    fn add(&mut self, connection: &Connection, cargo: SinkData, stats: &StatsCollector) -> Result<()>;

    /// Finds what would make the commit fail, while nothing has been committed anywhere.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()>;
}

pub type Batches<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

pub enum SinkData<'a> {
    Files(Changes),
    Rows(&'a Load, Batches<'a>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Service {
    #[default]
    Http,
    Postgres,
    Sqlite,
    S3,
    Azure,
}

const SCHEMES: [(&str, Service); 11] = [
    ("https", Service::Http),
    ("http", Service::Http),
    ("postgres", Service::Postgres),
    ("postgresql", Service::Postgres),
    ("s3", Service::S3),
    ("s3a", Service::S3),
    ("az", Service::Azure),
    ("abfs", Service::Azure),
    ("abfss", Service::Azure),
    ("wasb", Service::Azure),
    ("wasbs", Service::Azure),
];

impl Service {
    /// `None` for ordinary files.
    pub fn of(address: &str) -> Result<Option<Self>> {
        let Some((scheme, _)) = address.split_once("://") else {
            let extension = Path::new(address).extension().unwrap_or_default().to_string_lossy().to_lowercase();
            return Ok(["sqlite", "sqlite3", "db", "db3"].contains(&extension.as_str()).then_some(Self::Sqlite));
        };
        let known = SCHEMES.iter().find(|(own, _)| own.eq_ignore_ascii_case(scheme.trim_start()));
        let unknown =
            || Error::invalid("an address starts with https://, http://, postgres://, s3://, az:// or abfss://");
        known.map(|(_, service)| Some(*service)).ok_or_else(unknown)
    }

    pub fn has_tables(self) -> bool {
        matches!(self, Self::Postgres | Self::Sqlite)
    }

    fn connector(self) -> &'static dyn Connector {
        match self {
            Self::Http => &http::Http,
            Self::Postgres => &sql::Postgres,
            Self::Sqlite => &sql::Sqlite,
            Self::S3 | Self::Azure => &stores::Stores,
        }
    }
}

/// A node's settings with every parameter and secret filled in.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Connection {
    pub service: Service,
    pub address: String,
    /// The address without its secrets.
    pub shown: String,
    /// To be taken out of any message.
    pub secrets: Vec<String>,
    /// How long the other side may stay silent.
    pub timeout_seconds: u64,
    pub api: Api,
    pub store: Store,
    /// With its schema before it, if it has one.
    pub table: Vec<String>,
    pub query: Option<Query>,
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text as one part of a URL.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Text as a part of a JSON string.
pub fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

impl Connection {
    pub fn test(&self, watch: &CancelToken) -> Result<Vec<String>> {
        self.service.connector().test(self, watch).map_err(|error| self.redacted(error))
    }

    pub fn fetch(&self, watch: &CancelToken) -> Result<Snapshot> {
        let mut copy = Snapshot::new()?;
        self.service.connector().fetch(self, &mut copy, watch).map_err(|error| self.redacted(error))?;
        Ok(copy)
    }

    /// The errors of what it gives are still to be redacted.
    pub fn begin(&self, watch: &CancelToken) -> Result<Box<dyn SinkTransaction>> {
        self.service.connector().begin(self, watch)
    }

    /// Servers and libraries quote what they were sent.
    pub fn redacted(&self, error: Error) -> Error {
        error.redacted(|text| self.without_secrets(text))
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let mut secrets = [self.secrets.clone(), stores::secrets_in_environment()].concat();
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        // A reply in JSON may quote a body in JSON.
        let spellings = secrets.iter().flat_map(|secret| {
            let json = in_json(secret);
            [in_json(&json), json.replace('/', "\\/"), json, secret.clone(), encoded(secret)]
        });
        let text = spellings.fold(text.to_owned(), |text, spelling| masked(&text, &spelling));
        static SIGNATURE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bsig=[^&\s)]+").expect("the pattern is valid"));
        SIGNATURE.replace_all(&text, "sig=***").into_owned()
    }

    /// The address, and the table in it.
    pub fn place(&self) -> String {
        if self.table.is_empty() { self.shown.clone() } else { format!("{} in {}", self.table.join("."), self.shown) }
    }

    /// Every server that it would contact, as `scheme://host[:port]` without the scheme's default port. An address
    /// that is not valid contacts none.
    pub fn hosts(&self) -> Vec<String> {
        let origin = |address: &str| Some(url::Url::parse(address).ok()?.origin().ascii_serialization());
        match self.service {
            Service::Http => Vec::from_iter(origin(&self.address)),
            Service::Postgres => sql::Address::parse(&self.address)
                .map_or(vec![], |address| address.servers.iter().map(|server| server.origin()).collect()),
            Service::Sqlite => vec![],
            Service::S3 | Service::Azure => Vec::from_iter(stores::endpoint(self).and_then(|it| origin(&it))),
        }
    }

    /// Whether it proves who it is with a key from this machine's disk.
    pub fn has_client_certificate(&self) -> bool {
        self.service == Service::Postgres
            && sql::Address::parse(&self.address).is_ok_and(|address| address.option("sslcert").is_some())
    }

    pub fn is_same_table(&self, other: &Self) -> bool {
        self.service == other.service && sql::is_same_table(self, other)
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.place())
    }
}

/// A message may quote an excerpt that ends inside a secret.
fn masked(text: &str, secret: &str) -> String {
    const SHORTEST_AT_A_CUT: usize = 3;
    let mut text = text.replace(secret, "***");
    let cuts = secret.char_indices().map(|(index, _)| index);
    for end in cuts.rev().filter(|end| *end >= SHORTEST_AT_A_CUT) {
        text = text.replace(&format!("{}…", &secret[..end]), "***…");
    }
    text
}
