//! Builds the allocation recorder, which the binary embeds: `cargo install` delivers binaries only.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=src/recorder");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let library = PathBuf::from(variable("OUT_DIR")).join("recorder.so");
    let is_supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && matches!(variable("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64");
    if !is_supported {
        return fs::write(library, []).expect("OUT_DIR is writable");
    }
    let status = Command::new(variable("RUSTC"))
        .args([
            "src/recorder/lib.rs",
            "--edition=2024",
            "--crate-type=cdylib",
            "--crate-name=sanalyze_recorder",
        ])
        .args(["--target", &variable("TARGET")])
        .args(["-Copt-level=2", "-Clto", "-Cstrip=symbols"])
        // The sanitizer's backtraces and PyTorch's exceptions pass through the hooks.
        .args(["-Cpanic=unwind", "-Cforce-unwind-tables=yes"])
        // A known stack is recognised by the frame pointers that are saved on it.
        .arg("-Cforce-frame-pointers=yes")
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(library)
        .status()
        .expect("cargo names a rustc that runs");
    assert!(status.success(), "the recorder did not compile");
}
