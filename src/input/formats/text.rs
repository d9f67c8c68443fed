//! Text in any encoding: a stored result, or else a log.

use std::io::{BufReader, Read};

use super::format::{Bytes, Failing, Format, Opened};
use super::{log, stored_analysis};
use crate::error::Error;
use crate::files;
use crate::input::item::Item;
use crate::input::name::{self, Role};
use crate::input::part::{Form, Part};
use crate::input::silence::Sample;
use crate::model::{Batch, ProblemKind, Text};
use crate::parse::{Echo, Marks};

pub const TEXT: Format =
    Format { recognises: |_, _| true, open, lacks: |parts, _| log::lacks(parts) };

fn open<'a>(bytes: Bytes<'a>, item: &Item, echo: Option<Echo<'_>>) -> Result<Opened<'a>, Error> {
    let role = name::role(&item.name);
    let mut decoded = BufReader::with_capacity(stored_analysis::HEAD_BYTES, files::decode(bytes));
    let (head, failure) = stored_analysis::head(&mut decoded, role == Role::Json);
    let rest = Failing(failure).chain(decoded);
    if let Some(start) = stored_analysis::start(&head) {
        let batch = Batch::from(stored_analysis::read(start.chain(rest), &item.name)?);
        return Ok(Opened::Parts(vec![Part::new(&item.name, Form::StoredAnalysis, batch)]));
    }
    let mut text = Sample::new(head.as_slice().chain(rest));
    let (mut parts, marks) = log::read(&mut text, &item.name, &*item.owners, echo);
    if name::is_unfinished_ctest_log(&item.name) {
        let detail = Text::new("CTest did not finish this log");
        parts.push(Part::problem(&item.name, ProblemKind::TestNotRun, Some(detail)));
    }
    let mut problems = parts.iter().flat_map(|part| &part.batch.digest.problems);
    let hides_a_log = role != Role::Document
        && (marks == Marks::Quoted
            || parts.iter().any(|part| part.form == Form::Crash)
            || problems.any(|problem| problem.kind == ProblemKind::Unread));
    Ok(if marks == Marks::Plain || hides_a_log || item.was_named {
        let has_runs = parts.iter().any(|part| !part.fingerprints.is_empty());
        if has_runs && parts.iter().all(|part| part.batch.digest.problems.is_empty()) {
            parts.extend(text.lost_runs(&item.name));
        }
        Opened::Parts(parts)
    } else {
        Opened::Silent(Box::new(text.judge(&item.name)))
    })
}
