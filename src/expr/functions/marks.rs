//! Reading what Alter row, Assert, Cast and Lookup have marked a row with.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::OffsetBuffer;

use super::Param::{Integer, Text};
use super::{Func, Function, KernelCall, call, function, internal};
use crate::diagnostics::{Error, Result, fail, messages};
use crate::expr::{Expr, ExprKind, HiddenColumn, Scope};
use crate::value::{Type, arrays};

pub fn functions() -> Vec<Function> {
    let mark = |name, help| function(name, &[Integer], help).optional(1);
    let action = |name, help| mark(name, help).scoped_typing(is_action);
    vec![
        action(Func::IsInsert, "Whether the row is marked for insert, as it is until an Alter row says otherwise. With 2, as in all of these, on the right side of a join")
            .example("isInsert()", "false"),
        action(Func::IsUpdate, "Whether the row is marked for update").example("isUpdate()", "false"),
        action(Func::IsUpsert, "Whether the row is marked for upsert").example("isUpsert()", "false"),
        action(Func::IsDelete, "Whether the row is marked for delete").example("isDelete()", "true"),
        action(Func::IsIgnore, "Always false, since no node marks a row so").example("isIgnore()", "false"),
        mark(Func::IsMatch, "Whether the last lookup found a partner for the row").example("isMatch()", "true").scoped_typing(|_, scope, args| {
            marked(scope, HiddenColumn::Match, args.first())?.map(|found| vec![found]).ok_or_else(|| Error::new("no lookup comes before this node"))
        }),
        mark(Func::IsError, "Whether the row failed an assertion or a cast")
            .example("isError()", "true")
            .scoped_typing(|_, scope, args| any_failed(failures(scope, args.first())?.into_iter().map(|(_, message)| message))),
        function(Func::HasError, &[Text], "Whether the row failed the assertion with this id, or any").optional(1).example("hasError('small')", "true").scoped_typing(|_, scope, args| {
            let (all, id) = (failures(scope, None)?, args.first().map(Expr::constant_text).transpose()?);
            if let Some(id) = id.as_ref().filter(|id| all.iter().all(|(known, _)| known != *id)) {
                fail!("{}", messages::unknown("assertion", id, all.iter().map(|(id, _)| id.as_str())));
            }
            any_failed(all.into_iter().filter(|(known, _)| id.as_ref().is_none_or(|id| id == known)).map(|(_, message)| message))
        }),
        function(Func::AssertErrorMessages, &[], "A map from the id of each assertion that the row failed to its message")
            .example("assertErrorMessages()", r#"{"small":"4 is too large"}"#)
            .scoped_typing(|this, scope, _| Ok(vec![this.build(vec![Expr::structure(failures(scope, None)?)], Type::Map(Type::String.into()))?]))
            .kernel(messages),
    ]
}

fn marked(scope: &Scope, mark: HiddenColumn, side: Option<&Expr>) -> Result<Option<Expr>> {
    match side.map_or(Ok(1), Expr::constant_long)? {
        1 => Ok(scope.lineage.hidden(&mark.name())),
        2 => Ok(scope.lineage.hidden(&mark.right_side_name())),
        _ => fail!("the input is 1 or 2"),
    }
}

fn is_action(this: &'static Function, scope: &Scope, args: Vec<Expr>) -> Result<Vec<Expr>> {
    let action = call(
        Func::Coalesce,
        marked(scope, HiddenColumn::Action, args.first())?.into_iter().chain([Expr::text("insert")]).collect(),
    )?;
    Ok(vec![call(Func::Equals, vec![action, Expr::text(&this.name[2..].to_lowercase())])?])
}

/// Each assertion's id, and its message or null.
fn failures(scope: &Scope, side: Option<&Expr>) -> Result<Vec<(String, Expr)>> {
    Ok(marked(scope, HiddenColumn::Errors, side)?.map(|errors| errors.fields()).unwrap_or_default())
}

fn any_failed(messages: impl Iterator<Item = Expr>) -> Result<Vec<Expr>> {
    Ok(vec![call(
        Func::Not,
        vec![call(Func::IsNull, vec![call(Func::Coalesce, messages.chain([Expr::null()]).collect())?])?],
    )?])
}

fn messages(call: &KernelCall) -> Result<ArrayRef> {
    let all = arrays::struct_columns(call.args[0].as_struct());
    let failed = |row: usize| all.iter().filter(move |(_, messages)| messages.is_valid(row));
    let ids = StringViewArray::from_iter_values((0..call.rows).flat_map(|row| failed(row).map(|(id, _)| id)));
    let texts = StringViewArray::from_iter_values(
        (0..call.rows).flat_map(|row| failed(row).map(move |(_, messages)| messages.as_string_view().value(row))),
    );
    arrays::maps(
        OffsetBuffer::from_lengths((0..call.rows).map(|row| failed(row).count())),
        Arc::new(ids),
        Arc::new(texts),
        None,
    )
}

/// True, but it stops the run with the first message that is not null.
pub fn stop(message: Expr) -> Expr {
    static STOP: LazyLock<Function> = LazyLock::new(|| {
        internal(Func::Stop, |call| match call.args[0].as_string_view().iter().flatten().next() {
            Some(message) => Err(Error::new(messages::one_line(message, 400))),
            None => Ok(Arc::new(arrow::compute::is_null(&call.args[0])?)),
        })
    });
    Expr::new(ExprKind::Call(&STOP), vec![message], Type::Boolean)
}
