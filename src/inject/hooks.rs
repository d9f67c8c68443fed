//! Stand-ins for driver functions.
//!
//! Every watched call takes at most six integers or pointers, which travel in registers, so one
//! signature forwards them all.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::calls::CALLS;
use crate::journal;

pub type Arguments = [usize; 6];
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> i32;

/// One name can stand for several functions: by ABI version, and for per-thread streams.
const VARIANTS: usize = 4;
static REAL: [[AtomicUsize; VARIANTS]; CALLS.len()] =
    [const { [const { AtomicUsize::new(0) }; VARIANTS] }; CALLS.len()];

macro_rules! hooks {
    ($($call:literal)*) => { [$([hook::<$call, 0>, hook::<$call, 1>, hook::<$call, 2>, hook::<$call, 3>]),*] };
}
static HOOKS: [[Function; VARIANTS]; CALLS.len()] =
    hooks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);

unsafe extern "C" fn hook<const CALL: usize, const VARIANT: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> i32 {
    // SAFETY: a hook is handed out only once its function is stored, and is called as that would be.
    unsafe { forward(CALL, REAL[CALL][VARIANT].load(Ordering::Acquire), [a, b, c, d, e, f]) }
}

/// A function that does what `real` does, and records it. With no hook left, `real` itself.
pub fn hook_for(call: usize, real: usize) -> usize {
    let claim = |slot: &AtomicUsize| {
        slot.compare_exchange(0, real, Ordering::AcqRel, Ordering::Acquire)
            .unwrap_or_else(|held| held)
    };
    REAL[call]
        .iter()
        .position(|slot| [0, real].contains(&claim(slot)))
        .map_or(real, |variant| HOOKS[call][variant] as usize)
}

/// # Safety
/// `real` must be the driver's function for `CALLS[call]`, and `arguments` valid for it.
pub unsafe fn forward(call: usize, real: usize, arguments: Arguments) -> i32 {
    let [a, b, c, d, e, f] = arguments;
    let began = journal::now();
    // SAFETY: the caller's promise.
    unsafe {
        let status = std::mem::transmute::<usize, Function>(real)(a, b, c, d, e, f);
        if status == 0 {
            CALLS[call].1.record(arguments, began);
        }
        status
    }
}
