//! `sanalyze explain`, and `docs/causes.md` from the same text.

use itertools::Itertools;
use strum::IntoEnumIterator;

use crate::finding::Cause;

pub fn explain(cause: Cause) -> String {
    format!(
        "## {cause}\n\n{} Severity: {}.\n\n{}\n",
        cause.title(),
        cause.severity(),
        cause.explanation()
    )
}

pub fn list() -> String {
    Cause::iter().map(|cause| format!("{:31} {}\n", cause.to_string(), cause.title())).collect()
}

pub fn reference() -> String {
    format!(
        "# Causes\n\n<!-- Generated from src/diagnose/causes; see docs/architecture.md. -->\n\n\
         `sanalyze explain CAUSE` prints the same text.\n\n{}",
        Cause::iter().map(explain).join("\n")
    )
}
