//! Compiles checked expressions into a graph of nodes. Equal subexpressions become one node, by hash-consing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, NullArray, new_null_array};
use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::ExprCompiler;
use super::distinct::Deduplicator;
use super::lambda::{self, Lambda};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Result, fail};
use crate::expr::functions::{self, Body, Family, Func, Function, Kernel, KernelCache, LambdaKernel};
use crate::expr::{Expr, ExprKind, HiddenColumn};
use crate::value::{Type, arrays, cast};

/// The cost of one pass over an array of numbers, in which the other costs are measured.
const SIMPLE_COST: u32 = 1;
/// The cost of an operation that copies or searches arrays.
const NESTED_COST: u32 = 12;
/// The cost of an operation on text or on the calendar. From here on, it pays to look for repeated values.
pub const HIGH_COST: u32 = 16;

pub type NodeIndex = usize;

pub struct Program {
    /// A node comes after its arguments.
    pub nodes: Vec<Node>,
    /// Whether any node [counts nulls](Node::counts_nulls).
    pub counts_nulls: bool,
}

pub struct Node {
    pub operation: Operation,
    pub args: Vec<NodeIndex>,
    pub dependency: Dependency,
    /// An estimate of the work for each row, including that of the arguments.
    pub cost: u32,
    /// Whether this or an argument adds to the run report. It must then run once on each row that reaches it, and on no
    /// other.
    pub counts_nulls: bool,
    /// How many nodes and results read this one.
    pub readers: u32,
    /// A constant's value once it has been needed, with the nulls that it counts for each row.
    pub folded: OnceLock<Result<(ArrayRef, BTreeMap<NullCause, u64>)>>,
    /// Finds the repeated values of a path.
    pub deduplicator: Deduplicator,
}

type Compute = Box<dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef> + Send + Sync>;

pub enum Operation {
    Literal(ArrayRef),
    Column(usize),
    /// Computes a column from the number of rows and from arguments that have a value for each.
    Compute(Compute),
    Kernel {
        kernel: Kernel,
        ty: Type,
        null_cause: Option<NullCause>,
        cache: KernelCache,
    },
    /// The values that the lambdas capture follow the first `arg_count` arguments.
    LambdaKernel {
        kernel: LambdaKernel,
        ty: Type,
        arg_count: usize,
        lambdas: Vec<Lambda>,
    },
    Case(Type),
    And,
    Or,
    Between,
}

/// What decides a node's value in a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Dependency {
    Constant,
    /// Only the value of this path, which is a column or a field of one.
    Path(NodeIndex),
    /// Several paths, or chance.
    Row,
}

impl Dependency {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant, only) | (only, Self::Constant) => only,
            _ if self == other => self,
            _ => Self::Row,
        }
    }
}

impl Program {
    pub fn is_path(&self, index: NodeIndex) -> bool {
        self.nodes[index].dependency == Dependency::Path(index)
    }
}

/// What makes two nodes equal. A path has no type here, since its name decides that and a wide struct's is slow to hash.
#[derive(PartialEq, Hash)]
struct NodeKey(ExprKind, Vec<NodeIndex>, Option<Type>);

impl Eq for NodeKey {}

pub struct ProgramBuilder<'a> {
    compiler: &'a ExprCompiler,
    program: Program,
    known: HashMap<NodeKey, NodeIndex>,
}

impl<'a> ProgramBuilder<'a> {
    pub fn new(compiler: &'a ExprCompiler) -> Self {
        Self { compiler, program: Program { nodes: Vec::new(), counts_nulls: false }, known: HashMap::default() }
    }

    pub fn add_root(&mut self, expr: &Expr) -> Result<NodeIndex> {
        let root = self.add(expr)?;
        self.program.nodes[root].readers += 1;
        Ok(root)
    }

    pub fn finish(mut self) -> Program {
        self.program.counts_nulls = self.program.nodes.iter().any(|node| node.counts_nulls);
        self.program
    }

    fn add(&mut self, expr: &Expr) -> Result<NodeIndex> {
        let mut args = Vec::new();
        match &expr.kind {
            ExprKind::Column(name) => return Ok(self.add_column(name, &expr.ty)),
            ExprKind::RowNumber => return Ok(self.add_column(&HiddenColumn::ROW_NUMBER.name(), &expr.ty)),
            ExprKind::Variable(name) if !lambda::is_shared(name, &expr.ty) => {
                return Ok(self.add_column(name, &expr.ty));
            }
            ExprKind::Variable(name) => args.push(self.add_column(name, &expr.ty)),
            ExprKind::Call(function) => {
                if let Some((kernel, args)) = functions::fused_call(expr) {
                    return self.add_lambda_call(kernel, &args, expr);
                }
                if let Body::LambdaKernel(kernel) = function.body {
                    return self.add_lambda_call(kernel, &expr.args, expr);
                }
                if function.reads_shared_arrays {
                    args.push(self.add_shared(&expr.args[0])?);
                }
            }
            ExprKind::Aggregate(_) | ExprKind::Ranking(_) | ExprKind::Lambda(_) => {
                fail!("this must be the same for every group")
            }
            _ => {}
        }
        for arg in expr.args.iter().skip(args.len()) {
            args.push(self.add(arg)?);
        }

        let is_field = matches!(expr.kind, ExprKind::Field(_));
        let key = NodeKey(expr.kind.clone(), args.clone(), if is_field { None } else { Some(expr.ty.clone()) });
        if let Some(known) = self.known.get(&key) {
            return Ok(*known);
        }
        let is_path = is_field && self.program.is_path(args[0]);
        let index = self.push(self.operation(expr)?, args, own_cost(expr));
        let node = &mut self.program.nodes[index];
        let is_volatile = matches!(expr.kind, ExprKind::Call(function) if function.is_volatile(&expr.args));
        if is_path {
            node.dependency = Dependency::Path(index);
        } else if is_volatile {
            node.dependency = Dependency::Row;
        }
        if !is_volatile && !node.counts_nulls {
            self.known.insert(key, index);
        }
        Ok(index)
    }

    /// As [`Self::add`], but an array that a lambda has captured stays shared.
    fn add_shared(&mut self, expr: &Expr) -> Result<NodeIndex> {
        match &expr.kind {
            ExprKind::Variable(name) => Ok(self.add_column(name, &expr.ty)),
            _ => self.add(expr),
        }
    }

    /// A column of the input, or null if the input lacks it.
    fn add_column(&mut self, name: &str, ty: &Type) -> NodeIndex {
        let Some(position) = self.compiler.column_indexes.get(name) else {
            return self.push(Operation::Literal(new_null_array(&ty.to_arrow(), 1)), vec![], 0);
        };
        let key = NodeKey(ExprKind::Column(name.to_owned()), vec![], None);
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        let index = self.push(Operation::Column(*position), vec![], 0);
        self.program.nodes[index].dependency = Dependency::Path(index);
        self.known.insert(key, index);
        index
    }

    /// `all_args` are the arguments and lambdas that `kernel` takes to compute `call`.
    fn add_lambda_call(&mut self, kernel: LambdaKernel, all_args: &[Expr], call: &Expr) -> Result<NodeIndex> {
        let is_lambda = |arg: &&Expr| matches!(arg.kind, ExprKind::Lambda(_));
        let mut args = Vec::new();
        for arg in all_args.iter().filter(|arg| !is_lambda(arg)) {
            args.push(self.add(arg)?);
        }
        let arg_count = args.len();
        let mut captured = Vec::new();
        let mut lambdas = Vec::new();
        for lambda in all_args.iter().filter(is_lambda) {
            lambdas.push(Lambda::compile(self.compiler, lambda.clone(), &mut captured)?);
        }
        for value in &captured {
            args.push(self.add_shared(value)?);
        }
        let counts_nulls = lambdas.iter().any(Lambda::counts_nulls);
        let index =
            self.push(Operation::LambdaKernel { kernel, ty: call.ty.clone(), arg_count, lambdas }, args, HIGH_COST);
        let node = &mut self.program.nodes[index];
        node.counts_nulls |= counts_nulls;
        if call.is_volatile() {
            node.dependency = Dependency::Row;
        }
        Ok(index)
    }

    fn push(&mut self, operation: Operation, args: Vec<NodeIndex>, mut cost: u32) -> NodeIndex {
        let mut dependency = Dependency::Constant;
        let mut counts_nulls = matches!(operation, Operation::Kernel { null_cause: Some(_), .. });
        for arg in &args {
            let arg = &mut self.program.nodes[*arg];
            arg.readers += 1;
            dependency = dependency.and(arg.dependency);
            counts_nulls |= arg.counts_nulls;
            if arg.dependency != Dependency::Constant {
                cost = cost.saturating_add(arg.cost);
            }
        }
        self.program.nodes.push(Node {
            operation,
            args,
            dependency,
            cost,
            counts_nulls,
            readers: 0,
            folded: OnceLock::new(),
            deduplicator: Deduplicator::default(),
        });
        self.program.nodes.len() - 1
    }

    fn operation(&self, expr: &Expr) -> Result<Operation> {
        let ty = expr.ty.clone();
        let compute: Compute = match expr.kind.clone() {
            ExprKind::Literal(value) => return Ok(Operation::Literal(value)),
            ExprKind::Parameter(parameter) => return Ok(Operation::Literal(parameter.value.clone())),
            ExprKind::Case => return Ok(Operation::Case(ty)),
            ExprKind::Call(function) => return call_operation(function, ty),
            ExprKind::Variable(_) => Box::new(|args, _| lambda::unshare(&args[0])),
            ExprKind::Widen => Box::new(move |args, _| cast::cast_lossless(&args[0], &ty)),
            ExprKind::Field(name) => {
                let position = AtomicUsize::new(0);
                Box::new(move |args, _| field(&args[0], &name, &position))
            }
            ExprKind::Struct(names) => Box::new(move |args, rows| {
                arrays::structs(names.iter().cloned().zip(args.iter().cloned()).collect(), None, rows)
            }),
            ExprKind::Cached { cache, first_only } => {
                let caches = self.compiler.eval_context.caches.clone();
                Box::new(move |keys, rows| match caches[cache].get() {
                    Some(cache) => functions::look_up(cache, keys, rows, first_only),
                    None => Ok(new_null_array(&ty.to_arrow(), rows)),
                })
            }
            other => unreachable!("{other:?} is added in another way"),
        };
        Ok(Operation::Compute(compute))
    }
}

fn call_operation(function: &Function, ty: Type) -> Result<Operation> {
    Ok(match function.body {
        Body::Kernel(kernel) => {
            Operation::Kernel { kernel, ty, null_cause: function.null_cause, cache: KernelCache::default() }
        }
        Body::And => Operation::And,
        Body::Or => Operation::Or,
        Body::Between => Operation::Between,
        Body::LambdaKernel(_) | Body::Rewritten => fail!("{} cannot be used here", function.name),
    })
}

/// The cost of an expression without its arguments.
fn own_cost(expr: &Expr) -> u32 {
    let types = || expr.args.iter().map(|arg| &arg.ty).chain([&expr.ty]);
    let has_text = types().any(|ty| matches!(ty, Type::String | Type::Binary));
    match expr.kind {
        ExprKind::Literal(_) | ExprKind::Parameter(_) | ExprKind::Field(_) => 0,
        ExprKind::Call(function) => match function.family {
            _ if matches!(function.id, Func::Size | Func::IsNull) => SIMPLE_COST,
            Family::Dates | Family::Hashes => HIGH_COST,
            _ if types().any(Type::is_nested) && function.family != Family::Text => NESTED_COST,
            _ if has_text && (function.family != Family::Logic || function.id == Func::EqualsIgnoreCase) => HIGH_COST,
            _ => SIMPLE_COST,
        },
        ExprKind::Widen if expr.ty == Type::String => HIGH_COST,
        _ if types().any(Type::is_nested) => NESTED_COST,
        _ => SIMPLE_COST,
    }
}

/// The field `name` of structs or the value at that key of maps, through any levels of lists. It is null if the parent
/// has no such field. `position` remembers where the field was found, so that a wide struct is searched only once.
fn field(parent: &ArrayRef, name: &str, position: &AtomicUsize) -> Result<ArrayRef> {
    match parent.data_type() {
        DataType::Struct(fields) => {
            let remembered = position.load(Ordering::Relaxed);
            if fields.get(remembered).is_some_and(|field| field.name() == name) {
                return arrays::with_nulls(parent.as_struct().column(remembered), parent.nulls());
            }
            if let Some((found, _)) = fields.find(name) {
                position.store(found, Ordering::Relaxed);
                return arrays::with_nulls(parent.as_struct().column(found), parent.nulls());
            }
        }
        DataType::List(_) => {
            let lists = parent.as_list::<i32>();
            let values = field(lists.values(), name, position)?;
            return arrays::lists(lists.offsets().clone(), values, lists.nulls().cloned());
        }
        DataType::Map(..) => return functions::values_at_key(parent.as_map(), name),
        _ => {}
    }
    Ok(Arc::new(NullArray::new(parent.len())))
}
