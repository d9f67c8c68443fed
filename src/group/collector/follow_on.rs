//! Which failed calls and driver messages only repeat an earlier finding.

use super::{Collector, Run};
use crate::parse::Sighting;
use crate::report::{ApiFailure, Report, Stacks};
use crate::text::Text;

impl Collector {
    pub(super) fn failed_call(&mut self, id: usize, failure: &ApiFailure, sighting: Sighting<'_>) {
        let stacks = &sighting.report.stacks;
        let index = match self.explanation(id, failure, stacks) {
            Some(index) => {
                self.digest.groups[index].follow_on_reports += 1;
                index
            }
            None => self.count(id, sighting),
        };
        let (run, group) = (&mut self.streams[id].run, &mut self.digest.groups[index]);
        run.driver_messages.retain(|(report, message)| {
            let same_call = stacks.caller().is_none_or(|caller| {
                report.stacks.host.is_empty() || report.stacks.host.contains(caller)
            });
            if same_call {
                group.follow_on_reports += 1;
                if !failure.status.is_sticky() {
                    group.observed.add_driver_message(message.clone());
                }
            }
            !same_call
        });
        if failure.status.is_sticky() {
            (run.fatal, group.observed.ended_context) = (Some(index), true);
        } else {
            run.last_failure = Some((index, failure.clone(), stacks.clone()));
        }
        if failure.is_allocation() && !failure.status.is_sticky() {
            run.failed_allocation = Some(stacks.location().cloned().unwrap_or_default());
        }
    }

    /// The earlier finding that this failure only repeats.
    fn explanation(&self, id: usize, failure: &ApiFailure, stacks: &Stacks) -> Option<usize> {
        let run = &self.streams[id].run;
        if failure.status.is_sticky() {
            return Self::fault_in_program(run, stacks);
        }
        let (index, last, last_stacks) = run
            .last_failure
            .as_ref()
            .filter(|(_, last, _)| last.identity() == failure.identity())?;
        let same_library = last_stacks.calling_library() == stacks.calling_library();
        // The runtime passes on what the driver told it.
        let relayed = last.is_driver_call()
            && !failure.is_driver_call()
            && stacks.caller().is_none_or(|caller| last_stacks.host.contains(caller));
        // An error that a library's probe left pending for other code is a problem of its own.
        let repeated = failure.repeats_last_error()
            && (same_library || last.is_launch() || last.is_allocation());
        (repeated || (relayed && same_library)).then_some(*index)
    }

    /// The latest fault, leaving out those of other executables in the same log.
    fn fault_in_program(run: &Run, stacks: &Stacks) -> Option<usize> {
        let same_program = |theirs: &Stacks| {
            theirs.program().zip(stacks.program()).is_none_or(|(theirs, ours)| theirs == ours)
        };
        run.faults.iter().rfind(|(_, theirs)| same_program(theirs)).map(|(fault, _)| *fault)
    }

    pub(super) fn lone_driver_message(&mut self, id: usize, (report, message): (Report, Text)) {
        let run = &self.streams[id].run;
        match Self::fault_in_program(run, &report.stacks)
            .filter(|_| message.starts_with("Sticky error"))
        {
            Some(fault) => self.digest.groups[fault].follow_on_reports += 1,
            None => drop(self.count(
                id,
                Sighting {
                    report: &report,
                    lines: format!("CUDA API Error: {message}").as_bytes(),
                    test: None,
                },
            )),
        }
    }
}
