//! Each kernel's name and parameters, asked of the driver once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::cuda::Handle;
use crate::protocol::Kernel;
use crate::ring::LARGEST_ARGUMENTS;
use crate::{driver, journal, spelling};

/// Counts the times that handles may have lost their meaning.
static UNLOADS: AtomicU64 = AtomicU64::new(0);
/// A launch takes a `CUfunction` or a `CUkernel`, and asking in the wrong way fails.
static LAST_WAS_KERNEL: AtomicBool = AtomicBool::new(true);

#[derive(Default)]
struct Known {
    unloads: u64,
    parameters: BTreeMap<Handle, Vec<(usize, usize)>>,
}

thread_local! {
    static KNOWN: RefCell<Known> = RefCell::default();
}

pub fn forget_all() {
    UNLOADS.fetch_add(1, Ordering::AcqRel);
}

/// Gives `action` the offset and size of each parameter. Nothing on a thread that is ending.
pub fn with_parameters<T>(
    function: Handle,
    action: impl FnOnce(&[(usize, usize)]) -> T,
) -> Option<T> {
    let with_known = |known: &RefCell<Known>| {
        let mut known = known.try_borrow_mut().ok()?;
        let unloads = UNLOADS.load(Ordering::Acquire);
        if known.unloads != unloads {
            *known = Known { unloads, ..Known::default() };
        }
        Some(action(known.parameters.entry(function).or_insert_with(|| describe(function))))
    };
    KNOWN.try_with(with_known).ok()?
}

fn describe(function: Handle) -> Vec<(usize, usize)> {
    crate::fault::watch_exit();
    let (process, time) = (journal::process(), journal::now());
    let mut kernel =
        Kernel { process, time, function, parameters: Vec::new(), name: String::new() };
    spelling::as_own_call(|| ask(&mut kernel));
    kernel.parameters.retain(|(offset, size)| offset + size <= LARGEST_ARGUMENTS);
    journal::write_line(&kernel);
    kernel.parameters
}

fn ask(kernel: &mut Kernel) {
    let likelier = LAST_WAS_KERNEL.load(Ordering::Relaxed);
    for is_kernel in [likelier, !likelier] {
        if let Some(name) = driver::name(kernel.function, is_kernel) {
            LAST_WAS_KERNEL.store(is_kernel, Ordering::Relaxed);
            let count = driver::parameter_count(kernel.function, is_kernel).unwrap_or(usize::MAX);
            kernel.parameters = (0..count)
                .map_while(|index| driver::parameter(kernel.function, is_kernel, index))
                .collect();
            kernel.name = name;
            return;
        }
    }
}
