//! Functions of a row's place in its window.

use super::Param::{self, Any, Integer, Number};
use super::{Func, Function, call, function};
use crate::diagnostics::{Result, fail};
use crate::expr::{Expr, ExprContext, ExprKind, RankingFunction};
use crate::value::Type;

pub fn functions() -> Vec<Function> {
    let placed = |name, params: &'static [Param], help| function(name, params, help).context(ExprContext::Window);
    vec![
        placed(Func::RowNumber, &[], "The row's place in its partition, from 1")
            .example("rowNumber()", "3")
            .typing(|_, _| index(RankingFunction::RowNumber, Type::Long)),
        placed(Func::Rank, &[], "The place, which ties share; gaps follow them")
            .example("rank()", "2")
            .typing(|_, _| index(RankingFunction::Rank, Type::Long)),
        placed(Func::DenseRank, &[], "The place, which ties share, without gaps")
            .example("denseRank()", "2")
            .typing(|_, _| index(RankingFunction::DenseRank, Type::Long)),
        placed(Func::CumeDist, &[], "The share of rows up to this one and its ties")
            .example("cumeDist()", "0.75")
            .typing(|_, _| index(RankingFunction::CumeDist, Type::Double)),
        placed(
            Func::NTile,
            &[Integer],
            "Which of so many equal parts the row is in, from 1. Earlier parts take the spare rows",
        )
        .optional(1)
        .example("nTile(2)", "2")
        .typing(|_, args| match args.first().map_or(Ok(1), Expr::constant_long)? {
            parts @ 1.. => index(RankingFunction::Tile(parts as usize), Type::Long),
            _ => fail!("nTile takes a number of parts, from 1"),
        }),
        placed(
            Func::Lag,
            &[Any, Integer, Any],
            "The value one row, or so many, earlier; null or the last argument where there is no such row",
        )
        .optional(2)
        .example("lag(n, 2)", "1")
        .typing(|_, args| shift(args, -1)),
        placed(Func::Lead, &[Any, Integer, Any], "As lag, later")
            .optional(2)
            .example("lead(n, 2, 0)", "0")
            .typing(|_, args| shift(args, 1)),
        placed(
            Func::FillDown,
            &[Any],
            "The value, or where that is null the last one above it. The frame plays no part",
        )
        .example("fillDown(iif(n < 4, n))", "1")
        .typing(|_, args| running(call(Func::Last, vec![args[0].clone(), Expr::boolean(true)])?)),
        placed(Func::RunningSum, &[Number], "The total up to this row, without later ties. The frame plays no part")
            .example("runningSum(n)", "9")
            .typing(|_, args| running(call(Func::Sum, args)?)),
    ]
}

fn index(ranking: RankingFunction, ty: Type) -> Result<Expr> {
    Ok(Expr::new(ExprKind::Ranking(ranking), vec![], ty))
}

fn running(aggregate: Expr) -> Result<Expr> {
    let ExprKind::Aggregate(aggregate_function) = aggregate.kind else { unreachable!("this is an aggregate") };
    Ok(Expr { kind: ExprKind::Ranking(RankingFunction::Running(aggregate_function)), ..aggregate })
}

fn shift(args: Vec<Expr>, direction: i64) -> Result<Expr> {
    let ranking = RankingFunction::Shift(args.get(1).map_or(Ok(1), Expr::constant_long)?.saturating_mul(direction));
    let shifted = |value: Expr| Expr::new(ExprKind::Ranking(ranking), vec![value.clone()], value.ty);
    match args.get(2) {
        Some(fallback) => {
            call(Func::Iif, vec![shifted(Expr::boolean(true)), shifted(args[0].clone()), fallback.clone()])
        }
        None => Ok(shifted(args[0].clone())),
    }
}
