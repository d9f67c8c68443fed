//! The unused ranges of an allocator.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Vacancies {
    sizes: BTreeMap<u64, u64>,
    /// Each size with its start.
    by_size: BTreeSet<(u64, u64)>,
}

impl Vacancies {
    /// Joins the range with those that touch it.
    pub fn add(&mut self, mut start: u64, mut size: u64) {
        size += self.remove(start + size);
        if let Some((&before, &length)) = self.sizes.range(..start).next_back()
            && before + length == start
        {
            size += self.remove(before);
            start = before;
        }
        self.sizes.insert(start, size);
        self.by_size.insert((size, start));
    }

    /// From the start of the smallest range that is large enough.
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let &(length, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start);
        if length > size {
            self.add(start + size, length - size);
        }
        Some(start)
    }

    /// Whether there was just this range.
    pub fn take_whole(&mut self, start: u64, size: u64) -> bool {
        self.sizes.get(&start) == Some(&size) && self.remove(start) == size
    }

    /// Returns its size, or zero if none starts there.
    fn remove(&mut self, start: u64) -> u64 {
        let size = self.sizes.remove(&start).unwrap_or(0);
        self.by_size.remove(&(size, start));
        size
    }
}
