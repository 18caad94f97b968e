//! The checked form of an expression: every name resolved and every part typed. It knows no engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, NullArray, StringViewArray};

use super::functions::{Func, Function};
use crate::diagnostics::{Result, fail};
use crate::value::Type;

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Vec<Expr>,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// An array of one value.
    Literal(ArrayRef),
    Parameter(Arc<ParameterValue>),
    Column(String),
    /// A field of the argument. Through an array it gives an array.
    Field(String),
    /// The arguments under these names.
    Struct(Vec<String>),
    /// The argument as the wider type `ty`. It is an error if that would change its digits.
    Widen,
    /// Pairs of condition and value, then the fallback. Only the value chosen is computed.
    Case,
    Call(&'static Function),
    /// One value from a group's rows.
    Aggregate(AggregateFunction),
    /// A value that follows from the row's place in its window.
    Ranking(RankingFunction),
    /// The argument, computed for each element with these variables set.
    Lambda(Vec<(String, Type)>),
    Variable(String),
    /// The row's number, from 1.
    RowNumber,
    /// Rows of the cache with this number: those with the arguments as their keys, or all.
    Cached {
        cache: usize,
        first_only: bool,
    },
}

/// A parameter's value.
pub struct ParameterValue {
    pub name: String,
    /// An array of one.
    pub value: ArrayRef,
    is_inlined: AtomicBool,
}

impl ParameterValue {
    pub fn new(name: &str, value: ArrayRef) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), value, is_inlined: false.into() })
    }

    /// Whether the plan was made with this value, so that it would not be the same with another.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RankingFunction {
    RowNumber,
    Rank,
    DenseRank,
    CumeDist,
    Tile(usize),
    /// The argument's value so many rows later.
    Shift(i64),
    /// An aggregate of the rows from the partition's start to this one, whatever the window's frame is.
    Running(AggregateFunction),
}

/// What every aggregate function is made of. All but `First` and `Last` skip nulls.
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
    /// The power to which values are raised before they are added up. `None` where nothing is added.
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

    /// `ty` is the type of the result, with the levels of any arrays passed through.
    pub fn field(self, name: &str, ty: Type) -> Self {
        Self::new(ExprKind::Field(name.into()), vec![self], ty)
    }

    pub fn structure(fields: Vec<(String, Self)>) -> Self {
        let ty = Type::Struct(fields.iter().map(|(name, value)| (name.clone(), value.ty.clone())).collect());
        let (names, values) = fields.into_iter().unzip();
        Self::new(ExprKind::Struct(names), values, ty)
    }

    /// Each field of a struct.
    pub fn fields(&self) -> Vec<(String, Self)> {
        let Type::Struct(fields) = &self.ty else { return vec![] };
        fields.iter().map(|(name, ty)| (name.to_owned(), self.clone().field(name, ty.clone()))).collect()
    }

    pub fn widened(self, ty: &Type) -> Self {
        if self.ty == *ty { self } else { Self::new(ExprKind::Widen, vec![self], ty.clone()) }
    }

    /// The first part, outermost first, that passes `test`.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.args.iter().find_map(|arg| arg.find(test)) }
    }

    /// Replaces the outermost parts for which `replacement` gives something.
    pub fn rewritten(mut self, replacement: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        if let Some(replaced) = replacement(&self)? {
            return Ok(replaced);
        }
        self.args = self.args.into_iter().map(|arg| arg.rewritten(replacement)).collect::<Result<_>>()?;
        Ok(self)
    }

    pub fn reads_column(&self, test: &impl Fn(&str) -> bool) -> bool {
        self.find(&|part| matches!(&part.kind, ExprKind::Column(name) if test(name))).is_some()
    }

    pub fn reads_row_numbers(&self) -> bool {
        self.find(&|part| part.kind == ExprKind::RowNumber).is_some()
    }

    /// Whether two runs on the same rows can give different values. The current time is a literal, so it does not count.
    pub fn is_volatile(&self) -> bool {
        self.find(&|part| matches!(part.kind, ExprKind::Call(function) if function.is_volatile(&part.args))).is_some()
    }

    /// The names of `a.b.c`, if this is nothing more.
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

    /// As a condition, which null does not meet.
    pub fn condition(self) -> Result<Self> {
        if !matches!(self.ty, Type::Boolean | Type::Null) {
            fail!("this must give true or false, not a {}", self.ty.brief());
        }
        Ok(self.widened(&Type::Boolean))
    }

    /// The text, if this is one written out.
    pub fn literal_text(&self) -> Option<&str> {
        if let ExprKind::Literal(value) = &self.kind { value.as_string_view_opt()?.iter().next()? } else { None }
    }
}
