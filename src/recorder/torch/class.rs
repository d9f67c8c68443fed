//! The table of virtual methods of PyTorch's allocator.
//!
//! Their order changes with each release, so each is found by its mangled name. That spells its
//! parameters too, so a method whose parameters have changed is not found.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, mem};

use super::elf;
use crate::backtrace::modules::{self, Loaded};
use crate::fork;
use crate::loader::{loaded, optional_symbol};

const NATIVE: &str = "3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator";
/// It has the same base class, and its names are exported, so stripping leaves them.
const SIBLING: &str = "5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator";
/// The second held it until PyTorch 2.3.
const SIBLING_LIBRARIES: [&str; 2] = ["libtorch_cuda.so", "libtorch_python.so"];
/// A table's offset and type come before its methods.
const HEADER_BYTES: usize = 2 * size_of::<usize>();
/// Twice as many as PyTorch 2.16 has.
const MOST_METHODS: usize = 120;
const READABLE_AND_WRITABLE: c_int = 0x3;

unsafe extern "C" {
    safe fn getpagesize() -> c_int;
    fn mprotect(page: usize, length: usize, protection: c_int) -> c_int;
}

/// Its name and parameters, as they are mangled in one release or another.
type Signatures = &'static [&'static str];

pub struct Method {
    signatures: Signatures,
    is_in_all_releases: bool,
    original: AtomicUsize,
}

/// A method, and the function that takes its place.
pub type Replacement = (&'static Method, *const ());

impl Method {
    pub const fn required(signatures: Signatures) -> Self {
        Self { signatures, is_in_all_releases: true, original: AtomicUsize::new(0) }
    }

    pub const fn optional(signatures: Signatures) -> Self {
        Self { signatures, is_in_all_releases: false, original: AtomicUsize::new(0) }
    }

    /// # Safety
    /// The method must have been replaced, and `F` must be its type.
    pub unsafe fn original<F>(&self) -> F {
        // SAFETY: the caller's promise.
        unsafe { mem::transmute_copy(&self.original.load(Ordering::Acquire)) }
    }
}

/// Where the names of methods come from.
enum Names {
    /// The file of the allocator's own library, and where that is loaded.
    Own {
        file: Vec<u8>,
        bias: usize,
    },
    Sibling {
        library: usize,
        table: *const usize,
    },
}

pub struct Class {
    table: *const usize,
    names: Names,
}

/// # Safety
/// `allocator` must be an object with virtual methods.
pub unsafe fn is_native(allocator: usize) -> bool {
    // SAFETY: the type is described just before the methods, and its second word is its name.
    let name = unsafe {
        let description = *(*(allocator as *const *const *const *const c_char)).sub(1);
        CStr::from_ptr(*description.add(1))
    };
    name.to_string_lossy().contains(NATIVE)
}

impl Class {
    /// # Safety
    /// `allocator` must be the native one.
    pub unsafe fn of(allocator: usize, library: &Loaded) -> Option<Self> {
        let names =
            own_names(library).or_else(|| SIBLING_LIBRARIES.into_iter().find_map(sibling))?;
        // SAFETY: an object starts with its table.
        Some(Self { table: unsafe { *(allocator as *const *const usize) }, names })
    }

    /// Whether its `std::string` is that of C++11.
    pub fn has_new_strings(&self) -> bool {
        self.index(&["4nameB5cxx11Ev"]).is_some()
    }

    /// All of them, or none.
    pub fn replace(&self, replacements: &[Replacement]) -> Option<()> {
        let mut found = Vec::new();
        for &(method, function) in replacements {
            match self.index(method.signatures) {
                Some(index) => found.push((method, function, self.writable_slot(index)?)),
                None if method.is_in_all_releases => return None,
                None => {}
            }
        }
        // A replacement may call the original of another.
        for (method, _, slot) in &found {
            method.original.store(slot.load(Ordering::Relaxed), Ordering::Release);
        }
        for (_, function, slot) in found {
            slot.store(function as usize, Ordering::Release);
        }
        Some(())
    }

    fn index(&self, signatures: Signatures) -> Option<usize> {
        let (table, address) = match &self.names {
            Names::Own { file, bias } => {
                let offset =
                    symbols(NATIVE, signatures).find_map(|name| elf::symbol(file, &name))?;
                (self.table, bias + offset)
            }
            Names::Sibling { library, table } => {
                let find = |name: CString| optional_symbol(*library, &name);
                (*table, symbols(SIBLING, signatures).find_map(find)?)
            }
        };
        // SAFETY: the method is virtual, so the search ends within the table.
        (0..MOST_METHODS).find(|&index| unsafe { *table.add(index) } == address)
    }

    fn writable_slot(&self, index: usize) -> Option<&'static AtomicUsize> {
        let (slot, page_bytes) = (self.table.wrapping_add(index), getpagesize() as usize);
        let page = slot as usize / page_bytes * page_bytes;
        // SAFETY: the page holds only data, and the library stays loaded.
        unsafe {
            (mprotect(page, page_bytes, READABLE_AND_WRITABLE) == 0)
                .then(|| AtomicUsize::from_ptr(slot.cast_mut()))
        }
    }
}

/// Each as a plain method and as a `const` one.
fn symbols(class: &'static str, signatures: Signatures) -> impl Iterator<Item = CString> {
    let spell = move |signature| ["", "K"].map(|kind| format!("_ZN{kind}{class}{signature}"));
    signatures.iter().flat_map(spell).filter_map(|symbol| CString::new(symbol).ok())
}

fn own_names(library: &Loaded) -> Option<Names> {
    let file = fs::read(OsStr::from_bytes(library.path.to_bytes())).ok()?;
    let has_names =
        symbols(NATIVE, &["8allocateEm"]).any(|name| elf::symbol(&file, &name).is_some());
    has_names.then_some(Names::Own { file, bias: library.bias })
}

fn sibling(file_name: &str) -> Option<Names> {
    let library = loaded(&fork::if_safe(|| modules::find(file_name))??.path)?;
    let table = optional_symbol(library, &CString::new(format!("_ZTVN{SIBLING}E")).ok()?)?;
    Some(Names::Sibling { library, table: (table + HEADER_BYTES) as *const usize })
}
