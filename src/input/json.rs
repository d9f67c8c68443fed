//! sanalyze's own reports as input. Each finding carries its group, so they merge as logs do.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bstr::ByteSlice;
use serde::Deserialize;

use crate::error::Error;
use crate::group::{Counts, Digest, Group};
use crate::problem::Problem;
use crate::stored::FormatVersion;
use crate::text::Text;

pub const HEAD_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Stored {
    #[serde(rename = "schema_version")]
    _version: FormatVersion,
    reports: Counts,
    runs: u64,
    problems: BTreeSet<Problem>,
    findings: Vec<Group>,
}

/// The start of a JSON object, or nothing: a live log must not wait for more than it has.
pub fn head(text: &mut impl BufRead) -> (Vec<u8>, Option<io::Error>) {
    let mut head = Vec::new();
    let outcome = match text.fill_buf() {
        Ok(start) if start.trim_ascii_start().starts_with(b"{") => {
            text.take(HEAD_BYTES as u64).read_to_end(&mut head).map(drop)
        }
        other => other.map(drop),
    };
    (head, outcome.err())
}

/// A tool that sorts keys puts `findings` first.
pub fn is_report(head: &[u8]) -> bool {
    let has = |keys: [&str; 2]| keys.iter().all(|key| head.contains_str(format!("\"{key}\"")));
    match head.split_str("\"").nth(1) {
        Some(b"schema_version") => {
            has(["verdict", "reports"]) || head.len() < 100 && !head.contains(&b'}')
        }
        Some(b"findings") => has(["alternatives", "cause"]) || has(["not_printed", "verdict"]),
        _ => false,
    }
}

/// Reads one report, or several that were joined with `cat`.
pub fn read(text: impl Read, name: &Text) -> Result<Digest, Error> {
    let mut digest = Digest::default();
    for stored in serde_json::Deserializer::from_reader(BufReader::new(text)).into_iter::<Stored>()
    {
        let stored = stored.map_err(|error| {
            Error::invalid(
                Path::new(&**name),
                "a whole sanalyze report",
                error,
                "write it again with --format json, or pass the log itself",
            )
        })?;
        let mut part = Digest::default();
        (part.counts, part.runs, part.problems) = (stored.reports, stored.runs, stored.problems);
        for group in stored.findings {
            part.insert(group);
        }
        digest.merge(part);
    }
    Ok(digest)
}
