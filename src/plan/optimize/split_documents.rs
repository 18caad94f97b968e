//! Finds the scans that may read a large document in pieces, each with a stretch of one of its arrays.
//!
//! Unnesting that array gives the same rows from the pieces as from the whole, in bounded memory and on all threads.

use std::collections::BTreeMap;

use super::{Demand, Subplan};
use crate::plan::{Operator, RelationId};

/// For each such scan, the path that is unnested. It is empty where the rows are only counted, so that any array will do.
pub fn split_documents<'a>(subplan: &Subplan<'a>) -> BTreeMap<RelationId, &'a [String]> {
    let mut paths = BTreeMap::new();
    for (id, relation) in subplan.computed() {
        let is_only_counted = subplan.demands(id).all(|demand| demand == Demand::Count);
        if !matches!(relation.operator, Operator::Scan(_)) || !is_only_counted {
            continue;
        }
        let path = match subplan.consumers(id) {
            [] => &[][..],
            [only] => match &subplan.plan[*only].operator {
                // A position would start again in each piece.
                Operator::Unnest(unnest) if unnest.paths.len() == 1 && unnest.position.is_none() => &unnest.paths[0],
                _ => continue,
            },
            _ => continue,
        };
        paths.insert(id, path);
    }
    paths
}
