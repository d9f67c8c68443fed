//! What the recorder asks the driver.

use std::ffi::{CStr, c_char};

use crate::cuda::{Address, ArrayDescription, Device, Handle, NOT_INITIALIZED, SUCCESS, Status};
use crate::loader::DriverSymbol;

const DEFAULT_STREAM: Handle = 0;

/// Calls a function of the driver's, past the hooks. Each argument is `value => type`.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        static SYMBOL: DriverSymbol = DriverSymbol::new(concat!(stringify!($name), "\0"));
        match SYMBOL.address() {
            0 => NOT_INITIALIZED,
            address => {
                // SAFETY: the types are those of `cuda.h`.
                let function = unsafe { std::mem::transmute::<usize, extern "C-unwind" fn($($type),*) -> Status>(address) };
                function($($argument),*)
            }
        }
    }};
}

pub fn current_context() -> Handle {
    let mut context = 0;
    call!(cuCtxGetCurrent(&mut context => &mut Handle));
    context
}

pub fn current_device() -> Device {
    let mut device = 0;
    call!(cuCtxGetDevice(&mut device => &mut Device));
    device
}

pub fn available_memory() -> u64 {
    let mut available = 0;
    call!(cuMemGetInfo_v2(&mut available => &mut u64, &mut 0 => &mut u64));
    available
}

pub fn total_memory(device: Device) -> u64 {
    let mut total = 0;
    call!(cuDeviceTotalMem_v2(&mut total => &mut u64, device => Device));
    total
}

pub fn wait_for_context() -> Status {
    call!(cuCtxSynchronize())
}

pub fn is_primary_context_gone(device: Device) -> bool {
    let (mut flags, mut active) = (0, 0);
    call!(cuDevicePrimaryCtxGetState(device => Device, &mut flags => &mut u32, &mut active => &mut i32))
        == SUCCESS
        && active == 0
}

/// The base and size of the allocation that holds `address`.
pub fn extent(address: Address) -> (Address, u64) {
    let (mut base, mut size) = (address, 0);
    call!(cuMemGetAddressRange_v2(&mut base => &mut Address, &mut size => &mut u64, address => Address));
    (base, size)
}

pub fn element_bytes(array: Handle) -> u64 {
    let mut description = ArrayDescription::default();
    call!(cuArray3DGetDescriptor_v2(&mut description => &mut ArrayDescription, array => Handle));
    description.element_bytes()
}

pub fn name(handle: Handle, is_kernel: bool) -> Option<String> {
    let mut name = std::ptr::null();
    let status = if is_kernel {
        call!(cuKernelGetName(&mut name => &mut *const c_char, handle => Handle))
    } else {
        call!(cuFuncGetName(&mut name => &mut *const c_char, handle => Handle))
    };
    // SAFETY: the driver gave a C string.
    (status == SUCCESS && !name.is_null())
        .then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
}

/// Drivers before 13.2 cannot say, and the end of the parameters shows only as a failure.
pub fn parameter_count(handle: Handle, is_kernel: bool) -> Option<usize> {
    let mut count = 0;
    let status = if is_kernel {
        call!(cuKernelGetParamCount(handle => Handle, &mut count => &mut usize))
    } else {
        call!(cuFuncGetParamCount(handle => Handle, &mut count => &mut usize))
    };
    (status == SUCCESS).then_some(count)
}

/// Its offset and size.
pub fn parameter(handle: Handle, is_kernel: bool, index: usize) -> Option<(usize, usize)> {
    let (mut offset, mut size) = (0, 0);
    let status = if is_kernel {
        call!(cuKernelGetParamInfo(handle => Handle, index => usize, &mut offset => &mut usize, &mut size => &mut usize))
    } else {
        call!(cuFuncGetParamInfo(handle => Handle, index => usize, &mut offset => &mut usize, &mut size => &mut usize))
    };
    (status == SUCCESS).then_some((offset, size))
}

/// Allows a call that an open capture would forbid this thread.
pub fn despite_captures(call: impl FnOnce() -> Status) -> Status {
    const RELAXED: u32 = 2;
    let mut mode = RELAXED;
    let mut exchange = || call!(cuThreadExchangeStreamCaptureMode(&mut mode => &mut u32));
    exchange();
    let status = call();
    exchange();
    status
}

pub fn allocate(out: *mut Address, size: u64) -> Status {
    call!(cuMemAlloc_v2(out => *mut Address, size => u64))
}

/// Always fails.
pub fn fill_nothing() {
    call!(cuMemsetD8_v2(0 => Address, 0 => u8, 1 => u64));
}

pub fn free(address: Address) -> Status {
    call!(cuMemFree_v2(address => Address))
}

pub fn in_context(context: Handle, work: impl FnOnce() -> Status) -> Status {
    if current_context() == context {
        return work();
    }
    let pushed = call!(cuCtxPushCurrent_v2(context => Handle));
    if pushed != SUCCESS {
        return pushed;
    }
    let status = work();
    call!(cuCtxPopCurrent_v2(&mut 0 => &mut Handle));
    status
}

pub fn query_default_stream() -> Status {
    call!(cuStreamQuery(DEFAULT_STREAM => Handle))
}

/// Gives `work` an event that comes after all that is in the default stream.
pub fn with_new_event(work: impl FnOnce(Handle) -> Status) -> Status {
    let mut event = 0;
    let created = call!(cuEventCreate(&mut event => &mut Handle, 0 => u32));
    if created != SUCCESS {
        return created;
    }
    let recorded = call!(cuEventRecord(event => Handle, DEFAULT_STREAM => Handle));
    let status = if recorded == SUCCESS { work(event) } else { recorded };
    call!(cuEventDestroy_v2(event => Handle));
    status
}

pub fn query_event(event: Handle) -> Status {
    call!(cuEventQuery(event => Handle))
}
