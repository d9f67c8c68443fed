//! What a line says of a crash.

use super::moment::Moment;
use crate::model::{Assertion, Crash, Frame, Text};

pub enum CrashEvent<'a> {
    Sign(Box<Sign<'a>>),
    /// What a line of the kernel log says, and when.
    Logged(Option<Moment>, Box<CrashEvent<'a>>),
    /// A line that only adds to a fault, such as the driver's clean-up.
    Aftermath(&'a [u8]),
    /// The next frame outwards of the kernel that the driver is dumping.
    DumpedFrame(Frame),
    DumpWritten(Text),
    /// A test that failed with a CUDA error.
    FailedTest(Text),
}

/// A line that shows a fault.
pub struct Sign<'a> {
    pub crash: Crash,
    pub source: Source,
    pub line: &'a [u8],
    /// How many such lines came in a row.
    pub lines: u64,
    pub assertion: Option<Assertion>,
    /// Innermost first.
    pub traceback: Vec<Frame>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A later call, which returned the error.
    Call,
    Driver,
    /// The kernel's own check.
    Kernel,
}

impl<'a> Sign<'a> {
    pub(super) fn event(crash: Crash, source: Source, line: &'a [u8]) -> CrashEvent<'a> {
        CrashEvent::Sign(Box::new(Self::new(crash, source, line)))
    }

    pub(super) fn new(crash: Crash, source: Source, line: &'a [u8]) -> Self {
        Self { crash, source, line, lines: 1, assertion: None, traceback: Vec::new() }
    }
}
