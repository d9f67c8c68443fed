#![no_main]

libfuzzer_sys::fuzz_target!(|log: &[u8]| sanalyze_fuzz::check(log));
