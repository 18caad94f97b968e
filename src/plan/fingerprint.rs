//! Structural fingerprints: relations with the same fingerprint have the same rows, in whichever plan they are.

use std::hash::Hash;

use siphasher::sip128::{Hasher128, SipHasher13};

use super::{Plan, Relation, RelationId};
use crate::expr::Expr;

/// A 128-bit hash, wide enough to stand for what was hashed. It is not stable between builds, so it is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    hash: u128,
    /// The rows depend on a function such as `uuid`, so computing them again would give other values.
    pub is_volatile: bool,
}

impl Fingerprint {
    /// The fingerprint of `value` together with the fingerprints that it depends on.
    pub fn of(value: impl Hash, inputs: &[Fingerprint]) -> Self {
        let mut hasher = SipHasher13::new();
        (value, inputs).hash(&mut hasher);
        Self { hash: hasher.finish128().as_u128(), is_volatile: inputs.iter().any(|input| input.is_volatile) }
    }
}

impl Plan {
    /// Covers a relation's operator, its columns and its inputs' fingerprints, and so the identity of every file
    /// behind it, the parameters' values and the current time where they are used. Node names are left out.
    pub fn fingerprint(&self, id: RelationId) -> Fingerprint {
        if let Some(known) = self[id].fingerprint.get() {
            return *known;
        }
        // Inputs come first, so this order needs no recursion, however long the flow is.
        for index in 0..id.0 {
            self.fingerprint_from_inputs(RelationId(index));
        }
        self.fingerprint_from_inputs(id)
    }

    fn fingerprint_from_inputs(&self, id: RelationId) -> Fingerprint {
        let relation = &self[id];
        *relation.fingerprint.get_or_init(|| {
            let inputs: Vec<_> = relation.inputs.iter().map(|input| self.fingerprint(*input)).collect();
            let mut fingerprint = Fingerprint::of((&relation.operator, &relation.columns), &inputs);
            if relation.is_volatile() {
                fingerprint.is_volatile = true;
                // Identical relations each draw their own random values, so they must not share cached rows.
                while self.relations[..id.0].iter().any(|earlier| earlier.fingerprint.get() == Some(&fingerprint)) {
                    fingerprint = Fingerprint::of((), &[fingerprint]);
                }
            }
            fingerprint
        })
    }
}

impl Relation {
    /// Whether its own operator calls a function such as `uuid`.
    pub fn is_volatile(&self) -> bool {
        self.operator.expressions().into_iter().any(Expr::is_volatile)
    }
}
