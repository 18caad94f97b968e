//! Lowers checked expressions to DataFusion's physical expressions.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::functions::{Body, Call};
use super::{Expr, Kind};
use crate::error::{Error, Result, fail};
use crate::tally::Tally;
use crate::value::{Type, arrays, cast};

type Physical = Arc<dyn PhysicalExpr>;

/// Lowers expressions over one input. The input may lack the columns and fields that nothing uses, so the Arrow
/// types of paths come from it and not from the checked types.
pub struct Lowering {
    input: SchemaRef,
    places: HashMap<String, usize>,
    tally: Tally,
    options: Arc<ConfigOptions>,
}

/// An expression that is ready to run on batches.
#[derive(Clone)]
pub struct Compiled(Physical);

impl Compiled {
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(self.0.evaluate(batch)?.into_array(batch.num_rows())?)
    }
}

impl Expr {
    /// The value, as an array of one, of an expression that reads no column.
    pub fn constant(&self) -> Result<ArrayRef> {
        if let Some(Self { kind: Kind::Column(name), .. }) = self.find(&|part| matches!(part.kind, Kind::Column(_))) {
            fail!("this must be the same for every row, so it cannot read the column \"{name}\"");
        }
        Lowering::new(Arc::new(Schema::empty()), Tally::default()).compile(self)?.evaluate(&arrays::batch(vec![], 1)?)
    }
}

impl Lowering {
    pub fn new(input: SchemaRef, tally: Tally) -> Self {
        let places = input.fields().iter().enumerate().map(|(place, field)| (field.name().clone(), place)).collect();
        Self { input, places, tally, options: Arc::default() }
    }

    pub fn compile(&self, expr: &Expr) -> Result<Compiled> {
        self.lower(expr).map(Compiled)
    }

    fn lower(&self, expr: &Expr) -> Result<Physical> {
        let mut args = expr.args.iter().map(|arg| self.lower(arg)).collect::<Result<Vec<_>>>()?;
        let ty = expr.ty.clone();
        Ok(match &expr.kind {
            Kind::Literal(value) | Kind::Parameter(_, value) => {
                Arc::new(Literal::new(ScalarValue::try_from_array(value, 0)?))
            }
            Kind::Column(name) => match self.places.get(name) {
                Some(place) => Arc::new(Column::new(name, *place)),
                None => Arc::new(Literal::new(ScalarValue::try_from(ty.to_arrow())?)),
            },
            Kind::Field(name) => {
                let name = name.clone();
                let parent = arrow::array::new_empty_array(&args[0].data_type(&self.input)?);
                self.kernel(args, field(&parent, &name)?.data_type().clone(), move |args, _| field(&args[0], &name))
            }
            Kind::Struct(names) => {
                let names = names.clone();
                self.kernel(args, ty.to_arrow(), move |args, rows| {
                    arrays::structs(names.iter().cloned().zip(args.iter().cloned()).collect(), None, rows)
                })
            }
            Kind::Widen => self.kernel(args, ty.to_arrow(), move |args, _| cast::widen(&args[0], &ty)),
            Kind::Case if ty == Type::Null => Arc::new(Literal::new(ScalarValue::Null)),
            Kind::Case => {
                let fallback = args.pop();
                let branches = args.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
                Arc::new(CaseExpr::try_new(None, branches, fallback)?)
            }
            Kind::Call(function) => match function.body {
                Body::Operator(operator) => Arc::new(BinaryExpr::new(args[0].clone(), operator, args[1].clone())),
                Body::Kernel(kernel) => {
                    let tally = self.tally.clone();
                    self.kernel(args, ty.to_arrow(), move |args, rows| {
                        kernel(&Call { args, rows, ty: &ty, tally: &tally })
                    })
                }
                Body::Rewritten => unreachable!("{} is rewritten when it is checked", function.name),
            },
            Kind::Aggregate(_) => return Err(Error::new("this must be the same for every group")),
        })
    }

    fn kernel(
        &self,
        args: Vec<Physical>,
        returns: DataType,
        compute: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Physical {
        let field = arrays::field("value", returns.clone());
        let kernel =
            Kernel { compute: Box::new(compute), returns, signature: Signature::variadic_any(Volatility::Volatile) };
        Arc::new(ScalarFunctionExpr::new(
            "kernel",
            Arc::new(ScalarUDF::from(kernel)),
            args,
            field,
            self.options.clone(),
        ))
    }
}

/// A field of structs, an entry of maps, or either for each element of lists. What was never filled gives nulls.
fn field(parent: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let found = match parent.data_type() {
        DataType::Struct(_) => arrays::child(parent.as_struct(), name)?,
        DataType::List(_) => {
            let lists = parent.as_list::<i32>();
            Some(arrays::lists(lists.offsets().clone(), field(lists.values(), name)?, lists.nulls().cloned())?)
        }
        DataType::Map(..) => Some(super::functions::entries_at(parent.as_map(), |_| Some(name))?),
        _ => None,
    };
    Ok(found.unwrap_or_else(|| Arc::new(NullArray::new(parent.len()))))
}

type Compute = dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync;

/// One of our whole-column functions, as DataFusion calls it.
struct Kernel {
    compute: Box<Compute>,
    returns: DataType,
    signature: Signature,
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        "kernel"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let rows = call.number_rows;
        let column = |value: ColumnarValue| match value {
            ColumnarValue::Array(array) => Ok(array),
            // Taking, unlike `into_array`, shares one copy of a long text between the rows.
            ColumnarValue::Scalar(scalar) => arrays::take(&scalar.to_array()?, &UInt32Array::from(vec![0; rows])),
        };
        let args = call.args.into_iter().map(column).collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array((self.compute)(&args, rows)?))
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Kernel({})", self.returns)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
