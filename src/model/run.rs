//! What `sanalyze run` did: each pass of the sanitizer, and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use super::allocation::{Call, StackId};
use super::digest::SourceHash;
use super::problem::ProblemKind;
use super::rank::Rank;
use super::text::Text;
use super::tool::Tool;
use super::toolchain::Toolchain;

/// Arguments and the environment are left out, since they may hold secrets.
#[derive(Debug)]
pub struct Manifest {
    pub program: Text,
    pub rank: Option<Rank>,
    pub sanitizer: Text,
    pub toolchain: Option<Toolchain>,
    pub passes: Vec<Pass>,
    /// The lines of the recorded stacks that findings refer to.
    pub calls: BTreeMap<StackId, Call>,
    /// The tags of the libraries whose pools were switched off.
    pub pools_off: BTreeSet<Text>,
    /// For each pool that could not be switched off, the reason.
    pub stuck_pools: Vec<Text>,
    /// The source files that findings use.
    pub sources: BTreeSet<SourceHash>,
    pub notes: Vec<Text>,
    /// Passes of a later release, which this one cannot judge.
    pub unknown_passes: Vec<Text>,
}

#[derive(Debug)]
pub struct Pass {
    pub tool: Tool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// What stays in the manifest if sanalyze itself is killed.
    NotRun,
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
}

impl Ending {
    pub fn problem(self) -> Option<(ProblemKind, Option<String>)> {
        match self {
            Self::Exited(0) => None,
            Self::Exited(status) => {
                Some((ProblemKind::ProgramFailed, Some(format!("status {status}"))))
            }
            Self::Signalled(signal) => {
                Some((ProblemKind::Crashed, Some(format!("signal {signal}"))))
            }
            Self::TimedOut => Some((ProblemKind::TimedOut, None)),
            Self::Interrupted | Self::NotRun => Some((ProblemKind::Interrupted, None)),
        }
    }
}
