//! Splits an expression into tokens.

use super::Span;
use crate::diagnostics::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(String),
    Text(String),
    /// The text up to a `{` in double quotes. An expression follows, then more of these or the closing `Text`.
    TextBeforeInterpolation(String),
    /// The `}` that closes such an expression.
    InterpolationEnd,
    Word(String),
    Braced(String),
    /// What follows `$`: a name, digits or a second `$`.
    Dollar(String),
    Symbol(&'static str),
    End,
}

/// Longest first.
const SYMBOLS: [&str; 33] = [
    "===", "<=>", "==", "!=", "<=", ">=", "&&", "||", "@(", "->", ":=", "+", "-", "*", "/", "%", "<", ">", "!", "^",
    "&", "|", "(", ")", "[", "]", ",", ".", "=", "?", "@", "#", ":",
];

pub fn tokens(text: &str) -> Result<Vec<(Token, Span)>> {
    let mut lexer = Lexer { text, offset: 0, open_interpolations: 0 };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_space()?;
        let start = lexer.offset;
        let token = lexer.token().map_err(|message| Error::new(message).at(&(start..lexer.offset)))?;
        tokens.push((token.clone(), start..lexer.offset));
        match token {
            Token::End => return Ok(tokens),
            Token::InterpolationEnd => {
                let rest = lexer.quoted('"').map_err(|message| Error::new(message).at(&(start..lexer.offset)))?;
                tokens.push((rest, start..lexer.offset));
            }
            _ => {}
        }
    }
}

struct Lexer<'a> {
    text: &'a str,
    offset: usize,
    open_interpolations: usize,
}

fn is_word_part(ch: char) -> bool {
    ch.is_alphanumeric() || ch == '_'
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|ch| self.offset += ch.len_utf8())
    }

    fn eat(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        self.rest().starts_with(wanted) && self.next().is_some()
    }

    fn eat_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.offset;
        while self.eat(&wanted) {}
        &self.text[start..self.offset]
    }

    fn skip_space(&mut self) -> Result<()> {
        loop {
            self.eat_while(char::is_whitespace);
            if let Some(comment) = self.rest().strip_prefix("/*") {
                let unclosed =
                    || Error::new("this comment is never closed with */").at(&(self.offset..self.text.len()));
                self.offset += comment.find("*/").ok_or_else(unclosed)? + "/**/".len();
            } else if self.rest().starts_with("//") {
                self.eat_while(|ch| ch != '\n');
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Token, String> {
        let rest = self.rest();
        if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(self.number());
        }
        if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            self.offset += symbol.len();
            return Ok(Token::Symbol(symbol));
        }
        if rest.starts_with(is_word_part) {
            return Ok(Token::Word(self.eat_while(is_word_part).into()));
        }
        match self.next() {
            None => Ok(Token::End),
            Some(quote @ ('\'' | '"' | '`')) => self.quoted(quote),
            Some('{') => self.braced(),
            Some('}') if self.open_interpolations > 0 => {
                self.open_interpolations -= 1;
                Ok(Token::InterpolationEnd)
            }
            Some('$') if self.eat(|c| c == '$') => Ok(Token::Dollar("$".into())),
            Some('$') => Ok(Token::Dollar(self.eat_while(is_word_part).into())),
            Some('‘' | '’' | '“' | '”') => {
                Err("curly quotes do not mark text; type a straight ' instead".into())
            }
            Some(other) => Err(format!("unexpected {other:?}. A name with signs in it goes in braces, like {{@id}}")),
        }
    }

    fn number(&mut self) -> Token {
        let start = self.offset;
        self.eat_while(|c| c.is_ascii_alphanumeric() || c == '.');
        let so_far = &self.text[start..self.offset];
        if so_far.ends_with(['e', 'E']) && !so_far.starts_with("0x") && self.eat(|c| c == '-' || c == '+') {
            self.eat_while(|c| c.is_ascii_alphanumeric());
        }
        Token::Number(self.text[start..self.offset].into())
    }

    fn braced(&mut self) -> Result<Token, String> {
        let mut name = String::new();
        loop {
            match self.next().ok_or("this name is never closed with }")? {
                '}' => return Ok(Token::Braced(name)),
                '\\' if self.rest().starts_with(['}', '\\']) => name.extend(self.next()),
                other => name.push(other),
            }
        }
    }

    fn quoted(&mut self, quote: char) -> Result<Token, String> {
        let mut text = String::new();
        loop {
            match self.next().ok_or_else(|| format!("this text is never closed with {quote}"))? {
                end if end == quote => return Ok(Token::Text(text)),
                '{' if quote == '"' => {
                    self.open_interpolations += 1;
                    return Ok(Token::TextBeforeInterpolation(text));
                }
                '\\' if quote != '`' => text.push(self.escaped()),
                other => text.push(other),
            }
        }
    }

    /// An unknown escape keeps its backslash, so that `'\d'` works as a pattern.
    fn escaped(&mut self) -> char {
        let code = self.rest().strip_prefix('u').and_then(|rest| u32::from_str_radix(rest.get(..4)?, 16).ok());
        let (ch, length) = match self.rest().chars().next() {
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some('r') => ('\r', 1),
            Some(literal @ ('\\' | '\'' | '"' | '{' | '}')) => (literal, 1),
            _ => code.and_then(char::from_u32).map_or(('\\', 0), |ch| (ch, 5)),
        };
        self.offset += length;
        ch
    }
}
