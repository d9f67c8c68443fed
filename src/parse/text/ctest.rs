//! How CTest's tests ended. One that failed with no report to explain it was not fully checked.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::HashSet;

use crate::model::{ProblemKind, Text, limits};
use crate::parse::token::{finder, split};

/// One short of the failures that are kept, so that passing the limit leaves one unexplained.
const MOST_EXCUSED: usize = limits::STREAMS - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    /// On purpose.
    Skipped,
    Failed(Failure),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// `--error-exitcode` makes a test with reports fail this way.
    Status,
    TimedOut,
    Crashed,
    NotRun,
}

impl Outcome {
    /// From a line such as `2/4 Test #2: sum ...***Timeout`.
    pub fn of(line: &[u8]) -> Self {
        let Some((_, outcome)) = split(line, finder!("***")) else { return Self::Passed };
        if outcome.starts_with(b"Skipped") || finder!("(Disabled)").find(outcome).is_some() {
            Self::Skipped
        } else if outcome.starts_with(b"Timeout") {
            Self::Failed(Failure::TimedOut)
        } else if outcome.starts_with(b"Exception") {
            Self::Failed(Failure::Crashed)
        } else if outcome.starts_with(b"Not Run") {
            Self::Failed(Failure::NotRun)
        } else {
            Self::Failed(Failure::Status)
        }
    }
}

impl Failure {
    fn verb(self) -> &'static str {
        match self {
            Self::Status => "failed",
            Self::TimedOut => "timed out",
            Self::Crashed => "crashed",
            Self::NotRun => "did not run",
        }
    }
}

/// The `2/4` that such a line starts with.
#[derive(Clone, Copy)]
pub struct Progress {
    ended: u64,
    of: u64,
}

impl Progress {
    pub fn of(line: &[u8]) -> Option<Self> {
        let (before, _) = split(line, finder!(" Test "))?;
        let (ended, of) = before.fields().last()?.to_str().ok()?.split_once('/')?;
        Some(Self { ended: ended.parse().ok()?, of: of.parse().ok()? })
    }
}

/// A test's output comes before its outcome or after it, depending on CTest's options.
#[derive(Default)]
pub struct Outcomes {
    failures: BTreeMap<Text, Failure>,
    with_reports: HashSet<Text>,
    /// A program asks to be skipped with an exit status, which the sanitizer calls an error.
    skipped: HashSet<Text>,
    with_error_status: HashSet<Text>,
    progress: Option<Progress>,
    /// `LastTest.log` has one section for each test.
    section_has_reports: bool,
}

impl Outcomes {
    pub fn end_test(&mut self, test: &Text, outcome: Outcome, progress: Option<Progress>) {
        self.progress = progress.or(self.progress);
        match outcome {
            Outcome::Passed => {}
            Outcome::Skipped if self.skipped.len() >= MOST_EXCUSED => {}
            Outcome::Skipped => _ = self.skipped.insert(test.clone()),
            Outcome::Failed(_) if self.failures.len() >= limits::STREAMS => {}
            Outcome::Failed(failure) => _ = self.failures.insert(test.clone(), failure),
        }
    }

    pub fn end_section(&mut self, failed: bool) {
        if !std::mem::take(&mut self.section_has_reports) && failed {
            self.end_test(&Text::new("one with no report"), Outcome::Failed(Failure::Status), None);
        }
    }

    pub fn note_reports(&mut self, test: Option<&Text>) {
        self.section_has_reports = true;
        if self.with_reports.len() < MOST_EXCUSED {
            self.with_reports.extend(test.cloned());
        }
    }

    pub fn note_error_status(&mut self, test: &Text) {
        if self.with_error_status.len() < limits::STREAMS {
            self.with_error_status.insert(test.clone());
        }
    }

    /// Each with its detail.
    pub fn problems(&self) -> Vec<(ProblemKind, Option<Text>)> {
        let mut problems = Vec::new();
        if !self.with_error_status.is_subset(&self.skipped) {
            problems.push((ProblemKind::ProgramFailed, None));
        }
        if let Some(Progress { ended, of }) = self.progress.filter(|it| it.ended < it.of) {
            let detail = format!("CTest's output ends after {ended} of {of} tests");
            problems.push((ProblemKind::TestNotRun, Some(detail.into())));
        }
        for (test, failure) in &self.failures {
            if *failure != Failure::Status || !self.with_reports.contains(test) {
                let detail = format!("{test} {}", failure.verb());
                problems.push((ProblemKind::TestFailed, Some(detail.into())));
            }
        }
        problems
    }
}

/// The numbers in a tag that look like CTest's `12: `.
pub fn test_numbers(tag: &[u8]) -> impl Iterator<Item = u64> {
    finder!(": ").find_iter(tag).filter_map(|end| {
        let start = tag[..end].iter().rposition(|byte| !byte.is_ascii_digit());
        tag[start.map_or(0, |at| at + 1)..end].to_str().ok()?.parse().ok()
    })
}
