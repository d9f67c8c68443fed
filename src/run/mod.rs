//! `sanalyze run`: runs the sanitizer and gathers the evidence into a saved run.

mod directory;
mod process;
mod recorder;
mod sanitizer;
mod sites;
mod tree;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use self::directory::RunDirectory;
use self::process::Supervisor;
use self::recorder::Recorder;
use self::sanitizer::{Sanitizer, UserOptions};
use self::sites::Symbolizer;
use crate::error::Error;
use crate::evidence::probe;
use crate::evidence::toolchain::Toolchain;
use crate::group::Digest;
use crate::input::saved_run::{self, Ending, Manifest, Pass, Tool};
use crate::stored::FormatVersion;
use crate::text::{Text, base_name};

/// Caching allocators that the environment can switch off.
const POOL_SWITCHES: [(&str, &str); 2] =
    [("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"), ("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")];

pub struct Job<'a> {
    pub command: &'a [OsString],
    pub sanitizer: Option<&'a Path>,
    pub sanitizer_arguments: &'a [String],
    pub tools: &'a [Tool],
    pub timeout: Option<Duration>,
    pub keep_pools: bool,
    pub save: Option<&'a Path>,
    pub toolchain: Option<Toolchain>,
    /// Keeps standard output for a report that a machine reads.
    pub output_to_stderr: bool,
}

pub fn run(job: &Job<'_>) -> Result<Digest, Error> {
    let program = find_program(job.command)?;
    let options = UserOptions::new(job.sanitizer_arguments)?;
    let sanitizer = Sanitizer::find(job.sanitizer)?;
    sanitizer.check(&options)?;
    let directory = RunDirectory::create(job.save)?;
    let recorder = Recorder::extract();
    let mut supervisor = Supervisor::new()?;
    let switches = POOL_SWITCHES
        .into_iter()
        .filter(|(variable, _)| !job.keep_pools && env::var_os(variable).is_none())
        .collect_vec();

    let mut manifest = Manifest {
        schema_version: FormatVersion,
        program,
        sanitizer: sanitizer.version.clone(),
        toolchain: job.toolchain.clone(),
        passes: job.tools.iter().map(|&tool| Pass { tool, ending: Ending::NotRun }).collect(),
        sites: Default::default(),
        notes: Vec::from_iter(pool_note(&switches)),
    };
    directory.write_json(saved_run::MANIFEST, &manifest)?;
    // Starting the driver takes a while, so that happens beside the run.
    let probing = std::thread::spawn(probe::probe);

    let mut symbolizer = Symbolizer::default();
    for (index, &tool) in job.tools.iter().enumerate() {
        let raw_log = directory.scratch(&format!("{tool}.raw"));
        let journal = recorder
            .as_ref()
            .map_err(String::clone)
            .and_then(|recorder| recorder.new_journal(tool));
        let mut command = sanitizer.command(
            tool,
            &raw_log,
            &options,
            recorder.as_ref().ok().map(Recorder::library),
        );
        command.args(job.command).envs(switches.iter().copied());
        command.envs(journal.iter().map(|path| (recorder::JOURNAL_VARIABLE, path)));
        if job.output_to_stderr {
            command.stdout(std::io::stderr());
        }
        let finished = supervisor.supervise(
            command,
            &format!("{} under {tool}", manifest.program),
            job.timeout,
        )?;
        directory.keep_log(&raw_log, finished.assertion.as_deref(), tool)?;
        match journal.and_then(|path| recorder::open_journal(&path)) {
            Ok(journal) => directory.write(&tool.journal(), |out| {
                recorder::copy_journal(journal, &mut symbolizer, out)
            })?,
            Err(why) => manifest.notes.push(
                format!(
                    "Allocations were not recorded ({why}), so memory kinds rest on other evidence."
                )
                .into(),
            ),
        }
        manifest.passes[index].ending = finished.ending;
        directory.write_json(saved_run::MANIFEST, &manifest)?;
        if finished.ending == Ending::Interrupted {
            break;
        }
    }

    match probing.join() {
        Ok(Ok(machine)) => directory.write_json(saved_run::DEVICE, &machine)?,
        Ok(Err(error)) => {
            manifest.notes.push(format!("The device was not probed: {error}.").into())
        }
        Err(panic) => std::panic::resume_unwind(panic),
    }
    let name = directory.path().display().to_string();
    let digest =
        saved_run::read_with(directory.path(), &name, &manifest, &mut |id| symbolizer.site(id))?;
    manifest.sites = symbolizer.found;
    directory.write_json(saved_run::MANIFEST, &manifest).map(|()| digest)
}

/// The program's name, if there is such a program.
fn find_program(command: &[OsString]) -> Result<Text, Error> {
    let program = Path::new(command.first().map_or("".as_ref(), OsString::as_os_str));
    let exists = if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        program.is_file()
    } else {
        env::var_os("PATH")
            .iter()
            .flat_map(env::split_paths)
            .any(|directory| directory.join(program).is_file())
    };
    let name = program.display().to_string();
    if exists {
        Ok(Text::new(base_name(&name)))
    } else {
        Err(Error::new(
            format!("cannot find the program {name}"),
            "build it first, and write ./NAME for one in this directory",
        ))
    }
}

fn pool_note(switches: &[(&str, &str)]) -> Option<Text> {
    let settings =
        switches.iter().map(|(variable, value)| format!("{variable}={value}")).join(" and ");
    (!switches.is_empty()).then(|| {
        format!(
            "Ran with {settings}, as caching allocators hide overruns; --keep-pools keeps them."
        )
        .into()
    })
}
