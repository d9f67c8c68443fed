use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::*;

fn against(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Value {
    let sandbox = Sandbox::new();
    sandbox.run(&["--output", "json=old.json"], old);
    sandbox.json(&["--baseline", "old.json"], new)
}

#[test]
fn a_baseline_survives_releases_and_formats_and_fits_no_other_program() {
    let programs = logs("2023.1")
        .into_iter()
        .filter(|name| name.ends_with(".log") && !name.contains("trap"))
        .collect_vec();
    for (old, program) in programs.iter().cartesian_product(&programs) {
        let text = program.replace("2023.1", "2026.4");
        for new in
            [text.replace(".log", ".xml"), text].iter().filter(|name| logs("2026.4").contains(name))
        {
            let report = against(log(old), log(new));
            assert!(
                each(&report, "status")
                    .iter()
                    .all(|status| (*status == "known") == (old == program)),
                "{old} {new}"
            );
            assert_eq!(report["verdict"] != "findings", old == program);
        }
    }
}

#[test]
fn shifted_lines_stay_known_and_a_second_bug_is_new() {
    let old = overrun("k(int *)", "/a/k.cu", 10);
    assert_eq!(each(&against(&old, overrun("k", "/b/k.cu", 25)), "status"), ["known"]);
    assert_eq!(each(&against(&old, overrun("other", "/a/k.cu", 10)), "status"), ["new"]);
    let null = old.replace("to 0x7f0000000028", "to 0x0");
    assert_eq!(each(&against(&old, null), "status"), ["new"]);
    let report = against(&old, overrun("k", "k.cu", 8) + &overrun("k", "k.cu", 10));
    assert_eq!(
        (each(&report, "status"), &report["findings"][0]["location"]["line"]),
        (vec!["new", "known"], &json!(8))
    );
}

#[test]
fn the_source_tells_a_shifted_bug_from_its_successor() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cu", "a[i] = 1;\n")
        .run(&["--source-root=.", "--output=json=old.json"], overrun("k", "k.cu", 1));
    sandbox.write("k.cu", "b[i] = 1;\nc[i] = 1;\na[i] = 1;\n");
    let check = |input: String| sandbox.json(&["--source-root=.", "--baseline=old.json"], input);
    assert_eq!(
        check(overrun("k", "k.cu", 1) + &overrun("k", "k.cu", 3))["findings"][0]["location"]["line"],
        1
    );
    assert_eq!(each(&check(overrun("k", "k.cu", 2)), "status"), ["new"]);
}

#[test]
fn only_a_complete_run_fixes_anything() {
    let old = log("2026.4/oob_off_by_one.log");
    assert_eq!(against(&old, log("2026.4/clean.log"))["fixed"][0]["location"]["line"], 3);
    let crashed = against(&old, log("2026.4/host_crash.log"));
    assert_eq!((&crashed["verdict"], &crashed["fixed"]), (&json!("inconclusive"), &json!([])));
    assert_eq!(
        against(log("2026.4/flood.log"), log("2026.4/flood.log"))["verdict"],
        "findings",
        "unprinted errors may be new"
    );
}

#[test]
fn ignores_match_by_each_key() {
    let statuses = |entry: &str, name| {
        let sandbox = Sandbox::new();
        let report = sandbox
            .write("sanalyze.toml", format!("[[ignore]]\n{entry}\nreason = 'tracked'"))
            .json(&[], log(name));
        (
            each(&report, "status").iter().filter(|status| **status == "ignored").count(),
            report["notes"].to_string().matches("matched nothing").count(),
        )
    };
    for (entry, name, ignored) in [
        ("id = '842cbd860174a837'", "2026.4/atomic_sys_pinned.xml", 1),
        ("cause = 'leak'", "2026.4/leaks.log", 5),
        ("cause = 'leak'\nfunction = 'make_*'", "2026.4/leaks.log", 1),
        ("function = 'View::load'", "2026.4/oob_inlined_templates.log", 1),
        ("file = 'demo/three_*.cu'", "2026.4/three_bugs.xml", 3),
        ("library = 'libcublas'", "2026.4/cublas_short_matrix.log", 1),
        ("api = 'cudaMalloc'", "2026.4/null_pointer.log", 1),
        ("library = 'libc'", "2026.4/three_bugs.xml", 0),
    ] {
        assert_eq!(statuses(entry, name), (ignored, usize::from(ignored == 0)), "{entry}");
    }
}

#[test]
fn accepted_findings_stay_visible() {
    let sandbox = Sandbox::new();
    sandbox.run(
        &["--output=json=old.json"],
        log("2026.4/three_bugs.log") + &overrun("gone", "gone.cu", 1),
    );
    sandbox.write("sanalyze.toml", std::fs::read(fixture("stored/sanalyze.toml")).unwrap());
    let outcome = sandbox.run(&["--baseline=old.json"], log("2026.4/three_bugs.log"));
    assert_eq!(outcome.status, 0);
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn a_bad_configuration_is_an_error_with_its_position() {
    for (config, words) in [
        ("[[ignore]]\nreason = 'x'\nfuncton = 'k'", ["sanalyze.toml:3:1", "functon"]),
        ("[[ignore]]\ncause = 'leaks'\nreason = 'x'", ["sanalyze.toml:2:9", "leaks"]),
        ("[[ignore]]\ncause = 'leak'", ["sanalyze.toml:1:1", "reason"]),
        ("[[ignore]]\ncause = 'leak'\nreason = ' '", ["sanalyze.toml:1:1", "empty"]),
        ("[[ignore]]\nreason = 'x'", ["sanalyze.toml:1:1", "everything"]),
    ] {
        Sandbox::new().write("sanalyze.toml", config).run(&[], "").assert_error(&words);
    }
}

#[test]
fn merged_reports_equal_their_logs_together() {
    let sandbox = Sandbox::new();
    let names = logs("")
        .into_iter()
        .filter(|name| name.ends_with(".log"))
        .map(|name| fixture(&format!("logs/{name}")));
    let inputs = names
        .chain(
            ["use_after_free", "atomic_sys_pinned", "mpi"]
                .map(|run| fixture(&format!("runs/{run}"))),
        )
        .collect_vec();
    let inputs = inputs.iter().map(String::as_str).collect_vec();
    for (shard, inputs) in inputs.chunks(7).enumerate() {
        sandbox.run(&[inputs, &[&format!("--output=json=shards/{shard:02}.json")]].concat(), "");
    }
    let (mut merged, mut together) = (sandbox.json(&["shards"], ""), sandbox.json(&inputs, ""));
    (merged["notes"], together["notes"]) = (Value::Null, Value::Null);
    assert_eq!(merged, together);
}

/// `fixtures/stored` is never regenerated: it is what users have on disk.
#[test]
fn stored_files_open_whole() {
    let path = fixture("stored/report-v1.json");
    let stored: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    let read = Sandbox::new().json(&[&path], "");
    assert_eq!((&read["reports"], &read["problems"]), (&stored["reports"], &stored["problems"]));
    let kept = |report| {
        findings(report)
            .iter()
            .map(|finding| [&finding["id"], &finding["reports"], &finding["observed"]])
            .collect_vec()
    };
    assert_eq!(kept(&read), kept(&stored));
    let compared = Sandbox::new().json(&[&path, "--baseline", &path], "");
    assert!(each(&compared, "status").iter().all(|status| *status == "known"));
}

#[test]
fn a_cut_or_newer_report_is_refused() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(&["--format=json"], log("2026.4/leaks.log")).stdout;
    sandbox
        .write("shards/cut.json", &report[..report.len() / 2])
        .run(&["shards"], "")
        .assert_error(&["cut.json"]);
    sandbox.write("new.json", report.replace("\"schema_version\": 1", "\"schema_version\": 2"));
    sandbox.run(&["--baseline=new.json"], "").assert_error(&["new.json", "newer sanalyze"]);
}

#[test]
fn a_new_way_to_a_known_place_is_new() {
    for case in std::fs::read_dir(fixture("baselines")).unwrap().flatten() {
        let [old, new, stored] =
            ["old.log", "new.log", "base.json"].map(|name| case.path().join(name));
        let [old, new] = [old, new].map(|log| std::fs::read_to_string(log).unwrap());
        let against_stored =
            |log| Sandbox::new().json(&["--baseline", stored.to_str().unwrap()], log);
        let verdicts = [
            against(&old, &old),
            against(&new, &new),
            against_stored(&old),
            against(&old, &new),
            against_stored(&new),
        ];
        assert_eq!(
            verdicts.map(|result| result["verdict"] == "findings"),
            [false, false, false, true, true],
            "{case:?}"
        );
    }
}

#[test]
fn the_new_caller_is_shown() {
    let [old, new] = ["old", "new"]
        .map(|name| std::fs::read(fixture(&format!("baselines/helper/{name}.log"))).unwrap());
    assert_eq!(
        against(old, new)["findings"][0]["callers"],
        json!([
        { "description": "read by blur blur.cu:10 from main t.cu:8", "is_new": false },
        { "description": "read by brand_new_kernel new.cu:20 from main t.cu:30", "is_new": true },
        ])
    );
}

#[test]
fn a_baseline_without_routes_accepts_its_own_log() {
    let log = std::fs::read(fixture("baselines/leakwrap/new.log")).unwrap();
    let result =
        Sandbox::new().json(&["--baseline", &fixture("stored/baseline-two-callers-v1.json")], log);
    assert_eq!(result["verdict"], "clean");
}

#[test]
fn an_accepted_fault_that_ends_the_context_leaves_the_rest_unchecked() {
    let fatal = log("2026.4/oob_off_by_one.log");
    let result = against(&fatal, &fatal);
    assert_eq!(
        (&result["verdict"], &result["problems"][0]["kind"]),
        (&json!("inconclusive"), &json!("accepted-fault"))
    );
    assert_eq!(Sandbox::new().json(&[], result.to_string())["problems"], json!([]));
}

#[test]
fn two_assertions_of_one_kernel_are_two_findings() {
    let first = log("2026.4/device_assert.log");
    let second = first.replace("value >= 0", "ptr != nullptr");
    assert_eq!(each(&against(&first, &second), "status"), ["new"]);
    let sandbox = Sandbox::new();
    sandbox.write("a.log", first).write("b.log", second);
    sandbox.run(&["a.log", "b.log", "b.log", "--output=json=both.json"], "");
    let reversed = sandbox.json(&["b.log", "a.log", "--baseline=both.json"], "");
    assert_eq!(each(&reversed, "status"), ["known", "known"]);
    assert_eq!(findings(&sandbox.json(&["b.log", "both.json"], "")).len(), 2);
}

#[test]
fn a_further_call_from_a_known_function_is_new() {
    let old = log("2026.4/leaks.log");
    let moved = old.replace("leaks.cu:10", "leaks.cu:20");
    let further = old.replacen("leaks.cu:10", "leaks.cu:20", 1);
    assert_eq!(against(&old, moved)["verdict"], "clean");
    assert_eq!(against(&further, &old)["verdict"], "clean");
    assert_eq!(
        against(&old, further)["findings"][0]["callers"],
        json!([
            { "description": "main leaks.cu:20", "is_new": true },
            { "description": "main leaks.cu:10", "is_new": false },
        ])
    );
}

#[test]
fn a_further_access_in_a_known_race_is_new() {
    let old = log("2026.4/race_missing_barrier.log");
    let other = "=========     and Read access at reverse(int *)+0xe0 in race_missing_barrier.cu:5";
    let further = old.replace("hazards]\n", &format!("hazards]\n{other} [8 hazards]\n"));
    let report = against(&old, &further);
    assert_eq!((each(&report, "status"), &report["fixed"]), (vec!["new"], &json!([])));
    assert_eq!(each(&against(&old, old.replace(".cu:", ".cu:1")), "status"), ["known"]);
    assert_eq!(each(&against(&further, &old), "status"), ["known"]);
}

#[test]
fn an_address_that_only_the_source_gives_changes_no_status() {
    let (sandbox, folder) = (Sandbox::new(), fixture("apps/late-store"));
    let run = format!("{folder}/run.tar.gz");
    let (with, without) = ([&run, "--source-root", &folder], [&*run]);
    for (old, new) in [(&with[..], &without[..]), (&without, &with)] {
        sandbox.run(&[old, &["--output=json=old.json"]].concat(), "");
        let report = sandbox.json(&[new, &["--baseline=old.json"]].concat(), "");
        assert_eq!(each(&report, "status"), ["known"], "{new:?}");
    }
}

#[test]
fn a_tool_fixes_only_what_it_looks_for() {
    let sandbox = Sandbox::new();
    sandbox.write("racecheck.log", NO_RACES);
    sandbox.write("other.log", "========= ERROR SUMMARY: 0 errors\n");
    sandbox.write("synccheck.log", log("2026.4/sync_divergent.log"));
    let memcheck = fixture("runs/clean");
    let inputs = ["racecheck.log", "other.log", &memcheck, "synccheck.log"];
    for (programs, fixed) in [
        (&["oob_off_by_one"][..], [0, 1, 1, 0]),
        (&["race_missing_barrier"], [1, 0, 0, 0]),
        (&["init_partial_memset"], [0, 1, 0, 0]),
        (&["api_launch_config"], [1, 1, 1, 1]),
        (&["oob_off_by_one", "init_partial_memset"], [0, 0, 1, 0]),
    ] {
        let old = programs.iter().map(|program| log(&format!("2026.4/{program}.log"))).join("");
        sandbox.run(&["--output=json=old.json"], old);
        let fixes = |input: &str| {
            sandbox.json(&[input, "--baseline=old.json"], "")["fixed"].as_array().unwrap().len()
        };
        let result_fixes = |input| {
            sandbox.run(&[input, "--output=json=new.json"], "");
            fixes("new.json")
        };
        assert_eq!((inputs.map(fixes), inputs.map(result_fixes)), (fixed, fixed), "{programs:?}");
    }
}

#[test]
fn only_a_leak_check_fixes_a_leak() {
    let summary = "========= LEAK SUMMARY: 0 bytes leaked in 0 allocations\n";
    let plain = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n";
    let checked = plain.replace("SANITIZER\n", &format!("SANITIZER\n{summary}"));
    for (new, fixes) in [(plain, false), (&checked, true)] {
        for new in [new.to_owned(), analyze(new).to_string()] {
            assert_eq!(
                against(log("2026.4/leaks.log"), &new)["fixed"] != json!([]),
                fixes,
                "{new}"
            );
        }
    }
}

#[test]
fn each_kernel_that_faults_in_a_helper_needs_an_ignore() {
    let log = std::fs::read(fixture("baselines/helper/new.log")).unwrap();
    for (functions, status) in [
        (&["blur"][..], "new"),
        (&["brand_new_kernel"], "new"),
        (&["blur", "brand_new_kernel"], "ignored"),
        (&["load"], "ignored"),
    ] {
        let entry = |name| format!("[[ignore]]\nfunction = '{name}'\nreason = 'tracked'\n");
        let config = functions.iter().map(entry).join("");
        let report = Sandbox::new().write("sanalyze.toml", config).json(&[], &log);
        assert_eq!((each(&report, "status"), &report["notes"]), (vec![status], &json!([])));
    }
}

#[test]
fn a_finding_may_move_to_its_neighbours_old_line() {
    let log = |line| {
        overrun("k", "k.cu", line).replace("write", "read") + &overrun("k", "k.cu", line + 1)
    };
    assert_eq!(each(&against(log(3), log(4)), "status"), ["known", "known"]);
}

#[test]
fn the_source_tells_a_shifted_leak_from_its_successor() {
    let leak = |line| {
        format!(
            "========= Leaked 8 bytes at 0x7f0000000000\n\
             =========     Host Frame: cudaMalloc [0x4c] in app\n\
             =========     Host Frame: main in k.cu:{line} [0x8d] in app\n\
             ========= ERROR SUMMARY: 1 error\n"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "cudaMalloc(&a, 8);\n");
    sandbox.run(&["--source-root=.", "--output=json=old.json"], leak(1));
    sandbox.write("k.cu", "\n\ncudaMalloc(&a, 8);\ncudaMalloc(&b, 8);\n}\n");
    // An old sanitizer may give a later line, which has no call to compare.
    for (line, status) in [(3, "known"), (4, "new"), (5, "known")] {
        let report = sandbox.json(&["--source-root=.", "--baseline=old.json"], leak(line));
        assert_eq!(each(&report, "status"), [status]);
    }
}

#[test]
fn a_further_call_in_device_code_is_new() {
    let old = log("2026.4/oob_inlined_templates.log");
    let moved = old.replace("templates.cu:12", "templates.cu:13");
    let renamed = old.replace("Device Frame: linalg::Shift", "Device Frame: linalg::Blur");
    let in_kernel = old.replace("templates.cu:7", "templates.cu:8");
    assert_eq!(each(&against(&old, &moved), "status"), ["known"]);
    assert_eq!(each(&against(&old, &renamed), "status"), ["new"]);
    for further in [&moved, &in_kernel] {
        assert_eq!(each(&against(&old, old.clone() + further), "status"), ["new"]);
    }
}

#[test]
fn a_baseline_without_device_callers_accepts_its_own_log() {
    let first = log("2026.4/oob_inlined_templates.log");
    let second = first.replace("Device Frame: linalg::Shift", "Device Frame: linalg::Blur");
    let baseline = fixture("stored/baseline-without-device-callers-v1.json");
    let report = Sandbox::new().json(&["--baseline", &baseline], first + &second);
    assert_eq!(each(&report, "status"), ["known"]);
}

/// [`overrun`] in `k.cu`, launched by this host frame.
fn launched_by(frame: &str) -> String {
    let stack = format!(
        "=========     Saved host backtrace up to driver entry point at kernel launch time\n\
         =========         Host Frame: {frame}\n========= \n"
    );
    overrun("k", "k.cu", 3).replace("========= \n", &stack)
}

#[test]
fn generated_names_may_change() {
    let hashed = |digit: &str| format!("/cache/{digit}/{}.cubin.cu", digit.repeat(40));
    for (old, new) in [
        (overrun("solve_42_gpu", "s.f90", 45), overrun("solve_44_gpu", "s.f90", 47)),
        (overrun("scale", &hashed("a"), 3), overrun("scale", &hashed("b"), 3)),
        (
            launched_by("CATCH2_INTERNAL_TEST_0() in t.cu:9 [0x10] in tests"),
            launched_by("CATCH2_INTERNAL_TEST_2() in t.cu:19 [0x10] in tests"),
        ),
    ] {
        assert_eq!(each(&against(&old, &new), "status"), ["known"], "{new}");
    }
    let case = |number| launched_by(&format!("CATCH2_INTERNAL_TEST_{number}() [0x10] in tests"));
    assert_eq!(each(&against(case(0), case(0) + &case(8)), "status"), ["new"]);
    let compiled = std::fs::read_to_string(fixture("crashes/compiled.log")).unwrap();
    for (condition, status) in [("tmp5 < 1000", "known"), ("tmp4 < 50257", "new")] {
        let report = against(&compiled, compiled.replace("tmp4 < 1000", condition));
        assert_eq!(each(&report, "status"), [status], "{condition}");
    }
}

#[test]
fn a_shifted_line_may_be_formatted_or_get_a_comment() {
    for (file, old, new, status) in [
        ("k.cu", "a[i] += 1;", "a[ i ]+=1; // FIXME", "known"),
        ("k.cu", "a[i] += 1;", "a[i] += 1; /* FIXME */", "known"),
        ("k.py", "a[i // 2] = 1", "a[i//2] = 1  # FIXME", "known"),
        ("k.py", "a[i // 2] = 1", "a[i // 4] = 1", "new"),
    ] {
        let sandbox = Sandbox::new();
        let arguments = ["--source-root=.", "--output=json=old.json"];
        sandbox.write(file, old).run(&arguments, overrun("k", file, 1));
        sandbox.write(file, format!("\n\n{new}"));
        let report =
            sandbox.json(&["--source-root=.", "--baseline=old.json"], overrun("k", file, 3));
        assert_eq!(each(&report, "status"), [status], "{new}");
    }
}

#[test]
fn a_file_at_the_top_of_another_checkout_is_known() {
    let sandbox = Sandbox::new();
    let check = |checkout: &str, option| {
        let file = format!("{checkout}/k.cu");
        let log =
            overrun("k", &sandbox.write(&file, "a[i] = 1;").path(&file).display().to_string(), 1);
        sandbox.json(&["--source-root", checkout, option], log)
    };
    check("main", "--output=json=old.json");
    assert_eq!(each(&check("branch", "--baseline=old.json"), "status"), ["known"]);
}

#[test]
fn the_main_of_another_program_is_another_caller() {
    for (old, new, status) in [
        ("main [0x10] in solver", "main [0x20] in /ci/solver", "known"),
        ("main [0x10] in solver", "main [0x10] in mesher", "new"),
        ("main in /1/m.cu:9 [0x10] in sm80", "main in /2/m.cu:9 [0x10] in sm90", "known"),
        ("main in solver.cu:9 [0x10] in solver", "main in mesher.cu:9 [0x10] in mesher", "new"),
        (
            "main in solver.cu:9 [0x10] in solver",
            "main in solver.cu:9 [0x10] in solver_sm90",
            "known",
        ),
    ] {
        assert_eq!(each(&against(launched_by(old), launched_by(new)), "status"), [status], "{new}");
    }
}

#[test]
fn a_call_in_main_without_lines_is_described_by_its_program() {
    let leak = |program| {
        format!(
            "========= Leaked 8 bytes at 0x7f0000000000\n\
             =========     Host Frame: main [0x8d] in {program}\n\
             ========= ERROR SUMMARY: 1 error\n"
        )
    };
    assert_eq!(
        against(leak("solver"), leak("solver") + &leak("mesher"))["findings"][0]["callers"],
        json!([
            { "description": "main in solver", "is_new": false },
            { "description": "main in mesher", "is_new": true },
        ])
    );
}

#[test]
fn another_operator_on_another_line_is_new() {
    let log = |operator, line| {
        let frames = format!(
            "at::_ops::{operator}::call() [0x10] in libtorch_cpu.so\n\
             =========         Host Frame: step in train.py:{line}"
        );
        launched_by(&frames).replace("k+0x10 in k.cu:3", "at::native::elementwise_kernel()+0x10")
    };
    assert_eq!(each(&against(log("add", 6), log("add", 60)), "status"), ["known"]);
    assert_eq!(each(&against(log("add", 6), log("mul", 60)), "status"), ["new"]);
}

#[test]
fn a_null_or_host_pointer_at_a_known_overrun_is_new_in_any_order() {
    let old = overrun("k", "k.cu", 3);
    for (address, cause) in [("0x0", "null-pointer"), ("0x7ffc12345670", "host-pointer")] {
        let other = old.replace("to 0x7f0000000028", &format!("to {address}"));
        assert_eq!(each(&against(&old, &other), "status"), ["new"], "{cause}");
        let in_one_run = |first: &str, second: &str| {
            first.replace("========= ERROR SUMMARY: 1 error\n", "")
                + &second
                    .replace("========= COMPUTE-SANITIZER\n", "")
                    .replace("1 error", "2 errors")
        };
        for (first, second) in [(&old, &other), (&other, &old)] {
            for log in [format!("{first}{second}"), in_one_run(first, second)] {
                let report = against(&old, log);
                assert_eq!(each(&report, "cause"), [cause, "out-of-bounds"]);
                assert_eq!(each(&report, "status"), ["new", "known"]);
                let quoted = report["findings"][0]["observed"]["lines"].to_string();
                assert!(!quoted.contains("to 0x7f0000000028"), "{quoted}");
            }
        }
    }
}
