//! A log: the sanitizer's text and XML, among whatever else was printed.

use std::io::Read;

use crate::files;
use crate::group::{Collector, Correcting, Crashes, FatalFaults};
use crate::input::part::{Form, Part};
use crate::model::{Batch, Digest, Owners, ProblemKind, Text};
use crate::parse::{self, Echo, Marks};

/// The marks tell a log from some other file that may quote one.
pub fn read(
    text: impl Read,
    name: &Text,
    owners: &dyn Owners,
    echo: Option<Echo<'_>>,
) -> (Vec<Part>, Marks) {
    let (mut from_text, mut from_xml) = (
        Correcting::new(Collector::new(name), owners),
        Correcting::new(Collector::new(name), owners),
    );
    let mut crashes = Crashes::new(name, owners);
    let mut marks =
        parse::parse(text, &mut from_text, &mut from_xml, &mut |event| crashes.accept(event), echo);
    let mut parts = Vec::new();
    for (collector, form) in [(from_text, Form::Text), (from_xml, Form::Xml)] {
        let (batch, fingerprints) = collector.sink.finish();
        let Digest { problems, counts, .. } = &batch.digest;
        // Damage may have hidden the marks, and a build log has none.
        if batch.compiler_warning.is_some()
            || problems.iter().any(|problem| problem.kind == ProblemKind::Damaged)
        {
            marks = Marks::Plain;
        }
        if !fingerprints.is_empty()
            || !batch.is_plain()
            || !problems.is_empty()
            || counts.not_printed > 0
        {
            parts.push(Part { fingerprints, ..Part::new(name, form, batch) });
        }
    }
    let (mut crashes, mut faults) = (crashes.finish(), FatalFaults::default());
    parts.iter().for_each(|part| faults.add(&part.batch.digest));
    faults.drop_effects(&mut crashes, name);
    if !crashes.groups.is_empty() || !crashes.problems.is_empty() {
        parts.push(Part::new(name, Form::Crash, crashes.into()));
    }
    (parts, marks)
}

/// A log is complete if it holds a run or a crash. The collector checks that each run has its summary.
pub fn lacks(parts: &[Part]) -> Option<ProblemKind> {
    let is_silent = |part: &Part| {
        !matches!(part.form, Form::StoredAnalysis | Form::Crash)
            && part.fingerprints.is_empty()
            && part.batch.digest.problems.is_empty()
    };
    parts.iter().all(is_silent).then_some(ProblemKind::NoOutput)
}

/// One plain log, as text or XML.
pub fn read_log(bytes: impl Read, name: &Text, owners: &dyn Owners) -> Batch {
    let (parts, _) = read(files::decode(bytes), name, owners, None);
    let mut whole =
        Batch::from(lacks(&parts).map_or_default(|kind| Digest::with_problem(name, kind, None)));
    for Part { batch, .. } in parts {
        whole.digest.merge(batch.digest);
        whole.compiler_warning = whole.compiler_warning.or(batch.compiler_warning);
    }
    whole
}
