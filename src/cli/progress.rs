//! A progress bar for long jobs, and Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::stderr::say;
use crate::engine::Control;

/// A job that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
/// A shorter wait gets no line of its own.
const LOGGED_WAIT: Duration = Duration::from_millis(500);

/// Does `work` under a bar, where standard error is a terminal. Ctrl-C cancels it, and a second one ends the program.
pub fn watched<T>(work: impl FnOnce(&Control) -> T) -> T {
    let control = Control::default();
    let to_cancel = control.clone();
    _ = ctrlc::set_handler(move || {
        if to_cancel.check().is_err() {
            say(format_args!("Stopped at once. The next run puts back any files that this one had replaced"));
            std::process::exit(1);
        }
        to_cancel.cancel();
    });
    let (is_working, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let control = &control;
        scope.spawn(move || {
            let bar = ProgressBar::no_length();
            let mut wait = PATIENCE;
            let mut logged = None;
            while has_ended.recv_timeout(std::mem::replace(&mut wait, TICK)) == Err(RecvTimeoutError::Timeout) {
                let progress = control.progress();
                let template = if progress.total_bytes == 0 {
                    "{msg} {spinner} {bytes}"
                } else {
                    "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left"
                };
                bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
                bar.set_length(progress.total_bytes);
                bar.set_position(progress.read_bytes);
                bar.set_message(progress.label());
                // A log has no bar, and would not show why a run takes an hour.
                let is_long = progress.wait.is_some_and(|wait| wait.until > Instant::now() + LOGGED_WAIT);
                if bar.is_hidden() && is_long && progress.wait != logged {
                    logged = progress.wait;
                    say(format_args!("{}", progress.label()));
                }
            }
            bar.finish_and_clear();
        });
        let outcome = work(control);
        drop(is_working);
        outcome
    })
}
