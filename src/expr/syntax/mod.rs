//! Expressions as written, before any name is looked up.

pub mod lexer;
pub mod parser;

use std::ops::Range;

use crate::value::Type;

pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Ast {
    pub kind: AstKind,
    pub span: Span,
    pub(super) height: usize,
}

#[derive(Clone, Debug)]
pub enum AstKind {
    /// The digits as written, with any suffix.
    Number(String),
    Text(String),
    Interpolated(Vec<Ast>),
    Name(String),
    /// `stream@column`
    Qualified {
        stream: String,
        column: String,
    },
    Parameter(String),
    /// `:name`
    Local(String),
    /// `#item` and its kin.
    Variable(String),
    /// `cache#lookup(key)`
    Cached {
        cache: String,
        function: String,
        args: Vec<Ast>,
    },
    /// `value ? type`
    Typed(Box<Ast>, Type),
    /// `$$` in a rule.
    Matched,
    /// `$0`, `$1`… in a rule.
    Capture(usize),
    Field(Box<Ast>, String),
    /// Operators, `true`, `null`, `[1, 2]` and `xs[1]` are calls too.
    Call(String, Vec<Ast>),
    Struct(Vec<(String, Ast)>),
}

impl AstKind {
    pub fn parts(&self) -> Vec<&Ast> {
        match self {
            Self::Interpolated(parts) | Self::Call(_, parts) | Self::Cached { args: parts, .. } => {
                parts.iter().collect()
            }
            Self::Struct(fields) => fields.iter().map(|(_, value)| value).collect(),
            Self::Field(inner, _) | Self::Typed(inner, _) => vec![inner],
            _ => vec![],
        }
    }
}

impl Ast {
    /// The first part, outermost first, that passes `test`.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.kind.parts().into_iter().find_map(|part| part.find(test)) }
    }

    /// The value and the type of `value ? type`.
    pub(super) fn without_type(self) -> (Self, Option<Type>) {
        if let AstKind::Typed(value, ty) = self.kind { (*value, Some(ty)) } else { (self, None) }
    }

    /// The segments of `a.b.c`, if this is nothing more.
    pub fn as_path(&self) -> Option<Vec<&str>> {
        match &self.kind {
            AstKind::Name(name) => Some(vec![name]),
            AstKind::Field(parent, name) => Some([parent.as_path()?, vec![name]].concat()),
            _ => None,
        }
    }
}

/// One entry of a `columns` setting.
#[derive(Clone, Debug)]
pub enum Line {
    Column {
        name: String,
        value: Ast,
        declared: Option<Type>,
    },
    /// `name := value`
    Local {
        name: String,
        value: Ast,
    },
    Rule(Rule),
}

/// `each(parent, depth(2), match(condition), name = value, ...)`
#[derive(Clone, Debug)]
pub struct Rule {
    pub parent: Option<Ast>,
    /// How many levels of structs it looks through. With 1, it sees a struct as one column.
    pub depth: usize,
    pub test: RuleTest,
    /// None keeps each match under its own name.
    pub outputs: Vec<RuleOutput>,
}

#[derive(Clone, Debug)]
pub enum RuleTest {
    Condition(Ast),
    Pattern(Ast),
}

#[derive(Clone, Debug)]
pub struct RuleOutput {
    pub name: Ast,
    pub value: Ast,
    pub declared: Option<Type>,
}

/// A path to unroll: `legs.crates`, or `stock.*` for an object's entries.
#[derive(Clone, Debug, PartialEq)]
pub struct UnrollPath {
    pub names: Vec<String>,
    pub entries: bool,
}
