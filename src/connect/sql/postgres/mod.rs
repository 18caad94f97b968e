//! PostgreSQL. The server writes each value as JSON, and reads each as text.

mod address;
mod casts;
mod certificates;
mod connecting;
mod link;
mod tls;
mod writing;

use std::pin::pin;

pub use address::Address;
use bytes::BytesMut;
use futures::TryStreamExt;
use link::Link;
use tokio_postgres::Column;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, IsNull, Kind, ToSql, Type as Stated, to_sql_checked};

use super::Query;
use super::lines::Lines;
use super::loader::Tables;
use crate::connect::network::cause;
use crate::connect::{CancelToken, Connector, DatabaseConnection, DatabaseConnector, Snapshot, TableTransaction};
use crate::diagnostics::{Error, Result};
use crate::value::number::Number;
use crate::value::{MAX_PRECISION, Type, quote_path};

const TABLES: &str = "SELECT table_schema::text, table_name::text FROM information_schema.tables \
    WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY table_schema <> 'public', 1, 2";

pub struct Postgres;

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) {
            return Self::data("another session held a lock for too long. Try again, or raise timeout")
                .in_setting("timeout");
        }
        let Some(told) = error.as_db_error() else { return Self::data(cause(&error)) };
        let advice = match *told.code() {
            SqlState::GENERATED_ALWAYS => Some(super::loader::LEAVE_OUT),
            SqlState::DEPENDENT_OBJECTS_STILL_EXIST => Some("The mode replace keeps the table and what depends on it"),
            _ => None,
        };
        let sentences = [Some(told.message()), told.detail(), advice].into_iter().flatten();
        Self::data(sentences.map(|sentence| sentence.trim_end_matches('.')).collect::<Vec<_>>().join(". "))
    }
}

/// A value that the server reads as the type that its place in the query calls for.
#[derive(Debug)]
struct AsText<'a>(&'a str);

impl ToSql for AsText<'_> {
    fn to_sql(&self, _: &Stated, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Stated) -> bool {
        true
    }

    fn encode_format(&self, _: &Stated) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// `None` for JSON, arrays and rows, whose values tell. A numeric without a size starts at no digits, and grows.
fn type_of(column: &Column) -> Option<Type> {
    Some(match *column.type_() {
        Stated::BOOL => Type::Boolean,
        Stated::INT2 => Type::Short,
        Stated::INT4 => Type::Integer,
        Stated::INT8 => Type::Long,
        Stated::FLOAT4 => Type::Float,
        Stated::FLOAT8 => Type::Double,
        Stated::DATE => Type::Date,
        Stated::TIMESTAMP | Stated::TIMESTAMPTZ => Type::Timestamp,
        Stated::BYTEA => Type::Binary,
        Stated::NUMERIC => match ((column.type_modifier() - 4) >> 16, (column.type_modifier() - 4) & 0xffff) {
            (precision @ 1..=38, scale) if scale <= precision => Type::Decimal(precision as u8, scale as u8),
            _ => Type::Decimal(0, 0),
        },
        Stated::JSON | Stated::JSONB | Stated::RECORD => return None,
        ref other if matches!(other.kind(), Kind::Array(_) | Kind::Composite(_)) => return None,
        _ => Type::String,
    })
}

/// Widens a type until it holds a value's JSON, as it must for NaN or the date `infinity`.
fn widen(ty: &mut Type, json: &str) {
    match *ty {
        Type::Decimal(precision, scale) => {
            let sizes = Number::parse(json)
                .map(|it| (it.integer_digits().max(i64::from(precision - scale)), it.scale.max(scale.into())));
            let fitting = sizes.filter(|(whole, scale)| whole + scale <= i64::from(MAX_PRECISION));
            *ty = fitting.map_or(Type::String, |(whole, scale)| Type::Decimal((whole + scale) as u8, scale as u8));
        }
        Type::Date | Type::Timestamp if json.as_bytes().get(5) != Some(&b'-') || json.ends_with("BC\"") => {
            *ty = Type::String
        }
        _ => {}
    }
}

async fn read(
    link: &Link,
    connection: &DatabaseConnection,
    query: &Query,
    copy: &mut Snapshot,
    watch: &CancelToken,
) -> Result<()> {
    let client = &link.client;
    let described = link.in_time(client.prepare(&query.text)).await?;
    let columns = described.columns();
    if columns.is_empty() {
        return Err(Error::invalid("a query may only read rows"));
    }
    let (mut types, mut lines): (Vec<_>, _) =
        (columns.iter().map(type_of).collect(), Lines::new(copy, columns.iter().map(Column::name))?);
    let as_json = |(place, ty): (usize, &Option<Type>)| match ty {
        Some(Type::Binary) => format!("to_json(translate(encode(c{place}, 'base64'), E'\\n', ''))::text"),
        _ => format!("to_json(c{place})::text"),
    };
    let values = types.iter().enumerate().map(as_json).collect::<Vec<_>>().join(", ");
    let names = (0..columns.len()).map(|place| format!("c{place}")).collect::<Vec<_>>().join(", ");
    let statement =
        link.in_time(client.prepare(&format!("SELECT {values} FROM ({}\n) AS q({names})", query.text))).await?;
    let bound = query.values.iter().map(|(_, value)| value.as_deref().map(AsText));
    let mut rows = pin!(link.in_time(client.query_raw(&statement, bound)).await?);
    while let Some(row) = link.in_time(rows.try_next()).await? {
        lines.row(watch, |place, out| {
            let json: Option<&str> = row.try_get(place)?;
            types[place].as_mut().zip(json).into_iter().for_each(|(ty, json)| widen(ty, json));
            out.extend_from_slice(json.unwrap_or("null").as_bytes());
            Ok(())
        })?;
    }
    for (ty, _) in types.iter_mut().zip(columns).filter(|(_, column)| type_of(column) == Some(Type::Decimal(0, 0))) {
        if let Some(Type::Decimal(precision, _)) = ty {
            *precision = MAX_PRECISION;
        }
    }
    lines.finish(types, connection, copy)
}

impl Connector<DatabaseConnection> for Postgres {
    fn test(&self, connection: &DatabaseConnection, watch: &CancelToken) -> Result<Vec<String>> {
        let link = Link::open(connection, "BEGIN READ ONLY", watch)?;
        let name = |row: &tokio_postgres::Row| {
            let path: [&str; 2] = [row.get(0), row.get(1)];
            quote_path(&path[usize::from(path[0] == "public")..])
        };
        Ok(link.request(link.client.query(TABLES, &[]))?.iter().map(name).collect())
    }

    fn fetch(&self, connection: &DatabaseConnection, copy: &mut Snapshot, watch: &CancelToken) -> Result<()> {
        let (query, link) = (Query::of(connection)?, Link::open(connection, "BEGIN READ ONLY", watch)?);
        let setting = if connection.query.is_some() { "query" } else { "table" };
        let outcome = link.wait(read(&link, connection, &query, copy, watch));
        outcome
            .map_err(|error| error.prefixed(format!("cannot read {}", connection.display_name())).in_setting(setting))
    }
}

impl DatabaseConnector for Postgres {
    fn begin(&self, connection: &DatabaseConnection, watch: &CancelToken) -> Result<Box<dyn TableTransaction>> {
        Ok(Box::new(Tables(Link::open(connection, "BEGIN", watch)?)))
    }
}
