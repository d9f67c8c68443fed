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
        let Digest { counts, runs, ranks, tools, problems, notes, .. } = digest;
        let mut problems = blame_faults(problems, &findings);
        let mut fixed = self
            .baseline
            .as_ref()
            .map_or_default(|baseline| baseline.mark_known(&mut findings, &tools));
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
        Analysis { verdict, reports: counts, runs, ranks, problems, findings, fixed, notes }
    }
}

/// Programs abort when a CUDA call fails, and a host debugger would show nothing new.
fn blame_faults(problems: BTreeSet<Problem>, findings: &[Finding]) -> BTreeSet<Problem> {
    let fatal = findings.iter().filter(|finding| finding.observed.ended_context);
    let inputs: HashSet<_> = fatal.flat_map(|finding| finding.seen_in.inputs.iter()).collect();
    problems
        .into_iter()
        .map(|problem| match problem.kind {
            ProblemKind::Crashed | ProblemKind::ProgramFailed
                if inputs.contains(&problem.input) =>
            {
                Problem { kind: ProblemKind::EndedByFault, ..problem }
            }
            _ => problem,
        })
        .collect()
}
