//! Whatever was not read or not checked makes the verdict inconclusive.

use std::fs;

use bstr::ByteSlice;
use serde_json::{Value, json};
use tar::EntryType;

use crate::inputs::{gzip, zip};
use crate::support::*;

const CLEAN: &str = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n";

fn bug() -> String {
    overrun("scale", "scale.cu", 3)
}

fn input(name: &str) -> Vec<u8> {
    fs::read(fixture(&format!("inputs/{name}"))).unwrap()
}

/// The verdict, then each problem's kind.
fn outcome(report: &Value) -> String {
    let kinds = report["problems"].as_array().unwrap().iter().map(|problem| &problem["kind"]);
    let words = [&report["verdict"]].into_iter().chain(kinds);
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn beside_a_clean_log(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("logs/7.txt", CLEAN).write(&format!("logs/{name}"), bytes);
    outcome(&sandbox.json(&["logs"], ""))
}

/// A link's text is its target.
fn tar(members: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(name, kind, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(if kind.is_file() { text.len() as u64 } else { 0 });
        if kind.is_file() {
            archive.append_data(&mut header, name, text.as_bytes()).unwrap();
        } else {
            archive.append_link(&mut header, name, text).unwrap();
        }
    }
    archive.into_inner().unwrap()
}

fn save_run(sandbox: &Sandbox, directory: &str, rank: Value) {
    let manifest = fs::read(fixture("runs/clean/sanalyze-run.json")).unwrap();
    let mut manifest: Value = serde_json::from_slice(&manifest).unwrap();
    manifest["rank"] = rank;
    let journal = fs::read(fixture("runs/clean/memcheck.allocations")).unwrap();
    sandbox
        .write(&format!("{directory}/sanalyze-run.json"), manifest.to_string())
        .write(&format!("{directory}/memcheck.allocations"), journal)
        .write(&format!("{directory}/memcheck.log"), CLEAN);
}

#[test]
fn a_file_with_no_output_is_a_failed_job_or_unrelated() {
    let smi = "Mon Jan  4 12:00:00 2027\n+-----+\n| NVIDIA-SMI 580.65 |\n+-----+\n";
    let escaped = format!("AssertionError: {:?}", bug());
    for (name, text, expected) in [
        ("killed.log", "", "inconclusive no-output"),
        ("slurm-3.out", "Loading cuda/13\n", "inconclusive no-output"),
        ("job", "bash: compute-sanitizer: command not found\n", "inconclusive not-checked"),
        ("8.txt", "starting\n", "inconclusive no-output"),
        ("build.log", "[ 50%] Building k.o\nmake: *** [all] Error 2\n", "inconclusive no-output"),
        ("2.json", "", "inconclusive no-output"),
        ("2.json", "{\"sch", "inconclusive damaged"),
        ("pytest.txt", &escaped, "findings"),
        ("unquoted.txt", &bug().replace('\n', "\\n"), "inconclusive unread"),
        ("gpus.log", smi, "clean"),
        ("nvidia-smi.log", "NVIDIA H100, 580.65\n", "clean"),
        ("nvidia-smi.log", "nvidia-smi: command not found\n", "inconclusive no-output"),
        ("slurm-3.out", smi, "inconclusive no-output"),
        ("b.log", &format!("{smi}starting\n"), "inconclusive no-output"),
        ("a.rar", "Rar!\x1a\x07", "inconclusive unread"),
        ("step.log", "[100%] Built target tests\n", "clean"),
        ("README.md", "If you see `command not found`, load CUDA.\n", "clean"),
        ("test_it.py", &escaped, "clean"),
        ("7.err", "", "clean"),
        (".gitkeep", "", "clean"),
        ("settings.json", "{\"gpus\": 2}\n", "clean"),
        ("a.out", &"\x01".repeat(300), "clean"),
    ] {
        assert_eq!(beside_a_clean_log(name, text), expected, "{name}");
        let packed = zip(&[("7.txt", CLEAN.as_bytes()), (name, text.as_bytes())]);
        assert_eq!(outcome(&analyze(packed)), expected, "{name} in an archive");
    }
    assert_eq!(beside_a_clean_log("b.log", "\x01".repeat(300) + &bug()), "findings");
}

#[cfg(unix)]
#[test]
fn a_broken_link_is_unread_and_our_own_output_is_no_input() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.log", CLEAN);
    let redirected = fs::File::create(sandbox.path("logs/report.log")).unwrap();
    assert_eq!(finish(sandbox.command(&["logs"]).stdout(redirected), "").status, 0);
    assert_eq!(sandbox.run(&["logs", "--output=table=logs/report.log"], "").status, 0);
    fs::remove_file(sandbox.path("logs/report.log")).unwrap();
    std::os::unix::fs::symlink("gone", sandbox.path("logs/b.log")).unwrap();
    assert_eq!(outcome(&sandbox.json(&["logs"], "")), "inconclusive unread");
}

#[test]
fn a_shard_is_read_however_it_was_rewritten() {
    let shard = Sandbox::new().run(&["--format=json"], bug()).stdout;
    let sorted = serde_json::from_str::<Value>(&shard).unwrap().to_string();
    let with_preamble = format!("Running shard 1\n{shard}");
    for text in [&sorted, &with_preamble, &shard.replacen('{', "{\"shard\": 3,", 1)] {
        assert_eq!(beside_a_clean_log("1.json", text), "findings", "{text}");
    }
    assert_eq!(beside_a_clean_log("shard", with_preamble), "inconclusive unread");
}

#[test]
fn no_member_of_an_archive_is_lost() {
    let bug = bug();
    let (clean, faulty) =
        (("a.log", EntryType::Regular, CLEAN), ("b.log", EntryType::Regular, &*bug));
    let job = [("1_unit.txt", &b"notes"[..]), ("unit/1_run.txt", bug.as_bytes())];
    for (what, archive, expected) in [
        ("repeated", tar(&[faulty, ("b.log", EntryType::Regular, CLEAN)]), "findings"),
        (
            "repeated in a zip",
            zip(&[("a.log", bug.as_bytes()), ("b.log", CLEAN.as_bytes())])
                .replace("b.log", "a.log"),
            "findings",
        ),
        ("joined", [gzip(tar(&[clean])), gzip(tar(&[faulty]))].concat(), "findings"),
        ("sparse", input("sparse.tar.gz"), "findings"),
        ("not GitHub's", zip(&job), "findings"),
        (
            "link out",
            tar(&[clean, ("b.log", EntryType::Symlink, "../b.log")]),
            "inconclusive unread",
        ),
        (
            "hard link out",
            tar(&[clean, ("b.log", EntryType::Link, "c.log")]),
            "inconclusive unread",
        ),
        ("link within", tar(&[clean, ("x/b.log", EntryType::Symlink, "../a.log")]), "clean"),
        ("hard link within", tar(&[clean, ("b.log", EntryType::Link, "a.log")]), "clean"),
    ] {
        assert_eq!(outcome(&analyze(archive)), expected, "{what}");
    }
}

#[test]
fn ctests_reports_are_read_whole() {
    let report = analyze(input("Test-compressed.xml"));
    assert_eq!((&*outcome(&report), each(&report, "cause")), ("findings", vec!["out-of-bounds"]));
    assert_eq!(report["findings"][0]["seen_in"]["tests"], json!(["bug"]));
    assert_eq!(outcome(&analyze(&input("Test-compressed.xml")[..2500])), "inconclusive damaged");
    assert_eq!(outcome(&analyze(input("junit-truncated.xml"))), "inconclusive unread");

    let junit = String::from_utf8(input("junit-truncated.xml")).unwrap();
    let (passed, _) = junit.split_once("<testcase name=\"bug\"").unwrap();
    for (why, expected) in [
        ("SKIP_RETURN_CODE=77", "clean"),
        ("Unable to find executable", "inconclusive test-failed"),
    ] {
        let case =
            format!("<testcase name='b' status='notrun'><skipped message='{why}'/></testcase>");
        assert_eq!(outcome(&analyze(format!("{passed}{case}</testsuite>"))), expected);
    }
}

#[test]
fn a_failed_test_needs_a_report_to_explain_it() {
    let report = analyze(input("ctest-V-3-failed.log"));
    let details = report["problems"].as_array().unwrap().iter().map(|problem| &problem["detail"]);
    assert_eq!(
        details.collect::<Vec<_>>(),
        ["hung timed out", "nosan failed", "notbuilt did not run"]
    );
    for (rest, expected) in [
        ("2/2 Test #2: b ...***Skipped   0.1 sec\n", "clean"),
        ("2/2 Test #2: b ...***Not Run (Disabled)   0.0 sec\n", "clean"),
        ("2/2 Test #2: b ...***Exception: SegFault  0.1 sec\n", "inconclusive test-failed"),
        ("2/2 Test: b\nOutput:\nTest Failed.\n", "inconclusive test-failed"),
        (&format!("2/2 Test: b\n{}Test Failed.\n", bug()), "findings"),
    ] {
        assert_eq!(outcome(&analyze(format!("{CLEAN}{rest}"))), expected, "{rest}");
    }
    for name in ["wrapped/ctest-verbose-parallel.log", "wrapped/ctest-output-on-failure.log"] {
        assert!(!outcome(&analyze(log(name))).contains("test-failed"), "{name}");
    }
}

#[test]
fn ctest_must_reach_its_last_test() {
    let first = format!("    Start 1: a\n{CLEAN}1/2 Test #1: a ....   Passed\n    Start 2: b\n");
    assert_eq!(outcome(&analyze(&first)), "inconclusive test-not-run");
    assert_eq!(outcome(&analyze(first + "2/2 Test #2: b ....   Passed\n")), "clean");
    assert_eq!(beside_a_clean_log("LastTest.log.tmp42e51", CLEAN), "inconclusive test-not-run");
}

#[test]
fn a_test_may_exit_with_the_status_that_skips_it() {
    let failed = CLEAN.replace(
        "========= ERROR",
        "========= Target application returned an error\n========= ERROR",
    );
    let tagged: String = failed.lines().map(|line| format!("1: {line}\n")).collect();
    let console = |ending| {
        format!(
            "    Start 1: a\n{tagged}1/1 Test #1: a ....{ending}\nTotal Test time (real) = 1 sec\n"
        )
    };
    let junit = format!(
        "<testsuite><testcase name='a' status='notrun'><skipped message='SKIP_RETURN_CODE=77'/>\
         <system-out>{failed}</system-out></testcase></testsuite>"
    );
    for (log, expected) in [
        (console("***Skipped"), "clean"),
        (junit, "clean"),
        (console("   Passed"), "inconclusive program-failed"),
        (console("***Skipped") + &failed, "inconclusive program-failed"),
    ] {
        assert_eq!(outcome(&analyze(&log)), expected, "{log}");
    }
}

#[test]
fn a_log_inside_a_saved_run_is_read() {
    let sandbox = Sandbox::new();
    save_run(&sandbox, "saved", Value::Null);
    assert_eq!(sandbox.json(&["saved"], "")["runs"], 1);
    sandbox.write("saved/racecheck.log", bug());
    assert_eq!(outcome(&sandbox.json(&["saved"], "")), "findings");
}

#[test]
fn all_ranks_of_one_job_must_be_there() {
    let rank = |index, job| json!({"index": index, "of": 2, "job": job});
    for (runs, expected) in [
        (vec![("rank-0", rank(0, "7")), ("rank-1", rank(1, "7"))], "clean"),
        (vec![("a/rank-0", rank(0, "7")), ("b/rank-1", rank(1, "7"))], "clean"),
        (vec![("rank-0", rank(0, "7"))], "inconclusive missing-rank"),
        (vec![("rank-0", Value::Null), ("rank-2", Value::Null)], "inconclusive missing-rank"),
        (
            vec![("rank-0", rank(0, "7")), ("rank-1", rank(1, "8"))],
            "inconclusive missing-rank missing-rank mixed-jobs",
        ),
    ] {
        let sandbox = Sandbox::new();
        for (name, rank) in runs {
            save_run(&sandbox, &format!("job/{name}"), rank);
        }
        assert_eq!(outcome(&sandbox.json(&["job"], "")), expected);
    }
}

#[test]
fn the_results_of_ranks_merge_as_their_saved_runs_do() {
    let sandbox = Sandbox::new();
    for (name, index, job) in [("a", 0, "7"), ("b", 1, "7"), ("c", 0, "8"), ("d", 1, "8")] {
        save_run(&sandbox, name, json!({"index": index, "of": 2, "job": job}));
        sandbox.run(&[name, &format!("--output=json={name}.json")], "");
    }
    for (results, expected) in [
        (&["a.json", "b.json"][..], "clean"),
        (&["a.json", "b"], "clean"),
        (&["a.json", "a", "b"], "clean"),
        (&["a.json", "b.json", "c.json", "d.json"], "clean"),
        (&["a.json", "b.json", "c.json"], "inconclusive missing-rank"),
        (&["b.json"], "inconclusive missing-rank"),
    ] {
        assert_eq!(outcome(&sandbox.json(results, "")), expected, "{results:?}");
    }
}

#[test]
fn a_result_beside_the_copy_of_its_piped_log_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.log", bug()).run(&["--output=json=logs/report.json"], bug());
    assert_eq!(sandbox.json(&["logs"], "")["reports"], analyze(bug())["reports"]);
}

#[test]
fn xml_is_clean_only_with_its_ending() {
    let sandbox = Sandbox::new();
    sandbox.write("a.xml", log("2026.4/clean.xml")).write("a.log", CLEAN).write("b.log", CLEAN);
    sandbox.run(&["--output=json=base.json"], bug());
    for (arguments, expected, fixed) in [
        (&[][..], "inconclusive ending-unknown", 0),
        (&["b.log"], "inconclusive ending-unknown", 0),
        (&["--exit-status", "11"], "inconclusive program-failed", 0),
        (&["--exit-status", "0"], "clean", 1),
        (&["a.log"], "clean", 1),
    ] {
        let report = sandbox.json(&[&["a.xml", "--baseline=base.json"], arguments].concat(), "");
        assert_eq!(
            (&*outcome(&report), report["fixed"].as_array().unwrap().len()),
            (expected, fixed)
        );
    }
}

#[test]
fn a_notice_is_a_problem_and_not_a_finding() {
    let notices = String::from_utf8(input("notices.txt")).unwrap();
    for notice in notices.lines().chain(["Warning: Something new was left out"]) {
        let report = analyze(format!(
            "========= COMPUTE-SANITIZER\n========= {notice}\n========= \n========= ERROR SUMMARY: 1 error\n"
        ));
        assert_eq!(outcome(&report), "inconclusive not-checked", "{notice}");
    }
}

#[test]
fn a_notice_stored_as_a_finding_accepts_nothing_and_is_never_fixed() {
    let (sandbox, stored) = (Sandbox::new(), fixture("inputs/max-hazards-0.1.0.json"));
    let again = sandbox.json(&["--baseline", &stored], input("max-hazards.log"));
    assert_eq!(outcome(&again), "inconclusive not-checked");
    let mended = sandbox.json(&["--baseline", &stored], NO_RACES);
    assert_eq!(mended["fixed"].as_array().unwrap().len(), 1);
    let merged = sandbox.json(&[&stored], "");
    assert_eq!(
        (&*outcome(&merged), &merged["reports"]["parsed"]),
        ("findings not-checked", &json!(1))
    );
}

#[test]
fn a_merge_among_its_shards_counts_nothing_twice() {
    let sandbox = Sandbox::new();
    for (name, text) in
        [("1", bug()), ("2", bug()), ("3", CLEAN.into()), ("gpu", overrun("k", "k.cu", 9))]
    {
        sandbox.write(&format!("shards/{name}.json"), sandbox.run(&["--format=json"], text).stdout);
    }
    let expected = sandbox.json(&["shards"], "");
    assert_eq!((&expected["reports"]["parsed"], &expected["runs"]), (&json!(3), &json!(4)));
    for name in ["merged", "merged", "all"] {
        let output = format!("--output=json=shards/{name}.json");
        assert_eq!(sandbox.json(&["shards", &output], ""), expected);
    }
    assert_eq!(sandbox.json(&["shards"], ""), expected);
}

#[test]
fn equal_results_are_two_runs_unless_one_is_named_as_a_merge() {
    let shard = Sandbox::new().run(&["--format=json"], bug()).stdout;
    for (other, runs) in [("hopper.json", 2), ("all.json", 1), ("merged.json", 1)] {
        let sandbox = Sandbox::new();
        sandbox.write("ampere.json", &shard).write(other, &shard);
        assert_eq!(sandbox.json(&["."], "")["runs"], runs, "{other}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_unpacked_archive_is_private_and_is_removed_on_a_signal() {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_path_with_name(crate::support::fixture("logs/2026.4/clean.log"), "clean.log")
        .unwrap();
    let mut child = sandbox.command(&[]).env("TMPDIR", sandbox.path("")).spawn().unwrap();
    // Its input stays open, so it waits in the middle of the archive.
    child.stdin.as_mut().unwrap().write_all(archive.get_ref()).unwrap();
    let directories = || std::fs::read_dir(sandbox.path("")).unwrap().flatten().collect::<Vec<_>>();
    while directories()
        .first()
        .is_none_or(|directory| std::fs::read_dir(directory.path()).unwrap().count() == 0)
    {
        std::thread::yield_now();
    }
    assert_eq!(directories()[0].metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let _input = child.stdin.take();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!((child.wait().unwrap().code(), directories().len()), (None, 0));
}

#[test]
fn results_of_one_runs_text_and_xml_count_once() {
    let sandbox = Sandbox::new();
    for (name, form) in [("a.log", "log"), ("a.xml", "xml"), ("b.xml", "xml")] {
        sandbox.write(name, log(&format!("2026.4/oob_off_by_one.{form}")));
        sandbox.write(&format!("{name}.json"), sandbox.run(&["--format=json", name], "").stdout);
    }
    let once = sandbox.json(&["a.log"], "");
    for inputs in
        [["a.log.json", "a.xml.json"], ["a.xml.json", "a.log.json"], ["a.log", "a.xml.json"]]
    {
        assert_eq!(substance(&sandbox.json(&inputs, "")), substance(&once), "{inputs:?}");
    }
    assert_eq!(sandbox.json(&["a.log.json", "b.xml.json"], "")["findings"][0]["reports"], 2);
}

#[test]
fn a_job_that_was_stopped_between_runs_is_not_clean() {
    let output = "step 1\n".repeat(2000);
    for line in [
        "job.sh: line 4: compute-sanitizer: command not found",
        "job.sh: line 4: 81 Killed                  compute-sanitizer ./b",
        "Job's log exceeded limit of 4194304 bytes.",
        "ERROR: Job failed: execution took longer than 1h0m0s seconds",
        "2027-01-04T10:00:00.0000000Z ##[error]The operation was canceled.",
        "slurmstepd: error: *** JOB 7 ON gpu1 CANCELLED AT 2027-01-04T10:00:00 DUE TO TIME LIMIT ***",
    ] {
        for (text, verdict) in [
            (format!("{CLEAN}{line}\n"), "inconclusive"),
            (format!("{CLEAN}{output}{line}\n========== Statistics\n"), "inconclusive"),
            (format!("{line}\n{CLEAN}{output}"), "clean"),
            (format!("{line}\n{output}{CLEAN}{output}"), "clean"),
        ] {
            assert_eq!(analyze(text)["verdict"], verdict, "{line}");
        }
        let sandbox = Sandbox::new();
        sandbox.write("job.out", CLEAN).write("job.err", line);
        assert_eq!(sandbox.run(&["."], "").status, 3, "{line}");
    }
    let cut = format!("{CLEAN}Job's log exceeded limit of 4194304 bytes.\n");
    assert_eq!(outcome(&analyze(cut)), "inconclusive damaged");
    let monitor = "slurmstepd: error: *** STEP 7.0 ON gpu1 CANCELLED AT 2027-01-04T10:00:00 ***";
    assert_eq!(analyze(format!("{CLEAN}{monitor}\n"))["verdict"], "clean");
}

#[test]
fn a_tar_that_is_cut_between_members_is_not_clean() {
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_path_with_name(fixture("logs/2026.4/clean.log"), "a.log").unwrap();
    assert_eq!(analyze(archive.get_ref())["problems"][0]["kind"], "damaged");
    assert_eq!(analyze(archive.into_inner().unwrap())["verdict"], "clean");
}

#[test]
fn a_clean_result_among_its_logs_is_replaced_but_a_shard_is_not() {
    for (name, statuses) in [("report", [0, 0]), ("gpu1", [0, 2])] {
        let (sandbox, output) = (Sandbox::new(), format!("--output=json=logs/{name}.json"));
        let run = || sandbox.write("logs/a.log", CLEAN).run(&["logs", &output], "").status;
        assert_eq!([run(), run()], statuses, "{name}");
    }
}

#[test]
fn a_merge_whose_shard_has_changed_is_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--output=json=shards/1.json"], bug());
    sandbox.run(&["--output=json=shards/2.json"], overrun("k", "k.cu", 9));
    sandbox.run(&["shards", "--output=json=shards/merged.json"], "");
    sandbox.run(&["--output=json=shards/2.json"], CLEAN);
    let notes = sandbox.json(&["shards"], "")["notes"].to_string();
    assert!(notes.contains("shards/merged.json is an earlier result"), "{notes}");
}
