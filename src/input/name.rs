//! What a file's name says of it. This matters only where its content says nothing.

use crate::model::base_name;

const COMPRESSION: [&str; 4] = [".gz", ".zst", ".xz", ".bz2"];
const LOGS: [&str; 5] = ["log", "out", "err", "stdout", "stderr"];
const CONTAINERS: [&str; 7] = ["txt", "xml", "tar", "tgz", "txz", "tbz2", "zip"];
const DOCUMENTS: [&str; 24] = [
    "md", "rst", "html", "c", "cc", "cpp", "cu", "cuh", "h", "hpp", "py", "jl", "rs", "sh",
    "sbatch", "slurm", "cmake", "make", "ninja", "toml", "yml", "yaml", "sarif", "lock",
];
const DOCUMENT_NAMES: [&str; 6] = [".", "readme", "license", "makefile", "cmake", "requirements"];

const MERGE_WORDS: [&str; 9] =
    ["merge", "merged", "all", "total", "combined", "summary", "report", "result", "sanalyze"];
const RESULT_WORDS: [&str; 6] = ["results", "findings", "baseline", "out", "output", "sanitizer"];
const JOB_WORDS: [&str; 13] = [
    "slurm",
    "job",
    "test",
    "tests",
    "rank",
    "shard",
    "stdout",
    "stderr",
    "sanitizer",
    "memcheck",
    "racecheck",
    "initcheck",
    "synccheck",
];
/// What jobs record about the machine, and programs about their progress.
const SIDE_WORDS: [&str; 14] = [
    "smi",
    "dmon",
    "dcgm",
    "topo",
    "lscpu",
    "env",
    "environment",
    "pip",
    "conda",
    "versions",
    "nccl",
    "metrics",
    "timings",
    "wandb",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Log,
    Json,
    /// May hold a log, or anything else.
    Container,
    /// Prose, source, settings, or hidden.
    Document,
    Unknown,
}

pub fn role(name: &str) -> Role {
    let file = base_name(unpacked(name)).to_lowercase();
    let extension = file.rsplit('.').next().unwrap_or_default();
    if DOCUMENTS.contains(&extension) || DOCUMENT_NAMES.iter().any(|name| file.starts_with(name)) {
        Role::Document
    } else if extension == "json" {
        Role::Json
    } else if LOGS.contains(&extension) || file.contains(".log.") || job_number(&file).is_some() {
        Role::Log
    } else if CONTAINERS.contains(&extension) {
        Role::Container
    } else {
        Role::Unknown
    }
}

pub fn suggests_merge(name: &str) -> bool {
    has_word(name, &MERGE_WORDS)
}

/// Whether it names a result as such, and no test or shard: `report.json`, `sanitizer-results.json`.
pub fn is_generic(name: &str) -> bool {
    let title = title(name).to_lowercase();
    let is_generic = |word| MERGE_WORDS.contains(&word) || RESULT_WORDS.contains(&word);
    title.split(['-', '_', '.']).all(is_generic)
}

/// CTest renames this file when it ends.
pub fn is_unfinished_ctest_log(name: &str) -> bool {
    let file = base_name(name);
    file.starts_with("LastTest") && file.contains(".log.tmp")
}

pub fn suggests_job(name: &str) -> bool {
    has_word(name, &JOB_WORDS) || job_number(unpacked(name)).is_some()
}

pub fn suggests_side_log(name: &str) -> bool {
    has_word(name, &SIDE_WORDS)
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let file = base_name(name).to_lowercase();
    file.split(|c: char| !c.is_ascii_alphabetic()).any(|word| words.contains(&word))
}

/// Equal for the files of one run: `a.log`, `a.err.gz` and `a.xml`.
pub fn stem(name: &str) -> String {
    let name = unpacked(name);
    let (start, extension) = name.rsplit_once(['.', '/', '\\']).unwrap_or(("", name));
    match job_number(name) {
        Some(number) => format!("{start}.{number}"),
        None if LOGS.contains(&extension) || ["txt", "xml", "json"].contains(&extension) => {
            start.to_owned()
        }
        None => name.to_owned(),
    }
}

/// The stem without its folder.
pub fn title(name: &str) -> String {
    base_name(&stem(name)).to_owned()
}

/// Equal for names that differ only in their numbers, as those of one job's shards do.
pub fn series(name: &str) -> String {
    unpacked(name).replace(|c: char| c.is_ascii_digit(), "")
}

/// With its last separator.
pub fn folder(name: &str) -> &str {
    &name[..name.len() - base_name(name).len()]
}

fn unpacked(name: &str) -> &str {
    COMPRESSION.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// PBS and Grid Engine write `job.o123` and `job.e123`.
fn job_number(name: &str) -> Option<u64> {
    name.rsplit_once('.')?.1.strip_prefix(['o', 'e'])?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_role_and_a_stem() {
        for (name, expected_role, expected_stem) in [
            ("logs/a.log", Role::Log, "logs/a"),
            ("logs/a.err.xz", Role::Log, "logs/a"),
            ("logs/a.log.2", Role::Log, "logs/a.log.2"),
            ("logs/job.e12", Role::Log, "logs/job.12"),
            ("logs/3/stderr", Role::Log, "logs/3"),
            ("logs/a.xml", Role::Container, "logs/a"),
            ("logs/1.json", Role::Json, "logs/1"),
            ("logs/README.txt", Role::Document, "logs/README"),
            ("logs/.gitkeep", Role::Document, "logs/.gitkeep"),
            ("logs/DONE", Role::Unknown, "logs/DONE"),
        ] {
            assert_eq!((role(name), &*stem(name)), (expected_role, expected_stem), "{name}");
        }
    }
}
