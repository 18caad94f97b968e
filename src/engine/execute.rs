//! Lowers a plan to streams of rows.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::array::{AsArray, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};

use super::rows::Rows;
use super::{Control, Engine, Phase, Reach, grouping, unroll};
use crate::error::Result;
use crate::expr::Expr;
use crate::expr::lower::Lowering;
use crate::formats::chunk::{Batches, ORIGIN_COLUMN, Reading, Reject};
use crate::formats::{Chunks, Meter};
use crate::plan::{Need, Parse, Plan, Relation, RelationId, Scan, Step};
use crate::tally::Tally;
use crate::value::arrays;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To find the shape of parsed texts.
    Survey,
    Rows,
    /// Rows, each with the record that it came from.
    Origins,
}

pub struct Execution {
    /// In the order asked for.
    pub targets: Vec<Rows>,
    pub tallies: HashMap<String, Tally>,
    /// The rows so far, of each relation that plays a part.
    pub counts: HashMap<RelationId, Arc<AtomicU64>>,
}

impl Engine {
    /// Each relation is computed once, however many read it.
    pub(super) async fn execute(
        &self,
        plan: &Plan,
        targets: &[RelationId],
        reach: Reach,
        control: &Control,
        purpose: Purpose,
    ) -> Result<Execution> {
        let needs = plan.needs(targets);
        let needed = || {
            plan.relations
                .iter()
                .zip(&needs)
                .enumerate()
                .filter_map(|(id, (relation, need))| Some((id, relation, need.as_ref()?)))
        };
        let mut readers = vec![0; needs.len()];
        needed()
            .filter_map(|(_, relation, _)| relation.input)
            .chain(targets.iter().copied())
            .for_each(|id| readers[id] += 1);
        let bytes = |relation: &Relation| if let Step::Scan(scan) = &relation.step { scan.source.bytes() } else { 0 };
        let phase = if purpose == Purpose::Survey { Phase::Scanning } else { Phase::Running };
        let meter = control.begin(phase, needed().map(|(_, relation, _)| bytes(relation)).sum());

        let mut execution = Execution { targets: vec![], tallies: HashMap::new(), counts: HashMap::new() };
        let mut waiting: HashMap<RelationId, Vec<Rows>> = HashMap::new();
        let take = |waiting: &mut HashMap<_, Vec<Rows>>, id| {
            waiting.get_mut(&id).and_then(Vec::pop).expect("each reader was counted")
        };
        for (id, relation, need) in needed() {
            let tally = execution.tallies.entry(relation.node.clone()).or_default().clone();
            let node = relation.node.clone();
            let rows = match (&relation.step, relation.input.map(|input| take(&mut waiting, input))) {
                (Step::Scan(scan), _) => self.scan(scan, reading(scan, need, purpose, tally), reach, &meter, control),
                (_, None) => unreachable!("only a scan has no input"),
                (Step::Project(columns), Some(rows)) => {
                    project(rows, columns.iter().filter(|(name, _)| need.field(name).is_some()), tally)
                }
                (Step::Filter(condition), Some(rows)) => filter(rows, condition, tally),
                (Step::Unroll(step), Some(rows)) => rows.flat_map(unroll::step(step.clone(), tally)),
                (Step::Parse(step), Some(rows)) => parse(rows, step.clone(), tally),
                (Step::Number(name), Some(rows)) => rows.numbered(name.clone()),
                (Step::Aggregate(step), Some(rows)) => grouping::aggregate(self.session()?, rows, step, tally),
                (Step::Cluster(column), Some(rows)) => grouping::cluster(self.session()?, rows, column),
            };
            let rows = rows
                .map_err(|error| error.in_node(&node))?
                .accounted(node, execution.counts.entry(id).or_default().clone());
            waiting.insert(id, rows.shared(readers[id]));
        }
        execution.targets = targets.iter().map(|id| take(&mut waiting, *id)).collect();
        Ok(execution)
    }

    fn scan(&self, scan: &Scan, reading: Arc<Reading>, reach: Reach, meter: &Meter, control: &Control) -> Result<Rows> {
        let chunks: Chunks = if reach == Reach::Sample || scan.survey.sample_is_everything {
            meter.add(scan.source.bytes());
            Box::new(scan.survey.sample.clone().into_iter().map(Ok))
        } else {
            scan.source.chunks(self.options.chunk_bytes, reading.tally.clone(), meter.clone())
        };
        let schema = reading.empty_batch()?.schema();
        let batches = stream::iter(chunks).map_ok(move |chunk| -> Batches { chunk.batches(reading.clone()) });
        Ok(Rows::new(schema, batches.boxed(), self.options.threads, control))
    }
}

fn reading(scan: &Scan, need: &Need, purpose: Purpose, tally: Tally) -> Arc<Reading> {
    let mut layout = scan.layout.clone();
    layout.narrow(need);
    let (file_column, rejected_column) = (scan.file_column.clone(), scan.rejected_column.clone());
    Arc::new(Reading { layout, file_column, rejected_column, keeps_origins: purpose == Purpose::Origins, tally })
}

pub(super) fn project<'a>(rows: Rows, columns: impl Iterator<Item = &'a (String, Expr)>, tally: Tally) -> Result<Rows> {
    let lowering = Lowering::new(rows.schema.clone(), tally);
    let compiled: Vec<_> =
        columns.map(|(name, value)| Ok((name.clone(), lowering.compile(value)?))).collect::<Result<_>>()?;
    rows.map(move |batch| {
        let columns = compiled
            .iter()
            .map(|(name, value)| Ok((name.clone(), value.evaluate(&batch).map_err(|error| error.prefixed(name))?)));
        let origin = batch.column_by_name(ORIGIN_COLUMN).map(|origin| Ok((ORIGIN_COLUMN.to_owned(), origin.clone())));
        arrays::batch(columns.chain(origin).collect::<Result<_>>()?, batch.num_rows())
    })
}

fn filter(rows: Rows, condition: &Expr, tally: Tally) -> Result<Rows> {
    let condition = Lowering::new(rows.schema.clone(), tally).compile(condition)?;
    rows.map(move |batch| Ok(arrow::compute::filter_record_batch(&batch, condition.evaluate(&batch)?.as_boolean())?))
}

fn parse(rows: Rows, step: Parse, tally: Tally) -> Result<Rows> {
    let lowering = Lowering::new(rows.schema.clone(), tally.clone());
    let texts: Vec<_> = step.columns.iter().map(|(_, text, _)| lowering.compile(text)).collect::<Result<_>>()?;
    rows.map(move |batch: RecordBatch| {
        let mut columns: indexmap::IndexMap<_, _> = arrays::columns(&batch).into_iter().collect();
        let mut rejects = Vec::new();
        for ((name, _, layout), text) in step.columns.iter().zip(&texts) {
            let parsed = text.evaluate(&batch).and_then(|texts| step.parser.decode(&texts, layout, &tally));
            let (values, set_aside) = parsed.map_err(|error| error.prefixed(name))?;
            columns.insert(name.clone(), values);
            rejects.extend(
                set_aside.into_iter().map(|reject| Reject { reason: format!("{name}: {}", reject.reason), ..reject }),
            );
        }
        if let Some(name) = &step.rejected_column {
            // A row with two bad texts is one reject, for the first.
            rejects.sort_by_key(|reject| reject.row);
            rejects.dedup_by_key(|reject| reject.row);
            tally.update(|findings| findings.rejected += rejects.len() as u64);
            columns.insert(name.clone(), Reject::column(&rejects, None, batch.num_rows())?);
        }
        arrays::batch(columns.into_iter().collect(), batch.num_rows())
    })
}
