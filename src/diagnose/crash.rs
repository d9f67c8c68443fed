//! What a crash's text shows, and what it leaves to the next run.

use super::case::Case;
use super::diagnosis::{Diagnosis, Draft};
use super::dump;
use crate::model::{Cause, Crash, Symptom};

const FIND_THE_KERNEL: &str = "find the faulting kernel with the command below";
const UNTIL_FOUND: &str = "Find the kernel first: any that ran before the error may be at fault.";
const BAD_GPU: &str = "a failing GPU, if other programs fault on the same one";

/// The cause of a program's crash. Assertions and failing machines are left to their rules.
pub fn cause(case: &Case<'_>) -> Option<(Cause, Diagnosis)> {
    let crash = case.crash()?;
    let unexplained = |summary: &str, could_be: &str| {
        (Cause::KernelFault, Draft::new(summary, UNTIL_FOUND).possible(could_be, FIND_THE_KERNEL))
    };
    let operation = crash.operation.map_or("access", |operation| operation.noun());
    Some(match crash.symptom {
        Symptom::IllegalAddress => unexplained(
            "A kernel touched an address that it may not",
            "an index out of bounds or past 32 bits, or a freed, null or host pointer",
        ),
        Symptom::OutOfRangeAddress => unexplained(
            "A kernel used an address that is out of range",
            "an index past a shared or local array, too little dynamic shared memory, or a wild \
             pointer",
        ),
        Symptom::InvalidAddressSpace => unexplained(
            "A kernel used an instruction on the wrong kind of memory",
            "an atomic on a local variable, or a wild pointer",
        ),
        Symptom::IllegalInstruction => unexplained(
            "A kernel executed an illegal instruction",
            "a trap, a misused barrier or bulk copy, or code for another architecture",
        ),
        Symptom::InvalidPc => unexplained(
            "A kernel jumped to an invalid address",
            "a bad function pointer, a virtual call on an object from the host, or a corrupted \
             stack",
        ),
        Symptom::LaunchFailure | Symptom::Stopped => unexplained(
            "A kernel failed, and the log does not say how",
            "a trap, a bad address, or a failing machine, which leaves an Xid line in `dmesg`",
        ),
        Symptom::PeerOrHardware => unexplained(
            "An access to another GPU's memory failed",
            "a peer that exited or freed the memory, or a failing machine, which leaves an Xid \
             line in `dmesg`",
        ),
        Symptom::LibraryFailure => unexplained(
            "A library could not run its kernel, often because an earlier one had faulted",
            "no fault at all: too little free memory, or a library that does not fit the GPU",
        ),
        Symptom::Timeout => (
            Cause::KernelFault,
            Draft::new(
                "A watchdog ended a kernel",
                "Shorten the kernel, or use a GPU that drives no display.",
            )
            .likely("a kernel that never ends", FIND_THE_KERNEL),
        ),
        Symptom::NullAddress => (
            Cause::NullPointer,
            Draft::new(
                format!("Null pointer {operation}"),
                "Check each allocation's result, and set each pointer before the launch.",
            )
            .likely("a small integer used as a pointer", FIND_THE_KERNEL),
        ),
        Symptom::MisalignedAddress => (
            Cause::Misaligned,
            Draft::new(
                "A kernel used a misaligned address",
                "Look for a vector access after an offset, or a tensor that is a slice of another.",
            )
            .likely("a wild or overwritten pointer", FIND_THE_KERNEL),
        ),
        Symptom::StackError => (
            Cause::StackOverflow,
            Draft::new(
                "A kernel overflowed or corrupted its stack",
                "Bound the recursion, or raise cudaLimitStackSize.",
            )
            .possible("an overrun of a local array", FIND_THE_KERNEL),
        ),
        Symptom::CheckedBounds => (
            Cause::OutOfBounds,
            Draft::new(
                "An array's own bounds check failed",
                "Keep the index within the array's extents.",
            )
            .confirmed(),
        ),
        Symptom::CheckedSpace => (
            Cause::HostPointer,
            Draft::new(
                "A View was used where its memory is not accessible",
                "Copy it with create_mirror_view and deep_copy, and use each copy on its own side.",
            )
            .likely(
                "device memory that host code used",
                "see whether the View is used inside a parallel region",
            ),
        ),
        Symptom::Thrown => (
            Cause::DeviceTrap,
            Draft::new(
                "A kernel threw an exception",
                "Fix the input that makes it throw; `julia -g2` prints where.",
            )
            .confirmed(),
        ),
        Symptom::Assert
        | Symptom::MemoryError
        | Symptom::LinkError
        | Symptom::LostGpu
        | Symptom::FirmwareError
        | Symptom::ContextSwitchTimeout => return None,
    })
}

/// Adds who noticed the crash, and the command that gets the next piece of evidence.
pub fn complete(case: &Case<'_>, diagnosis: Diagnosis) -> Diagnosis {
    let Some(crash) = case.crash() else { return diagnosis };
    let is_programs = !crash.symptom.is_hardware();
    let page = crash.page.map(|page| {
        let operation = crash.operation.map_or("access", |operation| operation.noun());
        format!("the driver saw the {operation} fault in the page at {page}")
    });
    let traceback = (is_programs
        && (case.stacks.device.is_empty() || !case.stacks.host.is_empty())
        && !case.stacks.at_launch
        && crash.xid.is_none())
    .then(|| {
        "Kernels run asynchronously, so a traceback or a failed call shows who noticed the fault, \
         not who caused it."
            .to_owned()
    });
    let bad_gpu = crash
        .xid
        .filter(|_| is_programs)
        .map(|xid| format!("Xid {xid} is usually the program's fault, but may be {BAD_GPU}."));
    diagnosis
        .because(page)
        .because(first_to_notice(crash))
        .note(traceback)
        .note(bad_gpu)
        .note(case.observed.launch().is_none().then(|| next_step(case, crash)))
}

fn first_to_notice(crash: &Crash) -> Option<String> {
    let who = match (crash.first_rank, &crash.first_test) {
        (Some(rank), Some(test)) => format!("rank {rank}, in {test},"),
        (Some(rank), None) => format!("rank {rank}"),
        (None, Some(test)) => test.to_string(),
        (None, None) => return None,
    };
    Some(format!("{who} was the first in the log to notice"))
}

fn next_step(case: &Case<'_>, crash: &Crash) -> String {
    let dump = crash.dump.as_ref().and_then(|path| shlex::try_quote(path).ok());
    let (command, gives) = match (crash.symptom, dump) {
        (Symptom::MemoryError, _) => (
            "nvidia-smi -q -d ECC,ROW_REMAPPER".into(),
            "shows the errors, and whether a repair is pending or has failed",
        ),
        (Symptom::LinkError, _) => {
            ("nvidia-smi nvlink --errorcounters".into(), "shows which link has errors")
        }
        (symptom, _) if symptom.is_hardware() => (
            "sudo nvidia-bug-report.sh".into(),
            "collects the driver's state; run it before the restart",
        ),
        _ if case.observed.from_run => (
            dump::sanitizer_command(case),
            "checks each access, and names the launch and its arguments",
        ),
        (_, Some(dump)) => {
            (format!("sanalyze {dump}"), "reads the dump for the kernel's line and arguments")
        }
        (_, None) => (
            "sanalyze run --tool none -- PROGRAM".into(),
            "names the kernel, its launch and its arguments, at full speed",
        ),
    };
    format!("Next: `{command}` {gives}.")
}
