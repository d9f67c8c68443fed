//! What is known of the GPU that a run used, and the file that stores it.

use std::collections::BTreeMap;

use super::attribute::Attribute;
use super::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    pub name: Option<Text>,
    pub attributes: BTreeMap<Attribute, i64>,
}

impl Device {
    pub fn get(&self, attribute: Attribute) -> Option<i64> {
        self.attributes.get(&attribute).copied()
    }

    /// `NAME = 0 on NVIDIA H100`, if it is known.
    pub fn describe(&self, attribute: Attribute) -> Option<String> {
        let device = self.name.as_ref().map_or_default(|name| format!(" on {name}"));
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

/// What `sanalyze device --format json` writes.
#[derive(Debug)]
pub struct Machine {
    pub driver_version: i32,
    pub devices: Vec<Device>,
    pub peers: Vec<Peer>,
}

#[derive(Debug)]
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
