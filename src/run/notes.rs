//! What the recorder and the code in `python` report through the journal.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::Text;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Signature(Signature),
    /// With the tag of a library.
    PoolOff(Text),
    PoolOn(Text),
    PoolUnknown(Text),
    /// The status of the first call that noticed a fault.
    Fault(u64),
    SideStream,
    QueuedFree,
}

/// A Triton kernel's parameters.
#[derive(Deserialize)]
pub struct Signature {
    pub function: u64,
    /// Names and types. The compiler may add parameters of its own after them.
    pub parameters: Vec<(Text, Text)>,
    pub constants: BTreeMap<Text, i64>,
}
