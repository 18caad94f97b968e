//! From a run's staged outputs to their places. Everything is made ready before anything is committed.

use std::path::PathBuf;

use futures::TryStreamExt;
use indexmap::IndexMap;
use indexmap::map::Entry;

use super::earlier_files::{self, EarlierFiles};
use super::{workbooks, write};
use crate::compile::{CompiledFlow, Guard, Job};
use crate::connect::{
    CancelToken, Changes, Connection, ConnectionInfo, Database, DatabaseConnection, ObjectId, SinkTransaction,
    StoreConnection, TableTransaction, Uploads,
};
use crate::diagnostics::stats::{NoteKind, StatsCollector};
use crate::diagnostics::{Error, Result};
use crate::disk::commit::{Staging, Transaction};
use crate::engine::exec::spill::{SpillBuffer, SpilledBatch};
use crate::engine::exec::stream::BatchStream;
use crate::engine::{Control, Phase};
use crate::plan::{Files, Target, Write};

pub enum Staged {
    Files(Staging),
    Rows(Vec<SpilledBatch>),
    /// A sheet of this workbook, which another sink has staged.
    Sheet(PathBuf),
}

pub struct Sink<'a> {
    pub name: &'a str,
    pub write: &'a Write,
    pub staged: Staged,
    pub stats: StatsCollector,
}

impl Staged {
    /// Rows for a table wait on disk, so that its transaction is short and never sees a run that starts again. So do
    /// those for a workbook that several sinks write.
    pub async fn of(rows: BatchStream, write: &Write, shares_a_workbook: bool, stats: StatsCollector) -> Result<Self> {
        match &write.target {
            Target::Files(files) if !shares_a_workbook => {
                write::write(rows, files, write.is_remote(), stats).await.map(Self::Files)
            }
            _ => {
                let mut spool = SpillBuffer::new(0);
                rows.batches()
                    .and_then(|batch| std::future::ready(spool.store(batch)))
                    .try_collect()
                    .await
                    .map(Self::Rows)
            }
        }
    }
}

impl Sink<'_> {
    fn local_staging(&self) -> Option<&Staging> {
        match &self.staged {
            Staged::Files(staging) if !self.write.is_remote() => Some(staging),
            _ => None,
        }
    }

    fn staged_files(&self) -> &[PathBuf] {
        self.local_staging().map_or(&[], |staging| &staging.targets)
    }

    pub fn local_files(&self) -> &[PathBuf] {
        match &self.staged {
            Staged::Sheet(workbook) if !self.write.is_remote() => std::slice::from_ref(workbook),
            _ => self.staged_files(),
        }
    }

    fn staged_objects(&self, connection: Option<&Connection>) -> Vec<ObjectId> {
        let (Staged::Files(staging), Some(Connection::Store(store))) = (&self.staged, connection) else {
            return vec![];
        };
        let address = ObjectId::of(store);
        staging.files().iter().map(|(name, _)| address.with_name(name)).collect()
    }
}

/// A guard that knows every output, including those that are named by values.
fn claim_outputs(job: &Job, compiled: &CompiledFlow, sinks: &[Sink]) -> Result<Guard> {
    let mut guard = Guard::of_inputs(job, compiled);
    for sink in sinks {
        sink.staged_files().iter().try_for_each(|file| guard.claim(sink.name, file))?;
        sink.staged_objects(compiled.sink_connection(sink.name))
            .into_iter()
            .try_for_each(|object| guard.claim_object(sink.name, object))?;
    }
    Ok(guard)
}

/// Makes the local sinks' files ready to be moved.
fn prepare_files(job: &Job, guard: &Guard, sinks: Vec<Sink>) -> Result<Vec<Staging>> {
    let mut earlier_files = EarlierFiles::of(job.file.as_deref());
    let mut stagings = Vec::new();
    for Sink { name, write, staged, stats } in sinks {
        let (Staged::Files(mut staging), Target::Files(files)) = (staged, &write.target) else { continue };
        let mut prepare = || {
            let shared = workbooks::keep_other_sheets(files, &staging)?;
            for file in staging.seal()? {
                let note = format!("{} now belongs to this user, who may not give files away", file.display());
                stats.note(NoteKind::ChangedOwner, note);
            }
            if files.file_per.is_some() {
                earlier_files.settle(files, &mut staging, &shared, guard, &stats)
            } else {
                Ok(())
            }
        };
        prepare().map_err(|error| error.in_node(name))?;
        stagings.push(staging);
    }
    stagings.extend(earlier_files.staged());
    Ok(stagings)
}

/// Makes a sink's files ready to be sent to a store.
fn prepare_objects(
    job: &Job,
    guard: &Guard,
    store: &StoreConnection,
    stats: &StatsCollector,
    files: &Files,
    staging: &Staging,
    watch: &CancelToken,
) -> Result<Changes> {
    let has_other_sheets = workbooks::keep_other_sheets_in_store(files, staging, store, watch)?;
    let mut changes = Changes { files: staging.files(), ..Changes::default() };
    if files.file_per.is_some() && !files.keeps_earlier_files {
        earlier_files::settle_in_store(job.file.as_deref(), store, &mut changes, guard, watch, stats)?;
    }
    // Without the flow's mark, no later run removes a workbook with somebody's sheets in it.
    changes.writer_id.take_if(|_| has_other_sheets);
    Ok(changes)
}

/// An open transaction, with the name and the connection of its first sink.
struct OpenTransaction<'a> {
    sink: &'a str,
    info: &'a ConnectionInfo,
    transaction: Box<dyn SinkTransaction>,
}

/// An error of a connector as the user sees it: at its sink, and without secrets.
fn at_sink(error: Error, sink: &str, info: &ConnectionInfo) -> Error {
    info.redacted(error).in_node(sink)
}

/// Loads the tables, and returns the uncommitted transactions. The sinks of one database share a transaction.
fn load_tables<'a>(
    sinks: Vec<(Sink<'a>, &'a DatabaseConnection)>,
    control: &Control,
) -> Result<Vec<OpenTransaction<'a>>> {
    let mut open: IndexMap<&str, (&str, &DatabaseConnection, Box<dyn TableTransaction>)> = IndexMap::new();
    for (sink, connection) in &sinks {
        if let Entry::Vacant(entry) = open.entry(&connection.info.address) {
            let transaction = connection.begin(&control.watch_of(Phase::Writing));
            let transaction = transaction.map_err(|error| at_sink(error, sink.name, &connection.info))?;
            entry.insert((sink.name, connection, transaction));
        }
    }
    // A table is filled after those that it refers to, and so has to be emptied before them.
    for (sink, connection) in sinks.iter().rev() {
        let Target::Table(load) = &sink.write.target else { continue };
        let (.., transaction) = &mut open[connection.info.address.as_str()];
        let cleared = transaction.clear(connection, load, &sink.stats);
        cleared.map_err(|error| at_sink(error, sink.name, &connection.info))?;
    }
    for (sink, connection) in sinks {
        let (Staged::Rows(batches), Target::Table(load)) = (sink.staged, &sink.write.target) else { continue };
        let (.., transaction) = &mut open[connection.info.address.as_str()];
        let mut batches = batches.into_iter().map(SpilledBatch::read);
        let loaded = transaction.load(connection, load, &mut batches, &sink.stats);
        loaded.map_err(|error| at_sink(error, sink.name, &connection.info))?;
    }
    // SQLite checks deferred keys only at the commit, so its commit is the likeliest to fail and goes first.
    open.sort_by_key(|_, (_, connection, _)| connection.database != Database::Sqlite);
    let open = open.into_values();
    Ok(open
        .map(|(sink, connection, transaction)| OpenTransaction { sink, info: &connection.info, transaction })
        .collect())
}

/// Uploads the files of each sink on a store, and returns the uncommitted uploads.
fn upload_objects<'a>(
    job: &Job,
    guard: &Guard,
    sinks: Vec<(Sink<'a>, &'a StoreConnection)>,
    control: &Control,
) -> Result<Vec<OpenTransaction<'a>>> {
    let cancel = control.watch_of(Phase::Writing);
    let mut open = Vec::new();
    for (sink, store) in sinks {
        let (Staged::Files(staging), Target::Files(files)) = (&sink.staged, &sink.write.target) else { continue };
        let upload = || {
            let mut uploads = Uploads::begin(store, &cancel)?;
            uploads.add(prepare_objects(job, guard, store, &sink.stats, files, staging, &cancel)?)?;
            Ok(uploads)
        };
        let uploads = upload().map_err(|error| at_sink(error, sink.name, &store.info))?;
        open.push(OpenTransaction { sink: sink.name, info: &store.info, transaction: Box::new(uploads) });
    }
    Ok(open)
}

pub fn deliver(job: &Job, compiled: &CompiledFlow, mut sinks: Vec<Sink>, control: &Control) -> Result<()> {
    sinks.retain(|sink| !matches!(sink.staged, Staged::Sheet(_)));
    let guard = claim_outputs(job, compiled, &sinks)?;
    let mut file_sinks = Vec::new();
    let mut table_sinks = Vec::new();
    let mut object_sinks = Vec::new();
    for sink in sinks {
        match compiled.sink_connection(sink.name) {
            Some(Connection::Database(database)) => table_sinks.push((sink, database)),
            Some(Connection::Store(store)) => object_sinks.push((sink, store)),
            Some(Connection::Http(_)) => return Err(Error::internal("a sink on an API was compiled")),
            None => file_sinks.push(sink),
        }
    }
    let stagings = prepare_files(job, &guard, file_sinks)?;
    // The stores are committed last, since a store hardly ever refuses a commit.
    let mut open = load_tables(table_sinks, control)?;
    open.extend(upload_objects(job, &guard, object_sinks, control)?);
    for OpenTransaction { sink, info, transaction } in &mut open {
        transaction.prepare().map_err(|error| at_sink(error, sink, info))?;
    }
    // The files go first, since they alone can be taken back.
    let files = Transaction::begin(stagings)?;
    files.apply(|| control.check())?;
    control.check()?;
    let mut committed: Vec<&str> = vec![];
    for OpenTransaction { sink, info, transaction } in open {
        if let Err(error) = transaction.commit() {
            let error = at_sink(error, sink, info);
            if committed.is_empty() {
                return Err(error);
            }
            let addresses = committed.join(" and ");
            return Err(error.reworded(|message| format!("{message}. What went to {addresses} was already committed")));
        }
        committed.push(&info.display_address);
    }
    files.finish();
    Ok(())
}
