//! The first page of a sort, from a top-k. It takes a fraction of the time that sorting all the rows does.

use super::pass::OpenView;
use super::view::ViewUpdate;
use crate::compile::CompiledFlow;
use crate::diagnostics::Result;
use crate::engine::{Control, Engine, ScanMode};
use crate::plan::Operator;
use crate::plan::optimize::{Demand, Root};

impl Engine {
    /// Gives a view of a large sort its exact first page. It does so only where that can be computed from cached rows,
    /// since the full sort that follows would read the files again.
    pub(super) fn show_top_rows(&self, compiled: &CompiledFlow, open: &OpenView, control: &Control) -> Result<()> {
        let plan = compiled.bound_plan();
        let view = open.view;
        if view.rows.start > 0 || !view.search.is_empty() || plan.is_small(open.relation) {
            return Ok(());
        }
        // One more row tells whether there are more.
        let root = Root { relation: open.relation, demand: Demand::FirstRows(view.rows.end.saturating_add(1)) };
        let query = self.cached_query(plan, vec![root], ScanMode::Full);
        let mut computed = query.subplan.computed();
        let ends_in_sort = computed.next_back().is_some_and(|(_, last)| matches!(last.operator, Operator::Sort(_)));
        let is_quick = computed.all(|(id, relation)| {
            plan.scan(id).is_none() && !relation.is_volatile() && !relation.operator.is_blocking()
        });
        // The full sort reports any error.
        if ends_in_sort
            && is_quick
            && let Ok((page, _)) = self.page(&query, "", view.rows.clone(), control, |_| Ok(()))
        {
            (open.publish)(ViewUpdate::Page(Ok(page.finish(false))));
        }
        control.check()
    }
}
