//! Who noticed a fault: the rank, the test, and the Python calls.

use bstr::ByteSlice;

use super::words::{after, find, has_any, leading_number};
use crate::model::{Frame, Text};
use crate::parse::text::{test_name, without_invisibles};

/// As torchrun, c10d, vLLM, SGLang and mpirun write it; the rank in the whole job comes first.
const BEFORE_RANKS: [&str; 9] =
    ["[rank", "rank=", "Rank ", "rank ", "RANK ", "_TP", " TP", "[default", "[1,"];
/// Source, carets and a message's first lines stand between a frame and what follows it.
const LINES_AFTER_A_FRAME: usize = 8;
const FRAMES: usize = 128;

pub fn rank(line: &[u8]) -> Option<u32> {
    // An assertion's coordinates and condition look like tags.
    let line = &line[..find(line, ": block: [").unwrap_or(line.len())];
    let named = BEFORE_RANKS.iter().find_map(|words| leading_number(after(line, words)?));
    // `srun --label`
    named.or_else(|| line[..find(line, ": ")?].trim_ascii().to_str().ok()?.parse().ok())
}

/// The traceback that ends in `error`, innermost first. Other ranks' lines may run through it.
pub fn traceback(before: &[u8], error: &[u8]) -> Vec<Frame> {
    let mut frames = Vec::new();
    if !has_any(error, &["Error: ", "Exception: "]) {
        return frames;
    }
    let (own_rank, mut gap) = (rank(error), 0);
    for line in before.lines().rev().map(without_invisibles) {
        if rank(&line).is_some_and(|rank| Some(rank) != own_rank) {
            continue;
        }
        if line.contains_str("Traceback (most")
            || gap > LINES_AFTER_A_FRAME
            || frames.len() == FRAMES
        {
            break;
        }
        match python_frame(&line) {
            Some(frame) => {
                frames.push(frame);
                gap = 0;
            }
            // It ends a traceback of its own.
            None if frames.is_empty() && line.contains_str("Error: ") => break,
            None => gap += 1,
        }
    }
    frames
}

/// `File "train.py", line 30, in step`
fn python_frame(line: &[u8]) -> Option<Frame> {
    let (file, rest) = after(line, "File \"")?.split_once_str("\", line ")?;
    Some(Frame::named(after(rest, ", in ")?).at(file, leading_number(rest)?))
}

/// The test whose output or failure `before` ends in: pytest's, unittest's or GoogleTest's.
pub fn test(before: &[u8]) -> Option<Text> {
    for line in before.lines().rev().map(without_invisibles) {
        if has_any(&line, &["[       OK ] ", "[  FAILED  ] ", "short test summary"]) {
            break;
        }
        let heading = || {
            let (name, _) = after(&line, "__ ")?.rsplit_once_str(" __")?;
            line.ends_with(b"__").then_some(name)
        };
        let unittest = || line.strip_prefix(b"ERROR: ").filter(|name| name.starts_with(b"test"));
        if let Some(name) = after(&line, "[ RUN      ] ").or_else(heading).or_else(unittest) {
            return Some(test_name(name.trim_ascii()));
        }
    }
    None
}

/// pytest's `FAILED FILE::TEST - MESSAGE`, whose message is cut at the terminal's width.
pub fn failed_test(line: &[u8]) -> Option<Text> {
    let (name, message) = after(line, "FAILED ")?.split_once_str(" - ")?;
    let is_cuda =
        has_any(message, &["CUDA error", "[CUDA]", "torch.Accel", "CUDA_ERROR", "cudaError"]);
    (name.contains_str(".py::") && is_cuda && !message.contains_str("out of mem"))
        .then(|| test_name(name.trim_ascii()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rank_of_a_line() {
        for (line, expected) in [
            ("[rank11]:[E101] [PG ID 2 PG GUID 3 Rank 3] Process group", Some(11)),
            ("[PG ID 2 PG GUID 3 Rank 3] Process group", Some(3)),
            ("(VllmWorker rank=2 pid=77) ERROR", Some(2)),
            ("(Worker_TP5 pid=77) ERROR", Some(5)),
            ("[2026-01-01 10:00:00 TP6] Scheduler hit an exception", Some(6)),
            ("[1,4]<stderr>: RuntimeError", Some(4)),
            (" 7: RuntimeError: CUDA error", Some(7)),
            ("k.cu:3: f: block: [1,0,0], thread: [1,0,0] Assertion `rank 2` failed.", None),
            ("RuntimeError: CUDA error", None),
        ] {
            assert_eq!(rank(line.as_bytes()), expected, "{line}");
        }
    }
}
