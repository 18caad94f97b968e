//! Measures plain JSON without the tokenizer: values as programs write them, with no escapes and no line breaks. Anything
//! else, valid or not, gives `None` and is left to the tokenizer.

use crate::value::bytes::Block;
use crate::value::number::ShortNumber;

/// Returns the text after any white space.
#[inline(always)]
pub fn after_space(mut text: &str) -> &str {
    while let [b' ' | b'\n' | b'\r' | b'\t', ..] = text.as_bytes() {
        text = &text[1..];
    }
    text
}

/// Returns the length, with its quotes, of the string that `bytes` start with.
#[inline(always)]
pub fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut start = 1;
    loop {
        // The padding after the end counts as a control character.
        let block = Block::<32>::at(bytes, start);
        let stops = block.find(b'"') | block.find(b'\\') | block.find_controls();
        if stops != 0 {
            let end = start + stops.trailing_zeros() as usize;
            return (bytes.get(end) == Some(&b'"')).then_some(end + 1);
        }
        start += 32;
    }
}

/// Returns the length of the `"key":` that `bytes` start with.
#[inline(always)]
pub fn key_length(bytes: &[u8]) -> Option<usize> {
    let [b'"', ..] = bytes else { return None };
    let length = string_length(bytes)?;
    (bytes.get(length) == Some(&b':')).then_some(length + 1)
}

/// Returns the length of the value that `bytes` start with, if it has at most so many levels of arrays and objects.
#[inline(always)]
pub fn value_length(bytes: &[u8], levels: usize) -> Option<usize> {
    match bytes {
        [b'"', ..] => string_length(bytes),
        [b'[' | b'{', ..] => container_length(bytes, levels.checked_sub(1)?),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(5),
        _ => ShortNumber::at(bytes).map(|number| number.length),
    }
}

fn container_length(bytes: &[u8], levels: usize) -> Option<usize> {
    let is_object = bytes[0] == b'{';
    let closer = if is_object { b'}' } else { b']' };
    let mut rest = &bytes[1..];
    if rest.first() != Some(&closer) {
        loop {
            if is_object {
                rest = &rest[key_length(rest)?..];
                rest = rest.strip_prefix(b" ").unwrap_or(rest);
            }
            rest = &rest[value_length(rest, levels)?..];
            match rest {
                [b',', b' ', after @ ..] | [b',', after @ ..] => rest = after,
                [end, ..] if *end == closer => break,
                _ => return None,
            }
        }
    }
    Some(bytes.len() - rest.len() + 1)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::value_length;
    use crate::testing::check_property;

    #[test]
    fn it_accepts_only_valid_json() {
        const TOKENS: &[&str] = &[
            "[",
            "[",
            "]",
            "]",
            "{",
            "}",
            ",",
            ",",
            " ",
            "\"k\":",
            "\"é\"",
            "\"",
            "\\",
            "1",
            "-",
            ".5",
            "0",
            "null",
            "true",
            "\"0123456789abcdefghijklmnopqrstuvwxyz\"",
        ];
        check_property(30_000, vec(select(TOKENS), 1..7), |tokens| {
            let text = format!("[{}]", tokens.concat());
            if let Some(length) = value_length(text.as_bytes(), 8) {
                assert!(serde_json::from_str::<serde_json::Value>(&text[..length]).is_ok(), "{text}");
            }
        });
    }

    #[test]
    fn it_measures_what_programs_write() {
        let value = r#"{"a": [1, -2.5, null, {}], "b":[[],["0123456789abcdefghijklmnopqrstuvwxyz",false]]}"#;
        assert_eq!(value_length(format!("{value},1").as_bytes(), 3), Some(value.len()));
        assert_eq!(value_length(value.as_bytes(), 2), None);
    }
}
