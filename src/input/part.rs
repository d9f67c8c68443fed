//! What one input amounts to.

use crate::model::{Batch, Digest, ProblemKind, Text};

/// One input may hold both text and XML.
pub struct Part {
    /// The name of the file or saved run, which may be inside an archive.
    pub input: Text,
    pub batch: Batch,
    /// A hash of each run's reports, equal for its text and its XML.
    pub fingerprints: Vec<u64>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    Xml,
    StoredAnalysis,
    /// What the program or the driver printed of a fault.
    Crash,
    /// No sanitizer output, in a file that was only met. It has a problem if it should have some.
    Silent,
}

impl Part {
    pub fn new(input: &Text, form: Form, batch: Batch) -> Self {
        Self { input: input.clone(), batch, fingerprints: Vec::new(), form }
    }

    pub fn problem(input: &Text, kind: ProblemKind, detail: Option<Text>) -> Self {
        Self::new(input, Form::Text, Digest::with_problem(input, kind, detail).into())
    }

    pub fn unrelated(input: &Text) -> Self {
        Self::new(input, Form::Silent, Batch::default())
    }
}
