//! Expressions as written, before any name is looked up.

use std::ops::Range;

use crate::value::Type;

pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Ast {
    pub form: Form,
    pub span: Span,
    pub(super) height: usize,
}

#[derive(Clone, Debug)]
pub enum Form {
    /// The digits as written, with any suffix.
    Number(String),
    Text(String),
    Interpolated(Vec<Ast>),
    Name(String),
    Parameter(String),
    /// `$$` in a rule.
    Matched,
    /// `$0`, `$1`… in a rule.
    Capture(usize),
    Field(Box<Ast>, String),
    /// Operators, `true`, `null`, `[1, 2]` and `xs[1]` are calls too.
    Call(String, Vec<Ast>),
    Struct(Vec<(String, Ast)>),
}

impl Ast {
    /// The segments of `a.b.c`, if this is nothing more.
    pub fn as_path(&self) -> Option<Vec<&str>> {
        match &self.form {
            Form::Name(name) => Some(vec![name]),
            Form::Field(parent, name) => Some([parent.as_path()?, vec![name]].concat()),
            _ => None,
        }
    }
}

/// One entry of a `columns` setting.
#[derive(Clone, Debug)]
pub enum Line {
    Column { name: String, value: Ast, declared: Option<Type> },
    Rule(Rule),
}

/// `each(parent, match(condition), name = value, ...)`
#[derive(Clone, Debug)]
pub struct Rule {
    pub parent: Option<Ast>,
    pub test: Test,
    /// None keeps each match under its own name.
    pub outputs: Vec<RuleOutput>,
}

#[derive(Clone, Debug)]
pub enum Test {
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
pub struct Path {
    pub names: Vec<String>,
    pub entries: bool,
}
