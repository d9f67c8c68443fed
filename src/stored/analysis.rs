//! The JSON result, which is also a baseline and a shard to merge.

use std::io::{self, Write};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::mirror::{Load, Store};
use super::observed::Observed;
use super::published::{Counts, Finding, Fixed, Place, Problem, SeenIn};
use super::run::Rank;
use super::values::{FindingId, Open, Tag};
use super::version::FormatVersion;
use crate::files;
use crate::model::{self, Digest, Group, ProblemKind, Text, Tool, UNUSED_IGNORE, Verdict};
use crate::parse;

/// A result of sanalyze's. Later releases may add fields, and values to any enum but `verdict`.
#[derive(Serialize, JsonSchema)]
struct Analysis<'a> {
    schema_version: FormatVersion,
    verdict: Tag<Verdict>,
    reports: Counts,
    /// Runs that ended with a summary. XML has none.
    runs: u64,
    /// Of the runs that were part of a parallel job, so that a merge can tell that one is missing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ranks: Vec<Rank>,
    /// Each tool that one of the runs may have been under. A clean log does not name its own.
    tools: Vec<Tag<Tool>>,
    /// Whether one of the runs says that it looked for leaks.
    checked_leaks: bool,
    /// Why the result is incomplete. If there is any, the verdict is not `clean`.
    problems: Vec<Problem>,
    /// The bug to fix first comes first.
    #[serde(serialize_with = "one_at_a_time")]
    #[schemars(with = "Vec<Finding>")]
    findings: &'a [model::Finding],
    /// Findings of the baseline that are gone. Empty if the result is incomplete.
    fixed: Vec<Fixed>,
    /// Remarks that do not change the verdict.
    notes: &'a [Text],
}

fn one_at_a_time<S: Serializer>(findings: &[model::Finding], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(findings.iter().map(Finding::store))
}

pub fn write(analysis: &model::Analysis, out: &mut dyn Write) -> io::Result<()> {
    let stored = Analysis {
        schema_version: FormatVersion,
        verdict: Tag(analysis.verdict),
        reports: Store::store(&analysis.reports),
        runs: analysis.runs,
        ranks: Store::store(&analysis.ranks),
        tools: analysis.coverage.tools.iter().copied().map(Tag).collect(),
        checked_leaks: analysis.coverage.leaks,
        problems: analysis.problems.iter().map(Store::store).collect(),
        findings: &analysis.findings,
        fixed: Store::store(&analysis.fixed),
        notes: &analysis.notes,
    };
    files::write_json(&stored, out)
}

pub fn schema() -> Schema {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.into_root_schema_for::<Analysis<'_>>()
}

/// The parts of a result that are read back.
#[derive(Deserialize)]
#[serde(from = "RawAnalysis")]
pub struct EarlierAnalysis {
    verdict: Tag<Verdict>,
    reports: model::Counts,
    runs: u64,
    ranks: Vec<model::Rank>,
    coverage: model::Coverage,
    problems: Vec<EarlierProblem>,
    pub findings: Vec<EarlierFinding>,
    notes: Vec<Text>,
}

#[derive(Deserialize)]
struct RawAnalysis {
    #[serde(rename = "schema_version")]
    _version: FormatVersion,
    verdict: Tag<Verdict>,
    reports: Counts,
    runs: u64,
    #[serde(default)]
    ranks: Vec<Rank>,
    tools: Option<Vec<Open<Tag<Tool>>>>,
    #[serde(default)]
    checked_leaks: bool,
    problems: Vec<EarlierProblem>,
    findings: Vec<EarlierFinding>,
    #[serde(default)]
    notes: Vec<Text>,
}

/// 0.1.0 stored the sanitizer's notices as findings. As problems, no baseline accepts them.
impl From<RawAnalysis> for EarlierAnalysis {
    fn from(raw: RawAnalysis) -> Self {
        let RawAnalysis { verdict, runs, mut problems, mut findings, notes, .. } = raw;
        let mut reports: model::Counts = raw.reports.load();
        findings.retain(|EarlierFinding { group, .. }| {
            let model::Kind::Unknown { headline } = &group.observed.kind else { return true };
            let Some(notice) = model::Notice::of(headline.as_bytes()) else { return true };
            reports.parsed = reports
                .parsed
                .saturating_sub(group.reports)
                .saturating_sub(group.follow_on_reports);
            problems.push(EarlierProblem {
                input: group.seen_in.inputs.first().cloned().unwrap_or_default(),
                kind: Open::Known(Tag(notice.kind)),
                detail: Some(headline.clone()),
            });
            false
        });
        let tools = match raw.tools {
            Some(tools) => tools.into_iter().filter_map(|tool| Some(tool.known()?.0)).collect(),
            None => Tool::CHECKS.into(),
        };
        let coverage = model::Coverage { tools, leaks: raw.checked_leaks };
        Self {
            verdict,
            reports,
            runs,
            ranks: raw.ranks.load(),
            coverage,
            problems,
            findings,
            notes,
        }
    }
}

#[derive(Deserialize)]
struct EarlierProblem {
    input: Text,
    kind: Open<Tag<ProblemKind>>,
    detail: Option<Text>,
}

#[derive(Deserialize)]
#[serde(from = "RawFinding")]
pub struct EarlierFinding {
    pub group: Group,
    pub summary: Text,
    pub location: Option<model::Place>,
    /// False for a kind of report that a later release added.
    pub is_understood: bool,
    /// The findings that were joined into this one.
    pub parts: Vec<Self>,
}

#[derive(Deserialize)]
struct RawFinding {
    id: FindingId,
    summary: Text,
    reports: u64,
    follow_on_reports: u64,
    location: Option<Place>,
    seen_in: SeenIn,
    observed: Box<RawValue>,
    #[serde(default)]
    parts: Vec<EarlierFinding>,
}

/// What cannot be read becomes an unknown report: it fails a merge, and accepts nothing else in a
/// baseline.
impl From<RawFinding> for EarlierFinding {
    fn from(raw: RawFinding) -> Self {
        let location: Option<model::Place> = raw.location.load();
        let observed = serde_json::from_str::<Observed>(raw.observed.get()).ok();
        let is_understood = observed.is_some();
        let unknown = || {
            let frame = location.clone().map(|model::Place { function, file, line, .. }| {
                model::Frame { function, file, line, ..Default::default() }
            });
            let kind = model::Kind::Unknown { headline: raw.summary.clone() };
            Group::unreported(kind, frame, raw.summary.as_bytes(), &Text::default()).observed
        };
        let mut group = Group {
            id: raw.id.0,
            reports: raw.reports,
            follow_on_reports: raw.follow_on_reports,
            seen_in: raw.seen_in.load(),
            observed: observed.load().unwrap_or_else(unknown),
        };
        if is_understood {
            read_again(&mut group);
        }
        Self { group, summary: raw.summary, location, is_understood, parts: raw.parts }
    }
}

impl EarlierFinding {
    /// Its parts, or itself where nothing was joined.
    pub fn unjoined(&self) -> &[Self] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }
}

/// A report that its release could not name gets the kind and the id that its log has today.
fn read_again(Group { id, observed, .. }: &mut Group) {
    if !observed.kind.is_named()
        && let Some(kind) = parse::kind_of(&observed.lines)
        && kind.is_named()
    {
        *id =
            model::FindingId(model::family(&kind, &observed.stacks, observed.stacks.fingerprint()));
        observed.kind = kind;
    }
}

impl EarlierAnalysis {
    pub fn into_digest(self, input: &Text) -> Digest {
        let is_explained = match self.verdict.0 {
            Verdict::Clean => true,
            Verdict::Findings => {
                !self.findings.is_empty()
                    || self.reports.not_printed > 0
                    || (self.reports.parsed == 0 && !self.problems.is_empty())
            }
            Verdict::Inconclusive => !self.problems.is_empty(),
        };
        let mut digest = if is_explained {
            Digest::default()
        } else {
            let detail = format!("why its verdict is {}", self.verdict.0).into();
            Digest::with_problem(input, ProblemKind::LaterRelease, Some(detail))
        };
        (digest.counts, digest.runs) = (self.reports, self.runs);
        (digest.ranks, digest.coverage) = (self.ranks, self.coverage);
        // Baselines and ignores are applied afresh, so what was said of them is left out.
        digest.notes.extend(self.notes.into_iter().filter(|note| !note.starts_with(UNUSED_IGNORE)));
        for EarlierProblem { input, kind, detail } in self.problems {
            let (kind, detail) = match kind {
                Open::Known(Tag(ProblemKind::AcceptedFault)) => continue,
                // Another input may have that rank.
                Open::Known(Tag(ProblemKind::MissingRank)) if !digest.ranks.is_empty() => continue,
                Open::Known(kind) => (kind.0, detail),
                Open::Later(kind) => (ProblemKind::LaterRelease, Some(kind.to_string().into())),
            };
            digest.problems.insert(model::Problem { input, kind, detail });
        }
        for finding in self.findings {
            if finding.parts.is_empty() {
                digest.insert(finding.group);
            }
            for part in finding.parts {
                digest.insert(part.group);
            }
        }
        digest
    }
}
