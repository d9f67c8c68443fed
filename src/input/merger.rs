//! Puts the parts of all inputs together, so that nothing counts twice and nothing is passed over.

use std::mem::take;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use tempfile::TempDir;

use super::item::Item;
use super::part::{Form, Part};
use super::tally::Tally;
use super::{earlier_result, name, ranks};
use crate::group::FatalFaults;
use crate::model::{Batch, Digest, ProblemKind, Rank, Text, count};

const SKIPPED_NAMES: usize = 5;

/// How many runs have each fingerprint.
type Runs = HashMap<u64, usize>;

pub struct Loaded {
    pub batches: Vec<Batch>,
    /// The files that held something, which no output may replace.
    pub files: Vec<PathBuf>,
    /// Unpacked archives, which recordings point into.
    pub scratch: Vec<TempDir>,
}

/// Holds back the parts whose meaning depends on the other inputs.
#[derive(Default)]
pub struct Merger {
    batches: Vec<Batch>,
    files: Vec<PathBuf>,
    /// The runs that were read as text.
    text_runs: Runs,
    text_runs_by_stem: HashMap<String, Runs>,
    /// Of the inputs that held something.
    stems: HashSet<String>,
    series: HashSet<String>,
    tallies: Vec<Tally>,
    ranks: Vec<(Text, Rank)>,
    documents: Vec<Part>,
    results: Vec<(PathBuf, Part)>,
    silent: Vec<Part>,
    crashes: Vec<Part>,
    /// Those that a crash may be the effect of.
    faults: FatalFaults,
    faults_by_stem: HashMap<String, FatalFaults>,
}

impl Merger {
    pub fn add(&mut self, item: &Item, parts: Vec<Part>) {
        if parts.iter().any(|part| matches!(part.form, Form::Text | Form::Xml | Form::Crash)) {
            self.files.push(item.path.clone());
        }
        for part in parts {
            if part.form != Form::Silent {
                self.stems.insert(name::stem(&part.input));
                self.series.insert(name::series(&part.input));
            }
            if matches!(part.form, Form::Text | Form::Xml) {
                let named = self.faults_by_stem.entry(name::stem(&part.input)).or_default();
                named.add(&part.batch.digest);
                self.faults.add(&part.batch.digest);
            }
            match part.form {
                Form::Crash => self.crashes.push(part),
                Form::Silent => self.silent.push(part),
                Form::Xml => self.documents.push(part),
                Form::StoredAnalysis => self.results.push((item.path.clone(), part)),
                Form::Text => {
                    let named = self.text_runs_by_stem.entry(name::stem(&part.input)).or_default();
                    for &run in &part.fingerprints {
                        *self.text_runs.entry(run).or_default() += 1;
                        *named.entry(run).or_default() += 1;
                    }
                    self.tallies.push(Tally::of(&part));
                    self.ranks.extend(ranks::of(&part));
                    self.push(part.batch);
                }
            }
        }
    }

    /// Merging at once keeps memory flat over many logs.
    fn push(&mut self, batch: Batch) {
        match self.batches.last_mut() {
            Some(last) if last.is_plain() && batch.is_plain() => last.digest.merge(batch.digest),
            _ => self.batches.push(batch),
        }
    }

    pub fn problem(&mut self, input: &Text, kind: ProblemKind) {
        self.push(Digest::with_problem(input, kind, None).into());
    }

    pub fn finish(mut self, exit_status: Option<i32>, scratch: Vec<TempDir>) -> Loaded {
        if let Some(status) = exit_status.filter(|&status| status != 0) {
            self.problem(&format!("--exit-status {status}").into(), ProblemKind::ProgramFailed);
        }
        let mut of_ranks = Digest::default();
        // Unlike saved runs, the results of several jobs may share a folder.
        of_ranks.problems.extend(ranks::mixed_jobs(&self.ranks));
        self.merge_documents(exit_status.is_some());
        self.merge_crashes();
        self.merge_silent();
        self.merge_results();
        of_ranks.problems.extend(ranks::missing_ranks(&self.ranks));
        self.push(of_ranks.into());
        Loaded { batches: self.batches, files: self.files, scratch }
    }

    /// A run that is given as both text and XML counts once, and only the text says how it ended.
    fn merge_documents(&mut self, has_exit_status: bool) {
        for part in take(&mut self.documents) {
            let problems = &part.batch.digest.problems;
            let is_whole =
                problems.iter().all(|problem| problem.kind == ProblemKind::MaybePrintLimit);
            let runs = &part.fingerprints;
            // All clean runs have one fingerprint, so it takes the name to tell whose log it is.
            let named = self.text_runs_by_stem.entry(name::stem(&part.input)).or_default();
            if is_whole && !has_exit_status && !pair_off(named, runs) {
                self.problem(&part.input, ProblemKind::EndingUnknown);
            }
            if !(is_whole && pair_off(&mut self.text_runs, runs)) {
                self.tallies.push(Tally::of(&part));
                self.push(part.batch);
            }
        }
    }

    /// A program's own output is often kept apart from the sanitizer's log or the dump.
    fn merge_crashes(&mut self) {
        for mut part in take(&mut self.crashes) {
            let digest = &mut part.batch.digest;
            if let Some(own) = self.faults_by_stem.get(&name::stem(&part.input)) {
                own.drop_effects(digest, &part.input);
            }
            let has_crashes = !digest.groups.is_empty();
            self.faults.drop_anonymous_effects(digest);
            if has_crashes && digest.groups.is_empty() {
                let note = format!(
                    "The CUDA errors in {} are taken for effects of the faults above.",
                    part.input
                );
                digest.notes.insert(note.into());
            }
            self.tallies.push(Tally::of(&part));
            self.push(part.batch);
        }
    }

    fn merge_results(&mut self) {
        let mut results = take(&mut self.results);
        let tallies = results.iter().map(|(_, part)| Tally::of(part)).enumerate();
        let mut restated = HashSet::default();
        for (index, tally) in tallies.sorted_by_cached_key(|(_, tally)| tally.size()) {
            if self.tallies.iter().any(|other| tally.is_other_form_of(other)) {
                restated.insert(index);
                let problems = &mut results[index].1.batch.digest.problems;
                problems.retain(|problem| problem.kind != ProblemKind::EndingUnknown);
            } else if tally.restates(&self.tallies) {
                restated.insert(index);
            } else {
                if tally.may_be_stale_merge(&self.tallies) {
                    earlier_result::note_that_it_counts(&mut results[index].1);
                }
                self.tallies.push(tally);
            }
        }
        let saved = self.distinct_ranks();
        let mut merges = Vec::new();
        for (index, (path, part)) in results.into_iter().enumerate() {
            if restated.contains(&index) {
                merges.push((path, part));
            } else {
                self.files.push(path);
                self.ranks.extend(ranks::of(&part).filter(|(_, rank)| !saved.contains(rank)));
                self.push(part.batch);
            }
        }
        let mut seen = self.distinct_ranks();
        for (path, part) in merges {
            // A log does not say which rank it is of.
            self.ranks.extend(ranks::of(&part).filter(|(_, rank)| !seen.contains(rank)));
            seen.extend(part.batch.digest.ranks);
            // A merge may know of a gap that no other input shows.
            let mut problems = part.batch.digest.problems;
            problems
                .retain(|it| !self.batches.iter().any(|batch| batch.digest.problems.contains(it)));
            if !problems.is_empty() {
                let mut digest = Digest::default();
                digest.problems = problems;
                self.files.push(path);
                self.push(digest.into());
            }
        }
    }

    fn distinct_ranks(&self) -> HashSet<Rank> {
        self.ranks.iter().map(|(_, rank)| rank.clone()).collect()
    }

    fn merge_silent(&mut self) {
        let mut skipped = Vec::new();
        for Part { input, batch, .. } in take(&mut self.silent) {
            let problems = &batch.digest.problems;
            // A job's standard error is often empty beside the log that has its run.
            let is_companion = self.stems.contains(&name::stem(&input))
                && problems.iter().all(|problem| problem.kind == ProblemKind::NoOutput);
            if is_companion {
                skipped.push(input);
            } else if !problems.is_empty() {
                self.push(batch);
            } else if self.series.contains(&name::series(&input)) {
                self.problem(&input, ProblemKind::NoOutput);
            } else {
                skipped.push(input);
            }
        }
        if !skipped.is_empty() {
            let files = count(skipped.len() as u64, "file");
            let first = skipped.iter().take(SKIPPED_NAMES).join(", ");
            let rest = if skipped.len() > SKIPPED_NAMES { ", …" } else { "" };
            let mut digest = Digest::default();
            digest
                .notes
                .insert(format!("Skipped {files} with no sanitizer output: {first}{rest}").into());
            self.push(digest.into());
        }
    }
}

/// Takes all of `runs` from `unpaired`, or none.
fn pair_off(unpaired: &mut Runs, runs: &[u64]) -> bool {
    let wanted = runs.iter().copied().counts();
    let has_all = wanted.iter().all(|(run, count)| unpaired.get(run) >= Some(count));
    if has_all {
        for (run, count) in wanted {
            unpaired.entry(run).and_modify(|left| *left -= count);
        }
    }
    has_all
}
