//! The reports of one bug, folded into a size that does not follow their number.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use foldhash::HashSet;
use thin_vec::ThinVec;

use super::device::Device;
use super::frame::Frame;
use super::id::FindingId;
use super::kind::{Exception, Kind};
use super::launch::Launch;
use super::launch_tag::LaunchTag;
use super::names::Names;
use super::report::{Assertion, Level, Report};
use super::route::Route;
use super::span::Span;
use super::stacks::Stacks;
use super::text::Text;
use super::toolchain::Toolchain;

const SPANS: usize = 4;

const LAUNCH_SITES: usize = 16;
const ROUTES: usize = 256;
const MESSAGES: usize = 8;

#[derive(Clone, Debug)]
pub struct Group {
    pub id: FindingId,
    pub reports: u64,
    pub follow_on_reports: u64,
    pub seen_in: SeenIn,
    pub observed: Observed,
}

/// Who hit a finding. Each list keeps its first 1,024 names in sorted order.
#[derive(Clone, Debug, Default)]
pub struct SeenIn {
    pub inputs: Names,
    /// Ranks or workers, by the prefix of their lines.
    pub streams: Names,
    pub tests: Names,
    /// The shell command that checks one of the tests alone.
    pub rerun: Option<Text>,
}

/// Everything that a diagnosis is made from, so that stored results can be merged and diagnosed again.
/// There can be very many, so what few have is boxed or thin.
#[derive(Clone, Debug)]
pub struct Observed {
    pub kind: Kind,
    pub level: Level,
    /// The first report's lines, without its stacks.
    pub lines: Vec<Text>,
    pub stacks: Arc<Stacks>,
    /// The first few clusters of addresses.
    pub spans: Vec<Span>,
    /// Whether a run may have had more of these reports than it printed.
    pub partial: bool,
    /// Whether later calls failed because of it.
    pub ended_context: bool,
    /// Whether only core dumps show it, and no sanitizer.
    pub from_dump: bool,
    /// Whether `sanalyze run` saw it.
    pub from_run: bool,
    pub leaked_bytes: u64,
    pub launch_sites: Names<LAUNCH_SITES>,
    /// The ways here other than that of `stacks`.
    pub other_routes: BTreeSet<Route>,
    /// False past a limit, and in results from before routes were kept.
    pub has_all_routes: bool,
    /// False in results from before routes had their device callers.
    pub has_device_callers: bool,
    /// The first report's launch, unless its span has that.
    pub launch: Option<Box<Launch>>,
    /// The launches of one pass that had such a report.
    pub launch_tags: BTreeSet<LaunchTag>,
    pub driver_messages: ThinVec<Text>,
    pub assertion: Option<Box<Assertion>>,
    /// Where an allocation failed earlier in the same run.
    pub failed_allocation: Option<Box<Frame>>,
    /// Whether the compiler warned of an atomic on local memory earlier in the same log.
    pub compiler_warned: bool,
    /// Whether any of the reports, and not only the example, has a store that races with itself.
    pub store_races_itself: bool,
    /// The tags of the libraries whose pools `sanalyze run` had switched off.
    pub pools_off: Names,
    pub device: Device,
    pub toolchain: Option<Box<Toolchain>>,
}

impl Group {
    /// An empty group with `report` as its example.
    pub fn new(id: FindingId, report: &Report, lines: &[u8]) -> Self {
        let observed = Observed {
            kind: report.kind.clone(),
            level: report.level,
            lines: lines
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
                .map(Text::new)
                .collect(),
            stacks: report.stacks.clone(),
            spans: Vec::new(),
            partial: false,
            ended_context: false,
            from_dump: false,
            from_run: false,
            leaked_bytes: 0,
            launch_sites: Names::default(),
            other_routes: BTreeSet::new(),
            has_all_routes: true,
            has_device_callers: true,
            launch: None,
            launch_tags: BTreeSet::new(),
            driver_messages: ThinVec::new(),
            assertion: None,
            failed_allocation: None,
            compiler_warned: false,
            store_races_itself: report.stacks.store_races_itself(),
            pools_off: Names::default(),
            device: Device::default(),
            toolchain: None,
        };
        Self { id, reports: 0, follow_on_reports: 0, seen_in: SeenIn::default(), observed }
    }

    /// A group for something that no sanitizer reported.
    pub fn unreported(kind: Kind, place: Option<Frame>, lines: &[u8], input: &Text) -> Self {
        let mut stacks = Stacks::default();
        stacks.device.extend(place);
        let report = Report::bare(kind, stacks);
        let mut group = Self::new(FindingId::of(&report), &report, lines);
        group.seen_in.inputs.insert(input);
        group
    }

    #[inline]
    pub fn add(&mut self, report: &Report) {
        self.reports += 1;
        let observed = &mut self.observed;
        observed.level = observed.level.max(report.level);
        if let (Kind::Leak { .. }, Some(leak)) = (&report.kind, report.allocation) {
            observed.leaked_bytes = observed.leaked_bytes.saturating_add(leak.size);
        }
        if let Some(address) = report.address
            && !observed.spans.iter_mut().rev().any(|span| span.extend(address, report))
            && observed.spans.len() < SPANS
        {
            // Most groups have one span, and there may be many groups.
            observed.spans.reserve_exact(1);
            observed.spans.push(Span::new(address, report));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.reports = self.reports.saturating_add(other.reports);
        self.follow_on_reports = self.follow_on_reports.saturating_add(other.follow_on_reports);
        self.seen_in.inputs.extend(other.seen_in.inputs.iter());
        self.seen_in.streams.extend(other.seen_in.streams.iter());
        self.seen_in.tests.extend(other.seen_in.tests.iter());
        self.seen_in.rerun = self.seen_in.rerun.take().into_iter().chain(other.seen_in.rerun).min();
        self.observed.absorb(other.observed);
    }
}

impl Observed {
    pub fn absorb(&mut self, other: Self) {
        self.level = self.level.max(other.level);
        if let (Kind::Crash(ours), Kind::Crash(theirs)) = (&mut self.kind, &other.kind) {
            ours.keep_common(theirs);
        }
        self.has_all_routes &= other.has_all_routes;
        self.has_device_callers &= other.has_device_callers;
        self.add_route(&other.kind, &other.stacks);
        for route in other.other_routes {
            if !route.is_of(&self.kind, &self.stacks) {
                self.insert_route(route);
            }
        }
        self.spans.extend(other.spans);
        // A diagnosis reads the first span, so the best evidence goes there.
        self.spans.sort_by_key(|span| {
            (
                span.launch.as_ref().is_none_or(|launch| launch.is_dumped),
                span.history.is_none(),
                span.leak.is_none(),
                span.nearest().is_none(),
            )
        });
        if self.spans.len() > SPANS {
            // Many runs with one bug must not push out the one run with another.
            let mut anchors = HashSet::default();
            self.spans.sort_by_cached_key(|span| !anchors.insert(span.anchor()));
            self.spans.truncate(SPANS);
        }
        self.partial |= other.partial;
        self.from_dump &= other.from_dump;
        self.from_run |= other.from_run;
        self.ended_context |= other.ended_context;
        self.compiler_warned |= other.compiler_warned;
        self.store_races_itself |= other.store_races_itself;
        self.pools_off.keep_common(&other.pools_off);
        self.leaked_bytes = self.leaked_bytes.saturating_add(other.leaked_bytes);
        self.launch_sites.extend(other.launch_sites.iter());
        for message in other.driver_messages {
            self.add_driver_message(message);
        }
        self.launch = self.launch.take().or(other.launch);
        self.assertion = self.assertion.take().or(other.assertion);
        self.failed_allocation = self.failed_allocation.take().or(other.failed_allocation);
        self.toolchain = self.toolchain.take().or(other.toolchain);
        self.device.keep_common(&other.device);
    }

    pub fn launch(&self) -> Option<&Launch> {
        self.spans.first().map_or(&self.launch, |span| &span.launch).as_deref()
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.spans
            .iter()
            .map(|span| &span.launch)
            .chain([&self.launch])
            .filter_map(Option::as_deref)
    }

    pub fn launches_mut(&mut self) -> impl Iterator<Item = &mut Launch> {
        self.spans
            .iter_mut()
            .map(|span| &mut span.launch)
            .chain([&mut self.launch])
            .filter_map(Option::as_deref_mut)
    }

    /// The kind without what was worked out from the source, which another result may have lacked.
    pub fn reported_kind(&self) -> &Kind {
        if self.spans.iter().any(|span| span.is_derived) {
            &Kind::Exception { exception: Exception::IllegalAddress }
        } else {
            &self.kind
        }
    }

    pub fn routes(&self) -> impl Iterator<Item = Route> {
        iter::once(Route::new(self.reported_kind(), &self.stacks))
            .chain(self.other_routes.iter().cloned())
    }

    pub fn add_route(&mut self, kind: &Kind, stacks: &Arc<Stacks>) {
        let is_example =
            Arc::ptr_eq(stacks, &self.stacks) && kind.operation() == self.kind.operation();
        if is_example {
            return;
        }
        let route = Route::new(kind, stacks);
        if !route.is_of(&self.kind, &self.stacks) {
            self.insert_route(route);
        }
    }

    fn insert_route(&mut self, route: Route) {
        self.other_routes.insert(route);
        if self.other_routes.len() > ROUTES {
            self.other_routes.pop_last();
            self.has_all_routes = false;
        }
    }

    pub fn add_driver_message(&mut self, message: Text) {
        if self.driver_messages.len() < MESSAGES && !self.driver_messages.contains(&message) {
            self.driver_messages.push(message);
        }
    }

    pub fn bytes(&self) -> usize {
        self.lines.iter().map(|line| line.len()).chain(self.stacks.frames().map(Frame::bytes)).sum()
    }
}
