//! Whether two runs name the same thing, across formats, releases and checkouts.

use std::hash::Hash;

use foldhash::HashSet;
use itertools::Itertools;

use super::generated;
use crate::model::{Frame, Operation, Route, Stacks, base_name};

/// What one side does not know is no difference.
pub fn agree<T: PartialEq>(old: Option<T>, new: Option<T>) -> bool {
    old.zip(new).is_none_or(|(old, new)| old == new)
}

/// XML leaves out the scopes of device functions.
pub fn function(old: &Frame, new: &Frame) -> bool {
    let [old, new] = [old, new].map(generated::function);
    old.rsplit("::").zip(new.rsplit("::")).all(|(old, new)| old == new)
}

/// Whether two locations with one file name are in one file, when no source tree says so.
pub fn file(old: &Stacks, new: &Stacks) -> bool {
    let launchers = folder(old.launch_site()).zip(folder(new.launch_site()));
    same_folder(old.location(), new.location(), launchers.is_some_and(|(old, new)| old == new))
}

/// Most of PyTorch's operators share a few kernels.
pub fn operator(old: &Stacks, new: &Stacks) -> bool {
    let outermost = |stacks: &Stacks| stacks.host.iter().rev().find_map(Frame::operator);
    agree(outermost(old), outermost(new))
}

/// An id hashes the file's name, so under one id this means that a frame was moved into its source.
pub fn is_in_other_file(old: Option<&Frame>, new: Option<&Frame>) -> bool {
    let names = old.and_then(Frame::file_name).zip(new.and_then(Frame::file_name));
    names.is_some_and(|(old, new)| old != new)
}

/// A checkout can be anywhere and have any name, so a file at its top may have any folder.
fn same_folder(old: Option<&Frame>, new: Option<&Frame>, is_same_checkout: bool) -> bool {
    let Some((old, new)) = folder(old).zip(folder(new)) else { return true };
    let are_siblings = above(old).is_some() && above(old) == above(new);
    old == new || (!is_same_checkout && (base_name(old) == base_name(new) || !are_siblings))
}

fn folder(frame: Option<&Frame>) -> Option<&str> {
    above(frame.filter(|frame| !generated::has_hash_for_file(frame))?.file.as_deref()?)
}

fn above(path: &str) -> Option<&str> {
    Some(path.rsplit_once(['/', '\\'])?.0).filter(|folder| !matches!(*folder, "" | "."))
}

/// Each program has a `main` of its own, unless one file is built into several.
fn is_other_main(old: &Frame, new: &Frame) -> bool {
    let Some(programs) = old.module_name().zip(new.module_name()) else { return false };
    if &*old.function != "main" || programs.0 == programs.1 {
        return false;
    }
    // In two checkouts only the programs' names can show that, as `app_sm80` and `app_sm90` do.
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let are_variants = letters(programs.0) == letters(programs.1);
    let is_one_file = old.file == new.file || are_variants && old.file_name() == new.file_name();
    old.file.is_none() || !is_one_file
}

/// Lines may have moved, and either stack may be cut short. `paired` are the locations of the two
/// findings, which are known to be in one file wherever its checkout is.
pub fn route(old: &Route, new: &Route, paired: [Option<&Frame>; 2]) -> bool {
    let is_same = |(old, new): (&Frame, &Frame)| function(old, new) && !is_other_main(old, new);
    let same = |old: &Option<Frame>, new: &Option<Frame>| {
        old.as_ref().zip(new.as_ref()).is_none_or(is_same)
    };
    let same_callers = |old: &[Frame], new: &[Frame]| {
        let [old, new] = [old, new].map(|frames| frames.iter().dedup_by(|a, b| function(a, b)));
        old.zip(new).all(is_same)
    };
    let is_unqualified_alike = |(old, new): (&Frame, &Frame)| {
        generated::unqualified_function(old) == generated::unqualified_function(new)
    };
    // Sanitizer 2023.1 names a cloned device function after its kernel.
    let is_renamed = old
        .location
        .as_ref()
        .zip(new.location.as_ref())
        .is_some_and(|frames| !is_unqualified_alike(frames));
    old.operation == new.operation
        && (is_renamed || same(&old.location, &new.location))
        && ([old, new].map(|route| folder(route.location.as_ref())) == paired.map(folder)
            || is_in_other_file(old.location.as_ref(), new.location.as_ref())
            || same_folder(old.location.as_ref(), new.location.as_ref(), false))
        && same(&old.kernel, &new.kernel)
        && (is_renamed || same_callers(&old.device_callers, &new.device_callers))
        && same_callers(&old.callers, &new.callers)
}

/// Whether `route` is a further call from a known function. `known` and `current` are the routes through
/// the same functions as it. Lines may have moved, so they are counted.
pub fn is_added_call(route: &Route, known: &[&Route], current: &[&Route]) -> bool {
    let has_added_line = |lines: fn(&Route) -> Vec<u32>| {
        let depth = known.iter().chain(current).map(|route| lines(route).len()).min().unwrap_or(0);
        is_added_site(route, known, current, |route| lines(route)[..depth].to_vec())
    };
    // Without lines, two test cases differ only in their counters.
    let is_numbered = route.callers.first().is_some_and(|it| generated::function(it) != it.name());
    let caller = |route: &Route| route.callers.first().map(Frame::name);
    is_numbered && is_added_site(route, known, current, caller)
        || has_added_line(lines_on_device)
        || has_added_line(lines_on_host)
}

/// A site that is not known has only moved, unless there are more sites than before.
fn is_added_site<Site: Eq + Hash>(
    route: &Route,
    known: &[&Route],
    current: &[&Route],
    site: impl Fn(&Route) -> Site,
) -> bool {
    let sites = |routes: &[&Route]| routes.iter().map(|it| site(it)).collect::<HashSet<_>>();
    let known = sites(known);
    !known.contains(&site(route)) && sites(current).len() > known.len()
}

fn lines_on_device(route: &Route) -> Vec<u32> {
    let kernel = route.kernel.iter().filter(|kernel| kernel.is_users());
    route.device_callers.iter().chain(kernel).map_while(|frame| frame.line).collect()
}

fn lines_on_host(route: &Route) -> Vec<u32> {
    route.callers.iter().map_while(|frame| frame.line).collect()
}

/// Whether a race has more reading or writing lines than before. Their numbers may have moved.
pub fn has_added_side(old: &Stacks, new: &Stacks) -> bool {
    let lines = |stacks: &Stacks, is_read: bool| {
        let sides =
            stacks.sides.iter().filter(|side| (side.operation == Operation::Read) == is_read);
        sides.map(|side| (side.frame.file_name(), side.frame.line)).unique().count()
    };
    let has_lines = old.sides.iter().all(|side| side.frame.line.is_some());
    has_lines && [true, false].into_iter().any(|is_read| lines(new, is_read) > lines(old, is_read))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn which_paths_are_one_file() {
        for (old, new, is_same_checkout, expected) in [
            ("/ci/1/src/k.cu", "/home/me/project/src/k.cu", false, true),
            ("/ci/1/k.cu", "/home/me/project/k.cu", false, true),
            ("k.cu", "/src/k.cu", true, true),
            ("/src/conv/k.cu", "/src/attention/k.cu", false, false),
            ("/src/conv/k.cu", "/src/ops/attention/k.cu", true, false),
            ("/src/a/cuda/k.cu", "/src/b/cuda/k.cu", true, false),
        ] {
            let [old, new] = [old, new].map(|file| Frame::named(b"k").at(file.as_bytes(), 1));
            assert_eq!(
                same_folder(Some(&old), Some(&new), is_same_checkout),
                expected,
                "{old:?} {new:?}"
            );
        }
    }
}
