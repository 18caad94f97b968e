//! Expressions as ADF spells them. The text is changed only where ADF would read it differently.

use std::cell::RefCell;
use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::export::Exporter;
use super::names::Names;
use super::script::{Code, quoted};
use super::signatures::{self, Spelled};
use crate::diagnostics::{Error, Result, messages};
use crate::expr::syntax::lexer::tokens;
use crate::expr::syntax::{Ast, AstKind, Line, RuleTest, Span, parser};
use crate::expr::{ExprContext, Lineage, MappedColumn, Parameters, Scope};
use crate::flow::{Flow, Node};
use crate::plan::{Operator, Plan, PlanLineage, RelationId};
use crate::value::{Fields, Type, quote_name, quote_path};

const RULE_FACTS: [&str; 5] = ["name", "type", "position", "stream", "origin"];

#[derive(Default)]
pub struct ExprPrinter<'a> {
    /// Without them, names are left as they are.
    rows: Option<(&'a Plan, RelationId)>,
    /// The other input of a join, whose columns this one's must be told from.
    rival: Option<(&'a Plan, RelationId)>,
    /// The node that is being written, in its flow.
    place: Option<(&'a Flow, &'a Node)>,
    names: Option<&'a Names>,
    /// If set, a call is also judged by its argument's type. Those from ADF are not, since it has taken them.
    parameters: Option<&'a Parameters>,
    /// If set, every path is replaced by a plain name, and both are noted here.
    lifted: Option<RefCell<IndexMap<String, String>>>,
}

type Patches = Vec<(Span, String)>;

impl<'a> ExprPrinter<'a> {
    pub fn on(writing: &Exporter<'a>, rows: Option<RelationId>) -> Self {
        Self {
            rows: rows.map(|rows| (&writing.compiled.plan, rows)),
            place: Some((writing.flow, writing.node)),
            names: Some(writing.names),
            parameters: (!writing.is_imported()).then_some(&writing.compiled.parameters),
            ..Self::default()
        }
    }

    pub fn beside(self, other: &Self) -> Self {
        Self { rival: other.rows, ..self }
    }

    pub fn lifting(self) -> Self {
        Self { lifted: Some(RefCell::default()), ..self }
    }

    /// `name = path` for each path that was lifted.
    pub fn lifted(self) -> IndexMap<String, String> {
        self.lifted.unwrap_or_default().into_inner()
    }

    pub fn columns(&self) -> Option<&'a Fields> {
        self.rows.map(|(plan, rows)| &plan[rows].columns)
    }

    pub fn names(&self) -> Vec<String> {
        self.columns().into_iter().flat_map(|columns| columns.names()).map(str::to_owned).collect()
    }

    /// Whether two columns have one name in ADF, which keeps names through a join and ignores their case.
    pub fn has_twins(&self) -> bool {
        let Some((plan, rows)) = self.rows else { return false };
        let mut seen = HashSet::new();
        !plan[rows].columns.names().all(|name| seen.insert(self.name_in_adf((plan, rows), name).to_lowercase()))
    }

    /// `None` where it is not known, or where the argument stands for several values.
    fn type_of(&self, argument: &Ast) -> Option<Type> {
        const SEVERAL: [&str; 4] = ["columns", "bynames", "byorigins", "origincolumns"];
        let is_several = |part: &Ast| matches!(&part.kind, AstKind::Call(name, _) if SEVERAL.contains(&name.to_lowercase().as_str()));
        let (plan, rows) = self.rows.filter(|_| argument.find(&is_several).is_none())?;
        let around = PlanLineage::new(plan, rows);
        let mut scope = Scope::new(self.columns()?, self.parameters?);
        (scope.lineage, scope.context) = (&around, ExprContext::Window);
        scope.check(argument).ok().map(|value| value.ty)
    }

    /// Whether every name in an expression is one of the columns.
    pub fn knows(&self, ast: &Ast) -> bool {
        let is_unknown = |part: &Ast| match (&part.kind, self.rows) {
            (AstKind::Name(name), Some(_)) => !self.columns().is_some_and(|columns| {
                columns.open
                    || columns.find(name).is_ok_and(|it| it.is_some())
                    || columns.names().any(|it| it.starts_with(&format!("{name}.")))
            }),
            _ => false,
        };
        ast.find(&is_unknown).is_none()
    }

    /// The columns that a rule stands for, where they are known and it uses no parameter.
    pub fn expand(&self, rule: &str) -> Option<Vec<MappedColumn>> {
        let (plan, rows) = self.rows?;
        let (around, parameters) = (PlanLineage::new(plan, rows), Parameters::new());
        let mut scope = Scope::new(self.columns()?, &parameters);
        scope.lineage = &around;
        scope.line(rule).ok()
    }

    /// A column has no `_2` from a join there, until a step that lists its columns gives it that name.
    fn name_in_adf(&self, (plan, rows): (&Plan, RelationId), column: &str) -> String {
        let before_joins = plan.name_before_joins(rows, column);
        let Some((flow, own)) = self.place.filter(|_| before_joins != column) else { return before_joins.into() };
        let is_rule = |line: &Value| line.as_str().is_some_and(|line| matches!(parser::line(line), Ok(Line::Rule(_))));
        let lists_columns = |node: &Node| {
            let lines = node.settings.get("columns").and_then(Value::as_array);
            let is_mapping = ["select", "flatten"].contains(&node.kind.as_str());
            is_mapping && !lines.into_iter().flatten().any(is_rule)
                || ["aggregate", "pivot"].contains(&node.kind.as_str())
        };
        let around = PlanLineage::new(plan, rows);
        let since_join = around.column_lineage(column).into_iter().take_while(|(_, name)| *name == column);
        let mut nodes = since_join.filter(|(node, _)| *node != own.name).filter_map(|(node, _)| flow.node(node));
        if nodes.any(lists_columns) { column } else { before_joins }.into()
    }

    /// A join there keeps both of two columns under their one name, and their streams tell them apart.
    fn column(&self, column: &str) -> Result<String> {
        let Some(own) = self.rows else { return Ok(quote_name(column).into()) };
        if let Some(pivot) = open_pivot_behind(own, column) {
            return Err(Error::invalid(format!(
                "ADF cannot name \"{column}\", which {pivot} found in the data. List that pivot's values"
            )));
        }
        let name = &self.name_in_adf(own, column);
        let lower = &name.to_lowercase();
        let alike = |side @ (plan, rows): (&'a Plan, RelationId)| {
            let columns = &plan[rows].columns;
            let is_alike = move |other: &&str| {
                other.to_lowercase().starts_with(lower) && self.name_in_adf(side, other).to_lowercase() == *lower
            };
            columns
                .names()
                .filter(is_alike)
                .map(|other| (other.to_owned(), stream(side, other)))
                .chain(columns.open.then(Default::default))
                .collect::<Vec<_>>()
        };
        let mut twins = alike(own);
        twins.retain(|(other, _)| other != column && !other.is_empty());
        twins.extend(self.rival.into_iter().flat_map(alike));
        let stream = stream(own, column);
        match twins.iter().find(|(_, other)| *other == stream) {
            Some((twin, _)) => Err(Error::invalid(format!(
                "ADF cannot tell \"{column}\" from \"{twin}\". Put a select before one of them"
            ))),
            None if twins.is_empty() => Ok(quote_name(name).into()),
            None => Ok(format!("{}@{}", quote_name(&stream), quote_name(name))),
        }
    }

    /// A path that starts with a column's exact name.
    pub fn path(&self, path: &[String]) -> Result<String> {
        let column = self.column(&path[0])?;
        Ok(if path.len() == 1 { column } else { format!("{column}.{}", quote_path(&path[1..])) })
    }

    /// `None` where ADF reads it as it is written.
    fn respelled(&self, written: &[&str]) -> Result<Option<String>> {
        let parameters = Parameters::new();
        let found = self.columns().and_then(|columns| Scope::new(columns, &parameters).column(written).ok());
        let exact = found.and_then(|(column, rest)| {
            Some([column.as_path()?, rest.iter().map(|it| (*it).to_owned()).collect()].concat())
        });
        let spelled = exact.map_or_else(|| Ok(quote_path(written)), |path| self.path(&path))?;
        let Some(lifted) = &self.lifted else {
            return Ok(Some(spelled).filter(|spelled| spelled.to_lowercase() != quote_path(written).to_lowercase()));
        };
        let mut lifted = lifted.borrow_mut();
        let known = lifted.iter().find(|(_, path)| **path == spelled).map(|(name, _)| name.clone());
        let is_taken = |name: &str| lifted.keys().any(|other| other.eq_ignore_ascii_case(name));
        let name = known.unwrap_or_else(|| messages::unused_name(written[written.len() - 1], is_taken));
        lifted.insert(name.clone(), spelled);
        Ok(Some(quote_name(&name).into()))
    }

    fn visit(&self, text: &str, ast: &Ast, has_facts: bool, patches: &mut Patches) -> Result<()> {
        let written = || text[ast.span.clone()].trim_start_matches(['(', ' ']);
        let refusal = |what: String| Err(Error::invalid(what).at(&ast.span).in_line(text));
        match (&ast.kind, ast.as_path()) {
            (_, Some(path)) if has_facts && RULE_FACTS.contains(&path[0]) => return Ok(()),
            (_, Some(path)) => {
                patches.extend(self.respelled(&path)?.map(|spelled| (ast.span.clone(), spelled)));
                return Ok(());
            }
            (AstKind::Typed(_, ty), _) => {
                return refusal(format!("ADF has no ? {ty} here. Use a cast node, or toLong and its kin"));
            }
            (AstKind::Call(name, args), _) if args.is_empty() && written().trim_end_matches([')', ' ']) == name => {
                patches.push((ast.span.clone(), format!("{name}()")))
            }
            // An operator is a call too, but is not written as one.
            (AstKind::Call(name, args), _)
                if written().strip_prefix(name.as_str()).is_some_and(|rest| rest.trim_start().starts_with('(')) =>
            {
                let first = args.first().and_then(|first| self.type_of(first));
                let visit_all = |patches: &mut Patches| {
                    for (index, arg) in args.iter().enumerate() {
                        match self.stream_name(arg).filter(|_| signatures::stream_argument(name) == Some(index)) {
                            Some(patch) => patches.push(patch),
                            None => self.visit(text, arg, has_facts, patches)?,
                        }
                    }
                    Ok(())
                };
                let (before, after) = match signatures::spelled(name, args, first) {
                    Err(what) => return refusal(what),
                    Ok(Spelled::AsItIs) => return visit_all(patches),
                    Ok(Spelled::Wrapped(function)) => {
                        ((args[0].span.start..args[0].span.start, format!("{function}(")), ")")
                    }
                    Ok(Spelled::Renamed(function, further)) => {
                        let start = ast.span.end - written().len();
                        ((start..start + name.len(), function.to_owned()), further)
                    }
                };
                patches.push(before);
                visit_all(patches)?;
                let end = args[args.len() - 1].span.end;
                patches.push((end..end, after.into()));
                return Ok(());
            }
            (AstKind::Call(_, sides), _)
                if has_facts
                    && let [fact, name] = &sides[..]
                    && matches!(&fact.kind, AstKind::Name(fact) if fact == "stream" || fact == "origin")
                    && let Some(patch) = self.stream_name(name) =>
            {
                patches.push(patch);
                return Ok(());
            }
            _ => {}
        }
        ast.kind.parts().into_iter().try_for_each(|part| self.visit(text, part, has_facts, patches))
    }

    /// Gives a text that names a node the name that the node has in ADF.
    fn stream_name(&self, written: &Ast) -> Option<(Span, String)> {
        let AstKind::Text(node) = &written.kind else { return None };
        Some((written.span.clone(), quoted(&self.names?.changed(node)?)))
    }

    pub fn expression(&self, text: &str) -> Result<String> {
        let text = &without_line_comments(text);
        parser::expression(text).map_or_else(|_| Ok(verbatim(text)), |ast| self.part(text, &ast))
    }

    /// A part of an expression that was parsed from `text`.
    pub fn part(&self, text: &str, ast: &Ast) -> Result<String> {
        let mut patches = vec![];
        self.visit(text, ast, false, &mut patches)?;
        Ok(without_line_comments(&patched(text, ast.span.clone(), patches)))
    }

    pub fn lines(&self, lines: &[impl AsRef<str>]) -> Result<Vec<String>> {
        lines.iter().map(|line| self.line(line.as_ref())).collect()
    }

    pub fn line(&self, text: &str) -> Result<String> {
        let (text, mut patches) = (&without_line_comments(text), vec![]);
        match parser::line(text) {
            Err(_) => return Ok(verbatim(text)),
            Ok(Line::Column { declared: Some(ty), .. }) => {
                return Err(Error::invalid(format!("ADF has no ? {ty} here. Use a cast node, or toLong and its kin"))
                    .in_line(text));
            }
            Ok(Line::Column { name, value, .. }) => {
                self.visit(text, &value, false, &mut patches)?;
                let before = &text[..value.span.start];
                if before.is_empty() && !patches.is_empty() || name.contains('.') && !before.is_empty() {
                    patches.insert(0, (0..value.span.start, format!("{} = ", quote_name(&name))));
                }
            }
            Ok(Line::Local { value, .. }) => self.visit(text, &value, false, &mut patches)?,
            Ok(Line::Rule(rule)) if rule.depth > 1 => {
                return Err(Error::invalid("ADF has no depth(…) in a rule here").in_line(text));
            }
            Ok(Line::Rule(rule)) => {
                let (RuleTest::Condition(test) | RuleTest::Pattern(test)) = &rule.test;
                rule.parent.iter().try_for_each(|parent| self.visit(text, parent, false, &mut patches))?;
                self.visit(text, test, true, &mut patches)?;
                rule.outputs.iter().try_for_each(|output| self.visit(text, &output.value, false, &mut patches))?;
            }
        }
        Ok(patched(text, 0..text.len(), patches))
    }
}

/// The pivot that made a column of a value in the data, if one did. ADF knows such a column only while it runs.
fn open_pivot_behind<'a>((plan, rows): (&'a Plan, RelationId), column: &str) -> Option<&'a str> {
    let around = PlanLineage::new(plan, rows);
    let (node, name) = *around.column_lineage(column).last()?;
    let is_open = |step: &Operator| matches!(step, Operator::PivotColumns(spread) if spread.is_found);
    let pivot = plan.relations_of(node).map(|(_, relation)| relation).find(|relation| is_open(&relation.operator))?;
    pivot.columns.get(name).is_none().then_some(&pivot.node)
}

fn stream((plan, rows): (&Plan, RelationId), column: &str) -> String {
    let around = PlanLineage::new(plan, rows);
    Some(around.stream(column)).filter(|name| !name.is_empty()).unwrap_or(&plan[rows].node).to_owned()
}

/// The patches are in the order of the text.
fn patched(text: &str, span: Span, patches: Patches) -> String {
    let (mut result, mut copied) = (String::new(), span.start);
    for (span, replacement) in patches {
        result.extend([&text[std::mem::replace(&mut copied, span.end)..span.start], &replacement]);
    }
    result + &text[copied..span.end]
}

/// What cannot be parsed is passed on, unless it would break the script around it.
pub fn verbatim(text: &str) -> String {
    let stands_alone = Code::of(text).balances() && Code::of(text).places_of(',').next().is_none();
    if stands_alone && !text.contains("//") {
        text.trim().to_owned()
    } else {
        format!("ERROR_FUNCTION({})", quoted(text))
    }
}

fn without_line_comments(text: &str) -> String {
    let tokens = if text.contains("//") { tokens(text).unwrap_or_default() } else { vec![] };
    let mut end = 0;
    let gaps = tokens.into_iter().map(|(_, span)| std::mem::replace(&mut end, span.end).min(span.start)..span.start);
    let patches = gaps.filter(|gap| text[gap.clone()].contains("//")).map(|gap| (gap, " ".to_owned())).collect();
    patched(text, 0..text.len(), patches).trim().to_owned()
}
