//! Actions: everything that the user can ask for, as values, and the code that performs them.

use std::path::{Path, PathBuf};
use std::time::Instant;

use egui::ViewportCommand;

use super::background::Task;
use super::commands::Command;
use super::dialogs::{
    ChangesDialog, CommandPalette, ConnectDialog, ConnectionChoice, Dialog, FilePurpose, FlattenDialog,
    ParametersDialog, RunOutcome, Scope, SourceFilesDialog,
};
use super::keyboard::Pane;
use super::persistence::AbandonedAutosave;
use super::persistence::LOG_FILE;
use super::trail::{Question, Subject, TrailPanel};
use super::{App, files, widgets};
use crate::authoring::cleaning::{self, StepAddress};
use crate::authoring::insert::{self, InsertAt};
use crate::authoring::nest::NestRequest;
use crate::authoring::output;
use crate::authoring::{binding, clipboard, inline, rename};
use crate::compile::Job;
use crate::diagnostics::{Error, SettingKey, log};
use crate::explain::ViewedRows;
use crate::explain::tests::Case;
use crate::flow::{Document, Edit, Flow, Node, Port};
use crate::formats::parts::PartKind;
use crate::gallery::Example;
use crate::nodes::kinds::clean::{self, Step};
use crate::nodes::kinds::sink;
use crate::nodes::{self, Setting, incremental};

const ZOOM_STEP: f32 = 1.25;

pub enum Action {
    Edit(Edit),
    Add(Node, InsertAt),
    /// Adds a node after the selected one.
    Append(Node),
    /// Puts a chain of nodes between a port and all its consumers.
    AddInline(Port, Vec<Node>),
    /// Adds a step that cleans the rows at a port.
    Clean(Port, Step),
    /// Opens a step of a Clean node, to edit it and to preview its rows, or closes the open one.
    OpenStep(Option<StepAddress>),
    /// Selects a node and shows one of its outputs, or the rows behind one of its counts.
    OpenRows(Port),
    /// Opens the trail of some cells.
    Ask(Question, Box<Subject>),
    CloseTrail,
    /// Opens the comparison of a sink's rows with earlier ones.
    ShowChanges(String),
    SaveTest(Box<ViewedRows>),
    /// Has a test expect the rows that the flow now gives.
    UpdateTest(Case),
    /// Has the previews of incremental sources show what runs have read too, or not.
    PreviewEverything(bool),
    AskToResetState(String),
    /// Has an incremental source forget what it has read.
    ResetState(String),
    /// Opens the dialog that nests the rows at a port.
    Nest(Port, NestRequest),
    /// Opens that dialog for the rows that a node in this place would get.
    NestAt(InsertAt),
    /// Applies the edits of "Flatten everything", and then runs the flow if asked to.
    CreateTables {
        edits: Vec<Edit>,
        runs: bool,
    },
    Select(Vec<String>),
    /// Adds a sink after the last node whose output is unused.
    AddSink,
    /// Selects a node and brings it into view.
    Reveal(String),
    /// Moves the keyboard to a pane.
    Focus(Pane),
    Command(Command),
    Paste(String),
    /// Opens a flow in place of this one, or adds a data file as a source.
    OpenFile(PathBuf),
    /// Adds sources for files and folders. The first takes the place of the files that `node` reads.
    AddData {
        paths: Vec<PathBuf>,
        node: Option<String>,
    },
    /// Selects a node, and brings one of its settings into view.
    ShowSetting {
        node: String,
        setting: SettingKey,
    },
    OpenExample(&'static Example),
    /// Imports a data flow from ADF. `name` chooses among the flows of a template.
    Import {
        file: PathBuf,
        name: Option<String>,
    },
    /// Points a source or a sink at a file or an address.
    Bind {
        node: String,
        path: String,
    },
    /// Opens the file chooser for a node's setting.
    Browse {
        node: String,
        setting: &'static Setting,
    },
    /// Opens the navigator on the parts of a source's file.
    Navigate(String, PartKind),
    /// Opens a source's sheet, to pick its range on the cells.
    PickRange(String),
    /// Asks whether the flow may connect to the destinations that are not allowed yet.
    AskToAllow,
    /// Lets the flow connect to these destinations.
    Allow(Vec<String>),
    /// Gives a secret a value for as long as the flow is open.
    SetSecret {
        name: String,
        value: String,
    },
    /// Opens the named connections, to choose something in them for a node.
    ChooseConnection(String),
    UseConnection(ConnectionChoice),
    /// Has the flow use an environment's connections, as they are saved now.
    SetEnvironment(Option<String>),
    ChooseFile(FilePurpose),
    FileChosen(FilePurpose, PathBuf),
    /// Saves the flow, and performs `then` if that succeeds.
    Save {
        then: Option<Box<Action>>,
    },
    /// Saves the flow although its file has changed on disk.
    Overwrite,
    Reload,
    /// Performs an action although it loses unsaved changes.
    DiscardChanges(Box<Action>),
    RestoreAutosave(AbandonedAutosave),
    DeleteAutosave(AbandonedAutosave),
    /// Opens a file or a folder in the system's default program for it.
    OpenExternally(PathBuf),
}

impl Action {
    fn closes_the_document(&self) -> bool {
        match self {
            Self::OpenFile(path) => files::is_flow(path),
            Self::OpenExample(_)
            | Self::Import { .. }
            | Self::Command(Command::New | Command::Quit | Command::LeaveFlowlet) => true,
            _ => false,
        }
    }
}

impl App {
    /// Performs an action, or first asks about the unsaved changes that it would lose.
    pub(super) fn dispatch(&mut self, context: &egui::Context, action: Action) {
        if self.document.is_modified() && action.closes_the_document() {
            self.dialog = Some(Dialog::UnsavedChanges(Box::new(action)));
        } else {
            self.perform(context, action);
        }
    }

    fn perform(&mut self, context: &egui::Context, action: Action) {
        // The calling flows close one by one, since each may have unsaved changes.
        if action.closes_the_document()
            && self.leave_flowlet()
            && !matches!(action, Action::Command(Command::LeaveFlowlet))
        {
            return self.dispatch(context, action);
        }
        match action {
            Action::Edit(edit) => self.edit(context, edit),
            Action::Add(node, at) => self.add(node, at),
            Action::Append(node) => self.add(node, self.after_selection()),
            Action::Clean(port, _) | Action::AddInline(port, _) | Action::Nest(port, _)
                if self.scene().is_only_for_viewing(&port) =>
            {
                self.show_toast(context, "These rows cannot be changed. Show the node's output first")
            }
            // A formula that has yet to be written is found from examples.
            Action::Clean(port, Step { action: clean::Action::Formula { expression, into, .. }, columns, .. })
                if expression.is_empty() =>
            {
                let dialog = super::dialogs::ExamplesDialog::new(port, columns, into);
                self.dialog = Some(Dialog::Examples(Box::new(dialog)));
            }
            Action::AddInline(port, chain) => self.add_inline(context, &port, chain),
            Action::Clean(port, step) => {
                let (edits, step) = cleaning::add_step(self.document.flow(), &port, step, self.open_step.as_ref());
                // A text field may have the focus, which would otherwise join this edit to the one before it.
                self.document.end_gesture();
                self.edit_all(context, edits);
                self.preview.chart.hand_on(&port.node, &step.node);
                self.reveal(step.node.clone());
                self.open_step = Some(step);
            }
            Action::OpenStep(step) => {
                self.preview.forget_choice_unless_at(None);
                self.open_step = step;
            }
            Action::OpenRows(port) => {
                self.reveal(port.node.clone());
                self.open_step = None;
                self.preview.choose(self.document.flow(), port);
            }
            Action::Ask(question, subject) => {
                self.settings.suspend();
                self.trail = Some(TrailPanel::open(context, &self.analyzer, question, *subject));
            }
            Action::PreviewEverything(wanted) => self.analyzer.previews_everything = wanted,
            Action::AskToResetState(node) => self.dialog = Some(Dialog::ResetState(node)),
            Action::ResetState(node) => self.reset_state(&node),
            Action::CloseTrail => self.trail = None,
            Action::ShowChanges(sink) => self.dialog = Some(Dialog::Changes(ChangesDialog::new(sink, &self.scene()))),
            Action::SaveTest(rows) => self.save_test(context, *rows),
            Action::UpdateTest(case) => self.update_test(context, case),
            Action::Nest(port, request) => self.start_nesting(context, port, request),
            Action::NestAt(at) => self.nest_at(context, at),
            Action::CreateTables { edits, runs } => self.create_tables(context, edits, runs),
            Action::AddSink => self.add_sink(),
            Action::Select(names) => self.selection = names,
            Action::Reveal(name) => self.reveal(name),
            Action::Focus(pane) => _ = self.focus_pane(context, pane),
            Action::Command(command) => {
                if command.is_enabled(&self.scene()) {
                    self.perform_command(context, command);
                }
            }
            Action::Paste(text) => self.paste(context, &text),
            Action::AddData { paths, node } => self.add_data(context, paths, node),
            Action::ShowSetting { node, setting } => {
                self.dialog = None;
                self.trail = None;
                self.is_canvas_only = false;
                self.reveal(node);
                self.settings.wanted_setting = Some(setting);
            }
            Action::OpenFile(path) if path.is_dir() => self.add_data(context, vec![path], None),
            Action::OpenFile(path) if files::is_flow(&path) => self.open_flow(context, &path),
            Action::OpenFile(path) => self.add_data_file(context, &path),
            Action::OpenExample(example) => self.open_example(context, example),
            Action::Import { file, name } => self.import(context, &file, name.as_deref()),
            Action::Bind { node, path } => {
                let edits = binding::bind(self.document.flow(), &node, &path).unwrap_or_default();
                self.edit_all(context, edits);
            }
            Action::Browse { node, setting } => self.choose_file(context, FilePurpose::Setting { node, setting }),
            Action::Navigate(node, kind) => self.open_navigator(context, &node, kind),
            Action::PickRange(node) => self.open_range_picker(&node),
            Action::AskToAllow => self.ask_to_allow(),
            Action::Allow(destinations) => {
                self.analyzer.allow(destinations);
                self.remember_allowed();
            }
            Action::SetSecret { name, value } => {
                self.analyzer.network_policy.secrets.insert(name, value);
            }
            Action::ChooseConnection(node) => {
                self.dialog = Some(Dialog::Connect(Box::new(ConnectDialog::new(&self.scene(), Some(node)))));
            }
            Action::UseConnection(choice) => self.use_connection(context, choice),
            Action::SetEnvironment(name) => self.analyzer.set_environment(name),
            Action::ChooseFile(purpose) => self.choose_file(context, purpose),
            Action::FileChosen(purpose, path) => self.use_chosen_file(context, purpose, path),
            Action::Save { then } => self.save(context, then),
            Action::Overwrite => {
                if let Some(path) = self.document.path().map(PathBuf::from) {
                    self.save_as(context, &path, None);
                }
            }
            Action::Reload => self.reload(context),
            Action::DiscardChanges(next) => self.perform(context, *next),
            Action::RestoreAutosave(abandoned) => self.restore_autosave(context, abandoned),
            Action::DeleteAutosave(abandoned) => abandoned.delete(),
            Action::OpenExternally(path) => self.open_externally(&path),
        }
    }

    fn open_externally(&mut self, path: &Path) {
        let no_program = |_| Error::io(format!("This system has no program for {}", path.display()));
        self.ok_or_show_error("It could not be opened", open::that_detached(path).map_err(no_program));
    }

    fn perform_command(&mut self, context: &egui::Context, command: Command) {
        let flow = self.document.flow();
        match command {
            Command::New => self.replace_document(context, Document::new(Flow::default(), self.home.clone())),
            Command::Open => self.choose_file(context, FilePurpose::Open),
            Command::AddData => self.choose_file(context, FilePurpose::AddData),
            Command::AddFolder => self.choose_file(context, FilePurpose::AddFolder),
            Command::Connections => {
                self.dialog = Some(Dialog::Connect(Box::new(ConnectDialog::new(&self.scene(), None))))
            }
            Command::ShowFiles => {
                self.dialog = Some(Dialog::SourceFiles(SourceFilesDialog::new(self.selection[0].clone())))
            }
            Command::Save => self.save(context, None),
            Command::SaveAs => self.choose_file(context, FilePurpose::SaveAs { then: None }),
            Command::Import => self.choose_file(context, FilePurpose::Import),
            Command::Export => self.dialog = Some(Dialog::Export(Default::default())),
            Command::Bind => self.dialog = Some(Dialog::Bind(Default::default())),
            Command::Quit => {
                self.is_quitting = true;
                context.send_viewport_cmd(ViewportCommand::Close);
            }
            Command::Undo => self.undo(),
            Command::Redo => self.document.redo(),
            Command::Cut => {
                self.copy(context);
                self.delete_selection(context);
            }
            Command::Copy => self.copy(context),
            Command::CopyWithHeaders => {
                if !self.preview.copy(context, &self.analyzer, true) {
                    self.show_toast(context, "Select the cells to copy first");
                }
            }
            Command::Paste => context.send_viewport_cmd(ViewportCommand::RequestPaste),
            Command::Duplicate => self.paste(context, &self.selection_as_text()),
            Command::Delete => self.delete_selection(context),
            Command::SelectAll => {
                if !self.preview.select_all() {
                    self.selection = flow.nodes.iter().map(|node| node.name.clone()).collect();
                }
            }
            Command::Rename => {
                self.trail = None;
                self.rename_selection();
            }
            Command::Note => {
                self.trail = None;
                self.settings.wanted_setting = Some(nodes::NOTE.key);
                self.is_canvas_only = false;
            }
            Command::MakeFlowlet => self.make_flowlet(context),
            Command::OpenFlowlet => self.open_flowlet(context),
            // Closing the document has done all of it.
            Command::LeaveFlowlet => {}
            Command::OwnFunctions => self.dialog = Some(Dialog::OwnFunctions),
            Command::ImportFactory => self.choose_file(context, FilePurpose::ImportFactory),
            Command::Group => self.group_selection(context),
            Command::Ungroup => self.ungroup_selection(context),
            Command::Fold => self.toggle_folding(context),
            Command::Connect => self.dialog = Some(Dialog::CommandPalette(CommandPalette::new(Scope::Inputs))),
            Command::ColumnMenu => self.preview.open_column_menu(context),
            Command::Why | Command::Where | Command::SaveTest => match self.preview.action_for(command, &self.analyzer)
            {
                Some(action) => self.perform(context, action),
                None => self.show_toast(context, "Select some cells first"),
            },
            Command::ShowChanges => self.perform(context, Action::ShowChanges(self.selection[0].clone())),
            Command::ShowTests => self.dialog = Some(Dialog::Tests),
            Command::Run => self.start_run(context),
            Command::CancelRun => {
                if let Some(run) = &self.run {
                    run.control.cancel();
                }
            }
            Command::ShowReport => self.dialog = Some(Dialog::Report),
            Command::AddNode => self.canvas.open_node_picker(self.after_selection()),
            Command::FlattenEverything => {
                self.dialog = Some(Dialog::Flatten(Box::new(FlattenDialog::new(&self.selection[0]))));
            }
            Command::Nest => self.nest_at(context, self.after_selection()),
            Command::Parameters => self.dialog = Some(Dialog::Parameters(ParametersDialog::new(flow))),
            Command::Refresh => self.analyzer.start_over(),
            Command::ZoomIn => self.canvas.zoom_by(ZOOM_STEP),
            Command::ZoomOut => self.canvas.zoom_by(1.0 / ZOOM_STEP),
            Command::Fit => self.canvas.fit(),
            Command::Tidy => self.tidy(context),
            Command::CanvasOnly => {
                self.focus_pane(context, Pane::Canvas);
                self.is_canvas_only = !self.is_canvas_only;
            }
            Command::TogglePalette => self.hides_palette = !self.hides_palette,
            Command::NextPane => self.cycle_panes(context, false),
            Command::PreviousPane => self.cycle_panes(context, true),
            Command::FindNode => self.dialog = Some(Dialog::CommandPalette(CommandPalette::new(Scope::Nodes))),
            Command::Search => {
                self.is_canvas_only = false;
                context.memory_mut(|memory| memory.request_focus(egui::Id::new("search")));
            }
            Command::SwitchTheme => {
                let is_dark = context.theme() == egui::Theme::Light;
                context.set_theme(egui::Theme::from_dark_mode(is_dark));
                self.persistence.update_preferences(|preferences| preferences.is_dark = Some(is_dark));
            }
            Command::Functions => self.dialog = Some(Dialog::Functions(Default::default())),
            Command::ShowVersion => self.show_toast(context, concat!("Flowmill ", env!("CARGO_PKG_VERSION"))),
            Command::Shortcuts => self.dialog = Some(Dialog::Shortcuts),
            Command::OpenLog => self.open_externally(&self.persistence.folder.join(LOG_FILE)),
            Command::OpenPalette => {
                self.dialog = Some(Dialog::CommandPalette(CommandPalette::new(Scope::CommandsAndNodes)))
            }
        }
    }

    /// Applies an edit and any others that follow from it, such as renaming a column where later nodes use it.
    pub(super) fn edit(&mut self, context: &egui::Context, edit: Edit) {
        let may_have_follow_ups = matches!(edit, Edit::Rename { .. } | Edit::Configure { .. });
        let flow_before = may_have_follow_ups.then(|| self.document.flow().clone());
        let node_to_allow = match &edit {
            Edit::Configure { node, setting, .. } if self.edit_implies_consent(node, setting) => Some(node),
            _ => None,
        };
        if let Err(error) = self.document.apply(edit.clone()) {
            return self.show_toast(context, widgets::sentence(&error.text()));
        }
        if let Some(node) = node_to_allow {
            self.extract_secrets(context);
            self.allow_node(node);
        }
        if let Some(flow_before) = flow_before {
            self.edit_all(context, rename::follow_up_edits(&flow_before, self.document.flow(), &edit));
        }
        if let Edit::Rename { node, to } = &edit {
            self.preview.chart.hand_on(node, to);
        }
        if let Edit::Rename { node, to } = edit
            && let Some(selected) = self.selection.iter_mut().find(|name| **name == node)
        {
            *selected = to;
        }
    }

    pub(super) fn edit_all(&mut self, context: &egui::Context, edits: impl IntoIterator<Item = Edit>) {
        for edit in edits {
            self.edit(context, edit);
        }
    }

    pub(super) fn add(&mut self, node: Node, at: InsertAt) {
        let is_new_sink = sink::KIND.matches(&node) && node.settings.is_empty();
        let (edits, name) = insert::add(self.document.flow(), self.document.folder(), node, at);
        for edit in edits {
            if self.document.apply(edit).is_err() {
                return;
            }
        }
        if is_new_sink {
            let columns = |port: &Port| self.analyzer.columns(port);
            for edit in output::keep_nesting(self.document.flow(), self.document.folder(), &name, columns) {
                _ = self.document.apply(edit);
            }
            // Each run would otherwise replace the earlier rows with the new ones.
            if let Some(edit) = output::keep_earlier_rows(self.document.flow(), &name) {
                _ = self.document.apply(edit);
            }
        }
        self.reveal(name);
    }

    fn add_inline(&mut self, context: &egui::Context, port: &Port, chain: Vec<Node>) {
        self.document.end_gesture();
        let added = inline::add_nodes(self.document.flow(), port, chain, self.open_step.take().as_ref());
        let applied = added.and_then(|(edits, name)| {
            edits.into_iter().try_for_each(|edit| self.document.apply(edit))?;
            Ok(name)
        });
        match applied {
            Ok(name) => self.reveal(name),
            Err(error) => self.show_toast(context, widgets::sentence(&error.text())),
        }
    }

    fn add_sink(&mut self) {
        let flow = self.document.flow();
        let is_used = |node: &Node| flow.nodes.iter().flat_map(|it| &it.inputs).any(|input| input.node == node.name);
        let at = match flow.nodes.iter().rfind(|node| !is_used(node)) {
            Some(last) => InsertAt::After(nodes::first_port(last)),
            None => InsertAt::Free,
        };
        self.add(insert::node(&sink::KIND), at);
    }

    /// Where a new node goes: after the output of the selected node that the preview shows.
    fn after_selection(&self) -> InsertAt {
        let scene = self.scene();
        match scene.selected_node() {
            Some(node) => scene.insert_after(&self.preview.port_of(node)),
            None => InsertAt::Free,
        }
    }

    fn selection_as_text(&self) -> String {
        clipboard::copy(self.document.flow(), self.document.folder(), &self.selection)
    }

    /// Copies the selected cells if the grid was clicked last, and otherwise the selected nodes.
    fn copy(&mut self, context: &egui::Context) {
        if self.preview.has_focus() {
            self.preview.copy(context, &self.analyzer, false);
        } else {
            context.copy_text(self.selection_as_text());
        }
    }

    fn paste(&mut self, context: &egui::Context, text: &str) {
        let Some((edits, names)) = clipboard::paste(self.document.flow(), self.document.folder(), text) else {
            return self.paste_table(context, text);
        };
        self.edit_all(context, edits);
        self.canvas.fit();
        self.selection = names;
    }

    fn delete_selection(&mut self, context: &egui::Context) {
        if !self.preview.has_focus() {
            self.edit_all(context, self.selection.clone().into_iter().map(Edit::Remove));
        }
    }

    /// Starts a run, unless the user must first allow a connection. Remote sources are fetched again, so that the run
    /// gets current rows and the previews then show the same ones.
    fn start_run(&mut self, context: &egui::Context) {
        self.ask_to_allow();
        if self.analyzer.awaiting().next().is_some() {
            return;
        }
        if !self.analyzer.allowed().is_empty() {
            self.analyzer.fetch_again();
        }
        self.follow_analysis(context);
        let engine = self.analyzer.engine.clone();
        let job = Job { opened: None, starts_over: false, ..Job::clone(self.analyzer.job()) };
        let start = Instant::now();
        self.run = Some(Task::start(context, move |control, _| {
            let recovery_notes = engine.recover(&job, control)?;
            let result = engine.run(&job, control);
            Ok(RunOutcome { result, recovery_notes, seconds: start.elapsed().as_secs_f64() })
        }));
    }

    fn reset_state(&mut self, node: &str) {
        let increment = self.analyzer.compiled().and_then(|flow| flow.nodes.get(node)?.plan.increment.clone());
        let Some((file, increment)) = self.document.path().zip(increment) else { return };
        self.ok_or_show_error("Nothing was changed", crate::engine::state::reset(file, &increment));
        self.analyzer.refresh();
    }

    /// Shows the run's report once it has ended.
    pub(super) fn poll_run(&mut self, context: &egui::Context) {
        let Some(ended) = self.run.as_mut().and_then(Task::poll) else { return };
        let was_cancelled = self.run.take().is_some_and(|run| run.control.check().is_err());
        let outcome =
            ended.unwrap_or_else(|error| RunOutcome { result: Err(vec![error]), recovery_notes: vec![], seconds: 0.0 });
        if was_cancelled && outcome.result.is_err() {
            return self.show_toast(context, "The run was cancelled, and nothing was written");
        }
        self.document.flow().log_outline();
        match &outcome.result {
            Ok(_) => log::line(format_args!("ran in {:.2} s", outcome.seconds)),
            Err(problems) => problems.iter().for_each(log::error),
        }
        self.last_run = Some(outcome);
        if self.document.flow().nodes.iter().any(incremental::is_incremental) {
            self.analyzer.refresh();
        }
        self.settings.forget_tables();
        self.dialog.get_or_insert(Dialog::Report);
    }
}
