//! One process's place in a parallel job.

use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rank {
    pub index: u32,
    /// How many ranks the job has.
    pub of: Option<u32>,
    /// The launcher's name for the job.
    pub job: Option<Text>,
}
