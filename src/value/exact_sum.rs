//! Sums doubles without rounding, so that the result does not depend on their order.
//!
//! The sum is a floating-point expansion: a few doubles whose bits do not overlap (Shewchuk, "Adaptive Precision
//! Floating-Point Arithmetic", 1997). It is rounded once, at the end.

use crate::diagnostics::{Error, Result};

/// The rounded sum of two doubles, and what the rounding has lost.
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// The rounded product of two doubles, and what the rounding has lost. It fails if finite factors overflow.
pub fn two_product(a: f64, b: f64) -> Result<[f64; 2]> {
    let product = a * b;
    if product.is_finite() {
        Ok([product, a.mul_add(b, -product)])
    } else if a.is_finite() && b.is_finite() {
        Err(too_large())
    } else {
        Ok([product, 0.0])
    }
}

fn too_large() -> Error {
    Error::new("overflow: a total is too large for a double")
}

#[derive(Clone, Default)]
pub struct ExactSum {
    /// The finite part, from the smallest term to the largest. None is zero.
    terms: Vec<f64>,
    /// The sum of the infinities and NaNs, or 0.
    not_finite: f64,
}

impl ExactSum {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let mut sum = Self::default();
        for value in values {
            sum.add(value)?;
        }
        Ok(sum)
    }

    pub fn add(&mut self, value: f64) -> Result<()> {
        if !value.is_finite() {
            self.not_finite += value;
            return Ok(());
        }
        let mut carry = value;
        self.terms.retain_mut(|term| {
            (carry, *term) = two_sum(carry, *term);
            *term != 0.0
        });
        if !carry.is_finite() {
            return Err(too_large());
        }
        if carry != 0.0 {
            self.terms.push(carry);
        }
        Ok(())
    }

    /// Doubles whose exact sum this is.
    pub fn terms(&self) -> impl Iterator<Item = f64> {
        self.terms.iter().copied().chain((self.not_finite != 0.0).then_some(self.not_finite))
    }

    /// The nearest double, with ties to even.
    pub fn rounded(&self) -> Result<f64> {
        if self.not_finite != 0.0 {
            return Ok(self.not_finite);
        }
        let mut terms = self.terms.iter().rev();
        let mut sum = 0.0;
        while let Some(term) = terms.next() {
            let lost;
            (sum, lost) = two_sum(sum, *term);
            if lost == 0.0 {
                continue;
            }
            // What looks like a tie between two doubles is none if the smaller terms lean the same way.
            let other = sum + 2.0 * lost;
            if other - sum == 2.0 * lost && terms.next().is_some_and(|next| next.signum() == lost.signum()) {
                sum = other;
            }
            break;
        }
        if sum.is_finite() { Ok(sum) } else { Err(too_large()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(values: &[f64]) -> f64 {
        ExactSum::of(values.iter().copied()).unwrap().rounded().unwrap()
    }

    #[test]
    fn the_sum_is_that_of_integers_rounded_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            // Few bits far apart make many ties.
            let integers: Vec<i128> =
                (0..6).map(|_| random.i128(-3..4) << [0, 1, 53, 54, 107][random.usize(..5)]).collect();
            let doubles: Vec<f64> = integers.iter().map(|integer| *integer as f64).collect();
            assert_eq!(sum(&doubles), integers.iter().sum::<i128>() as f64, "{integers:?}");
        }
    }

    #[test]
    fn infinities_pass_through_and_an_overflow_fails() {
        assert_eq!(sum(&[1.0, f64::INFINITY, 2.0]), f64::INFINITY);
        assert!(sum(&[f64::NEG_INFINITY, f64::INFINITY]).is_nan());
        assert!(ExactSum::of([f64::MAX, f64::MAX]).is_err());
    }
}
