//! The calls that take a size in bytes: allocations, fills and copies, also through a helper.

use std::{iter, ptr};

use itertools::Itertools;

use super::program::{INDIRECTIONS, Invocation, Program, Term, is_local, parameter_position};
use super::types::{Buffer, Element};
use crate::model::{Allocation, Frame};
use crate::syntax::{ExpressionKind, UnaryOperator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allocate,
    Write,
}

#[derive(Clone)]
pub struct Request<'a> {
    pub action: Action,
    pub call: Invocation<'a>,
    /// The one that is allocated or written comes first.
    pub buffers: Vec<Buffer<'a>>,
    /// In `call`'s function, or in the helper that it calls.
    pub size: Term<'a>,
    /// As the function of `size` names it. Nothing if the buffers disagree.
    pub element: Option<Element>,
}

impl<'a> Request<'a> {
    fn of(program: &Program<'a>, call: Invocation<'a>) -> Option<Self> {
        let sources = program.sources;
        let pointer = |position| Buffer::pointed_into(sources, call.argument(position)?);
        let (action, buffers, size) = match call.callee {
            "malloc" => (Action::Allocate, vec![receiver(program, call)], 0),
            "cudaMalloc"
            | "cudaMallocAsync"
            | "cudaMallocManaged"
            | "cudaMallocHost"
            | "cudaHostAlloc"
            | "cudaMallocFromPoolAsync" => {
                (Action::Allocate, vec![out_parameter(program, call.argument(0)?)], 1)
            }
            "cudaMemset" | "cudaMemsetAsync" | "memset" => (Action::Write, vec![pointer(0)], 2),
            "cudaMemcpy" | "cudaMemcpyAsync" | "memcpy" => {
                (Action::Write, vec![pointer(0), pointer(1)], 2)
            }
            _ => return None,
        };
        Some(Self::new(action, call, buffers.into_iter().flatten().collect(), call.argument(size)?))
    }

    fn new(action: Action, call: Invocation<'a>, buffers: Vec<Buffer<'a>>, size: Term<'a>) -> Self {
        let elements = buffers.iter().filter_map(|buffer| buffer.element.as_ref());
        let element =
            elements.dedup_by(|left, right| left.is_like(right)).exactly_one().ok().cloned();
        Self { action, call, buffers, size, element }
    }

    /// Whether its size is a parameter that its callers must give in bytes.
    fn passes_bytes_on(&self, program: &Program<'a>) -> bool {
        self.size.parameter().is_some_and(|position| {
            let calls = program.calls_of(self.call.code);
            self.buffers.iter().all(|buffer| buffer.element.is_none())
                || names_bytes(self.size.text())
                || calls
                    .iter()
                    .filter_map(|call| call.argument(position))
                    .any(|size| size.sizeof_count() > 0)
        })
    }

    /// The same request as a caller of its function makes it.
    fn seen_from(&self, program: &Program<'a>, call: Invocation<'a>) -> Option<Self> {
        let outside = |buffer: &Buffer<'a>| match (
            parameter_position(buffer.code, &buffer.path),
            call.object,
        ) {
            (Some(position), _) if self.action == Action::Allocate => {
                out_parameter(program, call.argument(position)?)
            }
            (Some(position), _) => Buffer::pointed_into(program.sources, call.argument(position)?),
            (None, Some(object)) => Some(Buffer {
                code: call.code,
                path: format!("{object}.{}", buffer.path),
                ..buffer.clone()
            }),
            (None, None) => receiver(program, call).filter(|_| is_local(buffer.code, &buffer.path)),
        };
        let buffers = self.buffers.iter().filter_map(outside).collect_vec();
        if self.passes_bytes_on(program) {
            return Some(Self::new(
                self.action,
                call,
                buffers,
                call.argument(self.size.parameter()?)?,
            ));
        }
        (self.action == Action::Allocate && !buffers.is_empty()).then(|| Self {
            call,
            buffers,
            ..self.clone()
        })
    }

    pub fn has_mixed_types(&self) -> bool {
        self.element.is_none() && self.buffers.iter().any(|buffer| buffer.element.is_some())
    }
}

pub fn names_bytes(name: &str) -> bool {
    name.to_ascii_lowercase().contains("byte")
}

/// The `p` of `&p`, or a `T**` that is passed on.
fn out_parameter<'a>(program: &Program<'a>, argument: Term<'a>) -> Option<Buffer<'a>> {
    let named = |path| Buffer::named(program.sources, argument.code, path);
    let pointer = argument.expression.without_casts();
    match &pointer.kind {
        ExpressionKind::Unary { operator: UnaryOperator::AddressOf, operand } => {
            operand.without_parentheses().path().map(named)
        }
        _ => {
            let outer = named(pointer.path()?);
            let element =
                outer.element.as_ref().and_then(|it| Element::named(it.name.trim_suffix('*')));
            Some(Buffer { element, ..outer })
        }
    }
}

/// The variable or member that gets the call's result.
fn receiver<'a>(program: &Program<'a>, call: Invocation<'a>) -> Option<Buffer<'a>> {
    let body = &call.code.function.body;
    let declared =
        body.bindings().into_iter().filter_map(|it| Some((it.name.to_owned(), it.value?)));
    let assigned = body.expressions().filter_map(|expression| match &expression.kind {
        ExpressionKind::Assignment { target, operator: None, value } => {
            Some((target.path()?, &**value))
        }
        _ => None,
    });
    let (path, _) =
        declared.chain(assigned).find(|(_, value)| value.without_casts().range == *call.range)?;
    Some(Buffer::named(program.sources, call.code, path))
}

pub struct Requests<'a> {
    pub program: Program<'a>,
    pub all: Vec<Request<'a>>,
}

impl<'a> Requests<'a> {
    pub fn new(program: Program<'a>) -> Self {
        let mut all = Vec::new();
        for request in program.invocations.iter().filter_map(|call| Request::of(&program, *call)) {
            let calls = program.calls_of(request.call.code);
            all.extend(calls.into_iter().filter_map(|call| request.seen_from(&program, call)));
            all.extend((!request.passes_bytes_on(&program)).then_some(request));
        }
        Self { program, all }
    }

    /// The only one on a frame's line.
    pub fn at(&self, action: Action, frame: &Frame) -> Option<&Request<'a>> {
        let here =
            self.all.iter().filter(|it| it.action == action && self.program.is_at(it.call, frame));
        here.exactly_one().ok()
    }

    /// The call of a helper says more than the line inside it.
    pub fn recorded(&self, allocation: &Allocation) -> Option<&Request<'a>> {
        let at = |frame| self.at(Action::Allocate, frame);
        let inner = allocation.allocated_at.as_ref().and_then(at);
        let is_same = |outer: &&Request<'a>| {
            inner.is_none_or(|inner| ptr::eq(inner.size.expression, outer.size.expression))
        };
        allocation.allocated_for.first().and_then(at).filter(is_same).or(inner)
    }

    /// Those that have `buffer` first, in the innermost function on the way to it that has any.
    pub fn of(&self, action: Action, buffer: &Buffer<'a>) -> Vec<&Request<'a>> {
        let matching = |is_it: &dyn Fn(&Buffer<'a>) -> bool| {
            self.all
                .iter()
                .filter(|it| it.action == action && it.buffers.first().is_some_and(is_it))
                .collect_vec()
        };
        let names = iter::successors(Some(buffer.clone()), |inner| self.as_passed(inner))
            .take(INDIRECTIONS)
            .collect_vec();
        let in_function = names.iter().map(|name| {
            matching(&|it| ptr::eq(it.code.function, name.code.function) && it.path == name.path)
        });
        let is_shared = |it: &Buffer<'a>| !is_local(it.code, &it.path);
        let anywhere = names
            .iter()
            .filter(|name| is_shared(name))
            .map(|name| matching(&|it| is_shared(it) && it.last_name() == name.last_name()));
        in_function.chain(anywhere).find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub fn allocation_of(&self, buffer: &Buffer<'a>) -> Option<&Request<'a>> {
        self.of(Action::Allocate, buffer).into_iter().exactly_one().ok()
    }

    /// The caller's name for a parameter, or for a member of one.
    fn as_passed(&self, buffer: &Buffer<'a>) -> Option<Buffer<'a>> {
        let (root, members) =
            buffer.path.split_at(buffer.path.find('.').unwrap_or(buffer.path.len()));
        let given =
            self.program.caller(buffer.code)?.argument(parameter_position(buffer.code, root)?)?;
        let path = given.expression.without_casts().path()? + members;
        Some(Buffer::named(self.program.sources, given.code, path))
    }
}
