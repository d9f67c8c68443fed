//! A saved run: the names of its files, and its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::mirror::{Load, Store, mirrored};
use super::recorded::Launch;
use super::values::{Call, Open, Tag, Toolchain};
use super::version::FormatVersion;
use crate::error::Error;
use crate::files;
use crate::model::{self, LaunchTag, StackId, Tagged, Text, Tool, clip};

pub const MANIFEST: &str = "sanalyze-run.json";
pub const DEVICE: &str = "device.json";
/// An empty file, left by a later job's rank that found this run in its place.
pub const REFUSED: &str = "refused-a-later-job";

pub fn log_name(tool: Tool) -> String {
    format!("{tool}.log")
}

/// Whether a saved run can have a file of this name.
pub fn is_own_name(path: &Path) -> bool {
    let of_tools = Tool::ALL.iter().flat_map(|&tool| [log_name(tool), journal_name(tool)]);
    of_tools.chain([MANIFEST, DEVICE].map(String::from)).any(|name| path.ends_with(name))
}

pub fn journal_name(tool: Tool) -> String {
    format!("{tool}.allocations")
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    schema_version: FormatVersion,
    program: Text,
    rank: Option<Rank>,
    sanitizer: Text,
    toolchain: Option<Open<Toolchain>>,
    passes: Vec<Open<Pass>>,
    #[serde(rename = "sites")]
    calls: BTreeMap<u64, Call>,
    #[serde(default)]
    pools_off: Option<BTreeSet<Text>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stuck_pools: Vec<Text>,
    #[serde(default)]
    sources: Vec<SourceHash>,
    notes: Vec<Text>,
}

mirrored! {
    struct SourceHash for model::SourceHash {
        file: Text,
        hash: Option<Text>,
    }
}

mirrored! {
    #[derive(schemars::JsonSchema)]
    struct Rank for model::Rank {
        index: u32,
        /// How many ranks the job has.
        of: Option<u32>,
        /// The launcher's name for the job.
        job: Option<Text>,
    }
}

#[derive(Serialize, Deserialize)]
struct Pass {
    tool: Tag<Tool>,
    #[serde(with = "Ending")]
    ending: model::Ending,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "model::Ending")]
enum Ending {
    #[serde(rename = "not-run")]
    NotRun,
    #[serde(rename = "exited")]
    Exited(i32),
    #[serde(rename = "signalled")]
    Signalled(i32),
    #[serde(rename = "timed-out")]
    TimedOut,
    #[serde(rename = "interrupted")]
    Interrupted,
}

pub fn write_manifest(model: &model::Manifest, out: &mut dyn Write) -> io::Result<()> {
    let pass = |pass: &model::Pass| Open::Known(Pass { tool: Tag(pass.tool), ending: pass.ending });
    let manifest = Manifest {
        schema_version: FormatVersion,
        program: model.program.clone(),
        rank: Store::store(&model.rank),
        sanitizer: model.sanitizer.clone(),
        toolchain: model.toolchain.as_ref().map(Store::store).map(Open::Known),
        passes: model.passes.iter().map(pass).collect(),
        calls: model.calls.iter().map(|(id, call)| (id.0, Store::store(call))).collect(),
        pools_off: Some(model.pools_off.clone()),
        stuck_pools: model.stuck_pools.clone(),
        sources: Store::store(&model.sources),
        notes: model.notes.clone(),
    };
    files::write_json(&manifest, out)
}

pub fn read_manifest(directory: &Path) -> Result<model::Manifest, Error> {
    let manifest: Manifest = files::read_json(
        &directory.join(MANIFEST),
        "a saved run's manifest",
        "save the run again with `sanalyze run --save`",
    )?;
    let (mut passes, mut unknown_passes) = (Vec::new(), Vec::new());
    for pass in manifest.passes {
        match pass {
            Open::Known(Pass { tool, ending }) => passes.push(model::Pass { tool: tool.0, ending }),
            Open::Later(pass) => unknown_passes.push(clip(&pass.to_string(), 200).into()),
        }
    }
    Ok(model::Manifest {
        program: manifest.program,
        rank: manifest.rank.load(),
        sanitizer: manifest.sanitizer,
        toolchain: manifest.toolchain.and_then(Open::known).load(),
        passes,
        calls: manifest.calls.into_iter().map(|(id, call)| (StackId(id), call.load())).collect(),
        pools_off: manifest.pools_off.unwrap_or_else(|| pools_off_in(&manifest.notes)),
        stuck_pools: manifest.stuck_pools,
        sources: manifest.sources.load(),
        notes: manifest.notes,
        unknown_passes,
    })
}

/// 0.1.0 said only in a note which variables it had set.
fn pools_off_in(notes: &[Text]) -> BTreeSet<Text> {
    [
        ("pytorch", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"),
        ("xla", "XLA_PYTHON_CLIENT_ALLOCATOR=platform"),
    ]
    .into_iter()
    .filter(|(_, setting)| notes.iter().any(|note| note.contains(setting)))
    .map(|(tag, _)| Text::new(tag))
    .collect()
}

pub fn launches_name(tool: Tool) -> String {
    format!("{tool}.launches")
}

pub fn write_launches(
    launches: &BTreeMap<LaunchTag, model::Launch>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let stored: BTreeMap<u32, Launch> =
        launches.iter().map(|(tag, launch)| (tag.0, Store::store(launch))).collect();
    files::write_json(&stored, out)
}

/// A pass with no fault in a kernel has no such file.
pub fn read_launches(
    directory: &Path,
    tool: Tool,
) -> Result<BTreeMap<LaunchTag, model::Launch>, Error> {
    let path = directory.join(launches_name(tool));
    if !path.exists() {
        return Ok(BTreeMap::new());
    }
    let stored: BTreeMap<u32, Launch> = files::read_json(
        &path,
        "a saved run's launches",
        "save the run again with `sanalyze run --save`",
    )?;
    Ok(stored.into_iter().map(|(tag, launch)| (LaunchTag(tag), launch.load())).collect())
}

mirrored! {
    struct SuiteOutcome for model::SuiteOutcome {
        reruns: BTreeMap<Text, Text>,
        failed: BTreeSet<Text>,
        not_run: BTreeSet<Text>,
    }
}

pub fn tests_name(tool: Tool) -> String {
    format!("{tool}.tests")
}

pub fn write_tests(outcome: &model::SuiteOutcome, out: &mut dyn Write) -> io::Result<()> {
    files::write_json(&SuiteOutcome::store(outcome), out)
}

/// Only a suite in which something went wrong has such a file.
pub fn read_tests(directory: &Path, tool: Tool) -> Result<model::SuiteOutcome, Error> {
    let path = directory.join(tests_name(tool));
    if !path.exists() {
        return Ok(model::SuiteOutcome::default());
    }
    files::read_json(&path, "a saved run's tests", "save the run again with `sanalyze run --save`")
        .map(SuiteOutcome::load)
}

/// The core dumps of a pass with no sanitizer are numbered from zero.
pub fn dump_name(index: usize) -> String {
    format!("none-{index}.core")
}
