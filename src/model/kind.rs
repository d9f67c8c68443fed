//! What a report says went wrong.

use super::address::Address;
use super::api::{ApiFailure, Status};
use super::symptom::Symptom;
use super::tag::tagged;
use super::text::Text;
use super::toolchain::Hazard;

/// What was reported, before any diagnosis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Access(Access),
    Uninitialized {
        space: Space,
        size: u64,
    },
    UninitializedCopy,
    Unused {
        space: Space,
        bytes: Option<u64>,
    },
    Leak {
        device_heap: bool,
    },
    /// A handle that was never destroyed.
    ResourceLeak {
        resource: Resource,
    },
    Race(Race),
    GlobalRace,
    Barrier {
        fault: BarrierFault,
    },
    DeviceFree {
        double: bool,
    },
    DeviceHeap {
        fault: HeapFault,
    },
    TensorMemory {
        misuse: TensorMemoryMisuse,
    },
    Instruction {
        misuse: InstructionMisuse,
    },
    StreamOrder {
        misuse: StreamMisuse,
    },
    Exception {
        exception: Exception,
    },
    Api(ApiFailure),
    /// Told of by the program or the driver, with no sanitizer.
    Crash(Box<Crash>),
    /// The driver's own words on the call that fails next.
    DriverMessage {
        message: Text,
    },
    /// The compiler's complaint about an atomic on a local variable.
    LocalAtomic,
    Toolchain {
        hazard: Hazard,
    },
    Unknown {
        headline: Text,
    },
}

impl Operation {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Atomic => "atomic",
            Self::SystemAtomic => "system-scope atomic",
            Self::Other => "access",
        }
    }
}

impl Kind {
    /// The name that ids hash.
    pub fn tag(&self) -> &'static str {
        match self {
            Self::Access(_) => "access",
            Self::Uninitialized { .. } => "uninitialized",
            Self::UninitializedCopy => "uninitialized-copy",
            Self::Unused { .. } => "unused",
            Self::Leak { .. } => "leak",
            Self::ResourceLeak { .. } => "resource-leak",
            Self::Race(_) => "race",
            Self::GlobalRace => "global-race",
            Self::Barrier { .. } => "barrier",
            Self::DeviceFree { .. } => "device-free",
            Self::DeviceHeap { .. } => "device-heap",
            Self::TensorMemory { .. } => "tensor-memory",
            Self::Instruction { .. } => "instruction",
            Self::StreamOrder { .. } => "stream-order",
            Self::Exception { .. } => "exception",
            Self::Api(_) => "api",
            Self::Crash(_) => "crash",
            Self::DriverMessage { .. } => "driver-message",
            Self::LocalAtomic => "local-atomic",
            Self::Toolchain { .. } => "toolchain",
            Self::Unknown { .. } => "unknown",
        }
    }

    /// Whether memcheck ends the context for this by default, so that later calls fail.
    pub fn is_fatal(&self) -> bool {
        match self {
            Self::Access(access) => {
                !matches!(access.fault, Fault::BlockNotEntered | Fault::BlockExited)
            }
            Self::DeviceFree { .. }
            | Self::DeviceHeap { fault: HeapFault::Corrupted }
            | Self::TensorMemory { .. }
            | Self::Instruction { .. }
            | Self::Exception { .. }
            | Self::Crash(_)
            | Self::Barrier { .. }
            | Self::Unknown { .. } => true,
            Self::Api(failure) => failure.status.is_sticky(),
            _ => false,
        }
    }

    /// False where the report's words were missing or not recognised, so that the kind is a default.
    pub fn is_named(&self) -> bool {
        match self {
            Self::Access(access) => !matches!(access.fault, Fault::Other | Fault::Unstated),
            Self::Barrier { fault } => *fault != BarrierFault::Other,
            Self::DeviceFree { double } => *double,
            Self::Unknown { .. } => false,
            _ => true,
        }
    }

    pub fn operation(&self) -> Option<Operation> {
        if let Self::Access(access) = self { Some(access.operation) } else { None }
    }

    pub fn crash(&self) -> Option<&Crash> {
        if let Self::Crash(crash) = self { Some(crash) } else { None }
    }

    /// Whether it is a copy or a fill that failed for its arguments.
    pub fn is_refused_transfer(&self) -> bool {
        let Self::Api(failure) = self else { return false };
        failure.is_transfer() && failure.status == Status::InvalidValue
    }

    pub fn is_about_a_call(&self) -> bool {
        matches!(self, Self::Api(_) | Self::DriverMessage { .. })
    }

    pub fn is_assertion(&self) -> bool {
        match self {
            Self::Exception { exception } => *exception == Exception::Assert,
            Self::Api(failure) => failure.status == Status::Assert,
            Self::Crash(crash) => crash.symptom == Symptom::Assert,
            _ => false,
        }
    }

    /// Bytes touched at the report's address.
    pub fn width(&self) -> u64 {
        match self {
            Self::Access(Access { size, .. }) | Self::Uninitialized { size, .. } => (*size).max(1),
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    pub operation: Operation,
    /// Zero where the report does not say.
    pub size: u64,
    pub fault: Fault,
    pub device_heap: bool,
}

impl Access {
    pub fn new(space: Space, operation: Operation, size: u64) -> Self {
        // A system-scope atomic that is out of bounds prints as a plain `atomic`.
        let fault =
            if operation == Operation::SystemAtomic { Fault::NotAllowed } else { Fault::Unstated };
        Self { space, operation, size, fault, device_heap: false }
    }
}

tagged! {
    pub enum Space {
        Global = "global",
        Shared = "shared",
        Local = "local",
        Other = "other",
    }
}

tagged! {
    pub enum Operation {
        Read = "read",
        Write = "write",
        Atomic = "atomic",
        SystemAtomic = "system-atomic",
        Other = "other",
    }
}

tagged! {
    pub enum Fault {
        OutOfBounds = "out-of-bounds",
        Misaligned = "misaligned",
        NotAllowed = "not-allowed",
        BeforeAllocation = "before-allocation",
        AfterFree = "after-free",
        BlockNotEntered = "block-not-entered",
        BlockExited = "block-exited",
        WrongBlock = "wrong-block",
        NotReadable = "not-readable",
        NotWritable = "not-writable",
        NoAtomics = "no-atomics",
        PartialWarp = "partial-warp",
        ClusterTooSmall = "cluster-too-small",
        WrongSharedSize = "wrong-shared-size",
        TensorCopyParameter = "tensor-copy-parameter",
        /// The report was cut before the line that says what is wrong.
        Unstated = "unstated",
        Other = "other",
    }
}

/// A fault as the program, the driver or the kernel log tells of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crash {
    pub symptom: Symptom,
    /// The number of the driver's line in the kernel log.
    pub xid: Option<u32>,
    /// The page that the access fell in.
    pub page: Option<Address>,
    pub operation: Option<Operation>,
    pub first_rank: Option<u32>,
    pub first_test: Option<Text>,
    /// Where the driver wrote a core dump.
    pub dump: Option<Text>,
}

impl Crash {
    pub fn new(symptom: Symptom) -> Self {
        Self {
            symptom,
            xid: None,
            page: None,
            operation: None,
            first_rank: None,
            first_test: None,
            dump: None,
        }
    }

    /// Two logs cannot say which of them noticed first.
    pub fn keep_common(&mut self, other: &Self) {
        self.first_rank.take_if(|rank| Some(*rank) != other.first_rank);
        self.first_test.take_if(|test| Some(&*test) != other.first_test.as_ref());
    }
}

/// What racecheck says beyond the two sides, which are in the stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Race {
    pub warp_level: bool,
    pub across_blocks: bool,
    pub asynchronous: bool,
    pub missing_proxy_fence: bool,
    /// The write left the value as it was.
    pub same_data: bool,
    /// The report has no `Error:` or `Warning:`, which tells a block's race from a warp's.
    pub unrated: bool,
}

tagged! {
    pub enum BarrierFault {
        DivergentBlock = "divergent-block",
        DivergentWarp = "divergent-warp",
        InvalidArguments = "invalid-arguments",
        MissingInit = "missing-init",
        Deadlock = "deadlock",
        MissingWait = "missing-wait",
        Overflow = "overflow",
        AlreadyInitialized = "already-initialized",
        WarpgroupPartialWarp = "warpgroup-partial-warp",
        WarpgroupIncomplete = "warpgroup-incomplete",
        WarpgroupInstructionsDiffer = "warpgroup-instructions-differ",
        WarpgroupPredicatesDiffer = "warpgroup-predicates-differ",
        WarpgroupExit = "warpgroup-exit",
        Other = "other",
    }
}

tagged! {
    pub enum StreamMisuse {
        UseAfterFree = "use-after-free",
        UseBeforeAlloc = "use-before-alloc",
        FreeBeforeAlloc = "free-before-alloc",
    }
}

tagged! {
    /// A fault that the hardware raised, with no address.
    pub enum Exception {
        Assert = "assert",
        Trap = "trap",
        StackOverflow = "stack-overflow",
        IllegalInstruction = "illegal-instruction",
        IllegalAddress = "illegal-address",
        MisalignedAddress = "misaligned-address",
        SharedOrLocalAddress = "shared-or-local-address",
        InvalidAddressSpace = "invalid-address-space",
        InvalidPc = "invalid-pc",
        UnifiedMemory = "unified-memory",
        DeviceRuntime = "device-runtime",
        /// None was raised: a core dump shows the kernel still running.
        Hang = "hang",
        /// The sanitizer has no name for it.
        Unnamed = "unnamed",
    }
}

tagged! {
    pub enum Resource {
        Array = "array",
        Module = "module",
        OptixModule = "optix-module",
        OptixProgramGroup = "optix-program-group",
        OptixPipeline = "optix-pipeline",
        OptixDenoiser = "optix-denoiser",
        OptixOther = "optix-other",
    }
}

tagged! {
    /// What device-side `malloc` reports, other than a bad `free`.
    pub enum HeapFault {
        Corrupted = "corrupted",
        Exhausted = "exhausted",
        EmptyRequest = "empty-request",
    }
}

tagged! {
    pub enum TensorMemoryMisuse {
        OutOfBounds = "out-of-bounds",
        Unallocated = "unallocated",
        InvalidDeallocation = "invalid-deallocation",
        AllocationSize = "allocation-size",
        AllocationAfterRelinquish = "allocation-after-relinquish",
        ForeignLane = "foreign-lane",
        LaneAlignment = "lane-alignment",
        Leak = "leak",
        SparsityMismatch = "sparsity-mismatch",
        SparsityUnsupported = "sparsity-unsupported",
    }
}

tagged! {
    /// A broken rule of fabric operations or of resizing shared memory.
    pub enum InstructionMisuse {
        FabricCounterOffset = "fabric-counter-offset",
        FabricSize = "fabric-size",
        FabricEndpoint = "fabric-endpoint",
        ResizeSizesDiffer = "resize-sizes-differ",
        ResizeCommit = "resize-commit",
    }
}
