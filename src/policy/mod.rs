//! Which findings a team has already accepted.

mod baseline;
mod ignores;

pub use self::baseline::Baseline;
pub use self::ignores::{CONFIG, Ignores};
