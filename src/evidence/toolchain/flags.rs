//! The options of one nvcc command, with those that its environment adds.

use std::env;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::condition::Macros;
use super::installed::{self, Includes, read_small};
use crate::model::{GateMacro, Tagged, Toolchain};

const NESTED_OPTION_FILES: usize = 16;
/// The options whose value may follow with nothing between, as in `-Iinclude`.
const JOINED: [&str; 5] = ["-I", "-D", "-U", "-isystem", "@"];

#[derive(Default)]
pub struct Flags {
    pub includes: Includes,
    pub forced_includes: Vec<PathBuf>,
    pub macros: Macros,
    /// Those that an `#if` of unknown outcome may have changed.
    pub doubted_macros: HashSet<String>,
    pub host_compiler: Option<PathBuf>,
    standard: Option<u32>,
    option_files: usize,
    /// An options file could not be read, so any flag may be missing.
    incomplete: bool,
}

impl Flags {
    /// As in nvcc, the last value of an option wins, and any `-ccbin` wins over `NVCC_CCBIN`.
    pub fn of_nvcc(arguments: &[String], directory: &Path) -> Self {
        let added_by = |variable| split(&env::var(variable).unwrap_or_default());
        let mut flags = Self { host_compiler: program_in("NVCC_CCBIN"), ..Self::default() };
        flags.read(&added_by("NVCC_PREPEND_FLAGS"), directory);
        flags.read(arguments, directory);
        flags.read(&added_by("NVCC_APPEND_FLAGS"), directory);
        flags
    }

    /// `versions` are those of the headers on the search path.
    pub fn toolchain(&self, nvcc: &Path, versions: &Toolchain) -> Toolchain {
        let gates = || GateMacro::ALL.iter().copied();
        Toolchain {
            nvcc: versions.nvcc.filter(|_| !self.incomplete),
            cccl: versions.cccl.filter(|_| !self.incomplete),
            host_compiler: match &self.host_compiler {
                Some(path) => installed::host_compiler(path),
                None => Some(installed::default_host_compiler(nvcc)),
            },
            standard: self.standard,
            ndebug: (!self.doubted_macros.contains("NDEBUG"))
                .then(|| self.macros.contains_key("NDEBUG")),
            macros: gates().filter(|gate| self.macros.contains_key(gate.name())).collect(),
            doubted_macros: gates()
                .filter(|gate| self.doubted_macros.contains(gate.name()))
                .collect(),
        }
    }

    pub fn read(&mut self, arguments: &[String], directory: &Path) {
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let mut value = |names: &[&str]| {
                names.iter().find_map(|name| match argument.strip_prefix(name)? {
                    "" => arguments.next(),
                    rest => rest.strip_prefix('=').or(JOINED.contains(name).then_some(rest)),
                })
            };
            let paths =
                |list: &str| list.split(',').map(|path| directory.join(path)).collect::<Vec<_>>();
            if let Some(list) = value(&["--include-path", "-I"]) {
                self.includes.plain.extend(paths(list));
            } else if let Some(list) = value(&["--system-include", "-isystem"]) {
                self.includes.system.extend(paths(list));
            } else if let Some(list) = value(&["--pre-include", "-include"]) {
                self.forced_includes.extend(paths(list));
            } else if let Some(list) = value(&["--define-macro", "-D"]) {
                list.split(',').for_each(|definition| self.define(definition));
            } else if let Some(list) = value(&["--undefine-macro", "-U"]) {
                self.macros.retain(|name, _| !list.split(',').any(|undefined| undefined == name));
            } else if let Some(path) = value(&["--compiler-bindir", "-ccbin"]) {
                // A bare name is looked up in PATH.
                self.host_compiler =
                    Some(if path.contains('/') { directory.join(path) } else { path.into() });
            } else if let Some(dialect) = value(&["--std", "-std"]) {
                self.standard = dialect.rsplit('+').next().and_then(|year| year.parse().ok());
            } else if let Some(list) = value(&["--compiler-options", "-Xcompiler"]) {
                // The host compiler preprocesses device code too.
                list.split([',', ' '])
                    .filter_map(|option| option.strip_prefix("-D").or(option.strip_prefix("/D")))
                    .for_each(|definition| self.define(definition));
            } else if let Some(list) = value(&["--options-file", "-optf", "@"]) {
                paths(list).iter().for_each(|path| self.read_options_file(path, directory));
            }
        }
    }

    fn define(&mut self, definition: &str) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        self.macros.insert(name.into(), value.parse().ok());
    }

    fn read_options_file(&mut self, path: &Path, directory: &Path) {
        self.option_files += 1;
        match read_small(path).filter(|_| self.option_files <= NESTED_OPTION_FILES) {
            Some(options) => self.read(&split(&options), directory),
            None => self.incomplete = true,
        }
    }
}

pub fn program_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn split(command: &str) -> Vec<String> {
    // Backslashes in a Windows command are separators, not escapes.
    let command = if command.contains("nvcc.exe") { &command.replace('\\', "/") } else { command };
    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(Into::into).collect())
}
