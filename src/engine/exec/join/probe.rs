//! Finds the partners of left rows among right rows that are all in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;

use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::expr::eval::CompiledExpr;
use crate::formats::io::chunk::Batches;
use crate::plan::{Join, MatchMode};
use crate::value::arrays;
use crate::value::index::{KeyIndex, Keys};

/// A row with very many partners gives them in several batches.
const BATCH_PAIRS: usize = 1 << 14;

/// A join that is ready to run. The batches of both sides end with their keys.
#[derive(Clone)]
pub struct Joiner {
    pub step: Join,
    /// With the columns that it reads.
    pub condition: Option<(CompiledExpr, Vec<String>)>,
    pub left_schema: SchemaRef,
    pub stats: StatsCollector,
}

pub struct BuildSide {
    joiner: Arc<Joiner>,
    right: RecordBatch,
    index: KeyIndex,
    was_matched: Vec<AtomicBool>,
}

/// A left row and a right one. Either may be missing.
type Pair = (Option<u32>, Option<u32>);

impl Joiner {
    pub fn keys<'a>(&self, rows: &'a RecordBatch) -> &'a [ArrayRef] {
        &rows.columns()[rows.num_columns() - self.step.keys.len()..]
    }

    /// The columns of the pairs that `is_wanted`, without the keys.
    fn side_by_side(
        &self,
        sides: [&RecordBatch; 2],
        pairs: &[Pair],
        is_wanted: impl Fn(&String) -> bool,
    ) -> Result<RecordBatch> {
        let places: [UInt32Array; 2] =
            [pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect()];
        let mut columns = Vec::new();
        for (side, places) in sides.into_iter().zip(&places) {
            for (name, column) in arrays::columns(side)
                .into_iter()
                .take(side.num_columns() - self.step.keys.len())
                .filter(|it| is_wanted(&it.0))
            {
                columns.push((name, arrays::take(&column, places)?));
            }
        }
        arrays::batch(columns, pairs.len())
    }
}

impl BuildSide {
    pub fn new(joiner: Arc<Joiner>, right: RecordBatch) -> Result<Self> {
        let index = KeyIndex::new(joiner.keys(&right), right.num_rows())?;
        Ok(Self { was_matched: (0..right.num_rows()).map(|_| AtomicBool::new(false)).collect(), joiner, right, index })
    }

    pub fn joined(self: &Arc<Self>, left: RecordBatch) -> Batches {
        match Keys::of(self.joiner.keys(&left)) {
            Ok(keys) => Box::new(ProbeStream { probe: self.clone(), left, keys, next: Some((0, None)), matches: 0 }),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    /// For when every left row has been joined: counts the right rows without a partner, and gives those that are kept.
    pub fn left_over(&self) -> Vec<Result<RecordBatch>> {
        let Joiner { step, stats, left_schema, .. } = &*self.joiner;
        let unmatched =
            self.was_matched.iter().zip(0..).filter(|(was_matched, _)| !was_matched.load(Ordering::Relaxed));
        let pairs: Vec<Pair> =
            unmatched.map(|(_, row)| (None, Some(row))).filter(|_| step.partners == MatchMode::All).collect();
        stats.count("on the right had no match", pairs.len());
        let nothing = RecordBatch::new_empty(left_schema.clone());
        pairs
            .chunks(BATCH_PAIRS)
            .filter(|_| step.join_type.keeps_unmatched_right())
            .map(|pairs| self.batch(&nothing, pairs))
            .collect()
    }

    fn batch(&self, left: &RecordBatch, pairs: &[Pair]) -> Result<RecordBatch> {
        let both = self.joiner.side_by_side([left, &self.right], pairs, |_| true)?;
        let matched = || {
            Arc::new(pairs.iter().map(|pair| Some(pair.1.is_some())).collect::<arrow::array::BooleanArray>())
                as ArrayRef
        };
        arrays::with_columns(&both, self.joiner.step.matched_column.clone().map(|name| (name, matched())))
    }
}

struct ProbeStream {
    probe: Arc<BuildSide>,
    left: RecordBatch,
    keys: Keys,
    /// The row to go on with and its last candidate; `None` after the last batch.
    next: Option<(usize, Option<u32>)>,
    /// How many partners that row has had so far.
    matches: usize,
}

impl ProbeStream {
    /// Pairs with equal keys. Each left row's are followed by a pair without a right row, which ends them.
    fn candidates(&mut self) -> Option<Vec<Pair>> {
        let Joiner { step, condition, .. } = &*self.probe.joiner;
        let enough = match step.partners {
            MatchMode::All => usize::MAX,
            MatchMode::First => 2,
            MatchMode::Any => 1,
        };
        let ((mut row, mut last), mut found, mut pairs) = (self.next?, self.matches, Vec::new());
        while row < self.left.num_rows() && pairs.len() < BATCH_PAIRS {
            last = if found < enough { self.probe.index.find(&self.keys, row, last) } else { None };
            pairs.push((Some(row as u32), last));
            (row, found) = if last.is_some() { (row, found + usize::from(condition.is_none())) } else { (row + 1, 0) };
        }
        self.next = (row < self.left.num_rows()).then_some((row, last));
        Some(pairs)
    }

    fn keep_matches(&mut self, mut pairs: Vec<Pair>) -> Result<RecordBatch> {
        let joiner = &*self.probe.joiner;
        if let Some((condition, reads)) = &joiner.condition {
            let tested: Vec<Pair> = pairs.iter().copied().filter(|pair| pair.1.is_some()).collect();
            let results =
                condition.evaluate(
                    &joiner.side_by_side([&self.left, &self.probe.right], &tested, |name| reads.contains(name))?,
                )?;
            let mut results = results.as_boolean().iter();
            pairs.retain(|pair| pair.1.is_none() || results.next() == Some(Some(true)));
        }
        let (mut unmatched, mut several) = (0, 0);
        pairs.retain(|pair| match pair.1 {
            Some(partner) => {
                self.probe.was_matched[partner as usize].store(true, Ordering::Relaxed);
                self.matches += 1;
                self.matches == 1 || joiner.step.partners == MatchMode::All
            }
            None => {
                let matches = std::mem::take(&mut self.matches);
                (unmatched, several) = (unmatched + usize::from(matches == 0), several + usize::from(matches > 1));
                matches == 0 && joiner.step.join_type.keeps_unmatched_left()
            }
        });
        joiner.stats.count("on the left had no match", unmatched);
        joiner
            .stats
            .count("on the left had several matches", if joiner.step.partners == MatchMode::Any { 0 } else { several });
        self.probe.batch(&self.left, &pairs)
    }
}

impl Iterator for ProbeStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.candidates().map(|pairs| self.keep_matches(pairs))
    }
}
