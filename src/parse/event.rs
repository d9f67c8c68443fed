//! What the parsers tell whoever listens.

use crate::model::{Assertion, Frame, ProblemKind, Report, Text};

/// One rank's or worker's share of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub usize);

impl StreamId {
    pub const UNTAGGED: Self = Self(0);
}

#[derive(Debug)]
pub enum Event<'a> {
    /// The prefix that marks this stream's lines.
    Named(Option<Text>),
    /// A banner, or the start of an XML document.
    Started,
    Report(Sighting<'a>),
    /// A lone line that is a report only if the summary counts one more than was seen.
    Stray(Text),
    /// A record that the summary counts, but that describes no fault.
    Information,
    /// Only memcheck prints it, and only with `--leak-check`.
    LeakSummary,
    Summary {
        errors: u64,
        /// The other tools share their wording.
        is_racecheck: bool,
    },
    NotPrinted(u64),
    DocumentEnded,
    Problem(ProblemKind, Option<Text>),
    Assertion(Assertion),
    LocalAtomic {
        at: Frame,
        line: &'a [u8],
    },
}

/// A report with what is worth keeping only for the first of its kind.
#[derive(Clone, Copy, Debug)]
pub struct Sighting<'a> {
    pub report: &'a Report,
    /// Its lines without the stacks, each ended by a newline.
    pub lines: &'a [u8],
    pub test: Option<&'a Text>,
}

pub trait Sink {
    fn accept(&mut self, stream: StreamId, event: Event<'_>);
}

/// Receives each line that is the program's own, as it arrives.
pub type Echo<'a> = &'a mut dyn FnMut(&[u8]);
