//! Writes a report, an export or an imported flow to the path that the user named.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::diagnostics::{Error, Result};
use crate::disk::commit::write_atomically;

/// Whether a path is a device or a pipe, which is appended to and never replaced. `/dev/stdout` is recognised by its
/// name, because it may be redirected to a log that is an ordinary file.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|device| path.starts_with(device))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    if !is_stream(path) {
        return write_atomically(path, text.as_bytes());
    }
    let written = File::options().append(true).open(path).and_then(|mut stream| stream.write_all(text.as_bytes()));
    written.map_err(|error| Error::file("write", path, error))
}
