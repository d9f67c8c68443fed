//! `--tool none`: the program at its own speed, with the recorder and core dumps.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::mem;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Instant;

use itertools::Itertools;

use super::dumps::Dumps;
use super::launches::Launches;
use super::pass::{Outcome, Runner};
use super::{journal, tree};
use crate::error::Error;
use crate::model::{Ending, Symptom, Text, Tool};
use crate::parse::announces_dump;
use crate::stored;

const UNCHECKED: &str = "Memory was not checked: with --tool none only a fault that stops a \
                         kernel is seen. `sanalyze run` checks each access.";
/// A dump holds the program's registers and arguments.
const PRIVATE: u32 = 0o600;

pub fn run(runner: &mut Runner<'_>, program: &str) -> Result<Outcome, Error> {
    let (job, directory, tool) = (runner.job, runner.directory, Tool::None);
    let no_recorder = |why| {
        Error::new(
            format!("--tool none needs the recorder, and {why}"),
            "set TMPDIR to a directory that allows programs, or use another tool",
        )
    };
    let recorder = runner.recorder.as_ref().map_err(|why| no_recorder(why.clone()))?;
    let journal = recorder.new_journal(tool).map_err(no_recorder)?;
    let folder = directory.scratch("dumps");
    fs::create_dir(&folder).map_err(|error| Error::write(&folder, error))?;
    let dumps = Dumps::new(folder);

    let mut command = Command::new(&job.command[0]);
    recorder.preload(command.args(&job.command[1..]));
    runner.prepare(&mut command, Some(&journal))?;
    dumps.switch_on(&mut command, job.timeout.is_some());
    let (began, mut timed_out) = (Instant::now(), false);
    let finished = runner.supervisor.supervise(command, Some(program), None, &mut || {
        if job.timeout.is_some_and(|timeout| began.elapsed() > timeout) {
            if !mem::replace(&mut timed_out, true) {
                dumps.request();
            }
            tree::kill_all();
        }
    })?;

    let ending = if timed_out { Ending::TimedOut } else { finished.ending };
    let mut outcome = Outcome { ending, launches: BTreeMap::new(), notes: Vec::new() };
    let (written, mut faults) = (dumps.written(), Vec::new());
    match journal::open_journal(&journal)
        .and_then(|lines| Ok((lines, File::open(&journal).map_err(|error| error.to_string())?)))
    {
        Ok((lines, rings)) => {
            let mut launches = Launches::new(rings);
            let has_fault = !written.is_empty() || !finished.fault_lines.is_empty();
            runner.keep_journal(tool, lines, &mut launches, has_fault)?;
            faults = mem::take(&mut launches.faults);
            outcome.launches = launches.finish();
        }
        Err(why) => outcome.notes.push(
            format!(
                "Allocations and launches were not recorded ({why}), so a fault just before the \
                 exit could go unseen."
            )
            .into(),
        ),
    }
    // The log is what a program that checks its calls would have printed.
    directory.write(&stored::run::log_name(tool), |out| {
        let mut lines =
            finished.fault_lines.iter().filter(|line| !(timed_out && announces_dump(line)));
        lines.try_for_each(|line| out.write_all(&[line, &b"\n"[..]].concat()))?;
        let messages = faults
            .iter()
            .filter_map(|number| Symptom::of_error_number(*number)?.message())
            .unique();
        messages.into_iter().try_for_each(|message| writeln!(out, "CUDA error: {message}"))
    })?;
    for (index, dump) in written.iter().enumerate() {
        let kept = directory.path().join(stored::run::dump_name(index));
        // A rename takes no time, but works only within one file system.
        fs::set_permissions(dump, Permissions::from_mode(PRIVATE))
            .and_then(|()| fs::rename(dump, &kept).or_else(|_| fs::copy(dump, &kept).map(drop)))
            .map_err(|error| Error::write(&kept, error))?;
    }
    outcome.notes.extend(
        (written.is_empty() && faults.is_empty() && finished.fault_lines.is_empty())
            .then(|| Text::new(UNCHECKED)),
    );
    Ok(outcome)
}
