//! Logs of crashes with no sanitizer. Those that are written out here are synthetic.

use serde_json::json;

use crate::support::*;
use sanalyze::model::{Status, Symptom, Tagged};

const ILLEGAL: &str = "an illegal memory access was encountered";
const XID: &str = "[ 81.4] NVRM: Xid (PCI:0000:3b:00):";

fn torch_error() -> String {
    format!("RuntimeError: CUDA error: {ILLEGAL}\n")
}

#[test]
fn each_log_as_a_user_sees_it() {
    for name in
        ["assert", "compiled", "cublas-victim", "dump-progress", "pytest", "synthetic-xid-31"]
    {
        let log = std::fs::read(fixture(&format!("crashes/{name}.log"))).unwrap();
        let outcome = Sandbox::new().run(&[], log);
        assert_eq!(outcome.status, 1);
        insta::assert_snapshot!(name, outcome.stdout);
    }
}

#[test]
fn each_wrapper_is_read() {
    for (line, cause) in [
        ("RuntimeError: Triton Error [CUDA]: STR", "kernel-fault"),
        (
            "XlaRuntimeError: INTERNAL: Failed to launch CUDA kernel: k: CUDA_ERROR_ILLEGAL_ADDRESS: STR",
            "kernel-fault",
        ),
        (
            "E cuda_event.cc:29] Error polling for event status: failed to query event: CUDA_ERROR_ILLEGAL_ADDRESS: STR",
            "kernel-fault",
        ),
        ("CUDARuntimeError: cudaErrorIllegalAddress: STR", "kernel-fault"),
        ("CudaAPIError: [700] Call to cuMemcpyDtoH results in UNKNOWN_CUDA_ERROR", "kernel-fault"),
        ("ERROR: CUDA error: STR (code 700, ERROR_ILLEGAL_ADDRESS)", "kernel-fault"),
        ("  what():  reduce failed to synchronize: cudaErrorIllegalAddress: STR", "kernel-fault"),
        (
            "cudaDeviceSynchronize() error( cudaErrorIllegalAddress): STR Kokkos_Cuda_Instance.cpp:1",
            "kernel-fault",
        ),
        ("n:1:2 [0] init.cc:3 NCCL WARN Cuda failure 700 'STR'", "kernel-fault"),
        ("Failed: Cuda error reduce.cuh:3 'STR'", "kernel-fault"),
        ("Warp CUDA error 700: STR (warp.cu:3)", "kernel-fault"),
        ("[W] Skipping plan 3 due to exception STR", "kernel-fault"),
        ("Exception: Error reading forces: CUDA_ERROR_ILLEGAL_ADDRESS (700)", "kernel-fault"),
        ("Exception: Error launching kernel step: unknown error code (719)", "kernel-fault"),
        ("CUDA Exception: Warp Misaligned Address", "misaligned"),
        ("CUDA Exception: Warp Invalid Address Space", "kernel-fault"),
        ("GPUassert: STR main.cu 3", "kernel-fault"),
        ("CUDA error at a.cu:3 code=716(cudaErrorMisalignedAddress) \"cudaFree(p)\"", "misaligned"),
        (r#"{"log":"RuntimeError: CUDA error: STR\n","stream":"stderr"}"#, "kernel-fault"),
        (r#"    "RuntimeError: CUDA error: STR\n","#, "kernel-fault"),
        ("\x1b[31mRuntimeError\x1b[0m: CUDA error: STR\r", "kernel-fault"),
        ("CUDA error: hardware stack error", "stack-overflow"),
        ("CUDA error: invalid program counter", "kernel-fault"),
        ("CUDA error: uncorrectable ECC error encountered", "hardware-fault"),
        ("CUDA error: uncorrectable NVLink error detected during the execution", "hardware-fault"),
        (
            "CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error",
            "kernel-fault",
        ),
        (
            "Kokkos::View ERROR: out of bounds access label=(\"a\") with indices [9] but extents [9]",
            "out-of-bounds",
        ),
        (
            "Kokkos::View ERROR: attempt to access inaccessible memory space (label=\"a\")",
            "host-pointer",
        ),
        (
            "ERROR: a BoundsError was thrown during kernel execution on thread (1, 1, 1) in block (1, 1, 1).",
            "out-of-bounds",
        ),
        (
            "ERROR: KernelException: exception thrown during kernel execution on device H100",
            "device-trap",
        ),
    ] {
        assert_eq!(each(&analyze(line.replace("STR", ILLEGAL)), "cause"), [cause], "{line}");
    }
}

#[test]
fn the_message_of_each_fault_is_read_back() {
    for status in Status::ALL.iter().filter(|status| status.is_sticky()) {
        let numbers: Vec<_> =
            (700..720).filter(|&number| Status::of_fault_number(number) == Some(*status)).collect();
        assert!(!numbers.is_empty(), "{status}");
        for number in numbers {
            let message = Symptom::of_error_number(number).and_then(Symptom::message).unwrap();
            let report = analyze(format!("CUDA error: {message}\n"));
            assert_eq!((findings(&report).len(), &report["problems"]), (1, &json!([])), "{number}");
        }
    }
}

#[test]
fn an_error_that_is_only_named_is_no_finding() {
    for line in [
        "    with pytest.raises(RuntimeError, match=\"CUDA error: STR\"):",
        "    if \"CUDA error: STR\" in str(error):",
        "E       raise RuntimeError(\"CUDA error: STR\")",
        "  12 | // CUDA error: STR",
        "    \"CUDA error: STR\",",
        "If you see CUDA error: STR, lower the batch size.",
        "Older drivers give `CUDA error: STR` here.",
        "We found that STR in 0.3.",
        "request failed with error code (700)",
        "CUDA kernels launched (700), errors: 0",
        "Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.",
        "a.c:3:5: runtime error: load of misaligned address 0x01 for type 'int'",
        "app: a.c:3: main: Assertion `n > 0' failed.",
        "NCCL error: unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
        "UserWarning: Plan failed with a cudnnException: CUDNN_STATUS_EXECUTION_FAILED",
        "NVRM: Xid (PCI:0000:3b:00): 63, Row Remapper: New row marked for remapping",
    ] {
        assert_eq!(analyze(line.replace("STR", ILLEGAL))["verdict"], "inconclusive", "{line}");
    }
}

#[test]
fn a_cascade_is_one_finding_with_the_first_rank_and_its_traceback() {
    let error = torch_error();
    let log = format!(
        "[rank2]: Traceback (most recent call last):\n\
         [rank2]:   File \"/app/train.py\", line 7, in step\n\
         [rank0]:   File \"/app/train.py\", line 9, in save\n\
         [rank2]: {error}[rank0]: {error}\
         [rank1]: RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`\n"
    );
    // The second puts the traceback across the end of the first buffer.
    for padding in [0, (1 << 20) - 120] {
        let report = analyze("\n".repeat(padding) + &log);
        let [finding] = findings(&report) else { panic!("{report}") };
        assert_eq!(finding["evidence"], json!(["rank 2 was the first in the log to notice"]));
        assert_eq!(finding["location"]["line"], 7);
        assert_eq!(finding["follow_on_reports"], 2);
    }
}

#[test]
fn the_kernel_log_tells_the_machine_from_the_program() {
    for (text, cause, confidence) in [
        (
            "13, Graphics SM Warp Exception on (GPC 0, TPC 0, SM 0): Misaligned Address",
            "misaligned",
            "likely",
        ),
        (
            "31, MMU Fault: faulted @ 0x7f12_3c000000. Fault is of type FAULT_PDE",
            "kernel-fault",
            "possible",
        ),
        ("43, pid=7, name=app, Ch 00000008", "kernel-fault", "possible"),
        (
            "48, An uncorrectable double bit error (DBE) has been detected on GPU",
            "hardware-fault",
            "confirmed",
        ),
        (
            "119, Timeout after 6s of waiting for RPC response from GPU4 GSP!",
            "hardware-fault",
            "likely",
        ),
    ] {
        let report = analyze(format!("{}{XID} {text}\n{XID} 45, Ch 00000009\n", torch_error()));
        assert_eq!(
            (each(&report, "cause"), each(&report, "confidence")),
            (vec![cause], vec![confidence]),
            "{text}"
        );
    }
}

#[test]
fn beside_the_sanitizers_report_errors_are_follow_ons() {
    let reported = overrun("scale", "scale.cu", 3);
    let mut expected = analyze(&reported);
    let with_error = analyze(format!("{reported}{}", torch_error()));
    let [problem] = &with_error["problems"].as_array().unwrap()[..] else { panic!("{with_error}") };
    assert_eq!(problem["kind"], "ended-by-fault");
    expected["problems"] = json!([problem]);
    assert_eq!(with_error, expected);
    let sandbox = Sandbox::new();
    sandbox.write("logs/job.out", reported).write("logs/job.err", torch_error());
    sandbox.write("logs/README.md", "CUDA error: uncorrectable ECC error encountered");
    assert_eq!(each(&sandbox.json(&["logs"], ""), "cause"), ["out-of-bounds"]);
    sandbox.write("logs/other.log", torch_error());
    assert_eq!(each(&sandbox.json(&["logs"], ""), "cause"), ["out-of-bounds", "kernel-fault"]);
}

#[test]
fn a_known_fault_does_not_hide_a_crash() {
    let assertion = "k.cu:3: k: block: [0,0,0], thread: [0,0,0] Assertion `i < n` failed.\n";
    let table = [
        ("three_bugs", torch_error(), 3),
        ("three_bugs", assertion.to_owned(), 1),
        ("oob_off_by_one", "RuntimeError: CUDA error: misaligned address\n".to_owned(), 1),
        ("device_assert", assertion.to_owned(), 1),
    ];
    for (program, crash, status) in table {
        let (sandbox, known) = (Sandbox::new(), log(&format!("2026.4/{program}.log")));
        sandbox.run(&["--output=json=known.json"], &known);
        sandbox.write("job.out", &known).write("job.err", &crash).write("both.log", known + &crash);
        for inputs in [&["both.log"][..], &["job.out", "job.err"]] {
            let outcome = sandbox.run(&[inputs, &["--baseline=known.json"]].concat(), "");
            assert_eq!(outcome.status, status, "{program} {inputs:?} {crash}");
        }
    }
}

#[test]
fn an_abort_after_a_fault_is_no_host_crash_where_the_failed_calls_were_not_printed() {
    let report = analyze(log("wrapped/pytest-verbose.log"));
    let problems = report["problems"].as_array().unwrap().iter();
    assert_eq!(problems.map(|it| &it["kind"]).collect::<Vec<_>>(), ["ended-by-fault"]);
}

#[test]
fn another_inputs_fault_explains_only_the_errors_that_it_gives() {
    let table: [(&str, &str, &[&str]); 6] = [
        ("oob_off_by_one", "an illegal memory access was encountered", &["out-of-bounds"]),
        ("oob_off_by_one", "misaligned address", &["misaligned", "out-of-bounds"]),
        ("oob_off_by_one", "device-side assert triggered", &["device-assert", "out-of-bounds"]),
        ("misaligned_vector", "misaligned address", &["misaligned"]),
        ("device_assert", "unspecified launch failure", &["device-assert"]),
        (
            "device_assert",
            "an illegal memory access was encountered",
            &["device-assert", "kernel-fault"],
        ),
    ];
    for (program, error, causes) in table {
        let sandbox = Sandbox::new();
        sandbox.write("job.log", format!("RuntimeError: CUDA error: {error}\n"));
        let checked = fixture(&format!("logs/2026.4/{program}.log"));
        let report = sandbox.json(&[&checked, "job.log"], "");
        let mut found = each(&report, "cause");
        found.sort_unstable();
        assert_eq!(found, causes, "{program}: {error}");
    }
}

#[test]
fn a_timeout_after_an_exception_is_the_programs() {
    let log = format!(
        "{XID} 13, Graphics SM Warp Exception on (GPC 0): Illegal Instruction Encoding\n{XID} 109, CTX SWITCH TIMEOUT\n"
    );
    assert_eq!(each(&analyze(log), "cause"), ["kernel-fault"]);
}

#[test]
fn an_old_xid_is_not_the_cause_of_todays_crash() {
    let xid = |at, text| format!("[{at}.25] NVRM: Xid (PCI:0000:3b:00): {text}\n");
    let (lost, mmu) = ("79, GPU has fallen off the bus.", "31, MMU Fault: faulted @ 0x0_00000000.");
    let dmesg = [xid(900, lost), xid(902, "154, Reboot"), xid(70_000, mmu), xid(99_000, "63, Row")];
    let report = analyze(torch_error() + &dmesg.concat());
    assert_eq!(each(&report, "cause"), ["null-pointer", "hardware-fault"]);
    let [program, machine] = findings(&report) else { panic!("{report}") };
    assert_eq!(
        (&machine["follow_on_reports"], &program["follow_on_reports"]),
        (&json!(0), &json!(1))
    );
    assert!(machine.to_string().contains("Reboot") && !program.to_string().contains("Reboot"));
    assert!(!report.to_string().contains("63, Row"));

    let at_once = torch_error() + &xid(900, mmu) + &xid(902, lost);
    assert_eq!(each(&analyze(at_once), "cause"), ["hardware-fault"]);
}

#[test]
fn another_fault_in_the_same_rank_is_another_crash() {
    let (illegal, misaligned) = (&*torch_error(), "RuntimeError: CUDA error: misaligned address\n");
    let assertion = "k.cu:3: k: block: [0,0,0], thread: [0,0,0] Assertion `i < n` failed.\n";
    let asserted = "RuntimeError: CUDA error: device-side assert triggered\n";
    let vague = "RuntimeError: CUDA error: unspecified launch failure\n";
    let table: [(&[&str], &[&str]); 6] = [
        (&[illegal, misaligned, illegal], &["kernel-fault", "misaligned"]),
        (&[assertion, asserted, illegal], &["device-assert", "kernel-fault"]),
        (&[illegal, assertion, asserted], &["device-assert", "kernel-fault"]),
        (&[assertion, illegal], &["device-assert"]),
        (&[misaligned, vague], &["misaligned"]),
        (&["[rank0]: ", misaligned, "[rank1]: ", illegal], &["misaligned"]),
    ];
    for (lines, causes) in table {
        let report = analyze(lines.concat());
        let mut found = each(&report, "cause");
        found.sort_unstable();
        assert_eq!(found, causes, "{lines:?}");
    }
}

#[test]
fn a_rank_after_an_untagged_error_is_not_the_first() {
    let error = torch_error();
    assert_eq!(analyze(format!("{error}[rank1]: {error}"))["findings"][0]["evidence"], json!([]));
}

#[test]
fn an_old_pytorchs_assertion_is_explained_too() {
    let log = "/src/aten/src/THCUNN/Loss.cu:9: loss: block: [0,0,0], thread: [0,0,0] Assertion `t >= 0 && t < n_classes` failed.";
    assert!(analyze(log)["findings"][0]["evidence"][0].as_str().unwrap().contains("label"));
}

#[test]
fn a_crash_is_never_clean() {
    let clean = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n";
    assert_eq!(analyze(format!("{clean}{}", torch_error()))["verdict"], "findings");
    let (sandbox, stored) = (Sandbox::new(), analyze(torch_error()));
    sandbox.write("known.json", stored.to_string());
    assert_eq!(substance(&sandbox.json(&["known.json"], "")), substance(&stored));
    assert_eq!(
        sandbox.json(&["--baseline", "known.json"], torch_error())["verdict"],
        "inconclusive"
    );
}

#[test]
fn each_thread_of_an_assertion_is_counted() {
    let failed = |rank, condition, threads| -> String {
        let line = |thread| {
            format!(
                "[rank{rank}]: k.cu:3: k: block: [0,0,0], thread: [{thread},0,0] Assertion `{condition}` failed.\n"
            )
        };
        (0..threads).map(line).collect()
    };
    let result =
        analyze([failed(0, "i < n", 40), failed(1, "i < n", 2), failed(1, "i > 0", 3)].concat());
    let counts: Vec<_> = findings(&result).iter().map(|finding| &finding["reports"]).collect();
    assert_eq!(counts, [42, 3]);
    assert_eq!(result["findings"][0]["seen_in"]["streams"], json!(["rank 0", "rank 1"]));
}
