//! Flowmill turns nested data into tables. `docs/architecture.md` shows how these modules fit together.

pub mod error;
pub mod expr;
pub mod tally;
pub mod value;
pub mod words;
