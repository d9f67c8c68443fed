//! A cluster of reported addresses, and the allocations around it.

use super::address::{Address, Extent, Thread};
use super::aim::{self, Aim, Fit};
use super::allocation::{Allocation, History};
use super::launch::Launch;
use super::launch_tag::LaunchTag;
use super::report::Report;
use super::stacks::Stacks;

/// The driver packs small buffers of one kind into blocks of this size.
const BLOCK: u64 = 2 << 20;
const ALIGNMENT: u64 = 512;

#[derive(Clone, Debug)]
pub struct Span {
    pub low: Address,
    pub high: Address,
    /// Bytes touched at each address.
    pub width: u64,
    /// The largest step that reaches every address; zero if there is only one.
    pub stride: u64,
    pub reports: u64,
    /// The thread that touched `low`.
    pub thread: Option<Thread>,
    /// Whether another thread touched `low` too.
    pub is_low_shared: bool,
    /// Whether a core dump had lost the address, and it was worked out from the source.
    pub is_derived: bool,
    /// The nearest allocation that starts at or before an address.
    pub below: Option<Extent>,
    /// The nearest that starts after one. "Nearest" can switch in the middle of an overrun.
    pub above: Option<Extent>,
    pub leak: Option<Box<Allocation>>,
    pub history: Option<Box<History>>,
    /// All the addresses of a span are from one launch, where the log says which.
    pub launch_tag: Option<LaunchTag>,
    pub launch: Option<Box<Launch>>,
}

/// What a span starts at, where that cannot be chance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Anchor {
    Null,
    HostMemory,
    LiveBuffer,
    FreedBuffer,
}

impl Span {
    pub fn new(address: Address, report: &Report) -> Self {
        Self {
            low: address,
            high: address,
            width: report.kind.width(),
            stride: 0,
            reports: 1,
            thread: report.thread,
            is_low_shared: false,
            is_derived: false,
            below: report.allocation.filter(|allocation| allocation.base <= address),
            above: report.allocation.filter(|allocation| allocation.base > address),
            leak: None,
            history: None,
            launch_tag: report.stacks.launch_tag(),
            launch: None,
        }
    }

    /// Takes the address in, unless it belongs to another buffer or process.
    #[inline]
    pub fn extend(&mut self, address: Address, report: &Report) -> bool {
        let gap = self.touched().gap(Extent { base: address, size: self.width });
        match report.allocation {
            _ if self.launch_tag.is_some() && self.launch_tag != report.stacks.launch_tag() => {
                return false;
            }
            // The same buffer can be the nearest to an overrun and to a null or host pointer.
            _ if gap >= BLOCK && address.suits_no_buffer() != self.low.suits_no_buffer() => {
                return false;
            }
            Some(_) if report.allocation == self.below || report.allocation == self.above => {}
            Some(_) if gap >= BLOCK => return false,
            Some(other) if other.base > address && self.above.is_none() && self.continues(gap) => {
                self.above = Some(other)
            }
            Some(other) if other.base <= address && self.below.is_none() && self.continues(gap) => {
                self.below = Some(other)
            }
            // One overrun can pass through small neighbours, where nothing is reported.
            Some(other) if self.below.and(self.above).is_some() && gap <= other.size => {}
            Some(_) => return false,
            None if gap >= BLOCK => return false,
            None => {}
        }
        self.reports += 1;
        self.stride = gcd(address.0.abs_diff(self.low.0), self.stride);
        self.high = self.high.max(address);
        if address < self.low {
            (self.low, self.thread, self.is_low_shared) = (address, report.thread, false);
        } else if address == self.low {
            self.is_low_shared |= report.thread != self.thread;
        }
        true
    }

    /// Threads report in any order, so an overrun may be met from both ends of the padding.
    fn continues(&self, gap: u64) -> bool {
        gap < ALIGNMENT.max(self.stride)
    }

    pub fn starts_with_first_thread(&self) -> bool {
        self.thread.is_some_and(Thread::is_first)
    }

    pub fn anchor(&self) -> Option<Anchor> {
        let freed = self.history.as_ref().and_then(|history| history.freed.as_ref());
        if self.sure_aim().and_then(|aim| aim.pointer).is_some_and(|pointer| pointer.is_freed) {
            Some(Anchor::FreedBuffer)
        } else if self.low.0 == 0 {
            Some(Anchor::Null)
        } else if self.is_at_edge() {
            Some(Anchor::LiveBuffer)
        } else if self.starts_with_first_thread()
            && freed.is_some_and(|freed| freed.extent.base == self.low)
        {
            Some(Anchor::FreedBuffer)
        } else if self.low.is_on_host() && self.nearest().is_some() && self.buffer().is_none() {
            Some(Anchor::HostMemory)
        } else {
            None
        }
    }

    /// Whether the accesses go through a pointer that was freed, where the evidence settles that.
    pub fn is_stale(&self) -> Option<bool> {
        match self.anchor() {
            Some(anchor) => Some(anchor == Anchor::FreedBuffer),
            None => self.history.as_ref()?.freed.is_none().then_some(false),
        }
    }

    /// Whether the addresses begin within one step of a buffer.
    pub fn is_at_edge(&self) -> bool {
        self.aim().is_some_and(|aim| aim.fit == Fit::NearEnd)
            || self.nearest().is_some_and(|buffer| buffer.gap(self.touched()) < self.step())
    }

    pub fn touched(&self) -> Extent {
        Extent {
            base: self.low,
            size: (self.high.0.saturating_sub(self.low.0)).saturating_add(self.width),
        }
    }

    /// Every allocation that a backtrace or the journal describes.
    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        let recorded = self
            .history
            .iter()
            .flat_map(|history| [&history.buffer, &history.freed, &history.before_wrap]);
        let given = self
            .launch
            .iter()
            .flat_map(|launch| launch.pointers())
            .map(|(_, pointer)| &pointer.allocation);
        recorded.flatten().chain(self.leak.as_deref()).chain(given)
    }

    /// The closest allocation that anything names, however far away.
    pub fn nearest(&self) -> Option<Extent> {
        if let Some(meant) =
            self.aim().filter(|aim| aim.fit != Fit::Nearest).and_then(Aim::live_allocation)
        {
            return Some(meant.extent);
        }
        // Accesses between two buffers have run past the end of the lower one.
        if self.above.is_some()
            && let Some(below) = self.below.filter(|below| below.gap(self.touched()) < ALIGNMENT)
        {
            return Some(below);
        }
        let history = self
            .history
            .as_ref()
            .and_then(|history| history.buffer.as_ref())
            .map(|buffer| buffer.extent);
        let leaked = self.leak.as_ref().map(|leak| leak.extent);
        let candidates = [self.below, self.above, history, leaked].into_iter().flatten();
        candidates.min_by_key(|extent| self.remoteness(*extent))
    }

    /// The nearest allocation, if it is close enough to be the buffer that the code meant.
    pub fn buffer(&self) -> Option<Extent> {
        self.nearest().filter(|extent| extent.gap(self.touched()) <= extent.size.max(BLOCK / 2))
    }

    /// If undoing a 32-bit wrap puts the first address back at `buffer`: the index's scale and value.
    pub fn index_before_wrap(&self, buffer: Extent) -> Option<(u64, i64)> {
        aim::index_before_wrap(self.low, self.width, buffer)
    }

    pub fn aim(&self) -> Option<Aim<'_>> {
        Aim::of(
            self.launch.as_ref()?,
            self.touched(),
            self.width,
            self.step(),
            self.starts_with_first_thread(),
        )
    }

    pub fn sure_aim(&self) -> Option<Aim<'_>> {
        self.aim().filter(|aim| aim.is_sure)
    }

    fn step(&self) -> u64 {
        self.width.max(self.stride)
    }

    /// Orders allocations by how likely they are the one meant: inside, then close, then below.
    pub fn remoteness(&self, extent: Extent) -> (bool, u64, bool) {
        (!extent.contains(self.low), extent.gap(self.touched()), extent.base > self.low)
    }

    /// After a fault the leak check lists every live allocation; this keeps the one that matters.
    pub fn offer_leak(&mut self, extent: Extent, stacks: &Stacks) {
        let is_better = match (&self.leak, self.nearest()) {
            (None, Some(named)) => extent == named,
            (Some(_), Some(best)) => {
                self.below.or(self.above).is_none()
                    && self.remoteness(extent) < self.remoteness(best)
            }
            (_, None) => true,
        };
        if is_better {
            self.leak = Some(Box::new(Allocation::from_backtrace(extent, stacks)));
        }
    }
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    // Strides are nearly always powers of two, which need no division.
    if b.is_power_of_two() && a & (b - 1) == 0 {
        return b;
    }
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kind::{Access, Kind, Operation, Space};

    const BASE: u64 = 0x7f00_0000_0000;
    const BUFFER: Extent = Extent { base: Address(BASE), size: 400 };
    const NEIGHBOUR: Extent = Extent { base: Address(BASE + 512), size: 400 };

    fn write_near(allocation: Extent) -> Report {
        let kind = Kind::Access(Access::new(Space::Global, Operation::Write, 4));
        Report { allocation: Some(allocation), ..Report::bare(kind, Stacks::default()) }
    }

    #[test]
    fn which_addresses_join_a_span() {
        for (offset, nearest, joins, stride) in [
            (404, BUFFER, true, 4),
            (424, BUFFER, true, 24),
            (508, NEIGHBOUR, true, 108),
            (4 * BLOCK, Extent::new(BASE + 3 * BLOCK, 8), false, 0),
        ] {
            let mut span = Span::new(Address(BASE + 400), &write_near(BUFFER));
            assert_eq!(
                span.extend(Address(BASE + offset), &write_near(nearest)),
                joins,
                "{offset}"
            );
            assert_eq!((span.stride, span.buffer()), (stride, Some(BUFFER)), "{offset}");
        }
    }

    #[test]
    fn undoing_a_wrap() {
        let large = Extent::new(BASE, 12 << 30);
        for (address, buffer, meant) in [
            (BASE - 4 * (1 << 31), large, Some((4, 1 << 31))),
            (BASE + 4 * u64::from(u32::MAX), BUFFER, Some((4, -1))),
            (BASE + 12 * u64::from(u32::MAX), BUFFER, Some((12, -1))),
            (BASE - 4, BUFFER, None),
            (BASE + 400, BUFFER, None),
        ] {
            assert_eq!(
                Span::new(Address(address), &write_near(buffer)).index_before_wrap(buffer),
                meant
            );
        }
    }
}
