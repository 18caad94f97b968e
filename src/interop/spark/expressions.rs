//! Checked expressions as PySpark columns.

use std::collections::HashMap;

use super::python::{self, flag, text, type_literal};
use super::{conversions, functions};
use crate::diagnostics::Result;
use crate::expr::HiddenColumn;
use crate::expr::{AggregateFunction, Expr, ExprKind};
use crate::value::Type;
use crate::value::print::Printer;

/// Lowers expressions to the code of PySpark columns.
#[derive(Default)]
pub struct ExprEmitter {
    /// The variable of each cache, by its number.
    pub caches: HashMap<usize, String>,
    /// The timestamp that stands for the start of the run.
    pub started: i64,
}

/// The Python name of a lambda's variable. No node's variable starts with an underscore, so the two cannot clash.
fn variable(name: &str) -> String {
    format!("_{}", name.trim_start_matches('#').replace(' ', "_"))
}

/// Applies `change` to each element of an array, or to each value of a map.
pub fn each(parent: &str, ty: &Type, change: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let changed = change("_each")?;
    if changed == "_each" {
        Ok(parent.to_owned())
    } else if matches!(ty, Type::Map(_)) {
        Ok(format!("F.transform_values({parent}, lambda _, _each: {changed})"))
    } else {
        Ok(format!("F.transform({parent}, lambda _each: {changed})"))
    }
}

pub fn field(parent: &str, name: &str) -> String {
    format!("{parent}[{}]", text(name))
}

/// The value at a path, which starts with a column.
pub fn at_path(path: &[String]) -> String {
    path[1..].iter().fold(python::column(&path[0]), |parent, name| field(&parent, name))
}

fn structure(fields: impl IntoIterator<Item = (String, String)>) -> String {
    let fields: Vec<String> =
        fields.into_iter().map(|(name, value)| format!("{value}.alias({})", text(&name))).collect();
    format!("F.struct({})", fields.join(", "))
}

/// A struct of these fields, which is null where `parent` is.
pub fn rebuilt(parent: &str, fields: Vec<(String, String)>) -> String {
    format!("known({parent}, {})", structure(fields))
}

/// As [`rebuilt`], or `parent` itself where these are just its fields.
pub fn rebuilt_if_changed(parent: &str, fields: Vec<(String, String)>) -> String {
    if fields.iter().all(|(name, value)| *value == field(parent, name)) {
        parent.to_owned()
    } else {
        rebuilt(parent, fields)
    }
}

/// A field of a struct or a map, or of each element of an array of them.
fn field_through(parent: &str, ty: &Type, name: &str) -> Result<String> {
    match ty {
        Type::Array(element) if matches!(&**element, Type::Struct(fields) if fields.get(name).is_some()) => {
            Ok(field(parent, name))
        }
        Type::Array(element) => each(parent, ty, |inner| field_through(inner, element, name)),
        Type::Struct(fields) if fields.get(name).is_some() => Ok(field(parent, name)),
        Type::Map(_) => Ok(format!("F.try_element_at({parent}, F.lit({}))", text(name))),
        _ => Ok("null(\"string\")".into()),
    }
}

impl ExprEmitter {
    pub fn columns(&self, exprs: &[Expr]) -> Result<Vec<String>> {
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
            ExprKind::Parameter(argument) => format!("parameter({}, {})", text(&argument.name), type_literal(&expr.ty)),
            ExprKind::Column(name) => python::column(name),
            ExprKind::RowNumber => python::column(&HiddenColumn::ROW_NUMBER.name()),
            ExprKind::Variable(name) if name.starts_with("#index") => format!("({} + 1)", variable(name)),
            ExprKind::Variable(name) => variable(name),
            ExprKind::Field(name) => field_through(&first()?, &expr.args[0].ty, name)?,
            ExprKind::Struct(names) => structure(names.iter().cloned().zip(self.columns(&expr.args)?)),
            ExprKind::Widen => conversions::widened(&first()?, &expr.args[0].ty, &expr.ty)?,
            ExprKind::Case => {
                let (fallback, pairs) = expr.args.split_last().expect("a case has its fallback");
                let branches: String =
                    self.columns(pairs)?.chunks(2).map(|pair| format!(".when({}, {})", pair[0], pair[1])).collect();
                match self.column(fallback)? {
                    nothing if nothing.starts_with("null(") => format!("F{branches}"),
                    fallback => format!("F{branches}.otherwise({fallback})"),
                }
            }
            ExprKind::Call(function) => functions::call(self, function, expr)?,
            ExprKind::Cached { cache, first_only } => {
                let rows = match self.columns(&expr.args)?.join(", ") {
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
        let Some(written) = Printer::new(&value).to_text(0) else {
            return Ok(format!("null({})", type_literal(&expr.ty)));
        };
        Ok(match &expr.ty {
            Type::Boolean => format!("F.lit({})", flag(written == "true")),
            Type::Integer => format!("F.lit({written})"),
            Type::Double if written.ends_with(|last: char| last.is_ascii_digit()) => format!("F.lit({written})"),
            Type::Long => format!("long({written})"),
            Type::String => format!("F.lit({})", text(&written)),
            Type::Timestamp if written == crate::value::time::timestamp_text(self.started) => "started".into(),
            nested if nested.is_nested() => format!("F.from_json(F.lit({}), {})", text(&written), type_literal(nested)),
            other => format!("F.lit({}).cast({})", text(&written), type_literal(other)),
        })
    }

    /// An aggregate over a group, or over `window`. `order` is the column that holds the rows' order.
    pub fn aggregate(
        &self,
        function: AggregateFunction,
        argument: Option<&Expr>,
        ty: &Type,
        order: &str,
        window: Option<&str>,
    ) -> Result<String> {
        let value = argument.map_or(Ok("F.lit(1)".into()), |argument| self.column(argument))?;
        let over = |aggregate: String| window.map_or(aggregate.clone(), |window| format!("{aggregate}.over({window})"));
        let window_argument = window.map(|window| format!(", {window}")).unwrap_or_default();
        let code = match function {
            AggregateFunction::Count => over(format!("F.count({value})")),
            AggregateFunction::CountDistinct if window.is_none() => format!("F.count_distinct({value})"),
            AggregateFunction::CountDistinct => {
                format!("F.size({}).cast(\"long\")", over(format!("F.collect_set({value})")))
            }
            AggregateFunction::Sum if argument.is_some_and(|argument| argument.ty == *ty) => {
                over(format!("F.sum({value})"))
            }
            AggregateFunction::Sum => over(format!("F.sum({value}.cast({}))", type_literal(ty))),
            AggregateFunction::Min => over(format!("F.min({value})")),
            AggregateFunction::Max => over(format!("F.max({value})")),
            AggregateFunction::First { skip_nulls } => {
                format!("at_end(F.min_by, {value}, {order}, {}{window_argument})", flag(skip_nulls))
            }
            AggregateFunction::Last { skip_nulls } => {
                format!("at_end(F.max_by, {value}, {order}, {}{window_argument})", flag(skip_nulls))
            }
            AggregateFunction::Collect => format!("collected({value}, {order}{window_argument})"),
            AggregateFunction::Variance { sample } => {
                over(format!("F.{}({value})", if sample { "var_samp" } else { "var_pop" }))
            }
        };
        Ok(if *ty == Type::Double && function.summed_power().is_some() { format!("finite({code})") } else { code })
    }
}

/// The variables that a lambda binds. Any other expression has none.
pub fn variables(lambda: &Expr) -> Vec<String> {
    if let ExprKind::Lambda(bound) = &lambda.kind {
        bound.iter().map(|(name, _)| variable(name)).collect()
    } else {
        vec![]
    }
}

/// Whether an aggregate's result depends on the order of its rows.
pub fn depends_on_order(function: AggregateFunction) -> bool {
    matches!(function, AggregateFunction::First { .. } | AggregateFunction::Last { .. } | AggregateFunction::Collect)
}
