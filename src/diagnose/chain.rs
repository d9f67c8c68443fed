//! The way from the fault to the user's outermost code, in a few frames.

use itertools::Itertools;

use super::case::{Case, Context};
use crate::model::library::PYTORCH;
use crate::model::{Frame, Place, Step, Text};

const DEVICE_FRAMES: usize = 4;
const HOST_FRAMES: usize = 4;

/// Innermost first. Empty if the location and the launch site say it all.
pub fn steps(&Case { stacks, context, observed, .. }: &Case<'_>) -> Vec<Step> {
    let on_device = stacks
        .device
        .iter()
        .filter(|frame| {
            frame.is_users() && (frame.file.is_some() || stacks.kernels_library().is_none())
        })
        .dedup_by(|a, b| a.label() == b.label())
        .collect_vec();
    let inner = on_device.iter().copied().take(DEVICE_FRAMES - 1);
    let kernel = on_device.last().copied().filter(|_| on_device.len() >= DEVICE_FRAMES);
    let kernel = kernel.or_else(|| {
        stacks.kernel().filter(|_| {
            on_device.is_empty() && !stacks.device.is_empty() && observed.launch().is_none()
        })
    });
    let below_user =
        stacks.host.iter().take_while(|frame| Some(*frame) != stacks.caller()).collect_vec();
    let callers = stacks.callers().iter().dedup_by(|a, b| a.label() == b.label()).take(HOST_FRAMES);
    let frames = inner
        .chain(kernel)
        .chain(library_call(&below_user))
        .chain(framework_frame(&below_user))
        .chain(callers)
        .collect_vec();
    let is_shown = |frame: &&Frame| {
        [stacks.location(), stacks.launch_site()].contains(&Some(frame))
            && frame.instance() == frame.name()
    };
    if frames.iter().all(is_shown) {
        return Vec::new();
    }
    frames.into_iter().map(|frame| step(frame, context)).collect()
}

fn step(frame: &Frame, context: &Context<'_>) -> Step {
    let function = frame.operator().unwrap_or_else(|| frame.instance());
    let library =
        frame.library().filter(|_| !frame.is_users()).map(|library| Text::new(library.name));
    Step { place: Place { function: function.into(), ..context.place(frame) }, library }
}

/// The operator, or else the function of a compiled library that the user's code called.
fn library_call<'a>(frames: &[&'a Frame]) -> Option<&'a Frame> {
    let outermost_first = || frames.iter().rev().copied();
    let is_entry = |frame: &&Frame| {
        let library =
            frame.library().filter(|library| library.launches_own_kernels && *library != &PYTORCH);
        library.is_some() && !frame.function.is_empty() && frame.extension() != Some("py")
    };
    outermost_first()
        .find(|frame| frame.operator().is_some())
        .or_else(|| outermost_first().find(is_entry))
}

/// The innermost line of an installed package that is built on a framework, such as a model's code.
fn framework_frame<'a>(frames: &[&'a Frame]) -> Option<&'a Frame> {
    let is_installed =
        |frame: &&Frame| frame.file.as_ref().is_some_and(|file| file.contains("-packages/"));
    frames
        .iter()
        .copied()
        .filter(is_installed)
        .find(|frame| frame.extension() == Some("py") && frame.library().is_none())
}
