//! Each message that the sanitizer can print has a cause and advice.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Sandbox, analyze, each, findings, fixture, overrun};

fn message(name: &str) -> String {
    fs::read_to_string(fixture(&format!("messages/{name}.log"))).unwrap()
}

fn advice(result: &Value) -> &str {
    findings(result)[0]["gate"]["summary"].as_str().unwrap()
}

/// A finished run with `report` after the overrun, if there is one.
fn run_with(after_fault: bool, report: &str) -> String {
    let fault = overrun("k", "k.cu", 1);
    let start = fault.lines().take(if after_fault { 7 } else { 1 }).join("\n");
    let report = report.lines().map(|line| format!("========= {line}\n")).join("");
    let errors = 1 + u8::from(after_fault);
    format!("{start}\n{report}========= \n========= ERROR SUMMARY: {errors} errors\n")
}

#[test]
fn every_message() {
    let paths = fs::read_dir(fixture("messages")).unwrap().map(|file| file.unwrap().path());
    let mut rows = paths.sorted().map(|path| {
        let name = path.file_stem().unwrap().to_string_lossy();
        let result = analyze(message(&name));
        let fields = ["cause", "severity", "confidence", "summary"];
        let [cause, severity, confidence, summary] =
            fields.map(|field| each(&result, field).into_iter().exactly_one().unwrap());
        assert_ne!(cause, "unclassified", "{name}");
        format!("{name}: {cause} {severity} {confidence}\n  {summary}\n  {}", advice(&result))
    });
    insta::assert_snapshot!(rows.join("\n"));
}

/// The XML is synthetic: `--read` writes none.
#[test]
fn text_and_xml_agree() {
    let place = |line| {
        format!("<where><func>kernel</func><path>/src/k.cu</path><line>{line}</line></where>")
    };
    let side = |tag, direction, line| {
        format!("<{tag}><direction>{direction}</direction>{}</{tag}>", place(line))
    };
    let sides = side("thread0", "Read", 9) + &side("thread1", "Write", 7);
    let access = "<space>__global__</space><size>4</size><direction>write</direction>";
    for (name, kind, what) in [
        ("precise-18", "Precise", format!("{access}<error>not writable</error>")),
        (
            "precise-27",
            "Precise",
            format!("{access}<error>Cluster needs to have at least 2 blocks</error>"),
        ),
        ("imprecise-02", "Imprecise", "<exception>User stack overflow</exception>".into()),
        (
            "imprecise-16",
            "Imprecise",
            "<exception>Invalid system-atomic operation</exception>".into(),
        ),
        ("sync-MissingWait", "Synccheck", "<type>Missing wait</type>".into()),
        (
            "sync-ExitingDuringWarpgroup",
            "Synccheck",
            "<type>Threads in warp exiting while participating in warpgroup operations</type>"
                .into(),
        ),
        (
            "syscall-FailedMalloc",
            "Syscall",
            "<text>Malloc/Free Warning encountered: Device-side malloc failed</text>".into(),
        ),
        (
            "fabric-SizeNotMultipleOf16",
            "FabricGuardrail",
            "<text>The size 7 of a fabric operation is not a multiple of 16 bytes.</text>".into(),
        ),
        ("global-hazard", "Global hazard", sides),
        ("leak-Array", "Leak", "<flags><array>1</array></flags>".into()),
        ("leak-Module", "Leak", "<flags><module>1</module></flags>".into()),
        ("optix-leak", "OptiX Leak", "<text>Leaked an OptixProgramGroup</text>".into()),
    ] {
        let is_on_host = name.contains("leak") || name.contains("hazard");
        let device = if is_on_host { String::new() } else { place(7) };
        let xml = analyze(format!(
            "<ComputeSanitizerOutput><record><kind>{kind}</kind><what>{what}</what>{device}\
             <hostStack><frame><func>main</func><path>/src/k.cu</path><line>20</line></frame>\
             </hostStack></record></ComputeSanitizerOutput>"
        ));
        let text = analyze(message(name));
        for field in ["id", "cause", "summary"] {
            assert_eq!(each(&xml, field), each(&text, field), "{name}");
        }
    }
}

#[test]
fn an_earlier_baseline_accepts_what_its_release_could_not_name() {
    let baseline = fixture("stored/baseline-unnamed-v1.json");
    for name in [
        "precise-18",
        "precise-27",
        "imprecise-15",
        "leak-Array",
        "sync-MissingWait",
        "syscall-HeapCorrupt",
        "tcgen05-PhaseInvalidDuringAlloc",
    ] {
        let result = Sandbox::new().json(&["--baseline", &baseline], message(name));
        assert_eq!(each(&result, "status"), ["known"], "{name}");
    }
}

#[test]
fn an_unknown_error_follows_a_fault_or_stands_alone() {
    let error = "Program hit cudaErrorUnknown (error 999) due to \"unknown error\" on CUDA API call \
                 to cudaFree.";
    let after_fault = analyze(run_with(true, error));
    assert_eq!(each(&after_fault, "cause"), ["out-of-bounds"]);
    assert_eq!(findings(&after_fault)[0]["follow_on_reports"], 1);
    assert_eq!(each(&analyze(run_with(false, error)), "confidence"), ["possible"]);
}

#[test]
fn memory_behind_a_handle_is_released_by_its_library() {
    for (call, release) in [
        ("cublasCreate_v2", "cublasDestroy"),
        ("cufftPlan1d", "cufftDestroy"),
        ("cusparseCreateCsr", "Free it"),
    ] {
        let leak = format!(
            "Leaked 64 bytes at 0x7f0000000000\n    Host Frame: {call} [0x10] in libcu.so\n    \
             Host Frame: main in k.cu:3 [0x20] in app"
        );
        assert!(advice(&analyze(run_with(false, &leak))).contains(release), "{call}");
    }
}

#[test]
fn a_suppression_file_is_no_report() {
    let file = |function: &str, address: &str| {
        format!(
            "<?xml version=\"1.0\"?>\n<!-- {} -->\n<ComputeSanitizerOutput><record>\
             <kind>InitcheckApiError</kind><what><text>Host API uninitialized memory access</text></what>\
             <hostStack><frame><func>{function}</func>{address}</frame></hostStack>\
             </record></ComputeSanitizerOutput>",
            "A long licence. ".repeat(40)
        )
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/known.xml", file("thrust::.*", "<pc>0x10</pc>"))
        .write("logs/trimmed.xml", file("copy", ""))
        .write("logs/a.log", overrun("k", "k.cu", 1));
    sandbox.run(&["logs/known.xml"], "").assert_error(&["suppression file", "--suppressions"]);
    assert_eq!(each(&sandbox.json(&["logs"], ""), "cause"), ["out-of-bounds"]);
    sandbox.write("suppression.xml", file("non_max_suppression", "<pc>0x10</pc>"));
    assert_eq!(each(&sandbox.json(&["suppression.xml"], ""), "cause"), ["uninitialized-read"]);
}
