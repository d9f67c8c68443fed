//! Which signals sanalyze takes for itself.

use signal_hook::consts::SIGHUP;

/// Under `nohup` a hang-up stays ignored. A handler would end that, for the program too.
pub fn to_handle(wanted: &[i32]) -> Vec<i32> {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    let ignores_hang_up = status.is_ok_and(|status| status.sigign & (1 << (SIGHUP - 1)) != 0);
    wanted.iter().copied().filter(|&signal| signal != SIGHUP || !ignores_hang_up).collect()
}
