//! Normalized keys: packs numeric keys into 64-bit words that sort as the keys do, with their directions and nulls.
//!
//! A key takes only the bits that the range of its values needs, so several usually share one word.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{SortOptions, max, min};

use crate::diagnostics::Result;
use crate::engine::exec::workers::Workers;
use crate::value::flat::Flat;

/// Some bits of a key.
pub struct BitField {
    /// The key's index among the sort's keys.
    key: usize,
    /// The key in each batch, as longs or decimals.
    arrays: Vec<ArrayRef>,
    content: Content,
    bits: u32,
    is_inverted: bool,
}

enum Content {
    IsNull,
    /// The distance from the smallest value, without its lowest `shift` bits. It is 0 for a null.
    Distance {
        min: i128,
        shift: u32,
    },
}

impl BitField {
    /// The fields of a key, from the most significant. A key with one value has none.
    pub fn of_key(key: usize, arrays: &[ArrayRef], options: SortOptions, workers: &Workers) -> Result<Vec<Self>> {
        let ranges = workers.map(arrays, |array| {
            Ok(match Flat::of(array) {
                Flat::Longs(longs) => min(longs).map(i128::from).zip(max(longs).map(i128::from)),
                Flat::Decimals(decimals) => min(decimals).zip(max(decimals)),
                Flat::Bytes(_) => unreachable!("the key is numeric"),
            })
        })?;
        let range = ranges.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let Some((min, max)) = range else { return Ok(Vec::new()) };

        let field = |content, bits, is_inverted| Self { key, arrays: arrays.to_vec(), content, bits, is_inverted };
        let mut fields = Vec::new();
        if arrays.iter().any(|array| array.null_count() > 0) {
            fields.push(field(Content::IsNull, 1, options.nulls_first));
        }
        let mut bits_left = u128::BITS - max.abs_diff(min).leading_zeros();
        while bits_left > 0 {
            let bits = bits_left.min(u64::BITS);
            bits_left -= bits;
            fields.push(field(Content::Distance { min, shift: bits_left }, bits, options.descending));
        }
        Ok(fields)
    }

    /// Shifts the field's bits into the words of a batch's rows.
    fn append(&self, batch: usize, words: &mut [u64]) {
        let array = &self.arrays[batch];
        match (&self.content, Flat::of(array)) {
            (Content::IsNull, _) => match array.nulls() {
                Some(nulls) => self.append_codes(words, nulls.iter().map(|is_valid| u64::from(!is_valid))),
                None => self.append_codes(words, std::iter::repeat(0)),
            },
            (Content::Distance { min, .. }, Flat::Longs(longs)) => {
                let min = *min as i64;
                self.append_valid(words, array, longs.values().iter().map(|long| long.wrapping_sub(min) as u64));
            }
            (Content::Distance { min, shift }, Flat::Decimals(decimals)) => {
                let codes = decimals.values().iter().map(|digits| (digits.wrapping_sub(*min) >> shift) as u64);
                self.append_valid(words, array, codes);
            }
            (_, Flat::Bytes(_)) => unreachable!("the key is numeric"),
        }
    }

    fn append_valid(&self, words: &mut [u64], array: &ArrayRef, codes: impl Iterator<Item = u64>) {
        match array.nulls() {
            Some(nulls) => {
                self.append_codes(words, codes.zip(nulls).map(|(code, is_valid)| code * u64::from(is_valid)))
            }
            None => self.append_codes(words, codes),
        }
    }

    fn append_codes(&self, words: &mut [u64], codes: impl Iterator<Item = u64>) {
        let mask = u64::MAX >> (u64::BITS - self.bits);
        let inversion = if self.is_inverted { mask } else { 0 };
        for (word, code) in words.iter_mut().zip(codes) {
            // A field of 64 bits is alone in its word, which is then still 0.
            *word = word.wrapping_shl(self.bits) | (code ^ inversion) & mask;
        }
    }
}

/// The fields that share a word.
#[derive(Default)]
pub struct WordLayout {
    fields: Vec<BitField>,
}

impl WordLayout {
    pub fn has_room_for(&self, field: &BitField) -> bool {
        self.fields.iter().map(|field| field.bits).sum::<u32>() + field.bits <= u64::BITS
    }

    pub fn push(&mut self, field: BitField) {
        self.fields.push(field);
    }

    /// The index of the key that each bit belongs to, from the lowest bit.
    pub fn keys_by_bit(&self) -> Vec<usize> {
        self.fields.iter().rev().flat_map(|field| std::iter::repeat_n(field.key, field.bits as usize)).collect()
    }

    /// Sets the words of a batch's rows, which must be 0.
    pub fn encode(&self, batch: usize, words: &mut [u64]) {
        for field in &self.fields {
            field.append(batch, words);
        }
    }
}
