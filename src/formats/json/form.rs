//! Tells from its start how a JSON file is laid out, for engines that have to be told.

use jiter::{Jiter, JiterResult, Peek};

use super::Dialect;
use super::split::{HEAD_BYTES, has_a_document_a_line, skip_value};
use crate::diagnostics::Result;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::Typing;
use crate::formats::io::input::Input;
use crate::formats::is_json_lines;

pub fn habits(input: &Input) -> Result<DetectedOptions> {
    let (head, _) = input.head(input.text(input.bytes()?, None), HEAD_BYTES)?;
    let (head, dialect) = (head.trim_ascii(), Dialect { allow_nan: true, ..Dialect::of(Typing::Json) });
    let is_named_lines = is_json_lines(&input.file.path);
    let json = match skip_value(head, dialect, 0) {
        _ if has_a_document_a_line(head, dialect, is_named_lines) => JsonForm::Lines,
        Ok(end) if end < head.len() && !input.options.lenient => JsonForm::Several,
        _ if is_named_lines && !head.contains(&b'\n') => JsonForm::Lines,
        _ if head.starts_with(b"[") => JsonForm::Array,
        _ => JsonForm::Document,
    };
    let path = &input.options.records;
    // Where the start does not tell, the records are in one array.
    let mut arrays_on_path: Vec<bool> = (1..=path.len()).map(|length| length == path.len()).collect();
    _ = follow(&mut Jiter::new(head), path, &mut arrays_on_path);
    Ok(DetectedOptions { json, arrays_on_path, ..DetectedOptions::default() })
}

/// Goes down the path through the first element of each array.
fn follow(json: &mut Jiter, path: &[String], is_array: &mut [bool]) -> JiterResult<()> {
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
