//! The code that `run` adds to each Python process.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::{env, fs, io, iter};

use crate::recorder::protocol::PYTHON_START_VARIABLE;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = files![
    "late_start.py",
    "sitecustomize.py",
    "_sanalyze/__init__.py",
    "_sanalyze/frameworks.py",
    "_sanalyze/imports.py",
    "_sanalyze/journal.py",
    "_sanalyze/pools.py",
    "_sanalyze/pytest_plugin.py",
    "_sanalyze/triton_signatures.py",
];

/// Returns the variables under which Python loads it.
pub fn unpack(folder: &Path) -> io::Result<[(&'static str, OsString); 2]> {
    fs::create_dir_all(folder.join("_sanalyze"))?;
    for (name, text) in FILES {
        fs::write(folder.join(name), text)?;
    }
    let others = env::var_os("PYTHONPATH").filter(|others| !others.is_empty());
    let folders = iter::once(folder.to_owned()).chain(others.iter().flat_map(env::split_paths));
    let path = env::join_paths(folders).map_err(io::Error::other)?;
    Ok([("PYTHONPATH", path), (PYTHON_START_VARIABLE, folder.join("late_start.py").into())])
}

/// Whether a command line names Python, a Python file, or a script such as `pytest`.
pub fn is_started_by(command: &[OsString]) -> bool {
    command.iter().map(Path::new).any(|word| {
        word.extension().is_some_and(|extension| extension == "py")
            || which::which(word)
                .is_ok_and(|path| is_interpreter(word) || is_script(&path).unwrap_or(false))
    })
}

pub fn is_interpreter(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"))
}

fn is_script(path: &Path) -> io::Result<bool> {
    const LONGEST_FIRST_LINE: u64 = 256;
    let mut line = String::new();
    BufReader::new(File::open(path)?.take(LONGEST_FIRST_LINE)).read_line(&mut line)?;
    Ok(line.starts_with("#!") && line.contains("python"))
}
