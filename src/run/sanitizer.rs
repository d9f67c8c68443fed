//! Finds compute-sanitizer, and builds its command line from the options that its version has.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::library::Recorder;
use crate::error::Error;
use crate::evidence::toolchain::installed;
use crate::model::{Text, Tool};
use crate::recorder::protocol::FRAME_LEAK_VARIABLE;

const NAME: &str = "compute-sanitizer";

/// Passed unless the user gives them, or this version lacks them.
const DEFAULTS: &[(&str, &str)] = &[
    // A program may load its data for minutes before it starts CUDA.
    ("--launch-timeout", "0"),
    ("--target-processes", "all"),
    // Short ones lack the frames that name a launch.
    ("--backtrace-short", "no"),
    // Full paths tell the user's files from a library's.
    ("--strip-paths", "no"),
    ("--print-limit", "10000"),
    // Each sanitizer on a machine needs a port, and by default it tries only ten.
    ("--max-connections", "512"),
];
/// A gap after each buffer keeps an overrun out of its neighbour, live or freed.
const MEMCHECK_DEFAULTS: [(&str, &str); 1] = [("--padding", "32")];
/// An accepted fault must not keep the rest of the program from being checked.
pub const GO_ON_AFTER_FAULTS: (&str, &str) = ("--destroy-on-device-error", "kernel");
/// The first release that lets go of the Python frames in its backtraces.
const FREES_PYTHON_FRAMES: [u32; 3] = [2025, 4, 1];
/// The first release that is known to check the blocks that the recorder describes.
const CHECKS_DESCRIBED_BLOCKS: [u32; 3] = [2025, 3, 0];
/// Options that are meant for allocations of the driver's own.
const FOR_WHOLE_ALLOCATIONS: [&str; 4] =
    ["--nvtx", "--leak-check", "--padding", "--track-stream-ordered-races"];
/// Options that would take the log or the exit status away, and what to use instead.
const RESERVED: [(&str, &str); 7] = [
    ("--tool", "use `sanalyze run --tool`"),
    ("--log-file", "use `sanalyze run --save DIR`"),
    ("--prefix", "leave it out"),
    ("--quiet", "leave it out: the summary shows that the run finished"),
    ("-q", "leave it out: the summary shows that the run finished"),
    ("--error-exitcode", "leave it out: sanalyze exits with 1 on findings"),
    ("--print-level", "use `--fail-on`"),
];

pub struct UserOptions<'a>(&'a [String]);

impl<'a> UserOptions<'a> {
    pub fn new(arguments: &'a [String]) -> Result<Self, Error> {
        let options = Self(arguments);
        match RESERVED.into_iter().find(|(option, _)| options.has(option)) {
            Some((option, help)) => {
                Err(Error::new(format!("the sanitizer's {option} cannot be passed through"), help))
            }
            None => Ok(options),
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|argument| argument.splitn(2, '='))
    }

    fn has(&self, option: &str) -> bool {
        self.words().any(|word| word == option)
    }
}

pub struct Sanitizer {
    path: PathBuf,
    help: String,
    pub version: Text,
}

impl Sanitizer {
    pub fn find(named: Option<&Path>) -> Result<Self, Error> {
        const HELP: &str = "install the CUDA toolkit or `pip install nvidia-cuda-sanitizer-api`, \
                            or name it with --sanitizer";
        let found = named
            .map(Path::to_owned)
            .or_else(|| installed::find_program(NAME))
            .or_else(from_python_package);
        let path = found.ok_or_else(|| Error::new("cannot find compute-sanitizer", HELP))?;
        let ask = |option| {
            let output = Command::new(&path).arg(option).stdin(Stdio::null()).output();
            let output = output.map_err(|error| {
                Error::new(format!("cannot run {}: {error}", path.display()), HELP)
            })?;
            Ok::<_, Error>(String::from_utf8_lossy_owned(output.stdout))
        };
        let version = Text::new(
            ask("--version")?
                .split_once("Version ")
                .and_then(|(_, rest)| rest.split_whitespace().next())
                .unwrap_or("unknown"),
        );
        Ok(Self { help: ask("--help")?, path, version })
    }

    pub fn check(&self, user: &UserOptions<'_>) -> Result<(), Error> {
        match user.words().find(|word| word.starts_with("--") && !self.supports(word)) {
            Some(option) => Err(Error::new(
                format!("compute-sanitizer {} has no option {option}", self.version),
                "check its --help, or name a newer one with --sanitizer",
            )),
            None => Ok(()),
        }
    }

    fn supports(&self, option: &str) -> bool {
        self.help.split_whitespace().any(|word| word == option)
    }

    fn release(&self) -> Vec<u32> {
        self.version.split('.').map_while(|number| number.parse().ok()).collect()
    }

    fn leaks_python_frames(&self) -> bool {
        let release = self.release();
        !release.is_empty() && release[..] < FREES_PYTHON_FRAMES[..]
    }

    pub fn checks_described_blocks(&self, tool: Tool, user: &UserOptions<'_>) -> bool {
        tool == Tool::Memcheck
            && self.release()[..] >= CHECKS_DESCRIBED_BLOCKS[..]
            && !FOR_WHOLE_ALLOCATIONS.iter().any(|option| user.has(option))
    }

    /// The program and its arguments come next.
    pub fn command(
        &self,
        tool: Tool,
        log: &Path,
        user: &UserOptions<'_>,
        wanted: &[(&str, &str)],
        recorder: Option<&Recorder>,
    ) -> Command {
        let mut command = Command::new(&self.path);
        command.args([
            "--tool",
            &tool.of_sanitizer().to_string(),
            "--log-file",
            &log.display().to_string().replace('%', "%%"),
        ]);
        let defaults = DEFAULTS
            .iter()
            .chain(wanted)
            .chain(MEMCHECK_DEFAULTS.iter().filter(|_| tool == Tool::Memcheck));
        for (option, value) in
            defaults.filter(|(option, _)| self.supports(option) && !user.has(option))
        {
            command.args([option, value]);
        }
        match recorder {
            Some(recorder)
                if self.supports("--preload-library") && !user.has("--preload-library") =>
            {
                _ = command.arg("--preload-library").arg(recorder.library())
            }
            Some(recorder) => recorder.preload(&mut command),
            None => {}
        }
        if self.leaks_python_frames() {
            command.env(FRAME_LEAK_VARIABLE, "1");
        }
        command.args(user.0);
        command
    }
}

fn from_python_package() -> Option<PathBuf> {
    const SCRIPT: &str = "import nvidia; print(*nvidia.__path__, sep='\\n')";
    // Run from `/`, so that no `nvidia` in the current directory is imported.
    let output = Command::new("python3")
        .args(["-c", SCRIPT])
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let packages = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|root| std::fs::read_dir(root).ok())
        .flatten()
        .flatten()
        .collect_vec();
    packages
        .iter()
        .flat_map(|package| [NAME, "bin"].map(|folder| package.path().join(folder).join(NAME)))
        .filter(|path| path.is_file())
        .max_by_key(|path| cuda_release(path))
}

/// From CUDA 13 on, wheels unpack into `nvidia/cu13`. Earlier ones have a folder each.
fn cuda_release(sanitizer: &Path) -> Option<u32> {
    sanitizer.iter().nth_back(2)?.to_str()?.strip_prefix("cu")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_wheel_ranks_higher() {
        let [old, new] = ["cuda_sanitizer_api", "cu13"]
            .map(|package| cuda_release(&Path::new("nvidia").join(package).join("bin").join(NAME)));
        assert!(old < new);
    }
}
