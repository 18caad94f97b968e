//! Splits an expression into tokens.

use super::Span;
use crate::diagnostics::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Number(String),
    Text(String),
    /// The text up to a `{` in double quotes. An expression and `InterpolationEnd` follow, and then another of these
    /// or the closing `Text`.
    TextBeforeInterpolation(String),
    /// The `}` that closes an interpolated expression.
    InterpolationEnd,
    Word(String),
    /// A name in braces, such as `{unit price}`.
    Braced(String),
    /// What follows `$`: a name, digits or a second `$`.
    Dollar(String),
    Symbol(&'static str),
    End,
}

/// A symbol comes before any that is a prefix of it, so that the longest match wins.
const SYMBOLS: [&str; 33] = [
    "===", "<=>", "==", "!=", "<=", ">=", "&&", "||", "@(", "->", ":=", "+", "-", "*", "/", "%", "<", ">", "!", "^",
    "&", "|", "(", ")", "[", "]", ",", ".", "=", "?", "@", "#", ":",
];

/// Splits a text into tokens, of which the last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(Token, Span)>> {
    let mut lexer = Lexer { text, offset: 0, open_interpolations: 0 };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_space()?;
        let start = lexer.offset;
        let token = lexer.token().map_err(|error| error.at(&(start..lexer.offset)))?;
        tokens.push((token.clone(), start..lexer.offset));
        match token {
            Token::End => return Ok(tokens),
            Token::InterpolationEnd => {
                let rest = lexer.quoted('"').map_err(|error| error.at(&(start..lexer.offset)))?;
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
        let ch = self.rest().chars().next()?;
        self.offset += ch.len_utf8();
        Some(ch)
    }

    fn eat(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        self.rest().starts_with(wanted) && self.next().is_some()
    }

    fn eat_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.offset;
        while self.eat(&wanted) {}
        &self.text[start..self.offset]
    }

    /// Skips white space and comments.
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

    fn token(&mut self) -> Result<Token> {
        let rest = self.rest();
        if rest.strip_prefix('.').unwrap_or(rest).starts_with(|ch: char| ch.is_ascii_digit()) {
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
            Some('$') if self.eat(|ch| ch == '$') => Ok(Token::Dollar("$".into())),
            Some('$') => Ok(Token::Dollar(self.eat_while(is_word_part).into())),
            Some('‘' | '’' | '“' | '”') => {
                Err(Error::new("curly quotes do not mark text").with_hint("type a straight ' instead"))
            }
            Some(other) => Err(Error::new(format!("unexpected {other:?}"))
                .with_hint("A name with special characters goes in braces, like {@id}")),
        }
    }

    /// Takes everything that could belong to a number. The checker decides whether it is one.
    fn number(&mut self) -> Token {
        let start = self.offset;
        self.eat_while(|ch| ch.is_ascii_alphanumeric() || ch == '.');
        let so_far = &self.text[start..self.offset];
        if so_far.ends_with(['e', 'E']) && !so_far.starts_with("0x") && self.eat(|ch| ch == '-' || ch == '+') {
            self.eat_while(|ch| ch.is_ascii_alphanumeric());
        }
        Token::Number(self.text[start..self.offset].into())
    }

    fn braced(&mut self) -> Result<Token> {
        let mut name = String::new();
        loop {
            match self.next().ok_or_else(|| Error::new("this name is never closed with }"))? {
                '}' => return Ok(Token::Braced(name)),
                '\\' if self.rest().starts_with(['}', '\\']) => name.extend(self.next()),
                other => name.push(other),
            }
        }
    }

    /// Reads text up to the closing `quote`, or up to an interpolation. Text in backticks has no escapes.
    fn quoted(&mut self, quote: char) -> Result<Token> {
        let mut text = String::new();
        loop {
            match self.next().ok_or_else(|| Error::new(format!("this text is never closed with {quote}")))? {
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

    /// Reads what follows a backslash. An unknown escape keeps its backslash, so that `'\d'` works as a pattern.
    fn escaped(&mut self) -> char {
        let (ch, length) = match self.rest().chars().next() {
            Some('n') => ('\n', 1),
            Some('t') => ('\t', 1),
            Some('r') => ('\r', 1),
            Some(literal @ ('\\' | '\'' | '"' | '{' | '}')) => (literal, 1),
            Some('u') if let Some(ch) = code_point(&self.rest()[1..]) => (ch, "u0000".len()),
            _ => ('\\', 0),
        };
        self.offset += length;
        ch
    }
}

/// The character whose code is the four hex digits at the start of `text`.
fn code_point(text: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(text.get(..4)?, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::Token::{Braced, Dollar, End, InterpolationEnd, Number, Symbol, Text, TextBeforeInterpolation, Word};
    use super::*;
    use crate::testing::check_property;
    use crate::value::quote_name;

    /// The tokens before the final `End`.
    fn lex(text: &str) -> Vec<Token> {
        let mut tokens: Vec<Token> = tokens(text).unwrap().into_iter().map(|(token, _)| token).collect();
        assert_eq!(tokens.pop(), Some(End));
        tokens
    }

    #[test]
    fn the_longest_symbol_wins() {
        for symbol in SYMBOLS {
            assert_eq!(lex(symbol), [Symbol(symbol)]);
        }
        assert_eq!(lex("====<=>="), ["===", "=", "<=>", "="].map(Symbol));
    }

    #[test]
    fn a_sign_belongs_to_a_number_only_in_its_exponent() {
        for number in ["1.5e-3", ".5", "42L", "0xFF", "2.5f"] {
            assert_eq!(lex(number), [Number(number.into())]);
        }
        assert_eq!(lex("0xE-1"), [Number("0xE".into()), Symbol("-"), Number("1".into())]);
    }

    #[test]
    fn escapes_depend_on_the_quote() {
        assert_eq!(lex(r"'a\n\'\u00e9\d\u12{'"), [Text("a\n'é\\d\\u12{".into())]);
        assert_eq!(lex(r"`a\n`"), [Text(r"a\n".into())]);
        assert_eq!(lex(r#""\{a}""#), [Text("{a}".into())]);
        assert_eq!(lex(r"{a\}\b} $$ $1"), [Braced(r"a}\b".into()), Dollar("$".into()), Dollar("1".into())]);
    }

    #[test]
    fn interpolations_nest() {
        let before = |text: &str| TextBeforeInterpolation(text.into());
        let expected = [
            before("a"),
            before("b"),
            Braced("c d".into()),
            InterpolationEnd,
            Text("".into()),
            InterpolationEnd,
            Text(" e".into()),
        ];
        assert_eq!(lex(r#""a{"b{{c d}}"} e""#), expected);
    }

    #[test]
    fn spans_count_bytes_and_leave_out_comments() {
        let spans: Vec<Span> = tokens("é /* x */ + // y\n'z'").unwrap().into_iter().map(|(_, span)| span).collect();
        assert_eq!(spans, [0..2, 11..12, 18..21, 21..21]);
    }

    #[test]
    fn an_error_points_at_its_token() {
        for (text, message, span) in [
            ("a + 'b", "this text is never closed with '", 4..6),
            ("a + {b", "this name is never closed with }", 4..6),
            ("a /* b", "this comment is never closed with */", 2..6),
            ("a + ‘b’", "curly quotes do not mark text", 4..7),
            ("a }", "unexpected '}'", 2..3),
        ] {
            let error = tokens(text).unwrap_err();
            assert_eq!((error.message.as_str(), error.span.clone()), (message, Some(span)));
        }
    }

    #[test]
    fn any_quoted_name_lexes_to_that_name() {
        check_property(500, r"[a-cé_1 {}\\'$\n]{0,6}", |name| {
            let tokens = lex(&quote_name(&name));
            assert!(tokens == [Word(name.clone())] || tokens == [Braced(name)], "{tokens:?}");
        });
    }
}
