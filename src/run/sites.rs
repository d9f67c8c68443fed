//! Turns the recorder's stacks into source lines, from the program's own debug information.

use std::collections::BTreeMap;

use addr2line::Loader;
use foldhash::HashMap;
use itertools::Itertools;

use crate::evidence::allocations::{Site, StackId};
use crate::report::{Frame, Stacks};
use crate::text::Text;

/// Only the stacks that a finding asks for are looked up, so a clean run loads no debug information.
#[derive(Default)]
pub struct Symbolizer {
    /// By depth: the module, and the offset in it.
    stacks: HashMap<StackId, BTreeMap<u32, (String, u64)>>,
    modules: HashMap<String, Option<Loader>>,
    pub found: BTreeMap<StackId, Site>,
}

impl Symbolizer {
    /// Takes a journal line if it is `frame ID DEPTH OFFSET PATH`.
    pub fn take_frame(&mut self, line: &[u8]) -> bool {
        let Some(fields) = line.strip_prefix(b"frame ") else { return false };
        let parse = || {
            let (id, depth, offset, path) = str::from_utf8(fields)
                .ok()?
                .trim_end_matches('\n')
                .splitn(4, ' ')
                .collect_tuple()?;
            Some((
                StackId::parse(id)?,
                depth.parse().ok()?,
                u64::from_str_radix(offset, 16).ok()?,
                path,
            ))
        };
        if let Some((id, depth, offset, path)) =
            parse().filter(|(.., path)| !path.ends_with(super::recorder::FILE_NAME))
        {
            self.stacks.entry(id).or_default().insert(depth, (path.to_owned(), offset));
        }
        true
    }

    pub fn site(&mut self, id: StackId) -> Option<Site> {
        let mut stacks = Stacks::default();
        for (path, offset) in self.stacks.get(&id)?.values() {
            let module = Some(Text::new(path));
            // Some libraries have gigabytes of symbols, and none of the user's lines.
            if (Frame { module: module.clone(), ..Frame::named(b"any") }).is_users() {
                let loader =
                    self.modules.entry(path.clone()).or_insert_with(|| Loader::new(path).ok());
                stacks.host.extend(
                    loader
                        .iter()
                        .flat_map(|loader| frames(loader, *offset))
                        .map(|frame| Frame { module: module.clone(), ..frame }),
                );
            }
        }
        let site = Site::of(&stacks).filter(|site| site.frame.line.is_some())?;
        self.found.insert(id, site.clone());
        Some(site)
    }
}

/// The frames at one address, inlined ones first.
fn frames(loader: &Loader, offset: u64) -> Vec<Frame> {
    let symbol = loader.find_symbol(offset).unwrap_or_default();
    let mut found = Vec::new();
    if let Ok(mut frames) = loader.find_frames(offset) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let named = Frame::named(name.as_deref().unwrap_or(symbol).as_bytes());
            let place = frame.location.and_then(|location| location.file.zip(location.line));
            found.push(place.map_or(named.clone(), |(file, line)| named.at(file.as_bytes(), line)));
        }
    }
    if found.is_empty() { vec![Frame::named(symbol.as_bytes())] } else { found }
}
