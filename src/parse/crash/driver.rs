//! What the driver prints: Xid lines in the kernel log, and its progress while it writes a dump.

use bstr::ByteSlice;

use super::event::{CrashEvent, Sign, Source};
use super::mention::is_mention;
use super::moment::Moment;
use super::words::{after, find, leading_number};
use crate::model::{Address, Crash, Frame, Operation, Symptom, Text};

/// Nothing is mapped this low, and a member or an index seldom takes a null pointer further.
const NULL_PAGES_END: u64 = 1 << 20;

/// In lower case, as both the kernel log and the names of `CUDBG_EXCEPTION`s have them.
const EXCEPTIONS: [(&str, Symptom); 9] = [
    ("misaligned addr", Symptom::MisalignedAddress),
    ("out of range address", Symptom::OutOfRangeAddress),
    ("illegal instruction", Symptom::IllegalInstruction),
    ("invalid address space", Symptom::InvalidAddressSpace),
    ("invalid pc", Symptom::InvalidPc),
    ("stack", Symptom::StackError),
    ("illegal address", Symptom::IllegalAddress),
    ("mmu fault", Symptom::IllegalAddress),
    ("assert", Symptom::Assert),
];

/// `NVRM: Xid (PCI:0000:3b:00): 31, pid=5121, name=solver, TEXT`
pub fn kernel_log(line: &[u8]) -> Option<CrashEvent<'_>> {
    let at = find(line, "NVRM: ").filter(|&at| !is_mention(line, at..line.len()))?;
    Some(CrashEvent::Logged(Moment::of(&line[..at]), Box::new(xid(line, &line[at..])?)))
}

fn xid<'a>(line: &'a [u8], message: &[u8]) -> Option<CrashEvent<'a>> {
    let Some(rest) = after(message, "Xid (") else {
        return Some(Sign::event(Crash::new(Symptom::LostGpu), Source::Driver, line));
    };
    let text = after(rest, "): ")?;
    let xid = leading_number(text)?;
    let mut crash = Crash::new(match xid {
        13 => after(text, "Exception").map_or(Symptom::Stopped, exception),
        31 => Symptom::IllegalAddress,
        43 => Symptom::Stopped,
        48 | 64 | 94 | 95 | 140 => Symptom::MemoryError,
        74 => Symptom::LinkError,
        79 => Symptom::LostGpu,
        109 => Symptom::ContextSwitchTimeout,
        119 | 120 => Symptom::FirmwareError,
        _ => return Some(CrashEvent::Aftermath(line)),
    });
    crash.xid = Some(xid);
    if xid == 31 {
        crash.page = page(text);
        crash.operation = after(text, "ACCESS_TYPE_").map(operation);
        if crash.page.is_some_and(|page| page.0 < NULL_PAGES_END) {
            crash.symptom = Symptom::NullAddress;
        }
    }
    Some(Sign::event(crash, Source::Driver, line))
}

/// `faulted @ 0x7f12_3c000000`
fn page(text: &[u8]) -> Option<Address> {
    let (high, low) = after(text, "faulted @ 0x")?.split_once_str("_")?;
    let half = |digits: &[u8]| u32::from_str_radix(digits.to_str().ok()?, 16).ok().map(u64::from);
    Some(Address(half(high)? << 32 | half(low.get(..8)?)?))
}

fn operation(access_type: &[u8]) -> Operation {
    [("READ", Operation::Read), ("WRITE", Operation::Write), ("ATOMIC", Operation::Atomic)]
        .into_iter()
        .find(|(word, _)| access_type.contains_str(word))
        .map_or(Operation::Other, |(_, operation)| operation)
}

fn exception(name: &[u8]) -> Symptom {
    let plain = |byte: &u8| if b"_-".contains(byte) { b' ' } else { byte.to_ascii_lowercase() };
    let name: Vec<_> = name.iter().map(plain).collect();
    let known = EXCEPTIONS.iter().find(|(words, _)| find(&name, words).is_some());
    known.map_or(Symptom::Stopped, |(_, symptom)| *symptom)
}

/// cuda-gdb's `CUDA Exception: Warp Illegal Address`. Programs word their own errors like that too.
pub fn debugger(line: &[u8]) -> Option<Symptom> {
    let name = after(line, "CUDA Exception: ")?;
    let is_debuggers =
        ["Warp ", "Lane ", "Device "].iter().any(|scope| name.starts_with_str(scope));
    (is_debuggers && !is_mention(line, line.len() - name.len()..line.len()))
        .then(|| exception(name))
}

/// All that the driver says of a fault, unless it is asked to show its progress.
pub fn announces_dump(line: &[u8]) -> bool {
    line.contains_str("Starting GPU coredump generation, set the")
}

pub fn dump_progress(line: &[u8]) -> Option<CrashEvent<'_>> {
    if announces_dump(line) {
        return Some(Sign::event(Crash::new(Symptom::Stopped), Source::Driver, line));
    }
    let text = after(line, "coredump: ")?.trim_ascii();
    if let Some(name) = text.strip_prefix(b"Detected an exception of type ") {
        return Some(Sign::event(Crash::new(exception(name)), Source::Driver, line));
    }
    if let Some(path) = text.strip_prefix(b"Writing ELF file to ") {
        return Some(CrashEvent::DumpWritten(Text::new(path)));
    }
    // `#0 0x7f6e237ac280 _Z4sum4PKfPf`
    let mut fields = text.strip_prefix(b"#")?.fields().skip(1);
    let function = fields.next().filter(|pc| pc.starts_with(b"0x")).and(fields.next())?;
    Some(CrashEvent::DumpedFrame(Frame::named(function)))
}
