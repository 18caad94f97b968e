//! The window: a thin caller of the engine. Panels draw from the document each frame and answer with [`Action`]s.

mod actions;
mod analyzer;
mod background;
mod bar;
mod canvas;
mod commands;
mod dialogs;
mod files;
mod large_documents;
mod launch;
mod palette;
mod preview;
mod settings;
mod start;
mod store;
mod theme;
mod tree;
mod trust;
mod widgets;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use actions::Action;
use analyzer::Analyzer;
use background::Task;
use commands::Command;
use dialogs::{Dialog, Outcome};
use egui::{Align2, Area, CentralPanel, Frame, Id, Margin, Order, Panel, Ui, ViewportCommand, vec2};
pub use launch::launch;
use store::Store;
use theme::Theme;

use crate::engine::{Control, Engine};
use crate::flow::{Document, Flow, Node};
use crate::gallery::Example;

const TOAST_SECONDS: f64 = 4.0;

/// What the window starts with.
pub struct Setup {
    pub engine: Engine,
    /// Where a new flow's paths start.
    pub home: PathBuf,
    /// Where preferences, unsaved work and copies of the examples are kept.
    pub store: PathBuf,
    pub has_system_dialogs: bool,
    pub file: Option<PathBuf>,
    pub example: Option<&'static Example>,
}

pub struct App {
    document: Document,
    analyzer: Analyzer,
    selection: Vec<String>,
    canvas: canvas::Canvas,
    settings: settings::Panel,
    preview: preview::PreviewPanel,
    run: Option<Task<Outcome>>,
    outcome: Option<Outcome>,
    records_searches: Vec<large_documents::RecordsSearch>,
    dialog: Option<Dialog>,
    /// A message, and when it appeared.
    toast: Option<(String, f64)>,
    store: Store,
    home: PathBuf,
    has_system_dialogs: bool,
    /// What had the keyboard in the last frame.
    focus: Option<Id>,
    title: String,
    is_leaving: bool,
}

/// What the panels may read.
struct Scene<'a> {
    document: &'a Document,
    flow: &'a Flow,
    folder: &'a Path,
    analyzer: &'a Analyzer,
    selection: &'a [String],
    running: Option<&'a Control>,
    has_report: bool,
}

impl<'a> Scene<'a> {
    fn is_selected(&self, node: &str) -> bool {
        self.selection.iter().any(|name| name == node)
    }

    /// The one node that is selected.
    fn selected_node(&self) -> Option<&'a Node> {
        selected_node(self.flow, self.selection)
    }
}

/// The node that is selected, if exactly one is.
fn selected_node<'a>(flow: &'a Flow, selection: &[String]) -> Option<&'a Node> {
    if let [name] = selection { flow.node(name) } else { None }
}

/// Borrows only the fields that a scene is made of, which leaves the panels free to change.
macro_rules! scene {
    ($app:expr) => {
        Scene {
            document: &$app.document,
            flow: $app.document.flow(),
            folder: $app.document.folder(),
            analyzer: &$app.analyzer,
            selection: &$app.selection,
            running: $app.run.as_ref().map(|run| &run.control),
            has_report: $app.outcome.is_some(),
        }
    };
}

impl App {
    pub fn new(context: &egui::Context, setup: Setup) -> Self {
        theme::install(context);
        let store = Store::new(setup.store);
        store.preferences.is_dark.inspect(|is_dark| context.set_theme(egui::Theme::from_dark_mode(*is_dark)));
        let mut app = Self {
            document: Document::new(Flow::default(), setup.home.clone()),
            analyzer: Analyzer::new(Arc::new(setup.engine)),
            selection: vec![],
            canvas: Default::default(),
            settings: Default::default(),
            preview: Default::default(),
            run: None,
            outcome: None,
            records_searches: vec![],
            dialog: store.abandoned().map(|(work, copy)| Dialog::Recover(work, copy)),
            toast: None,
            store,
            home: setup.home,
            has_system_dialogs: setup.has_system_dialogs,
            focus: None,
            title: String::new(),
            is_leaving: false,
        };
        setup
            .file
            .map(Action::OpenFile)
            .or(setup.example.map(Action::OpenExample))
            .into_iter()
            .for_each(|action| app.act(context, action));
        app
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Whether an answer is still to come from the background.
    pub fn is_working(&self) -> bool {
        self.analyzer.working().is_some()
            || self.preview.is_working()
            || self.settings.is_working()
            || self.run.is_some()
            || !self.records_searches.is_empty()
            || matches!(&self.dialog, Some(Dialog::Export(exporter)) if exporter.is_working())
    }

    fn scene(&self) -> Scene<'_> {
        scene!(self)
    }

    fn follow_analysis(&mut self, context: &egui::Context) {
        let selected = selected_node(self.document.flow(), &self.selection);
        self.analyzer.follow(context, &self.document, || self.preview.views(selected));
    }

    fn say(&mut self, context: &egui::Context, message: impl Into<String>) {
        self.toast = Some((message.into(), context.input(|input| input.time)));
    }

    fn actions_from_input(&mut self, context: &egui::Context) -> Vec<Action> {
        let mut actions: Vec<Action> = context
            .input(|input| input.raw.dropped_files.iter().map(|file| Action::OpenFile(file.path().into())).collect());
        if context.input(|input| input.viewport().close_requested()) && !self.is_leaving {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
            actions.push(Action::Command(Command::Quit));
        }
        if context.input(|input| input.events.contains(&egui::Event::WindowFocused(true))) {
            self.notice_changes_on_disk(context);
        }
        if self.dialog.is_none() {
            actions.extend(Command::pressed(context).map(Action::Command));
            let pasted = |event: &egui::Event| {
                if let egui::Event::Paste(text) = event { Some(Action::Paste(text.clone())) } else { None }
            };
            actions.extend(
                context.input(|input| input.events.iter().find_map(pasted)).filter(|_| !context.text_edit_focused()),
            );
        }
        actions
    }

    fn panels(&mut self, ui: &mut Ui, actions: &mut Vec<Action>) {
        let (scene, size) = (scene!(self), ui.available_size());
        let frame = |x, y| Frame::new().fill(Theme::of(ui).panel).inner_margin(Margin::symmetric(x, y));
        let (bar, side, below, palette) = (frame(8, 7), frame(14, 12), frame(0, 0), frame(7, 8));
        Panel::top("bar").frame(bar).show(ui, |ui| bar::show(ui, &scene, actions));
        if !scene.flow.nodes.is_empty() {
            let panel =
                Panel::right("settings").frame(side).default_size(340.0).size_range(280.0..=(size.x * 0.5).max(280.0));
            panel.show(ui, |ui| {
                ui.take_available_space();
                self.settings.show(ui, &scene, self.preview.rows(), actions);
            });
            let panel = Panel::bottom("preview")
                .frame(below)
                .resizable(true)
                .default_size(size.y * 0.48)
                .size_range(140.0..=(size.y - 160.0).max(140.0));
            panel.show(ui, |ui| {
                ui.take_available_space();
                self.preview.show(ui, &scene, actions);
            });
        } else {
            (self.settings, self.preview) = Default::default();
        }
        Panel::left("palette")
            .frame(palette)
            .exact_size(152.0)
            .resizable(false)
            .show(ui, |ui| palette::show(ui, actions));
        CentralPanel::no_frame().show(ui, |ui| {
            self.canvas.show(ui, &scene, actions);
            if scene.flow.nodes.is_empty() && !egui::DragAndDrop::has_any_payload(ui.ctx()) {
                start::show(ui, ui.max_rect(), &self.store.preferences.recent, actions);
            }
        });
        self.dialog =
            self.dialog.take().and_then(|dialog| dialog.show(ui.ctx(), &scene, self.outcome.as_ref(), actions));
    }

    fn overlays(&mut self, ui: &Ui) {
        let (theme, now) = (Theme::of(ui), ui.input(|input| input.time));
        self.toast.take_if(|(_, since)| now - *since >= TOAST_SECONDS);
        let is_file_held_over = ui.input(|input| !input.raw.hovered_files.is_empty());
        if is_file_held_over {
            let painter = ui.ctx().layer_painter(egui::LayerId::new(Order::Foreground, Id::new("drop")));
            painter.rect(
                ui.ctx().content_rect().shrink(4.0),
                10.0,
                theme.accent.gamma_multiply(0.08),
                (2.0, theme.accent),
                egui::StrokeKind::Inside,
            );
        }
        let Some((message, since)) = &self.toast else { return };
        ui.ctx().request_repaint_after_secs((since + TOAST_SECONDS - now) as f32);
        Area::new(Id::new("toast"))
            .order(Order::Tooltip)
            .interactable(false)
            .anchor(Align2::CENTER_TOP, vec2(0.0, 50.0))
            .show(ui.ctx(), |ui| {
                Frame::new().fill(theme.text).corner_radius(8).inner_margin(Margin::symmetric(14, 8)).show(ui, |ui| {
                    ui.add(egui::Label::new(egui::RichText::new(message).color(theme.panel)).extend());
                });
            });
    }

    /// A gesture is a press of the pointer until it is let go, or typing in one field until it is left.
    fn apply(&mut self, context: &egui::Context, actions: Vec<Action>) {
        let focus = context.memory(|memory| memory.focused());
        if std::mem::replace(&mut self.focus, focus) != focus {
            self.document.end_gesture();
        }
        // A run or a save takes the flow as it shows.
        let has_command = actions.iter().any(|action| matches!(action, Action::Command(_)));
        if let Some(edit) = self.settings.take_draft(context, has_command) {
            self.edit(context, edit);
            self.lift_secrets(context);
            context.request_repaint();
        }
        if !actions.is_empty() {
            context.request_repaint();
        }
        actions.into_iter().for_each(|action| self.act(context, action));
        self.lift_secrets(context);
        self.selection.retain(|name| self.document.flow().node(name).is_some());
        if !context.input(|input| input.pointer.any_down()) {
            if !context.text_edit_focused() {
                self.document.end_gesture();
            }
            self.store.keep(Some(&self.document).filter(|document| document.is_modified() && !self.is_leaving));
        }
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = &ui.ctx().clone();
        self.follow_records_searches(context);
        self.follow_analysis(context);
        self.follow_run(context);
        let mut actions = self.actions_from_input(context);
        self.panels(ui, &mut actions);
        self.apply(context, actions);
        // The work for an edit starts now, while this frame is drawn.
        self.follow_analysis(context);
        self.overlays(ui);

        let title = format!(
            "{}{} – Flowmill",
            if self.document.is_modified() { "• " } else { "" },
            bar::flow_name(&self.document)
        );
        if std::mem::replace(&mut self.title, title.clone()) != title {
            context.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }
}
