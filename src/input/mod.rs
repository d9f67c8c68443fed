//! Paths and standard input, read into one digest.

mod archive;
mod content;
mod json;
mod progress;
pub mod saved_run;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

pub use self::content::read_log;
use self::content::{Form, Part, Reader};
use self::progress::Progress;
use crate::error::Error;
use crate::group::Digest;
use crate::parse::Echo;
use crate::problem::ProblemKind;
use crate::text::{Text, count};

/// Files read at once. Their digests are merged in order, so threads change no result.
const BATCH: usize = 256;

pub struct Loaded {
    pub digest: Digest,
    /// The files that held something, which no output may replace.
    pub files: Vec<PathBuf>,
}

/// Something to read.
struct Item {
    path: PathBuf,
    name: Text,
    /// A file that was only met in a directory or an archive may be unrelated.
    was_named: bool,
}

/// No paths, or `-`, means standard input. Directories are read without the file `except`.
pub fn read(
    paths: &[PathBuf],
    except: Option<&Path>,
    mut echo: Option<Echo<'_>>,
) -> Result<Loaded, Error> {
    let progress = Progress::new(echo.is_none());
    let reader = Reader { progress: &progress, depth: 0 };
    let mut merger = Merger::default();
    let standard_input = [PathBuf::from("-")];
    let paths = if paths.is_empty() { &standard_input } else { paths };
    for run in paths.chunk_by(|left, right| !left.is_dir() && !right.is_dir()) {
        let directory = run.first().filter(|path| path.is_dir());
        let mut items = match directory {
            Some(directory) => walk(directory, &directory.display().to_string())?,
            None => run.iter().map(|path| Item::named(path)).collect(),
        };
        items.retain(|item| {
            item.was_named || except.is_none_or(|except| !is_same_file(except, &item.path))
        });
        let names: HashSet<_> = items.iter().map(|item| &item.name).collect();
        let before = merger.files.len();
        for batch in items.chunks(BATCH) {
            let parts: Vec<_> = if batch.len() == 1 || echo.is_some() {
                batch
                    .iter()
                    .map(|item| {
                        reader.item(item, echo.as_mut().map(|echo| &mut **echo as Echo<'_>))
                    })
                    .collect()
            } else {
                batch.par_iter().map(|item| reader.item(item, None)).collect()
            };
            for (item, parts) in batch.iter().zip(parts) {
                let mut parts = parts?;
                parts.retain(|part| item.was_named || !is_superseded(part, &names));
                merger.add(item, parts);
            }
        }
        if let Some(directory) = directory.filter(|_| merger.files.len() == before) {
            merger.digest.merge(Digest::with_problem(
                &Text::new(directory.display().to_string()),
                ProblemKind::NoOutput,
                None,
            ));
        }
    }
    Ok(merger.finish())
}

/// An earlier report of the logs beside it would count them twice, or bring fixed bugs back.
fn is_superseded(part: &Part, beside: &HashSet<&Text>) -> bool {
    let found_in = part.digest.groups.values().flat_map(|group| &group.seen_in.inputs);
    let mut inputs =
        found_in.chain(part.digest.problems.iter().map(|problem| &problem.input)).peekable();
    part.form == Form::StoredReport
        && inputs.peek().is_some()
        && inputs.all(|input| beside.contains(input))
}

pub fn is_same_file(left: &Path, right: &Path) -> bool {
    // Opening a pipe to compare it would block.
    left.is_file() && right.is_file() && same_file::is_same_file(left, right).unwrap_or(false)
}

impl Item {
    fn named(path: &Path) -> Self {
        let name = if path == "-" {
            Text::new("standard input")
        } else {
            Text::new(path.display().to_string())
        };
        Self { path: path.to_owned(), name, was_named: true }
    }
}

impl Reader<'_> {
    fn item(self, item: &Item, echo: Option<Echo<'_>>) -> Result<Vec<Part>, Error> {
        if item.path == Path::new("-") {
            self.content(&mut self.progress.count(io::stdin().lock()), item, echo)
        } else if item.path.is_dir() {
            Ok(vec![Part::from(saved_run::read(&item.path, &item.name)?)])
        } else {
            let file = File::open(&item.path).map_err(|error| Error::read(&item.path, error))?;
            self.content(&mut self.progress.count(file), item, echo)
        }
    }
}

/// The files and saved runs under `root`, in a fixed order.
fn walk(root: &Path, root_name: &str) -> Result<Vec<Item>, Error> {
    let mut items = Vec::new();
    let mut entries = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut visited = HashSet::default();
    while let Some(entry) = entries.next() {
        // Links may loop, dangle, or lead to what was read already.
        if entry.as_ref().is_err_and(|error| {
            error.loop_ancestor().is_some()
                || error.path().is_some_and(|path| path.is_symlink() && !path.exists())
        }) {
            continue;
        }
        let entry = entry.map_err(|error| {
            Error::read(error.path().unwrap_or(root).to_owned().as_path(), error.into())
        })?;
        let is_saved_run =
            entry.file_type().is_dir() && entry.path().join(saved_run::MANIFEST).is_file();
        if is_saved_run {
            entries.skip_current_dir();
        }
        if (is_saved_run || entry.file_type().is_file())
            && visited
                .insert(entry.path().canonicalize().unwrap_or_else(|_| entry.path().to_owned()))
        {
            let inner = entry
                .path()
                .strip_prefix(root)
                .unwrap_or(entry.path())
                .iter()
                .map(|part| part.to_string_lossy());
            let name = inner.fold(root_name.trim_end_matches('/').to_owned(), |name, part| {
                format!("{name}/{part}")
            });
            items.push(Item { path: entry.into_path(), name: name.into(), was_named: false });
        }
    }
    Ok(items)
}

/// Holds XML back to the end, so that a run given in both formats counts once.
#[derive(Default)]
struct Merger {
    digest: Digest,
    text_runs: HashMap<u64, usize>,
    documents: Vec<Part>,
    files: Vec<PathBuf>,
    skipped: Vec<Text>,
}

impl Merger {
    fn add(&mut self, item: &Item, parts: Vec<Part>) {
        if parts.is_empty() {
            self.skipped.push(item.name.clone());
        } else {
            self.files.push(item.path.clone());
        }
        for part in parts {
            if part.form == Form::Xml {
                self.documents.push(part);
            } else {
                part.fingerprints
                    .iter()
                    .for_each(|run| *self.text_runs.entry(*run).or_default() += 1);
                self.digest.merge(part.digest);
            }
        }
    }

    fn finish(mut self) -> Loaded {
        for Part { digest, fingerprints, .. } in self.documents {
            let is_twin = fingerprints
                .iter()
                .all(|run| self.text_runs.get(run).is_some_and(|&unpaired| unpaired > 0));
            if is_twin
                && digest
                    .problems
                    .iter()
                    .all(|problem| problem.kind == ProblemKind::MaybePrintLimit)
            {
                for run in fingerprints {
                    self.text_runs
                        .entry(run)
                        .and_modify(|unpaired| *unpaired = unpaired.saturating_sub(1));
                }
            } else {
                self.digest.merge(digest);
            }
        }
        if !self.skipped.is_empty() {
            let (files, first) =
                (count(self.skipped.len() as u64, "file"), self.skipped.iter().take(5).join(", "));
            let rest = if self.skipped.len() > 5 { ", …" } else { "" };
            self.digest
                .notes
                .insert(format!("Skipped {files} with no sanitizer output: {first}{rest}").into());
        }
        Loaded { digest: self.digest, files: self.files }
    }
}
