//! A source's data where it is held in the flow itself, as after pasting a table.

use std::sync::Arc;

use bytesize::ByteSize;
use serde_json::Value;

use crate::diagnostics::{Error, Fix, Result};
use crate::formats::io::files::InputFile;
use crate::nodes::kinds::source::SourceConfig;

/// What messages call the text.
pub const NAME: &str = "pasted text";

/// The text is copied for each undo step and autosave, and laid out whole in its editor.
const MAX_BYTES: usize = 250_000;

pub fn check_size(text: &str) -> Result<()> {
    if text.len() <= MAX_BYTES {
        return Ok(());
    }
    let [size, limit] = [text.len(), MAX_BYTES].map(|bytes| ByteSize(bytes as u64).display().si());
    let error = Error::invalid(format!("this text takes {size}, and a flow holds at most {limit} for a source"));
    Err(SourceConfig::CONTENT.error(error.with_hint("Save it as a file, and add that")))
}

/// The text as a file to read, or `None` if the source has none.
pub fn file(config: &SourceConfig) -> Result<Option<Arc<InputFile>>> {
    let Some(text) = &config.content else { return Ok(None) };
    if config.path.is_some() {
        return Err(Error::invalid("a source reads a file or pasted text, and this has both").with_fixes([
            Fix::new("Read the pasted text", SourceConfig::PATH.key, Value::Null),
            Fix::new("Read the file, and delete the text", SourceConfig::CONTENT.key, Value::Null),
        ]));
    }
    check_size(text)?;
    Ok(Some(Arc::new(InputFile::in_memory(NAME, text))))
}
