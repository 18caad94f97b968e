//! Errors, statistics and the wording of messages. Every other module builds on this one.

mod error;
pub mod messages;
pub mod stats;

pub(crate) use error::fail;
pub use error::{Error, ErrorKind, Fix, Problem, Result};
