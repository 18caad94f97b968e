//! Finds values that a flatten has repeated, since adding them up counts each several times.

use super::{Operator, Plan, RelationId};
use crate::expr::Expr;

type Path = Vec<String>;

/// The paths that are read to compute the part of `value` at `below`.
fn paths_read(value: &Expr, below: &[String]) -> Vec<Path> {
    match value.as_path() {
        Some(path) => vec![[&path, below].concat()],
        None => value.args.iter().flat_map(|arg| paths_read(arg, &[])).collect(),
    }
}

/// Rewrites paths in an operator's output as paths in its input. `value_of` gives the expression of a column that the
/// operator computes.
fn paths_in_input<'a>(paths: Vec<Path>, value_of: impl Fn(&str) -> Option<&'a Expr>) -> Vec<Path> {
    let mut in_input = Vec::new();
    for path in paths {
        match value_of(&path[0]) {
            Some(value) => in_input.extend(paths_read(value, &path[1..])),
            None => in_input.push(path),
        }
    }
    in_input
}

impl Plan {
    /// The node that repeats `value` in `rows` for each element of an array, and that array.
    pub fn repeater_of(&self, value: &Expr, rows: RelationId) -> Option<(&str, String)> {
        let mut paths = paths_read(value, &[]);
        let mut relation = &self[rows];
        loop {
            match &relation.operator {
                Operator::Project(columns) => {
                    paths = paths_in_input(paths, |name| Some(&columns.iter().find(|column| column.0 == name)?.1));
                }
                Operator::Parse(parse) => {
                    paths =
                        paths_in_input(paths, |name| Some(&parse.columns.iter().find(|column| column.0 == name)?.1));
                }
                Operator::Unnest(unnest) => {
                    let is_of_element = |path: &Path| {
                        unnest.paths.iter().any(|array| path.starts_with(array))
                            || unnest.position.as_ref() == Some(&path[0])
                    };
                    if !paths.is_empty() && !paths.iter().any(is_of_element) {
                        return Some((&relation.node, unnest.paths[0].join(".")));
                    }
                }
                Operator::Join(join) if paths.iter().any(|path| join.right_columns.contains_key(&path[0])) => {
                    return None;
                }
                Operator::Aggregate(_) | Operator::Window(_) => return None,
                _ => {}
            }
            relation = &self[*relation.inputs.first()?];
        }
    }
}
