//! What a rule concludes. Lowering its confidence takes a word on what else it could be.

use super::memory::Placement;
use crate::finding::{Confidence, Doubt, Elements, Gate, Pattern, Severity};
use crate::report::Frame;

/// The next step for any doubt about which allocation an address belongs to.
pub const RECORD_ALLOCATIONS: &str = "`sanalyze run -- PROGRAM` records every allocation and free";

pub struct Diagnosis {
    pub confidence: Confidence,
    pub doubt: Option<Doubt>,
    pub summary: String,
    pub gate: Gate,
    pub evidence: Vec<String>,
    pub alternatives: Vec<String>,
    pub notes: Vec<String>,
    pub related: Vec<(String, Frame)>,
    pub pattern: Option<Pattern>,
    pub elements: Option<Elements>,
    /// These three replace what the cause, the stacks and the memory evidence would give.
    pub severity: Option<Severity>,
    pub location: Option<Frame>,
    pub memory: Option<Placement>,
}

impl Diagnosis {
    /// Confirmed, until a doubt is added.
    pub fn new(summary: impl Into<String>, gate: impl Into<Gate>) -> Self {
        Self {
            confidence: Confidence::Confirmed,
            doubt: None,
            summary: summary.into(),
            gate: gate.into(),
            evidence: Vec::new(),
            alternatives: Vec::new(),
            notes: Vec::new(),
            related: Vec::new(),
            pattern: None,
            elements: None,
            severity: None,
            location: None,
            memory: None,
        }
    }

    pub fn likely(self, could_be: impl Into<String>, settle: impl Into<String>) -> Self {
        self.doubted(Confidence::Likely, could_be.into(), settle.into())
    }

    pub fn possible(self, could_be: impl Into<String>, settle: impl Into<String>) -> Self {
        self.doubted(Confidence::Possible, could_be.into(), settle.into())
    }

    /// The graver of two doubts is kept.
    fn doubted(self, confidence: Confidence, could_be: String, settle: String) -> Self {
        if confidence >= self.confidence {
            self
        } else {
            Self { confidence, doubt: Some(Doubt { could_be, settle }), ..self }
        }
    }

    pub fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }

    pub fn or(mut self, alternative: impl Into<String>) -> Self {
        self.alternatives.push(alternative.into());
        self
    }

    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    pub fn relating(mut self, role: impl Into<String>, frame: Option<&Frame>) -> Self {
        self.related.extend(frame.map(|frame| (role.into(), frame.clone())));
        self
    }

    pub fn in_memory(self, memory: Placement) -> Self {
        Self { memory: Some(memory), ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }
}
