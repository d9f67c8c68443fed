//! Lets PyTorch send a tensor to another process, which by itself it can do only from its pool.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::OnceLock;

use super::abi::{call_returning_object, returning_object};
use super::class::{Method, Replacement};
use super::runtime::Runtime;
use crate::cuda::{Address, IpcHandle};
use crate::loader::optional_symbol;
use crate::pool;

/// Until PyTorch 2.4, the caller exports what this finds.
static BASE_ALLOCATION: Method = Method::required(&["17getBaseAllocationEPvPm"]);
static SHARE: Method = Method::optional(&["14shareIpcHandleEPv"]);

/// `std::string(const char *, size_t, const std::allocator<char> &)`, before C++11 and since.
const OLD_STRING: &CStr = c"_ZNSsC1EPKcmRKSaIcE";
const NEW_STRING: &CStr = c"_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEC1EPKcmRKS3_";

type StringConstructor = unsafe extern "C-unwind" fn(*mut usize, &IpcHandle, usize, &u8);

static STRING_CONSTRUCTOR: OnceLock<StringConstructor> = OnceLock::new();

/// The start of `ShareableHandle`.
#[repr(C)]
struct Shareable {
    offset: u64,
    /// The first word of a `std::string`.
    handle: usize,
}

pub fn methods() -> Vec<Replacement> {
    vec![(&BASE_ALLOCATION, base_allocation as _), (&SHARE, returning_object!(share))]
}

/// Only libstdc++ has one, and the layouts in this module are its too.
pub fn find_string_constructor(library: usize, is_new: bool) -> Option<()> {
    let address = optional_symbol(library, if is_new { NEW_STRING } else { OLD_STRING })?;
    // SAFETY: that is its signature.
    STRING_CONSTRUCTOR.set(unsafe { transmute::<usize, StringConstructor>(address) }).ok()
}

extern "C-unwind" fn base_allocation(
    this: usize,
    block: Address,
    size: Option<&mut u64>,
) -> Address {
    // SAFETY: that is the method's type.
    let original: extern "C-unwind" fn(usize, Address, Option<&mut u64>) -> Address =
        unsafe { BASE_ALLOCATION.original() };
    let Some(allocation) = pool::allocation_of_tensor(block) else {
        return original(this, block, size);
    };
    if let Some(size) = size {
        *size = allocation.end - allocation.start;
    }
    allocation.start
}

unsafe extern "C-unwind" fn share(
    result: *mut Shareable,
    this: usize,
    block: Address,
) -> *mut Shareable {
    let base = pool::allocation_of_tensor(block).map(|allocation| allocation.start);
    let exported = base.and_then(|base| Some((Runtime::get().export(base)?, block - base)));
    // SAFETY: the arguments are those of the original, and `result` has room for a whole string.
    unsafe {
        // The receiver takes a bare handle for that of a plain allocation.
        if let Some((handle, offset)) = exported {
            (*result).offset = offset;
            STRING_CONSTRUCTOR.wait()(&raw mut (*result).handle, &handle, size_of_val(&handle), &0);
        } else {
            call_returning_object(result.cast(), this, block, SHARE.original());
        }
    }
    result
}
