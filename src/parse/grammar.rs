//! The first lines of reports, and the vocabulary that text and XML share.

use bstr::ByteSlice;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{take_till1, take_until};
use nom::character::complete::space0;
use nom::combinator::{opt, peek, rest, value};
use nom::sequence::{delimited, preceded, terminated};

use super::token::{Parsed, decimal, finder, hex, split, tag};
use super::wording;
use crate::model::{
    Access, Address, ApiFailure, BarrierFault, Exception, Extent, Kind, Level, Operation, Race,
    Space, Status, StreamMisuse, Text,
};

pub struct Headline<'a> {
    pub kind: Kind,
    pub level: Level,
    pub address: Option<Address>,
    pub allocation: Option<Extent>,
    /// An analysis report has its first side in the headline.
    pub side: Option<(Operation, &'a [u8])>,
}

impl Headline<'_> {
    pub fn of(kind: Kind) -> Self {
        Self { kind, level: Level::Error, address: None, allocation: None, side: None }
    }

    fn about(kind: Kind, base: u64, size: u64) -> Self {
        Self {
            address: Some(Address(base)),
            allocation: Some(Extent::new(base, size)),
            ..Self::of(kind)
        }
    }
}

pub fn headline(line: &[u8]) -> Option<Headline<'_>> {
    let on_device =
        alt((access, tensor_copy, uninitialized, barrier, heap_error, exception)).map(Headline::of);
    let on_host = alt((api_failure, resource_leak)).map(Headline::of);
    let parsed = alt((
        on_device,
        race,
        on_host,
        driver_message,
        leak,
        unused,
        uninitialized_copy,
        stream_order,
    ))
    .parse_complete(line);
    parsed.ok().map(|(_, headline)| headline)
}

/// Whether a line that starts with `Invalid` can only be a headline. Most such lines are the
/// program's, and cuda-gdb names exceptions as the sanitizer does.
pub fn is_invalid_operation(line: &[u8]) -> bool {
    alt((access, tensor_copy)).parse_complete(line).is_ok()
}

/// Whether a line starts as the headlines do that hold no address, and so repeat in a flood.
#[inline]
pub fn is_repetitive(line: &[u8]) -> bool {
    ["Invalid ", "Uninitialized ", "Program hit ", "CUDA API "]
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
}

/// Skips to just after `words`.
fn past<'a>(words: &'static str) -> impl Parser<&'a [u8], Output = &'a [u8], Error = ()> {
    terminated(take_until(words), tag(words))
}

/// Markdown turns `__global__` into a bold `global`.
pub fn space(word: &[u8]) -> Space {
    match word {
        b"__global__" | b"global" | b"**global**" => Space::Global,
        b"__shared__" | b"shared" | b"**shared**" | b"__remote_shared__" => Space::Shared,
        b"__local__" | b"local" | b"**local**" => Space::Local,
        _ => Space::Other,
    }
}

pub fn operation(words: &[u8]) -> Operation {
    match words {
        b"read" | b"Read" | b"tensor load" => Operation::Read,
        b"write" | b"Write" | b"tensor store" => Operation::Write,
        b"atomic" | b"Atomic" => Operation::Atomic,
        b"system-scoped atomic" => Operation::SystemAtomic,
        _ => Operation::Other,
    }
}

pub fn stream_misuse(input: &[u8]) -> Parsed<'_, StreamMisuse> {
    alt((
        value(StreamMisuse::UseAfterFree, tag("Use-after-free")),
        value(StreamMisuse::UseBeforeAlloc, tag("Use-before-alloc")),
        value(StreamMisuse::FreeBeforeAlloc, tag("Free-before-alloc")),
    ))
    .parse_complete(input)
}

/// Notes the remarks that racecheck puts in parentheses.
pub fn annotate(race: &mut Race, words: &[u8]) {
    for remark in memchr::memchr_iter(b'(', words).map(|at| &words[at + 1..]) {
        race.warp_level |= remark.starts_with(b"Warp Level");
        race.same_data |= remark.starts_with(b"Identical data");
        race.asynchronous |=
            remark.starts_with(b"invalid memcpy_async") || remark.starts_with(b"invalid async");
        race.missing_proxy_fence |= remark.starts_with(b"missing fence.proxy");
    }
}

/// `Write access at PLACE [8 hazards]`.
pub fn analysis_side(input: &[u8]) -> Parsed<'_, (Operation, &[u8])> {
    let (place, operation) =
        terminated(word.map(operation), tag(" access at ")).parse_complete(input)?;
    let count = place.rfind(" [").filter(|&at| place[at..].contains_str(" hazard"));
    Ok((&[], (operation, &place[..count.unwrap_or(place.len())])))
}

pub fn word(input: &[u8]) -> Parsed<'_, &[u8]> {
    take_till1(|byte| byte == b' ').parse_complete(input)
}

fn access(input: &[u8]) -> Parsed<'_, Kind> {
    let start = alt((tag("Invalid "), tag("Potential invalid ")));
    // Spelling out the common operations saves a search on each report of a flood.
    let operation = alt((
        value(Operation::Read, tag("read of size ")),
        value(Operation::Write, tag("write of size ")),
        other_operation,
    ));
    (delimited(start, word.map(space), tag(" ")), operation, decimal)
        .map(|(space, operation, size)| Kind::Access(Access::new(space, operation, size)))
        .parse_complete(input)
}

fn other_operation(input: &[u8]) -> Parsed<'_, Operation> {
    let (words, rest) = split(input, finder!(" of size ")).ok_or(nom::Err::Error(()))?;
    Ok((rest, operation(words)))
}

/// A copy with a bad parameter has no size.
fn tensor_copy(input: &[u8]) -> Parsed<'_, Kind> {
    let operation = alt((
        value(Operation::Read, tag("tensor load")),
        value(Operation::Write, tag("tensor store")),
    ));
    (delimited(tag("Invalid "), word.map(space), tag(" ")), operation)
        .map(|(space, operation)| Kind::Access(Access::new(space, operation, 0)))
        .parse_complete(input)
}

fn uninitialized(input: &[u8]) -> Parsed<'_, Kind> {
    (
        preceded(tag("Uninitialized "), word.map(space)),
        preceded(tag(" memory read of size "), decimal),
    )
        .map(|(space, size)| Kind::Uninitialized { space, size })
        .parse_complete(input)
}

fn barrier(input: &[u8]) -> Parsed<'_, Kind> {
    alt((
        preceded(
            alt((tag("Barrier error detected"), tag("Warpgroup MMA sequence error detected"))),
            rest,
        )
        .map(wording::barrier_fault),
        value(BarrierFault::Deadlock, tag("Deadlock detected")),
    ))
    .map(|fault| Kind::Barrier { fault })
    .parse_complete(input)
}

fn heap_error(input: &[u8]) -> Parsed<'_, Kind> {
    let start = (tag("Malloc/Free "), alt((tag("Error"), tag("Warning"))), tag(" encountered"));
    preceded(start, rest).map(wording::heap_error).parse_complete(input)
}

fn exception(input: &[u8]) -> Parsed<'_, Kind> {
    const EXCEPTIONS: [(&str, Exception); 10] = [
        ("assert", Exception::Assert),
        ("Trace/breakpoint trap", Exception::Trap),
        ("Stack overflow", Exception::StackOverflow),
        ("Illegal instruction", Exception::IllegalInstruction),
        ("Illegal address", Exception::IllegalAddress),
        ("Misaligned address", Exception::MisalignedAddress),
        ("Out-of-range Shared or Local Address", Exception::SharedOrLocalAddress),
        ("Invalid address space", Exception::InvalidAddressSpace),
        ("Invalid PC", Exception::InvalidPc),
        ("Misaligned Shared or Local Address", Exception::MisalignedAddress),
    ];
    let name = preceded(opt(alt((tag("Warp "), tag("Lane "), tag("Device ")))), rest).map_opt(
        |name: &[u8]| {
            EXCEPTIONS
                .iter()
                .find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()))
                .map(|(_, found)| *found)
        },
    );
    alt((name, value(Exception::UnifiedMemory, tag("Fatal UVM "))))
        .map(|exception| Kind::Exception { exception })
        .parse_complete(input)
}

fn race(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    let level = alt((
        value(Level::Error, alt((tag("Error:"), tag("ERROR:")))),
        value(
            Level::Warning,
            alt((tag("Warning:"), tag("WARNING:"), tag("WARN:"), tag("Info:"), tag("INFO:"))),
        ),
    ));
    let remark = terminated(delimited(tag("("), take_until(")"), tag(")")), space0);
    let (body, (level, ..)) = (opt(level), space0, opt(remark)).parse_complete(input)?;

    let plain_hazard = (tag("Potential "), word, tag(" hazard detected"));
    let global = (tag("Potential "), word, tag(" hazard detected at global address "));
    if let Ok((after, address)) = preceded(global, hex).parse_complete(body) {
        let (level, address) = (level.unwrap_or_default(), Some(Address(address)));
        return Ok((after, Headline { level, address, ..Headline::of(Kind::GlobalRace) }));
    }
    let hazard = preceded(
        plain_hazard,
        opt(preceded(alt((tag(" at __shared__ "), past("__ ").map(drop))), hex)),
    );
    let analysis = preceded(tag("Race reported between "), analysis_side);
    let (after, (address, side)) = alt((
        hazard.map(|address| (address.map(Address), None)),
        analysis.map(|side| (None, Some(side))),
    ))
    .parse_complete(body)?;

    let mut race = Race { unrated: level.is_none(), ..Race::default() };
    annotate(&mut race, input);
    Ok((
        after,
        Headline {
            level: level.unwrap_or_default(),
            address,
            side,
            ..Headline::of(Kind::Race(race))
        },
    ))
}

fn api_failure(input: &[u8]) -> Parsed<'_, Kind> {
    let error = terminated(
        preceded(tag("Program hit "), take_until(" on CUDA API call")),
        tag(" on CUDA API call"),
    );
    let call = alt((
        preceded(tag(" to "), take_till1(|byte| byte == b'.' || byte == b' ')),
        value(&b"a CUDA call"[..], tag(".")),
    ));
    let (rest, (error, call)) = (error, call).parse_complete(input)?;
    let name = past(" (error ").parse_complete(error).map_or(error, |(_, name)| name);
    let message = error.split(|&byte| byte == b'"').nth(1).unwrap_or(name);
    let (name, message) = (Text::new(name), Text::new(message));
    let by_number =
        || Status::of_fault_number(preceded(past("error "), decimal).parse_complete(error).ok()?.1);
    let status = match Status::identify(&name, &message) {
        // When threads fail at once, the sanitizer can mix up the words of their reports.
        Status::Other => by_number().unwrap_or(Status::Other),
        status => status,
    };
    Ok((rest, Kind::Api(ApiFailure { call: Text::new(call), status, name, message })))
}

fn driver_message(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    let level = alt((value(Level::Error, tag("Error: ")), value(Level::Warning, tag("Warning: "))));
    (preceded(tag("CUDA API "), level), rest)
        .map(|(level, message)| Headline {
            level,
            ..Headline::of(Kind::DriverMessage { message: Text::new(message) })
        })
        .parse_complete(input)
}

fn resource_leak(input: &[u8]) -> Parsed<'_, Kind> {
    let bytes = (decimal, tag(" bytes "), peek(tag("from "))).map(drop);
    preceded((tag("Leaked "), alt((tag("an "), bytes))), rest)
        .map_opt(wording::resource)
        .map(|resource| Kind::ResourceLeak { resource })
        .parse_complete(input)
}

fn leak(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    (preceded(tag("Leaked "), decimal), preceded((tag(" bytes "), past("at ")), hex), rest)
        .map(|(size, base, rest): (_, _, &[u8])| {
            Headline::about(
                Kind::Leak { device_heap: rest.starts_with(b" on the device heap") },
                base,
                size,
            )
        })
        .parse_complete(input)
}

fn unused(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    let extent = (preceded(tag(" "), hex), preceded(past(" of size "), decimal));
    let (rest, (space, extent)) =
        (preceded(tag("Unused "), past("memory in allocation")), opt(extent))
            .parse_complete(input)?;
    let kind = Kind::Unused {
        space: if space.contains_str("shared") { Space::Shared } else { Space::Global },
        bytes: None,
    };
    Ok((
        rest,
        extent.map_or(Headline::of(kind.clone()), |(base, size)| Headline::about(kind, base, size)),
    ))
}

fn uninitialized_copy(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    (
        preceded(tag("Host API memory access error at host access to "), hex),
        preceded(tag(" of size "), decimal),
    )
        .map(|(base, size)| Headline::about(Kind::UninitializedCopy, base, size))
        .parse_complete(input)
}

fn stream_order(input: &[u8]) -> Parsed<'_, Headline<'_>> {
    (stream_misuse, preceded(tag(" on allocation of size "), decimal), preceded(past(" at "), hex))
        .map(|(misuse, size, base)| Headline::about(Kind::StreamOrder { misuse }, base, size))
        .parse_complete(input)
}
