//! Reports that are no bug of the user's. The logs are synthetic.

use crate::support::{Sandbox, analyze, each, fixture, log};

fn run(report: &[&str], host: &[&str], ending: &str) -> String {
    let mut lines = vec!["COMPUTE-SANITIZER".to_owned(), report.join("\n=========     ")];
    lines.push("    Saved host backtrace up to driver entry point at kernel launch time".into());
    lines.extend(host.iter().map(|frame| format!("        Host Frame: {frame}")));
    lines.extend(["", ending, "ERROR SUMMARY: 1 error"].map(String::from));
    lines.iter().map(|line| format!("========= {line}\n")).collect()
}

const MAIN: &str = "main in app.cu:9 [0x20] in app";
const CUBLAS: &str = "cublasSgemm_v2 [0x10] in libcublas.so.13";
const THREAD: &str = "by thread (0,0,0) in block (0,0,0)";

#[test]
fn only_a_closed_kernel_makes_a_race_a_note() {
    let original = log("synthetic/cudnn_race.log");
    for (kernel, status) in [
        ("nvjet_tst_64x8_64x16_2x1_v_bz_TNT", 0),
        ("sm90_xmma_fprop_implicit_gemm_f16f16", 0),
        ("void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64_tn_align4>(T1::Params)", 0),
        ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgs)", 0),
        ("void cutlass::Kernel2<MyGemm>(T1::Params)", 1),
        ("cudnn_like_softmax(float *)", 1),
        ("cutlass_fp8_epilogue(float *)", 1),
    ] {
        let log =
            original.replace("cudnn_generated_fort_native_sdpa_sm90_flash_fprop_kernel0_0", kernel);
        assert_eq!(Sandbox::new().run(&[], log).status, status, "{kernel}");
    }
    let with_users_line = original.replace("+0x2f0", "+0x2f0 in mine.cu:4");
    assert_eq!(each(&analyze(with_users_line), "cause"), ["shared-race"]);
    let unprinted = original.replace("(1 error", "(200 errors");
    assert_eq!(Sandbox::new().run(&[], unprinted).status, 1);
}

#[test]
fn a_memory_fault_in_a_closed_kernel_fails_unless_its_library_is_ignored() {
    let read = ["Uninitialized __global__ memory read of size 4 bytes", "at gemv+0x10", THREAD];
    assert_eq!(each(&analyze(run(&read, &[CUBLAS, MAIN], "")), "cause"), ["closed-kernel"]);

    let fault =
        run(&["Invalid __global__ read of size 4 bytes", "at nvjet_tst+0x10", THREAD], &[], "");
    let sandbox = Sandbox::new();
    for (library, status) in [("cudnn", 1), ("cublas", 0), ("libcublas*", 0), ("cuBLAS", 0)] {
        sandbox
            .write("sanalyze.toml", format!("[[ignore]]\nlibrary = '{library}'\nreason = 'filed'"));
        assert_eq!(sandbox.run(&[], &fault).status, status, "{library}");
    }
}

#[test]
fn a_note_that_ends_the_context_leaves_the_rest_unchecked() {
    let report = ["Barrier error detected. Divergent thread(s) in block.", "at gemv+0x10", THREAD];
    let sticky = "Program hit cudaErrorLaunchFailure (error 719) due to \"unspecified launch \
                  failure\" on CUDA API call to cudaDeviceSynchronize.";
    assert_eq!(analyze(run(&report, &[CUBLAS, MAIN], ""))["verdict"], "clean");
    assert_eq!(analyze(run(&report, &[CUBLAS, MAIN], sticky))["verdict"], "inconclusive");
}

fn failed(call: &str, error: &str, message: &str) -> String {
    format!("Program hit {error} (error 1) due to \"{message}\" on CUDA API call to {call}.")
}

#[test]
fn a_retried_allocation_is_a_note_only_if_the_program_finished() {
    let report = failed("cudaMalloc", "cudaErrorMemoryAllocation", "out of memory");
    let torch = "c10::cuda::CUDACachingAllocator::malloc() [0x10] in libc10_cuda.so";
    let extension = "grow() [0x10] in /venv/site-packages/ext/_C.so";
    for (host, ending, severity) in [
        (&[torch, MAIN][..], "", "note"),
        (&[torch, MAIN], "Target application returned an error", "error"),
        (&[extension, torch, MAIN], "", "error"),
        (&[MAIN], "", "error"),
    ] {
        assert_eq!(
            each(&analyze(run(&[&report], host, ending)), "severity"),
            [severity],
            "{host:?}"
        );
    }
}

#[test]
fn probes_are_known_by_their_library() {
    let invalid = |call| failed(call, "CUDA_ERROR_INVALID_VALUE", "invalid argument");
    for (report, frame) in [
        (invalid("cuMemRetainAllocationHandle"), "[0x10] in mca_accelerator_cuda.so"),
        (invalid("cuGetProcAddress_v2"), "[0x10] in /venv/site-packages/cuda/bindings/cydriver.so"),
        (invalid("cuPointerGetAttribute"), "ijl_apply_generic [0x10] in libjulia-internal.so.1"),
        (
            failed("cuMemCreate", "CUDA_ERROR_NOT_PERMITTED", "operation not permitted"),
            "[0x10] in libnccl.so.2",
        ),
        (
            failed("cuCtxGetDevice", "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"),
            "[0x10] in /venv/site-packages/cuda/core/_device.so",
        ),
    ] {
        assert_eq!(
            each(&analyze(run(&[&report], &[frame, MAIN], "")), "cause"),
            ["benign-probe"],
            "{frame}"
        );
        assert_eq!(each(&analyze(run(&[&report], &[MAIN], "")), "cause"), ["api-misuse"]);
    }
}

#[test]
fn a_known_false_report_fails_but_is_not_confirmed() {
    for (kernel, confidence) in
        [("void cub::DeviceReduceKernel<short>(T1 *)", "possible"), ("mine()", "confirmed")]
    {
        let at = format!("at {kernel}+0x10");
        let report =
            ["Invalid __shared__ read of size 16 bytes", &at, THREAD, "Address 0x8 is misaligned"];
        let result = analyze(run(&report, &[MAIN], ""));
        assert_eq!(
            (each(&result, "confidence"), each(&result, "severity")),
            (vec![confidence], vec!["error"])
        );
    }
}

#[test]
fn a_bulk_copy_may_only_cross_into_the_next_mapping() {
    let crossing = log("synthetic/bulk_copy_across_mappings.log");
    for (log, is_doubted) in [
        (crossing.clone(), true),
        (crossing.replace("size 4194304", "size 4194000"), false),
        (crossing.replace("3ffe00", "400000"), false),
        (crossing.replace("size 1024", "size 16").replace("3ffe00", "3ffff8"), false),
    ] {
        let result = analyze(&log);
        assert_eq!(each(&result, "severity"), ["error"]);
        assert_eq!(result.to_string().contains("expandable_segments"), is_doubted, "{log}");
    }
}

#[test]
fn a_bulk_copy_is_not_doubted_as_a_zero_filling_one() {
    let report = [
        "Invalid __shared__ write of size 16 bytes",
        "at cp_async_bulk+0x10",
        THREAD,
        "Address 0x2c00 is out of bounds",
    ];
    assert!(analyze(run(&report, &[MAIN], "")).to_string().contains("for cp.async.bulk before"));
}

#[test]
fn memory_from_another_process_is_not_known_to_be_uninitialized() {
    for (allocator, confidence) in
        [("cudaMalloc", "confirmed"), ("cudaIpcOpenMemHandle", "possible")]
    {
        let sandbox = Sandbox::new();
        for file in std::fs::read_dir(fixture("runs/init_partial_memset")).unwrap().flatten() {
            let text = std::fs::read_to_string(file.path()).unwrap();
            let name = format!("saved/{}", file.file_name().display());
            sandbox.write(&name, text.replace("cudaMalloc", allocator));
        }
        assert_eq!(each(&sandbox.json(&["saved"], ""), "confidence"), [confidence]);
    }
}
