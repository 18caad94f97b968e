//! Points a new source at the records inside a large JSON document, which would otherwise be one huge row.

use std::path::Path;

use crate::diagnostics::stats::StatsCollector;
use crate::flow::Node;
use crate::formats::{ReadOptions, Source};
use crate::nodes::common::paths;
use crate::nodes::kinds::source::SourceConfig;

/// Returns the value for the `records` setting of a source that has none, if its first local file is a large document.
/// This reads up to a few megabytes. A source that cannot be read gets no value, and reports its problem when it runs.
pub fn suggested_records(source: &Node, folder: &Path) -> Option<String> {
    if SourceConfig::RECORDS.get(source).is_some() {
        return None;
    }
    let selection = SourceConfig::of(source).selection(folder, paths::written(source));
    let (files, format) = selection.list(SourceConfig::FORMAT.get(source), &StatsCollector::default()).ok()?;
    let source = Source { files, format, options: ReadOptions::default(), limit: None };
    Some(source.suggested_records()?.to_string())
}
