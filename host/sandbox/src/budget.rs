//! Bounds a guest's time and memory, with no thread and no timer.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use wasmtime::{ResourceLimiter, bail};

/// Fuel between two looks at the clock. It is small because a call to the host uses almost none.
pub const FUEL_SLICE: u64 = 10_000;

/// How long a guest runs before the daemon's other tasks get a turn.
const BURST: Duration = Duration::from_millis(5);

/// Runs a call into a guest for at most `limit` of processor time.
///
/// The wall clock would blame a guest for a machine that is swapping, which is when it is needed
/// most. Processor time does not bound waiting, so a guest may not wait at all: a call that pauses
/// for fuel wakes itself at once, and one that pauses without doing so is blocked in WASI.
pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let mut call = pin!(call);
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    let mut spent = Duration::ZERO;
    while spent < limit {
        let began = Instant::now();
        let processor = processor_time();
        while began.elapsed() < BURST {
            if let Poll::Ready(result) = call.as_mut().poll(&mut Context::from_waker(&waker)) {
                return result;
            }
            if !woken.0.swap(false, Ordering::Relaxed) {
                bail!("it tried to sleep or wait; it must ask for `call-at` and return");
            }
        }
        spent += processor_time().saturating_sub(processor);
        tokio::task::yield_now().await;
    }
    bail!("it ran for more than {limit:?} (`call_time` under [limits])")
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// One allowance for all of an instance's memories and tables together.
pub struct MemoryBudget {
    limit: u64,
    used: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit {
            bail!("it needed more than {} KiB (`memory` under [limits])", self.limit >> 10);
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        old: usize,
        new: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(new.saturating_sub(old))
    }

    fn table_growing(
        &mut self,
        old: usize,
        new: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(new.saturating_sub(old).saturating_mul(size_of::<usize>()))
    }

    // A Python guest is some twenty instances that share one memory.
    fn instances(&self) -> usize {
        100
    }

    fn tables(&self) -> usize {
        100
    }

    fn memories(&self) -> usize {
        8
    }
}
