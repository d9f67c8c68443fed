//! Finds the launch that each fault came from, and the buffers that its arguments point into.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use crate::evidence::journal::{FindCall, Journal};
use crate::model::{Argument, Fit, Frame, Launch, LaunchTag, Observed, Pointer, Span, Stacks};
use crate::parse::asserting_thread;

pub struct Launches<'a> {
    recorded: &'a BTreeMap<LaunchTag, Launch>,
    /// By unqualified name. Tags usually make it needless.
    by_kernel: OnceCell<HashMap<String, Vec<(LaunchTag, &'a Launch)>>>,
}

impl<'a> Launches<'a> {
    pub fn new(recorded: &'a BTreeMap<LaunchTag, Launch>) -> Self {
        Self { recorded, by_kernel: OnceCell::new() }
    }

    /// Returns the tags of the launches that were used.
    pub fn join(&self, observed: &mut Observed) -> Vec<LaunchTag> {
        if observed.launch().is_some() {
            return self.join_dumped(observed);
        }
        if observed.kind.crash().is_some() && observed.assertion.is_some() {
            return self.join_asserted(observed);
        }
        let mut used = Vec::new();
        let mut attach = |tag: Option<LaunchTag>| {
            used.extend(tag);
            Some(Box::new(self.recorded[&tag?].clone()))
        };
        let stacks = &observed.stacks;
        if observed.spans.is_empty()
            && (stacks.at_launch || !stacks.sides.is_empty() || !stacks.device.is_empty())
        {
            observed.launch = attach(self.find(stacks.launch_tag(), stacks, None));
        }
        for span in
            observed.spans.iter_mut().filter(|_| stacks.at_launch || !stacks.device.is_empty())
        {
            span.launch = attach(self.find(span.launch_tag, stacks, Some(span)));
        }
        used
    }

    /// A dump has its launch's sizes and bytes. The recorder adds the time, the names and the stack.
    fn join_dumped(&self, observed: &mut Observed) -> Vec<LaunchTag> {
        let (mut used, mut host) = (Vec::new(), Vec::new());
        for dumped in observed.launches_mut() {
            let alike = self
                .of_kernel(&dumped.kernel_frame())
                .filter(|(_, launch)| is_same_launch(launch, dumped));
            let Some((tag, launch)) = alike.max_by_key(|(_, launch)| launch.time) else {
                continue;
            };
            dumped.clone_from(launch);
            host = mem::take(&mut dumped.host);
            used.push(tag);
        }
        set_launch_stack(observed, host);
        used
    }

    /// With no sanitizer, an assertion's text is all there is. Any launch that has its kernel and
    /// thread may have failed, so only what they all have in common holds.
    fn join_asserted(&self, observed: &mut Observed) -> Vec<LaunchTag> {
        let kernel = observed.assertion.iter().map(|assertion| &assertion.frame);
        let thread = observed.lines.first().and_then(|line| asserting_thread(line.as_bytes()));
        let candidates = kernel
            .flat_map(|kernel| self.of_kernel(kernel))
            .filter(|(_, launch)| thread.is_none_or(|thread| launch.has_thread(thread)))
            .collect_vec();
        let Some(&(tag, latest)) = candidates.iter().max_by_key(|(_, launch)| launch.time) else {
            return Vec::new();
        };
        if !candidates.iter().map(|(_, launch)| (launch.stack, &launch.host)).all_equal() {
            return Vec::new();
        }
        set_launch_stack(observed, latest.host.clone());
        match candidates.iter().find(|(_, launch)| !has_same_sizes(launch, latest)) {
            // It is kept, so that a saved run is as much in doubt.
            Some(&(other, _)) => vec![tag, other],
            None => {
                observed.launch = Some(Box::new(Launch { host: Vec::new(), ..latest.clone() }));
                vec![tag]
            }
        }
    }

    /// The tag is exact, except that of a graph, which has many kernels. Without one, a launch must
    /// stand out among those of the same kernel.
    fn find(
        &self,
        tag: Option<LaunchTag>,
        stacks: &Stacks,
        span: Option<&Span>,
    ) -> Option<LaunchTag> {
        let graph = match tag.map(|tag| self.recorded.get(&tag)) {
            Some(Some(launch)) if !launch.kernel.is_empty() => return tag,
            Some(launch) => Some(launch?),
            None => None,
        };
        let candidates = self.of_kernel(stacks.kernel()?).filter(|(_, launch)| {
            graph.is_none_or(|graph| {
                launch.in_graph && launch.process == graph.process && launch.time < graph.time
            }) && span.and_then(|span| span.thread).is_none_or(|thread| launch.has_thread(thread))
        });
        let distance = |launch: &Launch| {
            let words = launch.arguments.iter().flat_map(Argument::words);
            span.and_then(|span| words.map(|(_, word)| word.0.abs_diff(span.low.0)).min())
        };
        let nearest = candidates.min_set_by_key(|(_, launch)| distance(launch));
        let is_one_story = nearest
            .iter()
            .map(|(_, launch)| (launch.grid, launch.block, &launch.arguments))
            .all_equal();
        nearest
            .into_iter()
            .max_by_key(|(_, launch)| launch.time)
            .filter(|_| is_one_story)
            .map(|(tag, _)| tag)
    }

    fn of_kernel(
        &self,
        kernel: &Frame,
    ) -> impl Iterator<Item = (LaunchTag, &'a Launch)> + use<'a, '_> {
        let by_kernel = self.by_kernel.get_or_init(|| {
            let (mut names, mut by_kernel) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
            for (&tag, launch) in self.recorded {
                let name = names
                    .entry(&launch.kernel)
                    .or_insert_with(|| launch.kernel_frame().unqualified_name());
                by_kernel.entry(name.clone()).or_default().push((tag, launch));
            }
            by_kernel
        });
        by_kernel.get(&kernel.unqualified_name()).into_iter().flatten().copied()
    }
}

/// Finds the buffers that the arguments of `observed`'s recorded launches point into.
pub fn add_buffers(observed: &mut Observed, journal: &Journal, calls: FindCall<'_>) {
    for launch in observed.launches_mut().filter(|launch| !launch.is_dumped) {
        let mut arguments = mem::take(&mut launch.arguments);
        for argument in &mut arguments {
            let pointers = argument.possible_pointers().filter_map(|(offset, address)| {
                let (allocation, is_freed) = journal.look_up_argument(launch, address, calls)?;
                Some(Pointer { offset, address, allocation, is_freed })
            });
            argument.pointers = pointers.collect();
        }
        launch.arguments = arguments;
    }
    // A diagnosis reads the first span, and the sanitizer's threads report in any order.
    if !observed.from_dump {
        observed.spans.sort_by_key(|span| {
            span.aim().map_or((Fit::Nearest, None), |aim| {
                (aim.fit, Some(span.low.0.abs_diff(aim.address.0)))
            })
        });
    }
}

fn set_launch_stack(observed: &mut Observed, host: Vec<Frame>) {
    if !host.is_empty() {
        let device = observed.stacks.device.clone();
        observed.stacks = Arc::new(Stacks { device, host, at_launch: true, ..Stacks::default() });
    }
}

/// Whether two launches differ in their pointers at most.
fn has_same_sizes(one: &Launch, other: &Launch) -> bool {
    let is_alike = |(one, other): (&Argument, &Argument)| {
        one.bytes == other.bytes || one.likely_pointers().next().is_some()
    };
    (one.grid, one.block) == (other.grid, other.block)
        && one.arguments.iter().zip(&other.arguments).all(is_alike)
}

/// Triton adds arguments of its own, which a recorded launch leaves out.
fn is_same_launch(recorded: &Launch, dumped: &Launch) -> bool {
    (recorded.grid, recorded.block) == (dumped.grid, dumped.block)
        && recorded
            .arguments
            .iter()
            .zip(&dumped.arguments)
            .all(|(recorded, dumped)| recorded.bytes == dumped.bytes)
}
