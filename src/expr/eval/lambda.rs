//! Runs an argument such as `#item * rate` on all the elements of all the rows at once.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, UInt32Array};
use arrow::datatypes::{DataType, Schema, UInt32Type};

use super::{CompiledExpr, ExprCompiler};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprKind};
use crate::value::{Type, arrays};

pub struct Lambda {
    body: CompiledExpr,
    /// The kernel's arguments that hold what the body reads of the row.
    captured: std::ops::Range<usize>,
    /// Of those, and then of the variables.
    names: Vec<String>,
}

/// A lambda with the rows that it is applied to.
pub struct BoundLambda<'a> {
    lambda: &'a Lambda,
    captured: &'a [ArrayRef],
}

/// A row's array is not copied for each element, which would take the square of its length: the elements point to it.
pub fn is_shared(ty: &DataType) -> bool {
    matches!(ty, DataType::Dictionary(..))
}

pub fn unshared(shared: &ArrayRef) -> Result<ArrayRef> {
    let shared = shared.as_dictionary::<UInt32Type>();
    arrays::take(shared.values(), shared.keys())
}

/// Whether this is a path that starts outside the lambda.
fn is_free(expr: &Expr, depth: usize) -> bool {
    match &expr.kind {
        ExprKind::Field(_) => is_free(&expr.args[0], depth),
        ExprKind::Variable(name) => depth_of(name).is_none_or(|own| own < depth),
        kind => matches!(kind, ExprKind::Column(_) | ExprKind::RowNumber),
    }
}

/// A variable is named for the depth of its lambda, as in `#item 0`.
fn depth_of(variable: &str) -> Option<usize> {
    variable.strip_prefix('#')?.split_once(' ')?.1.parse().ok()
}

impl Lambda {
    /// Adds to `passed` what the lambda reads from outside.
    pub fn compile(outer: &ExprCompiler, mut lambda: Expr, passed: &mut Vec<Expr>) -> Result<Self> {
        let (ExprKind::Lambda(variables), body) = (lambda.kind, lambda.args.remove(0)) else {
            unreachable!("this is a lambda")
        };
        let (first, depth) = (passed.len(), depth_of(&variables[0].0).unwrap_or(0));
        let mut fields = Vec::new();
        let body = body.rewritten(&mut |part| {
            Ok(is_free(part, depth).then(|| {
                let name = format!("captured {}", passed.len());
                let shared = DataType::Dictionary(DataType::UInt32.into(), part.ty.to_arrow().into());
                fields.push(arrays::field(
                    &name,
                    if matches!(part.ty, Type::Array(_)) { shared } else { part.ty.to_arrow() },
                ));
                passed.push(part.clone());
                Expr::new(ExprKind::Variable(name), vec![], part.ty.clone())
            }))
        })?;
        fields.extend(variables.iter().map(|(name, ty)| arrays::field(name, ty.to_arrow())));
        let names = fields.iter().map(|field| field.name().clone()).collect();
        let body = outer.nested(Arc::new(Schema::new(fields))).compile(&body)?;
        Ok(Self { body, captured: first..passed.len(), names })
    }

    pub fn on<'a>(&'a self, args: &'a [ArrayRef]) -> BoundLambda<'a> {
        BoundLambda { lambda: self, captured: &args[self.captured.clone()] }
    }
}

impl BoundLambda<'_> {
    /// The value for each element, given the row that it belongs to and its variables.
    pub fn values(&self, rows: &UInt32Array, variables: &[ArrayRef]) -> Result<ArrayRef> {
        let of_row = self.captured.iter().map(|values| match values.data_type() {
            DataType::List(_) => Ok(Arc::new(DictionaryArray::try_new(rows.clone(), values.clone())?) as ArrayRef),
            _ => arrays::take(values, rows),
        });
        let columns: Vec<ArrayRef> = of_row.chain(variables.iter().cloned().map(Ok)).collect::<Result<_>>()?;
        self.lambda.body.evaluate(&arrays::batch(self.lambda.names.iter().cloned().zip(columns).collect(), rows.len())?)
    }
}
