//! Accumulators hold one state for each group. A state is valid input again, which is how partial results are merged.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Int64Type, i256};

use super::double_sum::DoubleSum;
use super::selectors::{Collect, First};
use crate::diagnostics::Result;
use crate::value::simd;

pub trait Accumulator: Send {
    /// Adds empty states, up to this many groups. Any [`Self::add`] before the next call has a row for each new group.
    fn resize(&mut self, group_count: usize);

    /// Adds each value that is not null to the state of its group.
    fn add(&mut self, groups: &[u32], values: &ArrayRef) -> Result<()>;

    fn bytes(&self) -> usize;

    fn into_states(self: Box<Self>) -> Result<ArrayRef>;
}

#[derive(Clone, Copy)]
pub enum Kind {
    Sum,
    /// Takes flattened values, as `Max` does.
    Min,
    Max,
    /// The least ordinal.
    Earliest,
    /// Takes values with their ordinals, as `Collect` does.
    First,
    Collect,
}

impl Kind {
    pub fn accumulator(self, input: &DataType) -> Box<dyn Accumulator> {
        match (self, input) {
            (Self::Sum, DataType::Int64) => fold::<Int64Type>(input, 0, i64::wrapping_add),
            (Self::Sum, DataType::Decimal128(..)) => fold::<Decimal128Type>(input, 0, i128::wrapping_add),
            (Self::Sum, DataType::Decimal256(..)) => fold::<Decimal256Type>(input, i256::ZERO, i256::wrapping_add),
            (Self::Sum, _) => Box::new(DoubleSum::default()),
            (Self::Min, DataType::Int64) => fold::<Int64Type>(input, i64::MAX, i64::min),
            (Self::Max, DataType::Int64) => fold::<Int64Type>(input, i64::MIN, i64::max),
            (Self::Min, DataType::Decimal128(..)) => fold::<Decimal128Type>(input, i128::MAX, i128::min),
            (Self::Max, DataType::Decimal128(..)) => fold::<Decimal128Type>(input, i128::MIN, i128::max),
            (Self::Min, _) => Box::new(ExtremeBytes::new(std::cmp::Ordering::Less)),
            (Self::Max, _) => Box::new(ExtremeBytes::new(std::cmp::Ordering::Greater)),
            (Self::Earliest, _) => Box::new(Earliest { least: Fold::new(input, i64::MAX, i64::min), bound: i64::MIN }),
            (Self::First, _) => Box::new(First::new(input)),
            (Self::Collect, _) => Box::new(Collect::new(input)),
        }
    }
}

/// Calls `add` with the group and the index of each row that is not null.
pub fn for_valid_rows(groups: &[u32], nulls: Option<&NullBuffer>, mut add: impl FnMut(usize, usize)) {
    match nulls {
        None => groups.iter().enumerate().for_each(|(row, group)| add(*group as usize, row)),
        Some(nulls) => nulls.valid_indices().for_each(|row| add(groups[row] as usize, row)),
    }
}

/// The nulls of the groups that have had no value.
pub fn nulls_of(has_value: &[bool]) -> Option<NullBuffer> {
    let valid = || BooleanBuffer::collect_bool(has_value.len(), |group| has_value[group]);
    has_value.contains(&false).then(|| valid().into())
}

/// Combines numbers by an operation that is associative and commutative.
struct Fold<T: ArrowPrimitiveType, F> {
    data_type: DataType,
    identity: T::Native,
    combine: F,
    states: Vec<T::Native>,
    has_value: Vec<bool>,
    /// How many groups there were before the last resize. The others came with the values that are added next.
    old_groups: usize,
    /// All the groups before this one are known to have a value.
    complete_groups: usize,
}

impl<T: ArrowPrimitiveType, F> Fold<T, F> {
    fn new(data_type: &DataType, identity: T::Native, combine: F) -> Self {
        let data_type = data_type.clone();
        Self { data_type, identity, combine, states: vec![], has_value: vec![], old_groups: 0, complete_groups: 0 }
    }
}

fn fold<T: ArrowPrimitiveType>(
    data_type: &DataType,
    identity: T::Native,
    combine: impl Fn(T::Native, T::Native) -> T::Native + Send + 'static,
) -> Box<dyn Accumulator> {
    Box::new(Fold::<T, _>::new(data_type, identity, combine))
}

impl<T: ArrowPrimitiveType, F: Fn(T::Native, T::Native) -> T::Native + Send> Accumulator for Fold<T, F> {
    fn resize(&mut self, group_count: usize) {
        self.old_groups = self.states.len();
        self.states.resize(group_count, self.identity);
        self.has_value.resize(group_count, false);
    }

    fn add(&mut self, groups: &[u32], values: &ArrayRef) -> Result<()> {
        let numbers: &[T::Native] = values.as_primitive::<T>().values();
        let states = self.states.as_mut_slice();
        let has_value = self.has_value.as_mut_slice();
        if values.null_count() == 0 && self.complete_groups == self.old_groups {
            for (group, number) in groups.iter().zip(numbers) {
                let state = &mut states[*group as usize];
                *state = (self.combine)(*state, *number);
            }
            has_value[self.old_groups..].fill(true);
            self.complete_groups = states.len();
            return Ok(());
        }
        for_valid_rows(groups, values.nulls(), |group, row| {
            states[group] = (self.combine)(states[group], numbers[row]);
            has_value[group] = true;
        });
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * (size_of::<T::Native>() + 1)
    }

    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        let states = PrimitiveArray::<T>::new(self.states.into(), nulls_of(&self.has_value));
        Ok(Arc::new(states.with_data_type(self.data_type)))
    }
}

/// Ordinals mostly rise, so rows that bring no new group seldom change anything, and are skipped as a whole.
struct Earliest<F> {
    least: Fold<Int64Type, F>,
    /// No state is greater.
    bound: i64,
}

impl<F: Fn(i64, i64) -> i64 + Send> Accumulator for Earliest<F> {
    fn resize(&mut self, group_count: usize) {
        self.least.resize(group_count);
    }

    fn add(&mut self, groups: &[u32], ordinals: &ArrayRef) -> Result<()> {
        let Some([first, last]) = simd::bounds(ordinals.as_primitive::<Int64Type>().values()) else { return Ok(()) };
        if first >= self.bound && self.least.complete_groups == self.least.states.len() {
            return Ok(());
        }
        self.bound = self.bound.max(last);
        self.least.add(groups, ordinals)
    }

    fn bytes(&self) -> usize {
        self.least.bytes()
    }

    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        Box::new(self.least).into_states()
    }
}

/// The smallest or the largest text.
struct ExtremeBytes {
    /// How a value compares with the state that it replaces.
    better: std::cmp::Ordering,
    states: Vec<Option<Vec<u8>>>,
    value_bytes: usize,
}

impl ExtremeBytes {
    fn new(better: std::cmp::Ordering) -> Self {
        Self { better, states: Vec::new(), value_bytes: 0 }
    }
}

impl Accumulator for ExtremeBytes {
    fn resize(&mut self, group_count: usize) {
        self.states.resize(group_count, None);
    }

    fn add(&mut self, groups: &[u32], values: &ArrayRef) -> Result<()> {
        let values = values.as_binary_view();
        for_valid_rows(groups, values.nulls(), |group, row| {
            let value = values.value(row);
            let state = &mut self.states[group];
            if state.as_deref().is_none_or(|state| value.cmp(state) == self.better) {
                let state = state.get_or_insert_default();
                self.value_bytes -= state.capacity();
                value.clone_into(state);
                self.value_bytes += state.capacity();
            }
        });
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<Vec<u8>>() + self.value_bytes
    }

    fn into_states(self: Box<Self>) -> Result<ArrayRef> {
        Ok(Arc::new(self.states.into_iter().collect::<BinaryViewArray>()))
    }
}
