//! From flags to settings: files are read and defaults are found, before any long work starts.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::args::{AnalysisArgs, DeviceArgs, FailOn, ToolchainArgs};
use crate::enrich::Given;
use crate::error::Error;
use crate::evidence::probe;
use crate::evidence::source::{self, Codebase};
use crate::evidence::toolchain::{self, commands};
use crate::model::{Device, Hazard, Severity, Tagged, Text, Tool, Toolchain, Version};
use crate::pipeline::Settings;
use crate::policy::{Baseline, Ignores, Policy};
use crate::stored;

impl AnalysisArgs {
    pub fn settings(
        &self,
        device: &DeviceArgs,
        toolchain: &ToolchainArgs,
    ) -> Result<Settings, Error> {
        if let Some(root) = self.source_root.as_ref().filter(|root| !root.is_dir()) {
            return Err(Error::new(
                format!("the source root {} is not a directory", root.display()),
                "pass the top of the checkout that was built",
            ));
        }
        let git_root = || source::git_root(&env::current_dir().ok()?).map(Path::to_owned);
        let config = self
            .config_file()
            .as_deref()
            .map(stored::config::read)
            .transpose()?
            .unwrap_or_default();
        let root = self.source_root.clone().or_else(git_root);
        let given = Given {
            codebase: Arc::new(Codebase::new(root.as_deref(), config.owners)),
            device: device.resolve()?,
            toolchain: most_exposed(toolchain.named()?),
        };
        let policy = Policy {
            baseline: self
                .baseline
                .as_deref()
                .map(|path| Baseline::load(path, &*given.codebase))
                .transpose()?,
            ignores: Ignores::new(config.ignores),
            fail_on: match self.fail_on {
                FailOn::Error => Some(Severity::Error),
                FailOn::Warning => Some(Severity::Warning),
                FailOn::Note => Some(Severity::Note),
                FailOn::Never => None,
            },
        };
        Ok(Settings { given, language: self.lang, policy })
    }

    /// The files that the settings come from.
    pub fn files(&self, device: &DeviceArgs, toolchain: &ToolchainArgs) -> Vec<PathBuf> {
        [
            self.baseline.clone(),
            self.config_file(),
            device.device.clone(),
            toolchain.compile_commands.clone(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// The search stops at the top of the repository, so that no stranger's file ignores anything.
    fn config_file(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| {
            let here = env::current_dir().ok()?;
            let top = source::git_root(&here).unwrap_or(&here);
            let directories = here.ancestors().take_while_inclusive(|directory| *directory != top);
            directories
                .chain(self.source_root.as_deref())
                .map(|directory| directory.join(stored::config::FILE_NAME))
                .find(|path| path.is_file())
        })
    }
}

impl DeviceArgs {
    fn resolve(&self) -> Result<Device, Error> {
        let mut device = match &self.device {
            Some(path) if path == Path::new("local") => probe::probe()?.any_device(),
            Some(path) => stored::device::read(path)?,
            None => Device::default(),
        };
        device
            .override_with(&Device { name: None, attributes: self.attr.iter().copied().collect() });
        Ok(device)
    }
}

type Named = Vec<(Text, Toolchain)>;

impl ToolchainArgs {
    /// The toolchains that the options describe, each with the name of what it builds.
    fn named(&self) -> Result<Named, Error> {
        Ok(match &self.compile_commands {
            Some(path) => units(path, self.nvcc)?
                .into_iter()
                .map(|(name, toolchain)| (name, self.apply_to(toolchain)))
                .collect(),
            None if *self == Self::default() => Vec::new(),
            None => vec![(
                Text::new("the given toolchain"),
                self.apply_to(Toolchain { ndebug: Some(false), ..Toolchain::default() }),
            )],
        })
    }

    /// Without `--nvcc` or a database, the options describe how this machine's nvcc is used.
    pub fn to_examine(&self) -> Result<Named, Error> {
        if let Some(path) = &self.compile_commands {
            let none = || {
                Error::new(
                    format!("{} has no unit that nvcc compiles", path.display()),
                    "pass the database of a build that has CUDA enabled",
                )
            };
            return Some(self.named()?).filter(|units| !units.is_empty()).ok_or_else(none);
        }
        if self.nvcc.is_some() {
            return self.named();
        }
        Ok(vec![(Text::new("this machine"), self.apply_to(toolchain::local().unwrap_or_default()))])
    }

    fn apply_to(&self, found: Toolchain) -> Toolchain {
        Toolchain {
            nvcc: self.nvcc.or(found.nvcc),
            cccl: self.cccl.or(found.cccl),
            host_compiler: self.host_compiler.or(found.host_compiler),
            standard: self.std.or(found.standard),
            ndebug: self.ndebug.then_some(true).or(found.ndebug),
            ..found
        }
    }
}

fn units(path: &Path, nvcc: Option<Version>) -> Result<Named, Error> {
    let here = env::current_dir().unwrap_or_default();
    let name = |file: &Path| Text::new(file.trim_prefix(&here).display().to_string());
    Ok(commands::load(path, nvcc)?
        .into_iter()
        .map(|unit| (name(&unit.file), unit.toolchain))
        .collect())
}

/// A log does not say which unit built a kernel, and only the layout hazard shows in one.
fn most_exposed(toolchains: Named) -> Option<Toolchain> {
    toolchains
        .into_iter()
        .map(|(_, toolchain)| toolchain)
        .find_or_first(|toolchain| toolchain.is_exposed(Hazard::ArgumentLayout) == Ok(true))
}

/// The toolchain that probably built a program that is run from here.
#[cfg(target_os = "linux")]
pub fn found_toolchain() -> Option<Toolchain> {
    let database = ["compile_commands.json", "build/compile_commands.json"]
        .into_iter()
        .find_map(|path| most_exposed(units(Path::new(path), None).ok()?));
    database.or_else(toolchain::local)
}

#[cfg(target_os = "linux")]
impl super::args::RunArgs {
    pub fn tools(&self) -> Vec<Tool> {
        let all = Tool::ALL.iter().copied();
        all.filter(|tool| {
            self.tool
                .iter()
                .any(|name| (name == "all" && *tool != Tool::None) || *name == tool.to_string())
        })
        .collect()
    }

    /// The files that the run may need: the settings', and any that its command lines name.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let mut words = self.sanitizer_arguments()?;
        for argument in self.command.iter().filter_map(|argument| argument.to_str()) {
            // It may be a command line itself, as after `sh -c`.
            words.extend(shlex::split(argument).into_iter().flatten());
        }
        let values =
            words.iter().map(|word| word.split_once('=').map_or(&**word, |(_, value)| value));
        let mut files = self.analysis.files(&self.device, &self.toolchain);
        files.extend(values.map(PathBuf::from).chain(self.command.iter().map(PathBuf::from)));
        files.extend(self.command.first().and_then(|program| which::which(program).ok()));
        files.extend(self.sanitizer.clone());
        Ok(files)
    }

    pub fn sanitizer_arguments(&self) -> Result<Vec<String>, Error> {
        let split = |options: &String| {
            shlex::split(options).ok_or_else(|| {
                Error::new(format!("cannot split {options:?} into options"), "close its quotes")
            })
        };
        self.sanitizer_args.iter().map(split).flatten_ok().collect()
    }
}
