//! From a run's staged outputs to their places. Everything is made ready before anything is committed.

use std::path::PathBuf;

use futures::TryStreamExt;

use super::earlier_files::{self, EarlierFiles};
use super::{workbooks, write};
use crate::compile::{CompiledFlow, Guard, Job};
use crate::connect::{CancelToken, Changes, Connection, ObjectId, Service, SinkData, SinkTransaction};
use crate::diagnostics::Result;
use crate::diagnostics::stats::{NoteKind, StatsCollector};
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
                write::write(rows, files, write.connection.is_some(), stats).await.map(Self::Files)
            }
            _ => {
                let mut spool = SpillBuffer::new(0);
                rows.batches()
                    .and_then(|batch| std::future::ready(spool.hold(batch)))
                    .try_collect()
                    .await
                    .map(Self::Rows)
            }
        }
    }
}

impl Sink<'_> {
    fn local_staging(&self) -> Option<&Staging> {
        if let (Staged::Files(staging), None) = (&self.staged, &self.write.connection) { Some(staging) } else { None }
    }

    fn staged_files(&self) -> &[PathBuf] {
        self.local_staging().map_or(&[], |staging| &staging.targets)
    }

    pub fn local_files(&self) -> &[PathBuf] {
        match (&self.staged, &self.write.connection) {
            (Staged::Sheet(workbook), None) => std::slice::from_ref(workbook),
            _ => self.staged_files(),
        }
    }

    fn staged_objects(&self) -> Vec<ObjectId> {
        let address = self.write.connection.as_ref().and_then(ObjectId::of);
        let (Staged::Files(staging), Some(address)) = (&self.staged, address) else { return vec![] };
        staging.files().iter().map(|(name, _)| address.with_name(name)).collect()
    }
}

/// A guard that knows every output, including those that are named by values.
fn claim_outputs(job: &Job, compiled: &CompiledFlow, sinks: &[Sink]) -> Result<Guard> {
    let mut guard = Guard::of_inputs(job, compiled);
    for sink in sinks {
        sink.staged_files().iter().try_for_each(|file| guard.claim(sink.name, file))?;
        sink.staged_objects().into_iter().try_for_each(|object| guard.claim_object(sink.name, object))?;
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
    sink: &Sink,
    files: &Files,
    staging: &Staging,
    watch: &CancelToken,
) -> Result<Changes> {
    let store = sink.write.connection.as_ref().expect("the sink writes to a store");
    let has_other_sheets = workbooks::keep_other_sheets_in_store(files, staging, store, watch)?;
    let mut changes = Changes { files: staging.files(), ..Changes::default() };
    if files.file_per.is_some() && !files.keeps_earlier_files {
        earlier_files::settle_in_store(job.file.as_deref(), store, &mut changes, guard, watch, &sink.stats)?;
    }
    // Without the flow's mark, no later run removes a workbook with somebody's sheets in it.
    changes.writer_id.take_if(|_| has_other_sheets);
    Ok(changes)
}

/// A delivery, with the name and the connection of its first sink.
struct Open<'a> {
    name: &'a str,
    connection: &'a Connection,
    delivery: Box<dyn SinkTransaction>,
}

/// Opens the deliveries, and gives the index of each sink's. The sinks of one database share a transaction.
fn open_deliveries<'a>(sinks: &[Sink<'a>], control: &Control) -> Result<(Vec<Open<'a>>, Vec<usize>)> {
    let (mut open, mut indexes) = (Vec::<Open>::new(), Vec::new());
    for sink in sinks {
        let connection = sink.write.connection.as_ref().expect("these sinks have one");
        let is_shared = |other: &Connection| other.service.has_tables() && other.address == connection.address;
        let index = open.iter().position(|other| is_shared(other.connection)).unwrap_or(open.len());
        if index == open.len() {
            let delivery = connection.begin(&control.watch_of(Phase::Writing));
            let delivery = delivery.map_err(|error| connection.redacted(error).in_node(sink.name))?;
            open.push(Open { name: sink.name, connection, delivery });
        }
        indexes.push(index);
    }
    Ok((open, indexes))
}

pub fn deliver(job: &Job, compiled: &CompiledFlow, mut sinks: Vec<Sink>, control: &Control) -> Result<()> {
    sinks.retain(|sink| !matches!(sink.staged, Staged::Sheet(_)));
    let guard = claim_outputs(job, compiled, &sinks)?;
    let (local, remote): (Vec<_>, Vec<_>) = sinks.into_iter().partition(|sink| sink.write.connection.is_none());
    let stagings = prepare_files(job, &guard, local)?;
    let (mut open, indexes) = open_deliveries(&remote, control)?;
    // A table is filled after those that it refers to, and so has to be emptied before them.
    for (sink, index) in remote.iter().zip(&indexes).rev() {
        let (Some(connection), Target::Table(load)) = (&sink.write.connection, &sink.write.target) else { continue };
        let cleared = open[*index].delivery.clear(connection, load, &sink.stats);
        cleared.map_err(|error| connection.redacted(error).in_node(sink.name))?;
    }
    for (sink, index) in remote.into_iter().zip(indexes) {
        let (name, connection) = (sink.name, sink.write.connection.as_ref().expect("these sinks have one"));
        let watch = control.watch_of(Phase::Writing);
        let add = || {
            let delivery = &mut open[index].delivery;
            match (&sink.staged, &sink.write.target) {
                (Staged::Files(staging), Target::Files(files)) => {
                    let changes = prepare_objects(job, &guard, &sink, files, staging, &watch)?;
                    delivery.add(connection, SinkData::Files(changes), &sink.stats)
                }
                (_, target) => {
                    let (Staged::Rows(held), Target::Table(load)) = (sink.staged, target) else {
                        unreachable!("a connection takes files, or rows for a table")
                    };
                    delivery.add(
                        connection,
                        SinkData::Rows(load, &mut held.into_iter().map(SpilledBatch::release)),
                        &sink.stats,
                    )
                }
            }
        };
        add().map_err(|error| connection.redacted(error).in_node(name))?;
    }
    for Open { name, connection, delivery } in &mut open {
        delivery.prepare().map_err(|error| connection.redacted(error).in_node(name))?;
    }
    // The files go first, since they alone can be taken back.
    let files = Transaction::begin(stagings)?;
    files.apply(|| control.check())?;
    control.check()?;
    // SQLite checks deferred keys only at the commit, and a store hardly refuses one.
    open.sort_by_key(|Open { connection, .. }| {
        (connection.service != Service::Sqlite, !connection.service.has_tables())
    });
    let mut committed: Vec<&str> = vec![];
    for Open { name, connection, delivery } in open {
        if let Err(error) = delivery.commit() {
            let error = connection.redacted(error).in_node(name);
            return Err(match committed.join(" and ") {
                places if places.is_empty() => error,
                places => error.reworded(|told| format!("{told}. What went to {places} was already committed")),
            });
        }
        committed.push(&connection.shown);
    }
    files.finish();
    Ok(())
}
