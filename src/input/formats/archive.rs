//! Zip and tar archives, unpacked and read as a directory so that saved runs in them stay whole.

use std::io::{self, Read};
use std::path::Path;

use foldhash::HashMap;
use tar::EntryType;
use zip::read::{Config, ZipReadOptions};
use zip::unstable::read::ZipIterable;

use super::format::{Format, Opened};
use super::unpacked::Unpacked;
use crate::error::Error;
use crate::input::item::Item;
use crate::input::name::{self, Role};
use crate::input::part::{Form, Part};
use crate::model::{ProblemKind, Text, limits};
use crate::scratch;

type Unpack = fn(&mut dyn Read, &mut Unpacked<'_>) -> io::Result<()>;

const LINK_BYTES: u64 = 4096;
const TAR_BLOCK_BYTES: u64 = 512;

pub const ZIP: Format = Format {
    recognises: |start, _| start.starts_with(b"PK\x03\x04"),
    open: |mut bytes, item, _| open(unzip, &mut bytes, item),
    lacks,
};

pub const TAR: Format = Format {
    recognises: |start, _| start.get(257..262) == Some(b"ustar"),
    open: |mut bytes, item, _| open(untar, &mut bytes, item),
    lacks,
};

fn lacks(parts: &[Part], item: &Item) -> Option<ProblemKind> {
    let is_silent = parts.iter().all(|part| part.form == Form::Silent);
    (is_silent && item.was_named).then_some(ProblemKind::NoOutput)
}

fn open(unpack: Unpack, bytes: &mut dyn Read, item: &Item) -> Result<Opened<'static>, Error> {
    let scratch =
        scratch::for_unpacking().map_err(|error| Error::write(&std::env::temp_dir(), error))?;
    let mut unpacked = Unpacked::new(scratch.path());
    let problem = match unpack(bytes, &mut unpacked) {
        _ if unpacked.room() == 0 => Some((ProblemKind::OverLimit, Text::new("archive size"))),
        Ok(()) => None,
        Err(error) => Some((ProblemKind::Damaged, error.to_string().into())),
    };
    let problem = problem.map(|(kind, detail)| Part::problem(&item.name, kind, Some(detail)));
    let mut parts = Vec::from_iter(problem);
    for link in unpacked.broken_links() {
        let link = Text::from(format!("{}/{}", item.name, link.display()));
        if name::role(&link) != Role::Document {
            let detail = Text::new("it links to a file outside the archive");
            parts.push(Part::problem(&link, ProblemKind::Unread, Some(detail)));
        }
    }
    Ok(Opened::Directory(scratch, parts))
}

fn unzip(bytes: &mut dyn Read, unpacked: &mut Unpacked<'_>) -> io::Result<()> {
    // The index is at the end, and a pipe cannot seek.
    let mut spooled = tempfile::NamedTempFile::new()?;
    io::copy(&mut bytes.take(limits::ARCHIVE_BYTES), &mut spooled)?;
    // `ZipArchive` would keep only the last member of each name.
    let mut archive = ZipIterable::try_new(spooled.reopen()?, Config::default())?;
    // GitHub's download has each job twice: whole as `0_job.txt`, and as `job/1_step.txt` and so on.
    let mut job_sizes = HashMap::default();
    for entry in archive.files()? {
        let entry = entry?;
        if let Some(job) = numbered_title(&entry.mangled_name()?) {
            job_sizes.insert(Path::new(job).to_owned(), entry.size());
        }
    }
    let mut entries = archive.files_with_reader(spooled.reopen()?, ZipReadOptions::new())?;
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let inner = entry.mangled_name()?;
        let job_size = inner.parent().and_then(|job| job_sizes.get(job));
        let is_step = job_size.is_some_and(|&size| size >= entry.size())
            && inner.file_name().is_some_and(|file| numbered_title(file.as_ref()).is_some());
        if entry.is_symlink() {
            unpacked.symbolic_link(&inner, io::read_to_string(entry.take(LINK_BYTES))?.as_ref());
        } else if !entry.is_dir() && !is_step {
            unpacked.file(&inner, entry)?;
        }
    }
    Ok(())
}

fn untar(bytes: &mut dyn Read, unpacked: &mut Unpacked<'_>) -> io::Result<()> {
    let mut archive = tar::Archive::new(bytes.take(limits::ARCHIVE_BYTES));
    // Archives may have been joined. Reading to the very end also checks a compressed stream.
    archive.set_ignore_zeros(true);
    let mut end_of_members = 0;
    for entry in archive.entries()? {
        let entry = entry?;
        end_of_members = entry.raw_file_position()
            + entry.header().entry_size()?.next_multiple_of(TAR_BLOCK_BYTES);
        let inner = entry.path()?.into_owned();
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                unpacked.file(&inner, entry)?;
            }
            EntryType::Link => unpacked.hard_link(&inner, &target)?,
            EntryType::Symlink => unpacked.symbolic_link(&inner, &target),
            _ => {}
        }
    }
    match limits::ARCHIVE_BYTES - archive.into_inner().limit() {
        limits::ARCHIVE_BYTES => Err(io::Error::other("it is larger than an archive may be")),
        length if length == end_of_members => Err(io::Error::other("it has no end marker")),
        _ => Ok(()),
    }
}

/// The title in `3_title.txt`.
fn numbered_title(name: &Path) -> Option<&str> {
    let (number, title) = name.to_str()?.strip_suffix(".txt")?.split_once('_')?;
    number.parse::<u32>().ok().map(|_| title)
}
