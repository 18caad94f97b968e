//! Window functions, whose value depends on a row's position in its partition.

use super::Param::{self, Any, Integer, Number};
use super::{Func, Function, call, function};
use crate::diagnostics::{Result, fail};
use crate::expr::{Expr, ExprContext, ExprKind, RankingFunction};
use crate::value::Type;

pub fn functions() -> Vec<Function> {
    let window = |id, params: &'static [Param], help| function(id, params, help).context(ExprContext::Window);
    vec![
        window(Func::RowNumber, &[], "The row's position in its partition, from 1")
            .example("rowNumber()", "3")
            .typing(|_, _| ranking(RankingFunction::RowNumber, Type::Long)),
        window(Func::Rank, &[], "The row's rank. Tied rows share a rank, and leave a gap after it")
            .example("rank()", "2")
            .typing(|_, _| ranking(RankingFunction::Rank, Type::Long)),
        window(Func::DenseRank, &[], "The row's rank. Tied rows share a rank, and leave no gap")
            .example("denseRank()", "2")
            .typing(|_, _| ranking(RankingFunction::DenseRank, Type::Long)),
        window(Func::CumeDist, &[], "The fraction of the rows that come before this one or tie with it")
            .example("cumeDist()", "0.75")
            .typing(|_, _| ranking(RankingFunction::CumeDist, Type::Double)),
        window(
            Func::NTile,
            &[Integer],
            "Which of n equal buckets holds the row, from 1. Earlier buckets take the extra rows",
        )
        .optional(1)
        .example("nTile(2)", "2")
        .typing(|_, args| match args.first().map_or(Ok(1), Expr::constant_long)? {
            buckets @ 1.. => ranking(RankingFunction::Tile(buckets as usize), Type::Long),
            _ => fail!("nTile takes a number of buckets, from 1"),
        }),
        window(
            Func::Lag,
            &[Any, Integer, Any],
            "The value one row earlier, or n rows earlier. If there is no such row, the third argument or null",
        )
        .optional(2)
        .example("lag(n, 2)", "1")
        .typing(|_, args| shift(&args, offset(&args)?.saturating_neg())),
        window(Func::Lead, &[Any, Integer, Any], "Like lag, for a later row")
            .optional(2)
            .example("lead(n, 2, 0)", "0")
            .typing(|_, args| shift(&args, offset(&args)?)),
        window(Func::FillDown, &[Any], "The last value that is not null, up to this row. It ignores the frame")
            .example("fillDown(iif(n < 4, n))", "1")
            .typing(|_, args| running(call(Func::Last, vec![args[0].clone(), Expr::boolean(true)])?)),
        window(Func::RunningSum, &[Number], "The sum up to this row, without later tied rows. It ignores the frame")
            .example("runningSum(n)", "9")
            .typing(|_, args| running(call(Func::Sum, args)?)),
    ]
}

fn ranking(function: RankingFunction, ty: Type) -> Result<Expr> {
    Ok(Expr::new(ExprKind::Ranking(function), vec![], ty))
}

/// Turns an aggregate into one over the rows from the partition's start to the current row.
fn running(aggregate: Expr) -> Result<Expr> {
    let ExprKind::Aggregate(function) = aggregate.kind else { unreachable!("this is an aggregate") };
    Ok(Expr { kind: ExprKind::Ranking(RankingFunction::Running(function)), ..aggregate })
}

/// The number of rows in a call of `lag` or `lead`.
fn offset(args: &[Expr]) -> Result<i64> {
    args.get(1).map_or(Ok(1), Expr::constant_long)
}

fn shift(args: &[Expr], rows: i64) -> Result<Expr> {
    let kind = ExprKind::Ranking(RankingFunction::Shift(rows));
    let shifted = |value: &Expr| Expr::new(kind.clone(), vec![value.clone()], value.ty.clone());
    match args.get(2) {
        // A shifted `true` is null exactly where the row does not exist, so a null in a row that exists is kept.
        Some(default) => call(Func::Iif, vec![shifted(&Expr::boolean(true)), shifted(&args[0]), default.clone()]),
        None => Ok(shifted(&args[0])),
    }
}
