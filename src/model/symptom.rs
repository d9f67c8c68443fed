//! How a crash shows itself when no sanitizer runs.

use super::tag::tagged;

tagged! {
    pub enum Symptom {
        IllegalAddress = "illegal-address",
        Assert = "assert",
        StackError = "stack-error",
        IllegalInstruction = "illegal-instruction",
        MisalignedAddress = "misaligned-address",
        InvalidAddressSpace = "invalid-address-space",
        InvalidPc = "invalid-pc",
        LaunchFailure = "launch-failure",
        Timeout = "timeout",
        MemoryError = "memory-error",
        LinkError = "link-error",
        PeerOrHardware = "peer-or-hardware",
        OutOfRangeAddress = "out-of-range-address",
        NullAddress = "null-address",
        /// A library's own bounds check failed.
        CheckedBounds = "checked-bounds",
        /// A library's own check found memory of the wrong side.
        CheckedSpace = "checked-space",
        /// Kernel code threw an exception of its language.
        Thrown = "thrown",
        /// cuBLAS or cuDNN could not run its kernel.
        LibraryFailure = "library-failure",
        /// The driver stopped the program's work, and does not say why.
        Stopped = "stopped",
        LostGpu = "lost-gpu",
        FirmwareError = "firmware-error",
        ContextSwitchTimeout = "context-switch-timeout",
    }
}

/// CUDA's errors that end a context: the number, and the string of `cudaGetErrorString`.
const ERRORS: [(Symptom, u64, &str); 12] = [
    (Symptom::IllegalAddress, 700, "an illegal memory access was encountered"),
    (Symptom::Timeout, 702, "the launch timed out and was terminated"),
    (Symptom::Assert, 710, "device-side assert triggered"),
    (Symptom::StackError, 714, "hardware stack error"),
    (Symptom::IllegalInstruction, 715, "an illegal instruction was encountered"),
    (Symptom::MisalignedAddress, 716, "misaligned address"),
    (Symptom::InvalidAddressSpace, 717, "operation not supported on global/shared address space"),
    (Symptom::InvalidPc, 718, "invalid program counter"),
    (Symptom::LaunchFailure, 719, "unspecified launch failure"),
    (Symptom::MemoryError, 214, "uncorrectable ECC error encountered"),
    (Symptom::LinkError, 220, "uncorrectable NVLink error detected during the execution"),
    (
        Symptom::PeerOrHardware,
        226,
        "Invalid access of peer GPU memory over nvlink or a hardware error",
    ),
];

impl Symptom {
    pub fn of_error_number(number: u64) -> Option<Self> {
        ERRORS.iter().find(|error| error.1 == number).map(|error| error.0)
    }

    /// CUDA's own string, where it has an error for this.
    pub fn message(self) -> Option<&'static str> {
        ERRORS.iter().find(|error| error.0 == self).map(|error| error.2)
    }

    /// An error that names what a kernel of this context did, and so follows from no other fault.
    pub fn is_kernels_own_error(self) -> bool {
        matches!(
            self,
            Self::IllegalAddress
                | Self::Assert
                | Self::StackError
                | Self::IllegalInstruction
                | Self::MisalignedAddress
                | Self::InvalidAddressSpace
                | Self::InvalidPc
        )
    }

    pub fn is_hardware(self) -> bool {
        matches!(
            self,
            Self::MemoryError
                | Self::LinkError
                | Self::LostGpu
                | Self::FirmwareError
                | Self::ContextSwitchTimeout
        )
    }
}
