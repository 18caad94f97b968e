//! SQLite. Any column there may hold any value, so a declared type counts only while the values agree with it.

mod digits;
mod values;
mod writing;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use base64::Engine;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{OpenFlags, params_from_iter};
use writing::Writing;

use super::lines::Lines;
use super::loader::{LEAVE_OUT, Tables};
use super::{Query, ValueKind, quoted};
use crate::connect::{CancelToken, Connector, DatabaseConnection, DatabaseConnector, Snapshot, TableTransaction};
use crate::diagnostics::{Error, ErrorKind, Result, messages};
use crate::value::number::Number;
use crate::value::print::json_string;
use crate::value::{Type, time};

pub struct Sqlite;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            // SQLite has no code of its own for this.
            other if other.to_string().contains(" generated column ") => {
                Self::data(format!("{other}. {LEAVE_OUT}")).in_setting("columns")
            }
            rusqlite::Error::SqlInputError { msg, .. } => Self::data(msg),
            other if other.sqlite_error_code() == Some(rusqlite::ErrorCode::OperationInterrupted) => Self::cancelled(),
            other if other.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) => {
                Self::data("another program kept the database locked. Try again, or raise timeout")
                    .in_setting("timeout")
            }
            other => Self::data(other.to_string()),
        }
    }
}

fn open(
    path: &Path,
    flags: OpenFlags,
    connection: &DatabaseConnection,
    watch: &CancelToken,
) -> Result<rusqlite::Connection> {
    let mut database = rusqlite::Connection::open_with_flags(path, flags)?;
    database.busy_timeout(Duration::from_secs(connection.info.timeout_seconds))?;
    let is_cancelled = watch.is_cancelled.clone();
    database.progress_handler(100_000, Some(move || is_cancelled()))?;
    Ok(database)
}

fn open_to_read(connection: &DatabaseConnection, watch: &CancelToken) -> Result<rusqlite::Connection> {
    let path = Path::new(&connection.info.address);
    path.metadata().map_err(|_| Error::data("there is no such file"))?;
    let touch = |database: &rusqlite::Connection| database.query_row("PRAGMA schema_version", [], |_| Ok(()));
    let database = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, connection, watch)?;
    match touch(&database) {
        // A writer that was killed leaves a journal, which only a connection that may write can roll back.
        Err(error)
            if error
                .sqlite_error()
                .is_some_and(|it| it.extended_code.get() == rusqlite::ffi::SQLITE_READONLY_ROLLBACK) =>
        {
            touch(&open(path, OpenFlags::SQLITE_OPEN_READ_WRITE, connection, watch)?).map_err(|error| {
                Error::from(error).prefixed("a write to it was cut short, and undoing that takes the right to write it")
            })?
        }
        outcome => outcome?,
    }
    Ok(database)
}

fn tables(database: &rusqlite::Connection) -> Result<Vec<String>> {
    let query =
        "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name";
    Ok(database.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

impl Connector<DatabaseConnection> for Sqlite {
    fn test(&self, connection: &DatabaseConnection, watch: &CancelToken) -> Result<Vec<String>> {
        open_to_read(connection, watch)
            .and_then(|it| tables(&it))
            .map_err(|error| error.prefixed(format!("cannot read {}", connection.info.display_address)))
    }

    fn fetch(&self, connection: &DatabaseConnection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
        let (known, wanted) = (self.test(connection, watch)?, connection.table.join("."));
        if connection.query.is_none() && !known.iter().any(|name| name.eq_ignore_ascii_case(&wanted)) {
            let problem = match wanted.is_empty() {
                true => Error::unfinished(format!(
                    "choose a table, or write a query. There are: {}",
                    messages::one_line(&known.join(", "), 200)
                )),
                false => Error::unknown(ErrorKind::Data, "table", &wanted, known.iter().map(String::as_str)),
            };
            return Err(problem.in_setting("table"));
        }
        let (query, setting) = (Query::of(connection)?, if connection.query.is_some() { "query" } else { "table" });
        read(connection, &query, copy, watch)
            .map_err(|error| error.prefixed(format!("cannot read {}", connection.display_name())).in_setting(setting))
    }
}

impl DatabaseConnector for Sqlite {
    fn begin(&self, connection: &DatabaseConnection, watch: &CancelToken) -> Result<Box<dyn TableTransaction>> {
        let writing = Writing::begin(connection, watch);
        Ok(Box::new(Tables(
            writing.map_err(|error| error.prefixed(format!("cannot write {}", connection.info.display_address)))?,
        )))
    }
}

/// What a column's declaration promises beyond SQLite's own four types.
enum DeclaredType {
    Nothing,
    Json,
    Of(Type),
}

impl DeclaredType {
    fn of(declared: &str) -> Self {
        let declared = digits::size_of(declared).map_or(declared.to_owned(), |size| format!("decimal{size}"));
        let declared = declared.to_lowercase().replace("_text", "").replace("_blob", "").replace("numeric", "decimal");
        match declared.as_str() {
            "json" | "jsonb" => Self::Json,
            "boolean" | "bool" => Self::Of(Type::Boolean),
            "datetime" => Self::Of(Type::Timestamp),
            "blob" => Self::Of(Type::Binary),
            "integer" | "int" | "bigint" => Self::Of(Type::Long),
            "real" | "double" => Self::Of(Type::Double),
            "text" => Self::Of(Type::String),
            "date" | "timestamp" => crate::expr::syntax::parser::ty(&declared).map_or(Self::Nothing, Self::Of),
            sized if sized.starts_with("decimal(") => {
                crate::expr::syntax::parser::ty(sized).map_or(Self::Nothing, Self::Of)
            }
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

/// SQLite compares timestamps as text, so a parameter has to be spelled as the columns are. Each column that the query
/// reads is judged by its first value.
fn reads_only_iso_timestamps(database: &mut rusqlite::Connection, query: &Query) -> Result<bool> {
    let (sender, columns) = mpsc::channel();
    database.authorizer(Some(move |context: AuthContext| {
        if let AuthAction::Read { table_name, column_name } = context.action {
            _ = sender.send((quoted(table_name), quoted(column_name)));
        }
        Authorization::Allow
    }))?;
    database.prepare(&query.text)?;
    database.authorizer(None::<fn(AuthContext) -> Authorization>)?;
    let mut separators = BTreeSet::new();
    for (table, column) in BTreeSet::from_iter(columns.try_iter()) {
        let first = format!("SELECT {column} AS own FROM {table} WHERE {column} IS NOT NULL LIMIT 1");
        let separator = format!("SELECT substr(own, 11, 1) FROM ({first}) WHERE own GLOB '????-??-??[T ]??:*'");
        separators.extend(database.query_row(&separator, [], |row| row.get::<_, String>(0)).ok());
    }
    Ok(separators.contains("T") && !separators.contains(" "))
}

/// Interrupts a query that gives no row for `timeout`. The flag that it returns is to be set at each row.
fn limit_silence(
    database: &mut rusqlite::Connection,
    timeout: Duration,
    watch: &CancelToken,
) -> Result<Arc<AtomicBool>> {
    let gave_row = Arc::new(AtomicBool::new(false));
    let (flag, is_cancelled, mut since) = (gave_row.clone(), watch.is_cancelled.clone(), Instant::now());
    let must_stop = move || {
        if flag.swap(false, Ordering::Relaxed) {
            since = Instant::now();
        }
        is_cancelled() || since.elapsed() > timeout
    };
    database.progress_handler(100_000, Some(must_stop))?;
    Ok(gave_row)
}

fn read(connection: &DatabaseConnection, query: &Query, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
    let mut database = open_to_read(connection, watch)?;
    let has_timestamp = query.values.iter().any(|(kind, _)| *kind == ValueKind::Timestamp);
    let respells = has_timestamp && !reads_only_iso_timestamps(&mut database, query)?;
    let seconds = connection.info.timeout_seconds;
    let gave_row = limit_silence(&mut database, Duration::from_secs(seconds), watch)?;
    let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::OperationInterrupted) if watch.check().is_ok() => {
            let problem = format!("the query gave no row in {seconds} s. If it needs longer, raise timeout");
            Error::data(problem).in_setting("timeout")
        }
        _ => error.into(),
    };
    let mut statement = database.prepare(&query.text)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(Error::invalid("a query may only read rows"));
    }
    let mut promises: Vec<DeclaredType> =
        statement.columns().map(|column| DeclaredType::of(column.decl_type().unwrap_or_default())).collect();
    let long_types: Vec<Option<String>> = statement
        .columns()
        .map(|column| column.decl_type().filter(|ty| digits::size_of(ty).is_some()).map(str::to_owned))
        .collect();
    let mut lines = Lines::new(copy, statement.column_names())?;
    // SQLite never finds a number equal to a text.
    let value = |(kind, text): &(ValueKind, Option<String>)| match text.clone() {
        Some(digits) if *kind == ValueKind::Number => {
            digits.parse().map(Value::Integer).or_else(|_| digits.parse().map(Value::Real)).unwrap_or(Value::Null)
        }
        Some(iso) if *kind == ValueKind::Timestamp && respells => values::datetime_spelling(&iso).into(),
        text => text.into(),
    };
    let mut rows = statement.query(params_from_iter(query.values.iter().map(value)))?;
    while let Some(row) = rows.next().map_err(explain)? {
        gave_row.store(true, Ordering::Relaxed);
        lines.row(watch, |place, out| {
            let stored = row.get_ref(place)?;
            let digits = match &long_types[place] {
                Some(ty) => digits::of(&database, ty, stored)?,
                None => None,
            };
            promises[place].write(digits.as_deref().map_or(stored, ValueRef::from), out)
        })?;
    }
    lines.finish(
        promises.into_iter().map(|it| if let DeclaredType::Of(ty) = it { Some(ty) } else { None }).collect(),
        connection,
        copy,
    )
}
