//! Tells which findings an earlier result already had.

mod candidate;
mod generated;
mod pairing;
mod sameness;

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use self::candidate::Candidate;
use crate::error::Error;
use crate::files;
use crate::model::{Coverage, Finding, Fixed, Group, Owners, Route, Standing, Tool};
use crate::stored::analysis::{EarlierAnalysis, EarlierFinding};

pub struct Baseline {
    findings: Vec<EarlierFinding>,
}

impl Baseline {
    pub fn load(path: &Path, owners: &dyn Owners) -> Result<Self, Error> {
        let mut earlier: EarlierAnalysis = files::read_json(
            path,
            "a sanalyze result",
            "make a baseline with `sanalyze LOG --output json=baseline.json`",
        )?;
        // It may have been written with no source tree, or by a release that knew less.
        for EarlierFinding { group, .. } in &mut earlier.findings {
            if let Some(stacks) = group.observed.stacks.corrected(owners) {
                group.observed.stacks = Arc::new(stacks);
            }
        }
        Ok(Self { findings: earlier.findings })
    }

    /// Returns the findings that are gone, if the runs would have shown them.
    pub fn mark_known(
        &self,
        findings: &mut [Finding],
        coverage: &Coverage,
        runs: u64,
    ) -> Vec<Fixed> {
        // What is joined depends on the source at hand and on the release, so parts are compared.
        let earlier = self
            .findings
            .iter()
            .enumerate()
            .flat_map(|(whole, old)| old.unjoined().iter().map(move |part| (whole, part)))
            .collect_vec();
        let mut current = findings.iter_mut().flat_map(Finding::unjoined).collect_vec();
        let pairs = pairing::pair(
            earlier
                .iter()
                .enumerate()
                .map(|(index, (_, old))| {
                    Candidate::new(index, old.group.id, old.location.as_ref(), &old.group.observed)
                })
                .collect(),
            current
                .iter()
                .enumerate()
                .map(|(index, new)| {
                    Candidate::new(index, new.id, new.location.as_ref(), &new.observed)
                })
                .collect(),
        );
        let mut is_gone = vec![true; self.findings.len()];
        for (old, new) in pairs {
            let (whole, old) = earlier[old];
            is_gone[whole] = false;
            let (old, new) = (&old.group, &mut *current[new]);
            if old.id != new.id
                && sameness::has_added_side(&old.observed.stacks, &new.observed.stacks)
            {
                new.notes.push("The baseline has this race, but between fewer lines.".to_owned());
            } else {
                compare_routes(old, new);
            }
        }
        findings.iter_mut().for_each(judge_by_parts);
        self.fixed(&is_gone, coverage, runs)
    }

    fn fixed(&self, is_gone: &[bool], coverage: &Coverage, runs: u64) -> Vec<Fixed> {
        let tool_for = |old: &EarlierFinding| {
            let observed = &old.group.observed;
            Tool::needed_for(&observed.kind).filter(|_| !observed.from_dump)
        };
        let needed = self.findings.iter().filter_map(tool_for).unique();
        let needed = needed.filter(|tool| coverage.tools.contains(tool)).count() as u64;
        // One clean log cannot be that of both memcheck and initcheck. XML counts no runs.
        let has_enough_runs = runs == 0 || runs >= needed;
        let was_looked_for = |old: &EarlierFinding| {
            tool_for(old).is_none()
                || has_enough_runs && coverage.includes(&old.group.observed.kind)
        };
        let gone = self.findings.iter().zip(is_gone);
        let gone =
            gone.filter(|&(old, &is_gone)| is_gone && old.is_understood && was_looked_for(old));
        gone.map(|(old, _)| Fixed {
            id: old.group.id,
            summary: old.summary.clone(),
            location: old.location.clone(),
        })
        .collect()
    }
}

/// A finding is known only if the baseline has each way in which it is reached.
fn compare_routes(old: &Group, new: &mut Finding) {
    let [mut known, mut current] =
        [&old.observed, &new.observed].map(|it| it.routes().collect_vec());
    if !(old.observed.has_device_callers && new.observed.has_device_callers) {
        known.iter_mut().chain(&mut current).for_each(|route| route.device_callers.clear());
    }
    let paired = [&old.observed, &new.observed].map(|it| it.stacks.location());
    let is_new = |route| {
        let is_alike = |other: &&Route| sameness::route(other, route, paired);
        let known = known.iter().filter(is_alike).collect_vec();
        known.is_empty()
            || sameness::is_added_call(
                route,
                &known,
                &current.iter().filter(is_alike).collect_vec(),
            )
    };
    let are_new = current.iter().map(is_new).collect_vec();
    // Where not every route was kept, only the count can show that none was added.
    let is_known = if old.observed.has_all_routes && new.observed.has_all_routes {
        !are_new.contains(&true)
    } else {
        (new.observed.has_all_routes && !are_new.contains(&true))
            || (are_new.contains(&false) && new.reports == old.reports)
    };
    if is_known {
        new.status = Standing::Known;
    } else {
        new.notes.push(
            "The baseline has a finding here, but by another caller or operation.".to_owned(),
        );
        new.callers.iter_mut().zip(are_new).for_each(|(caller, is_new)| caller.is_new = is_new);
    }
}

/// A joined finding is known only if each of its parts is.
fn judge_by_parts(whole: &mut Finding) {
    let is_known = |part: &Finding| part.status == Standing::Known;
    if whole.parts.iter().any(is_known) {
        if whole.parts.iter().all(is_known) {
            whole.status = Standing::Known;
        } else {
            whole.notes.push("The baseline has only some of these races.".to_owned());
        }
    }
}
