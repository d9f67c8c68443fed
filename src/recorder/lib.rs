//! The recorder, which `sanalyze run` preloads into the program.
//!
//! A program reaches the driver through the linker, `dlsym` or `cuGetProcAddress`. All three are
//! answered with hooks. Recording takes no lock, so threads and `fork` are safe.

mod backtrace;
mod caller;
mod captures;
mod cuda;
mod driver;
mod fault;
mod fork;
mod frame_leak;
mod hook;
mod hooks;
mod interpose;
mod journal;
mod kernels;
mod launch;
mod loader;
mod memory;
mod nvtx;
mod owners;
mod pool;
#[allow(dead_code, reason = "the reading half is used by `sanalyze`")]
mod protocol;
mod python_start;
mod reservoir;
#[allow(dead_code, reason = "the reading half is used by `sanalyze`")]
mod ring;
mod spelling;
mod torch;
mod transfer;
mod usage;
mod vacancies;
