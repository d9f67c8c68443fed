//! The sanitizer's suppression files. They are trimmed XML reports, so patterns and gaps give them away.

use std::io::{Cursor, Read};

use bstr::ByteSlice;

use super::format::{Failing, Format, Opened};
use super::text::TEXT;
use crate::error::Error;
use crate::input::part::Part;
use crate::parse;

/// How far to look for those.
const HEAD_BYTES: u64 = 64 << 10;

const SUPPRESSIBLE_KINDS: [&str; 4] = ["Api", "Initcheck", "InitcheckApiError", "Analysis"];

/// Any other XML is passed on as text.
pub const XML: Format = Format {
    recognises: |start, _| {
        let start = start.trim_start_with(|c| c.is_whitespace() || c == '\u{feff}');
        ["<?xml", "<!--", parse::XML_ROOT_TAG].iter().any(|opening| start.starts_with_str(opening))
    },
    open: |mut bytes, item, echo| {
        let mut head = Vec::new();
        let error = bytes.by_ref().take(HEAD_BYTES).read_to_end(&mut head).err();
        if !is_suppression_file(&head) {
            let whole = Cursor::new(head).chain(Failing(error)).chain(bytes);
            return (TEXT.open)(Box::new(whole), item, echo);
        }
        if item.was_named {
            return Err(Error::new(
                format!("{} is a suppression file, not a report", item.name),
                "pass it to compute-sanitizer with --suppressions, and pass sanalyze the log",
            ));
        }
        Ok(Opened::Silent(Box::new(Part::unrelated(&item.name))))
    },
    lacks: TEXT.lacks,
};

/// The file's own name says nothing: it may be the report of a test of non-maximum suppression.
fn is_suppression_file(head: &[u8]) -> bool {
    head.contains_str(parse::XML_ROOT_TAG)
        && !head.contains_str("========= ")
        && (has_patterns(head) || is_trimmed(head))
}

/// No name that the sanitizer writes starts or ends with a wildcard.
fn has_patterns(head: &[u8]) -> bool {
    let has_wildcard = |field: &str| {
        head.contains_str(format!("<{field}>.*")) || head.contains_str(format!(".*</{field}>"))
    };
    ["func", "module", "path", "text"].into_iter().any(has_wildcard)
}

/// The sanitizer gives each record a text, and each native frame an address.
fn is_trimmed(head: &[u8]) -> bool {
    let Some((records, _)) = head.rsplit_once_str("</record>") else { return false };
    let is_suppressible = |from_kind: &[u8]| {
        SUPPRESSIBLE_KINDS.iter().any(|kind| from_kind.starts_with_str(format!("{kind}<")))
    };
    (!records.contains_str("<text>")
        || records.contains_str("<frame>") && !records.contains_str("<pc>"))
        && records.split_str("<kind>").skip(1).all(is_suppressible)
}
