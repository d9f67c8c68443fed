//! How a row of the table of hooks becomes functions that stand in for the driver's.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One name can stand for several functions: by ABI version, and for per-thread streams.
pub const VARIANTS: usize = 6;

pub struct Hook {
    /// The driver's exports that have this signature and meaning.
    pub symbols: &'static [&'static str],
    /// The driver's function behind each stand-in, or zero while that is unused.
    pub targets: [AtomicUsize; VARIANTS],
    pub stand_in: fn(variant: usize) -> usize,
}

impl Hook {
    /// A function that does what `target` does, and records it. With none left, `target` itself.
    pub fn wrap(&self, target: usize) -> usize {
        for (variant, slot) in self.targets.iter().enumerate() {
            let claim = slot.compare_exchange(0, target, Ordering::AcqRel, Ordering::Acquire);
            if claim.is_ok() || claim == Err(target) {
                return (self.stand_in)(variant);
            }
        }
        target
    }

    pub fn has_symbol(&self, symbol: &CStr) -> bool {
        self.symbols.iter().any(|known| known.as_bytes() == symbol.to_bytes())
    }
}

/// The CUDA version from which a name means its `_v2`, where the two have different parameters.
const SECOND_VERSIONS: &[(&CStr, i32)] = &[(c"cuGraphAddNode", 12030)];
/// Before this, the other calls that end in `_v2` took 32-bit sizes and device pointers.
const WIDE_ABI: i32 = 3020;

/// `cuGetProcAddress` takes a name without its suffix, and the CUDA version that the caller has.
pub fn find(hooks: &[&'static Hook], name: &CStr, cuda_version: i32) -> Option<&'static Hook> {
    let listed = SECOND_VERSIONS.iter().find(|(listed, _)| *listed == name);
    let is_second = cuda_version >= listed.map_or(WIDE_ABI, |(_, since)| *since);
    let with_suffix = |suffix: &[u8]| {
        let is_it = |symbol: &&str| symbol.as_bytes().strip_prefix(name.to_bytes()) == Some(suffix);
        hooks.iter().copied().find(|hook| hook.symbols.iter().any(is_it))
    };
    with_suffix(b"_v2").filter(|_| is_second).or_else(|| with_suffix(b""))
}

/// Declares `HOOKS` from rows of `symbol | symbol (parameters) => |call| body;`.
///
/// `call()` runs the driver's function with the parameters as they came, and returns its status.
/// A thread may be cancelled inside it, which unwinds.
macro_rules! hooks {
    ($($name:ident $(| $alias:ident)* ($($parameters:tt)*) => |$call:ident| $body:expr;)*) => {
        pub static HOOKS: &[&$crate::hook::Hook] = &[$(&$name::HOOK),*];
        $(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;
                $crate::hook::hooks!(@stand_ins $name [$name $($alias)*] ($($parameters)*) $call $body);
                $crate::hook::hooks!(@exports [$name $($alias)*] ($($parameters)*));
            }
        )*
    };
    (@stand_ins $name:ident [$($symbol:ident)*] ($($parameter:ident: $type:ty),* $(,)?) $call:ident $body:expr) => {
        type Signature = unsafe extern "C-unwind" fn($($type),*) -> $crate::cuda::Status;

        pub static HOOK: $crate::hook::Hook = $crate::hook::Hook {
            symbols: &[$(stringify!($symbol)),*],
            targets: [const { std::sync::atomic::AtomicUsize::new(0) }; $crate::hook::VARIANTS],
            stand_in: |variant| {
                let all: [Signature; $crate::hook::VARIANTS] =
                    [stand_in::<0>, stand_in::<1>, stand_in::<2>, stand_in::<3>, stand_in::<4>, stand_in::<5>];
                all[variant] as usize
            },
        };

        unsafe extern "C-unwind" fn stand_in<const VARIANT: usize>($($parameter: $type),*) -> $crate::cuda::Status {
            let target = HOOK.targets[VARIANT].load(std::sync::atomic::Ordering::Acquire);
            // SAFETY: a stand-in is handed out once its target is stored, and is called as that would be.
            unsafe { forward(target, ($($parameter,)*)) }
        }

        // The name, after `HOOK_FUNCTION`, shows in the sanitizer's backtraces.
        #[unsafe(export_name = concat!("sanalyze_hook_", stringify!($name)))]
        #[inline(never)]
        unsafe fn forward(target: usize, ($($parameter,)*): ($($type,)*)) -> $crate::cuda::Status {
            // SAFETY: `target` is the driver's function of this signature, and the program passes
            // what that needs. A body reads through a pointer only where the driver does.
            unsafe {
                let driver = std::mem::transmute::<usize, Signature>(target);
                let $call = || $crate::fault::noticing(driver($($parameter),*));
                // A tail call would take this frame off the stack.
                std::hint::black_box($body)
            }
        }
    };
    (@exports [$($symbol:ident)*] $parameters:tt) => {
        $($crate::hook::hooks!(@export $symbol $parameters);)*
    };
    // For programs that are linked straight to the driver.
    (@export $symbol:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $symbol($($parameter: $type),*) -> $crate::cuda::Status {
            static TARGET: $crate::loader::DriverSymbol =
                $crate::loader::DriverSymbol::new(concat!(stringify!($symbol), "\0"));
            match TARGET.address() {
                0 => $crate::cuda::NOT_INITIALIZED,
                // SAFETY: the caller meant the driver's function of this name.
                target => unsafe { forward(target, ($($parameter,)*)) },
            }
        }
    };
}

pub(crate) use hooks;
