//! A recursive descent parser for expressions, lines of a `columns` setting, types and paths. Binary operators are
//! parsed by precedence climbing.

#[cfg(test)]
mod tests;
mod types;

use super::lexer::{Token, tokens};
use super::{Ast, AstKind, Line, Rule, RuleOutput, RuleTest, Span, UnrollPath};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::functions::Func;
use crate::value::Type;

/// The deepest nesting of brackets in an expression or a type, which keeps the parser within its stack.
pub const MAX_NESTING: usize = 100;
/// The greatest height of a syntax tree. A chain such as `a + b + c` adds to it without any nesting.
const MAX_CHAIN: usize = 1000;

/// The binary operators and their functions, from the lowest precedence to the highest, as in Java.
const OPERATORS: [&[(&str, Func)]; 9] = [
    &[("||", Func::Or)],
    &[("&&", Func::And)],
    &[("|", Func::BitwiseOr)],
    &[("^", Func::BitwiseXor)],
    &[("&", Func::BitwiseAnd)],
    &[("==", Func::Equals), ("!=", Func::NotEquals), ("===", Func::EqualsNullSafe), ("<=>", Func::EqualsIgnoreCase)],
    &[("<", Func::Lesser), ("<=", Func::LesserOrEqual), (">", Func::Greater), (">=", Func::GreaterOrEqual)],
    &[("+", Func::Add), ("-", Func::Minus)],
    &[("*", Func::Multiply), ("/", Func::Divide), ("%", Func::Mod)],
];

pub fn expression(text: &str) -> Result<Ast> {
    parse_all(text, Parser::expression)
}

/// Parses one line of a `columns` setting.
pub fn line(text: &str) -> Result<Line> {
    parse_all(text, Parser::line)
}

/// Parses a type, such as `(id as long, tags as string[])`.
pub fn ty(text: &str) -> Result<Type> {
    parse_all(text, Parser::ty)
}

/// Parses a name with its type, such as `id as long`.
pub fn declaration(text: &str) -> Result<(String, Type)> {
    parse_all(text, Parser::declaration)
}

/// Parses a declaration that may end with a pattern and a locale, such as `day as date 'd MMMM yyyy' 'de'`.
pub fn formatted_declaration(text: &str) -> Result<(String, Type, Vec<String>)> {
    parse_all(text, |parser| {
        let (name, ty) = parser.declaration()?;
        let mut format = Vec::new();
        while format.len() < 2
            && let Token::Text(text) = parser.peek()
        {
            format.push(text.clone());
            parser.position += 1;
        }
        Ok((name, ty, format))
    })
}

pub fn path(text: &str) -> Result<UnrollPath> {
    parse_all(text, |parser| {
        let mut names = vec![parser.name()?];
        while parser.eat(".") {
            if parser.eat("*") {
                return Ok(UnrollPath { names, entries: true });
            }
            names.push(parser.name()?);
        }
        Ok(UnrollPath { names, entries: false })
    })
}

/// Runs `parse`, which must consume all of the text.
fn parse_all<T>(text: &str, parse: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let parsed = tokens(text).and_then(|tokens| {
        let mut parser = Parser { tokens, position: 0, nesting: 0 };
        let parsed = parse(&mut parser)?;
        match parser.peek() {
            Token::End => Ok(parsed),
            Token::Symbol("=") => Err(parser.error("= names a column").with_hint("to compare, write ==")),
            Token::Word(_) => Err(parser
                .error("expected an operator")
                .with_hint("A name with spaces goes in braces, like {unit price}")),
            _ => Err(parser.error("expected an operator or the end")),
        }
    });
    parsed.map_err(|error| error.in_line(text).with_kind(ErrorKind::Invalid))
}

struct Parser {
    tokens: Vec<(Token, Span)>,
    position: usize,
    nesting: usize,
}

impl Parser {
    fn peek(&self) -> &Token {
        self.ahead(0)
    }

    fn ahead(&self, count: usize) -> &Token {
        self.tokens.get(self.position + count).map_or(&Token::End, |(token, _)| token)
    }

    fn span(&self) -> &Span {
        &self.tokens[self.position].1
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message).at(self.span())
    }

    /// Consumes `symbol` if it comes next.
    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        if found {
            self.position += 1;
        }
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(format!("expected {symbol}"))) }
    }

    /// Consumes `word(` if it comes next.
    fn eat_call(&mut self, word: &str) -> bool {
        let found = matches!(self.peek(), Token::Word(next) if next.eq_ignore_ascii_case(word))
            && *self.ahead(1) == Token::Symbol("(");
        if found {
            self.position += 2;
        }
        found
    }

    fn name(&mut self) -> Result<String> {
        let (Token::Word(name) | Token::Braced(name)) = self.peek().clone() else {
            return Err(self
                .error("expected a name")
                .with_hint("One with spaces or special characters goes in braces, like {unit price}"));
        };
        self.position += 1;
        Ok(name)
    }

    /// Runs `parse` one level deeper, within [`MAX_NESTING`].
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} levels deep")));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Parses comma-separated items, and the bracket that closes them.
    fn list<T>(&mut self, close: &'static str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.error(format!("expected a comma or {close}")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The offset at which the last consumed token ends.
    fn previous_end(&self) -> usize {
        self.tokens[self.position - 1].1.end
    }

    /// Makes the tree node for what was parsed since the offset `start`.
    fn node(&self, start: usize, kind: AstKind) -> Result<Ast> {
        let span = start..self.previous_end();
        let height = kind.parts().iter().map(|part| part.height).max().unwrap_or(0) + 1;
        if height > MAX_CHAIN {
            return Err(Error::new(format!("this chains more than {MAX_CHAIN} operations")).at(&span));
        }
        Ok(Ast { kind, span, height })
    }

    fn expression(&mut self) -> Result<Ast> {
        let start = self.span().start;
        let value = self.nested(|parser| parser.binary(0))?;
        if !self.eat("?") {
            return Ok(value);
        }
        let ty = self.ty()?;
        self.node(start, AstKind::Typed(Box::new(value), ty))
    }

    fn binary(&mut self, min_precedence: usize) -> Result<Ast> {
        let start = self.span().start;
        let mut left = self.unary()?;
        while let Some((precedence, function)) = self.operator().filter(|(precedence, _)| *precedence >= min_precedence)
        {
            self.position += 1;
            let right = self.binary(precedence + 1)?;
            left = self.node(start, AstKind::Call(function.name().into(), vec![left, right]))?;
        }
        Ok(left)
    }

    /// The precedence and the function of the next token, if it is a binary operator.
    fn operator(&self) -> Option<(usize, Func)> {
        for (precedence, operators) in OPERATORS.iter().enumerate() {
            if let Some((_, function)) = operators.iter().find(|(symbol, _)| *self.peek() == Token::Symbol(symbol)) {
                return Some((precedence, *function));
            }
        }
        None
    }

    fn unary(&mut self) -> Result<Ast> {
        let start = self.span().start;
        // A negative number is one literal, because the smallest long has no positive counterpart.
        if let (Token::Symbol("-"), Token::Number(digits)) = (self.peek(), self.ahead(1).clone()) {
            self.position += 2;
            return self.node(start, AstKind::Number(format!("-{digits}")));
        }
        for (symbol, function) in [("-", Func::Negate), ("!", Func::Not)] {
            if self.eat(symbol) {
                let operand = self.nested(Self::unary)?;
                return self.node(start, AstKind::Call(function.name().into(), vec![operand]));
            }
        }
        self.postfix()
    }

    /// Parses a primary expression with any `.field` and `[index]` after it.
    fn postfix(&mut self) -> Result<Ast> {
        let start = self.span().start;
        let mut value = self.primary()?;
        loop {
            let kind = if self.eat(".") {
                AstKind::Field(Box::new(value), self.name()?)
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                AstKind::Call(Func::At.name().into(), vec![value, index])
            } else {
                return Ok(value);
            };
            value = self.node(start, kind)?;
        }
    }

    fn primary(&mut self) -> Result<Ast> {
        let (token, span) = self.tokens[self.position].clone();
        self.position += 1;
        let kind = match token {
            Token::Number(digits) => AstKind::Number(digits),
            Token::Text(text) => AstKind::Text(text),
            Token::TextBeforeInterpolation(text) => self.interpolated(text)?,
            Token::Word(name) if self.eat("(") => AstKind::Call(name, self.list(")", Self::expression)?),
            Token::Word(word) if ["true", "false", "null"].contains(&word.to_lowercase().as_str()) => {
                AstKind::Call(word, vec![])
            }
            Token::Word(stream) | Token::Braced(stream) if self.eat("@") => {
                let mut column = self.name()?;
                // In `split@output@column`, the name of the output is ignored.
                if self.eat("@") {
                    column = self.name()?;
                }
                AstKind::Qualified { stream, column }
            }
            Token::Word(cache) | Token::Braced(cache) if self.eat("#") => {
                let function = self.name()?;
                self.expect("(")?;
                AstKind::Cached { cache, function, args: self.list(")", Self::expression)? }
            }
            Token::Word(name) | Token::Braced(name) => AstKind::Name(name),
            Token::Symbol(":") => AstKind::Local(self.name()?),
            Token::Symbol("#") => AstKind::Variable(self.name()?),
            Token::Symbol("@") => {
                return Err(Error::new("a name with special characters goes in braces, like {@id}").at(&span));
            }
            Token::Dollar(name) if name == "$" => AstKind::Matched,
            Token::Dollar(name) => name.parse().map_or(AstKind::Parameter(name), AstKind::Capture),
            Token::Symbol("[") => self.array_or_map().map_err(|error| error.at(&span))?,
            Token::Symbol("@(") => AstKind::Struct(self.list(")", Self::named_value)?),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                return Ok(Ast { span: span.start..self.previous_end(), ..inner });
            }
            _ => return Err(Error::new("expected a column, a value or a function").at(&span)),
        };
        self.node(span.start, kind)
    }

    /// Parses what follows the `[` of `[a, b]` or `[key -> value]`.
    fn array_or_map(&mut self) -> Result<AstKind> {
        let items = self.list("]", |parser| {
            let mut item = vec![parser.expression()?];
            if parser.eat("->") {
                item.push(parser.expression()?);
            }
            Ok(item)
        })?;
        let pairs = items.iter().filter(|item| item.len() == 2).count();
        if pairs > 0 && pairs < items.len() {
            return Err(Error::new("in a map, every entry is written key -> value"));
        }
        let function = if pairs == 0 { Func::Array } else { Func::Associate };
        Ok(AstKind::Call(function.name().into(), items.into_iter().flatten().collect()))
    }

    /// Parses the rest of `"a {b} c"`, given the text before its first brace.
    fn interpolated(&mut self, opening: String) -> Result<AstKind> {
        let start = self.span().start;
        let mut parts = vec![self.node(start, AstKind::Text(opening))?];
        loop {
            parts.push(self.expression()?);
            let (text, is_last) = match (self.peek(), self.ahead(1)) {
                (Token::InterpolationEnd, Token::Text(text)) => (text.clone(), true),
                (Token::InterpolationEnd, Token::TextBeforeInterpolation(text)) => (text.clone(), false),
                _ => return Err(self.error("expected }")),
            };
            self.position += 2;
            parts.push(self.node(start, AstKind::Text(text))?);
            if is_last {
                return Ok(AstKind::Interpolated(parts));
            }
        }
    }

    /// Parses `name = expression`, or a bare path, which is named after its last segment.
    fn named_value(&mut self) -> Result<(String, Ast)> {
        let first = self.expression()?;
        if self.eat("=") {
            let Some(path) = first.as_path() else {
                let error = Error::new("expected a name before =").at(&first.span);
                return Err(error.with_hint("A name with special characters goes in braces, like {unit-price}"));
            };
            return Ok((path.join("."), self.expression()?));
        }
        let untyped = if let AstKind::Typed(value, _) = &first.kind { value } else { &first };
        if let AstKind::Name(name) | AstKind::Field(_, name) | AstKind::Qualified { column: name, .. } = &untyped.kind {
            return Ok((name.clone(), first));
        }
        // A stray word follows, and the caller's error about that is more helpful.
        if matches!(self.peek(), Token::Word(_)) {
            return Ok((String::new(), first));
        }
        Err(Error::new("this needs a name: write name = expression").at(&first.span))
    }

    fn line(&mut self) -> Result<Line> {
        if self.eat_call("each") {
            return self.rule().map(Line::Rule);
        }
        if *self.ahead(1) == Token::Symbol(":=") {
            let name = self.name()?;
            self.position += 1;
            return Ok(Line::Local { name, value: self.expression()? });
        }
        let (name, value) = self.named_value()?;
        let (value, declared) = value.without_type();
        Ok(Line::Column { name, value, declared })
    }

    /// Parses what follows `each(`.
    fn rule(&mut self) -> Result<Rule> {
        let mut parent = None;
        let mut depth = 1;
        let test: fn(Ast) -> RuleTest = loop {
            if self.eat_call("match") {
                break RuleTest::Condition;
            } else if self.eat_call("patternMatch") {
                break RuleTest::Pattern;
            } else if self.eat_call("depth") {
                depth = self.depth()?;
            } else if parent.is_some() {
                return Err(self.error("expected match(...) or patternMatch(...)"));
            } else {
                parent = Some(self.expression()?);
            }
            self.eat(",");
        };
        let test = test(self.expression()?);
        self.expect(")")?;
        let mut outputs = Vec::new();
        while self.eat(",") {
            let name = self.expression()?;
            self.expect("=")?;
            let (value, declared) = self.expression()?.without_type();
            outputs.push(RuleOutput { name, value, declared });
        }
        self.expect(")")?;
        Ok(Rule { parent, depth, test, outputs })
    }

    /// Parses what follows `depth(`.
    fn depth(&mut self) -> Result<usize> {
        if let Token::Number(digits) = self.peek()
            && let Ok(levels @ 1..) = digits.parse::<usize>()
        {
            self.position += 1;
            self.expect(")")?;
            return Ok(levels);
        }
        Err(self.error("expected a number of levels, from 1"))
    }
}
