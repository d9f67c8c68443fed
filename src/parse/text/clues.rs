//! One search for everything that could make a line matter.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memchr;

use super::line;
use crate::parse::{grammar, xml};

/// Enough of a line to tell whether it is a headline.
pub const HEADLINE_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    Marker,
    /// The marker in UTF-8, decoded as the UTF-16 that the file began in.
    MisreadMarker,
    /// How a statement starts, for lines whose marker is custom or lost. Once one is seen, any
    /// statement with its prefix is understood.
    Opening,
    /// Part of a line that [`super::program::remark`] may understand.
    Remark,
    XmlRoot,
}

/// Above 32 patterns, the vector search runs at half the speed.
const CLUES: [(&str, Clue); 32] = [
    ("========", Clue::Marker),
    ("\u{3d3d}\u{3d3d}\u{3d3d}\u{3d3d}", Clue::MisreadMarker),
    (xml::ROOT_TAG, Clue::XmlRoot),
    ("COMPUTE-SANITIZER", Clue::Opening),
    ("CUDA-MEMCHECK", Clue::Opening),
    ("ERROR SUMMARY: ", Clue::Opening),
    ("RACECHECK SUMMARY: ", Clue::Opening),
    ("Invalid ", Clue::Opening),
    ("Potential ", Clue::Opening),
    ("Uninitialized ", Clue::Opening),
    ("Race reported between ", Clue::Opening),
    ("Program hit ", Clue::Opening),
    ("CUDA API Error: ", Clue::Opening),
    ("Leaked ", Clue::Opening),
    ("Unused ", Clue::Opening),
    ("Barrier error detected", Clue::Opening),
    ("Malloc/Free ", Clue::Opening),
    ("Host API memory access error", Clue::Opening),
    ("Use-", Clue::Opening),
    ("Trace/breakpoint trap", Clue::Opening),
    ("Warp assert", Clue::Opening),
    ("Target application ", Clue::Opening),
    ("Internal Sanitizer ", Clue::Opening),
    ("Assertion `", Clue::Remark),
    // Ends GoogleTest's `[ RUN      ] ` and `[  FAILED  ] `.
    ("  ] ", Clue::Remark),
    ("OK ] ", Clue::Remark),
    ("was removed since it exceeds", Clue::Remark),
    ("py::", Clue::Remark),
    ("Start ", Clue::Remark),
    ("Test ", Clue::Remark),
    ("Cannot do atomic on local memory", Clue::Remark),
    ("unsupported operation", Clue::Remark),
];

static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let patterns = CLUES.map(|(pattern, _)| pattern);
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .build(patterns)
        .expect("a few short patterns fit")
});

/// Each clue in `text`, with its offset.
pub fn find(text: &[u8]) -> impl Iterator<Item = (usize, Clue)> {
    SEARCHER.find_iter(text).filter_map(|found| {
        let (words, clue) = CLUES[found.pattern().as_usize()];
        (!is_prose(words, &text[found.start()..])).then_some((found.start(), clue))
    })
}

/// Whether `text`, which starts with `words`, only uses them as programs do. CTest's lines go on
/// as in `Start  12: ` and `Test  #12: `.
fn is_prose(words: &str, text: &[u8]) -> bool {
    let after = &text[words.len()..];
    let next = || after.iter().find(|byte| !matches!(byte, b' ' | b'\t'));
    match words.as_bytes() {
        b"Start " => !next().is_some_and(u8::is_ascii_digit),
        b"Test " => {
            next() != Some(&b'#')
                && !after.starts_with(b"Passed.")
                && !after.starts_with(b"Failed.")
                && !after.starts_with(b"time (real)")
        }
        b"Invalid " => {
            let text = &text[..text.len().min(HEADLINE_BYTES)];
            let line = &text[..memchr(b'\n', text).unwrap_or(text.len())];
            !grammar::is_invalid_operation(line::without_fence(line.trim_ascii_end()))
        }
        _ => false,
    }
}
