//! Which library a call to the driver comes from.

use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::backtrace::modules;
use crate::fork;
use crate::protocol::ALLOCATORS_VARIABLE;

/// Enough to get past the recorder and the runtime.
const FRAMES: usize = 12;
const PYTORCH: &str = "libc10_cuda";
const RUNTIME: &str = "/libcudart";

static ALLOCATORS: LazyLock<String> =
    LazyLock::new(|| std::env::var(ALLOCATORS_VARIABLE).unwrap_or_default());

/// How many `MemPool`s Python is allocating from. PyTorch's pool is on meanwhile.
#[unsafe(export_name = "sanalyze_own_pools")]
static OWN_POOLS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    fn backtrace(addresses: *mut usize, length: c_int) -> c_int;
}

/// One whose pool `run` has switched off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    /// With a call for each tensor.
    PyTorch,
    Other,
}

pub fn allocator() -> Option<Allocator> {
    if ALLOCATORS.is_empty() {
        return None;
    }
    let path = fork::if_safe(calling_module)??;
    let listed = ALLOCATORS.split_whitespace().find(|part| path.contains(part))?;
    let is_pytorch = listed == PYTORCH && OWN_POOLS.load(Ordering::Relaxed) == 0;
    Some(if is_pytorch { Allocator::PyTorch } else { Allocator::Other })
}

pub fn is_allocator() -> bool {
    allocator().is_some()
}

/// The first past the recorder and the runtime, which call on behalf of others.
fn calling_module() -> Option<String> {
    let mut addresses = [0; FRAMES];
    // SAFETY: the buffer has that length.
    let length = unsafe { backtrace(addresses.as_mut_ptr(), FRAMES as c_int) };
    let frames = modules::locate(&addresses[..length as usize]);
    let recorder = frames.first()?.module;
    let others = frames.iter().filter(|frame| frame.module != recorder);
    others
        .map(|frame| modules::path(frame.module))
        .find(|path| !path.contains(RUNTIME))
        .map(String::from)
}
