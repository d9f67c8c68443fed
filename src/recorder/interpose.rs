//! A `dlsym` that goes ahead of libc's, and hands out hooks for the driver's functions.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char};

use crate::hook::Hook;
use crate::hooks::HOOKS;
use crate::loader::{DEFAULT, Dlsym, NEXT, driver_symbol, next_dlsym};
use crate::{frame_leak, python_start, torch};

/// glibc's `dlsym` looks at its return address, for `RTLD_NEXT` and for the caller's scope. So this
/// jumps to the function that [`route`] picks, and leaves no frame of its own.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: usize, name: *const c_char) -> usize {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov rdx, [rsp]", "push rdi", "push rsi", "push rax", "call {}", "pop rsi", "pop rsi", "pop rdi", "jmp rax", sym route);
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, #-32]!",
        "str x30, [sp, #16]", "mov x2, x30",
        "bl {}",
        "mov x16, x0",
        "ldr x30, [sp, #16]",
        "ldp x0, x1, [sp], #32",
        "br x16",
        sym route
    );
}

unsafe extern "C" fn route(handle: usize, name: *const c_char, return_address: usize) -> Dlsym {
    // SAFETY: `dlsym` takes a C string.
    let name = unsafe { CStr::from_ptr(name) };
    // A program that has loaded a library asks it for something, and so does the CUDA runtime at its start.
    if handle != NEXT && handle != DEFAULT {
        torch::look_for_pool();
        // SAFETY: any other handle is `dlopen`'s.
        unsafe { python_start::before_lookup(handle, name) };
    }
    if handle != NEXT && hook_of(name).is_some() {
        watched_dlsym
    } else if frame_leak::stand_in(name).is_some() && frame_leak::prepare(handle, return_address) {
        sanitizers_dlsym
    } else {
        next_dlsym()
    }
}

unsafe extern "C" fn sanitizers_dlsym(_handle: usize, name: *const c_char) -> usize {
    // SAFETY: `dlsym` takes a C string.
    frame_leak::stand_in(unsafe { CStr::from_ptr(name) }).unwrap_or(0)
}

unsafe extern "C" fn watched_dlsym(handle: usize, name: *const c_char) -> usize {
    // SAFETY: these are the arguments of a call to `dlsym`.
    let (name, global, found) =
        unsafe { (CStr::from_ptr(name), next_dlsym()(DEFAULT, name), next_dlsym()(handle, name)) };
    // A search of the global scope finds our own export, even where there is no driver.
    let real = if found == global { driver_symbol(name) } else { found };
    hook_of(name).filter(|_| real != 0).map_or(real, |hook| hook.wrap(real))
}

fn hook_of(symbol: &CStr) -> Option<&'static Hook> {
    HOOKS.iter().copied().find(|hook| hook.has_symbol(symbol))
}
