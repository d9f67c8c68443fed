use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const NO_RACES: &str =
    "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(path: &str) -> String {
    repository("fixtures").join(path).display().to_string()
}

pub fn log(name: &str) -> String {
    fs::read_to_string(fixture(&format!("logs/{name}"))).unwrap()
}

/// The text and XML logs under `fixtures/logs/{folder}`, by the name that [`log`] takes.
pub fn logs(folder: &str) -> Vec<String> {
    let root = fixture("logs");
    let files = walkdir::WalkDir::new(Path::new(&root).join(folder))
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let names = files
        .map(|file| file.path().strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/"));
    names.filter(|name| name.ends_with(".log") || name.ends_with(".xml")).collect()
}

/// A report of one out-of-bounds write, in a finished run.
pub fn overrun(function: &str, file: &str, line: u32) -> String {
    format!(
        "========= COMPUTE-SANITIZER\n\
         ========= Invalid __global__ write of size 4 bytes\n\
         =========     at {function}+0x10 in {file}:{line}\n\
         =========     by thread (10,0,0) in block (0,0,0)\n\
         =========     Access to 0x7f0000000028 is out of bounds\n\
         =========     and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 40 bytes\n\
         ========= \n\
         ========= ERROR SUMMARY: 1 error\n"
    )
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn assert_error(&self, words: &[&str]) {
        assert_eq!(self.status, 2, "{}{}", self.stdout, self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in: {}", self.stderr);
        }
    }
}

/// An empty directory to run in, so that no source or configuration is found by accident.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    #[cfg(unix)]
    pub fn make_executable(&self, name: &str) {
        use std::os::unix::fs::PermissionsExt;
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sanalyze"));
        command.args(arguments).current_dir(self.0.path()).env_clear().env("COLUMNS", "100");
        command.envs(std::env::vars_os().filter(|(name, _)| name == "SYSTEMROOT"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        finish(&mut self.command(arguments), input)
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Value {
        self.run(&[arguments, &["--format", "json"]].concat(), input).json()
    }
}

pub fn finish(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        // A command that takes paths does not read its input.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

#[track_caller]
pub fn analyze(input: impl AsRef<[u8]>) -> Value {
    Sandbox::new().json(&[], input)
}

pub fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

/// One field of each finding.
pub fn each<'a>(report: &'a Value, field: &str) -> Vec<&'a str> {
    findings(report).iter().map(|finding| finding[field].as_str().unwrap()).collect()
}

/// A report without the names of where things were seen.
pub fn substance(report: &Value) -> Value {
    let mut report = report.clone();
    for finding in report["findings"].as_array_mut().unwrap() {
        finding.as_object_mut().unwrap().retain(|key, _| key != "seen_in" && key != "observed");
    }
    for problem in report["problems"].as_array_mut().unwrap() {
        *problem = problem["kind"].take();
    }
    report["notes"].take();
    report
}
