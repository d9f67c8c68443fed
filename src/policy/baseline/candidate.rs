//! What two findings are compared by.

use std::hash::BuildHasher;

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::generated;
use super::sameness::agree;
use crate::model::{
    Access, Address, Anchor, FindingId, Frame, Kind, Observed, Operation, Place, Space, Span,
    Stacks, Text, family,
};

pub struct Candidate<'a> {
    pub index: usize,
    pub id: FindingId,
    /// The kind of report, the file's name and the function: all that survives an edit.
    pub family: u64,
    /// The kind of report, the kernel and the line. Sanitizer 2023.1 names a cloned device
    /// function after its kernel.
    pub in_kernel: Option<u64>,
    /// The direction and width of an access.
    pub shape: Option<(Operation, u64)>,
    /// A use after free is another bug than an overrun, but only some inputs tell them apart.
    pub is_stale: Option<bool>,
    /// Whether the addresses are in host memory, where an input tells.
    pub is_on_host: Option<bool>,
    /// What a failed assertion checks.
    pub condition: Option<String>,
    pub line: Option<u32>,
    /// A hash of how far apart the family's lines are, and of which one this is.
    pub layout: Option<u64>,
    site: Site,
    /// A hash of the line's code.
    pub source: Option<u64>,
    pub path: Option<&'a Text>,
    pub stacks: &'a Stacks,
}

impl<'a> Candidate<'a> {
    pub fn new(
        index: usize,
        id: FindingId,
        location: Option<&'a Place>,
        observed: &'a Observed,
    ) -> Self {
        let (kind, frame) = (observed.reported_kind(), observed.stacks.location());
        let place = frame.map(|frame| {
            let file = frame.file_name().filter(|_| !generated::has_hash_for_file(frame));
            format!("{} {}", generated::unqualified_function(frame), file.unwrap_or_default())
        });
        // A null pointer is another bug than an overrun, on whatever line.
        let is_null = matches!(*kind, Kind::Access(Access { space: Space::Global, .. }))
            && observed.spans.first().is_some_and(|span| span.low.0 < Address::FIRST_MAPPING);
        let hash = |place: &str| {
            family(kind, &observed.stacks, xxh3_64(place.as_bytes())) ^ u64::from(is_null)
        };
        let source = location.and_then(|place| place.source.as_ref());
        let with_kernel = frame.filter(|frame| frame.line.is_some()).zip(observed.stacks.kernel());
        let anchors = observed.spans.iter().filter_map(Span::anchor);
        Self {
            index,
            in_kernel: with_kernel.map(|(frame, kernel)| {
                hash(&format!("{} {}", kernel.unqualified_name(), frame.label()))
            }),
            id,
            path: location.and_then(|place| place.path.as_ref()),
            stacks: &observed.stacks,
            family: hash(&place.unwrap_or_default()),
            shape: if let Kind::Access(access) = *kind {
                Some((access.operation, access.size))
            } else {
                None
            },
            is_stale: observed.spans.iter().filter_map(Span::is_stale).all_equal_value().ok(),
            is_on_host: anchors.map(|it| it == Anchor::HostMemory).all_equal_value().ok(),
            condition: observed.assertion.as_ref().map(|it| generated::condition(it)),
            line: frame.and_then(|frame: &Frame| frame.line),
            layout: None,
            site: Site::of(observed, source),
            source: source.map(|text| hash_code(text, frame)),
        }
    }
}

/// Neither a formatter nor a comment makes it another line.
fn hash_code(line: &str, frame: Option<&Frame>) -> u64 {
    let comment = match frame.and_then(Frame::extension) {
        Some("py" | "jl") => "#",
        Some("f90" | "F90" | "cuf" | "CUF") => "!",
        _ if line.trim_end().ends_with("*/") => "/*",
        _ => "//",
    };
    let code = line.split_once(comment).map_or(line, |(code, _)| code);
    xxh3_64(code.replace(char::is_whitespace, "").as_bytes())
}

/// What a location's line is. Sanitizers before 2023.3 give a host frame the next statement's line.
#[derive(Clone, Copy)]
enum Site {
    Device,
    /// Its text has the call that the report is about.
    Call,
    OtherHostLine,
}

impl Site {
    fn of(Observed { kind, stacks, .. }: &Observed, source: Option<&Text>) -> Self {
        let Some(at) = stacks.host.iter().position(|frame| Some(frame) == stacks.location()) else {
            return Self::Device;
        };
        let callee = match kind {
            Kind::Api(failure) => failure.function().to_owned(),
            _ => stacks.host[..at].last().map_or_default(Frame::unqualified_name),
        };
        let has_call = !callee.is_empty() && source.is_some_and(|text| text.contains(&callee));
        if has_call { Self::Call } else { Self::OtherHostLine }
    }
}

/// Where both have the source, a line that has moved has kept its text, unless one of them is late.
pub fn may_be_same_line(old: &Candidate<'_>, new: &Candidate<'_>) -> bool {
    let is_adjacent = old.line.zip(new.line).is_some_and(|(old, new)| old.abs_diff(new) == 1);
    agree(old.source, new.source)
        || match (old.site, new.site) {
            (Site::Device, _) | (_, Site::Device) => false,
            (Site::Call, Site::Call) => is_adjacent,
            (Site::OtherHostLine, _) | (_, Site::OtherHostLine) => true,
        }
}

/// `candidates` are in the order of their lines.
pub fn find_layouts(candidates: &mut [Candidate<'_>]) {
    let hasher = foldhash::quality::FixedState::default();
    let with_lines = candidates.iter_mut().filter_map(|it| Some((it.family, (it.line?, it))));
    for (family, members) in with_lines.into_group_map() {
        let first = members[0].0;
        let places = members.iter().map(|(line, it)| (line - first, it.shape)).collect_vec();
        let whole = hasher.hash_one((family, &places));
        for ((_, member), place) in members.into_iter().zip(places) {
            member.layout = Some(hasher.hash_one((whole, place)));
        }
    }
}
