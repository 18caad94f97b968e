//! From a path to chunks of records: listing, opening, decompressing, decoding and buffering. Knows no file format in
//! detail.

pub(super) mod archive;
pub(super) mod buffer;
pub(crate) mod chunk;
pub(crate) mod file_list;
pub(crate) mod files;
pub(super) mod input;
pub(super) mod limit;
pub mod location;
pub(crate) mod members;
pub(super) mod panics;
pub(crate) mod positioned;
pub(super) mod text;
pub(crate) mod tree;
