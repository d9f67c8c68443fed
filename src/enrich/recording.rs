//! Joins the groups of one pass with what `sanalyze run` recorded during it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::mem;

use super::launch::{Launches, add_buffers};
use crate::evidence::journal::{FindCall, Journal, Questions};
use crate::model::{
    Access, Digest, Fault, FindingId, History, Kind, LaunchTag, Observed, Recording, Report, Space,
    Span, Stacks,
};

/// Returns the tags of the launches that were joined with a fault.
pub fn join(
    recording: &Recording,
    digest: &mut Digest,
    calls: FindCall<'_>,
) -> BTreeSet<LaunchTag> {
    let is_needed = digest.groups.values().any(|group| {
        is_global(&group.observed)
            || group.observed.kind.is_refused_transfer()
            || !recording.launches.is_empty()
    });
    let launches = Launches::new(&recording.launches);
    let mut used = BTreeSet::new();
    for observed in digest.groups.values_mut().map(|group| &mut group.observed) {
        observed.from_run = true;
        observed.device.clone_from(&recording.device);
        observed.toolchain = recording.toolchain.clone().map(Box::new);
        observed.pools_off.extend(&recording.pools_off);

        used.extend(launches.join(observed));
    }

    let read = |questions: &Questions| {
        let file = is_needed.then(|| File::open(&recording.journal).ok()).flatten();
        file.map_or_default(|file| Journal::read(BufReader::new(file), questions))
    };
    let asked = questions(digest);
    let mut journal = read(&asked);
    for group in digest.groups.values_mut() {
        add_buffers(&mut group.observed, &journal, calls);
    }
    // An argument can show that an access was meant for a buffer that no report names.
    let sharpened = questions(digest);
    if sharpened != asked {
        drop(journal);
        journal = read(&sharpened);
    }
    for observed in digest.groups.values_mut().map(|group| &mut group.observed) {
        if observed.kind.is_refused_transfer() {
            observed.spans.extend(refused_range(observed, &journal, calls));
        }
        if is_global(observed) && !journal.is_empty() {
            add_history(observed, &journal, calls);
        }
    }
    // With a launch site, a library's kernel has another location, and so another id.
    if used.iter().any(|tag| !recording.launches[tag].host.is_empty()) {
        for mut group in mem::take(&mut digest.groups).into_values() {
            group.id = FindingId::at(&group.observed.kind, &group.observed.stacks);
            digest.insert(group);
        }
    }
    used
}

fn questions(digest: &Digest) -> Questions {
    let all = digest.groups.values().map(|group| &group.observed);
    let spans =
        all.clone().filter(|observed| is_global(observed)).flat_map(|observed| &observed.spans);
    Questions::new(spans, all.flat_map(Observed::launches))
}

fn add_history(observed: &mut Observed, journal: &Journal, calls: FindCall<'_>) {
    let is_stray = matches!(observed.kind, Kind::Access(Access { fault: Fault::OutOfBounds, .. }));
    for span in &mut observed.spans {
        let history = if is_stray {
            journal.look_up_stray(span, calls)
        } else {
            journal.look_up_valid(span, calls)
        };
        span.history = Some(Box::new(history));
    }
}

fn is_global(observed: &Observed) -> bool {
    match observed.kind {
        Kind::Access(access) => access.space == Space::Global && !access.device_heap,
        Kind::Uninitialized { space, .. } | Kind::Unused { space, .. } => space == Space::Global,
        Kind::Leak { device_heap } => !device_heap,
        Kind::UninitializedCopy | Kind::StreamOrder { .. } => true,
        _ => false,
    }
}

fn refused_range(observed: &Observed, journal: &Journal, calls: FindCall<'_>) -> Option<Span> {
    let (range, buffer) = journal.look_up_refusal(observed.stacks.caller()?, calls)?;
    let report = Report {
        allocation: Some(buffer.extent),
        ..Report::bare(observed.kind.clone(), Stacks::default())
    };
    let history = History { buffer: Some(buffer), ..History::default() };
    Some(Span {
        width: range.size,
        history: Some(Box::new(history)),
        ..Span::new(range.base, &report)
    })
}
