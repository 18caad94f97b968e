//! Writes a sink's rows aside.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use arrow::array::RecordBatch;
use futures::TryStreamExt;

use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result, messages};
use crate::disk::commit::Staging;
use crate::disk::paths::name_of;
use crate::engine::exec::stream::BatchStream;
use crate::formats::write::{EncodedBatch, Output, Writer};
use crate::plan;
use crate::value::print::Printer;

const LONGEST_NAME_PART: usize = 150;

pub fn writer_for(files: &plan::Files) -> Result<Writer> {
    Writer::new(&files.path, files.options.clone(), files.columns.clone())
}

/// With `is_apart`, the files are for another machine.
pub async fn write(rows: BatchStream, write: &plan::Files, is_apart: bool, stats: StatsCollector) -> Result<Staging> {
    let failed = |error: io::Error| Error::file("write", &write.path, error);
    let staging = if is_apart { Staging::temporary() } else { Staging::beside(&write.path) };
    let writer = writer_for(write)?;
    let mut files =
        Files { write, writer: writer.clone(), staging: staging.map_err(failed)?, open: None, names: HashSet::new() };
    if write.file_per.is_none() {
        files.switch_to(None).map_err(failed)?;
    }
    let column = write.file_per.clone();
    let mut pieces = rows.compute(move |batch| {
        runs(batch, column.as_deref())
            .into_iter()
            .map(|(value, rows)| Ok((value, writer.encode(rows, &stats)?)))
            .collect::<Result<Vec<_>>>()
    });
    while let Some(some) = pieces.try_next().await? {
        some.into_iter().try_for_each(|(value, piece)| files.write(value, piece)).map_err(failed)?;
    }
    files.close().map_err(failed)?;
    Ok(files.staging)
}

/// The stretches of rows that have one value in `column`.
fn runs(batch: RecordBatch, column: Option<&str>) -> Vec<(Option<String>, RecordBatch)> {
    let Some(column) = column.and_then(|name| batch.column_by_name(name)) else { return vec![(None, batch)] };
    let printer = Printer::new(column);
    let values: Vec<Option<String>> = (0..batch.num_rows()).map(|row| printer.to_text(row)).collect();
    let mut start = 0;
    let run = |same: &[Option<String>]| {
        start += same.len();
        (same[0].clone(), batch.slice(start - same.len(), same.len()))
    };
    values.chunk_by(|a, b| a == b).map(run).collect()
}

/// A sink's files, of which one is open at a time.
struct Files<'a> {
    write: &'a plan::Files,
    writer: Writer,
    staging: Staging,
    open: Option<(Option<String>, Box<dyn Output>)>,
    /// In small letters, since some file systems take `Oslo` and `OSLO` for one name.
    names: HashSet<String>,
}

impl Files<'_> {
    fn write(&mut self, value: Option<String>, piece: EncodedBatch) -> io::Result<()> {
        match &mut self.open {
            Some((current, output)) if *current == value => output.write(piece),
            _ => self.switch_to(value)?.write(piece),
        }
    }

    fn switch_to(&mut self, value: Option<String>) -> io::Result<&mut Box<dyn Output>> {
        self.close()?;
        let target = self.target(value.as_deref());
        let file = self.staging.create(&target).map_err(|error| match value {
            Some(_) => io::Error::other(format!("{}: {error}", name_of(&target))),
            None => error,
        })?;
        let output = self.writer.start(file, self.staging.folder())?;
        Ok(&mut self.open.insert((value, output)).1)
    }

    fn close(&mut self) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |(_, output)| output.finish())
    }

    fn target(&mut self, value: Option<&str>) -> PathBuf {
        let part = messages::unused_name(&name_part(value), |name| self.names.contains(&name.to_lowercase()));
        self.names.insert(part.to_lowercase());
        self.write.path.with_file_name(name_of(&self.write.path).replace('*', &part))
    }
}

/// A value as part of a file's name, with every sign that a file system could act on spelled as `%2F`.
fn name_part(value: Option<&str>) -> String {
    let Some(value) = value.filter(|value| !value.is_empty()) else {
        return if value.is_some() { "(empty)" } else { "(null)" }.into();
    };
    let stem = value.split('.').next().unwrap_or_default().to_uppercase();
    let is_device = ["CON", "PRN", "AUX", "NUL"].contains(&stem.as_str())
        || stem.len() == 4
            && (stem.starts_with("COM") || stem.starts_with("LPT"))
            && stem.ends_with(|c: char| c.is_ascii_digit());
    let mut part = String::new();
    for (place, character) in value.char_indices() {
        if part.len() > LONGEST_NAME_PART {
            break;
        }
        let is_inside = place > 0 && place + 1 < value.len();
        let is_safe = character.is_alphanumeric()
            || matches!(character, '-' | '_')
            || is_inside && matches!(character, ' ' | '.');
        if is_safe && !(is_device && place == 0) {
            part.push(character);
        } else {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| part.push_str(&format!("%{byte:02X}")));
        }
    }
    part
}
