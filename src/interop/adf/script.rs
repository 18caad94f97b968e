//! Data flow script as statements. Arguments stay text, so that what is not understood can be written back.

use std::fmt;

use crate::diagnostics::{Error, Result, messages};

#[derive(Default)]
pub struct Script {
    /// Each as `name as type (default)`.
    pub parameters: Vec<String>,
    pub statements: Vec<Statement>,
}

/// `a, b verb(arguments) ~> name@(outputs)`
#[derive(Default)]
pub struct Statement {
    pub inputs: Vec<String>,
    pub verb: String,
    pub arguments: Vec<String>,
    pub name: String,
    pub outputs: Vec<String>,
}

/// The characters outside texts, braced names and comments, each with its place and the brackets around it.
pub struct Code<'a> {
    rest: std::iter::Peekable<std::str::CharIndices<'a>>,
    /// What closes each thing that is open. `{` stands for a hole in a text, and `*` for a comment.
    open: Vec<char>,
    depth: usize,
    is_unbalanced: bool,
}

impl<'a> Code<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { rest: text.char_indices().peekable(), open: vec![], depth: 0, is_unbalanced: false }
    }

    pub fn balances(mut self) -> bool {
        self.by_ref().for_each(drop);
        self.open.iter().all(|closer| *closer == '\n') && self.depth == 0 && !self.is_unbalanced
    }

    /// The places of a sign where no bracket is open.
    pub fn places_of(self, sign: char) -> impl Iterator<Item = usize> {
        self.filter(move |(_, found, depth)| *found == sign && *depth == 0).map(|(place, ..)| place)
    }

    fn eat(&mut self, sign: char) -> bool {
        self.rest.next_if(|(_, next)| *next == sign).is_some()
    }
}

impl Iterator for Code<'_> {
    type Item = (usize, char, usize);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (place, sign) = self.rest.next()?;
            match (self.open.last().copied(), sign) {
                (Some('\'' | '"' | '}'), '\\') => _ = self.rest.next(),
                (Some('"'), '{') => self.open.push('{'),
                (Some('{'), '}') => _ = self.open.pop(),
                (Some('*'), '*') if self.eat('/') => _ = self.open.pop(),
                (Some(closer @ ('\'' | '"' | '`' | '}' | '\n')), _) if closer == sign => _ = self.open.pop(),
                (None | Some('{'), '\'' | '"' | '`') => self.open.push(sign),
                (None | Some('{'), '{') => self.open.push('}'),
                (None | Some('{'), '/') if self.eat('*') => self.open.push('*'),
                (None, '/') if self.eat('/') => self.open.push('\n'),
                (Some(_), _) => {}
                (None, '(' | '[') => {
                    self.depth += 1;
                    return Some((place, sign, self.depth - 1));
                }
                (None, ')' | ']') => {
                    self.is_unbalanced |= self.depth == 0;
                    self.depth = self.depth.saturating_sub(1);
                    return Some((place, sign, self.depth));
                }
                (None, _) => return Some((place, sign, self.depth)),
            }
        }
    }
}

/// The parts between a list's own commas.
pub fn items(list: &str) -> Vec<String> {
    let mut start = 0;
    let ends = Code::of(list).places_of(',').chain([list.len()]);
    let parts = ends.map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim());
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

/// The name and the arguments of `name(arguments)`, if the text is nothing more.
pub fn clause(text: &str) -> Option<(&str, Vec<String>)> {
    let (name, rest) = text.split_once('(')?;
    let is_word = name.trim_end().chars().all(|sign| sign.is_alphanumeric() || sign == '_');
    let is_whole = is_word && Code::of(text).places_of(')').next()? + 1 == text.len();
    is_whole.then(|| (name.trim_end(), items(&rest[..rest.len() - 1])))
}

impl Script {
    pub fn parse(whole: &str) -> Result<Self> {
        let whole = whole.replace("\r\n", "\n");
        let (mut script, mut rest) = (Self::default(), whole.trim());
        let failure = |rest: &str, what: &str| {
            let line = 1 + whole[..whole.trim_end().len() - rest.len()].matches('\n').count();
            Error::invalid(format!("line {line} of the script: {what}. It reads {}", messages::quoted(rest)))
        };
        while Code::of(rest).any(|(_, sign, _)| !sign.is_whitespace()) {
            rest = match rest.strip_prefix("parameters").and_then(|after| after.trim_start().strip_prefix('{')) {
                Some(block) => {
                    let end = Code::of(block).places_of('}').next();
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
        let open = Code::of(text).places_of('(').next().ok_or(FORM)?;
        let close = Code::of(text).places_of(')').next().filter(|close| *close > open);
        let close = close.ok_or("a bracket or a quote in this step is never closed")?;
        let head: String = Code::of(&text[..open]).map(|(_, sign, _)| sign).collect();
        let (inputs, verb) = head.trim().rsplit_once(char::is_whitespace).unwrap_or(("", head.trim()));
        let named = text[close + 1..].trim_start().strip_prefix("~>").ok_or(FORM)?.trim_start();
        let (name, mut rest) =
            named.split_at(named.find(|sign: char| sign == '@' || sign.is_whitespace()).unwrap_or(named.len()));
        let mut outputs = vec![];
        if let Some((list, after)) = rest.strip_prefix("@(").and_then(|list| list.split_once(')')) {
            (outputs, rest) = (items(list), after);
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
        self.statements.iter().try_for_each(|statement| writeln!(out, "{statement}"))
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

/// `name(items)`, with an item a line where they are many.
pub fn call(name: &str, items: &[String]) -> String {
    const LONGEST_INLINE: usize = 70;
    match items.join(", ") {
        short if short.len() <= LONGEST_INLINE => format!("{name}({short})"),
        _ => format!("{name}(\n        {}\n    )", items.join(",\n        ")),
    }
}

/// Text as a literal.
pub fn quoted(text: &str) -> String {
    let escapes = [("\\", "\\\\"), ("'", "\\'"), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")];
    format!("'{}'", escapes.iter().fold(text.to_owned(), |text, (sign, escaped)| text.replace(sign, escaped)))
}
