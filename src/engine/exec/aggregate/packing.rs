//! Packs the measures that take their values from the same row into one struct, so that the row is chosen once.
//! Removing duplicates takes the first value of every column.

use arrow::array::{AsArray, RecordBatch};

use crate::diagnostics::Result;
use crate::expr::{AggregateFunction, Expr};
use crate::plan::{Aggregate, AggregateExpr};
use crate::value::arrays;

const PACKED: [AggregateFunction; 2] =
    [AggregateFunction::First { skip_nulls: false }, AggregateFunction::Last { skip_nulls: false }];

pub struct PackedPlan {
    pub plan: Aggregate,
    /// For each original measure: its name, the packed plan's column that has it, and its field there if that is a pack.
    outputs: Vec<(String, usize, Option<usize>)>,
}

impl PackedPlan {
    pub fn new(original: &Aggregate) -> Self {
        let mut measures = Vec::new();
        let mut packs = Vec::new();
        for function in PACKED {
            let members = original.measures.iter().filter(|measure| measure.function == function);
            let fields: Vec<_> = members.filter_map(|it| Some((it.name.clone(), it.arg.clone()?))).collect();
            if fields.len() > 1 {
                let name = fields[0].0.clone();
                let arg = Expr::structure(fields);
                measures.push(AggregateExpr { name, function, ty: arg.ty.clone(), arg: Some(arg) });
                packs.push((function, 0..));
            }
        }
        let key_count = original.keys.len();
        let mut outputs = Vec::new();
        for measure in &original.measures {
            if let Some(pack) = packs.iter().position(|(function, _)| *function == measure.function) {
                outputs.push((measure.name.clone(), key_count + pack, packs[pack].1.next()));
            } else {
                outputs.push((measure.name.clone(), key_count + measures.len(), None));
                measures.push(measure.clone());
            }
        }
        Self { plan: Aggregate { keys: original.keys.clone(), measures }, outputs }
    }

    /// Turns the packed plan's result into the original's.
    pub fn unpack(&self, groups: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = arrays::columns(groups);
        columns.truncate(self.plan.keys.len());
        for (name, index, field) in &self.outputs {
            let column = groups.column(*index);
            let values = match field {
                Some(field) => arrays::with_nulls(column.as_struct().column(*field), column.nulls())?,
                None => column.clone(),
            };
            columns.push((name.clone(), values));
        }
        arrays::batch(columns, groups.num_rows())
    }
}
