//! Safe use of the local disk: real paths, scratch folders and atomic commits. Knows no flows or formats.

pub mod commit;
pub mod paths;
pub mod scratch;
