//! The driver calls that are watched, and what each means.

use std::ffi::{CStr, c_char};

use crate::hooks::{self, Arguments};
use crate::journal;

/// Before this version, the calls that now end in `_v2` took 32-bit sizes and device pointers.
const WIDE_ABI: i32 = 3020;

#[derive(Clone, Copy)]
pub enum Call {
    /// `(&pointer, size, …)`
    Allocate(&'static str),
    /// `(&pointer, &pitch, width, height, …)`
    AllocatePitched,
    /// `(&pointer, size, pool, …)`
    AllocateFromPool,
    /// `(pointer, size, …)`
    Register,
    /// `(pointer, size, offset, handle, …)`
    Map,
    /// `(&handle, …)`, with its properties in this argument.
    CreateHandle(usize),
    /// `(&pool, device)`
    GetDevicePool,
    /// `(pointer, …)`
    Free(&'static str),
    /// `(name, &function, version, …)`
    GetProcAddress,
}

/// The name of each call's current ABI, without the suffix for per-thread streams.
pub const CALLS: [(&str, Call); 21] = [
    ("cuMemAlloc_v2", Call::Allocate("device")),
    ("cuMemAllocAsync", Call::Allocate("device")),
    ("cuMemAllocManaged", Call::Allocate("managed")),
    ("cuMemAllocHost_v2", Call::Allocate("pinned")),
    ("cuMemHostAlloc", Call::Allocate("pinned")),
    ("cuMemAllocPitch_v2", Call::AllocatePitched),
    ("cuMemAllocFromPoolAsync", Call::AllocateFromPool),
    ("cuMemHostRegister_v2", Call::Register),
    ("cuMemHostRegister", Call::Register),
    ("cuMemMap", Call::Map),
    ("cuMemCreate", Call::CreateHandle(2)),
    ("cuMemPoolCreate", Call::CreateHandle(1)),
    ("cuDeviceGetDefaultMemPool", Call::GetDevicePool),
    ("cuDeviceGetMemPool", Call::GetDevicePool),
    ("cuMemFree_v2", Call::Free("free")),
    ("cuMemFreeHost", Call::Free("free")),
    ("cuMemHostUnregister", Call::Free("free")),
    ("cuMemUnmap", Call::Free("free")),
    ("cuMemFreeAsync", Call::Free("queued-free")),
    ("cuGetProcAddress", Call::GetProcAddress),
    ("cuGetProcAddress_v2", Call::GetProcAddress),
];

/// The index in [`CALLS`] of an exported symbol.
pub fn by_symbol(symbol: &[u8]) -> Option<usize> {
    let symbol = symbol.strip_suffix(b"_ptsz").unwrap_or(symbol);
    CALLS.iter().position(|(name, _)| name.as_bytes() == symbol)
}

/// `cuGetProcAddress` takes names without their ABI version.
fn by_base_name(base: &[u8], version: i32) -> Option<usize> {
    let suffix = if version >= WIDE_ABI { "_v2" } else { "" };
    CALLS.iter().position(|(name, _)| name.strip_suffix(suffix).unwrap_or(name).as_bytes() == base)
}

impl Call {
    /// Records a call that began at `began` and succeeded.
    ///
    /// # Safety
    /// `arguments` must be those of such a call, which makes the pointers in them valid.
    pub unsafe fn record(self, arguments: Arguments, began: u64) {
        let [first, second, third, fourth, ..] = arguments;
        let read = |pointer: usize| {
            // SAFETY: the driver has just written through the pointers that are read here.
            if pointer == 0 { 0 } else { unsafe { (pointer as *const usize).read_unaligned() } }
        };
        // A free is dated before its call and an allocation after, so that reuse keeps its order.
        let note = |action, address, size, handle| {
            journal::append(journal::now(), action, address, size, handle)
        };
        match self {
            Self::Allocate(kind) => note(kind, read(first), second, 0),
            Self::AllocatePitched => {
                note("device", read(first), read(second).wrapping_mul(fourth), 0)
            }
            Self::AllocateFromPool => note("from-handle", read(first), second, third),
            Self::Register => note("pinned", first, second, 0),
            Self::Map => note("from-handle", first, second, fourth),
            Self::GetDevicePool => note("device-handle", 0, 0, read(first)),
            Self::CreateHandle(properties) => {
                // SAFETY: both kinds of properties start with a type, handle types and a location type.
                let action =
                    match unsafe { (arguments[properties] as *const [u32; 3]).read_unaligned() } {
                        [2, ..] => "managed-handle",
                        [.., 1] => "device-handle",
                        _ => "pinned-handle",
                    };
                note(action, 0, 0, read(first));
            }
            Self::Free(action) if first != 0 => journal::append(began, action, first, 0, 0),
            Self::GetProcAddress if read(second) != 0 => {
                // SAFETY: the driver has just read this name and written this result.
                unsafe {
                    if let Some(call) = by_base_name(
                        CStr::from_ptr(first as *const c_char).to_bytes(),
                        third as i32,
                    ) {
                        (second as *mut usize).write_unaligned(hooks::hook_for(call, read(second)));
                    }
                }
            }
            Self::Free(_) | Self::GetProcAddress => {}
        }
    }
}
