//! What `run` does about the frameworks' pools, against the stand-ins in `fixtures/stand-ins`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::json;

use crate::support::*;

/// The recorder knows an allocator by its path.
const TORCH: &str = "libc10_cuda";
const JAX: &str = "xla_cuda_plugin";
const RMM: &str = "librmm";
const PLAIN: &str = "plain";
const SANITIZER_LIBRARY: &str = "libsanitizer-collection.so";
const OTHER_LIBRARY: &str = "libprofiler.so";

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    let compile = |source: &str, options: &[&str]| {
        let mut cc = Command::new("cc");
        cc.current_dir(&directory).arg(fixture(source)).args(options);
        assert!(cc.status().unwrap().success());
    };
    compile(
        "stand-ins/pools.c",
        &["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"],
    );
    for name in [TORCH, JAX, RMM, PLAIN] {
        compile("stand-ins/framework.c", &["libcuda.so.1", "-o", name]);
    }
    compile("stand-ins/framework.c", &["-shared", "-fPIC", "libcuda.so.1", "-o", "libc10_cuda.so"]);
    for name in [SANITIZER_LIBRARY, OTHER_LIBRARY] {
        compile("stand-ins/backtraces.c", &["-shared", "-fPIC", "-o", name]);
    }
    directory
});

fn run_in(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = sandbox.command(&["run", "--format=json"]);
    let path =
        format!("{}:{}:{}", fixture("stand-ins"), BUILT.display(), std::env::var("PATH").unwrap());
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
        "allocate 1, queue-allocate 2, error 719"
    );
}

#[test]
fn calls_are_changed_only_where_run_switched_the_pool_off() {
    let by_user = [("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")];
    for (program, variables) in
        [(PLAIN, &[][..]), (&format!("--keep-pools {TORCH}"), &[]), (TORCH, &by_user)]
    {
        assert_eq!(
            calls(&format!("{program} new begin new end fault -1"), variables),
            "allocate 1, error 900, error 719",
            "{program}"
        );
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
    assert!(notes(&run(&format!("{RMM} new=2000000"), &[])).contains("cuda_memory_resource"));
}

/// With the stand-in driver as the sanitizer's NVTX library, in a program that counts as Python.
fn calls_with_slabs(options: &str, version: &str, script: &str) -> String {
    let variables = [("NVTX_INJECTION64_PATH", "libcuda.so.1"), ("STAND_IN_VERSION", version)];
    let script = script.replace(' ', "\t");
    calls(&format!("{options} sh -c {TORCH}\t{script} train.py"), &variables)
}

#[test]
fn pytorchs_blocks_are_cut_from_slabs_and_described() {
    for (script, expected) in [
        ("new=512 -1 new", "block 513+512, no-block 1, block 1537+40"),
        (
            "new new -513 -1 info new=700",
            "block 513+40, block 1025+40, no-block 513, no-block 1, wait, block 1+700",
        ),
        ("info -1 info", "no-block 1, wait, no-heap 1, free 1"),
        // Little is resting, so there is a new slab. Then much is.
        (
            "new=2000000 new=20000000 -33554433 new=20000000 -35554817 new=20000000",
            "allocate 33554433, heap 33554433, block 33554433+2000000, block 35554817+20000000, no-block 33554433, \
             allocate 67108865, heap 67108865, block 67108865+20000000, no-block 35554817, wait, block 33554433+20000000",
        ),
        ("fill=9+32 fill=9+33 -1 fill=1+1", "fill 9, error 1, no-block 1, error 1"),
        ("rows=3 rows=4", "copy, error 1"),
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

fn with_stand_in_torch(program: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("torch.py", std::fs::read(fixture("stand-ins/torch.py")).unwrap());
    sandbox.write("train.py", format!("import pickle, sys, torch\n{program}"));
    run_in(&sandbox, "python3 -u train.py", &[]).stderr.lines().join(", ")
}

#[test]
fn pytorch_still_counts_and_limits_its_memory() {
    let program =
        "show = lambda: print(*torch._C._cuda_memoryStats(0)['allocated_bytes']['all'].values(), file=sys.stderr)
torch.call('new', 'new=513', '-2'); show()
torch._C._cuda_resetPeakMemoryStats(0); show()
torch._C._cuda_setMemoryFraction(0.5, 0); torch.call('new=513', 'new=512')";
    assert_eq!(
        with_stand_in_torch(program),
        "allocate 1, allocate 2, free 2, 512 1536 1536 1024, 512 512 1536 1024, error 2, allocate 3"
    );
}

#[test]
fn pytorch_still_raises_its_own_error_when_out_of_memory() {
    let program = "for text in ['out of memory', 'invalid argument']:
    error = torch.AcceleratorError('CUDA error: ' + text)
    error = pickle.loads(pickle.dumps(error))
    print(isinstance(error, torch.OutOfMemoryError), error, type(error)('again'))";
    assert_eq!(
        with_stand_in_torch(program),
        "True CUDA out of memory. again, False CUDA error: invalid argument again"
    );
}

#[test]
fn pytorchs_pool_is_on_only_while_the_program_uses_one_of_its_own() {
    let program = "torch._C._cuda_cudaCachingAllocator_enable(True); print(torch.is_pool_on())
torch.cuda.memory._cuda_beginAllocateCurrentThreadToPool(); print(torch.is_pool_on())
torch.cuda.memory._cuda_endAllocateToPool(); print(torch.is_pool_on())";
    assert_eq!(with_stand_in_torch(program), "False, True, False");
}
