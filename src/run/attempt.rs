//! One start of the sanitizer. A pass has one, unless the program is a test suite.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use crate::error::Error;
use crate::model::Ending;

pub type Start<'a> = &'a mut dyn FnMut(&Invocation) -> Result<Attempt, Error>;

#[derive(Default)]
pub struct Invocation {
    pub command: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
    /// Takes the program's standard output, for a start that the user is not to see.
    pub output: Option<PathBuf>,
}

pub struct Attempt {
    pub ending: Ending,
    /// Whether its runner never came to the end, as when a test calls `exit(0)`.
    pub left_its_tests: bool,
    /// The log, without the recorder's traces.
    pub log: PathBuf,
    pub records: Vec<Record>,
    /// The lines of failed device assertions, which go to standard error and not to the log.
    pub assertions: Vec<Vec<u8>>,
}

/// Where a report is, and where it came from.
pub struct Record {
    pub bytes: Range<u64>,
    /// Where it started in the log as the sanitizer wrote it.
    pub raw_start: u64,
    pub launched: Option<Moment>,
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub process: u32,
    /// Nanoseconds, on the journal's clock.
    pub time: u64,
}

impl Attempt {
    pub fn has_failed(&self) -> bool {
        self.ending != Ending::Exited(0) || self.left_its_tests
    }

    pub fn was_stopped(&self) -> bool {
        matches!(self.ending, Ending::TimedOut | Ending::Interrupted)
    }
}
