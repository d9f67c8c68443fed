//! From a digest to the verdict.

use std::cmp::Reverse;
use std::path::PathBuf;

use crate::diagnose::{self, Context};
use crate::evidence::device::Device;
use crate::evidence::source::Sources;
use crate::evidence::toolchain::Toolchain;
use crate::finding::{Analysis, Language, Severity, Standing, Verdict};
use crate::group::Digest;
use crate::policy::{Baseline, Ignores};
use crate::report::Kind;
use crate::stored::FormatVersion;
use crate::text::Text;

pub struct Settings {
    pub source_root: Option<PathBuf>,
    pub language: Option<Language>,
    /// What the user said of the device, which wins over what an input says.
    pub device: Device,
    pub toolchain: Option<Toolchain>,
    pub baseline: Option<Baseline>,
    pub ignores: Ignores,
    /// The least severity that fails the run.
    pub fail_on: Option<Severity>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            source_root: None,
            language: None,
            device: Device::default(),
            toolchain: None,
            baseline: None,
            ignores: Ignores::default(),
            fail_on: Some(Severity::Warning),
        }
    }
}

pub fn analyze(digest: Digest, settings: &Settings) -> Analysis {
    let Digest { mut groups, counts, runs, problems, notes, .. } = digest;
    for observed in groups.values_mut().map(|group| &mut group.observed) {
        observed.device.override_with(&settings.device);
        if settings.toolchain.is_some() && !matches!(observed.kind, Kind::Toolchain { .. }) {
            observed.toolchain.clone_from(&settings.toolchain);
        }
    }
    let frames = groups.values().flat_map(diagnose::frames_of_interest);
    let sources =
        settings.source_root.as_ref().map(|root| Sources::load(root, frames)).unwrap_or_default();
    let context = Context::new(groups.values(), &sources, settings.language);
    let mut findings: Vec<_> = groups.into_values().map(|group| context.diagnose(group)).collect();

    let mut fixed = settings
        .baseline
        .as_ref()
        .map(|baseline| baseline.mark_known(&mut findings))
        .unwrap_or_default();
    let unused_ignores = settings.ignores.mark_ignored(&mut findings);
    let fails = |severity| settings.fail_on.is_some_and(|least| severity >= least);
    for finding in &mut findings {
        finding.fails = finding.status == Standing::New && fails(finding.severity);
    }
    // A failed call is more often a symptom than a fault in a kernel is. Ties keep the log's order.
    findings.sort_by_cached_key(|finding| {
        (
            finding.status,
            Reverse(finding.severity),
            matches!(finding.observed.kind, Kind::Api(_) | Kind::DriverMessage { .. }),
        )
    });

    // A new fault that ends the context keeps later kernels from running, and so from being reported.
    let stopped_early = findings
        .iter()
        .any(|finding| finding.status == Standing::New && finding.observed.ended_context);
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
    let hides_later_kernels = findings
        .iter()
        .any(|finding| finding.status != Standing::New && finding.observed.ended_context)
        .then(|| {
            Text::new(
                "An accepted finding ended the context, so no kernel ran after it. The \
                 sanitizer's --destroy-on-device-error kernel lets the program go on.",
            )
        });
    let notes = notes.into_iter().chain(unused_ignores).chain(hides_later_kernels).collect();
    Analysis {
        schema_version: FormatVersion,
        verdict,
        reports: counts,
        runs,
        problems,
        findings,
        fixed,
        notes,
    }
}
