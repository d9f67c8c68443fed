//! Gives each start of the program the same standard input.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::pipe::{SpliceFlags, tee};

/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);

pub enum StandardInput {
    /// A terminal, or a pipe that only one start reads.
    AsItIs,
    File {
        file: File,
        start: u64,
    },
    /// `taken` is what the starts so far have read from it.
    Pipe {
        pipe: File,
        taken: File,
    },
}

impl StandardInput {
    pub fn new(starts_again: bool) -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let file_type = file.metadata()?.file_type();
        Ok(if file_type.is_file() {
            Self::File { start: file.stream_position()?, file }
        } else if file_type.is_fifo() && starts_again {
            Self::Pipe { pipe: file, taken: tempfile::tempfile()? }
        } else {
            Self::AsItIs
        })
    }

    /// Returns what has to be kept going while `command` runs.
    pub fn give_to(&self, command: &mut Command) -> io::Result<Option<Feed<'_>>> {
        match self {
            Self::AsItIs => Ok(None),
            Self::File { file, start } => (&*file).seek(SeekFrom::Start(*start)).map(|_| None),
            Self::Pipe { pipe, taken } => {
                let (reader, writer) = io::pipe()?;
                ioctl_fionbio(&writer, true)?;
                command.stdin(reader.try_clone()?);
                Ok(Some(Feed {
                    pipe,
                    taken,
                    reader,
                    writer: Some(writer),
                    position: 0,
                    pause: SHORTEST_PAUSE,
                }))
            }
        }
    }
}

/// Takes no more from the pipe than the program reads, as a shell's loop may want the rest.
pub struct Feed<'a> {
    pipe: &'a File,
    taken: &'a File,
    reader: PipeReader,
    /// Closed at the end of the input.
    writer: Option<PipeWriter>,
    /// How much of the input the program has been offered.
    position: u64,
    pause: Duration,
}

impl Feed<'_> {
    /// Keeps the program supplied for `duration`. No event tells that a pipe has run empty, so this
    /// looks often while the program reads, and ever less often while it does not.
    pub fn supply_for(&mut self, duration: Duration) -> io::Result<()> {
        let began = Instant::now();
        while let Some(left) = duration.checked_sub(began.elapsed()) {
            let before = self.position;
            self.refill()?;
            self.pause =
                if self.position > before { SHORTEST_PAUSE } else { duration.min(self.pause * 2) };
            thread::sleep(self.pause.min(left));
        }
        Ok(())
    }

    /// Offers the next chunk, if the program has read the last.
    fn refill(&mut self) -> io::Result<()> {
        if ioctl_fionread(&self.reader)? > 0 {
            return Ok(());
        }
        self.take_what_was_read()?;
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let mut chunk = [0; CHUNK_BYTES];
        let offered = match self.taken.read_at(&mut chunk, self.position)? {
            0 => match tee(self.pipe, &*writer, CHUNK_BYTES, SpliceFlags::NONBLOCK) {
                Err(Errno::AGAIN) => return Ok(()),
                copied => copied?,
            },
            length => writer.write(&chunk[..length])?,
        };
        self.position += offered as u64;
        if offered == 0 {
            self.writer = None;
        }
        Ok(())
    }

    pub fn take_what_was_read(&mut self) -> io::Result<()> {
        let read = self.position - ioctl_fionread(&self.reader)?;
        let new = read.saturating_sub(self.taken.metadata()?.len());
        io::copy(&mut self.pipe.take(new), &mut self.taken).map(drop)
    }
}
