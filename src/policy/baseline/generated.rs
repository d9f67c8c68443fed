//! Names that a macro or a compiler makes up, which change with unrelated edits.

use itertools::Itertools;

use crate::model::{Assertion, Frame};

/// These end in a counter: test cases of Catch2 and doctest, and the kernels of `torch.compile`.
const COUNTED: [&str; 7] = [
    "CATCH2_INTERNAL_",
    "C_A_T_C_H_",
    "DOCTEST_ANON_",
    "triton_poi_",
    "triton_red_",
    "triton_per_",
    "triton_tem_",
];
/// CuPy and `torch.compile` name a file after the hash of its code.
const SHORTEST_HASH: usize = 32;

/// `frame`'s name without a counter or a line number.
pub fn function(frame: &Frame) -> String {
    let name = frame.name();
    if COUNTED.iter().any(|sign| name.contains(sign)) {
        return name.split("::").map(without_last_number).join("::");
    }
    // OpenMP's `nvkernel_solve_F1L42_2` and OpenACC's `solve_42_gpu` are the loop at line 42.
    if let Some((function, _)) = name.rsplit_once("_F").filter(|_| name.starts_with("nvkernel_")) {
        return function.to_owned();
    }
    let may_be_openacc = frame.extension().is_some_and(|it| !matches!(it, "cu" | "cuh" | "py"));
    match name.rsplit_once("_gpu") {
        Some((start, end)) if may_be_openacc && without_last_number(start).ends_with('_') => {
            format!("{}_gpu{end}", without_last_number(start))
        }
        _ => name,
    }
}

/// Likewise, without its scopes.
pub fn unqualified_function(frame: &Frame) -> String {
    function(frame).rsplit("::").next().unwrap_or_default().to_owned()
}

/// `torch.compile` numbers its variables: `0 <= tmp4 < 1000`.
pub fn condition(Assertion { condition, frame }: &Assertion) -> String {
    if !has_hash_for_file(frame) {
        return condition.to_string();
    }
    let mut pieces = condition.split("tmp");
    let first = pieces.next();
    let rest = pieces.map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    first.into_iter().chain(rest).join("tmp")
}

pub fn has_hash_for_file(frame: &Frame) -> bool {
    let stem = frame.file_name().and_then(|name| name.split('.').next());
    stem.is_some_and(|stem| {
        stem.len() >= SHORTEST_HASH
            && stem.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    })
}

fn without_last_number(text: &str) -> &str {
    text.trim_end_matches(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_generated_names_lose_their_numbers() {
        for (name, file, expected) in [
            ("CATCH2_INTERNAL_TEST_12::test", "t.cu", "CATCH2_INTERNAL_TEST_::test"),
            ("____C_A_T_C_H____T_E_S_T____4", "t.cu", "____C_A_T_C_H____T_E_S_T____"),
            ("triton_poi_fused_conv2d_0", "c.py", "triton_poi_fused_conv2d_"),
            ("nvkernel_step1_F1L20_2", "s.f90", "nvkernel_step1"),
            ("heat2d_42_gpu__red", "s.f90", "heat2d__gpu__red"),
            ("conv2_gpu", "s.f90", "conv2_gpu"),
            ("stencil_7_gpu", "k.cu", "stencil_7_gpu"),
            ("stage_2", "k.cu", "stage_2"),
        ] {
            assert_eq!(function(&Frame::named(name.as_bytes()).at(file.as_bytes(), 1)), expected);
        }
    }
}
