//! Runs the program under one tool.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use super::attempt::{Attempt, Invocation};
use super::directory::RunDirectory;
use super::job::Job;
use super::launches::Launches;
use super::library::Recorder;
use super::log::LogKeeper;
use super::pools::Pools;
use super::process::Supervisor;
use super::sanitizer::{self, Sanitizer, UserOptions};
use super::suites::{Check, LOG_VARIABLE, Suite};
use super::symbolizer::Symbolizer;
use super::{journal, python};
use crate::error::Error;
use crate::model::library::LIBRARIES;
use crate::model::{Ending, Launch, LaunchTag, Pass, Text, Tool};
use crate::recorder::protocol::JOURNAL_VARIABLE;
use crate::recorder::ring::Ring;
use crate::stored;

const ASAN_VARIABLE: &str = "ASAN_OPTIONS";

pub struct Runner<'a> {
    pub job: &'a Job<'a>,
    /// Nothing if no pass needs one.
    pub sanitizer: Option<Sanitizer>,
    pub options: UserOptions<'a>,
    /// Or why there is none.
    pub recorder: Result<Recorder, String>,
    pub pools: Pools,
    pub directory: &'a RunDirectory,
    pub supervisor: &'a Supervisor,
    pub symbolizer: Symbolizer<'a>,
    pub suite: Suite,
}

pub struct Outcome {
    pub ending: Ending,
    /// Those that may have faulted.
    pub launches: BTreeMap<LaunchTag, Launch>,
    pub notes: Vec<Text>,
}

/// What the attempts of one pass share.
struct Progress<'a> {
    tool: Tool,
    title: String,
    journal: Option<&'a Path>,
    launches: Option<&'a mut Launches>,
    began: Instant,
    attempts: u32,
    has_untagged_fault: bool,
}

impl Runner<'_> {
    pub fn run(&mut self, tool: Tool, program: &str) -> Result<Outcome, Error> {
        let journal = self
            .recorder
            .as_ref()
            .map_err(String::clone)
            .and_then(|recorder| recorder.new_journal(tool));
        let mut launches =
            journal.as_ref().ok().and_then(|path| File::open(path).ok()).map(Launches::new);
        let scratch = self.directory.scratch(&tool.to_string());
        fs::create_dir(&scratch).map_err(|error| Error::write(&scratch, error))?;
        let mut pass = Progress {
            tool,
            title: format!("{program} under {tool}"),
            journal: journal.as_deref().ok(),
            launches: launches.as_mut(),
            began: Instant::now(),
            attempts: 0,
            has_untagged_fault: false,
        };
        let log_name = stored::run::log_name(tool);
        let mut log = self.directory.create_file(&log_name)?;
        let (ending, tests) = self.suite.check(Check {
            command: self.job.command,
            tool,
            owners: self.job.owners,
            scratch: &scratch,
            start: &mut |invocation| self.attempt(invocation, &mut pass),
            log: &mut log,
        })?;
        log.flush().map_err(|error| Error::write(&self.directory.path().join(log_name), error))?;
        for path in (1..=pass.attempts).map(|attempt| self.attempt_log(tool, attempt)) {
            fs::remove_file(&path).map_err(|error| Error::write(&path, error))?;
        }
        if !tests.is_empty() {
            self.directory.write(&stored::run::tests_name(tool), |out| {
                stored::run::write_tests(&tests, out)
            })?;
        }

        let has_untagged_fault = pass.has_untagged_fault;
        let mut outcome = Outcome { ending, launches: BTreeMap::new(), notes: Vec::new() };
        match (journal.and_then(|path| journal::open_journal(&path)), launches) {
            (Ok(journal), Some(mut launches)) => {
                self.keep_journal(tool, journal, &mut launches, has_untagged_fault)?;
                outcome.launches = launches.finish();
            }
            (journal, _) => outcome.notes.extend(journal.err().map(|why| {
                format!(
                    "Allocations and launches were not recorded ({why}), so findings rest on \
                     other evidence."
                )
                .into()
            })),
        }
        Ok(outcome)
    }

    /// A fault that does not name its launch may be from any that the rings still hold.
    pub fn keep_journal(
        &mut self,
        tool: Tool,
        journal: File,
        launches: &mut Launches,
        has_untagged_fault: bool,
    ) -> Result<(), Error> {
        if has_untagged_fault {
            Ring::ALL.into_iter().for_each(|ring| launches.fetch_all(ring));
        }
        self.directory.write(&stored::run::journal_name(tool), |out| {
            journal::copy_journal(
                journal,
                &mut self.symbolizer,
                launches,
                &mut self.pools.reported,
                out,
            )
        })
    }

    fn attempt(&self, invocation: &Invocation, pass: &mut Progress<'_>) -> Result<Attempt, Error> {
        pass.attempts += 1;
        let raw_log = self.directory.scratch(&format!("{}-{}.raw", pass.tool, pass.attempts));
        let kept_log = self.attempt_log(pass.tool, pass.attempts);
        let failed = |error| Error::write(&raw_log, error);
        let not_kept = |error| Error::write(&kept_log, error);
        let raw = File::create(&raw_log).and_then(|_| File::open(&raw_log)).map_err(failed)?;
        let mut log =
            LogKeeper::new(raw, BufWriter::new(File::create(&kept_log).map_err(not_kept)?));
        let mut fetch = |tag| pass.launches.as_mut()?.fetch(tag);

        let mut command = self.command(pass.tool, &raw_log, pass.journal)?;
        command
            .args(&invocation.command)
            .envs(invocation.variables.iter().cloned())
            .env(LOG_VARIABLE, &raw_log);
        if let Some(output) = &invocation.output {
            command.stdin(Stdio::null()).stdout(File::create(output).map_err(failed)?);
        }
        let mut copied = Ok(());
        let finished = self.supervisor.supervise(
            command,
            invocation.output.is_none().then_some(&pass.title),
            self.job.timeout.map(|timeout| timeout.saturating_sub(pass.began.elapsed())),
            &mut || {
                if copied.is_ok() {
                    copied = log.catch_up(&mut fetch);
                }
            },
        )?;
        copied.and_then(|()| log.finish(&mut fetch)).map_err(not_kept)?;
        fs::remove_file(&raw_log).map_err(failed)?;
        pass.has_untagged_fault |= log.has_untagged_fault;
        Ok(Attempt {
            ending: finished.ending,
            left_its_tests: false,
            log: kept_log,
            records: log.records,
            assertions: finished.fault_lines,
        })
    }

    /// It lies in the saved run until the pass ends, so that a kill loses no report.
    fn attempt_log(&self, tool: Tool, attempt: u32) -> PathBuf {
        self.directory.path().join(format!("{tool}-{attempt}.log"))
    }

    /// Whether streamcheck has nothing to add to these passes.
    pub fn would_repeat_memcheck(&self, passes: &[Pass]) -> bool {
        passes.iter().any(|pass| pass.tool == Tool::Memcheck)
            && self.recorder.is_ok()
            && !self.pools.is_streamcheck_useful(&self.symbolizer)
    }

    fn command(
        &self,
        tool: Tool,
        raw_log: &Path,
        journal: Option<&Path>,
    ) -> Result<Command, Error> {
        let wanted = [
            (self.job.go_on_after_faults || self.suite.is_known())
                .then_some(sanitizer::GO_ON_AFTER_FAULTS),
            self.pools.tracking(tool),
        ];
        let wanted: Vec<_> = wanted.into_iter().flatten().collect();
        let sanitizer = self.sanitizer.as_ref().expect("it was found for each tool that has one");
        let mut command =
            sanitizer.command(tool, raw_log, &self.options, &wanted, self.recorder.as_ref().ok());
        self.pools.switch(
            tool,
            sanitizer.checks_described_blocks(tool, &self.options),
            &mut command,
        );
        // Of two values for one flag the later wins, so the user's does.
        for (variable, flag) in LIBRARIES.iter().filter_map(|library| library.flag_for_sanitizer) {
            let users = env::var(variable).unwrap_or_default();
            if users.is_empty() || users.trim_start().starts_with('-') {
                command.env(variable, format!("{flag} {users}").trim_end());
            }
        }
        self.prepare(&mut command, journal).map(|()| command)
    }

    /// What the program needs under any tool.
    pub fn prepare(&self, command: &mut Command, journal: Option<&Path>) -> Result<(), Error> {
        let python = self.directory.scratch("python");
        command.envs(python::unpack(&python).map_err(|error| Error::write(&python, error))?);
        // AddressSanitizer refuses to start behind a preloaded library. A later value wins.
        let users = env::var(ASAN_VARIABLE).unwrap_or_default();
        command.env(ASAN_VARIABLE, format!("verify_asan_link_order=0:{users}").trim_suffix(':'));
        command.envs(journal.map(|path| (JOURNAL_VARIABLE, path)));
        if self.job.output_to_stderr {
            command.stdout(io::stderr());
        }
        Ok(())
    }
}
