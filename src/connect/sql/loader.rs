//! Puts a sink's rows in a table, in SQL that both databases take.
//!
//! Rows for a table that exists go into a temporary one first, where it can be seen whether its types would change them.

use super::{qualified, quoted};
use crate::connect::{Batches, DatabaseConnection, SinkTransaction, TableTransaction};
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::value::{Fields, Type};

pub const STAGED: &str = "flowmill_staged";
/// What to do about a column that the table fills itself.
pub const LEAVE_OUT: &str = "Leave it out of the sink's columns";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Create,
    Append,
    /// Empties the table and keeps it, with its keys, grants and other columns.
    Replace,
    /// Drops the table and makes it anew.
    Recreate,
    Upsert,
}

#[derive(Clone, Debug)]
pub struct Load {
    pub columns: Fields,
    pub mode: Mode,
    pub keys: Vec<String>,
    /// The marks that an upsert does not act on.
    pub ignored: Vec<&'static str>,
    /// The rows have one more column, which holds `insert`, `update`, `upsert` or `delete`.
    pub is_marked: bool,
}

pub struct TableColumn {
    pub name: String,
    /// As the database spells it.
    pub ty: String,
}

/// SQL that takes a staged value to a table's column.
pub struct Conversion {
    pub value: String,
    /// The condition on which the column would hold another value than the staged one.
    pub loss: Option<String>,
}

/// A connection inside its one transaction. Dropping it takes everything back.
pub trait Session {
    /// The type of a staged column, which must keep any value as it comes.
    const STAGED_TYPE: &str;

    /// Gives the number of rows that it changed.
    fn execute(&mut self, sql: &str) -> Result<u64>;

    fn first_text(&mut self, sql: &str) -> Result<Option<String>>;

    /// A missing table has none.
    fn columns(&mut self, table: &[String]) -> Result<Vec<TableColumn>>;

    /// Keeps other writers off a table, where the transaction does not do that already.
    fn lock(&mut self, _table: &[String]) -> Result<()> {
        Ok(())
    }

    /// A user may have the right to write a table but not to read it.
    fn may_read(&mut self, _table: &[String]) -> Result<bool> {
        Ok(true)
    }

    /// The other tables, quoted, whose rows change when this one's are deleted.
    fn followers(&mut self, table: &[String]) -> Result<Vec<String>>;

    /// Fills the first columns of a table. With `numbers`, the next one counts the rows.
    fn fill(&mut self, table: &str, columns: usize, numbers: bool, batches: Batches) -> Result<()>;

    /// Checks now what the database would check only at the commit.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(self) -> Result<()>;

    fn check_name(name: &str) -> Result<()>;

    /// Whether [`Self::type_name`] has to see the values.
    fn needs_staging(_: &Type) -> bool {
        false
    }

    /// The type of a new column for a staged one.
    fn type_name(&mut self, staged: &str, ty: &Type) -> Result<String>;

    /// May change how a column of an existing table stores its values, before the staged ones go there.
    fn adapt(&mut self, _staged: &str, _from: &Type, _table: &[String], _to: &TableColumn) -> Result<()> {
        Ok(())
    }

    fn conversion(&mut self, staged: &str, from: &Type, table: &str, to: &TableColumn) -> Result<Conversion>;

    /// A converted value in the form in which it matches the table's equal key.
    fn key(&mut self, value: String, _from: &Type, _table: &str, _to: &TableColumn) -> Result<String> {
        Ok(value)
    }

    /// Stores the digits of staged values that the column itself has no room for.
    fn keep_digits(&mut self, _staged: &str, _table: &str, _to: &TableColumn, _tally: &StatsCollector) -> Result<()> {
        Ok(())
    }

    /// Finds what shows only once the rows are in the table.
    fn check_stored(&mut self, _from: &Type, _table: &str, _to: &TableColumn) -> Result<()> {
        Ok(())
    }
}

pub struct Tables<S>(pub S);

impl<S: Session> TableTransaction for Tables<S> {
    fn clear(&mut self, connection: &DatabaseConnection, load: &Load, stats: &StatsCollector) -> Result<()> {
        if load.mode != Mode::Replace {
            return Ok(());
        }
        let mut loading = TableLoader { session: &mut self.0, table: qualified(&connection.table), load, stats };
        loading
            .clear(&connection.table)
            .map_err(|error| error.prefixed(format!("cannot write {}", connection.display_name())))
    }

    fn load(
        &mut self,
        connection: &DatabaseConnection,
        load: &Load,
        batches: Batches,
        stats: &StatsCollector,
    ) -> Result<()> {
        let mut loading = TableLoader { session: &mut self.0, table: qualified(&connection.table), load, stats };
        loading
            .all(&connection.table, batches)
            .map_err(|error| error.prefixed(format!("cannot write {}", connection.display_name())))
    }
}

impl<S: Session> SinkTransaction for Tables<S> {
    fn prepare(&mut self) -> Result<()> {
        self.0.prepare()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.0.commit()
    }
}

struct TableLoader<'a, S> {
    session: &'a mut S,
    table: String,
    load: &'a Load,
    stats: &'a StatsCollector,
}

/// One of the flow's columns: as it is staged, as the table names it, and as a value for that.
struct Column {
    staged: String,
    target: String,
    value: String,
    is_key: bool,
}

fn staged_column(index: usize) -> String {
    format!("s.c{index}")
}

impl<S: Session> TableLoader<'_, S> {
    fn all(&mut self, name: &[String], batches: Batches) -> Result<()> {
        let Load { columns, mode, is_marked, .. } = self.load;
        name.iter().map(String::as_str).chain(columns.names()).try_for_each(S::check_name)?;
        let is_new = self.make_room(name)?;
        if is_new && *mode != Mode::Upsert && !is_marked && !columns.iter().any(|(_, ty)| S::needs_staging(ty)) {
            self.create()?;
            return self.session.fill(&self.table, columns.len(), false, batches);
        }
        self.stage(batches)?;
        if is_new { self.create() } else { self.adapt(name) }?;
        let existing = self.session.columns(name)?;
        let targets = self.targets(&existing)?;
        let converted = self.convert(&targets)?;
        if *mode == Mode::Upsert { self.merge(&converted) } else { self.append(&converted) }?;
        for ((_, ty), target) in columns.iter().zip(targets) {
            self.session.check_stored(ty, &self.table, target)?;
        }
        self.session.execute(&format!("DROP TABLE {STAGED}")).map(drop)
    }

    /// Empties the table, if there is one.
    fn clear(&mut self, name: &[String]) -> Result<()> {
        name.iter().try_for_each(|part| S::check_name(part))?;
        let existing = self.session.columns(name)?;
        if existing.is_empty() {
            return Ok(());
        }
        self.targets(&existing)?;
        self.empty(name)
    }

    fn adapt(&mut self, name: &[String]) -> Result<()> {
        let existing = self.session.columns(name)?;
        for (index, ((_, ty), target)) in self.load.columns.iter().zip(self.targets(&existing)?).enumerate() {
            self.session.adapt(&staged_column(index), ty, name, target)?;
        }
        Ok(())
    }

    /// Does what the mode says to a table that exists, beyond [`Self::clear`]. Gives whether the table has to be created.
    fn make_room(&mut self, name: &[String]) -> Result<bool> {
        let existing = self.session.columns(name)?;
        if existing.is_empty() {
            return self.refuse_second_spelling(name).map(|()| true);
        }
        match self.load.mode {
            Mode::Create => {
                let fixes =
                    [Fix::new("Add the rows", "mode", "append"), Fix::new("Replace its rows", "mode", "replace")];
                Err(Error::data("the table exists. Set mode to append, replace or upsert").with_fixes(fixes))
            }
            Mode::Recreate => {
                self.spare_followers(name)?;
                self.session.execute(&format!("DROP TABLE {}", self.table)).map(|_| true)
            }
            Mode::Append | Mode::Replace | Mode::Upsert => self.targets(&existing).map(|_| false),
        }
    }

    /// In SQL, `Orders` means `orders`, so a second table is hardly what the user wants.
    fn refuse_second_spelling(&mut self, name: &[String]) -> Result<()> {
        let folded: Vec<String> = name.iter().map(|part| part.to_ascii_lowercase()).collect();
        if folded == name || self.session.columns(&folded)?.is_empty() {
            return Ok(());
        }
        let other = folded.join(".");
        let problem = format!("there is no such table, but there is {other}. Capitals count here");
        Err(Error::data(problem).with_fixes([Fix::new(format!("Write to {other}"), "table", other)]))
    }

    fn empty(&mut self, name: &[String]) -> Result<()> {
        self.session.lock(name)?;
        self.spare_followers(name)?;
        self.session.execute(&format!("DELETE FROM {}", self.table)).map_err(|error| {
            error.reworded(|told| match told.to_lowercase().contains("foreign key") {
                true => {
                    format!("{told}. Use the mode upsert, or also replace the rows that refer to it, in a later sink")
                }
                false => told.to_owned(),
            })
        })?;
        if !self.session.may_read(name)? {
            return Ok(());
        }
        match self.session.first_text(&format!("SELECT 'any' FROM {} LIMIT 1", self.table))? {
            Some(_) => {
                Err(Error::data("a trigger, a rule or a policy keeps rows from being deleted").in_setting("mode"))
            }
            None => Ok(()),
        }
    }

    fn spare_followers(&mut self, name: &[String]) -> Result<()> {
        for other in self.session.followers(name)? {
            if self.session.first_text(&format!("SELECT 'any' FROM {other} LIMIT 1"))?.is_some() {
                let problem = format!(
                    "replacing its rows would delete or change those of {other}, which refer to them. Use upsert"
                );
                return Err(Error::data(problem).in_setting("mode"));
            }
        }
        Ok(())
    }

    fn create(&mut self) -> Result<()> {
        let mut parts = Vec::new();
        for (index, (name, ty)) in self.load.columns.iter().enumerate() {
            parts.push(format!("{} {}", quoted(name), self.session.type_name(&staged_column(index), ty)?));
        }
        if !self.load.keys.is_empty() {
            let keys: Vec<String> = self.load.keys.iter().map(|key| quoted(key)).collect();
            parts.push(format!("PRIMARY KEY ({})", keys.join(", ")));
        }
        self.session.execute(&format!("CREATE TABLE {} ({})", self.table, parts.join(", "))).map(drop)
    }

    fn stage(&mut self, batches: Batches) -> Result<()> {
        let (columns, is_marked) = (&self.load.columns, self.load.is_marked);
        let filled = (0..columns.len()).map(|place| format!("c{place} {}", S::STAGED_TYPE));
        let rest = if is_marked { "mark text, place bigint" } else { "place bigint, mark text DEFAULT 'upsert'" };
        self.session
            .execute(&format!("CREATE TEMPORARY TABLE {STAGED} ({}, {rest})", filled.collect::<Vec<_>>().join(", ")))?;
        self.session.fill(STAGED, columns.len() + usize::from(is_marked), true, batches)?;
        for mark in &self.load.ignored {
            let rows = self.session.execute(&format!("DELETE FROM {STAGED} WHERE mark = '{mark}'"))?;
            self.stats.count(&format!("marked for {mark} and passed over"), rows as usize);
        }
        Ok(())
    }

    /// The table's column for each of the flow's.
    fn targets<'t>(&self, existing: &'t [TableColumn]) -> Result<Vec<&'t TableColumn>> {
        let names: Fields = existing.iter().map(|column| (column.name.clone(), Type::Null)).collect();
        let target = |name: &str| {
            if let Some(index) = names.find(name)?.and_then(|(found, _)| names.index_of(found)) {
                return Ok(&existing[index]);
            }
            let error = Error::data(format!("the table has {}", messages::unknown("column", name, names.names())));
            let fix = Fix::new("Drop the table with its keys and grants, and make it anew", "mode", "recreate");
            Err(if self.load.mode == Mode::Replace { error.with_fixes([fix]) } else { error })
        };
        self.load.columns.names().map(target).collect()
    }

    /// Stops if a column's type would change a staged value.
    fn convert(&mut self, targets: &[&TableColumn]) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for (index, ((name, own), target)) in self.load.columns.iter().zip(targets).enumerate() {
            let staged = staged_column(index);
            let Conversion { mut value, loss } = self.session.conversion(&staged, own, &self.table, target)?;
            if let Some(loss) = loss {
                let changed = self.first(&staged, &format!("mark <> 'delete' AND {loss}"));
                if let Some(changed) = changed.map_err(|error| error.prefixed(&target.name))? {
                    let (TableColumn { name, ty }, changed) = (target, messages::quoted(&changed));
                    return Err(Error::data(format!(
                        "{name} has the type {ty} there, which would change {changed}. Round or convert the value before \
                         the sink, or change the column's type. The mode recreate makes the table anew from the flow's types"
                    )));
                }
            }
            let is_key = self.load.keys.iter().any(|key| key == name);
            if is_key {
                value = self.session.key(value, own, &self.table, target)?;
            }
            self.session.keep_digits(&staged, &self.table, target, self.stats)?;
            columns.push(Column { staged, target: quoted(&target.name), value, is_key });
        }
        Ok(columns)
    }

    fn first(&mut self, value: &str, condition: &str) -> Result<Option<String>> {
        self.session.first_text(&format!("SELECT CAST({value} AS text) FROM {STAGED} s WHERE {condition} LIMIT 1"))
    }

    /// `rest` follows the staged table in the query.
    fn count(&mut self, rest: &str) -> Result<u64> {
        let count = self.session.first_text(&format!("SELECT CAST(count(*) AS text) FROM {STAGED} s {rest}"))?;
        Ok(count.and_then(|count| count.parse().ok()).unwrap_or(0))
    }

    fn insert(&mut self, columns: &[Column], rest: &str) -> Result<u64> {
        // A table that numbers its own rows refuses even an insert of none.
        let offered = self.count(rest)?;
        if offered == 0 {
            return Ok(0);
        }
        let (targets, values) =
            (listed(columns.iter(), ", ", |it| it.target.clone()), listed(columns.iter(), ", ", |it| it.value.clone()));
        let insert =
            format!("INSERT INTO {} ({targets}) SELECT {values} FROM {STAGED} s {rest} ORDER BY s.place", self.table);
        let taken = self.session.execute(&insert)?;
        self.stats.count("turned away by the table's own rules", offered.saturating_sub(taken) as usize);
        Ok(taken)
    }

    fn append(&mut self, columns: &[Column]) -> Result<()> {
        match self.load.is_marked.then(|| self.first("mark", "mark <> 'insert'")).transpose()?.flatten() {
            Some(mark) => Err(Error::data(format!("a row is marked for {mark}, which needs the mode upsert and keys"))
                .in_setting("mode")),
            None => self.insert(columns, "").map(drop),
        }
    }

    fn merge(&mut self, columns: &[Column]) -> Result<()> {
        let (table, keys) = (self.table.clone(), || columns.iter().filter(|column| column.is_key));
        if let Some(row) = self.first("place", &listed(keys(), " OR ", |it| format!("{} IS NULL", it.staged)))? {
            return Err(Error::data(format!("a key is null in row {row}")).in_setting("keys"));
        }
        let (key_values, same_key) = (
            listed(keys(), ", ", |it| it.value.clone()),
            listed(keys(), " AND ", |it| format!("t.{} = {}", it.target, it.value)),
        );
        let latest = format!("row_number() OVER (PARTITION BY {key_values} ORDER BY s.place DESC)");
        let ranked = format!("SELECT s.place, {latest} AS age FROM {STAGED} s WHERE s.mark <> 'insert'");
        let outdated = self
            .session
            .execute(&format!("DELETE FROM {STAGED} WHERE place IN (SELECT place FROM ({ranked}) r WHERE age > 1)"))?;
        let is_missing = listed(keys(), " AND ", |it| format!("t.{} IS NULL", it.target));
        let is_change = "s.mark IN ('update', 'delete')";
        let unmatched = self.count(&format!("LEFT JOIN {table} t ON {same_key} WHERE {is_change} AND {is_missing}"))?;
        let doomed = format!("SELECT {key_values} FROM {STAGED} s WHERE s.mark = 'delete'");
        let deleted = self.session.execute(&format!(
            "DELETE FROM {table} WHERE ({}) IN ({doomed})",
            listed(keys(), ", ", |it| it.target.clone())
        ))?;
        let changes =
            listed(columns.iter().filter(|column| !column.is_key), ", ", |it| format!("{} = {}", it.target, it.value));
        let update = format!(
            "UPDATE {table} AS t SET {changes} FROM {STAGED} s WHERE s.mark IN ('update', 'upsert') AND {same_key}"
        );
        let updated = if changes.is_empty() { 0 } else { self.session.execute(&update)? };
        let new = format!(
            "LEFT JOIN {table} t ON s.mark = 'upsert' AND {same_key} WHERE s.mark IN ('insert', 'upsert') AND {is_missing}"
        );
        let inserted = self.insert(columns, &new)?;
        let counts = [
            ("inserted", inserted),
            ("updated", updated),
            ("deleted", deleted),
            ("found no row to update or delete", unmatched),
            ("outdated by a later row with their key", outdated),
        ];
        counts.into_iter().for_each(|(what, count)| self.stats.count(what, count as usize));
        Ok(())
    }
}

fn listed<'a>(columns: impl Iterator<Item = &'a Column>, between: &str, each: impl Fn(&Column) -> String) -> String {
    columns.map(each).collect::<Vec<_>>().join(between)
}
