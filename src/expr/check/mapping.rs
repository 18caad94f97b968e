//! Checks one line of a `columns` setting, and expands an `each(...)` rule into the columns that it matches.

use arrow::array::{Array, ArrayRef, AsArray};

use super::field;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::syntax::{Ast, AstKind, Line, Rule, RuleTest, parser};
use crate::expr::{Expr, ExprContext, Scope, functions};
use crate::value::Type;

/// One output column of a `columns` setting.
#[derive(Clone, Debug)]
pub struct MappedColumn {
    pub name: String,
    pub value: Expr,
    /// The type after a final `?`. The node decides how to apply it.
    pub declared: Option<Type>,
    pub from_rule: bool,
}

/// What the special names in a rule stand for, for one column.
pub struct RuleBindings {
    /// The value of `$$`.
    pub matched: Expr,
    /// The values of `$0`, which is the column's path, and of `$1` and so on, which are the groups of the rule's
    /// pattern.
    pub captures: Vec<String>,
    /// The values of `name`, `type` and so on. In a rule's output values these are ordinary columns, so there are none.
    properties: Vec<(&'static str, Expr)>,
}

impl RuleBindings {
    pub fn property(&self, wanted: &str) -> Option<&Expr> {
        self.properties.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }
}

/// A column or a nested field that a rule tests.
struct Candidate {
    name: String,
    path: String,
    value: Expr,
}

impl Candidate {
    /// Adds this candidate to `out`, or instead its fields down to `depth` levels.
    fn descend(self, depth: usize, out: &mut Vec<Self>) {
        let fields = if depth > 1 { self.value.fields() } else { vec![] };
        if fields.is_empty() {
            out.push(self);
            return;
        }
        for (name, value) in fields {
            let path = format!("{}.{name}", self.path);
            Self { name, path, value }.descend(depth - 1, out);
        }
    }
}

impl Scope<'_> {
    /// Parses and checks one line of a `columns` setting. A rule gives any number of columns.
    pub fn line(&self, text: &str) -> Result<Vec<MappedColumn>> {
        let mapped = match parser::line(text)? {
            Line::Column { name, value, declared } => {
                self.check(&value).map(|value| vec![MappedColumn { name, value, declared, from_rule: false }])
            }
            Line::Local { .. } => Err(Error::invalid("only a derive has locals")),
            Line::Rule(rule) => self.expand(&rule),
        };
        mapped.map_err(|error| error.in_line(text))
    }

    /// The names of the columns or fields that a rule matches.
    pub fn matched_by(&self, rule: &Rule) -> Result<Vec<String>> {
        Ok(self.expand(&Rule { outputs: vec![], ..rule.clone() })?.into_iter().map(|column| column.name).collect())
    }

    fn expand(&self, rule: &Rule) -> Result<Vec<MappedColumn>> {
        self.lineage.depends_on_every_column();
        let mut candidates = Vec::new();
        for candidate in self.top_candidates(rule.parent.as_ref())? {
            candidate.descend(rule.depth, &mut candidates);
        }
        let mut mapped = Vec::new();
        for (index, candidate) in candidates.into_iter().enumerate() {
            let mut for_names = self.name_bindings(&candidate, index);
            let Some(groups) = self.apply_test(&rule.test, &candidate.name, &for_names)? else { continue };
            for_names.captures.extend(groups);
            let Candidate { name, path, value } = candidate;
            if rule.outputs.is_empty() {
                mapped.push(MappedColumn { name, value, declared: None, from_rule: true });
                continue;
            }
            let for_values = RuleBindings { matched: value, captures: for_names.captures.clone(), properties: vec![] };
            for output in &rule.outputs {
                let name = self.rule_text(&output.name, &for_names)?;
                let value = Scope { rule: Some(&for_values), ..*self }.check(&output.value);
                let value = value.map_err(|error| error.prefixed(format!("for {path}")))?;
                mapped.push(MappedColumn { name, value, declared: output.declared.clone(), from_rule: true });
            }
        }
        Ok(mapped)
    }

    /// The fields of the rule's parent, or the columns if it has none.
    fn top_candidates(&self, parent: Option<&Ast>) -> Result<Vec<Candidate>> {
        let Some(ast) = parent else {
            let candidate = |(name, ty): (&str, &Type)| Candidate {
                name: name.into(),
                path: name.into(),
                value: Expr::column(name, ty),
            };
            return Ok(self.columns.iter().map(candidate).collect());
        };
        let parent = self.check(ast)?;
        let prefix = ast.as_path().unwrap_or_default().join(".");
        let candidate = |name: &str| {
            Ok(Candidate { name: name.into(), path: format!("{prefix}.{name}"), value: field(parent.clone(), name)? })
        };
        match parent.ty.innermost() {
            Type::Null => Ok(vec![]),
            Type::Struct(fields) => fields.names().map(candidate).collect(),
            other => {
                Err(Error::new(format!("a rule looks inside a struct, and this is a {}", other.brief())).at(&ast.span))
            }
        }
    }

    /// The bindings for a rule's test and for the names of its outputs, where `$$` is the candidate's name.
    fn name_bindings(&self, candidate: &Candidate, index: usize) -> RuleBindings {
        let column = candidate.value.as_path().unwrap_or_default().into_iter().next().unwrap_or_default();
        RuleBindings {
            matched: Expr::text(&candidate.name),
            captures: vec![candidate.path.clone()],
            properties: vec![
                ("name", Expr::text(&candidate.name)),
                ("type", Expr::text(candidate.value.ty.name())),
                ("position", Expr::long(index as i64 + 1)),
                ("stream", Expr::text(self.lineage.stream(&column))),
                ("origin", Expr::text(self.origin_of(&column))),
            ],
        }
    }

    /// The groups that the test captures from `name`, or `None` if the candidate fails it. A condition has no groups.
    fn apply_test(&self, test: &RuleTest, name: &str, bindings: &RuleBindings) -> Result<Option<Vec<String>>> {
        match test {
            RuleTest::Condition(condition) => {
                let is_met = self.rule_constant(condition, bindings, &Type::Boolean)?.as_boolean().has_true();
                Ok(is_met.then(Vec::new))
            }
            RuleTest::Pattern(pattern) => {
                let regex =
                    functions::regex(&self.rule_text(pattern, bindings)?).map_err(|error| error.at(&pattern.span))?;
                let Some(groups) = regex.captures(name)? else { return Ok(None) };
                Ok(Some(
                    groups.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).to_owned()).collect(),
                ))
            }
        }
    }

    /// Evaluates a rule's pattern or the name of one of its outputs.
    fn rule_text(&self, ast: &Ast, bindings: &RuleBindings) -> Result<String> {
        // A plain name before `=` is that name, and not the value of a column.
        if let AstKind::Name(name) = &ast.kind
            && bindings.property(name).is_none()
        {
            return Ok(name.clone());
        }
        let value = self.rule_constant(ast, bindings, &Type::String)?;
        if value.is_null(0) {
            return Err(Error::new("this gives null where text is needed").at(&ast.span));
        }
        Ok(value.as_string_view().value(0).to_owned())
    }

    fn rule_constant(&self, ast: &Ast, bindings: &RuleBindings, expected: &Type) -> Result<ArrayRef> {
        let evaluate = || {
            let expr = Scope { rule: Some(bindings), context: ExprContext::Row, ..*self }.check(ast)?;
            if expr.ty != *expected && expr.ty != Type::Null {
                fail!("this must give a {expected}, not a {}", expr.ty.brief());
            }
            expr.widened(expected).constant()
        };
        evaluate().map_err(|error: Error| error.at(&ast.span))
    }
}
