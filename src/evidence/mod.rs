//! What is known besides the reports: allocations, the device, the toolchain and the source.

pub mod allocations;
pub mod atomicity;
pub mod attribute;
pub mod device;
pub mod journal;
pub mod probe;
pub mod source;
pub mod toolchain;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MemoryKind {
    Device,
    Pinned,
    Managed,
    Pageable,
    Peer,
    Shared,
    Local,
    DeviceHeap,
    /// The address is in no memory at all.
    None,
    #[default]
    Unknown,
}
