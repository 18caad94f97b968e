//! Text. Places and lengths count characters, from 1.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListBuilder, StringViewArray, StringViewBuilder,
};
use unicode_normalization::UnicodeNormalization;

use super::Param::{self, Integer, Text};
use super::kernel::{Row, overflow};
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::Result;
use crate::value::Type;

/// The longest text that padding may make.
const MAX_PADDED: usize = 1 << 20;

pub fn functions() -> Vec<Function> {
    let text = |name, params: &'static [Param], help| function(name, params, help).returns(Type::String);
    let test = |name, help| function(name, &[Text, Text], help).returns(Type::Boolean);
    let index = |name, params: &'static [Param], help| function(name, params, help).returns(Type::Integer);
    let pieces = |name, help| function(name, &[Text, Text], help).returns(Type::array(Type::String));
    vec![
        text(Func::Concat, &[Text], "Joins texts. A null makes the result null")
            .variadic()
            .example("concat('mill', 'pond')", "\"millpond\"")
            .kernel(|call| call.texts(|row| (0..call.args.len()).map(|index| row.text(index)).collect::<String>())),
        text(Func::ConcatWS, &[Text, Text], "Joins texts with the first between them, leaving out nulls")
            .variadic()
            .example("concatWS('-', 'a', null, 'b')", "\"a-b\"")
            .kernel(concat_with_separator),
        text(Func::Upper, &[Text], "In capitals")
            .example("upper('Åre')", "\"ÅRE\"")
            .kernel(|call| call.texts(|row| row.text(0).to_uppercase())),
        text(Func::Lower, &[Text], "In small letters")
            .example("lower('ÅRE')", "\"åre\"")
            .kernel(|call| call.texts(|row| row.text(0).to_lowercase())),
        text(Func::InitCap, &[Text], "Each word with one capital")
            .example("initCap('old MILL')", "\"Old Mill\"")
            .kernel(|call| {
                call.texts(|row| row.text(0).split_inclusive(char::is_whitespace).map(capitalised).collect::<String>())
            }),
        text(Func::Trim, &[Text, Text], "Without white space, or the characters given, at either end")
            .optional(1)
            .example("trim('  a b ')", "\"a b\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_matches(trimmed(row)))),
        text(Func::Ltrim, &[Text, Text], "As trim, at the start only")
            .optional(1)
            .example("ltrim('0070', '0')", "\"70\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_start_matches(trimmed(row)))),
        text(Func::Rtrim, &[Text, Text], "As trim, at the end only")
            .optional(1)
            .example("rtrim('0070', '0')", "\"007\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_end_matches(trimmed(row)))),
        text(Func::Left, &[Text, Integer], "The first characters")
            .example("left('Zürich', 2)", "\"Zü\"")
            .kernel(|call| call.texts(|row| from_start(row.text(0), row.count(1)).0)),
        text(Func::Right, &[Text, Integer], "The last characters")
            .example("right('Zürich', 4)", "\"rich\"")
            .kernel(|call| call.texts(|row| from_end(row.text(0), row.count(1)).1)),
        text(Func::DropLeft, &[Text, Integer], "Without the first characters")
            .example("dropLeft('SKU-12', 4)", "\"12\"")
            .kernel(|call| call.texts(|row| from_start(row.text(0), row.count(1)).1)),
        text(Func::DropRight, &[Text, Integer], "Without the last characters")
            .example("dropRight('12 kg', 3)", "\"12\"")
            .kernel(|call| call.texts(|row| from_end(row.text(0), row.count(1)).0)),
        text(
            Func::Substring,
            &[Text, Integer, Integer],
            "From a place on, to the end or for so many characters. A negative place counts from the end",
        )
        .optional(1)
        .example("substring('2024-03-01', 6, 2)", "\"03\"")
        .kernel(|call| call.texts(substring)),
        text(Func::Replace, &[Text, Text, Text], "Replaces, or removes, every occurrence of a text")
            .optional(1)
            .example("replace('1 234 567', ' ')", "\"1234567\"")
            .kernel(|call| {
                call.texts(|row| match row.text(1) {
                    "" => row.text(0).to_owned(),
                    found => row.text(0).replace(found, if row.has(2) { row.text(2) } else { "" }),
                })
            }),
        text(Func::Reverse, &[Text], "Last character first")
            .example("reverse('flow')", "\"wolf\"")
            .kernel(|call| call.texts(|row| row.text(0).chars().rev().collect::<String>())),
        text(Func::Lpad, &[Text, Integer, Text], "Fills at the start up to a length, or cuts to it")
            .example("lpad('7', 3, '0')", "\"007\"")
            .kernel(|call| pad(call, |kept, filling| filling + kept)),
        text(Func::Rpad, &[Text, Integer, Text], "Fills at the end up to a length, or cuts to it")
            .example("rpad('a', 4, '.-')", "\"a.-.\"")
            .kernel(|call| pad(call, |kept, filling| kept.to_owned() + &filling)),
        index(Func::Length, &[Text], "The number of characters")
            .example("length('Zürich')", "6")
            .kernel(|call| call.each::<Int32Array, _>(|row| row.text(0).chars().count() as i32)),
        index(
            Func::Locate,
            &[Text, Text, Integer],
            "Where the first text occurs in the second, from a place on; 0 if nowhere",
        )
        .optional(1)
        .example("locate('a', 'banana', 3)", "4")
        .kernel(|call| call.each::<Int32Array, _>(locate)),
        index(Func::Instr, &[Text, Text], "Where the second text first occurs in the first; 0 if nowhere")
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
            "The text before the nth delimiter; for a negative n, after the nth from the end",
        )
        .example("substringIndex('a.b.c', '.', -2)", "\"b.c\"")
        .kernel(|call| call.texts(substring_index)),
        text(
            Func::Translate,
            &[Text, Text, Text],
            "Swaps each character of the second text for its partner in the third, or drops it",
        )
        .example("translate('1.234,5', ',.', '.')", "\"1234.5\"")
        .kernel(|call| call.texts(translate)),
        text(Func::Normalize, &[Text], "With accents parted from their letters (Unicode's NFD)")
            .example(r"regexReplace(normalize('Évora'), `\p{M}`, '')", "\"Evora\"")
            .kernel(|call| call.texts(|row| row.text(0).nfd().collect::<String>())),
        text(Func::Soundex, &[Text], "A code that English names which sound alike share")
            .example("soundex('Ashcraft')", "\"A261\"")
            .kernel(|call| call.texts(|row| soundex(row.text(0)))),
        index(Func::Levenshtein, &[Text, Text], "How many characters must change to turn one text into the other")
            .example("levenshtein('flour', 'flower')", "2")
            .kernel(|call| call.each::<Int32Array, _>(|row| strsim::levenshtein(row.text(0), row.text(1)) as i32)),
        function(Func::JaroWinkler, &[Text, Text], "How alike two texts are, from 0 to 1")
            .example("round(jaroWinkler('mill', 'milk'), 2)", "0.88")
            .returns(Type::Double)
            .kernel(|call| call.doubles(|row| strsim::jaro_winkler(row.text(0), row.text(1)))),
        pieces(Func::Split, "The pieces between occurrences of a text")
            .example("split('a;b;', ';')", r#"["a","b",""]"#)
            .kernel(|call| {
                split(call, |row| match row.text(1) {
                    "" => Ok(row.text(0).split_inclusive(|_| true).collect()),
                    separator => Ok(row.text(0).split(separator).collect()),
                })
            }),
    ]
}

fn substring_index(row: Row<'_>) -> &str {
    let (text, delimiter) = (row.text(0), row.text(1));
    match (row.long(2), (row.long(2).unsigned_abs() as usize).wrapping_sub(1)) {
        (count, _) if count == 0 || delimiter.is_empty() => "",
        (1.., nth) => text.match_indices(delimiter).nth(nth).map_or(text, |(index, _)| &text[..index]),
        (_, nth) => text.rmatch_indices(delimiter).nth(nth).map_or(text, |(index, _)| &text[index + delimiter.len()..]),
    }
}

fn translate(row: Row) -> String {
    let partner =
        |ch| row.text(1).chars().position(|it| it == ch).map_or(Some(ch), |index| row.text(2).chars().nth(index));
    row.text(0).chars().filter_map(partner).collect()
}

/// A text that does not start with a Latin letter has no code, and stays as it is.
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
    // H and W do not part two letters of one sound, as vowels do.
    digits.dedup_by(|later, earlier| later == earlier || *later == b'-');
    let code = digits.into_iter().skip(1).filter(|digit| *digit != b'0').chain([b'0'; 3]).take(3);
    text[..1].to_uppercase() + &code.map(char::from).collect::<String>()
}

fn concat_with_separator(call: &KernelCall) -> Result<ArrayRef> {
    KernelCall { args: &call.args[..1], ..*call }.texts(|row| {
        let items = call.args[1..].iter().filter(|arg| arg.is_valid(row.index));
        items.map(|arg| arg.as_string_view().value(row.index)).collect::<Vec<_>>().join(row.text(0))
    })
}

fn capitalised(word: &str) -> String {
    let (first, rest) = from_start(word, 1);
    first.to_uppercase() + &rest.to_lowercase()
}

fn trimmed(row: Row) -> impl Fn(char) -> bool {
    move |ch| if row.has(1) { row.text(1).contains(ch) } else { ch.is_whitespace() }
}

fn from_start(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(index, _)| index))
}

fn from_end(text: &str, count: usize) -> (&str, &str) {
    from_start(text, text.chars().count().saturating_sub(count))
}

fn substring(row: Row<'_>) -> &str {
    let rest = match row.long(1) {
        index @ ..0 => from_end(row.text(0), index.unsigned_abs() as usize).1,
        index => from_start(row.text(0), (index as usize).saturating_sub(1)).1,
    };
    if row.has(2) { from_start(rest, row.count(2)).0 } else { rest }
}

fn locate(row: Row) -> i32 {
    let (before, rest) = from_start(row.text(1), if row.has(2) { row.count(2).saturating_sub(1) } else { 0 });
    rest.find(row.text(0)).map_or(0, |index| row.text(1)[..before.len() + index].chars().count() as i32 + 1)
}

fn pad(call: &KernelCall, join: fn(&str, String) -> String) -> Result<ArrayRef> {
    call.try_each::<StringViewArray, _>(|row| {
        if row.count(1) > MAX_PADDED {
            return Err(overflow("the length to pad to"));
        }
        let kept = from_start(row.text(0), row.count(1)).0;
        Ok(Some(join(kept, row.text(2).chars().cycle().take(row.count(1) - kept.chars().count()).collect())))
    })
}

pub(super) fn split<'a>(
    call: &KernelCall<'a>,
    mut pieces: impl FnMut(Row<'a>) -> Result<Vec<&'a str>>,
) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    for row in call.rows() {
        lists.append_option(row.map(&mut pieces).transpose()?.map(|pieces| pieces.into_iter().map(Some)));
    }
    Ok(Arc::new(lists.finish()))
}
