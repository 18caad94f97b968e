//! The expression language: syntax, types and one registry of functions. Knows no nodes, files or window.
//!
//! Text is parsed into [`syntax::Ast`], checked into a typed [`Expr`], and only then lowered to DataFusion.

mod check;
pub mod functions;
mod lambda;
pub mod lexer;
pub mod lower;
mod mapping;
pub mod parser;
mod surroundings;
pub mod syntax;
mod typed;

pub use check::{Parameters, Place, Scope};
pub use mapping::Mapped;
pub use surroundings::{Cache, Hidden, Surroundings};
pub use typed::{Argument, Expr, Kind, Placing, Reduction};
