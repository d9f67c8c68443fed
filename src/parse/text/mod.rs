//! The sanitizer's text, among whatever else a log holds.
//!
//! ```text
//! 12:00:01 [1] ========= Invalid __global__ read of size 4 bytes
//! 12:00:01 [0] step 7
//! 12:00:02 [1] =========     at scale+0x10 in scale.cu:3
//! 12:00:02 [1] [ RUN      ] Scale.Large
//! └──prefix──┘ └marker─┘ └────────────────body─────────────────┘
//! ```
//!
//! The *prefix* without its clock is the *tag*, `[1]`. The lines of one tag are a *stream*: the
//! [`router`] hands each to its stream's [`assembler`]. Line 1 is a *statement*, which ends the
//! report before it; as it also starts one, it is a *headline*. Line 3 is a *detail* of that
//! report. Line 4 is a *remark*: not the sanitizer's, but it names the test. Line 2 holds no *clue*
//! that it could be any of these, and is skipped unparsed. A paste may lose its markers, and its
//! lines are then *unmarked*.
//!
//! Before all that, a line is put together from a terminal's [`rows`], taken out of a string if it
//! is [`quoted`], and relieved of any [`suffix`].

mod assembler;
mod clock;
mod clues;
mod colours;
mod ctest;
mod frames;
mod known_prefix;
mod line;
mod prefix;
mod program;
mod quoted;
mod router;
mod rows;
mod suffix;
mod tags;

use std::io::Read;
use std::ops::Range;

use bstr::ByteSlice;
use memchr::{memchr, memchr2, memchr3, memrchr};

use self::assembler::{Body, Outlet};
use self::clues::Clue;
use self::ctest::Outcomes;
use self::line::without_fence;
use self::program::Remark;
use self::router::Router;
use self::rows::Rows;
use self::suffix::Suffix;
use super::buffer::{Buffer, Chunk};
use super::event::{Echo, Event, Sink, StreamId};
use super::stack_cache::StackCache;
use super::token::finder;
use super::xml;
use crate::model::limits::LINE_BYTES;
use crate::model::{Memo, ProblemKind, Text};

pub use self::line::kind_of;
pub(super) use self::prefix::without_invisibles;
pub use self::program::{asserting_thread, parse_assertion};
pub(super) use self::program::{skip_repeated_assertions, test_name};

/// Each one tried costs a parse of the rest of the line.
const CLUES_IN_A_LINE: usize = 8;
/// Of an overlong line, the start keeps its tag, and the end a report glued to it.
const DROPPED: Range<usize> = 1024..LINE_BYTES / 2;

const NO_BREAK_SPACE: &str = "\u{a0}";
/// Some JSON writers spell the marker with this.
const ESCAPED_EQUALS: &str = r"\u003d";
const MARKER_BYTES: usize = "=========".len();

/// Such as a `repr` in a notebook.
const QUOTING_DEPTH: usize = 3;

/// What shows that the sanitizer itself wrote some of an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    None,
    /// They are all inside strings, as they would be in the source of a test.
    Quoted,
    Plain,
}

enum Line {
    /// The sanitizer's, with its marker in plain sight.
    Marked {
        prefix_bytes: usize,
    },
    Sanitizers,
    /// Its strings held lines of a log.
    Quoted,
    Assertion,
    XmlRoot,
    Other,
}

pub struct Parser<'a, 'e, S> {
    router: Router<'a, S>,
    echo: Option<Echo<'e>>,
    rows: Rows,
    suffix: Option<Suffix>,
    /// How many strings the current line is inside.
    depth: usize,
    saw_quoted_marks: bool,
    /// The stretches of the current chunk that have only marked lines.
    marked: Vec<Range<usize>>,
}

impl<'a, 'e, S: Sink> Parser<'a, 'e, S> {
    pub fn new(sink: &'a mut S, echo: Option<Echo<'e>>) -> Self {
        Self {
            router: Router::new(Outlet {
                sink,
                cache: StackCache::default(),
                saw_sanitizer: false,
                saw_marker: false,
                outcomes: Outcomes::default(),
                headlines: Memo::default(),
            }),
            echo,
            rows: Rows::default(),
            suffix: None,
            depth: 0,
            saw_quoted_marks: false,
            marked: Vec::new(),
        }
    }

    /// Returns true with the buffer at the root of an XML document, or false at the end.
    /// `also` gets the same text, many lines at a time, and the stretches in it that are marked.
    pub fn read_until_xml(
        &mut self,
        buffer: &mut Buffer<impl Read>,
        mut also: impl FnMut(&[u8], &[Range<usize>]),
    ) -> bool {
        let mut uncoloured = Vec::new();
        loop {
            let (chunk, bytes) = buffer.chunk();
            let root = match chunk {
                Chunk::Lines | Chunk::Last => {
                    let (lines, is_plain) = plainest(bytes, &mut uncoloured);
                    self.marked.clear();
                    let root = self.lines(lines, is_plain);
                    also(&lines[..root.unwrap_or(lines.len())], &self.marked);
                    root
                }
                Chunk::Overlong => self.overlong(bytes),
            };
            let length = bytes.len();
            match (root, chunk) {
                (Some(at), _) => {
                    buffer.advance(at);
                    return true;
                }
                (None, Chunk::Lines) => buffer.advance(length),
                (None, Chunk::Overlong) => buffer.cut_out(DROPPED),
                (None, Chunk::Last) => {
                    if is_cut_banner(bytes) {
                        self.problem(ProblemKind::Unfinished, None);
                    }
                    return false;
                }
            }
        }
    }

    pub fn finish(mut self) -> Marks {
        self.release_rows();
        self.router.finish();
        match (self.router.out.saw_sanitizer, self.saw_quoted_marks) {
            (true, _) => Marks::Plain,
            (false, true) => Marks::Quoted,
            (false, false) => Marks::None,
        }
    }

    /// Returns the offset of an XML root, if it stopped at one.
    fn lines(&mut self, bytes: &[u8], is_plain: bool) -> Option<usize> {
        let mut rest = bytes;
        while !rest.is_empty() {
            let (line, after) =
                memchr(b'\n', rest).map_or((rest, &[][..]), |end| (&rest[..end], &rest[end + 1..]));
            match if is_plain { self.row(line, after) } else { self.unusual_row(line, after) } {
                Line::XmlRoot if let Some(at) = line.find(xml::ROOT_TAG) => {
                    return Some(bytes.len() - rest.len() + at);
                }
                Line::Marked { prefix_bytes } if is_plain && self.depth == 0 => {
                    let after = self.same_stream(&line[..prefix_bytes], after);
                    let (start, end) = (bytes.len() - rest.len(), bytes.len() - after.len());
                    match self.marked.last_mut() {
                        Some(last) if last.end == start => last.end = end,
                        _ => self.marked.push(start..end),
                    }
                    rest = after;
                }
                // Most of a build log is searched in one go, not line by line.
                kind @ (Line::Other | Line::Quoted | Line::Assertion)
                    if is_plain && self.echo.is_none() && !self.router.expects_unmarked() =>
                {
                    let after = match kind {
                        Line::Assertion => skip_repeated_assertions(line, after).1,
                        _ => after,
                    };
                    let mut next = clues::find(after).next().map(|(at, _)| at);
                    if matches!(kind, Line::Quoted) {
                        let skipped = &after[..next.unwrap_or(after.len())];
                        next = finder!(ESCAPED_EQUALS).find(skipped).or(next);
                    }
                    rest = &after[memrchr(b'\n', &after[..next?]).map_or(0, |end| end + 1)..];
                }
                _ => rest = after,
            }
        }
        None
    }

    /// Reads the lines that have the last one's prefix, as nearly all of a flood do, without asking
    /// again whose they are. It leaves to [`Self::row`] each that may need more, and returns the rest.
    #[inline(never)]
    fn same_stream<'b>(&mut self, prefix: &[u8], mut rest: &'b [u8]) -> &'b [u8] {
        let is_simple = self.echo.is_none()
            && self.suffix.is_none()
            && !self.rows.is_holding()
            && !may_be_quoted(prefix);
        let Some((prefix, stream, out)) = self.router.current_stream() else { return rest };
        let Some(mut text) = prefix.after_marker(rest).filter(|_| is_simple) else { return rest };
        while let Some(end) = memchr(b'\n', text) {
            let (body, after) = (&text[..end], &text[end + 1..]);
            let Some(next) = prefix.after_marker(after) else { break };
            if matches!(body.last(), Some(b'=' | b'`' | ..=b' '))
                || Suffix::of_banner(body).is_some()
            {
                break;
            }
            self.rows.measure(&rest[..rest.len() - after.len() - 1]);
            stream.feed(Body { text: body, marked: true }, out);
            (rest, text) = (after, next);
        }
        rest
    }

    fn unusual_row(&mut self, line: &[u8], after: &[u8]) -> Line {
        let line = without_invisibles(line);
        let mut rest = line.trim_end_with(|c| c == '\r');
        // Before the marker a carriage return is a progress bar's; after it, it ends the line.
        while let Some((_, body)) = prefix::split_at_marker(rest)
            && let Some(at) = memchr(b'\r', body)
        {
            let (first, others) = rest.split_at(rest.len() - body.len() + at);
            self.row(first, others);
            rest = &others[1..];
        }
        self.row(rest, after)
    }

    /// `after` is as much of what follows as has arrived.
    #[inline]
    fn row(&mut self, row: &[u8], after: &[u8]) -> Line {
        if self.rows.is_holding() {
            if self.rows.join(row) {
                return Line::Sanitizers;
            }
            self.release_rows();
        }
        let line = row.trim_ascii_end();
        let Some((prefix, body)) = prefix::split_marked(line) else {
            return self.unwrapped(line).unwrap_or_else(|| self.unmarked_line(line));
        };
        let may_be_quoted = may_be_quoted(prefix);
        if let Some(suffix) = Suffix::of_banner(body).filter(|_| !may_be_quoted) {
            self.suffix = Some(suffix);
        }
        if (may_be_quoted || self.suffix.is_some())
            && let Some(kind) = self.unwrapped(line)
        {
            return kind;
        }
        self.rows.measure(row);
        let is_next_marked =
            after.get(prefix.len()..).is_some_and(|it| it.starts_with(b"========"));
        if is_next_marked || row.len() < rows::NARROWEST {
            self.marked_line(line, prefix, body);
        } else {
            self.rows.hold(row);
        }
        // A rule of equals signs may also end a line of the program's.
        if prefix.is_empty() || row.len() > prefix.len() + MARKER_BYTES {
            Line::Marked { prefix_bytes: prefix.len() }
        } else {
            Line::Sanitizers
        }
    }

    fn release_rows(&mut self) {
        if self.rows.is_holding() {
            let line = self.rows.take();
            self.line(&line);
        }
    }

    /// Reads a line that is inside a string or has a suffix.
    fn unwrapped(&mut self, line: &[u8]) -> Option<Line> {
        if self.depth < QUOTING_DEPTH
            && memchr2(b'"', b'\'', line).is_some()
            && let Some(log) = quoted::unquote(line)
            && finder!(xml::ROOT_TAG).find(&log).is_none()
        {
            let saw_plain_marks = std::mem::take(&mut self.router.out.saw_sanitizer);
            self.depth += 1;
            self.lines(&log, is_plain(&log));
            self.release_rows();
            self.depth -= 1;
            self.saw_quoted_marks |= self.router.out.saw_sanitizer;
            self.router.out.saw_sanitizer = saw_plain_marks;
            return Some(Line::Quoted);
        }
        let line = self.suffix.as_ref()?.move_to_front(line)?;
        Some(self.line(&line))
    }

    fn line(&mut self, line: &[u8]) -> Line {
        let line = line.trim_ascii_end();
        let Some((prefix, body)) = prefix::split_marked(line) else {
            return self.unmarked_line(line);
        };
        self.marked_line(line, prefix, body);
        Line::Sanitizers
    }

    #[inline]
    fn marked_line(&mut self, line: &[u8], prefix: &[u8], body: &[u8]) {
        let body = without_fence(body);
        let is_new_tag = self.router.route(prefix, Body { text: body, marked: true });
        if let Some(echo) = &mut self.echo {
            echo_programs_part(*echo, line, prefix, body, is_new_tag);
        }
    }

    fn unmarked_line(&mut self, line: &[u8]) -> Line {
        let mut has_remark = false;
        for (at, clue) in
            clues::find(line).filter(|(_, clue)| *clue != Clue::Marker).take(CLUES_IN_A_LINE)
        {
            match clue {
                Clue::XmlRoot => return Line::XmlRoot,
                Clue::Opening if let Some(start) = statement_start(line, at) => {
                    self.router.route_unmarked(&line[..start], without_fence(&line[start..]));
                    return Line::Sanitizers;
                }
                Clue::MisreadMarker => self.problem(
                    ProblemKind::Damaged,
                    Some(Text::new("UTF-8 follows UTF-16 in one file")),
                ),
                Clue::Remark => has_remark = true,
                Clue::Opening | Clue::Marker => {}
            }
        }
        let mut kind = Line::Other;
        if let Some(remark) = has_remark.then(|| program::remark(line)).flatten() {
            if matches!(remark, Remark::Assertion(_)) {
                kind = Line::Assertion;
            }
            self.router.remark(line, remark);
        } else if self.router.continue_unmarked(without_fence(line)) {
            return Line::Sanitizers;
        }
        if let Some(echo) = &mut self.echo {
            echo(line);
        }
        kind
    }

    fn overlong(&mut self, bytes: &[u8]) -> Option<usize> {
        self.release_rows();
        if let Some(at) = bytes.find(xml::ROOT_TAG) {
            return Some(at);
        }
        let lost = &bytes[..DROPPED.end + 64];
        let has_statement = || {
            clues::find(lost).any(|(at, clue)| {
                clue == Clue::MisreadMarker
                    || clue == Clue::Opening
                        && line::statement(&bytes[at..][..clues::HEADLINE_BYTES]).is_some()
            })
        };
        if lost.contains_str("=========  ") || lost.contains_str("Frame:") || has_statement() {
            self.problem(ProblemKind::OverLimit, Some(Text::new("line length")));
        }
        None
    }

    fn problem(&mut self, kind: ProblemKind, detail: Option<Text>) {
        self.router.out.sink.accept(StreamId::UNTAGGED, Event::Problem(kind, detail));
    }
}

#[inline]
fn may_be_quoted(prefix: &[u8]) -> bool {
    prefix.iter().fold(false, |any, &byte| any | (byte == b'"') | (byte == b'\''))
}

/// The lines without their colours, where that makes them plain, and whether they are.
fn plainest<'a>(lines: &'a [u8], uncoloured: &'a mut Vec<u8>) -> (&'a [u8], bool) {
    if is_plain(lines) {
        return (lines, true);
    }
    // The XML parser goes on from an offset in the original.
    let is_enough = colours::remove(lines, uncoloured)
        && !uncoloured.contains_str(NO_BREAK_SPACE)
        && !uncoloured.contains_str(xml::ROOT_TAG);
    if is_enough { (uncoloured, true) } else { (lines, false) }
}

/// Whether there is nothing for [`without_invisibles`] to do, and no carriage return.
fn is_plain(lines: &[u8]) -> bool {
    memchr3(0x1b, b'\r', 0, lines).is_none() && finder!(NO_BREAK_SPACE).find(lines).is_none()
}

/// Where the statement with an opening at `at` starts, taking in any severity before it.
fn statement_start(line: &[u8], at: usize) -> Option<usize> {
    const LEADS: [&str; 7] = [
        "(Warp Level Programming) ",
        "Error: ",
        "ERROR: ",
        "Warning: ",
        "WARNING: ",
        "WARN: ",
        "WARN:",
    ];
    let is_statement = |start: usize| line::statement(without_fence(&line[start..])).is_some();
    let mut start = is_statement(at).then_some(at)?;
    for lead in LEADS {
        if line[..start].ends_with(lead.as_bytes()) && is_statement(start - lead.len()) {
            start -= lead.len();
        }
    }
    Some(start)
}

/// Whether the input ends in the middle of the line that would have started another run.
fn is_cut_banner(last_line: &[u8]) -> bool {
    let is_cut_root = last_line.len() > 1 && xml::ROOT_TAG.as_bytes().starts_with(last_line);
    is_cut_root
        || prefix::split_at_marker(last_line)
            .is_some_and(|(_, body)| !body.is_empty() && b"COMPUTE-SANITIZER".starts_with(body))
}

/// A marked line may be the program's own heading, or have the program's output glued in front.
fn echo_programs_part(echo: Echo<'_>, line: &[u8], prefix: &[u8], body: &[u8], is_new_tag: bool) {
    let is_heading = !body.is_empty()
        && !body.starts_with(b" ")
        && line::statement(body).is_none()
        && line::detail(body).is_none();
    if is_heading {
        echo(line);
    } else if is_new_tag && !matches!(line::statement(body), Some(line::Statement::Banner)) {
        echo(prefix);
    }
}
