//! The one list of commands, which defines the menus, the shortcuts and the command palette.

use egui::{Button, Key, KeyboardShortcut, Modifiers, Ui};

use super::dialogs::several_tables;
use super::trail::Question;
use super::widgets::{self, Named, icon};
use super::{Action, Scene};
use crate::authoring::navigation;
use crate::nodes::kinds::{sink, source};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    New,
    Open,
    AddData,
    AddFolder,
    Connections,
    ShowFiles,
    Save,
    SaveAs,
    Import,
    Export,
    Bind,
    Quit,
    Undo,
    Redo,
    Cut,
    Copy,
    CopyWithHeaders,
    Paste,
    Duplicate,
    Delete,
    SelectAll,
    Rename,
    Note,
    Group,
    MakeFlowlet,
    OpenFlowlet,
    LeaveFlowlet,
    Ungroup,
    Fold,
    Connect,
    ColumnMenu,
    Run,
    CancelRun,
    ShowReport,
    Why,
    Where,
    ShowChanges,
    SaveTest,
    ShowTests,
    AddNode,
    FlattenEverything,
    Nest,
    Parameters,
    OwnFunctions,
    ImportFactory,
    Refresh,
    ZoomIn,
    ZoomOut,
    Fit,
    Tidy,
    CanvasOnly,
    TogglePalette,
    NextPane,
    PreviousPane,
    FindNode,
    Search,
    SwitchTheme,
    OpenPalette,
    Functions,
    Shortcuts,
    OpenLog,
    ShowVersion,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Menu {
    File,
    Edit,
    Flow,
    View,
    Help,
}

struct Entry {
    command: Command,
    menu: Menu,
    label: &'static str,
    icon: &'static str,
    shortcut: Option<KeyboardShortcut>,
    /// Whether a separator comes before it in its menu.
    starts_group: bool,
}

const fn entry(command: Command, menu: Menu, label: &'static str, icon: &'static str) -> Entry {
    Entry { command, menu, label, icon, shortcut: None, starts_group: false }
}

impl Entry {
    const fn key(self, modifiers: Modifiers, key: Key) -> Self {
        Self { shortcut: Some(KeyboardShortcut::new(modifiers, key)), ..self }
    }

    const fn new_group(self) -> Self {
        Self { starts_group: true, ..self }
    }
}

const BARE: Modifiers = Modifiers::NONE;
const CTRL: Modifiers = Modifiers::COMMAND;
const CTRL_SHIFT: Modifiers = Modifiers::COMMAND.plus(Modifiers::SHIFT);

const ENTRIES: &[Entry] = &[
    entry(Command::New, Menu::File, "New flow", icon::FILE_PLUS).key(CTRL, Key::N),
    entry(Command::Open, Menu::File, "Open a flow…", icon::FOLDER_OPEN).key(CTRL, Key::O),
    entry(Command::AddData, Menu::File, "Add data files…", icon::FILE_ARROW_DOWN).key(CTRL, Key::I),
    entry(Command::AddFolder, Menu::File, "Add a folder…", icon::FOLDER_PLUS),
    entry(Command::Connections, Menu::File, "Connect to a database…", icon::DATABASE),
    entry(Command::Save, Menu::File, "Save", icon::FLOPPY_DISK).key(CTRL, Key::S).new_group(),
    entry(Command::SaveAs, Menu::File, "Save as…", icon::FLOPPY_DISK_BACK).key(CTRL_SHIFT, Key::S),
    entry(Command::Import, Menu::File, "Import from ADF…", icon::DOWNLOAD_SIMPLE).new_group(),
    entry(Command::ImportFactory, Menu::File, "Import a whole factory…", icon::FACTORY),
    entry(Command::Export, Menu::File, "Export to ADF, Spark or JSON…", icon::EXPORT).key(CTRL, Key::E),
    entry(Command::Quit, Menu::File, "Quit", icon::SIGN_OUT).key(CTRL, Key::Q).new_group(),
    entry(Command::Undo, Menu::Edit, "Undo", icon::ARROW_U_UP_LEFT).key(CTRL, Key::Z),
    entry(Command::Redo, Menu::Edit, "Redo", icon::ARROW_U_UP_RIGHT).key(CTRL_SHIFT, Key::Z),
    entry(Command::Cut, Menu::Edit, "Cut", icon::SCISSORS).key(CTRL, Key::X).new_group(),
    entry(Command::Copy, Menu::Edit, "Copy", icon::COPY).key(CTRL, Key::C),
    entry(Command::CopyWithHeaders, Menu::Edit, "Copy cells with headers", icon::TABLE).key(CTRL_SHIFT, Key::C),
    entry(Command::Paste, Menu::Edit, "Paste", icon::CLIPBOARD).key(CTRL, Key::V),
    entry(Command::Duplicate, Menu::Edit, "Duplicate", icon::COPY_SIMPLE).key(CTRL, Key::D),
    entry(Command::Delete, Menu::Edit, "Delete", icon::TRASH).key(BARE, Key::Delete),
    entry(Command::SelectAll, Menu::Edit, "Select all", icon::SELECTION_ALL).key(CTRL, Key::A).new_group(),
    entry(Command::Rename, Menu::Edit, "Rename", icon::PENCIL_SIMPLE).key(BARE, Key::F2),
    entry(Command::Note, Menu::Edit, "Add a note", icon::NOTE),
    entry(Command::MakeFlowlet, Menu::Edit, "Make a flowlet", icon::PACKAGE).new_group(),
    entry(Command::OpenFlowlet, Menu::Edit, "Open the flowlet", icon::ARROW_SQUARE_IN),
    entry(Command::LeaveFlowlet, Menu::Edit, "Back to the calling flow", icon::ARROW_LEFT),
    entry(Command::Group, Menu::Edit, "Group", icon::SELECTION_PLUS).key(CTRL, Key::G).new_group(),
    entry(Command::Ungroup, Menu::Edit, "Ungroup", icon::SELECTION_SLASH).key(CTRL_SHIFT, Key::G),
    entry(Command::Fold, Menu::Edit, "Fold or unfold", icon::ARROWS_IN_SIMPLE).key(BARE, Key::F),
    entry(Command::Run, Menu::Flow, "Run", icon::PLAY).key(CTRL, Key::R),
    entry(Command::CancelRun, Menu::Flow, "Cancel the run", icon::STOP).key(CTRL, Key::Period),
    entry(Command::ShowReport, Menu::Flow, "Show the last run's report", icon::LIST_CHECKS),
    entry(Command::Why, Menu::Flow, Question::Why.label(), icon::QUESTION).new_group(),
    entry(Command::Where, Menu::Flow, Question::Where.label(), icon::PATH),
    entry(Command::ShowChanges, Menu::Flow, "Show the sink's changes…", icon::GIT_DIFF),
    entry(Command::SaveTest, Menu::Flow, "Save as test", icon::FLASK),
    entry(Command::ShowTests, Menu::Flow, "Tests…", icon::CHECKS),
    entry(Command::AddNode, Menu::Flow, "Add a node…", icon::PLUS).key(BARE, Key::A).new_group(),
    entry(Command::Connect, Menu::Flow, "Wire an input…", icon::PLUGS_CONNECTED).key(BARE, Key::W),
    entry(Command::ColumnMenu, Menu::Flow, "Column menu", icon::CARET_DOWN).key(Modifiers::ALT, Key::ArrowDown),
    entry(Command::FlattenEverything, Menu::Flow, "Flatten everything…", icon::TREE_STRUCTURE),
    entry(Command::Nest, Menu::Flow, "Nest the rows…", icon::BRACKETS_CURLY),
    entry(Command::ShowFiles, Menu::Flow, "Compare the source's files…", icon::FILES),
    entry(Command::Parameters, Menu::Flow, "Parameters…", icon::SLIDERS_HORIZONTAL),
    entry(Command::OwnFunctions, Menu::Flow, "Your functions…", icon::FUNCTION),
    entry(Command::Bind, Menu::Flow, "Bind sources and sinks…", icon::LINK),
    entry(Command::Refresh, Menu::Flow, "Read the sources again", icon::ARROW_CLOCKWISE).key(BARE, Key::F5),
    entry(Command::ZoomIn, Menu::View, "Zoom in", icon::MAGNIFYING_GLASS_PLUS).key(CTRL, Key::Equals),
    entry(Command::ZoomOut, Menu::View, "Zoom out", icon::MAGNIFYING_GLASS_MINUS).key(CTRL, Key::Minus),
    entry(Command::Fit, Menu::View, "Fit to view", icon::CORNERS_OUT).key(CTRL, Key::Num0),
    entry(Command::Tidy, Menu::View, "Tidy the layout", icon::MAGIC_WAND).key(CTRL, Key::L),
    entry(Command::CanvasOnly, Menu::View, "Canvas only", icon::FRAME_CORNERS).key(BARE, Key::F11).new_group(),
    entry(Command::TogglePalette, Menu::View, "Show or hide the palette", icon::SIDEBAR_SIMPLE),
    entry(Command::NextPane, Menu::View, "Next pane", icon::ARROW_LINE_RIGHT).key(BARE, Key::F6),
    entry(Command::PreviousPane, Menu::View, "Previous pane", icon::ARROW_LINE_LEFT).key(Modifiers::SHIFT, Key::F6),
    entry(Command::FindNode, Menu::View, "Search the nodes…", icon::MAGNIFYING_GLASS).key(CTRL, Key::F).new_group(),
    entry(Command::Search, Menu::View, "Search the rows", icon::LIST_MAGNIFYING_GLASS).key(CTRL_SHIFT, Key::F),
    entry(Command::SwitchTheme, Menu::View, "Switch between light and dark", icon::CIRCLE_HALF),
    entry(Command::OpenPalette, Menu::View, "Find a command or a node…", icon::COMMAND).key(CTRL, Key::K),
    entry(Command::Functions, Menu::Help, "Functions…", icon::FUNCTION).key(BARE, Key::F1),
    entry(Command::Shortcuts, Menu::Help, "Keyboard shortcuts", icon::KEYBOARD).key(CTRL, Key::Slash),
    entry(Command::OpenLog, Menu::Help, "Open the log for a bug report", icon::BUG).new_group(),
    entry(Command::ShowVersion, Menu::Help, "Show the version", icon::INFO),
];

/// Other shortcuts that people expect. They work but are not shown in the menus.
const ALTERNATIVE_SHORTCUTS: [(KeyboardShortcut, Command); 3] = [
    (KeyboardShortcut::new(CTRL, Key::Y), Command::Redo),
    (KeyboardShortcut::new(BARE, Key::Backspace), Command::Delete),
    (KeyboardShortcut::new(CTRL, Key::Plus), Command::ZoomIn),
];

fn shortcuts() -> impl Iterator<Item = (KeyboardShortcut, Command)> {
    ENTRIES.iter().filter_map(|entry| Some((entry.shortcut?, entry.command))).chain(ALTERNATIVE_SHORTCUTS)
}

/// A shortcut as it is printed on the keys: `Ctrl+/`, where egui would spell out `Ctrl+Slash`.
pub fn shortcut_text(context: &egui::Context, shortcut: KeyboardShortcut) -> String {
    let key = shortcut.logical_key;
    let symbol = match key {
        Key::ArrowLeft => "←",
        Key::ArrowRight => "→",
        Key::ArrowUp => "↑",
        Key::ArrowDown => "↓",
        Key::Escape => "Esc",
        _ => key.symbol_or_name(),
    };
    let text = context.format_shortcut(&shortcut);
    let modifiers = text.strip_suffix(key.name()).or(text.strip_suffix(key.symbol_or_name()));
    format!("{}{symbol}", modifiers.unwrap_or_default())
}

impl Command {
    pub fn all() -> impl Iterator<Item = Self> {
        ENTRIES.iter().map(|entry| entry.command)
    }

    fn entry(self) -> &'static Entry {
        ENTRIES.iter().find(|entry| entry.command == self).expect("every command has an entry")
    }

    pub fn label(self) -> &'static str {
        self.entry().label
    }

    pub fn icon(self) -> &'static str {
        self.entry().icon
    }

    pub fn is_enabled(self, scene: &Scene) -> bool {
        match self {
            Self::Undo => scene.document.can_undo(),
            Self::Redo => scene.document.can_redo(),
            Self::Cut | Self::Copy | Self::Duplicate | Self::Delete | Self::Group | Self::MakeFlowlet => {
                !scene.selection.is_empty()
            }
            Self::OpenFlowlet => scene
                .selected_node()
                .is_some_and(|node| matches!(scene.analyzer.job().flowlets.get(&node.name), Some(Ok(_)))),
            Self::LeaveFlowlet => !scene.callers.is_empty(),
            Self::Ungroup | Self::Fold => scene.selection.iter().any(|node| scene.flow.group_of(node).is_some()),
            Self::Rename => scene.selected_node().is_some() || scene.flow.group_with(scene.selection).is_some(),
            Self::Connect => scene.selected_node().is_some_and(|node| !navigation::inputs_to_connect(node).is_empty()),
            Self::FindNode | Self::CanvasOnly => !scene.flow.nodes.is_empty(),
            Self::ColumnMenu | Self::Nest | Self::Note | Self::Search | Self::CopyWithHeaders => {
                scene.selected_node().is_some()
            }
            Self::Why | Self::Where | Self::SaveTest => scene.selected_node().is_some(),
            Self::ShowChanges => scene.selected_node().is_some_and(|node| sink::KIND.matches(node)),
            Self::Run => scene.running.is_none() && scene.callers.is_empty() && !scene.flow.nodes.is_empty(),
            Self::ShowFiles => scene.selected_node().is_some_and(|node| several_tables(scene, &node.name).is_some()),
            Self::CancelRun => scene.running.is_some(),
            Self::ShowReport => scene.last_run.is_some(),
            Self::FlattenEverything => scene.selected_node().is_some_and(|node| source::KIND.matches(node)),
            Self::SelectAll | Self::Fit | Self::Tidy | Self::Export | Self::Bind => !scene.flow.nodes.is_empty(),
            _ => true,
        }
    }

    /// Whether its shortcut also means something in a text field, which then gets the key while it has the focus.
    fn yields_to_text(self) -> bool {
        matches!(
            self,
            Self::Undo
                | Self::Redo
                | Self::Cut
                | Self::Copy
                | Self::CopyWithHeaders
                | Self::Paste
                | Self::SelectAll
                | Self::Delete
                | Self::AddNode
                | Self::Connect
                | Self::Fold
                | Self::ColumnMenu
                | Self::Duplicate
        )
    }

    /// The command whose shortcut was pressed in this frame. The key press is consumed.
    pub fn pressed(context: &egui::Context) -> Option<Self> {
        let is_typing = context.text_edit_focused();
        let mut shortcuts: Vec<_> =
            shortcuts().filter(|(_, command)| !(is_typing && command.yields_to_text())).collect();
        // Delete on a control that the keyboard has reached must not remove the node.
        if context.egui_wants_keyboard_input() {
            shortcuts.retain(|(_, command)| *command != Self::Delete);
        }
        // egui also matches a shortcut when Shift is held, so those with Shift are tried first.
        shortcuts.sort_by_key(|(shortcut, _)| !shortcut.modifiers.shift);
        let copy_modifiers = modifiers_at_copy(context);
        context.input_mut(|input| {
            // The system delivers these two shortcuts as events of their own.
            if !is_typing && let Some(modifiers) = copy_modifiers {
                return Some(if modifiers.shift { Self::CopyWithHeaders } else { Self::Copy });
            }
            if !is_typing && input.events.contains(&egui::Event::Cut) {
                return Some(Self::Cut);
            }
            let (_, command) = shortcuts.into_iter().find(|(shortcut, _)| input.consume_shortcut(shortcut))?;
            Some(command)
        })
    }

    pub fn icon_button(self, ui: &mut Ui, actions: &mut Vec<Action>) {
        if widgets::icon_button(ui, self.icon(), self.label()).clicked() {
            actions.push(Action::Command(self));
        }
    }

    pub fn button(self, ui: &Ui) -> Button<'static> {
        let shortcut = self.entry().shortcut.map(|shortcut| shortcut_text(ui.ctx(), shortcut)).unwrap_or_default();
        Button::new((widgets::glyph(self.icon()), self.label())).shortcut_text(shortcut)
    }

    pub fn menu_item(self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        if ui.add_enabled(self.is_enabled(scene), self.button(ui)).named(self.label()).clicked() {
            actions.push(Action::Command(self));
        }
    }
}

impl Menu {
    pub const ALL: [Self; 5] = [Self::File, Self::Edit, Self::Flow, Self::View, Self::Help];

    pub fn title(self) -> &'static str {
        match self {
            Self::File => "File",
            Self::Edit => "Edit",
            Self::Flow => "Flow",
            Self::View => "View",
            Self::Help => "Help",
        }
    }

    /// Its commands that have a shortcut, in order.
    pub fn shortcuts(self) -> impl Iterator<Item = (Command, KeyboardShortcut)> {
        ENTRIES
            .iter()
            .filter(move |entry| entry.menu == self)
            .filter_map(|entry| Some((entry.command, entry.shortcut?)))
    }

    pub fn show(self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        ui.set_min_width(250.0);
        ui.spacing_mut().item_spacing.y = 2.0;
        for entry in ENTRIES.iter().filter(|entry| entry.menu == self) {
            if entry.starts_group {
                ui.separator();
            }
            entry.command.menu_item(ui, scene, actions);
        }
    }
}

/// The modifiers that were held when Copy was pressed in this frame, if it was. The event does not carry them, and in a
/// slow frame they have been released again by its end.
fn modifiers_at_copy(context: &egui::Context) -> Option<Modifiers> {
    let id = egui::Id::new("modifiers of the last frame");
    let mut held = context.data(|data| data.get_temp(id)).unwrap_or(Modifiers::NONE);
    let at_end = context.input(|input| input.modifiers);
    context.data_mut(|data| data.insert_temp(id, at_end));
    context.input(|input| {
        for event in &input.events {
            match event {
                egui::Event::ModifiersChanged(modifiers) => held = *modifiers,
                egui::Event::Copy => return Some(held),
                _ => {}
            }
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_commands_share_a_shortcut() {
        let distinct: std::collections::HashSet<_> = shortcuts().map(|(shortcut, _)| shortcut).collect();
        assert_eq!(distinct.len(), shortcuts().count());
    }

    #[test]
    fn every_kind_has_its_icon() {
        for kind in crate::nodes::kinds() {
            assert_ne!(widgets::kind_icon(kind), icon::QUESTION, "{}", kind.name);
        }
    }
}
