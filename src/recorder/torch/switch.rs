//! The variable that makes PyTorch bypass its pool.
//!
//! It is hidden by changing one pointer, as `setenv` may free what another thread is reading.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicPtr, Ordering};

const ASSIGNMENT: &[u8] = b"PYTORCH_NO_CUDA_MEMORY_CACHING=";
const FILLER: &CStr = c"SANALYZE_HIDDEN=1";

type Entry = AtomicPtr<c_char>;

unsafe extern "C" {
    static environ: *const Entry;
}

fn entry() -> Option<&'static Entry> {
    // SAFETY: `environ` is null, or a list of C strings that ends in null.
    unsafe {
        let mut entry = environ;
        loop {
            let text = entry.as_ref()?.load(Ordering::Relaxed).as_ref()?;
            if CStr::from_ptr(text).to_bytes().starts_with(ASSIGNMENT) {
                return entry.as_ref();
            }
            entry = entry.add(1);
        }
    }
}

/// Returns its place and what was there.
pub fn hide() -> Option<(&'static Entry, *mut c_char)> {
    entry().map(|entry| (entry, entry.swap(FILLER.as_ptr().cast_mut(), Ordering::Relaxed)))
}

pub fn hidden_during(work: impl FnOnce()) {
    let hidden = hide();
    work();
    if let Some((entry, text)) = hidden {
        entry.store(text, Ordering::Relaxed);
    }
}
