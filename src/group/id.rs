//! What makes two reports the same bug.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::evidence::allocations::allocator;
use crate::report::{Fault, Kind, Report, Space, Stacks};

/// A hash of what was reported and where. Users store these, so the recipe is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct FindingId(pub(super) u64);

impl FindingId {
    pub fn of(report: &Report) -> Self {
        Self(family(&report.kind, &report.stacks, report.stacks.place()))
    }
}

/// Hashes the kind of a report, leaving out what varies between threads, releases and formats.
pub fn family(kind: &Kind, stacks: &Stacks, seed: u64) -> u64 {
    let hash = |words: &[&str]| {
        let words = [kind.into()].into_iter().chain(words.iter().copied());
        words.fold(seed, |hash, word: &str| xxh3_64_with_seed(word.as_bytes(), hash))
    };
    match kind {
        Kind::Access(access) => {
            // A report that was cut short belongs with the whole ones before it.
            let fault =
                if access.fault == Fault::Unstated { Fault::OutOfBounds } else { access.fault };
            hash(&[access.space.into(), fault.into()])
        }
        Kind::Uninitialized { space, .. } | Kind::Unused { space, .. } => hash(&[space.into()]),
        Kind::Leak { device_heap: true } => hash(&[Space::Other.into()]),
        Kind::Leak { device_heap: false } => {
            hash(&[allocator(&stacks.host).map_or("", |(memory, _)| memory.into())])
        }
        Kind::Barrier { fault } => hash(&[fault.into()]),
        Kind::StreamOrder { misuse } => hash(&[misuse.into()]),
        Kind::Exception { exception } => hash(&[exception.into()]),
        Kind::Toolchain { hazard } => hash(&[hazard.into()]),
        Kind::Api(failure) => {
            let library = stacks.calling_library().map_or("", Into::into);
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

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for FindingId {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let id = u64::from_str_radix(&hex, 16).ok().filter(|_| hex.len() == 16);
        id.map(Self).ok_or("a finding's id is 16 hex digits")
    }
}

impl JsonSchema for FindingId {
    fn schema_name() -> Cow<'static, str> {
        "FindingId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^[0-9a-f]{16}$" })
    }
}
