use std::io::{Read, sink};

use sanalyze::analysis::{Settings, analyze};
use sanalyze::input::read_log;
use sanalyze::render::{Format, Screen, render};
use sanalyze::text::Text;

/// The whole pipeline, since rules do arithmetic on whatever the parsers let through.
pub fn check(log: impl Read) {
    let analysis = analyze(read_log(log, &Text::new("fuzz")), &Settings::default());
    let placed: u64 =
        analysis.findings.iter().map(|finding| finding.reports + finding.follow_on_reports).sum();
    assert_eq!(placed, analysis.reports.parsed);
    for format in [Format::Table, Format::Markdown] {
        render(format, &analysis, Screen::FILE, &mut sink()).expect("a sink takes everything");
    }
}
