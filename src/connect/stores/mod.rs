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
pub use uploads::{Changes, StoreFolder, Uploads};

use super::{CancelToken, Connector, Snapshot, StoreConnection, StoreProvider, Uri, network};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result, messages};
use crate::formats::io::location::{self, FileSelection};

/// Objects are read and written in parts of this size.
const PART_BYTES: u64 = 8 << 20;
const REQUESTS_AT_ONCE: usize = 16;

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

/// Where the requests go. `None` if that is not settled, and then none is made.
pub(super) fn endpoint(connection: &StoreConnection) -> Option<String> {
    let bucket = connection.uri().bucket();
    let host = connection.uri().account_host();
    if connection.provider == StoreProvider::S3 {
        return Some(s3::endpoint(connection, bucket));
    }
    azure::Environment::read().account(host, connection.endpoint.as_deref()).ok()?.endpoint()
}

fn no_credentials(connection: &StoreConnection, variables: &str) -> Error {
    let bucket = Uri::parse(&connection.info.display_address).root();
    Error::data(format!("there are no credentials for {bucket}. Set {variables}, or choose other credentials"))
}

/// The key of a file in the folder of the address's own.
fn key_beside(connection: &StoreConnection, name: &str) -> String {
    let folder = connection.uri().path.rsplit_once('/').map_or("", |(folder, _)| folder);
    format!("{folder}/{name}").trim_start_matches('/').to_owned()
}

/// The same for every address that leads to one object. An S3 server has many names, so its endpoint is left out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ObjectId {
    provider: StoreProvider,
    account: Option<String>,
    bucket: String,
    /// That of a source may be a folder or a pattern.
    key: String,
}

impl ObjectId {
    pub fn of(connection: &StoreConnection) -> Self {
        let bucket = connection.uri().bucket();
        let host = connection.uri().account_host();
        let account = match connection.provider {
            StoreProvider::S3 => None,
            StoreProvider::Azure => {
                azure::Environment::read().account(host, connection.endpoint.as_deref()).ok().and_then(|it| it.name)
            }
        };
        let key = connection.uri().path.trim_start_matches('/').to_owned();
        Self { provider: connection.provider, account, bucket: bucket.to_lowercase(), key }
    }

    /// Another object of its folder.
    pub fn with_name(&self, name: &str) -> Self {
        let key = self.key.rsplit_once('/').map_or(name.to_owned(), |(folder, _)| format!("{folder}/{name}"));
        Self { key, ..self.clone() }
    }

    /// Whether a source with this address would read the other, were it there. An unknown account may be any.
    pub fn covers(&self, other: &Self) -> bool {
        (self.provider, &self.bucket) == (other.provider, &other.bucket)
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

fn failed(connection: &StoreConnection, verb: &str, error: &object_store::Error) -> Error {
    let told = network::cause(error);
    let code = told
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split_once('<'))
        .map(|(code, _)| format!("the server answered {code}"));
    Error::data(format!(
        "cannot {verb} {}: {}",
        connection.info.display_address,
        code.unwrap_or_else(|| messages::one_line(&connection.info.without_secrets(&told), 300))
    ))
}

/// The library has a kind of error for this, but does not use it for a listing.
fn is_denied(error: &object_store::Error) -> bool {
    matches!(error, object_store::Error::PermissionDenied { .. }) || network::cause(error).contains("403 Forbidden")
}

fn open(connection: &StoreConnection, silent_seconds: u64) -> Result<Arc<dyn ObjectStore>> {
    let bucket = connection.uri().bucket();
    let host = connection.uri().account_host();
    let client =
        network::client(connection.info.timeout_seconds).no_gzip().read_timeout(Duration::from_secs(silent_seconds));
    let transport = Transport(client.build().map_err(|error| Error::data(network::failure(error)))?);
    let retry = RetryConfig { max_retries: 4, ..RetryConfig::default() };
    let built = if connection.provider == StoreProvider::S3 {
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

impl Connector<StoreConnection> for Stores {
    /// A user may have the right to list only the address's own folder.
    fn test(&self, connection: &StoreConnection, watch: &CancelToken) -> Result<Vec<String>> {
        let fixed = connection.uri().path.split(['*', '?', '[']).next().unwrap_or_default();
        let folder = key(fixed.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        let store = open(connection, connection.info.timeout_seconds)?;
        let first = watch.wait(async { Ok(store.list(Some(&folder)).next().await) })?;
        first.transpose().map(|_| vec![]).map_err(|error| failed(connection, "read", &error))
    }

    fn fetch(&self, connection: &StoreConnection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
        let tree = ObjectTree::new(open(connection, connection.info.timeout_seconds)?, connection, copy, watch);
        let written = connection.uri().path.trim_start_matches('/');
        let (location, stats) = (FileSelection::within(&tree, written)?, StatsCollector::default());
        let (files, format) = location.list_in(&tree, connection.format, &stats)?;
        copy.is_folder_or_pattern = location.is_pattern() || location.is_folder_in(&tree)?;
        (copy.files, copy.format, copy.stats) = (files, Some(format), stats.snapshot());
        Ok(())
    }
}
