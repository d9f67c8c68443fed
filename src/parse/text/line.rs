//! What one line of sanitizer text means, once its prefix is gone.
//!
//! Indentation is not used to tell lines apart, since pasting loses it.

use bstr::ByteSlice;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{take_till1, take_until};
use nom::combinator::{eof, opt, rest, value};
use nom::sequence::{delimited, preceded, terminated};

use crate::model::{Address, Extent, Fault, Kind, Notice, Operation, Text, Thread};
use crate::parse::grammar::{self, Headline};
use crate::parse::token::{Parsed, coordinates, decimal, finder, hex, tag, whole_address};
use crate::parse::wording;

/// A line that continues a report.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    At(&'a [u8]),
    DeviceFrame(&'a [u8]),
    HostFrame(&'a [u8]),
    /// Before 2025.1 a host frame's module has a line of its own.
    Module(&'a [u8]),
    Backtrace {
        at_launch: bool,
    },
    Thread(Thread),
    Address(Option<Address>, Option<Fault>),
    Nearest(Extent),
    DeviceHeap,
    Side {
        operation: Operation,
        place: &'a [u8],
        block_rank: Option<u64>,
    },
    Unwritten(u64),
    Values,
}

/// A line that ends the report before it.
pub enum Statement<'a> {
    Banner,
    Headline(Headline<'a>),
    Summary {
        is_racecheck: bool,
        errors: u64,
    },
    /// The error summary after it counts the leaks too.
    LeakSummary,
    NotPrinted(u64),
    /// The start of a launch dump or a trace.
    Information,
    Notice(Notice),
}

#[inline(always)]
pub fn without_indentation(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(b"    ") {
        line = rest;
    }
    line.trim_ascii_start()
}

#[inline(always)]
pub fn detail(line: &[u8]) -> Option<Detail<'_>> {
    let parsed = match line.first()? {
        b'H' => preceded(tag("Host Frame:"), rest).map(Detail::HostFrame).parse_complete(line),
        b'D' => preceded(tag("Device Frame:"), rest).map(Detail::DeviceFrame).parse_complete(line),
        b'S' => alt((backtrace, preceded(tag("Strong "), hazard_side))).parse_complete(line),
        b'b' => thread(line),
        b'a' => {
            alt((preceded(tag("at "), rest).map(Detail::At), preceded(tag("and "), continuation)))
                .parse_complete(line)
        }
        b'i' => preceded(tag("in"), alt((preceded(tag(" "), rest), eof)))
            .map(Detail::Module)
            .parse_complete(line),
        b'A' | b'B' | b'U' | b'd' => alt((address, hazard_side)).parse_complete(line),
        b'R' | b'W' => hazard_side(line),
        b'N' => preceded(tag("Not written "), decimal).map(Detail::Unwritten).parse_complete(line),
        b'C' => value(Detail::Values, tag("Current Value")).parse_complete(line),
        _ => return None,
    };
    parsed.ok().map(|(_, detail)| detail)
}

fn backtrace(line: &[u8]) -> Parsed<'_, Detail<'_>> {
    preceded(tag("Saved host backtrace"), rest)
        .map(|when: &[u8]| Detail::Backtrace { at_launch: when.ends_with(b"launch time") })
        .parse_complete(line)
}

#[inline(always)]
fn thread(line: &[u8]) -> Parsed<'_, Detail<'_>> {
    (preceded(tag("by thread "), coordinates), preceded(tag(" in block "), coordinates))
        .map(|(index, block)| Detail::Thread(Thread { index, block }))
        .parse_complete(line)
}

#[inline(always)]
fn continuation(line: &[u8]) -> Parsed<'_, Detail<'_>> {
    // The distance follows from the address, so it is skipped.
    let distance = take_till1(|byte: u8| byte.is_ascii_alphabetic());
    let side =
        alt((preceded(distance, alt((tag("bytes after"), tag("bytes before")))), tag("inside")));
    let nearest = (
        preceded((tag("is "), side, tag(" the nearest allocation at ")), hex),
        preceded(tag(" of size "), decimal),
    );
    alt((
        terminated(nearest, tag(" bytes"))
            .map(|(base, size)| Detail::Nearest(Extent::new(base, size))),
        value(Detail::DeviceHeap, tag("is located in the device heap")),
        grammar::analysis_side.map(|(operation, place)| Detail::Side {
            operation,
            place,
            block_rank: None,
        }),
    ))
    .parse_complete(line)
}

#[inline(always)]
fn address(line: &[u8]) -> Parsed<'_, Detail<'_>> {
    let start = alt((
        tag("Access to "),
        tag("Address "),
        tag("Access at "),
        tag("Barrier at "),
        tag("Barrier is located at shared address "),
        tag("Uninitialized access to "),
        tag("Uninitialized access at "),
        preceded((tag("during "), take_until("address ")), tag("address ")),
    ));
    (preceded(start, whole_address), rest)
        .map(|(address, words): (_, &[u8])| {
            Detail::Address(
                address.map(Address),
                (!words.is_empty()).then(|| wording::fault(words)),
            )
        })
        .parse_complete(line)
}

fn hazard_side(line: &[u8]) -> Parsed<'_, Detail<'_>> {
    let rank = opt(delimited(tag(" (block rank "), decimal, tag(")")));
    // Only hazards on global memory have these two.
    let scope = opt((tag(" ("), take_until(")"), tag(")")));
    let block = opt((tag(" in Block "), coordinates));
    (
        grammar::word.map(grammar::operation),
        preceded((scope, tag(" Thread "), coordinates, block), rank),
        preceded(tag(" at "), rest),
    )
        .map(|(operation, block_rank, place)| Detail::Side { operation, place, block_rank })
        .parse_complete(line)
}

pub fn statement(line: &[u8]) -> Option<Statement<'_>> {
    if matches!(line, b"COMPUTE-SANITIZER" | b"CUDA-MEMCHECK") {
        return Some(Statement::Banner);
    }
    if let Some(headline) = grammar::headline(line) {
        return Some(Statement::Headline(headline));
    }
    let is_information =
        || line.starts_with(b"Launch #") || finder!(" called by thread").find(line).is_some();
    let summary = summary(line).ok().map(|(_, summary)| summary);
    summary
        .or_else(|| is_information().then_some(Statement::Information))
        .or_else(|| Notice::of(line).map(Statement::Notice))
}

fn summary(line: &[u8]) -> Parsed<'_, Statement<'_>> {
    let errors = || delimited(tag("ERROR SUMMARY: "), decimal, (tag(" error"), opt(tag("s"))));
    let hazards = (
        preceded((tag("RACECHECK SUMMARY: "), take_until("("), tag("(")), decimal),
        delimited((take_until(", "), tag(", ")), decimal, tag(" warning")),
    );
    alt((
        // Valgrind's summary goes on after "errors".
        terminated(errors(), eof).map(|errors| Statement::Summary { errors, is_racecheck: false }),
        terminated(errors(), (take_until(" not printed"), rest)).map(Statement::NotPrinted),
        hazards.map(|(errors, warnings)| Statement::Summary {
            errors: errors.saturating_add(warnings),
            is_racecheck: true,
        }),
        tag("LEAK SUMMARY: ").map(|()| Statement::LeakSummary),
    ))
    .parse_complete(line)
}

/// A paste may close its Markdown fence on the last line.
#[inline]
pub fn without_fence(text: &[u8]) -> &[u8] {
    if text.ends_with(b"`") { text.trim_end_with(|c| c == '`').trim_ascii_end() } else { text }
}

/// The kind of a report, from the lines that were kept of it.
pub fn kind_of(lines: &[Text]) -> Option<Kind> {
    let (first, details) = lines.split_first()?;
    let first = first.as_bytes();
    let mut kind =
        grammar::headline(first).map_or_else(|| wording::sentence(first), |headline| headline.kind);
    if let Kind::Access(access) = &mut kind {
        let fault = |line: &Text| match detail(line.as_bytes()) {
            Some(Detail::Address(_, fault)) => fault,
            _ => wording::fault_without_address(line.as_bytes()),
        };
        access.fault = details.iter().find_map(fault).unwrap_or(access.fault);
    }
    Some(kind)
}
