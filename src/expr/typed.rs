//! The checked form of an expression: every name is resolved and every part has a type. It knows no engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, NullArray, StringViewArray};

use super::functions::{Func, Function};
use crate::diagnostics::{Result, fail};
use crate::value::Type;

/// A node of the typed tree. It is plain data, and its hash covers everything that decides its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A constant, held as an array of one value.
    Literal(ArrayRef),
    Parameter(Arc<ParameterValue>),
    Column(String),
    /// A field of the argument. For an array of structs it gives an array.
    Field(String),
    /// A struct of the arguments, with these field names.
    Struct(Vec<String>),
    /// The argument cast to the wider type `ty`. It is an error if that would change its digits.
    Widen,
    /// A conditional. The arguments are pairs of a condition and a value, and then the default. Only the chosen value
    /// is computed.
    Case,
    Call(&'static Function),
    /// An aggregate of the arguments over a group or a window frame.
    Aggregate(AggregateFunction),
    /// A window function that depends on the row's position in its partition.
    Ranking(RankingFunction),
    /// A lambda with these variables. The argument is its body.
    Lambda(Vec<(String, Type)>),
    /// A variable of an enclosing lambda.
    Variable(String),
    /// The row's number, from 1.
    RowNumber,
    /// The rows of a cache whose keys equal the arguments, or all its rows if there are no arguments.
    Cached {
        cache: usize,
        first_only: bool,
    },
}

/// The value of a flow parameter, shared by all the expressions that read it.
pub struct ParameterValue {
    pub name: String,
    /// The value, as an array of one.
    pub value: ArrayRef,
    is_inlined: AtomicBool,
}

impl ParameterValue {
    pub fn new(name: &str, value: ArrayRef) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), value, is_inlined: false.into() })
    }

    /// Whether the value was built into the plan, so that another value could give another plan. An exported script
    /// cannot then take it as an argument.
    pub fn is_inlined(&self) -> bool {
        self.is_inlined.load(Ordering::Relaxed)
    }

    pub(super) fn mark_inlined(&self) {
        self.is_inlined.store(true, Ordering::Relaxed);
    }
}

impl PartialEq for ParameterValue {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && *self.value == *other.value
    }
}

impl std::fmt::Debug for ParameterValue {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.value.fmt(out)
    }
}

/// A window function that ignores the window frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RankingFunction {
    RowNumber,
    Rank,
    DenseRank,
    CumeDist,
    /// SQL's `NTILE`, with the number of buckets.
    Tile(usize),
    /// The argument's value this many rows later, or earlier if negative: SQL's `LEAD` and `LAG`.
    Shift(i64),
    /// An aggregate of the rows from the partition's start to the current one.
    Running(AggregateFunction),
}

/// The primitive aggregates, to which all others are rewritten. All but `First` and `Last` skip nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// Without an argument it counts rows.
    Count,
    CountDistinct,
    Sum,
    Min,
    Max,
    First {
        skip_nulls: bool,
    },
    Last {
        skip_nulls: bool,
    },
    Collect,
    Variance {
        sample: bool,
    },
}

impl AggregateFunction {
    /// The power to which values are raised before they are summed, or `None` if nothing is summed.
    pub fn summed_power(self) -> Option<i32> {
        match self {
            Self::Sum => Some(1),
            Self::Variance { .. } => Some(2),
            _ => None,
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, args: Vec<Self>, ty: Type) -> Self {
        Self { kind, args, ty }
    }

    pub fn literal(value: impl arrow::array::Array + 'static, ty: Type) -> Self {
        Self::new(ExprKind::Literal(Arc::new(value)), vec![], ty)
    }

    pub fn null() -> Self {
        Self::literal(NullArray::new(1), Type::Null)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(BooleanArray::from(vec![value]), Type::Boolean)
    }

    pub fn long(value: i64) -> Self {
        Self::literal(Int64Array::from(vec![value]), Type::Long)
    }

    pub fn text(value: &str) -> Self {
        Self::literal(StringViewArray::from(vec![value]), Type::String)
    }

    pub fn column(name: &str, ty: &Type) -> Self {
        Self::new(ExprKind::Column(name.into()), vec![], ty.clone())
    }

    /// A field of this value. `ty` is the type of the result, including the levels of any arrays on the way.
    pub fn field(self, name: &str, ty: Type) -> Self {
        Self::new(ExprKind::Field(name.into()), vec![self], ty)
    }

    pub fn structure(fields: Vec<(String, Self)>) -> Self {
        let ty = Type::Struct(fields.iter().map(|(name, value)| (name.clone(), value.ty.clone())).collect());
        let (names, values) = fields.into_iter().unzip();
        Self::new(ExprKind::Struct(names), values, ty)
    }

    /// An expression for each field of a struct. Any other value has none.
    pub fn fields(&self) -> Vec<(String, Self)> {
        let Type::Struct(fields) = &self.ty else { return vec![] };
        fields.iter().map(|(name, ty)| (name.to_owned(), self.clone().field(name, ty.clone()))).collect()
    }

    /// This value as the wider type `ty`.
    pub fn widened(self, ty: &Type) -> Self {
        if self.ty == *ty { self } else { Self::new(ExprKind::Widen, vec![self], ty.clone()) }
    }

    /// The first subexpression in pre-order that passes `test`.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.args.iter().find_map(|arg| arg.find(test)) }
    }

    /// Whether this or any subexpression passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        self.find(test).is_some()
    }

    /// Replaces the outermost subexpressions for which `replacement` returns something.
    pub fn rewritten(mut self, replacement: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        if let Some(replaced) = replacement(&self)? {
            return Ok(replaced);
        }
        self.args = self.args.into_iter().map(|arg| arg.rewritten(replacement)).collect::<Result<_>>()?;
        Ok(self)
    }

    /// Whether the expression reads a column whose name passes `test`.
    pub fn reads_column(&self, test: &impl Fn(&str) -> bool) -> bool {
        self.contains(&|part| matches!(&part.kind, ExprKind::Column(name) if test(name)))
    }

    pub fn reads_variable(&self, variable: &str) -> bool {
        self.contains(&|part| matches!(&part.kind, ExprKind::Variable(name) if name == variable))
    }

    pub fn reads_row_numbers(&self) -> bool {
        self.contains(&|part| part.kind == ExprKind::RowNumber)
    }

    /// Whether two runs on the same rows can give different values. The current time is a literal, so it does not
    /// count.
    pub fn is_volatile(&self) -> bool {
        self.contains(&|part| matches!(part.kind, ExprKind::Call(function) if function.is_volatile(&part.args)))
    }

    /// The names in the path, if this is just a path such as `a.b.c`.
    pub fn as_path(&self) -> Option<Vec<String>> {
        match &self.kind {
            ExprKind::Column(name) => Some(vec![name.clone()]),
            ExprKind::Field(name) => Some([self.args[0].as_path()?, vec![name.clone()]].concat()),
            _ => None,
        }
    }

    pub fn is_call_of(&self, id: Func) -> bool {
        matches!(self.kind, ExprKind::Call(function) if function.id == id)
    }

    /// Checks that this can be used as a condition, and gives it the type boolean.
    pub fn condition(self) -> Result<Self> {
        if !matches!(self.ty, Type::Boolean | Type::Null) {
            fail!("this must give true or false, not a {}", self.ty.brief());
        }
        Ok(self.widened(&Type::Boolean))
    }

    /// The text, if this is a text literal.
    pub fn literal_text(&self) -> Option<&str> {
        let ExprKind::Literal(value) = &self.kind else { return None };
        value.as_string_view_opt()?.iter().next()?
    }
}
