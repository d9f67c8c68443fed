//! pytest. A plugin says which test runs when, and ends a session whose context is lost; a new
//! process then takes the tests that remain.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use super::arguments::is_named;
use super::check::Check;
use super::timeline::Timeline;
use crate::error::Error;
use crate::model::{Ending, SuiteOutcome, Text, count};
use crate::run::attempt::{Attempt, Invocation};
use crate::run::python::is_interpreter;
use crate::run::transcript::{self, Origin};

/// Each holds a path: of the sanitizer's log, for the plugin's events, and of a JSON list of the
/// tests to leave out. The last is set only where another process can follow.
pub const LOG_VARIABLE: &str = "SANALYZE_LOG";
const EVENTS_VARIABLE: &str = "SANALYZE_TEST_EVENTS";
const DONE_VARIABLE: &str = "SANALYZE_TESTS_DONE";

const TESTS_FAILED: Ending = Ending::Exited(1);

/// Also behind `python -m`, `uv run` and the like.
pub fn is_run_by(command: &[OsString]) -> bool {
    command
        .iter()
        .any(|word| ["pytest", "py.test", "-mpytest"].iter().any(|name| is_named(word, name)))
}

/// A command that does more than run pytest cannot be repeated: then `can_resume` is false.
pub fn check(check: Check<'_>, can_resume: bool) -> Result<(Ending, SuiteOutcome), Error> {
    let (events, done_file) = (check.scratch.join("events"), check.scratch.join("done"));
    let mut variables = vec![(EVENTS_VARIABLE, events.clone().into())];
    variables.extend(can_resume.then(|| (DONE_VARIABLE, done_file.clone().into())));
    let invocation = Invocation { command: check.command.to_vec(), variables, output: None };

    let mut outcome = SuiteOutcome::default();
    let (mut collected, mut done) = (BTreeSet::new(), BTreeSet::new());
    let mut first_failure = None;
    let ending = loop {
        write(&events, "")?;
        write(&done_file, &serde_json::json!(done).to_string())?;
        let attempt = (check.start)(&invocation)?;
        let timeline =
            Timeline::read(&fs::read(&events).map_err(|error| Error::read(&events, error))?);

        let mut named = BTreeSet::new();
        let origin = &mut |record: &_, text: &_| {
            let Some(run) = timeline.find(record, text) else { return Origin::default() };
            named.insert(&run.test);
            Origin { test: Some(&run.test), assertion: run.assertion.as_deref() }
        };
        transcript::copy(&attempt, origin, check.log)
            .map_err(|error| Error::read(&attempt.log, error))?;
        for test in named {
            outcome.reruns.insert(Text::new(test), check.rerun(&alone(check.command, test)));
        }

        let is_muted = can_resume && check.read(&attempt)?.counts.not_printed > 0;
        let muted_from = is_muted.then(|| last_printed(&attempt, &timeline)).flatten();
        let done_before = done.len();
        for run in &timeline.runs {
            if muted_from.is_none_or(|(time, last)| {
                run.test == last || run.ended.is_some_and(|ended| ended.time < time)
            }) {
                done.insert(run.test.clone());
                outcome.failed.extend(run.failed.then(|| Text::new(&run.test)));
            }
        }
        collected.extend(timeline.collected.iter().cloned());
        let remaining = collected.difference(&done).count();
        let has_crashed = timeline.runs.last().is_some_and(|run| run.ended.is_none());
        let was_cut_short = timeline.lost_context || has_crashed;

        if attempt.was_stopped() {
            break attempt.ending;
        }
        if attempt.ending != Ending::Exited(0) {
            first_failure.get_or_insert(attempt.ending);
        }
        let goes_on =
            can_resume && (was_cut_short || muted_from.is_some()) && done.len() > done_before;
        if remaining == 0 || !goes_on {
            // Such as an error in collecting, or a script's own status.
            let has_other_failure = attempt.ending != Ending::Exited(0)
                && !(can_resume && (was_cut_short || attempt.ending == TESTS_FAILED));
            if has_other_failure {
                outcome.failed.clear();
            }
            break first_failure.unwrap_or(attempt.ending);
        }
        anstream::eprintln!(
            "sanalyze: going on in a new process with {}",
            count(remaining as u64, "test")
        );
    };
    // Options such as `--fixtures` are meant to run none.
    if !done.is_empty() {
        outcome.not_run = collected.difference(&done).map(Text::new).collect();
    }
    Ok((ending, outcome))
}

/// The time and the test of the last report before the print limit.
fn last_printed<'a>(attempt: &Attempt, timeline: &'a Timeline) -> Option<(u64, &'a str)> {
    let record = attempt.records.last()?;
    let run = timeline.find(record, b"")?;
    Some((run.ended?.time, &run.test))
}

/// None of the user's arguments is kept, since they may be secrets.
fn alone(command: &[OsString], test: &str) -> Vec<String> {
    let program = command[0].to_string_lossy();

    let words: &[&str] = if is_interpreter(Path::new(&command[0])) {
        &[&program, "-m", "pytest", test]
    } else if is_named(&command[0], "pytest") {
        &[&program, test]
    } else {
        &["pytest", test]
    };
    words.iter().map(|&word| word.to_owned()).collect()
}

fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(|error| Error::write(path, error))
}
