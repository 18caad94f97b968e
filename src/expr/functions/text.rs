//! Text. Places and lengths count characters, from 1.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, ListBuilder, StringViewArray, StringViewBuilder,
};
use regex::Regex;

use super::Param::{Text, Whole};
use super::columns::{Row, cached, overflow};
use super::{Call, Function, Param, call, function};
use crate::error::{Error, Result, fail};
use crate::expr::Expr;
use crate::value::Type;
use crate::words;

/// The longest text that padding may make.
const MAX_PADDED: usize = 1 << 20;

pub fn functions() -> Vec<Function> {
    let text = |name, params: &'static [Param], help| function(name, params, help).returns(Type::String);
    let test = |name, help| function(name, &[Text, Text], help).returns(Type::Boolean);
    let place = |name, params: &'static [Param], help| function(name, params, help).returns(Type::Integer);
    let pieces = |name, help| function(name, &[Text, Text], help).returns(Type::array(Type::String));
    vec![
        text("concat", &[Text], "Joins texts. A null makes the result null")
            .repeating()
            .example("concat('mill', 'pond')", "\"millpond\"")
            .kernel(|call| call.texts(|row| (0..call.args.len()).map(|place| row.text(place)).collect::<String>())),
        text("concatWS", &[Text, Text], "Joins texts with the first between them, leaving out nulls")
            .repeating()
            .example("concatWS('-', 'a', null, 'b')", "\"a-b\"")
            .kernel(concat_with_separator),
        text("upper", &[Text], "In capitals")
            .example("upper('Åre')", "\"ÅRE\"")
            .kernel(|call| call.texts(|row| row.text(0).to_uppercase())),
        text("lower", &[Text], "In small letters")
            .example("lower('ÅRE')", "\"åre\"")
            .kernel(|call| call.texts(|row| row.text(0).to_lowercase())),
        text("initCap", &[Text], "Each word with one capital").example("initCap('old MILL')", "\"Old Mill\"").kernel(
            |call| {
                call.texts(|row| row.text(0).split_inclusive(char::is_whitespace).map(capitalised).collect::<String>())
            },
        ),
        text("trim", &[Text, Text], "Without white space, or the characters given, at either end")
            .optional(1)
            .example("trim('  a b ')", "\"a b\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_matches(trimmed(row)))),
        text("ltrim", &[Text, Text], "As trim, at the start only")
            .optional(1)
            .example("ltrim('0070', '0')", "\"70\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_start_matches(trimmed(row)))),
        text("rtrim", &[Text, Text], "As trim, at the end only")
            .optional(1)
            .example("rtrim('0070', '0')", "\"007\"")
            .kernel(|call| call.texts(|row| row.text(0).trim_end_matches(trimmed(row)))),
        text("left", &[Text, Whole], "The first characters")
            .example("left('Zürich', 2)", "\"Zü\"")
            .kernel(|call| call.texts(|row| from_start(row.text(0), row.count(1)).0)),
        text("right", &[Text, Whole], "The last characters")
            .example("right('Zürich', 4)", "\"rich\"")
            .kernel(|call| call.texts(|row| from_end(row.text(0), row.count(1)).1)),
        text("dropLeft", &[Text, Whole], "Without the first characters")
            .example("dropLeft('SKU-12', 4)", "\"12\"")
            .kernel(|call| call.texts(|row| from_start(row.text(0), row.count(1)).1)),
        text("dropRight", &[Text, Whole], "Without the last characters")
            .example("dropRight('12 kg', 3)", "\"12\"")
            .kernel(|call| call.texts(|row| from_end(row.text(0), row.count(1)).0)),
        text(
            "substring",
            &[Text, Whole, Whole],
            "From a place on, to the end or for so many characters. A negative place counts from the end",
        )
        .optional(1)
        .example("substring('2024-03-01', 6, 2)", "\"03\"")
        .kernel(|call| call.texts(substring)),
        text("replace", &[Text, Text, Text], "Replaces, or removes, every occurrence of a text")
            .optional(1)
            .example("replace('1 234 567', ' ')", "\"1234567\"")
            .kernel(|call| {
                call.texts(|row| match row.text(1) {
                    "" => row.text(0).to_owned(),
                    found => row.text(0).replace(found, if row.has(2) { row.text(2) } else { "" }),
                })
            }),
        text("reverse", &[Text], "Last character first")
            .example("reverse('flow')", "\"wolf\"")
            .kernel(|call| call.texts(|row| row.text(0).chars().rev().collect::<String>())),
        text("lpad", &[Text, Whole, Text], "Fills at the start up to a length, or cuts to it")
            .example("lpad('7', 3, '0')", "\"007\"")
            .kernel(|call| pad(call, |kept, filling| filling + kept)),
        text("rpad", &[Text, Whole, Text], "Fills at the end up to a length, or cuts to it")
            .example("rpad('a', 4, '.-')", "\"a.-.\"")
            .kernel(|call| pad(call, |kept, filling| kept.to_owned() + &filling)),
        place("length", &[Text], "The number of characters")
            .example("length('Zürich')", "6")
            .kernel(|call| call.each::<Int32Array, _>(|row| row.text(0).chars().count() as i32)),
        place(
            "locate",
            &[Text, Text, Whole],
            "Where the first text occurs in the second, from a place on; 0 if nowhere",
        )
        .optional(1)
        .example("locate('a', 'banana', 3)", "4")
        .kernel(|call| call.each::<Int32Array, _>(locate)),
        place("instr", &[Text, Text], "Where the second text first occurs in the first; 0 if nowhere")
            .example("instr('banana', 'n')", "3")
            .typed(|_, args| call("locate", args.into_iter().rev().collect())),
        test("startsWith", "Whether a text starts with another")
            .example("startsWith('SKU-12', 'SKU')", "true")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).starts_with(row.text(1)))),
        test("endsWith", "Whether a text ends with another")
            .example("endsWith('a.json', '.csv')", "false")
            .kernel(|call| call.each::<BooleanArray, _>(|row| row.text(0).ends_with(row.text(1)))),
        test("like", "Matches a pattern in which `_` is any character and `%` any run of them")
            .example("like('flour', 'fl_u%')", "true")
            .kernel(|call| Ok(Arc::new(arrow::compute::like(&call.args[0], &call.args[1])?))),
        test("regexMatch", "Whether a regular expression matches anywhere in a text")
            .example(r"regexMatch('bay 12', `\d+`)", "true")
            .typed(|this, args| with_regex(this, args, Type::Boolean))
            .kernel(|call| each_regex::<BooleanArray, _>(call, |row, regex| Ok(regex.is_match(row.text(0))))),
        test("rlike", "Another name for regexMatch")
            .example("rlike('bay', `^b`)", "true")
            .typed(|_, args| call("regexMatch", args)),
        text(
            "regexExtract",
            &[Text, Text, Whole],
            "What a group of a regular expression matched, the first by default; empty if nothing",
        )
        .optional(1)
        .example(r"regexExtract('bay 12', `(\d+)`)", "\"12\"")
        .typed(|this, args| with_regex(this, args, Type::String))
        .kernel(|call| each_regex::<StringViewArray, _>(call, extract)),
        text("regexReplace", &[Text, Text, Text], "Replaces every match. `$1` in the replacement is the first group")
            .example(r"regexReplace('ada byron', `(\w+) (\w+)`, '$2_$1')", "\"byron_ada\"")
            .typed(|this, args| with_regex(this, args, Type::String))
            .kernel(|call| {
                each_regex::<StringViewArray, _>(call, |row, regex| {
                    Ok(regex.replace_all(row.text(0), replacement(row.text(2))))
                })
            }),
        pieces("split", "The pieces between occurrences of a text")
            .example("split('a;b;', ';')", r#"["a","b",""]"#)
            .kernel(|call| {
                split(call, |row| match row.text(1) {
                    "" => Ok(row.text(0).split_inclusive(|_| true).collect()),
                    separator => Ok(row.text(0).split(separator).collect()),
                })
            }),
        pieces("regexSplit", "The pieces between matches of a regular expression")
            .example("regexSplit('a, b;c', `[,;] ?`)", r#"["a","b","c"]"#)
            .typed(|this, args| with_regex(this, args, Type::array(Type::String)))
            .kernel(|call| {
                let mut last = None;
                split(call, |row| Ok(cached(&mut last, row.text(1), regex)?.split(row.text(0)).collect()))
            }),
    ]
}

fn concat_with_separator(call: &Call) -> Result<ArrayRef> {
    Call { args: &call.args[..1], ..*call }.texts(|row| {
        let items = call.args[1..].iter().filter(|arg| arg.is_valid(row.index));
        items.map(|arg| arg.as_string_view().value(row.index)).collect::<Vec<_>>().join(row.text(0))
    })
}

fn capitalised(word: &str) -> String {
    let (first, rest) = from_start(word, 1);
    first.to_uppercase() + &rest.to_lowercase()
}

fn trimmed(row: Row) -> impl Fn(char) -> bool {
    move |character| if row.has(1) { row.text(1).contains(character) } else { character.is_whitespace() }
}

fn from_start(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(place, _)| place))
}

fn from_end(text: &str, count: usize) -> (&str, &str) {
    from_start(text, text.chars().count().saturating_sub(count))
}

fn substring(row: Row<'_>) -> &str {
    let rest = match row.long(1) {
        place @ ..0 => from_end(row.text(0), place.unsigned_abs() as usize).1,
        place => from_start(row.text(0), (place as usize).saturating_sub(1)).1,
    };
    if row.has(2) { from_start(rest, row.count(2)).0 } else { rest }
}

fn locate(row: Row) -> i32 {
    let (before, rest) = from_start(row.text(1), if row.has(2) { row.count(2).saturating_sub(1) } else { 0 });
    rest.find(row.text(0)).map_or(0, |place| row.text(1)[..before.len() + place].chars().count() as i32 + 1)
}

fn pad(call: &Call, join: fn(&str, String) -> String) -> Result<ArrayRef> {
    call.try_each::<StringViewArray, _>(|row| {
        if row.count(1) > MAX_PADDED {
            return Err(overflow("the length to pad to"));
        }
        let kept = from_start(row.text(0), row.count(1)).0;
        Ok(Some(join(kept, row.text(2).chars().cycle().take(row.count(1) - kept.chars().count()).collect())))
    })
}

pub fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("{} is not a regular expression: {reason}", words::quoted(pattern)))
    })
}

/// A pattern that is written out is checked with the flow, and not only when a row reaches it.
fn with_regex(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    args[1].written_text().map(regex).transpose()?;
    this.on(args, ty)
}

fn each_regex<'a, A, T>(call: &Call<'a>, compute: impl Fn(Row<'a>, &Regex) -> Result<T>) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let mut last = None;
    call.try_each::<A, T>(|row| compute(row, cached(&mut last, row.text(1), regex)?).map(Some))
}

fn extract<'a>(row: Row<'a>, regex: &Regex) -> Result<&'a str> {
    let group = if row.has(2) { row.count(2) } else { 1 };
    if group >= regex.captures_len() {
        fail!("the pattern has no group {group}; 0 is the whole match");
    }
    Ok(regex.captures(row.text(0)).and_then(|groups| groups.get(group)).map_or("", |found| found.as_str()))
}

/// Java's spelling of a replacement in the regex crate's, where `$1_x` would name a group called `1_x`.
fn replacement(java: &str) -> String {
    let mut ours = String::new();
    let mut characters = java.chars().peekable();
    while let Some(character) = characters.next() {
        let literal = if character == '\\' { characters.next().unwrap_or('\\') } else { character };
        match characters.next_if(|next| character == '$' && next.is_ascii_digit()) {
            Some(group) => ours.push_str(&format!("${{{group}}}")),
            None if literal == '$' => ours.push_str("$$"),
            None => ours.push(literal),
        }
    }
    ours
}

fn split<'a>(call: &Call<'a>, mut pieces: impl FnMut(Row<'a>) -> Result<Vec<&'a str>>) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    for row in call.rows() {
        lists.append_option(row.map(&mut pieces).transpose()?.map(|pieces| pieces.into_iter().map(Some)));
    }
    Ok(Arc::new(lists.finish()))
}
