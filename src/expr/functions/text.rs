//! Text functions. Positions and lengths count characters, and positions start at 1.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListBuilder, StringViewBuilder};
use unicode_normalization::UnicodeNormalization;

use super::Param::{self, Integer, Text};
use super::kernel::{Row, index_mask};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Error, Result};
use crate::value::Type;

/// The most characters that `lpad` and `rpad` may produce.
const MAX_PADDED: usize = 1 << 20;

pub fn functions() -> Vec<Function> {
    let text = |id, params: &'static [Param], help| function(id, params, help).returns(Type::String);
    let test = |id, help| function(id, &[Text, Text], help).returns(Type::Boolean);
    let integer = |id, params: &'static [Param], help| function(id, params, help).returns(Type::Integer);
    let splitter = |id, help| function(id, &[Text, Text], help).returns(Type::array(Type::String));
    vec![
        text(Func::Concat, &[Text], "Joins texts. A null makes the result null")
            .variadic()
            .example("concat('mill', 'pond')", "\"millpond\"")
            .kernel(|call| call.write_texts(|row, out| out.extend((0..call.args.len()).map(|arg| row.text(arg))))),
        text(Func::ConcatWS, &[Text, Text], "Joins texts with the first as the separator, and skips nulls")
            .variadic()
            .example("concatWS('-', 'a', null, 'b')", "\"a-b\"")
            .kernel(concat_with_separator),
        text(Func::Upper, &[Text], "Converts to upper case")
            .example("upper('Åre')", "\"ÅRE\"")
            .kernel(|call| call.write_texts(|row, out| push_upper(row.text(0), out))),
        text(Func::Lower, &[Text], "Converts to lower case")
            .example("lower('ÅRE')", "\"åre\"")
            .kernel(|call| call.write_texts(|row, out| push_lower(row.text(0), out))),
        text(Func::InitCap, &[Text], "Capitalises each word")
            .example("initCap('old MILL')", "\"Old Mill\"")
            .kernel(|call| call.write_texts(|row, out| push_capitalised(row.text(0), out))),
        text(Func::Trim, &[Text, Text], "Removes white space, or the given characters, from both ends")
            .optional(1)
            .example("trim('  a b ')", "\"a b\"")
            .kernel(|call| {
                trim(
                    call,
                    |row| if row.has(1) { row.text(0).trim_matches(is_trimmed(row)) } else { trimmed(row.text(0)) },
                )
            }),
        text(Func::Ltrim, &[Text, Text], "Like trim, at the start only")
            .optional(1)
            .example("ltrim('0070', '0')", "\"70\"")
            .kernel(|call| trim(call, |row| row.text(0).trim_start_matches(is_trimmed(row)))),
        text(Func::Rtrim, &[Text, Text], "Like trim, at the end only")
            .optional(1)
            .example("rtrim('0070', '0')", "\"007\"")
            .kernel(|call| trim(call, |row| row.text(0).trim_end_matches(is_trimmed(row)))),
        text(Func::Left, &[Text, Integer], "The first n characters")
            .example("left('Zürich', 2)", "\"Zü\"")
            .kernel(|call| call.texts(|row| split_after(row.text(0), row.count(1)).0)),
        text(Func::Right, &[Text, Integer], "The last n characters")
            .example("right('Zürich', 4)", "\"rich\"")
            .kernel(|call| call.texts(|row| split_before_last(row.text(0), row.count(1)).1)),
        text(Func::DropLeft, &[Text, Integer], "Removes the first n characters")
            .example("dropLeft('SKU-12', 4)", "\"12\"")
            .kernel(|call| call.texts(|row| split_after(row.text(0), row.count(1)).1)),
        text(Func::DropRight, &[Text, Integer], "Removes the last n characters")
            .example("dropRight('12 kg', 3)", "\"12\"")
            .kernel(|call| call.texts(|row| split_before_last(row.text(0), row.count(1)).0)),
        text(
            Func::Substring,
            &[Text, Integer, Integer],
            "The text from a position on, up to an optional length. A negative position counts from the end",
        )
        .optional(1)
        .example("substring('2024-03-01', 6, 2)", "\"03\"")
        .kernel(|call| call.texts(substring)),
        text(Func::Replace, &[Text, Text, Text], "Replaces or removes every occurrence of a text")
            .optional(1)
            .example("replace('1 234 567', ' ')", "\"1234567\"")
            .kernel(|call| call.write_texts(replace)),
        text(Func::Reverse, &[Text], "The characters in reverse order")
            .example("reverse('flow')", "\"wolf\"")
            .kernel(|call| call.write_texts(|row, out| out.extend(row.text(0).chars().rev()))),
        text(Func::Lpad, &[Text, Integer, Text], "Pads at the start to a length, or cuts to that length")
            .example("lpad('7', 3, '0')", "\"007\"")
            .kernel(|call| call.try_write_texts(|row, out| pad(row, true, out))),
        text(Func::Rpad, &[Text, Integer, Text], "Pads at the end to a length, or cuts to that length")
            .example("rpad('a', 4, '.-')", "\"a.-.\"")
            .kernel(|call| call.try_write_texts(|row, out| pad(row, false, out))),
        integer(Func::Length, &[Text], "The number of characters")
            .example("length('Zürich')", "6")
            .kernel(|call| call.each::<Int32Array, _>(|row| length(row.text(0)) as i32)),
        integer(
            Func::Locate,
            &[Text, Text, Integer],
            "The position of the first text in the second, searching from an optional position. 0 if it is not found",
        )
        .optional(1)
        .example("locate('a', 'banana', 3)", "4")
        .kernel(|call| call.each::<Int32Array, _>(locate)),
        integer(Func::Instr, &[Text, Text], "The position of the second text in the first. 0 if it is not found")
            .example("instr('banana', 'n')", "3")
            .typing(|_, args| call(Func::Locate, args.into_iter().rev().collect())),
        test(Func::StartsWith, "Whether a text starts with another")
            .example("startsWith('SKU-12', 'SKU')", "true")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).starts_with(row.text(1)))),
        test(Func::EndsWith, "Whether a text ends with another")
            .example("endsWith('a.json', '.csv')", "false")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).ends_with(row.text(1)))),
        text(
            Func::SubstringIndex,
            &[Text, Text, Integer],
            "The text before the nth delimiter. For a negative n, the text after the nth from the end",
        )
        .example("substringIndex('a.b.c', '.', -2)", "\"b.c\"")
        .kernel(|call| call.texts(substring_index)),
        text(
            Func::Translate,
            &[Text, Text, Text],
            "Replaces each character of the second text by the one at the same position in the third, or removes it",
        )
        .example("translate('1.234,5', ',.', '.')", "\"1234.5\"")
        .kernel(|call| call.write_texts(translate)),
        text(Func::Normalize, &[Text], "Separates accents from their letters (Unicode NFD)")
            .example(r"regexReplace(normalize('Évora'), `\p{M}`, '')", "\"Evora\"")
            .kernel(|call| {
                call.write_texts(|row, out| match row.text(0) {
                    ascii if ascii.is_ascii() => out.push_str(ascii),
                    other => out.extend(other.nfd()),
                })
            }),
        text(Func::Soundex, &[Text], "The Soundex code, which is shared by English names that sound alike")
            .example("soundex('Ashcraft')", "\"A261\"")
            .kernel(|call| call.texts(|row| soundex(row.text(0)))),
        integer(Func::Levenshtein, &[Text, Text], "The edit distance between two texts")
            .example("levenshtein('flour', 'flower')", "2")
            .kernel(|call| call.each::<Int32Array, _>(|row| strsim::levenshtein(row.text(0), row.text(1)) as i32)),
        function(Func::JaroWinkler, &[Text, Text], "The Jaro-Winkler similarity of two texts, from 0 to 1")
            .example("round(jaroWinkler('mill', 'milk'), 2)", "0.88")
            .returns(Type::Double)
            .kernel(|call| call.doubles(|row| strsim::jaro_winkler(row.text(0), row.text(1)))),
        splitter(Func::Split, "Splits a text at each occurrence of a separator")
            .example("split('a;b;', ';')", r#"["a","b",""]"#)
            .kernel(|call| {
                split(call, |row, pieces| {
                    let mut rest = row.text(0);
                    let separator = row.text(1);
                    if separator.is_empty() {
                        pieces.extend(rest.split_inclusive(|_| true).map(Some));
                        return Ok(());
                    }
                    while let Some(offset) = find(rest, separator) {
                        pieces.append_value(&rest[..offset]);
                        rest = &rest[offset + separator.len()..];
                    }
                    pieces.append_value(rest);
                    Ok(())
                })
            }),
    ]
}

fn substring_index(row: Row<'_>) -> &str {
    let text = row.text(0);
    let delimiter = row.text(1);
    let count = row.long(2);
    if count == 0 || delimiter.is_empty() {
        return "";
    }
    let nth = count.unsigned_abs() as usize - 1;
    if count > 0 {
        let mut end = 0;
        for _ in 0..=nth {
            let Some(offset) = find(&text[end..], delimiter) else { return text };
            end += offset + delimiter.len();
        }
        &text[..end - delimiter.len()]
    } else {
        text.rmatch_indices(delimiter).nth(nth).map_or(text, |(offset, _)| &text[offset + delimiter.len()..])
    }
}

/// As [`str::find`], which builds a searcher for each call. That takes longer than searching a short text.
#[inline]
fn find(text: &str, wanted: &str) -> Option<usize> {
    const SHORT_TEXT: usize = 24;
    match *wanted.as_bytes() {
        [byte] if text.len() <= SHORT_TEXT => text.bytes().position(|own| own == byte),
        [byte] => memchr::memchr(byte, text.as_bytes()),
        _ => memchr::memmem::find(text.as_bytes(), wanted.as_bytes()),
    }
}

fn replace(row: Row, out: &mut String) {
    let mut rest = row.text(0);
    let wanted = row.text(1);
    while !wanted.is_empty()
        && let Some(offset) = find(rest, wanted)
    {
        out.extend([&rest[..offset], row.text_or(2, "")]);
        rest = &rest[offset + wanted.len()..];
    }
    out.push_str(rest);
}

fn translate(row: Row, out: &mut String) {
    let from = row.text(1);
    let to = row.text(2);
    let replacement = |ch| match from.chars().position(|own| own == ch) {
        Some(index) => to.chars().nth(index),
        None => Some(ch),
    };
    out.extend(row.text(0).chars().filter_map(replacement));
}

/// The American Soundex code. A text that does not start with a Latin letter has no code, and is returned as it is.
fn soundex(text: &str) -> String {
    const DIGITS: &[u8; 26] = b"0123012-02245501262301-202";
    if !text.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return text.to_owned();
    }
    let mut digits: Vec<u8> = text
        .bytes()
        .filter(u8::is_ascii_alphabetic)
        .map(|letter| DIGITS[usize::from(letter.to_ascii_uppercase() - b'A')])
        .collect();
    // Unlike vowels, H and W (the dashes above) do not separate two letters with the same code.
    digits.dedup_by(|later, earlier| later == earlier || *later == b'-');
    let code = digits.into_iter().skip(1).filter(|digit| *digit != b'0').chain([b'0'; 3]).take(3);
    text[..1].to_uppercase() + &code.map(char::from).collect::<String>()
}

fn concat_with_separator(call: &KernelCall) -> Result<ArrayRef> {
    let items: Vec<_> = call.args[1..].iter().map(|arg| (arg.as_string_view(), index_mask(arg))).collect();
    call.with_args(&call.args[..1]).write_texts(|row, out| {
        let mut separator = "";
        for (texts, mask) in &items {
            if texts.is_valid(row.index & mask) {
                out.extend([separator, texts.value(row.index & mask)]);
                separator = row.text(0);
            }
        }
    })
}

#[inline]
fn push_upper(text: &str, out: &mut String) {
    push_in_case(text, out, str::make_ascii_uppercase, char::to_uppercase);
}

#[inline]
fn push_lower(text: &str, out: &mut String) {
    // Sigma is the only letter whose lower case depends on its neighbours.
    if !text.is_ascii() && text.contains('Σ') {
        return out.push_str(&text.to_lowercase());
    }
    push_in_case(text, out, str::make_ascii_lowercase, char::to_lowercase);
}

/// Changes the characters outside ASCII one by one, and then all the others in a loop that is vectorised.
#[inline]
fn push_in_case<I>(text: &str, out: &mut String, change_ascii: impl Fn(&mut str), change: impl Fn(char) -> I)
where
    I: Iterator<Item = char>,
{
    let start = out.len();
    let mut rest = text;
    while !rest.is_ascii() {
        let (ascii, other) = rest.split_at(rest.bytes().take_while(u8::is_ascii).count());
        let mut chars = other.chars();
        out.push_str(ascii);
        out.extend(change(chars.next().expect("a character is not ASCII")));
        rest = chars.as_str();
    }
    out.push_str(rest);
    change_ascii(&mut out[start..]);
}

fn push_capitalised(text: &str, out: &mut String) {
    for word in text.split_inclusive(char::is_whitespace) {
        let (first, rest) = split_after(word, 1);
        push_upper(first, out);
        push_lower(rest, out);
    }
}

/// As [`str::trim`], with a quick way out for a text that has visible ASCII at both ends.
#[inline]
pub(super) fn trimmed(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_visible(text.as_bytes().first()) && is_visible(text.as_bytes().last()) { text } else { text.trim() }
}

/// Computes the `kept` part of each text. If that is all of every text, as it often is, nothing is copied.
fn trim<'a>(call: &'a KernelCall<'a>, kept: impl Fn(Row<'a>) -> &'a str) -> Result<ArrayRef> {
    let has_other_nulls = call.args[1..].iter().any(|arg| arg.null_count() > 0);
    if !has_other_nulls && call.rows().flatten().all(|row| kept(row).len() == row.text(0).len()) {
        return Ok(call.args[0].clone());
    }
    call.texts(kept)
}

#[inline]
fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

fn is_trimmed(row: Row) -> impl Fn(char) -> bool {
    move |ch| if row.has(1) { row.text(1).contains(ch) } else { ch.is_whitespace() }
}

/// Splits a text after its first `count` characters.
#[inline]
fn split_after(text: &str, count: usize) -> (&str, &str) {
    if count >= text.len() || text.as_bytes()[..count].is_ascii() {
        return text.split_at(count.min(text.len()));
    }
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset))
}

/// Splits a text before its last `count` characters.
fn split_before_last(text: &str, count: usize) -> (&str, &str) {
    split_after(text, length(text).saturating_sub(count))
}

fn substring(row: Row<'_>) -> &str {
    let position = row.long(1);
    let (_, rest) = if position < 0 {
        split_before_last(row.text(0), position.unsigned_abs() as usize)
    } else {
        split_after(row.text(0), (position as usize).saturating_sub(1))
    };
    if row.has(2) { split_after(rest, row.count(2)).0 } else { rest }
}

fn locate(row: Row) -> i32 {
    let text = row.text(1);
    let (skipped, rest) = split_after(text, if row.has(2) { row.count(2).saturating_sub(1) } else { 0 });
    find(rest, row.text(0)).map_or(0, |offset| length(&text[..skipped.len() + offset]) as i32 + 1)
}

/// Cuts or pads a text to a length.
fn pad(row: Row, is_at_start: bool, out: &mut String) -> Result<()> {
    let wanted = row.count(1);
    if wanted > MAX_PADDED {
        return Err(Error::overflow("the length to pad to"));
    }
    let (kept, _) = split_after(row.text(0), wanted);
    let (before, after) = if is_at_start { ("", kept) } else { (kept, "") };
    out.push_str(before);
    out.extend(row.text(2).chars().cycle().take(wanted - length(kept)));
    out.push_str(after);
    Ok(())
}

/// Builds an array of texts for each row from the pieces that `append` adds.
pub(super) fn split<'a>(
    call: &'a KernelCall<'a>,
    mut append: impl FnMut(Row<'a>, &mut StringViewBuilder) -> Result<()>,
) -> Result<ArrayRef> {
    let mut lists = ListBuilder::with_capacity(StringViewBuilder::with_capacity(call.rows), call.rows);
    for row in call.rows() {
        if let Some(row) = row {
            append(row, lists.values())?;
        }
        lists.append(row.is_some());
    }
    Ok(Arc::new(lists.finish()))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::testing::check_property;

    #[test]
    fn the_fast_paths_agree_with_the_standard_library() {
        let text =
            |length| vec(select(&["a", "Z", " ", "\u{a0}", "Å", "ß", "İ", "Σ", "\u{212a}", "ab"][..]), 0..length);
        check_property(500, (text(30), text(3)), |(text, wanted)| {
            let text = text.concat();
            let mut both = String::new();
            push_upper(&text, &mut both);
            push_lower(&text, &mut both);
            assert_eq!(both, text.to_uppercase() + &text.to_lowercase());
            assert_eq!(find(&text, &wanted.concat()), text.find(&wanted.concat()));
            assert_eq!(trimmed(&text), text.trim());
        });
    }
}
