//! Follows a thread through branches, loops and declarations.

use std::iter;

use itertools::Itertools;

use super::{Flow, Thread};
use crate::fix::trace::value::{Array, Origin, Value};
use crate::model::Scalar;
use crate::syntax::{Declarator, Expression, ExpressionKind, Qualifier, Statement, StatementKind};

impl<'a> Thread<'a, '_> {
    pub(super) fn execute(&mut self, statement: &'a Statement) -> Flow {
        self.note(|journal| journal.depth += 1);
        let flow = self.perform(statement);
        self.note(|journal| journal.depth -= 1);
        if flow == Flow::Next {
            self.note(|journal| journal.pass(statement));
        }
        flow
    }

    pub(super) fn perform(&mut self, statement: &'a Statement) -> Flow {
        match &statement.kind {
            _ if self.steps_left == 0 => return Flow::Return,
            StatementKind::Declaration { qualifiers, declarators } => {
                declarators.iter().for_each(|declarator| self.declare(declarator, qualifiers))
            }
            StatementKind::Expression(expression) => drop(self.evaluate(expression)),
            StatementKind::If { condition, then, otherwise } => {
                let condition = self.evaluate(condition);
                match condition.truth() {
                    Some(true) => return self.execute(then),
                    Some(false) => {
                        return otherwise
                            .as_ref()
                            .map_or(Flow::Next, |otherwise| self.execute(otherwise));
                    }
                    None => iter::once(then)
                        .chain(otherwise)
                        .for_each(|branch| self.execute_perhaps(branch, condition.origin)),
                }
            }
            StatementKind::For { init, condition, step, body } => {
                if let Some(init) = init {
                    self.execute(init);
                }
                return self.repeat(statement, condition.as_ref(), step.as_ref(), body);
            }
            StatementKind::While { condition, body, is_do } => {
                if *is_do && self.execute(body) == Flow::Return {
                    return Flow::Return;
                }
                return self.repeat(statement, Some(condition), None, body);
            }
            StatementKind::ForEach { target, iterable, body } => {
                return self.count_through(target, iterable, body);
            }
            StatementKind::Return(value) => {
                self.returned = value.as_ref().map_or_default(|value| self.evaluate(value));
                return Flow::Return;
            }
            StatementKind::Break => return Flow::Break,
            StatementKind::Continue => return Flow::Continue,
            StatementKind::Block(statements) => {
                return statements
                    .iter()
                    .map(|statement| self.execute(statement))
                    .find(|flow| *flow != Flow::Next)
                    .unwrap_or(Flow::Next);
            }
            StatementKind::Other { statements, .. } => {
                statements.iter().for_each(|inner| self.execute_perhaps(inner, Origin::default()))
            }
        }
        Flow::Next
    }

    /// For code that may or may not run: what it sets is unknown afterwards.
    pub(super) fn execute_perhaps(&mut self, statement: &'a Statement, condition: Origin) {
        self.note(|journal| journal.undecided += 1);
        self.execute(statement);
        self.note(|journal| journal.undecided -= 1);
        self.forget(statement, condition);
    }

    pub(super) fn forget(&mut self, statement: &'a Statement, condition: Origin) {
        for binding in statement.bindings() {
            let old = self.get(binding.name).unwrap_or_default();
            self.set(binding.name, Value { number: None, origin: old.origin | condition, ..old });
        }
    }

    pub(super) fn repeat(
        &mut self,
        whole: &'a Statement,
        condition: Option<&'a Expression>,
        step: Option<&'a Expression>,
        body: &'a Statement,
    ) -> Flow {
        for round in 0.. {
            let is_endless =
                condition.is_none_or(|it| matches!(it.kind, ExpressionKind::Integer { .. }));
            let condition =
                condition.map_or(Value::literal(1), |condition| self.evaluate(condition));
            let mut goes_on = condition.truth();
            if self.journal.is_some() {
                let known = goes_on.filter(|_| !is_endless);
                let Some(sampled) = self.sample(body, round, known, condition.origin) else {
                    self.forget(whole, condition.origin);
                    break;
                };
                goes_on = Some(sampled);
            }
            match goes_on {
                Some(false) => break,
                None => {
                    self.forget(whole, condition.origin);
                    self.execute_perhaps(body, condition.origin);
                    return Flow::Next;
                }
                Some(true) => self.steps_left = self.steps_left.saturating_sub(1),
            }
            match self.execute(body) {
                Flow::Return => return Flow::Return,
                Flow::Break => return Flow::Next,
                Flow::Next | Flow::Continue => drop(step.map(|step| self.evaluate(step))),
            }
        }
        Flow::Next
    }

    /// Python's `for target in range(…)`.
    pub(super) fn count_through(
        &mut self,
        target: &'a Expression,
        iterable: &'a Expression,
        body: &'a Statement,
    ) -> Flow {
        let range =
            iterable.call().filter(|call| call.name().is_some_and(|name| name.ends_with("range")));
        let given = range
            .iter()
            .flat_map(|call| &call.arguments)
            .map(|argument| self.evaluate(argument))
            .collect_vec();
        if self.journal.is_some() {
            return self.sample_range(target, &given, body);
        }
        let numbers: Option<Vec<_>> = given.iter().map(|value| value.number).collect();
        let (start, stop, step) = match numbers.as_deref() {
            Some(&[stop]) => (0, stop, 1),
            Some(&[start, stop]) => (start, stop, 1),
            Some(&[start, stop, step]) if step > 0 => (start, stop, step),
            _ => {
                let origin = given.iter().fold(Origin::default(), |all, value| all | value.origin);
                self.assign(target, Value::unknown(origin));
                self.forget(body, origin);
                self.execute_perhaps(body, origin);
                return Flow::Next;
            }
        };
        let origin = given.first().filter(|_| given.len() > 1).map_or_default(|start| start.origin);
        let width = given.iter().map(|value| value.width).max().unwrap_or_default();
        for number in iter::successors(Some(start), |number| Some(number + step))
            .take_while(|number| *number < stop)
        {
            self.steps_left = self.steps_left.saturating_sub(1);
            self.assign(target, Value { origin, ..Value::integer(number, width) });
            match self.execute(body) {
                Flow::Return => return Flow::Return,
                Flow::Break => break,
                Flow::Next | Flow::Continue => {}
            }
        }
        Flow::Next
    }

    pub(super) fn declare(&mut self, declarator: &'a Declarator, qualifiers: &[Qualifier]) {
        let mut value = if declarator.array_sizes.is_empty() {
            let given = declarator.initializer.as_ref().map(|value| self.evaluate(value));
            // Another thread sets a shared variable.
            let is_data = qualifiers.contains(&Qualifier::Shared);
            given
                .unwrap_or(Value::unknown(Origin { is_data, ..Origin::default() }))
                .converted(&declarator.type_name)
        } else {
            let mut strides: Vec<i128> =
                vec![Scalar::of_type(&declarator.type_name).map_or(1, |scalar| scalar.size.into())];
            let mut bytes = Some(strides[0]);
            for size in declarator.array_sizes.iter().rev() {
                bytes = bytes
                    .zip(size.as_ref().and_then(|size| self.evaluate(size).number))
                    .map(|(inner, length)| inner.saturating_mul(length));
                strides.insert(0, bytes.unwrap_or(0));
            }
            Value::pointer(Array {
                argument: None,
                shared: None,
                bounds: bytes.map(|bytes| 0..bytes),
                strides: strides.split_off(1),
            })
        };
        if self.journal.is_some() {
            value = self.declare_in_journal(declarator, qualifiers, value);
        }
        if let Some(frame) = self.frames.last_mut() {
            frame.insert(&declarator.name, Value::default());
        }
        self.set(&declarator.name, value);
    }

    pub(super) fn assign(&mut self, target: &'a Expression, value: Value) {
        match &target.without_parentheses().kind {
            ExpressionKind::Name(name) if self.shared_variable(name).is_none() => {
                if let Some(frame) = self.frames.last_mut() {
                    frame.entry(name).or_default();
                }
                self.set(name, value);
            }
            ExpressionKind::Tuple(targets) => {
                targets.iter().for_each(|target| self.assign(target, Value::unknown(value.origin)))
            }
            _ => {
                let pointer = self.address_of(target);
                self.touch(target, pointer, true);
            }
        }
    }
}
