//! Finding columns by what they are called. The whole input's columns are known before the run, so these are settled then.

use arrow::array::AsArray;

use super::Param::{self, Any, Boolean, Integer, Text};
use super::{Func, Function, call, function};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::check::field;
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{Expr, Scope};
use crate::value::{Fields, Type};

pub fn functions() -> Vec<Function> {
    let named = |name, help| function(name, &[Text, Text], help).optional(1);
    let several = |name, help| function(name, &[Param::Array, Text], help).optional(1);
    vec![
        named(Func::ByName, "The column of this name, perhaps in the node given; null where there is none")
            .example("byName('N')", "4")
            .scoped_typing(|_, scope, args| {
                Ok(vec![pick(&in_stream(scope, args.get(1))?, &args[0].constant_text()?)?.unwrap_or_else(Expr::null)])
            }),
        several(Func::ByNames, "The columns of these names, as several arguments; null if one is missing")
            .example("array(byNames(['n', 'n']))", "[4,4]")
            .scoped_typing(|_, scope, args| pick_all(&in_stream(scope, args.get(1))?, &args[0])),
        named(Func::ByOrigin, "The column of this name that the node given made or last changed")
            .example("byOrigin('n', 'numbers')", "4")
            .scoped_typing(|_, scope, args| {
                Ok(vec![pick(&of_origin(scope, args.get(1))?, &args[0].constant_text()?)?.unwrap_or_else(Expr::null)])
            }),
        several(Func::ByOrigins, "As byNames, among the columns that the node given made or last changed")
            .example("byOrigins(['n', 'm'], 'numbers')", "null")
            .scoped_typing(|_, scope, args| pick_all(&of_origin(scope, args.get(1))?, &args[0])),
        named(Func::ByPath, "The value at a path such as `a.b[1]`; null where there is none")
            .example("byPath('n.x')", "null")
            .scoped_typing(|_, scope, args| Ok(vec![at_path(scope, &args)?.unwrap_or_else(Expr::null)])),
        function(Func::ByPosition, &[Integer], "The column at this place, from 1")
            .example("byPosition(1)", "4")
            .scoped_typing(|_, scope, args| {
                let index = usize::try_from(args[0].constant_long()?).unwrap_or(0).wrapping_sub(1);
                Ok(vec![in_stream(scope, None)?.into_iter().nth(index).map_or_else(Expr::null, |(_, column)| column)])
            }),
        function(Func::ByItem, &[Any, Text], "A struct's field of this name; null where there is none")
            .example("byItem(@(a = 1), 'a')", "1")
            .scoped_typing(|_, scope, args| {
                scope.lineage.depends_on_every_column();
                Ok(vec![field(args[0].clone(), &args[1].constant_text()?).unwrap_or_else(|_| Expr::null())])
            }),
        named(Func::HasColumn, "Whether there is a column of this name")
            .example("hasColumn('m')", "false")
            .scoped_typing(|_, scope, args| {
                Ok(vec![Expr::boolean(pick(&in_stream(scope, args.get(1))?, &args[0].constant_text()?)?.is_some())])
            }),
        named(Func::HasPath, "Whether there is a field at a dotted path")
            .example("hasPath('n')", "true")
            .scoped_typing(|_, scope, args| Ok(vec![Expr::boolean(at_path(scope, &args)?.is_some())])),
        function(Func::Columns, &[Text], "Every column, or those from the node given, as several arguments")
            .optional(1)
            .example("array(toString(columns()))", r#"["4"]"#)
            .scoped_typing(|_, scope, args| {
                Ok(in_stream(scope, args.first())?.into_iter().map(|(_, column)| column).collect())
            }),
        function(Func::OriginColumns, &[Text], "The columns that a node made or last changed, as several arguments")
            .example("array(originColumns('numbers'))", "[4]")
            .scoped_typing(|_, scope, args| {
                Ok(of_origin(scope, args.first())?.into_iter().map(|(_, column)| column).collect())
            }),
        function(
            Func::ColumnNames,
            &[Text, Boolean],
            "The names of the columns; with true, only those that no source declares",
        )
        .optional(2)
        .example("columnNames()", r#"["n"]"#)
        .scoped_typing(|_, scope, args| {
            let is_narrowed = args.get(1).map_or(Ok(false), Expr::constant_flag)?;
            let is_listed =
                |column: &Expr| !is_narrowed || column.as_path().is_some_and(|path| scope.lineage.is_drifted(&path[0]));
            let names = in_stream(scope, args.first())?
                .into_iter()
                .filter(|(_, column)| is_listed(column))
                .map(|(name, _)| Expr::text(name));
            Ok(vec![call(Func::Array, names.collect())?.widened(&Type::array(Type::String))])
        }),
        function(Func::Expr, &[Text], "The value of the expression that a text, such as a parameter, holds")
            .example("expr('n * 2')", "8")
            .scoped_typing(|_, scope, args| {
                if scope.is_quoted {
                    fail!("the text of expr cannot call expr again");
                }
                let text = args[0].constant_text()?;
                let checked =
                    parser::expression(&text).and_then(|ast| Scope { is_quoted: true, ..*scope }.check_spread(&ast));
                checked.map_err(|error| {
                    Error::new(format!("in {}: {}", crate::diagnostics::messages::quoted(&text), error.text()))
                })
            }),
        function(
            Func::TypeMatch,
            &[Text, Text],
            "In a rule: whether a type is a number, integral, fractional, datetime, or the one named",
        )
        .example("typeMatch('long', 'number')", "true")
        .typing(|_, args| {
            let members = match args[1].constant_text()?.as_str() {
                "integral" => "byte short integer long",
                "fractional" => "float double decimal",
                "number" => "byte short integer long float double decimal",
                "datetime" => "date timestamp",
                _ => return call(Func::Equals, args),
            };
            call(Func::In, vec![call(Func::Array, members.split(' ').map(Expr::text).collect())?, args[0].clone()])
        }),
    ]
}

type Columns<'a> = Vec<(&'a str, Expr)>;

/// All the columns, where no node is named.
fn in_stream<'a>(scope: &Scope<'a>, stream: Option<&Expr>) -> Result<Columns<'a>> {
    scope.lineage.depends_on_every_column();
    match stream.map(Expr::constant_text).transpose()?.filter(|stream| !stream.is_empty()) {
        Some(stream) => scope.columns_of(&stream),
        None => Ok(scope.columns.iter().map(|(name, ty)| (name, Expr::column(name, ty))).collect()),
    }
}

fn of_origin<'a>(scope: &Scope<'a>, origin: Option<&Expr>) -> Result<Columns<'a>> {
    let (mut columns, origin) =
        (in_stream(scope, origin)?, origin.map(Expr::constant_text).transpose()?.unwrap_or_default());
    let is_from_there = |path: Vec<String>| {
        scope.lineage.column_lineage(&path[0]).last().is_some_and(|(node, _)| node.eq_ignore_ascii_case(&origin))
    };
    columns.retain(|(_, column)| origin.is_empty() || column.as_path().is_some_and(is_from_there));
    Ok(columns)
}

fn pick(columns: &Columns, wanted: &str) -> Result<Option<Expr>> {
    let names: Fields = columns.iter().map(|(name, _)| ((*name).to_owned(), Type::Null)).collect();
    Ok(names
        .find(wanted)?
        .and_then(|(found, _)| columns.iter().find(|(name, _)| *name == found))
        .map(|(_, column)| column.clone()))
}

fn pick_all(columns: &Columns, names: &Expr) -> Result<Vec<Expr>> {
    let names = names.clone().widened(&Type::array(Type::String)).constant()?.as_list::<i32>().value(0);
    let found = names.as_string_view().iter().map(|name| pick(columns, name.unwrap_or_default()));
    Ok(found.collect::<Result<Option<Vec<Expr>>>>()?.unwrap_or_else(|| vec![Expr::null()]))
}

fn at_path(scope: &Scope, args: &[Expr]) -> Result<Option<Expr>> {
    let (columns, written) = (in_stream(scope, args.get(1))?, args[0].constant_text()?);
    if written.contains('[')
        && let Some(indexed) = parser::expression(&written).ok().filter(is_indexed_path)
    {
        return Ok(scope.check(&indexed).ok());
    }
    let path: Vec<&str> = written.split('.').collect();
    for length in 1..=path.len() {
        if let Some(column) = pick(&columns, &path[..length].join("."))? {
            // What was never filled has any field that is asked for, which is not the question here.
            let is_filled =
                |parent: &Expr| !matches!(parent.ty.innermost(), Type::Null | Type::Struct(Fields { open: true, .. }));
            return Ok(path[length..]
                .iter()
                .try_fold(column, |parent, name| is_filled(&parent).then(|| field(parent, name).ok())?));
        }
    }
    Ok(None)
}

/// Whether this is nothing but names and written-out indexes, as in `tags["a"].values[1]`.
fn is_indexed_path(ast: &Ast) -> bool {
    let is_other = |part: &Ast| match &part.kind {
        AstKind::Call(name, _) => name != "at",
        kind => !matches!(kind, AstKind::Name(_) | AstKind::Field(..) | AstKind::Text(_) | AstKind::Number(_)),
    };
    ast.find(&is_other).is_none()
}
