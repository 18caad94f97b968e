//! Resolves the names in an expression and gives every part its type.

use arrow::array::{ArrayRef, Decimal128Array, Float32Array, Float64Array, Int32Array};
use indexmap::IndexMap;

use super::syntax::{Ast, Form};
use super::{Expr, Kind, functions, parser};
use crate::error::{Error, Result, fail};
use crate::value::number::Number;
use crate::value::{Fields, MAX_PRECISION, Type};
use crate::words;

/// Each parameter's type and, where it has one, its value as an array of one.
pub type Parameters = IndexMap<String, (Type, Option<ArrayRef>)>;

/// What an expression may name.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub columns: &'a Fields,
    pub parameters: &'a Parameters,
    pub allows_aggregates: bool,
    /// The node that the columns come from.
    pub stream: &'a str,
    pub(super) rule: Option<&'a RuleBindings>,
}

/// What the words of a rule stand for, for one column.
pub(super) struct RuleBindings {
    pub matched: Expr,
    pub captures: Vec<String>,
    /// `name`, `type` and their kin. In a rule's values these words are ordinary columns, so there are none.
    pub facts: Vec<(&'static str, Expr)>,
}

impl<'a> Scope<'a> {
    pub fn new(columns: &'a Fields, parameters: &'a Parameters) -> Self {
        Self { columns, parameters, allows_aggregates: false, stream: "", rule: None }
    }

    pub fn expression(&self, text: &str) -> Result<Expr> {
        self.check(&parser::expression(text)?).map_err(|error| error.in_line(text))
    }

    pub fn check(&self, ast: &Ast) -> Result<Expr> {
        self.check_form(ast).map_err(|error| error.at(&ast.span))
    }

    fn check_form(&self, ast: &Ast) -> Result<Expr> {
        match &ast.form {
            Form::Number(digits) => number(digits),
            Form::Text(text) => Ok(Expr::text(text)),
            Form::Interpolated(parts) => {
                let texts = parts.iter().map(|part| Ok(self.check(part)?.widened(&Type::String)));
                functions::call("concat", texts.collect::<Result<_>>()?)
            }
            Form::Name(name) => self.path(&[name]),
            Form::Field(parent, name) => match ast.as_path() {
                Some(path) => self.path(&path),
                None => field(self.check(parent)?, name),
            },
            Form::Parameter(name) => self.parameter(name),
            Form::Matched => Ok(self.rule_bindings()?.matched.clone()),
            Form::Capture(number) => match self.rule_bindings()?.captures.get(*number) {
                Some(text) => Ok(Expr::text(text)),
                None => fail!("the rule's pattern has no group {number}"),
            },
            Form::Call(name, args) => self.call(name, args),
            Form::Struct(fields) => {
                let mut checked: Vec<(String, Expr)> = Vec::new();
                for (name, value) in fields {
                    let name = words::unused_name(name, |name| checked.iter().any(|(taken, _)| taken == name));
                    checked.push((name, self.check(value)?));
                }
                Ok(Expr::structure(checked))
            }
        }
    }

    fn rule_bindings(&self) -> Result<&RuleBindings> {
        self.rule.ok_or_else(|| Error::new("this has a meaning only inside each(...)"))
    }

    pub fn parameter(&self, name: &str) -> Result<Expr> {
        match self.parameters.get(name) {
            Some((ty, Some(value))) => Ok(Expr::new(Kind::Parameter(name.into(), value.clone()), vec![], ty.clone())),
            Some((_, None)) => Err(Error::unfinished(format!(
                "the parameter \"{name}\" has no value; give it a default or --param {name}=…"
            ))),
            None => Err(Error::new(words::unknown("parameter", name, self.parameters.keys().map(String::as_str)))),
        }
    }

    fn call(&self, name: &str, args: &[Ast]) -> Result<Expr> {
        let function = functions::find(name)?;
        if function.is_aggregate && !self.allows_aggregates {
            fail!(
                "{} sums up many rows, so it belongs in an aggregate's columns, and not inside another like it",
                function.name
            );
        }
        let inner = Self { allows_aggregates: self.allows_aggregates && !function.is_aggregate, ..*self };
        function.bind(args.iter().map(|arg| inner.check(arg)).collect::<Result<_>>()?)
    }

    pub fn path(&self, path: &[impl AsRef<str>]) -> Result<Expr> {
        let (column, rest) = self.column(path)?;
        rest.iter().try_fold(column, |parent, name| field(parent, name.as_ref()))
    }

    /// The column that `path` starts with, and the segments left over.
    /// Flatten makes names such as `customer.city`, so several segments may be one column.
    pub fn column<'p, S: AsRef<str>>(&self, path: &'p [S]) -> Result<(Expr, &'p [S])> {
        let joined = |length: usize| path[..length].iter().map(S::as_ref).collect::<Vec<_>>().join(".");
        let facts = self.rule.map_or(&[][..], |rule| &rule.facts);
        if let Some((_, fact)) = facts.iter().find(|(word, _)| *word == path[0].as_ref()) {
            return Ok((fact.clone(), &path[1..]));
        }
        for length in 1..=path.len() {
            if let Some((name, ty)) = self.columns.find(&joined(length))? {
                return Ok((Expr::column(name, ty), &path[length..]));
            }
        }
        if self.columns.open {
            return Ok((Expr::column(path[0].as_ref(), &Type::Null), &path[1..]));
        }
        let is_spread = self.columns.names().any(|name| name.starts_with(&format!("{}.", joined(1))));
        let wanted = joined(if is_spread { path.len() } else { 1 });
        match nested_path(self.columns, &wanted) {
            Some(nested) => fail!("no column \"{wanted}\". Did you mean \"{nested}\"?"),
            None => Err(Error::new(words::unknown("column", &wanted, self.columns.names()))),
        }
    }
}

/// The path of a field with this name somewhere below the columns.
fn nested_path(fields: &Fields, wanted: &str) -> Option<String> {
    fields.iter().find_map(|(name, ty)| match ty.innermost() {
        _ if name == wanted => Some(name.to_owned()),
        Type::Struct(inner) => Some(format!("{name}.{}", nested_path(inner, wanted)?)),
        _ => None,
    })
}

pub(super) fn field(parent: Expr, name: &str) -> Result<Expr> {
    let (name, inner) = match parent.ty.innermost() {
        Type::Struct(fields) => match fields.find(name)? {
            Some((name, ty)) => (name.to_owned(), ty.clone()),
            None if fields.open => (name.to_owned(), Type::Null),
            None => return Err(Error::new(words::unknown("field", name, fields.names()))),
        },
        Type::Map(value) => (name.to_owned(), (**value).clone()),
        Type::Null => (name.to_owned(), Type::Null),
        Type::String => fail!("this is text, so it has no field \"{name}\". A Parse node turns text into fields"),
        other => fail!("this is a {}, so it has no field \"{name}\"", other.brief()),
    };
    let ty = inside_arrays(&parent.ty, inner);
    Ok(parent.field(&name, ty))
}

fn inside_arrays(outer: &Type, inner: Type) -> Type {
    if let Type::Array(element) = outer { Type::array(inside_arrays(element, inner)) } else { inner }
}

/// The narrowest of integer, long, double and decimal that keeps every digit, unless a suffix says otherwise.
fn number(written: &str) -> Result<Expr> {
    let invalid = || Error::new(format!("{written} is not a number. A name that starts with a digit goes in braces"));
    let whole = |value: i64| match i32::try_from(value) {
        Ok(small) if !written.ends_with(['l', 'L']) => Expr::literal(Int32Array::from(vec![small]), Type::Integer),
        _ => Expr::long(value),
    };
    let digits = written.strip_suffix(['l', 'L']).unwrap_or(written);
    if let Some((sign @ ("" | "-"), hex)) = digits.split_once("0x") {
        return i64::from_str_radix(&format!("{sign}{hex}"), 16).map(whole).map_err(|_| invalid());
    }
    if let Ok(value) = digits.parse() {
        return Ok(whole(value));
    }
    if let Some(float) = written.strip_suffix(['f', 'F']) {
        return Ok(Expr::literal(Float32Array::from(vec![float.parse::<f32>().map_err(|_| invalid())?]), Type::Float));
    }
    let number = Number::parse(written).ok_or_else(invalid)?;
    if (number.has_point || number.has_exponent) && number.survives_double(written) {
        return Ok(Expr::literal(
            Float64Array::from(vec![written.parse::<f64>().map_err(|_| invalid())?]),
            Type::Double,
        ));
    }
    let scale = number.scale.min(MAX_PRECISION.into()) as u8;
    let Some(value) = number.to_decimal(MAX_PRECISION, scale) else {
        fail!("{written} has more than {MAX_PRECISION} digits");
    };
    let ty = Type::Decimal(MAX_PRECISION, scale);
    Ok(Expr::literal(Decimal128Array::from(vec![value]).with_data_type(ty.to_arrow()), ty))
}
