//! One frame of a device or host stack.

use super::symbol;
use super::tag::tagged;
use super::text::{Text, base_name};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The whole demangled signature, as far as the log has it.
    pub function: Text,
    pub file: Option<Text>,
    pub line: Option<u32>,
    pub module: Option<Text>,
    /// Set where the source tree or the configuration knows better than the names suggest.
    pub owner: Option<Owner>,
}

tagged! {
    pub enum Owner {
        User = "user",
        Library = "library",
    }
}

impl Frame {
    pub fn named(function: &[u8]) -> Self {
        Self { function: symbol::demangle(function.trim_ascii()), ..Self::default() }
    }

    pub fn at(self, file: &[u8], line: u32) -> Self {
        Self { file: Some(Text::new(file)), line: Some(line), ..self }
    }

    /// The function as a person would say it: `linalg::View::load`.
    pub fn name(&self) -> String {
        symbol::shorten(&self.function)
    }

    /// The name with its template arguments, where they are short: `score_tiles<32>`.
    pub fn instance(&self) -> String {
        let name = self.name();
        symbol::template_arguments(&self.function, &name)
            .map_or_else(|| name.clone(), |arguments| format!("{name}<{arguments}>"))
    }

    /// The function without its scopes, which is all that XML gives for device frames.
    pub fn unqualified_name(&self) -> String {
        self.name().rsplit("::").next().unwrap_or_default().to_owned()
    }

    /// PyTorch's dispatcher has a struct for each operator.
    pub fn operator(&self) -> Option<String> {
        Some(format!("aten::{}", self.name().strip_circumfix("at::_ops::", "::call")?))
    }

    pub fn parameters(&self) -> Option<Vec<&str>> {
        symbol::parameters(&self.function)
    }

    pub fn file_name(&self) -> Option<&str> {
        self.file.as_deref().map(base_name)
    }

    pub fn module_name(&self) -> Option<&str> {
        self.module.as_deref().map(base_name)
    }

    pub fn extension(&self) -> Option<&str> {
        Some(self.file_name()?.rsplit_once('.')?.1)
    }

    /// `kernel.cu:12`, or the function where the build has no line information.
    pub fn label(&self) -> String {
        match (self.file_name(), self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            _ => self.name(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.texts().map(|text| text.len()).sum::<usize>()
    }

    /// Counts only this frame's share of the text that it has in common with others.
    pub fn share_of_bytes(&self) -> usize {
        size_of::<Self>() + self.texts().map(Text::share_of_bytes).sum::<usize>()
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        [Some(&self.function), self.file.as_ref(), self.module.as_ref()].into_iter().flatten()
    }
}
