//! Describes sub-allocations to the sanitizer, through NVTX's memory extension (`nvToolsExtMem.h`).

use std::ffi::CString;
use std::mem::transmute;
use std::sync::LazyLock;

use crate::cuda::{Address, Handle};
use crate::loader::{loaded, optional_symbol};

const NVTX_VERSION: u16 = 3;
const MEMORY_MODULE: u16 = 1;
const COMPATIBILITY: u16 = 0x0102;
const SLOTS: usize = 63;
const DEFAULT_DOMAIN: Handle = 0;
const SUB_ALLOCATOR: u32 = 1;
const VIRTUAL_ADDRESS: u32 = 1;
const BY_POINTER: u32 = 1;

#[repr(C)]
struct Segment<'a> {
    id: usize,
    length: usize,
    slots: &'a mut [usize; SLOTS],
}

#[repr(C)]
struct Module<'a> {
    version: u16,
    bytes: u16,
    id: u16,
    compatibility: u16,
    segment_count: usize,
    segments: &'a mut Segment<'a>,
    unused: [usize; 2],
}

/// How each description starts.
#[repr(C)]
struct Header {
    compatibility: u16,
    bytes: u16,
}

impl Header {
    const fn of<T>() -> Self {
        Self { compatibility: COMPATIBILITY, bytes: size_of::<T>() as u16 }
    }
}

#[repr(C)]
struct Range {
    size: u64,
    address: Address,
}

#[repr(C)]
struct NewHeap<'a> {
    header: Header,
    reserved: u32,
    usage: u32,
    range_type: u32,
    range_bytes: usize,
    range: &'a Range,
    category_and_name: [u64; 2],
}

#[repr(C)]
struct NewRegions<'a> {
    header: Header,
    range_type: u32,
    heap: Handle,
    count: usize,
    range_bytes: usize,
    ranges: &'a Range,
    handles: usize,
}

#[repr(C)]
struct OldRegions<'a> {
    header: Header,
    reference_type: u32,
    count: usize,
    reference_bytes: usize,
    references: &'a Address,
}

/// The first of the extension's slots, as the sanitizer fills them.
#[repr(C)]
pub struct Nvtx {
    register_heap: extern "C" fn(Handle, &NewHeap<'_>) -> Handle,
    unregister_heap: extern "C" fn(Handle, Handle),
    reset_heap: usize,
    register_regions: extern "C" fn(Handle, &NewRegions<'_>),
    resize_regions: usize,
    unregister_regions: extern "C" fn(Handle, &OldRegions<'_>),
}

const USED_SLOTS: usize = size_of::<Nvtx>() / size_of::<usize>();

impl Nvtx {
    /// Nothing unless the sanitizer speaks this version. CUDA must have started.
    pub fn get() -> Option<&'static Self> {
        static CONNECTED: LazyLock<Option<Nvtx>> = LazyLock::new(Nvtx::connect);
        CONNECTED.as_ref()
    }

    fn connect() -> Option<Self> {
        let path = CString::new(std::env::var("NVTX_INJECTION64_PATH").ok()?).ok()?;
        let entry = optional_symbol(loaded(&path)?, c"InitializeInjectionNvtxExtension")?;
        let mut slots = [0; SLOTS];
        let mut module = Module {
            version: NVTX_VERSION,
            bytes: size_of::<Module<'_>>() as u16,
            id: MEMORY_MODULE,
            compatibility: COMPATIBILITY,
            segment_count: 1,
            segments: &mut Segment { id: 1, length: SLOTS, slots: &mut slots },
            unused: [0; 2],
        };
        // SAFETY: that is the entry's signature.
        let initialize =
            unsafe { transmute::<usize, extern "C" fn(&mut Module<'_>) -> i32>(entry) };
        let is_accepted = initialize(&mut module) != 0;
        let used: [usize; USED_SLOTS] = *slots.first_chunk()?;
        // SAFETY: a slot that is filled holds the function that the header declares for it.
        (is_accepted && !used.contains(&0))
            .then(|| unsafe { transmute::<[usize; USED_SLOTS], Self>(used) })
    }

    /// From now on, only the regions of this allocation may be accessed.
    pub fn add_heap(&self, address: Address, size: u64) -> Handle {
        let heap = NewHeap {
            header: Header::of::<NewHeap<'_>>(),
            reserved: 0,
            usage: SUB_ALLOCATOR,
            range_type: VIRTUAL_ADDRESS,
            range_bytes: size_of::<Range>(),
            range: &Range { size, address },
            category_and_name: [0; 2],
        };
        (self.register_heap)(DEFAULT_DOMAIN, &heap)
    }

    pub fn remove_heap(&self, heap: Handle) {
        (self.unregister_heap)(DEFAULT_DOMAIN, heap);
    }

    pub fn add_region(&self, heap: Handle, address: Address, size: u64) {
        let regions = NewRegions {
            header: Header::of::<NewRegions<'_>>(),
            range_type: VIRTUAL_ADDRESS,
            heap,
            count: 1,
            range_bytes: size_of::<Range>(),
            ranges: &Range { size, address },
            handles: 0,
        };
        (self.register_regions)(DEFAULT_DOMAIN, &regions);
    }

    pub fn remove_region(&self, address: Address) {
        let regions = OldRegions {
            header: Header::of::<OldRegions<'_>>(),
            reference_type: BY_POINTER,
            count: 1,
            reference_bytes: size_of::<Address>(),
            references: &address,
        };
        (self.unregister_regions)(DEFAULT_DOMAIN, &regions);
    }
}
