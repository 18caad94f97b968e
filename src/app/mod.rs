//! The designer's window, which calls the engine and computes nothing itself.
//!
//! In each frame the panels draw from a read-only [`Scene`] and return what the user did as [`Action`]s, which are then
//! applied to the document. Anything slow runs in the background, and a frame reads only finished results.

mod actions;
mod all_rows;
mod analyzer;
mod arranging;
mod background;
mod canvas;
mod charts;
mod chosen_data;
mod commands;
mod connecting;
mod dialogs;
mod effects;
mod files;
mod flow_tests;
mod flowlets;
mod keyboard;
mod launch;
mod layout;
mod memo;
mod menu_bar;
mod opening;
mod palette;
mod permissions;
mod persistence;
mod platform;
mod preview;
mod problems;
mod row_reader;
mod settings;
mod shaping;
mod start_screen;
mod step_menu;
mod theme;
mod trail;
mod tree;
mod value_list;
mod widgets;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actions::Action;
use analyzer::Analyzer;
use background::{StartedTasks, Task};
use commands::Command;
use dialogs::{Dialog, RunOutcome};
use egui::{
    Align2, Area, CentralPanel, Event, Frame, Id, Key, LayerId, Margin, Modifiers, Order, Panel, Ui, ViewportCommand,
    vec2,
};
pub use launch::launch;
use persistence::Persistence;
use theme::Theme;

use crate::authoring::cleaning::StepAddress;
use crate::engine::{Control, Engine};
use crate::explain::Trail;
use crate::flow::{Document, Flow, Node};
use crate::gallery::Example;

const TOAST_SECONDS: f64 = 4.0;
/// A frame waits this long for the results of its click or edit. It is less than a frame takes at 60 Hz.
const MAX_WAIT_FOR_RESULTS: Duration = Duration::from_millis(15);
/// One layout takes the input, the next starts the work for what that has opened, and the last shows its results.
const MAX_LAYOUTS_PER_FRAME: std::num::NonZeroUsize = std::num::NonZeroUsize::new(3).unwrap();

/// What the window starts with.
pub struct Setup {
    pub engine: Engine,
    /// The folder that a new flow's relative paths start from.
    pub home: PathBuf,
    /// The folder for preferences, autosaves and copies of the examples.
    pub store: PathBuf,
    /// Whether to try the operating system's file dialog before the built-in one.
    pub has_system_dialogs: bool,
    pub file: Option<PathBuf>,
    pub example: Option<&'static Example>,
}

pub struct App {
    document: Document,
    analyzer: Analyzer,
    /// The flows that the document was opened from as a flowlet, outermost first.
    callers: Vec<flowlets::Caller>,
    /// The names of the selected nodes.
    selection: Vec<String>,
    /// The step of the selected Clean node that is being edited and previewed.
    open_step: Option<StepAddress>,
    canvas: canvas::Canvas,
    settings: settings::Panel,
    preview: preview::PreviewPanel,
    trail: Option<trail::TrailPanel>,
    effects: effects::Effects,
    tests: flow_tests::FlowTests,
    run: Option<Task<RunOutcome>>,
    last_run: Option<RunOutcome>,
    /// The pictures of charts that are being written.
    picture_saves: Vec<Task<PathBuf>>,
    inspections: Vec<opening::Inspection>,
    groupings: Vec<chosen_data::Grouping>,
    dialog: Option<Dialog>,
    toast: Option<Toast>,
    persistence: Persistence,
    layout: layout::LayoutStore,
    hides_palette: bool,
    /// Whether the canvas has the whole window.
    is_canvas_only: bool,
    menu_keys: keyboard::MenuKeys,
    home: PathBuf,
    has_system_dialogs: bool,
    /// The revision of the document that was last searched for pasted secrets.
    secrets_revision: u64,
    /// The widget that had the keyboard focus in the last frame.
    focus: Option<Id>,
    /// Until when this frame waits for results, if it has a click or an edit.
    results_deadline: Option<Instant>,
    title: String,
    is_quitting: bool,
}

/// A short message that disappears by itself.
struct Toast {
    message: String,
    /// When it disappears, in egui's time.
    expires: f64,
}

/// The part of the application's state that the panels may read.
struct Scene<'a> {
    document: &'a Document,
    callers: &'a [flowlets::Caller],
    flow: &'a Flow,
    folder: &'a Path,
    analyzer: &'a Analyzer,
    selection: &'a [String],
    open_step: Option<&'a StepAddress>,
    trail: Option<&'a Trail>,
    effects: &'a effects::Effects,
    tests: &'a flow_tests::FlowTests,
    /// The progress of the run, while there is one.
    running: Option<&'a Control>,
    last_run: Option<&'a RunOutcome>,
}

impl<'a> Scene<'a> {
    fn is_selected(&self, node: &str) -> bool {
        self.selection.iter().any(|name| name == node)
    }

    fn selected_node(&self) -> Option<&'a Node> {
        selected_node(self.flow, self.selection)
    }

    /// A node with the settings of its named connection, if it has one.
    fn with_connection<'n>(&'n self, node: &'n Node) -> &'n Node {
        let resolved = crate::nodes::connection::named::used_by(self.flow, node)
            .and_then(|_| self.analyzer.job().flow.node(&node.name));
        resolved.unwrap_or(node)
    }
}

/// The node that is selected, if exactly one is.
fn selected_node<'a>(flow: &'a Flow, selection: &[String]) -> Option<&'a Node> {
    if let [name] = selection { flow.node(name) } else { None }
}

/// Makes a [`Scene`]. Unlike a method, a macro borrows only the fields that it uses, so the panels stay mutable.
macro_rules! scene {
    ($app:expr, $trail:expr) => {
        Scene {
            document: &$app.document,
            callers: &$app.callers,
            flow: $app.document.flow(),
            folder: $app.document.folder(),
            analyzer: &$app.analyzer,
            selection: &$app.selection,
            open_step: $app.open_step.as_ref(),
            trail: $trail.map(Arc::as_ref),
            effects: &$app.effects,
            tests: &$app.tests,
            running: $app.run.as_ref().map(|run| &run.control),
            last_run: $app.last_run.as_ref(),
        }
    };
}

impl App {
    pub fn new(context: &egui::Context, setup: Setup) -> Self {
        theme::install(context);
        context.options_mut(|options| options.max_passes = MAX_LAYOUTS_PER_FRAME);
        let layout = layout::LayoutStore::restore(context, &setup.store);
        let persistence = Persistence::new(setup.store);
        if let Some(is_dark) = persistence.preferences.is_dark {
            context.set_theme(egui::Theme::from_dark_mode(is_dark));
        }
        let mut app = Self {
            document: Document::new(Flow::default(), setup.home.clone()),
            analyzer: Analyzer::new(Arc::new(setup.engine)),
            callers: vec![],
            selection: vec![],
            open_step: None,
            canvas: Default::default(),
            settings: Default::default(),
            preview: Default::default(),
            trail: None,
            effects: Default::default(),
            tests: Default::default(),
            run: None,
            last_run: None,
            picture_saves: vec![],
            inspections: vec![],
            groupings: vec![],
            dialog: persistence.abandoned_autosave().map(Dialog::Recover),
            toast: None,
            persistence,
            hides_palette: layout.layout.hides_palette,
            layout,
            is_canvas_only: false,
            menu_keys: Default::default(),
            home: setup.home,
            has_system_dialogs: setup.has_system_dialogs,
            secrets_revision: 0,
            focus: None,
            results_deadline: None,
            title: String::new(),
            is_quitting: false,
        };
        app.preview.reset(app.layout.layout.hides_schema);
        if let Some(file) = setup.file {
            app.dispatch(context, Action::OpenFile(file));
        } else if let Some(example) = setup.example {
            app.dispatch(context, Action::OpenExample(example));
        }
        app
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Whether any background work has yet to deliver its result.
    pub fn is_working(&self) -> bool {
        self.analyzer.working().is_some()
            || self.analyzer.is_checking_files()
            || self.preview.is_working()
            || self.settings.is_working()
            || self.trail.as_ref().is_some_and(trail::TrailPanel::is_working)
            || self.effects.is_working()
            || self.tests.is_working()
            || self.run.is_some()
            || !self.picture_saves.is_empty()
            || self.is_inspecting()
            || !self.groupings.is_empty()
            || self.dialog.as_ref().is_some_and(Dialog::is_working)
    }

    fn scene(&self) -> Scene<'_> {
        scene!(self, self.trail())
    }

    fn trail(&self) -> Option<&Arc<Trail>> {
        self.trail.as_ref()?.trail()
    }

    /// Starts an analysis if the flow has changed, and takes any results that have arrived.
    fn follow_analysis(&mut self, context: &egui::Context) {
        let selected = selected_node(self.document.flow(), &self.selection);
        self.open_step.take_if(|step| !selected.is_some_and(|node| step.is_in(node)));
        self.preview.earlier_step = self.open_step.clone().filter(|step| step.has_later_steps(self.document.flow()));
        self.preview.forget_choice_unless_at(selected);
        self.analyzer.opened = self.preview.subset().cloned();
        self.analyzer.follow(context, &self.document, || self.preview.views(selected));
        self.update_flowlet_ports();
        self.trail.take_if(|trail| !trail.follow(&self.analyzer));
    }

    /// Starts the work that waits for the preview, and takes its results.
    fn follow_effects(&mut self, context: &egui::Context) {
        self.effects.follow(context, &self.analyzer, self.preview.is_working());
        self.tests.follow(context, &self.analyzer);
    }

    /// Shows what a click or an edit has changed in the same frame, with the first results of the work that it has started.
    /// Laying a frame out again takes much less time than drawing another.
    fn lay_out_again_with_results(&mut self, context: &egui::Context, has_edit: bool) {
        let is_first_pass = context.current_pass_index() == 0;
        let has_click = is_first_pass && context.input(|input| input.pointer.any_click());
        if is_first_pass {
            self.results_deadline = (has_click || has_edit).then(|| Instant::now() + MAX_WAIT_FOR_RESULTS);
        }
        let deadline = self.results_deadline.unwrap_or_else(Instant::now);
        if has_edit {
            self.analyzer.wait_for_pages(deadline);
        }
        let has_results = StartedTasks::of(context).wait(deadline);
        if has_click || has_results && self.results_deadline.is_some() {
            context.request_discard("to show the result of an input");
        }
    }

    fn show_toast(&mut self, context: &egui::Context, message: impl Into<String>) {
        let expires = context.input(|input| input.time) + TOAST_SECONDS;
        self.toast = Some(Toast { message: message.into(), expires });
    }

    /// Handles the input that belongs to no panel: dropped files, window events, shortcuts and pasting.
    fn handle_window_input(&mut self, context: &egui::Context, actions: &mut Vec<Action>) {
        context.input(|input| {
            let paths = input.raw.dropped_files.iter().map(|file| file.path().into());
            actions.extend(chosen_data::actions_for_drop(paths.collect()));
        });
        if context.input(|input| input.viewport().close_requested()) && !self.is_quitting {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
            actions.push(Action::Command(Command::Quit));
        }
        if context.input(|input| input.events.contains(&Event::WindowFocused(true))) {
            self.check_for_changes_on_disk(context);
            self.tests.refresh();
        }
        if self.dialog.is_some() {
            return;
        }
        let is_free = !egui::Popup::is_any_open(context) && !context.text_edit_focused() && !self.canvas.is_busy();
        if self.trail.is_some() && is_free && context.input_mut(|it| it.consume_key(Modifiers::NONE, Key::Escape)) {
            actions.push(Action::CloseTrail);
        }
        self.menu_keys.steer(context);
        match Command::pressed(context) {
            Some(Command::FindNode) if self.pane(context) == keyboard::Pane::Rows => {
                actions.push(Action::Command(Command::Search))
            }
            Some(command) => actions.push(Action::Command(command)),
            None => self.handle_canvas_keys(context, actions),
        }
        let pasted_text = |event: &Event| if let Event::Paste(text) = event { Some(text.clone()) } else { None };
        if !context.text_edit_focused()
            && let Some(text) = context.input(|input| input.events.iter().find_map(pasted_text))
        {
            actions.push(Action::Paste(text));
        }
    }

    fn show_panels(&mut self, ui: &mut Ui, actions: &mut Vec<Action>) {
        let trail = self.trail().cloned();
        let scene = scene!(self, trail.as_ref());
        let size = ui.available_size();
        let fill = Theme::of(ui).panel;
        let frame = |x, y| Frame::new().fill(fill).inner_margin(Margin::symmetric(x, y));
        Panel::top("menu bar").frame(frame(8, 7)).show(ui, |ui| menu_bar::show(ui, &scene, actions));
        let below_menu_bar = ui.available_rect_before_wrap();
        if scene.flow.nodes.is_empty() {
            self.settings = Default::default();
            self.preview.reset(self.preview.hides_schema());
            self.is_canvas_only = false;
        } else if !self.is_canvas_only {
            let max_width = (size.x * 0.5).max(280.0);
            let panel =
                Panel::right(layout::SETTINGS).frame(frame(14, 12)).default_size(340.0).size_range(280.0..=max_width);
            panel.show(ui, |ui| {
                ui.take_available_space();
                match &mut self.trail {
                    Some(trail) => trail.show(ui, &scene, actions),
                    None => self.settings.show(ui, &scene, self.preview.rows(), actions),
                }
            });
            let max_height = (size.y - 160.0).max(140.0);
            let panel = Panel::bottom(layout::PREVIEW).frame(frame(0, 0)).resizable(true);
            panel.default_size(size.y * 0.48).size_range(140.0..=max_height).show(ui, |ui| {
                ui.take_available_space();
                self.preview.show(ui, &scene, actions);
            });
        }
        if !self.hides_palette && !self.is_canvas_only {
            let panel = Panel::left("palette").frame(frame(4, 6)).exact_size(palette::WIDTH).resizable(false);
            panel.show(ui, |ui| palette::show(ui, actions));
        }
        CentralPanel::no_frame().show(ui, |ui| {
            self.canvas.show(ui, &scene, actions);
            if scene.flow.nodes.is_empty() && !egui::DragAndDrop::has_any_payload(ui.ctx()) {
                start_screen::show(ui, ui.max_rect(), &self.persistence.preferences.recent, actions);
            }
        });
        if self.dialog.is_none() {
            absorb_click_that_closes_menu(ui.ctx(), below_menu_bar);
        }
        if let Some(dialog) = self.dialog.take() {
            self.dialog = dialog.show(ui.ctx(), &scene, actions);
        }
    }

    /// Applies a frame's actions. All the edits of one gesture become one undo step. A gesture lasts from pressing the
    /// pointer to releasing it, or from typing in a field to leaving it.
    fn apply_actions(&mut self, context: &egui::Context, actions: Vec<Action>) {
        let focus = context.memory(|memory| memory.focused());
        if self.focus != focus {
            self.focus = focus;
            self.document.end_gesture();
        }
        // A command such as Run or Save must see the flow as it is shown, including what is still being typed.
        let has_command = actions.iter().any(|action| matches!(action, Action::Command(_)));
        match self.settings.take_draft(context, has_command) {
            Ok(edits) if edits.is_empty() => {}
            Ok(edits) => {
                self.edit_all(context, edits);
                self.extract_secrets(context);
                context.request_repaint();
            }
            Err(error) => self.show_toast(context, format!("Nothing was changed: {}", error.text())),
        }
        for action in actions {
            self.dispatch(context, action);
            context.request_repaint();
        }
        self.extract_secrets(context);
        self.selection.retain(|name| self.document.flow().node(name).is_some());
        if context.input(|input| input.pointer.any_down()) {
            return;
        }
        if !context.text_edit_focused() {
            self.document.end_gesture();
        }
        let mut documents = self.callers.iter().map(|caller| &caller.document).chain([&self.document]);
        match documents.find(|document| document.is_modified() && !self.is_quitting) {
            Some(document) => self.persistence.autosave(document),
            None => self.persistence.discard_autosave(),
        }
    }

    fn paint_toast(&mut self, ui: &Ui) {
        let now = ui.input(|input| input.time);
        self.toast.take_if(|toast| now >= toast.expires);
        let Some(toast) = &self.toast else { return };
        ui.ctx().request_repaint_after_secs((toast.expires - now) as f32);
        let theme = Theme::of(ui);
        let area = Area::new(Id::new("toast")).order(Order::Tooltip).interactable(false);
        area.anchor(Align2::CENTER_TOP, vec2(0.0, 50.0)).show(ui.ctx(), |ui| {
            Frame::new().fill(theme.text).corner_radius(8).inner_margin(Margin::symmetric(14, 8)).show(ui, |ui| {
                ui.add(egui::Label::new(egui::RichText::new(&toast.message).color(theme.panel)).extend());
            });
        });
    }

    fn update_title(&mut self, context: &egui::Context) {
        let marker = if self.document.is_modified() { "• " } else { "" };
        let title = format!("{marker}{} – Flowmill", menu_bar::flow_name(&self.document));
        if self.title != title {
            self.title.clone_from(&title);
            context.send_viewport_cmd(ViewportCommand::Title(title));
        }
    }
}

/// Covers the panels while a menu is open, since the click that closes it might otherwise delete or change something.
fn absorb_click_that_closes_menu(context: &egui::Context, panels: egui::Rect) {
    if egui::Popup::is_any_open(context) {
        let cover = Area::new(Id::new("menu cover")).order(Order::Middle).fixed_pos(panels.min).fade_in(false);
        let cover =
            cover.sense(egui::Sense::CLICK | egui::Sense::DRAG).show(context, |ui| ui.set_min_size(panels.size()));
        context.move_to_top(cover.response.layer_id);
    }
}

/// Outlines the window while a file is being dragged over it.
fn paint_drop_target(ui: &Ui) {
    if ui.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let accent = Theme::of(ui).accent;
    let painter = ui.ctx().layer_painter(LayerId::new(Order::Foreground, Id::new("drop")));
    let rect = ui.ctx().content_rect().shrink(4.0);
    painter.rect(rect, 10.0, accent.gamma_multiply(0.08), (2.0, accent), egui::StrokeKind::Inside);
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = &ui.ctx().clone();
        self.poll_groupings(ui);
        self.poll_inspections(context);
        self.follow_analysis(context);
        self.poll_run(context);
        self.poll_picture_saves(context);
        self.poll_test_writes(context);
        self.follow_effects(context);
        let mut actions = Vec::new();
        self.handle_window_input(context, &mut actions);
        self.show_panels(ui, &mut actions);
        self.menu_keys.finish(context, !actions.is_empty());
        let revision = self.analyzer.revision;
        self.apply_actions(context, actions);
        self.follow_analysis(context);
        self.follow_effects(context);
        self.lay_out_again_with_results(context, self.analyzer.revision != revision);
        paint_drop_target(ui);
        self.paint_toast(ui);
        self.update_title(context);
        self.remember_layout(context);
    }
}
