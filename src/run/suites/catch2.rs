//! Catch2, in versions 2 and 3.

use std::ffi::OsString;

use itertools::Itertools;

use super::arguments::{escape, take_options};
use super::framework::Framework;

/// Part of a symbol, and words of the help that a stripped program still has.
pub const SIGN: &str = "N5Catch7AutoReg";
pub const SIGN_IF_STRIPPED: &str = "list all/matching test cases";
pub const SIGN_OF_V2: &str = "--list-test-names-only";

const REPORTING: &[&str] = &["-o", "--out", "-r", "--reporter", "-v", "--verbosity"];
const SELECTING: &[&str] = &["-f", "--input-file", "--shard-count", "--shard-index"];
/// The options that take no value.
const FLAGS: &[&str] = &[
    "-s",
    "--success",
    "-b",
    "--break",
    "-e",
    "--nothrow",
    "-i",
    "--invisibles",
    "-a",
    "--abort",
    "-#",
    "--filenames-as-tags",
    "--skip-benchmarks",
    "--benchmark-no-analysis",
    "--allow-running-no-tests",
];

struct Catch2 {
    /// Without the options for reports.
    command: Vec<OsString>,
    is_v2: bool,
}

pub fn recognize(command: &[OsString], signs: &[&str]) -> Option<Box<dyn Framework>> {
    let (_, command) = take_options(command, REPORTING);
    let is_catch2 = signs.contains(&SIGN) || signs.contains(&SIGN_IF_STRIPPED);
    is_catch2.then(|| Box::new(Catch2 { command, is_v2: signs.contains(&SIGN_OF_V2) }) as _)
}

impl Framework for Catch2 {
    fn list(&self) -> Vec<OsString> {
        let options: &[&str] =
            if self.is_v2 { &[SIGN_OF_V2] } else { &["--list-tests", "--verbosity", "quiet"] };
        self.command.iter().cloned().chain(options.iter().map(OsString::from)).collect()
    }

    fn parse_list(&self, output: &str) -> Vec<String> {
        // A name that starts with `#` is quoted.
        let unquoted = |line: &str| Some(format!("#{}", line.strip_circumfix("\"#", '"')?));
        let names = output.lines().filter(|line| !line.is_empty());
        names.map(|line| unquoted(line).unwrap_or_else(|| line.to_owned())).collect()
    }

    /// Each argument that is neither an option nor its value picks tests.
    fn unselected(&self) -> Vec<OsString> {
        let (_, command) = take_options(&self.command, SELECTING);
        let mut kept = vec![command[0].clone()];
        for (before, word) in command.iter().tuple_windows() {
            let before = before.to_string_lossy();
            let is_value =
                before.starts_with('-') && !before.contains('=') && !FLAGS.contains(&&*before);
            if is_value || word.to_string_lossy().starts_with('-') {
                kept.push(word.clone());
            }
        }
        kept
    }

    fn program(&self) -> Vec<String> {
        vec![self.command[0].to_string_lossy().into_owned()]
    }

    fn select(&self, tests: &[String]) -> Vec<String> {
        let names = tests.iter().map(|test| escape(test, r#"\,[]*~""#)).join(",");
        // It must not pass for an option.
        vec![if names.starts_with('-') { format!("\\{names}") } else { names }]
    }
}
