//! The causes. Each file holds one's explanation, check and gate.

mod api_misuse;
mod arch_mismatch;
mod atomic_on_local;
mod barrier_misuse;
mod benign_probe;
mod cccl_atomic_storage_miscompile;
mod cluster_race;
mod device_assert;
mod device_trap;
mod host_pointer;
mod index_overflow;
mod invalid_free;
mod kernel_fault;
mod launch_config;
mod leak;
mod misaligned;
mod no_unique_address_layout;
mod null_pointer;
mod out_of_bounds;
mod out_of_memory;
mod shared_race;
mod stack_overflow;
mod system_atomic_unsupported;
mod unclassified;
mod uninitialized_read;
mod unused_memory;
mod use_after_free;
mod use_before_alloc;
mod volatile_atomic_codegen;
mod wild_pointer;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::Case;
use super::diagnosis::Diagnosis;
use crate::finding::Severity;

struct Rule {
    severity: Severity,
    /// One sentence.
    title: &'static str,
    /// Markdown, for `sanalyze explain` and `docs/causes.md`.
    explanation: &'static str,
    check: fn(&Case<'_>) -> Option<Diagnosis>,
}

macro_rules! causes {
    ($($cause:ident => $module:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[derive(Display, EnumIter, EnumString, IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum Cause {
            $($cause,)*
        }

        impl Cause {
            fn rule(self) -> &'static Rule {
                match self { $(Self::$cause => &$module::RULE,)* }
            }
        }
    };
}

// The first rule that matches wins, so the more exact cause stands before the more general.
causes! {
    SystemAtomicUnsupported => system_atomic_unsupported,
    AtomicOnLocal => atomic_on_local,
    NoUniqueAddressLayout => no_unique_address_layout,
    NullPointer => null_pointer,
    IndexOverflow => index_overflow,
    UseAfterFree => use_after_free,
    UseBeforeAlloc => use_before_alloc,
    HostPointer => host_pointer,
    WildPointer => wild_pointer,
    OutOfBounds => out_of_bounds,
    Misaligned => misaligned,
    InvalidFree => invalid_free,
    StackOverflow => stack_overflow,
    DeviceAssert => device_assert,
    DeviceTrap => device_trap,
    ClusterRace => cluster_race,
    SharedRace => shared_race,
    BarrierMisuse => barrier_misuse,
    UninitializedRead => uninitialized_read,
    KernelFault => kernel_fault,
    BenignProbe => benign_probe,
    ArchMismatch => arch_mismatch,
    LaunchConfig => launch_config,
    OutOfMemory => out_of_memory,
    ApiMisuse => api_misuse,
    Leak => leak,
    UnusedMemory => unused_memory,
    CcclAtomicStorageMiscompile => cccl_atomic_storage_miscompile,
    VolatileAtomicCodegen => volatile_atomic_codegen,
    Unclassified => unclassified,
}

impl Cause {
    pub fn severity(self) -> Severity {
        self.rule().severity
    }

    pub fn title(self) -> &'static str {
        self.rule().title
    }

    pub fn explanation(self) -> &'static str {
        self.rule().explanation.trim()
    }
}

pub(super) fn diagnose(case: &Case<'_>) -> (Cause, Diagnosis) {
    let matched = Cause::iter().find_map(|cause| Some((cause, (cause.rule().check)(case)?)));
    matched.expect("`unclassified` matches everything")
}
