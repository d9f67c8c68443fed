//! Checks that the saved runs or results of a job's ranks are all there, and are of one job.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::name;
use super::part::Part;
use crate::model::{Problem, ProblemKind, Rank, Text};

const LISTED_RANKS: usize = 8;

/// Each with the name of its input.
pub fn of(part: &Part) -> impl Iterator<Item = (Text, Rank)> {
    part.batch.digest.ranks.iter().map(|rank| (part.input.clone(), rank.clone()))
}

pub fn mixed_jobs(runs: &[(Text, Rank)]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for siblings in runs.iter().into_group_map_by(|(run, _)| name::folder(run)).values() {
        if !siblings.iter().map(|(_, rank)| job(rank)).all_equal() {
            problems.push(problem(&siblings[0].0, ProblemKind::MixedJobs, None));
        }
    }
    problems
}

/// A job's ranks may be spread over one folder for each node.
pub fn missing_ranks(runs: &[(Text, Rank)]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for ((_, size), members) in runs.iter().into_group_map_by(|(_, rank)| job(rank)) {
        let mut missing = missing(members.iter().map(|(_, rank)| rank.index), size);
        let listed = missing.by_ref().take(LISTED_RANKS).join(", ");
        if !listed.is_empty() {
            let more = if missing.next().is_some() { ", …" } else { "" };
            let of = size.map_or_default(|size| format!(" of {size}"));
            let detail = format!("rank {listed}{more}{of}").into();
            problems.push(problem(&members[0].0, ProblemKind::MissingRank, Some(detail)));
        }
    }
    problems
}

fn job(rank: &Rank) -> (Option<&Text>, Option<u32>) {
    (rank.job.as_ref(), rank.of)
}

fn problem(run: &str, kind: ProblemKind, detail: Option<Text>) -> Problem {
    let folder = name::folder(run).trim_end_matches('/');
    Problem { input: Text::new(if folder.is_empty() { "." } else { folder }), kind, detail }
}

/// Jobs with no id cannot be told apart, so each rank must occur as often as the others.
fn missing(ranks: impl Iterator<Item = u32>, size: Option<u32>) -> impl Iterator<Item = u32> {
    let counts = BTreeMap::from_iter(ranks.counts());
    let end = size.or(counts.keys().next_back().copied()).unwrap_or(0);
    (0..end).filter(move |&rank| {
        // Jobs of unknown size may differ in it, but none has a rank without those below it.
        let others = counts.range(if size.is_some() { 0 } else { rank }..);
        counts.get(&rank) < others.map(|(_, count)| count).max()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_missing_where_others_show_that_it_ran() {
        for (ranks, size, expected) in [
            (&[0, 1, 2][..], Some(3), &[][..]),
            (&[0, 1], Some(3), &[2]),
            (&[0, 1, 0], Some(2), &[1]),
            (&[1, 3], None, &[0, 2]),
            (&[0, 1, 0, 1, 2], None, &[]),
            (&[0, 2, 0, 1, 2], None, &[1]),
        ] {
            assert_eq!(missing(ranks.iter().copied(), size).collect_vec(), expected, "{ranks:?}");
        }
    }
}
