//! Finds values that a flatten has repeated, since adding them up counts each several times.

use super::{Operator, Plan, RelationId};
use crate::expr::Expr;

type Path = Vec<String>;

impl Expr {
    /// The paths that are read to compute `below` within this value.
    fn paths_read(&self, below: &[String]) -> Vec<Path> {
        match self.as_path() {
            Some(path) => vec![[&path, below].concat()],
            None => self.args.iter().flat_map(|arg| arg.paths_read(&[])).collect(),
        }
    }
}

impl Plan {
    /// The node that repeats `value` in `rows`, and the array that it does so for.
    pub fn repeater_of(&self, value: &Expr, rows: RelationId) -> Option<(&str, String)> {
        let mut paths = value.paths_read(&[]);
        let mut next = Some(rows);
        while let Some(relation) = next.map(|id| &self[id]) {
            next = relation.inputs.first().copied();
            let through = |paths: &[Path], value_of: &dyn Fn(&str) -> Option<Expr>| -> Vec<Path> {
                paths
                    .iter()
                    .flat_map(|path| {
                        value_of(&path[0]).map_or(vec![path.clone()], |value| value.paths_read(&path[1..]))
                    })
                    .collect()
            };
            match &relation.operator {
                Operator::Project(columns) => {
                    paths = through(&paths, &|name| Some(columns.iter().find(|it| it.0 == name)?.1.clone()))
                }
                Operator::Parse(parse) => {
                    paths = through(&paths, &|name| Some(parse.columns.iter().find(|it| it.0 == name)?.1.clone()))
                }
                Operator::Unnest(unroll) => {
                    let is_of_element = |path: &Path| {
                        unroll.paths.iter().any(|array| path.starts_with(array))
                            || unroll.position.as_ref() == Some(&path[0])
                    };
                    if !paths.is_empty() && !paths.iter().any(is_of_element) {
                        return Some((&relation.node, unroll.paths[0].join(".")));
                    }
                }
                Operator::Join(join) if paths.iter().any(|path| join.right_columns.contains_key(&path[0])) => {
                    return None;
                }
                Operator::Aggregate(_) | Operator::Window(_) => return None,
                _ => {}
            }
        }
        None
    }
}
