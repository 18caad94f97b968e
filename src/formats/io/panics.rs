//! Turns a library's panic into an error.
//!
//! The Parquet and Excel readers index by what a file says, so one damaged byte can make them panic. The workbook writer
//! panics where it cannot write.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use super::files::InputFile;
use crate::diagnostics::{Result, messages};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and returns a panic's message as the error without printing it.
pub fn quietly<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // The workbook writer works on threads of its own, and propagates their panics to the caller.
            let is_propagated = info.location().is_some_and(|location| location.file().contains("rust_xlsxwriter"));
            if !IS_GUARDED.get() && !is_propagated {
                print(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        messages::one_line(text.unwrap_or("no reason given"), 120)
    })
}

/// Runs a reader, and reports a panic as a damaged file.
pub fn catch<T>(file: &InputFile, read: impl FnOnce() -> Result<T>) -> Result<T> {
    quietly(read).map_err(|reason| file.invalid(format!("it seems to be damaged (the reader gave up: {reason})")))?
}

/// As [`catch`], for each item of an iterator. It ends after the first error.
pub fn catch_each<T>(file: Arc<InputFile>, items: impl Iterator<Item = Result<T>>) -> impl Iterator<Item = Result<T>> {
    let mut items = Some(items);
    std::iter::from_fn(move || {
        let rest = items.as_mut()?;
        let item = catch(&file, || rest.next().transpose()).transpose();
        if matches!(item, Some(Err(_))) {
            items = None;
        }
        item
    })
}
