//! Shows a progress bar for long jobs, and cancels them on Ctrl-C.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::stderr;
use crate::engine::Control;

/// A job that ends sooner than this shows no bar.
const INITIAL_DELAY: Duration = Duration::from_millis(400);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
/// A shorter wait for a server is not worth a line in a log.
const MIN_LOGGED_WAIT: Duration = Duration::from_millis(500);

/// Does `work`, with a progress bar if standard error is a terminal. Ctrl-C cancels it, and a second Ctrl-C exits.
pub fn with_progress<T>(work: impl FnOnce(&Control) -> T) -> T {
    let control = Control::default();
    cancel_on_interrupt(control.clone());
    // Nothing is ever sent. Dropping the sender tells the bar's thread that the work has ended.
    let (sender, finished) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| show_bar(&control, finished));
        let result = work(&control);
        drop(sender);
        result
    })
}

fn cancel_on_interrupt(control: Control) {
    _ = ctrlc::set_handler(move || {
        if control.check().is_err() {
            stderr::line("Stopped at once. The next run restores any files that this one had replaced");
            std::process::exit(1);
        }
        control.cancel();
    });
}

fn show_bar(control: &Control, finished: Receiver<()>) {
    let bar = ProgressBar::no_length();
    let mut delay = INITIAL_DELAY;
    let mut logged_wait = None;
    while finished.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
        delay = REFRESH_INTERVAL;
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
        // A log has no bar, so without this line it would not show why a run takes an hour.
        let is_long_wait = progress.wait.is_some_and(|wait| wait.until > Instant::now() + MIN_LOGGED_WAIT);
        if bar.is_hidden() && is_long_wait && progress.wait != logged_wait {
            logged_wait = progress.wait;
            stderr::line(progress.label());
        }
    }
    bar.finish_and_clear();
}
