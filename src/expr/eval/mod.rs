//! A vectorised interpreter for checked expressions, which computes one operation at a time for a whole batch.
//!
//! `program.rs` compiles expressions into a graph in which equal subexpressions are one node, and `run.rs` evaluates it.
//! A constant is computed once and stays a scalar, which is an array of one value. Every other node gives a value for
//! each row.

mod constant;
mod distinct;
mod frame;
mod lambda;
mod program;
mod run;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;
use frame::Frame;
pub(super) use lambda::BoundLambda;
use program::{NodeIndex, Program, ProgramBuilder};
use run::{Evaluation, NullCounts};

use super::{Expr, HiddenColumn};
use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::value::arrays::{self, NamedArray};
use crate::value::key_table::KeyIndex;

/// Compiles expressions over one input schema.
///
/// Column pruning may have removed columns and fields from the input, so the Arrow type of a path comes from the batch
/// and not from the checked type.
pub struct ExprCompiler {
    column_indexes: HashMap<String, usize>,
    eval_context: EvalContext,
}

/// What expressions use at run time, besides their rows.
#[derive(Clone, Default)]
pub struct EvalContext {
    pub stats: StatsCollector,
    /// Each is set once the cache's input has been read.
    pub caches: Arc<[OnceLock<FilledCache>]>,
}

/// The rows of a cache node.
pub struct FilledCache {
    pub index: KeyIndex,
    pub row_count: usize,
    pub take: TakeRows,
}

/// Gives the rows with these numbers, as structs. A null number gives a null.
pub type TakeRows = Box<dyn Fn(&UInt32Array) -> Result<ArrayRef> + Send + Sync>;

/// An expression that is ready to run on batches.
#[derive(Clone)]
pub struct CompiledExpr {
    program: Arc<Program>,
    root: NodeIndex,
    stats: StatsCollector,
}

/// Named expressions that run on the same batches, and compute only once what they have in common.
pub struct CompiledColumns {
    program: Program,
    roots: Vec<(String, NodeIndex)>,
    stats: StatsCollector,
}

impl ExprCompiler {
    pub fn new(input: SchemaRef, eval_context: EvalContext) -> Self {
        let column_indexes = input.fields().iter().map(|field| field.name().clone()).zip(0..).collect();
        Self { column_indexes, eval_context }
    }

    pub fn compile(&self, expr: &Expr) -> Result<CompiledExpr> {
        let mut builder = ProgramBuilder::new(self);
        let root = builder.add_root(expr)?;
        Ok(CompiledExpr { program: Arc::new(builder.finish()), root, stats: self.eval_context.stats.clone() })
    }

    pub fn compile_columns<'a>(&self, columns: impl Iterator<Item = &'a (String, Expr)>) -> Result<CompiledColumns> {
        let mut builder = ProgramBuilder::new(self);
        let mut roots = Vec::new();
        for (name, expr) in columns {
            roots.push((name.clone(), builder.add_root(expr)?));
        }
        Ok(CompiledColumns { program: builder.finish(), roots, stats: self.eval_context.stats.clone() })
    }
}

impl CompiledExpr {
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let frame = Frame::new(batch.columns(), batch.num_rows(), None);
        evaluate_and_report(&self.program, self.root, &frame, &self.stats, None)
    }
}

impl CompiledColumns {
    /// An error names its column, and so does the run report's count of nulls.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<Vec<NamedArray>> {
        let frame = Frame::new(batch.columns(), batch.num_rows(), None);
        let mut columns = Vec::with_capacity(self.roots.len());
        for (name, root) in &self.roots {
            let values = evaluate_and_report(&self.program, *root, &frame, &self.stats, Some(name));
            columns.push((name.clone(), values.map_err(|error| error.prefixed(HiddenColumn::display_name(name)))?));
        }
        Ok(columns)
    }
}

fn evaluate_and_report(
    program: &Program,
    root: NodeIndex,
    frame: &Frame,
    stats: &StatsCollector,
    column: Option<&str>,
) -> Result<ArrayRef> {
    let nulls = NullCounts::default();
    let values = Evaluation { program, nulls: &nulls }.evaluate(root, frame);
    for (cause, count) in nulls.into_inner() {
        stats.count_nulls(column.and_then(HiddenColumn::user_name), cause, count as usize);
    }
    arrays::broadcast(&values?, frame.rows)
}
