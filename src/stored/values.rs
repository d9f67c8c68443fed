//! The small values that all stored files are made of.

use std::borrow::Cow;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::mirror::{Load, Store, mirrored};
use crate::model::{self, Tagged, Text};

/// An enum value, by its tag.
pub struct Tag<T>(pub T);

impl<T: Tagged> Serialize for Tag<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.tag())
    }
}

impl<'de, T: Tagged> Deserialize<'de> for Tag<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let tag = String::deserialize(deserializer)?;
        T::from_tag(&tag).map(Self).ok_or_else(|| {
            let known = T::ALL.iter().map(|value| value.tag()).join(", ");
            D::Error::custom(format!("unknown value `{tag}`, expected one of {known}"))
        })
    }
}

impl<T: Tagged> JsonSchema for Tag<T> {
    fn schema_name() -> Cow<'static, str> {
        T::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": T::ALL.iter().map(|value| value.tag()).collect_vec() })
    }
}

impl<T: Tagged> Store<T> for Tag<T> {
    fn store(model: &T) -> Self {
        Self(*model)
    }
}

impl<T> Load<T> for Tag<T> {
    fn load(self) -> T {
        self.0
    }
}

/// A value that a later release may write in a way that this one cannot read.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Open<T> {
    Known(T),
    Later(serde_json::Value),
}

impl<T> Open<T> {
    pub fn known(self) -> Option<T> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }
}

/// In hex, because JavaScript rounds large integers.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(extend("pattern" = "^0x[0-9a-f]+$"))]
pub struct Address(model::Address);

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.0.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(hex.trim_start_matches("0x"), 16).map(model::Address).map(Self)
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[schemars(extend("pattern" = "^[0-9a-f]{16}$"))]
pub struct FindingId(pub model::FindingId);

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.0.to_string()
    }
}

impl TryFrom<String> for FindingId {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        hex.parse().map(Self)
    }
}

macro_rules! wraps {
    ($($name:ident),*) => {$(
        impl Store<model::$name> for $name {
            fn store(model: &model::$name) -> Self {
                Self(*model)
            }
        }

        impl Load<model::$name> for $name {
            fn load(self) -> model::$name {
                self.0
            }
        }
    )*};
}

wraps!(Address, FindingId);

mirrored! {
    /// The bytes of one allocation.
    #[derive(JsonSchema)]
    struct Extent for model::Extent {
        base: Address,
        size: u64,
    }
}

mirrored! {
    struct Frame for model::Frame {
        function: Text,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<Text>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        line: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        module: Option<Text>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        owner: Option<Tag<model::Owner>>,
    }
}

mirrored! {
    struct Call for model::Call {
        frame: Frame,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        callers: Vec<Frame>,
        allocator: Option<Text>,
    }
}

mirrored! {
    struct Toolchain for model::Toolchain {
        nvcc: Option<Version>,
        cccl: Option<Version>,
        host_compiler: Option<Tag<model::HostCompiler>>,
        standard: Option<u32>,
        ndebug: Option<bool>,
        macros: Vec<Tag<model::GateMacro>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        doubted_macros: Vec<Tag<model::GateMacro>>,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Version(u32, u32, u32);

impl Store<model::Version> for Version {
    fn store(&model::Version(major, minor, patch): &model::Version) -> Self {
        Self(major, minor, patch)
    }
}

impl Load<model::Version> for Version {
    fn load(self) -> model::Version {
        model::Version(self.0, self.1, self.2)
    }
}
