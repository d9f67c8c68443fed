//! JUnit XML: a case for each finding, and one for the run as a whole.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::prose;
use crate::model::{Analysis, Verdict, clip};

/// GitLab reads files of up to 30 MB, and escaping can make a text five times as long.
const TEXT_BYTES: usize = 5 << 20;

struct Case {
    name: String,
    class: String,
    file: Option<(String, String)>,
    /// `failure` or `skipped`, with its message and body.
    outcome: Option<(&'static str, String, String)>,
}

pub fn write(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let cases = cases(analysis);
    let tally = |element| {
        cases
            .iter()
            .filter(|case| case.outcome.as_ref().is_some_and(|outcome| outcome.0 == element))
            .count()
            .to_string()
    };
    let (tests, failures, skipped) = (cases.len().to_string(), tally("failure"), tally("skipped"));
    let totals = [
        ("name", "sanalyze"),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", "0"),
        ("skipped", &skipped),
    ];

    let mut xml = Writer::new_with_indent(&mut *out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        xml.create_element("testsuite")
            .with_attributes(totals)
            .write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(case, xml)))?;
        Ok(())
    })?;
    writeln!(out)
}

fn cases(analysis: &Analysis) -> Vec<Case> {
    let obstacles = prose::obstacles(analysis, 100);
    let is_incomplete = !obstacles.is_empty() && analysis.verdict != Verdict::Clean;
    let about_the_run = |name: &str, outcome| Case {
        name: name.to_owned(),
        class: "sanalyze".to_owned(),
        file: None,
        outcome,
    };
    let mut cases = vec![about_the_run(
        "the run is complete",
        is_incomplete
            .then(|| ("failure", prose::INCOMPLETE_TITLE.to_owned(), obstacles.join("\n"))),
    )];
    let mut bytes = 0;
    for (shown, finding) in analysis.findings.iter().enumerate() {
        let element = if finding.fails { "failure" } else { "skipped" };
        if bytes > TEXT_BYTES {
            let words = prose::left_out(analysis.findings.len() - shown);
            cases.push(about_the_run("findings left out", Some((element, words.clone(), words))));
            break;
        }
        let place = finding
            .location
            .as_ref()
            .map_or_default(|place| format!(" in {}", clip(&place.to_string(), 200)));
        let reason = finding
            .ignore_reason
            .as_ref()
            .map_or_default(|reason| format!(" ({})", clip(reason, 200)));
        let message = if finding.fails {
            finding.summary.to_string()
        } else {
            format!("{} {}{reason}: {}", finding.status, finding.severity, finding.summary)
        };
        let body = prose::plain(finding, 8000);
        bytes += place.len() + message.len() + body.len();
        cases.push(Case {
            // GitLab drops cases with equal names.
            name: format!("{}{place} [{}]", finding.cause, finding.id),
            class: format!("sanalyze.{}", finding.cause),
            file: prose::in_repository(finding)
                .map(|(path, line)| (path.to_owned(), line.to_string())),
            outcome: Some((element, message, body)),
        });
    }
    cases
}

fn write_case(case: &Case, xml: &mut Writer<impl Write>) -> io::Result<()> {
    let file = case.file.iter().flat_map(|(path, line)| [("file", path.as_str()), ("line", line)]);
    let element = xml
        .create_element("testcase")
        .with_attributes([("name", &*case.name), ("classname", &case.class)])
        .with_attributes(file);
    match &case.outcome {
        None => element.write_empty(),
        Some((outcome, message, body)) => element.write_inner_content(|xml| {
            xml.create_element(*outcome)
                .with_attribute(("message", message.as_str()))
                .write_text_content(BytesText::new(body))
                .map(drop)
        }),
    }
    .map(drop)
}
