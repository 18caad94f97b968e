//! Advice for a `records` path that is written as in JSONPath, jq or XPath.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::diagnostics::{Error, Fix};
use crate::nodes::kinds::source::SourceConfig;
use crate::value::quote_path;

/// One step of such a path: a name in brackets, every element of an array, or a bare name.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:\.?\[(?:'([^']*)'|"([^"]*)")\]|\.?\[[*:]?\]|[./]?([^./\[\]{}*]+))"#).expect("it is valid")
});

/// The names in a path of another tool. It is `None` for an ordinary path, and for one that filters or searches.
fn foreign_names(written: &str) -> Option<Vec<String>> {
    let written = written.trim();
    let after_root = written.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    if after_root.is_none() && !written.starts_with('.') && !written.contains(['[', '/']) {
        return None;
    }
    let mut rest = after_root.unwrap_or(written);
    let mut names = Vec::new();
    while !rest.is_empty() {
        let step = STEP.captures(rest)?;
        names.extend(step.iter().skip(1).flatten().map(|name| name.as_str().to_owned()));
        rest = &rest[step[0].len()..];
    }
    Some(names)
}

/// Replaces the error of a path that leads nowhere, if that is because of how it is written.
pub fn explain(error: Error, config: &SourceConfig) -> Error {
    let Some(written) = config.records.as_deref().filter(|_| error.is_about(SourceConfig::RECORDS.key)) else {
        return error;
    };
    let Some(names) = foreign_names(written) else { return error };
    let fix = if names.is_empty() {
        Fix::new("Read the whole file", SourceConfig::RECORDS.key, Value::Null)
    } else {
        let path = quote_path(&names);
        SourceConfig::RECORDS.fix(format!("Change it to {path}"), path)
    };
    Error::invalid(format!("{written} is not a path here"))
        .with_hint("Write only the names, with dots between them. A list is read whole")
        .with_fixes([fix])
}
