//! Wraps one of our kernels as a DataFusion scalar function (a UDF).

use std::hash::{Hash, Hasher};

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use crate::diagnostics::Result;
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::value::arrays;

/// Computes a column from the argument columns and the number of rows.
pub trait Compute: Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static {}

impl<F: Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static> Compute for F {}

pub struct KernelUdf {
    compute: Box<dyn Compute>,
    pub returns: DataType,
    signature: Signature,
    pub null_counter: Option<NullCounter>,
}

impl KernelUdf {
    pub fn new(returns: DataType, compute: impl Compute) -> Self {
        // DataFusion cannot see into the closure, so it must not fold or share calls.
        let signature = Signature::variadic_any(Volatility::Volatile);
        Self { compute: Box::new(compute), returns, signature, null_counter: None }
    }
}

/// Counts, for the run report, the nulls that a function returns for arguments that are not null.
pub struct NullCounter {
    pub stats: StatsCollector,
    pub column: Option<String>,
    pub cause: NullCause,
}

impl NullCounter {
    /// `rows_per_result` is more than 1 when a constant was computed once for a whole batch.
    fn count(&self, args: &[ArrayRef], results: &ArrayRef, rows_per_result: usize) {
        if results.logical_null_count() == 0 {
            return;
        }
        let mut inherited = None;
        for arg in args {
            inherited = NullBuffer::union(inherited.as_ref(), arg.logical_nulls().as_ref());
        }
        let made = results.logical_null_count().saturating_sub(inherited.map_or(0, |nulls| nulls.null_count()));
        self.stats.count_nulls(self.column.as_deref(), self.cause, made * rows_per_result);
    }
}

impl ScalarUDFImpl for KernelUdf {
    fn name(&self) -> &str {
        "kernel"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.returns.clone())
    }

    /// A call whose arguments are all scalars is computed for one row, and gives a scalar.
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let is_scalar = |arg: &ColumnarValue| matches!(arg, ColumnarValue::Scalar(_));
        let is_constant = call.number_rows > 1 && !call.args.is_empty() && call.args.iter().all(is_scalar);
        let rows = if is_constant { 1 } else { call.number_rows };
        let to_column = |value: ColumnarValue| match value {
            ColumnarValue::Array(array) => Ok(array),
            // Unlike `into_array`, `take` shares one copy of a long text between the rows.
            ColumnarValue::Scalar(scalar) => arrays::take(&scalar.to_array()?, &UInt32Array::from(vec![0; rows])),
        };
        let args = call.args.into_iter().map(to_column).collect::<Result<Vec<_>>>()?;
        let values = (self.compute)(&args, rows)?;
        if let Some(counter) = &self.null_counter {
            counter.count(&args, &values, if is_constant { call.number_rows } else { 1 });
        }
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?)
        } else {
            ColumnarValue::Array(values)
        })
    }
}

impl std::fmt::Debug for KernelUdf {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "KernelUdf({})", self.returns)
    }
}

/// DataFusion requires equality and hashing. A closure has neither, so each UDF equals only itself.
impl PartialEq for KernelUdf {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for KernelUdf {}

impl Hash for KernelUdf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
