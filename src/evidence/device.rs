//! What is known of the GPU that a run used, and the file that stores it.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::attribute::Attribute;
use crate::error::Error;
use crate::stored::{self, FormatVersion};
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: Option<Text>,
    #[serde(deserialize_with = "known_attributes")]
    pub attributes: BTreeMap<Attribute, i64>,
}

impl Device {
    pub fn get(&self, attribute: Attribute) -> Option<i64> {
        self.attributes.get(&attribute).copied()
    }

    /// `NAME = 0 on NVIDIA H100`, if it is known.
    pub fn describe(&self, attribute: Attribute) -> Option<String> {
        let device = self.name.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        Some(format!("{attribute} = {}{device}", self.get(attribute)?))
    }

    /// Like 90 for `sm_90`.
    pub fn architecture(&self) -> Option<i64> {
        self.get(Attribute::ComputeCapabilityMajor)?
            .checked_mul(10)?
            .checked_add(self.get(Attribute::ComputeCapabilityMinor)?)
    }

    /// Where two devices may have run the code, only what they agree on is known.
    pub fn keep_common(&mut self, other: &Self) {
        if *self == Self::default() {
            self.clone_from(other);
        } else if *other != Self::default() {
            self.attributes.retain(|attribute, value| other.get(*attribute) == Some(*value));
            self.name.take_if(|name| other.name.as_ref() != Some(name));
        }
    }

    pub fn override_with(&mut self, other: &Self) {
        // A value that was overridden is no longer that of the named device.
        let contradicted = other
            .attributes
            .iter()
            .any(|(attribute, value)| self.get(*attribute).is_some_and(|own| own != *value));
        if other.name.is_some() || contradicted {
            self.name.clone_from(&other.name);
        }
        self.attributes.extend(&other.attributes);
    }
}

/// Takes any spelling, and a value by itself or as `{"value": …}`. A full dump has many attributes
/// that no rule uses.
fn known_attributes<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Attribute, i64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number")]
    enum Value {
        Plain(i64),
        Described { value: Option<i64> },
    }
    let all = BTreeMap::<String, Value>::deserialize(deserializer)?;
    let known = all.into_iter().filter_map(|(name, value)| match value {
        Value::Plain(value) | Value::Described { value: Some(value) } => {
            Some((name.parse().ok()?, value))
        }
        Value::Described { value: None } => None,
    });
    Ok(known.collect())
}

/// What `sanalyze device --format json` writes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Machine {
    pub schema_version: FormatVersion,
    pub driver_version: i32,
    pub devices: Vec<Device>,
    pub peers: Vec<Peer>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Peer {
    pub accessor: i32,
    pub owner: i32,
    pub native_atomics: bool,
}

impl Machine {
    /// What holds whichever of the GPUs ran the kernel.
    pub fn any_device(&self) -> Device {
        let mut common = Device::default();
        for device in &self.devices {
            common.keep_common(device);
        }
        if let Some(native) = self.peer_atomics() {
            common.attributes.insert(Attribute::NativeAtomicSupported, native.into());
        }
        common
    }

    /// Whether every pair of peers has native atomics, or none has.
    fn peer_atomics(&self) -> Option<bool> {
        let first = self.peers.first()?.native_atomics;
        self.peers.iter().all(|peer| peer.native_atomics == first).then_some(first)
    }
}

/// Reads a machine's file, or one device's attributes.
pub fn load(path: &Path) -> Result<Device, Error> {
    const HELP: &str =
        "write one with `sanalyze device --format json` on the machine that ran the sanitizer";
    let json: serde_json::Value = stored::read(path, "a device file", HELP)?;
    let device = match json.get("devices") {
        Some(_) => Machine::deserialize(&json).map(|machine| machine.any_device()),
        None => Device::deserialize(&json),
    };
    device.map_err(|error| Error::invalid(path, "a device file", error, HELP))
}
