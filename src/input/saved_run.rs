//! The directory that `sanalyze run` writes. A run is always analyzed from one, saved or not.

use std::fs::File;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::formats::dump;
use super::formats::log::read_log;
use super::part::{Form, Part};
use super::suite;
use crate::error::Error;
use crate::model::{
    Batch, Digest, Ending, Owners, Pass, ProblemKind, Rank, Recording, Text, Tool, base_name,
};
use crate::stored;

/// The run's own files. Anything else in its directory is an input like any other.
pub(super) fn files(directory: &Path) -> Vec<PathBuf> {
    let mut names = [stored::run::MANIFEST, stored::run::DEVICE, stored::run::REFUSED]
        .map(String::from)
        .to_vec();
    // Reading the run reports a broken manifest.
    for pass in stored::run::read_manifest(directory).map_or_default(|manifest| manifest.passes) {
        names.extend([
            stored::run::log_name(pass.tool),
            stored::run::journal_name(pass.tool),
            stored::run::launches_name(pass.tool),
            stored::run::tests_name(pass.tool),
        ]);
    }
    names.iter().map(|name| directory.join(name)).chain(dumps(directory)).collect()
}

pub(super) fn parts(
    directory: &Path,
    name: &Text,
    owners: &dyn Owners,
) -> Result<Vec<Part>, Error> {
    let part = |batch| Part::new(name, Form::Text, batch);
    let mut parts: Vec<_> = read(directory, name, owners)?.into_iter().map(part).collect();
    if directory.join(stored::run::REFUSED).exists() {
        let detail = format!("a later one did not run, and left the file {}", stored::run::REFUSED);
        parts.push(Part::problem(name, ProblemKind::MixedJobs, Some(detail.into())));
    }
    Ok(parts)
}

/// One batch for each pass. `directory_name` tells the ranks of one job apart; a lone run is named
/// by its program.
pub fn read(
    directory: &Path,
    directory_name: &str,
    owners: &dyn Owners,
) -> Result<Vec<Batch>, Error> {
    let manifest = stored::run::read_manifest(directory)?;
    let device_file = directory.join(stored::run::DEVICE);
    let device = device_file
        .exists()
        .then(|| stored::device::read(&device_file))
        .transpose()?
        .unwrap_or_default();
    let named_rank = base_name(directory_name).strip_prefix("rank-");
    let rank = named_rank.map_or_default(|rank| format!(", rank {rank}"));

    let mut about_the_run = Digest::default();
    about_the_run.notes.extend(manifest.notes);
    about_the_run.sources = manifest.sources;
    // 0.1.0 recorded the rank only in the directory's name.
    let by_name = || Some(Rank { index: named_rank?.parse().ok()?, of: None, job: None });
    about_the_run.ranks.extend(manifest.rank.or_else(by_name));
    for pass in manifest.unknown_passes {
        about_the_run.merge(Digest::with_problem(
            &manifest.program,
            ProblemKind::LaterRelease,
            Some(pass),
        ));
    }
    if manifest.passes.iter().any(|pass| pass.tool.checks_memory()) {
        for why in manifest.stuck_pools {
            about_the_run.merge(Digest::with_problem(
                &manifest.program,
                ProblemKind::StuckPool,
                Some(why),
            ));
        }
    }
    let name_of = |pass: &Pass| Text::from(format!("{} ({}{rank})", manifest.program, pass.tool));
    let mut batches = vec![about_the_run.into()];
    for pass in &manifest.passes {
        let name = name_of(pass);
        let recording = Recording {
            journal: directory.join(stored::run::journal_name(pass.tool)),
            device: device.clone(),
            toolchain: manifest.toolchain.clone(),
            calls: manifest.calls.clone(),
            pools_off: if pass.tool.checks_memory() {
                manifest.pools_off.clone()
            } else {
                Default::default()
            },
            launches: stored::run::read_launches(directory, pass.tool)?,
        };
        batches.push(Batch {
            recording: Some(recording),
            ..read_pass(directory, pass, &name, owners)?
        });
    }
    let faulty = suite::faulty_tests(&batches);
    for (pass, batch) in manifest.passes.iter().zip(&mut batches[1..]) {
        let outcome = stored::run::read_tests(directory, pass.tool)?;
        suite::apply(&outcome, &faulty, &name_of(pass), &mut batch.digest);
    }
    Ok(batches)
}

fn read_pass(
    directory: &Path,
    pass: &Pass,
    name: &Text,
    owners: &dyn Owners,
) -> Result<Batch, Error> {
    let mut batch = Batch::default();
    if pass.ending != Ending::NotRun {
        let log = directory.join(stored::run::log_name(pass.tool));
        batch = read_log(File::open(&log).map_err(|error| Error::read(&log, error))?, name, owners);
    }
    if pass.tool == Tool::None && pass.ending != Ending::NotRun {
        add_dumps(directory, name, owners, &mut batch.digest);
    }
    let digest = &mut batch.digest;
    digest.coverage.tools = [pass.tool.of_sanitizer()].into();
    if let Some((kind, detail)) = pass.ending.problem() {
        // The ending explains what the log only shows the effects of.
        let was_stopped = matches!(kind, ProblemKind::TimedOut | ProblemKind::Interrupted);
        digest.problems.retain(|problem| problem.kind != kind && !was_stopped);
        if !digest.problems.iter().any(|problem| problem.kind == ProblemKind::Crashed) {
            digest.merge(Digest::with_problem(name, kind, detail.map(Text::from)));
        }
    }

    Ok(batch)
}

fn dumps(directory: &Path) -> impl Iterator<Item = PathBuf> {
    (0..)
        .map(|index| directory.join(stored::run::dump_name(index)))
        .take_while(|path| path.exists())
}

/// With no sanitizer, the log has only the errors that the program met, and a dump says more of each.
fn add_dumps(directory: &Path, name: &Text, owners: &dyn Owners, log: &mut Digest) {
    log.problems.retain(|problem| problem.kind != ProblemKind::NoOutput);
    let mut dumped = Digest::default();
    dumps(directory).for_each(|path| dumped.merge(dump::read(&path, name, owners).digest));
    let assertion =
        log.groups.values().filter_map(|group| group.observed.assertion.clone()).exactly_one().ok();
    // The driver never finishes the dump of a failed assertion, whose text stands in for it.
    if assertion.is_some() {
        dumped.problems.retain(|problem| problem.kind != ProblemKind::DamagedDump);
    }
    let mut has_assertion = false;
    for group in dumped.groups.values_mut().filter(|group| group.observed.kind.is_assertion()) {
        group.observed.assertion.clone_from(&assertion);
        has_assertion = true;
    }
    if !dumped.groups.is_empty() {
        log.drop_crashes(|crash| has_assertion || !crash.observed.kind.is_assertion());
    }
    log.merge(dumped);
    log.runs = 1;
}
