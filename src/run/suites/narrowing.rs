//! Finds the tests behind a suite's reports by running ever smaller parts of it.
//!
//! Nothing in the log says which test was running. A process of its own says so exactly, for every
//! kind of report, and gives the test a live context and a print limit of its own.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use foldhash::HashSet;
use itertools::Itertools;

use super::check::Check;
use super::framework::Framework;
use crate::error::Error;
use crate::model::{Digest, Ending, FindingId, SuiteOutcome, Text, count};
use crate::run::attempt::{Attempt, Invocation};
use crate::run::transcript::{self, Origin};

/// More parts take more starts, and fewer repeat more tests.
const PARTS: usize = 8;
/// Their names must fit into one argument.
const LARGEST_PART: usize = 256;
/// Takes what the repeated runs print.
const OUTPUT: &str = "output";

pub fn check(framework: &dyn Framework, check: Check<'_>) -> Result<(Ending, SuiteOutcome), Error> {
    let mut search = Search {
        framework,
        check,
        outcome: SuiteOutcome::default(),
        stopped: None,
        has_unnamed_failure: false,
    };
    let whole = search.start(search.check.command.to_vec(), None)?;
    let digest = search.check.read(&whole)?;
    let tests = if needs_names(&whole, &digest) { search.list()? } else { Vec::new() };
    if tests.is_empty() {
        search.keep(&whole, None)?;
    } else {
        if tests.len() > 1 {
            let tests = count(tests.len() as u64, "test");
            anstream::eprintln!("sanalyze: checking {tests} apart, to see which went wrong");
        }
        search.settle(&tests, &whole, &digest)?;
    }
    if search.has_unnamed_failure {
        search.outcome.failed.clear();
        // Its status does not show that something went wrong.
        if whole.ending == Ending::Exited(0) && whole.left_its_tests {
            search.outcome.not_run.extend(tests.iter().map(Text::new));
        }
    }
    Ok((search.stopped.unwrap_or(whole.ending), search.outcome))
}

/// A failure may have hidden later tests. The calls that fail inside libraries, as they probe, are not worth another start.
fn needs_names(attempt: &Attempt, digest: &Digest) -> bool {
    let is_telling = digest.groups.values().map(|group| &group.observed).any(|observed| {
        observed.ended_context
            || !observed.kind.is_about_a_call()
            || observed.stacks.direct_library().is_none()
    });
    let has_failed = attempt.has_failed() && !is_without_cuda(digest);
    (is_telling || has_failed) && !attempt.was_stopped()
}

struct Search<'f, 'a> {
    framework: &'f dyn Framework,
    check: Check<'a>,
    outcome: SuiteOutcome,
    /// How the search was cut short.
    stopped: Option<Ending>,
    /// Whether some tests fail together and not alone.
    has_unnamed_failure: bool,
}

impl Search<'_, '_> {
    fn list(&mut self) -> Result<Vec<String>, Error> {
        let path = self.check.scratch.join(OUTPUT);
        self.start(self.framework.list(), Some(path.clone()))?;
        let output = fs::read(&path).map_err(|error| Error::read(&path, error))?;
        Ok(self.framework.parse_list(&String::from_utf8_lossy(&output)))
    }

    fn start(&mut self, command: Vec<OsString>, output: Option<PathBuf>) -> Result<Attempt, Error> {
        let marker = self.check.scratch.join("running");
        let variables = Vec::from_iter(
            self.framework.marker_variable().map(|variable| (variable, marker.clone().into())),
        );
        let mut attempt = (self.check.start)(&Invocation { command, variables, output })?;
        attempt.left_its_tests = fs::remove_file(marker).is_ok();
        if attempt.was_stopped() {
            self.stopped = Some(attempt.ending);
        }
        Ok(attempt)
    }

    /// Keeps the logs that say most of `tests`, which `attempt` ran. Returns their findings.
    fn settle(
        &mut self,
        tests: &[String],
        attempt: &Attempt,
        digest: &Digest,
    ) -> Result<HashSet<FindingId>, Error> {
        let own: HashSet<_> = digest.groups.keys().copied().collect();
        let has_failed = attempt.has_failed();
        if attempt.was_stopped() {
            self.outcome.not_run.extend(tests.iter().map(Text::new));
        } else if let [test] = tests {
            self.outcome.failed.extend(has_failed.then(|| Text::new(test)));
        } else if needs_names(attempt, digest) {
            let failed_before = self.outcome.failed.len();
            let mut found =
                self.split(tests, (!has_failed && is_complete(digest)).then_some(&own))?;
            self.has_unnamed_failure |= has_failed && self.outcome.failed.len() == failed_before;
            // A bug may need an earlier test, or luck.
            if !own.is_subset(&found) {
                self.keep(attempt, None)?;
                found.extend(own);
            }
            return Ok(found);
        }
        self.keep(attempt, tests.iter().exactly_one().ok().filter(|_| !own.is_empty()))?;
        Ok(own)
    }

    /// `passed_with` has the findings of `tests` if they passed together. A part that then fails, and
    /// shows no other finding, only lacks what the other tests set up.
    fn split(
        &mut self,
        tests: &[String],
        passed_with: Option<&HashSet<FindingId>>,
    ) -> Result<HashSet<FindingId>, Error> {
        let size = if self.framework.isolates() {
            1
        } else {
            tests.len().div_ceil(PARTS).min(LARGEST_PART)
        };
        let mut found = HashSet::default();
        for part in tests.chunks(size) {
            if self.stopped.is_some() {
                self.outcome.not_run.extend(part.iter().map(Text::new));
                continue;
            }
            let mut command = self.framework.unselected();
            command.extend(self.framework.select(part).into_iter().map(OsString::from));
            let attempt = self.start(command, Some(self.check.scratch.join(OUTPUT)))?;
            let digest = self.check.read(&attempt)?;
            let lacks_setup = attempt.has_failed()
                && passed_with
                    .is_some_and(|known| digest.groups.keys().all(|id| known.contains(id)));
            if attempt.was_stopped() || !(lacks_setup || is_without_cuda(&digest)) {
                found.extend(self.settle(part, &attempt, &digest)?);
            }
        }
        Ok(found)
    }

    fn keep(&mut self, attempt: &Attempt, test: Option<&String>) -> Result<(), Error> {
        if let Some(test) = test {
            let program =
                [self.framework.program(), self.framework.select(std::slice::from_ref(test))]
                    .concat();
            self.outcome.reruns.insert(Text::new(test), self.check.rerun(&program));
        }
        let origin = &mut |_: &_, _: &_| Origin { test: test.map(String::as_str), assertion: None };
        transcript::copy(attempt, origin, self.check.log)
            .map_err(|error| Error::read(&attempt.log, error))
    }
}

fn is_complete(digest: &Digest) -> bool {
    digest.problems.is_empty()
        && digest.counts.not_printed == 0
        && !digest.groups.values().any(|group| group.observed.ended_context)
}

/// The sanitizer calls it an error when tests leave the GPU alone.
fn is_without_cuda(digest: &Digest) -> bool {
    let mut details = digest.problems.iter().filter_map(|problem| problem.detail.as_ref());
    details.any(|detail| detail.contains("before first instrumented API call"))
}
