//! Sets DataFusion up.

use std::sync::{Arc, OnceLock};

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::session_state::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::diagnostics::Result;
use crate::disk::scratch::Scratch;

/// The engine's DataFusion session, made when it is first needed, since most flows neither sort nor group.
#[derive(Default)]
pub struct LazySession {
    session: OnceLock<Result<SessionContext>>,
    /// Where the session puts the rows that do not fit in memory.
    spill_folder: OnceLock<Option<Scratch>>,
}

impl LazySession {
    pub fn get(&self, memory: usize) -> Result<SessionContext> {
        self.session.get_or_init(|| self.create(memory)).clone()
    }

    /// One partition: the rows come to DataFusion in order, and it has to keep that order. The work before it is
    /// already spread over the threads.
    fn create(&self, memory: usize) -> Result<SessionContext> {
        // The rest is for the chunks on their way, for a join's rows and for what DataFusion does not count.
        let pool = FairSpillPool::new(memory / 5 * 2);
        let mut runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool));
        // A temporary folder that cannot be written is a problem only for a flow that spills.
        if let Some(spill) = self.spill_folder.get_or_init(|| Scratch::inside(&std::env::temp_dir()).ok()) {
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
}
