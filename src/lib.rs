//! Turns GPU crash logs, core dumps and compute-sanitizer output into one finding per bug.
//!
//! Data flows one way: [`input`] → [`parse`] → [`group`] → [`enrich`] → [`diagnose`] → [`fix`] → [`policy`] →
//! [`render`]. The command line and its JSON are the stable interface; this library is not.

pub mod apply;
pub mod cli;
pub mod diagnose;
pub mod doctor;
pub mod enrich;
pub mod error;
pub mod evidence;
pub mod files;
pub mod fix;
pub mod group;
pub mod input;
pub mod model;
pub mod parse;
pub mod pipeline;
pub mod policy;
/// The recorder is a library of its own, which `build.rs` compiles. Only its protocol is shared.
pub mod recorder {
    pub mod protocol;
    pub mod ring;
}
pub mod render;
#[cfg(target_os = "linux")]
pub mod run;
pub mod scratch;
#[cfg(target_os = "linux")]
pub mod signals;
pub mod stored;
pub mod syntax;
