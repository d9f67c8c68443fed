//! A finding's `observed`: what it was diagnosed from, so that it can be merged and diagnosed again.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::device::Device;
use super::mirror::{Load, Store, mirrored};
use super::recorded::{Launch, RecordedAllocation};
use super::values::{Address, Extent, Frame, Tag, Toolchain};
use crate::model::library::LIBRARIES;
use crate::model::{self, MemoryKind, Operation, Space, Text};

mirrored! {
    struct Observed for model::Observed {
        kind: Kind,
        level: Tag<model::Level>,
        lines: Vec<Text>,
        stacks: Box<Stacks>,
        spans: Vec<Span>,
        partial: bool,
        ended_context: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        from_dump: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        from_run: bool,
        leaked_bytes: u64,
        launch_sites: BTreeSet<Text>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        other_routes: Vec<Route>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_all_routes: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_device_callers: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        launch: Option<Box<Launch>>,
        driver_messages: Vec<Text>,
        assertion: Option<Box<Assertion>>,
        failed_allocation: Option<Box<Frame>>,
        compiler_warned: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        store_races_itself: bool,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        pools_off: BTreeSet<Text>,
        device: Device,
        toolchain: Option<Box<Toolchain>>,
    } without launch_tags
}

/// Declares the stored `Kind`: first the variants that wrap a struct, then those with fields.
macro_rules! kinds {
    ($($wrapper:ident = $wrapper_tag:literal ($inner:ty),)* ;
     $($variant:ident = $tag:literal { $($(#[$meta:meta])* $field:ident: $type:ty),* },)*) => {
        #[derive(Serialize, Deserialize)]
        #[serde(tag = "type")]
        pub enum Kind {
            $(#[serde(rename = $wrapper_tag)] $wrapper($inner),)*
            $(#[serde(rename = $tag)] $variant { $($(#[$meta])* $field: $type),* },)*
        }

        impl Store<model::Kind> for Kind {
            fn store(model: &model::Kind) -> Self {
                match model {
                    $(model::Kind::$wrapper(inner) => Self::$wrapper(Store::store(inner)),)*
                    $(model::Kind::$variant { $($field),* } => {
                        Self::$variant { $($field: Store::store($field)),* }
                    })*
                }
            }
        }

        impl Load<model::Kind> for Kind {
            fn load(self) -> model::Kind {
                match self {
                    $(Self::$wrapper(inner) => model::Kind::$wrapper(inner.load()),)*
                    $(Self::$variant { $($field),* } => {
                        model::Kind::$variant { $($field: $field.load()),* }
                    })*
                }
            }
        }
    };
}

kinds! {
    Access = "access" (Access),
    Race = "race" (Race),
    Api = "api" (ApiFailure),
    Crash = "crash" (Box<Crash>),
    ;
    Uninitialized = "uninitialized" { space: Tag<Space>, size: u64 },
    UninitializedCopy = "uninitialized-copy" {},
    Unused = "unused" { space: Tag<Space>, bytes: Option<u64> },
    Leak = "leak" { device_heap: bool },
    Barrier = "barrier" { fault: Tag<model::BarrierFault> },
    DeviceFree = "device-free" { double: bool },
    DeviceHeap = "device-heap" { fault: Tag<model::HeapFault> },
    ResourceLeak = "resource-leak" { resource: Tag<model::Resource> },
    GlobalRace = "global-race" {},
    TensorMemory = "tensor-memory" { misuse: Tag<model::TensorMemoryMisuse> },
    Instruction = "instruction" { misuse: Tag<model::InstructionMisuse> },
    StreamOrder = "stream-order" { misuse: Tag<model::StreamMisuse> },
    Exception = "exception" { exception: Tag<model::Exception> },
    DriverMessage = "driver-message" { message: Text },
    LocalAtomic = "local-atomic" {},
    Toolchain = "toolchain" { hazard: Tag<model::Hazard> },
    Unknown = "unknown" { headline: Text },
}

mirrored! {
    struct Access for model::Access {
        space: Tag<Space>,
        operation: Tag<Operation>,
        size: u64,
        fault: Tag<model::Fault>,
        device_heap: bool,
    }
}

mirrored! {
    struct Crash for model::Crash {
        symptom: Tag<model::Symptom>,
        xid: Option<u32>,
        page: Option<Address>,
        operation: Option<Tag<Operation>>,
        first_rank: Option<u32>,
        first_test: Option<Text>,
        dump: Option<Text>,
    }
}

mirrored! {
    struct Race for model::Race {
        warp_level: bool,
        across_blocks: bool,
        asynchronous: bool,
        missing_proxy_fence: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        same_data: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unrated: bool,
    }
}

mirrored! {
    struct ApiFailure for model::ApiFailure {
        call: Text,
        status: Tag<model::Status>,
        name: Text,
        message: Text,
    }
}

mirrored! {
    #[derive(Default)]
    #[serde(default)]
    struct Stacks for model::Stacks {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        device: Vec<Frame>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        host: Vec<Frame>,
        at_launch: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        memory_operation: Vec<Frame>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        sides: Vec<Side>,
    } without landmarks
}

mirrored! {
    struct Route for model::Route {
        operation: Option<Tag<Operation>>,
        location: Option<Frame>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        device_callers: Vec<Frame>,
        kernel: Option<Frame>,
        callers: Vec<Frame>,
    }
}

mirrored! {
    struct Side for model::Side {
        operation: Tag<Operation>,
        frame: Frame,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        offset: Option<u64>,
    }
}

mirrored! {
    struct Assertion for model::Assertion {
        condition: Text,
        frame: Frame,
    }
}

mirrored! {
    struct Span for model::Span {
        low: Address,
        high: Address,
        width: u64,
        stride: u64,
        reports: u64,
        thread: Option<Thread>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_low_shared: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_derived: bool,
        below: Option<Extent>,
        above: Option<Extent>,
        leak: Option<Box<LeakedAllocation>>,
        #[serde(rename = "recorded")]
        history: Option<Box<History>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        launch: Option<Box<Launch>>,
    } without launch_tag
}

mirrored! {
    struct Thread for model::Thread {
        index: [u32; 3],
        block: [u32; 3],
    }
}

mirrored! {
    struct History for model::History {
        buffer: Option<RecordedAllocation>,
        freed: Option<RecordedAllocation>,
        before_wrap: Option<RecordedAllocation>,
        reused: Option<Tag<MemoryKind>>,
    }
}

mirrored! {
    struct LeakedAllocation for model::Allocation {
        extent: Extent,
        memory: Tag<MemoryKind>,
        #[serde(rename = "call")]
        allocator: Option<Text>,
        #[serde(rename = "site")]
        allocated_at: Option<Frame>,
        library: LibraryTag,
    } without allocated_for, freed_at
}

#[derive(Serialize, Deserialize)]
pub struct LibraryTag(Option<String>);

impl Store<Option<&'static model::Library>> for LibraryTag {
    fn store(model: &Option<&'static model::Library>) -> Self {
        Self(model.map(|library| library.tag.to_owned()))
    }
}

impl Load<Option<&'static model::Library>> for LibraryTag {
    fn load(self) -> Option<&'static model::Library> {
        LIBRARIES.iter().copied().find(|library| self.0.as_deref() == Some(library.tag))
    }
}
