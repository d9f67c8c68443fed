//! The elements that a report is built from.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Root,
    Record,
    Kind,
    Level,
    What,
    Text,
    Space,
    Size,
    Direction,
    /// `error`, `type` or `exception`: what is wrong, in words.
    Wording,
    Address,
    /// The start of the range that a copy read.
    CopyStart,
    Block,
    Unused,
    DeviceHeap,
    BlockIndex,
    X,
    Y,
    Z,
    Where,
    Side,
    DeviceStack,
    HostStack,
    MemoryOperationStack,
    SaveLocation,
    Frame,
    Function,
    Path,
    Line,
    Module,
    Other,
}

impl Element {
    #[inline]
    pub fn named(name: &str) -> Self {
        match name.as_bytes() {
            b"ComputeSanitizerOutput" => Self::Root,
            b"record" => Self::Record,
            b"kind" => Self::Kind,
            b"level" => Self::Level,
            b"what" => Self::What,
            b"text" => Self::Text,
            b"space" => Self::Space,
            b"size" | b"accessSize" => Self::Size,
            b"direction" | b"access" => Self::Direction,
            b"error" | b"type" | b"exception" => Self::Wording,
            b"address" | b"errorAddress" => Self::Address,
            b"accessAddress" => Self::CopyStart,
            b"block" => Self::Block,
            b"unused" => Self::Unused,
            b"deviceheap" => Self::DeviceHeap,
            b"blockIdx" => Self::BlockIndex,
            b"x" => Self::X,
            b"y" => Self::Y,
            b"z" => Self::Z,
            b"where" => Self::Where,
            b"source" | b"destination" | b"thread0" | b"thread1" => Self::Side,
            b"deviceStack" => Self::DeviceStack,
            b"hostStack" | b"hostAccessStack" => Self::HostStack,
            b"hostMemOpStack" => Self::MemoryOperationStack,
            b"saveLocation" => Self::SaveLocation,
            b"frame" => Self::Frame,
            b"func" => Self::Function,
            b"path" => Self::Path,
            b"line" => Self::Line,
            b"module" => Self::Module,
            _ => Self::Other,
        }
    }
}
