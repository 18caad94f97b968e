//! Gives a flow's parameters their values.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use serde_json::Value;

use super::Job;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::syntax::parser;
use crate::expr::{ParameterValue, Parameters, Scope, StartTime, functions};
use crate::formats::infer::ReadSchema;
use crate::formats::parse;
use crate::value::{Fields, Type};

/// Refuses an argument for which the flow has no parameter, or which does not fit its type.
pub fn check_arguments(job: &Job) -> Result<()> {
    for (name, argument) in &job.arguments {
        let unknown =
            || Error::unknown(ErrorKind::Invalid, "parameter", name, job.flow.parameters.keys().map(String::as_str));
        let parameter = job.flow.parameters.get(name).ok_or_else(unknown)?;
        if parameter.is_secret() {
            let error = Error::invalid(format!("{name} is a secret, and other users can see a command line"));
            return Err(error.with_hint(format!("Set the environment variable {name}")));
        }
        if let Ok(ty) = parser::ty(&parameter.ty) {
            value(&Value::String(argument.clone()), &ty)
                .map_err(|error| error.prefixed(format!("parameter {name}")))?;
        }
    }
    Ok(())
}

/// Gives each parameter its type and value, in order, so that an expression can use the earlier ones. A parameter with
/// a problem has no value. `started` is the value of the current-time functions.
pub fn resolve(job: &Job, started: i64) -> (Parameters, Vec<Error>) {
    let mut parameters = Parameters::new();
    let mut problems = Vec::new();
    for (name, parameter) in &job.flow.parameters {
        let mut resolved = (Type::Null, None);
        if !parameter.is_secret() {
            match resolve_one(job, name, &parameters, started) {
                Ok((ty, value)) => resolved = (ty, value.map(|value| ParameterValue::new(name, value))),
                Err(error) => problems.push(error.prefixed(format!("parameter {name}"))),
            }
        } else if parameter.default.is_some() || parameter.expression.is_some() {
            let error = Error::invalid(format!("the secret {name} has a default, which a flow must not hold"));
            problems.push(error.with_hint(format!("Set the environment variable {name}")));
        }
        parameters.insert(name.clone(), resolved);
    }
    (parameters, problems)
}

/// The value is the argument, or else the default, or else the result of the parameter's expression.
fn resolve_one(job: &Job, name: &str, earlier: &Parameters, started: i64) -> Result<(Type, Option<ArrayRef>)> {
    let parameter = &job.flow.parameters[name];
    let ty = parser::ty(&parameter.ty)?;
    let value = if let Some(argument) = job.arguments.get(name) {
        Some(value(&Value::String(argument.clone()), &ty)?)
    } else if let Some(default) = &parameter.default {
        Some(value(default, &ty)?)
    } else if let Some(expression) = &parameter.expression {
        Some(computed(expression, &ty, earlier, started)?)
    } else {
        None
    };
    Ok((ty, value))
}

fn value(given: &Value, ty: &Type) -> Result<ArrayRef> {
    let json = match given {
        Value::String(text) if ty.is_nested() => text.clone(),
        other => other.to_string(),
    };
    let texts: ArrayRef = Arc::new(StringViewArray::from(vec![json]));
    parse::json_as(&texts, &ReadSchema::declared(ty))
        .map_err(|_| Error::invalid(format!("{given} does not fit the type {ty}")))
}

/// The result of a parameter's expression, which may read the parameters above it.
fn computed(expression: &str, ty: &Type, parameters: &Parameters, started: i64) -> Result<ArrayRef> {
    let columns = Fields::default();
    let start_time = StartTime(started);
    let mut scope = Scope::new(&columns, parameters);
    scope.lineage = &start_time;
    let value = scope.expression(expression)?;
    let given = value.evaluate()?;
    let cast = functions::cast_or_null(value, ty, &[])?.evaluate()?;
    if cast.logical_null_count() > given.logical_null_count() {
        return Err(Error::invalid(format!("{expression} does not fit the type {ty}")));
    }
    Ok(cast)
}
