//! PyTorch's own copy of the CUDA runtime. Unlike the driver, it gives a new thread a context.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::OnceLock;

use crate::cuda::{Address, IpcHandle, SUCCESS, Status};
use crate::loader::optional_symbols;
use crate::spelling;

const FUNCTIONS: [&CStr; 4] =
    [c"cudaMalloc", c"cudaFree", c"cudaIpcGetMemHandle", c"cudaGetLastError"];

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// In the order of [`FUNCTIONS`].
#[repr(C)]
pub struct Runtime {
    allocate: extern "C-unwind" fn(&mut Address, u64) -> Status,
    free: extern "C-unwind" fn(Address) -> Status,
    export: extern "C-unwind" fn(&mut IpcHandle, Address) -> Status,
    take_error: extern "C-unwind" fn() -> Status,
}

impl Runtime {
    pub fn find(library: usize) -> Option<&'static Self> {
        let addresses = optional_symbols(library, FUNCTIONS)?;
        // SAFETY: the fields have the signatures of those functions.
        Some(
            RUNTIME
                .get_or_init(|| unsafe { transmute::<[usize; FUNCTIONS.len()], Self>(addresses) }),
        )
    }

    pub fn get() -> &'static Self {
        RUNTIME.wait()
    }

    /// A failure leaves no trace, so that the pool can try and report its own.
    pub fn allocate(&self, size: u64) -> Option<Address> {
        let mut address = 0;
        spelling::as_own_call(|| {
            if (self.allocate)(&mut address, size) != SUCCESS {
                (self.take_error)();
                address = 0;
            }
        });
        (address != 0).then_some(address)
    }

    pub fn free(&self, address: Address) {
        (self.free)(address);
    }

    pub fn export(&self, allocation: Address) -> Option<IpcHandle> {
        let mut handle = IpcHandle([0; _]);
        ((self.export)(&mut handle, allocation) == SUCCESS).then_some(handle)
    }
}
