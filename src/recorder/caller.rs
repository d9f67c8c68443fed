//! Which library a call to the driver comes from.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::LazyLock;

use crate::backtrace::modules;
use crate::fork;
use crate::protocol::ALLOCATORS_VARIABLE;

/// Enough to get past the recorder and the runtime.
const FRAMES: usize = 12;
const RUNTIME: &str = "/libcudart";
pub const TORCH: &str = "libc10_cuda";

static ALLOCATORS: LazyLock<String> =
    LazyLock::new(|| std::env::var(ALLOCATORS_VARIABLE).unwrap_or_default());

thread_local! {
    static IS_FOR_TENSOR: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn backtrace(addresses: *mut usize, length: c_int) -> c_int;
}

/// One whose pool `run` has switched off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    /// The recorder itself, in place of PyTorch's pool.
    Tensors,
    /// That pool, for the requests that it still gets.
    TorchPool,
    Other,
}

pub fn is_listed(allocator: &str) -> bool {
    ALLOCATORS.contains(allocator)
}

/// Marks the calls of `allocate` as those of [`Allocator::Tensors`].
pub fn for_tensor<T>(allocate: impl FnOnce() -> T) -> T {
    IS_FOR_TENSOR.set(true);
    let block = allocate();
    IS_FOR_TENSOR.set(false);
    block
}

pub fn allocator() -> Option<Allocator> {
    if ALLOCATORS.is_empty() {
        return None;
    }
    if IS_FOR_TENSOR.get() {
        return Some(Allocator::Tensors);
    }
    let path = fork::if_safe(calling_module)??;
    let listed = ALLOCATORS.split_whitespace().find(|part| path.contains(part))?;
    Some(if listed == TORCH { Allocator::TorchPool } else { Allocator::Other })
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
