//! Cuts a framework's blocks from large slabs, and describes each block to the sanitizer.
//!
//! The sanitizer checks them as it does allocations of their own, whose frees would each wait for
//! the device. Slabs are plain allocations, so peers and other processes can map them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::cuda::{Address, Handle, SUCCESS, Status};
use crate::driver;
use crate::nvtx::Nvtx;
use crate::vacancies::Vacancies;

const MEGABYTE: u64 = 1 << 20;
/// What the driver gives, and frameworks rely on.
const ALIGNMENT: u64 = 512;
/// After each block, so that an overrun does not reach the next.
const GAP: u64 = 256;
const PAGE: u64 = 2 * MEGABYTE;
const SMALLEST_SLAB: u64 = 32 * MEGABYTE;
/// Smaller blocks have slabs of their own, so that they do not keep large ones from being freed.
const LARGE_BLOCK: u64 = MEGABYTE;

/// The slabs that can serve the same blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shelf {
    context: Handle,
    is_large: bool,
}

struct Slab {
    shelf: Shelf,
    /// Less than its size, so that the vacancies of neighbours never touch.
    room: u64,
    heap: Handle,
}

struct Reservoir {
    slabs: BTreeMap<Address, Slab>,
    vacancies: BTreeMap<Shelf, Vacancies>,
    /// The size of each.
    blocks: BTreeMap<Address, u64>,
    /// The contexts whose default stream may still use blocks that were given back.
    unsettled: BTreeSet<Handle>,
}

static HAS_SIDE_STREAM: AtomicBool = AtomicBool::new(false);

fn reservoir() -> MutexGuard<'static, Reservoir> {
    static RESERVOIR: Mutex<Reservoir> = Mutex::new(Reservoir {
        slabs: BTreeMap::new(),
        vacancies: BTreeMap::new(),
        blocks: BTreeMap::new(),
        unsettled: BTreeSet::new(),
    });
    RESERVOIR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn footprint(size: u64) -> u64 {
    (size + GAP).next_multiple_of(ALIGNMENT)
}

impl Reservoir {
    fn vacancies(&mut self, shelf: Shelf) -> &mut Vacancies {
        self.vacancies.entry(shelf).or_default()
    }

    fn slab_of(&self, address: Address) -> &Slab {
        self.slabs.range(..=address).next_back().expect("each block is in a slab").1
    }

    fn grow(&mut self, nvtx: &Nvtx, shelf: Shelf, footprint: u64) -> Option<()> {
        let size = (footprint + ALIGNMENT).next_multiple_of(PAGE).max(SMALLEST_SLAB);
        // The sanitizer would report an allocation that fails.
        let fits = || driver::available_memory() >= size + SMALLEST_SLAB;
        if !fits() {
            self.shrink(nvtx);
        }
        let mut base = 0;
        (fits() && driver::allocate(&mut base, size) == SUCCESS).then(|| {
            let room = size - ALIGNMENT;
            self.slabs.insert(base, Slab { shelf, room, heap: nvtx.add_heap(base, size) });
            self.vacancies(shelf).add(base, room);
        })
    }

    fn shrink(&mut self, nvtx: &Nvtx) {
        let Self { slabs, vacancies, .. } = self;
        let is_unused = |&base: &Address, slab: &mut Slab| {
            vacancies.entry(slab.shelf).or_default().take_whole(base, slab.room)
        };
        for (base, slab) in slabs.extract_if(.., is_unused) {
            nvtx.remove_heap(slab.heap);
            driver::free(base);
        }
    }
}

/// Nothing if the driver has to be asked as usual. No capture may be open.
pub fn take(size: u64) -> Option<Address> {
    let shelf = Shelf { context: driver::current_context(), is_large: size >= LARGE_BLOCK };
    if shelf.context == 0 || !(1..=i64::MAX as u64).contains(&size) {
        return None;
    }
    let (nvtx, footprint, mut reservoir) = (Nvtx::get()?, footprint(size), reservoir());
    if HAS_SIDE_STREAM.load(Ordering::Acquire) && reservoir.unsettled.remove(&shelf.context) {
        driver::wait_for_context();
    }
    let address = reservoir.vacancies(shelf).take(footprint).or_else(|| {
        reservoir.grow(nvtx, shelf, footprint)?;
        reservoir.vacancies(shelf).take(footprint)
    })?;
    nvtx.add_region(reservoir.slab_of(address).heap, address, size);
    reservoir.blocks.insert(address, size);
    Some(address)
}

/// With one stream, the block's next use is ordered after its last. With more, this waits for all
/// as `cuMemFree` does, since a framework without a pool relies on that.
pub fn give_back(address: Address) -> Status {
    let shelf = reservoir().slab_of(address).shelf;
    driver::in_context(shelf.context, || {
        let must_wait = HAS_SIDE_STREAM.load(Ordering::Acquire);
        let status = if must_wait { driver::wait_for_context() } else { SUCCESS };
        let mut reservoir = reservoir();
        if !must_wait {
            reservoir.unsettled.insert(shelf.context);
        }
        if let Some((nvtx, size)) = Nvtx::get().zip(reservoir.blocks.remove(&address)) {
            nvtx.remove_region(address);
            reservoir.vacancies(shelf).add(address, footprint(size));
        }
        status
    })
}

/// For a context that has ended with all its memory. Returns the blocks that were in it.
pub fn forget(context: Handle) -> Vec<Address> {
    let mut reservoir = reservoir();
    let is_gone = |address: &Address| reservoir.slab_of(*address).shelf.context == context;
    let gone: Vec<_> = reservoir.blocks.keys().copied().filter(is_gone).collect();
    gone.iter().for_each(|address| _ = reservoir.blocks.remove(address));
    reservoir.slabs.retain(|_, slab| slab.shelf.context != context);
    reservoir.vacancies.retain(|shelf, _| shelf.context != context);
    gone
}

pub fn expect_side_stream() {
    HAS_SIDE_STREAM.store(true, Ordering::Release);
}

/// Whether the range starts in a slab, and is not within one block.
pub fn is_stray(address: Address, size: u64) -> bool {
    let reservoir = reservoir();
    let slab = reservoir.slabs.range(..=address).next_back();
    let block = reservoir.blocks.range(..=address).next_back();
    size > 0
        && slab.is_some_and(|(base, slab)| address - base < slab.room)
        && block.is_none_or(|(start, &length)| (address - start).saturating_add(size) > length)
}

/// Frees the slabs that are unused. No capture may be open.
pub fn shrink() {
    let mut reservoir = reservoir();
    if !reservoir.slabs.is_empty()
        && let Some(nvtx) = Nvtx::get()
    {
        reservoir.shrink(nvtx);
    }
}
