//! Tells a file that is merely unrelated from the log of a job that was never checked, or only in part.

use std::io::{self, Read};

use bstr::ByteSlice;

use super::name::{self, Role};
use super::part::{Form, Part};
use crate::model::{ProblemKind, Text, base_name, clip};

const SAMPLE_BYTES: usize = 4096;
const QUOTED_CHARACTERS: usize = 200;

/// What shells, schedulers, build tools and CI runners say when a job ends badly.
const FAILURES: [&str; 18] = [
    "command not found",
    "Permission denied",
    "Killed",
    "Terminated",
    "Segmentation fault",
    "core dumped",
    "srun: error",
    "slurmstepd: error",
    "Traceback (most recent call last)",
    "make: ***",
    "]: ***",
    "build stopped",
    "CMake Error",
    "detected in the compilation of",
    ": error: ",
    "[error]",
    "ERROR: Job failed",
    "...***",
];
/// A line with all the words of one entry says that a run never started or was stopped, whatever
/// others finished. Slurm also cancels a background step that outlives its job, and gives no reason then.
const LOST_RUNS: [(&[&str], ProblemKind); 13] = [
    (&["sanitizer: command not found"], ProblemKind::NotChecked),
    (&["sanitizer: not found"], ProblemKind::NotChecked),
    (&["sanitizer: No such file"], ProblemKind::NotChecked),
    (&[" Killed ", "compute-sanitizer"], ProblemKind::Interrupted),
    (&[" Segmentation fault ", "compute-sanitizer"], ProblemKind::Crashed),
    (&["Job's log exceeded limit"], ProblemKind::Damaged),
    (&["Job failed: execution took longer than"], ProblemKind::Interrupted),
    (&["##[error]The operation was canceled"], ProblemKind::Interrupted),
    (&["has exceeded the maximum execution time"], ProblemKind::Interrupted),
    (&["*** JOB ", " CANCELLED AT "], ProblemKind::Interrupted),
    (&["*** STEP ", " DUE TO "], ProblemKind::Interrupted),
    (&["error: Detected ", " oom", "kill event"], ProblemKind::Interrupted),
    (&["PBS: job killed"], ProblemKind::Interrupted),
];
const BUILD_LINES: [&str; 8] = [
    "Built target ",
    "] Building ",
    "] Linking ",
    "Build files have been written",
    "ninja: no work to do",
    "Successfully installed",
    "ptxas info",
    "nvcc ",
];
const BUILD_NAMES: [&str; 6] = ["build", "make", "ninja", "compile", "configure", "install"];
/// Keys that only a result of sanalyze's has.
const RESULT_KEYS: [&str; 3] = ["\"not_printed\"", "\"follow_on_reports\"", "\"leaked_bytes\""];

/// Keeps the two ends of what is read through it.
pub struct Sample<R> {
    reader: R,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl<R: Read> Read for Sample<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let (head, rest) = buffer[..length].split_at(length.min(SAMPLE_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(&rest[rest.len().saturating_sub(SAMPLE_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(SAMPLE_BYTES));
        Ok(length)
    }
}

impl<R> Sample<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, head: Vec::new(), tail: Vec::new() }
    }

    /// A job that is stopped between two runs leaves no unfinished one.
    pub fn lost_runs(self, name: &Text) -> Option<Part> {
        let text = if self.tail.len() < SAMPLE_BYTES { self.head } else { Vec::new() };
        let text = [text, self.tail].concat();
        let (kind, line) = lost_run(text.rsplit_str(" SUMMARY: ").next()?)?;
        Some(Part::problem(name, kind, Some(line)))
    }

    /// What a text with no sanitizer output amounts to.
    pub fn judge(self, name: &Text) -> Part {
        let text = [self.head, self.tail].concat();
        let problem = problem(text.trim_with(|c| c.is_whitespace() || c == '\0'), name);
        let part = problem.map(|(kind, detail)| Part::problem(name, kind, detail));
        Part { form: Form::Silent, ..part.unwrap_or_else(|| Part::unrelated(name)) }
    }
}

fn problem(text: &[u8], name: &str) -> Option<(ProblemKind, Option<Text>)> {
    let because = |kind, detail: &str| Some((kind, Some(Text::new(detail))));
    let has_any = |text: &[u8], words: &[&str]| words.iter().any(|word| text.contains_str(word));
    let is_build =
        || has_any(text, &BUILD_LINES) || has_any(base_name(name).as_bytes(), &BUILD_NAMES);
    let is_failure =
        |line: &&[u8]| has_any(line, &FAILURES) && !has_any(line, &["***Skipped", "(Disabled)"]);
    match name::role(name) {
        Role::Document => None,
        Role::Unknown if text.is_empty() => None,
        _ if text.is_empty() => because(ProblemKind::NoOutput, "the file is empty"),
        _ if has_any(text, &RESULT_KEYS) => {
            because(ProblemKind::Unread, "a sanalyze result is mixed with other text")
        }
        Role::Json if matches!(text.last(), Some(b'}' | b']')) => None,
        Role::Json => because(ProblemKind::Damaged, "it is not whole JSON"),
        _ if let Some((kind, line)) = lost_run(text) => Some((kind, Some(line))),
        _ if let Some(line) = text.lines().find(is_failure) => {
            Some((ProblemKind::NoOutput, Some(quote(line))))
        }
        Role::Log if !is_build() && !is_side_log(text, name) => Some((ProblemKind::NoOutput, None)),
        Role::Log | Role::Container | Role::Unknown => None,
    }
}

fn lost_run(text: &[u8]) -> Option<(ProblemKind, Text)> {
    text.lines().find_map(|line| {
        let has_all = |words: &[&str]| words.iter().all(|word| line.contains_str(word));
        let (_, kind) = LOST_RUNS.iter().find(|(words, _)| has_all(words))?;
        Some((*kind, quote(line)))
    })
}

fn quote(line: &[u8]) -> Text {
    clip(&Text::new(line.trim_ascii()), QUOTED_CHARACTERS).into()
}

/// Jobs often begin with `nvidia-smi` too, so a side log holds nothing else, and has no job's name.
fn is_side_log(text: &[u8], name: &str) -> bool {
    // Its date comes first.
    let is_table = text.contains_str("NVIDIA-SMI")
        && text
            .lines()
            .skip(1)
            .all(|line| matches!(line.trim_ascii().first(), None | Some(b'|' | b'+')));
    let is_query =
        ["==============NVSMI LOG", "GPU 0: ", "# gpu ", "timestamp, ", "index, ", "name, "]
            .iter()
            .any(|start| text.starts_with_str(start));
    !name::suggests_job(name) && (is_table || is_query || name::suggests_side_log(name))
}
