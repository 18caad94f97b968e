//! Types, and how values of each are held in Arrow, printed and converted. Knows no files, nodes or expressions.

pub mod arrays;
pub mod bytes;
pub mod cast;
pub mod cells;
pub mod float;
pub mod formulas;
pub mod index;
pub mod number;
pub mod print;
mod projection;
pub mod time;
mod types;

pub use projection::Projection;
pub use types::{Fields, MAX_PRECISION, Origin, Type, quote_name, quote_path, quote_text};
