//! Evaluates a lambda, such as `#item * rate`, on all the elements of all the rows at once.
//!
//! Compiling is closure conversion: whatever the body reads from outside is captured, and passed to the kernel as extra
//! arguments. The body then runs on a batch with one row for each element.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, UInt32Array};
use arrow::datatypes::{DataType, Schema, UInt32Type};

use super::{CompiledExpr, ExprCompiler};
use crate::diagnostics::Result;
use crate::expr::check::variable_depth;
use crate::expr::{Expr, ExprKind};
use crate::value::{Type, arrays};

pub(super) struct Lambda {
    body: CompiledExpr,
    /// Which of the kernel's arguments hold the captured values.
    captured: Range<usize>,
    /// The names of the body's input columns: the captured values, and then the variables.
    names: Vec<String>,
}

/// A lambda with its captured values for one batch.
pub struct BoundLambda<'a> {
    lambda: &'a Lambda,
    captured: &'a [ArrayRef],
}

/// Whether a captured value is a shared array. Copying a row's array for each of its elements would take quadratic time
/// and memory, so it is dictionary-encoded and the elements point to it.
pub(super) fn is_shared(ty: &DataType) -> bool {
    matches!(ty, DataType::Dictionary(..))
}

/// Copies shared arrays into a plain list array, for a kernel that cannot read them as they are.
pub(super) fn unshare(shared: &ArrayRef) -> Result<ArrayRef> {
    let shared = shared.as_dictionary::<UInt32Type>();
    arrays::take(shared.values(), shared.keys())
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

/// The type in which the body gets a captured value.
fn captured_type(ty: &Type) -> DataType {
    match ty {
        Type::Array(_) => DataType::Dictionary(DataType::UInt32.into(), ty.to_arrow().into()),
        _ => ty.to_arrow(),
    }
}

impl Lambda {
    /// Compiles a lambda, and appends the expressions that it captures to `kernel_args`.
    pub fn compile(outer: &ExprCompiler, mut lambda: Expr, kernel_args: &mut Vec<Expr>) -> Result<Self> {
        let ExprKind::Lambda(variables) = lambda.kind else { unreachable!("this is a lambda") };
        let depth = variable_depth(&variables[0].0).unwrap_or(0);
        let first_captured = kernel_args.len();
        let mut fields = Vec::new();
        let body = lambda.args.remove(0).rewritten(&mut |part| {
            if !is_free(part, depth) {
                return Ok(None);
            }
            let name = format!("captured {}", kernel_args.len());
            fields.push(arrays::field(&name, captured_type(&part.ty)));
            kernel_args.push(part.clone());
            Ok(Some(Expr::new(ExprKind::Variable(name), vec![], part.ty.clone())))
        })?;
        fields.extend(variables.iter().map(|(name, ty)| arrays::field(name, ty.to_arrow())));
        let names = fields.iter().map(|field| field.name().clone()).collect();
        let body = outer.nested(Arc::new(Schema::new(fields))).compile(&body)?;
        Ok(Self { body, captured: first_captured..kernel_args.len(), names })
    }

    pub fn bind<'a>(&'a self, kernel_args: &'a [ArrayRef]) -> BoundLambda<'a> {
        BoundLambda { lambda: self, captured: &kernel_args[self.captured.clone()] }
    }
}

impl BoundLambda<'_> {
    /// The body's value for each element, given the row that each belongs to and a column for each variable.
    pub fn evaluate(&self, rows: &UInt32Array, variables: &[ArrayRef]) -> Result<ArrayRef> {
        let mut columns: Vec<ArrayRef> = Vec::new();
        for values in self.captured {
            columns.push(match values.data_type() {
                DataType::List(_) => Arc::new(DictionaryArray::try_new(rows.clone(), values.clone())?),
                _ => arrays::take(values, rows)?,
            });
        }
        columns.extend_from_slice(variables);
        let batch = arrays::batch(self.lambda.names.iter().cloned().zip(columns).collect(), rows.len())?;
        self.lambda.body.evaluate(&batch)
    }
}
