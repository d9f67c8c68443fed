//! Reasons why a run cannot be called clean, even with no findings.

use std::fmt;

use super::tag::tagged;
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub input: Text,
    pub kind: ProblemKind,
    /// The words of the tool or library that failed, where there are any.
    pub detail: Option<Text>,
}

tagged! {
    pub enum ProblemKind {
        NoOutput = "no-output",
        Interrupted = "interrupted",
        TimedOut = "timed-out",
        Crashed = "crashed",
        EndedByFault = "ended-by-fault",
        ProgramFailed = "program-failed",
        NotChecked = "not-checked",
        Unfinished = "unfinished",
        AcceptedFault = "accepted-fault",
        Damaged = "damaged",
        DamagedDump = "damaged-dump",
        IdleDump = "idle-dump",
        MaybePrintLimit = "maybe-print-limit",
        OverLimit = "over-limit",
        Undetermined = "undetermined",
        LaterRelease = "later-release",
        Unread = "unread",
        EndingUnknown = "ending-unknown",
        TestFailed = "test-failed",
        FailedWithFinding = "failed-with-finding",
        TestNotRun = "test-not-run",
        MissingRank = "missing-rank",
        MixedJobs = "mixed-jobs",
        StuckPool = "stuck-pool",
    }
}

impl ProblemKind {
    fn what_and_next_step(self) -> (&'static str, &'static str) {
        match self {
            Self::NoOutput => (
                "no compute-sanitizer output found",
                "Check that the sanitizer ran, without --quiet, and that its standard output or \
                 --log-file is what you passed",
            ),
            Self::Interrupted => ("the run was interrupted", "Let it finish"),
            Self::TimedOut => ("the run timed out", "Raise --timeout, or check a smaller input"),
            Self::Crashed => (
                "the program crashed",
                "Run it under a host debugger; nothing after the crash was checked",
            ),
            Self::EndedByFault => (
                "the program ended after the GPU fault, so the rest was not checked",
                "Fix the fault and run it again",
            ),
            Self::ProgramFailed => (
                "the program exited with an error",
                "Read its own output; it may have stopped early",
            ),
            Self::NotChecked => {
                ("the sanitizer could not check the program", "Fix that and run it again")
            }
            Self::Unfinished => (
                "a run has no summary line",
                "It was killed, cut off or run with --quiet; pass the whole log of a finished run",
            ),
            Self::AcceptedFault => (
                "a known or ignored fault ended the context, so nothing after it was checked",
                "Use `sanalyze run`, or the sanitizer's --destroy-on-device-error kernel",
            ),
            Self::Damaged => (
                "the input is cut off or damaged",
                "Fetch it again; the reports before the damage are counted",
            ),
            Self::DamagedDump => (
                "the GPU core dump is cut off or damaged",
                "The driver leaves one so if the disk is full or the program exits first, as \
                 after a failed assertion; pass the program's output, or use `sanalyze run`",
            ),
            Self::IdleDump => (
                "the GPU core dump shows no fault and no running kernel",
                "If the program hangs, look at its host threads with a debugger",
            ),
            Self::MaybePrintLimit => (
                "the XML holds exactly 100 records, the sanitizer's default limit, and cannot say \
                 whether there were more",
                "Run it with --print-limit 0",
            ),
            Self::OverLimit => {
                ("the input passes a limit of sanalyze's", "Split or trim the input")
            }
            Self::LaterRelease => {
                ("a later sanalyze wrote something that this one does not know", "Upgrade sanalyze")
            }
            Self::Unread => (
                "something in the input could not be read",
                "Pass the plain log, or move the file away if it holds none",
            ),
            Self::EndingUnknown => (
                "XML cannot say whether the program crashed",
                "Pass the sanitizer's exit status with --exit-status, or its text log of the same \
                 name",
            ),
            Self::TestFailed => {
                ("a test was not checked to its end", "Fix the test and run it again")
            }
            Self::FailedWithFinding => {
                ("a test with a finding failed", "Fix the finding, or skip the test")
            }
            Self::TestNotRun => ("a test did not run", "Let the suite run to its end"),
            Self::MissingRank => (
                "a rank's saved run or result is missing",
                "Pass those of all ranks, or find out why that one did not start",
            ),
            Self::MixedJobs => (
                "more than one job was given this directory",
                "Give each job a --save directory of its own",
            ),
            Self::StuckPool => (
                "a pool could not be switched off, so overruns inside its blocks were not checked",
                "Switch it off yourself, or pass --keep-pools to do without that check",
            ),
            Self::Undetermined => ("part of the toolchain is unknown", "Name it with that option"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, next_step) = self.kind.what_and_next_step();
        write!(f, "{}: {what}", self.input)?;
        if let Some(detail) = &self.detail {
            write!(f, " ({detail})")?;
        }
        write!(f, ". {next_step}.")
    }
}
