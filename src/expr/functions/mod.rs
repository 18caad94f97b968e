//! The one registry of functions. An entry holds a function's signature, help, tested example and behaviour.

mod aggregate;
mod arithmetic;
mod collection;
mod columns;
mod conversion;
mod date_pattern;
mod datetime;
mod logic;
mod text;

use std::collections::HashMap;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use datafusion::logical_expr::Operator;

pub(super) use collection::entries_at;
pub use columns::Call;
pub(super) use text::regex;

use super::{Expr, Kind};
use crate::error::{Error, Result, fail};
use crate::value::Type;
use crate::words;

/// A family's name and its entries.
type Family = (&'static str, fn() -> Vec<Function>);

const FAMILIES: [Family; 7] = [
    ("Arithmetic", arithmetic::functions),
    ("Logic and comparison", logic::functions),
    ("Text", text::functions),
    ("Conversion", conversion::functions),
    ("Dates and times", datetime::functions),
    ("Arrays", collection::functions),
    ("Aggregates", aggregate::functions),
];

static REGISTRY: LazyLock<Vec<Function>> = LazyLock::new(|| {
    FAMILIES
        .iter()
        .flat_map(|(family, entries)| entries().into_iter().map(|entry| Function { family, ..entry }))
        .collect()
});

static BY_NAME: LazyLock<HashMap<String, &Function>> =
    LazyLock::new(|| all().iter().map(|function| (function.name.to_lowercase(), function)).collect());

pub fn all() -> &'static [Function] {
    &REGISTRY
}

pub fn find(name: &str) -> Result<&'static Function> {
    let unknown = || Error::new(words::unknown("function", name, all().iter().map(|function| function.name)));
    BY_NAME.get(&name.to_lowercase()).copied().ok_or_else(unknown)
}

/// The checked call of a function on checked arguments.
pub fn call(name: &str, args: Vec<Expr>) -> Result<Expr> {
    find(name)?.bind(args)
}

pub struct Function {
    pub name: &'static str,
    pub family: &'static str,
    pub help: &'static str,
    /// An expression and its value as JSON. An aggregate's runs on a column `n` that holds 4, null, 1 and 4.
    pub example: (&'static str, &'static str),
    pub is_aggregate: bool,
    params: &'static [Param],
    required: usize,
    repeats_last: bool,
    typing: Typing,
    pub(super) body: Body,
}

/// What an argument may be. A kernel gets it as the type named here.
#[derive(Clone, Copy, PartialEq)]
enum Param {
    Any,
    Boolean,
    Text,
    /// Any whole number, as a long.
    Whole,
    /// Any number, as a double.
    Real,
    /// Any number, as a long, a double or a decimal.
    Number,
    /// A date or a timestamp, as a timestamp.
    Moment,
    Array,
    /// Anything, as the type that all such arguments have in common.
    Alike,
}

enum Typing {
    Returns(Type),
    /// Builds the checked call from arguments that already fit the parameters.
    By(fn(&'static Function, Vec<Expr>) -> Result<Expr>),
}

pub(super) enum Body {
    Kernel(fn(&Call) -> Result<ArrayRef>),
    /// One of DataFusion's operators, where it means the same.
    Operator(Operator),
    /// Its typing turns it into other functions.
    Rewritten,
}

fn function(name: &'static str, params: &'static [Param], help: &'static str) -> Function {
    Function {
        name,
        family: "",
        help,
        example: ("", ""),
        is_aggregate: false,
        params,
        required: params.len(),
        repeats_last: false,
        typing: Typing::Returns(Type::Null),
        body: Body::Rewritten,
    }
}

impl Function {
    fn optional(self, count: usize) -> Self {
        Self { required: self.params.len() - count, ..self }
    }

    fn repeating(self) -> Self {
        Self { repeats_last: true, ..self }
    }

    fn example(self, expression: &'static str, json: &'static str) -> Self {
        Self { example: (expression, json), ..self }
    }

    fn returns(self, ty: Type) -> Self {
        Self { typing: Typing::Returns(ty), ..self }
    }

    fn typed(self, typing: fn(&'static Self, Vec<Expr>) -> Result<Expr>) -> Self {
        Self { typing: Typing::By(typing), ..self }
    }

    fn kernel(self, kernel: fn(&Call) -> Result<ArrayRef>) -> Self {
        Self { body: Body::Kernel(kernel), ..self }
    }

    fn operator(self, operator: Operator) -> Self {
        Self { body: Body::Operator(operator), ..self }
    }

    fn on(&'static self, args: Vec<Expr>, ty: Type) -> Result<Expr> {
        Ok(Expr::new(Kind::Call(self), args, ty))
    }

    /// `substring(string, whole, [whole])`
    pub fn signature(&self) -> String {
        let each = self.params.iter().enumerate().map(|(place, param)| match place < self.required {
            true => param.name().to_owned(),
            false => format!("[{}]", param.name()),
        });
        format!(
            "{}({}{})",
            self.name,
            each.collect::<Vec<_>>().join(", "),
            if self.repeats_last { ", ..." } else { "" }
        )
    }

    pub(super) fn bind(&'static self, args: Vec<Expr>) -> Result<Expr> {
        if args.len() < self.required || args.len() > self.params.len() && !self.repeats_last {
            fail!(
                "{} got {}; it is written {}",
                self.name,
                words::counted(args.len() as u64, "argument"),
                self.signature()
            );
        }
        let param = |place: usize| self.params[place.min(self.params.len() - 1)];
        let alike = args.iter().enumerate().filter(|(place, _)| param(*place) == Param::Alike).map(|(_, arg)| arg);
        let common = self.common_type(alike)?;
        let fitted = args.into_iter().enumerate().map(|(place, arg)| match param(place).widens(&arg.ty, &common) {
            Some(ty) => Ok(arg.widened(&ty)),
            None => Err(self.misfit(param(place).name(), &arg.ty)),
        });
        let args = fitted.collect::<Result<_>>()?;
        match &self.typing {
            Typing::Returns(ty) => self.on(args, ty.clone()),
            Typing::By(typing) => typing(self, args),
        }
    }

    fn common_type<'a>(&self, mut args: impl Iterator<Item = &'a Expr>) -> Result<Type> {
        args.try_fold(Type::Null, |common, arg| common.common(&arg.ty).ok_or_else(|| self.clash(&common, &arg.ty)))
    }

    fn misfit(&self, wanted: &str, got: &Type) -> Error {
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

    fn clash(&self, a: &Type, b: &Type) -> Error {
        let (name, a, b) = (self.name, a.brief(), b.brief());
        Error::new(format!("{name} cannot take {a} with {b}. Convert one with toString, toLong, toDouble or toDate"))
    }
}

impl Param {
    fn name(self) -> &'static str {
        match self {
            Self::Any | Self::Alike => "any",
            Self::Boolean => "boolean",
            Self::Text => "string",
            Self::Whole => "whole",
            Self::Real | Self::Number => "number",
            Self::Moment => "datetime",
            Self::Array => "array",
        }
    }

    /// The type that an argument of type `ty` is passed as, if it fits.
    fn widens(self, ty: &Type, common: &Type) -> Option<Type> {
        let (fits, passed) = match self {
            Self::Any => (true, ty.clone()),
            Self::Alike => (true, common.clone()),
            Self::Boolean => (*ty == Type::Boolean, Type::Boolean),
            Self::Text => (*ty == Type::String, Type::String),
            Self::Whole => (ty.is_integral(), Type::Long),
            Self::Real => (ty.is_number(), Type::Double),
            Self::Number if ty.is_floating() => (true, Type::Double),
            Self::Number if matches!(ty, Type::Decimal(..)) => (true, ty.clone()),
            Self::Number => (ty.is_integral(), Type::Long),
            Self::Moment => (ty.is_datetime(), Type::Timestamp),
            Self::Array if matches!(ty, Type::Array(_)) => (true, ty.clone()),
            Self::Array => (false, Type::array(Type::Null)),
        };
        (fits || *ty == Type::Null).then_some(passed)
    }
}

/// The typing of a function whose result has its first argument's type.
fn like_first(function: &'static Function, args: Vec<Expr>) -> Result<Expr> {
    let ty = args[0].ty.clone();
    function.on(args, ty)
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name)
    }
}
