//! Times sanalyze against baselines in the same run: `cargo bench`, or `cargo bench -- text`.
//!
//! The inputs are built from the fixtures. It needs `grep`, `cat` and GNU `time`.

mod inputs;
mod limits;
mod runs;
mod shapes;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use quick_xml::events::Event;

const SANALYZE: &str = env!("CARGO_BIN_EXE_sanalyze");
const MEGABYTES: usize = 256;
const REPEATS: usize = 7;
const PIPED: &str = "cat in | $S";
const TENFOLD: &str = "cat in in in in in in in in in in | $S";

fn main() {
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let sections = [
        ("text", text as fn(&Path)),
        ("xml", xml),
        ("latency", latency),
        ("scale", scale),
        ("patch", runs::patch),
        ("journal", runs::journal),
        ("recording", runs::recording),
        ("limits", limits::limits),
    ];
    for (name, section) in sections {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!();
            section(tempfile::tempdir().unwrap().path());
        }
    }
}

/// Runs a shell command in `directory`, where `$S` is sanalyze. Returns its standard error.
fn shell(directory: &Path, script: &str) -> String {
    // grep stops at the first match when its output is `/dev/null`.
    let out = File::create(directory.join("out")).unwrap();
    let output = Command::new("sh")
        .args(["-c", script])
        .env("S", SANALYZE)
        .current_dir(directory)
        .stdin(Stdio::null())
        .stdout(out)
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1 | 3)), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The fastest of several runs of each action, taken in turns, in milliseconds.
fn fastest<const N: usize>(repeats: usize, actions: [&dyn Fn(); N]) -> [f64; N] {
    let mut best = [f64::MAX; N];
    for _ in 0..repeats {
        for (action, best) in actions.iter().zip(&mut best) {
            let start = Instant::now();
            action();
            *best = best.min(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    best
}

fn peak_megabytes(directory: &Path, script: &str) -> f64 {
    let report = shell(directory, &script.replace("$S", "env time -f %M $S"));
    report.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
}

fn heading(baseline: &str) {
    println!(
        "| {MEGABYTES} MB of | {baseline} | sanalyze | Ratio | Memory | At 10× |\n\
         |---|---|---|---|---|---|"
    );
}

/// One row. The last cell is for ten times as much through a pipe: how much longer it takes than
/// the input once through a pipe, and its peak memory.
fn compare(directory: &Path, name: &str, baseline: &dyn Fn(), script: &str) {
    let run = |script| drop(shell(directory, script));
    let [baseline, ours] = fastest(REPEATS, [baseline, &|| run(script)]);
    let [once, tenfold] = fastest(2, [&|| run(PIPED), &|| run(TENFOLD)]);
    let [memory, tenfold_memory] = [script, TENFOLD].map(|it| peak_megabytes(directory, it));
    println!(
        "| {name} | {baseline:.0} ms | {ours:.0} ms | {:.2} | {memory:.0} MB \
         | {:.1}×, {tenfold_memory:.0} MB |",
        ours / baseline,
        tenfold / once
    );
}

fn text(directory: &Path) {
    heading("`grep -c Frame:`");
    for (name, build) in inputs::TEXT {
        fs::write(directory.join("in"), build(MEGABYTES << 20)).unwrap();
        compare(directory, name, &|| drop(shell(directory, "grep -c Frame: in")), "$S in");
        if ["short reports", "deep stacks"].contains(&name) {
            let piped = || drop(shell(directory, "cat in | grep -c Frame:"));
            compare(directory, &format!("{name}, both through a pipe"), &piped, PIPED);
        }
    }
    for shapes in [&shapes::SHAPES[..], &shapes::DENSE_SHAPES] {
        println!();
        heading("`grep -c ' '`");
        for (name, build) in shapes {
            fs::write(directory.join("in"), build(MEGABYTES << 20)).unwrap();
            compare(directory, name, &|| drop(shell(directory, "grep -c ' ' in")), "$S in");
        }
    }
}

fn xml(directory: &Path) {
    let path = directory.join("in");
    fs::write(&path, inputs::xml(MEGABYTES << 20)).unwrap();
    let bare_loop = || {
        let mut reader = quick_xml::Reader::from_reader(BufReader::with_capacity(
            64 << 10,
            File::open(&path).unwrap(),
        ));
        let mut buffer = Vec::new();
        while reader.read_event_into(&mut buffer).unwrap() != Event::Eof {
            buffer.clear();
        }
    };
    heading("Bare quick-xml loop");
    compare(directory, "XML", &bare_loop, "$S in");
}

fn latency(directory: &Path) {
    fs::write(directory.join("in"), inputs::fixture("logs/2026.4/atomic_sys_pinned.log")).unwrap();
    for number in 0..100_000 {
        let folder = directory.join(format!("tree/{}/{}", number % 50, number % 5000));
        fs::create_dir_all(&folder).unwrap();
        File::create(folder.join(format!("{number}.cu"))).unwrap();
    }
    fs::write(
        directory.join("tree/7/atomic_sys_pinned.cu"),
        inputs::fixture("programs/atomic_sys_pinned.cu"),
    )
    .unwrap();
    let [alone, with_source] = fastest(
        REPEATS,
        [&|| drop(shell(directory, "$S in")), &|| {
            drop(shell(directory, "$S in --source-root tree"))
        }],
    );
    println!(
        "| One small log to a table | Time |\n|---|---|\n| without source | {alone:.1} ms |\n| with source among 100,000 files | {with_source:.0} ms |"
    );
}

fn scale(directory: &Path) {
    let row = |name: &str, script: &str| {
        let cells = ["small", "large"].map(|size| {
            let script = script.replace("SIZE", size);
            let [time] = fastest(2, [&|| drop(shell(directory, &script))]);
            format!("{time:.0} ms, {:.0} MB", peak_megabytes(directory, &script))
        });
        println!("| {name} | {} |", cells.join(" | "));
    };
    for (size, findings) in [("small", 10_000), ("large", 100_000)] {
        fs::write(directory.join(size), inputs::distinct(0..findings)).unwrap();
        shell(directory, &format!("$S {size} --output json={size}.json"));
        fs::create_dir(directory.join(format!("{size}.d"))).unwrap();
        for file in 0..findings / 10 {
            fs::write(
                directory.join(format!("{size}.d/{file}.log")),
                inputs::distinct(file..file + 1),
            )
            .unwrap();
        }
    }
    println!("| Distinct findings | 10,000 | 100,000 |\n|---|---|---|");
    for format in ["table", "json", "sarif", "junit", "markdown", "github", "gitlab"] {
        row(&format!("as {format}"), &format!("$S SIZE --format {format}"));
    }
    row("against a baseline of that size", "$S SIZE --baseline SIZE.json");
    row("merged from JSON", "$S SIZE.json");
    row("a tenth as many, each in a file of its own", "$S SIZE.d");
}
