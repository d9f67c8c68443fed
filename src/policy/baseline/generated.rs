//! Names that a macro or a compiler makes up, which change with unrelated edits.

use crate::model::Frame;

/// Test cases of Catch2 and doctest, and the kernels of offloaded loops and of `torch.compile`.
const NUMBERED: [&str; 8] = [
    "CATCH2_INTERNAL_",
    "C_A_T_C_H_",
    "DOCTEST_ANON_",
    "nvkernel_",
    "triton_poi_",
    "triton_red_",
    "triton_per_",
    "triton_tem_",
];
/// CuPy and `torch.compile` name a file after the hash of its code.
const SHORTEST_HASH: usize = 32;

/// The name without its counter or line number.
pub fn function(name: String) -> String {
    // OpenACC's `solve_42_gpu` is the loop at line 42.
    let line = name.split_once("_gpu").and_then(|(start, _)| start.rsplit_once('_'));
    let is_numbered = NUMBERED.iter().any(|sign| name.contains(sign))
        || line.is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    if is_numbered { without_digits(&name) } else { name }
}

pub fn has_hash_for_file(frame: &Frame) -> bool {
    let stem = frame.file_name().and_then(|name| name.split('.').next());
    stem.is_some_and(|stem| {
        stem.len() >= SHORTEST_HASH
            && stem.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    })
}

pub fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_generated_names_lose_their_numbers() {
        for (name, expected) in [
            ("CATCH2_INTERNAL_TEST_12", "CATCH_INTERNAL_TEST_"),
            ("____C_A_T_C_H____T_E_S_T____4", "____C_A_T_C_H____T_E_S_T____"),
            ("solve_42_gpu__red", "solve__gpu__red"),
            ("triton_poi_fused_add_0", "triton_poi_fused_add_"),
            ("conv2_gpu", "conv2_gpu"),
            ("stage_2", "stage_2"),
        ] {
            assert_eq!(function(name.to_owned()), expected);
        }
    }
}
