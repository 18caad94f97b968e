//! Builds arrays of string views with loads of a fixed size. Arrow's builder branches on each text's length.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};

use super::bytes::{Block, push_prefix};

/// For each length of a text that a view holds in itself, the mask of its bytes.
const INLINE_MASKS: [u128; MAX_INLINE_VIEW_LEN as usize + 1] = {
    let mut masks = [0; _];
    let mut length = 0;
    while length < masks.len() {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// The buffers of Arrow's string view layout.
#[derive(Default)]
pub struct StringViews {
    views: Vec<u128>,
    bytes: Vec<u8>,
}

impl StringViews {
    /// Truncates the texts, or adds empty ones.
    #[inline]
    pub fn resize(&mut self, count: usize) {
        self.views.resize(count, 0);
    }

    pub fn reserve(&mut self, count: usize) {
        self.views.reserve(count);
    }

    #[inline]
    pub fn push(&mut self, text: &str) {
        self.views.push(make_view(text.as_bytes(), 0, self.bytes.len() as u32));
        if text.len() > MAX_INLINE_VIEW_LEN as usize {
            self.bytes.extend_from_slice(text.as_bytes());
        }
    }

    /// Appends the first `length` bytes of `rest`, which end a character. The others allow a load of a fixed size.
    #[inline(always)]
    pub fn push_prefix(&mut self, rest: &str, length: usize) {
        let Some(block) = rest.as_bytes().first_chunk().copied().map(u128::from_le_bytes) else {
            return self.push(&rest[..length]);
        };
        if length <= MAX_INLINE_VIEW_LEN as usize {
            self.views.push(inline_view(block, length));
        } else {
            self.views.push(long_view(block, length, self.bytes.len()));
            push_prefix(&mut self.bytes, rest.as_bytes(), length);
        }
    }

    #[expect(unsafe_code)]
    pub fn finish(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let buffers = if self.bytes.is_empty() { vec![] } else { vec![Buffer::from_vec(self.bytes)] };
        // SAFETY: each view is empty or was made from a `str` whose bytes are at its offset. A chunk is far below 4 GB.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) })
    }
}

/// The length in the low 32 bits, and then the text, which `block` starts with.
#[inline(always)]
fn inline_view(block: u128, length: usize) -> u128 {
    (block & INLINE_MASKS[length]) << 32 | length as u128
}

/// The length, the first four bytes, and the offset in the first buffer.
#[inline(always)]
fn long_view(block: u128, length: usize, offset: usize) -> u128 {
    (offset as u128) << 96 | u128::from(block as u32) << 32 | length as u128
}

/// Cuts texts that were written one after another, each up to its end. The long ones stay where they are.
pub fn cut(all: String, ends: &[usize], nulls: Option<NullBuffer>) -> ArrayRef {
    const MAX_INLINE: usize = MAX_INLINE_VIEW_LEN as usize;
    let mut start = 0;
    let texts = ends.iter().map(|end| {
        let start = std::mem::replace(&mut start, *end);
        (start, &all[start..*end])
    });
    // An offset has only 32 bits.
    if i32::try_from(all.len()).is_err() {
        let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let texts = texts.enumerate().map(|(row, (_, text))| is_valid(row).then_some(text));
        return Arc::new(texts.collect::<StringViewArray>());
    }
    let mut longest = 0;
    let view = |(start, text): (usize, &str)| {
        let block = u128::from_le_bytes(*Block::<16>::at(all.as_bytes(), start).bytes());
        let length = text.len();
        longest = longest.max(length);
        let inline = inline_view(block, length.min(MAX_INLINE));
        select_unpredictable(length <= MAX_INLINE, inline, long_view(block, length, start))
    };
    let views = texts.map(view).collect();
    let mut bytes = if longest > MAX_INLINE { all.into_bytes() } else { vec![] };
    bytes.shrink_to_fit();
    StringViews { views, bytes }.finish(nulls)
}
