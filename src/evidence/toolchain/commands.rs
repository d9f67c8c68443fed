//! Each nvcc unit's toolchain, from a compilation database. Nothing that it names is executed.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use super::flags::{Flags, program_in, split};
use super::installed::Includes;
use super::{cmake, installed, preprocessor};
use crate::error::Error;
use crate::files;
use crate::model::{Toolchain, Version, base_name};

/// A launcher such as ccache may come before the compiler.
const WORDS_UP_TO_THE_COMPILER: usize = 4;
/// A script that passes its options on to the nvcc in `PATH`.
const KOKKOS_WRAPPER: &str = "nvcc_wrapper";

pub struct Unit {
    pub file: PathBuf,
    pub toolchain: Toolchain,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// What the units of one database share.
#[derive(Default)]
struct Database {
    given_nvcc: Option<Version>,
    has_clang_units: bool,
    /// By nvcc and search path.
    versions: HashMap<(PathBuf, Includes), Toolchain>,
    /// By directory.
    configurations: HashMap<PathBuf, Option<cmake::Configuration>>,
}

/// `given_nvcc` stands in for the version that the toolkit's headers state.
pub fn load(path: &Path, given_nvcc: Option<Version>) -> Result<Vec<Unit>, Error> {
    let path = &if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
    let entries: Vec<Entry> = files::read_json(
        path,
        "a compilation database",
        "configure CMake with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )?;
    let has_clang_units = entries.iter().any(|entry| {
        let arguments = entry.arguments();
        position(&arguments, is_nvcc).is_none()
            && position(&arguments, |name| name.contains("clang")).is_some()
    });
    let mut database = Database { given_nvcc, has_clang_units, ..Database::default() };
    Ok(entries.iter().filter_map(|entry| database.unit(entry)).collect())
}

impl Entry {
    fn arguments(&self) -> Vec<String> {
        self.arguments.clone().or_else(|| self.command.as_deref().map(split)).unwrap_or_default()
    }
}

impl Database {
    fn unit(&mut self, entry: &Entry) -> Option<Unit> {
        let arguments = entry.arguments();
        let compiler = position(&arguments, is_nvcc)?;
        let is_wrapper = base_name(&arguments[compiler]) == KOKKOS_WRAPPER;
        let nvcc = match arguments[compiler].as_str() {
            name if is_wrapper || is_nvcc(name) => {
                installed::find_program("nvcc").unwrap_or(base_name(name).into())
            }
            path => entry.directory.join(path),
        };
        let configuration = self
            .configurations
            .entry(entry.directory.clone())
            .or_insert_with_key(|directory| cmake::configuration(directory));
        let ccbin = if is_wrapper {
            Some(program_in("NVCC_WRAPPER_DEFAULT_COMPILER").unwrap_or("g++".into()))
        } else {
            configuration.as_ref().and_then(|it| it.host_compiler.clone())
        };
        // It comes first, so that the unit's own options still win.
        let options: Vec<_> = ccbin
            .iter()
            .map(|path| format!("-ccbin={}", path.display()))
            .chain(arguments.into_iter().skip(compiler + 1))
            .collect();
        let mut flags = Flags::of_nvcc(&options, &entry.directory);
        let versions = self
            .versions
            .entry((nvcc.clone(), flags.includes.clone()))
            .or_insert_with_key(|(nvcc, includes)| installed::read_versions(nvcc, includes));
        let file = entry.directory.join(&entry.file);
        preprocessor::read_macros(&file, self.given_nvcc.or(versions.nvcc), &mut flags);
        let mut toolchain = flags.toolchain(&nvcc, versions);
        // A build that uses clang may have passed a `-ccbin` of which no trace is left.
        if self.has_clang_units && flags.host_compiler.is_none() && configuration.is_none() {
            toolchain.host_compiler = None;
        }
        Some(Unit { file, toolchain })
    }
}

fn is_nvcc(name: &str) -> bool {
    matches!(name, "nvcc" | "nvcc.exe" | KOKKOS_WRAPPER)
}

fn position(arguments: &[String], is_compiler: fn(&str) -> bool) -> Option<usize> {
    let words = arguments.iter().take(WORDS_UP_TO_THE_COMPILER);
    words.map(|word| base_name(word)).position(is_compiler)
}
