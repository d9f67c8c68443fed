//! The symbols that this library puts ahead of libc's and the driver's.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{calls, hooks};

const DEFAULT: usize = 0;
const NEXT: usize = usize::MAX;
const IF_LOADED: c_int = 0x1 | 0x4;
const NOT_INITIALIZED: i32 = 3;

type Dlsym = unsafe extern "C" fn(usize, *const c_char) -> usize;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> usize;
    fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> Option<Dlsym>;
}

/// glibc's `dlsym` looks at its return address, for `RTLD_NEXT` and for the caller's scope. So this
/// jumps to the function that [`route`] picks, and leaves no frame of its own.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: usize, name: *const c_char) -> usize {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("push rdi", "push rsi", "push rax", "call {}", "pop rsi", "pop rsi", "pop rdi", "jmp rax", sym route);
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, #-32]!",
        "str x30, [sp, #16]",
        "bl {}",
        "mov x16, x0",
        "ldr x30, [sp, #16]",
        "ldp x0, x1, [sp], #32",
        "br x16",
        sym route
    );
}

unsafe extern "C" fn route(handle: usize, name: *const c_char) -> Dlsym {
    // SAFETY: `dlsym` takes a C string.
    let is_watched =
        handle != NEXT && calls::by_symbol(unsafe { CStr::from_ptr(name) }.to_bytes()).is_some();
    if is_watched { watched_dlsym } else { next_dlsym() }
}

unsafe extern "C" fn watched_dlsym(handle: usize, name: *const c_char) -> usize {
    // SAFETY: these are the arguments of a call to `dlsym`.
    let (name, global, found) =
        unsafe { (CStr::from_ptr(name), next_dlsym()(DEFAULT, name), next_dlsym()(handle, name)) };
    // A search of the global scope finds our own export, even where there is no driver.
    let real = if found == global { driver_symbol(name) } else { found };
    calls::by_symbol(name.to_bytes())
        .filter(|_| real != 0)
        .map_or(real, |call| hooks::hook_for(call, real))
}

/// The next `dlsym` in line, which may be another preloaded library's.
fn next_dlsym() -> Dlsym {
    static FOUND: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the names are C strings, and what is found under them is a `dlsym`.
    unsafe {
        if FOUND.load(Ordering::Acquire) == 0 {
            let first_version =
                if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };
            let Some(from_libc) = dlvsym(NEXT, c"dlsym".as_ptr(), first_version.as_ptr()) else {
                std::process::abort()
            };
            FOUND.store(from_libc(NEXT, c"dlsym".as_ptr()), Ordering::Release);
        }
        std::mem::transmute::<usize, Dlsym>(FOUND.load(Ordering::Acquire))
    }
}

/// Zero if no driver is loaded. One that a plugin loaded is not in the global scope.
fn driver_symbol(name: &CStr) -> usize {
    // SAFETY: the names are C strings.
    unsafe {
        match (next_dlsym()(NEXT, name.as_ptr()), || dlopen(c"libcuda.so.1".as_ptr(), IF_LOADED)) {
            (0, driver) => Some(driver())
                .filter(|&driver| driver != 0)
                .map_or(0, |driver| next_dlsym()(driver, name.as_ptr())),
            (found, _) => found,
        }
    }
}

/// For programs that are linked straight to the driver.
macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> i32 {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: the caller meant the driver's function of this name.
            unsafe { call_driver(concat!(stringify!($name), "\0"), &REAL, [a, b, c, d, e, f]) }
        }
    )*};
}

export! {
    cuMemAlloc_v2 cuMemAllocAsync cuMemAllocAsync_ptsz cuMemAllocManaged cuMemAllocHost_v2 cuMemHostAlloc
    cuMemAllocPitch_v2 cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz cuMemHostRegister_v2 cuMemMap
    cuMemCreate cuMemPoolCreate cuDeviceGetDefaultMemPool cuDeviceGetMemPool
    cuMemFree_v2 cuMemFreeHost cuMemHostUnregister cuMemUnmap cuMemFreeAsync cuMemFreeAsync_ptsz
    cuGetProcAddress cuGetProcAddress_v2
}

unsafe fn call_driver(name: &str, real: &AtomicUsize, arguments: hooks::Arguments) -> i32 {
    let name = CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default();
    if real.load(Ordering::Acquire) == 0 {
        real.store(driver_symbol(name), Ordering::Release);
    }
    match (calls::by_symbol(name.to_bytes()), real.load(Ordering::Acquire)) {
        // SAFETY: the caller's arguments are for the function of this name.
        (Some(call), real @ 1..) => unsafe { hooks::forward(call, real, arguments) },
        _ => NOT_INITIALIZED,
    }
}
