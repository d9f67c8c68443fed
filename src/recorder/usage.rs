//! The memory statistics that a framework's pool would keep. `run/python/_sanalyze/torch_pool.py` reads them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::cuda::{DEVICES, Device};

/// PyTorch counts each block as a multiple of this.
const ROUNDING: u64 = 512;

#[repr(C)]
struct Statistic {
    current: AtomicU64,
    peak: AtomicU64,
    allocated: AtomicU64,
    freed: AtomicU64,
}

impl Statistic {
    const fn new() -> Self {
        let [current, peak, allocated, freed] = [const { AtomicU64::new(0) }; 4];
        Self { current, peak, allocated, freed }
    }
}

#[repr(C)]
pub struct Usage {
    /// Blocks, bytes, and bytes before rounding.
    statistics: [Statistic; 3],
    /// In bytes, or zero for none. Python sets it.
    limit: AtomicU64,
}

#[unsafe(export_name = "sanalyze_usage")]
static USAGE: [Usage; DEVICES] = [const { Usage::new() }; DEVICES];

impl Usage {
    const fn new() -> Self {
        Self { statistics: [const { Statistic::new() }; 3], limit: AtomicU64::new(0) }
    }

    pub fn of(device: Device) -> Option<&'static Self> {
        USAGE.get(device as usize)
    }

    pub fn allows(&self, size: u64) -> bool {
        let ([_, bytes, _], limit) = (&self.statistics, self.limit.load(Relaxed));
        limit == 0 || bytes.current.load(Relaxed).saturating_add(size) <= limit
    }

    pub fn add(&self, size: u64) {
        for (statistic, amount) in self.statistics.iter().zip(amounts(size)) {
            statistic
                .peak
                .fetch_max(statistic.current.fetch_add(amount, Relaxed) + amount, Relaxed);
            statistic.allocated.fetch_add(amount, Relaxed);
        }
    }

    pub fn remove(&self, size: u64) {
        for (statistic, amount) in self.statistics.iter().zip(amounts(size)) {
            statistic.current.fetch_sub(amount, Relaxed);
            statistic.freed.fetch_add(amount, Relaxed);
        }
    }
}

fn amounts(size: u64) -> [u64; 3] {
    [1, size.next_multiple_of(ROUNDING), size]
}
