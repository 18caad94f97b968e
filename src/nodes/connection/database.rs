//! What a source asks of a database or an object store, and how a sink loads a table.

use std::sync::LazyLock;

use regex::Regex;

use super::settings::{self, CREDENTIALS, ENDPOINT, QUERY, TABLE};
use super::{ConnectionResolver, names_of, table_names};
use crate::connect::{
    ConnectionInfo, Credentials, Database, DatabaseConnection, Load, Mode, Query, StoreConnection, StoreProvider,
    ValueKind,
};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::functions::Func;
use crate::expr::{Expr, HiddenColumn, functions};
use crate::flow::template;
use crate::formats::Format;
use crate::nodes::common::read_settings::FORMAT;
use crate::nodes::context::every_column;
use crate::nodes::kinds::sink::COLUMNS;
use crate::nodes::{BuildContext, Editor, Lines, Setting};
use crate::plan::{Destination, RelationId, Target, Write};
use crate::value::Type;

pub const MODE: Setting = Setting::new(
    "mode",
    "If the table exists",
    Editor::Choice(&[
        ("create", "Stop, and leave it alone"),
        ("append", "Add the rows"),
        ("replace", "Replace its rows"),
        ("recreate", "Drop it and make it anew"),
        ("upsert", "Update by keys, and add the rest"),
    ]),
    "A missing table is always created. `replace` keeps the table's keys, grants and other columns, and `recreate` does not. Only `upsert` acts on the marks of an alter row",
)
.when(settings::has_tables);
pub const KEYS: Setting =
    Setting::new("keys", "Keys", Editor::Lines(Lines::Keys), "For `upsert`: the written columns that tell a row")
        .when(|node| MODE.text(node) == Some("upsert"));
pub const IGNORE: Setting = Setting::new(
    "ignore",
    "Pass over rows marked",
    Editor::Lines(Lines::Texts),
    "For `upsert`: any of `insert`, `update`, `upsert` and `delete`. Rows with these marks are only counted",
)
.when(|node| MODE.text(node) == Some("upsert"))
.advanced();

impl ConnectionResolver<'_> {
    pub fn table(&self, database: Database) -> Result<Vec<String>> {
        let names = match TABLE.text(self.node) {
            None => vec![],
            Some(whole) if database == Database::Sqlite => vec![whole.to_owned()],
            Some(written) => table_names(written),
        };
        names
            .iter()
            .map(|name| template::fill(name, |_, name| self.plain(name)).map_err(|error| TABLE.error(error)))
            .collect()
    }

    pub fn query(&self) -> Result<Option<Query>> {
        let Some(written) = QUERY.text(self.node) else { return Ok(None) };
        self.bound(written).map(Some).map_err(|error| QUERY.error(error))
    }

    /// Takes the parameters out of a query, and the line comments and final semicolons that would keep it from being
    /// a subquery.
    fn bound(&self, written: &str) -> Result<Query> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let comments = r"--[^\n]*|/\*.*?\*/";
            let quoted = r#"\b[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|"[^"]*"|`[^`]*`|\B\$\w*\$.*?\$\w*\$"#;
            Regex::new(&format!(r"(?s){comments}|{quoted}|\{{\$[^}}]*\}}?")).expect("the pattern is valid")
        });
        static PARAMETER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:'\{\$(\w+)\}'|\{\$([^}]*)\})$").expect("the pattern is valid"));
        let mut query = Query { text: String::new(), values: vec![] };
        let mut end = 0;
        for found in TOKEN.find_iter(written) {
            query.text += &written[end..found.start()];
            end = found.end();
            let token = found.as_str();
            if let Some((_, [name])) = PARAMETER.captures(token).map(|parameter| parameter.extract()) {
                let (value, ty) = self.parameter(name)?;
                let kind = match ty {
                    Type::Timestamp => ValueKind::Timestamp,
                    _ if ty.is_number() => ValueKind::Number,
                    _ => ValueKind::Other,
                };
                query.values.push((kind, value));
                query.text += &format!("${}", query.values.len());
            } else if token.starts_with("/*") {
                query.text += token;
            } else if !token.starts_with("--") {
                query.text += &template::fill(token, |_, name| {
                    let problem =
                        format!("a parameter is a whole value. Join it to the text, as in 'a' || {{${name}}}");
                    Err(Error::invalid(problem))
                })?;
            }
        }
        query.text += &written[end..];
        query.text = query.text.trim_start().trim_end_matches(|it: char| it == ';' || it.is_whitespace()).to_owned();
        Ok(query)
    }

    pub fn store(&self, info: ConnectionInfo, provider: StoreProvider) -> Result<StoreConnection> {
        let credentials = match CREDENTIALS.text(self.node) {
            Some("instance") => Credentials::Instance,
            Some("none") => Credentials::None,
            _ => Credentials::Environment,
        };
        let format = FORMAT.text(self.node).and_then(Format::named);
        Ok(StoreConnection { info, provider, endpoint: self.text(&ENDPOINT, |value| value)?, credentials, format })
    }
}

pub fn write(context: &mut BuildContext, mut rows: RelationId, connection: &DatabaseConnection) -> Result<Write> {
    let (node, columns) = (context.node, context.columns(rows));
    if connection.table.is_empty() {
        return Err(settings::TABLE.error(Error::unfinished("name a table")));
    } else if columns.is_empty() {
        return Err(COLUMNS
            .error(Error::new("a table needs at least one column. Declare the source's, for when it has no rows")));
    }
    let mode = match MODE.text(node) {
        Some("append") => Mode::Append,
        Some("replace") => Mode::Replace,
        Some("recreate") => Mode::Recreate,
        Some("upsert") => Mode::Upsert,
        _ => Mode::Create,
    };
    let keys = context.each_line(&KEYS.line_list(context.node), |_, line| {
        let name = names_of(line).join(".");
        Ok(columns
            .find(&name)?
            .ok_or_else(|| Error::unknown(ErrorKind::Flow, "column", &name, columns.names()))?
            .0
            .to_owned())
    })?;
    if keys.is_empty() == (mode == Mode::Upsert) {
        return Err(KEYS.error(Error::unfinished(if keys.is_empty() {
            "choose the columns that tell a row"
        } else {
            "keys are for the mode upsert"
        })));
    }
    let ignored = context.each_line(&IGNORE.line_list(context.node), |_, line| {
        let marks = ["insert", "update", "upsert", "delete"];
        marks
            .into_iter()
            .find(|mark| *mark == line.trim())
            .ok_or_else(|| Error::unknown(ErrorKind::Invalid, "mark", line, marks))
    })?;
    let mark = context.hidden(rows, HiddenColumn::Action);
    let is_marked = mark.is_some();
    if let Some(mark) = mark {
        let mark = functions::call(Func::Coalesce, vec![mark, Expr::text("insert")])?;
        rows =
            context.project(rows, every_column(&columns).chain([(HiddenColumn::Scratch("mark").name(), mark)]), vec![]);
    }
    let destination = match connection.database {
        Database::Sqlite => Destination::Local(connection.info.address.clone().into()),
        Database::Postgres => Destination::Remote(connection.display_name()),
    };
    Ok(Write { rows, target: Target::Table(Load { columns, mode, keys, ignored, is_marked }), destination })
}
