//! The latest launches, as both the recorder and `sanalyze` see them: two rings of binary records
//! between the journal's header and its lines. They are never saved, so the layout may change.

/// Records start at multiples of this.
pub const UNIT: u64 = 64;
/// CUDA's limit on a kernel's parameters.
pub const LARGEST_ARGUMENTS: usize = 32764;
/// A record that starts at a ring's end runs on into this.
const SLACK: u64 = 64 << 10;
const GRAPH_BIT: u32 = 1 << 31;

/// The frames of a launch's stack that spell its tag have this name, and a hex digit.
pub const DIGIT_FUNCTION: &str = "sanalyze_digit_";
/// The frame above each driver call that the recorder makes for itself and that may fail.
pub const OWN_CALL_FUNCTION: &str = "sanalyze_own_call";
/// The frame of each hook has this name, and that of the driver's function.
pub const HOOK_FUNCTION: &str = "sanalyze_hook_";
pub const DIGITS: usize = 8;

/// A graph's kernels are described once and may run much later, so other launches must not push
/// them out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ring {
    Streams,
    Graphs,
}

impl Ring {
    pub const ALL: [Self; 2] = [Self::Streams, Self::Graphs];
    pub const BYTES: u64 = 16 << 20;
    pub const TOTAL_BYTES: u64 = 2 * (Self::BYTES + SLACK);

    /// Names the record that starts after `position` bytes have gone through this ring.
    pub fn tag(self, position: u64) -> u32 {
        let units = (position / UNIT) as u32 & !GRAPH_BIT;
        if self == Self::Graphs { units | GRAPH_BIT } else { units }
    }

    pub fn of(tag: u32) -> Self {
        if tag & GRAPH_BIT == 0 { Self::Streams } else { Self::Graphs }
    }

    /// Where a record is, from the start of the first ring.
    pub fn offset(tag: u32) -> u64 {
        let start = if Self::of(tag) == Self::Graphs { Self::BYTES + SLACK } else { 0 };
        start + u64::from(tag & !GRAPH_BIT) * UNIT % Self::BYTES
    }
}

/// The argument bytes follow, laid out as the kernel gets them.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Record {
    /// `seal(tag)`, which other records' bytes are unlikely to be.
    pub seal: u64,
    pub time: u64,
    /// Zero for the launch of a whole graph.
    pub function: u64,
    pub stream: u64,
    pub stack: u64,
    pub process: u32,
    pub dynamic_shared: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub argument_bytes: u64,
}

impl Record {
    pub const BYTES: usize = size_of::<Self>();

    pub fn seal(tag: u32) -> u64 {
        0x5a17_a1e5_0000_0000 | u64::from(tag)
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        // SAFETY: every field is an integer, and there is no padding.
        unsafe { std::mem::transmute(bytes) }
    }
}
