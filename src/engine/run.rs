//! Runs a flow: for its files, or just to find its problems.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use futures::{TryFutureExt, TryStreamExt};

use super::exec::{Execution, Purpose};
use super::sink::{self, StagedSink};
use super::{Control, Engine, Report, ScanMode};
use crate::compile::{CompiledFlow, CompiledNode, Job};
use crate::diagnostics::{Error, Result};
use crate::disk::commit::{self, NewFolders, Recovery};
use crate::disk::paths::real_path;
use crate::disk::scratch;
use crate::nodes::kinds;
use crate::plan::Files;

impl Engine {
    /// Settles the commits that killed runs left where a flow reads or writes, and says what it did. It first waits for
    /// those under way, since a folder would be read half old and half new.
    pub fn recover(&self, job: &Job, control: &Control) -> Result<Vec<String>> {
        let mut folders = BTreeSet::from([real_path(&job.folder)]);
        for (_, path) in [job.local_paths(&kinds::source::KIND), job.local_paths(&kinds::sink::KIND)].concat() {
            folders.extend(real_path(&job.folder.join(path)).ancestors().find(|it| it.is_dir()).map(PathBuf::from));
        }
        while folders.iter().any(|folder| commit::is_in_progress(folder)) {
            control.check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
        let mut notes = Vec::new();
        for folder in folders {
            for recovery in commit::recover(&folder)? {
                let outcome = match recovery {
                    Recovery::Finished => "All its files are in place",
                    Recovery::Undone => "The files from before it are back",
                };
                notes.push(format!("a run was cut short while it moved files to {}. {outcome}", folder.display()));
            }
        }
        scratch::clear_abandoned(&std::env::temp_dir());
        Ok(notes)
    }

    /// Writes every sink, or none.
    pub fn run(&self, job: &Job, control: &Control) -> Result<Report, Vec<Error>> {
        self.with_proven_types(job, control, |compiled| match compiled.problems() {
            problems if problems.is_empty() => self.write_sinks(job, compiled, control).map_err(|error| vec![error]),
            problems => Err(problems),
        })
    }

    fn write_sinks(&self, job: &Job, compiled: &CompiledFlow, control: &Control) -> Result<Report> {
        let mut new_folders = NewFolders::default();
        for (name, write) in compiled.writes() {
            let Some(Files { path, .. }) = write.local_files() else { continue };
            new_folders.create_for(path).map_err(|error| Error::file("write", path, error).in_node(name))?;
        }
        let (sinks, execution) = self.runtime.block_on(self.stage_sinks(compiled, control))?;
        let mut local_files = sink::commit(job, compiled, sinks, control)?;
        let mut report = Report::new(compiled, &execution);
        for node in &mut report.nodes {
            node.files = local_files.remove(node.name.as_str()).unwrap_or_default();
            if let Some(connection) = compiled.sink_connection(&node.name) {
                node.place = Some(connection.display_name());
            }
        }
        Ok(report)
    }

    async fn stage_sinks<'a>(
        &self,
        compiled: &'a CompiledFlow,
        control: &Control,
    ) -> Result<(Vec<StagedSink<'a>>, Execution)> {
        let sinks = compiled.sinks()?;
        let targets: Vec<_> = sinks.iter().map(|(_, write)| write.rows).collect();
        let mut execution = self.execute(&compiled.plan, &targets, ScanMode::Full, control, Purpose::Rows).await?;
        let count = |node: &CompiledNode| execution.counts.get(&node.plan.outputs.first()?.1).cloned();
        control.watch(compiled.nodes.iter().filter_map(|(name, node)| Some((name.clone(), count(node)?))).collect());
        let staging = std::mem::take(&mut execution.targets).into_iter().zip(sinks).map(|(rows, (name, write))| {
            let stats = execution.stats_by_node.entry(name.to_owned()).or_default().clone();
            StagedSink::stage(compiled, name, write, rows, stats).map_err(|error| error.in_node(name))
        });
        Ok((try_join_all(staging).await?, execution))
    }

    /// Computes every row of every node that can be computed, and writes nothing. Gives the problems that only rows
    /// can show. A node that such a problem reaches has no count.
    pub fn dry_run(&self, compiled: &CompiledFlow, control: &Control) -> Result<(Report, Vec<Error>)> {
        let ports = || {
            compiled.nodes.iter().flat_map(|(name, node)| node.plan.outputs.iter().map(move |(_, rows)| (name, *rows)))
        };
        self.runtime.block_on(async {
            let targets: Vec<_> = ports().map(|(_, rows)| rows).collect();
            let mut execution = self.execute(&compiled.plan, &targets, ScanMode::Full, control, Purpose::Rows).await?;
            let drained = std::mem::take(&mut execution.targets)
                .into_iter()
                .map(|rows| rows.compute(|_| Ok(())).try_collect::<()>());
            let outcomes = join_all(drained).await;
            control.check()?;
            let in_settings = compiled.problems();
            let (mut report, mut problems) = (Report::new(compiled, &execution), Vec::new());
            for ((name, _), problem) in ports().zip(outcomes).filter_map(|(port, outcome)| Some((port, outcome.err()?)))
            {
                report.nodes.iter_mut().filter(|node| node.name == *name).for_each(|node| node.rows_out = None);
                if !problems.contains(&problem) && !in_settings.contains(&problem) {
                    problems.push(problem);
                }
            }
            Ok((report, self.copies.redacted(problems)))
        })
    }
}
