//! Reads the calling thread's frames out of CPython.
//!
//! The caller may have released the GIL and hold an allocator's lock, so nothing here takes the GIL
//! or makes an object. That is safe because only a thread itself changes its frames, they keep their
//! code alive, and code and strings do not change.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{iter, mem};

use super::layout::{self, Instruction, Layout};
use super::{modules, tree};
use crate::loader::{self, DEFAULT};

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();
/// The interpreter's own destructor of code objects.
static DESTROY_CODE: AtomicUsize = AtomicUsize::new(0);
/// How many code objects have died at the addresses that share each counter.
static GENERATIONS: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; _];

pub struct Interpreter {
    layout: &'static Layout,
    code_type: usize,
    this_thread: extern "C" fn() -> usize,
    is_finalizing: extern "C" fn() -> c_int,
    line_at: unsafe extern "C" fn(usize, c_int) -> c_int,
}

/// Equal frames are at the same line, even if other code has had the address in between.
#[derive(Hash)]
pub struct Frame {
    code: usize,
    /// The code's generation, above the instruction's offset in bytes.
    position: u64,
}

pub fn interpreter() -> Option<&'static Interpreter> {
    INTERPRETER.get()
}

pub fn knows_python() -> bool {
    interpreter().is_some()
}

/// # Safety
/// `object` must be an object of a known interpreter.
pub unsafe fn type_of(object: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { field(object, layout::TYPE) }
}

pub fn find_in_program() {
    find(DEFAULT);
}

/// For a program that loads Python later, perhaps outside the global scope.
pub fn find_in_library(path: &CStr) {
    if interpreter().is_none()
        && modules::file_name(path).starts_with(b"libpython")
        && let Some(library) = loader::loaded(path)
    {
        find(library);
    }
}

fn find(scope: usize) {
    // SAFETY: the symbols are CPython's.
    if let Some(found) = unsafe { Interpreter::new(scope) } {
        INTERPRETER.get_or_init(|| {
            // SAFETY: `new` has checked the type's layout, and types are writable.
            let destructor = unsafe {
                AtomicUsize::from_ptr((found.code_type + layout::DESTRUCTOR) as *mut usize)
            };
            DESTROY_CODE.store(destructor.load(Relaxed), Release);
            destructor.store(destroy_code as *const () as usize, Release);
            found
        });
    }
}

/// Before 3.12, nothing in a code object tells it from an earlier one at the same address.
unsafe extern "C" fn destroy_code(code: usize) {
    generation(code).fetch_add(1, Relaxed);
    // SAFETY: this is the destructor that was replaced.
    unsafe {
        mem::transmute::<usize, unsafe extern "C" fn(usize)>(DESTROY_CODE.load(Acquire))(code)
    }
}

fn generation(code: usize) -> &'static AtomicU32 {
    &GENERATIONS[code / layout::OBJECT_ALIGNMENT % GENERATIONS.len()]
}

/// `object` must have a `T` at `offset`.
unsafe fn field<T>(object: usize, offset: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { ((object + offset) as *const T).read() }
}

impl Interpreter {
    /// Nothing for a version or a build whose layout is not known.
    unsafe fn new(scope: usize) -> Option<Self> {
        let symbol = |name| loader::optional_symbol(scope, name);
        let code_type = symbol(c"PyCode_Type")?;
        let is_finalizing = symbol(c"Py_IsFinalizing").or_else(|| symbol(c"_Py_IsFinalizing"))?;
        // SAFETY: these are the functions' signatures, and the version needs no running interpreter.
        unsafe {
            // Free-threaded builds, and those that trace references, have a longer object header.
            if field::<usize>(code_type, layout::TYPE) != symbol(c"PyType_Type")? {
                return None;
            }
            let version = mem::transmute::<usize, extern "C" fn() -> *const c_char>(symbol(
                c"Py_GetVersion",
            )?);
            Some(Self {
                layout: Layout::of(CStr::from_ptr(version()).to_str().ok()?)?,
                code_type,
                this_thread: mem::transmute::<usize, extern "C" fn() -> usize>(symbol(
                    c"PyGILState_GetThisThreadState",
                )?),
                is_finalizing: mem::transmute::<usize, extern "C" fn() -> c_int>(is_finalizing),
                line_at: mem::transmute::<usize, unsafe extern "C" fn(usize, c_int) -> c_int>(
                    symbol(c"PyCode_Addr2Line")?,
                ),
            })
        }
    }

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        let follow = |object, offset| {
            // SAFETY: each of these fields is null or points to the next structure.

            Some(unsafe { field(object, offset) }).filter(|&next: &usize| next != 0)
        };
        // An interpreter that is ending frees the states of threads that still run.
        let thread = if (self.is_finalizing)() == 0 { (self.this_thread)() } else { 0 };
        let innermost = (thread != 0)
            .then(|| {
                self.layout
                    .innermost_frame
                    .iter()
                    .try_fold(thread, |object, &offset| follow(object, offset))
            })
            .flatten();
        iter::successors(innermost, move |&frame| follow(frame, self.layout.caller))
            // SAFETY: the frame is one of this thread's.
            .filter_map(|frame| unsafe { self.read_frame(frame) })
    }

    /// Nothing for a frame that only marks a call from C.
    unsafe fn read_frame(&self, frame: usize) -> Option<Frame> {
        let layout = self.layout;
        // SAFETY: the layout is this interpreter's.
        unsafe {
            if layout.owner.is_some_and(|owner| field::<u8>(frame, owner) >= layout::OWNED_BY_C) {
                return None;
            }
            let code = field::<usize>(frame, layout.code) & !layout::REFERENCE_TAG;
            if code == 0 || field::<usize>(code, layout::TYPE) != self.code_type {
                return None;
            }
            let offset = match layout.instruction {
                Instruction::Index { at, unit } => field::<c_int>(frame, at) * unit,
                Instruction::Pointer { at, bytecode } => {
                    field::<usize>(frame, at).wrapping_sub(code + bytecode) as c_int
                }
            };
            Some(Frame {
                code,
                position: u64::from(generation(code).load(Relaxed)) << 32
                    | u64::from(offset as u32),
            })
        }
    }

    /// The line, the function and the file of a frame that is still running.
    pub fn place(&self, &Frame { code, position }: &Frame) -> Option<(u32, String, String)> {
        // SAFETY: the frame keeps its code alive, and the code its names.
        unsafe {
            let line = (self.line_at)(code, position as c_int).try_into().ok()?;
            let text = |offset| self.read_string(field(code, offset));
            Some((line, text(self.layout.function)?, text(self.layout.file)?))
        }
    }

    /// Nothing for an instance of a subclass of `str`, whose characters are elsewhere.
    unsafe fn read_string(&self, string: usize) -> Option<String> {
        // SAFETY: a compact string's characters follow its header.
        unsafe {
            let state = field::<u8>(string, layout::STRING_STATE);
            if state & layout::IS_COMPACT == 0 {
                return None;
            }
            let header = if state & layout::IS_ASCII == 0 {
                self.layout.unicode_header
            } else {
                self.layout.ascii_header
            };
            let character = |index: usize| match layout::character_bytes(state) {
                1 => field::<u8>(string, header + index).into(),
                2 => field::<u16>(string, header + 2 * index).into(),
                _ => field::<u32>(string, header + 4 * index),
            };
            let characters = (0..field(string, layout::STRING_LENGTH)).map(character);
            Some(
                characters
                    .map(|code| {
                        char::from_u32(code).map_or(char::REPLACEMENT_CHARACTER, tree::printable)
                    })
                    .collect(),
            )
        }
    }
}
