//! The runner and the recorder, against the stand-ins in `fixtures/stand-ins`.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    let compile = |source: &str, options: &[&str]| {
        assert!(
            Command::new("cc")
                .current_dir(&directory)
                .arg(fixture(source))
                .args(options)
                .status()
                .unwrap()
                .success()
        );
    };
    compile(
        "stand-ins/driver.c",
        &["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"],
    );
    compile("stand-ins/program.c", &["-g", "libcuda.so.1", "-ldl", "-pthread", "-o", "program"]);
    compile("stand-ins/wrappers.c", &["-g", "-O1", "libcuda.so.1", "-o", "wrappers"]);
    compile("stand-ins/launches.c", &["-g", "libcuda.so.1", "-o", "launches"]);
    directory
});

pub fn command(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = sandbox.command(arguments);
    command.env(
        "PATH",
        format!("{}:{}:{}", fixture("stand-ins"), BUILT.display(), std::env::var("PATH").unwrap()),
    );
    command.env("LD_LIBRARY_PATH", &*BUILT).env("STAND_IN_ARGUMENTS", sandbox.path("arguments"));
    command
}

pub fn run(sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
    finish(&mut command(sandbox, &[&["run", "--format=json"], arguments].concat()), "")
}

pub fn diagnosis(report: &Value) -> [&str; 3] {
    assert_eq!(findings(report).len(), 1, "{report}");
    ["/cause", "/confidence", "/memory/kind"]
        .map(|field| report["findings"][0].pointer(field).unwrap().as_str().unwrap())
}

#[test]
fn recorded_allocations_settle_the_cause() {
    for (scenario, expected) in [
        ("atomic", ["system-atomic-unsupported", "confirmed", "pinned"]),
        ("abort", ["out-of-bounds", "likely", "managed"]),
        ("freed", ["use-after-free", "confirmed", "device"]),
        ("reused", ["out-of-bounds", "likely", "unknown"]),
    ] {
        assert_eq!(
            diagnosis(&run(&Sandbox::new(), &["program", scenario]).json()),
            expected,
            "{scenario}"
        );
    }
}

#[test]
fn a_saved_run_gives_the_same_report_and_no_recorder_frames() {
    let sandbox = Sandbox::new();
    let report =
        run(&sandbox, &["--save", "saved", "--", "program", "atomic", "--token=secret"]).json();
    assert_eq!(report, sandbox.json(&["saved"], ""));
    assert_eq!(report["findings"][0]["memory"]["allocation_site"]["function"], "main");
    assert!(
        !sandbox.read("saved/memcheck.log").contains("recorder")
            && !sandbox.read("saved/sanalyze-run.json").contains("secret")
    );
    run(&sandbox, &["--save", "saved", "program", "atomic"]).assert_error(&["saved", "not empty"]);
}

#[test]
fn a_result_inside_its_saved_run_counts_once() {
    let sandbox = Sandbox::new();
    let output = "--output=json=saved/report.json";
    let report = run(&sandbox, &["--save=saved", output, "program", "atomic"]).json();
    assert_eq!(report, sandbox.json(&["saved"], ""));
}

#[test]
fn threads_and_forks_lose_no_record() {
    let sandbox = Sandbox::new();
    assert_eq!(run(&sandbox, &["--save", "saved", "program", "threads"]).status, 0);
    let journal = sandbox.read("saved/memcheck.allocations");
    assert_eq!(journal.lines().filter(|line| line.split(' ').count() == 7).count(), 5 * 5000 * 2);
}

#[test]
fn without_the_recorder_other_evidence_is_used() {
    let sandbox = Sandbox::new();
    let with = |variable| {
        finish(
            command(&sandbox, &["run", "--format=json", "sh", "-c", "program atomic; true"])
                .env(variable, ""),
            "",
        )
        .json()
    };
    assert_eq!(
        diagnosis(&with("STAND_IN_OPTIONS"))[1],
        "confirmed",
        "LD_PRELOAD stands in for the option"
    );
    let report = with("STAND_IN_PRELOAD");
    assert_eq!(diagnosis(&report), ["system-atomic-unsupported", "likely", "pinned"]);
    assert!(report["notes"].to_string().contains("did not load"));
}

#[test]
fn input_output_and_status_pass_through() {
    let sandbox = Sandbox::new();
    let outcome = finish(
        &mut command(&sandbox, &["run", "--", "sh", "-c", "cat; echo problem >&2; exit 7"]),
        "hello\n",
    );
    assert_eq!((outcome.status, &*outcome.stderr), (3, "problem\n"));
    assert!(outcome.stdout.starts_with("hello\n") && outcome.stdout.contains("status 7"));
}

#[test]
fn each_tool_gets_the_same_input_and_the_rest_is_left() {
    let sandbox = Sandbox::new();
    let input: String = (0..50_000).map(|line| format!("{line}\n")).collect();
    let check = format!("{} run --tool=memcheck,racecheck sh -c", env!("CARGO_BIN_EXE_sanalyze"));
    sandbox.write("input", &input);
    for (program, bytes) in [("cat", input.len()), ("read line; echo $line", 2), (":", 0)] {
        let job = format!("{{ {check} '({program}) >>seen'; cat >rest; }}");
        for script in [format!("{job} <input"), format!("cat input | {job}")] {
            let mut shell = Command::new("sh");
            shell.current_dir(sandbox.write("seen", "").path("")).args(["-c", &script]);
            shell.env("SANALYZE_SANITIZER", fixture("stand-ins/compute-sanitizer"));
            assert!(shell.output().unwrap().status.success());
            assert!(sandbox.read("seen") == input[..bytes].repeat(2), "{script}");
            assert!(sandbox.read("rest") == input[bytes..], "{script}");
        }
    }
}

#[test]
fn each_tool_gets_the_same_input_from_a_socket() {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(b"hello\n").and_then(|()| ours.shutdown(Shutdown::Write)).unwrap();
    let sandbox = Sandbox::new();
    let mut run = command(&sandbox, &["run", "--format=json", "--tool=memcheck,racecheck", "cat"]);
    assert_eq!(run.stdin(OwnedFd::from(theirs)).output().unwrap().stderr, b"hello\nhello\n");
}

#[test]
fn address_sanitizer_may_come_after_the_recorder() {
    let sandbox = Sandbox::new();
    let mut print = command(&sandbox, &["run", "--format=json", "printenv", "ASAN_OPTIONS"]);
    assert_eq!(finish(&mut print, "").stderr, "verify_asan_link_order=0\n");
    assert_eq!(
        finish(print.env("ASAN_OPTIONS", "protect_shadow_gap=0"), "").stderr,
        "verify_asan_link_order=0:protect_shadow_gap=0\n"
    );
}

#[test]
fn options_follow_the_version_and_the_user() {
    let sandbox = Sandbox::new();
    assert_eq!(run(&sandbox, &["--tool=all", "-X", "--print-limit 5", "true"]).json()["runs"], 4);
    let arguments = sandbox.read("arguments");
    assert_eq!(
        ["--print-limit 5 true", "--print-limit", "--padding", "--strip-paths"]
            .map(|words| arguments.matches(words).count()),
        [4, 4, 1, 0]
    );
    run(&sandbox, &["-X", "--new-option", "true"]).assert_error(&["no option --new-option"]);
    run(&sandbox, &["-X", "--log-file=x", "true"]).assert_error(&["--save"]);
    run(&sandbox, &["./missing"]).assert_error(&["./missing"]);
    run(&sandbox, &["--sanitizer", "nowhere/sanitizer", "true"])
        .assert_error(&["nowhere/sanitizer", "--sanitizer"]);
}

#[test]
fn a_freed_buffer_has_both_of_its_lines() {
    let report =
        run(&Sandbox::new(), &["--source-root", &fixture("stand-ins"), "program", "freed"]).json();
    let finding = &report["findings"][0];
    assert_eq!(finding["memory"]["allocation_site"]["source"], "cuMemAlloc_v2(&second, 40);");
    assert_eq!(finding["related"][0]["place"]["source"], "cuMemFree_v2(second);");
}

/// `FUNCTION: SOURCE` for the line that allocated the faulting buffer, and for each line above it.
fn allocating_lines(command: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new();
    let report = run(&sandbox, &[&["--save", "saved"], command].concat()).json();
    let site = &report["findings"][0]["memory"]["allocation_site"];
    let manifest: Value = serde_json::from_str(&sandbox.read("saved/sanalyze-run.json")).unwrap();
    let mut calls = manifest["sites"].as_object().unwrap().values();
    let call = calls.find(|call| call["frame"]["line"] == site["line"]).unwrap();
    let describe = |frame: &Value| {
        let source = std::fs::read_to_string(frame["file"].as_str().unwrap()).unwrap();
        let line = source.lines().nth(frame["line"].as_u64().unwrap() as usize - 1).unwrap();
        format!("{}: {}", frame["function"].as_str().unwrap(), line.trim())
    };
    std::iter::once(&call["frame"])
        .chain(call["callers"].as_array().unwrap())
        .map(describe)
        .collect()
}

#[test]
fn a_late_allocation_has_its_own_lines_past_a_wrapper() {
    assert_eq!(
        allocating_lines(&["wrappers", "late"]),
        ["allocate: cuMemAlloc_v2(&pointer, 40);", "main: faulting = allocate();"]
    );
}

#[test]
fn an_old_return_address_on_the_stack_is_not_followed() {
    assert_eq!(
        allocating_lines(&["wrappers", "alloca"])[1..],
        ["at_fixed_depth: uint64_t pointer = allocate();", "main: faulting = ways[i](bottom);"]
    );
}

#[test]
fn an_allocation_in_python_has_its_lines() {
    let lines =
        |scenario| allocating_lines(&["python3", &fixture("stand-ins/program.py"), scenario]);
    assert_eq!(
        lines("thread"),
        [
            "allocate: driver.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(40))",
            "__init__: self.address = allocate()",
            "größen: yield Buffer().address",
            "用: report_overrun(list(größen())[-1])",
        ]
    );
    assert_eq!(lines("reused-code")[1], "<module>: address = allocate()  # last");
}

#[test]
fn pools_are_switched_off_unless_the_user_chose() {
    let sandbox = Sandbox::new();
    let print = ["printenv", "PYTORCH_NO_CUDA_MEMORY_CACHING"];
    assert_eq!(run(&sandbox, &print).stderr, "1\n");
    assert_eq!(run(&sandbox, &["--keep-pools", print[0], print[1]]).stderr, "");
    assert_eq!(
        finish(
            command(&sandbox, &["run", "--format=json", print[0], print[1]]).env(print[1], "0"),
            ""
        )
        .stderr,
        "0\n"
    );
}

#[test]
fn each_rank_saves_its_own_run() {
    let sandbox = Sandbox::new();
    for rank in ["0", "1"] {
        finish(
            command(&sandbox, &["run", "--save", "saved", "program", "atomic"])
                .env("RANK", rank)
                .env("PMI_RANK", "0"),
            "",
        );
    }
    assert_eq!(
        sandbox.json(&["saved"], "")["findings"][0]["seen_in"]["inputs"],
        json!(["program (memcheck, rank 0)", "program (memcheck, rank 1)"])
    );
}

#[test]
fn each_launcher_names_the_rank() {
    for variable in ["OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "FLUX_TASK_RANK", "PALS_RANKID"]
    {
        let sandbox = Sandbox::new();
        finish(sandbox.command(&["--output=json=out.json"]).env(variable, "3"), NO_RACES);
        assert!(sandbox.path("out.rank-3.json").exists(), "{variable}");
    }
}

#[test]
fn a_directory_that_a_later_job_was_refused_is_not_clean() {
    let sandbox = Sandbox::new();
    let job = || {
        let mut rank = command(&sandbox, &["run", "--save", "saved", "true"]);
        (finish(rank.env("RANK", "0"), "").status, sandbox.run(&["saved"], "").status)
    };
    assert_eq!([job(), job()], [(0, 0), (2, 3)]);
}

#[test]
fn a_timeout_ends_the_children_and_keeps_the_findings() {
    let sandbox = Sandbox::new();
    let outcome = run(
        &sandbox,
        &[
            "--timeout=1",
            "sh",
            "-c",
            "program atomic; (setsid sleep 100 & echo $! >pid); sleep 100",
        ],
    );
    assert_eq!((outcome.status, &outcome.json()["problems"][0]["kind"]), (1, &json!("timed-out")));
    let state =
        std::fs::read_to_string(Path::new("/proc").join(sandbox.read("pid").trim()).join("stat"));
    assert!(state.is_err() || state.unwrap().contains(") Z"));
}

#[test]
fn a_signal_reaches_the_program_and_the_run_is_inconclusive() {
    let sandbox = Sandbox::new();
    let script = "trap 'touch got-it; exit 0' TERM; echo ready; while :; do sleep 1; done";
    let mut child = command(&sandbox, &["run", "--tool=all", "sh", "-c", script])
        .env("TMPDIR", sandbox.path(""))
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(lines.any(|line| line.contains("interrupted")));
    assert_eq!((child.wait().unwrap().code(), sandbox.path("got-it").exists()), (Some(3), true));
    let left = std::fs::read_dir(sandbox.path("")).unwrap().flatten();
    assert_eq!(left.filter(|entry| entry.path().is_dir()).count(), 0, "temporary directories");
}

#[test]
fn a_killed_run_has_saved_its_reports() {
    let sandbox = Sandbox::new();
    let script =
        "program atomic; until grep -rq Invalid saved; do sleep 0.1; done; echo ready; read _";
    let mut run = command(&sandbox, &["run", "--save=saved", "--timeout=60", "sh", "-c", script]);
    let mut child = run.env("TMPDIR", sandbox.path("")).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(each(&sandbox.json(&["saved"], ""), "cause"), ["system-atomic-unsupported"]);
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let sandbox = Sandbox::new();
    let mut nohup = Command::new("nohup");
    nohup.current_dir(sandbox.path("")).arg(env!("CARGO_BIN_EXE_sanalyze"));
    nohup.args(["run", "--tool=none", "sh", "-c", "kill -HUP $PPID $$"]);
    assert_eq!(nohup.output().unwrap().status.code(), Some(0));
}

#[test]
fn device() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(finish(&mut command(&sandbox, &["device"]), "").stdout);
    sandbox.write(
        "device.json",
        finish(&mut command(&sandbox, &["device", "--format=json"]), "").stdout,
    );
    for device in ["device.json", "local"] {
        let outcome = finish(
            &mut command(&sandbox, &["--format=json", "--device", device]),
            log("leak-check/atomic_sys_pinned.log"),
        );
        assert_eq!(diagnosis(&outcome.json())[1], "confirmed");
    }
    finish(command(&sandbox, &["device"]).env("STAND_IN_NO_GPU", "1"), "")
        .assert_error(&["no GPU", "nvidia-smi"]);
}

#[test]
fn every_way_to_free_is_recorded() {
    for (how, memory) in [
        ("reset", "device"),
        ("destroy", "device"),
        ("unmap", "device"),
        ("pool", "pinned"),
        ("ipc", "device"),
        ("graph", "device"),
    ] {
        assert_eq!(
            diagnosis(&run(&Sandbox::new(), &["program", "stale", how]).json()),
            ["use-after-free", "confirmed", memory],
            "{how}"
        );
    }
}

#[test]
fn an_empty_journal_proves_nothing() {
    let result = run(&Sandbox::new(), &["env", "-u", "SANALYZE_JOURNAL", "program", "host"]).json();
    assert_eq!(diagnosis(&result), ["host-pointer", "likely", "pageable"]);
}

#[test]
fn forks_beside_a_thread_that_loads_libraries_do_not_hang() {
    assert_eq!(run(&Sandbox::new(), &["program", "forks", "1000"]).status, 0);
}

#[test]
fn a_late_start_is_waited_for_and_accepted_faults_do_not_end_the_run() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["--output=json=old.json", "true"]);
    run(&sandbox, &["--baseline=old.json", "true"]);
    let arguments = sandbox.read("arguments");
    assert_eq!(
        ["--launch-timeout 0", "--destroy-on-device-error kernel"]
            .map(|words| arguments.matches(words).count()),
        [2, 1]
    );
}

#[test]
fn two_causes_on_one_line_are_two_findings_in_any_order() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["--save=overrun", "program", "abort"]);
    run(&sandbox, &["--save=stale", "program", "freed"]);
    for inputs in [
        &["overrun", "stale"][..],
        &["stale", "overrun"],
        &["overrun", "overrun", "overrun", "overrun", "overrun", "stale"],
    ] {
        let result = sandbox.json(inputs, "");
        assert_eq!(each(&result, "cause"), ["use-after-free", "out-of-bounds"]);
        assert_eq!(
            each(&analyze(result.to_string()), "cause"),
            ["use-after-free", "out-of-bounds"]
        );
    }
}

#[test]
fn a_known_overrun_does_not_accept_a_use_after_free() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["--save=overrun", "--output=json=overrun.json", "program", "abort"]);
    run(&sandbox, &["--save=stale", "--output=json=stale.json", "program", "freed"]);
    sandbox.write("plain.json", sandbox.json(&["stale/memcheck.log"], "").to_string());
    for (input, baseline, status) in [
        ("stale", "overrun.json", "new"),
        ("overrun", "stale.json", "new"),
        ("stale", "stale.json", "known"),
        ("stale", "plain.json", "known"),
        ("stale/memcheck.log", "stale.json", "known"),
    ] {
        let result = sandbox.json(&[input, "--baseline", baseline], "");
        assert_eq!(each(&result, "status"), [status], "{input} against {baseline}");
    }
    let both = sandbox.json(&["stale", "overrun", "--baseline=overrun.json"], "");
    assert_eq!(each(&both, "cause"), ["use-after-free", "out-of-bounds"]);
    assert_eq!(each(&both, "status"), ["new", "known"]);
}

#[test]
fn an_output_never_replaces_what_the_run_needs() {
    let (sandbox, script) = (Sandbox::new(), "#!/bin/sh\n");
    sandbox.write("tests", script).make_executable("tests");
    for command in [
        &["./tests"][..],
        &["sh", "tests"],
        &["sh", "-c", "./tests -v"],
        &["program", "--data=tests"],
    ] {
        run(&sandbox, &[&["--output=json=tests", "--"], command].concat())
            .assert_error(&["is an input"]);
    }
    assert_eq!(sandbox.read("tests"), script);
    for output in ["saved", "saved/memcheck.log", "./saved/device.json"] {
        run(&sandbox, &["--save=saved", &format!("--output=json={output}"), "program", "atomic"])
            .assert_error(&["saved run"]);
    }
    let beside =
        run(&sandbox, &["--save=saved", "--output=junit=saved/ci/junit.xml", "program", "atomic"]);
    assert!(beside.status == 1 && sandbox.read("saved/ci/junit.xml").contains("<failure"));
}

#[test]
fn each_rank_has_its_own_output() {
    let sandbox = Sandbox::new();
    for (rank, scenario) in [("0", "atomic"), ("1", "freed")] {
        let mut command = command(&sandbox, &["run", "--output=json=r.json", "program", scenario]);
        finish(command.envs([("RANK", rank), ("WORLD_SIZE", "3")]), "");
    }
    let mut piped = sandbox.command(&["--output=json=r.json"]);
    finish(piped.envs([("RANK", "2"), ("WORLD_SIZE", "3")]), overrun("k", "k.cu", 1));
    assert!(!sandbox.path("r.json").exists());
    assert_eq!(
        findings(&sandbox.json(&["r.rank-0.json", "r.rank-1.json", "r.rank-2.json"], "")).len(),
        3
    );

    assert_eq!(
        sandbox.json(&["r.rank-0.json", "r.rank-1.json"], "")["problems"][0]["detail"],
        "rank 2 of 3"
    );

    let mut batch_script = command(&sandbox, &["run", "--output=json=r.json", "program", "atomic"]);
    finish(batch_script.envs([("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")]), "");
    assert!(sandbox.path("r.json").exists());
}

#[test]
fn the_table_starts_on_a_line_of_its_own() {
    let sandbox = Sandbox::new();
    let script = ["sh", "-c", "program atomic >/dev/null; printf 'step 1...'"];
    let table = finish(&mut command(&sandbox, &[&["run"], &script[..]].concat()), "");
    assert!(table.stdout.starts_with("step 1...\n#  Severity"), "{}", table.stdout);
    let json = run(&sandbox, &script);
    assert!(json.stdout.starts_with('{') && json.stderr.ends_with("step 1..."), "{}", json.stderr);
}
