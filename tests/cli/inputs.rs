use std::io::{BufRead, BufReader, Cursor, Write};

use flate2::write::GzEncoder;
use itertools::Itertools;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn xz(text: &str) -> Vec<u8> {
    let mut encoder =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(1)).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(text: &str) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(name: &str, bytes: &[u8]) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(bytes.len() as u64);
    archive.append_data(&mut header, name, bytes).unwrap();
    archive.into_inner().unwrap()
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let plain = log("2026.4/oob_missing_tail_guard.log");
    let utf16 = |text: &str| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    let (head, tail) = plain.split_at(1000);
    let forms: [(&str, Vec<u8>); 20] = [
        ("CRLF", plain.replace('\n', "\r\n").into()),
        ("CR", plain.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{plain}").into()),
        ("UTF-16", utf16(&plain.replace('\n', "\r\n"))),
        ("invalid UTF-8", [b"caf\xe9 \xff\n", plain.as_bytes()].concat()),
        ("no last newline", plain.trim_end().into()),
        ("double-spaced", plain.replace('\n', "\n\n").into()),
        ("narrow spaces in numbers", plain.replace("4,0", "4\u{202f}0").into()),
        ("fenced", format!("It fails:\n```{}```\nAny idea?", plain.trim_end()).into()),
        (
            "no markers or indentation",
            plain.lines().map(|line| line[9..].trim().to_owned() + "\n").collect::<String>().into(),
        ),
        ("gzip in two members", [gzip(head), gzip(tail)].concat()),
        ("no-break spaces", plain.replace("  ", "\u{a0} ").into()),
        ("UTF-16 appended to UTF-8", [b"building\n".to_vec(), utf16(&plain)].concat()),
        ("tar.gz", gzip(tar("logs/run.log.gz", &gzip(&plain)))),
        ("xz", xz(&plain)),
        ("bzip2", bzip2(&plain)),
        ("binary bytes first", [&[1; 400], plain.as_bytes()].concat()),
        ("zstd", zstd::encode_all(plain.as_bytes(), 1).unwrap()),
        ("zip", zip(&[("notes.txt", b"hello"), ("logs/run.log.gz", &gzip(&plain))])),
        (
            "GitHub's zip",
            zip(&[("0_test.txt", plain.as_bytes()), ("test/3_Run.txt", plain.as_bytes())]),
        ),
    ];
    let expected = substance(&analyze(&plain));
    for (form, bytes) in forms {
        assert_eq!(substance(&analyze(bytes)), expected, "{form}");
    }
    let xml = log("2026.4/three_bugs.xml");
    assert_eq!(substance(&analyze(utf16(&xml))), substance(&analyze(&xml)));
    assert_eq!(substance(&analyze(xml.replace('\n', ""))), substance(&analyze(&xml)));
}

#[test]
fn a_finding_says_who_hit_it() {
    let seen = |input: String, list: &str| {
        findings(&analyze(input))
            .iter()
            .map(|finding| finding["seen_in"][list].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        seen(log("wrapped/mpirun-tagged.log"), "streams"),
        [json!(["[1,0]<stdout>", "[1,1]<stdout>", "[1,2]<stdout>"])]
    );
    assert_eq!(
        seen(log("wrapped/ctest-verbose-parallel.log"), "tests"),
        [json!(["stencil"]), json!(["sum4"]), json!(["pinned_counter"])]
    );
    assert_eq!(
        seen(log("wrapped/ctest-output-on-failure.log"), "tests"),
        [json!(["pinned_counter"]), json!(["sum4"]), json!(["stencil"])]
    );
    assert_eq!(
        seen(log("wrapped/pytest-verbose.log"), "tests"),
        [json!(["test_kernels.py::test_double"])]
    );
    let gtest = overrun("k", "k.cu", 1).replacen(
        '\n',
        "\n[ RUN      ] A.Fine\n[       OK ] A.Fine (1 ms)\n[ RUN      ] A.Bad\n",
        1,
    );
    assert_eq!(seen(gtest, "tests"), [json!(["A.Bad"])]);
}

#[test]
fn text_and_xml_of_one_run_count_once() {
    for xml in logs("").iter().filter(|name| name.ends_with(".xml")) {
        let (text, xml) = (log(&xml.replace(".xml", ".log")), log(xml));
        let sandbox = Sandbox::new();
        sandbox
            .write("logs/a.xml", &xml)
            .write("logs/a.log", &text)
            .write("logs/README.md", "Invalid __global__ read of size 4 bytes");
        let expected = substance(&analyze(&text));
        assert_eq!(substance(&sandbox.json(&["logs"], "")), expected);
        assert_eq!(substance(&analyze(xml + &text)), expected);
    }
}

#[test]
fn several_documents_in_one_stream() {
    let report = analyze(
        ["2026.4/oob_off_by_one.xml", "2026.4/clean.xml", "2026.4/leaks.xml"].map(log).concat(),
    );
    assert_eq!((findings(&report).len(), &report["reports"]["parsed"]), (6, &json!(11)));
}

#[test]
fn damage_keeps_the_reports_before_it_and_is_never_clean() {
    let xml = log("2026.4/three_bugs.xml");
    let cut = analyze(&xml[..xml.len() / 2]);
    assert_eq!((findings(&cut).len(), &cut["problems"][0]["kind"]), (3, &json!("damaged")));

    let invalid = xml
        .replace("/home/dev", "/home/d?v")
        .bytes()
        .map(|byte| if byte == b'?' { 0xff } else { byte })
        .collect::<Vec<_>>();
    assert_eq!(analyze(invalid)["reports"]["parsed"], 18);

    let clean = log("2026.4/clean.log");
    for packed in [
        gzip(&clean),
        xz(&clean),
        bzip2(&clean),
        zstd::encode_all(clean.as_bytes(), 1).unwrap(),
        zip(&[("a.log", clean.as_bytes())]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("logs/cut", &packed[..packed.len() - 4]).write("logs/whole.log", &clean);
        assert_eq!(sandbox.json(&["logs"], "")["verdict"], "inconclusive");
    }
}

#[test]
fn only_a_finished_run_is_clean() {
    let clean = log("2026.4/clean.log");
    for input in [
        "+ grep -q ERROR SUMMARY: 0 errors\n".to_owned(),
        "==12== ERROR SUMMARY: 0 errors from 0 contexts\n".to_owned(),
        "========= COMPUTE-SANITIZER\nKilled\n+ grep ERROR SUMMARY: 0 errors\n".to_owned(),
        "[0] ========= COMPUTE-SANITIZER\n[1] ========= COMPUTE-SANITIZER\n[1] ========= ERROR SUMMARY: 0 errors\n".to_owned(),
        clean.clone() + "========= COMPUTE-SANI",
        clean.clone() + "[CS] COMPUTE-SANITIZER\nKilled\n",
        clean.clone() + "============== COMPUTE-SANITIZER\nKilled\n",
        clean.clone() + "========= Unable to find injection library libsanitizer-collection.so\n",
        clean.replacen('\n', "\n========= Error: Failed to initialize\n", 1).replace("=========", "[CS]"),
        clean.replacen('\n', "\n========= Error: Something new went wrong\n", 1),
    ] {
        assert_eq!(analyze(&input)["verdict"], "inconclusive", "{input}");
    }
    for input in [
        format!("Running COMPUTE-SANITIZER\n{clean}"),
        clean.replacen('\n', "\n========= Error handling\n=========\nInvalid input\npool: Leaked 64 bytes at 0x10\nWarp assert\n", 1),
    ] {
        assert_eq!(analyze(&input)["verdict"], "clean", "{input}");
    }
}

#[test]
fn a_lone_unknown_line_is_a_report_if_the_summary_counts_it() {
    let report = analyze(
        "========= COMPUTE-SANITIZER\n========= Leaked a future handle\n========= \n========= ERROR SUMMARY: 1 error\n",
    );
    assert_eq!(each(&report, "summary"), ["Leaked a future handle"]);
}

#[test]
fn a_named_file_must_hold_output_and_a_directory_some() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/clean.log", log("2026.4/clean.log"))
        .write("logs/README", "Logs")
        .write("other/x.json", "{\"schema_version\": 3}");
    assert_eq!(sandbox.run(&["logs"], "").status, 0);
    assert_eq!(sandbox.run(&["logs/clean.log", "logs/README"], "").status, 3);
    assert_eq!(sandbox.run(&["logs", "other"], "").status, 3);
}

#[test]
fn unreadable_input_names_the_path_and_the_next_step() {
    let sandbox = Sandbox::new();
    sandbox.run(&["missing.log"], "").assert_error(&["missing.log", "check the path"]);
    sandbox
        .run(&[&fixture("logs/options/binary-save.records")], "")
        .assert_error(&["binary-save.records", "--read"]);
    sandbox.run(&[], (0..=255).collect::<Vec<u8>>()).assert_error(&["standard input", "binary"]);
}

#[test]
fn passthrough_prints_the_programs_lines_as_they_arrive() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["--passthrough"]).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input
        .write_all(b"========= COMPUTE-SANITIZER\n\x1b[32mstep 1\x1b[0m\n::error::x ##[group]\n")
        .unwrap();
    assert_eq!(output.next().unwrap().unwrap(), "step 1");
    assert_eq!(output.next().unwrap().unwrap(), "·::error::x # #[group]");
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(3));

    assert_eq!(
        sandbox.run(&["--passthrough", "--format=json"], log("wrapped/mpirun-tagged.log")).stderr,
        ""
    );
    let outcome = sandbox.run(&["--passthrough", "--format", "json"], log("2026.4/three_bugs.log"));
    assert_eq!((findings(&outcome.json()).len(), &*outcome.stderr), (3, "step 0\nstep 1\n"));
}

#[test]
fn utf8_after_utf16_is_not_passed_over() {
    let start = format!("\u{feff}{}", log("2026.4/clean.log"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        analyze([start, log("2026.4/three_bugs.log").into_bytes()].concat())["verdict"],
        "inconclusive"
    );
}

#[test]
fn an_earlier_report_among_its_logs_is_replaced_and_not_merged() {
    let sandbox = Sandbox::new();
    let status = |name| {
        sandbox
            .write("logs/a.log", log(name))
            .run(&["logs", "--output=json=logs/report.json"], "")
            .status
    };
    assert_eq!(
        [status("2026.4/leaks.log"), status("2026.4/leaks.log"), status("2026.4/clean.log")],
        [1, 1, 0]
    );
}

#[test]
fn an_earlier_report_is_known_however_its_folder_is_spelled() {
    let sandbox = Sandbox::new();
    let full_path = sandbox.path("logs").display().to_string();
    for [then, now] in ["logs", "./logs/", &full_path].into_iter().array_combinations() {
        sandbox.write("logs/a.log", log("2026.4/leaks.log"));
        sandbox.run(&[then, "--output=json=logs/report.json"], "");
        sandbox.write("logs/a.log", log("2026.4/clean.log"));
        assert_eq!(sandbox.run(&[now], "").status, 0, "{then}, {now}");
    }
}

#[test]
fn a_result_whose_log_was_written_over_is_kept_unless_it_is_named_as_that_logs() {
    for (result, status) in [
        ("solver", 1),
        ("report-1", 1),
        ("solver/report", 1),
        ("solver/a", 1),
        ("report", 0),
        ("a", 0),
    ] {
        let (sandbox, output) = (Sandbox::new(), format!("--output=json=logs/{result}.json"));
        let first =
            sandbox.write("logs/a.log", log("2026.4/leaks.log")).json(&["logs", &output], "");
        assert_eq!(sandbox.json(&["logs"], ""), first, "{result}");
        sandbox.write("logs/a.log", log("2026.4/clean.log"));
        let outcome = sandbox.run(&["logs"], "");
        assert_eq!(outcome.status, status, "{result}");
        assert_eq!(outcome.stdout.contains("earlier result"), status == 1, "{result}");
    }
}

#[cfg(unix)]
#[test]
fn linked_directories_are_read_once() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/clean.log", log("2026.4/clean.log"))
        .write("node/a.log", log("2026.4/leaks.log"));
    for (link, target) in [("logs/a", "node"), ("logs/b", "node"), ("logs/loop", "logs")] {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
    }
    assert_eq!(sandbox.json(&["logs"], "")["reports"]["parsed"], 7);
}
