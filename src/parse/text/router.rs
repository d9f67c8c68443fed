//! Keeps interleaved streams apart.
//!
//! A tag names a stream only once it repeats. Until then its line is held back, because it may be
//! stray output glued to another stream's tag, or a line number that will never be seen again.
//!
//! A number in a tag is a rank or a counter, such as of seconds. Each rank prints a banner, so a
//! higher number that comes without one continues the stream of the lower.

use std::collections::VecDeque;

use bstr::ByteSlice;
use foldhash::HashMap;
use itertools::Itertools;

use super::assembler::{Assembler, Body, Outlet};
use super::known_prefix::KnownPrefix;
use super::line::{self, Statement};
use super::program::{self, Remark};
use super::tags::Tags;
use super::{clock, ctest, prefix};
use crate::model::{ProblemKind, Text, clip, limits};
use crate::parse::event::{Event, Sink, StreamId};

/// How many of the latest held lines may still turn out to be glued.
const GLUE_WINDOW: usize = 8;
const HELD_BYTES: usize = 16 << 20;
/// Tags that each unmarked line is compared with.
const UNMARKED_TAGS: usize = 256;

/// Streams that each new tag may continue.
const STARTED_TAGS: usize = 256;

struct Held {
    text: Vec<u8>,
    marked: bool,
    /// The test whose name was glued in front.
    case: Option<Text>,
}

/// The latest tag of a stream that has had a banner.
struct Started {
    tag: Vec<u8>,
    /// Where in the tag a number has proved to be a counter.
    counter: Option<usize>,
}

pub struct Router<'a, S> {
    pub out: Outlet<'a, S>,
    streams: Vec<Assembler>,
    tags: Tags,
    /// The tag of the previous line and its stream, while no line is held after it.
    current: Option<(Vec<u8>, StreamId)>,
    held: HashMap<Vec<u8>, Held>,
    held_order: VecDeque<Vec<u8>>,
    held_bytes: usize,
    started: VecDeque<Started>,
    /// Tags seen with a custom or lost marker, longest first.
    unmarked: Vec<Vec<u8>>,
    /// CTest's tests by number, which is also the tag that it gives their output.
    numbered_tests: HashMap<u64, Text>,
    /// Of the latest line. The next one often has the same.
    prefix: KnownPrefix,
    tag: Vec<u8>,
}

impl<'a, S: Sink> Router<'a, S> {
    pub fn new(out: Outlet<'a, S>) -> Self {
        Self {
            out,
            streams: vec![Assembler::new(StreamId::UNTAGGED)],
            tags: Tags::new(),
            current: None,
            held: HashMap::default(),
            held_order: VecDeque::new(),
            held_bytes: 0,
            started: VecDeque::new(),
            unmarked: Vec::new(),
            numbered_tests: HashMap::default(),
            prefix: KnownPrefix::default(),
            tag: Vec::new(),
        }
    }

    /// Returns whether the line's tag has not been seen before.
    #[inline]
    pub fn route(&mut self, prefix: &[u8], body: Body<'_>) -> bool {
        if !self.prefix.matches(prefix) {
            self.prefix.learn(prefix, &mut self.tag);
        }
        self.out.saw_marker |= body.marked;
        let id = match &self.current {
            Some((tag, id))
                if tag.len() == self.tag.len() && (tag.is_empty() || *tag == self.tag) =>
            {
                *id
            }
            _ => match self.switch(prefix, body) {
                Some(id) => id,
                None => return true,
            },
        };
        self.streams[id.0].feed(body, &mut self.out);
        false
    }

    /// The stream that the latest line went to, unless that was held back.
    #[inline]
    pub fn current_stream(&mut self) -> Option<(&KnownPrefix, &mut Assembler, &mut Outlet<'a, S>)> {
        let (_, id) = self.current.as_ref().filter(|(tag, _)| *tag == self.tag)?;
        Some((&self.prefix, &mut self.streams[id.0], &mut self.out))
    }

    /// Routes a statement that has no marker, and expects more lines with its prefix.
    pub fn route_unmarked(&mut self, prefix: &[u8], text: &[u8]) {
        // Some statements are indented, which makes no new tag.
        let indentation = self
            .unmarked
            .iter()
            .find_map(|tag| prefix::strip_tag(prefix, tag))
            .filter(|rest| rest.trim_ascii().is_empty());
        self.route(
            &prefix[..prefix.len() - indentation.map_or(0, <[u8]>::len)],
            Body { text, marked: false },
        );
        // A pasted headline may follow words of the writer's, and its details none.
        let bare = (!matches!(line::statement(text), Some(Statement::Banner))).then(Vec::new);
        for tag in bare.into_iter().chain([self.tag.clone()]) {
            if !self.unmarked.contains(&tag) {
                if self.unmarked.len() == UNMARKED_TAGS {
                    self.unmarked.remove(0);
                }
                let at = self.unmarked.partition_point(|known| known.len() > tag.len());
                self.unmarked.insert(at, tag);
            }
        }
    }

    pub fn expects_unmarked(&self) -> bool {
        !self.unmarked.is_empty()
    }

    /// Offers a line to the unmarked stream whose tag it has. Returns whether it is part of a report.
    pub fn continue_unmarked(&mut self, line: &[u8]) -> bool {
        let Some(text) = self.unmarked.iter().find_map(|tag| prefix::strip_tag(line, tag)) else {
            return false;
        };
        let prefix = &line[..line.len() - text.len()];
        let is_detail = line::detail(text.trim_ascii_start()).is_some();
        // Where other lines are marked, an unknown unmarked one is the program's.
        if is_detail || !self.out.saw_marker {
            self.route(prefix, Body { text, marked: false });
        }
        is_detail
    }

    /// Finds the stream for the latest tag, or holds the line back.
    #[cold]
    fn switch(&mut self, prefix: &[u8], body: Body<'_>) -> Option<StreamId> {
        if self.held_order.is_empty()
            && let Some(id) = self.tags.get(&self.tag)
        {
            let (tag, current) = self.current.get_or_insert((Vec::new(), id));
            tag.clone_from(&self.tag);
            *current = id;
            return Some(id);
        }
        let tag = self.tag.clone();
        if body.marked && !self.tags.contains(&tag) && !self.held.contains_key(&tag) {
            let is_banner = matches!(line::statement(body.text), Some(Statement::Banner));
            self.follow_counter(&tag, is_banner);
            if !self.tags.contains(&tag) {
                if is_banner {
                    self.started.truncate(STARTED_TAGS - 1);
                    self.started.push_front(Started { tag: tag.clone(), counter: None });
                } else if let Some(id) = self.counted_stream_of(&tag) {
                    self.feed_glued(id, body, program::case(prefix));
                    return None;
                }
            }
        }
        let recent = self.held_order.iter().rev().take(GLUE_WINDOW).rev();
        let glued: Vec<_> = recent
            .filter(|held| prefix::is_glued(held, &tag) && self.held.contains_key(*held))
            .cloned()
            .collect();
        if !self.tags.contains(&tag) && !self.held.contains_key(&tag) && glued.is_empty() {
            self.hold(tag, body, program::case(prefix));
            return None;
        }
        let id = self.establish(&tag);
        for other in glued {
            self.release(&other, id, true);
        }
        self.current = Some((tag, id));
        Some(id)
    }

    /// Moves a stream on to `tag`, if that is its own with a counter advanced.
    fn follow_counter(&mut self, tag: &[u8], is_banner: bool) {
        let counter = |started: &Started| {
            let (field, rest) = clock::counted_on(&started.tag, tag)?;
            let is_known =
                || self.tags.contains(&started.tag) || self.held.contains_key(&started.tag);
            let is_counter = started.counter.is_none_or(|start| start == field.start);
            (rest.is_empty() && is_counter && is_known()).then_some(field)
        };
        // A clock stands before a rank.
        let candidates =
            self.started.iter().enumerate().filter(|(_, it)| !is_banner || it.counter.is_some());
        let fields = candidates.filter_map(|(at, it)| Some((at, counter(it)?)));
        let fields = fields.min_set_by_key(|(_, field)| field.start);
        let Some((latest, field)) = fields.first().cloned() else { return };
        let earlier = std::mem::replace(&mut self.started[latest].tag, tag.to_vec());
        let id = self.establish(&earlier);
        self.tags.remove(&earlier);
        self.tags.insert(tag, id);
        if self.started[latest].counter.replace(field.start).is_none() {
            let rest = [&earlier[..field.start], &earlier[field.end..]].concat();
            let name = if rest.iter().any(u8::is_ascii_digit) {
                rest.replace("[]", "")
            } else {
                Vec::new()
            };
            self.name(id, &name);
            self.streams[id.0].suite = self.suite_of(&name);
        }
        // Untagged ranks print their banners one after another.
        for (at, _) in &fields[1..] {
            self.release(&self.started[*at].tag.clone(), id, false);
        }
    }

    /// The stream whose tag `text` starts with, but for a counter that has advanced.
    fn counted_stream_of(&self, text: &[u8]) -> Option<StreamId> {
        let is_its = |it: &&Started| {
            it.counter.is_some_and(|start| {
                clock::counted_on(&it.tag, text).is_some_and(|(field, _)| field.start == start)
            })
        };
        self.tags.get(&self.started.iter().find(is_its)?.tag)
    }

    fn name(&mut self, id: StreamId, tag: &[u8]) {
        let has_name = tag.iter().any(u8::is_ascii_alphanumeric);
        let name = has_name.then(|| clip(Text::new(tag).trim_matches([' ', ':', '|']), 80).into());
        self.out.sink.accept(id, Event::Named(name));
    }

    fn suite_of(&self, tag: &[u8]) -> Option<Text> {
        ctest::test_numbers(tag).find_map(|number| self.numbered_tests.get(&number).cloned())
    }

    fn establish(&mut self, tag: &[u8]) -> StreamId {
        if let Some(id) = self.tags.get(tag) {
            return id;
        }
        let mut id = StreamId(self.streams.len());
        if id.0 > limits::STREAMS {
            id = StreamId::UNTAGGED;
            self.out
                .sink
                .accept(id, Event::Problem(ProblemKind::OverLimit, Some(Text::new("streams"))));
        } else {
            let mut stream = Assembler::new(id);
            stream.suite = self.suite_of(tag);
            self.streams.push(stream);
            self.tags.insert(tag, id);
            self.name(id, tag);
        }
        self.release(tag, id, false);
        id
    }

    fn hold(&mut self, tag: Vec<u8>, body: Body<'_>, case: Option<Text>) {
        self.current = None;
        self.held_bytes += 2 * tag.len() + body.text.len() + size_of::<Held>();
        self.held_order.push_back(tag.clone());
        self.held.insert(tag, Held { text: body.text.to_vec(), marked: body.marked, case });
        while self.held_bytes > HELD_BYTES && self.release_oldest() {}
    }

    fn release(&mut self, tag: &[u8], id: StreamId, glued: bool) {
        let Some(held) = self.held.remove(tag) else { return };
        self.held_bytes -= 2 * tag.len() + held.text.len() + size_of::<Held>();
        while self.held_order.back().is_some_and(|last| !self.held.contains_key(last)) {
            self.held_order.pop_back();
        }
        // Where the sanitizer marks its lines, a lone unmarked banner or summary only quotes it,
        // unless what stands before that banner looks like a marker too.
        let is_quote = match line::statement(&held.text)
            .filter(|_| glued && !held.marked && self.out.saw_marker)
        {
            Some(Statement::Banner) => {
                tag.trim_ascii_end().last().is_some_and(u8::is_ascii_alphanumeric)
            }
            Some(Statement::Summary { errors, .. }) => errors == 0,
            _ => false,
        };
        if is_quote {
            return;
        }
        self.feed_glued(id, Body { text: &held.text, marked: held.marked }, held.case);
    }

    /// The line ends the report before it, which belongs to the test before.
    fn feed_glued(&mut self, id: StreamId, body: Body<'_>, case: Option<Text>) {
        self.streams[id.0].feed(body, &mut self.out);
        if case.is_some() {
            self.streams[id.0].case = case;
        }
    }

    fn release_oldest(&mut self) -> bool {
        let Some(tag) = self.held_order.pop_front() else { return false };
        let id = self.tags.stream_of(&tag);
        self.release(&tag, id, true);
        true
    }

    fn stream_of_remark(&mut self, line: &[u8]) -> StreamId {
        // A stream whose banner is its only line so far is still held.
        let mut recent = self.held_order.iter().rev().take(UNMARKED_TAGS);
        if let Some(tag) = recent
            .find(|tag| self.held.contains_key(*tag) && prefix::strip_tag(line, tag).is_some())
            .cloned()
        {
            self.establish(&tag);
        }
        let mut id = self.tags.stream_of(line);
        if id == StreamId::UNTAGGED && self.started.iter().any(|started| started.counter.is_some())
        {
            let mut timeless = Vec::new();
            prefix::write_tag(line, &mut timeless);
            id = self.counted_stream_of(&timeless).unwrap_or(id);
        }
        id
    }

    /// Passes on what a line of the program's or the build's says.
    pub fn remark(&mut self, line: &[u8], remark: Remark) {
        let is_about_stream = !matches!(remark, Remark::Numbered(..) | Remark::SectionEnded { .. });
        let id = if is_about_stream { self.stream_of_remark(line) } else { StreamId::UNTAGGED };
        match remark {
            Remark::Case(name) => self.streams[id.0].case = name,
            Remark::Suite { test, outcome, progress } => {
                self.out.outcomes.end_test(&test, outcome, progress);
                self.streams[id.0].suite = Some(test);
            }
            Remark::SuiteEnded => self.streams[id.0].suite = None,
            Remark::SectionEnded { failed } => self.out.outcomes.end_section(failed),
            Remark::OutputCut => {
                let detail =
                    Text::new("CTest cut a test's output; see its --test-output-size-passed");
                self.out.sink.accept(id, Event::Problem(ProblemKind::Unread, Some(detail)));
            }
            Remark::Numbered(number, name) => {
                drop(self.numbered_tests.insert(number % limits::STREAMS as u64, name))
            }
            Remark::Assertion(assertion) => self.out.sink.accept(id, Event::Assertion(assertion)),
            Remark::LocalAtomic(at) => self.out.sink.accept(id, Event::LocalAtomic { at, line }),
        }
    }

    pub fn finish(&mut self) {
        while self.release_oldest() {}
        for stream in &mut self.streams {
            stream.finish(false, &mut self.out);
        }
        for (kind, detail) in self.out.outcomes.problems() {
            self.out.sink.accept(StreamId::UNTAGGED, Event::Problem(kind, detail));
        }
    }
}
