//! The two things that the hot loops ask of the processor directly.

/// How many keys ahead to prefetch: enough to cover a trip to main memory.
pub const LOOKAHEAD: usize = 64;

/// Starts loading a cache line that is needed a few iterations later. It asks for the second-level
/// cache, which keeps more loads in flight than the first. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads and writes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Compiles `work`, and what is inlined into it, a second time for processors with AVX2, and runs
/// the copy that suits this one. The binary stays portable.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
    {
        #[target_feature(enable = "avx2,bmi2,lzcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: these features were just detected.
        return unsafe { with_avx2(work) };
    }
    work()
}
