//! Detects from the start of a JSON file whether it holds lines, an array or one document.

use jiter::{Jiter, JiterResult, Peek};

use super::cursor::{is_cut_off, value_length};
use super::{Cursor, Dialect};
use crate::diagnostics::Result;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::io::input::Input;
use crate::formats::is_json_lines;

/// The form is detected from this much of the start.
pub(super) const HEAD_BYTES: usize = 1 << 20;

pub fn detect(input: &Input) -> Result<DetectedOptions> {
    let (head, _) = input.head(input.text(input.bytes()?, None), HEAD_BYTES)?;
    let head = head.trim_ascii();
    let path = &input.options.records;
    // Where the head does not reach the records, they are assumed to be in one array at the end of the path.
    let mut arrays_on_path: Vec<bool> = (1..=path.len()).map(|length| length == path.len()).collect();
    _ = find_arrays(&mut Jiter::new(head), path, &mut arrays_on_path);
    Ok(DetectedOptions { json: form_of(head, input), arrays_on_path, ..DetectedOptions::default() })
}

fn form_of(head: &[u8], input: &Input) -> JsonForm {
    let dialect = Dialect::json(true);
    let has_lines_extension = is_json_lines(&input.file.path);
    if has_one_document_per_line(head, dialect, has_lines_extension) {
        JsonForm::Lines
    } else if !input.options.lenient && value_length(head, dialect, 0).is_ok_and(|end| end < head.len()) {
        JsonForm::Several
    } else if has_lines_extension && !head.contains(&b'\n') {
        JsonForm::Lines
    } else if head.starts_with(b"[") {
        JsonForm::Array
    } else {
        JsonForm::Document
    }
}

/// Follows the path through the first element of each array, and notes which of its steps are arrays.
fn find_arrays(json: &mut Jiter, path: &[String], is_array: &mut [bool]) -> JiterResult<()> {
    for (name, is_array) in path.iter().zip(is_array) {
        if json.peek()? == Peek::Array {
            json.known_array()?;
        }
        let mut is_found = json.next_object()?.map(|key| key == name);
        while is_found == Some(false) {
            json.next_skip()?;
            is_found = json.next_key()?.map(|key| key == name);
        }
        match json.peek()? {
            peek @ (Peek::Array | Peek::Object) if is_found.is_some() => *is_array = peek == Peek::Array,
            _ => break,
        }
    }
    Ok(())
}

/// Returns whether a file that starts with `head` is JSON Lines.
pub(super) fn has_one_document_per_line(head: &[u8], dialect: Dialect, has_lines_extension: bool) -> bool {
    let is_one_document = |line: &[u8]| count_documents(line, dialect) == Some(1);
    let mut lines = head.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let Some(first) = lines.next() else { return false };
    let Some(second) = lines.next() else {
        // The first line may just be longer than the head.
        return has_lines_extension && head.len() == HEAD_BYTES && first.starts_with(b"{");
    };
    if is_one_document(first) {
        return true;
    }
    // The extension promises lines, and only the first of them may be damaged.
    has_lines_extension
        && value_length(head.trim_ascii_start(), dialect, 0).is_err()
        && first != b"["
        && second.starts_with(b"{")
        && is_one_document(second)
}

/// Returns how many documents a line holds, or `None` if it is not valid JSON.
pub(super) fn count_documents(line: &[u8], dialect: Dialect) -> Option<usize> {
    Some(Cursor::new(&String::from_utf8_lossy(line), dialect).documents().ok()?.len())
}

/// Returns whether a text, which may be cut short, starts as JSON does.
pub fn starts_with_a_document(text: &str) -> bool {
    // A syntax error after this many bytes is damaged JSON, and not another format.
    const MIN_VALID_BYTES: usize = 16;
    match value_length(text.as_bytes(), Dialect::json(true), 0) {
        Ok(end) => !text[end..].trim_start().starts_with(|next| next != '{' && next != '['),
        Err(error) => text.starts_with('{') || is_cut_off(&error) || error.index > MIN_VALID_BYTES,
    }
}
