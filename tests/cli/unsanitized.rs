//! `run --tool none`, against the stand-ins and real dumps.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::run::command;
use crate::support::{Outcome, Sandbox, each, finish, fixture};

fn run(sandbox: &Sandbox, dump: &str, arguments: &[&str]) -> Outcome {
    let mut plain = Vec::new();
    std::io::Read::read_to_end(
        &mut lzma_rust2::XzReader::new(
            fs::File::open(fixture(&format!("dumps/{dump}.xz"))).unwrap(),
            true,
        ),
        &mut plain,
    )
    .unwrap();
    sandbox.write("dump", plain).write("tmp/.keep", "");
    let mut command: Command = command(
        sandbox,
        &[&["run", "--tool=none", "--format=json", "--sanitizer=nowhere"], arguments].concat(),
    );
    finish(
        command.env("STAND_IN_DUMP", sandbox.path("dump")).env("TMPDIR", sandbox.path("tmp")),
        "",
    )
}

#[test]
fn a_pass_needs_no_sanitizer_and_says_that_memory_was_not_checked() {
    let outcome = run(&Sandbox::new(), "device_trap", &["launches", "clean"]);
    assert_eq!(outcome.status, 0, "{}", outcome.stdout);
    assert!(outcome.json()["notes"].to_string().contains("Memory was not checked"));
}

#[test]
fn a_fault_just_before_the_exit_is_caught_and_its_dump_is_kept_only_if_saved() {
    let sandbox = Sandbox::new();
    let result = run(&sandbox, "device_trap", &["launches", "ignored"]).json();
    assert_eq!(each(&result, "cause"), ["device-trap"]);
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 1);
    let result = run(&sandbox, "device_trap", &["--save=saved", "launches", "ignored"]).json();
    assert_eq!(result, sandbox.json(&["saved"], ""));
    assert_eq!(
        sandbox.path("saved/none-0.core").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_timeout_takes_a_dump_before_it_kills() {
    let script = r#"pipe=${CUDA_COREDUMP_PIPE%??}$$; mkfifo $pipe; head -c 1 $pipe; cp dump ${CUDA_COREDUMP_FILE%??}$$; sleep 100"#;
    let result = run(&Sandbox::new(), "spin", &["--timeout=1", "sh", "-c", script]).json();
    assert_eq!(
        (each(&result, "cause"), &result["problems"][0]["kind"]),
        (vec!["kernel-hang"], &json!("timed-out"))
    );
}

#[test]
fn a_fault_that_fails_no_call_is_caught() {
    let arguments = ["env", "STAND_IN_LATE_FAULT=1", "launches", "ignored"];
    let result = run(&Sandbox::new(), "device_trap", &arguments).json();
    assert_eq!(each(&result, "cause"), ["device-trap"]);
}

#[test]
fn a_dump_that_was_begun_and_never_written_fails_the_run() {
    let script = "echo 'Starting GPU coredump generation, set the CUDA_COREDUMP_SHOW_PROGRESS' >&2";
    let result = run(&Sandbox::new(), "device_trap", &["sh", "-c", script]).json();
    assert_eq!(each(&result, "cause"), ["kernel-fault"]);
    assert!(result["findings"][0]["notes"].to_string().contains("`sanalyze run -- PROGRAM`"));
}

#[test]
fn without_a_dump_the_error_keeps_its_own_meaning() {
    let arguments = ["env", "STAND_IN_ERROR=718", "STAND_IN_DUMP=nowhere", "launches", "ignored"];
    let result = run(&Sandbox::new(), "device_trap", &arguments).json();
    assert_eq!(each(&result, "summary"), ["A kernel jumped to an invalid address"]);
}

#[test]
fn an_assertion_gets_what_all_launches_of_its_kernel_share() {
    for (scenario, has_site, size) in [
        ("assert", true, json!("10")),
        ("assert-sizes", true, json!(null)),
        ("assert-elsewhere", false, json!(null)),
    ] {
        let sandbox = Sandbox::new();
        let result = run(&sandbox, "cut-off", &["--save=saved", "launches", scenario]).json();
        let finding = &result["findings"][0];
        assert_eq!(each(&result, "cause"), ["device-assert"]);
        assert_eq!(finding["launch_site"].is_object(), has_site, "{scenario}");
        assert_eq!(finding["launch"]["arguments"][1]["value"], size, "{scenario}");
        assert!(!result["problems"].to_string().contains("dump"), "{scenario}");
        assert_eq!(result, sandbox.json(&["saved"], ""));
    }
}
