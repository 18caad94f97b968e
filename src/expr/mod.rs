//! The expression language. It knows nothing of nodes, files or the window.
//!
//! Text is parsed into a [`syntax::Ast`], which a [`Scope`] checks into a typed [`Expr`]. Plans and exporters hold that
//! form. Only [`eval`] lowers it to DataFusion.

mod check;
pub mod eval;
pub mod functions;
mod hashing;
mod hidden;
mod patterns;
pub mod syntax;
mod typed;

pub use check::{Cache, ExprContext, Lineage, MappedColumn, Parameters, Scope, StartTime};
pub use hidden::HiddenColumn;
pub use typed::{AggregateFunction, Expr, ExprKind, ParameterValue, RankingFunction};
