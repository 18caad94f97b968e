//! Binds a call: checks its arguments against the function's signature, coerces them and applies the typing rule.

use super::definition::CallTyping;
use super::signature::{FLATTEN_HINT, Param};
use super::{Func, Function, coercion, conversion};
use crate::diagnostics::{Error, Result, messages};
use crate::expr::syntax::Ast;
use crate::expr::{Expr, ExprContext, Scope};
use crate::value::Type;

impl Function {
    /// Checks a call as it is written. It gives several values where the first argument does, as in `trim(columns())`.
    pub(in crate::expr) fn check(&'static self, scope: &Scope, written: &[Ast]) -> Result<Vec<Expr>> {
        self.check_context(scope.context)?;
        if let CallTyping::Lambdas(rule) = self.typing {
            self.check_count(written.len())?;
            return Ok(vec![rule(self, scope, written)?]);
        }
        let mut checked = Vec::new();
        for mut args in self.check_arguments(scope, written)? {
            if scope.feeds_pattern {
                args = self.with_values_as_text(args)?;
            }
            match self.typing {
                CallTyping::Scoped(rule) => checked.extend(rule(self, scope, self.coerce_all(args)?)?),
                _ => checked.push(self.bind(args)?),
            }
        }
        Ok(checked)
    }

    /// Binds a call whose arguments are already checked.
    pub(super) fn bind(&'static self, args: Vec<Expr>) -> Result<Expr> {
        match &self.typing {
            CallTyping::Returns(ty) => self.build(self.coerce_all(args)?, ty.clone()),
            CallTyping::Rule(rule) => rule(self, self.coerce_all(args)?),
            CallTyping::Scoped(_) | CallTyping::Lambdas(_) => {
                Err(Error::internal(format!("{} was called without a scope", self.name)))
            }
        }
    }

    fn check_context(&self, context: ExprContext) -> Result<()> {
        if self.is_allowed_in(context) {
            return Ok(());
        }
        let name = self.name;
        Err(match self.context {
            ExprContext::Window => Error::new(format!(
                "{name} belongs in a window's columns, and not inside another window or aggregate function"
            )),
            ExprContext::Derive => Error::new(format!("{name} makes rows, so it belongs in a derive"))
                .with_hint("A flatten does the same and more"),
            ExprContext::Group | ExprContext::Row => Error::new(format!(
                "{name} combines many rows, so it belongs in an aggregate's columns, and not inside another aggregate function"
            )),
        })
    }

    /// Checks the written arguments, and returns the arguments of each call that they stand for.
    ///
    /// An argument such as `columns()` expands to several values. In a repeated parameter they become several
    /// arguments, and in the first parameter several calls. Anywhere else they become an array.
    fn check_arguments(&self, scope: &Scope, written: &[Ast]) -> Result<Vec<Vec<Expr>>> {
        let mut scope = *scope;
        if self.context != ExprContext::Row {
            // The arguments of an aggregate are per row, and cannot read the variables of a lambda around the call.
            scope.context = ExprContext::Row;
            scope.lambdas = &[];
        }
        let takes_array =
            matches!(self.signature.params.first(), Some(Param::Array | Param::CommonType)) || self.reads_shared_arrays;
        let mut first_values = None;
        let mut args = Vec::new();
        for (index, arg) in written.iter().enumerate() {
            if self.signature.is_repeated(index) {
                args.extend(scope.check_expanded(arg)?);
            } else if index == 0 && !takes_array {
                let feeds_pattern = scope.feeds_pattern || conversion::is_given_pattern(self, written.len());
                first_values = Some(Scope { feeds_pattern, ..scope }.check_expanded(arg)?);
            } else {
                args.push(scope.check(arg)?);
            }
        }
        Ok(match first_values {
            Some(values) => values.into_iter().map(|first| [vec![first], args.clone()].concat()).collect(),
            None => vec![args],
        })
    }

    /// Converts numbers and dates to text where the function takes text. That lets `trim(price)` prepare the input of a
    /// pattern even where the reader inferred that `price` is a number.
    fn with_values_as_text(&self, mut args: Vec<Expr>) -> Result<Vec<Expr>> {
        self.check_count(args.len())?;
        let is_choice = matches!(self.id, Func::Coalesce | Func::IifNull | Func::Iif | Func::Case);
        let chooses_text = is_choice && args.iter().any(|arg| arg.ty == Type::String);
        for (index, arg) in args.iter_mut().enumerate() {
            let takes_text = chooses_text || self.signature.param(index) == Param::Text;
            if takes_text && (arg.ty.is_number() || arg.ty.is_datetime()) {
                *arg = arg.clone().widened(&Type::String);
            }
        }
        Ok(args)
    }

    fn check_count(&self, count: usize) -> Result<()> {
        if self.signature.accepts_count(count) {
            return Ok(());
        }
        let message = format!("{} got {}", self.name, messages::counted(count as u64, "argument"));
        Err(Error::new(message).with_hint(format!("it is written {}", self.signature())))
    }

    /// Coerces each argument to the type of its parameter.
    fn coerce_all(&self, mut args: Vec<Expr>) -> Result<Vec<Expr>> {
        self.check_count(args.len())?;
        let param = |index| self.signature.param(index);
        let unified = args.iter_mut().enumerate().filter(|(index, _)| param(*index) == Param::CommonType);
        let common = self.common_type(unified.map(|(_, arg)| arg))?;
        args.into_iter().enumerate().map(|(index, arg)| self.coerce(param(index), arg, &common)).collect()
    }

    pub(super) fn coerce(&self, param: Param, arg: Expr, common: &Type) -> Result<Expr> {
        let ty = param.coerced_type(&arg.ty, common).ok_or_else(|| self.type_mismatch(param, &arg.ty))?;
        Ok(if param == Param::Float { coercion::nearest_double(arg) } else { arg.widened(&ty) })
    }

    /// The type that holds all the arguments. Fractional literals among them become decimals if the others are exact.
    pub(super) fn common_type<'a>(&self, args: impl IntoIterator<Item = &'a mut Expr>) -> Result<Type> {
        let mut args: Vec<&mut Expr> = args.into_iter().collect();
        coercion::align(&mut args);
        let mut common = Type::Null;
        for arg in args {
            common = common.common(&arg.ty).ok_or_else(|| self.no_common_type(&common, &arg.ty))?;
        }
        Ok(common)
    }

    /// The error for an argument of type `actual` where `expected` is needed.
    pub(super) fn type_mismatch(&self, expected: Param, actual: &Type) -> Error {
        self.wrong_type(expected.name(), actual, expected.hint(actual))
    }

    /// As [`Self::type_mismatch`], where no single [`Param`] describes the accepted types.
    pub(super) fn unsupported_type(&self, expected: &str, actual: &Type) -> Error {
        self.wrong_type(expected, actual, matches!(actual, Type::Array(_)).then_some(FLATTEN_HINT))
    }

    fn wrong_type(&self, expected: &str, actual: &Type, hint: Option<&str>) -> Error {
        Error::new(format!("{} takes a value of type {expected}, not {}", self.name, actual.brief()))
            .with_optional_hint(hint)
    }

    pub(super) fn no_common_type(&self, a: &Type, b: &Type) -> Error {
        Error::new(format!("{} cannot take {} with {}", self.name, a.brief(), b.brief()))
            .with_hint("Convert one with toString, toLong, toDouble or toDate")
    }
}
