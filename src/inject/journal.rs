//! Appends one line for each event. Nothing is buffered, so an abort loses nothing.

use std::ffi::{c_char, c_int};
use std::io::Write;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

const APPEND_OR_CREATE: c_int = 0o1 | 0o100 | 0o2000 | 0o2000000;
const MONOTONIC: c_int = 1;

unsafe extern "C" {
    fn __errno_location() -> *mut c_int;
    fn clock_gettime(clock: c_int, time: *mut [u64; 2]) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn getenv(name: *const c_char) -> *const c_char;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
    fn write(descriptor: c_int, bytes: *const u8, length: usize) -> isize;
}

static PATH: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());

/// Runs at load time, before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = remember_path;

extern "C" fn remember_path() {
    // SAFETY: `getenv` gives null or a C string.
    unsafe {
        let path = getenv(c"SANALYZE_JOURNAL".as_ptr());
        if !path.is_null() {
            PATH.store(strdup(path), Ordering::Release);
        }
    }
}

pub fn now() -> u64 {
    let mut time = [0; 2];
    // SAFETY: a `timespec` is two 64-bit integers on both supported architectures.
    unsafe { clock_gettime(MONOTONIC, &raw mut time) };
    time[0] * 1_000_000_000 + time[1]
}

/// The file is opened each time: a program may close or reuse a descriptor that it does not know.
pub fn append(time: u64, action: &str, address: usize, size: usize, handle: usize) {
    // Another library's constructor may use CUDA before ours has run.
    if PATH.load(Ordering::Acquire).is_null() {
        remember_path();
    }
    let path = PATH.load(Ordering::Acquire);
    let mut line = [0; 128];
    let mut rest = &mut line[..];
    if path.is_null()
        || writeln!(rest, "{} {time} {action} {address:x} {size:x} {handle:x}", std::process::id())
            .is_err()
    {
        return;
    }
    let length = 128 - rest.len();
    // SAFETY: `path` is a C string that is never freed, and `line` holds `length` bytes.
    unsafe {
        let errno = *__errno_location();
        let descriptor = open(path, APPEND_OR_CREATE, 0o600);
        if descriptor >= 0 {
            write(descriptor, line.as_ptr(), length);
            close(descriptor);
        }
        *__errno_location() = errno;
    }
}
