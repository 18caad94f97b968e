//! Checked expressions as PySpark columns.

use std::collections::HashMap;

use super::python::{self, flag, kind, text};
use super::{conversions, functions};
use crate::diagnostics::Result;
use crate::expr::HiddenColumn;
use crate::expr::{AggregateFunction, Expr, ExprKind};
use crate::value::Type;
use crate::value::print::Printer;

#[derive(Default)]
pub struct Lowering {
    /// The variable of each cache, by its number.
    pub caches: HashMap<usize, String>,
    /// The timestamp that stands for the start of the run.
    pub started: i64,
}

/// A lambda's variable. None of a node's starts with an underscore.
fn variable(name: &str) -> String {
    format!("_{}", name.trim_start_matches('#').replace(' ', "_"))
}

/// Applies `change` to each element of an array, or to each value of a map.
pub fn each(of: &str, ty: &Type, change: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let (changed, is_map) = (change("_each")?, matches!(ty, Type::Map(_)));
    Ok(match changed == "_each" {
        true => of.to_owned(),
        false if is_map => format!("F.transform_values({of}, lambda _, _each: {changed})"),
        false => format!("F.transform({of}, lambda _each: {changed})"),
    })
}

pub fn field(of: &str, name: &str) -> String {
    format!("{of}[{}]", text(name))
}

pub fn at_path(path: &[String]) -> String {
    path[1..].iter().fold(python::column(&path[0]), |of, name| field(&of, name))
}

fn structure(fields: impl IntoIterator<Item = (String, String)>) -> String {
    let fields: Vec<String> =
        fields.into_iter().map(|(name, value)| format!("{value}.alias({})", text(&name))).collect();
    format!("F.struct({})", fields.join(", "))
}

/// A struct of these fields, which is null where `of` is.
pub fn rebuilt(of: &str, fields: Vec<(String, String)>) -> String {
    format!("known({of}, {})", structure(fields))
}

/// As [`rebuilt`], or `of` itself where these are just its fields.
pub fn rebuilt_if_changed(of: &str, fields: Vec<(String, String)>) -> String {
    if fields.iter().all(|(name, value)| *value == field(of, name)) { of.to_owned() } else { rebuilt(of, fields) }
}

fn field_through(of: &str, ty: &Type, name: &str) -> Result<String> {
    match ty {
        Type::Array(element) if matches!(&**element, Type::Struct(fields) if fields.get(name).is_some()) => {
            Ok(field(of, name))
        }
        Type::Array(element) => each(of, ty, |inner| field_through(inner, element, name)),
        Type::Struct(fields) if fields.get(name).is_some() => Ok(field(of, name)),
        Type::Map(_) => Ok(format!("F.try_element_at({of}, F.lit({}))", text(name))),
        _ => Ok("null(\"string\")".into()),
    }
}

impl Lowering {
    pub fn all(&self, exprs: &[Expr]) -> Result<Vec<String>> {
        exprs.iter().map(|expr| self.column(expr)).collect()
    }

    pub fn column(&self, expr: &Expr) -> Result<String> {
        let first = || self.column(&expr.args[0]);
        Ok(match &expr.kind {
            ExprKind::Lambda(_) => first()?,
            _ if expr.ty == Type::Null => "null(\"string\")".into(),
            ExprKind::Literal(_) => self.literal(expr)?,
            ExprKind::Widen if matches!(expr.args[0].kind, ExprKind::Literal(_)) && !expr.ty.is_nested() => {
                self.literal(expr)?
            }
            ExprKind::Parameter(argument) => format!("parameter({}, {})", text(&argument.name), kind(&expr.ty)),
            ExprKind::Column(name) => python::column(name),
            ExprKind::RowNumber => python::column(&HiddenColumn::ROW_NUMBER.name()),
            ExprKind::Variable(name) if name.starts_with("#index") => format!("({} + 1)", variable(name)),
            ExprKind::Variable(name) => variable(name),
            ExprKind::Field(name) => field_through(&first()?, &expr.args[0].ty, name)?,
            ExprKind::Struct(names) => structure(names.iter().cloned().zip(self.all(&expr.args)?)),
            ExprKind::Widen => conversions::widened(&first()?, &expr.args[0].ty, &expr.ty)?,
            ExprKind::Case => {
                let (fallback, pairs) = expr.args.split_last().expect("a case has its fallback");
                let branches: String =
                    self.all(pairs)?.chunks(2).map(|pair| format!(".when({}, {})", pair[0], pair[1])).collect();
                match self.column(fallback)? {
                    nothing if nothing.starts_with("null(") => format!("F{branches}"),
                    fallback => format!("F{branches}.otherwise({fallback})"),
                }
            }
            ExprKind::Call(function) => functions::call(self, function, expr)?,
            ExprKind::Cached { cache, first_only } => {
                let rows = match self.all(&expr.args)?.join(", ") {
                    no_keys if no_keys.is_empty() => format!("{}[0]", self.caches[cache]),
                    keys => format!("F.try_element_at({}[1], key_of({keys}))", self.caches[cache]),
                };
                if *first_only { format!("F.get({rows}, 0)") } else { format!("F.coalesce({rows}, F.array())") }
            }
            ExprKind::Aggregate(_) | ExprKind::Ranking(_) => unreachable!("a node moves these into steps of their own"),
        })
    }

    pub fn lambda(&self, lambda: &Expr) -> Result<String> {
        Ok(format!("lambda {}: {}", variables(lambda).join(", "), self.column(lambda)?))
    }

    fn literal(&self, expr: &Expr) -> Result<String> {
        let value = expr.constant()?;
        let Some(written) = Printer::new(&value).to_text(0) else { return Ok(format!("null({})", kind(&expr.ty))) };
        Ok(match &expr.ty {
            Type::Boolean => format!("F.lit({})", flag(written == "true")),
            Type::Integer => format!("F.lit({written})"),
            Type::Double if written.ends_with(|last: char| last.is_ascii_digit()) => format!("F.lit({written})"),
            Type::Long => format!("long({written})"),
            Type::String => format!("F.lit({})", text(&written)),
            Type::Timestamp if written == crate::value::time::timestamp_text(self.started) => "started".into(),
            nested if nested.is_nested() => format!("F.from_json(F.lit({}), {})", text(&written), kind(nested)),
            other => format!("F.lit({}).cast({})", text(&written), kind(other)),
        })
    }

    /// An aggregate over a group, or over `window`. `order` is a column that tells the rows' order.
    pub fn reduction(
        &self,
        reduction: AggregateFunction,
        of: Option<&Expr>,
        ty: &Type,
        order: &str,
        window: Option<&str>,
    ) -> Result<String> {
        let value = of.map_or(Ok("F.lit(1)".into()), |of| self.column(of))?;
        let over = |aggregate: String| window.map_or(aggregate.clone(), |window| format!("{aggregate}.over({window})"));
        let also = window.map(|window| format!(", {window}")).unwrap_or_default();
        let code = match reduction {
            AggregateFunction::Count => over(format!("F.count({value})")),
            AggregateFunction::CountDistinct if window.is_none() => format!("F.count_distinct({value})"),
            AggregateFunction::CountDistinct => {
                format!("F.size({}).cast(\"long\")", over(format!("F.collect_set({value})")))
            }
            AggregateFunction::Sum if of.is_some_and(|of| of.ty == *ty) => over(format!("F.sum({value})")),
            AggregateFunction::Sum => over(format!("F.sum({value}.cast({}))", kind(ty))),
            AggregateFunction::Min => over(format!("F.min({value})")),
            AggregateFunction::Max => over(format!("F.max({value})")),
            AggregateFunction::First { skip_nulls } => {
                format!("at_end(F.min_by, {value}, {order}, {}{also})", flag(skip_nulls))
            }
            AggregateFunction::Last { skip_nulls } => {
                format!("at_end(F.max_by, {value}, {order}, {}{also})", flag(skip_nulls))
            }
            AggregateFunction::Collect => format!("collected({value}, {order}{also})"),
            AggregateFunction::Variance { sample } => {
                over(format!("F.{}({value})", if sample { "var_samp" } else { "var_pop" }))
            }
        };
        Ok(if *ty == Type::Double && reduction.summed_power().is_some() { format!("finite({code})") } else { code })
    }
}

pub fn variables(lambda: &Expr) -> Vec<String> {
    if let ExprKind::Lambda(bound) = &lambda.kind {
        bound.iter().map(|(name, _)| variable(name)).collect()
    } else {
        vec![]
    }
}

pub fn follows_order(reduction: AggregateFunction) -> bool {
    matches!(reduction, AggregateFunction::First { .. } | AggregateFunction::Last { .. } | AggregateFunction::Collect)
}
