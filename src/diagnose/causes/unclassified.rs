use super::Rule;
use crate::diagnose::Case;
use crate::diagnose::diagnosis::Diagnosis;
use crate::finding::Severity;
use crate::text::clip;

pub(super) const RULE: Rule = Rule {
    severity: Severity::Error,
    title: "A report that sanalyze does not know.",
    explanation: r"
The report is kept whole and fails the run, since the sanitizer counted it as an error. Newer
sanitizer releases add kinds of report.

Read its own words, and look them up in the Compute Sanitizer manual.
",
    check,
};

fn check(case: &Case<'_>) -> Option<Diagnosis> {
    Some(
        Diagnosis::new(
            clip(case.headline(), 300),
            "Read the report's own words; sanalyze has no rule for it.",
        )
        .possible(
            "anything that the report describes",
            "look it up in the Compute Sanitizer manual",
        ),
    )
}
