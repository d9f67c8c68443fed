//! CTest.

use std::ffi::OsString;

use itertools::Itertools;
use serde::Deserialize;

use super::arguments::{escape, is_named, take_options};
use super::framework::Framework;

const LOCATING: &[&str] = &["--test-dir", "--preset", "-C", "--build-config"];
const REPORTING: &[&str] = &["--output-junit", "-O", "--output-log"];
const SELECTING: &[&str] = &["-R", "--tests-regex", "-I", "--tests-information"];
const SELECTING_FLAGS: &[&str] = &["--rerun-failed", "-U", "--union", "-F"];
/// With these it builds or submits too, which must not happen twice.
const OTHER_MODES: &[&str] = &[
    "-D",
    "--dashboard",
    "-M",
    "--test-model",
    "-T",
    "--test-action",
    "-S",
    "--script",
    "-SP",
    "--script-new-process",
    "--build-and-test",
];

/// Without the options for reports.
struct CTest(Vec<OsString>);

#[derive(Deserialize)]
struct List {
    tests: Vec<Test>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
}

pub fn recognize(command: &[OsString]) -> Option<Box<dyn Framework>> {
    let only_tests = take_options(command, OTHER_MODES).0.is_empty();
    (is_named(&command[0], "ctest") && only_tests)
        .then(|| Box::new(CTest(take_options(command, REPORTING).1)) as _)
}

impl Framework for CTest {
    fn list(&self) -> Vec<OsString> {
        [&self.0[..], &["--show-only=json-v1".into()]].concat()
    }

    fn parse_list(&self, output: &str) -> Vec<String> {
        let json = &output[output.find('{').unwrap_or_default()..];
        let tests = serde_json::from_str(json).map_or_default(|list: List| list.tests);
        tests.into_iter().map(|test| test.name).unique().collect()
    }

    fn unselected(&self) -> Vec<OsString> {
        let (_, mut command) = take_options(&self.0, SELECTING);
        command.retain(|word| !SELECTING_FLAGS.iter().any(|flag| word == flag));
        command
    }

    fn program(&self) -> Vec<String> {
        [vec!["ctest".to_owned()], take_options(&self.0, LOCATING).0].concat()
    }

    fn select(&self, tests: &[String]) -> Vec<String> {
        let exactly = |test: &String| format!("^{}$", escape(test, r"\^$.[]|()?*+"));
        vec!["-R".to_owned(), tests.iter().map(exactly).join("|")]
    }

    fn isolates(&self) -> bool {
        true
    }
}
