//! The words that every format for people shares.

use itertools::Itertools;

use super::{diff, launch};
use crate::model::{
    Analysis, Applicability, Cause, Finding, MemoryKind, Place, Problem, ProblemKind, Standing,
    Step, Text, Verdict, base_name, clip, count, list_names,
};

/// The name under which an incomplete run appears in formats that only have findings.
pub const INCOMPLETE: &str = "incomplete-run";
pub const INCOMPLETE_TITLE: &str = "The run is incomplete, so it cannot be called clean.";

pub const DIFF: &str = "diff";

pub enum Field {
    Words(&'static str, String),
    Code { language: &'static str, code: String },
}

/// One sentence on the whole analysis.
pub fn verdict(analysis: &Analysis) -> String {
    let tally = |wanted: Standing| {
        analysis.findings.iter().filter(|finding| finding.status == wanted).count() as u64
    };
    let standings = [(tally(Standing::Known), "known"), (tally(Standing::Ignored), "ignored")];
    let accepted = standings
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .join(", ");
    let mut totals = count(analysis.findings.len() as u64, "finding");
    if !accepted.is_empty() {
        totals += &format!(" ({} new, {accepted})", tally(Standing::New));
    }
    if analysis.reports.parsed > 0 {
        totals += &format!(" from {}", count(analysis.reports.parsed, "report"));
    }
    if analysis.reports.not_printed > 0 {
        totals += &format!("; {} not printed", analysis.reports.not_printed);
    }
    if !analysis.fixed.is_empty() {
        totals += &format!("; {} fixed", analysis.fixed.len());
    }
    let is_empty = analysis.findings.is_empty()
        && analysis.fixed.is_empty()
        && analysis.reports.not_printed == 0;
    match analysis.verdict {
        Verdict::Findings => format!("Failed: {totals}."),
        Verdict::Inconclusive if is_empty => {
            "Inconclusive: no findings, but the check is incomplete.".to_owned()
        }
        Verdict::Inconclusive => format!("Inconclusive: {totals}, but the check is incomplete."),
        Verdict::Clean if !is_empty => format!("Passed: {totals}. Nothing fails the run."),
        Verdict::Clean if analysis.runs > 0 => {
            format!("Clean: {} finished with no reports.", count(analysis.runs, "run"))
        }
        Verdict::Clean => "Clean: no reports.".to_owned(),
    }
}

/// "1 (+5 follow-on)".
pub fn reports(finding: &Finding) -> String {
    match finding.follow_on_reports {
        0 => finding.reports.to_string(),
        more => format!("{} (+{more} follow-on)", finding.reports),
    }
}

/// The lines of code that take part, each with its role.
pub fn places(finding: &Finding) -> Vec<(String, &Place)> {
    let here = if finding.blame.is_some() { "faults here" } else { "here" };
    let here = finding.location_role.as_deref().unwrap_or(here).to_owned();
    let is_blamed = (finding.blame.as_ref().zip(finding.memory.allocation_site.as_ref()))
        .is_some_and(|(blame, site)| (&blame.path, blame.line) == (&site.path, site.line));
    let allocated = match (finding.memory.kind, finding.memory.allocation) {
        (MemoryKind::Unknown, _) => "allocated here".to_owned(),
        // Two whole labels on one line do not fit a narrow terminal.
        (kind, Some(extent)) if is_blamed => format!("{kind}, {}", count(extent.size, "byte")),
        (kind, None) => format!("allocated here: {kind}"),
        (kind, Some(extent)) => format!("allocated here: {kind}, {}", count(extent.size, "byte")),
    };
    let roles = [
        (allocated, &finding.memory.allocation_site),
        ("launched here".to_owned(), &finding.launch_site),
    ];
    let (same, others): (Vec<_>, Vec<_>) = roles
        .into_iter()
        .filter_map(|(role, place)| Some((role, place.as_ref()?)))
        .partition(|(_, place)| finding.location.as_ref() == Some(place));
    let location = finding
        .location
        .as_ref()
        .map(|place| (same.into_iter().next().map_or(here, |(role, _)| role), place));
    let related = finding.related.iter().map(|related| (related.role.clone(), &related.place));
    let adds_barrier = finding.cause == Cause::SharedRace && finding.fix.is_some();
    let change = if adds_barrier { "add after this" } else { "change this" };
    let blame = finding.blame.iter().map(|place| (change.to_owned(), &**place));
    blame.chain(location).chain(related).chain(others).collect()
}

/// Everything about a finding but its summary and its places.
pub fn fields(finding: &Finding) -> Vec<Field> {
    let mut fields = vec![Field::Words(
        "cause",
        format!("{} ({}), id {}", finding.cause, finding.confidence, finding.id),
    )];
    let mut add = |label, words: &[String]| {
        fields.extend(words.iter().map(|words| Field::Words(label, words.clone())))
    };
    add(
        "memory",
        &finding
            .memory
            .evidence
            .iter()
            .map(|evidence| format!("{}: {evidence}", finding.memory.kind))
            .collect_vec(),
    );
    if let Some(account) = &finding.launch {
        add("launch", &[launch::sizes(account)]);
        add("given", &launch::arguments(account));
    }
    add("chain", &chain(finding));
    add("evidence", &finding.evidence.iter().map(Text::to_string).collect_vec());
    add("reached", &callers(finding));
    add("seen in", seen_in(finding).as_slice());
    add(
        "unless",
        finding
            .doubt
            .as_ref()
            .map(|doubt| format!("it is {}. To settle it: {}", doubt.could_be, doubt.settle))
            .as_slice(),
    );
    fields.extend(remedy(finding));
    if let Some(code) = finding.gate.cmake.clone() {
        fields.extend([
            Field::Words("in CMake", String::new()),
            Field::Code { language: "cmake", code },
        ]);
    }
    fields.extend(finding.alternatives.iter().map(|words| Field::Words("or", words.clone())));
    fields.extend(finding.notes.iter().map(|words| Field::Words("note", words.clone())));
    if let Some(command) = &finding.seen_in.rerun {
        fields.extend([
            Field::Words("rerun", "This checks one of its tests alone:".to_owned()),
            Field::Code { language: "sh", code: command.to_string() },
        ]);
    }
    fields
}

/// The fix as a diff, or else the gate.
fn remedy(finding: &Finding) -> Vec<Field> {
    if let Some(fix) = &finding.fix {
        let how = match fix.applicability {
            Applicability::Checked => "It was checked against the run, and --fix applies it.",
            Applicability::Review => {
                "It could not be checked against the run. Review it; --fix=review applies it."
            }
        };
        return vec![
            Field::Words("fix", fix.summary.clone()),
            Field::Code { language: DIFF, code: diff::excerpt(fix) },
            Field::Words("patch", how.to_owned()),
        ];
    }
    let mut fields = vec![Field::Words("gate", finding.gate.summary.clone())];
    if let (Some(language), Some(code)) = (finding.gate.language, finding.gate.code.clone()) {
        fields.push(Field::Code { language: language.syntax(), code });
    }
    fields
}

fn chain(finding: &Finding) -> Vec<String> {
    let describe = |(depth, Step { place, library }): (usize, &Step)| {
        let library = library.as_ref().map_or_default(|library| format!(" ({library})"));
        format!("{}{}{library}", if depth == 0 { "" } else { "← " }, clip(&place.to_string(), 200))
    };
    finding.chain.iter().enumerate().map(describe).collect()
}

/// New ones come first.
fn callers(finding: &Finding) -> Vec<String> {
    const SHOWN: usize = 8;
    let callers = finding.callers.iter().sorted_by_key(|caller| !caller.is_new).take(SHOWN);
    let lines = callers.map(|caller| {
        format!("{}{}", caller.description, if caller.is_new { " (new)" } else { "" })
    });
    let rest = (finding.callers.len() > SHOWN)
        .then(|| format!("and {} more", finding.callers.len() - SHOWN));
    lines.chain(rest).collect()
}

fn seen_in(finding: &Finding) -> Option<String> {
    let seen = &finding.seen_in;
    let inputs = list_names(seen.inputs.iter()).filter(|inputs| inputs != "standard input");
    let lists = [
        list_names(seen.tests.iter()).map(|tests| format!("test {tests}")),
        list_names(seen.streams.iter()).map(|streams| format!("lines tagged {streams}")),
        inputs,
    ];
    Some(lists.into_iter().flatten().join("; ")).filter(|words| !words.is_empty())
}

/// A whole finding as plain text, within `bytes`. Every line starts with words of ours.
pub fn plain(finding: &Finding, bytes: usize) -> String {
    let places = places(finding)
        .into_iter()
        .map(|(role, place)| format!("{role}: {}", clip(&place.to_string(), 200)));
    let fields = fields(finding).into_iter().map(|field| match field {
        Field::Words(label, words) => format!("{label}: {}", clip(&words, 400)),
        Field::Code { code, .. } => code.lines().map(|line| format!("    {line}")).join("\n"),
    });
    let head = format!("{}: {}", finding.severity, finding.summary);
    clip(
        &[head, format!("reports: {}", reports(finding))]
            .into_iter()
            .chain(places)
            .chain(fields)
            .join("\n"),
        bytes,
    )
}

/// The file and line that a reviewer's tool can attach the finding to, if it is in the repository.
pub fn in_repository(finding: &Finding) -> Option<(&str, u32)> {
    places(finding)
        .into_iter()
        .find_map(|(_, place)| Some((&**place.path.as_ref()?, place.line?.max(1))))
}

/// For formats that need a file whatever happens: the best relative path there is.
pub fn anchor(finding: &Finding) -> (String, u32) {
    let logged = || {
        finding
            .location
            .as_ref()
            .and_then(|place| Some((&**place.file.as_ref()?, place.line?.max(1))))
    };
    let input = || finding.seen_in.inputs.first().map_or("sanalyze", |input| input);
    let (path, line) = in_repository(finding).or_else(logged).unwrap_or_else(|| (input(), 1));
    let is_foreign = path.starts_with('/') || path.contains([':', '\\']) || path.contains("../");
    let path = if is_foreign { base_name(path) } else { path.trim_start_matches("./") };
    (if path.is_empty() { "sanalyze" } else { path }.to_owned(), line)
}

pub fn left_out(findings: usize) -> String {
    format!("{} left out here; --format json has them all.", count(findings as u64, "more finding"))
}

/// What fails the run and is not a finding: the first `limit`, and a count of the rest.
pub fn obstacles(analysis: &Analysis, limit: usize) -> Vec<String> {
    let hidden = (analysis.reports.not_printed > 0).then(|| {
        let errors = count(analysis.reports.not_printed, "more error");
        format!(
            "the sanitizer counted {errors} than the log shows, and other bugs may be among them. \
             Run it with --print-limit 0, and pass the whole log."
        )
    });
    // It matters only once the finding is accepted.
    let is_said = |problem: &&Problem| {
        problem.kind == ProblemKind::FailedWithFinding && analysis.verdict == Verdict::Findings
    };
    let unsaid = analysis.problems.iter().filter(|problem| !is_said(problem)).collect_vec();
    let problems = unsaid.iter().take(limit).map(|problem| clip(&problem.to_string(), 1000));
    let rest = unsaid.len().checked_sub(limit).filter(|&rest| rest > 0);
    hidden
        .into_iter()
        .chain(problems)
        .chain(rest.map(|rest| {
            format!("{rest} more such problems are left out here; --format json has them all.")
        }))
        .collect()
}
