//! The allocation recorder, which `sanalyze run` preloads into the program.
//!
//! A program reaches the driver through the linker, `dlsym` or `cuGetProcAddress`. All three are
//! answered with hooks. Nothing here locks or allocates, so threads and `fork` are safe.

mod calls;
mod hooks;
mod journal;
mod lookup;
