//! Resolves the names in an expression and gives every part its type.

pub mod lineage;
pub mod mapping;

use arrow::array::{Decimal128Array, Float32Array, Float64Array, Int32Array};
use indexmap::IndexMap;

use super::syntax::{Ast, AstKind, parser};
use super::{Expr, ExprKind, HiddenColumn, Lineage, ParameterValue, functions};
use crate::diagnostics::{Error, ErrorKind, Result, fail, messages};
use crate::expr::functions::Func;
use crate::value::number::Number;
use crate::value::{Fields, MAX_PRECISION, Type};
use lineage::NoLineage;

/// Each parameter's type and, where it has one, its value.
pub type Parameters = IndexMap<String, (Type, Option<std::sync::Arc<ParameterValue>>)>;

/// What an expression may name.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub columns: &'a Fields,
    pub parameters: &'a Parameters,
    pub context: ExprContext,
    /// The node that the expression belongs to.
    pub node: &'a str,
    pub lineage: &'a dyn Lineage,
    pub(super) rule: Option<&'a RuleBindings>,
    /// The variables of the enclosing lambdas, outermost first.
    pub(super) lambdas: &'a [Vec<(&'static str, Expr)>],
    /// Inside the text of an `expr(...)`, which may not hold another.
    pub(super) is_quoted: bool,
    /// Inside the value that a conversion reads with a pattern.
    pub(super) feeds_pattern: bool,
}

/// Where an expression stands, which decides the functions that it may call.
#[derive(Clone, Copy, PartialEq)]
pub enum ExprContext {
    Row,
    Derive,
    Group,
    Window,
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
        Self {
            columns,
            parameters,
            context: ExprContext::Row,
            node: "",
            lineage: &NoLineage,
            rule: None,
            lambdas: &[],
            is_quoted: false,
            feeds_pattern: false,
        }
    }

    pub fn expression(&self, text: &str) -> Result<Expr> {
        self.check(&parser::expression(text)?).map_err(|error| error.in_line(text))
    }

    pub fn check(&self, ast: &Ast) -> Result<Expr> {
        match <[Expr; 1]>::try_from(self.check_spread(ast)?) {
            Ok([only]) => Ok(only),
            Err(several) => functions::call(Func::Array, several).map_err(|error| error.at(&ast.span)),
        }
    }

    /// `columns()` and its kin stand for several values, and so does a function of them.
    pub(super) fn check_spread(&self, ast: &Ast) -> Result<Vec<Expr>> {
        let spread = match &ast.kind {
            AstKind::Call(name, args) => functions::find(name).and_then(|function| function.check(self, args)),
            AstKind::Typed(value, ty) => self
                .check_spread(value)?
                .into_iter()
                .map(|value| functions::cast_or_null_counted(value, ty, &[]))
                .collect(),
            _ => self.check_single(ast).map(|only| vec![only]),
        };
        spread.map_err(|error| error.at(&ast.span))
    }

    fn check_single(&self, ast: &Ast) -> Result<Expr> {
        match &ast.kind {
            AstKind::Number(digits) => number(digits),
            AstKind::Text(text) => Ok(Expr::text(text)),
            AstKind::Interpolated(parts) => {
                let texts = parts.iter().map(|part| Ok(self.check(part)?.widened(&Type::String)));
                functions::call(Func::Concat, texts.collect::<Result<_>>()?)
            }
            AstKind::Name(name) => self.path(&[name]),
            AstKind::Field(parent, name) => match ast.as_path() {
                Some(path) => self.path(&path),
                None => field(self.check(parent)?, name),
            },
            AstKind::Parameter(name) => self.parameter(name),
            AstKind::Matched => Ok(self.rule_bindings()?.matched.clone()),
            AstKind::Capture(number) => match self.rule_bindings()?.captures.get(*number) {
                Some(text) => Ok(Expr::text(text)),
                None => fail!("the rule's pattern has no group {number}"),
            },
            AstKind::Qualified { stream, column } => match self.in_stream(stream, column)? {
                Some(found) => Ok(found),
                None if self.columns.open => Ok(Expr::null()),
                None => {
                    let there = self.columns_of(stream)?;
                    fail!("{stream} gives {}", messages::unknown("column", column, there.iter().map(|(name, _)| *name)))
                }
            },
            AstKind::Local(name) => {
                let local = self.lineage.hidden(&HiddenColumn::Local { node: self.node, name }.name());
                local.ok_or_else(|| {
                    Error::new(format!("no local \"{name}\". In a derive, a line above defines it: {name} := …"))
                })
            }
            AstKind::Variable(name) => self.variable(name),
            AstKind::Cached { cache, function, args } => {
                let keys = args.iter().map(|arg| self.check(arg)).collect::<Result<_>>()?;
                functions::cached(&self.lineage.cache(cache)?, function, keys)
            }
            AstKind::Call(..) | AstKind::Typed(..) => self.check(ast),
            AstKind::Struct(fields) => {
                let mut checked: Vec<(String, Expr)> = Vec::new();
                for (name, value) in fields {
                    let name = messages::unused_name(name, |name| checked.iter().any(|(taken, _)| taken == name));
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
            Some((ty, Some(value))) => Ok(Expr::new(ExprKind::Parameter(value.clone()), vec![], ty.clone())),
            Some((Type::Null, None)) => Err(Error::invalid(format!(
                "the parameter \"{name}\" has no value here. A secret is only for a connection"
            ))),
            Some((_, None)) => Err(Error::unfinished(format!(
                "the parameter \"{name}\" has no value; give it a default or --param {name}=…"
            ))),
            None => Err(Error::unknown(ErrorKind::Flow, "parameter", name, self.parameters.keys().map(String::as_str))),
        }
    }

    /// `#item` is the innermost; `#item_1` is that of the outermost lambda, `#item_2` of the next.
    fn variable(&self, written: &str) -> Result<Expr> {
        let bound = |lambda: &Vec<(&str, Expr)>, name: &str| {
            Some(lambda.iter().find(|it| it.0.eq_ignore_ascii_case(name))?.1.clone())
        };
        let numbered = || {
            let name = written.trim_end_matches(|c: char| c.is_ascii_digit());
            bound(
                self.lambdas.get(written[name.len()..].parse::<usize>().ok()?.checked_sub(1)?)?,
                name.trim_end_matches('_'),
            )
        };
        match self.lambdas.iter().rev().find_map(|lambda| bound(lambda, written)).or_else(numbered) {
            Some(variable) => Ok(variable),
            None if self.lambdas.is_empty() => fail!("#{written} has a meaning only inside map, filter and their kin"),
            None => {
                Err(Error::unknown(ErrorKind::Flow, "variable", written, self.lambdas.iter().flatten().map(|it| it.0)))
            }
        }
    }

    /// Checks an argument that is computed for each element.
    pub(super) fn lambda(&self, body: &Ast, variables: &[(&'static str, Type)]) -> Result<Expr> {
        let unique: Vec<_> =
            variables.iter().map(|(name, ty)| (format!("#{name} {}", self.lambdas.len()), ty.clone())).collect();
        let bound = variables
            .iter()
            .zip(&unique)
            .map(|(it, (name, ty))| (it.0, Expr::new(ExprKind::Variable(name.clone()), vec![], ty.clone())));
        let lambdas = [self.lambdas, &[bound.collect()]].concat();
        let body = Scope { lambdas: &lambdas, ..*self }.check(body)?;
        let ty = body.ty.clone();
        Ok(Expr::new(ExprKind::Lambda(unique), vec![body], ty))
    }

    /// The columns that came from a node unchanged, each under its name there. Of two that did, the nearer counts.
    pub(super) fn columns_of(&self, stream: &str) -> Result<Vec<(&'a str, Expr)>> {
        let streams = self.lineage.streams();
        let found = streams
            .iter()
            .find(|it| **it == stream)
            .or_else(|| streams.iter().find(|it| it.eq_ignore_ascii_case(stream)));
        let stream =
            *found.ok_or_else(|| Error::unknown(ErrorKind::Flow, "earlier node", stream, streams.iter().copied()))?;
        let from_there = |(name, ty): (&str, &Type)| {
            let trail = self.lineage.column_lineage(name);
            let distance = trail.iter().position(|(node, _)| *node == stream)?;
            Some((distance, trail[distance].1, Expr::column(name, ty)))
        };
        let all: Vec<_> = self.columns.iter().filter_map(from_there).collect();
        let mut nearest = IndexMap::new();
        for (distance, name, column) in all {
            let known = nearest.entry(name).or_insert((distance, column.clone()));
            if distance < known.0 {
                *known = (distance, column);
            }
        }
        Ok(nearest.into_iter().map(|(name, (_, column))| (name, column)).collect())
    }

    pub(super) fn in_stream(&self, stream: &str, column: &str) -> Result<Option<Expr>> {
        let there = self.columns_of(stream)?;
        let names: Fields = there.iter().map(|(name, value)| ((*name).to_owned(), value.ty.clone())).collect();
        let found = names.find(column)?.map(|(name, _)| name);
        Ok(there.into_iter().find(|(name, _)| Some(*name) == found).map(|(_, value)| value))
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
            None => Err(Error::unknown(ErrorKind::Flow, "column", &wanted, self.columns.names())),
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
            None => return Err(Error::unknown(ErrorKind::Flow, "field", name, fields.names())),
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
        let value = float.parse::<f32>().map_err(|_| invalid())?;
        if value.is_infinite() {
            fail!("overflow: {written} is too large for a float");
        }
        return Ok(Expr::literal(Float32Array::from(vec![value]), Type::Float));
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
