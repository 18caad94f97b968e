//! Parses types, such as `(id as long, tags as string[])`, and declarations.

use std::sync::Arc;

use super::Parser;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::syntax::lexer::Token;
use crate::expr::syntax::{Ast, AstKind};
use crate::value::{Fields, MAX_PRECISION, Type};

impl Parser {
    pub(super) fn declaration(&mut self) -> Result<(String, Type)> {
        let name = self.name()?;
        if *self.peek() != Token::Word("as".into()) {
            return Err(self.error("expected \"as\" and a type, like: id as long"));
        }
        self.position += 1;
        Ok((name, self.ty()?))
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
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
