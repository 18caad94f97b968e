//! Regular expressions, with lookaround and backreferences as in Java, and `like`.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringViewArray};
use fancy_regex::{Expr as Syntax, Regex};

use super::Param::{Integer, Text};
use super::kernel::{Operand, Output, Row, check_literal};
use super::kernel_cache::Patterns;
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
        .kernel(|call| Ok(Arc::new(arrow::compute::like(&call.column(0)?, &Operand(&call.args[1]))?))),
        function(Func::RegexMatch, &[Text, Text], "Whether a regular expression matches anywhere in a text")
            .example(r"regexMatch('bay 12', `(?<=bay )\d+`)", "true")
            .typing(|this, args| regex_typing(this, args, Type::Boolean))
            .kernel(|call| {
                each_regex::<BooleanArray, _>(call, |row, pattern| Ok(pattern.regex.is_match(row.text(0))?))
            }),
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
        .kernel(replace),
        function(Func::RegexSplit, &[Text, Text], "Splits a text at each match of a regular expression")
            .example("regexSplit('a, b;c', `[,;] ?`)", r#"["a","b","c"]"#)
            .typing(|this, args| regex_typing(this, args, Type::array(Type::String)))
            .kernel(|call| {
                let mut patterns = patterns(call);
                split(call, |row, pieces| {
                    for piece in patterns.get(row)?.regex.split(row.text(0)) {
                        pieces.append_value(piece?);
                    }
                    Ok(())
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

struct Pattern {
    regex: Regex,
    /// How many bytes of any match lie before and after the first group, if the rest of the pattern is fixed text, as in
    /// `id=(\d+)$`. Finding a match is much faster than finding its groups.
    margins: Option<(usize, usize)>,
}

impl Pattern {
    fn new(text: &str) -> Result<Self> {
        Ok(Self { regex: regex(text)?, margins: margins(&Syntax::parse_tree(text)?.expr) })
    }
}

fn margins(tree: &Syntax) -> Option<(usize, usize)> {
    if tree.has_descendant(|part| matches!(part, Syntax::KeepOut)) {
        return None;
    }
    let parts = if let Syntax::Concat(parts) = tree { &parts[..] } else { std::slice::from_ref(tree) };
    let group = parts.iter().position(|part| matches!(part, Syntax::Group(_)))?;
    let length = |part: &Syntax| match part {
        Syntax::Assertion(_) => Some(0),
        // The other case of a letter may have another length.
        Syntax::Literal { val, casei: false } => Some(val.len()),
        _ => None,
    };
    let total = |parts: &[Syntax]| parts.iter().map(length).sum::<Option<usize>>();
    total(&parts[..group]).zip(total(&parts[group + 1..]))
}

fn patterns<'a>(call: &KernelCall<'a>) -> Patterns<'a, Pattern> {
    Patterns::new(call, 1..2, |row| Pattern::new(row.text(1)))
}

fn each_regex<'a, A: Output<T>, T>(
    call: &'a KernelCall<'a>,
    compute: impl Fn(Row<'a>, &Pattern) -> Result<T>,
) -> Result<ArrayRef> {
    let mut patterns = patterns(call);
    call.try_each::<A, T>(|row| compute(row, patterns.get(row)?).map(Some))
}

fn extract<'a>(row: Row<'a>, Pattern { regex, margins }: &Pattern) -> Result<&'a str> {
    let group = if row.has(2) { row.count(2) } else { 1 };
    let text = row.text(0);
    let found = match (group, *margins) {
        (0, _) => regex.find(text)?.map(|found| found.as_str()),
        (1, Some((before, after))) => regex.find(text)?.map(|found| &text[found.start() + before..found.end() - after]),
        _ if group < regex.captures_len() => regex.captures(text)?.and_then(|groups| Some(groups.get(group)?.as_str())),
        _ => return Err(Error::new(format!("the pattern has no group {group}")).with_hint("0 is the whole match")),
    };
    Ok(found.unwrap_or_default())
}

fn replace(call: &KernelCall) -> Result<ArrayRef> {
    let mut patterns = patterns(call);
    let mut replacements = Patterns::new(call, 2..3, |row| Ok(Replacement::parse(row.text(2))));
    call.try_write_texts(|row, out| {
        let text = row.text(0);
        let Pattern { regex, margins } = patterns.get(row)?;
        let replacement = replacements.get(row)?;
        let mut end = 0;
        if replacement.groups.iter().all(|(group, _)| *group == 0 || *group == 1 && margins.is_some()) {
            let (before, after) = margins.unwrap_or_default();
            for found in regex.find_iter(text) {
                let found = found?;
                out.push_str(&text[end..found.start()]);
                let first_group = &text[found.start() + before..found.end() - after];
                replacement.write(|group| if group == 0 { found.as_str() } else { first_group }, out);
                end = found.end();
            }
        } else {
            for groups in regex.captures_iter(text) {
                let groups = groups?;
                let found = groups.get(0).expect("group 0 is the match");
                out.push_str(&text[end..found.start()]);
                replacement.write(|group| groups.get(group).map_or("", |found| found.as_str()), out);
                end = found.end();
            }
        }
        out.push_str(&text[end..]);
        Ok(())
    })
}

/// A replacement in Java's syntax. The library's own expansion checks all the text before it again at each match.
#[derive(Default)]
struct Replacement {
    start: String,
    /// The number of each group that it refers to, with the text after that.
    groups: Vec<(usize, String)>,
}

impl Replacement {
    fn parse(java: &str) -> Self {
        let mut parsed = Self::default();
        let mut chars = java.chars().peekable();
        while let Some(ch) = chars.next() {
            if ch == '$'
                && let Some(digit) = chars.next_if(char::is_ascii_digit)
            {
                parsed.groups.push((digit as usize - '0' as usize, String::new()));
                continue;
            }
            let text = parsed.groups.last_mut().map_or(&mut parsed.start, |(_, text)| text);
            text.push(if ch == '\\' { chars.next().unwrap_or(ch) } else { ch });
        }
        parsed
    }

    fn write<'t>(&self, text_of: impl Fn(usize) -> &'t str, out: &mut String) {
        out.push_str(&self.start);
        for (group, text) in &self.groups {
            out.extend([text_of(*group), text]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_between_margins_is_the_group_that_a_search_finds() {
        let text = "café=12; K=3 id=45";
        for pattern in [r"é=(\d+);", r"(\d+)$", r"\bid=(\d)5", r"=((\d)\d)"] {
            let Pattern { regex, margins } = Pattern::new(pattern).unwrap();
            let ((before, after), groups) = (margins.unwrap(), regex.captures(text).unwrap().unwrap());
            let whole = groups.get(0).unwrap().range();
            assert_eq!(whole.start + before..whole.end - after, groups.get(1).unwrap().range(), "{pattern}");
        }
        for pattern in [r"(?i)k=(\d)", r"=(\d)+", r"=?(\d)", r"a(b)|c", r"(a)(b)", r"a(b\Kc)", r"(?:a(b))?"] {
            assert_eq!(Pattern::new(pattern).unwrap().margins, None, "{pattern}");
        }
    }
}
