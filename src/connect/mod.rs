//! Connectors for APIs, databases and object stores, one module each. Knows no nodes and no window.
//!
//! A source is copied into local files, which the ordinary readers then read. A sink gets its rows once they are all
//! computed.

mod config;
mod connector;
mod http;
pub mod keys;
mod location;
mod network;
mod redaction;
mod snapshot;
mod sql;
mod stores;

pub use config::{
    Connection, ConnectionInfo, Database, DatabaseConnection, HttpConnection, StoreConnection, StoreProvider,
};
use connector::{Batches, Connector, DatabaseConnector};
pub use connector::{SinkTransaction, TableTransaction};
pub use http::{Api, ApiLimit, CursorSource, Paging, next_key};
pub use location::{Location, Uri};
pub use network::{CancelToken, Wait, WaitReason, WaitStatus};
pub use redaction::{json_escaped, url_encoded};
pub use snapshot::Snapshot;
pub use sql::{Query, TableLoad, ValueKind, WriteMode, qualified};
pub use stores::{Credentials, ObjectChanges, ObjectId, StoreFolder, Uploads};
