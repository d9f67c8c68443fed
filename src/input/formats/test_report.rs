//! JUnit's and CTest's XML reports, turned back into the log that `ctest --output-on-failure` prints.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bstr::ByteSlice;
use flate2::read::ZlibDecoder;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::format::{Failing, Format, Opened, nothing};
use crate::error::Error;
use crate::files;
use crate::model::{Text, limits};

/// CTest's `Test.xml` and `DynamicAnalysis.xml` have the root `Site`.
pub const XML: Format = Format {
    recognises: |start, _| {
        let start = start.trim_start_with(|c| c == '\u{feff}');
        let is_junit = start.contains_str("<testsuite") && !start.contains_str("name=\"sanalyze\"");
        (start.starts_with(b"<?xml") || start.starts_with(b"<testsuite"))
            && (is_junit || start.contains_str("<Site BuildName="))
    },
    open: |bytes, _, _| {
        let unwritable = |error| Error::write(&std::env::temp_dir(), error);
        let mut log = tempfile::tempfile().map_err(unwritable)?;
        let mut transcript = Transcript::new(BufWriter::new(&log));
        let damage = transcript.read(bytes).err();
        transcript.out.flush().map_err(unwritable)?;
        drop(transcript);
        log.rewind().map_err(unwritable)?;
        Ok(Opened::Stream(Box::new(log.chain(Failing(damage)))))
    },
    lacks: nothing,
};

const PASSED: &str = "   Passed";
const FAILED: &str = "***Failed";
const SKIPPED: &str = "***Skipped";

struct Transcript<W> {
    out: W,
    room: u64,
    /// The names of the open elements.
    path: Vec<String>,
    text: String,
    is_base64: bool,
    is_compressed: bool,
    test: Text,
    /// As CTest prints it, until the test's heading is written.
    outcome: Option<&'static str>,
    /// JUnit's account of a failure, which may repeat the test's output.
    failure: String,
}

impl<W: Write> Transcript<W> {
    fn new(out: W) -> Self {
        Self {
            out,
            room: limits::ARCHIVE_BYTES,
            path: Vec::new(),
            text: String::new(),
            is_base64: false,
            is_compressed: false,
            test: Text::default(),
            outcome: None,
            failure: String::new(),
        }
    }

    fn read(&mut self, bytes: impl Read) -> io::Result<()> {
        let text = files::decode(bytes).take(limits::CTEST_ELEMENT_BYTES);
        let mut reader = Reader::from_reader(BufReader::new(text));
        reader.config_mut().expand_empty_elements = true;
        let mut event = Vec::new();
        loop {
            event.clear();
            match reader.read_event_into(&mut event).map_err(io::Error::other)? {
                Event::Start(tag) => {
                    reader.get_mut().get_mut().set_limit(limits::CTEST_ELEMENT_BYTES);
                    self.open(&tag)?;
                }
                Event::End(_) => self.close()?,
                Event::Text(text) => self.text.push_str(&text),
                Event::CData(text) => self.text.push_str(&text),
                Event::GeneralRef(entity) => {
                    let escaped = format!("&{};", &*entity);
                    self.text.push_str(unescape(&escaped).as_deref().unwrap_or(&escaped));
                }
                Event::Eof if self.path.is_empty() && reader.get_ref().get_ref().limit() > 0 => {
                    return Ok(());
                }
                Event::Eof => {
                    self.close()?;
                    return Err(io::Error::other("the XML ends early"));
                }
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>) -> io::Result<()> {
        let attribute = |name: &str| {
            let value = tag.try_get_attribute(name).ok()??.value;
            Some(Text::new(unescape(&value).ok()?.as_bytes()))
        };
        let name = tag.name().0;
        match name {
            "Test" | "testcase" => {
                let test = attribute("name").unwrap_or_default();
                self.test = match attribute("classname").filter(|it| *it != test && !it.is_empty())
                {
                    Some(class) => format!("{class}.{test}").into(),
                    None => test,
                };
                self.outcome = attribute("Status").or(attribute("status")).map(|it| match &*it {
                    "passed" | "run" | "disabled" => PASSED,
                    "notrun" => "***Not Run",
                    _ => FAILED,
                });
                if name == "testcase" {
                    self.outcome.get_or_insert(PASSED);
                }
            }
            "failure" | "error" if self.outcome == Some(PASSED) => self.outcome = Some(FAILED),
            "skipped" => self.excuse(&attribute("message").unwrap_or_default()),
            _ if self.path.len() >= limits::XML_DEPTH => {
                return Err(io::Error::other("the XML is nested too deeply"));
            }
            _ => {}
        }
        self.is_base64 = attribute("encoding").as_deref() == Some("base64");
        self.is_compressed = attribute("compression").is_some();
        self.path.push(name.to_owned());
        self.text.clear();
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        let text = std::mem::take(&mut self.text);
        let name = self.path.pop().unwrap_or_default();
        match (self.path.last().map_or("", String::as_str), name.as_str()) {
            ("Test", "Name") => self.test = text.into(),
            ("NamedMeasurement", "Value") => self.excuse(&text),
            ("Measurement", "Value") | ("Test", "Log") | (_, "system-out" | "system-err") => {
                self.heading()?;
                self.output(&text)?;
                if text.contains("========= ") {
                    self.failure.clear();
                }
            }
            ("testcase", "failure" | "error") => self.failure = text,
            (_, "Test" | "testcase") => {
                self.heading()?;
                for line in std::mem::take(&mut self.failure).lines() {
                    // pytest marks the lines of an exception's message.
                    writeln!(self.out, "{}", line.trim_prefix("E  ").trim_start())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A test that was skipped on purpose has the status of one that could not be started.
    fn excuse(&mut self, reason: &str) {
        if reason == "Disabled" || reason.starts_with("SKIP_") {
            self.outcome = self.outcome.and(Some(SKIPPED));
        }
    }

    fn heading(&mut self) -> io::Result<()> {
        match self.outcome.take() {
            Some(outcome) => writeln!(self.out, "1/1 Test #1: {} ...{outcome}", self.test),
            None => Ok(()),
        }
    }

    fn output(&mut self, text: &str) -> io::Result<()> {
        if !self.is_base64 {
            return writeln!(self.out, "{text}");
        }
        // CTest pads more than base64 allows, and what it calls gzip is zlib.
        let digits = text.replace(|c: char| c == '=' || c.is_whitespace(), "");
        let bytes = STANDARD_NO_PAD.decode(digits).map_err(io::Error::other)?;
        if self.is_compressed {
            self.room -= io::copy(&mut ZlibDecoder::new(&*bytes).take(self.room), &mut self.out)?;
        } else {
            self.out.write_all(&bytes)?;
        }
        if self.room == 0 {
            return Err(io::Error::other("it unpacks to more than an archive may"));
        }
        writeln!(self.out)
    }
}
