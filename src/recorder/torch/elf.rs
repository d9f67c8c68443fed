//! Finds a function that a library does not export, in the library's file.

use std::ffi::CStr;

const SYMBOL_TABLE: usize = 2;
const SECTION_BYTES: usize = 64;
const SYMBOL_BYTES: usize = 24;

/// The offset and width of a field of ELF64.
type Field = (usize, usize);

const SECTIONS_START: Field = (0x28, 8);
const SECTION_COUNT: Field = (0x3c, 2);
const SECTION_TYPE: Field = (4, 4);
const SECTION_START: Field = (24, 8);
const SECTION_SIZE: Field = (32, 8);
const SECTION_OF_NAMES: Field = (40, 4);
const SYMBOL_NAME: Field = (0, 4);
const SYMBOL_VALUE: Field = (8, 8);

/// Its offset in the loaded library. A file that was stripped has none.
pub fn symbol(file: &[u8], name: &CStr) -> Option<usize> {
    let (headers, _) = file.get(read(file, SECTIONS_START)?..)?.as_chunks::<SECTION_BYTES>();
    let sections = headers.get(..read(file, SECTION_COUNT)?)?;
    let content = |section: &[u8]| {
        file.get(read(section, SECTION_START)?..)?.get(..read(section, SECTION_SIZE)?)
    };
    let table =
        sections.iter().find(|&section| read(section, SECTION_TYPE) == Some(SYMBOL_TABLE))?;
    let names = content(sections.get(read(table, SECTION_OF_NAMES)?)?)?;
    for symbol in content(table)?.as_chunks::<SYMBOL_BYTES>().0 {
        if names.get(read(symbol, SYMBOL_NAME)?..)?.starts_with(name.to_bytes_with_nul()) {
            return read(symbol, SYMBOL_VALUE);
        }
    }
    None
}

fn read(record: &[u8], (offset, width): Field) -> Option<usize> {
    let mut bytes = [0; 8];
    bytes[..width].copy_from_slice(record.get(offset..offset + width)?);
    Some(usize::from_le_bytes(bytes))
}
