//! Paths and standard input, read into batches of groups.

mod earlier_result;
pub mod formats;
mod item;
mod merger;
mod name;
mod part;
mod progress;
mod ranks;
mod reader;
pub mod saved_run;
mod silence;
mod suite;
mod tally;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use self::earlier_result::Relation;
use self::item::Item;
use self::merger::Merger;
use self::part::Form;
use self::progress::Progress;
use self::reader::Reader;
use self::walk::walk;
use crate::error::Error;
use crate::files::is_same_file;
use crate::model::{Owners, ProblemKind, Text};
use crate::parse::Echo;

pub use self::formats::log::read_log;
pub use self::merger::Loaded;

/// Their digests are merged in order, so threads change no result.
const FILES_AT_ONCE: usize = 256;

pub struct Options<'a> {
    pub owners: Arc<dyn Owners>,
    /// Directories are read without it.
    pub baseline: Option<&'a Path>,
    /// The files that the result goes to, which need hold no sanitizer output.
    pub outputs: Vec<&'a Path>,
    /// How the sanitizer exited.
    pub exit_status: Option<i32>,
}

impl Options<'_> {
    fn is_output(&self, path: &Path) -> bool {
        let redirections = ["/dev/stdout", "/dev/stderr"].map(Path::new);
        self.outputs.iter().chain(&redirections).any(|output| is_same_file(output, path))
    }
}

/// No paths, or `-`, means standard input.
pub fn read(
    paths: &[PathBuf],
    options: &Options<'_>,
    mut echo: Option<Echo<'_>>,
) -> Result<Loaded, Error> {
    let progress = Progress::new(echo.is_none());
    let scratch = std::sync::Mutex::default();
    let reader = Reader { progress: &progress, scratch: &scratch, depth: 0 };
    let mut merger = Merger::default();
    let standard_input = [PathBuf::from("-")];
    let paths = if paths.is_empty() { &standard_input } else { paths };
    for run in paths.chunk_by(|left, right| !left.is_dir() && !right.is_dir()) {
        let directory = run.first().filter(|path| path.is_dir());
        let mut items = match directory {
            Some(directory) => walk(directory, &directory.display().to_string(), &options.owners),
            None => run.iter().map(|path| Item::named(path, options.owners.clone())).collect(),
        };
        items.retain(|item| {
            item.was_named
                || options.baseline.is_none_or(|baseline| !is_same_file(baseline, &item.path))
        });
        let mut has_output = false;
        for items in items.chunks(FILES_AT_ONCE) {
            let parts: Vec<_> = if items.len() == 1 || echo.is_some() {
                items
                    .iter()
                    .map(|item| {
                        reader.item(item, echo.as_mut().map(|echo| &mut **echo as Echo<'_>))
                    })
                    .collect()
            } else {
                items.par_iter().map(|item| reader.item(item, None)).collect()
            };
            for (item, parts) in items.iter().zip(parts) {
                let mut parts = parts?;
                if let Some(directory) = directory {
                    let is_output = || options.is_output(&item.path);
                    parts.retain_mut(|part| {
                        let relation = earlier_result::relation(part, directory, is_output);
                        if relation == Relation::MayBeStale {
                            earlier_result::note_that_it_counts(part);
                        }
                        relation != Relation::Superseded
                    });
                }
                parts.retain(|part| part.form != Form::Silent || !options.is_output(&item.path));
                has_output |= parts.iter().any(|part| part.form != Form::Silent);
                merger.add(item, parts);
            }
        }
        if let Some(directory) = directory.filter(|_| !has_output) {
            let name = Text::new(directory.display().to_string());
            merger.problem(&name, ProblemKind::NoOutput);
        }
    }
    Ok(merger.finish(options.exit_status, scratch.into_inner().unwrap_or_default()))
}
