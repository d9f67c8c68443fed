use serde_json::{Value, json};

use crate::support::*;

const ATOMICS: &str = "cccl-atomic-storage-miscompile";
const LAYOUT: &str = "no-unique-address-layout";
const VOLATILE: &str = "volatile-atomic-codegen";

fn finds(cause: &str, options: &str) -> bool {
    let arguments: Vec<_> = ["doctor"].into_iter().chain(options.split(' ')).collect();
    each(&Sandbox::new().json(&arguments, ""), "cause").contains(&cause)
}

#[test]
fn both_sides_of_each_atomic_storage_boundary() {
    // nvcc, CCCL, and whether a debug and a release build are exposed.
    for (nvcc, cccl, debug, release) in [
        ("12.9", "2.7.0", false, false),
        ("12.9", "2.8.0", true, true),
        ("12.9", "2.8.3", true, true),
        ("12.9", "2.8.4", false, false),
        ("12.9", "3.1.4", false, false),
        ("12.9", "3.2.0", false, true),
        ("12.9", "3.5.0", false, true),
        ("12.1", "2.8.2", false, true),
        ("12.2", "2.8.2", true, true),
        ("13.0", "2.8.2", true, true),
        ("13.1", "2.8.2", false, false),
        ("13.0", "3.2.0", false, true),
        ("13.1", "3.2.0", false, false),
    ] {
        let options = format!("--nvcc {nvcc} --cccl {cccl}");
        assert_eq!(
            (finds(ATOMICS, &options), finds(ATOMICS, &format!("{options} --ndebug"))),
            (debug, release),
            "{options}"
        );
    }
    assert_eq!(
        ["12.8", "12.9", "13.0"].map(|nvcc| finds(ATOMICS, &format!("--nvcc {nvcc}"))),
        [false, true, false]
    );
}

#[test]
fn both_sides_of_the_other_boundaries() {
    for (cause, exposed, safe) in [
        (LAYOUT, "--nvcc 12.8 --host-compiler clang", "--nvcc 12.9 --host-compiler clang"),
        (
            LAYOUT,
            "--nvcc 12.4 --host-compiler clang --std 17",
            "--nvcc 12.4 --host-compiler clang --std 20",
        ),
        (LAYOUT, "--nvcc 12.4 --host-compiler clang", "--nvcc 12.4 --host-compiler gcc"),
        (VOLATILE, "--nvcc 12.5", "--nvcc 12.6"),
        (VOLATILE, "--nvcc 12.6 --cccl 2.4.0", "--nvcc 12.4 --cccl 2.5.0"),
        (VOLATILE, "--nvcc 11.8", "--nvcc 14.0"),
    ] {
        assert!(finds(cause, exposed) && !finds(cause, safe), "{exposed} / {safe}");
    }
    let severity = |cccl| {
        Sandbox::new().json(&["doctor", "--nvcc=12.8", "--host-compiler=clang", "--cccl", cccl], "")
            ["findings"][0]["severity"]
            .take()
    };
    assert_eq!((severity("2.7.0"), severity("2.8.4")), (json!("warning"), json!("note")));
}

#[test]
fn findings_with_their_gates() {
    let outcome = Sandbox::new()
        .run(&["doctor", "--nvcc=12.4", "--cccl=2.8.2", "--host-compiler=clang", "--std=17"], "");
    assert_eq!(outcome.status, 1);
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn what_is_unknown_is_not_clean() {
    let outcome = Sandbox::new().run(&["doctor", "--nvcc", "12.8"], "");
    assert!(outcome.status == 3 && outcome.stdout.contains("--host-compiler"));
    assert_eq!(Sandbox::new().run(&["doctor", "--nvcc", "13.2"], "").status, 0);
}

/// A synthetic toolkit: the two headers that hold versions, and an nvcc that cannot be run.
fn toolkit() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("cuda/bin/nvcc", "")
        .write("cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION  12090\n")
        .write("cuda/include/cuda/std/__cccl/version.h", "#define CCCL_VERSION 2008002\n")
        .write("cccl/cuda/std/__cccl/version.h", "#define CCCL_VERSION 3002000\n");
    #[cfg(unix)]
    sandbox.make_executable("cuda/bin/nvcc");
    sandbox
}

#[test]
fn a_compilation_database() {
    let sandbox = toolkit();
    let gate =
        sandbox.json(&["doctor", "--nvcc", "12.9"], "")["findings"][0]["gate"]["code"].take();
    sandbox
        .write("gate.h", gate.as_str().unwrap())
        .write("plain.cu", "#include <cuda/atomic>")
        .write("gated.cu", "#include \"gate.h\"\n#include <cuda/atomic>")
        .write("late.cu", "#include <cuda/atomic>\n#include \"gate.h\"")
        .write("includes.rsp", "-I cccl");
    for (command, verdict) in [
        ("cuda/bin/nvcc plain.cu", "findings"),
        ("cuda/bin/nvcc gated.cu", "clean"),
        ("cuda/bin/nvcc late.cu", "findings"),
        ("cuda/bin/nvcc -include gate.h plain.cu", "clean"),
        ("ccache cuda/bin/nvcc -D_LIBCUDACXX_ATOMIC_UNSAFE_AUTOMATIC_STORAGE= plain.cu", "clean"),
        ("cuda/bin/nvcc -D_CCCL_ATOMIC_UNSAFE_AUTOMATIC_STORAGE plain.cu", "findings"),
        ("cuda/bin/nvcc --options-file includes.rsp plain.cu", "clean"),
        ("cuda/bin/nvcc -isystem cccl plain.cu", "findings"),
        ("cuda/bin/nvcc -isystem cccl -isystem cuda/include plain.cu", "clean"),
        ("cuda/bin/nvcc -Icccl -isystem cccl plain.cu", "findings"),
        ("cuda/bin/nvcc -Icccl -DNDEBUG plain.cu", "findings"),
        ("cuda/bin/nvcc --options-file missing.rsp plain.cu", "inconclusive"),
        ("elsewhere/nvcc plain.cu", "inconclusive"),
    ] {
        let unit = json!({ "directory": sandbox.path(""), "file": command.rsplit(' ').next(), "command": command });
        sandbox.write("compile_commands.json", json!([unit]).to_string());
        assert_eq!(
            sandbox.json(&["doctor", "--compile-commands", "compile_commands.json"], "")["verdict"],
            verdict,
            "{command}"
        );
    }
}

#[cfg(unix)]
#[test]
fn this_machines_toolkit() {
    let sandbox = toolkit();
    let outcome = finish(
        sandbox.command(&["doctor", "--format=json"]).env("PATH", sandbox.path("cuda/bin")),
        "",
    );
    assert_eq!(each(&outcome.json(), "cause"), [ATOMICS]);
}

#[test]
fn a_wild_access_through_an_mdspan_names_the_layout_only_where_exposed() {
    let cause = |parameter: &str, nvcc| {
        let input = log("2026.4/param_layout_mismatch.log")
            .replace("clear(Span)", &format!("clear({parameter})"));
        Sandbox::new().json(&["--nvcc", nvcc, "--host-compiler=clang", "--std=17"], input)
            ["findings"][0]["cause"]
            .take()
    };
    let mdspan = "cuda::std::__4::mdspan<float, cuda::std::__4::extents<int, (unsigned long)4>>";
    assert_eq!(cause(mdspan, "12.6"), LAYOUT);
    assert_eq!(cause(mdspan, "12.9"), "wild-pointer");
    assert_eq!(cause(&format!("{mdspan} *"), "12.6"), "wild-pointer");
}

#[test]
fn build_logs() {
    let warning = log("wrapped/build-then-run.log").lines().next().unwrap().to_owned();
    assert_eq!(each(&analyze(&warning), "cause"), ["atomic-on-local"]);
    assert_eq!(
        each(&analyze(format!("{warning}\n{}", log("2026.4/device_trap.log"))), "cause"),
        ["device-trap", "atomic-on-local"]
    );
    assert_eq!(
        each(
            &analyze("/cuda/include/device_atomic_functions.hpp(80) Error: unsupported operation"),
            "cause"
        ),
        ["atomic-on-local"]
    );
    assert_eq!(
        analyze("/src/solver.cu(80) Error: unsupported operation")["verdict"],
        "inconclusive"
    );
}

const CCCL_2_4: &str = "cuda/std/detail/libcxx/include/__cccl/version.h";

/// A synthetic CUDA 12.8, whose only hazard needs clang.
fn toolkit_12_8() -> Sandbox {
    let sandbox = toolkit();
    sandbox
        .write("cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION 12080\n")
        .write("cuda/include/cuda/std/__cccl/version.h", "#define CCCL_VERSION 2007000\n");
    sandbox
}

fn examine(sandbox: &Sandbox, commands: &[&str], environment: &[(&str, &str)]) -> Value {
    let unit =
        |command| json!({ "directory": sandbox.path(""), "file": "k.cu", "command": command });
    sandbox.write("compile_commands.json", Value::from_iter(commands.iter().map(unit)).to_string());
    let mut command = sandbox.command(&["doctor", "--compile-commands=.", "--format=json"]);
    finish(command.envs(environment.iter().copied()), "").json()
}

#[cfg(unix)]
#[test]
fn units_behind_kokkos_wrapper_are_examined() {
    let sandbox = toolkit_12_8();
    let folder = sandbox.path("cuda/bin").display().to_string();
    for (default, command, verdict) in [
        ("", "kokkos/bin/nvcc_wrapper", "clean"),
        ("", "kokkos/bin/nvcc_wrapper -ccbin clang++", "findings"),
        ("clang++", "kokkos/bin/nvcc_wrapper", "findings"),
    ] {
        let environment = [("PATH", &*folder), ("NVCC_WRAPPER_DEFAULT_COMPILER", default)];
        let result = examine(&sandbox, &["cuda/bin/nvcc", command], &environment);
        assert_eq!(result["verdict"], verdict, "{default} {command}");
    }
}

#[test]
fn the_environment_names_the_host_compiler() {
    let sandbox = toolkit_12_8();
    let prepended = ("NVCC_PREPEND_FLAGS", " -ccbin=/opt/bin/clang++");
    for (environment, plain, with_gcc) in [
        (&[][..], "clean", "clean"),
        (&[prepended], "findings", "clean"),
        (&[("NVCC_CCBIN", "clang++")], "findings", "clean"),
        (&[("NVCC_APPEND_FLAGS", "-ccbin clang++")], "findings", "findings"),
        (&[("NVCC_CCBIN", "g++"), prepended], "findings", "clean"),
        (&[("NVCC_APPEND_FLAGS", "-std=c++20"), prepended], "clean", "clean"),
    ] {
        let verdict = |command| examine(&sandbox, &[command], environment)["verdict"].take();
        assert_eq!(verdict("cuda/bin/nvcc"), plain, "{environment:?}");
        assert_eq!(verdict("cuda/bin/nvcc -ccbin g++"), with_gcc, "{environment:?}");
        let mut local = sandbox.command(&["doctor", "--format=json"]);
        local.env("CUDACXX", sandbox.path("cuda/bin/nvcc")).envs(environment.iter().copied());
        assert_eq!(finish(&mut local, "").json()["verdict"], plain, "{environment:?}");
    }
}

#[test]
fn a_ccbin_that_was_stripped_from_the_database() {
    let record = "CMakeFiles/3.28.3/CMakeCUDACompiler.cmake";
    let cache = "CMakeCache.txt";
    for (files, verdict) in [
        (&[][..], "inconclusive"),
        (&[(cache, "CMAKE_CUDA_HOST_COMPILER:FILEPATH=/usr/bin/clang++")], "findings"),
        (&[(cache, "CMAKE_CUDA_FLAGS:STRING=-g -ccbin clang++")], "findings"),
        (
            &[(cache, ""), (record, "set(CMAKE_CUDA_HOST_COMPILER \"/usr/bin/clang++\")")],
            "findings",
        ),
        (&[(cache, ""), (record, "set(CMAKE_CUDA_HOST_COMPILER \"\")")], "clean"),
    ] {
        let sandbox = toolkit_12_8();
        for (name, text) in files {
            sandbox.write(name, text);
        }
        let report = examine(&sandbox, &["cuda/bin/nvcc", "/usr/bin/clang++ -c main.cpp"], &[]);
        assert_eq!(report["verdict"], verdict, "{files:?}");
    }
}

#[test]
fn the_standard_library_is_not_the_dialect() {
    let command = "cuda/bin/nvcc -ccbin clang++ -std=c++20 -stdlib=libc++";
    assert_eq!(examine(&toolkit_12_8(), &[command], &[])["verdict"], "clean");
}

#[test]
fn cccl_2_4_has_its_version_elsewhere() {
    let sandbox = toolkit_12_8();
    sandbox
        .write(&format!("old/{CCCL_2_4}"), "#define CCCL_VERSION 2004000")
        .write("old/cuda/std/detail/__config", "#define _LIBCUDACXX_CUDA_API_VERSION CCCL_VERSION");
    let report = examine(&sandbox, &["cuda/bin/nvcc -Iold"], &[]);
    assert_eq!(each(&report, "cause"), [VOLATILE]);
    let gate = report["findings"][0]["gate"]["cmake"].as_str().unwrap();
    assert!(
        gate.starts_with("find_package(CCCL REQUIRED)"),
        "a version would reject CCCL 3: {gate}"
    );
}

#[test]
fn there_is_no_mdspan_before_cccl_2_1() {
    let status =
        |nvcc| Sandbox::new().run(&["doctor", "--host-compiler=clang", "--nvcc", nvcc], "").status;
    assert_eq!(["11.8", "12.1", "12.2"].map(status), [0, 0, 1]);
}

#[test]
fn a_gate_counts_only_where_the_compiler_sees_it() {
    let sandbox = toolkit();
    for (source, verdict) in [
        ("#if 0\nGATE\n#endif", "findings"),
        ("#ifdef WORKAROUND\nGATE\n#endif", "findings"),
        ("#if __CUDACC_VER_MAJOR__ < 12\nGATE\n#endif", "findings"),
        ("#if FROM_A_SYSTEM_HEADER < 2\nGATE\n#endif", "inconclusive"),
        (
            "#if FROM_A_SYSTEM_HEADER < 2\n#define OLD\n#endif\n#ifdef OLD\nGATE\n#endif",
            "inconclusive",
        ),
        ("#if FROM_A_SYSTEM_HEADER < 2\nGATE\n#endif\nGATE", "clean"),
        ("GATE\n#if FROM_A_SYSTEM_HEADER < 2\nGATE\n#endif", "clean"),
        ("#if 1\n#elif 1\nGATE\n#else\nGATE\n#endif", "findings"),
        ("/*\nGATE\n*/", "findings"),
        ("GATE\n#undef _LIBCUDACXX_ATOMIC_UNSAFE_AUTOMATIC_STORAGE", "findings"),
        ("#ifndef K_H // guard\n#define K_H\nGATE\n#endif", "clean"),
        ("#if 0\n#include <cuda/atomic>\n#else\nGATE\n#endif", "clean"),
        ("auto glob = \"/*\";\nGATE", "clean"),
    ] {
        let text = source.replace("GATE", "#define _LIBCUDACXX_ATOMIC_UNSAFE_AUTOMATIC_STORAGE");
        sandbox.write("k.cu", text + "\n#include <cuda/atomic>");
        assert_eq!(examine(&sandbox, &["cuda/bin/nvcc"], &[])["verdict"], verdict, "{source}");
    }
}
