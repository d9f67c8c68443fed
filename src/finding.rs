//! The result of an analysis. These types are the JSON report, and all that renderers see.

use std::collections::BTreeSet;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

pub use crate::diagnose::Cause;
use crate::evidence::MemoryKind;
use crate::evidence::attribute::Attribute;
use crate::group::{Counts, FindingId, Observed, SeenIn};
use crate::problem::Problem;
use crate::report::Extent;
use crate::stored::FormatVersion;
use crate::text::{Text, base_name};

/// A sanalyze report. Later releases may add fields, and values to any enum but `verdict`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Analysis {
    pub schema_version: FormatVersion,
    pub verdict: Verdict,
    pub reports: Counts,
    /// Runs that ended with a summary. XML has none.
    pub runs: u64,
    /// Why the result is incomplete. If there is any, the verdict is not `clean`.
    pub problems: BTreeSet<Problem>,
    /// The bug to fix first comes first.
    pub findings: Vec<Finding>,
    /// Findings of the baseline that are gone. Empty if the result is incomplete.
    pub fixed: Vec<Fixed>,
    /// Remarks that do not change the verdict.
    pub notes: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Clean,
    Findings,
    Inconclusive,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// Follows from what was reported and where, not from the diagnosis.
    pub id: FindingId,
    pub cause: Cause,
    pub pattern: Option<Pattern>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub status: Standing,
    /// Whether this finding fails the run.
    pub fails: bool,
    pub ignore_reason: Option<Text>,
    pub summary: String,
    pub reports: u64,
    pub follow_on_reports: u64,
    pub location: Option<Place>,
    pub launch_site: Option<Place>,
    /// Other lines that take part: the other side of a race, a free, a failed allocation.
    pub related: Vec<Related>,
    pub memory: Memory,
    pub elements: Option<Elements>,
    pub evidence: Vec<String>,
    /// Present unless the confidence is `confirmed`.
    pub doubt: Option<Doubt>,
    pub gate: Gate,
    /// Other ways to remove the finding.
    pub alternatives: Vec<String>,
    pub notes: Vec<String>,
    pub seen_in: SeenIn,
    /// For sanalyze's own use when it merges reports.
    pub observed: Observed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    Possible,
    Likely,
    /// The evidence leaves no other cause.
    Confirmed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    New,
    /// In the baseline.
    Known,
    /// Matched by `sanalyze.toml`.
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    OnePastEnd,
    TailOverrun,
    SizeInElements,
    BeforeStart,
    StraddlesEnd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub function: Text,
    /// As the log has it.
    pub file: Option<Text>,
    pub line: Option<u32>,
    /// Relative to the source root, if the file was found there.
    pub path: Option<Text>,
    /// The text of the line, likewise.
    pub source: Option<Text>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Related {
    pub role: String,
    pub place: Place,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Memory {
    pub kind: MemoryKind,
    pub evidence: Vec<String>,
    pub allocation: Option<Extent>,
    pub allocation_site: Option<Place>,
}

/// The touched range in a buffer of `count` elements of `size` bytes. Indices count from zero.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Elements {
    pub size: u64,
    pub count: u64,
    pub first: i64,
    pub last: i64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Doubt {
    pub could_be: String,
    pub settle: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gate {
    pub summary: String,
    pub attribute: Option<Attribute>,
    pub language: Option<Language>,
    pub code: Option<String>,
    /// The same gate for the build system.
    pub cmake: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// CUDA C++
    #[value(alias = "cpp", alias = "c++")]
    Cuda,
    /// CUDA C++ in a GoogleTest test
    #[value(alias = "googletest")]
    Gtest,
    /// CUDA C++ in a Catch2 test
    Catch2,
    /// Python with cuda.bindings
    Python,
    /// Python in a pytest test
    Pytest,
    Cupy,
    Numba,
    Triton,
    Julia,
    /// Rust with cudarc
    Rust,
    Fortran,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fixed {
    pub id: FindingId,
    pub summary: Text,
    pub location: Option<Place>,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Findings => 1,
            Self::Inconclusive => 3,
        }
    }
}

impl Language {
    /// The name that syntax highlighters know.
    pub fn syntax(self) -> &'static str {
        match self {
            Self::Cuda | Self::Gtest | Self::Catch2 => "cuda",
            Self::Python | Self::Pytest | Self::Cupy | Self::Numba | Self::Triton => "python",
            Self::Julia => "julia",
            Self::Rust => "rust",
            Self::Fortran => "fortran",
        }
    }
}

impl Place {
    /// `kernel.cu:12`.
    pub fn file_and_line(&self) -> Option<String> {
        Some(format!("{}:{}", base_name(self.file.as_ref()?), self.line?))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.file_and_line() {
            Some(line) if self.function.is_empty() => f.write_str(&line),
            Some(line) => write!(f, "{} {line}", self.function),
            None => self.function.fmt(f),
        }
    }
}
