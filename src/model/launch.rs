//! What a kernel was given.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::address::{Address, Thread};
use super::allocation::{Allocation, StackId};
use super::frame::Frame;
use super::scalar::{Scalar, ScalarClass};
use super::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The demangled signature. Empty for the launch of a whole graph.
    pub kernel: Text,
    pub process: u32,
    /// Nanoseconds, on the journal's clock.
    pub time: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub stream: u64,
    /// Whether it was put into a graph, and ran when that did.
    pub in_graph: bool,
    /// Whether it is from a core dump, which knows no allocations: no argument has `pointers`.
    pub is_dumped: bool,
    pub stack: Option<StackId>,
    /// The frames of `stack`, for a fault that has no host stack of its own.
    pub host: Vec<Frame>,
    pub arguments: Vec<Argument>,
    /// Integer parameters that were compiled in, such as Triton's `tl.constexpr`.
    pub constants: BTreeMap<Text, i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<Text>,
    /// As C++ spells it.
    pub type_name: Option<Text>,
    pub bytes: Vec<u8>,
    /// The words in `bytes` that point into an allocation. A struct may have several.
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Where it is in the argument.
    pub offset: usize,
    pub address: Address,
    pub allocation: Allocation,
    /// Whether that was freed before the launch.
    pub is_freed: bool,
}

impl Launch {
    pub fn kernel_frame(&self) -> Frame {
        Frame { function: self.kernel.clone(), ..Frame::default() }
    }

    pub fn threads(&self) -> u64 {
        self.grid
            .iter()
            .chain(&self.block)
            .fold(1, |threads, &size| threads.saturating_mul(size.into()))
    }

    pub fn has_thread(&self, thread: Thread) -> bool {
        (0..3).all(|axis| {
            thread.block[axis] < self.grid[axis] && thread.index[axis] < self.block[axis]
        })
    }

    /// `out`, or `argument 2`.
    pub fn label(&self, index: usize) -> String {
        self.arguments[index]
            .name
            .as_ref()
            .map_or_else(|| format!("argument {}", index + 1), Text::to_string)
    }

    /// Each integer that the kernel has under a name, and each unnamed integer argument.
    pub fn integers(&self) -> impl Iterator<Item = (String, i64)> {
        let given = self
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(index, argument)| Some((self.label(index), argument.integer()?)));
        given.chain(self.constants.iter().map(|(name, value)| (name.to_string(), *value)))
    }

    /// Each pointer, with the index of its argument.
    pub fn pointers(&self) -> impl Iterator<Item = (usize, &Pointer)> {
        self.arguments.iter().enumerate().flat_map(|(index, argument)| {
            argument.pointers.iter().map(move |pointer| (index, pointer))
        })
    }
}

impl Argument {
    /// Each aligned word that could be a pointer, with its offset.
    pub fn words(&self) -> impl Iterator<Item = (usize, Address)> {
        let words = self.bytes.as_chunks().0.iter().map(|word| Address(u64::from_le_bytes(*word)));
        (0..).step_by(size_of::<u64>()).zip(words)
    }

    /// The words that are worth looking up among the allocations.
    pub fn possible_pointers(&self) -> impl Iterator<Item = (usize, Address)> {
        let is_wide = self.scalar().is_none_or(|scalar| scalar.size == 8);
        self.words().filter(move |(_, address)| is_wide && address.0 >= Address::FIRST_MAPPING)
    }

    /// Its value if it is declared as a pointer, and otherwise the words that look like addresses.
    pub fn likely_pointers(&self) -> impl Iterator<Item = Address> {
        let words = self.words().map(|(_, word)| word);
        words.filter(|word| {
            self.pointee().is_some()
                || (self.scalar().is_none() && Address::MAPPINGS.contains(&word.0))
        })
    }

    /// The type that it points to.
    pub fn pointee(&self) -> Option<&str> {
        let (pointee, qualifiers) = self.type_name.as_ref()?.rsplit_once('*')?;
        (!qualifiers.contains('>')).then_some(pointee.trim())
    }

    pub fn element_size(&self) -> Option<u64> {
        Some(Scalar::of_type(self.pointee()?)?.size)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        Scalar::of_type(self.type_name.as_ref()?)
            .filter(|scalar| scalar.size == self.bytes.len() as u64)
    }

    /// Its value, if it is an integer or of an unknown type that could be one.
    pub fn integer(&self) -> Option<i64> {
        let class = match self.scalar() {
            Some(scalar) => scalar.class,
            None if self.pointee().is_none()
                && self.pointers.is_empty()
                && matches!(self.bytes.len(), 4 | 8) =>
            {
                ScalarClass::Signed
            }
            None => return None,
        };
        let is_negative = class == ScalarClass::Signed && self.bytes.last()? & 0x80 != 0;
        let mut word = [if is_negative { 0xff } else { 0 }; 8];
        word.get_mut(..self.bytes.len())?.copy_from_slice(&self.bytes);
        matches!(class, ScalarClass::Signed | ScalarClass::Unsigned)
            .then_some(i64::from_le_bytes(word))
    }

    pub fn float(&self) -> Option<f64> {
        self.scalar().filter(|scalar| scalar.class == ScalarClass::Float)?;
        let single = self.bytes[..].try_into().map(f32::from_le_bytes).map(f64::from);
        single.or_else(|_| self.bytes[..].try_into().map(f64::from_le_bytes)).ok()
    }

    /// Its value, if the whole of it is a pointer.
    pub fn address(&self) -> Option<Address> {
        let is_pointer = self.pointee().is_some() || !self.pointers.is_empty();
        self.words()
            .exactly_one()
            .ok()
            .filter(|_| is_pointer && self.bytes.len() == size_of::<u64>())
            .map(|(_, address)| address)
    }
}
