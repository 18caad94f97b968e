//! Finds where an array or object ends, without checking what is in it, many times faster than tokenizing it.
//!
//! This is the first stage of simdjson: each block of 64 bytes becomes bit masks, and a prefix XOR of the unescaped
//! quotes gives the mask of what is inside strings.

use crate::value::bytes::{Block, prefix_xor, set_bits};
use crate::value::simd;

/// Returns the length of the array or object that `bytes` start with, if it ends in them.
pub fn length(bytes: &[u8]) -> Option<usize> {
    simd::dispatch(
        #[inline(always)]
        || scan(bytes),
    )
}

#[inline(always)]
fn scan(bytes: &[u8]) -> Option<usize> {
    let mut depth = 0_i64;
    // All ones if the previous block ended inside a string.
    let mut string_carry = 0;
    // One if the previous block ended with a backslash that escapes this block's first byte.
    let mut escape_carry = 0;
    for start in (0..bytes.len()).step_by(64) {
        let block = Block::<64>::at(bytes, start);
        let mut escaped = std::mem::take(&mut escape_carry);
        for bit in set_bits(block.find(b'\\')) {
            let escape = (!escaped >> bit & 1) << bit;
            escaped |= escape << 1;
            escape_carry = escape >> 63;
        }
        let in_string = prefix_xor(block.find(b'"') & !escaped) ^ string_carry;
        string_carry = (in_string as i64 >> 63) as u64;
        let openers = (block.find(b'{') | block.find(b'[')) & !in_string;
        let closers = (block.find(b'}') | block.find(b']')) & !in_string;
        for bit in set_bits(openers | closers) {
            depth += (openers >> bit & 1) as i64 * 2 - 1;
            if depth == 0 {
                return Some(start + bit + 1);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::length;

    #[test]
    fn escapes_and_strings_carry_across_blocks() {
        for padding in 0..140 {
            for text in [r#"\"]"#, r"\\", r#"\\\"}"#, "[{"] {
                let array = format!(r#"[{{"{}{text}": []}}]"#, "x".repeat(padding));
                assert_eq!(length(format!("{array}, [1]").as_bytes()), Some(array.len()), "{array}");
                assert_eq!(length(&array.as_bytes()[..array.len() - 1]), None, "{array}");
            }
        }
    }
}
