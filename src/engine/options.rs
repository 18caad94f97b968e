//! How an engine uses the machine. No option changes a result.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

#[derive(Clone, Debug)]
pub struct Options {
    pub threads: usize,
    /// The memory limit in bytes. The default is half of the machine's memory.
    pub memory: Option<u64>,
    /// Input is cut into chunks of about this size.
    pub chunk_bytes: usize,
    /// The first guess at a schema comes from this much of each source.
    pub sample_bytes: usize,
    /// The budget of the preview cache. The default is 0, since a single command asks for nothing twice.
    pub preview_cache_bytes: usize,
    /// A window waits for the results. A quick first sample then counts for more than the total time.
    pub is_interactive: bool,
}

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            threads,
            memory: None,
            chunk_bytes: 1 << 20,
            sample_bytes: 2 << 20,
            preview_cache_bytes: 0,
            is_interactive: false,
        }
    }
}

impl Options {
    /// For a caller that asks again after every edit. The preview cache gets a quarter of the machine's memory.
    pub fn interactive() -> Self {
        let options = Self::default();
        Self { preview_cache_bytes: options.memory_bytes() / 2, is_interactive: true, ..options }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        static DEFAULT: LazyLock<u64> = LazyLock::new(|| machine_memory().map_or(2 << 30, |bytes| bytes / 2));
        self.memory.unwrap_or_else(|| *DEFAULT) as usize
    }
}

fn machine_memory() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram())).ok()?;
    Some(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}
