//! Parses expressions, mapping lines, types and paths.

use std::sync::Arc;

use super::lexer::{Token, tokens};
use super::{Ast, AstKind, Line, Rule, RuleOutput, RuleTest, Span, UnrollPath};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::value::{Fields, MAX_PRECISION, Type};

/// Brackets inside brackets, in an expression or a type.
pub const MAX_NESTING: usize = 100;
/// Operations that feed one another, as in `a + b + c`.
pub const MAX_CHAIN: usize = 1000;

/// Loosest first, as in Java, with the function that each stands for.
const OPERATORS: [&[(&str, &str)]; 9] = [
    &[("||", "or")],
    &[("&&", "and")],
    &[("|", "bitwiseOr")],
    &[("^", "bitwiseXor")],
    &[("&", "bitwiseAnd")],
    &[("==", "equals"), ("!=", "notEquals"), ("===", "equalsNullSafe"), ("<=>", "equalsIgnoreCase")],
    &[("<", "lesser"), ("<=", "lesserOrEqual"), (">", "greater"), (">=", "greaterOrEqual")],
    &[("+", "add"), ("-", "minus")],
    &[("*", "multiply"), ("/", "divide"), ("%", "mod")],
];

pub fn expression(text: &str) -> Result<Ast> {
    parse_all(text, Parser::expression)
}

pub fn line(text: &str) -> Result<Line> {
    parse_all(text, Parser::line)
}

pub fn ty(text: &str) -> Result<Type> {
    parse_all(text, Parser::ty)
}

/// `id as long`
pub fn declaration(text: &str) -> Result<(String, Type)> {
    parse_all(text, Parser::declaration)
}

/// A declaration, perhaps with the pattern and the locale that its text is in: `day as date 'd MMMM yyyy' 'de'`
pub fn formatted_declaration(text: &str) -> Result<(String, Type, Vec<String>)> {
    parse_all(text, |parser| {
        let ((name, ty), mut format) = (parser.declaration()?, Vec::new());
        while let (Token::Text(text), 0 | 1) = (parser.peek().clone(), format.len()) {
            format.push(text);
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

fn parse_all<T>(text: &str, parse: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    let parsed = tokens(text).and_then(|tokens| {
        let mut parser = Parser { tokens, position: 0, nesting: 0 };
        let parsed = parse(&mut parser)?;
        match parser.peek() {
            Token::End => Ok(parsed),
            Token::Symbol("=") => Err(parser.error("= names a column; to compare, write ==")),
            Token::Word(_) => {
                Err(parser.error("expected an operator. A name with spaces goes in braces, like {unit price}"))
            }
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

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = *self.peek() == Token::Symbol(symbol);
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(format!("expected {symbol}"))) }
    }

    /// Takes `word(`.
    fn eat_call(&mut self, word: &str) -> bool {
        let found = matches!(self.peek(), Token::Word(it) if it.eq_ignore_ascii_case(word))
            && *self.ahead(1) == Token::Symbol("(");
        self.position += 2 * usize::from(found);
        found
    }

    fn name(&mut self) -> Result<String> {
        let (Token::Word(name) | Token::Braced(name)) = self.peek().clone() else {
            return Err(self.error("expected a name. One with spaces or signs goes in braces, like {unit price}"));
        };
        self.position += 1;
        Ok(name)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} levels deep")));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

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

    /// Wraps what was parsed since `start`.
    fn node(&self, start: usize, kind: AstKind) -> Result<Ast> {
        let below = kind.parts().iter().map(|part| part.height).max();
        let (span, height) = (start..self.tokens[self.position - 1].1.end, below.unwrap_or(0) + 1);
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
            left = self.node(start, AstKind::Call(function.into(), vec![left, right]))?;
        }
        Ok(left)
    }

    fn operator(&self) -> Option<(usize, &'static str)> {
        OPERATORS.iter().enumerate().find_map(|(precedence, operators)| {
            operators
                .iter()
                .find(|(symbol, _)| *self.peek() == Token::Symbol(symbol))
                .map(|(_, function)| (precedence, *function))
        })
    }

    fn unary(&mut self) -> Result<Ast> {
        let start = self.span().start;
        // One literal, since the least long has no positive twin.
        if let (Token::Symbol("-"), Token::Number(digits)) = (self.peek(), self.ahead(1).clone()) {
            self.position += 2;
            return self.node(start, AstKind::Number(format!("-{digits}")));
        }
        for (symbol, function) in [("-", "negate"), ("!", "not")] {
            if self.eat(symbol) {
                let operand = self.nested(Self::unary)?;
                return self.node(start, AstKind::Call(function.into(), vec![operand]));
            }
        }
        let mut value = self.primary()?;
        loop {
            let kind = if self.eat(".") {
                AstKind::Field(Box::new(value), self.name()?)
            } else if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                AstKind::Call("at".into(), vec![value, index])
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
                let name = self.name()?;
                // `split@output@column`
                AstKind::Qualified { stream, column: if self.eat("@") { self.name()? } else { name } }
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
                return Err(Error::new("a name with signs in it goes in braces, like {@id}").at(&span));
            }
            Token::Dollar(name) if name == "$" => AstKind::Matched,
            Token::Dollar(name) => name.parse().map_or(AstKind::Parameter(name), AstKind::Capture),
            Token::Symbol("[") => self.array_or_map().map_err(|error| error.at(&span))?,
            Token::Symbol("@(") => AstKind::Struct(self.list(")", Self::named_value)?),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                return Ok(Ast { span: span.start..self.tokens[self.position - 1].1.end, ..inner });
            }
            _ => return Err(Error::new("expected a column, a value or a function").at(&span)),
        };
        self.node(span.start, kind)
    }

    fn array_or_map(&mut self) -> Result<AstKind> {
        let item =
            |parser: &mut Self| Ok((parser.expression()?, parser.eat("->").then(|| parser.expression()).transpose()?));
        let items = self.list("]", item)?;
        let function = match items.iter().filter(|(_, value)| value.is_some()).count() {
            0 => "array",
            pairs if pairs == items.len() => "associate",
            _ => return Err(Error::new("in a map, every entry is written key -> value")),
        };
        Ok(AstKind::Call(
            function.into(),
            items.into_iter().flat_map(|(key, value)| [Some(key), value]).flatten().collect(),
        ))
    }

    fn interpolated(&mut self, opening: String) -> Result<AstKind> {
        let start = self.span().start;
        let mut parts = vec![self.node(start, AstKind::Text(opening))?];
        loop {
            parts.push(self.expression()?);
            let (Token::InterpolationEnd, following @ (Token::Text(text) | Token::TextBeforeInterpolation(text))) =
                (self.peek(), self.ahead(1))
            else {
                return Err(self.error("expected }"));
            };
            let (text, is_last) = (text.clone(), matches!(following, Token::Text(_)));
            self.position += 2;
            parts.push(self.node(start, AstKind::Text(text))?);
            if is_last {
                return Ok(AstKind::Interpolated(parts));
            }
        }
    }

    /// `name = expression`, or a bare path named after its last segment.
    fn named_value(&mut self) -> Result<(String, Ast)> {
        let first = self.expression()?;
        if self.eat("=") {
            let unnamed =
                || Error::new("expected a name before =. Odd names go in braces, like {unit-price}").at(&first.span);
            return Ok((first.as_path().ok_or_else(unnamed)?.join("."), self.expression()?));
        }
        match if let AstKind::Typed(value, _) = &first.kind { &value.kind } else { &first.kind } {
            AstKind::Name(name) | AstKind::Field(_, name) | AstKind::Qualified { column: name, .. } => {
                Ok((name.clone(), first))
            }
            _ if matches!(self.peek(), Token::Word(_)) => Ok((String::new(), first)),
            _ => Err(Error::new("this needs a name: write name = expression").at(&first.span)),
        }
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

    fn rule(&mut self) -> Result<Rule> {
        let (mut parent, mut depth) = (None, 1);
        let test: fn(Ast) -> RuleTest = loop {
            if self.eat_call("match") {
                break RuleTest::Condition;
            } else if self.eat_call("patternMatch") {
                break RuleTest::Pattern;
            } else if self.eat_call("depth") {
                let levels = if let Token::Number(digits) = self.peek() { digits.parse().ok() } else { None };
                depth = levels
                    .filter(|levels| *levels > 0)
                    .ok_or_else(|| self.error("expected a number of levels, from 1"))?;
                self.position += 1;
                self.expect(")")?;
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

    fn declaration(&mut self) -> Result<(String, Type)> {
        let name = self.name()?;
        if *self.peek() != Token::Word("as".into()) {
            return Err(self.error("expected \"as\" and a type, like: id as long"));
        }
        self.position += 1;
        Ok((name, self.ty()?))
    }

    fn ty(&mut self) -> Result<Type> {
        let element = self.nested(Self::element_type)?;
        self.arrays_of(element)
    }

    fn arrays_of(&mut self, element: Type) -> Result<Type> {
        if !self.eat("[") {
            return Ok(element);
        }
        self.expect("]")?;
        self.nested(|parser| parser.arrays_of(Type::array(element)))
    }

    fn element_type(&mut self) -> Result<Type> {
        let span = self.span().clone();
        if self.eat("(") {
            let declared = self.list(")", Self::declaration)?;
            let fields: Fields = declared.iter().cloned().collect();
            if fields.len() < declared.len() {
                return Err(Error::new("this type names a field twice").at(&span));
            }
            return Ok(Type::Struct(fields));
        }
        if self.eat("[") {
            return match self.list("]", Self::ty)?.as_slice() {
                [Type::String, value] => Ok(Type::Map(Arc::new(value.clone()))),
                _ => Err(Error::new("a map is written [string,type]").at(&span)),
            };
        }
        let name = self.name().map_err(|_| self.error("expected a type"))?.to_lowercase();
        if name == "decimal" {
            return self.decimal_type().map_err(|error| error.at(&span));
        }
        let names = Type::SIMPLE.iter().map(Type::name).chain(["decimal"]).collect::<Vec<_>>();
        let simple = Type::SIMPLE.into_iter().find(|ty| ty.name() == name);
        simple.ok_or_else(|| Error::unknown(ErrorKind::Flow, "type", &name, names).at(&span))
    }

    fn decimal_type(&mut self) -> Result<Type> {
        if !self.eat("(") {
            return Ok(Type::Decimal(10, 2));
        }
        let sizes = self.list(")", Self::expression)?;
        let size = |ast: &Ast| if let AstKind::Number(digits) = &ast.kind { digits.parse::<u8>().ok() } else { None };
        match sizes.iter().map(size).collect::<Vec<_>>()[..] {
            [Some(precision @ 1..=MAX_PRECISION), Some(scale)] if scale <= precision => {
                Ok(Type::Decimal(precision, scale))
            }
            _ => Err(Error::new("a decimal is written decimal(precision,scale), with at most 38 digits")),
        }
    }
}
