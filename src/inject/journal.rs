//! Appends one line for each event to a file that every process of the run maps.
//!
//! A system call for each event would cost more than the allocation it records. The kernel keeps
//! what is written to the mapping, so an abort loses nothing, and no descriptor stays open.

use std::ffi::{c_char, c_int};
use std::io::{self, Write};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use crate::backtrace;

const READ_WRITE: c_int = 0o2 | 0o2000000;
const READABLE_AND_WRITABLE: c_int = 0x3;
const SHARED: c_int = 0x1;
const MONOTONIC: c_int = 1;
const CAPACITY: usize = 1 << 30;
const GROWTH: usize = 1 << 20;

/// The start of the file, which `sanalyze run` creates as zeros and reads afterwards.
#[repr(C)]
struct Header {
    processes: AtomicUsize,
    lost_events: AtomicUsize,
    /// Bytes of lines, and how many have disk space. Touching a page without any would be fatal.
    claimed: AtomicUsize,
    backed: AtomicUsize,
}

unsafe extern "C" {
    fn __errno_location() -> *mut c_int;
    fn clock_gettime(clock: c_int, time: *mut [u64; 2]) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn getenv(name: *const c_char) -> *const c_char;
    fn mmap(
        at: usize,
        length: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut Header;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn posix_fallocate(descriptor: c_int, offset: usize, length: usize) -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
}

static PATH: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());
static MAPPING: AtomicPtr<Header> = AtomicPtr::new(ptr::null_mut());

/// Runs at load time, before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = attach;

extern "C" fn attach() {
    // SAFETY: `getenv` gives null or a C string, and the file is at least a header long.
    unsafe {
        let path = getenv(c"SANALYZE_JOURNAL".as_ptr());
        if path.is_null() || !MAPPING.load(Ordering::Acquire).is_null() {
            return;
        }
        PATH.store(strdup(path), Ordering::Release);
        let mapping = with_file(|file| {
            mmap(0, size_of::<Header>() + CAPACITY, READABLE_AND_WRITABLE, SHARED, file, 0)
        });
        if let Some(mapping) = mapping.filter(|mapping| mapping.addr() != usize::MAX) {
            (*mapping).processes.fetch_add(1, Ordering::Relaxed);
            MAPPING.store(mapping, Ordering::Release);
        }
    }
}

fn with_file<T>(action: impl FnOnce(c_int) -> T) -> Option<T> {
    // SAFETY: the path is a C string that is never freed.
    unsafe {
        let errno = *__errno_location();
        let file = open(PATH.load(Ordering::Acquire), READ_WRITE);
        let result = (file >= 0).then(|| (action(file), close(file)).0);
        *__errno_location() = errno;
        result
    }
}

pub fn now() -> u64 {
    let mut time = [0; 2];
    // SAFETY: a `timespec` is two 64-bit integers on both supported architectures.
    unsafe { clock_gettime(MONOTONIC, &raw mut time) };
    time[0] * 1_000_000_000 + time[1]
}

/// `PID NANOSECONDS ACTION ADDRESS SIZE HANDLE STACK`
pub fn append(time: u64, action: &str, address: usize, size: usize, handle: usize) {
    let (process, stack) = (std::process::id(), backtrace::identify(time));
    write_line::<128>(|line| {
        write!(line, "{process} {time} {action} {address:x} {size:x} {handle:x} {stack:x}")
    });
}

/// A line of more than `LONGEST` bytes is left out.
pub fn write_line<const LONGEST: usize>(fill: impl FnOnce(&mut &mut [u8]) -> io::Result<()>) {
    // Another library's constructor may use CUDA before ours has run.
    if PATH.load(Ordering::Acquire).is_null() {
        attach();
    }
    let mapping = MAPPING.load(Ordering::Acquire);
    // SAFETY: a mapping is never removed.
    let Some(header) = (unsafe { mapping.as_ref() }) else { return };
    let mut line = [0; LONGEST];
    let mut rest = &mut line[..];
    if fill(&mut rest).and_then(|()| writeln!(rest)).is_err() {
        return;
    }
    let length = LONGEST - rest.len();
    let start = header.claimed.fetch_add(length, Ordering::Relaxed);
    if header.back(start + length) {
        // SAFETY: these bytes are in the mapping, have disk space, and were claimed by this call alone.
        unsafe {
            ptr::copy_nonoverlapping(line.as_ptr(), mapping.add(1).cast::<u8>().add(start), length)
        };
    } else {
        header.lost_events.fetch_add(1, Ordering::Relaxed);
    }
}

impl Header {
    /// Returns whether the lines up to `end` can be written.
    fn back(&self, end: usize) -> bool {
        let (backed, wanted) = (self.backed.load(Ordering::Acquire), end.next_multiple_of(GROWTH));
        if end <= backed {
            return true;
        }
        // SAFETY: the descriptor is open.
        let grow =
            |file| unsafe { posix_fallocate(file, size_of::<Self>() + backed, wanted - backed) };
        let has_grown = wanted <= CAPACITY && with_file(grow) == Some(0);
        if has_grown {
            self.backed.fetch_max(wanted, Ordering::AcqRel);
        }
        has_grown
    }
}
