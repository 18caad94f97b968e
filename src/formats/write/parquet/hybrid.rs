//! Parquet's hybrid of run-length encoding and bit packing, for levels and dictionary indices.

/// Values are packed in groups of this many.
const GROUP: usize = 8;
/// A shorter run is packed, since a reader unpacks faster than it starts a run.
const MIN_RUN: usize = 32;

/// How many bits the values up to `max` take.
pub fn bit_width(max: u32) -> usize {
    (u32::BITS - max.leading_zeros()).max(1) as usize
}

pub fn encode<T: Copy + Eq + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let mut packed_from = 0;
    let mut position = 0;
    while position + MIN_RUN <= values.len() {
        let run = run_length(&values[position..]);
        if run == 0 {
            position += GROUP;
            continue;
        }
        write_packed(&values[packed_from..position], width, out);
        write_varint(run << 1, out);
        out.extend_from_slice(&values[position].into().to_le_bytes()[..width.div_ceil(8)]);
        position += run;
        packed_from = position;
    }
    write_packed(&values[packed_from..], width, out);
}

/// How many values equal the first, or 0 if fewer than [`MIN_RUN`] do.
fn run_length<T: Copy + Eq>(values: &[T]) -> usize {
    let first = values[0];
    if values[MIN_RUN - 1] != first {
        return 0;
    }
    let is_run = |block: &&[T; MIN_RUN]| block.iter().fold(true, |all, value| all & (*value == first));
    let whole = values.as_chunks().0.iter().take_while(is_run).count() * MIN_RUN;
    if whole == 0 { 0 } else { whole + values[whole..].iter().take_while(|value| **value == first).count() }
}

fn write_packed<T: Copy + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    if !values.is_empty() {
        write_varint(values.len().div_ceil(GROUP) << 1 | 1, out);
        pack(values, width, out);
    }
}

/// Appends `width` bits of each value, the lowest first. The last group is filled with zeros.
pub fn pack<T: Copy + Into<u32>>(values: &[T], width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    let length = values.len().div_ceil(GROUP) * width;
    // Each step stores a whole word, and the next overwrites the part that was not yet complete.
    out.resize(start + length + size_of::<u64>(), 0);
    let bytes = &mut out[start..];
    let mut word = 0_u64;
    let mut bits = 0;
    let mut position = 0;
    let mut put = |value: u64, width: usize| {
        word |= value << bits;
        bits += width;
        bytes[position..position + size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
        position += bits / 8;
        word >>= bits & !7;
        bits %= 8;
    };
    // Two values at a time halve the chain of dependent steps, where they fit in a word.
    let (pairs, rest) = if 2 * width + 7 < 64 { values.as_chunks::<2>() } else { (&[][..], values) };
    for [first, second] in pairs {
        put(u64::from((*first).into()) | u64::from((*second).into()) << width, 2 * width);
    }
    for value in rest {
        put(u64::from((*value).into()), width);
    }
    out.truncate(start + length);
}

fn write_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
