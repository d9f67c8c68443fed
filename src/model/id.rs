//! What makes two reports the same bug.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::allocation::allocator;
use super::kind::{BarrierFault, Fault, Kind, Space};
use super::report::{Assertion, Report};
use super::stacks::Stacks;
use super::tag::Tagged;

/// A hash of what was reported and where. Users store these, so the recipe is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FindingId(pub u64);

impl FindingId {
    pub fn of(report: &Report) -> Self {
        Self::at(&report.kind, &report.stacks)
    }

    pub fn at(kind: &Kind, stacks: &Stacks) -> Self {
        Self(family(kind, stacks, stacks.fingerprint()))
    }

    /// An assertion's report does not have its line, so all of a kernel's have one id. This is the id
    /// of each after the first.
    pub fn of_other_assertion(self, assertion: &Assertion) -> Self {
        Self(xxh3_64_with_seed(assertion.condition.as_bytes(), self.0))
    }

    /// The host's stack is left out: who notices a crash differs from run to run.
    pub fn of_crash(report: &Report, assertion: Option<&Assertion>) -> Self {
        let on_device = Stacks { device: report.stacks.device.clone(), ..Stacks::default() };
        let condition = assertion.map_or("", |assertion| &assertion.condition);
        let place = xxh3_64_with_seed(condition.as_bytes(), on_device.fingerprint());
        Self(family(&report.kind, &on_device, place))
    }
}

/// Hashes the kind of a report, leaving out what varies between threads, releases and formats.
pub fn family(kind: &Kind, stacks: &Stacks, seed: u64) -> u64 {
    let hash = |words: &[&str]| {
        let words = [kind.tag()].into_iter().chain(words.iter().copied());
        words.fold(seed, |hash, word: &str| xxh3_64_with_seed(word.as_bytes(), hash))
    };
    match kind {
        Kind::Access(access) => {
            // A report that was cut short belongs with the whole ones before it.
            let fault =
                if access.fault == Fault::Unstated { Fault::OutOfBounds } else { access.fault };
            hash(&[access.space.tag(), fault.tag()])
        }
        Kind::Uninitialized { space, .. } | Kind::Unused { space, .. } => hash(&[space.tag()]),
        Kind::Leak { device_heap: true } => hash(&[Space::Other.tag()]),
        Kind::Leak { device_heap: false } => {
            hash(&[allocator(&stacks.host).map_or("", |(memory, _)| memory.tag())])
        }
        // These had their ids before they had names.
        Kind::Barrier {
            fault:
                BarrierFault::MissingWait | BarrierFault::Overflow | BarrierFault::AlreadyInitialized,
        } => hash(&[BarrierFault::Other.tag()]),
        Kind::Barrier { fault } => hash(&[fault.tag()]),
        Kind::ResourceLeak { resource } => hash(&[resource.tag()]),
        Kind::DeviceHeap { fault } => hash(&[fault.tag()]),
        Kind::TensorMemory { misuse } => hash(&[misuse.tag()]),
        Kind::Instruction { misuse } => hash(&[misuse.tag()]),
        Kind::StreamOrder { misuse } => hash(&[misuse.tag()]),
        Kind::Exception { exception } => hash(&[exception.tag()]),
        Kind::Crash(crash) => hash(&[crash.symptom.tag()]),
        Kind::Toolchain { hazard } => hash(&[hazard.tag()]),
        Kind::Api(failure) => {
            let library = stacks
                .calling_libraries()
                .iter()
                .map(|library| library.id_tag)
                .find(|tag| !tag.is_empty())
                .unwrap_or_default();
            hash(&[failure.function(), failure.identity(), library])
        }
        Kind::Unknown { headline } => {
            let words: Vec<_> = headline
                .split(' ')
                .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
                .collect();
            hash(&words)
        }
        Kind::UninitializedCopy
        | Kind::Race(_)
        | Kind::GlobalRace
        | Kind::DeviceFree { .. }
        | Kind::DriverMessage { .. }
        | Kind::LocalAtomic => hash(&[]),
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl std::str::FromStr for FindingId {
    type Err = &'static str;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        let id = u64::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 16);
        id.map(Self).ok_or("a finding's id is 16 hex digits")
    }
}
