//! A result that lies among the logs that it was made from.
//!
//! If the job was run again, the result would bring fixed bugs back. If the next test wrote over
//! the log, the result is all that is left of the first. Only its name tells which.

use std::path::{Path, absolute};

use foldhash::HashSet;

use super::name;
use super::part::{Form, Part};

/// One that is kept gets a note, as its findings may be in no log.
pub fn is_kept(part: &mut Part, directory: &Path, is_output: impl Fn() -> bool) -> bool {
    if part.form != Form::StoredAnalysis {
        return true;
    }
    let digest = &part.batch.digest;
    let with_problems = digest.problems.iter().map(|problem| &problem.input);
    let logs: HashSet<_> = digest.inputs_with_groups().chain(with_problems).collect();
    // A clean result names no log, and holds nothing that could be lost.
    if logs.is_empty() {
        return !(digest.counts.not_printed == 0 && name::is_generic(&part.input) && is_output());
    }
    if !logs.iter().all(|log| is_in(directory, log) && Path::new(&***log).is_file()) {
        return true;
    }
    let title = name::title(&part.input);
    let has_their_name = logs.iter().all(|log| name::title(log) == title);
    // A folder of its own, as in `solver/report.json`, is a name too.
    let folder = Path::new(name::folder(&part.input));
    let is_above_them = logs.iter().all(|log| is_in(folder, log));
    if is_above_them && (has_their_name || name::is_generic(&part.input)) || is_output() {
        return false;
    }
    note_that_it_counts(part);
    true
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
