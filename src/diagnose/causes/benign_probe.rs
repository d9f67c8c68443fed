use crate::diagnose::Rule;
use crate::diagnose::case::Case;
use crate::diagnose::diagnosis::{Diagnosis, Draft};
use crate::model::library::Probe;
use crate::model::{Cause, Frame, Severity, Status};

pub(super) const RULE: Rule = Rule {
    cause: Cause::BenignProbe,
    severity: Severity::Note,
    title: "A library made a call that it expects may fail.",
    explanation: r"
Some libraries find out what a machine can do by trying. These are matched on the error, the call
and the calling library together, since the same error elsewhere is real.

| Caller | Call | Error |
|---|---|---|
| any | `cuGetProcAddress` | not found |
| any library, such as cuda.bindings | `cuGetProcAddress` | invalid value: the function is newer than the driver |
| NCCL | `cudaFuncGetAttributes` | no kernel image |
| UCX, MPI | `cuCtxGetDevice`, `cuCtxSetFlags` | invalid context |
| UCX, MPI | `cuPointerGetAttribute`, `cuMemRetainAllocationHandle` | invalid value |
| NCCL, UCX, MPI | `cuMemCreate` | not permitted |
| CUDA.jl | `cuPointerGetAttribute` | invalid value |
| cuda.core | `cuCtxGetDevice` | invalid context |

Nothing needs to change. The sanitizer still counts them, so let sanalyze and not
`--error-exitcode` decide the job's status.
",
    check,
};

fn check(case: &Case<'_>) -> Option<Diagnosis> {
    let failure = case.failure()?;
    let caller = case.stacks.calling_library();
    let (purpose, gate) = if (failure.status, failure.function())
        == (Status::NotFound, "cuGetProcAddress")
    {
        (
            "an optional driver function",
            "Nothing to fix. --ignore-getprocaddress-notfound hides it.",
        )
    } else if (failure.status, failure.function()) == (Status::InvalidValue, "cuGetProcAddress")
        && !is_users_call(case)
    {
        ("a function of a newer driver", "Nothing to fix.")
    } else {
        let is_made = |probe: &&Probe| probe.call == failure.function() && (probe.expects)(failure);
        (caller?.probes.iter().find(is_made)?.purpose, "Nothing to fix.")
    };
    let who = caller.map_or("The program".to_owned(), |library| library.to_string());
    Some(Draft::new(format!("{who} probes for {purpose}; the error is expected"), gate).confirmed())
}

fn is_users_call(case: &Case<'_>) -> bool {
    case.stacks.host.iter().find(|frame| !frame.is_system()).is_none_or(Frame::is_users)
}
