//! Lowers checked expressions to DataFusion's physical expressions.

mod errors;
pub mod lambda;

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, NullArray, RecordBatch, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::functions::{Body, Function, KernelCall, LambdaKernel};
use super::{Expr, ExprKind, HiddenColumn};
use crate::diagnostics::stats::{NullCause, StatsCollector};
use crate::diagnostics::{Error, Result, fail};
use crate::value::index::KeyIndex;
use crate::value::{Type, arrays, cast, float};
use lambda::Lambda;

type PhysicalExprRef = Arc<dyn PhysicalExpr>;

/// Lowers expressions over one input. The input may lack the columns and fields that nothing uses, so the Arrow
/// types of paths come from it and not from the checked types.
pub struct ExprCompiler {
    input: SchemaRef,
    places: HashMap<String, usize>,
    eval_context: EvalContext,
    /// The column that is being computed, for the report to name.
    column: Option<String>,
    options: Arc<ConfigOptions>,
}

/// What expressions use while they run, besides their rows.
#[derive(Clone, Default)]
pub struct EvalContext {
    pub stats: StatsCollector,
    /// Each cache's rows, as structs, from when they have all been read.
    pub caches: Arc<[OnceLock<(ArrayRef, KeyIndex)>]>,
}

/// An expression that is ready to run on batches.
#[derive(Clone)]
pub struct CompiledExpr(PhysicalExprRef);

impl CompiledExpr {
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        Ok(self.0.evaluate(batch)?.into_array(batch.num_rows())?)
    }
}

impl Expr {
    /// The value, as an array of one, of an expression that reads no column.
    pub fn constant(&self) -> Result<ArrayRef> {
        self.build_in_parameters();
        self.evaluate()
    }

    fn build_in_parameters(&self) {
        match &self.kind {
            ExprKind::Parameter(argument) => argument.mark_inlined(),
            _ => self.args.iter().for_each(Self::build_in_parameters),
        }
    }

    /// As [`Self::constant`], for a value that does not shape the plan.
    pub fn evaluate(&self) -> Result<ArrayRef> {
        match self
            .find(&|part| matches!(part.kind, ExprKind::Column(_) | ExprKind::Cached { .. }))
            .map(|part| &part.kind)
        {
            Some(ExprKind::Column(name)) => {
                fail!(
                    "this must be the same for every row, so it cannot read the column \"{}\"",
                    HiddenColumn::display_name(name)
                )
            }
            Some(_) => fail!("this must be known before the run, so it cannot read a cache"),
            None => {}
        }
        let row = arrays::batch(vec![(HiddenColumn::ROW_NUMBER.name(), Arc::new(Int64Array::from(vec![1])))], 1)?;
        ExprCompiler::new(row.schema(), EvalContext::default()).compile(self)?.evaluate(&row)
    }

    /// The value of a constant of type long, which may not be null.
    pub fn constant_long(&self) -> Result<i64> {
        let value = self.clone().widened(&Type::Long).constant()?;
        value
            .as_primitive::<Int64Type>()
            .iter()
            .next()
            .flatten()
            .ok_or_else(|| Error::new("this number cannot be null"))
    }

    /// Null is empty text.
    pub fn constant_text(&self) -> Result<String> {
        Ok(self.clone().widened(&Type::String).constant()?.as_string_view().iter().flatten().collect())
    }

    /// Null is false.
    pub fn constant_flag(&self) -> Result<bool> {
        Ok(self.clone().condition()?.constant()?.as_boolean().has_true())
    }
}

impl ExprCompiler {
    pub fn new(input: SchemaRef, eval_context: EvalContext) -> Self {
        let places = input.fields().iter().enumerate().map(|(place, field)| (field.name().clone(), place)).collect();
        Self { input, places, eval_context, column: None, options: Arc::default() }
    }

    /// For a lambda's body, which has an input of its own.
    pub(super) fn nested(&self, input: SchemaRef) -> Self {
        Self { column: self.column.clone(), ..Self::new(input, self.eval_context.clone()) }
    }

    /// As [`Self::compile`], with the nulls that it makes reported under the column's name.
    pub fn compile_column(&mut self, name: &str, expr: &Expr) -> Result<CompiledExpr> {
        self.column = HiddenColumn::user_name(name).map(str::to_owned);
        let compiled = self.compile(expr);
        self.column = None;
        compiled
    }

    pub fn compile(&self, expr: &Expr) -> Result<CompiledExpr> {
        self.lower(expr).map(CompiledExpr)
    }

    fn lower(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        if let ExprKind::Call(Function { body: Body::Lambdas(kernel), .. }) = &expr.kind {
            return self.with_lambdas(expr, *kernel);
        }
        let mut args = expr.args.iter().map(|arg| self.lower(arg)).collect::<Result<Vec<_>>>()?;
        let ty = expr.ty.clone();
        Ok(match &expr.kind {
            ExprKind::Literal(value) => Arc::new(Literal::new(ScalarValue::try_from_array(value, 0)?)),
            ExprKind::Parameter(argument) => Arc::new(Literal::new(ScalarValue::try_from_array(&argument.value, 0)?)),
            ExprKind::Column(name) => self.column(name, &ty)?,
            ExprKind::RowNumber => self.column(&HiddenColumn::ROW_NUMBER.name(), &ty)?,
            ExprKind::Variable(name) if lambda::is_shared(&self.column(name, &ty)?.data_type(&self.input)?) => {
                self.kernel(vec![self.column(name, &ty)?], ty.to_arrow(), |args, _| lambda::unshared(&args[0]))
            }
            ExprKind::Variable(name) => self.column(name, &ty)?,
            &ExprKind::Cached { cache, first_only } => {
                let (caches, has_keys) = (self.eval_context.caches.clone(), !args.is_empty());
                // With a constant for an argument, the rows are looked up once for a batch.
                args.extend((!has_keys).then(|| Arc::new(Literal::new(ScalarValue::Null)) as PhysicalExprRef));
                self.kernel(args, ty.to_arrow(), move |args, count| match caches[cache].get() {
                    Some((rows, index)) => {
                        super::functions::look_up(rows, index, if has_keys { args } else { &[] }, count, first_only)
                    }
                    None => Ok(arrow::array::new_null_array(&ty.to_arrow(), count)),
                })
            }
            ExprKind::Field(name) => {
                let name = name.clone();
                let parent = arrow::array::new_empty_array(&args[0].data_type(&self.input)?);
                self.kernel(args, field(&parent, &name)?.data_type().clone(), move |args, _| field(&args[0], &name))
            }
            ExprKind::Struct(names) => {
                let names = names.clone();
                self.kernel(args, ty.to_arrow(), move |args, rows| {
                    arrays::structs(names.iter().cloned().zip(args.iter().cloned()).collect(), None, rows)
                })
            }
            ExprKind::Widen => self.kernel(args, ty.to_arrow(), move |args, _| cast::cast_lossless(&args[0], &ty)),
            ExprKind::Case if ty == Type::Null => Arc::new(Literal::new(ScalarValue::Null)),
            ExprKind::Case => {
                let fallback = args.pop();
                let branches = args.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
                Arc::new(CaseExpr::try_new(None, branches, fallback)?)
            }
            ExprKind::Call(function) => match function.body {
                Body::Operator(operator) => {
                    let left = self.comparable(args[0].clone(), &expr.args[0].ty);
                    let right = self.comparable(args[1].clone(), &expr.args[1].ty);
                    Arc::new(BinaryExpr::new(left, operator, right))
                }
                Body::Kernel(kernel) => {
                    if let (true, Some(ExprKind::Variable(name))) =
                        (function.reads_shared_arrays, expr.args.first().map(|arg| &arg.kind))
                    {
                        args[0] = self.column(name, &expr.args[0].ty)?;
                    }
                    let mut udf =
                        Kernel::new(ty.to_arrow(), move |args, rows| kernel(&KernelCall { args, rows, ty: &ty }));
                    udf.null_counter = function.null_cause.map(|cause| NullCounter {
                        stats: self.eval_context.stats.clone(),
                        column: self.column.clone(),
                        cause,
                    });
                    self.call(udf, args)
                }
                Body::Rewritten | Body::Lambdas(_) => fail!("{} cannot be used here", function.name),
            },
            ExprKind::Aggregate(_) | ExprKind::Ranking(_) | ExprKind::Lambda(_) => {
                fail!("this must be the same for every group")
            }
        })
    }

    fn column(&self, name: &str, ty: &Type) -> Result<PhysicalExprRef> {
        Ok(match self.places.get(name) {
            Some(place) => Arc::new(Column::new(name, *place)),
            None => Arc::new(Literal::new(ScalarValue::try_from(ty.to_arrow())?)),
        })
    }

    /// An operand of one of DataFusion's operators, which tell one NaN from another.
    fn comparable(&self, operand: PhysicalExprRef, ty: &Type) -> PhysicalExprRef {
        let ty = ty.to_arrow();
        if float::occurs_in(&ty) {
            self.kernel(vec![operand], ty, |args, _| float::canonical(&args[0]))
        } else {
            operand
        }
    }

    /// What the lambdas read of the row goes to the kernel behind the ordinary arguments.
    fn with_lambdas(&self, call: &Expr, kernel: LambdaKernel) -> Result<PhysicalExprRef> {
        let (written, mut passed): (Vec<_>, Vec<_>) =
            call.args.iter().cloned().partition(|arg| matches!(arg.kind, ExprKind::Lambda(_)));
        let ordinary = passed.len();
        let ty = call.ty.clone();
        let lambdas: Vec<_> =
            written.into_iter().map(|it| Lambda::compile(self, it, &mut passed)).collect::<Result<_>>()?;
        let args = passed.iter().map(|arg| self.lower(arg)).collect::<Result<_>>()?;
        Ok(self.kernel(args, ty.to_arrow(), move |args, rows| {
            let applied: Vec<_> = lambdas.iter().map(|lambda| lambda.on(args)).collect();
            kernel(&KernelCall { args: &args[..ordinary], rows, ty: &ty }, &applied)
        }))
    }

    fn kernel(
        &self,
        args: Vec<PhysicalExprRef>,
        returns: DataType,
        compute: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> PhysicalExprRef {
        self.call(Kernel::new(returns, compute), args)
    }

    fn call(&self, kernel: Kernel, args: Vec<PhysicalExprRef>) -> PhysicalExprRef {
        let field = arrays::field("value", kernel.returns.clone());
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
    null_counter: Option<NullCounter>,
}

impl Kernel {
    fn new(
        returns: DataType,
        compute: impl Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let signature = Signature::variadic_any(Volatility::Volatile);
        Self { compute: Box::new(compute), returns, signature, null_counter: None }
    }
}

/// Reports the nulls that a function makes of arguments that are not null.
struct NullCounter {
    stats: StatsCollector,
    column: Option<String>,
    cause: NullCause,
}

impl NullCounter {
    /// Each result stands for `rows_each` rows.
    fn count(&self, args: &[ArrayRef], results: &ArrayRef, rows_each: usize) {
        if results.logical_null_count() == 0 {
            return;
        }
        let mut inherited = None;
        for arg in args {
            inherited = NullBuffer::union(inherited.as_ref(), arg.logical_nulls().as_ref());
        }
        let made = results.logical_null_count().saturating_sub(inherited.map_or(0, |nulls| nulls.null_count()));
        self.stats.count_nulls(self.column.as_deref(), self.cause, made * rows_each);
    }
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
        let is_constant = |arg: &ColumnarValue| matches!(arg, ColumnarValue::Scalar(_));
        let is_constant = call.number_rows > 1 && !call.args.is_empty() && call.args.iter().all(is_constant);
        let rows = if is_constant { 1 } else { call.number_rows };
        let column = |value: ColumnarValue| match value {
            ColumnarValue::Array(array) => Ok(array),
            // Taking, unlike `into_array`, shares one copy of a long text between the rows.
            ColumnarValue::Scalar(scalar) => arrays::take(&scalar.to_array()?, &UInt32Array::from(vec![0; rows])),
        };
        let args = call.args.into_iter().map(column).collect::<Result<Vec<_>>>()?;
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
