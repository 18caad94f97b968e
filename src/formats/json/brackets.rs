//! Finds where an array or object ends, without checking what is in it, many times faster than tokenizing it.

use crate::value::bytes::{Block, prefix_xor, set_bits};

/// The length of the array or object that `bytes` start with, if it ends in them.
pub fn length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut was_in_text, mut starts_escaped) = (0_i64, 0, 0);
    for start in (0..bytes.len()).step_by(64) {
        let block = Block::<64>::at(bytes, start);
        let mut escaped = std::mem::take(&mut starts_escaped);
        for place in set_bits(block.find(b'\\')) {
            let is_escape = !escaped >> place & 1;
            (escaped, starts_escaped) = (escaped | is_escape << place << 1, is_escape << place >> 63);
        }
        let in_text = prefix_xor(block.find(b'"') & !escaped) ^ was_in_text;
        was_in_text = (in_text as i64 >> 63) as u64;
        let openers = (block.find(b'{') | block.find(b'[')) & !in_text;
        for place in set_bits(openers | (block.find(b'}') | block.find(b']')) & !in_text) {
            depth += (openers >> place & 1) as i64 * 2 - 1;
            if depth == 0 {
                return Some(start + place + 1);
            }
        }
    }
    None
}
