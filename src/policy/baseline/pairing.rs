//! Pairs earlier findings with current ones, one to one.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashMap;

use super::candidate::{Candidate, find_layouts, may_be_same_line};
use super::sameness::{self, agree};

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
            Self::Condition => hasher.hash_one((it.family, it.condition.as_ref()?)),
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
            && agree(old.is_on_host, new.is_on_host)
            && agree(old.condition.as_ref(), new.condition.as_ref())
            && match self {
                Self::KernelLine => true,
                Self::Layout if old.line == new.line => false,
                Self::Layout | Self::Order if !may_be_same_line(old, new) => false,
                Self::Layout | Self::Order if !sameness::operator(old.stacks, new.stacks) => false,
                _ => old
                    .stacks
                    .location()
                    .zip(new.stacks.location())
                    .is_none_or(|(old, new)| sameness::function(old, new)),
            }
    }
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
