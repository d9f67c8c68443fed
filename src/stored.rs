//! What all stored files share: a format version, and how they are read.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Error;

const CURRENT: u32 = 1;

/// A later release's file is refused, not half understood.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
pub struct FormatVersion;

impl From<FormatVersion> for u32 {
    fn from(_: FormatVersion) -> Self {
        CURRENT
    }
}

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == CURRENT)
            .then_some(Self)
            .ok_or_else(|| format!("schema_version {version} needs a newer sanalyze"))
    }
}

impl JsonSchema for FormatVersion {
    fn schema_name() -> Cow<'static, str> {
        "FormatVersion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "const": CURRENT })
    }
}

/// Valid UTF-8 from UTF-8 or, given a byte-order mark, UTF-16.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build_with_buffer(bytes, vec![0; 64 << 10])
        .expect("the buffer is large enough")
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    File::open(path)
        .and_then(|file| std::io::read_to_string(decode(file)))
        .map_err(|error| Error::read(path, error))
}

/// Reads JSON that should be `what`.
pub fn read<T: DeserializeOwned>(path: &Path, what: &str, help: &str) -> Result<T, Error> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::invalid(path, what, error, help))
}
