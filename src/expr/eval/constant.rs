//! Evaluates constant expressions, which read no row, while a flow is compiled.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;

use super::{EvalContext, ExprCompiler};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::{Expr, ExprKind, HiddenColumn};
use crate::value::{Type, arrays};

impl Expr {
    /// The value of a constant, as an array of one, for a caller that builds it into the plan. It marks the parameters
    /// that the expression reads as [inlined](crate::expr::ParameterValue::is_inlined).
    pub fn constant(&self) -> Result<ArrayRef> {
        self.mark_parameters_inlined();
        self.evaluate()
    }

    fn mark_parameters_inlined(&self) {
        if let ExprKind::Parameter(parameter) = &self.kind {
            parameter.mark_inlined();
        }
        for arg in &self.args {
            arg.mark_parameters_inlined();
        }
    }

    /// As [`Self::constant`], for a value that does not shape the plan.
    pub fn evaluate(&self) -> Result<ArrayRef> {
        if let Some(input) = self.find(&|part| matches!(part.kind, ExprKind::Column(_) | ExprKind::Cached { .. })) {
            let ExprKind::Column(name) = &input.kind else {
                fail!("this must be known before the run, so it cannot read a cache");
            };
            let name = HiddenColumn::display_name(name);
            fail!("this must be the same for every row, so it cannot read the column \"{name}\"");
        }
        let row = arrays::batch(vec![(HiddenColumn::ROW_NUMBER.name(), Arc::new(Int64Array::from(vec![1])))], 1)?;
        self.evaluate_on(&row)
    }

    /// The values for some rows outside any run, as when an expression is only being tried.
    pub fn evaluate_on(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        ExprCompiler::new(rows.schema(), EvalContext::default()).compile(self)?.evaluate(rows)
    }

    /// The value of a constant as a long. Null is an error.
    pub fn constant_long(&self) -> Result<i64> {
        let values = self.clone().widened(&Type::Long).constant()?;
        let value = values.as_primitive::<Int64Type>().iter().next().flatten();
        value.ok_or_else(|| Error::new("this number cannot be null"))
    }

    /// The value of a constant as text. Null gives empty text.
    pub fn constant_text(&self) -> Result<String> {
        Ok(self.clone().widened(&Type::String).constant()?.as_string_view().iter().flatten().collect())
    }

    /// The value of a constant condition. Null gives false.
    pub fn constant_flag(&self) -> Result<bool> {
        Ok(self.clone().condition()?.constant()?.as_boolean().has_true())
    }
}
