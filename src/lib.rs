//! Turns NVIDIA compute-sanitizer output into one finding per bug, with its root cause and a gate.
//!
//! Data flows one way: [`input`] → [`parse`] → [`report`] → [`group`] → [`diagnose`] → [`finding`]
//! → [`render`]. The command line and its JSON are the stable interface; this library is not.

pub mod analysis;
pub mod cli;
pub mod diagnose;
pub mod doctor;
pub mod error;
pub mod evidence;
pub mod finding;
pub mod group;
pub mod input;
pub mod limits;
pub mod parse;
pub mod policy;
pub mod problem;
pub mod render;
pub mod report;
#[cfg(target_os = "linux")]
pub mod run;
pub mod stored;
pub mod text;
