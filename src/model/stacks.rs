//! A report's stacks, and the places in them that a person cares about.

use std::sync::OnceLock;

use itertools::Itertools;
use thin_vec::ThinVec;
use xxhash_rust::xxh3::xxh3_64;

use super::frame::Frame;
use super::kind::Operation;
use super::language::Language;
use super::launch_tag::LaunchTag;
use super::library::{self, LIBRARIES, Library};
use super::ownership::Owners;
use super::text::Text;

/// How many of the user's host frames are of interest.
const USERS_FRAMES: usize = 5;

/// Each stack is innermost first. Reports with the same stacks share one of these.
#[derive(Debug, Default)]
pub struct Stacks {
    pub device: Vec<Frame>,
    pub host: Vec<Frame>,
    /// Whether `host` was saved at a kernel launch.
    pub at_launch: bool,
    /// The allocation or free that a stream-ordered race is with.
    pub memory_operation: Vec<Frame>,
    pub sides: ThinVec<Side>,
    /// Filled on first use.
    pub landmarks: OnceLock<Landmarks>,
}

/// One of the accesses in a race.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub operation: Operation,
    pub frame: Frame,
    /// Of the instruction in its function.
    pub offset: Option<u64>,
}

/// The frames that a person cares about.
#[derive(Debug)]
pub struct Landmarks {
    /// An index into `frames()`, like `stub`.
    location: Option<u32>,
    stub: Option<u32>,
    callers: Box<[Frame]>,
    test: Option<Text>,
    libraries: ThinVec<&'static Library>,
    calling_libraries: ThinVec<&'static Library>,
    fingerprint: u64,
    launch_tag: Option<LaunchTag>,
}

impl Stacks {
    /// The innermost frame in the user's code, or failing that, the innermost of all.
    pub fn location(&self) -> Option<&Frame> {
        self.frame_at(self.landmarks().location?)
    }

    /// The user's host frame that made the call or the launch.
    pub fn caller(&self) -> Option<&Frame> {
        self.callers().first()
    }

    /// The first few of the user's host frames, from the caller outwards.
    pub fn callers(&self) -> &[Frame] {
        &self.landmarks().callers
    }

    pub fn launch_site(&self) -> Option<&Frame> {
        self.caller().filter(|_| self.at_launch)
    }

    pub fn launch_tag(&self) -> Option<LaunchTag> {
        self.landmarks().launch_tag
    }

    pub fn kernel(&self) -> Option<&Frame> {
        self.outermost_device_frame().or_else(|| self.stub())
    }

    /// The kernel's parameter types; only the host stub spells out template parameters.
    pub fn kernel_parameters(&self) -> Option<Vec<&str>> {
        self.stub().into_iter().chain(self.kernel()).find_map(Frame::parameters)
    }

    /// The GoogleTest or pytest test on the host stack.
    pub fn test(&self) -> Option<&Text> {
        self.landmarks().test.as_ref()
    }

    /// The innermost known library between the CUDA call and the user's code.
    pub fn calling_library(&self) -> Option<&'static Library> {
        self.calling_libraries().first().copied()
    }

    pub fn calling_libraries(&self) -> &[&'static Library] {
        &self.landmarks().calling_libraries
    }

    /// A hash of where this is, equal across formats, releases, checkouts and instructions.
    pub fn fingerprint(&self) -> u64 {
        self.landmarks().fingerprint
    }

    /// The executable, which tells processes apart in an untagged log.
    pub fn program(&self) -> Option<&str> {
        self.host.iter().rfind(|frame| &*frame.function == "main")?.module_name()
    }

    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames_on_device().chain(&self.host).chain(&self.memory_operation)
    }

    pub fn frames_on_device(&self) -> impl Iterator<Item = &Frame> {
        self.device.iter().chain(self.sides.iter().map(|side| &side.frame))
    }

    /// Nothing if `owners` agrees with the names.
    pub fn corrected(&self, owners: &dyn Owners) -> Option<Self> {
        self.frames().find_map(|frame| owners.correction(frame))?;
        Some(self.map_frames(|frame| Frame {
            owner: owners.correction(frame).or(frame.owner),
            ..frame.clone()
        }))
    }

    pub fn map_frames(&self, change: impl Fn(&Frame) -> Frame) -> Self {
        let all = |frames: &[Frame]| frames.iter().map(&change).collect();
        Self {
            device: all(&self.device),
            host: all(&self.host),
            at_launch: self.at_launch,
            memory_operation: all(&self.memory_operation),
            sides: self
                .sides
                .iter()
                .map(|side| Side { frame: change(&side.frame), ..side.clone() })
                .collect(),
            landmarks: OnceLock::new(),
        }
    }

    /// Whether several threads run one store on one address. The first side races with each other.
    pub fn store_races_itself(&self) -> bool {
        self.sides.split_first().is_some_and(|(subject, others)| {
            subject.operation == Operation::Write && others.contains(subject)
        })
    }

    pub fn uses(&self, library: &Library) -> bool {
        self.landmarks().libraries.contains(&library)
    }

    /// Whether a library on the stack has its gates written in `language`.
    pub fn speaks(&self, language: Language) -> bool {
        self.landmarks().libraries.iter().any(|library| library.language == Some(language))
    }

    fn outermost_device_frame(&self) -> Option<&Frame> {
        // The stack of a failed assertion stops inside the runtime.
        let frame = self.device.last().or(self.sides.last().map(|side| &side.frame))?;
        (!frame.function.starts_with("__assert")).then_some(frame)
    }

    fn stub(&self) -> Option<&Frame> {
        self.frame_at(self.landmarks().stub?)
    }

    fn frame_at(&self, index: u32) -> Option<&Frame> {
        self.frames().nth(index as usize)
    }

    fn index_of(&self, frame: &Frame) -> Option<u32> {
        self.frames().position(|other| std::ptr::eq(other, frame))?.try_into().ok()
    }

    fn landmarks(&self) -> &Landmarks {
        self.landmarks.get_or_init(|| {
            let users = self.users_host_frames().take(USERS_FRAMES).collect_vec();
            let stub = users.first().copied().filter(|frame| self.is_stub(frame, users.len() > 1));
            let callers = &users[usize::from(stub.is_some())..];
            let caller = callers.first().copied();
            let on_device = self
                .users_side()
                .or_else(|| self.device.iter().find(|frame| self.is_users_device_frame(frame)));
            let innermost =
                || self.frames().find(|frame| !frame.function.is_empty() && !frame.is_system());
            let location = on_device.or(caller).or_else(innermost);
            let inner_frames = self.host.iter().take_while(|frame| Some(*frame) != caller);
            Landmarks {
                fingerprint: self.hash_location(location, on_device.is_some(), stub),
                libraries: self.frames().filter_map(Frame::library).dedup().collect(),
                calling_libraries: inner_frames.filter_map(Frame::library).dedup().collect(),
                test: self.host.iter().rev().find_map(test_name),
                location: location.and_then(|frame| self.index_of(frame)),
                launch_tag: self
                    .host
                    .iter()
                    .find_map(|frame| LaunchTag::of_function(&frame.function)),
                callers: callers.iter().copied().cloned().collect(),
                stub: stub.and_then(|frame| self.index_of(frame)),
            }
        })
    }

    /// A compiled function is left out, as it has only the line of its decorator.
    fn users_host_frames(&self) -> impl Iterator<Item = &Frame> {
        let is_compiler = |at: usize| {
            let file = self.host.get(at).and_then(|frame| frame.file.as_ref());
            let mut wrappers = LIBRARIES.iter().filter_map(|library| library.wraps_compiled_code);
            file.is_some_and(|file| wrappers.any(|wrapper| file.ends_with(wrapper)))
        };
        let is_compiled = move |at: usize| at > 0 && is_compiler(at - 1) && is_compiler(at + 1);
        self.host
            .iter()
            .enumerate()
            .filter(move |(at, frame)| frame.is_users() && !is_compiled(*at))
            .map(|(_, frame)| frame)
    }

    /// XML names a kernel without its namespace. With no file either, only the host's frames can
    /// show that it is a library's.
    fn is_users_device_frame(&self, frame: &Frame) -> bool {
        frame.is_users() && (frame.file.is_some() || self.kernels_library().is_none())
    }

    /// The library that launched one of its own kernels. An extension's kernel is launched by the
    /// extension, whatever called that.
    pub fn kernels_library(&self) -> Option<&'static Library> {
        self.direct_library().filter(|library| library.launches_own_kernels)
    }

    /// The library that made the CUDA call itself, with no one else's code in between.
    pub fn direct_library(&self) -> Option<&'static Library> {
        let is_packaged = |frame: &Frame| {
            frame.module.as_ref().is_some_and(|module| module.contains("-packages/"))
        };
        let launcher = self.host.iter().find(|frame| {
            !frame.is_system()
                && (frame.is_users() || frame.library().is_some() || is_packaged(frame))
        })?;
        launcher.library().filter(|_| !launcher.is_users())
    }

    /// The library in whose closed kernel the whole report lies.
    pub fn closed_library(&self) -> Option<&'static Library> {
        let on_device = || self.frames_on_device();
        if on_device().next().is_none()
            || on_device().any(|frame| frame.file.is_some() && frame.is_users())
        {
            return None;
        }
        // Racecheck's summaries have no host stack, which leaves the kernel's name.
        self.kernels_library()
            .filter(|library| library.is_closed)
            .or_else(|| on_device().find_map(|frame| library::with_kernel(&frame.function)))
    }

    /// `<<<…>>>` calls a host function with the kernel's name, which is not where it was launched.
    fn is_stub(&self, frame: &Frame, has_users_caller: bool) -> bool {
        let name = frame.unqualified_name();
        if !self.at_launch
            || !matches!(frame.extension(), None | Some("cu" | "cuh" | "h" | "hpp" | "cpp"))
        {
            return false;
        }
        if let Some(kernel) = self.outermost_device_frame() {
            return kernel.unqualified_name() == name;
        }
        match self.host.iter().find(|inner| inner.function.contains("__device_stub_")) {
            Some(generated) => generated.function.contains(&name),
            // Short backtraces hide the generated frames, and nothing else names the kernel.
            None => {
                has_users_caller
                    && frame.function.ends_with(')')
                    && !self
                        .host
                        .iter()
                        .take_while(|inner| *inner != frame)
                        .any(|inner| inner.library().is_some())
            }
        }
    }

    /// The first write in the file, so that it does not matter which side was reported first.
    fn users_side(&self) -> Option<&Frame> {
        let users = self.sides.iter().filter(|side| side.frame.is_users());
        Some(&users.min_by_key(|side| (side.operation == Operation::Read, side.frame.line))?.frame)
    }

    fn hash_location(
        &self,
        location: Option<&Frame>,
        on_device: bool,
        stub: Option<&Frame>,
    ) -> u64 {
        let key = |frame: &Frame| {
            format!("{} {}", frame.unqualified_name(), frame.line.map_or_default(|_| frame.label()))
        };
        let mut keys = if self.sides.is_empty() {
            location.map(key).into_iter().collect_vec()
        } else {
            self.sides.iter().map(|side| key(&side.frame)).sorted().dedup().collect()
        };
        if !on_device && !self.device.is_empty() {
            match stub {
                // An assertion belongs to its kernel, wherever that was launched.
                Some(stub) => keys = vec![key(stub)],
                // One host line can launch several of a library's kernels.
                None => keys.extend(self.outermost_device_frame().map(Frame::unqualified_name)),
            }
        }
        xxh3_64(keys.join("\n").as_bytes())
    }
}

fn test_name(frame: &Frame) -> Option<Text> {
    if frame.extension() == Some("py") && frame.function.starts_with("test_") {
        return Some(Text::new(format!("{}::{}", frame.file_name()?, frame.function)));
    }
    frame
        .function
        .contains("_Test::TestBody")
        .then(|| Text::new(frame.name().trim_end_matches("_Test::TestBody")))
}
