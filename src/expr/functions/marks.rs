//! Functions that read the hidden columns with which Alter row, Assert, Cast and Lookup mark a row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::OffsetBuffer;

use super::Param::{Integer, Text};
use super::{Func, Function, KernelCall, call, function, internal};
use crate::diagnostics::{Error, ErrorKind, Result, fail, messages};
use crate::expr::{Expr, ExprKind, HiddenColumn, Scope};
use crate::value::{Type, arrays};

/// The most characters of the message with which [`stop`] ends a run.
const MAX_STOP_MESSAGE: usize = 400;

pub fn functions() -> Vec<Function> {
    let mark = |id, help| function(id, &[Integer], help).optional(1);
    vec![
        mark(
            Func::IsInsert,
            "Whether the row is marked for insert, as it is until an Alter row changes that. In all of these \
             functions, the argument 2 reads the mark of a join's right input",
        )
        .example("isInsert()", "false")
        .scoped_typing(|_, scope, args| has_action(scope, &args, "insert")),
        mark(Func::IsUpdate, "Whether the row is marked for update")
            .example("isUpdate()", "false")
            .scoped_typing(|_, scope, args| has_action(scope, &args, "update")),
        mark(Func::IsUpsert, "Whether the row is marked for upsert")
            .example("isUpsert()", "false")
            .scoped_typing(|_, scope, args| has_action(scope, &args, "upsert")),
        mark(Func::IsDelete, "Whether the row is marked for delete")
            .example("isDelete()", "true")
            .scoped_typing(|_, scope, args| has_action(scope, &args, "delete")),
        mark(Func::IsIgnore, "Always false, since no node marks a row as ignored")
            .example("isIgnore()", "false")
            .scoped_typing(|_, scope, args| has_action(scope, &args, "ignore")),
        mark(Func::IsMatch, "Whether the last lookup found a match for the row")
            .example("isMatch()", "true")
            .scoped_typing(|_, scope, args| match mark_column(scope, HiddenColumn::Match, args.first())? {
                Some(is_match) => Ok(vec![is_match]),
                None => fail!("no lookup comes before this node"),
            }),
        mark(Func::IsError, "Whether the row failed an assertion or a cast")
            .example("isError()", "true")
            .scoped_typing(|_, scope, args| any_failed(failures(scope, args.first())?)),
        function(Func::HasError, &[Text], "Whether the row failed the assertion with this id, or any assertion")
            .optional(1)
            .example("hasError('small')", "true")
            .scoped_typing(|_, scope, args| has_error(scope, &args)),
        function(Func::AssertErrorMessages, &[], "A map from the id of each failed assertion to its message")
            .example("assertErrorMessages()", r#"{"small":"4 is too large"}"#)
            .scoped_typing(|this, scope, _| {
                let failures = Expr::structure(failures(scope, None)?);
                Ok(vec![this.build(vec![failures], Type::Map(Type::String.into()))?])
            })
            .kernel(error_messages),
    ]
}

/// The hidden column of a mark, if an earlier node set it. `input` chooses a side of a join.
fn mark_column(scope: &Scope, mark: HiddenColumn, input: Option<&Expr>) -> Result<Option<Expr>> {
    match input.map_or(Ok(1), Expr::constant_long)? {
        1 => Ok(scope.lineage.hidden(&mark.name())),
        2 => Ok(scope.lineage.hidden(&mark.right_side_name())),
        _ => fail!("the input is 1 or 2"),
    }
}

fn has_action(scope: &Scope, args: &[Expr], expected: &str) -> Result<Vec<Expr>> {
    let mut choices = Vec::from_iter(mark_column(scope, HiddenColumn::Action, args.first())?);
    choices.push(Expr::text("insert"));
    Ok(vec![call(Func::Equals, vec![call(Func::Coalesce, choices)?, Expr::text(expected)])?])
}

fn has_error(scope: &Scope, args: &[Expr]) -> Result<Vec<Expr>> {
    let mut failures = failures(scope, None)?;
    if let Some(wanted) = args.first() {
        let wanted = wanted.constant_text()?;
        if failures.iter().all(|(id, _)| *id != wanted) {
            let ids = failures.iter().map(|(id, _)| id.as_str());
            return Err(Error::unknown(ErrorKind::Flow, "assertion", &wanted, ids));
        }
        failures.retain(|(id, _)| *id == wanted);
    }
    any_failed(failures)
}

/// Each assertion's id, with an expression for its message. The message is null in a row that passed.
fn failures(scope: &Scope, input: Option<&Expr>) -> Result<Vec<(String, Expr)>> {
    Ok(mark_column(scope, HiddenColumn::Errors, input)?.map(|errors| errors.fields()).unwrap_or_default())
}

fn any_failed(failures: Vec<(String, Expr)>) -> Result<Vec<Expr>> {
    let messages = failures.into_iter().map(|(_, message)| message).chain([Expr::null()]);
    let all_passed = call(Func::IsNull, vec![call(Func::Coalesce, messages.collect())?])?;
    Ok(vec![call(Func::Not, vec![all_passed])?])
}

fn error_messages(call: &KernelCall) -> Result<ArrayRef> {
    let assertions = arrays::struct_columns(call.args[0].as_struct());
    let mut ids = Vec::new();
    let mut texts = Vec::new();
    let mut lengths = vec![0; call.rows];
    for (row, length) in lengths.iter_mut().enumerate() {
        for (id, messages) in assertions.iter().filter(|(_, messages)| messages.is_valid(row)) {
            ids.push(id.as_str());
            texts.push(messages.as_string_view().value(row));
            *length += 1;
        }
    }
    let ids = Arc::new(StringViewArray::from(ids));
    arrays::maps(OffsetBuffer::from_lengths(lengths), ids, Arc::new(StringViewArray::from(texts)), None)
}

pub(super) fn stop_function() -> Function {
    internal(Func::Stop, |call| match call.args[0].as_string_view().iter().flatten().next() {
        Some(message) => Err(Error::new(messages::one_line(message, MAX_STOP_MESSAGE))),
        None => Ok(Arc::new(arrow::compute::is_null(&call.args[0])?)),
    })
}

/// A condition that is true where `message` is null, and that stops the run with the first message that is not.
pub fn stop(message: Expr) -> Expr {
    Expr::new(ExprKind::Call(Func::Stop.function()), vec![message], Type::Boolean)
}
