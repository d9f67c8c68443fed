//! Finds the functions that this library's own exports hide.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering};

pub const DEFAULT: usize = 0;
pub const NEXT: usize = usize::MAX;
const IF_LOADED: c_int = 0x1 | 0x4;

pub type Dlsym = unsafe extern "C" fn(usize, *const c_char) -> usize;

unsafe extern "C" {
    safe fn dlerror() -> *const c_char;
    fn dlopen(path: *const c_char, flags: c_int) -> usize;
    fn dlvsym(handle: usize, name: *const c_char, version: *const c_char) -> Option<Dlsym>;
}

/// The next `dlsym` in line, which may be another preloaded library's.
pub fn next_dlsym() -> Dlsym {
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

/// The handle of a library that the program has loaded, which keeps it loaded.
pub fn loaded(path: &CStr) -> Option<usize> {
    // SAFETY: the path is a C string.
    Some(unsafe { dlopen(path.as_ptr(), IF_LOADED) }).filter(|&handle| handle != 0)
}

/// Leaves no error behind for the program's next `dlerror`.
pub fn optional_symbol(scope: usize, name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string.
    let address = unsafe { next_dlsym()(scope, name.as_ptr()) };
    dlerror();
    (address != 0).then_some(address)
}

/// All of them, or nothing.
pub fn optional_symbols<const N: usize>(scope: usize, names: [&CStr; N]) -> Option<[usize; N]> {
    let addresses = names.map(|name| optional_symbol(scope, name).unwrap_or(0));
    (!addresses.contains(&0)).then_some(addresses)
}

/// Zero if no driver is loaded. One that a plugin loaded is not in the global scope.
pub fn driver_symbol(name: &CStr) -> usize {
    // SAFETY: the names are C strings.
    unsafe {
        let global = next_dlsym()(NEXT, name.as_ptr());
        if global != 0 {
            return global;
        }
        loaded(c"libcuda.so.1").map_or(0, |driver| next_dlsym()(driver, name.as_ptr()))
    }
}

/// A function of the driver's, looked up until it is found.
pub struct DriverSymbol {
    name: &'static CStr,
    address: AtomicUsize,
}

impl DriverSymbol {
    pub const fn new(name_with_nul: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name_with_nul.as_bytes()) else {
            panic!("the name ends in a nul")
        };
        Self { name, address: AtomicUsize::new(0) }
    }

    pub fn address(&self) -> usize {
        if self.address.load(Ordering::Acquire) == 0 {
            self.address.store(driver_symbol(self.name), Ordering::Release);
        }
        self.address.load(Ordering::Acquire)
    }
}
