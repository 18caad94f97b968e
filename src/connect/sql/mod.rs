//! Databases. Names are always quoted, and values are always bound or streamed.

mod lines;
mod loader;
mod postgres;
mod sqlite;

pub use loader::{Load, Mode};
pub use postgres::{Address, Postgres};
pub use sqlite::Sqlite;

use super::{Database, DatabaseConnection};
use crate::diagnostics::{Error, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    /// With `$1`, `$2`… where the values go.
    pub text: String,
    pub values: Vec<(ValueKind, Option<String>)>,
}

/// What a bound value is, as far as SQLite has to know.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ValueKind {
    Number,
    Timestamp,
    Other,
}

impl Query {
    pub fn of(connection: &DatabaseConnection) -> Result<Self> {
        match (&connection.query, &connection.table[..]) {
            (Some(_), [_, ..]) => Err(Error::invalid("choose a table or write a query, not both").in_setting("query")),
            (Some(query), _) => Ok(query.clone()),
            (None, []) => Err(Error::unfinished("choose a table, or write a query").in_setting("table")),
            (None, table) => Ok(Self { text: format!("SELECT * FROM {}", qualified(table)), values: vec![] }),
        }
    }
}

/// Whether two connections to one kind of database may mean the same table.
pub fn is_same_table(first: &DatabaseConnection, second: &DatabaseConnection) -> bool {
    let (Some((name, schema)), Some((other_name, other_schema))) =
        (first.table.split_last(), second.table.split_last())
    else {
        return false;
    };
    if name.to_lowercase() != other_name.to_lowercase() {
        return false;
    }
    if first.database == Database::Sqlite {
        return first.info.address == second.info.address;
    }
    let (Ok(address), Ok(other)) = (Address::parse(&first.info.address), Address::parse(&second.info.address)) else {
        return false;
    };
    let schemas =
        |written: &[String], address: &Address| written.last().map_or(address.search_path(), |it| vec![it.clone()]);
    let others = schemas(other_schema, &other);
    address.is_same_database(&other)
        && schemas(schema, &address).iter().any(|own| others.iter().any(|it| it.eq_ignore_ascii_case(own)))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn qualified(table: &[String]) -> String {
    table.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(".")
}
