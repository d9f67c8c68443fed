//! Bytes to events. Parsers know the sanitizer's formats and nothing of causes.

mod buffer;
mod grammar;
mod stack_cache;
mod text;
mod token;
mod xml;

use std::io::Read;

use self::buffer::Buffer;
pub use self::text::is_assertion;
use crate::problem::ProblemKind;
use crate::report::{Assertion, Frame, Report};
use crate::text::Text;

/// One rank's or worker's share of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub usize);

impl StreamId {
    pub const UNTAGGED: Self = Self(0);
}

#[derive(Debug)]
pub enum Event<'a> {
    /// The prefix that marks this stream's lines.
    Named(Text),
    /// A banner, or the start of an XML document.
    Started,
    Report(Sighting<'a>),
    /// A lone line that is a report only if the summary counts one more than was seen.
    Stray(Text),
    /// A record that the summary counts, but that describes no fault.
    Information,
    Summary {
        errors: u64,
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

/// Reads UTF-8 text, switching to XML for each of the sanitizer's documents in it.
///
/// Returns whether anything bore the sanitizer's own marks, as opposed to merely quoting it.
pub fn parse(
    reader: impl Read,
    text: &mut impl Sink,
    xml: &mut impl Sink,
    echo: Option<Echo<'_>>,
) -> bool {
    let mut buffer = Buffer::new(reader);
    let mut text_parser = text::Parser::new(text, echo);
    let mut xml_parser = None;
    while text_parser.read_until_xml(&mut buffer) {
        xml_parser.get_or_insert_with(xml::Parser::default).read_document(&mut buffer, xml);
    }
    let marked = text_parser.finish();
    if let Some(error) = buffer.into_error() {
        text.accept(
            StreamId::UNTAGGED,
            Event::Problem(ProblemKind::Damaged, Some(Text::new(error.to_string()))),
        );
    }
    marked || xml_parser.is_some()
}
