//! Gives a flow's parameters their values.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use serde_json::Value;

use super::Job;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::syntax::parser;
use crate::expr::{ParameterValue, Parameters, Scope, functions};
use crate::formats::infer::ReadSchema;
use crate::formats::parse::TextParser;
use crate::value::{Fields, Type};

/// Refuses an argument for which the flow has no parameter, or which does not fit its type.
pub fn check_arguments(job: &Job) -> Result<()> {
    for (name, argument) in &job.arguments {
        let unknown =
            || Error::unknown(ErrorKind::Invalid, "parameter", name, job.flow.parameters.keys().map(String::as_str));
        let parameter = job.flow.parameters.get(name).ok_or_else(unknown)?;
        if parameter.is_secret() {
            return Err(Error::invalid(format!(
                "{name} is a secret, and other users can see a command line. Set the environment variable {name}"
            )));
        } else if let Ok(ty) = parser::ty(&parameter.ty) {
            value(&Value::String(argument.clone()), &ty)
                .map_err(|error| error.prefixed(format!("parameter {name}")))?;
        }
    }
    Ok(())
}

/// A parameter that has a problem has no value.
pub fn resolve(job: &Job) -> (Parameters, Vec<Error>) {
    let (mut parameters, mut problems) = (Parameters::new(), Vec::new());
    for (name, parameter) in &job.flow.parameters {
        if parameter.is_secret() {
            let has_value = parameter.default.is_some() || parameter.expression.is_some();
            problems.extend(has_value.then(|| {
                Error::invalid(format!(
                    "the secret {name} has a default, which a flow must not hold. Set the environment variable {name}"
                ))
            }));
            parameters.insert(name.clone(), (Type::Null, None));
            continue;
        }
        let given = job.arguments.get(name).cloned().map(Value::String).or_else(|| parameter.default.clone());
        let resolved = parser::ty(&parameter.ty).and_then(|ty| {
            let computed = || parameter.expression.as_ref().map(|expression| computed(expression, &ty, &parameters));
            Ok((
                ty.clone(),
                given
                    .map(|given| value(&given, &ty))
                    .or_else(computed)
                    .transpose()?
                    .map(|value| ParameterValue::new(name, value)),
            ))
        });
        let resolved = resolved.map_err(|error| problems.push(error.prefixed(format!("parameter {name}"))));
        parameters.insert(name.clone(), resolved.unwrap_or((Type::Null, None)));
    }
    (parameters, problems)
}

/// Text given for an array or a struct is JSON.
fn value(given: &Value, ty: &Type) -> Result<ArrayRef> {
    let json = given.as_str().filter(|_| ty.is_nested()).map_or_else(|| given.to_string(), str::to_owned);
    let texts: ArrayRef = Arc::new(StringViewArray::from(vec![json]));
    TextParser::json()
        .strictly(&texts, &ReadSchema::declared(ty))
        .map_err(|_| Error::invalid(format!("{given} does not fit the type {ty}")))
}

/// It may read the parameters above it.
fn computed(expression: &str, ty: &Type, parameters: &Parameters) -> Result<ArrayRef> {
    let value = Scope::new(&Fields::default(), parameters).expression(expression)?;
    let (given, fitted) = (value.evaluated()?, functions::cast_or_null(value, ty, &[])?.evaluated()?);
    match fitted.logical_null_count() > given.logical_null_count() {
        true => Err(Error::invalid(format!("{expression} does not fit the type {ty}"))),
        false => Ok(fitted),
    }
}
