//! Folds reports into one group per bug, in memory that follows the bugs and not the reports.

mod cascade;
mod collector;
mod correcting;
mod crashes;
mod fatal_faults;
mod follow_on;

pub use self::collector::Collector;
pub use self::correcting::Correcting;
pub use self::crashes::Crashes;
pub use self::fatal_faults::FatalFaults;
