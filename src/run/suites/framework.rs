//! A test runner that can list its tests, and run a part of them.

use std::ffi::{OsStr, OsString};
use std::fs::File;

use aho_corasick::AhoCorasick;

pub trait Framework {
    /// The command that prints the tests which the user's command runs.
    fn list(&self) -> Vec<OsString>;

    fn parse_list(&self, output: &str) -> Vec<String>;

    /// The user's command, without what picks tests or writes a report.
    fn unselected(&self) -> Vec<OsString>;

    /// The least that finds the tests. Other arguments may be secrets.
    fn program(&self) -> Vec<String>;

    /// The arguments that pick these tests.
    fn select(&self, tests: &[String]) -> Vec<String>;

    /// Names a file that the runner makes at its start, and removes at its proper end.
    fn marker_variable(&self) -> Option<&'static str> {
        None
    }

    /// Whether a test has a process to itself anyway.
    fn isolates(&self) -> bool {
        false
    }
}

/// Those of `signs` that the program's file has.
pub fn signs_in(program: &OsStr, signs: &[&'static str]) -> Vec<&'static str> {
    let search = || {
        let file = File::open(which::which(program).ok()?).ok()?;
        let searcher = AhoCorasick::new(signs).ok()?;
        let found = searcher.stream_find_iter(file).map_while(Result::ok);
        Some(found.map(|sign| signs[sign.pattern()]).collect())
    };
    search().unwrap_or_default()
}
