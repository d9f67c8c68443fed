//! A kernel overruns a buffer whose size has a missing or wrong `sizeof`, or lacks parentheses.

use itertools::Itertools;

use super::formula::Formula;
use super::mistake::{Flaw, Mistake};
use super::program::{Program, Term};
use super::request::{Request, Requests};
use super::{siblings, target};
use crate::fix::remedy::Remedy;
use crate::fix::subject::Subject;
use crate::model::{Applicability, Cause, Extent, MemoryKind, Span};

pub fn remedy<'a>(subject: &Subject<'a>) -> Option<Remedy<'a>> {
    let finding = subject.finding;
    let span = finding.observed.spans.first().filter(|_| {
        finding.cause == Cause::OutOfBounds
            && !matches!(finding.memory.kind, MemoryKind::Shared | MemoryKind::Local)
    })?;
    let allocation = target::allocation(subject);
    let extent =
        allocation.map(|it| it.extent).or(span.buffer()).filter(|it| it.base <= span.low)?;
    let requests = Requests::new(Program::new(subject));
    let candidates = match allocation.and_then(|allocation| requests.recorded(allocation)) {
        Some(request) => vec![request],
        None => target::buffers(subject)
            .filter_map(|buffer| requests.allocation_of(&buffer))
            .collect_vec(),
    };
    let overrun = Overrun { subject, requests: &requests, span, extent };
    candidates.into_iter().find_map(|request| overrun.explained_by(request))
}

struct Overrun<'a, 's> {
    subject: &'s Subject<'a>,
    requests: &'s Requests<'a>,
    span: &'a Span,
    extent: Extent,
}

impl<'a> Overrun<'a, '_> {
    fn explained_by(&self, request: &Request<'a>) -> Option<Remedy<'a>> {
        let (program, bytes) = (&self.requests.program, i128::from(self.extent.size));
        let mut element = request.element.clone()?;
        element.size = element.size.or_else(|| self.recorded_element_size());
        let mistake = Mistake::find(program, request.size, element, Some(request.call))?;
        let count = mistake.count_from(program, bytes);
        let is_another_buffer = match mistake.count.value() {
            Some(written) => count != Some(written),
            None => count.is_none() && mistake.unit().is_some(),
        };
        if is_another_buffer || mistake.is_spelled_out() || !self.is_cured(&mistake, count) {
            return None;
        }
        let reach = target::reach(self.subject);
        let recorded = self.span.launch.as_deref().map_or_default(target::lengths);
        let length = recorded.iter().find(|(_, length)| Some(*length) == count);
        let (applicability, reason) = if let Some(reach) = reach.filter(|_| reach == count) {
            (Applicability::Checked, Some(format!("the kernel needs {reach} elements")))
        } else if mistake.may_be_bytes() {
            return None;
        } else if let Some((name, length)) = length {
            (Applicability::Checked, Some(format!("{name} is {length}")))
        } else if self.is_passed_as_length(&mistake.count) || is_plain(&mistake) {
            (Applicability::Review, None)
        } else {
            return None;
        };
        let evidence = reason.map(|reason| {
            format!(
                "{reason}, which is the count in the allocation's size, but that size comes to \
                 {bytes} bytes"
            )
        });
        Some(siblings::remedy(self.requests, &mistake, applicability).because(evidence))
    }

    /// For an alias or a template's type.
    fn recorded_element_size(&self) -> Option<u64> {
        self.span.launch.as_ref()?.arguments.get(target::position(self.subject)?)?.element_size()
    }

    /// Whether the size that was meant holds all that is known to be touched.
    fn is_cured(&self, mistake: &Mistake<'a>, count: Option<i128>) -> bool {
        let Some(size) = mistake.element.size else {
            // A signature spells a struct's name, and not an alias's, which may be the same type.
            let types =
                self.subject.finding.observed.stacks.kernel_parameters().unwrap_or_default();
            return types.iter().any(|name| name.contains(&mistake.element.name));
        };
        let reported = i128::from(self.span.touched().end() - self.extent.base.0);
        count.is_none_or(|count| {
            count.saturating_mul(size.into()) >= reported
                && target::reach(self.subject).is_none_or(|reach| reach <= count)
        })
    }

    fn is_passed_as_length(&self, count: &Formula) -> bool {
        let Some(launch) = self.subject.launch else { return false };
        let given = launch
            .given()
            .map(|(_, it)| Formula::of(&self.requests.program, Term::new(launch.host, it), None))
            .collect_vec();
        given.contains(count)
            || given.iter().array_combinations().any(|[left, right]| left.times(right) == *count)
    }
}

/// Whether it is wrong whatever the kernel does. A vector type may be counted in its lanes.
fn is_plain(mistake: &Mistake<'_>) -> bool {
    match mistake.flaw {
        Flaw::NoSizeof => siblings::counts_elements(mistake.written),
        Flaw::WrongSizeof { .. } => mistake.element.name == "double",
        Flaw::Parentheses { .. } => false,
        Flaw::Macro { .. } => true,
    }
}
