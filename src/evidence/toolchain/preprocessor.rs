//! Follows a unit and the project's headers up to the first CCCL header, after which a gate is too
//! late, to learn which macros are defined there.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::condition::{self, Macros};
use super::flags::Flags;
use super::installed::read_small;
use crate::model::Version;

const MOST_FILES: usize = 500;
const CCCL_HEADERS: [&str; 5] = ["cuda/", "cub/", "thrust/", "cuco/", "cooperative_groups"];

/// Adds the macros of `unit` to those of `flags`.
pub fn read_macros(unit: &Path, nvcc: Option<Version>, flags: &mut Flags) {
    let Flags { includes, forced_includes, macros, doubted_macros, .. } = flags;
    let includes = &includes.plain;
    let number = |of: fn(Version) -> u32| nvcc.map(|version| of(version).into());
    // The hazards are in device code, so this is the device's pass.
    let predefined = [
        ("__cplusplus", None),
        ("__CUDA_ARCH__", None),
        ("__CUDACC__", Some(1)),
        ("__NVCC__", Some(1)),
        ("__CUDACC_VER_MAJOR__", number(|version| version.0)),
        ("__CUDACC_VER_MINOR__", number(|version| version.1)),
        (
            "CUDART_VERSION",
            number(|version| {
                version.0.saturating_mul(1000).saturating_add(version.1.saturating_mul(10))
            }),
        ),
        (if cfg!(windows) { "_WIN32" } else { "__linux__" }, Some(1)),
    ];
    macros.extend(predefined.map(|(name, value)| (name.to_owned(), value)));
    let mut preprocessor =
        Preprocessor { includes, macros, doubted: doubted_macros, visited: HashSet::default() };
    let mut files = forced_includes.iter().map(PathBuf::as_path).chain([unit]);
    let _ = files.try_for_each(|file| preprocessor.read(file, Reached::Yes));
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reached {
    No,
    Maybe,
    Yes,
}

impl Reached {
    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

/// One `#if` that is open.
struct Conditional {
    this_branch: Reached,
    later_branches: Reached,
}

struct Preprocessor<'a> {
    includes: &'a [PathBuf],
    macros: &'a mut Macros,
    doubted: &'a mut HashSet<String>,
    visited: HashSet<PathBuf>,
}

impl Preprocessor<'_> {
    fn read(&mut self, path: &Path, file_reached: Reached) -> ControlFlow<()> {
        let text = path
            .canonicalize()
            .ok()
            .filter(|path| self.visited.len() < MOST_FILES && self.visited.insert(path.clone()))
            .and_then(|path| read_small(&path));
        let mut open = Vec::<Conditional>::new();
        for (directive, rest) in
            logical_lines(&text.unwrap_or_default()).lines().filter_map(directive)
        {
            let reached = open.last().map_or(file_reached, |innermost| innermost.this_branch);
            let mut words = rest.split_whitespace();
            let name = words.next().unwrap_or_default();
            match directive {
                "if" | "ifdef" | "ifndef" => open.push(self.branch(directive, rest, reached)),
                "elif" | "else" => {
                    let earlier = open.pop();
                    open.extend(earlier.map(|it| self.branch(directive, rest, it.later_branches)));
                }
                "endif" => drop(open.pop()),
                "define" => {
                    let value = words.next().filter(|_| words.next().is_none());
                    self.set(name, Some(value.and_then(condition::number)), reached);
                }
                "undef" => self.set(name, None, reached),
                "include" if reached != Reached::No => self.include(rest, path, reached)?,
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    /// No `definition` undefines the macro.
    fn set(&mut self, name: &str, definition: Option<Option<i64>>, reached: Reached) {
        match reached {
            Reached::No => {}
            Reached::Maybe => {
                if self.macros.get(name).copied() != definition {
                    self.macros.remove(name);
                    self.doubted.insert(name.into());
                }
            }
            Reached::Yes => {
                self.doubted.remove(name);
                match definition {
                    Some(value) => self.macros.insert(name.into(), value),
                    None => self.macros.remove(name),
                };
            }
        }
    }

    fn branch(&self, directive: &str, condition: &str, reached: Reached) -> Conditional {
        let mut words = condition.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_true = match directive {
            "else" => Some(true),
            _ if words.any(|word| self.doubted.contains(word)) => None,
            "ifdef" => Some(self.macros.contains_key(condition)),
            "ifndef" => Some(!self.macros.contains_key(condition)),
            _ => condition::evaluate(condition, self.macros),
        };
        let taken = match is_true {
            Some(true) => Reached::Yes,
            Some(false) => Reached::No,
            None => Reached::Maybe,
        };
        Conditional { this_branch: reached.min(taken), later_branches: reached.min(taken.not()) }
    }

    fn include(&mut self, quoted: &str, from: &Path, reached: Reached) -> ControlFlow<()> {
        let header = quoted.split(['<', '>', '"']).nth(1).unwrap_or_default();
        if CCCL_HEADERS.iter().any(|start| header.starts_with(start)) {
            return ControlFlow::Break(());
        }
        let directories =
            from.parent().into_iter().chain(self.includes.iter().map(PathBuf::as_path));
        match directories.map(|directory| directory.join(header)).find(|path| path.is_file()) {
            Some(found) => self.read(&found, reached),
            None => ControlFlow::Continue(()),
        }
    }
}

/// The text with continued lines joined, and without comments.
fn logical_lines(text: &str) -> String {
    let joined = text.replace("\\\r\n", "").replace("\\\n", "");
    let (mut rest, mut code) = (joined.as_str(), String::new());
    while let Some(start) = rest.find(['/', '"']) {
        code += &rest[..start];
        rest = &rest[start..];
        let after = |end: Option<usize>, width: usize| end.map_or(rest.len(), |end| end + width);
        let (length, is_comment) = match rest.as_bytes() {
            [b'/', b'/', ..] => (after(rest.find('\n'), 0), true),
            [b'/', b'*', ..] => (after(rest[2..].find("*/"), 4), true),
            [b'"', ..] => (after(rest[1..].find(['"', '\n']), 2), false),
            _ => (1, false),
        };
        code += if is_comment { " " } else { &rest[..length] };
        rest = &rest[length..];
    }
    code + rest
}

/// The name of the directive on this line, and what follows it.
fn directive(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start().strip_prefix('#')?.trim_start();
    let (name, rest) = line.split_at(line.find(|c: char| !c.is_alphabetic()).unwrap_or(line.len()));
    Some((name, rest.trim()))
}
