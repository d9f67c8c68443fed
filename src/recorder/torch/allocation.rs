//! Gives each tensor a block of its own.
//!
//! The pool gets the requests that only it can serve: those for a `MemPool`, which may hold special
//! memory, and those that fail, for which it throws the exception that the program expects.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::abi::{call_returning_object, returning_object};
use super::class::{Method, Replacement};
use super::runtime::Runtime;
use crate::cuda::{Address, Handle};
use crate::journal::Once;
use crate::protocol::{TORCH_OFF_NOTE, TORCH_ON_NOTE};
use crate::{caller, captures, pool};

static ALLOCATE: Method = Method::required(&["8allocateEm"]);
static RAW_ALLOCATE: Method = Method::required(&["9raw_allocEm"]);
static RAW_ALLOCATE_IN_STREAM: Method =
    Method::required(&["21raw_alloc_with_streamEmP11CUstream_st"]);
static RAW_DELETE: Method = Method::required(&["10raw_deleteEPv"]);
static RAW_DELETER: Method = Method::required(&["11raw_deleterEv"]);
static BEGIN_POOL: Method =
    Method::optional(&["19beginAllocateToPoolEaSt4pairIyyESt8functionIFbP11CUstream_stEE"]);
static END_POOL: Method = Method::optional(&["17endAllocateToPoolEaSt4pairIyyE"]);

static ALLOCATOR: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The private pools that this thread is allocating from: `MemPool`s, and that of a capture.
    static OPEN_POOLS: Cell<u32> = const { Cell::new(0) };
}

type Deleter = extern "C-unwind" fn(Address);

/// The start of `c10::DataPtr`.
#[repr(C)]
struct DataPointer {
    data: Address,
    deleter: Deleter,
    to_delete: Address,
}

/// `c10::MempoolId_t`
#[repr(C)]
struct PoolId(u64, u64);

pub fn methods() -> Vec<Replacement> {
    vec![
        (&RAW_DELETE, raw_delete as _),
        (&RAW_DELETER, raw_deleter as _),
        (&RAW_ALLOCATE, raw_allocate as _),
        (&RAW_ALLOCATE_IN_STREAM, raw_allocate_in_stream as _),
        (&ALLOCATE, returning_object!(allocate)),
        (&BEGIN_POOL, begin_pool as _),
        (&END_POOL, end_pool as _),
    ]
}

pub fn make_pool_read_switch(allocator: usize) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize) -> Deleter = unsafe { RAW_DELETER.original() };
    original(allocator);
}

/// Nothing if the request is one for the pool.
fn own_block(size: u64) -> Option<Address> {
    static POOL_IS_OFF: Once = Once::new(TORCH_OFF_NOTE);
    if size == 0 || OPEN_POOLS.get() > u32::from(captures::is_any_open()) {
        return None;
    }
    POOL_IS_OFF.note();
    caller::for_tensor(|| Runtime::get().allocate(size))
}

fn from_pool(block: Address) -> Address {
    static POOL_IS_ON: Once = Once::new(TORCH_ON_NOTE);
    if block != 0 {
        POOL_IS_ON.note();
    }
    block
}

unsafe extern "C-unwind" fn allocate(
    result: *mut DataPointer,
    this: usize,
    size: u64,
) -> *mut DataPointer {
    // SAFETY: the arguments are those of the original, which fills `result`.
    unsafe {
        let original = |size| call_returning_object(result.cast(), this, size, ALLOCATE.original());
        if let Some(block) = own_block(size) {
            // An empty one has the device, and nothing to delete.
            original(0);
            result.write(DataPointer { data: block, deleter: delete, to_delete: block });
        } else {
            original(size);
            from_pool((*result).data);
        }
    }
    result
}

extern "C-unwind" fn delete(block: Address) {
    // A child that was forked must not call CUDA.
    if !pool::is_inherited() {
        Runtime::get().free(block);
    }
}

extern "C-unwind" fn raw_allocate(this: usize, size: u64) -> Address {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, u64) -> Address = unsafe { RAW_ALLOCATE.original() };
    own_block(size).unwrap_or_else(|| from_pool(original(this, size)))
}

extern "C-unwind" fn raw_allocate_in_stream(this: usize, size: u64, stream: Handle) -> Address {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, u64, Handle) -> Address =
        unsafe { RAW_ALLOCATE_IN_STREAM.original() };
    own_block(size).unwrap_or_else(|| from_pool(original(this, size, stream)))
}

extern "C-unwind" fn raw_delete(this: usize, block: Address) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, Address) = unsafe { RAW_DELETE.original() };
    if pool::is_inherited() || pool::allocation_of_tensor(block).is_some() {
        delete(block);
    } else {
        original(this, block);
    }
}

extern "C-unwind" fn raw_deleter(this: usize) -> Deleter {
    extern "C-unwind" fn delete_either(block: Address) {
        raw_delete(ALLOCATOR.load(Ordering::Relaxed), block);
    }
    ALLOCATOR.store(this, Ordering::Relaxed);
    delete_either
}

extern "C-unwind" fn begin_pool(this: usize, device: i8, id: PoolId, filter: usize) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, i8, PoolId, usize) = unsafe { BEGIN_POOL.original() };
    original(this, device, id, filter);
    OPEN_POOLS.set(OPEN_POOLS.get() + 1);
}

extern "C-unwind" fn end_pool(this: usize, device: i8, id: PoolId) {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, i8, PoolId) = unsafe { END_POOL.original() };
    original(this, device, id);
    OPEN_POOLS.set(OPEN_POOLS.get().saturating_sub(1));
}
