#![no_main]

use std::io::Read;

// With the root in front, every input reaches the XML parser.
libfuzzer_sys::fuzz_target!(|records: &[u8]| sanalyze_fuzz::check(
    b"<ComputeSanitizerOutput>".chain(records)
));
