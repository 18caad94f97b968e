//! The syntax of expressions: the lexer, the parser and the abstract syntax tree. No name is resolved here.

pub mod lexer;
pub mod parser;

use std::ops::Range;

use crate::value::Type;

/// A range of bytes in the source text.
pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Ast {
    pub kind: AstKind,
    pub span: Span,
    /// The height of the tree. The parser limits it, since every later pass is recursive.
    height: usize,
}

#[derive(Clone, Debug)]
pub enum AstKind {
    /// A number as it is written, with any sign and suffix.
    Number(String),
    Text(String),
    /// The texts and the expressions of `"a {b} c"`, in order.
    Interpolated(Vec<Ast>),
    /// A column's name, bare or in braces.
    Name(String),
    /// `stream@column`
    Qualified {
        stream: String,
        column: String,
    },
    /// `$name`
    Parameter(String),
    /// `:name`
    Local(String),
    /// A lambda's variable, such as `#item`.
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
    /// `value.name`
    Field(Box<Ast>, String),
    /// A function call. Operators, `true`, `null`, `[1, 2]` and `xs[1]` are calls too.
    Call(String, Vec<Ast>),
    /// `@(name = value, ...)`
    Struct(Vec<(String, Ast)>),
}

impl AstKind {
    /// The direct children.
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
    /// The first subtree in pre-order that passes `test`.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.kind.parts().into_iter().find_map(|part| part.find(test)) }
    }

    /// Splits `value ? type` into the value and the type. Anything else has no type.
    fn without_type(self) -> (Self, Option<Type>) {
        if let AstKind::Typed(value, ty) = self.kind { (*value, Some(ty)) } else { (self, None) }
    }

    /// The names in the path, if this is just a path such as `a.b.c`.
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
    /// `name = value`, or a bare path. `declared` is the type after a final `?`.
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
    /// The struct whose fields the rule tests. Without one, it tests the columns.
    pub parent: Option<Ast>,
    /// How many levels of structs the rule descends. With 1, a struct counts as one column.
    pub depth: usize,
    pub test: RuleTest,
    /// The columns to make for each match. Without any, each match is kept under its own name.
    pub outputs: Vec<RuleOutput>,
}

#[derive(Clone, Debug)]
pub enum RuleTest {
    /// `match(condition)`
    Condition(Ast),
    /// `patternMatch(regex)`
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
    /// Whether the path ends in `.*`.
    pub entries: bool,
}
