//! A recursive descent parser for expressions, lines of a `columns` setting, types and paths. Binary operators are
//! parsed by precedence climbing.

use std::sync::Arc;

use super::lexer::{Token, tokens};
use super::{Ast, AstKind, Line, Rule, RuleOutput, RuleTest, Span, UnrollPath};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::functions::Func;
use crate::value::{Fields, MAX_PRECISION, Type};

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

    /// Wraps a type in an array for each `[]` that follows.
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

#[cfg(test)]
mod tests {
    use proptest::prelude::{Just, Strategy, prop_oneof};
    use proptest::sample::select;

    use super::*;
    use crate::testing::check_property;

    /// Prints a tree with every operator as a call.
    fn show(ast: &Ast) -> String {
        let parts = ast.kind.parts().into_iter().map(show).collect::<Vec<_>>().join(", ");
        match &ast.kind {
            AstKind::Name(text) | AstKind::Number(text) => text.clone(),
            AstKind::Text(text) => format!("'{text}'"),
            AstKind::Call(name, _) => format!("{name}({parts})"),
            AstKind::Field(_, name) => format!("{parts}.{name}"),
            AstKind::Typed(_, ty) => format!("cast({parts}, {ty})"),
            AstKind::Interpolated(_) => format!("interpolate({parts})"),
            leaf => format!("{leaf:?}"),
        }
    }

    fn parsed(text: &str) -> String {
        show(&expression(text).unwrap())
    }

    #[test]
    fn operators_have_javas_precedence_and_associate_to_the_left() {
        for (text, expected) in [
            (
                "a || b && c | d ^ e & f == g < h + i * j",
                "or(a, and(b, bitwiseOr(c, bitwiseXor(d, bitwiseAnd(e, equals(f, lesser(g, add(h, multiply(i, j)))))))))",
            ),
            ("a - b - c", "minus(minus(a, b), c)"),
            ("a / b * c % d", "mod(multiply(divide(a, b), c), d)"),
            ("(a + b) * c", "multiply(add(a, b), c)"),
            ("!a == b", "equals(not(a), b)"),
            ("-a.b[1] * 2", "multiply(negate(at(a.b, 1)), 2)"),
            ("a - -1", "minus(a, -1)"),
            ("a + b ? long[]", "cast(add(a, b), long[])"),
        ] {
            assert_eq!(parsed(text), expected);
        }
    }

    #[test]
    fn literals_and_names_have_their_own_forms() {
        for (text, expected) in [
            ("[]", "array()"),
            ("[1, null]", "array(1, null())"),
            ("['a' -> 1, 'b' -> 2]", "associate('a', 1, 'b', 2)"),
            ("\"x{a + 1}y\"", "interpolate('x', add(a, 1), 'y')"),
            ("{true}", "true"),
            ("[$a, $1, $$, :b, #c]", r#"array(Parameter("a"), Capture(1), Matched, Local("b"), Variable("c"))"#),
            ("split@big@id", r#"Qualified { stream: "split", column: "id" }"#),
        ] {
            assert_eq!(parsed(text), expected);
        }
    }

    #[test]
    fn a_span_covers_its_subexpression_and_any_parentheses() {
        let text = " (é + 1) * f(x.y, -2) ";
        let ast = expression(text).unwrap();
        let source = |ast: &Ast| &text[ast.span.clone()];
        let operands = ast.kind.parts();
        assert_eq!(source(&ast), text.trim());
        assert_eq!(operands.iter().copied().map(source).collect::<Vec<_>>(), ["(é + 1)", "f(x.y, -2)"]);
        assert_eq!(operands[1].kind.parts().into_iter().map(source).collect::<Vec<_>>(), ["x.y", "-2"]);
    }

    #[test]
    fn an_error_has_its_line_and_the_span_to_underline() {
        for (text, message, span) in [
            ("a +", "expected a column, a value or a function", 3..3),
            ("a = 1", "= names a column", 2..3),
            ("unit price", "expected an operator", 5..10),
            ("f(a b)", "expected a comma or )", 4..5),
            ("(a", "expected )", 2..2),
            ("[1, 2 -> 3]", "in a map, every entry is written key -> value", 0..1),
            ("a ? lnog", "no type \"lnog\"", 4..8),
            ("a ? (x as long, x as long)", "this type names a field twice", 4..5),
        ] {
            let error = expression(text).unwrap_err();
            assert_eq!((error.message.as_str(), error.span.clone()), (message, Some(span)));
            assert_eq!((error.kind, error.line.as_deref()), (ErrorKind::Invalid, Some(text)));
        }
    }

    #[test]
    fn lines_are_columns_locals_or_rules() {
        let Line::Column { name, value, declared } = line("customer.age ? long").unwrap() else { panic!() };
        assert_eq!((name.as_str(), show(&value).as_str(), declared), ("age", "customer.age", Some(Type::Long)));
        assert!(matches!(line("net := 1").unwrap(), Line::Local { name, .. } if name == "net"));
        let Line::Rule(rule) = line("each(a.b, depth(2), patternMatch(`x`), $1 = $$)").unwrap() else { panic!() };
        assert_eq!((rule.parent.as_ref().map(show).as_deref(), rule.depth, rule.outputs.len()), (Some("a.b"), 2, 1));
        assert!(matches!(rule.test, RuleTest::Pattern(_)));
        for text in ["a + 1", "a + 1 = 2", "each(a, b)", "each(depth(0), match(true))"] {
            assert!(line(text).is_err(), "{text}");
        }
    }

    #[test]
    fn nesting_and_chains_are_limited() {
        // A build without optimisation needs more stack for the deepest expression than a test thread has.
        let thread = std::thread::Builder::new().stack_size(64 << 20).spawn(|| {
            for (open, close) in [("(", ")"), ("f(", ")"), ("[", "]"), ("!", "")] {
                let nested = |depth: usize| expression(&format!("{}a{}", open.repeat(depth), close.repeat(depth)));
                assert!(nested(MAX_NESTING - 1).is_ok(), "{open}");
                for depth in [MAX_NESTING, 100_000] {
                    assert_eq!(nested(depth).unwrap_err().message, "this is nested more than 100 levels deep");
                }
            }
            assert!(ty(&format!("long{}", "[]".repeat(MAX_NESTING))).is_ok());
            assert!(ty(&format!("long{}", "[]".repeat(MAX_NESTING + 1))).is_err());
            let chain = |operators: usize| expression(&format!("a{}", "+a".repeat(operators)));
            assert!(chain(MAX_CHAIN - 1).is_ok());
            assert_eq!(chain(MAX_CHAIN).unwrap_err().message, "this chains more than 1000 operations");
        });
        thread.unwrap().join().unwrap();
    }

    /// A random tree of binary operators, written with as few parentheses as its precedence allows and as calls.
    #[derive(Clone, Debug)]
    struct Sample {
        infix: String,
        calls: String,
        precedence: usize,
    }

    #[test]
    fn a_printed_tree_parses_to_the_same_tree() {
        let mut operators = Vec::new();
        for (precedence, group) in OPERATORS.iter().enumerate() {
            operators.extend(group.iter().map(|&(symbol, function)| (precedence, symbol, function)));
        }
        let leaf = "[a-c1-3]".prop_map(|name| Sample { infix: name.clone(), calls: name, precedence: usize::MAX });
        let tree = leaf.prop_recursive(5, 24, 2, move |inner| {
            (inner.clone(), select(operators.clone()), inner).prop_map(
                |(left, (precedence, symbol, function), right)| {
                    let operand = |side: &Sample, min_precedence| {
                        if side.precedence < min_precedence { format!("({})", side.infix) } else { side.infix.clone() }
                    };
                    Sample {
                        infix: format!("{} {symbol} {}", operand(&left, precedence), operand(&right, precedence + 1)),
                        calls: format!("{function}({}, {})", left.calls, right.calls),
                        precedence,
                    }
                },
            )
        });
        check_property(300, tree, |sample| assert_eq!(parsed(&sample.infix), sample.calls));
    }

    #[test]
    fn a_printed_type_parses_to_the_same_type() {
        let leaf = prop_oneof![select(Type::SIMPLE.to_vec()), Just(Type::Decimal(38, 0)), Just(Type::Decimal(5, 5))];
        let types = leaf.prop_recursive(4, 16, 3, |inner| {
            let fields = proptest::collection::vec((r"as|null|[ab1 }\\]{0,3}", inner.clone()), 0..4);
            prop_oneof![
                inner.clone().prop_map(Type::array),
                inner.prop_map(|value| Type::Map(value.into())),
                fields.prop_map(|fields| Type::Struct(fields.into_iter().collect())),
            ]
        });
        check_property(300, types, |expected| assert_eq!(ty(&expected.to_string()), Ok(expected)));
    }

    #[test]
    fn any_text_parses_or_gives_an_error_with_a_valid_span() {
        let fragments = [
            "a", "é", "1", " ", "'", "\"", "`", "{", "}", "(", ")", "[", "]", "\\", "\\u", ",", ".", "-", "->", "=",
            ":=", "?", "@", "@(", "#", "$", "/*", "each(", "match(", "depth(", "decimal(",
        ];
        check_property(3000, proptest::collection::vec(select(fragments.to_vec()), 0..9), |fragments| {
            let text = fragments.concat();
            for error in [expression(&text).err(), line(&text).err(), ty(&text).err()].into_iter().flatten() {
                assert!(error.span.clone().and_then(|span| text.get(span)).is_some(), "{error:?}");
            }
        });
    }
}
