//! The probe phase of the hash join: finds the matches of left rows in a build side that is all in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::expr::eval::CompiledExpr;
use crate::formats::io::chunk::Batches;
use crate::plan::{Join, MatchMode};
use crate::value::arrays;
use crate::value::index::{KeyIndex, Keys};

/// The most rows in an output batch. A left row with more matches than this spans several batches.
const MAX_BATCH_ROWS: usize = 1 << 14;

/// A join that is ready to run. The last columns of each side's batches are its keys.
#[derive(Clone)]
pub(super) struct HashJoin {
    pub plan: Join,
    pub condition: Option<Condition>,
    pub left_schema: SchemaRef,
    pub stats: StatsCollector,
}

/// A further test that rows with equal keys must pass.
#[derive(Clone)]
pub(super) struct Condition {
    pub expr: CompiledExpr,
    /// The columns of either side that the expression reads.
    pub columns: Vec<String>,
}

/// The right rows and their hash table, shared by all the threads that probe it.
pub(super) struct BuildSide {
    join: Arc<HashJoin>,
    right: RecordBatch,
    index: KeyIndex,
    /// For each right row, whether some left row has matched it.
    matched: Vec<AtomicBool>,
}

/// The indices of a left row and a right row. An unmatched row has no index for the other side.
#[derive(Clone, Copy)]
struct RowPair {
    left: Option<u32>,
    right: Option<u32>,
}

impl HashJoin {
    pub fn keys<'a>(&self, batch: &'a RecordBatch) -> &'a [ArrayRef] {
        &batch.columns()[batch.num_columns() - self.plan.keys.len()..]
    }
}

impl BuildSide {
    pub fn new(join: Arc<HashJoin>, right: RecordBatch) -> Result<Self> {
        let index = KeyIndex::new(join.keys(&right), right.num_rows())?;
        let matched = (0..right.num_rows()).map(|_| AtomicBool::new(false)).collect();
        Ok(Self { join, right, index, matched })
    }

    /// Joins one batch of left rows. There is always at least one output batch.
    pub fn probe(self: &Arc<Self>, left: RecordBatch) -> Batches {
        match Keys::of(self.join.keys(&left)) {
            Ok(keys) => {
                let cursor = Some(ProbePosition { row: 0, last_candidate: None });
                Box::new(ProbeStream { build_side: self.clone(), left, keys, cursor, matches: 0 })
            }
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    /// Counts the unmatched right rows, and returns them if the join keeps them. Call it after the last probe.
    pub fn finish(&self) -> Vec<Result<RecordBatch>> {
        let HashJoin { plan, stats, left_schema, .. } = &*self.join;
        // The other modes stop at a left row's first matches, so they do not learn which right rows have one.
        if plan.match_mode != MatchMode::All {
            return Vec::new();
        }
        let mut unmatched = Vec::new();
        for (row, matched) in self.matched.iter().enumerate() {
            if !matched.load(Ordering::Relaxed) {
                unmatched.push(RowPair { left: None, right: Some(row as u32) });
            }
        }
        stats.count("on the right had no match", unmatched.len());
        if !plan.join_type.keeps_unmatched_right() {
            return Vec::new();
        }
        let no_left_rows = RecordBatch::new_empty(left_schema.clone());
        unmatched.chunks(MAX_BATCH_ROWS).map(|pairs| self.output_batch(&no_left_rows, pairs)).collect()
    }

    /// Makes a row of each pair, from those columns of both sides that are wanted and are not keys.
    fn gather(
        &self,
        left: &RecordBatch,
        pairs: &[RowPair],
        is_wanted: impl Fn(&String) -> bool,
    ) -> Result<RecordBatch> {
        let left_rows: UInt32Array = pairs.iter().map(|pair| pair.left).collect();
        let right_rows: UInt32Array = pairs.iter().map(|pair| pair.right).collect();
        let mut columns = Vec::new();
        for (side, rows) in [(left, left_rows), (&self.right, right_rows)] {
            let value_columns = side.num_columns() - self.join.plan.keys.len();
            for (name, column) in arrays::columns(side).into_iter().take(value_columns) {
                if is_wanted(&name) {
                    columns.push((name, arrays::take(&column, &rows)?));
                }
            }
        }
        arrays::batch(columns, pairs.len())
    }

    fn output_batch(&self, left: &RecordBatch, pairs: &[RowPair]) -> Result<RecordBatch> {
        let batch = self.gather(left, pairs, |_| true)?;
        let Some(name) = &self.join.plan.matched_column else { return Ok(batch) };
        let matched: BooleanArray = pairs.iter().map(|pair| Some(pair.right.is_some())).collect();
        arrays::with_columns(&batch, [(name.clone(), Arc::new(matched) as ArrayRef)])
    }
}

/// The output batches for one batch of left rows.
struct ProbeStream {
    build_side: Arc<BuildSide>,
    left: RecordBatch,
    keys: Keys,
    /// Where the next output batch starts, or `None` after the last one.
    cursor: Option<ProbePosition>,
    /// How many matches the cursor's row has had in earlier output batches.
    matches: usize,
}

#[derive(Clone, Copy)]
struct ProbePosition {
    /// The left row being probed.
    row: usize,
    /// The last right row that was found for it.
    last_candidate: Option<u32>,
}

impl ProbeStream {
    /// The next pairs with equal keys. A pair without a right row marks the end of each left row's candidates.
    fn next_candidates(&mut self) -> Option<Vec<RowPair>> {
        let HashJoin { plan, condition, .. } = &*self.build_side.join;
        let max_matches = match plan.match_mode {
            MatchMode::All => usize::MAX,
            // A second match is looked for so that the report can count the rows that have several.
            MatchMode::First => 2,
            MatchMode::Any => 1,
        };
        let ProbePosition { mut row, mut last_candidate } = self.cursor?;
        let mut certain_matches = self.matches;
        let mut pairs = Vec::new();
        while row < self.left.num_rows() && pairs.len() < MAX_BATCH_ROWS {
            last_candidate = if certain_matches < max_matches {
                self.build_side.index.find(&self.keys, row, last_candidate)
            } else {
                None
            };
            pairs.push(RowPair { left: Some(row as u32), right: last_candidate });
            if last_candidate.is_none() {
                row += 1;
                certain_matches = 0;
            } else if condition.is_none() {
                certain_matches += 1;
            }
        }
        self.cursor = (row < self.left.num_rows()).then_some(ProbePosition { row, last_candidate });
        Some(pairs)
    }

    /// Removes the candidates that fail the condition. The end markers stay.
    fn apply_condition(&self, pairs: &mut Vec<RowPair>) -> Result<()> {
        let Some(condition) = &self.build_side.join.condition else { return Ok(()) };
        let candidates: Vec<RowPair> = pairs.iter().copied().filter(|pair| pair.right.is_some()).collect();
        let batch = self.build_side.gather(&self.left, &candidates, |name| condition.columns.contains(name))?;
        let results = condition.expr.evaluate(&batch)?;
        let mut results = results.as_boolean().iter();
        pairs.retain(|pair| pair.right.is_none() || results.next() == Some(Some(true)));
        Ok(())
    }

    /// Turns candidates into output rows. The end marker of a row without matches becomes its row in an outer join.
    fn output_batch(&mut self, mut pairs: Vec<RowPair>) -> Result<RecordBatch> {
        self.apply_condition(&mut pairs)?;
        let HashJoin { plan, stats, .. } = &*self.build_side.join;
        let mut rows_unmatched = 0;
        let mut rows_with_several = 0;
        pairs.retain(|pair| {
            if let Some(right) = pair.right {
                self.build_side.matched[right as usize].store(true, Ordering::Relaxed);
                self.matches += 1;
                return self.matches == 1 || plan.match_mode == MatchMode::All;
            }
            let matches = std::mem::take(&mut self.matches);
            rows_unmatched += usize::from(matches == 0);
            rows_with_several += usize::from(matches > 1);
            matches == 0 && plan.join_type.keeps_unmatched_left()
        });
        stats.count("on the left had no match", rows_unmatched);
        if plan.match_mode != MatchMode::Any {
            stats.count("on the left had several matches", rows_with_several);
        }
        self.build_side.output_batch(&self.left, &pairs)
    }
}

impl Iterator for ProbeStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let pairs = self.next_candidates()?;
        Some(self.output_batch(pairs))
    }
}
