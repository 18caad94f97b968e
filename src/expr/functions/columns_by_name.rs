//! Functions that find columns by name or position. All columns are known before the run, so the checker resolves
//! these.

use arrow::array::AsArray;

use super::Param::{self, Any, Boolean, Integer, Text};
use super::{Func, Function, call, function};
use crate::diagnostics::{Error, Result, fail, messages};
use crate::expr::check::{NamedColumns, field, find_column};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{Expr, Scope};
use crate::value::{Fields, Type};

pub fn functions() -> Vec<Function> {
    let by_name = |id, help| function(id, &[Text, Text], help).optional(1);
    let by_names = |id, help| function(id, &[Param::Array, Text], help).optional(1);
    vec![
        by_name(Func::ByName, "The column with this name, optionally from the given node, or null if there is none")
            .example("byName('N')", "4")
            .scoped_typing(|_, scope, args| or_null(pick(&stream_columns(scope, args.get(1))?, &args[0])?)),
        by_names(Func::ByNames, "The columns with these names, as several arguments, or null if one is missing")
            .example("array(byNames(['n', 'n']))", "[4,4]")
            .scoped_typing(|_, scope, args| pick_all(&stream_columns(scope, args.get(1))?, &args[0])),
        by_name(Func::ByOrigin, "The column with this name that the given node created or last changed")
            .example("byOrigin('n', 'numbers')", "4")
            .scoped_typing(|_, scope, args| or_null(pick(&origin_columns(scope, args.get(1))?, &args[0])?)),
        by_names(Func::ByOrigins, "Like byNames, among the columns that the given node created or last changed")
            .example("byOrigins(['n', 'm'], 'numbers')", "null")
            .scoped_typing(|_, scope, args| pick_all(&origin_columns(scope, args.get(1))?, &args[0])),
        by_name(Func::ByPath, "The value at a path such as `a.b[1]`, or null if there is none")
            .example("byPath('n.x')", "null")
            .scoped_typing(|_, scope, args| or_null(value_at_path(scope, &args)?)),
        function(Func::ByPosition, &[Integer], "The column at this position, from 1")
            .example("byPosition(1)", "4")
            .scoped_typing(|_, scope, args| or_null(column_at_position(scope, args[0].constant_long()?)?)),
        function(Func::ByItem, &[Any, Text], "A struct's field with this name, or null if there is none")
            .example("byItem(@(a = 1), 'a')", "1")
            .scoped_typing(|_, scope, args| {
                scope.lineage.depends_on_every_column();
                or_null(field(args[0].clone(), &args[1].constant_text()?).ok())
            }),
        by_name(Func::HasColumn, "Whether there is a column with this name")
            .example("hasColumn('m')", "false")
            .scoped_typing(|_, scope, args| {
                Ok(vec![Expr::boolean(pick(&stream_columns(scope, args.get(1))?, &args[0])?.is_some())])
            }),
        by_name(Func::HasPath, "Whether there is a field at a dotted path")
            .example("hasPath('n')", "true")
            .scoped_typing(|_, scope, args| Ok(vec![Expr::boolean(value_at_path(scope, &args)?.is_some())])),
        function(Func::Columns, &[Text], "Every column, or those from the given node, as several arguments")
            .optional(1)
            .example("array(toString(columns()))", r#"["4"]"#)
            .scoped_typing(|_, scope, args| Ok(stream_columns(scope, args.first())?.into_values().collect())),
        function(Func::OriginColumns, &[Text], "The columns that a node created or last changed, as several arguments")
            .example("array(originColumns('numbers'))", "[4]")
            .scoped_typing(|_, scope, args| Ok(origin_columns(scope, args.first())?.into_values().collect())),
        function(
            Func::ColumnNames,
            &[Text, Boolean],
            "The column names. With true, only those that no source declares",
        )
        .optional(2)
        .example("columnNames()", r#"["n"]"#)
        .scoped_typing(|_, scope, args| column_names(scope, &args)),
        function(Func::Expr, &[Text], "Evaluates the expression in a text, such as a parameter")
            .example("expr('n * 2')", "8")
            .scoped_typing(|_, scope, args| check_quoted(scope, &args[0])),
        function(
            Func::TypeMatch,
            &[Text, Text],
            "In a rule: whether a type is `number`, `integral`, `fractional`, `datetime` or the type named",
        )
        .example("typeMatch('long', 'number')", "true")
        .typing(|_, args| type_match(args)),
    ]
}

fn or_null(value: Option<Expr>) -> Result<Vec<Expr>> {
    Ok(vec![value.unwrap_or_else(Expr::null)])
}

/// The value of an optional argument that names a node. It is empty if none is named.
fn node_name(arg: Option<&Expr>) -> Result<String> {
    arg.map_or(Ok(String::new()), Expr::constant_text)
}

/// The columns that came through the named node, or all columns if none is named.
fn stream_columns<'a>(scope: &Scope<'a>, node: Option<&Expr>) -> Result<NamedColumns<'a>> {
    scope.lineage.depends_on_every_column();
    let node = node_name(node)?;
    if node.is_empty() {
        return Ok(scope.columns.iter().map(|(name, ty)| (name, Expr::column(name, ty))).collect());
    }
    scope.columns_from(&node)
}

/// The columns that the named node created or last changed, or all columns if none is named.
fn origin_columns<'a>(scope: &Scope<'a>, node: Option<&Expr>) -> Result<NamedColumns<'a>> {
    let mut columns = stream_columns(scope, node)?;
    let node = node_name(node)?;
    if !node.is_empty() {
        let is_from_node = |path: Vec<String>| scope.origin_of(&path[0]).eq_ignore_ascii_case(&node);
        columns.retain(|_, column| column.as_path().is_some_and(is_from_node));
    }
    Ok(columns)
}

fn column_at_position(scope: &Scope, position: i64) -> Result<Option<Expr>> {
    let columns = stream_columns(scope, None)?;
    let index = usize::try_from(position).ok().and_then(|position| position.checked_sub(1));
    Ok(index.and_then(|index| columns.into_values().nth(index)))
}

fn column_names(scope: &Scope, args: &[Expr]) -> Result<Vec<Expr>> {
    let only_drifted = args.get(1).map_or(Ok(false), Expr::constant_flag)?;
    let mut columns = stream_columns(scope, args.first())?;
    if only_drifted {
        columns.retain(|_, column| column.as_path().is_some_and(|path| scope.lineage.is_drifted(&path[0])));
    }
    let names = columns.into_keys().map(Expr::text).collect();
    Ok(vec![call(Func::Array, names)?.widened(&Type::array(Type::String))])
}

fn pick(columns: &NamedColumns, name: &Expr) -> Result<Option<Expr>> {
    find_column(columns, &name.constant_text()?)
}

/// The columns named by a constant array, or a single null if one of them is missing.
fn pick_all(columns: &NamedColumns, names: &Expr) -> Result<Vec<Expr>> {
    let names = names.clone().widened(&Type::array(Type::String)).constant()?.as_list::<i32>().value(0);
    let mut picked = Vec::new();
    for name in names.as_string_view() {
        let Some(column) = find_column(columns, name.unwrap_or_default())? else { return Ok(vec![Expr::null()]) };
        picked.push(column);
    }
    Ok(picked)
}

fn value_at_path(scope: &Scope, args: &[Expr]) -> Result<Option<Expr>> {
    let columns = stream_columns(scope, args.get(1))?;
    let text = args[0].constant_text()?;
    if text.contains('[')
        && let Ok(ast) = parser::expression(&text)
        && is_indexed_path(&ast)
    {
        return Ok(scope.check(&ast).ok());
    }
    // A column's own name may have dots in it.
    let path: Vec<&str> = text.split('.').collect();
    for length in 1..=path.len() {
        if let Some(column) = find_column(&columns, &path[..length].join("."))? {
            return Ok(path[length..].iter().try_fold(column, |parent, name| existing_field(parent, name)));
        }
    }
    Ok(None)
}

/// A field that really exists. A value that was never filled has any field as far as [`field`] is concerned.
fn existing_field(parent: Expr, name: &str) -> Option<Expr> {
    if matches!(parent.ty.innermost(), Type::Null | Type::Struct(Fields { open: true, .. })) {
        return None;
    }
    field(parent, name).ok()
}

/// Whether this holds nothing but names and literal indexes, as in `tags["a"].values[1]`.
fn is_indexed_path(ast: &Ast) -> bool {
    let is_path_part = |part: &Ast| match &part.kind {
        AstKind::Call(name, _) => name == Func::At.name(),
        kind => matches!(kind, AstKind::Name(_) | AstKind::Field(..) | AstKind::Text(_) | AstKind::Number(_)),
    };
    ast.find(&|part| !is_path_part(part)).is_none()
}

/// Parses and checks the expression in the constant `text`, for `expr`.
fn check_quoted(scope: &Scope, text: &Expr) -> Result<Vec<Expr>> {
    if scope.is_quoted {
        fail!("the text of expr cannot call expr again");
    }
    let text = text.constant_text()?;
    let checked = parser::expression(&text).and_then(|ast| Scope { is_quoted: true, ..*scope }.check_expanded(&ast));
    // The error is made anew, because its line and span refer to the inner text.
    checked.map_err(|inner| {
        let error = Error::new(format!("in {}: {}", messages::quoted(&text), inner.message));
        error.with_optional_hint(inner.hint.clone())
    })
}

fn type_match(args: Vec<Expr>) -> Result<Expr> {
    let members = match args[1].constant_text()?.as_str() {
        "integral" => "byte short integer long",
        "fractional" => "float double decimal",
        "number" => "byte short integer long float double decimal",
        "datetime" => "date timestamp",
        _ => return call(Func::Equals, args),
    };
    call(Func::In, vec![call(Func::Array, members.split(' ').map(Expr::text).collect())?, args[0].clone()])
}
