//! Temporary directories.

use std::path::Path;
use std::{env, io};

use tempfile::TempDir;

/// A new directory that only this user can enter.
pub fn private_directory(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("sanalyze-").tempdir_in(std::path::absolute(parent)?)
}

/// Likewise, for a command that a signal ends at once.
pub fn for_unpacking() -> io::Result<TempDir> {
    let directory = private_directory(&env::temp_dir())?;
    #[cfg(target_os = "linux")]
    remove_on_signal(directory.path())?;
    Ok(directory)
}

#[cfg(target_os = "linux")]
fn remove_on_signal(directory: &Path) -> io::Result<()> {
    use std::path::PathBuf;
    use std::sync::{Mutex, PoisonError};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let directories = || DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    let mut known = directories();
    if known.is_empty() {
        let wanted = crate::signals::to_handle(&[SIGINT, SIGTERM, SIGHUP]);
        let mut signals = signal_hook::iterator::Signals::new(wanted)?;
        std::thread::spawn(move || {
            for signal in signals.forever() {
                // The lock is kept, so that no new directory is used meanwhile.
                let all = directories();
                all.iter().for_each(|directory| drop(std::fs::remove_dir_all(directory)));
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    }
    known.push(directory.to_owned());
    Ok(())
}
