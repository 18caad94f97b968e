//! The expression language: syntax, types and one registry of functions. Knows no nodes, files or window.
//!
//! Text is parsed into [`syntax::Ast`], checked into a typed [`Expr`], and only then lowered to DataFusion.

mod check;
pub mod functions;
pub mod lexer;
pub mod lower;
mod mapping;
pub mod parser;
pub mod syntax;
mod typed;

pub use check::{Parameters, Scope};
pub use mapping::Mapped;
pub use typed::{Expr, Kind, Reduction};
