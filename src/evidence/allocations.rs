//! Which memory an allocation is: from its allocating call, or from the recorder's journal.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::str::FromStr;

use foldhash::HashMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use super::MemoryKind;
use crate::group::Span;
use crate::report::{Extent, Frame};

/// Pools and mappings that can be on the host or on a device are left out.
pub const ALLOCATORS: [(&str, MemoryKind); 16] = [
    ("cudaMalloc", MemoryKind::Device),
    ("cudaMallocAsync", MemoryKind::Device),
    ("cudaMallocPitch", MemoryKind::Device),
    ("cudaMalloc3D", MemoryKind::Device),
    ("cudaMallocArray", MemoryKind::Device),
    ("cuMemAlloc", MemoryKind::Device),
    ("cuMemAllocAsync", MemoryKind::Device),
    ("cuMemAllocPitch", MemoryKind::Device),
    ("cudaMallocManaged", MemoryKind::Managed),
    ("cuMemAllocManaged", MemoryKind::Managed),
    ("cudaMallocHost", MemoryKind::Pinned),
    ("cudaHostAlloc", MemoryKind::Pinned),
    ("cudaHostRegister", MemoryKind::Pinned),
    ("cuMemAllocHost", MemoryKind::Pinned),
    ("cuMemHostAlloc", MemoryKind::Pinned),
    ("cuMemHostRegister", MemoryKind::Pinned),
];

/// The outermost allocating call in a backtrace, which is the one that the program made.
pub fn allocator(backtrace: &[Frame]) -> Option<(MemoryKind, String)> {
    backtrace.iter().rev().filter(|frame| frame.function.contains("cu")).find_map(|frame| {
        let name = frame.name();
        let (call, memory) =
            ALLOCATORS.iter().find(|(call, _)| name.split('_').next() == Some(call))?;
        frame.is_cuda_call().then(|| (*memory, (*call).to_owned()))
    })
}

/// What the recorder's journal says about a span of addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    /// The nearest allocation that can have been live. Its kind is unknown where records disagree.
    pub buffer: Option<Record>,
    /// An allocation that held the first address and was freed.
    pub freed: Option<Record>,
    /// A live allocation that the address is a wrapped 32-bit index into.
    pub before_wrap: Option<Record>,
    /// The kind of a valid address that several buffers held in turn.
    pub reused: Option<MemoryKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub extent: Extent,
    pub memory: MemoryKind,
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
enum Action {
    Device,
    Pinned,
    Managed,
    /// An allocation from the pool or the physical memory with this handle.
    FromHandle,
    DeviceHandle,
    PinnedHandle,
    ManagedHandle,
    Free,
    /// Takes effect when its stream gets there, which may be after the fault.
    QueuedFree,
}

/// One line: `PID NANOSECONDS ACTION ADDRESS SIZE HANDLE`, the last three in hex.
struct Entry {
    process: u32,
    time: u64,
    action: Action,
    extent: Extent,
    handle: u64,
}

impl FromStr for Entry {
    type Err = ();

    fn from_str(line: &str) -> Result<Self, ()> {
        let (process, time, action, base, size, handle) =
            line.split_ascii_whitespace().collect_tuple().ok_or(())?;
        let hex = |text| u64::from_str_radix(text, 16).map_err(drop);
        Ok(Self {
            process: process.parse().map_err(drop)?,
            time: time.parse().map_err(drop)?,
            action: action.parse().map_err(drop)?,
            extent: Extent::new(hex(base)?, hex(size)?),
            handle: hex(handle)?,
        })
    }
}

/// An allocation, and how it ended.
type Life = (Record, Option<Action>);

pub struct Journal {
    processes: BTreeMap<u32, Vec<Life>>,
}

impl Journal {
    /// A process that is killed can leave half a line, which is skipped.
    pub fn read(lines: impl BufRead) -> Self {
        let mut entries: Vec<Entry> =
            lines.lines().map_while(Result::ok).filter_map(|line| line.parse().ok()).collect();
        entries.sort_by_key(|entry| entry.time);
        let mut processes = BTreeMap::<_, Vec<Life>>::new();
        let (mut live, mut handles) = (HashMap::default(), HashMap::default());
        for Entry { process, action, extent, handle, .. } in entries {
            let lives = processes.entry(process).or_default();
            let memory = match action {
                Action::Device | Action::DeviceHandle => MemoryKind::Device,
                Action::Pinned | Action::PinnedHandle => MemoryKind::Pinned,
                Action::Managed | Action::ManagedHandle => MemoryKind::Managed,
                Action::FromHandle => handles.get(&(process, handle)).copied().unwrap_or_default(),
                Action::Free | Action::QueuedFree => {
                    if let Some(index) = live.remove(&(process, extent.base)) {
                        let (_, ending): &mut Life = &mut lives[index];
                        *ending = Some(action);
                    }
                    continue;
                }
            };
            if matches!(action, Action::DeviceHandle | Action::PinnedHandle | Action::ManagedHandle)
            {
                handles.insert((process, handle), memory);
                continue;
            }
            // An address that is handed out again was freed, perhaps with its whole context.
            if let Some(earlier) = live.insert((process, extent.base), lives.len()) {
                lives[earlier].1 = Some(Action::Free);
            }
            lives.push((Record { extent, memory }, None));
        }
        Self { processes }
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// `in_live_memory` says that the report is about a valid address, as initcheck's are.
    pub fn look_up(&self, span: &Span, in_live_memory: bool) -> Option<Recorded> {
        let named = span.nearest();
        let has_named =
            |lives: &&Vec<Life>| lives.iter().any(|(record, _)| Some(record.extent) == named);
        let identified = self.processes.values().any(|lives| has_named(&lives));
        let lives =
            self.processes.values().filter(|lives| !identified || has_named(lives)).flatten();

        let holds_address = |record: &Record| record.extent.contains(span.low);
        let could_be_live = |(record, ending): &&Life| {
            if in_live_memory {
                return if identified {
                    Some(record.extent) == named
                } else {
                    holds_address(record)
                };
            }
            // The sanitizer names what was live, except that it forgets a buffer whose free is queued.
            Some(record.extent) == named
                || (*ending != Some(Action::Free) && !holds_address(record))
        };
        let buffers = lives
            .clone()
            .filter(could_be_live)
            .map(|(record, _)| *record)
            .min_set_by_key(|record| span.remoteness(record.extent));
        let live =
            lives.clone().filter(|(_, ending)| *ending != Some(Action::Free) && !in_live_memory);
        let wrapped = live.filter_map(|(record, _)| {
            Some((span.index_before_wrap(record.extent)?.1.abs(), *record))
        });
        let before_wrap = wrapped.min_by_key(|(index, _)| *index).map(|(_, record)| record);
        let was_freed = |(record, ending): &&Life| {
            !in_live_memory
                && ending.is_some()
                && holds_address(record)
                && Some(record.extent) != named
        };
        let freed = lives.filter(was_freed).map(|(record, _)| *record).collect_vec();
        let is_one_buffer = buffers.iter().map(|record| record.extent).all_equal();
        (!self.is_empty()).then(|| Recorded {
            buffer: agree(&buffers).filter(|_| is_one_buffer),
            reused: agree(&buffers)
                .filter(|_| in_live_memory && !is_one_buffer)
                .map(|record| record.memory),
            freed: agree(&freed),
            before_wrap,
        })
    }
}

/// The latest record, with its kind only if all agree on it.
fn agree(records: &[Record]) -> Option<Record> {
    let memory = records.iter().map(|record| record.memory).all_equal_value().unwrap_or_default();
    records.last().map(|latest| Record { memory, ..*latest })
}
