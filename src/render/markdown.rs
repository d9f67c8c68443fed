//! Markdown for a pull request comment or a step summary.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::prose::{self, Field};
use crate::model::{Analysis, Finding, Standing, Verdict, clip};

/// A comment may have 65,536 characters.
const BYTES: usize = 60_000;
const ROWS: usize = 50;

pub fn write(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let outcome = if analysis.verdict == Verdict::Clean { "passed" } else { "failed" };
    let mut head = format!("## sanalyze: {outcome}\n\n**{}**\n", prose::verdict(analysis));
    for obstacle in prose::obstacles(analysis, 5) {
        head += &format!("\n> **Incomplete:** {}\n", escape(&obstacle));
    }
    for note in analysis.notes.iter().take(5) {
        head += &format!("\nNote: {}\n", escape(&clip(note, 300)));
    }
    let mut table = String::from(
        "\n| # | Severity | Cause | Memory | Where | Reports |\n|---|---|---|---|---|---|\n",
    );
    let mut details = String::new();
    let mut shown = 0;
    for (number, finding) in (1..=ROWS).zip(&analysis.findings) {
        let (row, detail) = (
            row(number, finding),
            if finding.status == Standing::New { detail(number, finding) } else { String::new() },
        );
        if head.len() + table.len() + details.len() + row.len() + detail.len() > BYTES - 100 {
            break;
        }
        (table, details, shown) = (table + &row, details + &detail, number);
    }
    write!(out, "{head}{}{details}", if shown > 0 { &table } else { "" })?;
    match analysis.findings.len() - shown {
        0 => Ok(()),
        rest => writeln!(out, "\n{}", prose::left_out(rest)),
    }
}

fn row(number: usize, finding: &Finding) -> String {
    let severity = match (finding.status, &finding.ignore_reason) {
        (_, Some(reason)) => format!("ignored: {}", escape(&clip(reason, 200))),
        (Standing::New, _) => finding.severity.to_string(),
        (known, _) => known.to_string(),
    };
    let place = finding.main_place().map_or_default(|place| escape(&clip(&place.to_string(), 300)));
    format!(
        "| {number} | {severity} | {} | {} | {place} | {} |\n",
        finding.cause,
        finding.memory.kind,
        prose::reports(finding)
    )
}

fn detail(number: usize, finding: &Finding) -> String {
    let mut text = format!("\n### {number}. {}\n\n", escape(&finding.summary));
    for (role, place) in prose::places(finding) {
        let _ =
            writeln!(text, "- **{}:** {}", escape(&role), escape(&clip(&place.to_string(), 300)));
    }
    for field in prose::fields(finding) {
        let _ = match field {
            Field::Words(label, words) => {
                writeln!(text, "- **{label}:** {}", escape(&clip(&words, 600)))
            }
            Field::Code { language, code } => {
                let fence = fence_around(&code);
                writeln!(text, "  {fence}{language}\n  {}\n  {fence}", code.replace('\n', "\n  "))
            }
        };
    }
    text
}

/// Longer than any run of backticks in `code`, which so cannot close it.
fn fence_around(code: &str) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// Escapes markup, and parts what GitHub would turn into a mention, a reference or a link.
fn escape(text: &str) -> String {
    const JOINER: &str = "&#8288;";
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.extend(["@", JOINER]),
            '#' => escaped.extend(["\\#", JOINER]),
            '/' if escaped.ends_with(':') => escaped.extend([JOINER, "/"]),
            '.' if escaped.ends_with("www") => escaped.extend([JOINER, "."]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
