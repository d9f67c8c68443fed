//! `sanalyze run`: runs the sanitizer and gathers the evidence into a saved run.

mod attempt;
mod directory;
mod dumps;
mod job;
mod journal;
mod launches;
mod library;
mod log;
mod notes;
mod pass;
mod pools;
mod process;
mod python;
pub mod rank;
mod sanitizer;
mod standard_input;
mod suites;
mod symbolizer;
mod transcript;
mod tree;
mod unsanitized;

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use self::directory::RunDirectory;
use self::library::Recorder;
use self::pass::Runner;
use self::pools::Pools;
use self::sanitizer::{Sanitizer, UserOptions};
use self::symbolizer::Symbolizer;
use crate::error::Error;
use crate::evidence::probe;
use crate::input::saved_run;
use crate::model::{Batch, Ending, Manifest, Pass, Recording, Text, Tool, base_name};
use crate::{enrich, stored};

pub use self::job::Job;
pub use self::process::Supervisor;

/// With `supervisor`, a signal ends the run in good order, so temporary files are removed.
pub fn run(job: &Job<'_>, supervisor: &Supervisor) -> Result<Vec<Batch>, Error> {
    let program = find_program(job.command)?;
    let options = UserOptions::new(job.sanitizer_arguments)?;
    let started = SystemTime::now();
    let needs_sanitizer = job.tools.iter().any(|tool| *tool != Tool::None);
    let sanitizer = needs_sanitizer.then(|| Sanitizer::find(job.sanitizer)).transpose()?;
    sanitizer.iter().try_for_each(|sanitizer| sanitizer.check(&options))?;
    let rank = rank::rank();
    let directory = RunDirectory::create(job.save, rank.as_ref())?;
    let recorder = Recorder::extract();

    let mut manifest = Manifest {
        program,
        rank,
        sanitizer: sanitizer.as_ref().map_or_default(|sanitizer| sanitizer.version.clone()),
        toolchain: job.toolchain.clone(),
        passes: job.tools.iter().map(|&tool| Pass { tool, ending: Ending::NotRun }).collect(),
        calls: Default::default(),
        unknown_passes: Vec::new(),
        pools_off: Default::default(),
        stuck_pools: Vec::new(),
        sources: Default::default(),
        notes: Vec::new(),
    };
    directory.write_manifest(&manifest)?;
    // Starting the driver takes a while, so that happens beside the run.
    let probing = std::thread::spawn(probe::probe);

    let mut runner = Runner {
        job,
        sanitizer,
        options,
        recorder,
        pools: Pools::new(job),
        directory: &directory,
        supervisor,
        symbolizer: Symbolizer::new(job.owners),
        suite: if needs_sanitizer {
            suites::Suite::of(job.command)
        } else {
            suites::Suite::Unknown
        },
    };
    let mut launches = Vec::new();
    for (index, &tool) in job.tools.iter().enumerate() {
        if tool == Tool::Streamcheck && runner.would_repeat_memcheck(&manifest.passes) {
            manifest.passes.remove(index);
            break;
        }
        let outcome = if tool == Tool::None {
            unsanitized::run(&mut runner, &manifest.program)?
        } else {
            runner.run(tool, &manifest.program)?
        };
        manifest.notes.extend(outcome.notes);
        manifest.passes[index].ending = outcome.ending;
        launches.push(outcome.launches);
        directory.write_manifest(&manifest)?;
        if outcome.ending == Ending::Interrupted {
            break;
        }
    }
    let mut symbolizer = runner.symbolizer;
    manifest.pools_off = runner.pools.off();
    manifest.stuck_pools = runner.pools.stuck(&symbolizer);
    manifest.notes.extend(runner.pools.notes(job.tools, &symbolizer));

    match probing.join() {
        Ok(Ok(machine)) => {
            directory.write(stored::run::DEVICE, |out| stored::device::write(&machine, out))?
        }
        Ok(Err(error)) => {
            manifest.notes.push(format!("The device was not probed: {error}.").into())
        }
        Err(panic) => std::panic::resume_unwind(panic),
    }
    let name = directory.path().display().to_string();
    directory.write_manifest(&manifest)?;
    let mut batches = saved_run::read(directory.path(), &name, job.owners)?;
    // Only the join shows which stacks are worth a line, and which launches may be kept.
    let recorded =
        batches.iter_mut().filter_map(|batch| Some((batch.recording.take()?, &mut batch.digest)));
    for (((recording, digest), launches), &tool) in recorded.zip(launches).zip(job.tools) {
        let mut recording = Recording { launches, ..recording };
        let mut faulted =
            enrich::recording::join(&recording, digest, &mut |id| symbolizer.call(id));
        faulted.extend(digest.groups.values().flat_map(|group| &group.observed.launch_tags));
        recording.launches.retain(|tag, _| faulted.contains(tag));
        // A dump has no host stack, so its launch's stands in.
        if tool == Tool::None {
            for launch in recording.launches.values_mut() {
                launch.host = launch.stack.map_or_default(|id| symbolizer.frames(id));
            }
            enrich::recording::join(&recording, digest, &mut |id| symbolizer.call(id));
        }
        if !recording.launches.is_empty() {
            directory.write(&stored::run::launches_name(tool), |out| {
                stored::run::write_launches(&recording.launches, out)
            })?;
        }
    }
    manifest.calls = symbolizer.found;
    if let Some(tree) = job.tree {
        for Batch { digest, .. } in &mut batches {
            digest.sources = enrich::source::load(tree, digest).hashes(tree, started);
            manifest.sources.extend(digest.sources.iter().cloned());
        }
    }
    directory.write_manifest(&manifest).map(|()| batches)
}

/// The program's name, if there is such a program.
fn find_program(command: &[OsString]) -> Result<Text, Error> {
    let program = Path::new(command.first().map_or("".as_ref(), OsString::as_os_str));

    let name = program.display().to_string();
    if which::which(program).is_ok() {
        Ok(Text::new(base_name(&name)))
    } else {
        Err(Error::new(
            format!("cannot find the program {name}"),
            "build it first, make it executable, and write ./NAME for one in this directory",
        ))
    }
}
