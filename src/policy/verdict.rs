//! From findings to the verdict.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashSet;
use itertools::Itertools;

use super::{Baseline, Ignores};
use crate::model::{Analysis, Digest, Finding, Problem, ProblemKind, Severity, Standing, Verdict};

pub struct Policy {
    pub baseline: Option<Baseline>,
    pub ignores: Ignores,
    /// The least severity that fails the run.
    pub fail_on: Option<Severity>,
}

impl Default for Policy {
    fn default() -> Self {
        Self { baseline: None, ignores: Ignores::default(), fail_on: Some(Severity::Warning) }
    }
}

impl Policy {
    pub fn accepts_findings(&self) -> bool {
        self.baseline.is_some() || !self.ignores.is_empty()
    }

    /// `digest` is what the findings were made from, without its groups.
    pub fn judge(&self, mut findings: Vec<Finding>, digest: Digest) -> Analysis {
        let Digest { counts, runs, ranks, coverage, problems, notes, .. } = digest;
        let mut problems = blame_faults(problems, &findings);
        let mut fixed = self
            .baseline
            .as_ref()
            .map_or_default(|baseline| baseline.mark_known(&mut findings, &coverage, runs));
        let unused_ignores = self.ignores.mark_ignored(&mut findings);
        let fails = |severity| self.fail_on.is_some_and(|least| severity >= least);
        for finding in &mut findings {
            finding.fails = finding.status == Standing::New && fails(finding.severity);
        }
        // A failed call is more often a symptom than a fault in a kernel is. Ties keep the log's order.
        findings.sort_by_cached_key(|finding| {
            (finding.status, Reverse(finding.severity), finding.observed.kind.is_about_a_call())
        });

        // A fault that ends the context keeps later kernels from running, and so from being checked.
        let fatal = findings.iter().filter(|finding| finding.observed.ended_context).collect_vec();
        let stopped_early = !fatal.is_empty();
        let is_accepted = |finding: &&Finding| {
            finding.status != Standing::New || finding.severity == Severity::Note
        };
        for accepted in fatal.into_iter().filter(is_accepted) {
            problems.insert(Problem {
                input: accepted.seen_in.inputs.first().cloned().unwrap_or_default(),
                kind: ProblemKind::AcceptedFault,
                detail: accepted.location.as_ref().map(|place| place.to_string().into()),
            });
        }
        if !problems.is_empty() || counts.not_printed > 0 || stopped_early {
            fixed.clear();
        }
        let verdict = if findings.iter().any(|finding| finding.fails)
            || (counts.not_printed > 0 && fails(Severity::Error))
        {
            Verdict::Findings
        } else if problems.is_empty() {
            Verdict::Clean
        } else {
            Verdict::Inconclusive
        };
        let notes = notes.into_iter().chain(unused_ignores).collect();
        Analysis {
            verdict,
            reports: counts,
            runs,
            ranks,
            coverage,
            problems,
            findings,
            fixed,
            notes,
        }
    }
}

/// Programs abort when a CUDA call fails, and a host debugger would show nothing new.
fn blame_faults(mut problems: BTreeSet<Problem>, findings: &[Finding]) -> BTreeSet<Problem> {
    let fatal = findings.iter().filter(|finding| finding.observed.ended_context);
    let shown_by_output = problems.iter().filter(|it| it.kind == ProblemKind::EndedByFault);
    let inputs: HashSet<_> = fatal
        .flat_map(|finding| finding.seen_in.inputs.iter())
        .chain(shown_by_output.map(|problem| &problem.input))
        .cloned()
        .collect();
    let is_effect = |problem: &Problem| {
        matches!(problem.kind, ProblemKind::Crashed | ProblemKind::ProgramFailed)
            && inputs.contains(&problem.input)
    };
    for effect in problems.extract_if(.., is_effect).collect_vec() {
        let ending = Problem { kind: ProblemKind::EndedByFault, ..effect };
        problems.remove(&Problem { detail: None, ..ending.clone() });
        problems.insert(ending);
    }
    problems
}
