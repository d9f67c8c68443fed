//! Which of a launch's arguments an access was meant for.

use std::ops::Range;

use itertools::Itertools;

use super::address::{Address, Extent};
use super::allocation::Allocation;
use super::launch::{Launch, Pointer};

/// An access this soon after a pointer that has no allocation is an index from that pointer.
const NEAR_BYTES: u64 = 1 << 20;
/// No buffer starts in the padding after another.
const PADDING_BYTES: u64 = 512;
const LARGEST_ELEMENT: u64 = 128;

#[derive(Clone, Copy)]
pub struct Aim<'a> {
    pub launch: &'a Launch,
    pub argument: usize,
    /// The pointer's value.
    pub address: Address,
    pub pointer: Option<&'a Pointer>,
    pub fit: Fit,
    /// Whether no other argument, and no pointer read from memory, explains it as well.
    pub is_sure: bool,
}

/// How the access relates to the argument, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Inside,
    PastEnd,
    /// In the padding after its buffer.
    NearEnd,
    BeforeStart,
    /// Just after a pointer into no allocation.
    Unallocated,
    /// `scale` is the bytes in one step of the index, and `meant` the index before it wrapped.
    Wrapped {
        scale: u64,
        meant: i64,
    },
    /// Past its end, by less than its size.
    Beyond,
    /// Just after a pointer whose buffer is unknown.
    Offset,
    /// It is only the closest pointer below.
    Nearest,
}

impl<'a> Aim<'a> {
    /// `step` is the distance between accesses, and `width` the size of one.
    pub fn of(
        launch: &'a Launch,
        touched: Extent,
        width: u64,
        step: u64,
        from_first_thread: bool,
    ) -> Option<Self> {
        let low = touched.base;
        if launch.is_dumped {
            return Self::without_allocations(launch, low);
        }
        let allocated = launch.pointers().filter_map(|(argument, pointer)| {
            let extent = pointer.allocation.extent;
            let element = launch.arguments[argument].element_size();
            let reach = Extent {
                base: pointer.address,
                size: extent.end().saturating_sub(pointer.address.0),
            };
            let fit = if extent.contains(low) {
                Fit::Inside
            } else if extent.gap(touched) < step {
                if low < extent.base { Fit::BeforeStart } else { Fit::PastEnd }
            } else if extent.base <= low && extent.gap(touched) < PADDING_BYTES {
                Fit::NearEnd
            } else if let Some((scale, meant)) =
                index_before_wrap(low, element.unwrap_or(width), reach)
            {
                Fit::Wrapped { scale, meant }
            } else if pointer.address <= low {
                if extent.gap(touched) < extent.size { Fit::Beyond } else { Fit::Nearest }
            } else {
                return None;
            };
            Some(Self {
                launch,
                argument,
                address: pointer.address,
                pointer: Some(pointer),
                fit,
                is_sure: false,
            })
        });
        let unallocated = launch.arguments.iter().enumerate().filter_map(|(argument, given)| {
            let (_, address) =
                given.words().exactly_one().ok().filter(|_| given.pointers.is_empty())?;
            let is_pointer = given.pointee().is_some()
                || (given.type_name.is_none() && address.0 >= Address::FIRST_MAPPING);
            (is_pointer && low.0.checked_sub(address.0)? < NEAR_BYTES).then_some(Self {
                launch,
                argument,
                address,
                pointer: None,
                fit: Fit::Unallocated,
                is_sure: false,
            })
        });
        let all = allocated.chain(unallocated).collect_vec();
        // The first thread reaches below an array, and later ones past its end. Of several views into one
        // buffer, the last that starts before the access is meant.
        let rank = |aim: &Self| {
            if aim.fit == Fit::BeforeStart && from_first_thread {
                Fit::PastEnd
            } else {
                aim.fit.rank()
            }
        };
        let best = *all
            .iter()
            .min_by_key(|aim| (rank(aim), aim.address > low, aim.address.0.abs_diff(low.0)))?;
        let is_rival = |other: &Self| match best.fit {
            Fit::NearEnd => other.fit == Fit::BeforeStart,
            Fit::Unallocated => other.address == best.address && other.argument != best.argument,
            _ => false,
        };
        Some(Self { is_sure: best.fit <= Fit::Unallocated && !all.iter().any(is_rival), ..best })
    }

    /// Only a null pointer is known to be in no allocation. Any other must be the one that fits.
    fn without_allocations(launch: &'a Launch, low: Address) -> Option<Self> {
        let pointers = launch.arguments.iter().enumerate().flat_map(|(argument, given)| {
            given.likely_pointers().map(move |address| (argument, address))
        });
        let fitting =
            pointers.filter(|&(_, address)| address <= low && low.0 - address.0 < NEAR_BYTES);
        let (argument, address) = fitting.exactly_one().ok()?;
        let is_null = address.0 < Address::FIRST_MAPPING && low.0 < Address::FIRST_MAPPING;
        let fit = if is_null { Fit::Unallocated } else { Fit::Offset };
        Some(Self { launch, argument, address, pointer: None, fit, is_sure: is_null })
    }

    pub fn label(self) -> String {
        self.launch.label(self.argument)
    }

    /// The allocation that it points into, if that was live at the launch.
    pub fn live_allocation(self) -> Option<&'a Allocation> {
        self.pointer.filter(|pointer| !pointer.is_freed).map(|pointer| &pointer.allocation)
    }
}

impl Fit {
    fn rank(self) -> Self {
        if let Self::Wrapped { meant, .. } = self {
            Self::Wrapped { scale: 0, meant: meant.saturating_abs() }
        } else {
            self
        }
    }
}

/// Whether a signed 32-bit index can overflow inside `buffer`.
pub fn can_overflow_index(buffer: Extent) -> bool {
    buffer.size > 1 << 31
}

/// Where a buffer must start for `address` to be an unsigned index into it that fell below zero.
pub fn bases_before_underflow(
    address: Address,
    likeliest_scale: u64,
) -> impl Iterator<Item = Range<u64>> {
    (1..=LARGEST_ELEMENT).chain([likeliest_scale]).map(move |scale| {
        let first_base_within =
            |index: u64| address.0.saturating_add(1).saturating_sub(index.saturating_mul(scale));
        first_base_within(1 << 32)..first_base_within((1 << 32) - (1 << 16))
    })
}

/// If undoing a 32-bit wrap puts `address` back at `buffer`: the index's scale and value.
pub fn index_before_wrap(
    address: Address,
    likeliest_scale: u64,
    buffer: Extent,
) -> Option<(u64, i64)> {
    /// No index nearer to zero is taken for a wrapped one.
    const SMALL: i128 = 1 << 16;
    let offset = i128::from(address.0) - i128::from(buffer.base.0);
    if offset.abs() < SMALL {
        return None;
    }
    // An access may take several elements at once, or one field of a large one.
    let dividing = (2..=LARGEST_ELEMENT)
        .filter(|&size| offset % i128::from(size) == 0)
        .sorted_by_key(|size| (!size.is_power_of_two(), *size));
    [likeliest_scale.max(1)].into_iter().chain(dividing).chain([1]).find_map(|scale| {
        let (index, elements) = (offset.div_euclid(scale.into()), i128::from(buffer.size / scale));
        let meant = if index < 0 { index + (1 << 32) } else { index - (1 << 32) };
        // A signed index past 2^31 turns negative; an unsigned one below zero turns huge.
        let overflowed = (-(1 << 31)..-SMALL).contains(&index) && meant < elements;
        let underflowed = index >= elements && (-SMALL..0).contains(&meant);
        (overflowed || underflowed).then_some((scale, meant.try_into().ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Argument, MemoryKind, Text};

    const BASE: u64 = 0x7f00_0000_0000;

    fn pointer_to(address: u64, extent: Option<Extent>) -> Argument {
        let pointer = |extent| Pointer {
            offset: 0,
            address: Address(address),
            allocation: Allocation::recorded(extent, MemoryKind::Device, None, None),
            is_freed: false,
        };
        Argument {
            name: None,
            type_name: Some(Text::new("float *")),
            bytes: address.to_le_bytes().to_vec(),
            pointers: extent.map(pointer).into_iter().collect(),
        }
    }

    #[test]
    fn which_argument_was_meant() {
        let [first, second] = [BASE, BASE + 512].map(|base| Some(Extent::new(base, 400)));
        let arguments = vec![
            pointer_to(BASE, first),
            pointer_to(BASE + 512, second),
            pointer_to(BASE + 712, second),
            pointer_to(0, None),
        ];
        let launch = Launch { arguments, ..Launch::default() };
        for (low, size, argument, fit) in [
            (BASE + 8, 4, 0, Fit::Inside),
            (BASE + 400, 112, 0, Fit::PastEnd),
            (BASE + 508, 4, 1, Fit::BeforeStart),
            (BASE + 404, 108, 0, Fit::NearEnd),
            (BASE + 912, 4, 2, Fit::PastEnd),
            (40, 4, 3, Fit::Unallocated),
            (BASE + 4 * u64::from(u32::MAX), 4, 0, Fit::Wrapped { scale: 4, meant: -1 }),
            (BASE + 90_001, 4, 2, Fit::Nearest),
        ] {
            let aim = Aim::of(&launch, Extent::new(low, size), 4, 4, low == BASE + 508).unwrap();
            assert_eq!((aim.argument, aim.fit), (argument, fit), "{low:#x}");
        }
    }
}
