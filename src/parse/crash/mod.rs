//! What programs, the driver and the kernel log print when a GPU faults.
//!
//! Whole buffers are searched for a few rare words. Only a line that has one is read, and only for
//! the first few errors is the text before it searched for a traceback and a test.

mod driver;
mod errors;
mod event;
mod mention;
mod moment;
mod witness;
mod words;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr2, memrchr2};

use super::text::{parse_assertion, skip_repeated_assertions, without_invisibles};
use crate::model::{Crash, Symptom};

pub use self::driver::announces_dump;
pub use self::event::{CrashEvent, Sign, Source};
pub use self::moment::Moment;

/// How much text before an error may hold its traceback.
const LOOK_BACK_BYTES: usize = 32 << 10;
/// A cascade can repeat its error a million times.
const LOOK_BACKS: usize = 32;
/// Of a line, on either side of the words that were found.
const MARGIN_BYTES: usize = 4096;

#[derive(Clone, Copy)]
enum Needle {
    /// Part of CUDA's string for this.
    Message(Symptom),
    /// An error's number follows.
    Number,
    LibraryFailure,
    Assertion,
    Kokkos,
    Julia,
    Xid,
    Dump,
    Debugger,
    FailedTest,
}

/// The vector search goes by the first bytes, so each starts where its text is rarest.
const NEEDLES: [(&str, Needle); 27] = [
    ("illegal memory access", Needle::Message(Symptom::IllegalAddress)),
    ("illegal instruction", Needle::Message(Symptom::IllegalInstruction)),
    ("-side assert trig", Needle::Message(Symptom::Assert)),
    ("dware stack error", Needle::Message(Symptom::StackError)),
    ("misaligned address", Needle::Message(Symptom::MisalignedAddress)),
    ("l/shared address", Needle::Message(Symptom::InvalidAddressSpace)),
    ("m counter", Needle::Message(Symptom::InvalidPc)),
    ("unspecified launch", Needle::Message(Symptom::LaunchFailure)),
    ("h timed out and", Needle::Message(Symptom::Timeout)),
    ("ECC error", Needle::Message(Symptom::MemoryError)),
    ("NVLink error", Needle::Message(Symptom::LinkError)),
    ("nvlink or a hardware", Needle::Message(Symptom::PeerOrHardware)),
    ("APIError: [", Needle::Number),
    ("de=70", Needle::Number),
    ("de=71", Needle::Number),
    ("(700)", Needle::Number),
    ("(719)", Needle::Number),
    ("A Exception: ", Needle::Debugger),
    ("XECUTION_FAILED", Needle::LibraryFailure),
    ("] Assertion `", Needle::Assertion),
    ("w ERROR: ", Needle::Kokkos),
    ("g kernel execution", Needle::Julia),
    ("Xid (", Needle::Xid),
    ("ump: ", Needle::Dump),
    ("ump generation, ", Needle::Dump),
    ("FAILED ", Needle::FailedTest),
    ("fallen off the bus", Needle::Xid),
];

static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(NEEDLES.map(|(words, _)| words))
        .expect("a few short patterns fit")
});

pub struct Scanner<'a> {
    listener: &'a mut dyn FnMut(CrashEvent<'_>),
    /// The end of what was scanned before.
    earlier: Vec<u8>,
    look_backs: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(listener: &'a mut dyn FnMut(CrashEvent<'_>)) -> Self {
        Self { listener, earlier: Vec::new(), look_backs: 0 }
    }

    /// The sanitizer's `marked` stretches of `lines` are not searched.
    pub fn scan(&mut self, lines: &[u8], marked: &[Range<usize>]) {
        let mut from = 0;
        for stretch in marked {
            self.search(&lines[..stretch.start], from);
            from = stretch.end;
        }
        self.search(lines, from);
        self.earlier.extend_from_slice(last(lines, LOOK_BACK_BYTES));
        // Seldom enough that a live pipe's single lines do not each move all of it.
        if self.earlier.len() >= 2 * LOOK_BACK_BYTES {
            self.earlier.drain(..self.earlier.len() - LOOK_BACK_BYTES);
        }
    }

    fn search(&mut self, lines: &[u8], mut from: usize) {
        while let Some(found) = SEARCHER.find(&lines[from..]) {
            let at = from + found.start();
            let least = at.saturating_sub(MARGIN_BYTES);
            let start =
                memrchr2(b'\n', b'\r', &lines[least..at]).map_or(least, |end| least + end + 1);
            let rest = &lines[at..lines.len().min(at + MARGIN_BYTES)];
            from = at + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let line = &lines[start..from];
            let mut repeats = 0;
            if matches!(NEEDLES[found.pattern().as_usize()], (_, Needle::Assertion))
                && let Some(after) = lines[from..].strip_prefix(b"\n")
            {
                let rest;
                (repeats, rest) = skip_repeated_assertions(line, after);
                from = lines.len() - rest.len();
            }
            self.line(&without_invisibles(line), &lines[..start], repeats);
        }
    }

    fn line(&mut self, line: &[u8], before: &[u8], repeats: u64) {
        let line = line.trim_ascii();
        if words::has_any(line, &["Program hit ", "======== "]) {
            return;
        }
        if let Some(test) = witness::failed_test(line) {
            return (self.listener)(CrashEvent::FailedTest(test));
        }
        let read = |found: aho_corasick::Match| {
            read(line, found.start(), NEEDLES[found.pattern().as_usize()])
        };
        let Some(mut event) = SEARCHER.find_iter(line).filter_map(read).min_by_key(is_vague) else {
            return;
        };
        if let CrashEvent::Sign(sign) = &mut event {
            sign.lines += repeats;
            sign.crash.first_rank = witness::rank(line);
            if sign.source == Source::Call && self.look_backs < LOOK_BACKS {
                self.look_backs += 1;
                let before = last(before, LOOK_BACK_BYTES);
                let before = [last(&self.earlier, LOOK_BACK_BYTES - before.len()), before].concat();
                sign.crash.first_test = witness::test(&before);
                sign.traceback = witness::traceback(&before, line);
            }
        }
        (self.listener)(event);
    }
}

/// One line may have both a library's failure and CUDA's reason for it.
fn is_vague(event: &CrashEvent<'_>) -> bool {
    matches!(event, CrashEvent::Sign(sign) if sign.crash.symptom == Symptom::LibraryFailure)
}

fn read<'a>(line: &'a [u8], at: usize, (words, needle): (&str, Needle)) -> Option<CrashEvent<'a>> {
    let (symptom, source) = match needle {
        Needle::Message(symptom) => (errors::message(line, at, words, symptom)?, Source::Call),
        Needle::Number => (errors::numbered(line, at)?, Source::Call),
        Needle::LibraryFailure => (errors::library_failure(line, at)?, Source::Call),
        Needle::Kokkos => (errors::kokkos(line)?, Source::Kernel),
        Needle::Julia => errors::julia(line)?,
        Needle::Assertion => {
            let assertion =
                parse_assertion(line).filter(|_| !mention::is_mention(line, at..line.len()))?;
            let sign = Sign::new(Crash::new(Symptom::Assert), Source::Kernel, line);
            return Some(CrashEvent::Sign(Box::new(Sign { assertion: Some(assertion), ..sign })));
        }
        Needle::Xid => return driver::kernel_log(line),
        Needle::Dump => return driver::dump_progress(line),
        Needle::Debugger => (driver::debugger(line)?, Source::Driver),
        Needle::FailedTest => return None,
    };
    Some(Sign::event(Crash::new(symptom), source, line))
}

fn last(text: &[u8], bytes: usize) -> &[u8] {
    &text[text.len().saturating_sub(bytes)..]
}
