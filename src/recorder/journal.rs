//! Appends one line for each event to a file that every process of the run maps.
//!
//! A system call for each event would cost more than the allocation it records. The kernel keeps
//! what is written to the mapping, so an abort loses nothing, and no descriptor stays open.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use crate::protocol::{Header, JOURNAL_VARIABLE, Note, VERSION};
use crate::ring::{Ring, UNIT};

const READ_WRITE: c_int = 0o2 | 0o2000000;
const READABLE_AND_WRITABLE: c_int = 0x3;
const NOT_NEEDED: c_int = 4;
const SHARED: c_int = 0x1;
const MONOTONIC: c_int = 1;
/// About 30 million allocations with their frees. The file takes only the space that is used.
const CAPACITY: u64 = 4 << 30;
const GROWTH: u64 = 1 << 20;
/// A longer line is put together on the heap.
const SHORT_LINE: usize = 256;

unsafe extern "C" {
    fn __errno_location() -> *mut c_int;
    fn clock_gettime(clock: c_int, time: *mut [u64; 2]) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn mmap(
        at: usize,
        length: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut Header;
    fn madvise(at: *mut u8, length: u64, advice: c_int) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn posix_fallocate(descriptor: c_int, offset: u64, length: u64) -> c_int;
}

static PROCESS: AtomicU32 = AtomicU32::new(0);
static PATH: AtomicPtr<c_char> = AtomicPtr::new(ptr::null_mut());
static MAPPING: AtomicPtr<Header> = AtomicPtr::new(ptr::null_mut());

/// Runs at load time, before the program can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = attach;

extern "C" fn attach() {
    let Some(path) = std::env::var_os(JOURNAL_VARIABLE) else { return };
    let Ok(path) = CString::new(path.into_vec()) else { return };
    if !PATH.swap(path.into_raw(), Ordering::AcqRel).is_null() {
        return;
    }
    let length = (Header::LINES_START + CAPACITY) as usize;
    // SAFETY: the descriptor is open.
    let mapping =
        with_file(|file| unsafe { mmap(0, length, READABLE_AND_WRITABLE, SHARED, file, 0) });
    let Some(mapping) = mapping.filter(|mapping| mapping.addr() != usize::MAX) else { return };
    // SAFETY: the file is at least a header long.
    let header = unsafe { &*mapping };
    if header.version == VERSION {
        header.processes.fetch_add(1, Ordering::Relaxed);
        MAPPING.store(mapping, Ordering::Release);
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

/// Asking the kernel each time would cost more than the rest of a record.
pub fn process() -> u32 {
    if PROCESS.load(Ordering::Relaxed) == 0 {
        PROCESS.store(std::process::id(), Ordering::Relaxed);
    }
    PROCESS.load(Ordering::Relaxed)
}

pub fn forked() {
    PROCESS.store(0, Ordering::Relaxed);
}

pub fn now() -> u64 {
    let mut time = [0; 2];
    // SAFETY: a `timespec` is two 64-bit integers on both supported architectures.
    unsafe { clock_gettime(MONOTONIC, &raw mut time) };
    time[0] * 1_000_000_000 + time[1]
}

pub fn header() -> Option<&'static Header> {
    // Another library's constructor may use CUDA before ours has run.
    if PATH.load(Ordering::Acquire).is_null() {
        attach();
    }
    // SAFETY: a mapping is never removed.
    unsafe { MAPPING.load(Ordering::Acquire).as_ref() }
}

fn byte_at(offset: u64) -> *mut u8 {
    MAPPING.load(Ordering::Acquire).cast::<u8>().wrapping_add(offset as usize)
}

pub fn write_line(line: impl Display) {
    let mut buffer = [0; SHORT_LINE];
    let mut rest = &mut buffer[..];
    match writeln!(rest, "{line}").map(|()| SHORT_LINE - rest.len()) {
        Ok(length) => append(&buffer[..length]),
        Err(_) => append(format!("{line}\n").as_bytes()),
    }
}

fn append(line: &[u8]) {
    let Some(header) = header() else { return };
    let start = header.claimed.fetch_add(line.len() as u64, Ordering::Relaxed);
    if back(header, start + line.len() as u64) {
        // SAFETY: these bytes are in the mapping, have disk space, and were claimed by this call alone.
        unsafe {
            ptr::copy_nonoverlapping(
                line.as_ptr(),
                byte_at(Header::LINES_START + start),
                line.len(),
            )
        };
    } else {
        header.lost_lines.fetch_add(1, Ordering::Relaxed);
    }
}

/// The tag and the place of a new record of `bytes`, which is at most a ring's slack.
pub fn claim_record(ring: Ring, bytes: usize) -> Option<(u32, *mut u8)> {
    static HAS_SPACE: OnceLock<bool> = OnceLock::new();
    let header = header()?;
    // SAFETY: the descriptor is open.
    let reserve = |file| unsafe { posix_fallocate(file, Header::RINGS_START, Ring::TOTAL_BYTES) };
    HAS_SPACE.get_or_init(|| with_file(reserve) == Some(0)).then(|| {
        let tag = ring.tag(
            header.rings[ring as usize]
                .fetch_add((bytes as u64).next_multiple_of(UNIT), Ordering::Relaxed),
        );
        (tag, byte_at(Header::RINGS_START + Ring::offset(tag)))
    })
}

/// Gives the lines up to `end` disk space, and returns whether they have it.
fn back(header: &Header, end: u64) -> bool {
    let (backed, wanted) = (header.backed.load(Ordering::Acquire), end.next_multiple_of(GROWTH));
    if end <= backed {
        return true;
    }
    // SAFETY: the descriptor is open.
    let grow =
        |file| unsafe { posix_fallocate(file, Header::LINES_START + backed, wanted - backed) };
    let has_grown = wanted <= CAPACITY && with_file(grow) == Some(0);
    if has_grown {
        header.backed.fetch_max(wanted, Ordering::AcqRel);
        // Written lines would count towards the program's memory.
        // SAFETY: the range is in the mapping, and what it holds stays in the file.
        unsafe { madvise(byte_at(Header::LINES_START), backed, NOT_NEEDED) };
    }
    has_grown
}

/// Python calls this through `ctypes`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sanalyze_note(json: *const c_char) {
    // SAFETY: the caller passes a C string.
    note(&unsafe { CStr::from_ptr(json) }.to_string_lossy());
}

pub fn note(json: &str) {
    write_line(Note { process: process(), time: now(), json });
}

/// A note that is written only the first time.
pub struct Once {
    json: &'static str,
    is_written: AtomicBool,
}

impl Once {
    pub const fn new(json: &'static str) -> Self {
        Self { json, is_written: AtomicBool::new(false) }
    }

    pub fn note(&self) {
        if !self.is_written.swap(true, Ordering::Relaxed) {
            note(self.json);
        }
    }
}

pub fn is_sanitized() -> bool {
    header().is_some_and(|header| header.is_sanitized != 0)
}
