//! The Sort operator: computes the keys, and has DataFusion do a stable external sort.

use arrow::compute::SortOptions;
use arrow::datatypes::Schema;
use datafusion::prelude::SessionContext;

use super::operators::select;
use super::session;
use super::stream::BatchStream;
use crate::diagnostics::Result;
use crate::expr::eval::{EvalContext, ExprCompiler};
use crate::expr::{ExprKind, HiddenColumn};
use crate::plan::SortKey;
use crate::value::{arrays, float};

/// A top-k cannot spill, so it is used for no more rows than this.
const MAX_TOP_ROWS: usize = 10_000;

/// With a `limit`, the rows after that many may be left out.
pub fn sort(
    session: SessionContext,
    input: BatchStream,
    keys: &[SortKey],
    limit: Option<usize>,
    context: EvalContext,
) -> Result<BatchStream> {
    let schema = input.schema.clone();
    let compiler = ExprCompiler::new(schema.clone(), context);
    let mut order = Vec::new();
    let mut computed_keys = Vec::new();
    for key in keys {
        let options = SortOptions::new(key.descending, key.nulls_first);
        if let Some(index) = existing_column(key, &schema) {
            order.push((index, options));
        } else {
            order.push((schema.fields().len() + computed_keys.len(), options));
            computed_keys.push(compiler.compile(&key.value)?);
        }
    }
    let with_keys = input.map(move |batch| {
        let mut columns = Vec::new();
        for (index, key) in computed_keys.iter().enumerate() {
            let name = HiddenColumn::Scratch(&format!("sort {index}")).name();
            columns.push((name, float::canonical(&key.evaluate(&batch)?)?));
        }
        arrays::with_columns(&batch, columns)
    })?;
    let sorted = session::sort_first(session, with_keys, &order, limit.filter(|limit| *limit <= MAX_TOP_ROWS))?;
    select(sorted, schema.fields().iter().map(|field| field.name().as_str()))
}

/// The index of the column that a key is. Floats are sorted by a canonical copy instead, so that -0.0 ties with 0.0 and
/// still comes out as it went in.
fn existing_column(key: &SortKey, schema: &Schema) -> Option<usize> {
    match &key.value.kind {
        ExprKind::Column(name) if !key.value.ty.is_floating() => schema.index_of(name).ok(),
        _ => None,
    }
}
