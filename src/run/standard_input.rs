//! Gives each start of the program the same standard input.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, write};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{SpliceFlags, tee};

/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);

pub enum StandardInput {
    /// A terminal, or a stream that only one start reads.
    AsItIs,
    /// The first start shares its position with the caller, who may read on. So it is never moved back.
    File { start: u64, was_given: Cell<bool> },
    /// A pipe or a socket. `taken` is what the starts so far have read from it.
    Stream { stream: File, taken: File },
}

impl StandardInput {
    pub fn new(starts_again: bool) -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let file_type = file.metadata()?.file_type();
        Ok(if file_type.is_file() {
            Self::File { start: file.stream_position()?, was_given: Cell::new(false) }
        } else if (file_type.is_fifo() || file_type.is_socket()) && starts_again {
            Self::Stream { stream: file, taken: tempfile::tempfile()? }
        } else {
            Self::AsItIs
        })
    }

    /// Returns what has to be kept going while `command` runs.
    pub fn give_to(&self, command: &mut Command) -> io::Result<Option<Feed<'_>>> {
        match self {
            Self::AsItIs => Ok(None),
            Self::File { start, was_given } => {
                if was_given.replace(true) {
                    let mut own = File::open("/proc/self/fd/0")?;
                    own.seek(SeekFrom::Start(*start))?;
                    command.stdin(own);
                }
                Ok(None)
            }
            Self::Stream { stream, taken } => {
                let (reader, writer) = io::pipe()?;
                ioctl_fionbio(&writer, true)?;
                command.stdin(reader.try_clone()?);
                Ok(Some(Feed {
                    stream,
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

/// Takes no more from the stream than the program reads, as a shell's loop may want the rest.
pub struct Feed<'a> {
    stream: &'a File,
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
        let Some(writer) = &self.writer else { return Ok(()) };
        let mut chunk = [0; CHUNK_BYTES];
        let offered = match self.taken.read_at(&mut chunk, self.position)? {
            0 if self.stream.metadata()?.file_type().is_socket() => {
                let peeked = recv(self.stream, &mut chunk, RecvFlags::PEEK | RecvFlags::DONTWAIT);
                peeked.and_then(|(length, _)| write(writer, &chunk[..length]))
            }
            0 => tee(self.stream, writer, CHUNK_BYTES, SpliceFlags::NONBLOCK),
            length => write(writer, &chunk[..length]),
        };
        if offered == Err(Errno::AGAIN) {
            return Ok(());
        }
        let offered = offered?;
        self.position += offered as u64;
        if offered == 0 {
            self.writer = None;
        }
        Ok(())
    }

    pub fn take_what_was_read(&mut self) -> io::Result<()> {
        let read = self.position - ioctl_fionread(&self.reader)?;
        let new = read.saturating_sub(self.taken.metadata()?.len());
        io::copy(&mut self.stream.take(new), &mut self.taken).map(drop)
    }
}
