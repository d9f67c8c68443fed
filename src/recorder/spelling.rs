//! Spells a launch's tag on the stack, one frame for each hex digit.
//!
//! The sanitizer saves the host stack of each launch and prints it with each report. That makes the
//! join of a fault with its launch exact, however many launches are in flight.

use std::hint::black_box;

use crate::cuda::Status;
use crate::ring::DIGITS;

pub struct Spelling<'a> {
    tag: u32,
    digits_left: usize,
    call: &'a mut dyn FnMut() -> Status,
}

/// The outermost frame is the lowest digit, so a backtrace reads as the number is written.
pub fn spell(tag: u32, call: &mut dyn FnMut() -> Status) -> Status {
    go_on(&mut Spelling { tag, digits_left: DIGITS, call })
}

#[inline(always)]
fn go_on(spelling: &mut Spelling<'_>) -> Status {
    if spelling.digits_left == 0 {
        return (spelling.call)();
    }
    let digit = spelling.tag as usize % FRAMES.len();
    (spelling.tag, spelling.digits_left) = (spelling.tag >> 4, spelling.digits_left - 1);
    FRAMES[digit](spelling)
}

macro_rules! frames {
    ($($name:ident)*) => {
        static FRAMES: [extern "C-unwind" fn(&mut Spelling<'_>) -> Status; 16] = [$($name),*];
        $(
            #[unsafe(no_mangle)]
            #[inline(never)]
            extern "C-unwind" fn $name(spelling: &mut Spelling<'_>) -> Status {
                // Using the name afterwards prevents a tail call, and keeps the functions distinct.
                black_box((go_on(spelling), stringify!($name))).0
            }
        )*
    };
}

frames! {
    sanalyze_digit_0 sanalyze_digit_1 sanalyze_digit_2 sanalyze_digit_3
    sanalyze_digit_4 sanalyze_digit_5 sanalyze_digit_6 sanalyze_digit_7
    sanalyze_digit_8 sanalyze_digit_9 sanalyze_digit_a sanalyze_digit_b
    sanalyze_digit_c sanalyze_digit_d sanalyze_digit_e sanalyze_digit_f
}

/// Marks the calls that are the recorder's own, which the sanitizer reports if they fail.
pub fn as_own_call(mut call: impl FnMut()) {
    sanalyze_own_call(&mut (&mut call as &mut dyn FnMut()));
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C-unwind" fn sanalyze_own_call(call: &mut &mut dyn FnMut()) {
    call();
    black_box(());
}
