//! What an expression comes to for a thread.

use foldhash::HashMap;
use itertools::Itertools;

use super::{CALL_DEPTH, Thread};
use crate::fix::trace::value::{Array, Origin, Value, Width};
use crate::model::Scalar;
use crate::syntax::{BinaryOperator, Expression, ExpressionKind, UnaryOperator};

impl<'a> Thread<'a, '_> {
    pub fn evaluate(&mut self, expression: &'a Expression) -> Value {
        self.steps_left = self.steps_left.saturating_sub(1);
        match &expression.kind {
            _ if self.steps_left == 0 => Value::default(),
            ExpressionKind::Integer { value, is_long: true, .. } => {
                Value::integer(*value, Width::Long)
            }
            ExpressionKind::Integer { value, is_unsigned: true, .. } => {
                Value::integer(*value, Width::Unsigned)
            }
            ExpressionKind::Integer { value, .. } => Value::literal(*value),
            ExpressionKind::Name(name) if let Some(pointer) = self.shared_variable(name) => {
                self.touch(expression, pointer, false)
            }
            ExpressionKind::Name(name) => self.get(name).unwrap_or_else(|| self.constant(name)),
            ExpressionKind::Parentheses(inner) => self.evaluate(inner),
            ExpressionKind::Cast { type_name, operand } => {
                self.evaluate(operand).converted(type_name)
            }
            ExpressionKind::Member { .. } | ExpressionKind::Index { .. }
                if let Some(value) = self.built_in(expression) =>
            {
                value
            }
            // Triton's `[:, None]` only gives a block another axis.
            ExpressionKind::Index { object, subscripts }
                if subscripts.iter().any(|it| matches!(it.kind, ExpressionKind::Slice { .. })) =>
            {
                let value = self.evaluate(object);
                self.note(|journal| journal.has_gaps |= value.origin.is_shared);
                value
            }
            ExpressionKind::Index { .. }
            | ExpressionKind::Unary { operator: UnaryOperator::Dereference, .. } => {
                let pointer = self.address_of(expression);
                match &pointer.array {
                    Some(array) if array.strides.len() > 1 => Value {
                        array: Some(Array {
                            strides: array.strides[1..].to_vec(),
                            ..array.clone()
                        }),
                        ..pointer
                    },
                    _ => self.touch(expression, pointer, false),
                }
            }
            ExpressionKind::Unary { operator, operand } => self.unary(*operator, operand),
            ExpressionKind::Binary { left, operator, right } => {
                self.binary(expression, left, *operator, right)
            }
            ExpressionKind::Chain { operands, operators } => {
                let values = operands.iter().map(|operand| self.evaluate(operand)).collect_vec();
                let each = values
                    .into_iter()
                    .tuple_windows()
                    .zip(operators)
                    .map(|((left, right), operator)| Value::combine(left, *operator, right));
                each.fold(Value::literal(1), |all, one| all.combine(BinaryOperator::And, one))
            }
            ExpressionKind::Assignment { target, operator, value } => {
                self.assignment(target, *operator, value)
            }
            ExpressionKind::Conditional { condition, then, otherwise } => {
                let condition = self.evaluate(condition);
                match condition.truth() {
                    Some(holds) => self.evaluate(if holds { then } else { otherwise }),
                    None => Value::unknown(
                        condition.origin
                            | self.evaluate(then).origin
                            | self.evaluate(otherwise).origin,
                    ),
                }
            }
            ExpressionKind::Call(call) => self.call(expression, call),
            ExpressionKind::Sizeof(operand) => Scalar::of_type(self.code.text(&operand.range))
                .map_or_default(|scalar| Value::integer(scalar.size, Width::Long)),
            ExpressionKind::Member { object, .. } => Value::unknown(self.evaluate(object).origin),
            ExpressionKind::Tuple(parts) | ExpressionKind::Other(parts) => self.evaluate_all(parts),
            _ => Value::default(),
        }
    }

    pub(super) fn evaluate_all(
        &mut self,
        parts: impl IntoIterator<Item = &'a Expression>,
    ) -> Value {
        Value::unknown(
            parts.into_iter().fold(Origin::default(), |all, part| all | self.evaluate(part).origin),
        )
    }

    pub(super) fn constant(&mut self, name: &str) -> Value {
        match self.code.file.syntax().constant(name, self.code.function) {
            Some(constant) if self.frames.len() < CALL_DEPTH => {
                self.frames.push(HashMap::default());
                let value = self.evaluate(&constant.value);
                self.frames.pop();
                value
            }
            _ if name == "warpSize" => Value::literal(32),
            _ => Value::default(),
        }
    }

    /// `threadIdx.x` and its kin, and Numba's `array.shape[0]`.
    pub(super) fn built_in(&self, expression: &Expression) -> Option<Value> {
        let scenario = &self.kernel.scenario;
        let ExpressionKind::Member { object, name } = &expression.kind else {
            return scenario.values.get(self.code.text(&expression.range)).cloned();
        };
        let Some(axis) = ["x", "y", "z"].iter().position(|axis| axis == name) else {
            return scenario.values.get(self.code.text(&expression.range)).cloned();
        };
        let value = match object.last_name()? {
            "threadIdx" => self.thread_index(axis),
            "blockIdx" => self.block_index(axis),
            "blockDim" => Value::literal(scenario.block[axis].into()),
            "gridDim" => Value::literal(scenario.grid[axis].into()),
            _ => return None,
        };
        Some(value.widened(if object.name().is_some() { Width::Unsigned } else { Width::Long }))
    }

    pub(super) fn thread_index(&self, axis: usize) -> Value {
        Value {
            origin: Origin { thread_axes: 1 << axis, ..Origin::default() },
            ..Value::literal(self.position.thread[axis].into())
        }
    }

    pub(super) fn block_index(&self, axis: usize) -> Value {
        Value {
            origin: Origin { block_axes: 1 << axis, ..Origin::default() },
            ..Value::literal(self.position.block[axis].into())
        }
    }

    /// Numba's `cuda.grid`.
    pub(super) fn grid_index(&self, axis: usize) -> Value {
        let size = Value::integer(self.kernel.scenario.block[axis], Width::Long);
        self.block_index(axis)
            .combine(BinaryOperator::Multiply, size)
            .combine(BinaryOperator::Add, self.thread_index(axis))
    }

    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &'a Expression) -> Value {
        let step = match operator {
            UnaryOperator::AddressOf => return self.address_of(operand),
            UnaryOperator::Plus | UnaryOperator::Dereference => return self.evaluate(operand),
            UnaryOperator::Negate => {
                return Value::literal(0).combine(BinaryOperator::Subtract, self.evaluate(operand));
            }
            UnaryOperator::Not => {
                return Value::literal(0).combine(BinaryOperator::Equal, self.evaluate(operand));
            }
            // Triton's masks are negated so too, and only their truth is of use.
            UnaryOperator::Complement => return Value::unknown(self.evaluate(operand).origin),
            UnaryOperator::Increment => BinaryOperator::Add,
            UnaryOperator::Decrement => BinaryOperator::Subtract,
        };
        let old = self.evaluate(operand);
        self.assign(operand, old.clone().combine(step, Value::literal(1)));
        // The tree does not say whether the operator came first.
        Value { number: None, ..old }
    }

    pub(super) fn binary(
        &mut self,
        whole: &'a Expression,
        left: &'a Expression,
        operator: BinaryOperator,
        right: &'a Expression,
    ) -> Value {
        let left = self.evaluate(left);
        if matches!(
            (operator, left.truth()),
            (BinaryOperator::And, Some(false)) | (BinaryOperator::Or, Some(true))
        ) {
            return left;
        }
        let right = self.evaluate(right);
        if !self.is_probing
            && let Some(index) = self
                .kernel
                .comparisons
                .iter()
                .position(|comparison| std::ptr::eq(*comparison, whole))
        {
            self.sides[index] = left.number.zip(right.number);
        }
        left.combine(operator, right)
    }

    pub(super) fn assignment(
        &mut self,
        target: &'a Expression,
        operator: Option<BinaryOperator>,
        value: &'a Expression,
    ) -> Value {
        if let ExpressionKind::Tuple(targets) = &target.kind {
            let values = match &value.kind {
                ExpressionKind::Tuple(values) => {
                    values.iter().map(|value| self.evaluate(value)).collect()
                }
                ExpressionKind::Call(call) if call.name() == Some("grid") => {
                    (0..3).map(|axis| self.grid_index(axis)).collect()
                }
                _ => vec![self.evaluate(value); targets.len()]
                    .into_iter()
                    .map(|value| Value::unknown(value.origin))
                    .collect_vec(),
            };
            targets.iter().zip(values).for_each(|(target, value)| self.assign(target, value));
            return Value::default();
        }
        let mut value = self.evaluate(value);
        if let Some(operator) = operator {
            value = self.evaluate(target).combine(operator, value);
        }
        self.assign(target, value.clone());
        value
    }

    pub(super) fn address_of(&mut self, place: &'a Expression) -> Value {
        match &place.without_parentheses().kind {
            ExpressionKind::Index { object, subscripts } => {
                let mut pointer = self.evaluate(object);
                // The layout of a struct is unknown.
                if self.journal.is_some() && matches!(object.kind, ExpressionKind::Member { .. }) {
                    pointer.origin.is_shared = self.address_of(object).origin.is_shared;
                }
                for (axis, subscript) in subscripts.iter().enumerate() {
                    if let Some(array) =
                        pointer.array.as_mut().filter(|array| axis > 0 && !array.strides.is_empty())
                    {
                        array.strides.remove(0);
                    }
                    pointer = pointer.combine(BinaryOperator::Add, self.evaluate(subscript));
                }
                pointer
            }
            ExpressionKind::Unary { operator: UnaryOperator::Dereference, operand } => {
                self.evaluate(operand)
            }
            ExpressionKind::Member { object, .. } => self.address_of(object),
            ExpressionKind::Name(name) => self.shared_variable(name).unwrap_or_default(),
            _ => Value::default(),
        }
    }
}
