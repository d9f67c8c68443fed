//! Tells what a stream of bytes holds, and reads it.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use flate2::read::MultiGzDecoder;

use super::progress::Progress;
use super::{Item, archive, json};
use crate::error::Error;
use crate::group::{Collector, Digest};
use crate::parse::{self, Echo};
use crate::problem::ProblemKind;
use crate::text::Text;
use crate::{limits, stored};

const MAGIC_BYTES: u64 = 6;
const TAR_MAGIC: Range<usize> = 257..262;

/// One input may hold both text and XML.
pub struct Part {
    pub digest: Digest,
    pub fingerprints: Vec<u64>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Xml,
    StoredReport,
}

impl From<Digest> for Part {
    fn from(digest: Digest) -> Self {
        Self { digest, fingerprints: Vec::new(), form: Form::Text }
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub progress: &'a Progress,
    /// How many archives this is inside.
    pub depth: usize,
}

impl Reader<'_> {
    /// No parts means an unrelated file.
    pub fn content(
        self,
        bytes: &mut dyn Read,
        item: &Item,
        echo: Option<Echo<'_>>,
    ) -> Result<Vec<Part>, Error> {
        let problem = |kind, detail: &str| {
            Ok(vec![Digest::with_problem(&item.name, kind, Some(Text::new(detail))).into()])
        };
        if self.depth > limits::ARCHIVE_DEPTH {
            return problem(ProblemKind::OverLimit, "archive nesting");
        }
        let unreadable = |error| Error::read(Path::new(&*item.name), error);
        // A live pipe must not wait for a tar header's worth of output.
        let mut magic = Vec::new();
        match bytes
            .take(if echo.is_some() { MAGIC_BYTES } else { TAR_MAGIC.end as u64 })
            .read_to_end(&mut magic)
        {
            Err(error) if self.depth == 0 => return Err(unreadable(error)),
            Err(error) => return problem(ProblemKind::Damaged, &error.to_string()),
            Ok(_) => {}
        }
        let mut bytes = magic.as_slice().chain(bytes);
        let inner = Self { depth: self.depth + 1, ..self };
        match magic[..] {
            [0x1f, 0x8b, ..] => inner.content(&mut MultiGzDecoder::new(bytes), item, echo),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                inner.content(&mut zstd::Decoder::new(bytes).map_err(unreadable)?, item, echo)
            }
            [b'P', b'K', 3, 4, ..] => inner.archive(archive::unzip, &mut bytes, item),
            _ if magic.get(TAR_MAGIC) == Some(b"ustar") => {
                inner.archive(archive::untar, &mut bytes, item)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] | [b'B', b'Z', b'h', _, b'1', b'A', ..]
                if item.was_named
                    || [".log.", ".txt.", ".out.", ".xml."]
                        .iter()
                        .any(|kind| item.name.contains(kind)) =>
            {
                Err(Error::new(
                    format!("{} is compressed with xz or bzip2", item.name),
                    "unpack it first: `xzcat FILE | sanalyze`, or `bzcat`",
                ))
            }
            [b'N', b'V', b'M', b'R', ..] => Err(Error::new(
                format!("{} is in the binary format of compute-sanitizer --save", item.name),
                "print it as text with `compute-sanitizer --read FILE | sanalyze`, or add --xml \
                 when saving",
            )),
            _ if is_binary(&magic) && item.was_named => Err(Error::new(
                format!("{} is binary data, not a log", item.name),
                "pass the sanitizer's text or XML; to run a program, use `sanalyze run -- PROGRAM`",
            )),
            _ if is_binary(&magic) => Ok(Vec::new()),
            _ => text(stored::decode(bytes), item, echo),
        }
    }
}

/// Counts controls that no terminal output has. NUL is not one, and UTF-16 may have any byte.
fn is_binary(start: &[u8]) -> bool {
    let controls =
        start.iter().filter(|byte| matches!(byte, 1..=6 | 0x10..=0x1a | 0x1c..=0x1f)).count();
    controls >= 12 && encoding_rs::Encoding::for_bom(start).is_none() && !start.contains_str("====")
}

fn text(decoded: impl Read, item: &Item, echo: Option<Echo<'_>>) -> Result<Vec<Part>, Error> {
    let mut decoded = io::BufReader::with_capacity(json::HEAD_BYTES, decoded);
    let (head, failure) = json::head(&mut decoded);
    let text = head.as_slice().chain(Failing(failure)).chain(decoded);
    if json::is_report(&head) {
        return Ok(vec![Part { form: Form::StoredReport, ..json::read(text, &item.name)?.into() }]);
    }
    let (parts, is_related) = log(text, &item.name, echo);
    Ok(if is_related || item.was_named { parts } else { Vec::new() })
}

/// Replays an error that was met while looking ahead.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// Also returns whether this is a log, and not some other file that may quote one.
fn log(text: impl Read, name: &Text, echo: Option<Echo<'_>>) -> (Vec<Part>, bool) {
    let (mut from_text, mut from_xml) = (Collector::new(name), Collector::new(name));
    let marked = parse::parse(text, &mut from_text, &mut from_xml, echo);
    let mut parts =
        Vec::from([(from_text, Form::Text), (from_xml, Form::Xml)].map(|(collector, form)| {
            let (digest, fingerprints) = collector.finish();
            Part { digest, fingerprints, form }
        }));
    parts.retain(|Part { digest, fingerprints, .. }| {
        !fingerprints.is_empty()
            || !digest.groups.is_empty()
            || !digest.problems.is_empty()
            || digest.counts.not_printed > 0
    });
    // Damage may have hidden the marks. Only a build log has findings with no reports.
    let is_related = marked
        || parts.iter().any(|Part { digest, .. }| {
            digest.problems.iter().any(|problem| problem.kind == ProblemKind::Damaged)
                || (digest.counts.parsed == 0 && !digest.groups.is_empty())
        });
    if parts.iter().all(|part| part.fingerprints.is_empty() && part.digest.problems.is_empty()) {
        parts.push(Digest::with_problem(name, ProblemKind::NoOutput, None).into());
    }
    (parts, is_related)
}

/// One plain log, as text or XML.
pub fn read_log(bytes: impl Read, name: &Text) -> Digest {
    let mut digest = Digest::default();
    log(stored::decode(bytes), name, None).0.into_iter().for_each(|part| digest.merge(part.digest));
    digest
}
