//! Logs inside string literals: Docker's JSON log, notebooks, structured logs, Python's `repr`.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::{ByteSlice, ByteVec};
use memchr::memmem::Finder;
use memchr::{memchr, memchr2};

use super::prefix;
use crate::parse::token::finder;

/// Fields of a structured log that say which process wrote a line.
const WRITERS: [&str; 6] = ["rank", "pid", "host", "pod", "container", "worker"];
/// A line has few strings unless it is a whole document, and then those that open also close.
const UNCLOSED_QUOTES: usize = 8;

/// The log that the strings in `line` hold, with the tag of their writer before each of its lines.
pub fn unquote(line: &[u8]) -> Option<Vec<u8>> {
    let is_record = matches!(line.trim_ascii_start().first(), Some(b'{' | b'"'));
    let (mut log, mut tag) = (Vec::new(), None);
    for range in strings(line) {
        let string = &line[range.clone()];
        if !(is_record && string.ends_with(br"\n") || finder!("========").find(string).is_some()) {
            continue;
        }
        let text = unescape(string);
        if !(is_record && text.ends_with(b"\n") || text.lines().any(is_marked)) {
            continue;
        }
        let (before, after) = (&line[..range.start], &line[range.end..]);
        if tag.is_none() && is_marked(before) {
            return None;
        }
        let tag = tag.get_or_insert_with(|| writer(before, after));
        for inner in text.lines() {
            log.push_str(&*tag);
            log.push_str(inner);
            log.push(b'\n');
        }
    }
    tag.map(|_| log)
}

fn is_marked(line: &[u8]) -> bool {
    prefix::split_marked(line).is_some()
}

/// Where the content of each string is. One that was cut off ends with the line.
fn strings(line: &[u8]) -> Vec<Range<usize>> {
    let (mut strings, mut start, mut unclosed) = (Vec::new(), 0, 0);
    while unclosed < UNCLOSED_QUOTES
        && let Some(at) = memchr2(b'"', b'\'', &line[start..])
    {
        let (before, quote) = (&line[..start + at], line[start + at]);
        start += at + 1;
        let before = before.trim_suffix(b"b");
        if before.last().is_some_and(u8::is_ascii_alphanumeric) {
            continue;
        }
        match closing(&line[start..], quote) {
            Some(length) => {
                strings.push(start..start + length);
                start += length + 1;
            }
            None if line[start..].contains_str(r"\n========") => {
                strings.push(start..line.len());
                break;
            }
            None => unclosed += 1,
        }
    }
    strings
}

fn closing(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr2(quote, b'\\', text.get(at..)?)?;
        if text[at] == quote {
            return (!text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)).then_some(at);
        }
        at += 2;
    }
}

/// JSON's escapes and Python's. Any other backslash stays, since logs are pasted with any.
fn unescape(mut string: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(string.len());
    while let Some(at) = memchr(b'\\', string) {
        text.extend_from_slice(&string[..at]);
        let escape = &string[at + 1..];
        let code = |digits| u32::from_str_radix(escape.get(1..=digits)?.to_str().ok()?, 16).ok();
        let (byte, length) = match escape.first() {
            Some(b'n') => (b'\n', 1),
            Some(b'r') => (b'\r', 1),
            Some(b't') => (b'\t', 1),
            Some(&byte @ (b'\\' | b'"' | b'\'' | b'/')) => (byte, 1),
            Some(b'x') if let Some(code) = code(2) => (code as u8, 3),
            Some(b'u') if let Some(code) = code(4) => {
                text.push_char(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
                string = &escape[5..];
                continue;
            }
            _ => (b'\\', 0),
        };
        text.push(byte);
        string = &escape[length..];
    }
    text.extend_from_slice(string);
    text
}

/// The numbered words in front of a record, and those of its fields that name a process.
fn writer(before: &[u8], after: &[u8]) -> Vec<u8> {
    let (lead, fields) = before.split_at(before.find_byteset(b"{(\"'").unwrap_or(before.len()));
    let mut timeless = Vec::new();
    prefix::write_tag(lead, &mut timeless);
    let is_numbered = |word: &&[u8]| word.iter().any(u8::is_ascii_digit);
    let mut words: Vec<_> = timeless.fields().filter(is_numbered).map(<[u8]>::to_vec).collect();
    words.extend(writer_fields(fields));
    words.extend(writer_fields(after));
    words.into_iter().flat_map(|word| word.into_iter().chain(*b" ")).collect()
}

/// `"rank": 3` and `rank=3` both give the latter.
fn writer_fields(fields: &[u8]) -> Vec<Vec<u8>> {
    static KEYS: LazyLock<[Finder<'_>; WRITERS.len()]> = LazyLock::new(|| WRITERS.map(Finder::new));
    if KEYS.iter().all(|key| key.find(fields).is_none()) {
        return Vec::new();
    }
    let names_writer = |field: &Vec<u8>| {
        field.contains(&b'=') && WRITERS.iter().any(|writer| field.starts_with_str(writer))
    };
    let fields = fields.replace("\": ", "\":").replace("\":", "=");
    let fields = fields.fields_with(|c| " ,{}".contains(c)).map(|field| field.replace("\"", ""));
    fields.filter(names_writer).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_strings_that_hold_a_log_are_unquoted() {
        for (line, expected) in [
            (r#"{"log":"========= a\u003cb\n","time":"10:00:01"}"#, Some("========= a<b\n")),
            (r#"{"msg": "========= a", "rank": 3}"#, Some("rank=3 ========= a\n")),
            (r#"   "step 1\n","#, Some("step 1\n")),
            (r"[r1]: it's b'x\n========= \'a\''", Some("[r1]: x\n[r1]: ========= 'a'\n")),
            (r"Error: 'x\n========= cut of", Some("x\n========= cut of\n")),
            (r#""C:\new" ========= at k"#, None),
            (r#"open "a ========= Program hit 1 due to "b c" on"#, None),
            (r"print('========= heading =========')", None),
        ] {
            assert_eq!(unquote(line.as_bytes()), expected.map(Vec::from), "{line}");
        }
    }
}
