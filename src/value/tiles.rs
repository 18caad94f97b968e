//! Prints rows a tile at a time: each column's values go into slots of a fixed size, in a loop that knows their type, and
//! the slots are then joined in the order of the rows. Neither loop has a branch that is hard to predict.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::{ByteView, MAX_INLINE_VIEW_LEN, StringViewArray};
use arrow::util::bit_chunk_iterator::BitChunks;

use super::bytes::{Block, set_bits};
use super::digits::{self, SLOT_BYTES, Slot};
use super::print::{Printer, Values};
use super::simd;

/// A tile has about this many slots, which fit in the first cache.
const TILE_SLOTS: usize = 512;
const MIN_TILE_ROWS: usize = 8;
/// A tile's nulls fit in one word.
const MAX_TILE_ROWS: usize = 64;
/// The last byte of a slot is the length of its text, or this if the text is left to the caller.
const UNPRINTED: u8 = u8::MAX;
/// It leaves room for two quotes, a terminator and the length.
pub const MAX_TEXT_BYTES: usize = SLOT_BYTES - 4;
const MAX_RESERVED_BYTES: usize = 16 << 20;
const HALF_SLOT: usize = SLOT_BYTES / 2;
const VIEW_BYTES: usize = size_of::<u128>();
/// A short text is stored in its view, after its length.
const INLINE_OFFSET: usize = size_of::<u32>();

/// How a format writes scalars. Each method returns the length of what it has put into the slot.
pub trait Style: Copy {
    fn null(self, slot: &mut Slot) -> usize;

    /// Puts any quotes around a date or a timestamp that the slot starts with.
    fn time(self, length: usize, slot: &mut Slot) -> usize;

    /// Whether a float may be printed bare even if it is not finite.
    const TAKES_ANY_FLOAT: bool;

    /// Prints the first `length` bytes of `padded`, unless they need more care than it has room for.
    fn text<const N: usize>(self, padded: &[u8; N], length: usize, slot: &mut Slot) -> Option<usize>;
}

/// One of the things that each row has.
pub enum Piece<'a> {
    Constant(Vec<u8>),
    /// A column's value, with the byte that follows it.
    Value(&'a Printer<'a>, u8),
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedSlot(Slot);

/// The slots of one piece in a tile.
struct Slots<'t> {
    tile: &'t mut [AlignedSlot],
    width: usize,
    rows: Range<usize>,
    /// The rows of the tile that are not null, unless that is all of them.
    valid: Option<u64>,
    terminator: u8,
}

/// Prints `count` rows. `print_other` appends the value of a piece in a row, where that does not fit in a slot.
pub fn print_rows(
    pieces: &[Piece],
    count: usize,
    style: impl Style,
    mut print_other: impl FnMut(usize, usize, &mut Vec<u8>),
) -> Vec<u8> {
    let width = pieces.len();
    let tile_rows = (TILE_SLOTS / width).clamp(MIN_TILE_ROWS, MAX_TILE_ROWS).min(count.max(1));
    let mut tile = vec![AlignedSlot([0; SLOT_BYTES]); tile_rows * width];
    let mut sources = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        sources.push(match piece {
            Piece::Value(Printer { values: Values::Text(texts), .. }, _) => text_sources(texts),
            _ => Vec::new(),
        });
        if let Piece::Constant(text) = piece {
            tile[index..].iter_mut().step_by(width).for_each(|slot| put_constant(text, &mut slot.0));
        }
    }

    // A tile is joined here first, where there is always room to copy whole slots.
    let mut joined = vec![0; (tile.len() + 1) * SLOT_BYTES];
    let mut out = Vec::new();
    for start in (0..count).step_by(tile_rows) {
        let rows = start..count.min(start + tile_rows);
        for (index, piece) in pieces.iter().enumerate() {
            let Piece::Value(printer, terminator) = piece else { continue };
            let valid = printer.nulls.as_ref().and_then(|nulls| {
                let bits = BitChunks::new(nulls.validity(), nulls.offset() + start, rows.len());
                bits.iter_padded().next().filter(|valid| valid.count_ones() as usize != rows.len())
            });
            let slots = Slots { tile: &mut tile[index..], width, rows: rows.clone(), valid, terminator: *terminator };
            slots.print(&printer.values, &sources[index], style);
        }
        let slots = &tile[..rows.len() * width];
        let mut done = 0;
        while done < slots.len() {
            let (taken, length) = join(&slots[done..], &mut joined);
            out.extend_from_slice(&joined[..length]);
            done += taken;
            if done < slots.len() {
                match &pieces[done % width] {
                    Piece::Constant(text) => out.extend_from_slice(text),
                    Piece::Value(_, terminator) => {
                        print_other(done % width, start + done / width, &mut out);
                        out.push(*terminator);
                    }
                }
                done += 1;
            }
        }
        // The rows so far tell about how much room the rest needs, so the buffer is seldom copied and has little to spare.
        let row_bytes = out.len().div_ceil(rows.end);
        if out.capacity() - out.len() < row_bytes * tile_rows.min(count - rows.end) {
            out.reserve_exact(
                (row_bytes * (count - rows.end) + out.len()).min(MAX_RESERVED_BYTES.max(out.len())) / 16 * 17,
            );
        }
    }
    out
}

fn put_constant(text: &[u8], slot: &mut Slot) {
    slot[SLOT_BYTES - 1] = UNPRINTED;
    if text.len() < SLOT_BYTES {
        slot[..text.len()].copy_from_slice(text);
        slot[SLOT_BYTES - 1] = text.len() as u8;
    }
}

/// Copies the texts of the slots up to the first that is not printed. Returns how many there are, and their length.
fn join(slots: &[AlignedSlot], out: &mut [u8]) -> (usize, usize) {
    simd::dispatch(
        #[inline(always)]
        || {
            let mut end = 0;
            for (index, AlignedSlot(slot)) in slots.iter().enumerate() {
                let length = usize::from(slot[SLOT_BYTES - 1]);
                let room = &mut out[end..end + SLOT_BYTES];
                room[..HALF_SLOT].copy_from_slice(&slot[..HALF_SLOT]);
                if length > HALF_SLOT {
                    if length == usize::from(UNPRINTED) {
                        return (index, end);
                    }
                    room[HALF_SLOT..].copy_from_slice(&slot[HALF_SLOT..]);
                }
                end += length;
            }
            (slots.len(), end)
        },
    )
}

/// The bytes of the views, which hold the short texts, and then the buffers of the long ones.
fn text_sources(texts: &StringViewArray) -> Vec<&[u8]> {
    std::iter::once(texts.views().inner()).chain(texts.data_buffers().iter()).map(|buffer| buffer.as_slice()).collect()
}

impl Slots<'_> {
    fn print<S: Style>(self, values: &Values, sources: &[&[u8]], style: S) {
        macro_rules! each {
            ($values:expr, |$value:ident, $slot:ident| $print:expr) => {{
                let values = &$values[self.rows.clone()];
                self.fill(
                    style,
                    #[inline(always)]
                    move |index, $slot| {
                        let $value = values[index];
                        $print
                    },
                )
            }};
        }
        match values {
            Values::Byte(values) => each!(values, |value, slot| Some(digits::integer(value.into(), slot))),
            Values::Short(values) => each!(values, |value, slot| Some(digits::integer(value.into(), slot))),
            Values::Integer(values) => each!(values, |value, slot| Some(digits::integer(value.into(), slot))),
            Values::Long(values) => each!(values, |value, slot| Some(digits::integer(value, slot))),
            Values::Float(values) => {
                each!(values, |value, slot| (S::TAKES_ANY_FLOAT || value.is_finite())
                    .then(|| digits::floating(value, slot)))
            }
            Values::Double(values) => {
                each!(values, |value, slot| if S::TAKES_ANY_FLOAT || value.is_finite() {
                    Some(digits::double(value, slot))
                } else {
                    None
                })
            }
            &Values::Decimal(values, scale) => each!(values, |value, slot| Some(digits::decimal(value, scale, slot))),
            Values::Date(values) => each!(values, |value, slot| Some(style.time(digits::date(value, slot), slot))),
            Values::Timestamp(values) => {
                each!(values, |value, slot| Some(style.time(digits::timestamp(value, slot), slot)))
            }
            Values::Boolean(values) => {
                let first = self.rows.start;
                self.fill(style, |index, slot| Some(digits::boolean(values.value(first + index), slot)));
            }
            Values::Text(texts) => {
                let first = self.rows.start;
                let views = &texts.views()[self.rows.clone()];
                if views.iter().fold(0, |longest, view| longest.max(*view as u32)) <= MAX_INLINE_VIEW_LEN {
                    let bytes = &sources[0][first * VIEW_BYTES..];
                    return self.fill(
                        style,
                        #[inline(always)]
                        move |index, slot| {
                            let text = Block::<VIEW_BYTES>::at(bytes, index * VIEW_BYTES + INLINE_OFFSET);
                            style.text(text.bytes(), views[index] as usize % VIEW_BYTES, slot)
                        },
                    );
                }
                self.fill(
                    style,
                    #[inline(always)]
                    move |index, slot| print_text(views[index], first + index, sources, style, slot),
                );
            }
            Values::Null | Values::Binary(_) | Values::List(..) | Values::Map(..) | Values::Struct(_) => {
                self.fill(style, |_, _| None);
            }
        }
    }

    /// `print` gets a row's index in the tile.
    #[inline(always)]
    fn fill(self, style: impl Style, print: impl Fn(usize, &mut Slot) -> Option<usize>) {
        let Self { tile, width, rows, valid, terminator } = self;
        let finish = move |length: Option<usize>, slot: &mut Slot| match length {
            Some(length) => {
                slot[length % SLOT_BYTES] = terminator;
                slot[SLOT_BYTES - 1] = length as u8 + 1;
            }
            None => slot[SLOT_BYTES - 1] = UNPRINTED,
        };
        let all = u64::MAX >> (MAX_TILE_ROWS - rows.len());
        let valid = valid.unwrap_or(all);
        simd::dispatch(
            #[inline(always)]
            move || {
                for index in set_bits(all & !valid) {
                    let slot = &mut tile[index * width].0;
                    finish(Some(style.null(slot)), slot);
                }
                for index in set_bits(valid) {
                    let slot = &mut tile[index * width].0;
                    finish(print(index, slot), slot);
                }
            },
        );
    }
}

#[inline(always)]
fn print_text(view: u128, row: usize, sources: &[&[u8]], style: impl Style, slot: &mut Slot) -> Option<usize> {
    let ByteView { length, buffer_index, offset, .. } = view.into();
    let is_inline = length <= MAX_INLINE_VIEW_LEN;
    let source = sources[select_unpredictable(is_inline, 0, buffer_index as usize + 1)];
    let rest = &source[select_unpredictable(is_inline, row * VIEW_BYTES + INLINE_OFFSET, offset as usize)..];
    let length = length as usize;
    match rest.first_chunk::<HALF_SLOT>() {
        Some(padded) if length <= HALF_SLOT => style.text(padded, length, slot),
        _ if length <= MAX_TEXT_BYTES => style.text(Block::<SLOT_BYTES>::at(rest, 0).bytes(), length, slot),
        _ => None,
    }
}

/// Puts the first `length` bytes of `padded` between quotes.
#[inline(always)]
pub fn put_quoted<const N: usize>(padded: &[u8; N], length: usize, slot: &mut Slot) -> usize {
    let copied = N.min(SLOT_BYTES - 1);
    slot[0] = b'"';
    slot[1..=copied].copy_from_slice(&padded[..copied]);
    slot[(length + 1) % SLOT_BYTES] = b'"';
    length + 2
}
