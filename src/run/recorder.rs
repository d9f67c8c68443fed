//! Unpacks the library that `build.rs` makes from `src/inject`.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use bstr::io::BufReadExt;
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::directory::private_directory;
use super::sites::Symbolizer;
use crate::input::saved_run::Tool;

pub const FILE_NAME: &str = "libsanalyze-recorder.so";
pub const JOURNAL_VARIABLE: &str = "SANALYZE_JOURNAL";
/// Empty for targets that the recorder does not support.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));

/// Four counters; see `src/inject/journal.rs`.
const HEADER_BYTES: usize = 32;

pub struct Recorder {
    library: PathBuf,
    directory: TempDir,
}

impl Recorder {
    /// The error says why there is no recorder.
    pub fn extract() -> Result<Self, String> {
        if LIBRARY.is_empty() {
            return Err("this build has no recorder".to_owned());
        }
        let parents = [
            Some(env::temp_dir()),
            env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from),
            Some("/var/tmp".into()),
            env::home_dir(),
        ];
        parents
            .into_iter()
            .flatten()
            .find_map(|parent| Self::extract_under(&parent))
            .ok_or_else(|| "no temporary directory allows programs".to_owned())
    }

    fn extract_under(parent: &Path) -> Option<Self> {
        // Lists of preloaded libraries have no way to quote their separators.
        let is_listable = !parent.to_str()?.contains([' ', ':', ',']);
        let allows_programs = !statvfs(parent).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let directory =
            (is_listable && allows_programs).then(|| private_directory(parent).ok())??;
        let library = directory.path().join(FILE_NAME);
        fs::write(&library, LIBRARY).ok()?;
        Some(Self { library, directory })
    }

    /// Starts an empty journal, and returns its path.
    pub fn new_journal(&self, tool: Tool) -> Result<PathBuf, String> {
        let path = self.directory.path().join(tool.journal());
        fs::write(&path, [0; HEADER_BYTES]).map(|()| path).map_err(|error| error.to_string())
    }

    pub fn library(&self) -> &Path {
        &self.library
    }
}

/// A finished journal's lines. One with gaps is refused: it would prove that buffers never existed.
pub fn open_journal(path: &Path) -> Result<File, String> {
    let mut header = [0; HEADER_BYTES];
    let file = File::open(path)
        .and_then(|mut file| file.read_exact(&mut header).map(|()| file))
        .map_err(|error| error.to_string())?;
    match header
        .as_chunks()
        .0
        .iter()
        .map(|counter| u64::from_ne_bytes(*counter))
        .collect::<Vec<_>>()[..]
    {
        [0, ..] => Err("the recorder did not load into the program".to_owned()),
        [_, lost, ..] if lost > 0 => Err("the journal ran out of space".to_owned()),
        _ => Ok(file),
    }
}

/// Copies the events, and hands the stacks to `symbolizer`.
/// Space that was never written, or whose writer was killed, is zeros.
pub fn copy_journal(
    journal: File,
    symbolizer: &mut Symbolizer,
    out: &mut dyn Write,
) -> io::Result<()> {
    BufReader::new(journal).for_byte_line_with_terminator(|line| {
        let written = &line[memchr::memrchr(0, line).map_or(0, |at| at + 1)..];
        if symbolizer.take_frame(written) {
            Ok(true)
        } else {
            out.write_all(written).map(|()| true)
        }
    })
}
