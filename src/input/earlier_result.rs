//! A result that lies among the logs that it was made from.
//!
//! If the job was run again, the result would bring fixed bugs back. If the next test wrote over
//! the log, the result is all that is left of the first. Only its name tells which.

use std::path::{Path, absolute};

use foldhash::HashSet;

use super::name;
use super::part::{Form, Part};

#[derive(PartialEq, Eq)]
pub enum Relation {
    /// No result, or one of other logs.
    Unrelated,
    /// The logs beside it take its place.
    Superseded,
    /// It is of these logs, but its findings may no longer be in them.
    MayBeStale,
}

pub fn relation(part: &Part, directory: &Path, is_output: impl Fn() -> bool) -> Relation {
    if part.form != Form::StoredAnalysis {
        return Relation::Unrelated;
    }
    let digest = &part.batch.digest;
    let with_problems = digest.problems.iter().map(|problem| &problem.input);
    let logs: HashSet<_> = digest.inputs_with_groups().chain(with_problems).collect();
    // A clean result names no log, and holds nothing that could be lost.
    let is_clean = logs.is_empty() && digest.counts.not_printed == 0;
    if is_clean && name::is_generic(&part.input) && is_output() {
        return Relation::Superseded;
    }
    let is_here = |log: &str| is_in(directory, log) && Path::new(log).is_file();
    if logs.is_empty() || !logs.iter().all(|log| is_here(log)) {
        return Relation::Unrelated;
    }
    let title = name::title(&part.input);
    let has_their_name = logs.iter().all(|log| name::title(log) == title);
    // A folder of its own, as in `solver/report.json`, is a name too.
    let folder = Path::new(name::folder(&part.input));
    let is_above_them = logs.iter().all(|log| is_in(folder, log));
    if is_above_them && (has_their_name || name::is_generic(&part.input)) || is_output() {
        Relation::Superseded
    } else {
        Relation::MayBeStale
    }
}

pub fn note_that_it_counts(part: &mut Part) {
    let note = format!(
        "{} is an earlier result of these inputs, and is counted too. Delete it if it is out of date.",
        part.input
    );
    part.batch.digest.notes.insert(note.into());
}

/// `logs`, `./logs` and the full path are one folder.
fn is_in(folder: &Path, file: &str) -> bool {
    absolute(folder).is_ok_and(|folder| absolute(file).is_ok_and(|file| file.starts_with(folder)))
}
