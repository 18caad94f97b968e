//! Rewrites flows on the user's behalf, as ordinary edits that can be undone. Knows no window.

pub mod clipboard;
pub mod flatten_all;
pub mod insert;
pub mod large_document;
pub mod relocate;
pub mod rename;
