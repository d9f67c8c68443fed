//! Which rank of which job this process is, as its launcher says.

use std::env;

use itertools::Itertools;

use crate::model::Rank;

/// Each launcher's variables for the rank and the number of ranks. A launcher passes its own on to
/// one that it starts, so the innermost comes first.
const LAUNCHERS: &[(&str, &str)] = &[
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("PALS_RANKID", "PMI_SIZE"),
    // A batch script is task 0 too, and has no step.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];
const JOB_VARIABLES: &[&str] = &[
    "TORCHELASTIC_RUN_ID",
    "PMIX_NAMESPACE",
    "FLUX_JOB_ID",
    "PALS_APID",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
];

pub fn rank() -> Option<Rank> {
    let number = |variable: &str| env::var(variable).ok()?.parse().ok();
    let (index, size) = LAUNCHERS.iter().find_map(|(rank, size)| Some((number(rank)?, size)))?;
    let job = JOB_VARIABLES.iter().filter_map(|variable| env::var(variable).ok()).join(" ");
    Some(Rank { index, of: number(size), job: (!job.is_empty()).then(|| job.into()) })
}
