//! Drives the designer in a real window, and tells when a text has reached the screen.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use egui::{Event, Key, Modifiers, PointerButton, Pos2, Rect, Shape};
use flowmill::app::{App, Setup};
use flowmill::engine::{Engine, Options};

const TIMEOUT: Duration = Duration::from_secs(120);

/// What the script's thread and the window's thread share.
#[derive(Default)]
struct Shared {
    events: Vec<Event>,
    dropped_file: Option<PathBuf>,
    wanted: Option<Wanted>,
    /// Where the last frame drew the wanted text.
    found: Option<Vec<Pos2>>,
    is_working: bool,
    longest_frame: Duration,
}

/// A text to look for, and who waits for it.
struct Wanted {
    text: String,
    /// How often it has to be on the screen.
    counts: Range<usize>,
    waiting: Sender<(Instant, Vec<Pos2>)>,
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// A click on a text, or on the control with this accessible name.
    Click(&'a str),
    Type(&'a str),
    Press(Key),
}

#[derive(Clone)]
pub struct Driver {
    context: egui::Context,
    shared: Arc<Mutex<Shared>>,
}

/// Opens the designer and runs `script` beside it. The process ends with the script.
pub fn run(folder: &Path, file: Option<PathBuf>, script: impl FnOnce(&Driver) + Send + 'static) {
    let store = tempfile::tempdir_in(folder).unwrap().keep();
    let engine = Engine::new(Options::interactive()).unwrap();
    let setup = Setup { engine, home: folder.into(), store, has_system_dialogs: false, file, example: None };
    let viewport = egui::ViewportBuilder::default().with_inner_size([1360.0, 860.0]);
    let create = |creation: &eframe::CreationContext| {
        let driver = Driver { context: creation.egui_ctx.clone(), shared: Arc::default() };
        // On a busy machine a press would otherwise last too long to be a click.
        creation.egui_ctx.options_mut(|options| options.input_options.max_click_duration = f64::INFINITY);
        creation.egui_ctx.add_plugin(driver.clone());
        let window = Window {
            app: App::new(&creation.egui_ctx, setup),
            frame_start: Instant::now(),
            shared: driver.shared.clone(),
        };
        std::thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| script(&driver)));
            std::process::exit(outcome.is_err().into());
        });
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    eframe::run_native("Flowmill", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create)).unwrap();
}

struct Window {
    app: App,
    frame_start: Instant,
    shared: Arc<Mutex<Shared>>,
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        let start = Instant::now();
        self.app.ui(ui, frame);
        let mut shared = self.shared.lock().unwrap();
        // A frame that shows an edit with its rows is laid out twice.
        if ui.ctx().current_pass_index() == 0 {
            self.frame_start = start;
        }
        shared.longest_frame = shared.longest_frame.max(self.frame_start.elapsed());
        shared.is_working = self.app.is_working();
    }
}

#[derive(Debug)]
struct DroppedFile(PathBuf);

impl egui::DroppedFile for DroppedFile {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

impl egui::Plugin for Driver {
    fn debug_name(&self) -> &'static str {
        "benchmark"
    }

    /// A frame begins, so the one before it has been presented.
    fn input_hook(&mut self, _: &egui::Context, input: &mut egui::RawInput) {
        let mut shared = self.shared.lock().unwrap();
        if let Some(places) = shared.found.take()
            && let Some(wanted) = shared.wanted.take()
        {
            wanted.waiting.send((Instant::now(), places)).unwrap();
        }
        input.focused = true;
        input.events.append(&mut shared.events);
        if let Some(path) = shared.dropped_file.take() {
            input.dropped_files.push(Arc::new(DroppedFile(path)));
        }
    }

    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        let mut shared = self.shared.lock().unwrap();
        let Some(wanted) = &shared.wanted else { return };
        let mut places = Vec::new();
        for clipped in &output.shapes {
            find_text(&clipped.shape, clipped.clip_rect, &wanted.text, &mut places);
        }
        // A control that is an icon has only its accessible name.
        if places.is_empty()
            && let Some(tree) = &output.platform_output.accesskit_update
        {
            let named = tree.nodes.iter().filter(|(_, node)| node.label() == Some(&wanted.text));
            let centres =
                named.filter_map(|(_, node)| node.bounds()).map(|it| ((it.x0 + it.x1) / 2.0, (it.y0 + it.y1) / 2.0));
            places.extend(centres.map(|(x, y)| Pos2::new(x as f32, y as f32)));
        }
        if wanted.counts.contains(&places.len()) {
            shared.found = Some(places);
            context.request_repaint();
        } else {
            shared.found = None;
        }
    }
}

/// Adds the centre of each visible occurrence of a text.
fn find_text(shape: &Shape, clip: Rect, wanted: &str, places: &mut Vec<Pos2>) {
    match shape {
        Shape::Text(text) if text.galley.text() == wanted && clip.intersects(text.visual_bounding_rect()) => {
            places.push(text.visual_bounding_rect().center());
        }
        Shape::Vec(shapes) => shapes.iter().for_each(|shape| find_text(shape, clip, wanted, places)),
        _ => {}
    }
}

fn key(key: Key, modifiers: Modifiers) -> Event {
    Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }
}

impl Driver {
    /// Gives the window some input. Returns how long it took until `text` was on the screen a number of times, and where.
    fn time_until(&self, text: &str, counts: Range<usize>, input: impl FnOnce(&mut Shared)) -> (Duration, Vec<Pos2>) {
        let (waiting, shown) = channel();
        let start = Instant::now();
        {
            let mut shared = self.shared.lock().unwrap();
            shared.wanted = Some(Wanted { text: text.to_owned(), counts, waiting });
            shared.longest_frame = Duration::ZERO;
            input(&mut shared);
        }
        self.context.request_repaint();
        let (end, places) = shown.recv_timeout(TIMEOUT).unwrap_or_else(|_| panic!("{text:?} never showed"));
        (end - start, places)
    }

    /// How often a text is on the screen.
    pub fn count(&self, text: &str) -> usize {
        self.time_until(text, 0..usize::MAX, |_| {}).1.len()
    }

    /// The longest that the designer has taken to lay out a frame since the last input, without drawing it.
    pub fn longest_frame(&self) -> Duration {
        self.shared.lock().unwrap().longest_frame
    }

    /// Waits until the window has nothing left to compute.
    pub fn settle(&self) {
        loop {
            // Only a frame tells whether there is work, and the first may be long in coming.
            self.time_until("", 0..usize::MAX, |_| {});
            std::thread::sleep(Duration::from_millis(400));
            if !self.shared.lock().unwrap().is_working {
                return;
            }
        }
    }

    /// Gives all of an input but its last event, which is the one that has the effect.
    fn begin(&self, input: Input) -> Event {
        let name = match input {
            Input::Click(name) => name,
            Input::Type(text) => return Event::Text(text.into()),
            Input::Press(pressed) => return key(pressed, Modifiers::NONE),
        };
        let pos = self.time_until(name, 1..usize::MAX, |_| {}).1[0];
        let button =
            |pressed| Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers: Modifiers::NONE };
        self.shared.lock().unwrap().events.push(Event::PointerMoved(pos));
        self.settle();
        self.time_until("", 0..usize::MAX, |shared| shared.events.push(button(true)));
        button(false)
    }

    /// Gives an input, and waits until the window has done all that follows from it.
    pub fn give(&self, input: Input) {
        let last = self.begin(input);
        self.time_until("", 0..usize::MAX, |shared| shared.events.push(last));
        self.settle();
    }

    /// Times from an input until `result` is on the screen a number of times.
    pub fn time_input(&self, input: Input, result: &str, counts: Range<usize>) -> Duration {
        let last = self.begin(input);
        self.time_until(result, counts, |shared| shared.events.push(last)).0
    }

    /// Lets controls be found by their accessible names too. That costs some time in each frame.
    pub fn enable_names(&self) {
        self.context.enable_accesskit();
    }

    /// Replaces the text of the focused field, and times how long `result` takes to show.
    pub fn time_typing(&self, typed: &str, result: &str) -> Duration {
        let select_all = key(Key::A, Modifiers::COMMAND);
        self.time_until(result, 1..usize::MAX, |shared| shared.events.extend([select_all, Event::Text(typed.into())])).0
    }

    /// Drops a file on the window, and times how long `result` takes to show.
    pub fn time_drop(&self, file: PathBuf, result: &str) -> Duration {
        self.time_until(result, 1..usize::MAX, |shared| shared.dropped_file = Some(file)).0
    }

    /// Times a frame in which only `text` has to be found, which is the least that any input takes.
    pub fn time_frame(&self, text: &str) -> Duration {
        self.time_until(text, 1..usize::MAX, |_| {}).0
    }
}
