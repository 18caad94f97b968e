//! Decimals with more digits than SQLite's numbers hold.
//!
//! The column holds the nearest number, which SQLite's own SQL compares and sums correctly, and a side table holds all
//! the digits for that number. The column's type, such as `DECIMAL_1(38,20)`, identifies its entries there, so they are
//! still found through a view, an alias or a new name.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::values::{LONG_DECIMAL_HINT, as_nearest_number, is_too_long, without_trailing_zeros};
use crate::connect::sql::quoted;
use crate::connect::sql::session::{STAGING_TABLE, TableColumn};
use crate::diagnostics::{Error, Result};

/// The name of the side table.
pub const TABLE: &str = "flowmill_digits";

/// Returns the precision and scale, in parentheses, of a type whose digits are in the side table.
pub fn size_of(declared: &str) -> Option<&str> {
    let rest = declared.strip_prefix("DECIMAL_")?;
    let (number, size) = rest.split_at(rest.find('(')?);
    number.parse::<u32>().ok().map(|_| size)
}

/// Returns the first number after `last` that no column's type has.
pub fn unused_number(database: &Connection, last: u32) -> Result<u32> {
    let mut users = database.prepare("SELECT 1 FROM sqlite_schema WHERE instr(sql, 'DECIMAL_' || ?1 || '(')")?;
    let mut number = last + 1;
    while users.exists([number])? {
        number += 1;
    }
    Ok(number)
}

/// Records the digits of the staged values before they go into a column. Returns the number of rows that need it.
pub fn record(database: &Connection, staged: &str, table: &str, to: &TableColumn) -> Result<u64> {
    database.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS {TABLE} (column_type TEXT, number NUMERIC, digits TEXT, \
         PRIMARY KEY (column_type, number)) WITHOUT ROWID"
    ))?;
    let column = quoted(&to.name);
    // A second table with this type is a copy, which may still need the entries.
    let users = "(SELECT count(*) FROM sqlite_schema WHERE instr(sql, column_type))";
    let is_gone = format!("number NOT IN (SELECT {column} FROM {table} WHERE {column} IS NOT NULL)");
    let prune = format!("DELETE FROM {TABLE} WHERE {users} = 0 OR column_type = ?1 AND {users} = 1 AND {is_gone}");
    database.execute(&prune, [&to.ty])?;

    let number = as_nearest_number(staged);
    let is_long = is_too_long(staged);
    let digits = without_trailing_zeros(staged);
    let all = format!(
        "SELECT {number} AS number, iif({is_long}, {digits}, '') AS digits FROM {STAGING_TABLE} s \
         UNION ALL SELECT number, digits FROM {TABLE} WHERE column_type = ?1 \
         UNION ALL SELECT {column}, '' FROM {table} WHERE {column} NOT IN (SELECT number FROM {TABLE} WHERE column_type = ?1)"
    );
    let clash = format!("SELECT max(digits) FROM ({all}) GROUP BY number HAVING min(digits) <> max(digits) LIMIT 1");
    if let Some(value) = database.query_row(&clash, [&to.ty], |row| row.get::<_, String>(0)).optional()? {
        let message =
            format!("{value} in {} is so close to another value that SQLite would treat them as equal", to.name);
        return Err(Error::data(message).with_hint(LONG_DECIMAL_HINT));
    }
    let record =
        format!("INSERT OR REPLACE INTO {TABLE} SELECT ?1, {number}, {digits} FROM {STAGING_TABLE} s WHERE {is_long}");
    Ok(database.execute(&record, [&to.ty])? as u64)
}

/// Returns all the digits of a number in a column of that type, or `None` if the number is exact.
pub fn look_up(database: &Connection, column_type: &str, number: ValueRef) -> Result<Option<String>> {
    let mut lookup =
        database.prepare_cached(&format!("SELECT digits FROM {TABLE} WHERE column_type = ?1 AND number = ?2"))?;
    Ok(lookup.query_row((column_type, number), |row| row.get(0)).optional()?)
}
