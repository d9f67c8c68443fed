//! Contexts, modules and graphics resources, which take their memory with them when they end.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::cuda::{DEVICES, Device, Handle, SUCCESS, Status};
use crate::{driver, fault, journal, kernels, memory, pool};

static PRIMARY_CONTEXTS: [AtomicU64; DEVICES] = [const { AtomicU64::new(0) }; DEVICES];

pub fn free_owned(call: impl FnOnce() -> Status, owners: &[Handle]) -> Status {
    owners.iter().copied().for_each(fault::before_end_of);
    kernels::forget_all();
    let began = journal::now();
    let status = call();
    if status == SUCCESS {
        owners.iter().for_each(|&owner| ended(owner, began));
    }
    status
}

pub fn retained_primary_context(device: Device, context: Handle) {
    if let Some(slot) = PRIMARY_CONTEXTS.get(device as usize) {
        slot.store(context, Ordering::Relaxed);
    }
}

/// For a reset, and for a release, which ends the context only if it is the last.
pub fn end_primary_context(
    call: impl FnOnce() -> Status,
    device: Device,
    is_reset: bool,
) -> Status {
    let retained = PRIMARY_CONTEXTS.get(device as usize).map(|slot| slot.load(Ordering::Relaxed));
    let context = retained.filter(|&context| context != 0).unwrap_or_else(driver::current_context);
    if is_reset {
        fault::before_end_of(context);
    }
    let began = journal::now();
    let status = call();
    if status == SUCCESS && (is_reset || driver::is_primary_context_gone(device)) {
        kernels::forget_all();
        fault::forget(context);
        ended(context, began);
    }
    status
}

fn ended(owner: Handle, time: u64) {
    pool::forget(owner);
    memory::freed_all_of(owner, time);
}
