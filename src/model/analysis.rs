//! The result of reading all the inputs: the findings and the verdict.

use std::collections::BTreeSet;

use super::coverage::Coverage;
use super::digest::Counts;
use super::finding::Finding;
use super::id::FindingId;
use super::place::Place;
use super::problem::Problem;
use super::rank::Rank;
use super::tag::tagged;
use super::text::Text;

/// How the note starts for an ignore that matched nothing. Stored results have it too.
pub const UNUSED_IGNORE: &str = "The ignore at";

#[derive(Debug)]
pub struct Analysis {
    pub verdict: Verdict,
    pub reports: Counts,
    /// Runs that ended with a summary. XML has none.
    pub runs: u64,
    /// Of the runs that were part of a parallel job.
    pub ranks: Vec<Rank>,
    pub coverage: Coverage,
    /// Why the result is incomplete. If there is any, the verdict is not `clean`.
    pub problems: BTreeSet<Problem>,
    /// The bug to fix first comes first.
    pub findings: Vec<Finding>,
    /// Findings of the baseline that are gone. Empty if the result is incomplete.
    pub fixed: Vec<Fixed>,
    /// Remarks that do not change the verdict.
    pub notes: Vec<Text>,
}

tagged! {
    pub enum Verdict {
        Clean = "clean",
        Findings = "findings",
        Inconclusive = "inconclusive",
    }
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

#[derive(Debug)]
pub struct Fixed {
    pub id: FindingId,
    pub summary: Text,
    pub location: Option<Place>,
}
