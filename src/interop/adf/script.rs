//! Parses and prints data flow script as statements. Arguments stay text, so that what is not understood can be written back.

use std::fmt;

use crate::diagnostics::{Error, Result, messages};

#[derive(Default)]
pub struct Script {
    /// Each parameter as `name as type (default)`.
    pub parameters: Vec<String>,
    pub statements: Vec<Statement>,
}

/// One step, written `a, b verb(arguments) ~> name@(outputs)`.
#[derive(Default)]
pub struct Statement {
    pub inputs: Vec<String>,
    pub verb: String,
    pub arguments: Vec<String>,
    pub name: String,
    pub outputs: Vec<String>,
}

/// Iterates over the characters outside text literals, braced names and comments. Each comes with its byte offset and
/// its bracket depth.
pub struct CodeChars<'a> {
    rest: std::iter::Peekable<std::str::CharIndices<'a>>,
    /// A stack with the closing character of each open literal, name or comment. `{` stands for an interpolation in a
    /// text, and `*` for a block comment.
    open: Vec<char>,
    depth: usize,
    is_unbalanced: bool,
}

impl<'a> CodeChars<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { rest: text.char_indices().peekable(), open: vec![], depth: 0, is_unbalanced: false }
    }

    /// Whether every bracket, literal and comment is closed.
    pub fn ends_balanced(mut self) -> bool {
        while self.next().is_some() {}
        self.open.iter().all(|closer| *closer == '\n') && self.depth == 0 && !self.is_unbalanced
    }

    /// The offsets at which a character stands outside all brackets.
    pub fn offsets_of(self, ch: char) -> impl Iterator<Item = usize> {
        self.filter(move |(_, found, depth)| *found == ch && *depth == 0).map(|(offset, ..)| offset)
    }

    fn eat(&mut self, ch: char) -> bool {
        self.rest.next_if(|(_, next)| *next == ch).is_some()
    }
}

impl Iterator for CodeChars<'_> {
    type Item = (usize, char, usize);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (offset, ch) = self.rest.next()?;
            match (self.open.last().copied(), ch) {
                (Some('\'' | '"' | '}'), '\\') => _ = self.rest.next(),
                (Some('"'), '{') => self.open.push('{'),
                (Some('{'), '}') => _ = self.open.pop(),
                (Some('*'), '*') if self.eat('/') => _ = self.open.pop(),
                (Some(closer @ ('\'' | '"' | '`' | '}' | '\n')), _) if closer == ch => _ = self.open.pop(),
                (None | Some('{'), '\'' | '"' | '`') => self.open.push(ch),
                (None | Some('{'), '{') => self.open.push('}'),
                (None | Some('{'), '/') if self.eat('*') => self.open.push('*'),
                (None, '/') if self.eat('/') => self.open.push('\n'),
                (Some(_), _) => {}
                (None, '(' | '[') => {
                    self.depth += 1;
                    return Some((offset, ch, self.depth - 1));
                }
                (None, ')' | ']') => {
                    self.is_unbalanced |= self.depth == 0;
                    self.depth = self.depth.saturating_sub(1);
                    return Some((offset, ch, self.depth));
                }
                (None, _) => return Some((offset, ch, self.depth)),
            }
        }
    }
}

/// Splits a list at its top-level commas.
pub fn items(list: &str) -> Vec<String> {
    let mut items = vec![];
    let mut start = 0;
    for end in CodeChars::of(list).offsets_of(',').chain([list.len()]) {
        let item = list[start..end].trim();
        if !item.is_empty() {
            items.push(item.to_owned());
        }
        start = end + 1;
    }
    items
}

/// Splits text that is exactly `name(arguments)` into the name and the arguments.
pub fn clause(text: &str) -> Option<(&str, Vec<String>)> {
    let (name, rest) = text.split_once('(')?;
    let is_word = name.trim_end().chars().all(|ch| ch.is_alphanumeric() || ch == '_');
    let is_only_call = is_word && CodeChars::of(text).offsets_of(')').next()? + 1 == text.len();
    is_only_call.then(|| (name.trim_end(), items(&rest[..rest.len() - 1])))
}

impl Script {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let mut script = Self::default();
        let mut rest = text.trim();
        let failure = |rest: &str, what: &str| {
            let line = 1 + text[..text.trim_end().len() - rest.len()].matches('\n').count();
            Error::invalid(format!("line {line} of the script: {what}. It reads {}", messages::quoted(rest)))
        };
        while CodeChars::of(rest).any(|(_, ch, _)| !ch.is_whitespace()) {
            rest = match rest.strip_prefix("parameters").and_then(|after| after.trim_start().strip_prefix('{')) {
                Some(block) => {
                    let end = CodeChars::of(block).offsets_of('}').next();
                    let end = end.ok_or_else(|| failure(rest, "the parameters are never closed with }"))?;
                    script.parameters.extend(items(&block[..end]));
                    &block[end + 1..]
                }
                None => {
                    let (statement, after) = Statement::parse(rest).map_err(|what| failure(rest, what))?;
                    script.statements.push(statement);
                    after
                }
            }
            .trim_start();
        }
        Ok(script)
    }
}

impl Statement {
    fn parse(text: &str) -> Result<(Self, &str), &'static str> {
        const FORM: &str = "a step is written input verb(…) ~> name";
        let open = CodeChars::of(text).offsets_of('(').next().ok_or(FORM)?;
        let close = CodeChars::of(text).offsets_of(')').next().filter(|close| *close > open);
        let close = close.ok_or("a bracket or a quote in this step is never closed")?;
        let head: String = CodeChars::of(&text[..open]).map(|(_, ch, _)| ch).collect();
        let (inputs, verb) = head.trim().rsplit_once(char::is_whitespace).unwrap_or(("", head.trim()));
        let named = text[close + 1..].trim_start().strip_prefix("~>").ok_or(FORM)?.trim_start();
        let (name, mut rest) =
            named.split_at(named.find(|ch: char| ch == '@' || ch.is_whitespace()).unwrap_or(named.len()));
        let mut outputs = vec![];
        if let Some((list, after)) = rest.strip_prefix("@(").and_then(|list| list.split_once(')')) {
            outputs = items(list);
            rest = after;
        }
        if name.is_empty() || verb.is_empty() || !verb.chars().all(char::is_alphanumeric) {
            return Err(FORM);
        }
        let arguments = items(&text[open + 1..close]);
        Ok((Self { inputs: items(inputs), verb: verb.into(), arguments, name: name.into(), outputs }, rest))
    }
}

impl fmt::Display for Script {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.parameters.is_empty() {
            writeln!(out, "parameters{{\n    {}\n}}", self.parameters.join(",\n    "))?;
        }
        for statement in &self.statements {
            writeln!(out, "{statement}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.inputs.is_empty() {
            write!(out, "{} ", self.inputs.join(", "))?;
        }
        write!(out, "{}({}) ~> {}", self.verb, self.arguments.join(",\n    "), self.name)?;
        if self.outputs.is_empty() { Ok(()) } else { write!(out, "@({})", self.outputs.join(", ")) }
    }
}

/// Prints `name(items)`, with each item on its own line if they are long.
pub fn call(name: &str, items: &[String]) -> String {
    const MAX_INLINE_LENGTH: usize = 70;
    match items.join(", ") {
        short if short.len() <= MAX_INLINE_LENGTH => format!("{name}({short})"),
        _ => format!("{name}(\n        {}\n    )", items.join(",\n        ")),
    }
}
