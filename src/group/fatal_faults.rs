//! Tells which of a program's errors are only the effects of faults that the sanitizer reported.

use foldhash::HashSet;

use crate::model::{Digest, Exception, Fault, Kind, Observed, ProblemKind, Status, Symptom, Text};

/// The faults after which a program's calls would fail.
#[derive(Default)]
pub struct FatalFaults(HashSet<FatalFault>);

#[derive(PartialEq, Eq, Hash)]
struct FatalFault {
    class: Class,
    /// Of a failed assertion, if its message is in the log.
    condition: Option<Text>,
    ended_context: bool,
}

/// What a program's error and the sanitizer's report of the same fault always agree on.
#[derive(PartialEq, Eq, Hash)]
enum Class {
    Assertion,
    Misalignment,
    Other,
}

impl FatalFaults {
    pub fn add(&mut self, digest: &Digest) {
        let observed = digest.groups.values().map(|group| &group.observed);
        self.0.extend(observed.filter(|it| it.kind.is_fatal()).map(|fault| FatalFault {
            class: Class::of(&fault.kind),
            condition: fault.assertion.as_ref().map(|assertion| assertion.condition.clone()),
            ended_context: fault.ended_context,
        }));
    }

    /// Drops their effects from the crashes in the same job's output.
    pub fn drop_effects(&self, crashes: &mut Digest, input: &Text) {
        // If the sanitizer did not show that the context ended, only the crash does. Without it, a
        // baseline that has the fault would make the run clean.
        let is_only_sign = |crash| {
            let mut causes = self.causes_of(crash).peekable();
            causes.peek().is_some() && causes.all(|fault| !fault.ended_context)
        };
        if crashes.groups.values().any(|crash| is_only_sign(&crash.observed)) {
            crashes.merge(Digest::with_problem(input, ProblemKind::EndedByFault, None));
        }
        crashes.drop_crashes(|crash| self.causes_of(&crash.observed).next().is_some());
    }

    /// Drops what may be their effects from the crashes in an input that may be another job's.
    pub fn drop_anonymous_effects(&self, crashes: &mut Digest) {
        crashes.drop_crashes(|crash| {
            crash.observed.stacks.device.is_empty()
                && self.causes_of(&crash.observed).any(|fault| fault.ended_context)
        });
    }

    fn causes_of(&self, crash: &Observed) -> impl Iterator<Item = &FatalFault> {
        let is_vague = crash.kind.crash().is_some_and(|it| !it.symptom.is_kernels_own_error());
        let condition = crash.assertion.as_ref().map(|assertion| &assertion.condition);
        self.0.iter().filter(move |fault| {
            let conditions = fault.condition.as_ref().zip(condition);
            is_vague
                || fault.class == Class::of(&crash.kind)
                    && conditions.is_none_or(|(reported, printed)| reported == printed)
        })
    }
}

impl Class {
    fn of(kind: &Kind) -> Self {
        match kind {
            _ if kind.is_assertion() => Self::Assertion,
            Kind::Access(access) if access.fault == Fault::Misaligned => Self::Misalignment,
            Kind::Exception { exception: Exception::MisalignedAddress } => Self::Misalignment,
            Kind::Api(call) if call.status == Status::MisalignedAddress => Self::Misalignment,
            Kind::Crash(crash) if crash.symptom == Symptom::MisalignedAddress => Self::Misalignment,
            _ => Self::Other,
        }
    }
}
