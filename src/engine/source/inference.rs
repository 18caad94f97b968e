//! Finds the shape of sources and of parsed texts, and remembers it for as long as the files stay the same.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, MutexGuard, PoisonError};

use arrow::array::AsArray;
use futures::{StreamExt, TryStreamExt, stream};

use crate::connect::{Connection, Snapshot};
use crate::diagnostics::Result;
use crate::diagnostics::stats::StatsCollector;
use crate::engine::exec::Purpose;
use crate::engine::exec::stream::in_parallel;
use crate::engine::{Control, Engine, Phase, ScanMode};
use crate::formats::infer::ObservedSchema;
use crate::formats::{Chunks, ParseOptions, Source, parse};
use crate::nodes::SchemaProvider;
use crate::plan::{InferredSchema, Plan, RelationId};

/// An entry is dropped when this many checks in a row have had no use for it.
const CHECKS_TO_LIVE: u64 = 40;

#[derive(Default)]
pub struct Cache {
    checks: u64,
    sources: HashMap<Arc<Source>, (Arc<InferredSchema>, u64)>,
    texts: Remembered<ObservedSchema>,
    values: Remembered<Vec<String>>,
}

/// By the fingerprint of some rows: what was found, whether that is of all of them, and the check that last used it.
type Remembered<T> = HashMap<u64, ((T, bool), u64)>;

/// The surveyor of one check.
pub struct SchemaInference<'a> {
    engine: &'a Engine,
    mode: ScanMode,
    control: &'a Control,
    now: u64,
    pub are_exact: bool,
}

impl Engine {
    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.surveys.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn observe_into(&self, shape: &mut ObservedSchema, chunks: Chunks, control: &Control) -> Result<()> {
        let control = control.clone();
        let shapes = in_parallel(stream::iter(chunks).boxed(), self.options.threads, move |chunk| {
            control.check().and_then(|()| chunk.observe())
        });
        self.runtime.block_on(shapes.try_for_each(|later| {
            shape.merge_rows(later);
            std::future::ready(Ok(()))
        }))
    }

    /// After a surprise, adds to each sample all that the run had not yet verified. Gives whether there was one.
    pub fn finish_scanning(&self, control: &Control) -> Result<bool> {
        let surprised: Vec<_> =
            control.take_readings().iter().filter_map(|reading| reading.left_by_a_surprise()).collect();
        let has_any = !surprised.is_empty();
        for (mut survey, unverified) in surprised {
            self.observe_into(&mut survey.shape, unverified, control)?;
            let mut cache = self.cache();
            let now = cache.checks;
            cache.sources.insert(survey.of.clone(), (Arc::new(survey), now));
        }
        Ok(has_any)
    }
}

impl<'a> SchemaInference<'a> {
    pub fn new(engine: &'a Engine, mode: ScanMode, control: &'a Control) -> Self {
        let mut cache = engine.cache();
        cache.checks += 1;
        let now = cache.checks;
        cache.sources.retain(|_, (_, used)| *used + CHECKS_TO_LIVE > now);
        cache.texts.retain(|_, (_, used)| *used + CHECKS_TO_LIVE > now);
        cache.values.retain(|_, (_, used)| *used + CHECKS_TO_LIVE > now);
        Self { engine, mode, control, now, are_exact: true }
    }

    fn survey(&self, source: &Arc<Source>) -> Result<InferredSchema> {
        let (options, stats) = (&self.engine.options, StatsCollector::default());
        let byte_counter = self.control.begin(Phase::Scanning, source.bytes());
        let mut chunks = source.chunks(options.chunk_bytes, stats.clone(), byte_counter).peekable();
        let (mut shape, mut sample, mut size) = (ObservedSchema::default(), Vec::new(), 0);
        while let Some(chunk) = chunks.next_if(|_| size < options.sample_bytes || !shape.has_rows) {
            self.control.check()?;
            let chunk = chunk?;
            shape.merge_rows(chunk.observe()?);
            size += chunk.size;
            sample.push(chunk);
        }
        let sample_is_everything = chunks.peek().is_none();
        if self.mode == ScanMode::Full {
            self.engine.observe_into(&mut shape, Box::new(chunks), self.control)?;
        }
        let is_whole = sample_is_everything || self.mode == ScanMode::Full;
        Ok(InferredSchema {
            of: source.clone(),
            shape,
            is_whole,
            sample,
            sample_is_everything,
            stats: stats.snapshot(),
        })
    }

    /// What `find` tells of some rows, and whether that is of all of them.
    fn remembered<T: Clone>(
        &mut self,
        memory: fn(&mut Cache) -> &mut Remembered<T>,
        plan: &Plan,
        rows: RelationId,
        question: impl Hash,
        find: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, bool)> {
        let mut fingerprint = DefaultHasher::new();
        question.hash(&mut fingerprint);
        let upstream: Vec<RelationId> = plan.upstream(rows).into_iter().collect();
        for relation in upstream.iter().map(|id| &plan[*id]) {
            format!("{:?}", relation.operator).hash(&mut fingerprint);
            relation.inputs.iter().for_each(|input| upstream.binary_search(input).hash(&mut fingerprint));
        }
        let key = fingerprint.finish();
        let known = memory(&mut self.engine.cache()).get(&key).map(|(known, _)| known.clone());
        let found = match known.filter(|(_, is_whole)| *is_whole || self.mode == ScanMode::Sample) {
            Some(known) => known,
            None => (find(self)?, plan.is_small(rows) || self.mode == ScanMode::Full),
        };
        memory(&mut self.engine.cache()).insert(key, (found.clone(), self.now));
        self.are_exact &= found.1;
        Ok(found)
    }

    fn observe_texts(&self, plan: &Plan, texts: RelationId, parser: &ParseOptions) -> Result<ObservedSchema> {
        let (parser, name) = (parser.clone(), plan[texts].columns.names().collect::<String>());
        self.engine.runtime.block_on(async {
            let mut execution = self.engine.execute(plan, &[texts], self.mode, self.control, Purpose::Survey).await?;
            let shapes = execution
                .targets
                .remove(0)
                .compute(move |batch| parse::observe(&parser, batch.column(0)).map_err(|error| error.prefixed(&name)));
            let merged = shapes.try_fold(ObservedSchema::default(), |mut shape, later| {
                shape.merge(later);
                std::future::ready(Ok(shape))
            });
            merged.await
        })
    }
}

impl SchemaProvider for SchemaInference<'_> {
    fn take_used_samples(&mut self) -> bool {
        !std::mem::replace(&mut self.are_exact, true)
    }

    fn check_cancelled(&self) -> Result<()> {
        self.control.check()
    }

    fn copy(&mut self, connection: &Connection) -> Result<Arc<Snapshot>> {
        self.engine.copies.get(connection, self.control)
    }

    fn source(&mut self, source: &Arc<Source>, unrolled: &[String]) -> Result<Arc<InferredSchema>> {
        let is_known = self.engine.cache().sources.contains_key(source);
        let pieces = (!is_known).then(|| source.in_pieces(unrolled, self.engine.options.chunk_bytes)).flatten();
        let source = pieces.as_ref().unwrap_or(source);
        let known = self.engine.cache().sources.get(source).map(|(survey, _)| survey.clone());
        let survey = match known.filter(|survey| survey.is_whole || self.mode == ScanMode::Sample) {
            Some(survey) => survey,
            None => Arc::new(self.survey(source)?),
        };
        self.engine.cache().sources.insert(source.clone(), (survey.clone(), self.now));
        self.are_exact &= survey.is_whole;
        Ok(survey)
    }

    fn texts(&mut self, plan: &Plan, texts: RelationId, parser: &ParseOptions) -> Result<ObservedSchema> {
        Ok(self
            .remembered(|cache| &mut cache.texts, plan, texts, parser, |this| this.observe_texts(plan, texts, parser))?
            .0)
    }

    fn values(&mut self, plan: &Plan, texts: RelationId, most: usize) -> Result<(Vec<String>, bool)> {
        self.remembered(
            |cache| &mut cache.values,
            plan,
            texts,
            most,
            |this| {
                this.engine.runtime.block_on(async {
                    let mut execution =
                        this.engine.execute(plan, &[texts], this.mode, this.control, Purpose::Survey).await?;
                    let each = execution.targets.remove(0).compute(|batch| {
                        Ok(stream::iter(
                            batch
                                .column(0)
                                .as_string_view()
                                .iter()
                                .flatten()
                                .map(|text| Ok(text.to_owned()))
                                .collect::<Vec<_>>(),
                        ))
                    });
                    each.try_flatten().take(most).try_collect().await
                })
            },
        )
    }
}
