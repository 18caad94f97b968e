//! Regular expressions, with lookaround and backreferences as in Java, and `like`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringViewArray};
use fancy_regex::Regex;

use super::Param::{Integer, Text};
use super::kernel::{Row, check_literal, memoized};
use super::text::split;
use super::{Func, Function, KernelCall, call, function};
use crate::diagnostics::{Error, Result, fail, messages};
use crate::expr::Expr;
use crate::value::Type;

pub fn functions() -> Vec<Function> {
    vec![
        function(Func::Like, &[Text, Text], "Matches a pattern in which `_` is any character and `%` any run of them")
            .example("like('flour', 'fl_u%')", "true")
            .returns(Type::Boolean)
            .kernel(|call| Ok(Arc::new(arrow::compute::like(&call.args[0], &call.args[1])?))),
        function(Func::RegexMatch, &[Text, Text], "Whether a regular expression matches anywhere in a text")
            .example(r"regexMatch('bay 12', `(?<=bay )\d+`)", "true")
            .typing(|this, args| with_regex(this, args, Type::Boolean))
            .kernel(|call| each_regex::<BooleanArray, _>(call, |row, regex| Ok(regex.is_match(row.text(0))?))),
        function(Func::Rlike, &[Text, Text], "Another name for regexMatch")
            .example("rlike('bay', `^b`)", "true")
            .typing(|_, args| call(Func::RegexMatch, args)),
        function(
            Func::RegexExtract,
            &[Text, Text, Integer],
            "What a group of a regular expression matched, the first by default; empty if nothing",
        )
        .optional(1)
        .example(r"regexExtract('bay 12', `(\d+)`)", "\"12\"")
        .typing(|this, args| with_regex(this, args, Type::String))
        .kernel(|call| each_regex::<StringViewArray, _>(call, extract)),
        function(
            Func::RegexReplace,
            &[Text, Text, Text],
            "Replaces every match. `$1` in the replacement is the first group",
        )
        .example(r"regexReplace('ada byron', `(\w+) (\w+)`, '$2_$1')", "\"byron_ada\"")
        .typing(|this, args| with_regex(this, args, Type::String))
        .kernel(|call| {
            each_regex::<StringViewArray, _>(call, |row, regex| {
                Ok(regex.try_replacen(row.text(0), 0, replacement(row.text(2)))?)
            })
        }),
        function(Func::RegexSplit, &[Text, Text], "The pieces between matches of a regular expression")
            .example("regexSplit('a, b;c', `[,;] ?`)", r#"["a","b","c"]"#)
            .typing(|this, args| with_regex(this, args, Type::array(Type::String)))
            .kernel(|call| {
                let mut last = None;
                split(call, |row| {
                    memoized(&mut last, row.text(1), regex)?.split(row.text(0)).map(|piece| Ok(piece?)).collect()
                })
            }),
    ]
}

pub fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|error| {
        let reason =
            if let fancy_regex::Error::ParseError(_, reason) = &error { reason.to_string() } else { error.to_string() };
        Error::new(format!("{} is not a regular expression: {}", messages::quoted(pattern), reason.to_lowercase()))
    })
}

fn with_regex(this: &'static Function, args: Vec<Expr>, ty: Type) -> Result<Expr> {
    check_literal(&args, 1, regex)?;
    this.build(args, ty)
}

fn each_regex<'a, A, T>(call: &KernelCall<'a>, compute: impl Fn(Row<'a>, &Regex) -> Result<T>) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let mut last = None;
    call.try_each::<A, T>(|row| compute(row, memoized(&mut last, row.text(1), regex)?).map(Some))
}

fn extract<'a>(row: Row<'a>, regex: &Regex) -> Result<&'a str> {
    let group = if row.has(2) { row.count(2) } else { 1 };
    if group >= regex.captures_len() {
        fail!("the pattern has no group {group}; 0 is the whole match");
    }
    Ok(regex.captures(row.text(0))?.and_then(|groups| groups.get(group)).map_or("", |found| found.as_str()))
}

/// Java's spelling of a replacement in the library's, where `$1_x` would name a group called `1_x`.
fn replacement(java: &str) -> String {
    let mut ours = String::new();
    let mut chars = java.chars().peekable();
    while let Some(ch) = chars.next() {
        let literal = if ch == '\\' { chars.next().unwrap_or('\\') } else { ch };
        match chars.next_if(|next| ch == '$' && next.is_ascii_digit()) {
            Some(group) => ours.push_str(&format!("${{{group}}}")),
            None if literal == '$' => ours.push_str("$$"),
            None => ours.push(literal),
        }
    }
    ours
}
