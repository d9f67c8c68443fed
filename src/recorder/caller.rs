//! Which library a call to the driver comes from.

use std::ffi::c_int;
use std::sync::LazyLock;

use crate::backtrace::modules;
use crate::protocol::ALLOCATORS_VARIABLE;
use crate::{fork, torch};

/// Enough to get past the recorder and the runtime.
const FRAMES: usize = 12;
const RUNTIME: &str = "/libcudart";

static ALLOCATORS: LazyLock<String> =
    LazyLock::new(|| std::env::var(ALLOCATORS_VARIABLE).unwrap_or_default());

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

pub fn allocator() -> Option<Allocator> {
    if ALLOCATORS.is_empty() {
        return None;
    }
    if torch::is_allocating() {
        return Some(Allocator::Tensors);
    }
    let path = fork::if_safe(calling_module)??;
    let listed = ALLOCATORS.split_whitespace().find(|part| path.contains(part))?;
    Some(if listed == torch::LIBRARY { Allocator::TorchPool } else { Allocator::Other })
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
