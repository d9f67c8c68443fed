//! Makes the allocator count and limit the blocks that did not come from its pool.

use super::abi::{call_returning_object, returning_object};
use super::class::{Method, Replacement};
use crate::usage::{Statistic, Usage};
use crate::{driver, pool};

// A device was an `int` until PyTorch 2.2. Only its low byte is read here.
static STATISTICS: Method = Method::required(&["14getDeviceStatsEa", "14getDeviceStatsEi"]);
static RESET_PEAKS: Method = Method::required(&["14resetPeakStatsEa", "14resetPeakStatsEi"]);
static RESET_TOTALS: Method =
    Method::required(&["21resetAccumulatedStatsEa", "21resetAccumulatedStatsEi"]);
static SET_FRACTION: Method =
    Method::required(&["17setMemoryFractionEda", "17setMemoryFractionEdi"]);
static EMPTY_CACHE: Method = Method::required(&["10emptyCacheEv", "10emptyCacheESt4pairIyyE"]);

const HASH_MAP_BYTES: usize = 32;

/// `c10::CachingAllocator::StatArray`, whose numbers are those of a [`Statistic`].
#[repr(C)]
struct Counts {
    all: [u64; 4],
    small: [u64; 4],
    large: [u64; 4],
}

impl Counts {
    /// False where a release has a field that starts with a pointer in their place. Zeros pass.
    fn adds_up(&self) -> bool {
        self.all[0] == self.small[0].wrapping_add(self.large[0])
    }
}

/// The start of `DeviceStats`.
#[repr(C)]
struct DeviceStatistics {
    allocations: Counts,
    segments: Counts,
    active: Counts,
    inactive: Counts,
    allocated_bytes: Counts,
    reserved_bytes: Counts,
}

/// What follows it, since PyTorch 2.13 after a hash map.
#[repr(C)]
struct LaterStatistics {
    active_bytes: Counts,
    inactive_bytes: Counts,
    requested_bytes: Counts,
}

pub fn methods() -> Vec<Replacement> {
    vec![
        (&STATISTICS, returning_object!(statistics)),
        (&RESET_PEAKS, reset_peaks as _),
        (&RESET_TOTALS, reset_totals as _),
        (&SET_FRACTION, set_fraction as _),
        (&EMPTY_CACHE, empty_cache as _),
    ]
}

fn usage(device: u64) -> &'static Usage {
    Usage::of(device as u8)
}

fn add(statistic: &Statistic, targets: &mut [&mut Counts]) {
    for target in targets.iter_mut().filter(|target| target.adds_up()) {
        for (total, number) in target.all.iter_mut().zip(statistic.numbers()) {
            *total += number;
        }
    }
}

unsafe extern "C-unwind" fn statistics(
    result: *mut DeviceStatistics,
    this: usize,
    device: u64,
) -> *mut DeviceStatistics {
    // SAFETY: the arguments are those of the original, which fills `result`.
    let (first, later) = unsafe {
        call_returning_object(result.cast(), this, device, STATISTICS.original());
        let next = result.add(1).cast::<LaterStatistics>();
        let gap = if (*next).active_bytes.adds_up() { 0 } else { HASH_MAP_BYTES };
        (&mut *result, &mut *next.byte_add(gap))
    };
    let Usage { blocks, bytes, requested_bytes, .. } = usage(device);
    add(blocks, &mut [&mut first.allocations, &mut first.segments, &mut first.active]);
    add(
        bytes,
        &mut [&mut first.allocated_bytes, &mut first.reserved_bytes, &mut later.active_bytes],
    );
    add(requested_bytes, &mut [&mut later.requested_bytes]);
    result
}

extern "C-unwind" fn reset_peaks(this: usize, device: u64) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, u64) = unsafe { RESET_PEAKS.original() };
    original(this, device);
    usage(device).statistics().into_iter().for_each(Statistic::reset_peak);
}

extern "C-unwind" fn reset_totals(this: usize, device: u64) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, u64) = unsafe { RESET_TOTALS.original() };
    original(this, device);
    usage(device).statistics().into_iter().for_each(Statistic::reset_totals);
}

extern "C-unwind" fn set_fraction(this: usize, fraction: f64, device: u64) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, f64, u64) = unsafe { SET_FRACTION.original() };
    original(this, fraction, device);
    let total = driver::total_memory((device as u8).into());
    usage(device).set_limit((fraction * total as f64) as u64);
}

/// Older releases take no pool, and ignore its registers.
extern "C-unwind" fn empty_cache(this: usize, pool_high: u64, pool_low: u64) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, u64, u64) = unsafe { EMPTY_CACHE.original() };
    original(this, pool_high, pool_low);
    pool::shrink();
}
