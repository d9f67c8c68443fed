//! Tells the crashes in one log apart. A job's log may hold restarts, and the kernel log holds weeks.

use std::mem::take;

use super::cascade::Cascade;
use crate::model::{Digest, Owners, Symptom, Text};
use crate::parse::{CrashEvent, Moment, Sign, Source};

pub struct Crashes<'a> {
    input: &'a Text,
    owners: &'a dyn Owners,
    /// What programs printed of the latest crash.
    printed: Cascade,
    /// The first fault that a call returned in that crash, and to which rank.
    returned: Option<(Symptom, Option<u32>)>,
    earlier_printed: Digest,
    /// The kernel log's lines since its last pause.
    logged: Cascade,
    logged_at: Option<Moment>,
    /// The latest crash before that pause.
    last_logged: Cascade,
    earlier_logged: Digest,
}

impl<'a> Crashes<'a> {
    pub fn new(input: &'a Text, owners: &'a dyn Owners) -> Self {
        Self {
            input,
            owners,
            printed: Cascade::default(),
            returned: None,
            earlier_printed: Digest::default(),
            logged: Cascade::default(),
            logged_at: None,
            last_logged: Cascade::default(),
            earlier_logged: Digest::default(),
        }
    }

    pub fn accept(&mut self, event: CrashEvent<'_>) {
        if let CrashEvent::Logged(moment, event) = event {
            if moment.zip(self.logged_at).is_some_and(|(now, before)| now.is_apart_from(before)) {
                self.end_logged();
            }
            self.logged_at = moment.or(self.logged_at);
            return self.logged.accept(*event);
        }
        if let CrashEvent::Sign(sign) = &event {
            self.follow_returned_fault(sign);
        }
        self.printed.accept(event);
    }

    /// A context returns its first fault for good, so another fault in the same rank is another crash.
    fn follow_returned_fault(&mut self, sign: &Sign<'_>) {
        let (symptom, rank) = (sign.crash.symptom, sign.crash.first_rank);
        if sign.source == Source::Driver || !symptom.is_kernels_own_error() {
            return;
        }
        if self.returned.is_some_and(|(first, its_rank)| first != symptom && its_rank == rank) {
            self.earlier_printed.merge(take(&mut self.printed).finish(self.input, self.owners));
            self.returned = None;
        }
        if sign.source == Source::Call {
            self.returned.get_or_insert((symptom, rank));
        }
    }

    fn end_logged(&mut self) {
        let ended = take(&mut self.logged);
        if ended.has_fault() {
            let earlier = std::mem::replace(&mut self.last_logged, ended);
            self.earlier_logged.merge(earlier.finish(self.input, self.owners));
        }
    }

    /// The kernel log is read after a job has failed, so its last crash is the program's last.
    pub fn finish(mut self) -> Digest {
        // Without a crash of its own, the kernel log may still add to the program's.
        if self.logged.has_fault() || self.last_logged.has_fault() {
            self.end_logged();
            self.logged = self.last_logged;
        }
        self.printed.absorb(self.logged);
        let mut digest = self.earlier_printed;
        digest.merge(self.printed.finish(self.input, self.owners));
        digest.merge(self.earlier_logged);
        digest
    }
}
