//! The memory statistics that PyTorch's pool would keep.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::cuda::DEVICES;

/// PyTorch counts each block as a multiple of this.
const ROUNDING: u64 = 512;

pub struct Statistic {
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

    /// In PyTorch's order.
    pub fn numbers(&self) -> [u64; 4] {
        [&self.current, &self.peak, &self.allocated, &self.freed].map(|number| number.load(Relaxed))
    }

    pub fn reset_peak(&self) {
        self.peak.store(self.current.load(Relaxed), Relaxed);
    }

    pub fn reset_totals(&self) {
        self.allocated.store(0, Relaxed);
        self.freed.store(0, Relaxed);
    }
}

pub struct Usage {
    pub blocks: Statistic,
    pub bytes: Statistic,
    /// Before rounding.
    pub requested_bytes: Statistic,
    limit: AtomicU64,
}

impl Usage {
    const fn new() -> Self {
        let [blocks, bytes, requested_bytes] = [const { Statistic::new() }; 3];
        Self { blocks, bytes, requested_bytes, limit: AtomicU64::new(u64::MAX) }
    }

    pub fn of(device: u8) -> &'static Self {
        static USAGE: [Usage; DEVICES] = [const { Usage::new() }; DEVICES];
        &USAGE[usize::from(device)]
    }

    pub fn statistics(&self) -> [&Statistic; 3] {
        [&self.blocks, &self.bytes, &self.requested_bytes]
    }

    pub fn set_limit(&self, bytes: u64) {
        self.limit.store(bytes, Relaxed);
    }

    pub fn allows(&self, size: u64) -> bool {
        self.bytes.current.load(Relaxed).saturating_add(size) <= self.limit.load(Relaxed)
    }

    pub fn add(&self, size: u64) {
        for (statistic, amount) in self.statistics().into_iter().zip(amounts(size)) {
            statistic
                .peak
                .fetch_max(statistic.current.fetch_add(amount, Relaxed) + amount, Relaxed);
            statistic.allocated.fetch_add(amount, Relaxed);
        }
    }

    pub fn remove(&self, size: u64) {
        for (statistic, amount) in self.statistics().into_iter().zip(amounts(size)) {
            statistic.current.fetch_sub(amount, Relaxed);
            statistic.freed.fetch_add(amount, Relaxed);
        }
    }
}

fn amounts(size: u64) -> [u64; 3] {
    [1, size.next_multiple_of(ROUNDING), size]
}
