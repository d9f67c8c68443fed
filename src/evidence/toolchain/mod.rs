//! Finds out which toolchain builds a program. No compiler is ever run.

mod cmake;
pub mod commands;
mod condition;
mod flags;
pub mod installed;
mod preprocessor;

use std::env;
use std::path::{Path, PathBuf};

use self::flags::Flags;
use crate::model::Toolchain;

/// The toolchain that a plain `nvcc` would be on this machine.
pub fn local() -> Option<Toolchain> {
    let nvcc = env::var_os("CUDACXX")
        .map(PathBuf::from)
        .filter(|path| path.is_file())
        .or_else(|| installed::find_program("nvcc"))?;
    let mut flags = Flags::of_nvcc(&[], Path::new("."));
    flags.host_compiler = flags.host_compiler.or_else(|| flags::program_in("CUDAHOSTCXX"));
    let toolchain = flags.toolchain(&nvcc, &installed::read_versions(&nvcc, &flags.includes));
    // The build may add NDEBUG.
    Some(Toolchain { ndebug: toolchain.ndebug.filter(|&is_defined| is_defined), ..toolchain })
}
