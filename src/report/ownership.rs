//! Whose code a frame is.
//!
//! Text has namespaces and bare file names; XML has full paths and bare function names. Either
//! must be enough.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::Frame;

/// Libraries whose presence in a stack changes a diagnosis or a gate.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    #[strum(to_string = "NCCL")]
    Nccl,
    #[strum(to_string = "UCX")]
    Ucx,
    #[strum(to_string = "MPI")]
    Mpi,
    PyTorch,
    CuPy,
    Numba,
    #[strum(to_string = "RMM")]
    Rmm,
    #[strum(to_string = "XLA")]
    Xla,
    Cccl,
    GoogleTest,
    Catch2,
    Pytest,
    Triton,
}

/// Each library with the starts of its functions, the starts of its modules, and its folders.
type Signs = (Library, &'static [&'static str], &'static [&'static str], &'static [&'static str]);
const LIBRARIES: &[Signs] = &[
    (Library::Nccl, &["nccl", "pnccl"], &["libnccl"], &[]),
    (
        Library::Ucx,
        &["uct_", "ucp_", "ucs_", "ucm_"],
        &["libuct", "libucp", "libucs", "libucm"],
        &[],
    ),
    (
        Library::Mpi,
        &["MPI_", "PMPI_", "ompi_", "opal_"],
        &["libmpi.", "libmpi_", "libmpich", "libopen-pal", "mca_"],
        &[],
    ),
    (
        Library::PyTorch,
        &["at::", "c10::", "torch::"],
        &["libtorch", "libc10"],
        &["-packages/torch/", "/aten/src/ATen/"],
    ),
    (
        Library::CuPy,
        &["__pyx_f_4cupy", "__pyx_pw_4cupy", "__pyx_f_13cupy", "cupy_"],
        &[],
        &["-packages/cupy"],
    ),
    (Library::Numba, &["numba::"], &[], &["-packages/numba"]),
    (Library::Rmm, &["rmm::"], &["librmm"], &["/include/rmm/"]),
    (Library::Xla, &["xla::", "stream_executor::"], &["xla_", "libjax"], &["-packages/jax"]),
    (Library::Cccl, &["thrust::", "cub::", "cuda::"], &[], CCCL_FOLDERS),
    (Library::GoogleTest, &["testing::"], &["libgtest"], &["/googletest/"]),
    (Library::Catch2, &["Catch::"], &["libCatch2"], &["/catch2/"]),
    (Library::Pytest, &["pytest_"], &[], &["/_pytest/"]),
    (Library::Triton, &[], &["__triton_launcher"], &["-packages/triton/"]),
];

const CCCL_FOLDERS: &[&str] = &["/cccl/", "/thrust/", "/cub/", "/cuda/std/", "/libcudacxx/"];
const SYSTEM_FUNCTIONS: &[&str] = &[
    "std::",
    "nvcuda::",
    "cooperative_groups::",
    "cutlass::",
    "cute::",
    "Kokkos::",
    "RAJA::",
    "pybind11::",
    "__gnu_cxx::",
    "__pyx_",
    "__Pyx_",
    "__device_stub_",
    "__wrapper__device_stub",
    "libcudart_static_",
];
const MATH_MODULES: &[&str] =
    &["libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse"];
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
    "/.julia/packages/",
    "/share/julia/",
    "/.cargo/registry/",
    "/rustc/",
    "<frozen ",
    ".cudafe1.",
    "/include/cutlass/",
    "/include/cute/",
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
/// Files of PyTorch, Triton, Numba, pytest and CUDA.jl that stand between the user and a launch.
/// They apply only where the sanitizer stripped the folders.
const PACKAGE_FILES: &[&str] = &[
    "__init__.py",
    "__main__.py",
    "functional.py",
    "module.py",
    "container.py",
    "sparse.py",
    "linear.py",
    "conv.py",
    "loss.py",
    "_tensor.py",
    "_tensor_str.py",
    "_ops.py",
    "_contextlib.py",
    "_jit_internal.py",
    "graph.py",
    "function.py",
    "jit.py",
    "autotuner.py",
    "driver.py",
    "dispatcher.py",
    "devicearray.py",
    "devices.py",
    "api.py",
    "_callers.py",
    "_hooks.py",
    "_manager.py",
    "pointer.jl",
    "abstractarray.jl",
    "int.jl",
    "essentials.jl",
];

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

impl Frame {
    pub fn library(&self) -> Option<Library> {
        let name = self.name();
        let module = self.module_name().unwrap_or_default();
        let known = LIBRARIES.iter().find(|(_, functions, modules, folders)| {
            starts_with_any(&name, functions)
                || starts_with_any(module, modules)
                || self.is_under(folders)
        });
        known.map(|signs| signs.0)
    }

    /// Whether this is an entry point of the runtime or the driver, such as `cudaMalloc`.
    pub fn is_cuda_call(&self) -> bool {
        let name = self.name();
        let rest = name.strip_prefix("cuda").or_else(|| name.strip_prefix("cu"));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
            && match self.file_name() {
                Some(file) => starts_with_any(file, TOOLKIT_HEADERS),
                // Entry points have C linkage; a user's `cudaCheck(int)` has a signature.
                None => !self.function.contains('(') || self.function.starts_with("cudaError "),
            }
    }

    /// Whether a kernel that this frame launches is its library's, and not one that the user wrote.
    pub fn launches_own_kernels(&self) -> bool {
        matches!(self.library(), Some(Library::Cccl | Library::PyTorch | Library::Nccl))
            || self.module_name().is_some_and(|module| starts_with_any(module, MATH_MODULES))
    }

    pub fn is_users(&self) -> bool {
        let name = self.name();
        let module = self.module_name().unwrap_or_default();
        // An inlined lambda has its own file, under the name of the template that called it.
        if self.extension() == Some("cu") && self.library() == Some(Library::Cccl) {
            return !self.is_under(SYSTEM_FOLDERS) && !self.is_under(CCCL_FOLDERS);
        }
        let system = name.is_empty()
            || starts_with_any(&name, SYSTEM_FUNCTIONS)
            || starts_with_any(module, SYSTEM_MODULES)
            || starts_with_any(module, MATH_MODULES)
            || self.is_under(SYSTEM_FOLDERS)
            || self.is_cuda_call()
            || self.library().is_some();
        !system
            && match self.file.as_deref() {
                Some(file) if PACKAGE_FILES.contains(&file) => {
                    name == "<module>" && !file.starts_with("__")
                }
                Some(_) => !self.file_name().is_some_and(|file| {
                    starts_with_any(file, TOOLKIT_HEADERS) && file.contains(".h")
                }),
                // Reserved names belong to the toolchain, except for gfortran's module procedures.
                None => (!name.starts_with("__") || name.contains("_MOD_")) && name != "_start",
            }
    }

    fn is_under(&self, folders: &[&str]) -> bool {
        let module = self.module.as_deref().filter(|module| module.contains("-packages/"));
        let path = self.file.as_deref().into_iter().chain(module);
        path.into_iter().any(|path| folders.iter().any(|folder| path.contains(folder)))
    }
}
