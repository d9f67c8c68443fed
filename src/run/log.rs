//! Follows the sanitizer's log as it grows, and keeps a copy without the recorder's traces.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::mem;

use bstr::ByteSlice;
use itertools::Itertools;

use super::attempt::{Moment, Record};
use super::library;
use super::pools;
use crate::model::{LaunchTag, count};
use crate::recorder::ring::{DIGIT_FUNCTION, DIGITS, HOOK_FUNCTION, OWN_CALL_FUNCTION};

const BANNER: &[u8] = b"========= COMPUTE-SANITIZER";
const RECORD_END: &[u8] = b"=========";
const SUMMARY: &[u8] = b"ERROR SUMMARY: ";
const REFUSING_CALL: &str = "cuMemsetD8_v2";
/// The calls that the recorder makes until they fail, and the driver's words for that. Some of their
/// reports have no stack.
const OWN_FAILURES: [&str; 7] = [
    "cuKernelGetName",
    "cuFuncGetName",
    "cuKernelGetParamInfo",
    "cuFuncGetParamInfo",
    "outside of kernel parameter count",
    "expected CUkernel and received CUfunction",
    "Cannot pass CUkernel handle to this API",
];

/// Is told of a report's launch, and says when that was.
type OnLaunch<'a> = &'a mut dyn FnMut(LaunchTag) -> Option<Moment>;

pub struct LogKeeper<W> {
    raw: BufReader<File>,
    out: W,
    /// The lines since the last empty one. The last may be unfinished.
    record: Vec<u8>,
    own_reports: u64,
    pub records: Vec<Record>,
    /// Whether a fault's launch is not named, or is that of a graph.
    pub has_untagged_fault: bool,
}

impl<W: Write + Seek> LogKeeper<W> {
    pub fn new(raw: File, out: W) -> Self {
        Self {
            raw: BufReader::new(raw),
            out,
            record: Vec::new(),
            own_reports: 0,
            records: Vec::new(),
            has_untagged_fault: false,
        }
    }

    /// Copies each record that is whole by now, and passes on the tag of its launch.
    pub fn catch_up(&mut self, on_launch: OnLaunch<'_>) -> io::Result<()> {
        while self.raw.read_until(b'\n', &mut self.record)? > 0 {
            let last_line = ByteSlice::lines(&*self.record).next_back().unwrap_or_default();
            if self.record.ends_with(b"\n") && last_line.trim_ascii_end() == BANNER {
                self.out.write_all(&mem::take(&mut self.record))?;
            } else if self.record.ends_with(b"\n") && ends_record(last_line) {
                self.copy_record(on_launch)?;
            }
        }
        self.out.flush()
    }

    pub fn finish(&mut self, on_launch: OnLaunch<'_>) -> io::Result<()> {
        self.catch_up(on_launch)?;
        self.copy_record(on_launch)?;
        self.out.flush()
    }

    fn copy_record(&mut self, on_launch: OnLaunch<'_>) -> io::Result<()> {
        let record = mem::take(&mut self.record);
        let lines = record.lines_with_terminator().collect_vec();
        let report = lines
            .iter()
            .position(|line| line.contains_str("Program hit") || line.contains_str("API Error"));
        if let Some(start) = report.filter(|_| is_own_failure(&record)) {
            self.own_reports += 1;
            return self.out.write_all(&lines[..start].concat());
        }
        if pools::is_false_report(&record) {
            self.own_reports += 1;
            let before = lines.iter().take_while(|line| !line.contains_str("Use-after-free"));
            return self.out.write_all(&before.copied().collect_vec().concat());
        }
        let (start, mut launched) = (self.out.stream_position()?, None);
        let (mut digits, mut is_tagged) = (String::new(), false);
        for (at, line) in lines.iter().enumerate() {
            if let Some((_, rest)) = line.split_once_str(DIGIT_FUNCTION) {
                digits.extend(rest.chars().next());
                if digits.len() == DIGITS
                    && let Ok(tag) = u32::from_str_radix(&digits, 16).map(LaunchTag)
                {
                    writeln!(
                        self.out,
                        "=========         Host Frame: {} [0x0] in sanalyze",
                        tag.function()
                    )?;
                    is_tagged = true;
                    launched = on_launch(tag);
                    digits.clear();
                }
            } else if !is_recorders(line, lines.get(at + 1).copied()) {
                self.out.write_all(&self.with_true_count(&with_true_call(line, &record)))?;
            }
        }
        if lines.last().is_some_and(|line| line.trim_ascii_end() == RECORD_END) {
            let raw_start = self.raw.stream_position()? - record.len() as u64;
            self.records.push(Record {
                bytes: start..self.out.stream_position()?,
                raw_start,
                launched,
            });
        }
        let is_in_kernel =
            record.contains_str("kernel launch time") || record.contains_str("ace reported");
        self.has_untagged_fault |=
            is_in_kernel && (!is_tagged || record.contains_str("GraphLaunch"));
        Ok(())
    }

    fn with_true_count<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let recount = || {
            let (prefix, rest) =
                line.split_once_str(SUMMARY).filter(|_| !line.contains_str("not printed"))?;
            let errors: u64 = rest.fields().next()?.to_str().ok()?.parse().ok()?;
            Some(
                [
                    prefix,
                    SUMMARY,
                    count(errors.checked_sub(self.own_reports)?, "error").as_bytes(),
                    b"\n",
                ]
                .concat(),
            )
        };
        recount().map_or(line.into(), Cow::from)
    }
}

/// An empty line that is indented only parts the stacks of one record.
fn ends_record(line: &[u8]) -> bool {
    line.trim_suffix(b" ") == RECORD_END
}

/// The recorder makes a fill fail in place of each call that it refuses.
fn with_true_call<'a>(line: &'a [u8], record: &[u8]) -> Cow<'a, [u8]> {
    let rename = || {
        let (before, after) = line.split_once_str(REFUSING_CALL)?;
        let (_, hook) = record.split_once_str(HOOK_FUNCTION)?;
        let name = hook.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next()?;
        before.ends_with(b"call to ").then(|| [before, name, after].concat())
    };
    rename().map_or(line.into(), Cow::from)
}

fn is_own_failure(record: &[u8]) -> bool {
    record.contains_str(OWN_CALL_FUNCTION)
        || (!record.contains_str("Host Frame")
            && OWN_FAILURES.iter().any(|words| record.contains_str(words)))
}

/// A frame's module may have a line of its own.
fn is_recorders(line: &[u8], next: Option<&[u8]>) -> bool {
    let names_module = |line: &[u8]| line.trim_ascii_end().ends_with(library::FILE_NAME.as_bytes());
    names_module(line)
        || next.is_some_and(|next| names_module(next) && !next.contains_str("Host Frame:"))
}
