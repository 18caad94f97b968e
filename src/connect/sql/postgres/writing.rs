//! One transaction that loads tables.

use std::io::Write;
use std::pin::pin;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use bytes::Bytes;
use futures::SinkExt;

use super::casts;
use super::link::Link;
use crate::connect::Batches;
use crate::connect::network::RUNTIME;
use crate::connect::sql::loader::{Conversion, Session, TableColumn};
use crate::connect::sql::{qualified, quoted};
use crate::diagnostics::{Error, Result, messages};
use crate::value::Type;
use crate::value::print::{NullFields, Printer};

/// Longer names are cut short without an error.
const LONGEST_NAME: usize = 63;
/// The server says nothing while it works through a large load, so each row that it may touch adds to the timeout.
const TIME_PER_ROW: Duration = Duration::from_micros(200);

/// A domain counts as the type that it is made of, also inside another domain or an array.
const COLUMNS: &str = "WITH RECURSIVE types AS (
        SELECT attnum, attname, atttypid AS id, atttypmod AS size, '' AS brackets, 0 AS depth
        FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
    UNION ALL
        SELECT attnum, attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
            CASE typtype WHEN 'd' THEN typtypmod ELSE size END, CASE typtype WHEN 'd' THEN brackets ELSE '[]' END, depth + 1
        FROM types JOIN pg_type ON pg_type.oid = id WHERE typtype = 'd' OR typinput = 'array_in'::regproc
    ) SELECT DISTINCT ON (attnum) attname::text, format_type(id, size) || brackets FROM types ORDER BY attnum, depth DESC";
const FOLLOWERS: &str = "SELECT conrelid::regclass::text FROM pg_constraint \
    WHERE confrelid = to_regclass($1) AND conrelid <> confrelid AND confdeltype IN ('c', 'n', 'd')";
/// The planner's guess at the rows of a table and its partitions. Nothing for a view or a foreign table.
const SIZE: &str = "SELECT (SELECT sum(greatest(reltuples, 0))::bigint FROM pg_class part WHERE part.oid = own.oid \
    OR part.oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = own.oid)) \
    FROM pg_class own WHERE oid = to_regclass($1) AND relkind IN ('r', 'p')";

/// Rows in the text format of `COPY`, after `before` others. With `numbers`, a last column counts them.
fn copy_text(batch: &RecordBatch, before: usize, numbers: bool) -> Result<Bytes> {
    let printers: Vec<_> = batch.columns().iter().map(|column| (column, Printer::new(column))).collect();
    let (mut out, mut cell) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        let number = before + row + 1;
        for ((column, printer), field) in printers.iter().zip(batch.schema_ref().fields()) {
            cell.clear();
            match column.as_binary_opt::<i32>() {
                _ if printer.is_null(row) => out.extend_from_slice(b"\\N"),
                Some(binaries) => _ = write!(cell, "\\x{}", hex::encode(binaries.value(row))),
                None if column.data_type().is_nested() => printer.json(row, NullFields::Keep, &mut cell),
                None => printer.text(row, &mut cell),
            }
            for byte in &cell {
                match byte {
                    b'\\' | b'\t' | b'\n' | b'\r' => out.extend(byte.escape_ascii()),
                    0 => {
                        let place = format!("{} in row {number}", field.name());
                        return Err(Error::data(format!(
                            "{place} holds a NUL character, which PostgreSQL cannot store"
                        )));
                    }
                    _ => out.push(*byte),
                }
            }
            out.push(b'\t');
        }
        if numbers {
            _ = write!(out, "{number}\t");
        }
        out.pop();
        out.push(b'\n');
    }
    Ok(out.into())
}

impl Link {
    fn allow_time_for(&mut self, rows: impl TryInto<u32>) {
        self.patience += TIME_PER_ROW * rows.try_into().unwrap_or(u32::MAX);
    }
}

impl Session for Link {
    const STAGED_TYPE: &str = "text";

    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.request(self.client.execute(sql, &[]))
    }

    fn first_text(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.request(self.client.query_opt(sql, &[]))?.map(|row| row.get(0)))
    }

    fn columns(&mut self, table: &[String]) -> Result<Vec<TableColumn>> {
        let rows = self.request(self.client.query(COLUMNS, &[&qualified(table)]))?;
        Ok(rows.iter().map(|row| TableColumn { name: row.get(0), ty: row.get(1) }).collect())
    }

    fn lock(&mut self, table: &[String]) -> Result<()> {
        let table = qualified(table);
        let Some(size) = self.request(self.client.query_opt(SIZE, &[&table]))? else { return Ok(()) };
        self.allow_time_for(size.get::<_, i64>(0));
        self.execute(&format!("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")).map(drop)
    }

    fn may_read(&mut self, table: &[String]) -> Result<bool> {
        let question = "SELECT has_any_column_privilege(to_regclass($1), 'SELECT')";
        Ok(self.request(self.client.query_one(question, &[&qualified(table)]))?.get::<_, Option<bool>>(0) == Some(true))
    }

    fn followers(&mut self, table: &[String]) -> Result<Vec<String>> {
        let rows = self.request(self.client.query(FOLLOWERS, &[&qualified(table)]))?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn fill(&mut self, table: &str, columns: usize, numbers: bool, batches: Batches) -> Result<()> {
        let described = self.request(self.client.prepare(&format!("SELECT * FROM {table}")))?;
        let names: Vec<String> =
            described.columns()[..columns + usize::from(numbers)].iter().map(|it| quoted(it.name())).collect();
        let statement = format!("COPY {table} ({}) FROM STDIN", names.join(", "));
        let mut copying = pin!(self.request(self.client.copy_in(&statement))?);
        let mut rows = 0;
        for batch in batches {
            let batch = batch?;
            self.request(copying.send(copy_text(&batch, rows, numbers)?))?;
            rows += batch.num_rows();
        }
        self.allow_time_for(rows);
        self.request(copying.finish())?;
        // Without figures, the planner takes a staged table for a small one.
        if numbers {
            self.execute(&format!("ANALYZE {table}"))?;
        }
        Ok(())
    }

    fn prepare(&mut self) -> Result<()> {
        self.execute("SET CONSTRAINTS ALL IMMEDIATE").map(drop).map_err(|error| error.prefixed("cannot commit"))
    }

    /// It cannot be cancelled, since nobody would know the outcome.
    fn commit(self) -> Result<()> {
        let answer = RUNTIME.block_on(self.in_time(async { Ok(self.client.batch_execute("COMMIT").await) }));
        let is_unknown = |error: Error| error.prefixed("the commit may or may not have happened");
        match answer.map_err(is_unknown)? {
            Ok(()) => Ok(()),
            Err(error) if error.code().is_some() => Err(Error::from(error).prefixed("cannot commit")),
            Err(error) => Err(is_unknown(error.into())),
        }
    }

    fn check_name(name: &str) -> Result<()> {
        match (1..=LONGEST_NAME).contains(&name.len()) && !name.contains('\0') {
            true => Ok(()),
            false => Err(Error::data(format!(
                "a name there has 1 to {LONGEST_NAME} bytes, so {} needs another",
                messages::quoted(name)
            ))),
        }
    }

    fn type_name(&mut self, _: &str, ty: &Type) -> Result<String> {
        Ok(casts::type_name(ty))
    }

    fn conversion(&mut self, staged: &str, from: &Type, _: &str, to: &TableColumn) -> Result<Conversion> {
        let loss = if casts::type_name(from) == to.ty { None } else { casts::loss(staged, from, &to.ty) };
        Ok(Conversion { value: casts::cast(staged, from, &to.ty), loss })
    }
}
