//! What an invalid global address is, going by its value and its distance from any buffer.

use std::mem;

use itertools::Itertools;

use super::case::Case;
use super::diagnosis::{Diagnosis, Draft, RECORD_ALLOCATIONS};
use crate::model::{Access, Address, Aim, Extent, Fault, Fit, Space, Span};

const PAGE: u64 = 4096;
const MALLOC_HEADER: u64 = 16;
/// An address this close to a buffer is taken for an index into it, whatever else it looks like.
const TOUCHING_BYTES: u64 = 1 << 20;
/// A buffer that could not be allocated was large, and so are the offsets into it.
const FAILED_ALLOCATION_REACH: u64 = 1 << 32;
const WRAP: u64 = 1 << 32;
/// How far apart a program's buffers usually lie, in elements.
const BUFFERS_SPREAD: u64 = 1 << 25;
/// Below these, the halves of an address look like two sizes or counts. A real one's upper half is larger.
const SMALL_HIGH_HALF: u32 = 0x4000;
const SMALL_LOW_HALF: u32 = 1 << 20;
/// What debug allocators and programmers fill memory with.
const POISON: [u32; 10] = [
    0xdead_beef,
    0xbaad_f00d,
    0xfeee_feee,
    0xcdcd_cdcd,
    0xcccc_cccc,
    0xdddd_dddd,
    0xa5a5_a5a5,
    0x5a5a_5a5a,
    0xbebe_bebe,
    0xabab_abab,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// In or near an allocation, or nothing else is known.
    Plausible,
    Null,
    Wrapped(Wrap),
    Host(HostRegion),
    Wild(Garbage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// `scale` is the bytes in one step of the index, and `meant` the index before it wrapped.
    From {
        buffer: Extent,
        scale: u64,
        meant: i64,
    },
    Roughly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostRegion {
    Heap,
    Stack,
    /// glibc puts a 16-byte header on the pages of a large `malloc`.
    LargeMalloc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Garbage {
    TwoIntegers(u32, u32),
    Poison(u32),
    Truncated,
    Impossible,
}

impl Case<'_> {
    /// An access outside all global memory, with its first span of addresses.
    pub(super) fn stray_access(&self) -> Option<(Access, &Span, Reading)> {
        let access = self.access().filter(|access| {
            matches!(access.fault, Fault::OutOfBounds | Fault::Misaligned)
                && matches!(access.space, Space::Global | Space::Other)
                && !access.device_heap
        })?;
        let span = self.span()?;
        let reading = self.read(span);
        // What cannot be a pointer is usually not aligned either.
        let is_no_pointer =
            matches!(reading, Reading::Null | Reading::Wild(_)) && access.space == Space::Global;
        (access.fault == Fault::OutOfBounds || is_no_pointer).then_some((access, span, reading))
    }

    /// One line can be reached with a good pointer and with a bad one.
    pub(super) fn doubt_if_mixed(&self, diagnosis: Diagnosis) -> Diagnosis {
        let mut kinds = self
            .observed
            .spans
            .iter()
            .filter(|span| span.aim().is_none_or(|aim| aim.fit < Fit::Beyond))
            .map(|span| {
                (
                    mem::discriminant(&self.read(span)),
                    span.is_at_edge()
                        || span.history.as_ref().is_none_or(|history| history.freed.is_none()),
                )
            });
        if kinds.all_equal() {
            return diagnosis;
        }
        diagnosis.likely(
            "more than one bug: other reports here have addresses of another shape",
            "fix this one and run again",
        )
    }

    fn read(&self, span: &Span) -> Reading {
        if let Some(reading) = span.aim().and_then(|aim| from_argument(aim, span)) {
            return reading;
        }
        let address = span.low.0;
        let is_touching =
            span.nearest().is_some_and(|buffer| buffer.gap(span.touched()) < TOUCHING_BYTES);
        let null_reach = if self.observed.failed_allocation.is_some() {
            FAILED_ALLOCATION_REACH
        } else {
            Address::FIRST_MAPPING
        };
        let wrap = wrap(span);
        if is_touching
            || span.history.as_ref().is_some_and(|history| history.freed.is_some())
                && wrap.is_none()
        {
            Reading::Plausible
        } else if address < null_reach || address > u64::MAX - Address::FIRST_MAPPING {
            Reading::Null
        } else if let Some(wrap) = wrap {
            Reading::Wrapped(wrap)
        } else if span.buffer().is_some() {
            Reading::Plausible
        } else {
            host_region(span)
                .map(Reading::Host)
                .or_else(|| garbage(address).map(Reading::Wild))
                .unwrap_or(Reading::Plausible)
        }
    }
}

/// The argument outranks the address's shape.
fn from_argument(aim: Aim<'_>, span: &Span) -> Option<Reading> {
    Some(match aim.fit {
        Fit::Inside | Fit::PastEnd | Fit::NearEnd | Fit::BeforeStart => Reading::Plausible,
        Fit::Wrapped { scale, meant } => {
            let size = aim.pointer?.allocation.extent.end() - aim.address.0;
            Reading::Wrapped(Wrap::From {
                buffer: Extent { base: aim.address, size },
                scale,
                meant,
            })
        }
        Fit::Unallocated if aim.address.0 < Address::FIRST_MAPPING => Reading::Null,
        Fit::Unallocated => host_region(span)
            .map(Reading::Host)
            .or_else(|| garbage(aim.address.0).map(Reading::Wild))?,
        Fit::Beyond | Fit::Offset | Fit::Nearest => return None,
    })
}

/// The buffer that a wrapped index was meant for: the recorded one, else the nearest.
fn wrap(span: &Span) -> Option<Wrap> {
    let history = span
        .history
        .as_ref()
        .and_then(|history| history.before_wrap.as_ref())
        .map(|buffer| buffer.extent);
    let buffer = history.or(span.nearest())?;
    // A program's buffers lie close together, so 2^32 elements past any of them is a sign too.
    let about_a_wrap_away = || {
        let index = span.low.0.checked_sub(buffer.base.0)? / span.width.max(1);
        (span.history.is_none() && span.buffer().is_none() && index.abs_diff(WRAP) < BUFFERS_SPREAD)
            .then_some(Wrap::Roughly)
    };
    span.index_before_wrap(buffer)
        .map(|(scale, meant)| Wrap::From { buffer, scale, meant })
        .or_else(about_a_wrap_away)
}

fn host_region(span: &Span) -> Option<HostRegion> {
    let address = span.low.0;
    if span.low.is_on_host_heap() {
        Some(HostRegion::Heap)
    } else if span.low.is_on_host_stack() {
        Some(HostRegion::Stack)
    } else {
        let from_start = span.nearest().is_some() && span.starts_with_first_thread();
        let given = span.aim().filter(|aim| aim.fit == Fit::Unallocated);
        let (address, from_start) =
            given.map_or((address, from_start), |aim| (aim.address.0, true));
        (from_start && Address::MAPPINGS.contains(&address) && address % PAGE == MALLOC_HEADER)
            .then_some(HostRegion::LargeMalloc)
    }
}

fn garbage(address: u64) -> Option<Garbage> {
    let (high, low) = ((address >> 32) as u32, address as u32);
    if let Some(poison) = POISON
        .into_iter()
        .find(|poison| high == *poison || low / PAGE as u32 == poison / PAGE as u32)
    {
        Some(Garbage::Poison(poison))
    } else if address >= Address::MAPPINGS.end {
        Some(Garbage::Impossible)
    } else if high == 0 {
        Some(Garbage::Truncated)
    } else {
        (high < SMALL_HIGH_HALF && low < SMALL_LOW_HALF).then_some(Garbage::TwoIntegers(low, high))
    }
}

/// Without recorded allocations, the shape of an address supports a cause and cannot confirm it.
pub fn unless_recorded(diagnosis: Draft, span: &Span, could_be: &str) -> Diagnosis {
    match span.history {
        Some(_) if span.launch.is_some() && span.sure_aim().is_none() => diagnosis.likely(
            "an index far out of range, unless the pointer was read from memory",
            "print the pointer in the kernel",
        ),
        Some(_) => {
            diagnosis.because("no recorded allocation ever held the address".to_owned()).confirmed()
        }
        None => diagnosis.likely(could_be, RECORD_ALLOCATIONS),
    }
}

/// The end of a sentence about a span's addresses.
pub fn starting_with(span: &Span) -> String {
    span.thread.map_or_default(|thread| format!(", starting with {thread}"))
}
