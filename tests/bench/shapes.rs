//! Synthetic logs in the shapes that wrappers and programs give them, around real reports.

use std::fmt::Write;

use crate::inputs::{Builder, fixture, flood, repeat};

pub const SHAPES: [(&str, Builder); 7] = [
    ("`ctest -V` with 10,000 tests", ctest),
    ("program output with Start, Test and Invalid in its lines", wordy_output),
    ("5,000 different stacks", different_stacks),
    ("short reports, a coloured prefix on each line", coloured),
    ("short runs of four interleaved tests", |bytes| {
        repeat("logs/wrapped/ctest-verbose-parallel.log", bytes)
    }),
    ("short runs with failed API calls", |bytes| repeat("logs/2026.4/api_wrong_arch.log", bytes)),
    ("a serving log with one crash", serving),
];

/// Nearly each line of these bears on the result, or is quoted.
pub const DENSE_SHAPES: [(&str, Builder); 4] = [
    ("512 ranks that each print a traceback", crashed_ranks),
    ("only GoogleTest's `RUN` and `OK` lines", passing_tests),
    ("the serving log in Docker's JSON", |bytes| in_docker_json(&serving(bytes * 2 / 3))),
    ("only failed assertions", assertions),
];

/// Calls `write` with one number after another, until there is enough text.
fn fill(bytes: usize, write: impl Fn(&mut String, usize) -> std::fmt::Result) -> String {
    let (mut text, mut number) = (String::with_capacity(bytes), 0);
    while text.len() < bytes {
        write(&mut text, number).unwrap();
        number += 1;
    }
    text
}

/// Each test is a GoogleTest program, and one in a hundred has a bug.
fn ctest(bytes: usize) -> String {
    const TESTS: usize = 10_000;
    let (clean, faulty) =
        (fixture("logs/2026.4/clean.log"), fixture("logs/2026.4/oob_straddle.log"));
    let mut log = String::with_capacity(bytes);
    for test in 1..=TESTS {
        let (run, outcome) =
            if test % 100 == 0 { (&faulty, "***Failed") } else { (&clean, "   Passed") };
        let (banner, rest) = run.split_once('\n').unwrap();
        writeln!(
            log,
            "test {test}\n      Start {test:5}: solver_{test}\n\n\
             {test}: Test command: /usr/local/cuda/bin/compute-sanitizer \"./solver_{test}\"\n\
             {test}: Test timeout computed to be: 1500\n\
             {test}: {banner}\n\
             {test}: [ RUN      ] Solver.Case{test}"
        )
        .unwrap();
        log += &fill(bytes / TESTS, |text, step| {
            writeln!(
                text,
                "{test}: iteration {step}: residual 0.{:06}, 12 ms",
                step * 7919 % 999_983
            )
        });
        writeln!(log, "{test}: [       OK ] Solver.Case{test} (12 ms)").unwrap();
        for line in rest.lines() {
            writeln!(log, "{test}: {line}").unwrap();
        }
        writeln!(log, "{test:5}/{TESTS} Test #{test}: solver_{test} .......{outcome}    0.41 sec")
            .unwrap();
    }
    log
}

fn wordy_output(bytes: usize) -> String {
    let output = fill(bytes, |text, number| {
        writeln!(
            text,
            "[worker {}] Start of batch {number}, reading 512 samples from shard {}\n\
             Test accuracy after batch {number}: 0.{:04} on the held-out split\n\
             Invalid sample {} was skipped: its label is not in the vocabulary",
            number % 8,
            number % 100,
            number * 7919 % 10_000,
            number * 31
        )
    });
    output + &fixture("logs/2026.4/oob_off_by_one.log")
}

/// One bug, reached from 5,000 lines in turn.
fn different_stacks(bytes: usize) -> String {
    let log = fixture("floods/torch-initcheck.log");
    let start = log.find("========= Uninitialized").unwrap();
    let report = log[start..].split_inclusive("========= \n").next().unwrap();
    let (inner, outer) = report.split_at(report.rfind("=========         Host Frame:").unwrap());
    let reports = fill(bytes, |text, number| {
        let line = number % 5000 + 1;
        write!(text, "{inner}=========         Host Frame: step in train.py:{line}\n{outer}")
    });
    let errors = reports.matches("========= Uninitialized").count();
    format!("========= COMPUTE-SANITIZER\n{reports}========= ERROR SUMMARY: {errors} errors\n")
}

/// As `docker compose` prints it.
fn coloured(bytes: usize) -> String {
    let run: String =
        flood(1).lines().map(|line| format!("\x1b[36mtrainer-1  | \x1b[0m{line}\n")).collect();
    run.repeat(bytes.div_ceil(run.len()))
}

/// In the manner of vLLM.
fn serving(bytes: usize) -> String {
    let requests = fill(bytes, |text, number| {
        let time = format!("01-02 13:{:02}:{:02}", number / 6000 % 60, number / 100 % 60);
        writeln!(
            text,
            "INFO {time} [logger.py:43] Received request cmpl-{:016x}: prompt: 'Summarize this \
             report', params: SamplingParams(n=1, temperature=0.7, max_tokens=256)\n\
             INFO:     10.0.0.{}:{} - \"POST /v1/completions HTTP/1.1\" 200 OK\n\
             INFO {time} [loggers.py:118] Engine 000: Avg prompt throughput: {}.4 tokens/s, \
             Running: 12 reqs, GPU KV cache usage: 41.2%",
            number.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            number % 250,
            40_000 + number % 20_000,
            number % 9000
        )
    });
    requests + &fixture("crashes/assert.log")
}

fn crashed_ranks(bytes: usize) -> String {
    let log = fixture("crashes/compiled.log");
    fill(bytes, |text, number| {
        log.lines().try_for_each(|line| writeln!(text, "[rank{}]: {line}", number % 512))
    })
}

fn passing_tests(bytes: usize) -> String {
    fill(bytes, |text, number| {
        writeln!(text, "[ RUN      ] Ops.Add/{number}\n[       OK ] Ops.Add/{number} (1 ms)")
    })
}

fn in_docker_json(log: &str) -> String {
    let record = |line| {
        let time = "2027-01-02T13:00:00.123456789Z";
        format!("{}\n", serde_json::json!({ "log": line, "stream": "stdout", "time": time }))
    };
    log.split_inclusive('\n').map(record).collect()
}

fn assertions(bytes: usize) -> String {
    fill(bytes, |text, number| {
        writeln!(
            text,
            "/pytorch/aten/src/ATen/native/cuda/Indexing.cu:1308: indexSelectLargeIndex: \
             block: [{},0,0], thread: [{},0,0] Assertion `srcIndex < srcSelectDimSize` failed.",
            number / 128,
            number % 128
        )
    })
}
