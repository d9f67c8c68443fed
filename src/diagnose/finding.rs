//! Puts a rule's diagnosis together with the rest of a finding.

use std::collections::BTreeMap;

use itertools::Itertools;
use thin_vec::ThinVec;

use super::case::{Case, Context};
use super::shared::Shared;
use super::{causes, caveats, chain, crash, dump, false_reports, launch, memory, races};
use crate::evidence::source::Sources;
use crate::model::{
    Caller, Cause, Doubt, Finding, Gate, Group, Language, Memory, MemoryKind, Observed, Operation,
    Place, Related, Span, Standing, Text,
};

const LOG_LINES: usize = 6;

/// `all_finished` says that every program ran to its end and succeeded.
pub fn diagnose(
    groups: Vec<Group>,
    sources: &Sources,
    language: Option<Language>,
    all_finished: bool,
) -> Vec<Finding> {
    let context = Context::new(groups.iter(), sources, language, all_finished);
    let groups = groups.into_iter().flat_map(|group| split_by_cause(group, &context)).collect();
    let sets = races::by_missing_barrier(groups, sources);
    let pools = Pools { memory: Shared::new(), doubts: Shared::new(), gates: Shared::new() };
    sets.filter_map(|set| joined_finding(set, &context, &pools)).collect()
}

struct Pools {
    memory: Shared<Memory>,
    doubts: Shared<Doubt>,
    gates: Shared<Gate>,
}

fn joined_finding(mut set: Vec<Group>, context: &Context<'_>, pools: &Pools) -> Option<Finding> {
    let (first, others) = set.split_first()?;
    if others.is_empty() {
        return Some(finding(set.pop()?, context, pools));
    }
    let whole = finding(races::join(first, others), context, pools);
    Some(Finding {
        parts: set.into_iter().map(|part| finding(part, context, pools)).collect(),
        ..whole
    })
}

/// One line can have an overrun in one run and a stale pointer in another. Those are two bugs.
fn split_by_cause(mut group: Group, context: &Context<'_>) -> Vec<Group> {
    if group.observed.spans.iter().filter_map(Span::anchor).all_equal() {
        return vec![group];
    }
    let cause_of = |span: &Span| {
        let observed = Observed { spans: vec![span.clone()], ..group.observed.clone() };
        let memory = memory::identify(&observed, context.sources);
        causes::diagnose(&Case::new(span.reports, &observed, &memory, context)).0
    };
    let mut by_cause = BTreeMap::<Cause, Vec<Span>>::new();
    let (anchored, loose): (Vec<_>, Vec<_>) =
        group.observed.spans.iter().cloned().partition(|span| span.anchor().is_some());
    for span in anchored {
        by_cause.entry(cause_of(&span)).or_default().push(span);
    }
    group.observed.spans =
        by_cause.pop_last().into_iter().flat_map(|(_, spans)| spans).chain(loose).collect();
    let mut groups = Vec::new();
    for spans in by_cause.into_values() {
        let reports =
            spans.iter().map(|span| span.reports).fold(0, u64::saturating_add).min(group.reports);
        group.reports -= reports;
        let observed = Observed { spans, ..group.observed.clone() };
        groups.push(Group {
            reports,
            follow_on_reports: 0,
            seen_in: group.seen_in.clone(),
            observed,
            id: group.id,
        });
    }
    groups.push(group);
    groups.iter_mut().for_each(|group| drop_foreign_example(&mut group.observed));
    groups
}

/// The example report is of just one of the bugs. The others keep only its headline.
fn drop_foreign_example(Observed { lines, spans, .. }: &mut Observed) {
    let mut words = lines.iter().flat_map(|line| line.split(' '));
    let address = words.find_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let is_own = |address| spans.iter().any(|span| (span.low.0..=span.high.0).contains(&address));
    if !address.is_none_or(is_own) {
        lines.truncate(1);
    }
}

fn finding(group: Group, context: &Context<'_>, pools: &Pools) -> Finding {
    let Group { id, reports, follow_on_reports, seen_in, observed } = group;
    let (stacks, memory) = (&*observed.stacks, &memory::identify(&observed, context.sources));
    let case = Case::new(reports, &observed, memory, context);
    let (cause, diagnosis) = causes::diagnose(&case);
    let diagnosis = crash::complete(&case, false_reports::weigh(&case, cause, diagnosis));
    let diagnosis = dump::settle_with_sanitizer(&case, cause, diagnosis);
    let allocated = diagnosis.memory.as_ref().unwrap_or(memory);
    let helper_call =
        launch::past_wrapper(allocated.site.as_ref(), &allocated.site_callers, stacks).cloned();
    let diagnosis = diagnosis.relating("allocated through this call", helper_call.as_ref());
    let notes = diagnosis.notes.iter().cloned().chain(caveats::for_case(&case, cause)).collect();

    let location =
        diagnosis.location.as_ref().or(stacks.location()).map(|frame| context.place(frame));
    let launch_site = stacks.launch_site().map(|frame| context.place(frame));

    let memory = diagnosis.memory.as_ref().unwrap_or(memory);
    Finding {
        id,
        cause,
        pattern: diagnosis.pattern,
        severity: diagnosis.severity.unwrap_or(causes::rule(cause).severity),
        confidence: diagnosis.certainty.confidence,
        status: Standing::New,
        fails: false,
        ignore_reason: None,
        summary: Text::new(&diagnosis.summary),
        reports,
        follow_on_reports,
        shown_lines: shown_lines(&observed, cause, location.as_ref()),
        location,
        location_role: location_role(&observed),
        launch_site,
        blame: None,
        fix: None,
        changed_source: None,
        launch: launch::account(&case).map(Box::new),
        chain: chain::steps(&case).into(),
        callers: callers(&observed),
        related: diagnosis
            .related
            .iter()
            .map(|(role, frame)| Related { role: role.clone(), place: context.place(frame) })
            .collect(),
        memory: pools.memory.share(Memory {
            kind: memory.kind,
            is_involved: memory.kind != MemoryKind::Unknown || !observed.spans.is_empty(),
            evidence: memory.evidence.iter().cloned().collect(),
            allocation: memory.allocation,
            allocation_site: memory.site.as_ref().map(|frame| context.place(frame)),
        }),
        elements: diagnosis.elements,
        evidence: diagnosis.evidence.iter().map(Text::new).collect(),
        doubt: diagnosis.certainty.doubt.map(|doubt| pools.doubts.share(doubt)),
        gate: pools.gates.share(diagnosis.gate),
        alternatives: diagnosis.alternatives.into(),
        notes,
        seen_in,
        observed,
        parts: ThinVec::new(),
    }
}

fn location_role(Observed { kind, stacks, .. }: &Observed) -> Option<Text> {
    if kind.crash().is_some() && stacks.location().is_some_and(|frame| stacks.host.contains(frame))
    {
        return Some(Text::new("noticed here"));
    }
    let here = stacks.sides.iter().filter(|side| Some(&side.frame) == stacks.location());
    let side = here.min_by_key(|side| side.operation == Operation::Read)?;
    Some(format!("this {}", side.operation.noun()).into())
}

/// The source says more than the log, except of a crash or a report that no rule knows.
fn shown_lines(observed: &Observed, cause: Cause, location: Option<&Place>) -> usize {
    if cause == Cause::Unclassified || observed.kind.crash().is_some() {
        observed.lines.len()
    } else if cause == Cause::KernelHang || location.is_some_and(|place| place.source.is_some()) {
        0
    } else {
        observed.lines.len().min(LOG_LINES)
    }
}

fn callers(observed: &Observed) -> ThinVec<Caller> {
    if observed.other_routes.is_empty() {
        return ThinVec::new();
    }
    observed
        .routes()
        .map(|route| Caller { description: route.to_string().into(), is_new: false })
        .collect()
}
