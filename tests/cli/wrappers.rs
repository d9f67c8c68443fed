//! Real logs in synthetic wrappings, which must change no finding.

use itertools::Itertools;
use serde_json::json;

use crate::support::*;

const LOGS: [&str; 4] = [
    "2026.4/oob_missing_tail_guard.log",
    "2026.4/three_bugs.log",
    "2026.4/race_missing_barrier.log",
    "2026.4/clean.log",
];

fn each_line(text: &str, wrap: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| wrap(number, line) + "\n").collect()
}

fn fold(text: &str, width: usize) -> String {
    each_line(text, |_, line| line.as_bytes().chunks(width).map(String::from_utf8_lossy).join("\n"))
}

fn docker(text: &str) -> String {
    each_line(text, |number, line| {
        let record = json!({"log": format!("{line}\n"), "time": format!("10:00:00.{number}Z")});
        record.to_string().replace('<', "\\u003c")
    })
}

fn junit(cases: &str) -> String {
    format!("<?xml version='1.0'?><testsuites><testsuite>{cases}</testsuite></testsuites>")
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[test]
fn a_wrapped_log_reads_as_the_plain_one() {
    for name in LOGS {
        let plain = log(name);
        let rows = plain.split_inclusive('\n').collect_vec();
        let notebook = json!({"cells": [{"outputs": [{"text": rows}]}]});
        let repr = format!("AssertionError: b'{}'\n", plain.as_bytes().escape_ascii());
        let output = format!("<system-out>{}</system-out>", xml_text(&plain));
        let day = |number| if number < 3 { "Sat Jan 31" } else { "Sun Feb  1" };
        let forms = [
            ("Docker", docker(&plain)),
            ("JSON lines", each_line(&plain, |n, line| json!({"a": n, "msg": line}).to_string())),
            ("notebook", format!("{notebook:#}")),
            ("notebook on one line", notebook.to_string()),
            ("repr in Docker", docker(&repr)),
            ("repr", repr),
            ("JUnit", junit(&format!("<testcase name='t'>{output}</testcase>"))),
            ("midnight", each_line(&plain, |n, line| format!("{} 00:00:01 a[7]: {line}", day(n)))),
            ("seconds", each_line(&plain, |n, line| format!("[{:3}] {line}", n / 3))),
            ("seconds with a unit", each_line(&plain, |n, line| format!("+{}s {line}", n / 5))),
            ("suffix", each_line(&plain, |n, line| format!("{line}  (job 7, 10:00:{n:02})"))),
            ("box", each_line(&plain, |_, line| format!("│ {line:200} │"))),
            ("60 columns", fold(&plain, 60)),
            ("80 columns", fold(&plain, 80)),
            ("80 columns, trimmed", each_line(&fold(&plain, 80), |_, row| row.trim_end().into())),
            ("97 columns, CRLF", fold(&plain, 97).replace('\n', "\r\n")),
            ("80 columns, tagged", fold(&each_line(&plain, |_, line| format!("[1] {line}")), 80)),
            ("output between lines", each_line(&plain, |n, line| format!("{line}\nstep {n}"))),
        ];
        let expected = substance(&analyze(&plain));
        let differs = |(_, text): &&(_, String)| substance(&analyze(text)) != expected;
        let wrong = forms.iter().filter(differs).map(|(form, _)| form).collect_vec();
        assert!(wrong.is_empty(), "{name}: {wrong:?}");
    }
}

#[test]
fn ranks_stay_apart_in_any_wrapping() {
    let forms: [fn(usize, usize, &str) -> String; 3] = [
        |rank, number, line| format!("[{}] [{rank}] {line}", number / 2),
        |rank, _, line| format!("{line} [{rank}]"),
        |rank, _, line| json!({"msg": line, "rank": rank}).to_string(),
    ];
    for (wrap, stream) in forms.into_iter().zip(["[1]", "[1]", "rank=1"]) {
        let [first, second] = [(0, "a"), (1, "b")].map(|(rank, kernel)| {
            each_line(&overrun(kernel, &format!("{kernel}.cu"), 3), |n, line| wrap(rank, n, line))
        });
        let report = analyze(first.lines().interleave(second.lines()).join("\n"));
        assert_eq!((findings(&report).len(), &report["problems"]), (2, &json!([])), "{stream}");
        assert_eq!(report["findings"][1]["seen_in"]["streams"], json!([stream]));
    }
}

#[test]
fn a_test_keeps_its_parameters() {
    let bug = overrun("k", "k.cu", 1);
    let after_banner = |text: &str| bug.replacen('\n', &format!("\n{text}"), 1);
    let failure = format!("<failure>{}</failure>", each_line(&bug, |_, it| format!("E   {it}")));
    let case =
        |inner: &str| junit(&format!("<testcase classname='t' name='x[a b]'>{inner}</testcase>"));
    for (input, test) in [
        (after_banner("t.py::test_x[100] "), "t.py::test_x[100]"),
        (after_banner("t.py::T::test_x[0.5-a b] \n"), "t.py::T::test_x[0.5-a b]"),
        (format!("t.py::test_x[0.5] {bug}"), "t.py::test_x[0.5]"),
        (after_banner("[ RUN      ] Suite/Foo.Bar/3\n"), "Suite/Foo.Bar/3"),
        (case(&failure), "t.x[a b]"),
        (case(&format!("{failure}<system-out>{bug}</system-out>")), "t.x[a b]"),
    ] {
        let report = analyze(&input);
        assert_eq!(report["findings"][0]["seen_in"]["tests"], json!([test]), "{input}");
        assert_eq!((&report["runs"], &report["problems"]), (&json!(1), &json!([])), "{input}");
    }
}

#[test]
fn a_shortened_address_is_not_a_small_one() {
    for short in ["0x7f...", "0x7f…", "0x7fxxxx", "0x..."] {
        let text = overrun("k", "k.cu", 1).replace("0x7f00000000", short);
        assert_eq!(each(&analyze(&text), "cause"), ["out-of-bounds"], "{short}");
    }
}

#[test]
fn untagged_ranks_keep_their_own_follow_ons() {
    let stack = |caller: &str| {
        format!(
            "=========     Saved host backtrace up to driver entry point at error\n\
             =========         Host Frame: {caller} in app.cu:5 [0x10] in app\n\
             =========         Host Frame: main in app.cu:9 [0x20] in app\n========= \n"
        )
    };
    let fault = |kernel: &str| {
        let report = overrun(kernel, &format!("{kernel}.cu"), 3);
        report.split_inclusive('\n').skip(1).take(5).join("") + &stack(&format!("run_{kernel}"))
    };
    for (caller, follow_ons, notes) in [("run_a", [1, 0], 0), ("other", [0, 1], 1)] {
        let report = analyze(
            "========= COMPUTE-SANITIZER\n".repeat(2)
                + &fault("a")
                + &fault("b")
                + "========= Program hit cudaErrorLaunchFailure (error 719) due to \"unspecified \
                   launch failure\" on CUDA API call to cudaFree.\n"
                + &stack(caller)
                + "========= ERROR SUMMARY: 2 errors\n========= ERROR SUMMARY: 1 error\n",
        );
        let counts = findings(&report).iter().map(|finding| finding["follow_on_reports"].clone());
        assert_eq!(counts.collect_vec(), follow_ons);
        assert_eq!(report["notes"].as_array().unwrap().len(), notes);
    }
}

#[test]
fn a_report_far_into_json_lines_is_found_even_with_its_marker_escaped() {
    let plain = log("2026.4/oob_off_by_one.log");
    let record = |line| format!("{}\n", json!({ "log": line }));
    let output = "step\n".repeat(100) + &plain;
    let records: String = output.split_inclusive('\n').map(record).collect();
    for records in [records.replace('=', r"\u003d"), records] {
        assert_eq!(substance(&analyze(records)), substance(&analyze(&plain)));
    }
}
