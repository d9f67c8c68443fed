//! Methods that return a C++ object, which they build at an address that the caller gives.
//!
//! On x86-64 that address is the first argument. On AArch64 it is in `x8`, which Rust cannot name.

use std::arch::naked_asm;

/// Makes such a method of a function of the address, the object and one argument.
macro_rules! returning_object {
    ($function:path) => {{
        #[unsafe(naked)]
        extern "C-unwind" fn method() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!("jmp {}", sym $function);
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!("mov x2, x1", "mov x1, x0", "mov x0, x8", "b {}", sym $function);
        }
        method as *const ()
    }};
}

pub(super) use returning_object;

/// # Safety
/// `method` must be such a method of `this`, and `result` must have room for its object.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_returning_object(
    result: *mut (),
    this: usize,
    argument: u64,
    method: usize,
) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("jmp rcx");
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x8, x0", "mov x0, x1", "mov x1, x2", "mov x16, x3", "br x16");
}
