//! Finds the executable and the libraries that are loaded, by address or by name.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fs;

const LOADABLE: u32 = 1;

#[derive(Clone, Copy)]
pub struct Location {
    /// The loader's name. It is valid while the frame is on the stack, as its module stays loaded.
    pub module: &'static CStr,
    pub offset: usize,
}

pub struct Loaded {
    pub path: CString,
    /// What the loader added to each address in the file.
    pub bias: usize,
}

#[repr(C)]
struct Module {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    file_offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
}

type Visitor<'a> = &'a mut dyn FnMut(&Module);

unsafe extern "C" {
    #[expect(improper_ctypes, reason = "C only hands the pointer back")]
    safe fn dl_iterate_phdr(
        visit: extern "C" fn(&Module, usize, &mut Visitor<'_>) -> c_int,
        visitor: &mut Visitor<'_>,
    ) -> c_int;
}

impl Module {
    fn name(&self) -> &'static CStr {
        // SAFETY: the name is a C string.
        unsafe { CStr::from_ptr(self.name) }
    }

    fn segments(&self) -> &[Segment] {
        // SAFETY: the loader describes that many segments.
        unsafe { std::slice::from_raw_parts(self.segments, self.segment_count.into()) }
    }
}

fn for_each_module(mut visitor: Visitor<'_>) {
    extern "C" fn visit(module: &Module, _: usize, visitor: &mut Visitor<'_>) -> c_int {
        visitor(module);
        0
    }
    dl_iterate_phdr(visit, &mut visitor);
}

/// Leaves out generated code, which is in no module.
pub fn locate(return_addresses: &[usize]) -> Vec<Location> {
    let mut locations = vec![None; return_addresses.len()];
    for_each_module(&mut |module| {
        for segment in module.segments().iter().filter(|segment| segment.kind == LOADABLE) {
            for (address, location) in return_addresses.iter().zip(&mut locations) {
                // One byte before a return address is in the call.
                let offset = (address - 1).wrapping_sub(module.bias);
                if offset.wrapping_sub(segment.address) < segment.size {
                    *location = Some(Location { module: module.name(), offset });
                }
            }
        }
    });
    locations.into_iter().flatten().collect()
}

/// The first library whose file's name starts so.
pub fn find(start_of_name: &str) -> Option<Loaded> {
    let mut found = None;
    for_each_module(&mut |module| {
        if found.is_none() && file_name(module.name()).starts_with(start_of_name.as_bytes()) {
            found = Some(Loaded { path: module.name().into(), bias: module.bias });
        }
    });
    found
}

pub fn file_name(module: &CStr) -> &[u8] {
    module.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn path(module: &CStr) -> Cow<'_, str> {
    // The executable is the module with no name.
    if module.is_empty() {
        fs::read_link("/proc/self/exe").unwrap_or_default().display().to_string().into()
    } else {
        module.to_string_lossy()
    }
}
