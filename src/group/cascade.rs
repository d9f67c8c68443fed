//! Folds the lines of a crash, and the cascade of errors after it, into one group.

use crate::model::{
    Assertion, Crash, Digest, FindingId, Frame, Group, Kind, Names, Owners, Report, Stacks,
    Symptom, Text, clip,
};
use crate::parse::{CrashEvent, Sign, Source};

/// Past this many distinct checks, the rest count as follow-ons.
const FAILED_CHECKS: usize = 256;
const LINE_BYTES: usize = 600;
const DRIVER_LINES: usize = 4;
const DUMPED_FRAMES: usize = 32;

#[derive(Default)]
pub struct Cascade {
    /// Each failed check in a kernel is a bug of its own.
    checks: Vec<Fault>,
    /// Of all other lines, the first that says the most.
    best: Option<Fault>,
    lines: u64,
    first_rank: Option<u32>,
    /// If the first error has no rank, a later one's is not the first.
    was_noticed: bool,
    first_test: Option<Text>,
    ranks: Names,
    tests: Names,
    first_failed_test: Option<Text>,
    traceback: Vec<Frame>,
    /// The first line of each Xid that is no fault by itself.
    aftermath: Vec<Text>,
    dumped_frames: Vec<Frame>,
    dump: Option<Text>,
}

struct Fault {
    crash: Crash,
    weight: Weight,
    line: Text,
    assertion: Option<Assertion>,
    reports: u64,
}

/// How much a line says of the cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Bystander,
    Unspecified,
    Error,
    /// It also follows a program's exception.
    Stall,
    Exception,
    SuspectMachine,
    FailedMachine,
}

impl Weight {
    fn of(sign: &Sign<'_>) -> Self {
        match sign.crash.symptom {
            Symptom::LibraryFailure | Symptom::Stopped => Self::Bystander,
            Symptom::LaunchFailure => Self::Unspecified,
            Symptom::ContextSwitchTimeout => Self::Stall,
            Symptom::LostGpu if sign.crash.xid.is_none() => Self::SuspectMachine,
            Symptom::LostGpu | Symptom::MemoryError if sign.source == Source::Driver => {
                Self::FailedMachine
            }
            symptom if symptom.is_hardware() => Self::SuspectMachine,
            _ if sign.source == Source::Driver => Self::Exception,
            _ => Self::Error,
        }
    }
}

impl Fault {
    fn new(sign: Sign<'_>) -> Self {
        let (weight, line) = (Weight::of(&sign), excerpt(sign.line));
        Self { crash: sign.crash, weight, line, assertion: sign.assertion, reports: sign.lines }
    }

    /// A library has one check in several kernels, of which each rank may take another.
    fn is_repeated_by(&self, sign: &Sign<'_>) -> bool {
        let is_same_check = match (&self.assertion, &sign.assertion) {
            (Some(ours), Some(theirs)) => {
                ours.condition == theirs.condition
                    && (ours.frame == theirs.frame || !ours.frame.is_users())
            }
            (ours, theirs) => ours == theirs,
        };
        self.crash.symptom == sign.crash.symptom && is_same_check
    }
}

impl Cascade {
    pub fn accept(&mut self, event: CrashEvent<'_>) {
        match event {
            CrashEvent::Sign(sign) => self.sign(*sign),
            CrashEvent::Aftermath(line) if self.aftermath.len() < DRIVER_LINES => {
                self.aftermath.push(excerpt(line));
            }
            // Several ranks may each write a dump.
            CrashEvent::DumpedFrame(frame)
                if self.dump.is_none() && self.dumped_frames.len() < DUMPED_FRAMES =>
            {
                self.dumped_frames.push(frame);
            }
            CrashEvent::DumpWritten(path) => drop(self.dump.get_or_insert(path)),
            CrashEvent::FailedTest(test) => {
                self.first_failed_test.get_or_insert_with(|| test.clone());
                self.tests.insert(&test);
            }
            CrashEvent::Logged(_, event) => self.accept(*event),
            CrashEvent::Aftermath(_) | CrashEvent::DumpedFrame(_) => {}
        }
    }

    pub fn has_fault(&self) -> bool {
        self.lines > 0
    }

    /// Adds the kernel log's lines about the same crash.
    pub fn absorb(&mut self, logged: Self) {
        self.lines += logged.lines;
        self.aftermath.extend(logged.aftermath);
        if logged.best.as_ref().map(|fault| fault.weight)
            > self.best.as_ref().map(|fault| fault.weight)
        {
            self.best = logged.best;
        }
    }

    fn sign(&mut self, mut sign: Sign<'_>) {
        self.lines += sign.lines;
        let rank = sign.crash.first_rank;
        if !self.was_noticed {
            self.first_rank = rank;
            self.was_noticed = rank.is_some() || sign.source == Source::Call;
        }
        self.first_test = self.first_test.take().or(sign.crash.first_test.take());
        self.ranks.extend(&rank.map(|rank| format!("rank {rank}").into()));
        if self.traceback.is_empty() {
            self.traceback = std::mem::take(&mut sign.traceback);
        }
        if sign.source == Source::Kernel {
            if let Some(known) = self.checks.iter_mut().find(|known| known.is_repeated_by(&sign)) {
                known.reports += sign.lines;
            } else if self.checks.len() < FAILED_CHECKS {
                self.checks.push(Fault::new(sign));
            }
        } else if self.best.as_ref().is_none_or(|best| Weight::of(&sign) > best.weight) {
            self.best = Some(Fault::new(sign));
        }
    }

    pub fn finish(mut self, input: &Text, owners: &dyn Owners) -> Digest {
        let mut faults = std::mem::take(&mut self.checks);
        // A failed check explains the errors after it, but not a failing machine.
        let best =
            self.best.take().filter(|best| faults.is_empty() || best.crash.symptom.is_hardware());
        faults.extend(best);
        let follow_ons = self.lines - faults.iter().map(|fault| fault.reports).sum::<u64>();
        let mut faults = faults.into_iter();
        let mut digest = Digest::default();
        digest.counts.parsed = self.lines;
        if let Some(first) = faults.next() {
            digest.insert(self.first_group(first, follow_ons, input, owners));
        }
        for fault in faults {
            digest.insert(group(fault, Stacks::default(), input, owners));
        }
        digest
    }

    /// The group that the cascade is folded into.
    fn first_group(
        mut self,
        mut fault: Fault,
        follow_ons: u64,
        input: &Text,
        owners: &dyn Owners,
    ) -> Group {
        let first_test = self.first_test.or(self.first_failed_test);
        if self.tests.is_empty() {
            self.tests.extend(&first_test);
        }
        fault.crash =
            Crash { first_rank: self.first_rank, first_test, dump: self.dump, ..fault.crash };
        let stacks =
            Stacks { device: self.dumped_frames, host: self.traceback, ..Stacks::default() };
        let mut group = group(fault, stacks, input, owners);
        group.follow_on_reports = follow_ons;
        (group.seen_in.streams, group.seen_in.tests) = (self.ranks, self.tests);
        group.observed.lines.extend(self.aftermath);
        group
    }
}

fn group(fault: Fault, mut stacks: Stacks, input: &Text, owners: &dyn Owners) -> Group {
    if let Some(assertion) = &fault.assertion {
        stacks.device = vec![assertion.frame.clone()];
    }
    let stacks = stacks.corrected(owners).unwrap_or(stacks);
    let report = Report::bare(Kind::Crash(Box::new(fault.crash)), stacks);
    let id = FindingId::of_crash(&report, fault.assertion.as_ref());
    let mut group = Group::new(id, &report, fault.line.as_bytes());
    group.reports = fault.reports;
    group.seen_in.inputs.insert(input);
    group.observed.ended_context = true;
    group.observed.assertion = fault
        .assertion
        .zip(report.stacks.device.first())
        .map(|(assertion, frame)| Box::new(Assertion { frame: frame.clone(), ..assertion }));
    group
}

fn excerpt(line: &[u8]) -> Text {
    clip(&Text::new(line), LINE_BYTES).into()
}
