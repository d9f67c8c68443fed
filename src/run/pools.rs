//! Switches the frameworks' pools off for a pass, and says which stayed on.

use std::collections::BTreeSet;
use std::env;
use std::fs::File;
use std::process::Command;

use bstr::ByteSlice;
use itertools::Itertools;
use memmap2::Mmap;
use object::{Object, ObjectSection};

use super::job::Job;
use super::python;
use super::symbolizer::Symbolizer;
use crate::model::library::{Control, LIBRARIES, Pool, Setting};
use crate::model::{Frame, Library, StackId, Text, Tool};
use crate::recorder::protocol::{ALLOCATORS_VARIABLE, Action, Entry, Memory, RESERVOIR_VARIABLE};

/// With `all`, a graph on a stream that is younger than a buffer is falsely said to use it before it
/// is allocated, and that ends the program.
const TRACK_FREES: (&str, &str) = ("--track-stream-ordered-races", "use-after-free");
/// Frameworks read single numbers through pinned memory, which no kernel is given.
const LARGEST_SCALAR: u64 = 16;
const UNSEEN: &str = "overruns and stale pointers inside its blocks went unseen";
const SUGGESTION: &str =
    "To find memory that one stream frees while another uses it, run with --tool streamcheck.";

/// What the program's processes have said of themselves.
#[derive(Default)]
pub struct Reported {
    /// The tags of libraries whose pool was switched off from inside.
    pub switched_off: BTreeSet<Text>,
    /// And of those where the program then asked for one.
    pub switched_on: BTreeSet<Text>,
    /// And of those whose build the recorder does not know, and so left alone.
    pub unknown: BTreeSet<Text>,
    pub has_side_stream: bool,
    pub frees_in_streams: bool,
    allocating_stacks: BTreeSet<StackId>,
    pinning_stacks: BTreeSet<StackId>,
}

impl Reported {
    pub fn add(&mut self, entry: Entry) {
        let Some(stack) = StackId::new(entry.stack) else { return };
        match entry.action {
            Action::Allocate(Memory::Device | Memory::Managed) => {
                _ = self.allocating_stacks.insert(stack)
            }
            Action::Allocate(Memory::Pinned) if entry.size > LARGEST_SCALAR => {
                _ = self.pinning_stacks.insert(stack)
            }
            _ => {}
        }
    }
}

enum WhyOn {
    /// By the user or the program.
    Chosen(String),
    /// `run` failed to switch it off, so less was checked than was asked for.
    Stuck(String),
}

pub struct Pools {
    keep: bool,
    is_python: bool,
    pub reported: Reported,
}

impl Pools {
    pub fn new(job: &Job<'_>) -> Self {
        Self {
            keep: job.keep_pools,
            is_python: python::is_started_by(job.command),
            reported: Reported::default(),
        }
    }

    /// Tracking doubles memcheck's time. It has to be chosen before the program starts, and in Python
    /// the frameworks do the allocating.
    pub fn tracking(&self, tool: Tool) -> Option<(&'static str, &'static str)> {
        (tool == Tool::Streamcheck || tool == Tool::Memcheck && !self.is_python)
            .then_some(TRACK_FREES)
    }

    pub fn switch(&self, tool: Tool, may_use_slabs: bool, command: &mut Command) {
        let mut allocators = Vec::new();
        for (_, control) in controls().filter(|_| !self.keep && tool.checks_memory()) {
            if is_users_choice(control) {
                continue;
            }
            let stream_ordered =
                control.stream_ordered.as_ref().filter(|_| tool == Tool::Streamcheck);
            let setting = stream_ordered.unwrap_or(&control.off);
            command.env(setting.variable, with_users_options(setting));
            if control.needs_recorder {
                allocators.push(control.module);
            }
        }
        command.env(ALLOCATORS_VARIABLE, allocators.join(" "));
        // Slabs do not go with the tracking that other programs get.
        if may_use_slabs && self.is_python {
            command.env(RESERVOIR_VARIABLE, "1");
        } else {
            command.env_remove(RESERVOIR_VARIABLE);
        }
    }

    /// Whether streamcheck would differ from the passes so far.
    pub fn is_streamcheck_useful(&self, seen: &Symbolizer<'_>) -> bool {
        self.has_untracked_frees(seen)
            || !self.keep
                && self.used(seen).any(|(_, control)| {
                    control.stream_ordered.is_some() && !is_users_choice(control)
                })
    }

    /// A framework that has no setting for streamcheck orders its frees itself.
    fn has_untracked_frees(&self, seen: &Symbolizer<'_>) -> bool {
        self.is_python
            && self.reported.frees_in_streams
            && self.used(seen).all(|(_, control)| control.stream_ordered.is_some())
    }

    /// The tags of the libraries whose buffers were seen one by one.
    pub fn off(&self) -> BTreeSet<Text> {
        let off = controls().filter(|&(library, control)| self.why_on(library, control).is_none());
        off.map(|(library, _)| Text::new(library.tag)).collect()
    }

    /// Why each pool that should have been off was not.
    pub fn stuck(&self, seen: &Symbolizer<'_>) -> Vec<Text> {
        let mut reasons = Vec::new();
        for (library, control) in self.used(seen) {
            if let Some(WhyOn::Stuck(why)) = self.why_on(library, control) {
                reasons.push(why.into());
            }
        }
        reasons
    }

    pub fn notes(&self, tools: &[Tool], seen: &Symbolizer<'_>) -> Vec<Text> {
        let checks_memory = tools.iter().any(|tool| tool.checks_memory());
        let mut notes = if checks_memory { self.left_on(seen) } else { Vec::new() };
        if tools.contains(&Tool::Memcheck) && !tools.contains(&Tool::Streamcheck) {
            if self.reported.has_side_stream {
                notes.push(format!("The program uses several streams. {SUGGESTION}").into());
            } else if self.has_untracked_frees(seen) {
                notes.push(format!("The program calls cudaFreeAsync. {SUGGESTION}").into());
            }
        }
        notes
    }

    fn left_on(&self, seen: &Symbolizer<'_>) -> Vec<Text> {
        let mut notes = Vec::new();
        for (library, control) in self.used(seen) {
            if let Some(WhyOn::Chosen(why)) = self.why_on(library, control) {
                notes.push(format!("{library}'s pool was on ({why}), so {UNSEEN}.").into());
            }
        }
        let allocators = calling_modules(&self.reported.allocating_stacks, seen);
        for &library in LIBRARIES {
            if let Some(Pool { switch, control: None, .. }) = library.pool
                && allocators.iter().any(|module| has_code_of(module, library))
            {
                let note = format!(
                    "{library} allocated memory. If it used a pool, {UNSEEN}: switch that off with {switch}."
                );
                notes.push(note.into());
            }
        }
        let pinners = calling_modules(&self.reported.pinning_stacks, seen);
        let pinners = pinners.iter().filter_map(Frame::library);
        for library in
            pinners.filter(|library| library.pool.is_some()).unique_by(|library| library.tag)
        {
            notes.push(format!("{library}'s pool of pinned memory was on, so {UNSEEN}.").into());
        }
        notes
    }

    fn used(
        &self,
        seen: &Symbolizer<'_>,
    ) -> impl Iterator<Item = (&'static Library, &'static Control)> {
        controls().filter(|(library, control)| {
            seen.has_module(control.module)
                || self.reported.switched_off.contains(&Text::new(library.tag))
        })
    }

    fn why_on(&self, library: &Library, control: &Control) -> Option<WhyOn> {
        let Setting { variable, value, .. } = control.off;
        let tag = Text::new(library.tag);
        if is_users_choice(control) {
            (env::var_os(variable)? != value)
                .then(|| WhyOn::Chosen(format!("{variable} is set, and not to {value}")))
        } else if self.keep {
            Some(WhyOn::Chosen("--keep-pools".into()))
        } else if self.reported.unknown.contains(&tag) {
            Some(WhyOn::Stuck(format!(
                "this build of {library} is unknown; its own switch is {variable}={value}"
            )))
        } else if control.is_set_from_python && !self.reported.switched_off.contains(&tag) {
            Some(WhyOn::Stuck(format!("the Python code that sets up {library} did not start")))
        } else if self.reported.switched_on.contains(&tag) {
            Some(WhyOn::Chosen("the program asked for it".into()))
        } else {
            None
        }
    }
}

fn controls() -> impl Iterator<Item = (&'static Library, &'static Control)> {
    LIBRARIES
        .iter()
        .filter_map(|&library| Some((library, library.pool.as_ref()?.control.as_ref()?)))
}

fn calling_modules(stacks: &BTreeSet<StackId>, seen: &Symbolizer<'_>) -> Vec<Frame> {
    let callers = stacks.iter().filter_map(|&stack| seen.calling_module(stack));
    callers.unique_by(|frame| frame.module.clone()).collect()
}

/// A library that is all headers shows by the names of its types, which stripping leaves in.
fn has_code_of(module: &Frame, library: &Library) -> bool {
    if let Some(known) = module.library() {
        return known == library;
    }
    let search = || {
        // SAFETY: a program is not rewritten in place, or it would crash.
        let bytes = unsafe { Mmap::map(&File::open(&**module.module.as_ref()?).ok()?) }.ok()?;
        let constants =
            object::File::parse(&*bytes).ok()?.section_by_name(".rodata")?.data().ok()?;
        let mut namespaces = library.functions.iter().filter_map(|name| name.strip_suffix("::"));
        Some(namespaces.any(|name| constants.contains_str(format!("N{}{name}", name.len()))))
    };
    search() == Some(true)
}

fn is_users_choice(control: &Control) -> bool {
    !control.is_set_from_python && env::var_os(control.off.variable).is_some()
}

/// In a list of options the user's stay, unless one has the same key.
fn with_users_options(setting: &Setting) -> String {
    let Some((key, _)) = setting.value.split_once(':') else { return setting.value.to_owned() };
    let users = env::var(setting.variable).unwrap_or_default();
    let others = users.split_terminator(',').filter(|option| !option.trim_start().starts_with(key));
    others.chain([setting.value]).join(",")
}

/// Whether a record of the log is a false one that only the switch of an allocator brought about.
pub fn is_false_report(record: &[u8]) -> bool {
    record.contains_str("Use-after-free on allocation")
        && record.contains_str("at cudaMemcpy time")
        && controls()
            .filter_map(|(_, control)| control.waits_for_copies_in)
            .any(|function| record.contains_str(function))
}
