//! Turns the recorder's stacks into source lines, from the program's own debug information.

use std::collections::BTreeMap;
use std::fs::File;
use std::iter;

use addr2line::Loader;
use foldhash::HashMap;
use indexmap::IndexMap;
use memmap2::Mmap;
use object::{Object, ObjectSymbol};

use super::library;
use crate::model::{Call, Frame, Owners, StackId, Stacks, Text};
use crate::recorder::protocol::{Site, StackFrame};

/// More than the recorder takes. It ends a circle in a journal that the program has overwritten.
const LONGEST_CHAIN: usize = 1024;
/// Modules such as `ctypes` often come with debug information, whose lines would pass for the user's.
const PYTHONS_OWN_MODULES: &str = "/lib-dynload/";

/// Stacks are looked up only when they are asked for, since debug information is slow to load.
pub struct Symbolizer<'a> {
    owners: &'a dyn Owners,
    nodes: HashMap<StackId, Node>,
    /// By path.
    modules: IndexMap<String, Module>,
    pub found: BTreeMap<StackId, Call>,
}

struct Node {
    caller: Option<StackId>,
    code: Code,
}

enum Code {
    Native { module: usize, offset: u64 },
    Python(Box<Frame>),
    Stack(StackId),
}

#[derive(Default)]
struct Module {
    symbols: Option<Symbols>,
    /// By offset.
    frames: HashMap<u64, Vec<Frame>>,
}

enum Symbols {
    All(Box<Loader>),
    Exported(Mmap),
    Unreadable,
}

impl<'a> Symbolizer<'a> {
    pub fn new(owners: &'a dyn Owners) -> Self {
        Self { owners, nodes: HashMap::default(), modules: IndexMap::new(), found: BTreeMap::new() }
    }

    pub fn add(&mut self, StackFrame { id, caller, site }: StackFrame<'_>) {
        let code = match site {
            Site::Native { offset, module } => {
                let entry = self.modules.entry(module.to_owned());
                let module = entry.index();
                entry.or_default();
                Code::Native { module, offset }
            }
            Site::Python { line, function, file } => {
                let named = Frame { function: Text::new(function), ..Frame::default() };
                Code::Python(Box::new(named.at(file.as_bytes(), line)))
            }
            Site::Stack(inner) => Code::Stack(StackId(inner)),
        };
        self.nodes.insert(StackId(id), Node { caller: StackId::new(caller), code });
    }

    /// Whether any call came through a module with this in its path.
    pub fn has_module(&self, part: &str) -> bool {
        self.modules.keys().any(|path| path.contains(part))
    }

    /// The innermost past the recorder and CUDA.
    pub fn calling_module(&self, id: StackId) -> Option<Frame> {
        let nodes = iter::successors(self.nodes.get(&id), |node| match node.code {
            Code::Stack(inner) => self.nodes.get(&inner),
            _ => self.nodes.get(&node.caller?),
        });
        let paths = nodes.take(LONGEST_CHAIN).filter_map(|node| match node.code {
            Code::Native { module, .. } => Some(self.modules.get_index(module)?.0),
            _ => None,
        });
        let others = paths.filter(|path| !path.ends_with(library::FILE_NAME));
        others.map(|path| any_frame_in(path)).find(|frame| !frame.is_system())
    }

    /// The user's innermost line, and those above it.
    pub fn call(&mut self, id: StackId) -> Option<Call> {
        let mut host = self.frames(id);
        // A wrapper that was built without `-g` gives way to the line that called it.
        host.retain(|frame| frame.line.is_some() || !frame.is_users());
        let call = Call::of(&Stacks { host, ..Stacks::default() })?;
        self.found.insert(id, call.clone());
        Some(call)
    }

    /// A whole host stack in the sanitizer's order: native frames, then Python's, innermost first.
    pub fn frames(&mut self, id: StackId) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut pending = vec![id];
        for _ in 0..LONGEST_CHAIN {
            let Some(node) = pending.pop().and_then(|id| self.nodes.get(&id)) else { break };
            pending.extend(node.caller);
            match &node.code {
                Code::Native { module, offset } => {
                    if let Some((path, module)) = self.modules.get_index_mut(*module)
                        && !path.ends_with(library::FILE_NAME)
                    {
                        frames.extend_from_slice(module.frames(path, *offset));
                    }
                }
                Code::Python(frame) => frames.push(Frame::clone(frame)),
                Code::Stack(inner) => pending.push(*inner),
            }
        }
        for frame in &mut frames {
            frame.owner = self.owners.correction(frame);
        }
        frames
    }
}

impl Module {
    /// The frames at one address, inlined ones first.
    fn frames(&mut self, path: &str, offset: u64) -> &[Frame] {
        self.frames.entry(offset).or_insert_with(|| {
            let frames = match self
                .symbols
                .get_or_insert_with(|| Symbols::load(path).unwrap_or(Symbols::Unreadable))
            {
                Symbols::All(loader) => source_frames(loader, offset),
                Symbols::Exported(file) => vec![exported_frame(file, offset).unwrap_or_default()],
                Symbols::Unreadable => vec![Frame::default()],
            };
            frames
                .into_iter()
                .map(|frame| Frame { module: Some(Text::new(path)), ..frame })
                .collect()
        })
    }
}

impl Symbols {
    fn load(path: &str) -> Option<Self> {
        let frame = any_frame_in(path);
        // Some libraries have gigabytes of symbols, and none of the user's lines.
        if frame.is_system() || frame.library().is_some() || path.contains(PYTHONS_OWN_MODULES) {
            // SAFETY: a library is not rewritten in place, or the programs that use it would crash.
            unsafe { Mmap::map(&File::open(path).ok()?) }.ok().map(Self::Exported)
        } else {
            Loader::new(path).ok().map(Box::new).map(Self::All)
        }
    }
}

fn any_frame_in(module: &str) -> Frame {
    Frame { module: Some(Text::new(module)), ..Frame::default() }
}

fn exported_frame(file: &[u8], offset: u64) -> Option<Frame> {
    let file = object::File::parse(file).ok()?;
    let symbol = file
        .dynamic_symbols()
        .find(|symbol| offset.wrapping_sub(symbol.address()) < symbol.size())?;
    symbol.name_bytes().ok().map(Frame::named)
}

fn source_frames(loader: &Loader, offset: u64) -> Vec<Frame> {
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
