//! The driver's types, as `cuda.h` declares them.

use crate::protocol::Memory;

pub type Status = i32;
pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const NOT_READY: Status = 600;
pub const NOT_INITIALIZED: Status = 3;

/// Whether it is what every call returns once a kernel has faulted.
pub fn is_fault(status: Status) -> bool {
    matches!(status, 700 | 702 | 710 | 714..=719)
}

pub type Address = u64;
/// A stream, pool, context or other object that only the driver looks into.
pub type Handle = u64;
pub type Device = i32;
/// More than any machine has.
pub const DEVICES: usize = 256;

/// The start of `CUmemAllocationProp` and of `CUmemPoolProps`.
#[repr(C)]
pub struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
}

impl Properties {
    pub fn memory(&self) -> Memory {
        memory(self.allocation_type, self.location_type)
    }
}

pub fn memory(allocation_type: u32, location_type: u32) -> Memory {
    const MANAGED: u32 = 2;
    const ON_DEVICE: u32 = 1;
    const IN_PART_OF_DEVICE: u32 = 6;
    match (allocation_type, location_type) {
        (MANAGED, _) => Memory::Managed,
        (_, ON_DEVICE | IN_PART_OF_DEVICE) => Memory::Device,
        _ => Memory::Pinned,
    }
}

/// `CUDA_MEM_ALLOC_NODE_PARAMS`
#[repr(C)]
pub struct AllocationNode {
    pub properties: Properties,
    rest_of_properties: [u32; 19],
    accesses: usize,
    access_count: usize,
    pub size: u64,
    pub address: Address,
}

/// The start of `CUgraphNodeParams`.
#[repr(C)]
pub struct Node {
    pub kind: u32,
    reserved: [u32; 3],
    /// The first word of the parameters for that kind.
    pub parameters: u64,
}

impl Node {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const GRAPH: u32 = 4;
    pub const ALLOCATION: u32 = 10;
    pub const FREE: u32 = 11;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct IpcHandle(pub [u8; 64]);

/// The start of `CUlaunchConfig`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub stream: Handle,
}

/// A pointer to each argument, or else a list of keys and values that has them all in one buffer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments {
    pub each: *const *const u8,
    pub extra: *const usize,
}

/// `CUDA_KERNEL_NODE_PARAMS`. The first version ends before `kernel`, and always has a `function`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub arguments: Arguments,
    pub kernel: Handle,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
#[derive(Default)]
pub struct ArrayDescription {
    extent: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

impl ArrayDescription {
    /// By `CUarray_format`. Zero for video, which is copied plane by plane.
    pub fn element_bytes(&self) -> u64 {
        let channels = u64::from(self.channels);
        match self.format {
            0x01 | 0x08 | 0x50 | 0xc0..=0xc2 | 0xc6..=0xc8 => channels,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 2 * channels,
            0x03 | 0x0a | 0x20 => 4 * channels,
            // An element of a compressed texture is a block.
            0x91 | 0x92 | 0x97 | 0x98 => 8,
            0x93..=0x96 | 0x99..=0x9e => 16,
            _ => 0,
        }
    }
}
