//! One transaction on an SQLite file.

use std::io;
use std::path::{Path, PathBuf};

use regex::Regex;
use rusqlite::{OpenFlags, OptionalExtension, params_from_iter};

use super::values::{self, Affinity};
use super::{digits, open};
use crate::connect::sql::loader::{Conversion, STAGED, Session, TableColumn};
use crate::connect::sql::{qualified, quoted};
use crate::connect::{Batches, CancelToken, DatabaseConnection};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result, messages};
use crate::disk::commit::sync_folder;
use crate::disk::scratch::Scratch;
use crate::value::Type;
use crate::value::print::Printer;

pub struct Writing {
    database: rusqlite::Connection,
    watch: CancelToken,
    new_file: Option<NewFile>,
    /// The number in the last type that was made for [`digits`].
    last_type_number: u32,
    /// How many temporary tables of key spellings there are.
    spelling_tables: u32,
}

/// A new database is made aside, so that a run that fails or is killed leaves none.
struct NewFile {
    scratch: Scratch,
    target: PathBuf,
}

impl NewFile {
    fn beside(target: &Path) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(target);
        std::fs::create_dir_all(folder)?;
        Ok(Self { scratch: Scratch::inside(folder)?, target: target.to_owned() })
    }

    fn path(&self) -> PathBuf {
        self.scratch.path().join("database")
    }

    fn move_into_place(&self) -> io::Result<()> {
        if self.target.exists() {
            return Err(io::Error::other("another program made it during the run"));
        }
        // SQLite would play the log of a deleted database back into this one.
        for ending in ["-journal", "-wal"] {
            _ = std::fs::remove_file(format!("{}{ending}", self.target.display()));
        }
        std::fs::rename(self.path(), &self.target)?;
        sync_folder(&self.target.with_file_name(""));
        Ok(())
    }
}

impl Writing {
    pub fn begin(connection: &DatabaseConnection, watch: &CancelToken) -> Result<Self> {
        let target = Path::new(&connection.info.address);
        let new_file = (!target.exists()).then(|| NewFile::beside(target)).transpose();
        let new_file = new_file.map_err(|error| Error::file("make", target, error))?;
        let path = new_file.as_ref().map_or(target.to_owned(), NewFile::path);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let database = open(&path, flags, connection, watch)?;
        values::add_functions(&database)?;
        // With a weaker lock, a reader could hold up the commit after other places have committed.
        database.execute_batch("BEGIN EXCLUSIVE")?;
        Ok(Self { database, watch: watch.clone(), new_file, last_type_number: 0, spelling_tables: 0 })
    }

    fn has_row(&mut self, table: &str, condition: &str) -> Result<bool> {
        Ok(self.first_text(&format!("SELECT 'any' FROM {table} s WHERE {condition} LIMIT 1"))?.is_some())
    }

    /// `BLOB` in the name of a type keeps SQLite from turning digits into a double.
    fn decimal_type(&mut self, staged: &str) -> Result<String> {
        if !self.has_row(STAGED, &values::is_too_long(staged))? {
            return Ok("DECIMAL".into());
        }
        let stored = format!("(SELECT {} AS stored FROM {STAGED} s)", values::as_number(staged));
        if self.first_text(&values::first_misordered(&stored, "stored"))?.is_none() {
            return Ok("DECIMAL_BLOB".into());
        }
        self.last_type_number = digits::unused_number(&self.database, self.last_type_number)?;
        Ok(format!("DECIMAL_{}", self.last_type_number))
    }

    /// Text matches only as it is spelled, so a key takes the spelling that its column already has for it.
    fn in_stored_spelling(
        &mut self,
        value: &str,
        table: &str,
        column: &str,
        canonical: fn(&str) -> String,
    ) -> Result<String> {
        self.spelling_tables += 1;
        let spellings = format!("flowmill_spellings_{}", self.spelling_tables);
        self.database.execute_batch(&format!(
            "CREATE TEMPORARY TABLE {spellings} (canonical NOT NULL PRIMARY KEY, stored) WITHOUT ROWID; \
             INSERT OR IGNORE INTO {spellings} SELECT {}, {column} FROM {table}",
            canonical(column)
        ))?;
        Ok(format!("coalesce((SELECT stored FROM {spellings} WHERE canonical = {}), {value})", canonical(value)))
    }
}

/// Text counts as a timestamp where its column is declared as one.
fn is_timestamp(from: &Type, to: &TableColumn) -> bool {
    let is_declared = ["TIMESTAMP", "DATETIME"].iter().any(|name| to.ty.eq_ignore_ascii_case(name));
    *from == Type::Timestamp || *from == Type::String && is_declared
}

impl Session for Writing {
    const STAGED_TYPE: &str = "";

    fn execute(&mut self, sql: &str) -> Result<u64> {
        Ok(self.database.execute(sql, [])? as u64)
    }

    fn first_text(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.database.query_row(sql, [], |row| row.get(0)).optional()?)
    }

    fn columns(&mut self, table: &[String]) -> Result<Vec<TableColumn>> {
        let mut statement = self.database.prepare(&format!("PRAGMA main.table_xinfo({})", quoted(&table.join("."))))?;
        let columns =
            statement.query_map([], |row| Ok(TableColumn { name: row.get("name")?, ty: row.get("type")? }))?;
        Ok(columns.collect::<Result<_, _>>()?)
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
        let mut number: i64 = 0;
        for batch in batches {
            let batch = batch?;
            let printers: Vec<_> = batch.columns().iter().map(|column| (column, Printer::new(column))).collect();
            for row in 0..batch.num_rows() {
                number += 1;
                let values = printers.iter().map(|(column, printer)| values::value_at(column, printer, row));
                insert.execute(params_from_iter(
                    values.chain(numbers.then_some(Ok(number.into()))).collect::<Result<Vec<_>>>()?,
                ))?;
            }
            self.watch.check()?;
        }
        Ok(())
    }

    fn commit(self) -> Result<()> {
        self.database.execute_batch("COMMIT")?;
        drop(self.database);
        let Some(file) = self.new_file else { return Ok(()) };
        file.move_into_place().map_err(|error| Error::file("write", &file.target, error))
    }

    fn check_name(name: &str) -> Result<()> {
        if name.contains('\0') {
            Err(Error::data(format!("{} cannot be a name", messages::quoted(name))))
        } else {
            Ok(())
        }
    }

    fn needs_staging(ty: &Type) -> bool {
        matches!(ty, Type::Decimal(..))
    }

    fn type_name(&mut self, staged: &str, ty: &Type) -> Result<String> {
        Ok(match ty {
            Type::Decimal(precision, scale) => format!("{}({precision},{scale})", self.decimal_type(staged)?),
            Type::Boolean | Type::Date | Type::Timestamp => ty.name().to_uppercase(),
            Type::Binary => "BLOB".into(),
            // It has no type yet, and such a column keeps whatever comes later.
            Type::Null => String::new(),
            _ if ty.is_integral() => "INTEGER".into(),
            _ if ty.is_floating() => "REAL".into(),
            _ if ty.is_nested() => "JSON_TEXT".into(),
            _ => "TEXT".into(),
        })
    }

    /// The decimal types that Flowmill makes up are only ways to store values, so an empty table gets the one that suits
    /// its new rows. Without rows, the type's name is all that changes, which SQLite's manual allows under ALTER TABLE.
    fn adapt(&mut self, staged: &str, from: &Type, table: &[String], to: &TableColumn) -> Result<()> {
        let Some((name, _)) = to.ty.split_once('(') else { return Ok(()) };
        let is_text = matches!(name, "DECIMAL_TEXT" | "DECIMAL_BLOB");
        if !is_text || !from.is_number() || self.has_row(&qualified(table), "true")? {
            return Ok(());
        }
        let spellings = [quoted(&to.name), to.name.clone()].map(|it| regex::escape(&it)).join("|");
        let declaration = Regex::new(&format!(r"([(,]\s*(?:{spellings})\s+){name}\(")).expect("the name is escaped");
        let (own_entry, table) = ("type = 'table' AND name = ?1 COLLATE NOCASE", table.join("."));
        let definition = format!("SELECT sql FROM sqlite_schema WHERE {own_entry}");
        let Some(old) = self.database.query_row(&definition, [&table], |row| row.get::<_, String>(0)).optional()?
        else {
            return Ok(());
        };
        let new = declaration.replace(&old, format!("${{1}}{}(", self.decimal_type(staged)?)).into_owned();
        let version: i64 = self.database.query_row("PRAGMA schema_version", [], |row| row.get(0))?;
        self.database.execute_batch("PRAGMA writable_schema = ON")?;
        self.database.execute(&format!("UPDATE sqlite_schema SET sql = ?2 WHERE {own_entry}"), [table, new])?;
        let reload = format!("PRAGMA schema_version = {}; PRAGMA writable_schema = RESET", version + 1);
        Ok(self.database.execute_batch(&reload)?)
    }

    fn conversion(&mut self, staged: &str, from: &Type, table: &str, to: &TableColumn) -> Result<Conversion> {
        let affinity = Affinity::of(&to.ty);
        let value = match from {
            Type::Decimal(..) if digits::size_of(&to.ty).is_some() => {
                return Ok(Conversion { value: values::as_nearest_number(staged), loss: None });
            }
            Type::Decimal(..) if affinity != Affinity::Text => values::as_number(staged),
            // Two spellings in one column would not sort together.
            _ if is_timestamp(from, to) => {
                let mut spelled = values::as_timestamp(staged);
                if self.has_row(table, &format!("{} GLOB '????-??-??T*'", quoted(&to.name)))? {
                    spelled = format!("replace({spelled}, ' ', 'T') || 'Z'");
                }
                format!("coalesce({spelled}, {staged})")
            }
            _ => staged.to_owned(),
        };
        Ok(Conversion { value, loss: values::loss(staged, from, affinity) })
    }

    fn key(&mut self, value: String, from: &Type, table: &str, to: &TableColumn) -> Result<String> {
        let canonical = match to.ty.starts_with("DECIMAL_TEXT") && from.is_number() {
            true => values::without_trailing_zeros,
            false if is_timestamp(from, to) => values::as_timestamp,
            false => return Ok(value),
        };
        self.in_stored_spelling(&value, table, &quoted(&to.name), canonical)
    }

    fn keep_digits(&mut self, staged: &str, table: &str, to: &TableColumn, stats: &StatsCollector) -> Result<()> {
        if digits::size_of(&to.ty).is_some() {
            let rows = digits::keep(&self.database, staged, table, to)?;
            stats.count(&format!("with the last digits of {} only in {}", to.name, digits::TABLE), rows as usize);
        }
        Ok(())
    }

    fn check_stored(&mut self, from: &Type, table: &str, to: &TableColumn) -> Result<()> {
        let column = quoted(&to.name);
        let may_hold_text = matches!(from, Type::Decimal(..)) && Affinity::of(&to.ty) == Affinity::None;
        if !may_hold_text || !self.has_row(table, &values::is_too_long(&column))? {
            return Ok(());
        }
        let Some(value) = self.first_text(&values::first_misordered(table, &column))? else { return Ok(()) };
        Err(Error::data(format!(
            "{value} in {} has more digits than a number in SQLite, and as text it would compare wrongly. Round the \
             column, or write it as text with toString",
            to.name
        )))
    }
}
