//! Derive: adds or replaces columns.

use crate::diagnostics::Result;
use crate::expr::functions::Func;
use crate::expr::syntax::{Line, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::{
    BuildContext, Category, Editor, Kind, KindExample, LineList, LinePurpose, NodePlan, Setting, config, main_output,
    names_in,
};
use crate::plan::{Operator, RelationId, Unnest};

pub const KIND: Kind = Kind {
    name: "derive",
    title: "Derive",
    help: "Adds or replaces columns with expressions",
    search_words: &["formula", "calculate", "custom column", "add column", "computed column", "if"],
    category: Category::Convert,
    icon: "FUNCTION",
    inputs: 1..=1,
    outputs: main_output,
    settings: DeriveConfig::SETTINGS,
    summary: |node| names_in(&DeriveConfig::of(node).columns),
    build: |context| build(context, &DeriveConfig::of(context.node)),
    example: Some(KindExample {
        inputs: &[&[r#"{"name":"pen","qty":3}"#]],
        settings: r#"{"columns": ["name = upper(name)", "twice = qty * 2"]}"#,
        followed_by: None,
        outputs: &[&[r#"{"name":"PEN","qty":3,"twice":6}"#]],
    }),
};

config! {
    pub struct DeriveConfig {
        columns: LineList => COLUMNS = Setting::new(
            "columns",
            "Columns",
            Editor::Lines(LinePurpose::Computed),
            "`name = expression`. Each line sees the input, not the lines above it. An existing column is replaced, and a new one is added last. `name := expression` is a local variable, which the lines below read as `:name`",
        ),
    }
}

fn build(context: &mut BuildContext, config: &DeriveConfig) -> Result<NodePlan> {
    config.columns.require("add a column")?;
    let mut builder = DeriveBuilder { rows: context.inputs[0], unfolded: vec![] };
    let lines = context.each_line(&config.columns, |context, line| match parser::line(line)? {
        Line::Local { name, value } => {
            let value = context.in_scope(builder.rows, ExprContext::Derive, |scope| scope.check(&value))?;
            let value = builder.unfold(context, value)?;
            context.hide(&mut builder.rows, HiddenColumn::Local { node: &context.node.name, name: &name }, value);
            Ok(vec![])
        }
        _ => {
            let columns = context.values(line, builder.rows, ExprContext::Derive)?;
            columns.into_iter().map(|(name, value)| Ok((name, builder.unfold(context, value)?))).collect()
        }
    })?;
    Ok(context.derive(builder.rows, context.targets(builder.rows, lines.concat())).into())
}

struct DeriveBuilder {
    rows: RelationId,
    /// Each call of `unfold` with the column of its elements, so that the same call twice means the same element.
    unfolded: Vec<(Expr, Expr)>,
}

impl DeriveBuilder {
    /// Unnests the array of each `unfold` call in `value`, and replaces the call by the element.
    fn unfold(&mut self, context: &mut BuildContext, value: Expr) -> Result<Expr> {
        value.rewritten(&mut |call| {
            if !call.is_call_of(Func::Unfold) {
                return Ok(None);
            }
            if !self.unfolded.iter().any(|(known, _)| known == call) {
                let label = format!(
                    "{}:{}",
                    self.unfolded.len(),
                    call.args[0].as_path().map_or("elements".into(), |path| path.join("."))
                );
                let column = HiddenColumn::Local { node: &context.node.name, name: &label };
                context.hide(&mut self.rows, column, call.args[0].clone());
                self.rows = context.pass(
                    self.rows,
                    Operator::Unnest(Unnest { paths: vec![vec![column.name()]], keeps_empty: true, position: None }),
                );
                self.unfolded.push((call.clone(), context.declare(self.rows, &column.name(), &call.ty)));
            }
            Ok(self.unfolded.iter().find(|(known, _)| known == call).map(|(_, element)| element.clone()))
        })
    }
}
