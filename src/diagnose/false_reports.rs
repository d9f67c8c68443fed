//! Reports that the sanitizer is known to make of correct code. None of them is `confirmed`.

use super::case::Case;
use super::diagnosis::Diagnosis;
use crate::model::library::{FalseReport, LIBRARIES};
use crate::model::{Access, BarrierFault, Cause, Confidence, Fault, Kind, Space, Span};

/// Those that belong to no library.
const OF_THE_SANITIZER: &[FalseReport] = &[
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::UninitializedCopy),
        function: None,
        circumstances: "for struct padding copied to the host, and for IPC allocations",
        advice: None,
    },
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::Barrier { fault: BarrierFault::DivergentBlock }),
        function: Some("cooperative_groups"),
        circumstances: "of divergence for cooperative groups in code built by CUDA 13.0",
        advice: None,
    },
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::Race(_)),
        function: Some("mbarrier"),
        circumstances: "for mbarrier synchronization before sanitizer 2026.3",
        advice: None,
    },
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::Access(_) | Kind::Uninitialized { .. }),
        function: Some("cp_async_bulk"),
        circumstances: "for cp.async.bulk before sanitizer 2026.2.1",
        advice: None,
    },
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::Access(_) | Kind::Uninitialized { .. }),
        function: Some("cp_async"),
        circumstances: "for zero-filling cp.async before sanitizer 2026.4",
        advice: None,
    },
    FalseReport {
        applies_to: |kind| matches!(kind, Kind::DriverMessage { message } if message.contains("IMEX")),
        function: None,
        circumstances: "about IMEX channels with drivers 615.00 to 615.70",
        advice: None,
    },
];

/// No load or store is wider; only a bulk copy is.
const WIDEST_ACCESS: u64 = 32;
/// `cuMemMap` maps multiples of this.
const MAPPING_GRANULE: u64 = 2 << 20;

/// A buffer can be several mappings in a row, which the sanitizer takes for separate allocations.
const ACROSS_MAPPINGS: FalseReport = FalseReport {
    applies_to: |kind| match *kind {
        Kind::Access(Access { space: Space::Global, fault: Fault::OutOfBounds, size, .. }) => {
            size > WIDEST_ACCESS
        }
        _ => false,
    },
    function: None,
    circumstances: "for a bulk copy from one mapping into the next, as with PyTorch's expandable \
                    segments",
    advice: Some(
        "Run again with the buffer in one allocation: in PyTorch, without expandable_segments. If \
         the report stays, keep the copy's size within the buffer.",
    ),
};

/// Initcheck does not see what another process writes.
const OF_IMPORTED_MEMORY: FalseReport = FalseReport {
    applies_to: |kind| matches!(kind, Kind::Uninitialized { space: Space::Global, .. }),
    function: None,
    circumstances: "for memory that another process shares",
    advice: Some("Check the process that allocated the buffer and writes it."),
};
const IMPORTERS: [&str; 2] = ["IpcOpenMemHandle", "MemPoolImportPointer"];

/// Doubts a diagnosis whose reports look like known false ones.
pub fn weigh(case: &Case<'_>, cause: Cause, mut diagnosis: Diagnosis) -> Diagnosis {
    const SETTLE: &str = "run the newest sanitizer, and check the program's results without it";
    let Some(report) = matching(case).filter(|_| cause != Cause::ClosedKernel) else {
        return diagnosis;
    };
    let circumstances = report.circumstances;
    let could_be = format!("one of the false reports that the sanitizer makes {circumstances}");
    if let Some(advice) = report.advice {
        diagnosis.gate = advice.into();
        diagnosis.possible(could_be, SETTLE)
    } else if diagnosis.certainty.confidence == Confidence::Confirmed {
        diagnosis.likely(could_be, SETTLE)
    } else {
        diagnosis.note(format!("The sanitizer makes false reports {circumstances}."))
    }
}

fn matching(case: &Case<'_>) -> Option<&'static FalseReport> {
    if (ACROSS_MAPPINGS.applies_to)(case.kind()) && leaves_a_mapping(case) {
        return Some(&ACROSS_MAPPINGS);
    }
    if (OF_IMPORTED_MEMORY.applies_to)(case.kind()) && is_imported(case) {
        return Some(&OF_IMPORTED_MEMORY);
    }
    let mentions = |word: &str| case.stacks.frames().any(|frame| frame.function.contains(word));
    let general = OF_THE_SANITIZER.iter().map(|report| (report, None));
    let of_libraries = LIBRARIES.iter().flat_map(|&library| {
        library.false_reports.iter().map(move |report| (report, Some(library)))
    });
    let (report, _) = general.chain(of_libraries).find(|(report, library)| {
        let is_used = || library.is_none_or(|library| case.stacks.uses(library));
        (report.applies_to)(case.kind()) && report.function.map_or_else(is_used, mentions)
    })?;
    Some(report)
}

fn is_imported(case: &Case<'_>) -> bool {
    let allocations = case.span().into_iter().flat_map(Span::allocations);
    let mut allocators = allocations.filter_map(|allocation| allocation.allocator.as_deref());
    allocators.any(|allocator| IMPORTERS.iter().any(|importer| allocator.contains(importer)))
}

/// Whether every access starts inside an allocation that could be a mapping.
fn leaves_a_mapping(case: &Case<'_>) -> bool {
    let starts_inside = |span: &Span| {
        span.nearest().is_some_and(|allocation| {
            allocation.contains(span.high)
                && allocation.base.0 % MAPPING_GRANULE == 0
                && allocation.size % MAPPING_GRANULE == 0
        })
    };
    case.span().is_some() && case.observed.spans.iter().all(starts_inside)
}
