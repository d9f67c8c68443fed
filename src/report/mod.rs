//! One record of the sanitizer's, the same whether it was read from text or XML.

mod api;
mod frame;
mod location;
mod ownership;
mod stacks;
mod symbol;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

pub use self::api::{ApiFailure, Status};
pub use self::frame::Frame;
pub use self::location::{Address, Extent, Thread};
pub use self::ownership::Library;
pub use self::stacks::{Side, Stacks};
use crate::evidence::toolchain::Hazard;
use crate::text::Text;

#[derive(Clone, Debug)]
pub struct Report {
    pub kind: Kind,
    pub level: Level,
    pub thread: Option<Thread>,
    pub address: Option<Address>,
    /// The nearest allocation for an access; otherwise the one that the report is about.
    pub allocation: Option<Extent>,
    pub stacks: Arc<Stacks>,
}

impl Report {
    /// An error with no thread or address.
    pub fn bare(kind: Kind, stacks: Stacks) -> Self {
        Self {
            kind,
            level: Level::Error,
            thread: None,
            address: None,
            allocation: None,
            stacks: Arc::new(stacks),
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Warning,
    #[default]
    Error,
}

/// What was reported, before any diagnosis.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    Race(Race),
    Barrier {
        fault: BarrierFault,
    },
    DeviceFree {
        double: bool,
    },
    StreamOrder {
        misuse: StreamMisuse,
    },
    Exception {
        exception: Exception,
    },
    Api(ApiFailure),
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

impl Kind {
    /// Whether memcheck ends the context for this by default, so that later calls fail.
    pub fn is_fatal(&self) -> bool {
        match self {
            Self::Access(access) => {
                !matches!(access.fault, Fault::BlockNotEntered | Fault::BlockExited)
            }
            Self::DeviceFree { .. }
            | Self::Exception { .. }
            | Self::Barrier { .. }
            | Self::Unknown { .. } => true,
            Self::Api(failure) => failure.status.is_sticky(),
            _ => false,
        }
    }

    pub fn is_assertion(&self) -> bool {
        match self {
            Self::Exception { exception } => *exception == Exception::Assert,
            Self::Api(failure) => failure.status == Status::Assert,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    pub space: Space,
    pub operation: Operation,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Space {
    Global,
    Shared,
    Local,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    Read,
    Write,
    Atomic,
    #[strum(to_string = "system-scope atomic")]
    SystemAtomic,
    #[strum(to_string = "access")]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    OutOfBounds,
    Misaligned,
    NotAllowed,
    BeforeAllocation,
    AfterFree,
    BlockNotEntered,
    BlockExited,
    WrongBlock,
    /// The report was cut before the line that says what is wrong.
    Unstated,
    Other,
}

/// What racecheck says beyond the two sides, which are in the stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Race {
    pub warp_level: bool,
    pub across_blocks: bool,
    pub asynchronous: bool,
    pub missing_proxy_fence: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BarrierFault {
    DivergentBlock,
    DivergentWarp,
    InvalidArguments,
    MissingInit,
    Deadlock,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StreamMisuse {
    UseAfterFree,
    UseBeforeAlloc,
    FreeBeforeAlloc,
}

/// A fault that the hardware raised, with no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Exception {
    Assert,
    Trap,
    StackOverflow,
    IllegalInstruction,
    IllegalAddress,
    MisalignedAddress,
    SharedOrLocalAddress,
    InvalidAddressSpace,
    InvalidPc,
    UnifiedMemory,
}

/// The message that a failed device `assert` prints among the program's output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assertion {
    pub condition: Text,
    pub frame: Frame,
}
