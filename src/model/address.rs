//! Where in memory and in the grid a report happened.

use std::fmt;
use std::ops::Range;

/// Where Linux puts the heap of a position-independent executable, on x86-64 and on Arm.
const HEAPS: [Range<u64>; 2] =
    [0x5500_0000_0000..0x6600_0000_0000, 0xaaaa_0000_0000..0xac00_0000_0000];
const STACKS: [Range<u64>; 2] =
    [0x7ffc_0000_0000..0x8000_0000_0000, 0xffff_c000_0000..0x1_0000_0000_0000];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// Executables that are not position-independent load here; nothing is mapped below.
    pub const FIRST_MAPPING: u64 = 0x40_0000;
    /// Where `mmap` puts things. No address is higher.
    pub const MAPPINGS: Range<u64> = 1 << 44..1 << 48;

    pub fn suits_no_buffer(self) -> bool {
        self.0 < Self::FIRST_MAPPING || self.is_on_host()
    }

    pub fn is_on_host(self) -> bool {
        self.is_on_host_heap() || self.is_on_host_stack()
    }

    pub fn is_on_host_heap(self) -> bool {
        HEAPS.iter().any(|heap| heap.contains(&self.0))
    }

    pub fn is_on_host_stack(self) -> bool {
        STACKS.iter().any(|stack| stack.contains(&self.0))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// The bytes of one allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub base: Address,
    pub size: u64,
}

impl Extent {
    pub fn new(base: u64, size: u64) -> Self {
        Self { base: Address(base), size }
    }

    pub fn end(self) -> u64 {
        self.base.0.saturating_add(self.size)
    }

    pub fn contains(self, address: Address) -> bool {
        (self.base.0..self.end()).contains(&address.0)
    }

    /// Bytes between the two; zero where they touch or overlap.
    pub fn gap(self, other: Self) -> u64 {
        other.base.0.saturating_sub(self.end()).max(self.base.0.saturating_sub(other.end()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub index: [u32; 3],
    pub block: [u32; 3],
}

impl Thread {
    /// The thread that usually touches element 0. `--language fortran` counts from one.
    pub fn is_first(self) -> bool {
        self.index == self.block && matches!(self.index, [0, 0, 0] | [1, 1, 1])
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index: [x, y, z], block: [bx, by, bz] } = self;
        write!(f, "thread ({x},{y},{z}) in block ({bx},{by},{bz})")
    }
}
