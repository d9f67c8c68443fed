//! The directory that `sanalyze run` writes. A run is always analyzed from one, saved or not.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::read_log;
use crate::error::Error;
use crate::evidence::allocations::{FindSite, Site, StackId};
use crate::evidence::device;
use crate::evidence::journal::Journal;
use crate::evidence::toolchain::Toolchain;
use crate::group::{Digest, Observed};
use crate::problem::ProblemKind;
use crate::report::{Access, Fault, Kind, Space};
use crate::stored::{self, FormatVersion};
use crate::text::Text;

pub const MANIFEST: &str = "sanalyze-run.json";
pub const DEVICE: &str = "device.json";

/// Arguments and the environment are left out, since they may hold secrets.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub schema_version: FormatVersion,
    pub program: Text,
    pub sanitizer: Text,
    pub toolchain: Option<Toolchain>,
    pub passes: Vec<Pass>,
    /// The lines of the recorded stacks that findings refer to.
    pub sites: BTreeMap<StackId, Site>,
    pub notes: Vec<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pass {
    pub tool: Tool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Tool {
    Memcheck,
    Racecheck,
    Initcheck,
    Synccheck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// What stays in the manifest if sanalyze itself is killed.
    NotRun,
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Interrupted,
}

impl Tool {
    pub fn log(self) -> String {
        format!("{self}.log")
    }

    pub fn journal(self) -> String {
        format!("{self}.allocations")
    }
}

impl Ending {
    fn problem(self) -> Option<(ProblemKind, Option<String>)> {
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

/// `directory_name` tells the ranks of one job apart; a lone run is named by its program.
pub fn read(directory: &Path, directory_name: &str) -> Result<Digest, Error> {
    let manifest: Manifest = stored::read(
        &directory.join(MANIFEST),
        "a saved run's manifest",
        "save the run again with `sanalyze run --save`",
    )?;
    read_with(directory, directory_name, &manifest, &mut |id| manifest.sites.get(&id).cloned())
}

pub fn read_with(
    directory: &Path,
    directory_name: &str,
    manifest: &Manifest,
    sites: FindSite<'_>,
) -> Result<Digest, Error> {
    let device_file = directory.join(DEVICE);
    let device =
        device_file.exists().then(|| device::load(&device_file)).transpose()?.unwrap_or_default();
    let rank = crate::text::base_name(directory_name)
        .strip_prefix("rank-")
        .map(|rank| format!(", rank {rank}"))
        .unwrap_or_default();
    let mut digest = Digest::default();
    digest.notes.extend(manifest.notes.iter().cloned());
    for pass in &manifest.passes {
        let name = format!("{} ({}{rank})", manifest.program, pass.tool).into();
        let mut part = read_pass(directory, pass, &name, sites)?;
        for observed in part.groups.values_mut().map(|group| &mut group.observed) {
            (observed.device, observed.toolchain) = (device.clone(), manifest.toolchain.clone());
        }
        digest.merge(part);
    }
    Ok(digest)
}

fn read_pass(
    directory: &Path,
    pass: &Pass,
    name: &Text,
    sites: FindSite<'_>,
) -> Result<Digest, Error> {
    let mut digest = Digest::default();
    if pass.ending != Ending::NotRun {
        let log = directory.join(pass.tool.log());
        digest = read_log(File::open(&log).map_err(|error| Error::read(&log, error))?, name);
    }
    if let Some((kind, detail)) = pass.ending.problem() {
        // The ending explains what the log only shows the effects of.
        let was_stopped = matches!(kind, ProblemKind::TimedOut | ProblemKind::Interrupted);
        digest.problems.retain(|problem| problem.kind != kind && !was_stopped);
        if !digest.problems.iter().any(|problem| problem.kind == ProblemKind::Crashed) {
            digest.merge(Digest::with_problem(name, kind, detail.map(Text::from)));
        }
    }
    if digest.groups.values().any(|group| is_global(&group.observed))
        && let Ok(file) = File::open(directory.join(pass.tool.journal()))
    {
        let journal = Journal::read(BufReader::new(file));
        for observed in digest
            .groups
            .values_mut()
            .map(|group| &mut group.observed)
            .filter(|observed| is_global(observed))
        {
            let is_stray =
                matches!(observed.kind, Kind::Access(Access { fault: Fault::OutOfBounds, .. }));
            for span in &mut observed.spans {
                let recorded = if is_stray {
                    journal.look_up_stray(span, sites)
                } else {
                    journal.look_up_valid(span, sites)
                };
                span.recorded = Some(Box::new(recorded));
            }
        }
    }
    Ok(digest)
}

fn is_global(observed: &Observed) -> bool {
    match observed.kind {
        Kind::Access(access) => access.space == Space::Global && !access.device_heap,
        Kind::Uninitialized { space, .. } | Kind::Unused { space, .. } => space == Space::Global,
        Kind::Leak { device_heap } => !device_heap,
        Kind::UninitializedCopy | Kind::StreamOrder { .. } => true,
        _ => false,
    }
}
