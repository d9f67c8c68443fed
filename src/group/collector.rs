//! Follows each run in an input: which group each report joins, and whether the counts add up.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::follow_on::Precedents;
use crate::model::{
    ApiFailure, Assertion, Batch, CompilerWarning, Digest, FindingId, Frame, Group, Kind, NAMES,
    Observed, Problem, ProblemKind, Report, Stacks, Text, Tool,
};
use crate::parse::{Event, Sighting, Sink, StreamId};

const DEFAULT_PRINT_LIMIT: u64 = 100;
const PROBLEMS: usize = 32;
/// How many recent faults, driver messages and stray lines a run remembers.
const RECENT: usize = 64;

const UNATTRIBUTED: &str = "Several processes share one untagged log, and some follow-on errors \
                            fit more than one finding; they are counted under the last. Tag the \
                            ranks' output to tell them apart.";

pub struct Collector {
    input: Text,
    digest: Digest,
    streams: Vec<Stream>,
    /// A hash of each run's reports, equal for its text and its XML.
    fingerprints: Vec<u64>,
    /// Standard error often has a tag of its own, so its assertions are kept for any stream.
    assertion: Option<Assertion>,
    /// The assertion that stands right before the next report.
    announced: Option<Assertion>,
    compiler_warning: Option<CompilerWarning>,
}

#[derive(Default)]
struct Stream {
    name: Option<Text>,
    /// Runs that have started and not ended. Untagged ranks overlap.
    open: u64,
    has_summary: bool,
    run: Run,
}

#[derive(Default)]
struct Run {
    /// Records shown, and the number that summaries count.
    seen: u64,
    expected: u64,
    fingerprint: u64,
    tool: Option<Tool>,
    groups: HashSet<usize>,
    precedents: Precedents,
    /// The fault after which calls fail, once one has.
    fatal: Option<usize>,

    failed_allocation: Option<Frame>,
    driver_messages: VecDeque<(Report, Text)>,
    assertion: Option<Assertion>,
    strays: VecDeque<Text>,
    /// The previous report, which the next one in a flood repeats.
    previous: Option<(Kind, Arc<Stacks>, usize)>,
}

impl Run {
    /// A log does not name its tool, but most reports come from just one of the `possible`.
    fn tools<'a>(&'a self, possible: &'a [Tool]) -> &'a [Tool] {
        self.tool.as_ref().map_or(possible, std::slice::from_ref)
    }
}

impl Sink for Collector {
    #[inline]
    fn accept(&mut self, StreamId(id): StreamId, event: Event<'_>) {
        if self.streams.len() <= id {
            self.streams.resize_with(id + 1, Stream::default);
        }
        let stream = &mut self.streams[id];
        match event {
            Event::Report(sighting) => self.report(id, sighting),
            Event::Named(name) => stream.name = name,
            Event::Started => {
                if stream.open == 0 && stream.run.seen > 0 {
                    self.abandon(id);
                }
                let stream = &mut self.streams[id];
                stream.open += 1;
                stream.run.precedents.has_several_writers |= stream.open > 1;
            }
            Event::Stray(line) => drop(remember(&mut stream.run.strays, line)),
            Event::Information => stream.run.seen += 1,
            Event::LeakSummary => {
                (stream.run.tool, self.digest.coverage.leaks) = (Some(Tool::Memcheck), true);
            }
            Event::Summary { errors, is_racecheck } => {
                let possible: &[_] =
                    if is_racecheck { &[Tool::Racecheck] } else { &Tool::WITH_ERROR_SUMMARY };
                self.digest.coverage.tools.extend(stream.run.tools(possible));
                stream.run.expected = stream.run.expected.saturating_add(errors);
                (stream.open, stream.has_summary) = (stream.open.saturating_sub(1), true);
                self.digest.runs += 1;
                if stream.open == 0 {
                    self.settle(id, false);
                }
            }
            // The summary before it has the same news, unless the log starts here.
            Event::NotPrinted(errors) if !stream.has_summary => self.not_printed(errors),
            Event::NotPrinted(_) => {}
            Event::DocumentEnded => {
                self.digest.coverage.tools.extend(stream.run.tools(&Tool::CHECKS));
                stream.open = 0;
                let at_limit = stream.run.seen == DEFAULT_PRINT_LIMIT;
                if at_limit {
                    self.problem(ProblemKind::MaybePrintLimit, None);
                }
                self.settle(id, at_limit);
            }
            Event::Problem(kind, detail) => self.problem(kind, detail),
            Event::Assertion(assertion) => self.assertion(id, assertion),
            Event::LocalAtomic { at, line } => {
                let place = at.file.is_some().then_some(at);
                self.compiler_warning.get_or_insert_with(|| {
                    let group = Group::unreported(Kind::LocalAtomic, place, line, &self.input);
                    CompilerWarning { group, later: HashSet::default() }
                });
            }
        }
    }
}

impl Collector {
    pub fn new(input: &Text) -> Self {
        Self {
            input: input.clone(),
            digest: Digest::default(),
            streams: Vec::new(),
            fingerprints: Vec::new(),
            assertion: None,
            announced: None,
            compiler_warning: None,
        }
    }

    /// What was read, and a fingerprint of each run in it.
    pub fn finish(mut self) -> (Batch, Vec<u64>) {
        for id in 0..self.streams.len() {
            let stream = &self.streams[id];
            if stream.open > 0 || stream.run.seen > 0 {
                self.abandon(id);
            }
        }
        // A crash is announced twice, and a run that could not start has no summary either.
        for (cause, effect) in [
            (ProblemKind::Crashed, ProblemKind::ProgramFailed),
            (ProblemKind::NotChecked, ProblemKind::Unfinished),
        ] {
            if self.digest.problems.iter().any(|problem| problem.kind == cause) {
                self.digest.problems.retain(|problem| problem.kind != effect);
            }
        }
        let batch = Batch { compiler_warning: self.compiler_warning, ..self.digest.into() };
        (batch, self.fingerprints)
    }

    #[inline]
    fn report(&mut self, id: usize, sighting: Sighting<'_>) {
        let report = sighting.report;
        let run = &mut self.streams[id].run;
        if let (Kind::Leak { .. }, Some(extent)) = (&report.kind, report.allocation) {
            for &(fault, _) in &run.precedents.faults {
                for span in &mut self.digest.groups[fault].observed.spans {
                    // Another process's buffer says nothing of this address, however near it is.
                    if !run.precedents.has_several_writers || span.nearest() == Some(extent) {
                        span.offer_leak(extent, &report.stacks);
                    }
                }
            }
        }
        run.seen += 1;
        self.digest.counts.parsed += 1;
        match (&report.kind, run.fatal) {
            // Nothing can be freed once the context is gone.
            (Kind::Leak { .. } | Kind::ResourceLeak { .. }, Some(fatal)) => {
                let precedents = &run.precedents;
                let own = precedents
                    .has_several_writers
                    .then(|| precedents.fault_in_program(&report.stacks));
                self.digest.groups[own.flatten().unwrap_or(fatal)].follow_on_reports += 1;
            }
            (Kind::DriverMessage { message }, _) => {
                if let Some(unmatched) =
                    remember(&mut run.driver_messages, (report.clone(), message.clone()))
                {
                    self.lone_driver_message(id, unmatched);
                }
            }
            (Kind::Api(failure), _) => self.failed_call(id, failure, sighting),
            _ => drop(self.count(id, sighting)),
        }
    }

    /// Counts a report that is not a consequence of another. Returns its group.
    #[inline]
    fn count(&mut self, id: usize, sighting: Sighting<'_>) -> usize {
        let report = sighting.report;
        let index = match &self.streams[id].run.previous {
            Some((kind, stacks, index))
                if Arc::ptr_eq(stacks, &report.stacks) && *kind == report.kind =>
            {
                *index
            }
            _ => self.find_group(id, sighting),
        };
        let group = &mut self.digest.groups[index];
        group.add(report);
        group.seen_in.tests.extend(sighting.test);
        let mark = xxh3_64_with_seed(
            &report.address.map_or(0, |address| address.0).to_le_bytes(),
            group.id.0,
        );
        let run = &mut self.streams[id].run;
        run.fingerprint = run.fingerprint.wrapping_add(mark);
        index
    }

    fn find_group(&mut self, id: usize, Sighting { report, lines, .. }: Sighting<'_>) -> usize {
        // Only `run`, which tags launches, puts each assertion before its own report.
        let announced = self
            .announced
            .take()
            .filter(|_| report.kind.is_assertion() && report.stacks.launch_tag().is_some());
        let finding = self.digest.id_for(FindingId::of(report), announced.as_ref());
        let index = self.digest.groups.get_index_of(&finding).unwrap_or_else(|| {
            let mut group = Group::new(finding, report, lines);
            group.seen_in.inputs.insert(&self.input);
            self.digest.insert(group)
        });
        let (stream, group) = (&mut self.streams[id], &mut self.digest.groups[index]);
        let (run, observed) = (&mut stream.run, &mut group.observed);
        run.previous = Some((report.kind.clone(), report.stacks.clone(), index));
        if observed.launch_tags.len() < NAMES {
            observed.launch_tags.extend(report.stacks.launch_tag());
        }
        observed.add_route(&report.kind, &report.stacks);
        observed.store_races_itself |= report.stacks.store_races_itself();
        let is_first_in_run = run.groups.insert(index);
        if is_first_in_run || report.stacks.launch_site() != observed.stacks.launch_site() {
            let site = report.stacks.launch_site().map(|site| site.label().into());
            observed.launch_sites.extend(&site);
        }
        if report.kind.is_fatal() {
            run.precedents.faults.retain(|(fault, stacks)| {
                *fault != index || stacks.program() != report.stacks.program()
            });
            remember(&mut run.precedents.faults, (index, report.stacks.clone()));
        }
        if is_first_in_run {
            run.tool = Tool::needed_for(&report.kind).or(run.tool);
            group.seen_in.streams.extend(&stream.name);
            if matches!(report.kind, Kind::Access(_)) && observed.failed_allocation.is_none() {
                observed.failed_allocation = run.failed_allocation.clone().map(Box::new);
            }
            if report.kind.is_assertion() && observed.assertion.is_none() {
                observed.assertion =
                    announced.or(run.assertion.take().or(self.assertion.take())).map(Box::new);
            }
            if let Some(warning) = &mut self.compiler_warning {
                warning.later.insert(finding);
            }
        }
        index
    }

    fn failed_call(&mut self, id: usize, failure: &ApiFailure, sighting: Sighting<'_>) {
        let stacks = &sighting.report.stacks;
        let index = match self.streams[id].run.precedents.explanation(failure, stacks) {
            Some(index) => {
                self.digest.groups[index].follow_on_reports += 1;
                index
            }
            None => self.count(id, sighting),
        };
        let (run, group) = (&mut self.streams[id].run, &mut self.digest.groups[index]);
        let is_sticky = failure.status.is_sticky()
            || (failure.is_unknown_error() && group.observed.kind.is_fatal());
        run.driver_messages.retain(|(report, message)| {
            let same_call = stacks.caller().is_none_or(|caller| {
                report.stacks.host.is_empty() || report.stacks.host.contains(caller)
            });
            if same_call {
                group.follow_on_reports += 1;
                if !is_sticky {
                    group.observed.add_driver_message(message.clone());
                }
            }
            !same_call
        });
        if is_sticky {
            (run.fatal, group.observed.ended_context) = (Some(index), true);
            if run.precedents.has_several_writers && run.precedents.closest_faults(stacks).len() > 1
            {
                self.digest.notes.insert(Text::new(UNATTRIBUTED));
                for fault in run.precedents.closest_faults(stacks) {
                    self.digest.groups[fault].observed.ended_context = true;
                }
            }
        } else {
            run.precedents.last_failure = Some((index, failure.clone(), stacks.clone()));
        }
        if failure.is_allocation() && !is_sticky && !run.precedents.has_several_writers {
            run.failed_allocation = Some(stacks.location().cloned().unwrap_or_default());
        }
    }

    fn lone_driver_message(&mut self, id: usize, (report, message): (Report, Text)) {
        let run = &self.streams[id].run;
        match run
            .precedents
            .fault_in_program(&report.stacks)
            .filter(|_| message.starts_with("Sticky error"))
        {
            Some(fault) => self.digest.groups[fault].follow_on_reports += 1,
            None => drop(self.count(
                id,
                Sighting {
                    report: &report,
                    lines: format!("CUDA API Error: {message}").as_bytes(),
                    test: None,
                },
            )),
        }
    }

    /// The message may be printed before or after the sanitizer's report.
    fn assertion(&mut self, id: usize, assertion: Assertion) {
        let run = &mut self.streams[id].run;
        (self.announced, run.previous) = (Some(assertion.clone()), None);
        let waiting =
            run.precedents.faults.back().map(|&(fault, _)| &mut self.digest.groups[fault].observed);
        let is_its = |observed: &&mut Observed| {
            observed.kind.is_assertion()
                && observed.assertion.as_deref().is_none_or(|known| *known == assertion)
        };
        match waiting.filter(is_its) {
            Some(observed) => observed.assertion = Some(Box::new(assertion)),
            None if id == StreamId::UNTAGGED.0 => self.assertion = Some(assertion),
            None => run.assertion = Some(assertion),
        }
    }

    fn abandon(&mut self, id: usize) {
        let name = self.streams[id].name.clone();
        self.problem(ProblemKind::Unfinished, name);
        self.settle(id, true);
    }

    /// Ends a run: what is still waiting is counted, and the total compared with the summaries.
    fn settle(&mut self, id: usize, cut_short: bool) {
        while let Some(message) = self.streams[id].run.driver_messages.pop_front() {
            self.lone_driver_message(id, message);
        }
        let run = &mut self.streams[id].run;
        let mut missing = run.expected.saturating_sub(run.seen);
        let strays = std::mem::take(&mut run.strays);
        for headline in strays.into_iter().take(missing.try_into().unwrap_or(usize::MAX)) {
            let kind = Kind::Unknown { headline: headline.clone() };
            let report = Report::bare(kind, Stacks::default());
            self.report(id, Sighting { report: &report, lines: headline.as_bytes(), test: None });
            missing -= 1;
        }
        self.not_printed(missing);
        let run = std::mem::take(&mut self.streams[id].run);
        self.fingerprints.push(run.fingerprint);
        if cut_short || missing > 0 {
            // Calls fail only after the kernel's reports are out, so those are complete.
            for index in run.groups {
                let observed = &mut self.digest.groups[index].observed;
                observed.partial |= run.fatal != Some(index);
            }
        }
    }

    fn not_printed(&mut self, errors: u64) {
        self.digest.counts.not_printed = self.digest.counts.not_printed.saturating_add(errors);
    }

    fn problem(&mut self, kind: ProblemKind, detail: Option<Text>) {
        if self.digest.problems.len() < PROBLEMS {
            self.digest.problems.insert(Problem { input: self.input.clone(), kind, detail });
        }
    }
}

/// Appends, and returns what that pushed out.
fn remember<T>(recent: &mut VecDeque<T>, item: T) -> Option<T> {
    recent.push_back(item);
    if recent.len() > RECENT { recent.pop_front() } else { None }
}
