use super::Rule;
use crate::diagnose::Case;
use crate::diagnose::diagnosis::Diagnosis;
use crate::finding::Severity;
use crate::report::{Library, Status};

pub(super) const RULE: Rule = Rule {
    severity: Severity::Note,
    title: "A library made a call that it expects may fail.",
    explanation: r"
Some libraries find out what a machine can do by trying. These are matched on the error, the call
and the calling library together, since the same error elsewhere is real.

| Caller | Call | Error |
|---|---|---|
| any | `cuGetProcAddress` | not found |
| NCCL | `cudaFuncGetAttributes` | no kernel image |
| UCX, MPI | `cuCtxGetDevice`, `cuCtxSetFlags` | invalid context |
| UCX, MPI | `cuPointerGetAttribute` | invalid value |

Nothing needs to change. The sanitizer still counts them, so let sanalyze and not
`--error-exitcode` decide the job's status.
",
    check,
};

fn check(case: &Case<'_>) -> Option<Diagnosis> {
    let failure = case.failure()?;
    let caller = case.stacks.calling_library();
    let (purpose, gate) = match (failure.status, failure.function(), caller) {
        (Status::NotFound, "cuGetProcAddress", _) => (
            "an optional driver function",
            "Nothing to fix. --ignore-getprocaddress-notfound hides it.",
        ),
        (Status::NoKernelImage, "cudaFuncGetAttributes", Some(Library::Nccl)) => {
            ("the kernels built for this GPU", "Nothing to fix.")
        }
        (
            Status::InvalidContext,
            "cuCtxGetDevice" | "cuCtxSetFlags",
            Some(Library::Ucx | Library::Mpi),
        ) => ("a current context", "Nothing to fix."),
        (Status::InvalidValue, "cuPointerGetAttribute", Some(Library::Ucx | Library::Mpi)) => {
            ("GPU memory behind a pointer", "Nothing to fix.")
        }
        _ => return None,
    };
    let who = caller.map_or("The program".to_owned(), |library| library.to_string());
    Some(Diagnosis::new(format!("{who} probes for {purpose}; the error is expected"), gate))
}
