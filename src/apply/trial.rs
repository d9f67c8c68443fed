//! Whether a second run shows that fixes worked. Edits move lines, so ids cannot tell.

use crate::model::{Analysis, Finding, ProblemKind, Severity};

/// Why the fixes of `targets`, which are findings of `before`, should be taken back.
pub fn objection(before: &Analysis, targets: &[&Finding], after: &Analysis) -> Option<String> {
    // What comes after such a fault never ran, and may have bugs of its own.
    let was_cut_short = targets.iter().any(|target| target.observed.ended_context);
    let is_untouched = |finding: &Finding| {
        !targets.iter().any(|target| is_same(target, finding))
            && before.findings.iter().any(|old| is_same(old, finding))
    };
    for finding in after.findings.iter().filter(|finding| !is_untouched(finding)) {
        let mut nearby = targets.iter().filter(|target| is_in_place_of(target, finding)).peekable();
        let is_suspect = nearby.peek().is_some() || !was_cut_short;
        let place = finding.location.as_ref().map_or_default(|place| format!(" in {place}"));
        if nearby.any(|target| target.cause == finding.cause) {
            return Some(format!("The fault is still there: {}{place}", finding.cause));
        }
        if is_suspect && finding.severity > Severity::Note {
            return Some(format!("A new fault appeared: {}{place}", finding.cause));
        }
    }
    if after.reports.not_printed > 0 {
        return Some("The second run had more errors than its log shows".to_owned());
    }
    let comes_from_a_finding = |kind| {
        matches!(
            kind,
            ProblemKind::EndedByFault | ProblemKind::FailedWithFinding | ProblemKind::AcceptedFault
        )
    };
    let problem = after.problems.iter().find(|problem| !comes_from_a_finding(problem.kind))?;
    Some(format!("The second run did not end well: {}", problem.to_string().trim_end_matches('.')))
}

fn is_same(old: &Finding, new: &Finding) -> bool {
    let code = |finding: &Finding| {
        finding.location.clone().map(|place| (place.function, place.path, place.source))
    };
    old.cause == new.cause && code(old) == code(new)
}

/// In the same kernel, or in the function that faulted or was edited.
fn is_in_place_of(target: &Finding, new: &Finding) -> bool {
    let kernel =
        |finding: &Finding| finding.observed.stacks.kernel().map(|frame| frame.name().to_string());
    let mut places = target.location.iter().chain(target.blame.as_deref());
    kernel(target).is_some_and(|name| Some(name) == kernel(new))
        || new.location.as_ref().is_some_and(|new| places.any(|old| old.function == new.function))
}
