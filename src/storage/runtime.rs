//! The threads that wait for the network.

use anyhow::{Context, Result, anyhow};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{OnceLock, mpsc};
use tokio::runtime::{Builder, Handle, Runtime};

/// How many tables or files are opened at once.
const WAITING_THREADS: usize = 32;
const STACK_BYTES: usize = 16 << 20;

static WAITING: OnceLock<Option<ThreadPool>> = OnceLock::new();

pub fn handle() -> Result<&'static Handle> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Builder::new_multi_thread().worker_threads(cores.min(8)).enable_all().build()
    };
    let runtime = RUNTIME.get_or_init(start).as_ref();
    runtime.map(Runtime::handle).map_err(|error| anyhow!("cannot start network threads: {error}"))
}

/// Blocks until `work` is done. Unlike `block_on`, it may be called from another executor.
pub fn wait<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    handle()?.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().context("a request failed unexpectedly")?
}

/// Opening a remote table is a chain of round trips with little to compute between them, so its
/// parallel steps get many more threads than there are cores.
pub fn overlapped<T: Send>(needs_network: bool, work: impl FnOnce() -> T + Send) -> T {
    let start = || {
        ThreadPoolBuilder::new().num_threads(WAITING_THREADS).stack_size(STACK_BYTES).build().ok()
    };
    match needs_network.then(|| WAITING.get_or_init(start)) {
        Some(Some(pool)) => pool.install(work),
        _ => work(),
    }
}

/// Whether the caller runs on those threads.
pub fn is_overlapped() -> bool {
    WAITING.get().and_then(|pool| pool.as_ref()?.current_thread_index()).is_some()
}
