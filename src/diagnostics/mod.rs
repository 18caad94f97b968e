//! Errors, statistics and the wording of messages. Every other module builds on this one.

mod error;
pub mod messages;
mod setting_key;
pub mod stats;

pub use error::Error;
pub(crate) use error::fail;
pub(crate) use error::{ErrorKind, Fix, Result};
pub(crate) use setting_key::SettingKey;
