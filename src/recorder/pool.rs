//! Does for a framework what its own pool did, once `run` has switched that off.
//!
//! Only calls from the framework's allocator are changed. The program's own keep their meaning,
//! and their errors.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::caller::{self, Allocator};
use crate::captures::{self, Captures, Graphs};
use crate::cuda::{self, Address, Handle, OUT_OF_MEMORY, SUCCESS, Status};
use crate::journal::Once;
use crate::protocol::{Action, QUEUED_FREE_NOTE, RESERVOIR_VARIABLE, SIDE_STREAM_NOTE};
use crate::usage::Usage;
use crate::{driver, journal, memory, reservoir};

struct Block {
    address: Address,
    size: u64,
    is_from_reservoir: bool,
    /// Where it is counted, if it is a tensor's.
    usage: Option<&'static Usage>,
    /// Those in whose capture it was allocated or freed.
    graphs: Graphs,
}

struct Blocks {
    live: BTreeMap<Address, Block>,
    /// Freed by the framework, but a graph may still use them.
    held: Vec<Block>,
}

static HAS_RESERVOIR: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os(RESERVOIR_VARIABLE).is_some());
static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks { live: BTreeMap::new(), held: Vec::new() });
/// The process that has blocks. A child of it may have inherited the lock while that was taken.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn blocks() -> MutexGuard<'static, Blocks> {
    BLOCKS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn has_blocks() -> bool {
    OWNER.load(Ordering::Acquire) == journal::process()
}

/// Whether the blocks are those of a process that this one was forked from.
pub fn is_inherited() -> bool {
    OWNER.load(Ordering::Acquire) != 0 && !has_blocks()
}

/// Stands in for `cuMemAlloc`.
///
/// # Safety
/// `out` must be where `call` puts the address.
pub unsafe fn allocate(call: impl FnOnce() -> Status, out: *mut Address, size: u64) -> Status {
    let Some(allocator) = caller::allocator().filter(|_| size > 0) else { return call() };
    let usage = (allocator != Allocator::Other).then(|| Usage::of(driver::current_device() as u8));
    if usage.is_some_and(|usage| !usage.allows(size)) {
        return OUT_OF_MEMORY;
    }
    let is_tensor = allocator == Allocator::Tensors;
    // The pool counts its own.
    let usage = usage.filter(|_| is_tensor);
    let captures = captures::hold_still();
    release_unused(&captures);
    let served = (is_tensor && *HAS_RESERVOIR && captures.is_empty())
        .then(|| reservoir::take(size))
        .flatten();
    let status = if served.is_some() { SUCCESS } else { driver::despite_captures(call) };
    if status == SUCCESS {
        // SAFETY: the caller's promise.
        let out = unsafe { &mut *out };
        *out = served.unwrap_or(*out);
        usage.inspect(|usage| usage.add(size));
        OWNER.store(journal::process(), Ordering::Release);
        let (address, is_from_reservoir) = (*out, served.is_some());
        blocks().live.insert(
            address,
            Block { address, size, is_from_reservoir, usage, graphs: captures.graphs() },
        );
    }
    status
}

/// Stands in for `cuMemAllocAsync`. A capture would make that a node of its graph, with an address
/// that is not yet valid, which Triton refuses to pass to a kernel.
///
/// # Safety
/// `out` must be where `call` puts the address.
pub unsafe fn allocate_in_stream(
    call: impl FnOnce() -> Status,
    out: *mut Address,
    size: u64,
) -> Status {
    if !captures::is_any_open() || !caller::is_allocator() {
        return call();
    }
    // SAFETY: the caller's promise.
    unsafe { allocate(|| driver::allocate(out, size), out, size) }
}

/// Stands in for `cuMemFree` and `cuMemFreeAsync`.
///
/// A framework frees in destructors, where an error aborts the process. A free of a live block
/// fails only after a kernel's fault, which the next call reports as well.
pub fn free(call: impl FnOnce() -> Status, action: Action, address: Address) -> Status {
    let Some(mut block) = has_blocks().then(|| blocks().live.remove(&address)).flatten() else {
        static FREES_IN_STREAMS: Once = Once::new(QUEUED_FREE_NOTE);
        if action == Action::QueueFree {
            FREES_IN_STREAMS.note();
        }
        let status = memory::free(call, action, address, 0);
        return if cuda::is_fault(status) && caller::is_allocator() { SUCCESS } else { status };
    };
    let captures = captures::hold_still();
    release_unused(&captures);
    block.usage.inspect(|usage| usage.remove(block.size));
    block.graphs.extend(captures.graphs());
    if block.graphs.exist() {
        blocks().held.push(block);
    } else {
        release(&block);
    }
    SUCCESS
}

/// Frees the blocks whose graphs are gone. A free waits for the device, which would break a capture.
fn release_unused(captures: &Captures) {
    if captures.is_empty() && captures::has_any_graph_ended() {
        let unused: Vec<_> = blocks().held.extract_if(.., |block| !block.graphs.exist()).collect();
        unused.iter().for_each(release);
    }
}

fn release(&Block { address, is_from_reservoir, .. }: &Block) {
    let call = || {
        if is_from_reservoir { reservoir::give_back(address) } else { driver::free(address) }
    };
    memory::free(call, Action::Free, address, 0);
}

/// Before the program asks how much memory is free, and when it empties the cache.
pub fn shrink() {
    if has_blocks() {
        let captures = captures::hold_still();
        release_unused(&captures);
        if captures.is_empty() {
            reservoir::shrink();
        }
    }
}

/// For a context or module that has ended. Its addresses may be handed out again.
pub fn forget(owner: Handle) {
    if has_blocks() {
        let (gone, mut blocks) = (reservoir::forget(owner), blocks());
        gone.iter().for_each(|address| _ = blocks.live.remove(address));
        blocks.held.retain(|block| !gone.contains(&block.address));
    }
}

/// Whether a copy or fill leaves its block, where the driver cannot see that.
pub fn is_stray(address: Address, size: u64) -> bool {
    has_blocks() && reservoir::is_stray(address, size)
}

/// What the driver allocated for the tensor that starts at `address`.
pub fn allocation_of_tensor(address: Address) -> Option<Range<Address>> {
    let blocks = has_blocks().then(blocks)?;
    let block = blocks.live.get(&address).filter(|block| block.usage.is_some())?;
    Some(if block.is_from_reservoir {
        reservoir::slab(address)
    } else {
        address..address + block.size
    })
}

pub fn created_stream() {
    static HAS_SIDE_STREAM: Once = Once::new(SIDE_STREAM_NOTE);
    if caller::is_allocator() {
        HAS_SIDE_STREAM.note();
    }
}
