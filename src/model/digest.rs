//! What some inputs amount to before diagnosis. Digests merge, whether from logs or stored JSON.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::coverage::Coverage;
use super::group::Group;
use super::id::FindingId;
use super::kind::Kind;
use super::limits;
use super::problem::{Problem, ProblemKind};
use super::rank::Rank;
use super::report::Assertion;
use super::text::Text;

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Reports read. Each is in exactly one finding.
    pub parsed: u64,
    /// Errors that a summary counts and the log does not show.
    pub not_printed: u64,
}

/// What a source file held when the program ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceHash {
    /// As the log has it.
    pub file: Text,
    /// Nothing if the file was written during the run.
    pub hash: Option<Text>,
}

#[derive(Debug, Default)]
pub struct Digest {
    /// In order of first appearance.
    pub groups: IndexMap<FindingId, Group, foldhash::fast::RandomState>,
    pub counts: Counts,
    /// Runs that ended with a summary.
    pub runs: u64,
    pub problems: BTreeSet<Problem>,
    pub notes: BTreeSet<Text>,
    pub sources: BTreeSet<SourceHash>,
    /// Of the runs that were part of a parallel job.
    pub ranks: Vec<Rank>,
    pub coverage: Coverage,
    example_bytes: usize,
}

impl Digest {
    pub fn with_problem(input: &Text, kind: ProblemKind, detail: Option<Text>) -> Self {
        Self {
            problems: BTreeSet::from([Problem { input: input.clone(), kind, detail }]),
            ..Self::default()
        }
    }

    /// The inputs of each group in turn, so one may come many times.
    pub fn inputs_with_groups(&self) -> impl Iterator<Item = &Text> {
        self.groups.values().flat_map(|group| group.seen_in.inputs.iter())
    }

    /// Drops the crashes that `is_explained` picks, as the effects of a fault that is known better.
    pub fn drop_crashes(&mut self, is_explained: impl Fn(&Group) -> bool) {
        self.groups.retain(|_, group| {
            let is_programs =
                group.observed.kind.crash().is_some_and(|crash| !crash.symptom.is_hardware());
            let is_dropped = is_programs && is_explained(group);
            if is_dropped {
                self.counts.parsed -= group.reports + group.follow_on_reports;
            }
            !is_dropped
        });
    }

    /// The id that a group has here, where `id` may be taken by another assertion of its kernel.
    pub fn id_for(&self, id: FindingId, assertion: Option<&Assertion>) -> FindingId {
        let known = || self.groups.get(&id)?.observed.assertion.as_ref();
        match assertion {
            Some(new) if known().is_some_and(|known| known.condition != new.condition) => {
                id.of_other_assertion(new)
            }
            _ => id,
        }
    }

    /// Adds a group, or adds it to its like. Returns where it is.
    pub fn insert(&mut self, mut group: Group) -> usize {
        if let Some(assertion) = &group.observed.assertion {
            // Where the group comes from, another assertion may have been the first.
            let first = FindingId::at(&group.observed.kind, &group.observed.stacks);
            let was_second = group.id == first.of_other_assertion(assertion);
            group.id = self.id_for(if was_second { first } else { group.id }, Some(assertion));
        }
        if !self.groups.contains_key(&group.id) {
            self.example_bytes += group.observed.bytes();
            if self.groups.len() >= limits::FINDINGS || self.example_bytes > limits::EXAMPLE_BYTES {
                group = self.overflow(&group);
            }
        }
        let entry = self.groups.entry(group.id);
        let index = entry.index();
        match entry {
            indexmap::map::Entry::Occupied(mut known) => known.get_mut().absorb(group),
            indexmap::map::Entry::Vacant(free) => drop(free.insert(group)),
        }
        index
    }

    pub fn merge(&mut self, other: Self) {
        self.counts.parsed = self.counts.parsed.saturating_add(other.counts.parsed);
        self.counts.not_printed = self.counts.not_printed.saturating_add(other.counts.not_printed);
        self.runs = self.runs.saturating_add(other.runs);
        self.problems.extend(other.problems);
        self.notes.extend(other.notes);
        self.sources.extend(other.sources);
        self.ranks.extend(other.ranks);
        self.coverage.merge(other.coverage);
        if self.groups.is_empty() {
            (self.groups, self.example_bytes) = (other.groups, other.example_bytes);
            return;
        }
        for group in other.groups.into_values() {
            self.insert(group);
        }
    }

    /// Past the limit, reports are still counted, in one group that fails the run.
    fn overflow(&mut self, group: &Group) -> Group {
        const HEADLINE: &str = "More distinct findings than sanalyze keeps";
        let input = group.seen_in.inputs.first().cloned().unwrap_or_default();
        let rest = Group::unreported(
            Kind::Unknown { headline: Text::new(HEADLINE) },
            None,
            HEADLINE.as_bytes(),
            &input,
        );
        self.problems.insert(Problem {
            input,
            kind: ProblemKind::OverLimit,
            detail: Some(Text::new("distinct findings")),
        });
        Group { reports: group.reports, follow_on_reports: group.follow_on_reports, ..rest }
    }
}
