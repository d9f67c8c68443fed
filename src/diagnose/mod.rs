//! From a group and the evidence to a finding. Nothing here does I/O.

mod address;
mod causes;
mod caveats;
mod diagnosis;
mod gate;
mod memory;

use foldhash::HashSet;

pub use self::causes::Cause;
use self::gate::Dialect;
use self::memory::Placement;
use crate::evidence::device::Device;
use crate::evidence::source::Sources;
use crate::finding::{Finding, Language, Memory, Place, Related, Standing};
use crate::group::{Group, Observed, Span};
use crate::report::{Access, ApiFailure, Fault, Frame, Kind, Stacks};
use crate::text::clip;

const SOURCE_LINE_BYTES: usize = 300;

/// What all the findings of an analysis share.
pub struct Context<'a> {
    sources: &'a Sources,
    language: Option<Language>,
    /// Kernels that touch another block's shared memory.
    cluster_kernels: HashSet<String>,
}

/// All that a rule may look at.
struct Case<'a> {
    reports: u64,
    observed: &'a Observed,
    stacks: &'a Stacks,
    device: &'a Device,
    memory: &'a Placement,
    dialect: Dialect,
    context: &'a Context<'a>,
}

impl Case<'_> {
    fn kind(&self) -> &Kind {
        &self.observed.kind
    }

    fn access(&self) -> Option<Access> {
        if let Kind::Access(access) = self.kind() { Some(*access) } else { None }
    }

    fn failure(&self) -> Option<&ApiFailure> {
        if let Kind::Api(failure) = self.kind() { Some(failure) } else { None }
    }

    fn span(&self) -> Option<&Span> {
        self.observed.spans.first()
    }

    fn driver_says(&self) -> Option<String> {
        self.observed
            .driver_messages
            .first()
            .map(|message| format!("the driver says: {}", clip(message, 300)))
    }

    fn headline(&self) -> &str {
        self.observed.lines.first().map_or("", |line| line)
    }
}

/// The frames whose source a finding may show.
pub fn frames_of_interest(group: &Group) -> impl Iterator<Item = &Frame> {
    let Observed { stacks, spans, assertion, failed_allocation, .. } = &group.observed;
    let sites = spans.iter().filter_map(|span| span.leak.as_ref()?.site.as_ref());
    let records = spans
        .iter()
        .flat_map(|span| &span.recorded)
        .flat_map(|recorded| [&recorded.buffer, &recorded.freed, &recorded.before_wrap])
        .flatten();
    let sites = sites.chain(
        records
            .flat_map(|record| [&record.allocated_at, &record.freed_at])
            .flatten()
            .map(|site| &site.frame),
    );
    let sides = stacks.sides.iter().map(|side| &side.frame);
    let others = sides
        .chain(&stacks.memory_operation)
        .chain(sites)
        .chain(failed_allocation)
        .chain(assertion.iter().map(|assertion| &assertion.frame));
    stacks
        .location()
        .into_iter()
        .chain(stacks.caller())
        .chain(others)
        .filter(|frame| frame.is_users())
}

impl<'a> Context<'a> {
    pub fn new<'g>(
        groups: impl Iterator<Item = &'g Group>,
        sources: &'a Sources,
        language: Option<Language>,
    ) -> Self {
        let in_cluster = |group: &&Group| {
            matches!(
                group.observed.kind,
                Kind::Access(Access { fault: Fault::BlockNotEntered | Fault::BlockExited, .. })
            )
        };
        let cluster_kernels = groups
            .filter(in_cluster)
            .filter_map(|group| group.observed.stacks.location())
            .map(Frame::name)
            .collect();
        Self { sources, language, cluster_kernels }
    }

    pub fn diagnose(&self, group: Group) -> Finding {
        let Group { id, reports, follow_on_reports, seen_in, observed } = group;
        let (stacks, memory) = (&*observed.stacks, &memory::place(&observed, self.sources));
        let dialect = Dialect::detect(stacks, self.language);
        let case = Case {
            reports,
            observed: &observed,
            stacks,
            device: &observed.device,
            memory,
            dialect,
            context: self,
        };
        let (cause, diagnosis) = causes::diagnose(&case);
        let notes =
            diagnosis.notes.iter().cloned().chain(caveats::for_case(&case, cause)).collect();

        let location = diagnosis.location.as_ref().or(stacks.location());
        let launch_site = stacks.launch_site().map(|frame| self.place(frame));

        let memory = diagnosis.memory.as_ref().unwrap_or(memory);
        Finding {
            id,
            cause,
            pattern: diagnosis.pattern,
            severity: diagnosis.severity.unwrap_or(cause.severity()),
            confidence: diagnosis.confidence,
            status: Standing::New,
            fails: false,
            ignore_reason: None,
            summary: diagnosis.summary,
            reports,
            follow_on_reports,
            location: location.map(|frame| self.place(frame)),
            launch_site,
            related: diagnosis
                .related
                .iter()
                .map(|(role, frame)| Related { role: role.clone(), place: self.place(frame) })
                .collect(),
            memory: Memory {
                kind: memory.kind,
                evidence: memory.evidence.iter().cloned().collect(),
                allocation: memory.allocation,
                allocation_site: memory.site.as_ref().map(|frame| self.place(frame)),
            },
            elements: diagnosis.elements,
            evidence: diagnosis.evidence,
            doubt: diagnosis.doubt,
            gate: diagnosis.gate,
            alternatives: diagnosis.alternatives,
            notes,
            seen_in,
            observed,
        }
    }

    fn place(&self, frame: &Frame) -> Place {
        let file = frame.is_users().then(|| self.sources.file(frame)).flatten();
        Place {
            function: frame.name().into(),
            file: frame.file.clone(),
            line: frame.line,
            path: file.map(|file| file.path.clone()),
            source: file
                .and(self.sources.line(frame))
                .map(|line| clip(line.trim(), SOURCE_LINE_BYTES).into()),
        }
    }
}
