//! Drives the designer in a real window, and tells when a text has reached the screen.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use egui::{Event, Key, Modifiers, PointerButton, Pos2, Shape};
use flowmill::app::{App, Setup};
use flowmill::engine::{Engine, Options};

const TIMEOUT: Duration = Duration::from_secs(120);

/// What the script's thread and the window's thread share.
#[derive(Default)]
struct Shared {
    events: Vec<Event>,
    dropped_file: Option<PathBuf>,
    /// The text to look for, and who waits for it.
    wanted: Option<(String, Sender<(Instant, Pos2)>)>,
    /// Where the last frame drew the wanted text.
    found: Option<Pos2>,
    is_working: bool,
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
        creation.egui_ctx.add_plugin(driver.clone());
        let window = Window { app: App::new(&creation.egui_ctx, setup), shared: driver.shared.clone() };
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
    shared: Arc<Mutex<Shared>>,
}

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        self.app.ui(ui, frame);
        self.shared.lock().unwrap().is_working = self.app.is_working();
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
        if let Some(position) = shared.found.take()
            && let Some((_, waiting)) = shared.wanted.take()
        {
            waiting.send((Instant::now(), position)).unwrap();
        }
        input.focused = true;
        input.events.append(&mut shared.events);
        if let Some(path) = shared.dropped_file.take() {
            input.dropped_files.push(Arc::new(DroppedFile(path)));
        }
    }

    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        let mut shared = self.shared.lock().unwrap();
        let Some((text, _)) = &shared.wanted else { return };
        shared.found = output.shapes.iter().find_map(|clipped| find_text(&clipped.shape, text));
        if shared.found.is_some() {
            context.request_repaint();
        }
    }
}

fn find_text(shape: &Shape, wanted: &str) -> Option<Pos2> {
    match shape {
        Shape::Text(text) if text.galley.text() == wanted => Some(text.visual_bounding_rect().center()),
        Shape::Vec(shapes) => shapes.iter().find_map(|shape| find_text(shape, wanted)),
        _ => None,
    }
}

impl Driver {
    /// Gives the window some input. Returns how long it took until `text` was on the screen, and where it is.
    fn time_until(&self, text: &str, input: impl FnOnce(&mut Shared)) -> (Duration, Pos2) {
        let (sender, shown) = channel();
        let start = Instant::now();
        {
            let mut shared = self.shared.lock().unwrap();
            shared.wanted = Some((text.to_owned(), sender));
            input(&mut shared);
        }
        self.context.request_repaint();
        let (end, position) = shown.recv_timeout(TIMEOUT).unwrap_or_else(|_| panic!("{text:?} never showed"));
        (end - start, position)
    }

    /// Waits until the window has nothing left to compute.
    pub fn settle(&self) {
        loop {
            self.context.request_repaint();
            std::thread::sleep(Duration::from_millis(400));
            if !self.shared.lock().unwrap().is_working {
                return;
            }
        }
    }

    pub fn click(&self, text: &str) {
        let (_, pos) = self.time_until(text, |_| {});
        let button =
            |pressed| Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers: Modifiers::NONE };
        for event in [Event::PointerMoved(pos), button(true), button(false)] {
            self.shared.lock().unwrap().events.push(event);
            self.settle();
        }
    }

    /// Replaces the text of the focused field, and times how long `result` takes to show.
    pub fn time_typing(&self, typed: &str, result: &str) -> Duration {
        let select_all =
            Event::Key { key: Key::A, physical_key: None, pressed: true, repeat: false, modifiers: Modifiers::COMMAND };
        self.time_until(result, |shared| shared.events.extend([select_all, Event::Text(typed.into())])).0
    }

    /// Drops a file on the window, and times how long `result` takes to show.
    pub fn time_drop(&self, file: PathBuf, result: &str) -> Duration {
        self.time_until(result, |shared| shared.dropped_file = Some(file)).0
    }

    /// Times a frame in which only `text` has to be found, which is the least that any input takes.
    pub fn time_frame(&self, text: &str) -> Duration {
        self.time_until(text, |_| {}).0
    }
}
