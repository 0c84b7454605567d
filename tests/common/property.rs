//! Property tests, which try the same cases in every run and shrink one that fails.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner};

/// Runs `test` on so many values. If it panics, this panics with the smallest such value.
///
/// `PROPTEST_RNG_SEED` chooses other values.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
    let mut config = Config {
        cases: super::fewer_if_emulated(cases, cases.div_ceil(5)),
        // The seed repeats a failure, so no file need do so.
        failure_persistence: None,
        // The default is slow in a build without optimisation.
        rng_algorithm: RngAlgorithm::XorShift,
        max_shrink_iters: 1_000_000,
        max_shrink_time: 120_000,
        ..Config::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let result = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// A size from 1 to below 2^`bits`, as likely to have any number of binary digits.
pub fn any_size(bits: u32) -> impl Strategy<Value = u64> + Clone {
    (0..bits, 0..1u64 << bits).prop_map(|(digits, low)| (1 << digits) + low % (1 << digits))
}
