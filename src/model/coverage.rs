//! What some runs looked for, as far as their logs say.

use std::collections::BTreeSet;

use super::kind::Kind;
use super::tool::Tool;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Each that one of the runs may have been under.
    pub tools: BTreeSet<Tool>,
    /// Memcheck looks for them only if it is asked to.
    pub leaks: bool,
}

impl Coverage {
    pub fn merge(&mut self, other: Self) {
        self.tools.extend(other.tools);
        self.leaks |= other.leaks;
    }

    pub fn includes(&self, kind: &Kind) -> bool {
        match kind {
            Kind::Leak { .. } | Kind::ResourceLeak { .. } => self.leaks,
            _ => Tool::needed_for(kind).is_none_or(|tool| self.tools.contains(&tool)),
        }
    }
}
