//! Pairs the rows of two inputs, for Join, Lookup, Exists and Assert.

use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::{Func, call};
use crate::expr::syntax::{Ast, AstKind, parser};
use crate::expr::{self, Expr, ExprContext, HiddenColumn};
use crate::nodes::{BuildContext, Editor, LineList, Lines, Setting, config};
use crate::plan::{Join, Operator, RelationId};
use crate::value::Type;

config! {
    /// Which rows of two inputs match.
    pub struct MatchConfig {
        keys: LineList => KEYS = Setting::new(
            "keys",
            "Match on",
            Editor::Lines(Lines::Pairs),
            "`left == right`, each side on its own input, or just a name that both have. `===` also matches two nulls, and `<=>` ignores case",
        ),
        condition: Option<String> => CONDITION = Setting::new(
            "condition",
            "And where",
            Editor::Condition,
            "Any condition on both inputs. `orders@id` names a column that both have",
        ),
    }
}

impl MatchConfig {
    pub fn summary(&self) -> String {
        let all: Vec<&str> = self.keys.iter().chain(&self.condition).map(String::as_str).collect();
        if all.is_empty() { String::new() } else { format!("on {}", all.join(", ")) }
    }
}

const COMPARISONS: [Func; 3] = [Func::Equals, Func::EqualsNullSafe, Func::EqualsIgnoreCase];

/// A line of `keys`: its two sides, and the function that compares them.
pub fn parse_pair(line: &str) -> Result<([Ast; 2], Func)> {
    let ast = parser::expression(line)?;
    match &ast.kind {
        AstKind::Call(name, sides)
            if let (Some(comparison), [left, right]) =
                (COMPARISONS.into_iter().find(|id| id.name() == name), &sides[..]) =>
        {
            Ok(([left.clone(), right.clone()], comparison))
        }
        _ if ast.as_path().is_some() => Ok(([ast.clone(), ast], Func::Equals)),
        _ => Err(Error::invalid("a key is written left == right. Any other test goes in the condition")),
    }
}

/// The columns of both inputs side by side. So far, every row matches every other.
pub fn join(context: &mut BuildContext, inputs: [RelationId; 2], mut join: Join) -> RelationId {
    let (mut columns, right) = (context.columns(inputs[0]), context.columns(inputs[1]));
    for (name, ty) in right.iter() {
        let is_taken = |other: &str| columns.get(other).is_some() || other != name && right.get(other).is_some();
        let free = crate::diagnostics::messages::unused_name(name, is_taken);
        columns.set(&free, ty.clone());
        join.right_columns.insert(free, name.to_owned());
    }
    (columns.open, columns.origin) = (columns.open || right.open, None);
    let marks: Vec<_> =
        HiddenColumn::MARKS.into_iter().filter_map(|mark| Some((mark, context.hidden(inputs[1], mark)?.ty))).collect();
    join.right_columns.extend(marks.iter().map(|(mark, _)| (mark.right_side_name(), mark.name())));
    let matched = join.matched_column.clone();
    let rows = context.add(inputs, Operator::Join(join), columns);
    let hidden = marks
        .into_iter()
        .map(|(mark, ty)| (mark.right_side_name(), ty))
        .chain(matched.map(|name| (name, Type::Boolean)));
    hidden.for_each(|(name, ty)| _ = context.declare(rows, &name, &ty));
    rows
}

/// As [`join`], on the node's keys and condition.
pub fn by_settings(
    context: &mut BuildContext,
    inputs: [RelationId; 2],
    how: Join,
    config: &MatchConfig,
    may_match_all: bool,
) -> Result<RelationId> {
    let rows = join(context, inputs, how);
    context.offered = Some(context.columns(rows));
    if !may_match_all && config.keys.is_empty() && config.condition.is_none() {
        return Err(config.keys.error(Error::unfinished("choose the columns to match on")));
    }
    context.each_line(&config.keys, |context, line| {
        let (sides, comparison) = parse_pair(line)?;
        let mut checked = |order: [usize; 2]| {
            let mut side = |side: usize| {
                context.in_scope(inputs[side], ExprContext::Row, |scope| scope.check(&sides[order[side]]))
            };
            Ok::<_, Error>([
                side(0).map_err(|it| it.prefixed("on the left"))?,
                side(1).map_err(|it| it.prefixed("on the right"))?,
            ])
        };
        let pair = checked([0, 1]).or_else(|problem| checked([1, 0]).map_err(|_| problem))?;
        add_key(step(context, rows), pair, comparison)
    })?;
    if let Some(written) = &config.condition {
        parser::expression(written)
            .and_then(|ast| require(context, rows, &ast))
            .map_err(|error| MatchConfig::CONDITION.error(error.in_line(written)))?;
    }
    Ok(rows)
}

pub fn step<'a>(context: &'a mut BuildContext, rows: RelationId) -> &'a mut Join {
    let Operator::Join(join) = &mut context.plan.amend(rows).operator else { unreachable!("these are joined rows") };
    join
}

/// Adds a condition to a join. What it says of equal values becomes keys, so that not every pair need be tried.
pub fn require(context: &mut BuildContext, rows: RelationId, written: &Ast) -> Result<()> {
    let sides = [0, 1].map(|side| context.columns(context.plan[rows].inputs[side]));
    let is_in_both = |part: &Ast| matches!(&part.kind, AstKind::Name(name) if sides.iter().all(|side| side.find(name).is_ok_and(|it| it.is_some())));
    if let Some(Ast { kind: AstKind::Name(name), span, .. }) = written.find(&is_in_both) {
        let [left, right] = [0, 1].map(|side| context.node.input(side).map_or("", |input| &input.node));
        return Err(Error::new(format!("both inputs have \"{name}\". Write {left}@{name} or {right}@{name}")).at(span));
    }
    let mut pending =
        vec![unvarying(context.in_scope(rows, ExprContext::Row, |scope| scope.check(written)?.condition())?)?];
    let join = step(context, rows);
    while let Some(test) = pending.pop() {
        let is_of_side = |value: &Expr, is_right: bool| {
            value.reads_column(&|_| true)
                && !value.reads_column(&|name| join.right_columns.contains_key(name) != is_right)
        };
        let order = [[0, 1], [1, 0]].into_iter().find(|[left, right]| {
            test.args.len() == 2 && is_of_side(&test.args[*left], false) && is_of_side(&test.args[*right], true)
        });
        match (COMPARISONS.into_iter().find(|id| test.is_call_of(*id)), order) {
            _ if test.is_call_of(Func::And) => pending.extend(test.args.into_iter().rev()),
            (Some(comparison), Some(order)) => {
                let [left, right] = order.map(|side| test.args[side].clone());
                let as_its_own = &mut |part: &Expr| {
                    Ok(if let expr::ExprKind::Column(name) = &part.kind {
                        Some(Expr::column(&join.right_columns[name], &part.ty))
                    } else {
                        None
                    })
                };
                let right = right.rewritten(as_its_own)?;
                add_key(join, [left, right], comparison)?;
            }
            _ => {
                join.condition = Some(
                    join.condition.take().map_or(Ok(test.clone()), |earlier| call(Func::And, vec![earlier, test]))?,
                )
            }
        }
    }
    Ok(())
}

fn unvarying(value: Expr) -> Result<Expr> {
    if value.reads_row_numbers() {
        fail!("rows cannot be matched on a value that is made up as they pass. Put it in a column first");
    }
    Ok(value)
}

fn add_key(join: &mut Join, sides: [Expr; 2], comparison: Func) -> Result<()> {
    let Some(ty) = sides[0].ty.common(&sides[1].ty) else {
        fail!(
            "a {} never equals a {}. Convert one side with toString, toLong or toDate",
            sides[0].ty.brief(),
            sides[1].ty.brief()
        );
    };
    let [left, right] = sides.map(|side| match (comparison, unvarying(side)?.widened(&ty)) {
        (Func::EqualsIgnoreCase, text) => call(Func::Lower, vec![text]),
        // A struct is not null although its field is.
        (Func::EqualsNullSafe, value) => Ok(Expr::structure(vec![("key".into(), value)])),
        (_, value) => Ok(value),
    });
    join.keys.push((left?, right?));
    Ok(())
}
