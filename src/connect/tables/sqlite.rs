//! SQLite. Any column there may hold any value, so a declared type counts only while the values agree with it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use base64::Engine;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{OpenFlags, OptionalExtension, params_from_iter};

use super::lines::Lines;
use super::loading::{Session, Tables};
use super::{Query, quoted};
use crate::connect::{Batches, Connection, Connector, Copy, Delivery, Watch};
use crate::error::{Error, Result};
use crate::value::number::Number;
use crate::value::print::{NullFields, Printer, json_string};
use crate::value::{Type, time};
use crate::words;

pub struct Sqlite;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqlInputError { msg, .. } => Self::data(msg),
            other if other.sqlite_error_code() == Some(rusqlite::ErrorCode::OperationInterrupted) => Self::cancelled(),
            other => Self::data(other.to_string()),
        }
    }
}

fn open(connection: &Connection, flags: OpenFlags, watch: &Watch) -> Result<rusqlite::Connection> {
    let mut database = rusqlite::Connection::open_with_flags(&connection.address, flags)?;
    database.busy_timeout(Duration::from_secs(connection.timeout_seconds))?;
    let is_cancelled = watch.is_cancelled.clone();
    database.progress_handler(100_000, Some(move || is_cancelled()))?;
    Ok(database)
}

fn open_to_read(connection: &Connection, watch: &Watch) -> Result<rusqlite::Connection> {
    Path::new(&connection.address).metadata().map_err(|_| Error::data("there is no such file"))?;
    open(connection, OpenFlags::SQLITE_OPEN_READ_ONLY, watch)
}

fn tables(database: &rusqlite::Connection) -> Result<Vec<String>> {
    let query =
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name";
    Ok(database.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

impl Connector for Sqlite {
    fn test(&self, connection: &Connection, watch: &Watch) -> Result<Vec<String>> {
        open_to_read(connection, watch)
            .and_then(|it| tables(&it))
            .map_err(|error| error.prefixed(format!("cannot read {}", connection.shown)))
    }

    fn fetch(&self, connection: &Connection, copy: &mut Copy, watch: &Watch) -> Result<()> {
        let (known, wanted) = (self.test(connection, watch)?, connection.table.join("."));
        if connection.query.is_none() && !known.iter().any(|name| name.eq_ignore_ascii_case(&wanted)) {
            let problem = match wanted.is_empty() {
                true => Error::unfinished(format!(
                    "choose a table, or write a query. There are: {}",
                    words::one_line(&known.join(", "), 200)
                )),
                false => Error::data(words::unknown("table", &wanted, known.iter().map(String::as_str))),
            };
            return Err(problem.in_setting("table"));
        }
        let (query, setting) = (Query::of(connection)?, if connection.query.is_some() { "query" } else { "table" });
        read(connection, &query, copy, watch)
            .map_err(|error| error.prefixed(format!("cannot read {}", connection.place())).in_setting(setting))
    }

    fn begin(&self, connection: &Connection, watch: &Watch) -> Result<Box<dyn Delivery>> {
        let path = Path::new(&connection.address);
        let made = Made((!path.exists()).then(|| path.to_owned()));
        path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| Error::file("write", path, error))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let begun = open(connection, flags, watch)
            .and_then(|database| Ok(database.execute_batch("BEGIN IMMEDIATE").map(|()| database)?));
        let database = begun.map_err(|error| error.prefixed(format!("cannot write {}", connection.shown)))?;
        Ok(Box::new(Tables(Writing { database, watch: watch.clone(), made })))
    }
}

/// What a column's declaration promises beyond SQLite's own four types.
enum Promise {
    Nothing,
    Json,
    Of(Type),
}

impl Promise {
    fn of(declared: &str) -> Self {
        let declared = declared.to_lowercase().replace("_text", "").replace("numeric", "decimal");
        match declared.as_str() {
            "json" | "jsonb" => Self::Json,
            "boolean" | "bool" => Self::Of(Type::Boolean),
            "datetime" => Self::Of(Type::Timestamp),
            "blob" => Self::Of(Type::Binary),
            "integer" | "int" | "bigint" => Self::Of(Type::Long),
            "real" | "double" => Self::Of(Type::Double),
            "text" => Self::Of(Type::String),
            "date" | "timestamp" => crate::expr::parser::ty(&declared).map_or(Self::Nothing, Self::Of),
            sized if sized.starts_with("decimal(") => crate::expr::parser::ty(sized).map_or(Self::Nothing, Self::Of),
            _ => Self::Nothing,
        }
    }

    /// Writes a value as JSON, and withdraws the promise if the value does not keep it.
    fn write(&mut self, value: ValueRef, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let text = value.as_str().ok();
        match (value, &*self) {
            (ValueRef::Null, _) => {
                out.extend_from_slice(b"null");
                return Ok(());
            }
            (ValueRef::Integer(flag @ 0..=1), Self::Of(Type::Boolean)) => {
                out.extend_from_slice([&b"false"[..], b"true"][flag as usize]);
                return Ok(());
            }
            (ValueRef::Integer(whole), _) => out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes()),
            (ValueRef::Real(real), _) if real.is_finite() => {
                out.extend_from_slice(zmij::Buffer::new().format(real).as_bytes())
            }
            (ValueRef::Real(real), _) => json_string(if real > 0.0 { "Infinity" } else { "-Infinity" }, out),
            (ValueRef::Text(json), Self::Json) if serde_json::from_slice::<serde::de::IgnoredAny>(json).is_ok() => {
                out.extend_from_slice(json)
            }
            (ValueRef::Text(_), _) => json_string(text.ok_or_else(|| Error::data("a text in it is not UTF-8"))?, out),
            (ValueRef::Blob(bytes), _) => json_string(&base64::prelude::BASE64_STANDARD.encode(bytes), out),
        }
        let Self::Of(ty) = self else { return Ok(()) };
        let digits = || Number::parse(text.or(str::from_utf8(&out[start..]).ok())?);
        let is_kept = match (&*ty, value) {
            (Type::Decimal(precision, scale), _) => digits().and_then(|it| it.to_decimal(*precision, *scale)).is_some(),
            (Type::Date, _) => text.and_then(time::parse_date).is_some(),
            (Type::Timestamp, _) => {
                text.and_then(time::parse_timestamp).is_some_and(|it| it.and_utc().timestamp_subsec_nanos() % 1000 == 0)
            }
            pair => matches!(
                pair,
                (Type::Long, ValueRef::Integer(_))
                    | (Type::Double, ValueRef::Real(_))
                    | (Type::String, ValueRef::Text(_))
                    | (Type::Binary, ValueRef::Blob(_))
            ),
        };
        if !is_kept {
            *self = Self::Nothing;
        }
        Ok(())
    }
}

fn read(connection: &Connection, query: &Query, copy: &mut Copy, watch: &Watch) -> Result<()> {
    let database = open_to_read(connection, watch)?;
    let mut statement = database.prepare(&query.text)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(Error::invalid("a query may only read rows"));
    }
    let mut promises: Vec<Promise> =
        statement.columns().map(|column| Promise::of(column.decl_type().unwrap_or_default())).collect();
    let mut lines = Lines::new(copy, statement.column_names())?;
    // SQLite never finds a number equal to a text.
    let value = |(is_number, text): &(bool, Option<String>)| match text.clone() {
        Some(digits) if *is_number => {
            digits.parse().map(Value::Integer).or_else(|_| digits.parse().map(Value::Real)).unwrap_or(Value::Null)
        }
        text => text.into(),
    };
    let mut rows = statement.query(params_from_iter(query.values.iter().map(value)))?;
    while let Some(row) = rows.next()? {
        lines.row(watch, |place, out| promises[place].write(row.get_ref(place)?, out))?;
    }
    lines.finish(
        promises.into_iter().map(|it| if let Promise::Of(ty) = it { Some(ty) } else { None }).collect(),
        connection,
        copy,
    )
}

struct Writing {
    database: rusqlite::Connection,
    watch: Watch,
    made: Made,
}

/// A file that was made for this run, and goes again unless the run is committed.
struct Made(Option<PathBuf>);

impl Drop for Made {
    fn drop(&mut self) {
        self.0.take().map(std::fs::remove_file);
    }
}

fn value_at(column: &dyn Array, printer: &Printer, row: usize) -> Result<Value> {
    let text = || printer.to_text(row).unwrap_or_default();
    Ok(match column.data_type() {
        _ if printer.is_null(row) => Value::Null,
        DataType::Boolean => column.as_boolean().value(row).into(),
        DataType::Binary => column.as_binary::<i32>().value(row).to_vec().into(),
        whole if whole.is_integer() => text().parse().map_or(Value::Null, Value::Integer),
        real if real.is_floating() => Value::Real(
            text()
                .parse()
                .ok()
                .filter(|it: &f64| !it.is_nan())
                .ok_or_else(|| Error::data("SQLite would turn NaN into null"))?,
        ),
        nested if nested.is_nested() => {
            let mut json = vec![];
            printer.json(row, NullFields::Keep, &mut json);
            String::from_utf8_lossy(&json).into_owned().into()
        }
        _ => text().into(),
    })
}

impl Session for Writing {
    const STAGED_TYPE: &str = "";

    fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(self.database.execute(sql, [])? as u64)
    }

    fn first_text(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.database.query_row(sql, [], |row| row.get(0)).optional()?)
    }

    fn columns(&mut self, table: &[String]) -> Result<Vec<(String, String)>> {
        let mut statement = self.database.prepare(&format!("PRAGMA main.table_info({})", quoted(&table.join("."))))?;
        Ok(statement.query_map([], |row| Ok((row.get("name")?, row.get("type")?)))?.collect::<Result<_, _>>()?)
    }

    fn followers(&mut self, table: &[String]) -> Result<Vec<String>> {
        let mut statement = self.database.prepare(
            "SELECT other.name FROM sqlite_schema other, pragma_foreign_key_list(other.name) link WHERE other.type = 'table' \
             AND link.\"table\" = ?1 COLLATE NOCASE AND other.name <> ?1 COLLATE NOCASE AND link.on_delete NOT IN ('NO ACTION', 'RESTRICT')",
        )?;
        Ok(statement
            .query_map([table.join(".")], |row| Ok(quoted(&row.get::<_, String>(0)?)))?
            .collect::<Result<_, _>>()?)
    }

    fn fill(&mut self, table: &str, columns: usize, numbers: bool, batches: Batches) -> Result<()> {
        let count = columns + usize::from(numbers);
        let names = self
            .database
            .prepare(&format!("SELECT * FROM {table}"))?
            .column_names()
            .take(count)
            .map(quoted)
            .collect::<Vec<_>>();
        let mut insert = self.database.prepare(&format!(
            "INSERT INTO {table} ({}) VALUES ({})",
            names.join(", "),
            vec!["?"; count].join(", ")
        ))?;
        let mut number = 0;
        for batch in batches {
            let batch = batch?;
            let printers: Vec<_> = batch.columns().iter().map(|column| (column, Printer::new(column))).collect();
            for row in 0..batch.num_rows() {
                number += 1;
                let values = printers.iter().map(|(column, printer)| value_at(column, printer, row));
                insert.execute(params_from_iter(
                    values.chain(numbers.then_some(Ok(Value::Integer(number)))).collect::<Result<Vec<_>>>()?,
                ))?;
            }
            self.watch.check()?;
        }
        Ok(())
    }

    fn commit(mut self) -> Result<()> {
        self.database.execute_batch("COMMIT")?;
        self.made.0 = None;
        Ok(())
    }

    fn check_name(name: &str) -> Result<()> {
        if name.contains('\0') { Err(Error::data(format!("{} cannot be a name", words::quoted(name)))) } else { Ok(()) }
    }

    /// A type with `TEXT` in its name keeps SQLite from turning digits into a double.
    fn type_name(ty: &Type) -> String {
        match ty {
            Type::Decimal(precision, scale) => format!("DECIMAL_TEXT({precision},{scale})"),
            Type::Boolean | Type::Date | Type::Timestamp => ty.name().to_uppercase(),
            Type::Binary => "BLOB".into(),
            // It has no type yet, and such a column keeps whatever comes later.
            Type::Null => String::new(),
            _ if ty.is_integral() => "INTEGER".into(),
            _ if ty.is_floating() => "REAL".into(),
            _ if ty.is_nested() => "JSON_TEXT".into(),
            _ => "TEXT".into(),
        }
    }

    fn cast(value: &str, _: &Type, _: &str) -> String {
        value.to_owned()
    }

    fn loss(value: &str, from: &Type, to: &str) -> Option<String> {
        let has = |words: &[&str]| words.iter().any(|word| to.to_uppercase().contains(word));
        let affinity = match () {
            () if has(&["INT"]) => "NUMERIC",
            () if has(&["CHAR", "CLOB", "TEXT"]) => "TEXT",
            () if has(&["BLOB"]) || to.is_empty() => return None,
            () if has(&["REAL", "FLOA", "DOUB"]) => "REAL",
            () => "NUMERIC",
        };
        let (stored, without_zeros) = (format!("CAST({value} AS {affinity})"), |text: &str| {
            format!("iif(instr({text}, '.'), rtrim(rtrim({text}, '0'), '.'), {text})")
        });
        let stored_text = format!("CAST({stored} AS TEXT)");
        match (affinity, from) {
            ("TEXT", _) => from.is_floating().then(|| format!("CAST({stored} AS REAL) <> {value}")),
            (_, Type::String) => Some(format!("{value} = CAST({value} AS NUMERIC) AND {stored_text} <> {value}")),
            (_, Type::Decimal(..)) => Some(format!("{} <> {}", without_zeros(&stored_text), without_zeros(value))),
            _ => (affinity == "REAL" && from.is_integral()).then(|| format!("CAST({stored} AS INTEGER) <> {value}")),
        }
    }
}
