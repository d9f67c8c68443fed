//! Recognises a result that only restates the inputs beside it, such as the merge of its shards.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::name;
use super::part::{Form, Part};
use crate::model::{FindingId, Text, base_name};

/// What one part counts.
pub struct Tally {
    input: Text,
    series: String,
    is_result: bool,
    runs: u64,
    not_printed: u64,
    reports: HashMap<FindingId, u64>,
    /// Hashes of each finding with the name of each log that it was seen in.
    origins: HashSet<u64>,
    /// The names of those logs without their endings, and whether all are XML.
    stems: BTreeSet<String>,
    is_from_xml: bool,
    /// Two runs seldom share these.
    addresses: HashSet<u64>,
}

impl Tally {
    pub fn of(part: &Part) -> Self {
        let digest = &part.batch.digest;
        let logs: HashSet<_> = digest.inputs_with_groups().collect();
        let mut tally = Self {
            input: part.input.clone(),
            series: name::series(&part.input),
            is_result: part.form == Form::StoredAnalysis,
            runs: digest.runs,
            not_printed: digest.counts.not_printed,
            reports: HashMap::default(),
            origins: HashSet::default(),
            stems: logs.iter().map(|log| name::stem(log)).collect(),
            is_from_xml: logs.iter().all(|log| log.contains(".xml")),
            addresses: HashSet::default(),
        };
        for (&id, group) in &digest.groups {
            tally.reports.insert(id, group.reports);
            let origin = |log: &Text| FixedState::default().hash_one((id, base_name(log)));
            tally.origins.extend(group.seen_in.inputs.iter().map(origin));
            tally.addresses.extend(group.observed.spans.iter().map(|span| span.low.0));
        }
        tally
    }

    /// A merge is no smaller than any of its shards, and text says more than XML.
    pub fn size(&self) -> (u64, bool, u64, bool) {
        let reports = total(self.reports.values().copied());
        (reports, self.is_from_xml, self.runs, name::suggests_merge(&self.input))
    }

    /// Whether one is of a run's text, and the other of its XML.
    pub fn is_other_form_of(&self, other: &Self) -> bool {
        self.is_from_xml != other.is_from_xml
            && self.stems == other.stems
            && self.reports == other.reports
    }

    /// Whether it is named as a merge, and has a finding from the same log as one of `others`.
    pub fn may_be_stale_merge(&self, others: &[Self]) -> bool {
        name::is_generic(&self.input)
            && others.iter().any(|other| {
                other.series != self.series
                    && name::folder(&other.input) == name::folder(&self.input)
                    && other.is_result
                    && !other.origins.is_disjoint(&self.origins)
            })
    }

    /// As after `tee a.log | sanalyze`, where the result does not have the log's name.
    fn is_of_piped_copy(&self, log: &Self) -> bool {
        !log.is_result
            && !self.addresses.is_empty()
            && (&log.reports, &log.addresses) == (&self.reports, &self.addresses)
            && log.not_printed == self.not_printed
            && name::folder(&log.input) == name::folder(&self.input)
    }

    /// Whether its logs, or the others in its folder, add up to exactly this.
    /// Numbered files are all shards.
    pub fn restates(&self, others: &[Self]) -> bool {
        let folder = name::folder(&self.input);
        let is_its_log =
            |other: &Self| !other.is_result && self.stems.contains(&name::stem(&other.input));
        if others.iter().any(|other| self.is_of_piped_copy(other)) {
            return true;
        }
        let is_shard = |other: &&Self| {
            other.series != self.series
                && (Path::new(&*other.input).starts_with(folder) || is_its_log(other))
                && other.origins.is_subset(&self.origins)
        };
        let shards: Vec<_> = others.iter().filter(is_shard).collect();
        let sum = |count: &dyn Fn(&Self) -> u64| total(shards.iter().map(|shard| count(shard)));
        if self.not_printed != sum(&|shard| shard.not_printed) {
            return false;
        }
        if self.reports.is_empty() {
            // Any two clean results are alike.
            return self.runs > 1 && shards.len() > 1 && self.runs == sum(&|shard| shard.runs);
        }
        // The merge of one shard equals a second run with the same bug, in all but its name.
        let is_twin = |shard: &&Self| {
            shard.is_result && shard.reports == self.reports && shard.runs == self.runs
        };
        if shards.iter().any(is_twin) && !name::suggests_merge(&self.input) {
            return false;
        }
        let has_reports = |(id, &reports): (&FindingId, &u64)| {
            shards.iter().any(|shard| shard.reports.contains_key(id))
                && reports == sum(&|shard| shard.reports.get(id).copied().unwrap_or(0))
        };
        let has_address = |address| shards.iter().any(|shard| shard.addresses.contains(address));
        self.reports.iter().all(has_reports) && self.addresses.iter().all(has_address)
    }
}

fn total(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}
