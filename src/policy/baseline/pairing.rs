//! Pairs earlier findings with current ones, one to one.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::sameness;
use crate::model::{
    Access, Address, FindingId, Frame, Kind, Observed, Operation, Place, Space, Span, Stacks, Text,
    family,
};

/// What two findings are compared by.
pub struct Candidate<'a> {
    index: usize,
    id: FindingId,
    /// The kind of report, the file's name and the function: all that survives an edit.
    family: u64,
    /// The kind of report, the kernel and the line. Sanitizer 2023.1 names a cloned device
    /// function after its kernel.
    in_kernel: Option<u64>,
    /// The direction and width of an access.
    shape: Option<(Operation, u64)>,
    /// A use after free is another bug than an overrun, but only some inputs tell them apart.
    is_stale: Option<bool>,
    /// That of a failed assertion.
    condition: Option<&'a Text>,
    line: Option<u32>,
    /// A hash of how far apart the family's lines are, and of which one this is.
    layout: Option<u64>,
    is_on_host: bool,
    source: Option<&'a Text>,
    path: Option<&'a Text>,
    stacks: &'a Stacks,
}

impl<'a> Candidate<'a> {
    pub fn new(
        index: usize,
        id: FindingId,
        location: Option<&'a Place>,
        observed: &'a Observed,
    ) -> Self {
        let (kind, frame) = (observed.reported_kind(), observed.stacks.location());
        let place = frame.map(|frame| {
            format!("{} {}", frame.unqualified_name(), frame.file_name().unwrap_or_default())
        });
        // A null pointer is another bug than an overrun, on whatever line.
        let is_null = matches!(*kind, Kind::Access(Access { space: Space::Global, .. }))
            && observed.spans.first().is_some_and(|span| span.low.0 < Address::FIRST_MAPPING);
        let hash = |place: &str| {
            family(kind, &observed.stacks, xxh3_64(place.as_bytes())) ^ u64::from(is_null)
        };
        let with_kernel = frame.filter(|frame| frame.line.is_some()).zip(observed.stacks.kernel());
        Self {
            index,
            in_kernel: with_kernel.map(|(frame, kernel)| {
                hash(&format!("{} {}", kernel.unqualified_name(), frame.label()))
            }),
            id,
            path: location.and_then(|place| place.path.as_ref()),
            stacks: &observed.stacks,
            family: hash(&place.unwrap_or_default()),
            shape: if let Kind::Access(access) = *kind {
                Some((access.operation, access.size))
            } else {
                None
            },
            is_stale: observed.spans.iter().filter_map(Span::is_stale).all_equal_value().ok(),
            condition: observed.assertion.as_ref().map(|assertion| &assertion.condition),
            line: frame.and_then(|frame: &Frame| frame.line),
            layout: None,
            is_on_host: frame.is_some_and(|frame| observed.stacks.host.contains(frame)),
            source: location.and_then(|place| place.source.as_ref()),
        }
    }
}

/// One way to recognise a finding again, named for what has stayed the same.
#[derive(Clone, Copy)]
enum Pass {
    IdAndText,
    /// The line has moved.
    Text,
    /// Which of a kernel's assertions has its id depends on the order of the inputs.
    Condition,
    /// All of a function's findings have moved alike, perhaps one to the old line of another.
    Layout,
    /// The line was edited, or there is no source.
    Id,
    /// The kernel is in a Python string, which only one of the two runs had the source to show.
    IdInOtherFile,
    KernelLine,
    /// Lines have shifted, and there is no source to say more. Order is what shifting keeps.
    Order,
}

/// The surest comes first, and takes its pairs away from the others.
const PASSES: [Pass; 8] = [
    Pass::IdAndText,
    Pass::Text,
    Pass::Condition,
    Pass::Layout,
    Pass::Id,
    Pass::IdInOtherFile,
    Pass::KernelLine,
    Pass::Order,
];

impl Pass {
    /// Equal for two findings that this pass may pair.
    fn key(self, it: &Candidate<'_>) -> Option<u64> {
        let hasher = foldhash::quality::FixedState::default();
        Some(match self {
            Self::IdAndText => hasher.hash_one((it.id, it.family, it.source?)),
            Self::Text => hasher.hash_one((it.family, it.source?)),
            Self::Condition => hasher.hash_one((it.family, it.condition?)),
            Self::Layout => it.layout?,
            Self::Id => hasher.hash_one((it.id, it.family)),
            Self::IdInOtherFile => it.id.0,
            Self::KernelLine => it.in_kernel?,
            Self::Order => it.line.map(|_| hasher.hash_one((it.family, it.shape)))?,
        })
    }

    fn allows(self, old: &Candidate<'_>, new: &Candidate<'_>) -> bool {
        let is_same_file = match old.path.zip(new.path) {
            _ if matches!(self, Self::IdInOtherFile) => {
                sameness::is_in_other_file(old.stacks.location(), new.stacks.location())
            }
            Some((old, new)) => old == new,
            None => sameness::file(old.stacks, new.stacks),
        };
        is_same_file
            && agree(old.is_stale, new.is_stale)
            && agree(old.condition, new.condition)
            && match self {
                Self::KernelLine => true,
                Self::Layout if old.line == new.line => false,
                Self::Layout | Self::Order if !may_be_same_line(old, new) => false,
                _ => old
                    .stacks
                    .location()
                    .zip(new.stacks.location())
                    .is_none_or(|(old, new)| sameness::function(old, new)),
            }
    }
}

/// Where both have the source, a line that has moved has kept its text. But sanitizers before 2023.3
/// put host frames a line late.
fn may_be_same_line(old: &Candidate<'_>, new: &Candidate<'_>) -> bool {
    let is_adjacent = old.line.zip(new.line).is_some_and(|(old, new)| old.abs_diff(new) == 1);
    agree(old.source, new.source) || old.is_on_host && is_adjacent
}

/// `candidates` are in the order of their lines.
fn find_layouts(candidates: &mut [Candidate<'_>]) {
    let hasher = foldhash::quality::FixedState::default();
    let with_lines = candidates.iter_mut().filter_map(|it| Some((it.family, (it.line?, it))));
    for (family, members) in with_lines.into_group_map() {
        let first = members[0].0;
        let places = members.iter().map(|(line, it)| (line - first, it.shape)).collect_vec();
        let whole = hasher.hash_one((family, &places));
        for ((_, member), place) in members.into_iter().zip(places) {
            member.layout = Some(hasher.hash_one((whole, place)));
        }
    }
}

/// What one side does not know is no difference.
fn agree<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
    old.zip(new).is_none_or(|(old, new)| old == new)
}

/// The indices of each pair, the earlier first.
pub fn pair<'a>(
    mut earlier: Vec<Candidate<'a>>,
    mut current: Vec<Candidate<'a>>,
) -> Vec<(usize, usize)> {
    for candidates in [&mut earlier, &mut current] {
        candidates.sort_by_key(|candidate| candidate.line);
        find_layouts(candidates);
    }
    let mut pairs = Vec::new();
    let mut is_paired = vec![false; earlier.len()];
    for pass in PASSES {
        let mut waiting = HashMap::<u64, VecDeque<&Candidate<'_>>>::default();
        for old in earlier.iter().filter(|old| !is_paired[old.index]) {
            if let Some(key) = pass.key(old) {
                waiting.entry(key).or_default().push_back(old);
            }
        }
        current.retain(|new| {
            let partner = pass.key(new).and_then(|key| {
                let alike = waiting.get_mut(&key)?;
                alike.remove(alike.iter().position(|old| pass.allows(old, new))?)
            });
            let Some(old) = partner else { return true };
            is_paired[old.index] = true;
            pairs.push((old.index, new.index));
            false
        });
    }
    pairs
}
