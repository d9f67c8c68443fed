//! When a line of the kernel log was written, as far as that tells one crash from the next.

use nom::Parser;
use nom::character::complete::{char, digit1, space0, u32};
use nom::sequence::delimited;
use xxhash_rust::xxh3::xxh3_64;

use crate::parse::token::{Parsed, tag};

const SECONDS_A_DAY: u32 = 24 * 60 * 60;
/// The driver's lines about one fault come within this time of each other, its timeouts included.
const SAME_CRASH_SECONDS: u32 = 5 * 60;

#[derive(Clone, Copy)]
pub enum Moment {
    /// `day` is a hash of the text before the time, however that spells the date.
    Clock {
        day: u64,
        second: u32,
    },
    Uptime {
        second: u32,
    },
}

impl Moment {
    /// From the text before `NVRM:`. Syslog has both readings, and its clock survives a restart.
    pub(super) fn of(prefix: &[u8]) -> Option<Self> {
        let first = |parser: fn(&[u8]) -> Parsed<'_, u32>| {
            (0..prefix.len()).find_map(|at| Some((at, parser(&prefix[at..]).ok()?.1)))
        };
        match first(time_of_day) {
            Some((at, second)) => Some(Self::Clock { day: xxh3_64(&prefix[..at]), second }),
            None => first(uptime).map(|(_, second)| Self::Uptime { second }),
        }
    }

    /// Too far from `earlier` to be of the same crash. Readings of different kinds cannot show that.
    pub fn is_apart_from(self, earlier: Self) -> bool {
        let gap = match (self, earlier) {
            (Self::Clock { day, second }, Self::Clock { day: other_day, second: other }) => {
                let gap = second.abs_diff(other);
                // Different days are near each other only across midnight.
                if day == other_day { gap } else { SECONDS_A_DAY.saturating_sub(gap) }
            }
            (Self::Uptime { second }, Self::Uptime { second: other }) => second.abs_diff(other),
            _ => 0,
        };
        gap > SAME_CRASH_SECONDS
    }
}

/// `03:14:07`
fn time_of_day(text: &[u8]) -> Parsed<'_, u32> {
    (u32, char(':'), u32, char(':'), u32)
        .map_opt(|(hour, _, minute, _, second)| {
            (hour < 24 && minute < 60 && second <= 60).then(|| (hour * 60 + minute) * 60 + second)
        })
        .parse(text)
}

/// `[ 8123.410022]`
fn uptime(text: &[u8]) -> Parsed<'_, u32> {
    delimited((tag("["), space0), u32, (char('.'), digit1, tag("]"))).parse(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_apart_by_their_time() {
        for (earlier, later, is_apart) in [
            ("[ 81.400000] ", "[ 99.100000] ", false),
            ("[ 81.400000] ", "[912345.100000] ", true),
            ("[912345.100000] ", "[ 81.400000] ", true),
            ("Jan 02 03:14:07 node7 kernel: ", "Jan 02 03:16:00 node7 kernel: ", false),
            ("Jan 02 03:14:07 node7 kernel: ", "Jan 02 04:14:07 node7 kernel: ", true),
            ("Jan 02 03:14:07 node7 kernel: ", "Jan 09 03:14:07 node7 kernel: ", true),
            ("Jan 02 23:59:58 node7 kernel: ", "Jan 03 00:00:01 node7 kernel: ", false),
            ("Jan  2 03:14:07 n kernel: [ 81.4] ", "Jan  3 09:00:00 n kernel: [ 81.5] ", true),
            ("[Sat Jan  2 03:14:07 2027] ", "[Sat Jan  2 03:14:09 2027] ", false),
            ("2027-01-02T03:14:07,120000+00:00 ", "2027-01-02T13:14:07,120000+00:00 ", true),
            ("[ 81.400000] ", "Jan 02 03:14:07 node7 kernel: ", false),
        ] {
            let moment = |prefix: &str| Moment::of(prefix.as_bytes()).unwrap();
            assert_eq!(moment(later).is_apart_from(moment(earlier)), is_apart, "{earlier}{later}");
        }
    }
}
