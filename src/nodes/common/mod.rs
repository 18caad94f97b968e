//! Settings and logic that several kinds of node share.

pub mod adf_options;
pub mod adf_passthrough;
pub mod declared_schema;
pub mod join_keys;
pub mod paths;
pub mod quoting;
pub mod read_settings;
pub mod references;
pub mod rejected;
pub mod sort_keys;
