//! The triage table, then a diagnostic for each new finding.

mod diagnostic;
mod screen;
mod table;

pub use self::screen::Screen;

use std::io::{self, Write};

use anstream::adapter::strip_str;
use clap::builder::styling::AnsiColor;

use super::prose;
use crate::model::{Analysis, Standing, Verdict, command_guard};

const SHOWN: usize = 200;

pub fn write(analysis: &Analysis, screen: Screen, out: &mut dyn Write) -> io::Result<()> {
    let shown = &analysis.findings[..analysis.findings.len().min(SHOWN)];
    let mut sections = Vec::new();
    if !shown.is_empty() {
        sections.push(table::triage(shown, screen));
    }
    let numbered = (1..).zip(shown);
    sections.extend(
        numbered
            .clone()
            .filter(|(_, finding)| finding.status == Standing::New)
            .map(|(number, finding)| diagnostic::describe(number, finding, screen)),
    );

    let line = |lead: &str, color: AnsiColor, words: &str| {
        screen.paragraph(lead, color.on_default().bold(), words)
    };
    let mut closing = String::new();
    for (number, reason) in
        numbered.filter_map(|(number, finding)| Some((number, finding.ignore_reason.as_ref()?)))
    {
        closing += &line("ignored: ", AnsiColor::Cyan, &format!("{number}. {reason}"));
    }
    for fixed in analysis.fixed.iter().take(SHOWN) {
        let place = fixed.location.as_ref().map_or_default(|place| format!(" ({place})"));
        closing += &line("fixed: ", AnsiColor::Green, &format!("{}{place}", fixed.summary));
    }
    let left_out = (analysis.findings.len() > SHOWN)
        .then(|| prose::left_out(analysis.findings.len() - SHOWN).into());
    for note in analysis.notes.iter().chain(&left_out) {
        closing += &line("note: ", AnsiColor::Cyan, note);
    }
    for obstacle in prose::obstacles(analysis, 20) {
        closing += &line("incomplete: ", AnsiColor::Yellow, &obstacle);
    }
    let color = match analysis.verdict {
        Verdict::Clean => AnsiColor::Green,
        Verdict::Findings => AnsiColor::Red,
        Verdict::Inconclusive => AnsiColor::Yellow,
    };
    let verdict = prose::verdict(analysis);
    let (word, rest) = verdict.split_at(verdict.find(' ').map_or(0, |space| space + 1));
    sections.push(closing + &line(word, color, rest));

    // Wrapping can bring any part of a name to the start of a line.
    for line in sections.join("\n").lines() {
        let guard = command_guard(&strip_str(line).to_string());
        writeln!(out, "{guard}{}", line.trim_end())?;
    }
    Ok(())
}
