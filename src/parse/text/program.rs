//! Lines that are not the sanitizer's but bear on its reports: tests, assertions, compiler messages.

use bstr::ByteSlice;
use memchr::{memchr, memchr_iter};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::take_until;
use nom::character::complete::{space0, space1, u32 as small_number, u64 as number};
use nom::sequence::{delimited, preceded, separated_pair, terminated};

use super::ctest::{Outcome, Progress};
use crate::model::{Assertion, Frame, Text, Thread, clip};
use crate::parse::grammar::word;
use crate::parse::test_mark;
use crate::parse::token::{Parsed, finder, split, tag};

const LONGEST_NAME: usize = 200;
/// Anything longer has other output mixed in.
const LONGEST_COORDINATES: usize = ": block: [2147483647,65535,0], thread: [1023,0,0".len();

pub enum Remark {
    /// A GoogleTest or pytest test starts, or none runs any more.
    Case(Option<Text>),
    /// CTest is about to print this test's output.
    Suite {
        test: Text,
        outcome: Outcome,
        progress: Option<Progress>,
    },
    /// What follows is no longer the last test's output.
    SuiteEnded,
    /// `LastTest.log` gives the outcome after the output.
    SectionEnded {
        failed: bool,
    },
    /// CTest kept only part of a test's output.
    OutputCut,
    /// CTest starts a test, and may tag its output with this number.
    Numbered(u64, Text),
    Assertion(Assertion),
    LocalAtomic(Frame),
}

pub fn remark(line: &[u8]) -> Option<Remark> {
    if let Some(test) = test_mark::read(line) {
        return Some(Remark::Case((!test.is_empty()).then_some(test)));
    }
    parse_assertion(line)
        .map(Remark::Assertion)
        .or_else(|| local_atomic(line).map(Remark::LocalAtomic))
        .or_else(|| test(line))
}

/// The test that starts in `text`.
pub fn case(text: &[u8]) -> Option<Text> {
    match test(text)? {
        Remark::Case(name) => name,
        _ => None,
    }
}

/// `FILE:LINE: FUNCTION: block: […], thread: […] Assertion `CONDITION` failed.`
pub fn parse_assertion(line: &[u8]) -> Option<Assertion> {
    let (before, condition) = split(line, finder!("] Assertion `"))?;
    let condition = &condition[..finder!("` failed").find_iter(condition).last()?];
    let place = &before[..finder!(": block: [").find_iter(before).last()?];
    let frame = memchr_iter(b':', place).find_map(|at| {
        let parsed: Parsed<'_, _> =
            delimited(tag(":"), small_number, tag(": ")).parse_complete(&place[at..]);
        let (function, line) = parsed.ok()?;
        let file = last_path(&place[..at]);
        file.last()
            .is_some_and(u8::is_ascii_alphabetic)
            .then(|| Frame::named(function).at(file, line))
    });
    Some(Assertion { condition: Text::new(condition), frame: frame.unwrap_or_default() })
}

/// Each thread prints such a line. Counts those at the start of `rest` that differ from `line` in
/// their thread alone, and returns what follows them.
pub fn skip_repeated_assertions<'a>(line: &[u8], mut rest: &'a [u8]) -> (u64, &'a [u8]) {
    let ends = finder!(": block: [").find(line).zip(finder!("] Assertion `").find(line));
    let Some((start, end)) = ends.filter(|(start, end)| start < end) else { return (0, rest) };
    let (place, condition, mut count) = (&line[..start], &line[end..], 0);
    while let Some(length) = memchr(b'\n', rest)
        && let Some(thread) = rest[..length].strip_circumfix(place, condition)
        && thread.starts_with(b": block: [")
        && thread.len() <= LONGEST_COORDINATES
    {
        (count, rest) = (count + 1, &rest[length + 1..]);
    }
    (count, rest)
}

/// The thread that such a line names.
pub fn asserting_thread(line: &[u8]) -> Option<Thread> {
    let next = || preceded(tag(","), small_number);
    let coordinates = || terminated((small_number, next(), next()), tag("]")).map(Into::into);
    let (_, from_block) = split(line, finder!(": block: ["))?;
    let parsed: Parsed<'_, _> =
        separated_pair(coordinates(), tag(", thread: ["), coordinates()).parse_complete(from_block);
    parsed.ok().map(|(_, (block, index))| Thread { index, block })
}

/// `FILE(LINE): Warning: Cannot do atomic on local memory`, or nvcc 8's vaguer error.
fn local_atomic(line: &[u8]) -> Option<Frame> {
    let certain = finder!("Cannot do atomic on local memory").find(line);
    let before = &line[..certain.or_else(|| finder!("unsupported operation").find(line))?];
    let place = before.rfind("(").and_then(|at| {
        let parsed: Parsed<'_, _> =
            delimited(tag("("), small_number, tag(")")).parse_complete(&before[at..]);
        Some(Frame::default().at(last_path(&before[..at]), parsed.ok()?.1))
    });
    let in_atomics = || {
        place
            .as_ref()
            .and_then(Frame::file_name)
            .is_some_and(|file| file.to_lowercase().contains("atomic"))
    };
    let lower = before.to_ascii_lowercase();
    let from_compiler = lower.contains_str("error") || lower.contains_str("warning");
    (from_compiler && (certain.is_some() || in_atomics())).then(|| place.unwrap_or_default())
}

/// The path that `text` ends with, without any wrapper's prefix.
fn last_path(text: &[u8]) -> &[u8] {
    let start = text.rfind_byteset(b" \t]>").map_or(0, |at| at + 1);
    text[start..].trim_prefix(b":")
}

pub fn test_name(name: &[u8]) -> Text {
    match Text::new(name) {
        long if long.len() > LONGEST_NAME => clip(&long, LONGEST_NAME).into(),
        short => short,
    }
}

fn test(line: &[u8]) -> Option<Remark> {
    let after = |words| split(line, words).map(|(_, rest)| rest);
    if line.contains(&b'[') {
        if let Some(rest) = after(finder!("[ RUN      ] ")) {
            return Some(Remark::Case(Some(test_name(word(rest).ok()?.1))));
        }
        if after(finder!("[       OK ] ")).or(after(finder!("[  FAILED  ] "))).is_some() {
            return Some(Remark::Case(None));
        }
    }
    if let Some((before, node, after)) = pytest_node(line) {
        let is_over = [finder!("PASSED"), finder!("FAILED"), finder!("SKIPPED")]
            .iter()
            .any(|outcome| outcome.find(after).or_else(|| outcome.find(before)).is_some());
        return Some(Remark::Case((!is_over).then(|| test_name(node))));
    }
    let title = || alt((take_until(" ..."), word));
    let numbered = |rest| (terminated(number, (tag(":"), space1)), title()).parse_complete(rest);
    if let Some(Ok((_, (_, test)))) = after(finder!(" Test "))
        .map(|rest| preceded((space0, tag("#")), numbered).parse_complete(rest))
    {
        let (outcome, progress) = (Outcome::of(line), Progress::of(line));
        return Some(Remark::Suite { test: test_name(test), outcome, progress });
    }
    if after(finder!("Total Test time (real)")).is_some() {
        return Some(Remark::SuiteEnded);
    }
    if matches!(line, b"Test Passed." | b"Test Failed.") {
        return Some(Remark::SectionEnded { failed: line == b"Test Failed." });
    }
    if after(finder!("test output was removed since it exceeds")).is_some() {
        return Some(Remark::OutputCut);
    }
    let (_, (number, test)) =
        preceded(space0, numbered).parse_complete(after(finder!(" Start "))?).ok()?;
    Some(Remark::Numbered(number, test_name(test)))
}

/// Splits a line around `FILE.py::TEST[PARAMETERS]`. Parameters may hold spaces and brackets.
fn pytest_node(line: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let extension = finder!(".py::").find(line)?;
    let start = extension - last_path(&line[..extension]).len();
    let mut depth = 0;
    let length = line[extension..].iter().position(|&byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        byte == b' ' && depth <= 0
    });
    let end = length.map_or(line.len(), |length| extension + length);
    Some((&line[..start], &line[start..end], &line[end..]))
}
