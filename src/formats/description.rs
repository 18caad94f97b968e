//! A source as plain data, for the plan.

use super::io::files::FileIdentity;
use super::{Format, ReadOptions, Source};

/// All that decides a source's records. Unlike a [`Source`], it cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceDescription {
    pub files: Vec<FileIdentity>,
    pub format: Format,
    pub options: ReadOptions,
    pub limit: Option<usize>,
}

impl Source {
    pub fn description(&self) -> SourceDescription {
        let Self { files, format, options, limit } = self;
        let files = files.iter().map(|file| file.identity()).collect();
        SourceDescription { files, format: *format, options: options.clone(), limit: *limit }
    }
}
