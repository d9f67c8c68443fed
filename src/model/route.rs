//! One way in which a program reaches a finding's location.

use std::fmt;

use itertools::Itertools;

use super::frame::Frame;
use super::kind::{Kind, Operation};
use super::stacks::Stacks;

/// Host frames above a launch. More would make each new test of a known bug a new one.
const LAUNCHERS: usize = 2;
/// Host frames above a call, which is often in a wrapper inside a constructor.
const CALLERS: usize = 4;
/// Device frames between a helper and its kernel.
const DEVICE_CALLERS: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub operation: Option<Operation>,
    pub location: Option<Frame>,
    /// The user's frames between the location and the kernel, innermost first.
    pub device_callers: Vec<Frame>,
    pub kernel: Option<Frame>,
    /// The user's host frames, innermost first and without the location.
    pub callers: Vec<Frame>,
}

impl Route {
    pub fn new(kind: &Kind, stacks: &Stacks) -> Self {
        Self {
            operation: kind.operation(),
            location: stacks.location().cloned(),
            device_callers: device_callers(stacks).cloned().collect(),
            kernel: kernel(stacks).cloned(),
            callers: callers(stacks).to_vec(),
        }
    }

    /// Whether `new` would give this route, without making one.
    pub fn is_of(&self, kind: &Kind, stacks: &Stacks) -> bool {
        self.operation == kind.operation()
            && self.callers == callers(stacks)
            && self.kernel.as_ref() == kernel(stacks)
            && self.location.as_ref() == stacks.location()
            && self.device_callers.iter().eq(device_callers(stacks))
    }
}

fn device_callers(stacks: &Stacks) -> impl Iterator<Item = &Frame> {
    let below_kernel = stacks.device.iter().dropping_back(1);
    let above = below_kernel.skip_while(|frame| Some(*frame) != stacks.location()).skip(1);
    above.filter(|frame| frame.is_users()).take(DEVICE_CALLERS)
}

fn kernel(stacks: &Stacks) -> Option<&Frame> {
    stacks.device.last().and(stacks.kernel())
}

fn callers(stacks: &Stacks) -> &[Frame] {
    let all = stacks.callers();
    let (above, most) = match all.split_first() {
        Some((first, rest)) if Some(first) == stacks.location() => (rest, CALLERS),
        _ => (all, LAUNCHERS),
    };
    &above[..above.len().min(most)]
}

/// `write by blur blur.cu:10 from main t.cu:8`
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |frame: &Frame| match (frame.line, frame.module_name()) {
            (Some(_), _) => format!("{} {}", frame.instance(), frame.label()),
            // Each program has one.
            (None, Some(program)) if &*frame.function == "main" => format!("main in {program}"),
            (None, _) => frame.instance(),
        };
        let operation = self.operation.map(|operation| format!("{} by", operation.noun()));
        let frames = self.device_callers.iter().chain(&self.kernel).chain(&self.callers);
        let mut frames = frames.map(describe).join(" from ");
        if frames.is_empty() {
            frames = self.location.as_ref().map_or_default(describe);
        }
        write!(f, "{}", operation.into_iter().chain([frames]).join(" "))
    }
}
