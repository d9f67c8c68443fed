//! The checks that a program can run under.

use clap::ValueEnum;

use super::kind::Kind;
use super::tag::tagged;

tagged! {
    #[derive(ValueEnum)]
    pub enum Tool {
        Memcheck = "memcheck",
        Racecheck = "racecheck",
        Initcheck = "initcheck",
        Synccheck = "synccheck",
        Streamcheck = "streamcheck",
        /// No sanitizer: the recorder and core dumps.
        None = "none",
    }
}

impl Tool {
    /// The sanitizer's own.
    pub const CHECKS: [Self; 4] =
        [Self::Memcheck, Self::Racecheck, Self::Initcheck, Self::Synccheck];

    /// Their clean logs are all alike.
    pub const WITH_ERROR_SUMMARY: [Self; 3] = [Self::Memcheck, Self::Initcheck, Self::Synccheck];

    /// The one that looks for this, unless it shows under any.
    pub fn needed_for(kind: &Kind) -> Option<Self> {
        match kind {
            Kind::Access(_)
            | Kind::Leak { .. }
            | Kind::ResourceLeak { .. }
            | Kind::DeviceFree { .. }
            | Kind::DeviceHeap { .. }
            | Kind::StreamOrder { .. } => Some(Self::Memcheck),
            Kind::Race(_) | Kind::GlobalRace => Some(Self::Racecheck),
            Kind::Uninitialized { .. } | Kind::UninitializedCopy | Kind::Unused { .. } => {
                Some(Self::Initcheck)
            }
            Kind::Barrier { .. } => Some(Self::Synccheck),
            _ => None,
        }
    }

    /// Streamcheck is memcheck with the frameworks' stream-ordered allocators.
    pub fn of_sanitizer(self) -> Self {
        if self == Self::Streamcheck { Self::Memcheck } else { self }
    }

    /// Whether a pool hides anything from it.
    pub fn checks_memory(self) -> bool {
        matches!(self, Self::Memcheck | Self::Initcheck | Self::Streamcheck)
    }
}
