//! GoogleTest.

use std::env;
use std::ffi::OsString;

use super::framework::Framework;

/// Part of a symbol that each program with such tests defines or imports.
pub const SIGN: &str = "MakeAndRegisterTestInfo";
pub const SIGN_IF_STRIPPED: &str = "Global test environment set-up";

struct GoogleTest(Vec<OsString>);

pub fn recognize(command: &[OsString], signs: &[&str]) -> Option<Box<dyn Framework>> {
    // A shard lists the tests of all shards.
    let is_shard = env::var_os("GTEST_TOTAL_SHARDS").is_some();
    let is_gtest = signs.contains(&SIGN) || signs.contains(&SIGN_IF_STRIPPED);
    (is_gtest && !is_shard).then(|| Box::new(GoogleTest(command.to_vec())) as _)
}

impl Framework for GoogleTest {
    fn list(&self) -> Vec<OsString> {
        [self.unselected(), vec!["--gtest_list_tests".into()]].concat()
    }

    fn parse_list(&self, output: &str) -> Vec<String> {
        let (mut suite, mut tests) = (None, Vec::new());
        for line in output.lines() {
            // A comment gives the parameter.
            let name = line.split_once("  # ").map_or(line, |(name, _)| name);
            match name.strip_prefix("  ") {
                Some(test) => tests.extend(suite.map(|suite| format!("{suite}{test}"))),
                None => {
                    suite = Some(name).filter(|name| name.ends_with('.') && !name.contains(' '))
                }
            }
        }
        tests
    }

    /// Of two values for a flag, the later counts.
    fn unselected(&self) -> Vec<OsString> {
        [&self.0[..], &["--gtest_output=".into()]].concat()
    }

    fn program(&self) -> Vec<String> {
        vec![self.0[0].to_string_lossy().into_owned()]
    }

    fn select(&self, tests: &[String]) -> Vec<String> {
        vec![format!("--gtest_filter={}", tests.join(":"))]
    }

    /// Bazel sets it for itself.
    fn marker_variable(&self) -> Option<&'static str> {
        Some("TEST_PREMATURE_EXIT_FILE").filter(|variable| env::var_os(variable).is_none())
    }
}
