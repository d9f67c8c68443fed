//! The numbers of one launch: recorded, or worked out from the source.

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::launch_code::LaunchCode;
use super::value::{Array, Value, Width};
use crate::fix::code::Code;
use crate::model::{Address, Argument, Launch, Scalar, Span, Text};
use crate::syntax::{Expression, ExpressionKind, FunctionKind};

/// A constant can be defined through others.
const DEPTH: usize = 16;

#[derive(Default)]
pub struct Scenario {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// By the kernel's name for each.
    pub values: IndexMap<String, Value>,
    /// Each pointer argument's value, where that was recorded.
    pub addresses: HashMap<usize, Address>,
    pub is_recorded: bool,
}

impl Scenario {
    pub fn recorded(kernel: Code<'_>, launch: &Launch) -> Option<Self> {
        let mut scenario =
            Self { grid: launch.grid, block: launch.block, is_recorded: true, ..Self::default() };
        let instance = launch.kernel_frame().instance();
        let template_arguments =
            instance.split_once('<').map(|(_, rest)| rest.trim_end_matches('>').split(", "));
        for (parameter, given) in
            kernel.function.template_parameters.iter().zip(template_arguments.into_iter().flatten())
        {
            scenario.values.extend(
                given.parse().ok().map(|number| (parameter.name.clone(), Value::literal(number))),
            );
        }
        scenario.values.extend(
            launch
                .constants
                .iter()
                .map(|(name, number)| (name.to_string(), Value::literal(*number))),
        );
        for (index, argument) in launch.arguments.iter().enumerate() {
            let name = argument.name.as_ref()?.to_string();
            let value = match (argument.address(), argument.integer()) {
                (Some(address), _) => {
                    scenario.addresses.insert(index, address);
                    let from_pointer = |byte: u64| i128::from(byte) - i128::from(address.0);
                    let extent = argument.pointers.first().map(|pointer| pointer.allocation.extent);
                    let bounds = extent
                        .map(|extent| from_pointer(extent.base.0)..from_pointer(extent.end()));
                    Value::pointer(Array {
                        argument: Some(index),
                        shared: None,
                        bounds,
                        strides: strides(&name, argument, launch),
                    })
                }
                (None, Some(number)) => Value::integer(
                    number,
                    argument.scalar().and_then(Width::of).unwrap_or(Width::Long),
                ),
                (None, None) => Value::default(),
            };
            scenario.values.insert(name, value);
        }
        Some(scenario)
    }

    /// The block's size and the arguments that are constants, for what happens within one block.
    pub fn of_block(launch: LaunchCode<'_>) -> Option<Self> {
        let host = Host { launch, assumed: None };
        let mut scenario = Self {
            grid: host.sizes(0).unwrap_or([1; 3]),
            block: host.sizes(1)?,
            ..Self::default()
        };
        let function = launch.kernel.function;
        let templates = function.template_parameters.iter().zip(launch.template_arguments());

        for (parameter, given) in templates.chain(launch.given()) {
            let is_pointer = parameter.type_name.as_ref().is_some_and(|name| name.contains('*'));
            let number = host
                .evaluate(given, 0)
                .and_then(|number| number.try_into().ok())
                .filter(|_| !is_pointer);
            scenario.values.insert(parameter.name.clone(), number.map_or_default(Value::literal));
        }
        Some(scenario)
    }

    /// A length that the source does not give is taken to be that of the overrun buffer, and every
    /// pointer to be to a buffer like it. The trace must then arrive at the reported address.
    pub fn from_source(kernel: Code<'_>, launch: LaunchCode<'_>, span: &Span) -> Option<Self> {
        let buffer = span.buffer().filter(|_| span.is_at_edge())?;
        let parameters = &kernel.function.parameters;
        let is_triton = kernel.function.kind == FunctionKind::Triton;
        let is_integer = |type_name: &str| Scalar::of_type(type_name).and_then(Width::of).is_some();

        let is_length = |name: &str, type_name: Option<&str>| {
            if is_triton {
                launch.sizes(0).into_iter().any(|size| launch.follows_from(size, name))
            } else {
                type_name.is_some_and(is_integer)
            }
        };
        let unknown = launch.given().filter(|(parameter, value)| {
            is_length(&parameter.name, parameter.type_name.as_deref())
                && Host { launch, assumed: None }.evaluate(value, 0).is_none()
        });
        let assumed = unknown.at_most_one().ok()?.map(|(_, value)| {
            (launch.host.text(&value.range), i128::from(buffer.size / span.width.max(1)))
        });
        let host = Host { launch, assumed };
        let mut scenario = Self {
            grid: host.sizes(0)?,
            block: if is_triton { [1; 3] } else { host.sizes(1)? },
            ..Self::default()
        };
        for (index, parameter) in parameters.iter().enumerate() {
            let number = launch
                .argument(&parameter.name)
                .and_then(|value| host.evaluate(value, 0)?.try_into().ok());
            let pointee = parameter
                .type_name
                .as_ref()
                .and_then(|name| name.rsplit_once('*'))
                .map(|(pointee, _)| Scalar::of_type(pointee));
            let element = pointee.flatten().map_or(span.width, |scalar| scalar.size);
            let value = if pointee.is_some()
                || (is_triton && number.is_none() && !parameter.is_constexpr)
            {
                let bounds = Some(0..(buffer.size / span.width.max(1) * element).into());
                scenario.addresses.insert(index, buffer.base);
                Value::pointer(Array {
                    argument: Some(index),
                    shared: None,
                    bounds,
                    strides: vec![element.into()],
                })
            } else {
                number.map_or_default(Value::literal)
            };
            scenario.values.insert(parameter.name.clone(), value);
        }
        Some(scenario)
    }
}

/// Numba's arrays come with their shapes. Empty if the element's size is unknown.
fn strides(name: &str, argument: &Argument, launch: &Launch) -> Vec<i128> {
    let mut strides = Vec::from_iter(argument.element_size().map(i128::from));
    let shape = (1..)
        .map_while(|axis| launch.constants.get(&Text::new(format!("{name}.shape[{axis}]"))))
        .collect_vec();
    for &length in shape.into_iter().rev() {
        strides.splice(0..0, strides.first().map(|inner| inner.saturating_mul(length.into())));
    }
    strides
}

/// Evaluates the launching function's constants.
#[derive(Clone, Copy)]
struct Host<'a> {
    launch: LaunchCode<'a>,
    assumed: Option<(&'a str, i128)>,
}

impl Host<'_> {
    /// Of the grid (0) or the block (1).
    fn sizes(self, position: usize) -> Option<[u32; 3]> {
        let mut sizes = [1; 3];
        for (size, expression) in sizes.iter_mut().zip(self.launch.sizes(position)) {
            *size = self.evaluate(expression, 0)?.try_into().ok()?;
        }
        Some(sizes)
    }

    fn evaluate(self, expression: &Expression, depth: usize) -> Option<i128> {
        let (code, expression) = (self.launch.host, expression.without_casts());
        if let Some((_, number)) =
            self.assumed.filter(|(text, _)| *text == code.text(&expression.range))
        {
            return Some(number);
        }
        let inner = |expression| self.evaluate(expression, depth + 1);
        match &expression.kind {
            _ if depth > DEPTH => None,
            ExpressionKind::Integer { value, .. } => Some((*value).into()),
            ExpressionKind::Name(name) | ExpressionKind::Type(name) => {
                inner(code.definition(name)?)
            }
            ExpressionKind::Member { object, name } => match &code.definition(object.name()?)?.kind
            {
                ExpressionKind::Tuple(sizes) => {
                    inner(sizes.get(["x", "y", "z"].iter().position(|axis| axis == name)?)?)
                }
                _ => None,
            },
            ExpressionKind::Binary { left, operator, right } => {
                Value::integer(inner(left)?, Width::Long)
                    .combine(*operator, Value::integer(inner(right)?, Width::Long))
                    .number
            }
            ExpressionKind::Call(call) if call.name() == Some("cdiv") => {
                let (length, step) = call.arguments.iter().map(inner).collect_tuple()?;
                (length? + step? - 1).checked_div(step?)
            }
            _ => None,
        }
    }
}
