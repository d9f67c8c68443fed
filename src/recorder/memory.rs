//! Journal entries for allocations and frees.
//!
//! A free is dated before its call and an allocation after, so that reuse keeps its order.

use crate::cuda::{Address, AllocationNode, Handle, Node, SUCCESS, Status};
use crate::protocol::{Action, Entry, Memory};
use crate::{backtrace, driver, journal};

/// For memory that outlives its context.
pub const NO_OWNER: Handle = 0;

pub fn allocated(memory: Memory, address: Address, size: u64) {
    allocated_by(driver::current_context(), memory, address, size);
}

pub fn allocated_by(owner: Handle, memory: Memory, address: Address, size: u64) {
    append(journal::now(), Action::Allocate(memory), address, size, owner);
}

pub fn allocated_from(handle: Handle, address: Address, size: u64) {
    append(journal::now(), Action::AllocateFromHandle, address, size, handle);
}

/// Another process's memory, which comes without a size.
pub fn imported(address: Address) {
    let (base, size) = driver::extent(address);
    allocated(Memory::Device, base, size);
}

/// A module's variable. The caller may leave out either result.
pub fn found_variable(
    module: Handle,
    memory: Memory,
    address: Option<&Address>,
    size: Option<&u64>,
) {
    if let Some((&address, &size)) = address.zip(size) {
        allocated_by(module, memory, address, size);
    }
}

pub fn described(handle: Handle, memory: Memory) {
    append(journal::now(), Action::DescribeHandle(memory), 0, 0, handle);
}

pub fn added_allocation_node(node: &AllocationNode) {
    allocated_by(NO_OWNER, node.properties.memory(), node.address, node.size);
}

pub fn added_free_node(address: Address) {
    append(journal::now(), Action::QueueFree, address, 0, 0);
}

/// # Safety
/// `node` must point to a whole `CUgraphNodeParams`.
pub unsafe fn added_node(node: *const Node) {
    // SAFETY: the kind says what the parameters are.
    unsafe {
        match (*node).kind {
            Node::ALLOCATION => added_allocation_node(&*(&raw const (*node).parameters).cast()),
            Node::FREE => added_free_node((*node).parameters),
            _ => {}
        }
    }
}

pub fn free(call: impl FnOnce() -> Status, action: Action, address: Address, size: u64) -> Status {
    let began = journal::now();
    let status = call();
    if status == SUCCESS && address != 0 {
        append(began, action, address, size, 0);
    }
    status
}

pub fn refused(address: Address, size: u64) {
    append(journal::now(), Action::Refuse, address, size, 0);
}

pub fn freed_all_of(owner: Handle, time: u64) {
    append(time, Action::FreeOwned, 0, 0, owner);
}

fn append(time: u64, action: Action, address: Address, size: u64, handle: Handle) {
    let (process, stack) = (journal::process(), backtrace::identify());
    journal::write_line(Entry { process, time, action, address, size, handle, stack });
}
