//! Errors, statistics and the wording of messages. Every other module builds on this one.

mod error;
pub mod messages;
mod setting_key;
pub mod stats;

pub(crate) use error::fail;
pub use error::{Error, ErrorKind, Fix, Problem, Result};
pub use setting_key::SettingKey;
