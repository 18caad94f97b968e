//! Checks, previews and runs flows. Draws nothing and prints nothing: the window and the command line both call this.

mod control;
mod exec;
mod preview;
mod report;
mod run;
pub mod sink;
pub mod source;

use std::sync::{LazyLock, Mutex, OnceLock};

pub use control::{Control, Phase, Progress};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::session_state::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
pub use preview::profile::{Histogram, Profile};
pub use preview::row_estimate::rows_after_unrolling;
pub use preview::{Preview, Record, View};
pub use report::{NodeReport, Report};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::compile::{CompiledFlow, Job, compile};
use crate::diagnostics::{Error, Result};
use crate::disk::scratch::Scratch;

/// Values may be nested hundreds of levels deep, and everything that walks them recurses. Untouched stack costs nothing.
pub const STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    pub threads: usize,
    /// In bytes; by default a share of the machine's.
    pub memory: Option<u64>,
    /// Input is cut into pieces of about this size. Like the next, it changes the speed and never the result.
    pub chunk_bytes: usize,
    /// The first guess at a schema comes from this much of each source.
    pub sample_bytes: usize,
    /// Holds sources that were read whole in half of the memory, for a caller that asks again after every edit.
    pub keeps_rows: bool,
}

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self { threads, memory: None, chunk_bytes: 1 << 20, sample_bytes: 2 << 20, keeps_rows: false }
    }
}

/// How much of the input something is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanMode {
    Sample,
    Full,
}

/// Keeps what it learns about files, so that checking an edited flow does not read them again.
pub struct Engine {
    options: Options,
    runtime: tokio::runtime::Runtime,
    /// Made when first needed, since most flows have nothing to group.
    session: OnceLock<Result<SessionContext>>,
    /// Where the session puts the rows that do not fit in memory.
    spill: OnceLock<Option<Scratch>>,
    surveys: Mutex<source::inference::Cache>,
    kept: preview::cache::KeptRows,
    copies: source::remote_cache::RemoteCache,
}

impl Engine {
    pub fn new(mut options: Options) -> Result<Self> {
        // Each thread has two chunks on their way, and each takes several times its size until it is written.
        let share = options.memory.map(|memory| (memory as usize / 256 / options.threads).max(1 << 16));
        options.chunk_bytes = options.chunk_bytes.min(share.unwrap_or(usize::MAX));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(options.threads)
            .thread_stack_size(STACK_BYTES)
            .build();
        let runtime = runtime.map_err(|error| Error::data(format!("cannot start threads: {error}")))?;
        Ok(Self {
            options,
            runtime,
            session: OnceLock::new(),
            spill: OnceLock::new(),
            surveys: Mutex::default(),
            kept: Default::default(),
            copies: Default::default(),
        })
    }

    /// Fails only when cancelled: problems are part of the answer.
    pub fn check(&self, job: &Job, mode: ScanMode, control: &Control) -> Result<CompiledFlow> {
        let start = std::time::Instant::now();
        let mut compiled = compile(
            job,
            chrono::Utc::now().timestamp_micros(),
            &mut source::inference::SchemaInference::new(self, mode, control),
        )?;
        for node in compiled.nodes.values_mut() {
            node.problems = self.copies.redacted(std::mem::take(&mut node.problems));
        }
        self.copies.keep_since(start);
        Ok(compiled)
    }

    /// Has the next check fetch its APIs, tables and objects anew.
    pub fn clear_remote_cache(&self) {
        self.copies.forget();
    }

    fn memory(&self) -> usize {
        static MACHINE: LazyLock<Option<u64>> = LazyLock::new(machine_memory);
        self.options.memory.or_else(|| Some((*MACHINE)? / 2)).unwrap_or(2 << 30) as usize
    }

    fn session(&self) -> Result<SessionContext> {
        self.session.get_or_init(|| self.new_session()).clone()
    }

    /// One partition: the rows come to DataFusion in order, and it has to keep that order. The work before it is
    /// already spread over the threads.
    fn new_session(&self) -> Result<SessionContext> {
        let memory = self.memory();
        // The rest is for the chunks on their way, for a join's rows and for what DataFusion does not count.
        let pool = FairSpillPool::new(memory / 5 * 2);
        let mut runtime = RuntimeEnvBuilder::new().with_memory_pool(std::sync::Arc::new(pool));
        // A temporary folder that cannot be written is a problem only for a flow that spills.
        if let Some(spill) = self.spill.get_or_init(|| Scratch::inside(&std::env::temp_dir()).ok()) {
            runtime = runtime.with_temp_file_path(spill.path());
        }
        let runtime = runtime.build_arc()?;
        let config = SessionConfig::new()
            .with_target_partitions(1)
            .with_sort_spill_reservation_bytes((memory / 32).min(10 << 20));
        Ok(SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_optimizer_rules(vec![])
            .build()
            .into())
    }

    /// Does `work` with types taken from samples. On a surprise it does so again with what the rest of the input shows,
    /// and if anything else goes wrong that the samples could explain, with the types of the whole input.
    fn with_proven_types<T>(
        &self,
        job: &Job,
        control: &Control,
        work: impl Fn(&CompiledFlow) -> Result<T, Vec<Error>>,
    ) -> Result<T, Vec<Error>> {
        let work = |compiled: &CompiledFlow| work(compiled).map_err(|problems| self.copies.redacted(problems));
        let attempt = |mode| {
            let compiled = self.check(job, mode, control).map_err(|error| vec![error])?;
            match work(&compiled) {
                Err(problems) if problems.iter().any(|problem| compiled.may_be_sampling_error(problem)) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        let _reading = control.reading();
        let mut outcome = attempt(ScanMode::Sample)?;
        // A bad record in the rest is left for the whole scan, which puts it down to its node.
        if outcome.is_none() && self.finish_scanning(control).unwrap_or(false) {
            outcome = attempt(ScanMode::Sample)?;
        }
        outcome.map_or_else(|| work(&self.check(job, ScanMode::Full, control).map_err(|error| vec![error])?), Ok)
    }
}

fn machine_memory() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())).ok()?;
    Some(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}
