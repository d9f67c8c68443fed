//! Finds what a directory holds.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use walkdir::WalkDir;

use super::item::{Item, Source};
use super::saved_run;
use crate::model::{Owners, Text};
use crate::stored;

/// The files and saved runs under `root`, in a fixed order, with those that cannot be read.
pub fn walk(root: &Path, root_name: &str, owners: &Arc<dyn Owners>) -> Vec<Item> {
    let item = |path: &Path, source| {
        let inner = path.trim_prefix(root).iter();
        let name = inner.fold(root_name.trim_end_matches('/').to_owned(), |name, part| {
            format!("{name}/{}", part.display())
        });
        Item {
            path: path.to_owned(),
            name: name.into(),
            was_named: false,
            source,
            owners: owners.clone(),
        }
    };
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let entries = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    let mut items = Vec::new();
    // Links may loop, or lead to what was read already.
    let mut visited = HashSet::default();
    for entry in entries {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                if let Some(cause) = error.io_error() {
                    let source = Source::Unreadable(cause.to_string().into());
                    items.push(item(error.path().unwrap_or(root), source));
                }
                continue;
            }
        };
        let (path, file_type) = (entry.path(), entry.file_type());
        if !visited.insert(real(path)) {
            continue;
        }
        if file_type.is_file() {
            items.push(item(path, Source::File));
        } else if !file_type.is_dir() {
            items.push(item(path, Source::Unreadable(Text::new("not a regular file"))));
        } else if path.join(stored::run::MANIFEST).is_file() {
            visited.extend(saved_run::files(path).iter().map(|file| real(file)));
            items.push(item(path, Source::SavedRun));
        }
    }
    items
}
