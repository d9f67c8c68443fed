//! JSON, and the schema of the report.

use std::io::{self, Write};

use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde::Serialize;

use crate::finding::Analysis;

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // The serializer writes a few bytes at a time, which is slow through a trait object.
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

pub fn schema() -> Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Analysis>()
}
