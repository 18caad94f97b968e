//! The runner for property tests. The unit tests and `tests/all` both include this file.
//!
//! The seed is fixed, so a failure repeats on every run and no regression file is needed. `PROPTEST_CASES=1000` tries
//! more cases of each property, and `PROPTEST_RNG_SEED=2` tries different ones.

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRunner, contextualize_config};

/// Runs `property` on `cases` values from `strategy`. If it panics, the value is shrunk and the test fails with it.
#[track_caller]
pub fn check_property<S: Strategy>(cases: u32, strategy: S, property: impl Fn(S::Value)) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        // The default, ChaCha, is slow in a build without optimisation.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        max_shrink_iters: 10_000,
        max_shrink_time: 30_000,
        ..Config::default()
    });
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
