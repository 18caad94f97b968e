//! From a path to chunks of records: listing, opening, decompressing, decoding and buffering. Knows no file format in
//! detail.

pub mod archive;
pub mod buffer;
pub mod chunk;
pub mod files;
pub mod input;
pub mod limit;
pub mod location;
pub mod panics;
pub mod text;
pub mod tree;
