//! A CUDA toolchain, and the known hazards that it is exposed to.

use clap::ValueEnum;
use itertools::Itertools;

use super::tag::tagged;
use super::version::Version;

/// Each field is absent where it could not be determined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Toolchain {
    pub nvcc: Option<Version>,
    pub cccl: Option<Version>,
    pub host_compiler: Option<HostCompiler>,
    /// Like 17 for C++17.
    pub standard: Option<u32>,
    pub ndebug: Option<bool>,
    pub macros: Vec<GateMacro>,
    /// Those under an `#if` whose outcome is not known.
    pub doubted_macros: Vec<GateMacro>,
}

tagged! {
    #[derive(ValueEnum)]
    pub enum HostCompiler {
        Clang = "clang",
        Gcc = "gcc",
        Msvc = "msvc",
    }
}

tagged! {
    /// Macros that switch a hazard off.
    pub enum GateMacro {
        LibcudacxxAtomicStorage = "libcudacxx-atomic-storage",
        CcclAtomicStorage = "cccl-atomic-storage",
        NoUniqueAddress = "no-unique-address",
    }
}

tagged! {
    pub enum Hazard {
        AtomicStorage = "atomic-storage",
        ArgumentLayout = "argument-layout",
        VolatileAtomics = "volatile-atomics",
    }
}

impl GateMacro {
    pub fn name(self) -> &'static str {
        match self {
            Self::LibcudacxxAtomicStorage => "_LIBCUDACXX_ATOMIC_UNSAFE_AUTOMATIC_STORAGE",
            Self::CcclAtomicStorage => "_CCCL_ATOMIC_UNSAFE_AUTOMATIC_STORAGE",
            Self::NoUniqueAddress => "_CCCL_HAS_NO_ATTRIBUTE_NO_UNIQUE_ADDRESS",
        }
    }
}

const FIRST_CCCL_WITH_MDSPAN: Version = Version(2, 1, 0);
const FIRST_TOOLKIT_WITH_MDSPAN: Version = Version(12, 2, 0);

/// The option that would supply a missing fact.
pub type Missing = &'static str;

impl Toolchain {
    pub fn cccl(&self) -> Option<Version> {
        self.cccl.or_else(|| self.nvcc?.bundled_cccl())
    }

    pub fn is_exposed(&self, hazard: Hazard) -> Result<bool, Missing> {
        let nvcc = self.nvcc.ok_or("--nvcc");
        let cccl = self.cccl().ok_or(if self.nvcc.is_some() { "--cccl" } else { "--nvcc" });
        let before = |version: Result<Version, Missing>, major, minor| {
            version.map(|version| version < Version(major, minor, 0))
        };
        // Where a toolkit's own CCCL is not in the table, the toolkit's version still bounds it.
        match hazard {
            Hazard::AtomicStorage if cccl.is_err() && before(nvcc, 12, 9) == Ok(true) => Ok(false),
            Hazard::AtomicStorage => {
                all([before(nvcc, 13, 1), cccl.and_then(|cccl| self.tests_for_local_storage(cccl))])
            }
            Hazard::ArgumentLayout => all([
                before(nvcc, 12, 9),
                self.host_compiler.map(|host| host == HostCompiler::Clang).ok_or("--host-compiler"),
                // Without `-std`, nvcc and the clangs that it supports use C++17 or older.
                Ok(self.standard.is_none_or(|standard| !(20..98).contains(&standard))),
                // This gate decides between a warning and a note.
                self.lacks(GateMacro::NoUniqueAddress).map(|_| true),
            ]),
            Hazard::VolatileAtomics => before(cccl, 2, 5).or_else(|_| before(nvcc, 12, 6)),
        }
    }

    /// Whether libcu++ has its `isspacep.local` test, and does not bypass it.
    fn tests_for_local_storage(&self, cccl: Version) -> Result<bool, Missing> {
        // A build whose mode is unknown may be a release build.
        let ndebug = self.ndebug.unwrap_or(true);
        if (Version(2, 8, 0)..Version(2, 8, 4)).contains(&cccl) {
            let bypassed_by_default = self.nvcc.ok_or("--nvcc")? < Version(12, 2, 0) && !ndebug;
            return all([Ok(!bypassed_by_default), self.lacks(GateMacro::LibcudacxxAtomicStorage)]);
        }
        all([Ok(cccl >= Version(3, 2, 0) && ndebug), self.lacks(GateMacro::CcclAtomicStorage)])
    }

    fn lacks(&self, gate: GateMacro) -> Result<bool, Missing> {
        if self.doubted_macros.contains(&gate) {
            return Err("the build's -D, for a gate whose #if needs a system header");
        }
        Ok(!self.macros.contains(&gate))
    }

    /// Whether `mdspan` itself uses `[[no_unique_address]]` with clang.
    pub fn mdspan_uses_the_attribute(&self) -> bool {
        let is_affected = match self.cccl() {
            Some(cccl) => (FIRST_CCCL_WITH_MDSPAN..Version(2, 8, 0)).contains(&cccl),
            None => self.nvcc.is_none_or(|nvcc| nvcc >= FIRST_TOOLKIT_WITH_MDSPAN),
        };
        is_affected && self.lacks(GateMacro::NoUniqueAddress) != Ok(false)
    }

    pub fn describe(&self) -> String {
        [
            self.nvcc.map(|Version(major, minor, _)| format!("nvcc {major}.{minor}")),
            self.cccl().map(|cccl| format!("CCCL {cccl}")),
            self.host_compiler.map(|host| format!("{host} as host compiler")),
            self.standard.map(|standard| format!("C++{standard}")),
            self.ndebug.map(|ndebug| format!("{} NDEBUG", if ndebug { "with" } else { "without" })),
        ]
        .into_iter()
        .flatten()
        .join(", ")
    }
}

/// One condition that is false settles it, whatever else is missing.
fn all<const N: usize>(conditions: [Result<bool, Missing>; N]) -> Result<bool, Missing> {
    if conditions.contains(&Ok(false)) {
        Ok(false)
    } else {
        conditions.into_iter().try_fold(true, |_, condition| condition)
    }
}
