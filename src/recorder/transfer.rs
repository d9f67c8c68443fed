//! Copies and fills, and the ranges that they are given.

use crate::cuda::{Address, INVALID_VALUE, Status};
use crate::{driver, memory, pool};

const ON_DEVICE: u32 = 2;
const UNIFIED: u32 = 4;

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
    reserved: usize,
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

/// `CUDA_MEMCPY3D`
#[repr(C)]
pub struct VolumeCopy {
    sides: [Volume; 2],
    width: u64,
    height: u64,
    depth: u64,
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
pub fn span(width: u64, height: u64, pitch: u64) -> u64 {
    if width == 0 || height == 0 { 0 } else { offset(width, height - 1, pitch) }
}

pub fn linear(call: impl FnOnce() -> Status, addresses: &[Address], size: u64) -> Status {
    check(call, addresses.iter().map(|&address| (address, size)))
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
fn refuse() -> Status {
    driver::fill_nothing();
    INVALID_VALUE
}
