//! S3, Azure Blob Storage and Data Lake Storage.

mod azure;
mod download;
mod s3;
mod tree;
mod uploads;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use object_store::client::{HttpClient, HttpConnector};
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use tree::ObjectTree;
use uploads::Uploads;
pub use uploads::{Changes, StoreFolder};

use super::{CancelToken, Connection, Connector, Service, SinkTransaction, Snapshot, network};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result, messages};
use crate::formats::Format;
use crate::formats::io::location::{self, FileSelection};

/// Objects are read and written in parts of this size.
const PART_BYTES: u64 = 8 << 20;
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Store {
    pub endpoint: Option<String>,
    pub credentials: Credentials,
    /// The format that the node names, which chooses among a folder's files.
    pub format: Option<Format>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Credentials {
    #[default]
    Environment,
    /// Without any in the environment, the machine's metadata service is asked.
    Instance,
    None,
}

pub(super) fn secrets_in_environment() -> Vec<String> {
    let of_s3 = s3::SECRET_VARIABLES.into_iter().filter_map(|name| std::env::var(name).ok());
    of_s3.chain(azure::Environment::read().secrets()).collect()
}

/// The bucket or container of an address, and the host that an Azure address may have after an `@`.
fn bucket_and_host(address: &str) -> (&str, Option<&str>) {
    let authority = parts(address).0.split_once("://").unwrap_or_default().1;
    authority.split_once('@').map_or((authority, None), |(container, host)| (container, Some(host)))
}

/// Where the requests go. `None` if that is not settled, and then none is made.
pub(super) fn endpoint(connection: &Connection) -> Option<String> {
    let (bucket, host) = bucket_and_host(&connection.address);
    if connection.service == Service::S3 {
        return Some(s3::endpoint(connection, bucket));
    }
    azure::Environment::read().account(host, connection.store.endpoint.as_deref()).ok()?.endpoint()
}

fn no_credentials(connection: &Connection, variables: &str) -> Error {
    let bucket = parts(&connection.shown).0;
    Error::data(format!("there are no credentials for {bucket}. Set {variables}, or choose other credentials"))
}

/// The address up to its bucket or container, and the key after that.
fn parts(address: &str) -> (&str, &str) {
    let start = address.find("://").map_or(0, |place| place + 3);
    address[start..].find('/').map_or((address, ""), |place| (&address[..start + place], &address[start + place + 1..]))
}

/// The key of a file in the folder of the address's own.
fn key_beside(connection: &Connection, name: &str) -> String {
    let folder = parts(&connection.address).1.rsplit_once('/').map_or("", |(folder, _)| folder);
    format!("{folder}/{name}").trim_start_matches('/').to_owned()
}

/// The same for every address that leads to one object. An S3 server has many names, so its endpoint is left out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectId {
    service: Service,
    account: Option<String>,
    bucket: String,
    /// That of a source may be a folder or a pattern.
    key: String,
}

impl ObjectId {
    /// `None` for what is no store.
    pub fn of(connection: &Connection) -> Option<Self> {
        let (bucket, host) = bucket_and_host(&connection.address);
        let account = match connection.service {
            Service::S3 => None,
            Service::Azure => azure::Environment::read()
                .account(host, connection.store.endpoint.as_deref())
                .ok()
                .and_then(|it| it.name),
            _ => return None,
        };
        let key = parts(&connection.address).1.trim_start_matches('/').to_owned();
        Some(Self { service: connection.service, account, bucket: bucket.to_lowercase(), key })
    }

    /// Another object of its folder.
    pub fn with_name(&self, name: &str) -> Self {
        let key = self.key.rsplit_once('/').map_or(name.to_owned(), |(folder, _)| format!("{folder}/{name}"));
        Self { key, ..self.clone() }
    }

    /// Whether a source with this address would read the other, were it there. An unknown account may be any.
    pub fn covers(&self, other: &Self) -> bool {
        (self.service, &self.bucket) == (other.service, &other.bucket)
            && self.account.as_ref().zip(other.account.as_ref()).is_none_or(|(own, other)| own == other)
            && location::may_read(&self.key, &other.key)
    }

    pub fn key(&self) -> &str {
        &self.key
    }
}

#[derive(Debug)]
struct Transport(reqwest::Client);

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

fn failed(connection: &Connection, verb: &str, error: &object_store::Error) -> Error {
    let told = network::cause(error);
    let code = told
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'))
        .map(|(code, _)| format!("the server answered {code}"));
    Error::data(format!(
        "cannot {verb} {}: {}",
        connection.shown,
        code.unwrap_or_else(|| messages::one_line(&connection.without_secrets(&told), 300))
    ))
}

/// The library has a kind of error for this, but does not use it for a listing.
fn is_denied(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::PermissionDenied { .. }) || network::cause(error).contains("403 Forbidden")
}

fn open(connection: &Connection, silent_seconds: u64) -> Result<Arc<dyn ObjectStore>> {
    let (bucket, host) = bucket_and_host(&connection.address);
    let client =
        network::client(connection.timeout_seconds).no_gzip().read_timeout(Duration::from_secs(silent_seconds));
    let transport = Transport(client.build().map_err(|error| Error::data(network::failure(error)))?);
    let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
    let built = if connection.service == Service::S3 {
        if host.is_some() {
            return Err(Error::invalid("an S3 address starts with its bucket alone. Name another server in endpoint"));
        }
        let builder = s3::builder(connection, bucket)?;
        builder.with_http_connector(transport).with_retry(retry).build().map(|store| Arc::new(store) as _)
    } else {
        let builder = azure::builder(connection, bucket, host)?;
        builder.with_http_connector(transport).with_retry(retry).build().map(|store| Arc::new(store) as _)
    };
    built.map_err(|error| failed(connection, "open", &error))
}

fn key(text: &str) -> Result<Key> {
    Key::parse(text).map_err(|_| Error::invalid(format!("{} cannot name an object", messages::quoted(text))))
}

pub struct Stores;

impl Connector for Stores {
    /// A user may have the right to list only the address's own folder.
    fn test(&self, connection: &Connection, watch: &CancelToken) -> Result<Vec<String>> {
        let fixed = parts(&connection.address).1.split(['*', '?', '[']).next().unwrap_or_default();
        let folder = key(fixed.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        let store = open(connection, connection.timeout_seconds)?;
        let first = watch.wait(async { Ok(store.list(Some(&folder)).next().await) })?;
        first.transpose().map(|_| vec![]).map_err(|error| failed(connection, "read", &error))
    }

    fn fetch(&self, connection: &Connection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
        let tree = ObjectTree::new(open(connection, connection.timeout_seconds)?, connection, copy, watch);
        let written = parts(&connection.address).1.trim_start_matches('/');
        let (location, stats) = (FileSelection::within(&tree, written)?, StatsCollector::default());
        let (files, format) = location.list_in(&tree, connection.store.format, &stats)?;
        copy.is_folder_or_pattern = location.is_pattern() || location.is_folder_in(&tree)?;
        (copy.files, copy.format, copy.stats) = (files, Some(format), stats.snapshot());
        Ok(())
    }

    fn begin(&self, connection: &Connection, watch: &CancelToken) -> Result<Box<dyn SinkTransaction>> {
        Ok(Box::new(Uploads::begin(connection, watch)?))
    }
}
