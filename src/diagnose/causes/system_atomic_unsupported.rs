use crate::diagnose::Rule;
use crate::diagnose::case::Case;
use crate::diagnose::diagnosis::{Diagnosis, Draft};
use crate::diagnose::memory::MemoryEvidence;
use crate::model::atomicity::{AtomicOperation, Atomicity, Scope, atomicity};
use crate::model::library::CCCL;
use crate::model::{Attribute, Cause, Fault, MemoryKind, Operation, Severity, Span};

pub(super) const RULE: Rule = Rule {
    cause: Cause::SystemAtomicUnsupported,
    severity: Severity::Error,
    title: "A system-scope atomic on memory where this machine cannot make it atomic.",
    explanation: r"
A read-modify-write at system scope (`atomicAdd_system`, or `cuda::atomic` and `cuda::atomic_ref`,
whose default scope it is) must be atomic against the CPU too. On pinned or registered host memory
that takes a coherent link, which `HOST_NATIVE_ATOMIC_SUPPORTED` reports. PCIe machines have none,
whatever the GPU. The kernel is often correct: look at the launch that passed it that buffer.

The report shows a missing guarantee, not a lost update. No sanitizer option or suppression
silences it.

In a test, skip that launch where the attribute is 0. In production code, use managed memory, or
device scope if no CPU thread or other GPU touches the object meanwhile. Plain atomic loads and
stores need no attribute. `sanalyze device` shows what is atomic where.
",
    check,
};

fn check(case: &Case<'_>) -> Option<Diagnosis> {
    case.access().filter(|access| {
        access.operation == Operation::SystemAtomic && access.fault == Fault::NotAllowed
    })?;
    let (memory, name) = match case.memory.kind {
        MemoryKind::Managed => (MemoryKind::Managed, "managed memory"),
        // On the GPU's own memory it is always allowed.
        MemoryKind::Device | MemoryKind::Peer => (MemoryKind::Peer, "another GPU's memory"),
        _ => (MemoryKind::Pinned, "pinned host memory"),
    };
    let requirement = atomicity(memory, Scope::System, AtomicOperation::ReadModifyWrite);
    let Atomicity::Requires(attribute) = requirement else { return None };
    let supported = requirement.holds_on(case.device);

    let diagnosis = if supported == Some(true) {
        conflict(name, attribute)
    } else {
        let gate = match memory {
            MemoryKind::Peer => "Launch it only where cudaDevP2PAttrNativeAtomicSupported is 1 \
                                 for the accessing and the owning GPU."
                .into(),
            _ => case.dialect.skip_without(
                attribute,
                format!("In a test, skip this launch without {attribute}. Paste before it:"),
            ),
        };
        let argument = case
            .span()
            .and_then(Span::sure_aim)
            .map_or_default(|aim| format!("{}, which is ", aim.label()));
        let diagnosis = Draft::new(
            format!(
                "System-scope atomic on {argument}{name}, on a device without {}",
                feature(memory)
            ),
            gate,
        );
        match (case.memory.proven && memory != MemoryKind::Peer, supported) {
            (true, Some(_)) => diagnosis.confirmed(),
            (true, None) => diagnosis.likely(
                "a device that reports support, so that the gate would not skip",
                "pass `--device local` on that machine",
            ),
            (false, _) => diagnosis.likely(
                "another kind of memory that cannot migrate, such as a peer GPU's",
                "`sanalyze run -- PROGRAM` records the memory kind and probes the device",
            ),
        }
    };
    Some(with_alternatives(case, diagnosis.because(case.device.describe(attribute)), memory))
}

fn feature(memory: MemoryKind) -> &'static str {
    match memory {
        MemoryKind::Managed => "concurrent managed access",
        MemoryKind::Peer => "native peer atomics",
        _ => "host-native atomics",
    }
}

fn conflict(memory: &str, attribute: Attribute) -> Diagnosis {
    Draft::new(
        format!(
            "System-scope atomic refused on {memory}, but the evidence conflicts: the device \
             reports support"
        ),
        "Check that the attributes are those of the machine and the GPU that ran the kernel. A \
         skip on this attribute would do nothing.",
    )
    .because(format!("the evidence conflicts: with {attribute} set, this atomic should be allowed"))
    .possible(
        "attributes from another machine, or memory on a peer GPU",
        "`sanalyze run -- PROGRAM` measures both in one run",
    )
}

fn with_alternatives(case: &Case<'_>, mut diagnosis: Diagnosis, memory: MemoryKind) -> Diagnosis {
    let managed = atomicity(MemoryKind::Managed, Scope::System, AtomicOperation::ReadModifyWrite);
    if memory != MemoryKind::Managed && managed.holds_on(case.device) != Some(false) {
        diagnosis = diagnosis.or("In production code, allocate it as managed memory (needs \
                 CONCURRENT_MANAGED_ACCESS).");
    }
    if memory == MemoryKind::Peer {
        diagnosis = diagnosis.in_memory(MemoryEvidence {
            kind: memory,
            proven: false,
            ..case.memory.clone()
        });
    }
    let by_default = case
        .stacks
        .uses(&CCCL)
        .then(|| "cuda::atomic and cuda::atomic_ref default to system scope".to_owned());
    let partial = (case.device.get(Attribute::OnlyPartialHostNativeAtomicSupported) == Some(1))
        .then(|| {
            "This link supports some atomics: cudaDeviceGetHostAtomicCapabilities says which."
                .to_owned()
        });
    diagnosis
        .because(by_default)
        .or("Use device scope, if no CPU thread or other GPU touches it while the kernel runs.")
        .note(partial)
}
