//! GPU core dumps. Those that are changed here are synthetic.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use sanalyze::input::formats::dump::read_bytes;
use sanalyze::model::{ByNames, Text};
use sanalyze::pipeline::{self, Settings};
use serde_json::{Value, json};

use crate::support::{Sandbox, analyze, each, findings, fixture, substance};

fn dump(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let file = File::open(fixture(&format!("dumps/{name}.xz"))).unwrap();
    lzma_rust2::XzReader::new(io::BufReader::new(file), true).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Where the sections are whose names have `part`.
fn sections(dump: &[u8], part: &str) -> Vec<Range<usize>> {
    let elf = ElfFile64::<LittleEndian>::parse(dump).unwrap();
    let named = elf.sections().filter(|section| section.name().unwrap().contains(part));
    let ranges = named.filter_map(|section| section.file_range());
    ranges
        .map(|(start, size)| start as usize..(start + size) as usize)
        .filter(|it| !it.is_empty())
        .collect()
}

fn section_headers(dump: &[u8]) -> usize {
    usize::from_le_bytes(dump[40..48].try_into().unwrap())
}

fn only_finding(dump: &[u8]) -> Value {
    let report = analyze(dump);
    assert_eq!(findings(&report).len(), 1, "{report}");
    findings(&report)[0].clone()
}

#[test]
fn each_dump_gives_the_cause_the_line_and_the_address_if_it_survives() {
    for (name, cause, line, address) in [
        ("device_trap", "device-trap", 2, None),
        ("gather_bad_id", "kernel-fault", 4, None),
        ("host_pointer_stack", "host-pointer", 3, Some("0x7ffccd03808c")),
        ("local_oob", "out-of-bounds", 4, Some("0x10048c0")),
        ("misaligned_shared", "misaligned", 4, Some("0x40c")),
        ("misaligned_vector", "misaligned", 2, Some("0x7f6e15e00004")),
        ("shared_oob", "out-of-bounds", 3, Some("0x800")),
        ("spin", "kernel-hang", 5, None),
        ("stack_overflow", "stack-overflow", 3, None),
    ] {
        let finding = only_finding(&dump(name));
        assert_eq!(
            [
                &finding["cause"],
                &finding["location"]["line"],
                &finding["observed"]["spans"][0]["low"]
            ],
            [&json!(cause), &json!(line), &json!(address)],
            "{name}"
        );
    }
}

#[test]
fn the_source_names_the_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write("core", dump("gather_bad_id"));
    sandbox.write("gather_bad_id.cu", fs::read(fixture("dumps/gather_bad_id.cu")).unwrap());
    insta::assert_snapshot!(sandbox.run(&["core", "--source-root", "."], "").stdout);
}

#[test]
fn without_line_information_the_kernel_is_named() {
    let finding = only_finding(&dump("gather_no_lineinfo"));
    assert_eq!(finding["location"]["function"], "gather");
    assert!(finding["notes"].to_string().contains("-lineinfo"));
}

#[test]
fn a_dump_claims_nothing_about_allocations() {
    let text = Sandbox::new().run(&[], dump("host_pointer_stack")).stdout;
    assert!(text.contains("argument 1: 0x7ffccd038088; the access is 4 bytes after"), "{text}");
    assert!(!text.contains("allocation"), "{text}");
}

#[test]
fn of_a_warp_only_the_lane_with_the_far_address_is_blamed() {
    const OUT: u64 = 0x7f6e_15e0_1000;
    const ILLEGAL_ADDRESS: u8 = 14;
    let mut bytes = dump("misaligned_vector");
    for lane in sections(&bytes, ".lntbl")[0].clone().step_by(56) {
        bytes[lane + 32] = ILLEGAL_ADDRESS;
    }
    // The load is from R2 and R3, plus 4.
    let third_lane = sections(&bytes, ".regs")[2].start;
    bytes[third_lane + 8..][..8].copy_from_slice(&(OUT + 4 * 100_000_000 - 4).to_le_bytes());
    let finding = only_finding(&bytes);
    assert_eq!([&finding["cause"], &finding["confidence"]], ["out-of-bounds", "possible"]);
    assert_eq!(finding["reports"], 1);
    assert_eq!(finding["observed"]["spans"][0]["thread"]["index"], json!([2, 0, 0]));
    // Without allocations, any buffer may lie between the argument and the address.
    assert!(finding["launch"]["arguments"][1]["accessed_offset"].is_null());
}

#[test]
fn a_warp_that_has_exited_leaves_its_line_and_launch() {
    let mut bytes = dump("gather_bad_id");
    retype(&mut bytes, WARPS);
    let finding = only_finding(&bytes);
    assert_eq!(finding["id"], only_finding(&dump("gather_bad_id"))["id"]);
    assert_eq!(finding["launch"]["arguments"][3]["value"], "1000");
}

const WARPS: u32 = 0x8000_000e;

/// Hides all sections of one type.
fn retype(dump: &mut [u8], section_type: u32) {
    let start = section_headers(dump);
    for header in dump[start..].as_chunks_mut::<64>().0 {
        if header[4..8] == section_type.to_le_bytes() {
            header[4..8].fill(0);
        }
    }
}

#[test]
fn a_dump_with_nothing_to_show_is_inconclusive() {
    let mut idle = dump("spin");
    retype(&mut idle, WARPS);
    for (bytes, kind) in [(idle, "idle-dump"), (dump("cut-off"), "damaged-dump")] {
        let report = analyze(bytes);
        assert_eq!([&report["verdict"], &report["problems"][0]["kind"]], ["inconclusive", kind]);
    }
}

#[test]
fn sections_may_be_counted_in_the_first_header() {
    let mut bytes = dump("shared_oob");
    let first = section_headers(&bytes);
    bytes.copy_within(60..62, first + 32);
    bytes[60..62].fill(0);
    assert_eq!(analyze(bytes), analyze(dump("shared_oob")));
}

#[test]
fn ranks_with_one_fault_are_one_finding_and_their_result_reads_back() {
    let sandbox = Sandbox::new();
    sandbox.write("job/core.a.1", dump("host_pointer_stack"));
    sandbox.write("job/core.b.2.xz", fs::read(fixture("dumps/host_pointer_stack.xz")).unwrap());
    let report = sandbox.json(&["job"], "");
    assert_eq!(each(&report, "cause"), ["host-pointer"]);
    assert_eq!(
        findings(&report)[0]["seen_in"]["inputs"],
        json!(["job/core.a.1", "job/core.b.2.xz"])
    );
    assert_eq!(substance(&analyze(report.to_string())), substance(&report));
}

/// A dump, with the parts of it that are read.
type Seed = (Vec<u8>, Vec<Range<usize>>);

static SEEDS: LazyLock<[Seed; 4]> = LazyLock::new(|| {
    ["host_pointer_stack", "gather_bad_id", "stack_overflow", "spin"].map(|name| {
        let bytes = dump(name);
        let mut parts =
            ["tbl", ".regs", ".bt", ".param"].map(|part| sections(&bytes, part)).concat();
        parts.extend(sections(&bytes, "relfimg").into_iter().filter(|image| image.len() < 10_000));
        parts.push(section_headers(&bytes)..bytes.len());
        (bytes, parts)
    })
});

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_damage_makes_a_dump_clean(
        seed: Index,
        changes in prop::collection::vec((any::<Index>(), any::<Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()], 1..=8_usize), 1..24),
    ) {
        let (bytes, parts) = seed.get(&*SEEDS);
        let mut bytes = bytes.clone();
        for (part, place, value, length) in changes {
            let part = &mut bytes[part.get(parts).clone()];
            let start = place.index(part.len());
            part[start..].iter_mut().take(length).for_each(|byte| *byte = value);
        }
        let batch = read_bytes(&bytes, &Text::new("core"), &ByNames);
        let analysis = pipeline::analyze(vec![batch], &Settings::default());
        prop_assert!(!analysis.findings.is_empty() || !analysis.problems.is_empty());
    }
}

#[test]
fn a_kernel_with_no_signature_still_has_pointers() {
    use bstr::ByteSlice;

    let finding = only_finding(
        &dump("gather_bad_id").replace("_Z6gatherPf4ViewPKii", "gather_in_plain_name"),
    );
    let arguments = &finding["launch"]["arguments"];
    assert_eq!([&arguments[0]["value"], &arguments[3]["value"]], ["0x7ff2e7e00000", "1000"]);
}

/// The dump has lost the address, so only the source and the recorded launch can give it.
#[test]
fn an_address_that_was_worked_out_confirms_nothing() {
    let sandbox = Sandbox::new();
    let archive = File::open(fixture("apps/late-store/run.tar.gz")).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(sandbox.path("")).unwrap();
    sandbox.write("p.cu", fs::read(fixture("apps/late-store/p.cu")).unwrap());
    let mut launches: Value = serde_json::from_str(&sandbox.read("run/none.launches")).unwrap();
    let recorded_buffer_of_64_floats = 0x7fc0_4fe0_0000_u64.to_le_bytes();
    launches["0"]["arguments"][0]["bytes"] = hex::encode(recorded_buffer_of_64_floats).into();

    for (threads, cause, first_outside) in [
        (128, "out-of-bounds", json!(64)),
        (65, "out-of-bounds", json!(64)),
        (64, "kernel-fault", Value::Null),
    ] {
        launches["0"]["block"][0] = threads.into();
        sandbox.write("run/none.launches", launches.to_string());
        let result = sandbox.json(&["./run", "--source-root=."], "");
        assert_eq!(each(&result, "cause"), [cause], "{threads}");
        assert_ne!(each(&result, "confidence"), ["confirmed"], "{threads}");
        assert_eq!(findings(&result)[0]["elements"]["first"], first_outside, "{threads}");
    }
}
