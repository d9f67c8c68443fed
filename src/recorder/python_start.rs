//! Starts the code that `run` adds to Python, where that did not come in through `PYTHONPATH`.
//!
//! A launch script may set that variable afresh, and `python -I` ignores it. Every framework has an
//! extension, and Python asks for an extension's entry with the GIL held, so the code starts there.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::transmute;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use crate::loader::{DEFAULT, optional_symbols};
use crate::protocol::PYTHON_START_VARIABLE;

const ENTRY: &[u8] = b"PyInit_";
/// The added code imports the standard library, which may be half imported while one of these loads.
const PYTHONS_OWN_MODULES: &str = "/lib-dynload/";
const MODULE: &CStr = c"_sanalyze_late_start";
const FILE_INPUT: c_int = 257;

type Object = usize;

/// The start of `link_map`, which a handle of `dlopen`'s points to.
#[repr(C)]
struct Library {
    bias: usize,
    path: *const c_char,
}

const FUNCTIONS: [&CStr; 5] = [
    c"PyGILState_Check",
    c"Py_CompileString",
    c"PyImport_ExecCodeModule",
    c"Py_DecRef",
    c"PyErr_Clear",
];

/// In the order of [`FUNCTIONS`].
#[repr(C)]
struct Python {
    holds_gil: extern "C" fn() -> c_int,
    compile: unsafe extern "C" fn(*const c_char, *const c_char, c_int) -> Object,
    run_as_module: unsafe extern "C" fn(*const c_char, Object) -> Object,
    drop_reference: extern "C" fn(Object),
    clear_error: extern "C" fn(),
}

/// # Safety
/// `library` must be a handle that `dlopen` gave.
pub unsafe fn before_lookup(library: usize, symbol: &CStr) {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    // SAFETY: the caller's promise.
    let path = || unsafe { CStr::from_ptr((*(library as *const Library)).path) }.to_string_lossy();
    if symbol.to_bytes().starts_with(ENTRY)
        && !path().contains(PYTHONS_OWN_MODULES)
        && !HAS_STARTED.swap(true, Ordering::AcqRel)
    {
        start();
    }
}

fn start() -> Option<()> {
    let source = CString::new(fs::read(env::var_os(PYTHON_START_VARIABLE)?).ok()?).ok()?;
    // SAFETY: the fields have the signatures of those functions.
    let python = unsafe {
        transmute::<[usize; FUNCTIONS.len()], Python>(optional_symbols(DEFAULT, FUNCTIONS)?)
    };
    if (python.holds_gil)() == 0 {
        return None;
    }
    // SAFETY: this thread holds the GIL, and the texts are C strings.
    unsafe {
        let code = (python.compile)(source.as_ptr(), MODULE.as_ptr(), FILE_INPUT);
        if code != 0 {
            (python.drop_reference)((python.run_as_module)(MODULE.as_ptr(), code));
        }
        (python.drop_reference)(code);
    }
    (python.clear_error)();
    Some(())
}
