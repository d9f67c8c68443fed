//! Copies and fills, and the ranges that they are given.

use crate::cuda::{Address, Handle, INVALID_VALUE, Node, Status};
use crate::{driver, memory, pool};

const ON_DEVICE: u32 = 2;
const UNIFIED: u32 = 4;
const POINTER_OPERAND: u32 = 1;

/// Where one side of a copy is.
#[repr(C)]
struct Place {
    memory_type: u32,
    host: usize,
    device: Address,
    array: usize,
}

#[repr(C)]
struct Plane {
    x: u64,
    y: u64,
    place: Place,
    pitch: u64,
}

#[repr(C)]
struct Volume {
    x: u64,
    y: u64,
    z: u64,
    level: u64,
    place: Place,
    context: Handle,
    pitch: u64,
    height: u64,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
pub struct PlaneCopy {
    sides: [Plane; 2],
    width: u64,
    height: u64,
}

/// `CUDA_MEMCPY3D` and `CUDA_MEMCPY3D_PEER`
#[repr(C)]
pub struct VolumeCopy {
    sides: [Volume; 2],
    width: u64,
    height: u64,
    depth: u64,
}

/// `CUmemcpy3DOperand`. Its lengths are in elements, and zero where they are those of the copy.
#[repr(C)]
struct Operand {
    kind: u32,
    /// Or an array's handle, and then the rest means something else.
    address: Address,
    row_length: u64,
    layer_height: u64,
    hint: u64,
}

/// `CUDA_MEMCPY3D_BATCH_OP`
#[repr(C)]
pub struct BatchedCopy {
    sides: [Operand; 2],
    width: u64,
    height: u64,
    depth: u64,
    order_and_flags: u64,
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[repr(C)]
pub struct Fill {
    to: Address,
    pitch: u64,
    value: u32,
    element_bytes: u32,
    width: u64,
    height: u64,
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[repr(C)]
struct CopyNode {
    flags_and_context: [u64; 2],
    copy: VolumeCopy,
}

/// Its start and size.
type Range = (Address, u64);

impl Place {
    fn range(&self, offset: u64, size: u64) -> Option<Range> {
        matches!(self.memory_type, ON_DEVICE | UNIFIED)
            .then_some((self.device.wrapping_add(offset), size))
    }
}

fn offset(x: u64, y: u64, pitch: u64) -> u64 {
    y.saturating_mul(pitch).saturating_add(x)
}

/// From the start of the first row to the end of the last.
fn span(width: u64, height: u64, pitch: u64) -> u64 {
    if width == 0 || height == 0 { 0 } else { offset(width, height - 1, pitch) }
}

pub fn linear(call: impl FnOnce() -> Status, addresses: &[Address], size: u64) -> Status {
    check(call, addresses.iter().map(|&address| (address, size)))
}

/// For a fill of rows, whose width is in elements.
pub fn rows(
    call: impl FnOnce() -> Status,
    to: Address,
    pitch: u64,
    [element_bytes, width, height]: [u64; 3],
) -> Status {
    linear(call, &[to], span(width.saturating_mul(element_bytes), height, pitch))
}

pub fn fill(call: impl FnOnce() -> Status, fill: Option<&Fill>) -> Status {
    let Some(fill) = fill else { return call() };
    rows(call, fill.to, fill.pitch, [fill.element_bytes.into(), fill.width, fill.height])
}

pub fn batch(call: impl FnOnce() -> Status, sides: [&[Address]; 2], sizes: &[u64]) -> Status {
    check(call, sides.into_iter().flat_map(|side| side.iter().copied().zip(sizes.iter().copied())))
}

pub fn planes(call: impl FnOnce() -> Status, copy: Option<&PlaneCopy>) -> Status {
    let Some(copy) = copy else { return call() };
    let range = |side: &Plane| {
        side.place
            .range(offset(side.x, side.y, side.pitch), span(copy.width, copy.height, side.pitch))
    };
    check(call, copy.sides.iter().filter_map(range))
}

pub fn volumes(call: impl FnOnce() -> Status, copy: Option<&VolumeCopy>) -> Status {
    let Some(copy) = copy else { return call() };
    let range = |side: &Volume| {
        let first_row = offset(side.y, side.z, side.height);
        let rows = span(copy.height, copy.depth, side.height);
        side.place.range(offset(side.x, first_row, side.pitch), span(copy.width, rows, side.pitch))
    };
    check(call, copy.sides.iter().filter_map(range))
}

pub fn batched_volumes(call: impl FnOnce() -> Status, copies: &[BatchedCopy]) -> Status {
    let mut ranges = Vec::new();
    for copy in copies {
        let (pointers, arrays): (Vec<_>, Vec<_>) =
            copy.sides.iter().partition(|side| side.kind == POINTER_OPERAND);
        let element_bytes = arrays.first().map_or(1, |array| driver::element_bytes(array.address));
        for side in pointers {
            let rows = span(copy.height, copy.depth, side.layer_height.max(copy.height));
            let elements = span(copy.width, rows, side.row_length.max(copy.width));
            ranges.push((side.address, elements.saturating_mul(element_bytes)));
        }
    }
    check(call, ranges.into_iter())
}

/// For a call that takes a graph's node of any kind.
///
/// # Safety
/// `node` must be null, or point to a whole `CUgraphNodeParams`.
pub unsafe fn any_node(call: impl FnOnce() -> Status, node: *const Node) -> Status {
    // SAFETY: the kind says what the parameters are.
    unsafe {
        let parameters = || &raw const (*node).parameters;
        match node.as_ref().map(|node| node.kind) {
            Some(Node::COPY) => volumes(call, Some(&(*parameters().cast::<CopyNode>()).copy)),
            Some(Node::FILL) => fill(call, parameters().cast::<Fill>().as_ref()),
            _ => call(),
        }
    }
}

/// Refuses what the driver would if each block were an allocation. Records the ranges of a call
/// that fails, since the sanitizer does not name them.
fn check(call: impl FnOnce() -> Status, ranges: impl Iterator<Item = Range> + Clone) -> Status {
    let is_stray = ranges.clone().any(|(address, size)| pool::is_stray(address, size));
    let status = if is_stray { refuse() } else { call() };
    if status == INVALID_VALUE {
        ranges.for_each(|(address, size)| memory::refused(address, size));
    }
    status
}

/// The sanitizer reports the runtime's failed calls itself. Of a call straight to the driver it sees
/// nothing that the recorder refuses, so one that the driver refuses takes its place.
/// `run` gives that report the name of the hook on its stack.
fn refuse() -> Status {
    driver::fill_nothing();
    INVALID_VALUE
}
