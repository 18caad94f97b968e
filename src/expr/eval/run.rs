//! Evaluates the nodes of a program on a frame of rows.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, or_kleene};

use super::frame::{DistinctRows, Frame, Source};
use super::program::{Dependency, HIGH_COST, Node, NodeIndex, Operation, Program};
use crate::diagnostics::Result;
use crate::diagnostics::stats::NullCause;
use crate::expr::functions::{Choice, Comparison, KernelCache, KernelCall, rows_with};
use crate::value::{Type, arrays};

/// Up to this cost, computing a node for all rows is cheaper than selecting those that need it.
const MAX_SPECULATIVE_COST: u32 = 8;

/// The nulls that functions have returned for arguments that were not null.
pub type NullCounts = RefCell<BTreeMap<NullCause, u64>>;

#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub program: &'a Program,
    pub nulls: &'a NullCounts,
}

impl Evaluation<'_> {
    /// A node's value for each row, or a scalar if the node is a constant and there are rows.
    pub fn evaluate(self, index: NodeIndex, frame: &Frame) -> Result<ArrayRef> {
        let node = &self.program.nodes[index];
        if node.dependency == Dependency::Constant {
            return self.constant(node, frame);
        }
        let is_path = self.program.is_path(index);
        if (is_path || node.readers > 1)
            && let Some(values) = frame.recall(index)?
        {
            return Ok(values);
        }
        let values = if is_path && let Source::Selection(parent, rows) = &frame.source {
            // Selecting comes last, so that the other fields of a struct are not copied.
            arrays::take(&self.evaluate(index, parent)?, rows)?
        } else if let Some(distinct) = self.distinct_rows(node, frame)? {
            arrays::take(&self.evaluate(index, &distinct.frame)?, &distinct.numbers)?
        } else {
            arrays::broadcast(&self.compute(node, frame)?, frame.rows)?
        };
        if node.readers > 1 {
            frame.remember(index, &values);
        }
        Ok(values)
    }

    /// A constant is folded when a row first needs it, so that an error in a branch that no row takes stops nothing.
    fn constant(self, node: &Node, frame: &Frame) -> Result<ArrayRef> {
        if frame.rows == 0 || matches!(node.operation, Operation::Literal(_)) {
            return self.compute(node, frame);
        }
        let folded = node.folded.get_or_init(|| {
            let nulls = NullCounts::default();
            let value = Evaluation { nulls: &nulls, ..self }.compute(node, &Frame::new(&[], 1, None))?;
            Ok((value, nulls.into_inner()))
        });
        let (value, nulls) = folded.as_ref().map_err(Clone::clone)?;
        for (cause, count) in nulls {
            self.count_nulls(*cause, count * frame.total_weight());
        }
        Ok(value.clone())
    }

    /// The distinct values to compute a node on, if it is costly, depends on one path, and that repeats its values.
    fn distinct_rows(self, node: &Node, frame: &Frame) -> Result<Option<Rc<DistinctRows>>> {
        let Dependency::Path(path) = node.dependency else { return Ok(None) };
        if node.cost < HIGH_COST || frame.is_deduplicated {
            return Ok(None);
        }
        if let Some(known) = frame.distinct.borrow().get(&path) {
            return Ok(known.clone());
        }
        let values = self.evaluate(path, frame)?;
        let mut distinct = None;
        if let Some(numbering) = self.program.nodes[path].deduplicator.number(&values) {
            distinct = Some(Rc::new(frame.deduplicate(path, &values, numbering, self.program.counts_nulls)?));
        }
        frame.distinct.borrow_mut().insert(path, distinct.clone());
        Ok(distinct)
    }

    fn compute(self, node: &Node, frame: &Frame) -> Result<ArrayRef> {
        let args = || node.args.iter().map(|arg| self.evaluate(*arg, frame)).collect::<Result<Vec<_>>>();
        match &node.operation {
            Operation::Literal(value) if frame.rows == 0 => Ok(value.slice(0, 0)),
            Operation::Literal(value) => Ok(value.clone()),
            Operation::Column(position) => match frame.source {
                Source::Columns(columns) => Ok(columns[*position].clone()),
                Source::Selection(..) => unreachable!("a path is read from the whole frame"),
            },
            Operation::Compute(compute) => {
                let mut args = args()?;
                for arg in &mut args {
                    *arg = arrays::broadcast(arg, frame.rows)?;
                }
                compute(&args, frame.rows)
            }
            Operation::Kernel { kernel, ty, null_cause, cache } => {
                let args = args()?;
                let call = KernelCall::new(&args, frame.rows, ty, cache);
                let results = kernel(&call)?;
                if let Some(cause) = null_cause {
                    self.count_new_nulls(*cause, &call, &arrays::broadcast(&results, frame.rows)?, frame);
                }
                Ok(results)
            }
            Operation::LambdaKernel { kernel, ty, arg_count, lambdas } => {
                let args = args()?;
                let (args, captured) = args.split_at(*arg_count);
                let bound: Vec<_> = lambdas.iter().map(|lambda| lambda.bind(captured, frame, self.nulls)).collect();
                kernel(&KernelCall::new(args, frame.rows, ty, &KernelCache::default()), &bound)
            }
            Operation::Case(ty) => self.case(&node.args, ty, frame),
            Operation::And | Operation::Or => {
                let decisive = matches!(node.operation, Operation::Or);
                let left = self.evaluate(node.args[0], frame)?;
                short_circuit(&left, decisive, frame, |mask| self.evaluate_where(node.args[1], frame, mask))
            }
            Operation::Between => {
                let value = self.evaluate(node.args[0], frame)?;
                let lower = self.evaluate(node.args[1], frame)?;
                let is_above = Comparison::GreaterOrEqual.apply(&value, &lower)?;
                short_circuit(&is_above, false, frame, |mask| {
                    let upper = Choice::spread(mask, self.evaluate_where(node.args[2], frame, mask)?)?;
                    Comparison::LesserOrEqual.apply(&value, &upper)
                })
            }
        }
    }

    /// Evaluates a node as if only the rows in `mask` existed, of which there must be some. The result is a scalar, or
    /// has a value for each of those rows, or for each row of the frame.
    fn evaluate_where(self, index: NodeIndex, frame: &Frame, mask: &BooleanBuffer) -> Result<ArrayRef> {
        if mask.count_set_bits() == frame.rows {
            return self.evaluate(index, frame);
        }
        let node = &self.program.nodes[index];
        let is_cheap = node.cost <= MAX_SPECULATIVE_COST || node.dependency == Dependency::Constant;
        // An error here may come from a row that is not in the mask, so it is left to the second attempt.
        if is_cheap
            && !node.counts_nulls
            && let Ok(values) = self.evaluate(index, frame)
        {
            return Ok(values);
        }
        self.evaluate(index, &frame.select(mask))
    }

    /// Each condition is evaluated for the rows that met no earlier one, and each value for the rows that take it.
    fn case(self, args: &[NodeIndex], ty: &Type, frame: &Frame) -> Result<ArrayRef> {
        if frame.rows == 0 || *ty == Type::Null {
            return Ok(new_null_array(&ty.to_arrow(), frame.rows));
        }
        let (branches, default) = args.as_chunks::<2>();
        let mut choice = Choice::default();
        let mut remaining = BooleanBuffer::new_set(frame.rows);
        for [condition, value] in branches {
            let condition = Choice::spread(&remaining, self.evaluate_where(*condition, frame, &remaining)?)?;
            let taken = &remaining & &rows_with(&condition, true, frame.rows);
            if taken.count_set_bits() == 0 {
                continue;
            }
            remaining = &remaining ^ &taken;
            choice.add(self.evaluate_where(*value, frame, &taken)?, taken);
            if remaining.count_set_bits() == 0 {
                return choice.finish();
            }
        }
        choice.add(self.evaluate_where(default[0], frame, &remaining)?, remaining);
        choice.finish()
    }

    fn count_new_nulls(self, cause: NullCause, call: &KernelCall, results: &ArrayRef, frame: &Frame) {
        let Some(nulls) = results.logical_nulls() else { return };
        let mut made = !nulls.inner();
        if let Some(inherited) = call.nulls() {
            made = &made & inherited.inner();
        }
        self.count_nulls(cause, made.set_indices().map(|row| frame.weight(row)).sum());
    }

    fn count_nulls(self, cause: NullCause, count: u64) {
        if count > 0 {
            *self.nulls.borrow_mut().entry(cause).or_default() += count;
        }
    }
}

/// Three-valued `or` if `decisive` is true, and otherwise `and`. `right` is asked only for the rows in which `left` does
/// not have the decisive value.
fn short_circuit(
    left: &ArrayRef,
    decisive: bool,
    frame: &Frame,
    right: impl FnOnce(&BooleanBuffer) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let left = arrays::broadcast(left, frame.rows)?;
    let undecided = !&rows_with(&left, decisive, frame.rows);
    if undecided.count_set_bits() == 0 {
        return Ok(left);
    }
    let right = arrays::broadcast(&Choice::spread(&undecided, right(&undecided)?)?, frame.rows)?;
    let combine = if decisive { or_kleene } else { and_kleene };
    Ok(Arc::new(combine(left.as_boolean(), right.as_boolean())?))
}
