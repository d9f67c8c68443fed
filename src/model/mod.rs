//! The types that all stages speak in. Nothing here does I/O or imports another module.

mod address;
pub mod aim;
mod allocation;
mod analysis;
mod api;
pub mod atomicity;
mod attribute;
mod batch;
mod cause;
mod coverage;
mod device;
mod digest;
mod finding;
mod fix;
mod frame;
mod glob;
mod group;
mod id;
mod kind;
mod language;
mod launch;
mod launch_tag;
pub mod library;
pub mod limits;
mod memo;
mod names;
mod notice;
mod ownership;
mod place;
mod problem;
mod rank;
mod report;
mod route;
mod run;
mod scalar;
mod span;
mod stacks;
mod suite;
mod symbol;
mod symptom;
mod tag;
mod text;
mod tool;
mod toolchain;
mod version;

pub use self::address::{Address, Extent, Thread};
pub use self::aim::{Aim, Fit};
pub use self::allocation::{ALLOCATORS, Allocation, Call, History, MemoryKind, StackId, allocator};
pub use self::analysis::{Analysis, Fixed, UNUSED_IGNORE, Verdict};
pub use self::api::{ApiFailure, Status};
pub use self::attribute::Attribute;
pub use self::batch::{Batch, CompilerWarning, Recording};
pub use self::cause::Cause;
pub use self::coverage::Coverage;
pub use self::device::{Device, Machine, Peer};
pub use self::digest::{Counts, Digest, SourceHash};
pub use self::finding::{
    ArgumentAccount, Buffer, Caller, Confidence, Doubt, Elements, Finding, Gate, LaunchAccount,
    Memory, Pattern, Related, Severity, Standing, Step,
};
pub use self::fix::{Applicability, Change, Edit, Fix};
pub use self::frame::{Frame, Owner};
pub use self::glob::Glob;
pub use self::group::{Group, Observed, SeenIn};
pub use self::id::{FindingId, family};
pub use self::kind::{
    Access, BarrierFault, Crash, Exception, Fault, HeapFault, InstructionMisuse, Kind, Operation,
    Race, Resource, Space, StreamMisuse, TensorMemoryMisuse,
};
pub use self::language::Language;
pub use self::launch::{Argument, Launch, Pointer};
pub use self::launch_tag::LaunchTag;
pub use self::library::Library;
pub use self::memo::Memo;
pub use self::names::{NAMES, Names};
pub use self::notice::Notice;
pub use self::ownership::{ByNames, Owners, is_installed};
pub use self::place::Place;
pub use self::problem::{Problem, ProblemKind};
pub use self::rank::Rank;
pub use self::report::{Assertion, Level, Report};
pub use self::route::Route;
pub use self::run::{Ending, Manifest, Pass};
pub use self::scalar::{Scalar, ScalarClass};
pub use self::span::{Anchor, Span};
pub use self::stacks::{Side, Stacks};
pub use self::suite::SuiteOutcome;
pub use self::symptom::Symptom;
pub use self::tag::Tagged;
pub use self::text::{Text, base_name, clip, command_guard, count, list_names, words};
pub use self::tool::Tool;
pub use self::toolchain::{GateMacro, Hazard, HostCompiler, Toolchain};
pub use self::version::Version;
