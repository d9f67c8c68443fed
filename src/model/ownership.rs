//! Whose code a frame is.
//!
//! Text has namespaces and bare file names; XML has full paths and bare function names. Either
//! must be enough.

use std::cell::RefCell;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::frame::{Frame, Owner};
use super::library::{LIBRARIES, Library};
use super::memo::Memo;

const SYSTEM_FUNCTIONS: &[&str] = &[
    "std::",
    "nvcuda::",
    "cooperative_groups::",
    "pybind11::",
    "__gnu_cxx::",
    "__pyx_",
    "__Pyx_",
    "__device_stub_",
    "__wrapper__device_stub",
    "libcudart_static_",
];
/// Where a thread starts, in a program that is linked statically or a log that names no module.
const THREAD_STARTS: &[&str] = &["_start", "clone", "clone3", "start_thread"];
const SYSTEM_MODULES: &[&str] = &[
    "libcuda.",
    "libcudart",
    "libnvidia",
    "libsanitizer",
    "libc.so",
    "libc-2",
    "libpthread",
    "libstdc++",
    "libgomp",
    "libffi",
    "ld-linux",
    "python",
    "libpython",
    "libjulia",
    "nvcuda",
    "cudart",
    "sanitizer-",
    "ntdll",
    "KERNEL32",
];
/// The code that `sanalyze run` adds to Python.
const OWN_PYTHON: &str = "/_sanalyze/";
const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/local/cuda",
    "/usr/include/",
    "/opt/cuda/",
    "/opt/nvidia/",
    "-linux/include/",
    "/include/crt/",
    "NVIDIA GPU Computing Toolkit",
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    OWN_PYTHON,
    "/.julia/packages/",
    "/share/julia/",
    "/.cargo/registry/",
    "/rustc/",
    "<frozen ",
    "<string>",
    "<eval_with_key>",
    "/sysdeps/",
    "/nptl/",
    "/csu/",
    ".cudafe1.",
];
const TOOLKIT_HEADERS: &[&str] = &[
    "sm_",
    "device_functions.",
    "device_atomic_functions.",
    "device_double_functions.",
    "math_functions.",
    "cuda_runtime",
    "cuda_device_runtime",
    "cuda_fp",
    "cuda_bf16",
    "cuda_pipeline",
    "cuda_awbarrier",
    "texture_indirect_functions.",
    "surface_indirect_functions.",
    "curand_",
];

/// Files that any Python package, or Julia itself, may put between the user and a launch.
const LANGUAGE_FILES: &[&str] =
    &["__init__.py", "__main__.py", "pointer.jl", "abstractarray.jl", "int.jl", "essentials.jl"];

/// Knows more of whose code a frame is than its names say.
pub trait Owners: Send + Sync {
    /// Nothing where the names are right.
    fn correction(&self, frame: &Frame) -> Option<Owner>;
}

/// For a log with no source tree or configuration.
pub struct ByNames;

impl Owners for ByNames {
    fn correction(&self, _: &Frame) -> Option<Owner> {
        None
    }
}

/// Whether a path leads through a toolkit, an interpreter or an installed package.
pub fn is_installed(path: &str) -> bool {
    static SEARCHER: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(SYSTEM_FOLDERS).expect("a few short patterns fit"));
    SEARCHER.is_match(path)
}

/// Applies only where the sanitizer stripped the folders.
fn is_package_file(file: &str) -> bool {
    LANGUAGE_FILES.contains(&file) || LIBRARIES.iter().any(|library| library.files.contains(&file))
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// What a frame's names say of it.
#[derive(Clone, Copy)]
struct Origin {
    library: Option<&'static Library>,
    is_users: bool,
}

thread_local! {
    /// Telling takes hundreds of searches, and different stacks share most of their frames.
    static ORIGINS: RefCell<Memo<Frame, Origin>> = RefCell::default();
}

impl Frame {
    pub fn library(&self) -> Option<&'static Library> {
        self.origin().library
    }

    pub fn is_users(&self) -> bool {
        self.origin().is_users
    }

    fn origin(&self) -> Origin {
        ORIGINS.with_borrow_mut(|origins| {
            origins.get(self, self.bytes(), || {
                let name = self.name();
                let library = self.find_library(&name);
                Origin { library, is_users: self.looks_like_users(&name, library) }
            })
        })
    }

    fn find_library(&self, name: &str) -> Option<&'static Library> {
        let module = self.module_name().unwrap_or_default();
        if self.owner == Some(Owner::User) {
            return None;
        }
        LIBRARIES.iter().copied().find(|library| {
            starts_with_any(name, library.functions)
                || starts_with_any(module, library.modules)
                || self.is_under(library.folders)
                || self
                    .file
                    .as_deref()
                    .is_some_and(|file| library.entry_points.contains(&(name, file)))
        })
    }

    /// Whether this is an entry point of the runtime or the driver, such as `cudaMalloc`.
    pub fn is_cuda_call(&self) -> bool {
        if !self.function.contains("cu") {
            return false;
        }
        let name = self.name();
        let rest = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cu"));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
            && match self.file_name() {
                Some(file) => starts_with_any(file, TOOLKIT_HEADERS),
                // Entry points have C linkage; a user's `cudaCheck(int)` has a signature.
                None => !self.function.contains('(') || self.function.starts_with("cudaError "),
            }
    }

    /// Whether this is the driver, the runtime, libc or an interpreter, which say nothing of the bug.
    pub fn is_system(&self) -> bool {
        self.module_name().is_some_and(|module| starts_with_any(module, SYSTEM_MODULES))
            || self.is_cuda_call()
            || starts_with_any(&self.function, &["libcudart_static_", "__libc_", "__sanalyze_"])
            || THREAD_STARTS.contains(&&*self.function)
            || self.file.as_ref().is_some_and(|file| file.contains(OWN_PYTHON))
    }

    fn looks_like_users(&self, name: &str, library: Option<&Library>) -> bool {
        if let Some(owner) = self.owner {
            return owner == Owner::User;
        }
        let module = self.module_name().unwrap_or_default();
        // An inlined lambda has its own file, under the name of the template that called it.
        if matches!(self.extension(), Some("cu" | "cpp" | "cc"))
            && let Some(library) = library.filter(|library| library.is_templates)
        {
            return !self.is_under(SYSTEM_FOLDERS)
                && !self.is_under(library.folders)
                && !self
                    .module_name()
                    .is_some_and(|module| starts_with_any(module, library.modules));
        }
        let system = (name.is_empty() && self.file.is_none())
            || starts_with_any(name, SYSTEM_FUNCTIONS)
            || starts_with_any(module, SYSTEM_MODULES)
            || self.is_under(SYSTEM_FOLDERS)
            || self.is_cuda_call()
            || library.is_some();
        !system
            && match self.file.as_deref() {
                Some(file) if is_package_file(file) => {
                    name == "<module>" && !file.starts_with("__")
                }
                Some(_) => !self.file_name().is_some_and(|file| {
                    starts_with_any(file, TOOLKIT_HEADERS) && file.contains(".h")
                }),
                // Reserved names belong to the toolchain, except for gfortran's module procedures.
                None => {
                    (!name.starts_with("__") || name.contains("_MOD_"))
                        && !THREAD_STARTS.contains(&name)
                }
            }
    }

    fn is_under(&self, folders: &[&str]) -> bool {
        // A path that goes up again only passed through a package.
        let module = self
            .module
            .as_deref()
            .and_then(|module| module.rsplit("/../").next())
            .filter(|module| module.contains("-packages/"));
        let path = self.file.as_deref().into_iter().chain(module);
        path.into_iter().any(|path| folders.iter().any(|folder| path.contains(folder)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Text;

    #[test]
    fn whose_frame() {
        for (function, file, module, is_users) in [
            ("scale(float *)", "kernels.cu", "", true),
            ("main", "", "app", true),
            ("cudaCheck(int)", "", "app", true),
            ("__solver_MOD_step", "", "app", true),
            ("<module>", "loss.py", "", true),
            ("thrust::for_each", "/src/gather.cu", "", true),
            ("cudaMalloc", "", "app", false),
            ("forward", "loss.py", "", false),
            ("forward", "/venv/lib/python3.12/site-packages/x/y.py", "", false),
            ("atomicAdd", "sm_60_atomic_functions.hpp", "", false),
            ("at::native::index_kernel", "", "libtorch_cuda.so", false),
            ("run", "", "libcublas.so.13", false),
            ("__libc_start_main", "", "libc.so.6", false),
            ("", "", "app", false),
            ("", "kernels.cu", "", true),
            ("launch", "context.py", "", false),
            ("step", "context.py", "", true),
            ("launch", "/app/context.py", "", true),
            ("clone", "", "", false),
            ("wrapper", "<string>", "", false),
            ("call", "/tmp/torchinductor_me/ab/cab.py", "", false),
            ("amrex::ParallelFor", "/src/AMReX_GpuLaunch.H", "", false),
            ("Kokkos::Impl::ParallelFor::operator()", "/src/solver.cpp", "", true),
            ("launch", "/home/me/.cache/warp/1.9/wp_module.cu", "", false),
        ] {
            let text = |text: &str| (!text.is_empty()).then(|| Text::new(text));
            let frame = Frame {
                file: text(file),
                module: text(module),
                ..Frame::named(function.as_bytes())
            };
            assert_eq!(frame.is_users(), is_users, "{frame:?}");
        }
    }
}
