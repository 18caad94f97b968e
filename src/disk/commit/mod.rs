//! Puts local files in place, all or none. Knows nothing of flows or formats.
//!
//! Files are written in a hidden folder beside their place ([`Staging`]). A [`Transaction`] writes a journal there and then
//! moves them, keeping what they replace. If it fails it puts that back, and if it is killed, [`recover`] does.

mod journal;
mod staging;
mod transaction;

pub use journal::{FileStamp, Recovery, is_in_progress, recover, sync_folder};
pub use staging::{NewFolders, Staging, write_atomically};
pub use transaction::Transaction;
