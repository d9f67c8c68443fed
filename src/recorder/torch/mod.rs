//! Takes the place of PyTorch's pool, by replacing methods of its allocator.
//!
//! PyTorch's own switch gives each tensor an allocation too, but loses `OutOfMemoryError`, statistics,
//! limits, `MemPool`s and shared tensors. `run` sets that switch for the processes that the recorder
//! does not reach. Here it is hidden from PyTorch, so that the pool is still there for what needs it.

mod abi;
mod allocation;
mod class;
mod elf;
mod runtime;
mod sharing;
mod statistics;
mod switch;

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use self::class::Class;
use self::runtime::Runtime;
use crate::backtrace::modules::{self, Loaded};
use crate::loader::{DEFAULT, loaded, optional_symbol};
use crate::protocol::TORCH_UNKNOWN_NOTE;
use crate::{caller, fork, journal};

const ALLOCATOR: &CStr = c"_ZN3c104cuda20CUDACachingAllocator9allocatorE";

/// To be called whenever the program may have loaded PyTorch.
pub fn look_for_pool() {
    /// Also set during a look. Waiting for one could deadlock with the loader.
    static IS_SETTLED: AtomicBool = AtomicBool::new(false);
    if !IS_SETTLED.swap(true, Ordering::AcqRel) && take_over().is_none() {
        IS_SETTLED.store(false, Ordering::Release);
    }
}

/// Nothing if there is no pool to take over, so far.
fn take_over() -> Option<()> {
    if !caller::is_listed(caller::TORCH) {
        return None;
    }
    let library = fork::if_safe(|| modules::find(caller::TORCH))??;
    let handle = loaded(&library.path)?;
    // An executable that uses the variable has the copy that counts.
    let variable =
        optional_symbol(DEFAULT, ALLOCATOR).or_else(|| optional_symbol(handle, ALLOCATOR));
    // SAFETY: it points to an object, or is null until the library's constructors have run.
    let allocator = variable.map(|variable| unsafe { *(variable as *const usize) });
    let is_handled = match allocator {
        Some(0) => return None,
        // The other backend has no pool of PyTorch's.
        // SAFETY: it is such an object.
        Some(allocator) if !unsafe { class::is_native(allocator) } => true,
        Some(allocator) => replace_methods(&library, handle, allocator).is_some(),
        None => false,
    };
    if !is_handled {
        switch::hide();
        journal::note(TORCH_UNKNOWN_NOTE);
    }
    Some(())
}

/// All of them, or none.
fn replace_methods(library: &Loaded, handle: usize, allocator: usize) -> Option<()> {
    let methods = [allocation::methods(), statistics::methods(), sharing::methods()].concat();
    // SAFETY: it is PyTorch's native allocator.
    let class = unsafe { Class::of(allocator, library) }?;
    Runtime::find(handle)?;
    sharing::find_string_constructor(handle, class.has_new_strings())?;
    class.replace(&methods)?;
    // PyTorch reads the switch just once.
    switch::hidden_during(|| allocation::make_pool_read_switch(allocator));
    Some(())
}
