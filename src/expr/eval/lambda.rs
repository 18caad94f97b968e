//! Evaluates a lambda, such as `#item * rate`, on all the elements of all the rows at once.
//!
//! Compiling is closure conversion: whatever the body reads from outside is captured, and evaluated beside the call's
//! arguments. The body then runs on a frame with one row for each element.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, UInt32Array};
use arrow::datatypes::{DataType, UInt32Type};

use super::ExprCompiler;
use super::frame::Frame;
use super::program::{NodeIndex, Program, ProgramBuilder};
use super::run::{Evaluation, NullCounts};
use crate::diagnostics::Result;
use crate::expr::check::variable_depth;
use crate::expr::{Expr, ExprKind};
use crate::value::{Type, arrays};

/// The input columns of the body are the captured values, and then the variables that it reads.
pub(super) struct Lambda {
    body: Program,
    root: NodeIndex,
    /// Which of the call's captured values are this lambda's.
    captured: Range<usize>,
    /// The positions of the variables that the body reads, among those that the lambda declares.
    variables: Vec<usize>,
}

/// A lambda with its captured values for one frame.
pub struct BoundLambda<'a> {
    lambda: &'a Lambda,
    captured: &'a [ArrayRef],
    outer: &'a Frame<'a>,
    nulls: &'a NullCounts,
}

/// Whether a variable is a captured array. Copying a row's array for each of its elements would take quadratic time and
/// memory, so it is dictionary-encoded and the elements point to it.
pub(super) fn is_shared(variable: &str, ty: &Type) -> bool {
    variable_depth(variable).is_none() && matches!(ty, Type::Array(_))
}

/// Copies shared arrays into a plain list array, for a kernel that cannot read them as they are.
pub(super) fn unshare(shared: &ArrayRef) -> Result<ArrayRef> {
    match shared.as_dictionary_opt::<UInt32Type>() {
        Some(shared) => arrays::take(shared.values(), shared.keys()),
        None => Ok(shared.clone()),
    }
}

/// Whether this is a free variable of the lambda at `depth`, or a path into one.
fn is_free(expr: &Expr, depth: usize) -> bool {
    match &expr.kind {
        ExprKind::Field(_) => is_free(&expr.args[0], depth),
        // A variable without a depth was captured by an enclosing lambda.
        ExprKind::Variable(name) => variable_depth(name).is_none_or(|own| own < depth),
        kind => matches!(kind, ExprKind::Column(_) | ExprKind::RowNumber),
    }
}

impl Lambda {
    /// Compiles a lambda, and appends the expressions that it captures to `captured`.
    pub fn compile(outer: &ExprCompiler, mut lambda: Expr, captured: &mut Vec<Expr>) -> Result<Self> {
        let ExprKind::Lambda(declared) = lambda.kind else { unreachable!("this is a lambda") };
        let depth = variable_depth(&declared[0].0).unwrap_or(0);
        let first_captured = captured.len();
        let mut names = Vec::new();
        let body = lambda.args.remove(0).rewritten(&mut |part| {
            if !is_free(part, depth) {
                return Ok(None);
            }
            let name = format!("captured {}", captured.len());
            names.push(name.clone());
            captured.push(part.clone());
            Ok(Some(Expr::new(ExprKind::Variable(name), vec![], part.ty.clone())))
        })?;
        let mut variables = Vec::new();
        for (position, (name, _)) in declared.into_iter().enumerate() {
            if body.reads_variable(&name) {
                variables.push(position);
                names.push(name);
            }
        }
        let column_indexes = names.into_iter().zip(0..).collect();
        let compiler = ExprCompiler { column_indexes, eval_context: outer.eval_context.clone() };
        let mut builder = ProgramBuilder::new(&compiler);
        let root = builder.add_root(&body)?;
        Ok(Self { body: builder.finish(), root, captured: first_captured..captured.len(), variables })
    }

    pub fn counts_nulls(&self) -> bool {
        self.body.counts_nulls
    }

    pub fn bind<'a>(&'a self, captured: &'a [ArrayRef], outer: &'a Frame, nulls: &'a NullCounts) -> BoundLambda<'a> {
        BoundLambda { lambda: self, captured: &captured[self.captured.clone()], outer, nulls }
    }
}

impl BoundLambda<'_> {
    /// The body's value for each of `count` elements. `rows` gives the row that each belongs to, and `variable` the values
    /// of the variable at a position. They are called only if the body needs them.
    pub fn evaluate(
        &self,
        count: usize,
        rows: impl FnOnce() -> UInt32Array,
        variable: impl Fn(usize) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let rows = LazyCell::new(rows);
        let mut columns: Vec<ArrayRef> = Vec::new();
        for values in self.captured {
            let values = arrays::broadcast(values, self.outer.rows)?;
            columns.push(match values.data_type() {
                DataType::List(_) => Arc::new(DictionaryArray::try_new(rows.clone(), values)?),
                _ => arrays::take(&values, &rows)?,
            });
        }
        for position in &self.lambda.variables {
            columns.push(variable(*position)?);
        }
        let frame = Frame::new(&columns, count, self.outer.weights_at(|| rows.clone()));
        let evaluation = Evaluation { program: &self.lambda.body, nulls: self.nulls };
        arrays::broadcast(&evaluation.evaluate(self.lambda.root, &frame)?, count)
    }
}
