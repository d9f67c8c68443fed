//! Reads a toolkit's versions from its headers.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::files::read_text;
use crate::model::{HostCompiler, Toolchain, Version};

/// The directories where a toolkit's programs may be, in order of preference.
fn program_directories() -> Vec<PathBuf> {
    let mut directories: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    let roots = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    directories.extend(
        roots.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]).map(|root| root.join("bin")),
    );
    directories
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which_in_global(name, env::join_paths(program_directories()).ok()).ok()?.next()
}

/// The folders that a command names for headers.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Includes {
    pub plain: Vec<PathBuf>,
    pub system: Vec<PathBuf>,
}

impl Includes {
    /// nvcc adds its own folder with `-I`, which outranks any `-isystem` unless one names it too.
    /// The folder `cccl` of CUDA 13 comes last.
    fn in_search_order(&self, own: &[PathBuf]) -> Vec<PathBuf> {
        let system: Vec<_> = self.system.iter().flat_map(fs::canonicalize).collect();
        let is_system = |folder: &Path| folder.canonicalize().is_ok_and(|it| system.contains(&it));
        let plain = self.plain.iter().chain(own.first()).filter(|folder| !is_system(folder));
        let last = own.iter().flat_map(|folder| [folder.clone(), folder.join("cccl")]);
        plain.chain(&self.system).cloned().chain(last).collect()
    }
}

pub fn read_versions(nvcc: &Path, includes: &Includes) -> Toolchain {
    let own = toolkit_includes(nvcc);
    let runtime = own.iter().find_map(|directory| {
        defined_number(&directory.join("cuda_runtime_api.h"), "CUDART_VERSION")
    });
    Toolchain {
        nvcc: runtime.map(|number| Version(number / 1000, number % 1000 / 10, 0)),
        cccl: includes.in_search_order(&own).iter().find_map(|directory| cccl_version(directory)),
        ..Toolchain::default()
    }
}

fn toolkit_includes(nvcc: &Path) -> Vec<PathBuf> {
    let Some(root) =
        fs::canonicalize(nvcc).ok().and_then(|path| Some(path.parent()?.parent()?.to_owned()))
    else {
        return Vec::new();
    };
    let targets = fs::read_dir(root.join("targets"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|target| target.path());
    targets.chain([root.clone()]).map(|base| base.join("include")).collect()
}

/// Where CCCL states its version: from 2.5, in 2.3 and 2.4, and before.
const CCCL_VERSION_MACROS: [(&str, &str); 3] = [
    ("cuda/std/__cccl/version.h", "CCCL_VERSION"),
    ("cuda/std/detail/libcxx/include/__cccl/version.h", "CCCL_VERSION"),
    ("cuda/std/detail/__config", "_LIBCUDACXX_CUDA_API_VERSION"),
];

fn cccl_version(directory: &Path) -> Option<Version> {
    let number = CCCL_VERSION_MACROS
        .into_iter()
        .find_map(|(header, name)| defined_number(&directory.join(header), name))?;
    Some(Version(number / 1_000_000, number / 1000 % 1000, number % 1000))
}

fn defined_number(header: &Path, name: &str) -> Option<u32> {
    read_small(header)?
        .lines()
        .filter_map(definition)
        .find(|(defined, _)| *defined == name)?
        .1
        .parse()
        .ok()
}

/// A compilation database may name anything, a pipe or a device too.
pub fn read_small(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() < 16 << 20)?;
    read_text(path).ok()
}

/// The name and first value in `#define NAME VALUE`.
fn definition(line: &str) -> Option<(&str, &str)> {
    let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
    (words.next()? == "define").then_some((words.next()?, words.next().unwrap_or_default()))
}

pub fn default_host_compiler(nvcc: &Path) -> HostCompiler {
    if nvcc.extension().is_some_and(|extension| extension == "exe") {
        HostCompiler::Msvc
    } else {
        HostCompiler::Gcc
    }
}

/// By name; `c++` and the like by the name that they link to.
pub fn host_compiler(path: &Path) -> Option<HostCompiler> {
    let by_name =
        |path: &Path| match crate::model::base_name(&path.to_string_lossy()).to_lowercase() {
            name if name.contains("clang") => Some(HostCompiler::Clang),
            name if name.contains("g++") || name.contains("gcc") || name.contains("-gnu-c") => {
                Some(HostCompiler::Gcc)
            }
            name if name == "cl" || name == "cl.exe" => Some(HostCompiler::Msvc),
            _ => None,
        };
    by_name(path).or_else(|| {
        by_name(
            &fs::canonicalize(path)
                .ok()
                .or_else(|| find_program(path.to_str()?)?.canonicalize().ok())?,
        )
    })
}
