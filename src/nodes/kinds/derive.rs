//! Derive: adds or replaces columns.

use crate::diagnostics::{Error, Result};
use crate::expr::functions::Func;
use crate::expr::syntax::{Line, parser};
use crate::expr::{Expr, ExprContext, HiddenColumn};
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, RelationId, Unnest};

pub const KIND: Kind = Kind {
    name: "derive",
    title: "Derive",
    help: "Adds or replaces columns with expressions",
    role: Role::Convert,
    icon: "FUNCTION",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[&COLUMNS],
    summary: |node| crate::nodes::names_in(&COLUMNS.lines(node)),
    build,
};

const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Computed),
    "`name = expression`. Each sees the input, not the lines above it. A column of that name is replaced; a new one goes last. `name := expression` is a local, which the lines below read as `:name`",
);

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    if COLUMNS.lines(context.node).is_empty() {
        return Err(COLUMNS.error(Error::unfinished("add a column")));
    }
    let mut deriving = DeriveBuilder { rows: context.inputs[0], unfolded: vec![] };
    let lines = context.each_line(&COLUMNS.line_list(context.node), |context, line| match parser::line(line)? {
        Line::Local { name, value } => {
            let value = context.in_scope(deriving.rows, ExprContext::Derive, |scope| scope.check(&value))?;
            let value = deriving.unfold(context, value)?;
            context.hide(&mut deriving.rows, HiddenColumn::Local { node: &context.node.name, name: &name }, value);
            Ok(vec![])
        }
        _ => {
            let columns = context.values(line, deriving.rows, ExprContext::Derive)?;
            columns.into_iter().map(|(name, value)| Ok((name, deriving.unfold(context, value)?))).collect()
        }
    })?;
    Ok(context.derive(deriving.rows, context.targets(deriving.rows, lines.concat())).into())
}

struct DeriveBuilder {
    rows: RelationId,
    /// Each call of `unfold` with the column of its elements, so that the same call twice means the same element.
    unfolded: Vec<(Expr, Expr)>,
}

impl DeriveBuilder {
    /// Unrolls the arrays that `value` unfolds, and has it read their elements.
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
