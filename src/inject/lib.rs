//! The allocation recorder, which `sanalyze run` preloads into the program.
//!
//! A program reaches the driver through the linker, `dlsym` or `cuGetProcAddress`. All three are
//! answered with hooks. They keep no lock of their own, so threads and `fork` are safe.

mod backtrace;
mod calls;
mod hooks;
mod journal;
mod lookup;
