//! Types, and how values of each are held in Arrow, printed and converted. Knows no files, nodes or expressions.

pub(crate) mod arrays;
pub(crate) mod bytes;
pub(crate) mod cast;
pub(crate) mod cells;
pub(crate) mod digits;
pub(crate) mod exact_sum;
pub(crate) mod flat;
pub(crate) mod float;
pub(crate) mod formulas;
pub(crate) mod gather;
pub(crate) mod key_table;
pub(crate) mod number;
mod predicate;
pub mod print;
mod projection;
pub(crate) mod row_bytes;
pub(crate) mod simd;
pub(crate) mod string_views;
mod tiles;
pub(crate) mod time;
mod types;
pub(crate) mod words;

pub use predicate::Predicate;
pub use projection::Projection;
pub use types::{Fields, quote_name};
pub(crate) use types::{MAX_PRECISION, Origin, Type, quote_path, quote_text};
