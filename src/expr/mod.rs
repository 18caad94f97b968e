//! The expression language: syntax, types and one registry of functions. Knows no nodes, files or window.
//!
//! Text is parsed into [`syntax::Ast`], checked into a typed [`Expr`], and only then lowered to DataFusion.

mod check;
pub mod eval;
pub mod functions;
mod hashing;
pub mod patterns;
pub mod syntax;
mod typed;

pub use check::lineage::{Cache, HiddenColumn, Lineage, StartTime};
pub use check::mapping::MappedColumn;
pub use check::{ExprContext, Parameters, Scope};
pub use typed::{AggregateFunction, Expr, ExprKind, ParameterValue, RankingFunction};
