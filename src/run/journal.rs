//! Turns the recorder's journal into a saved run's.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bstr::io::BufReadExt;

use super::launches::Launches;
use super::notes::Topic;
use super::pools::Reported;
use super::symbolizer::Symbolizer;
use crate::recorder::protocol::{Entry, Header, Kernel, Note, StackFrame};

/// A finished journal's lines. One with gaps is refused: it would prove that buffers never existed.
pub fn open_journal(path: &Path) -> Result<File, String> {
    let mut header = [0; Header::BYTES];
    let file = File::open(path)
        .and_then(|mut file| {
            file.read_exact(&mut header)?;
            file.seek(SeekFrom::Start(Header::LINES_START))?;
            Ok(file)
        })
        .map_err(|error| error.to_string())?;
    let header = Header::from_bytes(header);
    if header.processes.into_inner() == 0 {
        Err("the recorder did not load into the program".to_owned())
    } else if header.lost_lines.into_inner() > 0 {
        Err("the journal ran out of space".to_owned())
    } else {
        Ok(file)
    }
}

/// Copies the events, and hands on the stacks and what describes launches.
/// Space that was never written, or whose writer was killed, is zeros.
pub fn copy_journal(
    journal: File,
    symbolizer: &mut Symbolizer<'_>,
    launches: &mut Launches,
    pools: &mut Reported,
    out: &mut dyn Write,
) -> io::Result<()> {
    BufReader::new(journal).for_byte_line_with_terminator(|line| {
        let written = &line[memchr::memrchr(0, line).map_or(0, |at| at + 1)..];
        let text = &*String::from_utf8_lossy(written);
        if let Some(frame) = StackFrame::parse(text) {
            symbolizer.add(frame);
        } else if let Some(kernel) = Kernel::parse(text) {
            launches.add_kernel(kernel);
        } else if let Some(Note { process, time, json }) = Note::parse(text) {
            match serde_json::from_str(json) {
                Ok(Topic::Signature(signature)) => launches.add_signature(process, time, signature),
                Ok(Topic::Fault(status)) => launches.faults.push(status),
                Ok(Topic::PoolOff(library)) => _ = pools.switched_off.insert(library),
                Ok(Topic::PoolOn(library)) => _ = pools.switched_on.insert(library),
                Ok(Topic::PoolUnknown(library)) => _ = pools.unknown.insert(library),
                Ok(Topic::QueuedFree) => pools.frees_in_streams = true,
                Ok(Topic::SideStream) => pools.has_side_stream = true,
                // Its writer was killed.
                Err(_) => {}
            }
        } else {
            Entry::parse(text).into_iter().for_each(|entry| pools.add(entry));
            out.write_all(written)?;
        }
        Ok(true)
    })
}
