//! Test suites under `run`: the stand-ins in `fixtures/stand-ins/suites`, and saved runs.

use serde_json::{Value, json};

use crate::support::*;

/// `command` starts with the name of a stand-in.
fn run(sandbox: &Sandbox, options: &[&str], command: &[&str], tests: &[&str]) -> Outcome {
    let path = format!(
        "{}:{}:{}",
        fixture("stand-ins/suites"),
        fixture("stand-ins"),
        std::env::var("PATH").unwrap()
    );
    let mut run = sandbox.command(&[&["run"], options, &["--"], command].concat());
    run.env("PATH", path)
        .env("TESTS", tests.join("\n"))
        .env("STAND_IN_ARGUMENTS", sandbox.path("arguments"));
    finish(&mut run, "")
}

fn report(command: &[&str], tests: &[&str]) -> Value {
    run(&Sandbox::new(), &["--format=json"], command, tests).json()
}

fn each(report: &Value, pointer: &str) -> Value {
    findings(report).iter().map(|finding| finding.pointer(pointer).cloned()).collect()
}

fn problems(report: &Value) -> Value {
    let problems = report["problems"].as_array().unwrap();
    problems.iter().map(|problem| json!([problem["kind"], problem["detail"]])).collect()
}

#[test]
fn tests_after_an_assertion_are_checked_and_each_keeps_its_own() {
    let tests = ["A.AssertOne", "B.AssertOne", "A.AssertTwo", "A.Fine", "Sizes/Ops.Overrun/1"];
    for runner in ["gtest", "ctest", "pytest"] {
        let report = report(&[runner], &tests);
        assert_eq!(
            each(&report, "/seen_in/tests"),
            json!([tests[..2], [tests[2]], [tests[4]]]),
            "{runner}"
        );
        assert_eq!(each(&report, "/reports"), json!([2, 1, 1]), "{runner}");
        let summaries = each(&report, "/summary");
        assert!(
            summaries[0].to_string().contains("holds_AssertOne")
                && summaries[1].to_string().contains("holds_AssertTwo"),
            "{summaries}"
        );
    }
}

#[test]
fn the_command_for_one_test_is_quoted_and_has_no_other_argument() {
    for (command, test, expected) in [
        (
            &["gtest", "--token=secret"][..],
            "S/Ops.Overrun/1",
            "gtest '--gtest_filter=S/Ops.Overrun/1'",
        ),
        (&["catch2", "[all]"], "Invalid overrun, $(x)", r#"catch2 "Invalid overrun\\, "'$(x)'"#),
        (
            &["ctest", "--test-dir", "out", "-L", "secret"],
            "overrun.3",
            r#"ctest --test-dir out -R '^overrun'"\\."'3$'"#,
        ),
        (&["pytest", "--token=secret"], "t.py::overrun[a;b]", "pytest 't.py::overrun[a;b]'"),
    ] {
        let sandbox = Sandbox::new();
        let report =
            run(&sandbox, &["--format=json", "--save=saved"], command, &["A.Fine", test]).json();
        assert_eq!(each(&report, "/seen_in/tests"), json!([[test]]));
        let rerun = report["findings"][0]["seen_in"]["rerun"].as_str().unwrap();
        assert_eq!(shlex::split(rerun), shlex::split(&format!("sanalyze run -- {expected}")));
        assert_eq!(report, sandbox.json(&["saved"], ""));
        assert!(!sandbox.read("saved/memcheck.tests").contains("secret"));
    }
}

#[test]
fn a_clean_suite_runs_once_and_keeps_its_context() {
    let sandbox = Sandbox::new();
    assert_eq!(run(&sandbox, &[], &["gtest"], &["A.One", "A.Two"]).status, 0);
    assert_eq!(sandbox.read("arguments").matches("--destroy-on-device-error kernel").count(), 1);
}

#[test]
fn a_bug_that_needs_an_earlier_test_is_kept() {
    let report = report(&["gtest"], &["A.Prepares", "A.NeedsPrepared"]);
    assert_eq!(each(&report, "/seen_in/tests"), json!([[]]));
}

#[test]
fn a_test_that_fails_only_alone_fails_nothing() {
    for runner in ["gtest", "ctest"] {
        let report = report(&[runner], &["A.Prepares", "A.Tolerated", "A.UsesPrepared"]);
        assert_eq!(each(&report, "/seen_in/tests"), json!([["A.Tolerated"]]), "{runner}");
        assert_eq!(problems(&report), json!([]), "{runner}");
    }
}

#[test]
fn a_fault_that_shows_only_alone_is_kept() {
    let report = report(&["gtest"], &["A.Prepares", "A.Tolerated", "A.FaultsAlone"]);
    assert_eq!(each(&report, "/seen_in/tests"), json!([["A.Tolerated"], ["A.FaultsAlone"]]));
}

#[test]
fn tests_after_one_that_exits_with_zero_are_checked() {
    let report = report(&["gtest"], &["A.Exits", "A.Tolerated"]);
    assert_eq!(each(&report, "/seen_in/tests"), json!([["A.Tolerated"]]));
    assert_eq!(problems(&report), json!([["test-failed", "A.Exits"]]));
}

#[test]
fn only_a_failure_that_no_finding_explains_is_shown() {
    for runner in ["gtest", "pytest"] {
        let shown = run(&Sandbox::new(), &[], &[runner], &["A.Overrun", "A.Wrong"]).stdout;
        assert_eq!(shown.matches("incomplete:").count(), 1, "{shown}");
        assert!(shown.contains("(A.Wrong)"), "{shown}");
        assert_eq!(run(&Sandbox::new(), &["--fail-on=never"], &[runner], &["A.Overrun"]).status, 3);
    }
}

#[test]
fn a_test_that_did_not_run_is_named() {
    let report = report(&["pytest", "-x"], &["A.Wrong", "A.Fine"]);
    assert_eq!(report["verdict"], "inconclusive");
    assert_eq!(problems(&report), json!([["test-failed", "A.Wrong"], ["test-not-run", "A.Fine"]]));
}

#[test]
fn a_script_cannot_lose_a_failed_test() {
    for (script, expected) in [
        ("pytest | cat", json!([["test-failed", "A.Wrong"]])),
        ("pytest; exit 5", json!([["program-failed", "status 5"]])),
    ] {
        let report = report(&["sh", "-c", script], &["A.Wrong", "A.Fine"]);
        assert_eq!(problems(&report), expected, "{script}");
    }
}

#[test]
fn real_runs_name_their_tests() {
    let report = Sandbox::new().json(&[&fixture("runs/gtest")], "");
    assert_eq!(
        each(&report, "/seen_in/tests"),
        json!([
            ["Checks.Positive"],
            ["Checks.Even"],
            ["Sizes/Ops.Fill/1", "Sizes/Ops.Fill/2"],
            ["Sizes/Ops.Shift/1"],
            ["Api.Device"]
        ])
    );
}

#[test]
fn assertions_with_one_stack_are_two_findings() {
    let sandbox = Sandbox::new();
    let report = sandbox.json(&[&fixture("runs/pytest_assertions")], "");
    assert_eq!(
        each(&report, "/summary"),
        json!(["Device assertion `v > 0` failed", "Device assertion `v % 2 == 0` failed"])
    );
    assert_eq!(each(&sandbox.json(&[], report.to_string()), "/seen_in"), each(&report, "/seen_in"));
}
