//! The journal, as both the recorder and `sanalyze` see it: a [`Header`], the rings of
//! launches, then lines.
//!
//! A saved run keeps the [`Entry`] lines, so their format only ever gains actions.

use std::fmt;
use std::sync::atomic::AtomicU64;

use super::ring::Ring;

/// Holds the journal's path.
pub const JOURNAL_VARIABLE: &str = "SANALYZE_JOURNAL";
/// Holds part of the path of each allocator whose pool `run` has switched off, with spaces between.
pub const ALLOCATORS_VARIABLE: &str = "SANALYZE_ALLOCATORS";
/// Holds the path of the script that starts the added code in a Python that has not loaded it.
pub const PYTHON_START_VARIABLE: &str = "SANALYZE_PYTHON_START";
/// Is set if PyTorch's blocks may be cut from slabs.
pub const RESERVOIR_VARIABLE: &str = "SANALYZE_RESERVOIR";
/// A [`Note`]: the framework of such an allocator has made a stream.
pub const SIDE_STREAM_NOTE: &str = r#""side-stream""#;
/// A [`Note`]: the process frees memory in stream order.
pub const QUEUED_FREE_NOTE: &str = r#""queued-free""#;
/// [`Note`]s: a tensor had a block of its own; one came from PyTorch's pool; all will, as the
/// recorder does not know that build.
pub const TORCH_OFF_NOTE: &str = r#"{"pool-off":"pytorch"}"#;
pub const TORCH_ON_NOTE: &str = r#"{"pool-on":"pytorch"}"#;
pub const TORCH_UNKNOWN_NOTE: &str = r#"{"pool-unknown":"pytorch"}"#;
/// Is set if the sanitizer is one that leaks Python's frames.
pub const FRAME_LEAK_VARIABLE: &str = "SANALYZE_FRAME_LEAK";
/// Tells the driver where to write a dump.
pub const DUMP_VARIABLE: &str = "CUDA_COREDUMP_FILE";
/// One `run` inside another can load a recorder of another release, which then stays silent.
pub const VERSION: u64 = 2;

#[repr(C)]
pub struct Header {
    pub version: u64,
    /// Nonzero under the sanitizer, which takes the stack of each launch itself.
    pub is_sanitized: u64,
    /// How many processes the recorder loaded into.
    pub processes: AtomicU64,
    pub lost_lines: AtomicU64,
    /// Bytes of lines, and how many have disk space. Touching a page without any would be fatal.
    pub claimed: AtomicU64,
    pub backed: AtomicU64,
    /// Bytes that have gone through each ring.
    pub rings: [AtomicU64; 2],
}

impl Header {
    pub const BYTES: usize = size_of::<Self>();

    pub const RINGS_START: u64 = 4096;
    pub const LINES_START: u64 = Self::RINGS_START + Ring::TOTAL_BYTES;

    /// How an empty journal starts. Zeros follow.
    pub fn first_fields(is_sanitized: bool) -> Vec<u8> {
        [VERSION, is_sanitized.into()].map(u64::to_ne_bytes).concat()
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        // SAFETY: every field is an integer.
        unsafe { std::mem::transmute(bytes) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Pinned,
    Managed,
    /// Another process made it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The handle is its owner, or zero: the context, module or resource that it ends with.
    Allocate(Memory),
    /// Says which memory a pool, or a piece of physical memory, hands out.
    DescribeHandle(Memory),
    AllocateFromHandle,
    Free,
    /// Frees each mapping that starts in a range.
    Unmap,
    /// Frees all that a handle owns.
    FreeOwned,
    /// A copy or a fill of this range failed.
    Refuse,
    /// Takes effect when its stream gets there, which may be after the fault.
    QueueFree,
}

const ACTIONS: &[(Action, &str)] = &[
    (Action::Allocate(Memory::Device), "device"),
    (Action::Allocate(Memory::Pinned), "pinned"),
    (Action::Allocate(Memory::Managed), "managed"),
    (Action::DescribeHandle(Memory::Device), "device-handle"),
    (Action::DescribeHandle(Memory::Pinned), "pinned-handle"),
    (Action::DescribeHandle(Memory::Managed), "managed-handle"),
    (Action::AllocateFromHandle, "from-handle"),
    (Action::DescribeHandle(Memory::Unknown), "unknown-handle"),
    (Action::Free, "free"),
    (Action::Unmap, "unmap"),
    (Action::Refuse, "refused"),
    (Action::FreeOwned, "free-owned"),
    (Action::QueueFree, "queued-free"),
];

/// `PID NANOSECONDS ACTION ADDRESS SIZE HANDLE STACK`, the last four in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub process: u32,
    pub time: u64,
    pub action: Action,
    pub address: u64,
    pub size: u64,
    pub handle: u64,
    /// Zero if no stack was taken.
    pub stack: u64,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { process, time, action, address, size, handle, stack } = self;
        let (_, action) = ACTIONS.iter().find(|(known, _)| known == action).ok_or(fmt::Error)?;
        write!(f, "{process} {time} {action} {address:x} {size:x} {handle:x} {stack:x}")
    }
}

impl Entry {
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let (process, time, action) = (words.next()?, words.next()?, words.next()?);
        let mut number = || hex(words.next()?);
        Some(Self {
            process: process.parse().ok()?,
            time: time.parse().ok()?,
            action: ACTIONS.iter().find(|(_, tag)| *tag == action)?.0,
            address: number()?,
            size: number()?,
            handle: number()?,
            stack: number()?,
        })
    }
}

/// `frame ID CALLER SITE`: the innermost frame of the stack that entries and launches call `id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFrame<'a> {
    pub id: u64,
    /// The rest of the stack, or zero.
    pub caller: u64,
    pub site: Site<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site<'a> {
    /// `native OFFSET PATH`
    Native { offset: u64, module: &'a str },
    /// `python LINE FUNCTION`, a tab, and `PATH`
    Python { line: u32, function: &'a str, file: &'a str },
    /// `stack ID`: all frames of a native stack, whose caller is a Python stack.
    Stack(u64),
}

impl fmt::Display for StackFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "frame {:x} {:x} ", self.id, self.caller)?;
        match self.site {
            Site::Native { offset, module } => write!(f, "native {offset:x} {module}"),
            Site::Python { line, function, file } => write!(f, "python {line} {function}\t{file}"),
            Site::Stack(id) => write!(f, "stack {id:x}"),
        }
    }
}

impl<'a> StackFrame<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.strip_prefix("frame ")?.trim_end_matches('\n').splitn(5, ' ');
        let (id, caller) = (hex(words.next()?)?, hex(words.next()?)?);
        let site = match (words.next()?, words.next()?) {
            ("native", offset) => Site::Native { offset: hex(offset)?, module: words.next()? },
            ("python", line) => {
                let (function, file) = words.next()?.split_once('\t')?;
                Site::Python { line: line.parse().ok()?, function, file }
            }
            ("stack", id) => Site::Stack(hex(id)?),
            _ => return None,
        };
        Some(Self { id, caller, site })
    }
}

/// `kernel PID NANOSECONDS FUNCTION OFFSET:SIZE,… NAME`: what a handle means from then on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub process: u32,
    pub time: u64,
    pub function: u64,
    /// Each parameter's offset and size.
    pub parameters: Vec<(usize, usize)>,
    pub name: String,
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} {} {:x} ", self.process, self.time, self.function)?;
        self.parameters.iter().try_for_each(|(offset, size)| write!(f, "{offset}:{size},"))?;
        write!(f, " {}", self.name)
    }
}

impl Kernel {
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.strip_prefix("kernel ")?.trim_end_matches('\n').splitn(5, ' ');
        let parameter = |pair: &str| {
            let (offset, size) = pair.split_once(':')?;
            offset.parse().ok().zip(size.parse().ok())
        };
        Some(Self {
            process: words.next()?.parse().ok()?,
            time: words.next()?.parse().ok()?,
            function: hex(words.next()?)?,
            parameters: words
                .next()?
                .split_terminator(',')
                .map(parameter)
                .collect::<Option<_>>()?,
            name: words.next()?.to_owned(),
        })
    }
}

/// `note PID NANOSECONDS JSON`: what the code that `run` adds to Python has found out.
pub struct Note<'a> {
    pub process: u32,
    pub time: u64,
    pub json: &'a str,
}

impl fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "note {} {} {}", self.process, self.time, self.json)
    }
}

impl<'a> Note<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.strip_prefix("note ")?.splitn(3, ' ');
        Some(Self {
            process: words.next()?.parse().ok()?,
            time: words.next()?.parse().ok()?,
            json: words.next()?,
        })
    }
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_action_is_read_as_written() {
        for &(action, _) in ACTIONS {
            let entry = Entry {
                process: 7,
                time: 12,
                action,
                address: 0x7f00,
                size: 64,
                handle: 0xa,
                stack: 0xb,
            };
            assert_eq!(Entry::parse(&entry.to_string()), Some(entry));
        }
    }

    #[test]
    fn a_kernel_is_read_as_written() {
        for parameters in [vec![], vec![(0, 8), (8, 4)]] {
            let kernel =
                Kernel { process: 1, time: 2, function: 0xf0, parameters, name: "_Z1kPii".into() };
            assert_eq!(Kernel::parse(&kernel.to_string()), Some(kernel));
        }
    }

    #[test]
    fn names_and_paths_keep_their_spaces() {
        for site in [
            Site::Native { offset: 0x20, module: "/my libs/a.so" },
            Site::Python { line: 12, function: "<generic parameters of f>", file: "/my app/é.py" },
            Site::Stack(0xcd),
        ] {
            let frame = StackFrame { id: 0xab, caller: 0x10, site };
            assert_eq!(StackFrame::parse(&format!("{frame}\n")), Some(frame));
        }
    }
}
