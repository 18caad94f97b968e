//! Moves an aggregate that is computed from a window's `collect` into the window, which computes it once for each distinct
//! frame. Left in the projection after the window, it would need a copy of the frame's values for each row.

use std::collections::BTreeMap;

use super::Subplan;
use crate::diagnostics::Result;
use crate::expr::functions::{self, Func};
use crate::expr::{AggregateFunction, Expr, ExprKind, HiddenColumn};
use crate::plan::{Operator, RelationId, Window, WindowExpr, WindowFunction};

/// These give null for an array that has elements only where their result is undefined.
const REDUCTIONS: [Func; 8] = [
    Func::Distinct,
    Func::Size,
    Func::SumDistinct,
    Func::TopN,
    Func::Skewness,
    Func::Kurtosis,
    Func::CovariancePopulation,
    Func::CovarianceSample,
];

/// The operators to run instead of some windows and their projections.
pub fn reduce_frames(subplan: &Subplan) -> Result<BTreeMap<RelationId, Operator>> {
    let mut replacements = BTreeMap::new();
    for (id, relation) in subplan.computed() {
        if let Operator::Window(window) = &relation.operator
            && window.columns.iter().any(|column| computes(column, AggregateFunction::Collect))
            && subplan.demands(id).next().is_none()
            && let [consumer] = subplan.consumers(id)
            && let Operator::Project(columns) = &subplan.plan[*consumer].operator
        {
            let mut window = window.clone();
            let mut rewritten = Vec::new();
            for (name, value) in columns {
                let value = value.clone().rewritten(&mut |part| move_into(&mut window, part))?;
                rewritten.push((name.clone(), value));
            }
            drop_unread_arrays(&mut window, &mut rewritten);
            replacements.insert(id, Operator::Window(window));
            replacements.insert(*consumer, Operator::Project(rewritten));
        }
    }
    Ok(replacements)
}

/// Drops the collected columns that the projection only passes on. They are hidden, and no later operator reads them.
fn drop_unread_arrays(window: &mut Window, projection: &mut Vec<(String, Expr)>) {
    window.columns.retain(|column| {
        let reads_it =
            |(name, value): &(String, Expr)| *name != column.name && value.reads_column(&|it| it == column.name);
        let is_needed = !computes(column, AggregateFunction::Collect) || projection.iter().any(reads_it);
        if !is_needed {
            projection.retain(|(name, _)| *name != column.name);
        }
        is_needed
    });
}

fn computes(column: &WindowExpr, aggregate: AggregateFunction) -> bool {
    matches!(column.function, WindowFunction::Frame(function) if function == aggregate) && column.reduction.is_none()
}

/// If `expr` is a reduction of one collected column, adds it to the window and gives the expression that reads it.
fn move_into(window: &mut Window, expr: &Expr) -> Result<Option<Expr>> {
    if !REDUCTIONS.iter().any(|id| expr.is_call_of(*id)) {
        return Ok(None);
    }
    let is_read = |column: &WindowExpr| expr.reads_column(&|name| name == column.name);
    let Some(collect) = window.columns.iter().find(|it| computes(it, AggregateFunction::Collect) && is_read(it)) else {
        return Ok(None);
    };
    let collected = Expr::column(WindowExpr::COLLECTED, &collect.ty);
    let is_count = |name: &str| {
        window
            .columns
            .iter()
            .any(|it| it.name == name && computes(it, AggregateFunction::Count) && it.arg == collect.arg)
    };
    let reduction = expr.clone().rewritten(&mut |part| match &part.kind {
        ExprKind::Column(name) if *name == collect.name => Ok(Some(collected.clone())),
        ExprKind::Column(name) if is_count(name) => {
            Ok(Some(functions::call(Func::Size, vec![collected.clone()])?.widened(&part.ty)))
        }
        _ => Ok(None),
    })?;
    let is_foreign = |part: &Expr| match &part.kind {
        ExprKind::Column(name) => name != WindowExpr::COLLECTED,
        ExprKind::Call(function) => !REDUCTIONS.contains(&function.id) && function.id != Func::Greater,
        ExprKind::Literal(_) | ExprKind::Parameter(_) | ExprKind::Widen | ExprKind::Case => false,
        _ => true,
    };
    if reduction.contains(&is_foreign) {
        return Ok(None);
    }
    let label = format!("reduction {}:{}", window.columns.len(), HiddenColumn::display_name(&collect.name));
    let name = HiddenColumn::Scratch(&label).name();
    let column = WindowExpr { name: name.clone(), ty: expr.ty.clone(), reduction: Some(reduction), ..collect.clone() };
    window.columns.push(column);
    Ok(Some(Expr::column(&name, &expr.ty)))
}
