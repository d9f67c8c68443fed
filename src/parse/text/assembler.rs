//! Puts the lines of one stream together into reports.

use bstr::ByteSlice;

use super::ctest::Outcomes;
use super::frames;
use super::line::{self, Detail, Statement};
use crate::model::{
    Address, Extent, Fault, Kind, Level, Memo, Notice, Operation, ProblemKind, Report, Text, Thread,
};
use crate::parse::event::{Event, Sighting, Sink, StreamId};
use crate::parse::grammar::{self, Headline};
use crate::parse::stack_cache::{RawStacks, StackCache};
use crate::parse::wording;

/// Enough for any known report; an unknown one is kept up to here.
const KEPT_BYTES: usize = 64 << 10;

/// A line with its prefix removed.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub text: &'a [u8],
    /// Whether the sanitizer's `=========` vouches for it.
    pub marked: bool,
}

/// Where a stream's events go.
pub struct Outlet<'a, S> {
    pub sink: &'a mut S,
    pub cache: StackCache,
    /// Whether a banner, a summary or a marked report has been seen.
    pub saw_sanitizer: bool,
    pub saw_marker: bool,
    pub outcomes: Outcomes,
    /// Looking one up is faster than taking it apart again.
    pub headlines: Memo<Vec<u8>, Option<(Kind, Level)>>,
}

impl<S> Outlet<'_, S> {
    fn statement<'t>(&mut self, text: &'t [u8]) -> Option<Statement<'t>> {
        let parse = || grammar::headline(text).map(|headline| (headline.kind, headline.level));
        if grammar::is_repetitive(text)
            && let Some((kind, level)) = self.headlines.get(text, text.len(), parse)
        {
            return Some(Statement::Headline(Headline { level, ..Headline::of(kind) }));
        }
        line::statement(text)
    }
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Report(Kind),
    /// An unknown line: a new kind of report, a notice, or the program's own decoration.
    Unknown,
}

pub struct Assembler {
    id: StreamId,
    state: State,
    level: Level,
    thread: Option<Thread>,
    address: Option<Address>,
    allocation: Option<Extent>,
    block_rank: Option<u64>,
    lines: Vec<u8>,
    stacks: RawStacks,
    started: bool,
    /// Whether the open report's first line had the marker.
    marked: bool,
    /// The CTest test that this stream is the output of.
    pub suite: Option<Text>,
    /// The GoogleTest or pytest test that is running.
    pub case: Option<Text>,
}

impl Assembler {
    pub fn new(id: StreamId) -> Self {
        Self {
            id,
            state: State::Idle,
            level: Level::Error,
            thread: None,
            address: None,
            allocation: None,
            block_rank: None,
            lines: Vec::new(),
            stacks: RawStacks::default(),
            started: false,
            marked: false,
            suite: None,
            case: None,
        }
    }

    #[inline(always)]
    pub fn feed(&mut self, body: Body<'_>, out: &mut Outlet<'_, impl Sink>) {
        let text = line::without_indentation(body.text);
        match line::detail(text) {
            Some(_) if matches!(self.state, State::Idle) => {}
            Some(detail) => self.add(detail, text),
            None => self.feed_other(text, body, out),
        }
    }

    /// `text` is the body without its indentation, and is no detail.
    fn feed_other(&mut self, text: &[u8], body: Body<'_>, out: &mut Outlet<'_, impl Sink>) {
        if text.is_empty() {
            // A stream-ordered race has blank lines between its stacks.
            if body.marked && !matches!(self.state, State::Report(Kind::StreamOrder { .. })) {
                self.finish(true, out);
            }
        } else if let Some(statement) = out.statement(text) {
            self.finish(false, out);
            self.marked = body.marked;
            self.state_fact(statement, Body { text, ..body }, out);
        } else if let State::Report(Kind::Access(access)) = &mut self.state
            && access.fault == Fault::Unstated
            && let Some(fault) = wording::fault_without_address(text)
        {
            access.fault = fault;
            self.keep(text);
        } else if body.text.starts_with(b"  ") || text[0].is_ascii_digit() {
            if !matches!(self.state, State::Idle) && body.marked {
                self.keep(text);
            }
        } else if body.marked || !matches!(self.state, State::Report(_)) || self.stacks.has_frames()
        {
            self.finish(false, out);
            (self.state, self.marked) = (State::Unknown, body.marked);
            self.level = if text.starts_with(b"Warning") { Level::Warning } else { Level::Error };
            self.keep(text);
        }
    }

    fn state_fact(
        &mut self,
        statement: Statement<'_>,
        body: Body<'_>,
        out: &mut Outlet<'_, impl Sink>,
    ) {
        out.saw_sanitizer |= body.marked || self.started;
        let event = match statement {
            Statement::Headline(headline) => return self.begin(headline, body.text),
            Statement::Banner => {
                (self.started, self.case) = (true, None);
                Event::Started
            }
            // A script that mentions the summary does not make a clean run.
            Statement::Summary { errors: 0, .. } if !body.marked && !self.started => return,
            Statement::Summary { errors, is_racecheck } => {
                if errors > 0 {
                    out.outcomes.note_reports(self.suite.as_ref());
                }
                Event::Summary { errors, is_racecheck }
            }
            Statement::LeakSummary => Event::LeakSummary,
            Statement::NotPrinted(errors) => Event::NotPrinted(errors),
            Statement::Information => Event::Information,
            Statement::Notice(Notice { kind, counted }) => {
                if counted {
                    out.sink.accept(self.id, Event::Information);
                }
                if let (ProblemKind::ProgramFailed, Some(test)) = (kind, &self.suite) {
                    return out.outcomes.note_error_status(test);
                }
                Event::Problem(
                    kind,
                    (kind == ProblemKind::NotChecked).then(|| Text::new(body.text)),
                )
            }
        };
        out.sink.accept(self.id, event);
    }

    fn begin(&mut self, headline: Headline<'_>, text: &[u8]) {
        (self.level, self.address, self.allocation) =
            (headline.level, headline.address, headline.allocation);
        if let Some((operation, place)) = headline.side {
            self.add_side(operation, place);
        }
        if matches!(&headline.kind, Kind::Api(failure) if failure.is_chevron_launch()) {
            self.stacks.push(frames::LAUNCH, b"");
        }
        self.state = State::Report(headline.kind);
        self.keep(text);
    }

    #[inline(always)]
    fn add(&mut self, detail: Detail<'_>, text: &[u8]) {
        match (detail, &mut self.state) {
            (Detail::HostFrame(frame), _) => return self.stacks.push_frame(frames::HOST, frame),
            (Detail::At(frame) | Detail::DeviceFrame(frame), _) => {
                return self.stacks.push_frame(frames::DEVICE, frame);
            }
            (Detail::Module(path), _) => return self.stacks.push(frames::MODULE, path),
            (Detail::Backtrace { at_launch }, _) => {
                if at_launch {
                    self.stacks.push(frames::LAUNCH, b"");
                }
                return self.stacks.push(frames::BACKTRACE, b"");
            }
            (Detail::Thread(thread), _) => self.thread = Some(thread),
            (Detail::Address(address, fault), state) => {
                self.address = address;
                if let (State::Report(Kind::Access(access)), Some(fault)) = (state, fault) {
                    access.fault = fault;
                }
            }
            (Detail::Side { operation, place, .. }, State::Report(Kind::GlobalRace)) => {
                self.add_side(operation, place);
            }
            (Detail::Nearest(allocation), _) => self.allocation = Some(allocation),
            (Detail::DeviceHeap, State::Report(Kind::Access(access))) => access.device_heap = true,
            (Detail::Unwritten(more), State::Report(Kind::Unused { bytes, .. })) => {
                *bytes = Some(bytes.unwrap_or(0).saturating_add(more));
            }
            (Detail::Side { operation, place, block_rank }, State::Report(Kind::Race(race))) => {
                race.across_blocks |= block_rank.is_some()
                    && self.block_rank.is_some_and(|rank| Some(rank) != block_rank);
                if text.ends_with(b")") {
                    grammar::annotate(race, text);
                }
                self.block_rank = block_rank;
                self.add_side(operation, place);
            }
            _ => {}
        }
        self.keep(text);
    }

    fn add_side(&mut self, operation: Operation, place: &[u8]) {
        self.stacks.push_frame(
            if operation == Operation::Read { frames::READ } else { frames::WRITE },
            place,
        );
    }

    #[inline]
    fn keep(&mut self, text: &[u8]) {
        if self.lines.len() < KEPT_BYTES {
            self.lines.extend_from_slice(text);
            self.lines.push(b'\n');
        }
    }

    /// Ends the open report. `terminated` says that the blank line after every record was there.
    pub fn finish(&mut self, terminated: bool, out: &mut Outlet<'_, impl Sink>) {
        match std::mem::take(&mut self.state) {
            State::Idle => return,
            // Among marked lines, a lone unmarked one is the program's, whatever it sounds like.
            State::Report(_) if !self.marked && out.saw_marker && !self.stacks.has_frames() => {
                self.finish_unknown(true, out)
            }
            State::Report(kind) => self.emit(kind, out),
            State::Unknown => self.finish_unknown(terminated, out),
        }
        (self.thread, self.address, self.allocation, self.block_rank) = (None, None, None, None);
        self.lines.clear();
        self.stacks.clear();
    }

    fn finish_unknown(&mut self, terminated: bool, out: &mut Outlet<'_, impl Sink>) {
        let first_line = self.lines.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let has_custom_marker = self.started && !out.saw_marker && self.id != StreamId::UNTAGGED;
        let is_notice = first_line.starts_with(b"Error:")
            || (terminated && first_line.starts_with(b"Warning:"));
        if self.thread.is_some() || (self.marked && self.stacks.has_frames()) {
            self.emit(wording::sentence(first_line), out);
        } else if self.marked && is_escaped(first_line) {
            let detail = Text::new("the sanitizer's lines are escaped inside a string");
            out.sink.accept(self.id, Event::Problem(ProblemKind::Unread, Some(detail)));
        } else if (self.marked || has_custom_marker) && is_notice {
            out.sink.accept(
                self.id,
                Event::Problem(ProblemKind::NotChecked, Some(Text::new(first_line))),
            );
            if terminated {
                out.sink.accept(self.id, Event::Information);
            }
        } else if terminated {
            out.sink.accept(self.id, Event::Stray(Text::new(first_line)));
        }
    }

    fn emit(&self, kind: Kind, out: &mut Outlet<'_, impl Sink>) {
        if self.stacks.overflowed() {
            out.sink.accept(
                self.id,
                Event::Problem(ProblemKind::OverLimit, Some(Text::new("stack depth"))),
            );
        }
        let report = Report {
            kind,
            level: self.level,
            thread: self.thread,
            address: self.address,
            allocation: self.allocation,
            stacks: out.cache.get(&self.stacks, frames::parse_stacks),
        };
        let test = self.case.as_ref().or(report.stacks.test()).or(self.suite.as_ref());
        out.sink
            .accept(self.id, Event::Report(Sighting { report: &report, lines: &self.lines, test }));
    }
}

/// Whether a log was quoted with its line breaks spelled out, as by Python's `repr` or in JSON.
fn is_escaped(line: &[u8]) -> bool {
    line.starts_with(br"COMPUTE-SANITIZER\") || line.contains_str(r"\n========= ")
}
