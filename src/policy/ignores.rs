//! The `[[ignore]]` entries of `sanalyze.toml`.

use std::iter;

use itertools::Itertools;

use crate::model::{Finding, Frame, Glob, Kind, Observed, Standing, Text, UNUSED_IGNORE};
use crate::stored::config::Ignore;

#[derive(Default)]
pub struct Ignores {
    /// Each with its place in the file.
    entries: Vec<(String, Ignore)>,
}

impl Ignores {
    pub fn new(entries: Vec<(String, Ignore)>) -> Self {
        Self { entries }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns a note for each entry that matched nothing.
    pub fn mark_ignored(&self, findings: &mut [Finding]) -> Vec<Text> {
        let mut is_used = vec![false; self.entries.len()];
        for finding in findings {
            // A helper's finding may hold the bugs of several kernels, and each needs an entry.
            let (mut reason, mut has_other_kernel) = (None, false);
            for kernel in kernels(&finding.observed) {
                let mut matching =
                    self.entries.iter().positions(|it| it.1.matches(finding, kernel)).peekable();
                has_other_kernel |= matching.peek().is_none();
                for index in matching {
                    is_used[index] = true;
                    reason.get_or_insert(&self.entries[index].1.reason);
                }
            }
            if !has_other_kernel {
                (finding.status, finding.ignore_reason) = (Standing::Ignored, reason.cloned());
            } else if reason.is_some() {
                finding.notes.push("The ignores name only some of these kernels.".to_owned());
            }
        }
        let unused = self.entries.iter().zip(is_used).filter(|(_, is_used)| !is_used);
        let note = |(position, entry): &(String, Ignore)| {
            format!("{UNUSED_IGNORE} {position} matched nothing ({}).", entry.reason).into()
        };
        unused.map(|(entry, _)| note(entry)).collect()
    }
}

/// At least one, even if it is unknown.
fn kernels(observed: &Observed) -> impl Iterator<Item = Option<&Frame>> {
    let others = observed.other_routes.iter().filter_map(|route| route.kernel.as_ref());
    iter::once(observed.stacks.kernel()).chain(others.map(Some))
}

impl Ignore {
    fn matches(&self, finding: &Finding, kernel: Option<&Frame>) -> bool {
        let stacks = &finding.observed.stacks;
        let place = finding.location.as_ref();
        let matches_function = |glob: &Glob| {
            let names = [place.map(|place| place.function.to_string()), kernel.map(Frame::name)];
            names.iter().flatten().any(|name| glob.matches_function(name))
        };
        let matches_file = |glob: &Glob| {
            let mut paths = place.iter().flat_map(|place| [&place.path, &place.file]).flatten();
            paths.any(|path| glob.matches_path(path))
        };
        // Only what stands between the CUDA call and the user's code, or everything would be in libc.
        let matches_library = |glob: &Glob| {
            let caller = stacks.caller();
            let inner = stacks.host.iter().take_while(|frame| Some(*frame) != caller).chain(caller);
            let of_kernel = [stacks.closed_library(), kernel.and_then(Frame::library)];
            let names = of_kernel.into_iter().flatten().flat_map(|library| {
                library.modules.iter().copied().chain([library.name, library.tag])
            });
            inner.filter_map(|frame| frame.module_name()).chain(names).any(|module| {
                let stem = module.split('.').next().unwrap_or(module);
                [module, stem, stem.trim_prefix("lib")].iter().any(|name| glob.matches(name))
            })
        };
        let matches_api = |glob: &Glob| match &finding.observed.kind {
            Kind::Api(failure) => glob.matches(&failure.call) || glob.matches(failure.function()),
            _ => false,
        };
        let has_id = |id| finding.id == id || finding.parts.iter().any(|part| part.id == id);
        self.id.as_ref().is_none_or(|id| has_id(id.0))
            && self.cause.as_ref().is_none_or(|cause| cause.0 == finding.cause)
            && self.function.as_ref().is_none_or(matches_function)
            && self.file.as_ref().is_none_or(matches_file)
            && self.library.as_ref().is_none_or(matches_library)
            && self.api.as_ref().is_none_or(matches_api)
    }
}
