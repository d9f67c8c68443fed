use std::fmt::Write;
use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::support::*;

fn overview(name: &str, report: &Value) -> String {
    let words = |value: &Value| {
        value.as_str().map_or_else(|| value.to_string(), str::to_owned).replace("null", "-")
    };
    let problems = report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| format!(" {}", words(&problem["kind"])))
        .join("");
    let counts = &report["reports"];
    let mut text = format!(
        "{name}: {} {}+{}{problems}\n",
        words(&report["verdict"]),
        counts["parsed"],
        counts["not_printed"]
    );
    for finding in findings(report) {
        let fields = [
            "/id",
            "/confidence",
            "/memory/kind",
            "/location/line",
            "/launch_site/line",
            "/reports",
            "/follow_on_reports",
        ];
        let fields = fields
            .iter()
            .map(|field| finding.pointer(field).map_or("-".to_owned(), words))
            .join(" ");
        writeln!(
            text,
            "  {} {fields} {}",
            finding["cause"].as_str().unwrap(),
            finding["summary"].as_str().unwrap()
        )
        .unwrap();
    }
    text
}

/// The ids in these snapshots are in users' baselines and ignores, and must not change.
#[test]
fn every_log() {
    insta::assert_snapshot!(
        logs("").iter().map(|name| overview(name, &analyze(log(name)))).join("")
    );
}

#[test]
fn every_saved_run() {
    let runs = fs::read_dir(fixture("runs")).unwrap().map(|run| run.unwrap().path()).sorted();
    let overviews = runs.map(|run| {
        overview(
            &run.file_name().unwrap().to_string_lossy(),
            &Sandbox::new().json(&[run.to_str().unwrap()], ""),
        )
    });
    insta::assert_snapshot!(overviews.format("").to_string());
}

#[test]
fn no_wrong_cause_is_confirmed_and_no_memory_kind_is_wrong() {
    let faults = fs::read_to_string(fixture("programs/faults.tsv")).unwrap();
    let mut checked = 0;
    for row in faults.lines().skip(1) {
        let (source, _, cause, memory, ..) =
            row.split('\t').collect_tuple::<(_, _, _, _, _, _)>().unwrap();
        let name = source.rsplit_once('.').unwrap().0;
        let inputs = [
            format!("logs/2026.4/{name}.log"),
            format!("logs/2026.4/{name}.xml"),
            format!("runs/{name}"),
        ];
        for input in
            inputs.iter().map(|input| fixture(input)).filter(|input| fs::exists(input).unwrap())
        {
            let report = Sandbox::new().json(&[&input, "--source-root", &fixture("programs")], "");
            let Some(first) = findings(&report).first().filter(|_| cause != "several") else {
                continue;
            };
            assert!(first["cause"] == cause || first["confidence"] != "confirmed", "{input}");
            assert!(
                memory == "-"
                    || first["memory"]["kind"] == memory
                    || first["memory"]["kind"] == "unknown",
                "{input}"
            );
            assert_eq!(first["doubt"].is_null(), first["confidence"] == "confirmed", "{input}");
            if input.contains("runs/") {
                assert!(
                    first["cause"] == cause && (memory == "-" || first["memory"]["kind"] == memory),
                    "{input}"
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 90);
}

#[test]
fn attributes_change_the_answer() {
    let first = |name, attribute| {
        Sandbox::new().json(&["--attr", attribute], log(name))["findings"][0].take()
    };
    let spellings = [
        "HOST_NATIVE_ATOMIC_SUPPORTED=0",
        "cudaDevAttrHostNativeAtomicSupported=false",
        "hostNativeAtomicSupported=0",
        "86=0",
    ];
    for spelling in spellings {
        assert_eq!(first("leak-check/atomic_sys_pinned.log", spelling)["confidence"], "confirmed");
    }
    assert_eq!(first("2026.4/atomic_sys_pinned.log", "86=0")["confidence"], "likely");

    let conflict = first("leak-check/atomic_sys_pinned.log", "86=1");
    assert_eq!(conflict["confidence"], "possible");
    assert!(conflict["summary"].as_str().unwrap().contains("evidence conflicts"));
    assert!(conflict["gate"]["attribute"].is_null() && conflict["gate"]["code"].is_null());

    assert_eq!(
        first("2026.4/host_pointer_heap.log", "PAGEABLE_MEMORY_ACCESS=1")["confidence"],
        "possible"
    );
    assert!(
        first("2026.4/api_launch_config.log", "maxThreadsPerBlock=512")["gate"]["summary"]
            .as_str()
            .unwrap()
            .contains("512")
    );
    Sandbox::new()
        .run(&["--attr", "HOST_ATOMICS=0"], "")
        .assert_error(&["HOST_ATOMICS", "HOST_NATIVE_ATOMIC_SUPPORTED"]);
}

#[test]
fn a_device_file_supplies_attributes() {
    let sandbox = Sandbox::new();
    let report = sandbox.json(
        &["--device", &fixture("runs/clean/device.json")],
        log("leak-check/atomic_sys_pinned.log"),
    );
    assert_eq!(each(&report, "confidence"), ["confirmed"]);
    sandbox
        .write("device.json", "[1]")
        .run(&["--device", "device.json"], "")
        .assert_error(&["device.json", "sanalyze device"]);
}

#[test]
fn gates_in_each_language() {
    let gate = |name, language| {
        let gate =
            Sandbox::new().json(&["--lang", language], log(name))["findings"][0]["gate"].take();
        format!("--- {language}\n{}\n", gate["code"].as_str().unwrap())
    };
    let hosts = [
        "cuda", "gtest", "catch2", "python", "pytest", "cupy", "numba", "julia", "rust", "fortran",
    ];
    let skips = hosts.map(|language| gate("2026.4/atomic_sys_pinned.log", language));
    let guards = ["cuda", "numba", "triton", "julia", "fortran"]
        .map(|language| gate("2026.4/oob_off_by_one.log", language));
    insta::assert_snapshot!(skips.concat() + &guards.concat());
}

#[test]
fn the_frames_show_the_language() {
    let under_gtest = log("2026.4/atomic_sys_pinned.log")
        .replace("main in atomic_sys_pinned.cu:13", "Counter_Pinned_Test::TestBody() in t.cu:13");
    for (input, language) in [
        (log("2026.4/py_cupy_pinned_atomic.log"), "cupy"),
        (log("2026.4/py_numba_oob.log"), "numba"),
        (log("2026.4/py_triton_no_mask.log"), "triton"),
        (log("synthetic/julia_worker_system_atomic.log"), "julia"),
        (under_gtest, "gtest"),
    ] {
        assert_eq!(analyze(input)["findings"][0]["gate"]["language"], language);
    }
}

#[test]
fn a_probe_is_benign_only_from_its_library() {
    let from_the_user = log("synthetic/nccl_probes.log")
        .replace("ncclInitKernelsForDevice", "tune")
        .replace("libnccl.so.2", "allreduce");
    assert_eq!(each(&analyze(from_the_user), "cause"), ["arch-mismatch", "benign-probe"]);
}

#[test]
fn a_pool_is_named_with_its_switch() {
    let pooled = log("2026.4/py_triton_no_mask.log")
        .replace("of size 1,000 bytes", "of size 2,097,152 bytes");
    assert!(
        analyze(pooled)["findings"][0]["notes"]
            .to_string()
            .contains("PYTORCH_NO_CUDA_MEMORY_CACHING=1")
    );
    assert_eq!(
        analyze(log("2026.4/py_triton_no_mask.log"))["findings"][0]["notes"],
        serde_json::json!([])
    );
}

#[test]
fn unprinted_reports_limit_the_pattern() {
    let limited = overrun("k", "k.cu", 1).replace("1 error", "500 errors");
    assert_eq!(analyze(overrun("k", "k.cu", 1))["findings"][0]["pattern"], "one-past-end");
    assert!(analyze(limited)["findings"][0]["pattern"].is_null());
}
