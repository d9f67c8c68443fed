//! What `run` does about the frameworks' pools, against the stand-ins in `fixtures/stand-ins`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::json;

use crate::support::*;

/// The recorder knows an allocator by its path.
const TORCH: &str = "libc10_cuda";
const JAX: &str = "xla_cuda_plugin";
const RMM: &str = "librmm";
const WITH_RMM_HEADERS: &str = "solver";
const PLAIN: &str = "plain";
const SANITIZER_LIBRARY: &str = "libsanitizer-collection.so";
const OTHER_LIBRARY: &str = "libprofiler.so";

/// Builds of PyTorch, each in a folder of that name. `TORCH` is the first.
const CURRENT: &str = "current";
const OLD: &str = "old";
const STRIPPED: &str = "stripped";
/// Stripped, with no library that exports the allocator's methods.
const UNKNOWN: &str = "unknown";

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    let cc = |source: &str, options: &str| compile(&directory, "cc", source, options);
    cc("pools.c", "-shared -Wl,-soname,libcuda.so.1 -o libcuda.so.1");
    cc("torch/runtime.c", "-shared -o libcudart.so");
    cc("extension.c", "-shared -o extension.so");
    cc("framework.c", "-c -o framework.o");
    for name in [JAX, RMM, PLAIN] {
        cc("framework.c", &format!("libcuda.so.1 -o {name}"));
    }
    cc("framework.c", &format!("-DWITH_RMM -s libcuda.so.1 -o {WITH_RMM_HEADERS}"));
    for name in [SANITIZER_LIBRARY, OTHER_LIBRARY] {
        cc("backtraces.c", &format!("-shared -o {name}"));
    }
    let old = "-DOLD -D_GLIBCXX_USE_CXX11_ABI=0";
    for (build, options) in [(CURRENT, ""), (OLD, old), (STRIPPED, "-s"), (UNKNOWN, "-s")] {
        let folder = directory.join(build);
        std::fs::create_dir(&folder).unwrap();
        let cxx = |source: &str, rest: &str| {
            let common =
                "-std=c++17 -fvisibility=hidden -L. -L.. -Wl,--no-as-needed,-rpath,$ORIGIN";
            compile(&folder, "c++", source, &format!("{common} {options} {rest} -lcudart"));
        };
        cxx("torch/allocator.cpp", "-shared -o libc10_cuda.so");
        let sibling = if build == STRIPPED { "-ltorch_cuda" } else { "" };
        if build == STRIPPED {
            cxx("torch/sibling.cpp", "-shared -o libtorch_cuda.so");
        }
        // Such a program has its own copy of each variable that it uses.
        let rest = format!("-fPIE ../framework.o ../libcuda.so.1 -lc10_cuda {sibling} -o {TORCH}");
        cxx("torch/program.cpp", &rest);
    }
    directory
});

fn compile(folder: &Path, compiler: &str, source: &str, options: &str) {
    let mut command = Command::new(compiler);
    command.current_dir(folder).arg("-fPIC").arg(fixture(&format!("stand-ins/{source}")));
    assert!(command.args(options.split_whitespace()).status().unwrap().success());
}

fn torch(build: &str) -> String {
    BUILT.join(build).join(TORCH).display().to_string()
}

fn run_in(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = sandbox.command(&["run", "--format=json"]);
    let (built, others) = (BUILT.display(), std::env::var("PATH").unwrap());
    let path = format!("{}:{built}:{built}/{CURRENT}:{others}", fixture("stand-ins"));
    command.args(line.split(' ')).env("PATH", path).env("LD_LIBRARY_PATH", &*BUILT);
    command.env("STAND_IN_ARGUMENTS", sandbox.path("arguments"));
    finish(command.envs(variables.iter().copied()), "")
}

fn run(line: &str, variables: &[(&str, &str)]) -> Outcome {
    run_in(&Sandbox::new(), line, variables)
}

/// What reached the driver, and the errors that the program got.
fn calls(line: &str, variables: &[(&str, &str)]) -> String {
    run(line, variables).stderr.lines().join(", ")
}

/// Without the one that says that the stand-in cannot be probed.
fn notes(outcome: &Outcome) -> String {
    let result = outcome.json();
    let notes = result["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap());
    notes.filter(|note| !note.contains("not probed")).join("\n")
}

#[test]
fn a_graph_keeps_its_blocks_until_it_and_its_executables_are_gone() {
    for (script, expected) in [
        ("new -1", "allocate 1, free 1"),
        (
            "new begin new -1 end instantiate -2 destroy new destroy-executable -3",
            "allocate 1, allocate 2, destroy, allocate 3, destroy, free 1, free 2, free 3",
        ),
        ("new begin end -1", "allocate 1, free 1"),
        ("begin new end destroy new -1", "allocate 1, destroy, allocate 2, free 1"),
        (
            "queue-new begin queue-new queue-2 end destroy queue-1 new",
            "queue-allocate 1, allocate 2, destroy, queue-free 1, free 2, allocate 3",
        ),
    ] {
        assert_eq!(calls(&format!("{TORCH} {script}"), &[]), expected, "{script}");
    }
}

#[test]
fn a_free_after_a_fault_does_not_fail_but_other_calls_do() {
    assert_eq!(
        calls(&format!("{TORCH} new queue-new fault -1 queue-2 new"), &[]),
        "allocate 1, queue-allocate 2, pool, error 719"
    );
}

#[test]
fn calls_are_changed_only_where_run_switched_the_pool_off() {
    let by_user = [("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")];
    for (program, variables, expected) in [
        (PLAIN, &[][..], "allocate 1, error 900, error 719"),
        (&format!("--keep-pools {TORCH}"), &[], "pool, allocate 1, pool, error 900, error 719"),
        (TORCH, &by_user, "allocate 1, error 900, error 719"),
    ] {
        let line = format!("{program} new begin new end fault queue-1");
        assert_eq!(calls(&line, variables), expected, "{program}");
    }
}

#[test]
fn only_a_pool_that_was_used_and_on_is_named() {
    let jax_on = [("XLA_PYTHON_CLIENT_ALLOCATOR", "platform")];
    for (line, variables, expected) in [
        (format!("{TORCH} new"), &[][..], ""),
        (format!("{TORCH} new"), &jax_on, ""),
        (format!("{TORCH} new"), &[("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")], ""),
        (format!("--keep-pools {PLAIN} new"), &[], ""),
        (format!("--keep-pools --tool=racecheck {TORCH} new"), &[], ""),
        (format!("--keep-pools {TORCH} new"), &[], "PyTorch's pool was on (--keep-pools)"),
        (format!("{TORCH} pin=8"), &[], ""),
        (format!("{PLAIN} pin=4096 new=2000000"), &[], ""),
        (format!("{TORCH} pin=4096"), &[], "PyTorch's pool of pinned memory was on"),
        (
            format!("{JAX} new"),
            &jax_on,
            "XLA's pool was on (XLA_PYTHON_CLIENT_ALLOCATOR is set, and not to cuda_async)",
        ),
    ] {
        let outcome = run(&line, variables);
        assert_eq!(outcome.status, 0, "{line}");
        assert_eq!(notes(&outcome).split(", so").next(), Some(expected), "{line}");
    }
}

#[test]
fn streamcheck_is_suggested_for_a_framework_with_several_streams() {
    let is_suggested = |line: String| notes(&run(&line, &[])).contains("--tool streamcheck");
    assert!(is_suggested(format!("{TORCH} new stream")));
    assert!(!is_suggested(format!("{PLAIN} new stream")));
    assert!(!is_suggested(format!("--tool=all {TORCH} new stream")));
}

#[test]
fn streamcheck_runs_unless_it_would_repeat_memcheck() {
    for (line, runs) in [
        (format!("--tool=all {TORCH} new"), 5),
        (format!("--tool=all {PLAIN} new"), 4),
        (format!("--tool=all {JAX} new"), 4),
        (format!("--tool=all sh -c $1\tqueue-1 train.py {PLAIN}"), 5),
        (format!("--tool=all --keep-pools {TORCH} new"), 4),
        (format!("--tool=streamcheck {PLAIN} new"), 1),
    ] {
        let outcome = run(&line, &[]);
        assert_eq!((outcome.status, &outcome.json()["runs"]), (0, &json!(runs)), "{line}");
    }
}

#[test]
fn streamcheck_is_memcheck_with_stream_ordered_allocators() {
    let sandbox = Sandbox::new();
    let outcome = run_in(
        &sandbox,
        "--tool=streamcheck printenv PYTORCH_CUDA_ALLOC_CONF PYTORCH_NO_CUDA_MEMORY_CACHING",
        &[
            ("PYTORCH_CUDA_ALLOC_CONF", "backend:native,max_split_size_mb:64"),
            ("STAND_IN_OPTIONS", "--track-stream-ordered-races"),
        ],
    );
    assert_eq!(outcome.stderr, "max_split_size_mb:64,backend:cudaMallocAsync\n");
    let arguments = sandbox.read("arguments");
    assert!(
        arguments.contains("--tool memcheck") && arguments.contains("ordered-races use-after-free")
    );
}

#[test]
fn cupys_pool_is_switched_off_from_inside() {
    let sandbox = Sandbox::new();
    sandbox.write("cupy.py", std::fs::read(fixture("stand-ins/cupy.py")).unwrap());
    sandbox.write("a.py", "import cupy\nprint(cupy.allocate(8), cupy.allocate(1 << 40))");
    let allocated = |option: &str| run_in(&sandbox, &format!("{option} python3 a.py"), &[]).stderr;
    assert_eq!(
        ["--tool=memcheck", "--tool=streamcheck", "--keep-pools"].map(allocated),
        ["plain OutOfMemoryError\n", "async async\n", "pool pool\n"]
    );
}

#[test]
fn pools_are_switched_off_in_a_python_that_does_not_get_pythonpath() {
    let sandbox = Sandbox::new();
    let cupy = std::fs::read_to_string(fixture("stand-ins/cupy.py")).unwrap();
    let load =
        "try: import extension\nexcept ImportError as error: assert 'has loaded' in str(error)";
    sandbox.write("cupy.py", format!("{load}\n{cupy}"));
    let path = format!("sys.path += ['.', '{}']", BUILT.display());
    sandbox.write("a.py", format!("import sys\n{path}\nimport cupy\nprint(cupy.allocate(8))"));
    for python in ["python3 -I", "python3 -ES -Xdev", "env PYTHONPATH=. python3"] {
        assert_eq!(run_in(&sandbox, &format!("{python} a.py"), &[]).stderr, "plain\n", "{python}");
    }
}

#[test]
fn memcheck_tracks_frees_unless_the_program_is_python() {
    for (program, is_tracked) in [("true", true), ("python3 -V", false), ("env ./launcher", false)]
    {
        let sandbox = Sandbox::new();
        sandbox.write("launcher", "#!/usr/bin/env python3\n").make_executable("launcher");
        run_in(&sandbox, program, &[("STAND_IN_OPTIONS", "--track-stream-ordered-races")]);
        assert_eq!(sandbox.read("arguments").contains("ordered-races"), is_tracked, "{program}");
    }
}

#[test]
fn a_copy_that_xla_waits_for_is_no_race() {
    let sandbox = Sandbox::new();
    let race = std::fs::read_to_string(fixture("stand-ins/jax-false-free.txt")).unwrap();
    for (report, expected) in [(race.clone(), 0), (race.replace("AsyncAllocator", "Other"), 1)] {
        sandbox.write("report", report).write("script", "cat report >>$STAND_IN_LOG");
        assert_eq!(findings(&run_in(&sandbox, "sh script", &[]).json()).len(), expected);
    }
}

#[test]
fn only_a_sanitizer_that_leaks_python_frames_is_made_to_borrow_them() {
    for (version, library, expected) in [
        ("2025.3.1.0", SANITIZER_LIBRARY, "3 frames, freed"),
        ("2025.4.0.0", SANITIZER_LIBRARY, "3 frames, freed"),
        ("2025.4.1.0", SANITIZER_LIBRARY, "3 frames, leaked"),
        ("2025.3.1.0", OTHER_LIBRARY, "3 frames, leaked"),
    ] {
        let line = format!("python3 {} {library}", fixture("stand-ins/frames.py"));
        assert_eq!(calls(&line, &[("STAND_IN_VERSION", version)]), expected, "{version} {library}");
    }
}

#[test]
fn rmm_is_named_since_its_pool_cannot_be_switched_off() {
    for (script, is_named) in [
        (format!("{RMM} new; {PLAIN} new=2000000"), true),
        (format!("{WITH_RMM_HEADERS} new"), true),
        (format!("{WITH_RMM_HEADERS} info; {PLAIN} new"), false),
    ] {
        let outcome = run(&format!("sh -c {}", script.replace(' ', "\t")), &[]);
        assert_eq!(notes(&outcome).contains("RMM allocated memory"), is_named, "{script}");
    }
}

/// With the stand-in driver as the sanitizer's NVTX library, in a program that counts as Python.
fn run_with_slabs(options: &str, version: &str, script: &str) -> Outcome {
    let variables = [("NVTX_INJECTION64_PATH", "libcuda.so.1"), ("STAND_IN_VERSION", version)];
    let script = script.replace(' ', "\t");
    run(&format!("{options} sh -c {TORCH}\t{script} train.py"), &variables)
}

fn calls_with_slabs(options: &str, version: &str, script: &str) -> String {
    run_with_slabs(options, version, script).stderr.lines().join(", ")
}

#[test]
fn each_kind_of_copy_that_leaves_its_block_is_refused_under_its_own_name() {
    for (word, most, call) in [
        ("rows", 3, "cuMemcpy2D"),
        ("word-rows", 3, "cuMemsetD2D32"),
        ("batch-rows", 3, "cuMemcpy3DBatchAsync"),
        ("array-rows", 3, "cuMemcpy3DBatchAsync"),
        ("fill-node-rows", 3, "cuGraphAddNode"),
        ("copy-node-rows", 3, "cuGraphAddNode"),
        ("to-array", 40, "cuMemcpyDtoA"),
    ] {
        let script = format!("new {word}={most} {word}={}", most + 1);
        let outcome = run_with_slabs("--tool=memcheck", "2025.3.1", &script);
        assert!(
            outcome.stderr.ends_with("block 1+40\ncopy\nerror 1\n"),
            "{word}: {}",
            outcome.stderr
        );
        let summary = outcome.json()["findings"][0]["summary"].to_string();
        assert!(outcome.status == 1 && summary.contains(call), "{word}: {summary}");
    }
}

#[test]
fn pytorchs_blocks_are_cut_from_slabs_and_described() {
    for (script, expected) in [
        ("new=512 -1 new", "block 513+512, no-block 1, block 1537+40"),
        (
            "new new -513 -1 info new=700",
            "block 513+40, block 1025+40, no-block 513, no-block 1, wait, block 1+700",
        ),
        (
            "new share=513 -1 -513 empty-cache",
            "block 513+40, handle-1+512, no-block 1, no-block 513, wait, no-heap 1, free 1",
        ),
        ("info -1 info", "no-block 1, wait, no-heap 1, free 1"),
        // Little is resting, so there is a new slab. Then much is.
        (
            "new=2000000 new=20000000 -33554433 new=20000000 -35554817 new=20000000",
            "allocate 33554433, heap 33554433, block 33554433+2000000, block 35554817+20000000, no-block 33554433, \
             allocate 67108865, heap 67108865, block 67108865+20000000, no-block 35554817, wait, block 33554433+20000000",
        ),
        ("fill=9+32 fill=9+33 -1 fill=1+1", "fill 9, error 1, no-block 1, error 1"),
        ("end-context fill=9+33 info", "fill 9"),
        (
            "begin new -1 end destroy info",
            "allocate 33554433, destroy, no-block 1, wait, no-heap 1, free 1",
        ),
    ] {
        assert_eq!(
            calls_with_slabs("--tool=memcheck", "2025.3.1", &format!("new {script}")),
            format!("allocate 1, heap 1, block 1+40, {expected}"),
        );
    }
}

#[test]
fn blocks_are_allocations_where_the_sanitizer_may_need_that() {
    for (options, version) in [
        ("--tool=initcheck", "2025.3.1"),
        ("-X--leak-check\tfull", "2025.3.1"),
        ("--tool=memcheck", "2024.1.0"),
    ] {
        assert_eq!(calls_with_slabs(options, version, "new -1"), "allocate 1, free 1", "{options}");
    }
}

#[test]
fn each_known_build_of_pytorch_keeps_what_its_pool_did_beside_caching() {
    for (script, expected) in [
        ("new=0 new raw-new -1 raw-2", "allocate 1, allocate 2, free 1, free 2"),
        ("new=2000000000 new", "pool, OutOfMemoryError, allocate 1"),
        (
            "new new=513 -2 bytes=0 reset-peaks bytes=0 reset-totals bytes=0 bytes=1",
            "allocate 1, allocate 2, free 2, 512 1536 1536 1024, 512 512 1536 1024, 512 512 0 0, error 101",
        ),
        // That is 1,024 bytes.
        (
            "fraction=0.00000095367431640625 new new=513 new=512",
            "allocate 1, pool, OutOfMemoryError, allocate 2",
        ),
        ("new share=1 share=2", "allocate 1, handle-1+0, error 1"),
    ] {
        for build in [CURRENT, OLD, STRIPPED] {
            let outcome = run(&format!("{} {script}", torch(build)), &[]);
            assert_eq!(outcome.stderr.lines().join(", "), expected, "{build}: {script}");
            assert_eq!(notes(&outcome), "", "{build}: {script}");
        }
    }
}

#[test]
fn pytorchs_pool_serves_only_a_mempool_and_is_then_named() {
    for (script, expected, note) in [
        (
            "open-pool new close-pool new -1 -2",
            "pool, allocate 1, allocate 2, to pool, free 1, free 2",
            "PyTorch's pool was on (the program asked for it)",
        ),
        (
            "raw-new open-pool raw-1 raw-new close-pool raw-2",
            "allocate 1, free 1, pool, allocate 2, to pool, free 2",
            "PyTorch's pool was on (the program asked for it)",
        ),
        // A graph has a private pool too.
        ("open-pool begin new end close-pool", "allocate 1", ""),
    ] {
        let outcome = run(&format!("{TORCH} {script}"), &[]);
        assert_eq!(outcome.stderr.lines().join(", "), expected, "{script}");
        assert_eq!(notes(&outcome).split(", so").next(), Some(note), "{script}");
    }
}

#[test]
fn an_unknown_build_of_pytorch_keeps_its_pool_and_is_not_clean() {
    let outcome = run(&format!("{} new=2000000000 new", torch(UNKNOWN)), &[]);
    assert_eq!(outcome.stderr, "pool\nOutOfMemoryError\npool\nallocate 1\n");
    assert_eq!((outcome.status, &outcome.json()["problems"][0]["kind"]), (3, &json!("stuck-pool")));

    let script = format!("{} new", torch(UNKNOWN));
    assert_eq!(run(&format!("--keep-pools {script}"), &[]).status, 0);
    assert_eq!(run(&format!("--tool racecheck {script}"), &[]).status, 0);
    assert_eq!(run(&script, &[("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")]).status, 0);
}
