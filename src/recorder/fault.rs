//! With no sanitizer, holds a program that has faulted until the driver has written its dump.
//!
//! The driver writes it on a thread of its own and then aborts, so a program that exits first would
//! leave no dump and a status of zero.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::cuda::{self, NOT_READY, SUCCESS, Status};
use crate::protocol::DUMP_VARIABLE;
use crate::{driver, journal};

const POLL: Duration = Duration::from_millis(1);
/// A dump that has not grown for this long is not being written.
const QUIET: Duration = Duration::from_secs(5);
/// How long kernels that are still running at the exit may take. Some are meant never to end.
const LAST_KERNELS: Duration = Duration::from_secs(3);

/// The context of the latest kernel that was new to its thread, and its process.
static CONTEXT: AtomicU64 = AtomicU64::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// For any call that can be the first to notice a fault.
#[inline]
pub fn noticing(status: Status) -> Status {
    if cuda::is_fault(status) && !journal::is_sanitized() {
        note_fault(status);
    }
    status
}

/// CUDA's own handler was registered earlier, and so runs later.
pub fn watch_exit() {
    static REGISTERED: Once = Once::new();
    if !journal::is_sanitized() {
        CONTEXT.store(driver::current_context(), Ordering::Release);
        PROCESS.store(journal::process(), Ordering::Release);
        REGISTERED.call_once(|| _ = atexit(check_last_kernels));
    }
}

/// A context that ends takes its fault with it.
pub fn before_end_of(context: u64) {
    if CONTEXT.load(Ordering::Acquire) == context {
        check_last_kernels();
    }
}

/// A context that is gone must not be asked at the exit.
pub fn forget(context: u64) {
    let _ = CONTEXT.compare_exchange(context, 0, Ordering::AcqRel, Ordering::Acquire);
}

extern "C" fn check_last_kernels() {
    let context = CONTEXT.swap(0, Ordering::AcqRel);
    if context != 0 && PROCESS.load(Ordering::Acquire) == journal::process() {
        let status = noticing(driver::in_context(context, await_last_kernels));
        if status == NOT_READY && dump_path().is_some_and(|dump| dump.exists()) {
            await_dump();
        }
    }
}

/// While dumps are on, a kernel whose store fails after its warp has exited seems to succeed. But
/// nothing after it runs, so a new event does not complete.
fn await_last_kernels() -> Status {
    let began = Instant::now();
    let finish = |query: &dyn Fn() -> Status| loop {
        let status = query();
        if status != NOT_READY || began.elapsed() > LAST_KERNELS {
            break status;
        }
        std::thread::sleep(POLL);
    };
    match finish(&driver::query_default_stream) {
        SUCCESS => driver::with_new_event(|event| finish(&|| driver::query_event(event))),
        status => status,
    }
}

fn note_fault(status: Status) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.load(Ordering::Acquire) {
        return;
    }
    journal::note(&format!("{{\"fault\":{status}}}"));
    await_dump();
    IS_DONE.store(true, Ordering::Release);
}

fn dump_path() -> Option<PathBuf> {
    let pattern = std::env::var(DUMP_VARIABLE).ok()?;
    Some(pattern.replace("%p", &journal::process().to_string()).into())
}

fn await_dump() {
    let Some(dump) = dump_path() else { return };
    let (mut size, mut grown) = (None, Instant::now());
    while grown.elapsed() < QUIET {
        std::thread::sleep(POLL);
        let now = dump.metadata().ok().map(|file| file.len());
        if now != size {
            (size, grown) = (now, Instant::now());
        }
    }
}
