//! Checks one line of a `columns` setting, expanding an `each(...)` rule into the columns that it matches.

use arrow::array::{Array, AsArray};

use super::{RuleBindings, field};
use crate::diagnostics::{Error, Result, fail};
use crate::expr::syntax::{Ast, AstKind, Line, Rule, RuleTest, parser};
use crate::expr::{Expr, ExprContext, Scope, functions};
use crate::value::Type;

#[derive(Clone, Debug)]
pub struct MappedColumn {
    pub name: String,
    pub value: Expr,
    /// The type after `?`.
    pub declared: Option<Type>,
    pub from_rule: bool,
}

/// The name, path and value of something that a rule looks at.
type Candidate = (String, String, Expr);

/// The candidate, or the fields in it down to `depth` levels.
fn inside((name, path, value): Candidate, depth: usize) -> Vec<Candidate> {
    match &value.ty {
        Type::Struct(fields) if depth > 1 && !fields.is_empty() => {
            let each = fields
                .iter()
                .map(|(name, ty)| (name.to_owned(), format!("{path}.{name}"), value.clone().field(name, ty.clone())));
            each.flat_map(|field| inside(field, depth - 1)).collect()
        }
        _ => vec![(name, path, value)],
    }
}

impl Scope<'_> {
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
        let mut mapped = Vec::new();
        let candidates =
            self.candidates(rule.parent.as_ref())?.into_iter().flat_map(|candidate| inside(candidate, rule.depth));
        for (place, (name, path, value)) in candidates.enumerate() {
            let column = value.as_path().unwrap_or_default().into_iter().next().unwrap_or_default();
            let facts = vec![
                ("name", Expr::text(&name)),
                ("type", Expr::text(value.ty.name())),
                ("position", Expr::long(place as i64 + 1)),
                ("stream", Expr::text(self.lineage.stream(&column))),
                ("origin", Expr::text(self.lineage.column_lineage(&column).last().map_or("", |(node, _)| node))),
            ];
            let mut naming = RuleBindings { matched: Expr::text(&name), captures: vec![path], facts };
            match &rule.test {
                RuleTest::Condition(condition) if self.holds(condition, &naming)? => {}
                RuleTest::Condition(_) => continue,
                RuleTest::Pattern(pattern) => {
                    let regex =
                        functions::regex(&self.constant_text(pattern, &naming)?).map_err(|it| it.at(&pattern.span))?;
                    let Some(groups) = regex.captures(name.as_str())? else { continue };
                    naming
                        .captures
                        .extend(groups.iter().skip(1).map(|group| group.map_or("", |it| it.as_str()).to_owned()));
                }
            }
            if rule.outputs.is_empty() {
                mapped.push(MappedColumn { name, value: value.clone(), declared: None, from_rule: true });
            }
            let computing = RuleBindings { matched: value, captures: naming.captures.clone(), facts: vec![] };
            for output in &rule.outputs {
                let value = Scope { rule: Some(&computing), ..*self }.check(&output.value);
                mapped.push(MappedColumn {
                    name: self.constant_text(&output.name, &naming)?,
                    value: value.map_err(|error| error.prefixed(format!("for {}", naming.captures[0])))?,
                    declared: output.declared.clone(),
                    from_rule: true,
                });
            }
        }
        Ok(mapped)
    }

    fn candidates(&self, parent: Option<&Ast>) -> Result<Vec<Candidate>> {
        let Some(ast) = parent else {
            return Ok(self
                .columns
                .iter()
                .map(|(name, ty)| (name.into(), name.into(), Expr::column(name, ty)))
                .collect());
        };
        let parent = self.check(ast)?;
        let prefix = ast.as_path().unwrap_or_default().join(".");
        match parent.ty.innermost() {
            Type::Null => Ok(vec![]),
            Type::Struct(fields) => fields
                .names()
                .map(|name| Ok((name.into(), format!("{prefix}.{name}"), field(parent.clone(), name)?)))
                .collect(),
            other => {
                Err(Error::new(format!("a rule looks inside a struct, and this is a {}", other.brief())).at(&ast.span))
            }
        }
    }

    fn holds(&self, condition: &Ast, bindings: &RuleBindings) -> Result<bool> {
        let value = self.constant(condition, bindings, &Type::Boolean)?;
        Ok(value.is_valid(0) && value.as_boolean().value(0))
    }

    fn constant_text(&self, ast: &Ast, bindings: &RuleBindings) -> Result<String> {
        // A plain name before `=` is that name, not a column's value.
        if let AstKind::Name(name) = &ast.kind
            && !bindings.facts.iter().any(|(word, _)| word == name)
        {
            return Ok(name.clone());
        }
        let value = self.constant(ast, bindings, &Type::String)?;
        if value.is_null(0) {
            return Err(Error::new("this gives null where text is needed").at(&ast.span));
        }
        Ok(value.as_string_view().value(0).to_owned())
    }

    fn constant(&self, ast: &Ast, bindings: &RuleBindings, wanted: &Type) -> Result<arrow::array::ArrayRef> {
        let evaluate = || {
            let expr = Scope { rule: Some(bindings), context: ExprContext::Row, ..*self }.check(ast)?;
            if expr.ty != *wanted && expr.ty != Type::Null {
                fail!("this must give a {wanted}, not a {}", expr.ty.brief());
            }
            expr.widened(wanted).constant()
        };
        evaluate().map_err(|error: Error| error.at(&ast.span))
    }
}
