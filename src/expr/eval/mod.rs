//! Lowers checked expressions to DataFusion's physical expressions. No other part of `expr` imports DataFusion.
//!
//! DataFusion walks the tree and supplies `CASE` and the binary operators. Everything else runs in our own kernels.

mod constant;
mod errors;
mod lambda;
mod udf;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, new_empty_array, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::{Operator, ScalarUDF};
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, Column, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
pub(super) use lambda::BoundLambda;
use lambda::Lambda;
use udf::{Compute, KernelUdf, NullCounter};

use super::functions::{self, BinaryOperator, Body, Function, Kernel, KernelCall, LambdaKernel};
use super::{Expr, ExprKind, HiddenColumn};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Result, fail};
use crate::value::key_table::KeyIndex;
use crate::value::{Type, arrays, cast, float};

type PhysicalExprRef = Arc<dyn PhysicalExpr>;

/// Compiles expressions over one input schema.
///
/// Column pruning may have removed columns and fields from the input, so the Arrow types of paths come from the schema
/// and not from the checked types.
pub struct ExprCompiler {
    input: SchemaRef,
    column_indexes: HashMap<String, usize>,
    eval_context: EvalContext,
    /// The column that is being computed, for the run report to name.
    output_column: Option<String>,
    options: Arc<ConfigOptions>,
}

/// What expressions use at run time, besides their rows.
#[derive(Clone, Default)]
pub struct EvalContext {
    pub stats: StatsCollector,
    /// Each cache's rows, as structs, and their index. It is set once the cache's input has been read.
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

impl ExprCompiler {
    pub fn new(input: SchemaRef, eval_context: EvalContext) -> Self {
        let column_indexes = input.fields().iter().map(|field| field.name().clone()).zip(0..).collect();
        Self { input, column_indexes, eval_context, output_column: None, options: Arc::default() }
    }

    /// The compiler for a lambda's body, which has an input of its own.
    fn nested(&self, input: SchemaRef) -> Self {
        Self { output_column: self.output_column.clone(), ..Self::new(input, self.eval_context.clone()) }
    }

    pub fn compile(&self, expr: &Expr) -> Result<CompiledExpr> {
        self.lower(expr).map(CompiledExpr)
    }

    /// As [`Self::compile`], but the run report lists the nulls that the expression makes under the column `name`.
    pub fn compile_column(&mut self, name: &str, expr: &Expr) -> Result<CompiledExpr> {
        self.output_column = HiddenColumn::user_name(name).map(str::to_owned);
        let compiled = self.compile(expr);
        self.output_column = None;
        compiled
    }

    fn lower(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        match &expr.kind {
            ExprKind::Literal(value) => Ok(literal(ScalarValue::try_from_array(value, 0)?)),
            ExprKind::Parameter(parameter) => Ok(literal(ScalarValue::try_from_array(&parameter.value, 0)?)),
            ExprKind::Column(name) => self.column(name, &expr.ty),
            ExprKind::RowNumber => self.column(&HiddenColumn::ROW_NUMBER.name(), &expr.ty),
            ExprKind::Variable(name) => self.lower_variable(name, &expr.ty),
            ExprKind::Cached { cache, first_only } => self.lower_cache_lookup(expr, *cache, *first_only),
            ExprKind::Field(name) => self.lower_field(&expr.args[0], name.clone()),
            ExprKind::Struct(names) => self.lower_struct(expr, names.clone()),
            ExprKind::Widen => self.lower_widening(expr),
            ExprKind::Case => self.lower_case(expr),
            ExprKind::Call(function) => match function.body {
                Body::Operator(operator) => self.lower_operator(expr, operator),
                Body::Kernel(kernel) => self.lower_kernel_call(expr, function, kernel),
                Body::LambdaKernel(kernel) => self.lower_lambda_call(expr, kernel),
                Body::Rewritten => fail!("{} cannot be used here", function.name),
            },
            ExprKind::Aggregate(_) | ExprKind::Ranking(_) | ExprKind::Lambda(_) => {
                fail!("this must be the same for every group")
            }
        }
    }

    fn lower_all(&self, exprs: &[Expr]) -> Result<Vec<PhysicalExprRef>> {
        exprs.iter().map(|expr| self.lower(expr)).collect()
    }

    /// A column of the input, or null if the input lacks it.
    fn column(&self, name: &str, ty: &Type) -> Result<PhysicalExprRef> {
        Ok(match self.column_indexes.get(name) {
            Some(index) => Arc::new(Column::new(name, *index)),
            None => literal(ScalarValue::try_from(ty.to_arrow())?),
        })
    }

    fn lower_variable(&self, name: &str, ty: &Type) -> Result<PhysicalExprRef> {
        let column = self.column(name, ty)?;
        if lambda::is_shared(&column.data_type(&self.input)?) {
            return Ok(self.kernel(vec![column], ty.to_arrow(), |args, _| lambda::unshare(&args[0])));
        }
        Ok(column)
    }

    fn lower_cache_lookup(&self, expr: &Expr, cache: usize, first_only: bool) -> Result<PhysicalExprRef> {
        let key_count = expr.args.len();
        let mut args = self.lower_all(&expr.args)?;
        if args.is_empty() {
            // A scalar argument makes the call a constant, which is computed once for each batch.
            args.push(literal(ScalarValue::Null));
        }
        let caches = self.eval_context.caches.clone();
        let returns = expr.ty.to_arrow();
        Ok(self.kernel(args, returns.clone(), move |args, rows| match caches[cache].get() {
            Some((cached, index)) => functions::look_up(cached, index, &args[..key_count], rows, first_only),
            None => Ok(new_null_array(&returns, rows)),
        }))
    }

    fn lower_field(&self, parent: &Expr, name: String) -> Result<PhysicalExprRef> {
        let parent = self.lower(parent)?;
        let returns = field(&new_empty_array(&parent.data_type(&self.input)?), &name)?.data_type().clone();
        Ok(self.kernel(vec![parent], returns, move |args, _| field(&args[0], &name)))
    }

    fn lower_struct(&self, expr: &Expr, names: Vec<String>) -> Result<PhysicalExprRef> {
        Ok(self.kernel(self.lower_all(&expr.args)?, expr.ty.to_arrow(), move |args, rows| {
            arrays::structs(names.iter().cloned().zip(args.iter().cloned()).collect(), None, rows)
        }))
    }

    fn lower_widening(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        let ty = expr.ty.clone();
        Ok(self.kernel(self.lower_all(&expr.args)?, ty.to_arrow(), move |args, _| cast::cast_lossless(&args[0], &ty)))
    }

    fn lower_case(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        let mut args = self.lower_all(&expr.args)?;
        if expr.ty == Type::Null {
            return Ok(literal(ScalarValue::Null));
        }
        let default = args.pop();
        let branches = args.chunks(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
        Ok(Arc::new(CaseExpr::try_new(None, branches, default)?))
    }

    fn lower_operator(&self, expr: &Expr, operator: BinaryOperator) -> Result<PhysicalExprRef> {
        let left = self.lower_operand(&expr.args[0])?;
        let right = self.lower_operand(&expr.args[1])?;
        Ok(Arc::new(BinaryExpr::new(left, datafusion_operator(operator), right)))
    }

    /// DataFusion's operators distinguish one NaN from another, so floats in an operand are made canonical first.
    fn lower_operand(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        let operand = self.lower(expr)?;
        let ty = expr.ty.to_arrow();
        if float::occurs_in(&ty) {
            return Ok(self.kernel(vec![operand], ty, |args, _| float::canonical(&args[0])));
        }
        Ok(operand)
    }

    fn lower_kernel_call(&self, expr: &Expr, function: &Function, kernel: Kernel) -> Result<PhysicalExprRef> {
        let mut args = self.lower_all(&expr.args)?;
        if function.reads_shared_arrays
            && let Some(Expr { kind: ExprKind::Variable(name), ty, .. }) = expr.args.first()
        {
            args[0] = self.column(name, ty)?;
        }
        let ty = expr.ty.clone();
        let mut udf = KernelUdf::new(ty.to_arrow(), move |args, rows| kernel(&KernelCall { args, rows, ty: &ty }));
        if let Some(cause) = function.null_cause {
            let stats = self.eval_context.stats.clone();
            udf.null_counter = Some(NullCounter { stats, column: self.output_column.clone(), cause });
        }
        Ok(self.call(udf, args))
    }

    /// The values that the lambdas capture are passed to the UDF after the call's ordinary arguments.
    fn lower_lambda_call(&self, expr: &Expr, kernel: LambdaKernel) -> Result<PhysicalExprRef> {
        let is_lambda = |arg: &&Expr| matches!(arg.kind, ExprKind::Lambda(_));
        let mut args: Vec<Expr> = expr.args.iter().filter(|arg| !is_lambda(arg)).cloned().collect();
        let ordinary_count = args.len();
        let mut lambdas = Vec::new();
        for lambda in expr.args.iter().filter(is_lambda) {
            lambdas.push(Lambda::compile(self, lambda.clone(), &mut args)?);
        }
        let ty = expr.ty.clone();
        Ok(self.kernel(self.lower_all(&args)?, ty.to_arrow(), move |args, rows| {
            let bound: Vec<_> = lambdas.iter().map(|lambda| lambda.bind(args)).collect();
            kernel(&KernelCall { args: &args[..ordinary_count], rows, ty: &ty }, &bound)
        }))
    }

    fn kernel(&self, args: Vec<PhysicalExprRef>, returns: DataType, compute: impl Compute) -> PhysicalExprRef {
        self.call(KernelUdf::new(returns, compute), args)
    }

    fn call(&self, udf: KernelUdf, args: Vec<PhysicalExprRef>) -> PhysicalExprRef {
        let field = arrays::field("value", udf.returns.clone());
        Arc::new(ScalarFunctionExpr::new("kernel", Arc::new(ScalarUDF::from(udf)), args, field, self.options.clone()))
    }
}

fn literal(value: ScalarValue) -> PhysicalExprRef {
    Arc::new(Literal::new(value))
}

fn datafusion_operator(operator: BinaryOperator) -> Operator {
    match operator {
        BinaryOperator::And => Operator::And,
        BinaryOperator::Or => Operator::Or,
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::IsNotDistinctFrom => Operator::IsNotDistinctFrom,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        BinaryOperator::BitwiseAnd => Operator::BitwiseAnd,
        BinaryOperator::BitwiseOr => Operator::BitwiseOr,
        BinaryOperator::BitwiseXor => Operator::BitwiseXor,
    }
}

/// The field `name` of structs or the value at that key of maps, through any levels of lists. It is null if the parent
/// has no such field.
fn field(parent: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let found = match parent.data_type() {
        DataType::Struct(_) => arrays::child(parent.as_struct(), name)?,
        DataType::List(_) => {
            let lists = parent.as_list::<i32>();
            Some(arrays::lists(lists.offsets().clone(), field(lists.values(), name)?, lists.nulls().cloned())?)
        }
        DataType::Map(..) => Some(functions::values_at_keys(parent.as_map(), |_| Some(name))?),
        _ => None,
    };
    Ok(found.unwrap_or_else(|| Arc::new(NullArray::new(parent.len()))))
}
