//! The one registry of functions. An entry holds a function's signature, help, tested example and behaviour.

mod aggregate;
mod arithmetic;
mod cache;
mod cast;
mod coercion;
mod collection;
mod columns_by_name;
mod conversion;
mod datetime;
mod encoding;
mod hash;
mod id;
pub(super) mod kernel;
mod lambdas;
mod logic;
mod maps;
mod marks;
mod regular_expressions;
mod statistics;
mod text;
mod window;

use std::collections::HashMap;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use datafusion::logical_expr::Operator;

pub use arithmetic::MAX_QUOTIENT_SCALE;
pub(super) use cache::{cached, look_up};
pub use cast::{cast_or_null, cast_or_null_counted};
pub use conversion::{applies_pattern, tested_type};
pub use id::Func;
pub use kernel::KernelCall;
pub(super) use maps::entries_at;
pub use marks::stop;
pub(super) use regular_expressions::regex;

use super::eval::lambda::BoundLambda;
pub use super::patterns::date::{Piece as DatePiece, pieces as date_pieces};
use super::syntax::Ast;
use super::{Expr, ExprContext, ExprKind, Scope};
use crate::diagnostics::stats::NullCause;
use crate::diagnostics::{Error, ErrorKind, Result, fail, messages};
use crate::value::Type;

/// A group of related functions, which is a section of the manual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Arithmetic,
    Logic,
    Text,
    Patterns,
    Conversion,
    Encodings,
    Hashes,
    Dates,
    Arrays,
    Maps,
    Lambdas,
    ColumnsByName,
    Marks,
    Caches,
    Aggregates,
    Statistics,
    Windows,
    Internal,
}

impl std::fmt::Display for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Arithmetic => "Arithmetic",
            Self::Logic => "Logic and comparison",
            Self::Text => "Text",
            Self::Patterns => "Patterns",
            Self::Conversion => "Conversion",
            Self::Encodings => "Bytes and encodings",
            Self::Hashes => "Hashes and generated values",
            Self::Dates => "Dates and times",
            Self::Arrays => "Arrays",
            Self::Maps => "Maps",
            Self::Lambdas => "For each element",
            Self::ColumnsByName => "Columns by name",
            Self::Marks => "Marks on rows",
            Self::Caches => "Caches",
            Self::Aggregates => "Aggregates",
            Self::Statistics => "Statistics",
            Self::Windows => "Windows",
            Self::Internal => "Internal",
        })
    }
}

type Entries = fn() -> Vec<Function>;

const FAMILIES: &[(Family, Entries)] = &[
    (Family::Arithmetic, arithmetic::functions),
    (Family::Logic, logic::functions),
    (Family::Text, text::functions),
    (Family::Patterns, regular_expressions::functions),
    (Family::Conversion, conversion::functions),
    (Family::Encodings, encoding::functions),
    (Family::Hashes, hash::functions),
    (Family::Dates, datetime::functions),
    (Family::Arrays, collection::functions),
    (Family::Maps, maps::functions),
    (Family::Lambdas, lambdas::functions),
    (Family::ColumnsByName, columns_by_name::functions),
    (Family::Marks, marks::functions),
    (Family::Caches, cache::functions),
    (Family::Aggregates, aggregate::functions),
    (Family::Statistics, statistics::functions),
    (Family::Windows, window::functions),
];

static REGISTRY: LazyLock<Vec<Function>> = LazyLock::new(|| {
    FAMILIES
        .iter()
        .flat_map(|(family, entries)| entries().into_iter().map(|entry| Function { family: *family, ..entry }))
        .collect()
});

static BY_NAME: LazyLock<HashMap<String, &Function>> =
    LazyLock::new(|| all().iter().map(|function| (function.name.to_lowercase(), function)).collect());

pub fn all() -> &'static [Function] {
    &REGISTRY
}

pub fn find(name: &str) -> Result<&'static Function> {
    let unknown = || Error::unknown(ErrorKind::Flow, "function", name, all().iter().map(|function| function.name));
    BY_NAME.get(&name.to_lowercase()).copied().ok_or_else(unknown)
}

/// The checked call of a function on checked arguments.
pub fn call(id: Func, args: Vec<Expr>) -> Result<Expr> {
    find(id.name())?.bind(args)
}

pub struct Function {
    pub id: Func,
    pub name: &'static str,
    pub family: Family,
    pub help: &'static str,
    /// An expression and its value as JSON. The head of the manual's page says what rows it runs on.
    pub example: (&'static str, &'static str),
    /// Where it may be called, at the least.
    pub context: ExprContext,
    /// Its kernel can take the first argument as a lambda shares it between elements.
    pub(super) reads_shared_arrays: bool,
    /// Why it can give null for arguments that are not null. The run report counts those nulls.
    pub(super) null_cause: Option<NullCause>,
    volatility: Volatility,
    params: &'static [Param],
    required: usize,
    is_variadic: bool,
    typing: Typing,
    pub(super) body: Body,
}

/// Whether a function gives the same values in every run.
#[derive(Clone, Copy)]
enum Volatility {
    Immutable,
    Volatile,
    /// The function is volatile unless it is given a seed, which follows the row number among its arguments.
    VolatileWithoutSeed,
}

/// What an argument may be. A kernel gets it as the type named here.
#[derive(Clone, Copy, PartialEq)]
enum Param {
    Any,
    Boolean,
    Text,
    /// Any whole number, as a long.
    Integer,
    /// Any number, as the nearest double. For functions whose result is an approximation anyway.
    Float,
    /// Any number, as a double that has all its digits.
    Double,
    /// Any number, as a long, a double or a decimal.
    Number,
    /// A date or a timestamp, as a timestamp.
    Timestamp,
    Array,
    /// Anything, as the type that all such arguments have in common.
    CommonType,
    Binary,
    Map,
    /// An expression that is computed for each element.
    Lambda,
}

/// Checks a call that needs more than its arguments' values.
type InScope<Args, Gives> = fn(&'static Function, &Scope, Args) -> Result<Gives>;
pub(super) type LambdaKernel = fn(&KernelCall, &[BoundLambda]) -> Result<ArrayRef>;

enum Typing {
    Returns(Type),
    /// Builds the checked call from arguments that already fit the parameters.
    By(fn(&'static Function, Vec<Expr>) -> Result<Expr>),
    /// May stand for several values, or none.
    Scoped(InScope<Vec<Expr>, Vec<Expr>>),
    /// Checks its own arguments, since some have variables.
    Lambdas(fn(&'static Function, &Scope, &[Ast]) -> Result<Expr>),
}

pub(super) enum Body {
    Lambdas(LambdaKernel),
    Kernel(fn(&KernelCall) -> Result<ArrayRef>),
    /// One of DataFusion's operators, where it means the same.
    Operator(Operator),
    /// Its typing turns it into other functions.
    Rewritten,
}

fn function(id: Func, params: &'static [Param], help: &'static str) -> Function {
    Function {
        id,
        name: id.name(),
        family: Family::Internal,
        help,
        example: ("", ""),
        context: ExprContext::Row,
        reads_shared_arrays: false,
        null_cause: None,
        volatility: Volatility::Immutable,
        params,
        required: params.len(),
        is_variadic: false,
        typing: Typing::Returns(Type::Null),
        body: Body::Rewritten,
    }
}

impl Function {
    fn optional(self, count: usize) -> Self {
        Self { required: self.params.len() - count, ..self }
    }

    fn variadic(self) -> Self {
        Self { is_variadic: true, ..self }
    }

    fn example(self, expression: &'static str, json: &'static str) -> Self {
        Self { example: (expression, json), ..self }
    }

    fn returns(self, ty: Type) -> Self {
        Self { typing: Typing::Returns(ty), ..self }
    }

    fn typing(self, typing: fn(&'static Self, Vec<Expr>) -> Result<Expr>) -> Self {
        Self { typing: Typing::By(typing), ..self }
    }

    fn scoped_typing(self, typing: InScope<Vec<Expr>, Vec<Expr>>) -> Self {
        Self { typing: Typing::Scoped(typing), ..self }
    }

    fn lambdas(self, typing: fn(&'static Self, &Scope, &[Ast]) -> Result<Expr>) -> Self {
        Self { typing: Typing::Lambdas(typing), ..self }
    }

    fn lambda_kernel(self, kernel: LambdaKernel) -> Self {
        Self { body: Body::Lambdas(kernel), ..self }
    }

    fn context(self, context: ExprContext) -> Self {
        Self { context, ..self }
    }

    fn reading_shared_arrays(self) -> Self {
        Self { reads_shared_arrays: true, ..self }
    }

    fn volatility(self, volatility: Volatility) -> Self {
        Self { volatility, ..self }
    }

    /// Whether a call with these checked arguments can give other values in another run.
    pub(super) fn is_volatile(&self, args: &[Expr]) -> bool {
        match self.volatility {
            Volatility::Immutable => false,
            Volatility::Volatile => true,
            Volatility::VolatileWithoutSeed => args.len() < 2,
        }
    }

    fn null_on(self, cause: NullCause) -> Self {
        Self { null_cause: Some(cause), ..self }
    }

    fn kernel(self, kernel: fn(&KernelCall) -> Result<ArrayRef>) -> Self {
        Self { body: Body::Kernel(kernel), ..self }
    }

    fn operator(self, operator: Operator) -> Self {
        Self { body: Body::Operator(operator), ..self }
    }

    fn build(&'static self, args: Vec<Expr>, ty: Type) -> Result<Expr> {
        Ok(Expr::new(ExprKind::Call(self), args, ty))
    }

    /// `substring(string, whole, [whole])`
    pub fn signature(&self) -> String {
        let each = self.params.iter().enumerate().map(|(index, param)| match index < self.required {
            true => param.name().to_owned(),
            false => format!("[{}]", param.name()),
        });
        format!("{}({}{})", self.name, each.collect::<Vec<_>>().join(", "), if self.is_variadic { ", ..." } else { "" })
    }

    pub fn is_allowed_in(&self, context: ExprContext) -> bool {
        self.context == ExprContext::Row
            || self.context == context
            || self.context == ExprContext::Group && context == ExprContext::Window
    }

    /// Checks a call as it is written. It gives several values where an argument such as `columns()` does.
    pub(super) fn check(&'static self, scope: &Scope, written: &[Ast]) -> Result<Vec<Expr>> {
        match self.context {
            _ if self.is_allowed_in(scope.context) => {}
            ExprContext::Window => fail!("{} belongs in a window's columns, and not inside another like it", self.name),
            ExprContext::Derive => {
                fail!("{} makes rows, so it belongs in a derive. A flatten does the same and more", self.name)
            }
            _ => fail!(
                "{} sums up many rows, so it belongs in an aggregate's columns, and not inside another like it",
                self.name
            ),
        }
        if let Typing::Lambdas(typing) = self.typing {
            self.check_count(written.len())?;
            return Ok(vec![typing(self, scope, written)?]);
        }
        // What is computed across rows cannot read the variables of a lambda around it.
        let inner = if self.context == ExprContext::Row {
            *scope
        } else {
            Scope { context: ExprContext::Row, lambdas: &[], ..*scope }
        };
        let (mut args, mut firsts) = (Vec::new(), None);
        for (index, arg) in written.iter().enumerate() {
            match index {
                _ if self.is_variadic && index + 1 >= self.params.len() => args.extend(inner.check_spread(arg)?),
                0 if !matches!(self.params.first(), Some(Param::Array | Param::CommonType))
                    && !self.reads_shared_arrays =>
                {
                    let feeds_pattern = inner.feeds_pattern || conversion::is_given_pattern(self, written.len());
                    firsts = Some(Scope { feeds_pattern, ..inner }.check_spread(arg)?)
                }
                _ => args.push(inner.check(arg)?),
            }
        }
        let calls = firsts.map_or(vec![args.clone()], |firsts| {
            firsts.into_iter().map(|first| [vec![first], args.clone()].concat()).collect()
        });
        let mut checked = Vec::new();
        for mut args in calls {
            if scope.feeds_pattern {
                args = self.with_values_as_text(args)?;
            }
            match self.typing {
                Typing::Scoped(typing) => checked.extend(typing(self, scope, self.fit(args)?)?),
                _ => checked.push(self.bind(args)?),
            }
        }
        Ok(checked)
    }

    /// Lets `trim(price)` prepare the text for a pattern even where the reader took `price` for a number or a date.
    fn with_values_as_text(&self, mut args: Vec<Expr>) -> Result<Vec<Expr>> {
        self.check_count(args.len())?;
        let chooses = matches!(self.id, Func::Coalesce | Func::IifNull | Func::Iif | Func::Case);
        let chooses_text = chooses && args.iter().any(|arg| arg.ty == Type::String);
        for (index, arg) in args.iter_mut().enumerate() {
            if (chooses_text || self.param(index) == Param::Text) && (arg.ty.is_number() || arg.ty.is_datetime()) {
                *arg = arg.clone().widened(&Type::String);
            }
        }
        Ok(args)
    }

    fn check_count(&self, count: usize) -> Result<()> {
        if count < self.required || count > self.params.len() && !self.is_variadic {
            fail!(
                "{} got {}; it is written {}",
                self.name,
                messages::counted(count as u64, "argument"),
                self.signature()
            );
        }
        Ok(())
    }

    /// The arguments as the types that the parameters take.
    fn fit(&self, mut args: Vec<Expr>) -> Result<Vec<Expr>> {
        self.check_count(args.len())?;
        let alike = args.iter_mut().enumerate().filter(|(index, _)| self.param(*index) == Param::CommonType);
        let common = self.common_type(alike.map(|(_, arg)| arg))?;
        args.into_iter().enumerate().map(|(index, arg)| self.coerce(self.param(index), arg, &common)).collect()
    }

    fn param(&self, index: usize) -> Param {
        self.params[index.min(self.params.len() - 1)]
    }

    fn coerce(&self, param: Param, arg: Expr, common: &Type) -> Result<Expr> {
        match param.coerced_type(&arg.ty, common) {
            Some(_) if param == Param::Float => Ok(coercion::nearest_double(arg)),
            Some(ty) => Ok(arg.widened(&ty)),
            None => Err(self.type_mismatch(param.name(), &arg.ty)),
        }
    }

    fn bind(&'static self, args: Vec<Expr>) -> Result<Expr> {
        match &self.typing {
            Typing::Returns(ty) => self.build(self.fit(args)?, ty.clone()),
            Typing::By(typing) => typing(self, self.fit(args)?),
            Typing::Scoped(_) | Typing::Lambdas(_) => unreachable!("{} is called only as it is written", self.name),
        }
    }

    /// The type in which the arguments meet. Written fractions among them are made exact if the others are.
    fn common_type<'a>(&self, args: impl IntoIterator<Item = &'a mut Expr>) -> Result<Type> {
        let mut args: Vec<&mut Expr> = args.into_iter().collect();
        coercion::align(&mut args);
        args.iter().try_fold(Type::Null, |common, arg| {
            common.common(&arg.ty).ok_or_else(|| self.no_common_type(&common, &arg.ty))
        })
    }

    fn type_mismatch(&self, wanted: &str, got: &Type) -> Error {
        let hint = match (wanted, got) {
            (_, Type::Array(_)) => ". Flatten the array first",
            ("string", _) => ". Convert it with toString",
            ("whole", _) => ". Convert it with toLong",
            ("number", Type::String) => ". Convert it with toDouble or toLong",
            ("datetime", Type::String) => ". Convert it with toDate or toTimestamp",
            _ => "",
        };
        Error::new(format!("{} takes a value of type {wanted}, not {}{hint}", self.name, got.brief()))
    }

    fn no_common_type(&self, a: &Type, b: &Type) -> Error {
        let (name, a, b) = (self.name, a.brief(), b.brief());
        Error::new(format!("{name} cannot take {a} with {b}. Convert one with toString, toLong, toDouble or toDate"))
    }
}

impl Param {
    fn name(self) -> &'static str {
        match self {
            Self::Any | Self::CommonType => "any",
            Self::Boolean => "boolean",
            Self::Text => "string",
            Self::Integer => "whole",
            Self::Float | Self::Double | Self::Number => "number",
            Self::Timestamp => "datetime",
            Self::Array => "array",
            Self::Binary => "binary",
            Self::Map => "map",
            Self::Lambda => "expression",
        }
    }

    /// The type that an argument of type `ty` is passed as, if it fits.
    fn coerced_type(self, ty: &Type, common: &Type) -> Option<Type> {
        let (fits, passed) = match self {
            Self::Any | Self::Lambda => (true, ty.clone()),
            Self::Binary => (*ty == Type::Binary, Type::Binary),
            Self::Map if matches!(ty, Type::Map(_)) => (true, ty.clone()),
            Self::Map => (false, Type::Map(Type::Null.into())),
            Self::CommonType => (true, common.clone()),
            Self::Boolean => (*ty == Type::Boolean, Type::Boolean),
            Self::Text => (*ty == Type::String, Type::String),
            Self::Integer => (ty.is_integral(), Type::Long),
            Self::Float | Self::Double => (ty.is_number(), Type::Double),
            Self::Number if ty.is_floating() => (true, Type::Double),
            Self::Number if matches!(ty, Type::Decimal(..)) => (true, ty.clone()),
            Self::Number => (ty.is_integral(), Type::Long),
            Self::Timestamp => (ty.is_datetime(), Type::Timestamp),
            Self::Array if matches!(ty, Type::Array(_)) => (true, ty.clone()),
            Self::Array => (false, Type::array(Type::Null)),
        };
        (fits || *ty == Type::Null).then_some(passed)
    }
}

/// A function that nodes call and users cannot name.
fn internal(id: Func, kernel: fn(&KernelCall) -> Result<ArrayRef>) -> Function {
    function(id, &[], "").kernel(kernel)
}

/// The typing of a function whose result has its first argument's type.
fn typed_as_first(function: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let ty = args[0].ty.clone();
    function.build(args, ty)
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name)
    }
}
