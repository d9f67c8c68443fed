use crate::diagnose::Rule;
use crate::diagnose::address::Reading;
use crate::diagnose::case::Case;
use crate::diagnose::diagnosis::{Diagnosis, Draft, RECORD_ALLOCATIONS};
use crate::diagnose::memory::MemoryEvidence;
use crate::model::library::PYTORCH;
use crate::model::{Access, Aim, Cause, Fault, Fit, Kind, Pointer, Severity, StreamMisuse, count};

pub(super) const RULE: Rule = Rule {
    cause: Cause::UseAfterFree,
    severity: Severity::Error,
    title: "Memory was used after it was freed.",
    explanation: r"
A kernel got a pointer to a freed buffer, or one stream uses a buffer that another frees with
nothing to order them. In a plain log the first case reads exactly like an overrun of a
neighbouring buffer; only the allocations that `sanalyze run` records tell them apart.

Free a buffer after its last use. Across streams, record an event after the use, and make the
freeing stream wait for it.
",
    check,
};

const GATE: &str =
    "Free the buffer after the last kernel that uses it, or pass the pointer that replaced it.";

fn check(case: &Case<'_>) -> Option<Diagnosis> {
    match case.kind() {
        Kind::StreamOrder { misuse: StreamMisuse::UseAfterFree }
        | Kind::Access(Access { fault: Fault::AfterFree, .. }) => Some(across_streams(case)),
        _ => stale_pointer(case).map(|diagnosis| case.doubt_if_mixed(diagnosis)),
    }
}

fn across_streams(case: &Case<'_>) -> Diagnosis {
    let gate = if case.stacks.uses(&PYTORCH) {
        "Call tensor.record_stream(using_stream) before the tensor's last reference goes: PyTorch \
         frees it on the stream that allocated it."
            .to_owned()
            .into()
    } else {
        case.dialect.host_code(
            "Make the freeing stream wait for the use.",
            "cudaEventRecord(used, using_stream);\n\
             cudaStreamWaitEvent(freeing_stream, used);\n\
             cudaFreeAsync(pointer, freeing_stream);",
        )
    };
    Draft::new(
        "A buffer is used on one stream and freed on another, with nothing to order them",
        gate,
    )
    .or("Allocate and free it on the stream that uses it.")
    .relating("freed here", case.stacks.memory_operation.iter().find(|frame| frame.is_users()))
    .confirmed()
}

fn stale_pointer(case: &Case<'_>) -> Option<Diagnosis> {
    let (access, span, Reading::Plausible) = case.stray_access()? else { return None };
    if let Some(aim) = span.sure_aim() {
        return freed_argument(aim, access.operation.noun());
    }
    let from_first_thread = span.starts_with_first_thread();
    let Some(history) = &span.history else {
        // Buffers start on 512 bytes, and the first thread usually touches the first element.
        let is_walked_in_order =
            span.stride == span.width && span.buffer().is_some_and(|live| live.end() <= span.low.0);
        let is_buffer_start = from_first_thread
            && span.low.0 % 512 == 0
            && span.nearest().is_some()
            && (span.buffer().is_none() || is_walked_in_order);
        return is_buffer_start.then(|| {
            Draft::new(
                format!(
                    "Invalid {} at what looks like the start of a freed buffer",
                    access.operation.noun()
                ),
                GATE,
            )
            .because(format!(
                "the first thread touches {}, which is aligned like a buffer and outside any live \
                 one",
                span.low
            ))
            .possible("an out-of-bounds index with a large offset", RECORD_ALLOCATIONS)
            .in_memory(MemoryEvidence::default())
        });
    };
    let freed = history.freed.as_ref()?;
    let from_start = from_first_thread && span.low == freed.extent.base;
    // An overrun starts at a live buffer's edge, and may go on into memory that was freed.
    let at_live_edge = span.nearest().is_some_and(|live| live.gap(span.touched()) == 0);
    // Pools hand freed memory out again, so it also lies all around the kernel's own buffers.
    let leaves_argument = span.aim().is_some_and(|aim| {
        aim.live_allocation()
            .is_some_and(|live| aim.fit == Fit::NearEnd || freed.extent.contains(live.extent.base))
    });
    if !from_start
        && (at_live_edge
            || leaves_argument
            || case.observed.partial && span.buffer().is_some()
            || !freed.extent.contains(span.high))
    {
        return None;
    }
    let size = count(freed.extent.size, "byte");
    let diagnosis = Draft::new(
        format!("Use after free: {} in a freed buffer of {size}", access.operation.noun()),
        GATE,
    )
    .because(format!(
        "the program freed that buffer; the accesses start at its byte {}",
        span.low.0.saturating_sub(freed.extent.base.0)
    ))
    .relating("freed here", freed.freed_at.as_ref())
    .in_memory(MemoryEvidence::recorded(freed));
    // Only a dead context shows that the buffer was not allocated after the report.
    Some(if from_start && !at_live_edge && case.observed.ended_context {
        diagnosis.confirmed()
    } else {
        diagnosis.likely(
            "an index out of range that landed in freed memory",
            "delay the free and run again",
        )
    })
}

fn freed_argument(aim: Aim<'_>, operation: &str) -> Option<Diagnosis> {
    let Pointer { allocation, is_freed, .. } = aim.pointer?;
    // Memory that was live at the launch and is gone at the access was freed under the kernel.
    let was_freed_meanwhile = aim.fit == Fit::Inside && allocation.freed_at.is_some();
    let summary = format!(
        "Use after free: {operation} through {}, a freed buffer of {}",
        aim.label(),
        count(allocation.extent.size, "byte")
    );
    let draft = Draft::new(summary, GATE)
        .relating("freed here", allocation.freed_at.as_ref())
        .in_memory(MemoryEvidence::recorded(allocation));
    if *is_freed {
        Some(draft.because("it was freed before the launch".to_owned()).confirmed())
    } else {
        (was_freed_meanwhile && aim.launch.in_graph).then(|| {
            draft
                .because("it was freed after the graph was made".to_owned())
                .likely("an access that straddles the buffer's end", "delay the free and run again")
        })
    }
}
