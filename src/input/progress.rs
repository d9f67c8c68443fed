//! A byte count on the terminal, once an input turns out to be long.

use std::io::{self, Read};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const SHOWN_AFTER_BYTES: u64 = 32 << 20;

pub struct Progress {
    bar: ProgressBar,
    wanted: bool,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        Self { bar: ProgressBar::hidden(), wanted }
    }

    pub fn count<R: Read>(&self, reader: R) -> impl Read {
        Counting { progress: self, reader }
    }

    fn advance(&self, bytes: u64) {
        let before = self.bar.position();
        self.bar.inc(bytes);
        if self.wanted && before < SHOWN_AFTER_BYTES && self.bar.position() >= SHOWN_AFTER_BYTES {
            self.bar.set_style(
                ProgressStyle::with_template("{spinner} read {bytes} ({bytes_per_sec})")
                    .expect("the template is valid"),
            );
            // This draws nothing unless standard error is a terminal.
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

struct Counting<'a, R> {
    progress: &'a Progress,
    reader: R,
}

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&length| self.progress.advance(length as u64))
    }
}
