//! Waits for the sanitizer, passing on signals and standard error, and ends it when it must stop.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use itertools::Itertools;
use rustix::process::{Signal, getpid, set_child_subreaper};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::standard_input::StandardInput;
use super::tree;
use crate::error::Error;
use crate::model::Ending;
use crate::parse::{announces_dump, parse_assertion};
use crate::signals;

const POLL: Duration = Duration::from_millis(10);
/// How long a program that was told to stop may take, before everything is killed.
const GRACE: Duration = Duration::from_secs(3);
const PROGRESS_EVERY: Duration = Duration::from_secs(15);
const LONGEST_ASSERTION: usize = 64 << 10;

pub struct Finished {
    pub ending: Ending,
    /// One line for each device assertion that failed, and the driver's if it began a dump.
    pub fault_lines: Vec<Vec<u8>>,
}

pub struct Supervisor {
    signals: RefCell<SignalsInfo<WithRawSiginfo>>,
    was_interrupted: Cell<bool>,
    input: StandardInput,
}

impl Supervisor {
    pub fn new(starts_again: bool) -> Result<Self, Error> {
        // Orphans become our children, so that they can still be found and ended.
        let _ = set_child_subreaper(Some(getpid()));
        let wanted = signals::to_handle(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2]);
        let signals = SignalsInfo::new(wanted);
        Ok(Self {
            was_interrupted: Cell::new(false),
            input: StandardInput::new(starts_again).map_err(input_failed)?,
            signals: signals.map(RefCell::new).map_err(|error| {
                Error::new(
                    format!("cannot handle signals: {error}"),
                    "raise the limit on open files",
                )
            })?,
        })
    }

    /// With no `title`, the user sees nothing of it.
    pub fn supervise(
        &self,
        mut command: Command,
        title: Option<&str>,
        timeout: Option<Duration>,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Finished, Error> {
        let (is_shown, title) = (title.is_some(), title.unwrap_or("a part of the tests"));
        let failed = |error| {
            Error::new(
                format!("cannot run {title}: {error}"),
                "check that compute-sanitizer runs by itself",
            )
        };
        let mut feed =
            if is_shown { self.input.give_to(&mut command).map_err(input_failed)? } else { None };
        let mut fed = Ok(());
        let mut child = command.stderr(Stdio::piped()).spawn().map_err(failed)?;
        let fault_lines = child.stderr.take().map(|pipe| relay(pipe, is_shown));
        let started = Instant::now();
        let mut next_progress = Duration::ZERO;
        let mut stopping: Option<(Ending, Instant)> = None;
        let status = loop {
            if self.forward_signals() {
                stopping.get_or_insert((Ending::Interrupted, Instant::now()));
            }
            if let Some(status) = child.try_wait().map_err(failed)? {
                break status;
            }
            match stopping {
                Some((_, since)) if since.elapsed() > GRACE => tree::kill_all(),
                None if timeout.is_some_and(|timeout| started.elapsed() > timeout) => {
                    tree::signal_program(Signal::TERM);
                    stopping = Some((Ending::TimedOut, Instant::now()));
                }
                // Whole lines, since a spinner would be drawn over the program's own output.
                None if is_shown
                    && started.elapsed() >= next_progress
                    && io::stderr().is_terminal() =>
                {
                    let _ = writeln!(
                        io::stderr(),
                        "sanalyze: running {title} ({} s)",
                        next_progress.as_secs()
                    );
                    next_progress += PROGRESS_EVERY;
                }
                _ => {}
            }
            meanwhile();
            match &mut feed {
                Some(feed) if fed.is_ok() => {
                    fed = feed.supply_for(POLL).inspect_err(|_| tree::kill_all());
                }
                _ => thread::sleep(POLL),
            }
        };
        if stopping.is_some() {
            tree::kill_all();
        }
        fed.and_then(|()| feed.map_or(Ok(()), |mut feed| feed.take_what_was_read()))
            .map_err(input_failed)?;
        let by_itself = status
            .code()
            .map_or_else(|| Ending::Signalled(status.signal().unwrap_or_default()), Ending::Exited);
        Ok(Finished {
            ending: stopping.map_or(by_itself, |(ending, _)| ending),
            fault_lines: fault_lines.map_or_default(distinct_lines),
        })
    }

    /// Returns whether one of them asks the run to stop.
    fn forward_signals(&self) -> bool {
        let mut stop = false;
        for info in self.signals.borrow_mut().pending() {
            let Some(signal) = Signal::from_named_raw(info.si_signo) else { continue };
            // The kernel sends a terminal's Ctrl-C to the whole process group itself.
            let from_terminal = info.si_code > 0;
            if matches!(info.si_signo, SIGUSR1 | SIGUSR2) {
                tree::signal_leader(signal);
            } else {
                stop = true;
                if !from_terminal {
                    tree::signal_program(signal);
                }
            }
        }
        self.was_interrupted.set(self.was_interrupted.get() || stop);
        stop
    }

    /// Whether a signal has asked to stop, at any time.
    pub fn was_interrupted(&self) -> bool {
        self.forward_signals();
        self.was_interrupted.get()
    }
}

fn input_failed(error: io::Error) -> Error {
    Error::new(
        format!("cannot keep standard input for the program's next start: {error}"),
        "make room in the temporary directory, or redirect the input from a file",
    )
}

/// Copies standard error through as it comes, and sends on each new line that tells of a fault.
fn relay(mut pipe: impl Read + Send + 'static, is_shown: bool) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let (mut buffer, mut line, mut last_place) = (vec![0; 64 << 10], Vec::new(), Vec::new());
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if is_shown {
                let _ = io::stderr().write_all(&buffer[..length]);
            }
            for piece in buffer[..length].lines_with_terminator() {
                line.extend(piece.iter().take(LONGEST_ASSERTION - line.len()));
                if piece.ends_with(b"\n") {
                    let tells_of_fault = parse_assertion(&line).is_some() || announces_dump(&line);
                    if tells_of_fault && place(&line) != last_place {
                        last_place = place(&line).to_vec();
                        let _ = sender.send(line.trim_ascii_end().to_vec());
                    }
                    line.clear();
                }
            }
        }
    });
    receiver
}

fn place(assertion: &[u8]) -> &[u8] {
    assertion.split_str(": block: [").next().unwrap_or(assertion)
}

/// A daemon may hold the pipe open.
fn distinct_lines(receiver: Receiver<Vec<u8>>) -> Vec<Vec<u8>> {
    let deadline = Instant::now() + Duration::from_secs(1);
    let lines = std::iter::from_fn(|| {
        receiver.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok()
    });
    lines.unique_by(|line| place(line).to_vec()).collect()
}
