//! Regular expressions, with lookaround and backreferences as in Java, and `like`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringViewArray};
use fancy_regex::Regex;

use super::Param::{Integer, Text};
use super::kernel::{Row, check_literal, memoized};
use super::text::split;
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Error, Result, messages};
use crate::expr::Expr;
use crate::value::Type;

pub fn functions() -> Vec<Function> {
    vec![
        function(
            Func::Like,
            &[Text, Text],
            "Whether a text matches a pattern in which `_` is any character and `%` is any text",
        )
        .example("like('flour', 'fl_u%')", "true")
        .returns(Type::Boolean)
        .kernel(|call| Ok(Arc::new(arrow::compute::like(&call.args[0], &call.args[1])?))),
        function(Func::RegexMatch, &[Text, Text], "Whether a regular expression matches anywhere in a text")
            .example(r"regexMatch('bay 12', `(?<=bay )\d+`)", "true")
            .typing(|this, args| regex_typing(this, args, Type::Boolean))
            .kernel(|call| each_regex::<BooleanArray, _>(call, |row, regex| Ok(regex.is_match(row.text(0))?))),
        function(Func::Rlike, &[Text, Text], "Another name for regexMatch")
            .example("rlike('bay', `^b`)", "true")
            .typing(|_, args| call(Func::RegexMatch, args)),
        function(
            Func::RegexExtract,
            &[Text, Text, Integer],
            "The text that a group matched, by default the first group. Empty if there is no match",
        )
        .optional(1)
        .example(r"regexExtract('bay 12', `(\d+)`)", "\"12\"")
        .typing(|this, args| regex_typing(this, args, Type::String))
        .kernel(|call| each_regex::<StringViewArray, _>(call, extract)),
        function(
            Func::RegexReplace,
            &[Text, Text, Text],
            "Replaces every match. `$1` in the replacement is the first group",
        )
        .example(r"regexReplace('ada byron', `(\w+) (\w+)`, '$2_$1')", "\"byron_ada\"")
        .typing(|this, args| regex_typing(this, args, Type::String))
        .kernel(|call| {
            each_regex::<StringViewArray, _>(call, |row, regex| {
                Ok(regex.try_replacen(row.text(0), 0, translate_replacement(row.text(2)))?)
            })
        }),
        function(Func::RegexSplit, &[Text, Text], "Splits a text at each match of a regular expression")
            .example("regexSplit('a, b;c', `[,;] ?`)", r#"["a","b","c"]"#)
            .typing(|this, args| regex_typing(this, args, Type::array(Type::String)))
            .kernel(|call| {
                let mut last_regex = None;
                split(call, |row| {
                    memoized(&mut last_regex, row.text(1), regex)?.split(row.text(0)).map(|piece| Ok(piece?)).collect()
                })
            }),
    ]
}

/// Compiles a regular expression that a user wrote.
pub fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let reason =
            if let fancy_regex::Error::ParseError(_, reason) = &error { reason.to_string() } else { error.to_string() };
        Error::new(format!("{} is not a regular expression: {}", messages::quoted(pattern), reason.to_lowercase()))
    })
}

fn regex_typing(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    check_literal(&args, 1, regex)?;
    this.build(args, ty)
}

fn each_regex<'a, A, T>(call: &KernelCall<'a>, compute: impl Fn(Row<'a>, &Regex) -> Result<T>) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let mut last_regex = None;
    call.try_each::<A, T>(|row| compute(row, memoized(&mut last_regex, row.text(1), regex)?).map(Some))
}

fn extract<'a>(row: Row<'a>, regex: &Regex) -> Result<&'a str> {
    let group = if row.has(2) { row.count(2) } else { 1 };
    if group >= regex.captures_len() {
        return Err(Error::new(format!("the pattern has no group {group}")).with_hint("0 is the whole match"));
    }
    Ok(regex.captures(row.text(0))?.and_then(|groups| groups.get(group)).map_or("", |found| found.as_str()))
}

/// Translates a replacement from Java's syntax to the regex library's, in which `$1_x` would name a group `1_x`.
fn translate_replacement(java: &str) -> String {
    let mut translated = String::new();
    let mut chars = java.chars().peekable();
    while let Some(ch) = chars.next() {
        if ch == '$'
            && let Some(group) = chars.next_if(char::is_ascii_digit)
        {
            translated.push_str(&format!("${{{group}}}"));
            continue;
        }
        match if ch == '\\' { chars.next().unwrap_or(ch) } else { ch } {
            '$' => translated.push_str("$$"),
            literal => translated.push(literal),
        }
    }
    translated
}
