//! Bytes to events. Parsers know the sanitizer's formats and nothing of causes.

mod buffer;
mod crash;
pub mod dump;
mod event;
mod grammar;
mod stack_cache;
pub mod test_mark;
mod text;
mod token;
mod wording;
mod xml;

use std::io::Read;

use self::buffer::Buffer;
use crate::model::{ProblemKind, Text};

pub use self::crash::{CrashEvent, Moment, Sign, Source, announces_dump};
pub use self::event::{Echo, Event, Sighting, Sink, StreamId};
pub use self::text::{Marks, asserting_thread, kind_of, parse_assertion};
pub use self::xml::ROOT_TAG as XML_ROOT_TAG;

/// Reads UTF-8 text, switching to XML for each of the sanitizer's documents in it.
pub fn parse(
    reader: impl Read,
    text: &mut impl Sink,
    xml: &mut impl Sink,
    crashes: &mut dyn FnMut(CrashEvent<'_>),
    echo: Option<Echo<'_>>,
) -> Marks {
    let mut buffer = Buffer::new(reader);
    let mut text_parser = text::Parser::new(text, echo);
    let mut xml_parser = None;
    let mut scanner = crash::Scanner::new(crashes);
    while text_parser.read_until_xml(&mut buffer, |lines, marked| scanner.scan(lines, marked)) {
        xml_parser.get_or_insert_with(xml::Parser::default).read_document(&mut buffer, xml);
    }
    let marks = text_parser.finish();
    if let Some(error) = buffer.into_error() {
        text.accept(
            StreamId::UNTAGGED,
            Event::Problem(ProblemKind::Damaged, Some(Text::new(error.to_string()))),
        );
    }
    if xml_parser.is_some() { Marks::Plain } else { marks }
}
