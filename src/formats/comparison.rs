//! Compares the tables of a source: which columns each has that the others lack, and which it lacks.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::survey::{Layout, TableSummary};
use super::{Source, renames};
use crate::diagnostics::Fix;

/// Renames are proposed for this many different sets of columns, since each is compared with all the others.
const MAX_LAYOUTS_WITH_FIXES: usize = 200;

/// How a table's columns differ from the usual ones.
#[derive(Default)]
pub struct Difference {
    pub new: Vec<String>,
    pub missing: Vec<String>,
    /// Reads new columns as missing ones, if they seem to be those under other names.
    pub fix: Option<Fix>,
}

pub struct ComparedTable {
    pub summary: Arc<TableSummary>,
    /// Tables with the same columns share it.
    pub difference: Arc<Difference>,
}

impl ComparedTable {
    pub fn stands_out(&self) -> bool {
        self.summary.problem.is_some() || !self.difference.new.is_empty() || !self.difference.missing.is_empty()
    }
}

/// Compares each table with the usual columns, which are the `required` ones and those that most tables have.
pub fn compare(source: &Source, tables: &[Arc<TableSummary>], required: &[String]) -> Vec<ComparedTable> {
    let layouts: Vec<&Layout> = tables.iter().map(|table| &table.columns).filter(|it| !it.is_empty()).collect();
    let usual = usual_columns(&layouts, required);
    let distinct: IndexMap<Vec<&String>, &Layout> = layouts.iter().map(|it| (it.keys().collect(), *it)).collect();
    let others: Vec<&Layout> = distinct.values().copied().collect();
    let mut differences = HashMap::new();
    for (index, (names, layout)) in distinct.iter().enumerate() {
        let missing: Vec<&str> = usual.keys().copied().filter(|name| !layout.contains_key(*name)).collect();
        let mut fix = None;
        if source.format.is_tabular() && index < MAX_LAYOUTS_WITH_FIXES {
            let proposals = renames::propose(layout, &missing, &others, required);
            fix = proposals.first().map(|renames| source.options.aliases.fix(renames));
        }
        let new = layout.keys().filter(|name| !usual.contains_key(name.as_str())).cloned().collect();
        let missing = missing.into_iter().map(str::to_owned).collect();
        differences.insert(names, Arc::new(Difference { new, missing, fix }));
    }
    let compared = |summary: &Arc<TableSummary>| {
        let names: Vec<&String> = summary.columns.keys().collect();
        ComparedTable { summary: summary.clone(), difference: differences.get(&names).cloned().unwrap_or_default() }
    };
    tables.iter().map(compared).collect()
}

/// The usual columns, each with the number of tables that have it. For a column that exactly half of them have, the
/// first table with all the required columns decides.
fn usual_columns<'a>(layouts: &[&'a Layout], required: &[String]) -> IndexMap<&'a str, usize> {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for name in layouts.iter().flat_map(|layout| layout.keys()) {
        *counts.entry(name).or_default() += 1;
    }
    let is_complete = |layout: &&&Layout| required.iter().all(|name| layout.contains_key(name));
    let model = layouts.iter().find(is_complete).or(layouts.first());
    counts.retain(|name, count| {
        let wins_tie = *count * 2 == layouts.len() && model.is_some_and(|model| model.contains_key(*name));
        *count * 2 > layouts.len() || wins_tie || required.iter().any(|column| column == name)
    });
    counts
}
