//! Cuts a framework's blocks from large slabs, and describes each block to the sanitizer.
//!
//! The sanitizer checks them as it does allocations of their own, whose frees would each wait for
//! the device. Here a freed block rests until enough others have, and one wait serves them all.
//! Slabs are plain allocations, so peers and other processes can map them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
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
/// Until one part in this many of the slabs is resting, a new slab is better than a wait.
const RESTING_SHARE: u64 = 4;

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
    /// The start and footprint of blocks that were given back, which a stream may still be using.
    resting: Vec<(Address, u64)>,
}

/// It is not held during a wait for the device, whose kernels may be waiting for another thread.
fn reservoir() -> MutexGuard<'static, Reservoir> {
    static RESERVOIR: Mutex<Reservoir> = Mutex::new(Reservoir {
        slabs: BTreeMap::new(),
        vacancies: BTreeMap::new(),
        blocks: BTreeMap::new(),
        resting: Vec::new(),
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

    fn cut(&mut self, nvtx: &Nvtx, shelf: Shelf, size: u64) -> Option<Address> {
        let address = self.vacancies(shelf).take(footprint(size))?;
        nvtx.add_region(self.slab_of(address).heap, address, size);
        self.blocks.insert(address, size);
        Some(address)
    }

    fn is_wait_worthwhile(&self, shelf: Shelf, size: u64) -> bool {
        let slabs = self.slabs.values().filter(|slab| slab.shelf == shelf);
        let room: u64 = slabs.map(|slab| slab.room).sum();
        let on_shelf =
            self.resting.iter().filter(|(address, _)| self.slab_of(*address).shelf == shelf);
        let resting: u64 = on_shelf.map(|(_, footprint)| footprint).sum();
        resting >= size.max(room / RESTING_SHARE)
    }

    fn remove_unused(&mut self) -> Vec<(Address, Slab)> {
        let Self { slabs, vacancies, .. } = self;
        let is_unused = |&base: &Address, slab: &mut Slab| {
            vacancies.entry(slab.shelf).or_default().take_whole(base, slab.room)
        };
        slabs.extract_if(.., is_unused).collect()
    }
}

/// Nothing if the driver has to be asked as usual. No capture may be open.
pub fn take(size: u64) -> Option<Address> {
    let shelf = Shelf { context: driver::current_context(), is_large: size >= LARGE_BLOCK };
    if shelf.context == 0 || !(1..=i64::MAX as u64).contains(&size) {
        return None;
    }
    let nvtx = Nvtx::get()?;
    let cut = || reservoir().cut(nvtx, shelf, size);
    if let Some(address) = cut() {
        return Some(address);
    }
    let is_wait_worthwhile = reservoir().is_wait_worthwhile(shelf, size);
    if is_wait_worthwhile {
        settle();
        if let Some(address) = cut() {
            return Some(address);
        }
    }
    grow(nvtx, shelf, size);
    cut()
}

/// Waits for all streams, as a framework without a pool expects of a free. A peer's may be among them.
fn settle() {
    let resting = mem::take(&mut reservoir().resting);
    if resting.is_empty() {
        return;
    }
    let contexts: BTreeSet<_> = reservoir().slabs.values().map(|slab| slab.shelf.context).collect();
    for context in contexts {
        driver::in_context(context, driver::wait_for_context);
    }
    let mut reservoir = reservoir();
    for (address, footprint) in resting {
        let shelf = reservoir.slab_of(address).shelf;
        reservoir.vacancies(shelf).add(address, footprint);
    }
}

fn grow(nvtx: &Nvtx, shelf: Shelf, block: u64) {
    let size = (footprint(block) + ALIGNMENT).next_multiple_of(PAGE).max(SMALLEST_SLAB);
    // The sanitizer would report an allocation that fails.
    let fits = || driver::available_memory() >= size + SMALLEST_SLAB;
    if !fits() {
        shrink();
        if !fits() {
            return;
        }
    }
    let mut base = 0;
    if driver::allocate(&mut base, size) == SUCCESS {
        let slab = Slab { shelf, room: size - ALIGNMENT, heap: nvtx.add_heap(base, size) };
        let mut reservoir = reservoir();
        reservoir.vacancies(shelf).add(base, slab.room);
        reservoir.slabs.insert(base, slab);
    }
}

pub fn give_back(address: Address) -> Status {
    let shelf = reservoir().slab_of(address).shelf;
    driver::in_context(shelf.context, || {
        let mut reservoir = reservoir();
        if let Some((nvtx, size)) = Nvtx::get().zip(reservoir.blocks.remove(&address)) {
            nvtx.remove_region(address);
            reservoir.resting.push((address, footprint(size)));
        }
        SUCCESS
    })
}

/// For a context that has ended with all its memory. Returns the blocks that were in it.
pub fn forget(context: Handle) -> Vec<Address> {
    let mut reservoir = reservoir();
    // Most owners are modules, and a program may unload thousands.
    if reservoir.vacancies.keys().all(|shelf| shelf.context != context) {
        return Vec::new();
    }
    let mut resting = mem::take(&mut reservoir.resting);
    let is_gone = |address: &Address| reservoir.slab_of(*address).shelf.context == context;
    resting.retain(|(address, _)| !is_gone(address));
    let gone: Vec<_> = reservoir.blocks.keys().copied().filter(is_gone).collect();
    gone.iter().for_each(|address| _ = reservoir.blocks.remove(address));
    reservoir.resting = resting;
    reservoir.slabs.retain(|_, slab| slab.shelf.context != context);
    reservoir.vacancies.retain(|shelf, _| shelf.context != context);
    gone
}

/// The one that holds this block.
pub fn slab(block: Address) -> Range<Address> {
    let reservoir = reservoir();
    let (&base, slab) =
        reservoir.slabs.range(..=block).next_back().expect("each block is in a slab");
    base..base + slab.room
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
    settle();
    let unused = reservoir().remove_unused();
    for (base, slab) in unused {
        Nvtx::get().inspect(|nvtx| nvtx.remove_heap(slab.heap));
        driver::free(base);
    }
}
