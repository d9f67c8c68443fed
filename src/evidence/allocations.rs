//! What is known of an allocation: from its allocating call, or from the recorder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MemoryKind;
use crate::report::{Extent, Frame, Stacks};
use crate::text::Text;

/// Pools and mappings that can be on the host or on a device are left out.
pub const ALLOCATORS: [(&str, MemoryKind); 16] = [
    ("cudaMalloc", MemoryKind::Device),
    ("cudaMallocAsync", MemoryKind::Device),
    ("cudaMallocPitch", MemoryKind::Device),
    ("cudaMalloc3D", MemoryKind::Device),
    ("cudaMallocArray", MemoryKind::Device),
    ("cuMemAlloc", MemoryKind::Device),
    ("cuMemAllocAsync", MemoryKind::Device),
    ("cuMemAllocPitch", MemoryKind::Device),
    ("cudaMallocManaged", MemoryKind::Managed),
    ("cuMemAllocManaged", MemoryKind::Managed),
    ("cudaMallocHost", MemoryKind::Pinned),
    ("cudaHostAlloc", MemoryKind::Pinned),
    ("cudaHostRegister", MemoryKind::Pinned),
    ("cuMemAllocHost", MemoryKind::Pinned),
    ("cuMemHostAlloc", MemoryKind::Pinned),
    ("cuMemHostRegister", MemoryKind::Pinned),
];

/// The outermost allocating call in a backtrace, which is the one that the program made.
pub fn allocator(backtrace: &[Frame]) -> Option<(MemoryKind, String)> {
    backtrace.iter().rev().filter(|frame| frame.function.contains("cu")).find_map(|frame| {
        let name = frame.name();
        let (call, memory) =
            ALLOCATORS.iter().find(|(call, _)| name.split('_').next() == Some(call))?;
        frame.is_cuda_call().then(|| (*memory, (*call).to_owned()))
    })
}

/// Names a stack that the recorder took.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StackId(u64);

impl StackId {
    /// Zero means that no stack was taken.
    pub fn parse(hex: &str) -> Option<Self> {
        u64::from_str_radix(hex, 16).ok().filter(|&id| id != 0).map(Self)
    }
}

/// The user's line that allocated or freed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub frame: Frame,
    pub allocator: Option<Text>,
}

impl Site {
    pub fn of(backtrace: &Stacks) -> Option<Self> {
        Some(Self {
            frame: backtrace.caller()?.clone(),
            allocator: allocator(&backtrace.host).map(|(_, call)| call.into()),
        })
    }
}

pub type FindSite<'a> = &'a mut dyn FnMut(StackId) -> Option<Site>;

/// What the recorder's journal says about a span of addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    /// The nearest allocation that can have been live. Its kind is unknown where records disagree.
    pub buffer: Option<Record>,
    /// An allocation that held the first address and was freed.
    pub freed: Option<Record>,
    /// A live allocation that the address is a wrapped 32-bit index into.
    pub before_wrap: Option<Record>,
    /// The kind of a valid address that several buffers held in turn.
    pub reused: Option<MemoryKind>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub extent: Extent,
    pub memory: MemoryKind,
    pub allocated_at: Option<Site>,
    pub freed_at: Option<Site>,
}
