//! Everything that the user can ask for, as a value, and carrying it out.

use std::path::PathBuf;
use std::time::Instant;

use egui::ViewportCommand;

use super::background::Task;
use super::commands::Command;
use super::dialogs::{Dialog, Outcome, ParameterRows, Purpose};
use super::store::Unsaved;
use super::{App, files};
use crate::authoring::insert::{self, InsertAt};
use crate::authoring::{clipboard, flatten_all, rename};
use crate::diagnostics::Error;
use crate::flow::{Document, Edit, Flow, Node, Port};
use crate::gallery::Example;
use crate::nodes::Setting;
use crate::nodes::kinds::sink;

pub enum Action {
    Edit(Edit),
    Add(Node, InsertAt),
    /// Adds after the selected node.
    Append(Node),
    Select(Vec<String>),
    /// After the last node that feeds nothing.
    AddSink,
    /// Selects a node and brings it into view.
    Reveal(String),
    Command(Command),
    Paste(String),
    /// A flow takes the place of this one, and a data file becomes a source.
    OpenFile(PathBuf),
    OpenExample(&'static Example),
    /// From ADF, with the name of one of a template's flows.
    Import(PathBuf, Option<String>),
    Bind {
        node: String,
        path: String,
    },
    Browse {
        node: String,
        setting: &'static Setting,
    },
    AskToAllow,
    Allow(Vec<String>),
    /// A secret's name, and its value for as long as the flow is open.
    SetSecret(String, String),
    Choose(Purpose),
    Chosen(Purpose, PathBuf),
    Save {
        then: Option<Box<Action>>,
    },
    /// Saves although the file has changed on disk.
    Overwrite,
    Reload,
    /// Goes ahead although it loses unsaved work.
    Discarding(Box<Action>),
    /// Brings back unsaved work, or just removes its copy.
    Recover(Option<Unsaved>, PathBuf),
    /// Hands a file or a folder to the program that the system has for it.
    Launch(PathBuf),
}

impl Action {
    fn ends_the_flow(&self) -> bool {
        match self {
            Self::OpenFile(path) => files::is_flow(path),
            other => {
                matches!(other, Self::OpenExample(_) | Self::Import(..) | Self::Command(Command::New | Command::Quit))
            }
        }
    }
}

impl App {
    pub(super) fn act(&mut self, context: &egui::Context, action: Action) {
        if self.document.is_modified() && action.ends_the_flow() {
            self.dialog = Some(Dialog::Unsaved(Box::new(action)));
        } else {
            self.carry_out(context, action);
        }
    }

    fn carry_out(&mut self, context: &egui::Context, action: Action) {
        match action {
            Action::Edit(edit) => self.edit(context, edit),
            Action::Add(node, place) => self.add(node, place),
            Action::Append(node) => self.add(node, self.place_after_selection()),
            Action::AddSink => {
                let flow = self.document.flow();
                let is_end = |node: &&Node| {
                    flow.nodes.iter().flat_map(|other| &other.inputs).all(|input| input.node != node.name)
                };
                let last = flow.nodes.iter().rfind(is_end).map(crate::nodes::first_port);
                self.add(insert::node(&sink::KIND), last.map_or(InsertAt::Free, InsertAt::After));
            }
            Action::Select(names) => self.selection = names,
            Action::Reveal(name) => self.reveal(name),
            Action::Command(command) if command.is_enabled(&self.scene()) => self.command(context, command),
            Action::Command(_) => {}
            Action::Paste(text) => self.paste(context, &text),
            Action::OpenFile(path) if files::is_flow(&path) => self.open_flow(context, &path),
            Action::OpenFile(path) => self.add_data(context, &path),
            Action::OpenExample(example) => {
                let copied = example.copy_into(&self.store.folder.join("examples"));
                self.attempt("The example could not be copied", copied).inspect(|path| self.open_flow(context, path));
            }
            Action::Import(file, name) => self.import(context, &file, name.as_deref()),
            Action::Bind { node, path } => self
                .edit_all(context, crate::interop::adf::bind(self.document.flow(), &node, &path).unwrap_or_default()),
            Action::Browse { node, setting } => self.choose(context, Purpose::Setting { node, setting }),
            Action::AskToAllow => self.ask_to_allow(),
            Action::Allow(destinations) => {
                self.analyzer.allow(destinations);
                self.remember_allowed();
            }
            Action::SetSecret(name, value) => _ = self.analyzer.network_policy.secrets.insert(name, value),
            Action::Choose(purpose) => self.choose(context, purpose),
            Action::Chosen(purpose, path) => self.chosen(context, purpose, path),
            Action::Save { then } => self.save(context, then),
            Action::Overwrite => {
                self.document.path().map(PathBuf::from).into_iter().for_each(|path| self.save_as(context, &path, None))
            }
            Action::Reload => self.reload(context),
            Action::Discarding(next) => self.carry_out(context, *next),
            Action::Recover(work, copy) => self.recover(context, work, &copy),
            Action::Launch(path) => {
                let launched = open::that_detached(&path)
                    .map_err(|_| Error::data(format!("This system has no program for {}", path.display())));
                self.attempt("It could not be opened", launched);
            }
        }
    }

    pub(super) fn edit(&mut self, context: &egui::Context, edit: Edit) {
        let before = matches!(edit, Edit::Rename { .. } | Edit::Configure { .. }).then(|| self.document.flow().clone());
        let is_own_choice = matches!(&edit, Edit::Configure { node, setting, .. } if self.is_own_choice(node, setting));
        if let Err(refusal) = self.document.apply(edit.clone()) {
            return self.say(context, super::widgets::sentence(&refusal.text()));
        }
        if let (Edit::Configure { node, .. }, true) = (&edit, is_own_choice) {
            self.lift_secrets(context);
            self.allow_node(node);
        }
        let following = before.map(|before| rename::follow_up_edits(&before, self.document.flow(), &edit));
        self.edit_all(context, following.unwrap_or_default());
        if let Edit::Rename { node, to } = edit {
            self.selection.iter_mut().filter(|name| **name == node).for_each(|name| name.clone_from(&to));
        }
    }

    fn edit_all(&mut self, context: &egui::Context, edits: impl IntoIterator<Item = Edit>) {
        edits.into_iter().for_each(|edit| self.edit(context, edit));
    }

    pub(super) fn add(&mut self, node: Node, place: InsertAt) {
        let (edits, name) = insert::add(self.document.flow(), self.document.folder(), node, place);
        if edits.into_iter().all(|edit| self.document.apply(edit).is_ok()) {
            self.reveal(name);
        }
    }

    fn reveal(&mut self, name: String) {
        self.canvas.reveal(&name);
        self.selection = vec![name];
    }

    fn place_after_selection(&self) -> InsertAt {
        let scene = self.scene();
        scene.selected_node().map_or(InsertAt::Free, |node| scene.place_after(&self.preview.port_of(node)))
    }

    fn paste(&mut self, context: &egui::Context, text: &str) {
        let Some((edits, names)) = clipboard::paste(self.document.flow(), self.document.folder(), text) else {
            return self.say(context, "The clipboard holds no nodes");
        };
        self.edit_all(context, edits);
        self.canvas.fit();
        self.selection = names;
    }

    fn command(&mut self, context: &egui::Context, command: Command) {
        let (flow, folder) = (self.document.flow(), self.document.folder());
        match command {
            Command::New => self.adopt(context, Document::new(Flow::default(), self.home.clone())),
            Command::Open => self.choose(context, Purpose::Open),
            Command::AddData => self.choose(context, Purpose::AddData),
            Command::Save => self.save(context, None),
            Command::SaveAs => self.choose(context, Purpose::SaveAs { then: None }),
            Command::Import => self.choose(context, Purpose::Import),
            Command::Export => self.dialog = Some(Dialog::Export(Default::default())),
            Command::Bind => self.dialog = Some(Dialog::Bind(Default::default())),
            Command::Quit => {
                self.is_leaving = true;
                context.send_viewport_cmd(ViewportCommand::Close);
            }
            Command::Undo => self.document.undo(),
            Command::Redo => self.document.redo(),
            Command::Cut => [Command::Copy, Command::Delete].into_iter().for_each(|step| self.command(context, step)),
            Command::Copy => context.copy_text(
                self.preview.selected_text().unwrap_or_else(|| clipboard::copy(flow, folder, &self.selection)),
            ),
            Command::Paste => context.send_viewport_cmd(ViewportCommand::RequestPaste),
            Command::Duplicate => self.paste(context, &clipboard::copy(flow, folder, &self.selection)),
            Command::Delete if self.preview.has_focus() => {}
            Command::Delete => self.edit_all(context, self.selection.clone().into_iter().map(Edit::Remove)),
            Command::SelectAll => self.selection = flow.nodes.iter().map(|node| node.name.clone()).collect(),
            Command::Rename => self.settings.wants_rename = true,
            Command::Note => self.settings.wants_note = true,
            Command::Run => self.start_run(context),
            Command::CancelRun => self.run.iter().for_each(|run| run.control.cancel()),
            Command::ShowReport => self.dialog = Some(Dialog::Report),
            Command::AddNode => self.canvas.find_node(self.place_after_selection()),
            Command::FlattenEverything => {
                let columns = self.analyzer.columns(&Port::main(&self.selection[0]));
                self.edit_all(
                    context,
                    columns
                        .map(|it| flatten_all::flatten_everything(flow, folder, &self.selection[0], it))
                        .unwrap_or_default(),
                );
                self.canvas.fit();
            }
            Command::Parameters => self.dialog = Some(Dialog::Parameters(ParameterRows::of(flow))),
            Command::Refresh => self.analyzer.start_over(),
            Command::ZoomIn => self.canvas.zoom_by(1.25),
            Command::ZoomOut => self.canvas.zoom_by(0.8),
            Command::Fit => self.canvas.fit(),
            Command::Tidy => {
                self.edit_all(
                    context,
                    flow.tidy_layout().into_iter().map(|(name, position)| Edit::Move(name, position)),
                );
                self.canvas.fit();
            }
            Command::Search => context.memory_mut(|memory| memory.request_focus(egui::Id::new("search"))),
            Command::SwitchTheme => {
                let is_dark = context.theme() == egui::Theme::Light;
                context.set_theme(egui::Theme::from_dark_mode(is_dark));
                self.store.update(|preferences| preferences.is_dark = Some(is_dark));
            }
            Command::Palette => self.dialog = Some(Dialog::Commands { typed: String::new(), chosen: 0 }),
        }
    }

    /// A run takes today's rows, and the previews then show the same.
    fn start_run(&mut self, context: &egui::Context) {
        self.ask_to_allow();
        if self.analyzer.awaiting().next().is_some() {
            return;
        } else if !self.analyzer.allowed().is_empty() {
            self.analyzer.fetch_again();
        }
        self.follow_analysis(context);
        let (engine, job, start) = (self.analyzer.engine.clone(), self.analyzer.job().clone(), Instant::now());
        self.run = Some(Task::start(context, move |control, _| {
            let recovered = engine.recover(&job, control)?;
            Ok(Outcome { result: engine.run(&job, control), recovered, seconds: start.elapsed().as_secs_f64() })
        }));
    }

    pub(super) fn follow_run(&mut self, context: &egui::Context) {
        let Some(ended) = self.run.as_mut().and_then(Task::poll) else { return };
        let was_cancelled = self.run.take().is_some_and(|run| run.control.check().is_err());
        let outcome =
            ended.unwrap_or_else(|problem| Outcome { result: Err(vec![problem]), recovered: vec![], seconds: 0.0 });
        if was_cancelled && outcome.result.is_err() {
            return self.say(context, "The run was cancelled, and nothing was written");
        }
        self.outcome = Some(outcome);
        self.settings.forget_tables();
        self.dialog.get_or_insert(Dialog::Report);
    }
}
