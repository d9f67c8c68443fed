//! Saved runs with large journals. The journals are synthetic.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use super::{fastest, inputs, peak_megabytes, shell};

const BASE: usize = 0x7ff8_5c80_0000;
const SPACING: usize = 512;
/// Findings are at these buffers, which are handed out again and again.
const REUSED: usize = 1000;

/// Unpacks a real run as `run`, beside its source.
pub fn unpack(directory: &Path) {
    let app = format!("{}/fixtures/apps/padded", env!("CARGO_MANIFEST_DIR"));
    shell(directory, &format!("tar xzf '{app}/run.tar.gz' && cp '{app}/padded.cu' ."));
}

pub fn journal(directory: &Path) {
    unpack(directory);
    println!("| Allocations | 1 finding | 1,000 findings |\n|---|---|---|");
    for (name, allocations, addresses, live) in [
        ("1 million, freed, at 1,000 addresses", 1_000_000, REUSED, 100),
        ("10 million, freed, at 1,000 addresses", 10_000_000, REUSED, 100),
        ("10 million, freed, each at a new address", 10_000_000, usize::MAX, 100),
        ("1 million, never freed", 1_000_000, usize::MAX, usize::MAX),
    ] {
        write_journal(&directory.join("run/memcheck.allocations"), allocations, addresses, live);
        let cells = [1, REUSED].map(|findings| {
            fs::write(directory.join("run/memcheck.log"), log(findings)).unwrap();
            let [time] = fastest(2, [&|| drop(shell(directory, "$S ./run"))]);
            format!("{time:.0} ms, {:.0} MB", peak_megabytes(directory, "$S ./run"))
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// Each buffer is freed `live` allocations later.
fn write_journal(path: &Path, allocations: usize, addresses: usize, live: usize) {
    let mut out = BufWriter::new(File::create(path).unwrap());
    let address = |number| BASE + number % addresses * SPACING;
    for number in 0..allocations {
        let time = 24_000_000_000 + 2 * number;
        writeln!(out, "1158 {time} device {:x} 78 1 5397d9bd8e09b92a", address(number)).unwrap();
        if let Some(earlier) = number.checked_sub(live) {
            writeln!(out, "1158 {} free {:x} 0 0 0", time + 1, address(earlier)).unwrap();
        }
    }
}

/// Each finding overruns a buffer of its own.
fn log(findings: usize) -> String {
    let overrun = |number| {
        let base = BASE + number * SPACING;
        inputs::distinct(number..number + 1)
            .replace("0x7ff85c800070", &format!("{:#x}", base + 0x70))
            .replace("0x7ff85c800000", &format!("{base:#x}"))
    };
    (0..findings).map(overrun).collect()
}

/// From the start of the process to a patch.
pub fn patch(directory: &Path) {
    unpack(directory);
    fs::write(directory.join("log"), inputs::fixture("logs/2026.4/oob_off_by_one.log")).unwrap();
    fs::write(directory.join("oob_off_by_one.cu"), inputs::fixture("programs/oob_off_by_one.cu"))
        .unwrap();
    let time = |input: &str| {
        let script = format!("$S {input} --source-root . --format diff");
        let [time] = fastest(super::REPEATS, [&|| drop(shell(directory, &script))]);
        assert!(fs::read_to_string(directory.join("out")).unwrap().contains("\n@@"), "{script}");
        time
    };
    let small = ["log", "./run"].map(time);
    for number in 0..100_000 {
        let folder = directory.join(format!("tree/{}/{}", number % 50, number % 5000));
        fs::create_dir_all(&folder).unwrap();
        File::create(folder.join(format!("{number}.cu"))).unwrap();
    }
    let large = ["log", "./run"].map(time);
    println!("| To a patch | Source alone | Among 100,000 files |\n|---|---|---|");
    for (at, name) in ["a small log", "a saved run"].into_iter().enumerate() {
        println!("| {name} | {:.1} ms | {:.0} ms |", small[at], large[at]);
    }
}

/// The whole of `sanalyze run`, with a stand-in driver whose calls take no time.
pub fn recording(directory: &Path) {
    let stand_ins = format!("{}/fixtures/stand-ins", env!("CARGO_MANIFEST_DIR"));
    shell(
        directory,
        &format!(
            "cc -shared -fPIC '{stand_ins}/driver.c' -o libcuda.so.1 && cc -g '{stand_ins}/launches.c' ./libcuda.so.1 -o launches"
        ),
    );
    println!("| Allocations, each with a launch and a free | Time | Memory |\n|---|---|---|");
    for millions in [1, 10] {
        let script = format!(
            "$S run --sanitizer '{stand_ins}/compute-sanitizer' -- ./launches churn {millions}000000"
        );
        let [time] = fastest(2, [&|| drop(shell(directory, &script))]);
        assert!(
            fs::read_to_string(directory.join("out"))
                .unwrap()
                .contains("out-of-bounds (confirmed)")
        );
        println!(
            "| {millions} million | {time:.0} ms | {:.0} MB |",
            peak_megabytes(directory, &script)
        );
    }
}
