//! The one list of commands, behind the menus, the shortcuts and the command palette.

use egui::{Button, Key, KeyboardShortcut, Modifiers, Ui};

use super::widgets::{self, Named, icon};
use super::{Action, Scene};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    New,
    Open,
    AddData,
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
    Paste,
    Duplicate,
    Delete,
    SelectAll,
    Rename,
    Note,
    Run,
    CancelRun,
    ShowReport,
    AddNode,
    FlattenEverything,
    Parameters,
    Refresh,
    ZoomIn,
    ZoomOut,
    Fit,
    Tidy,
    Search,
    SwitchTheme,
    Palette,
}

struct Entry {
    command: Command,
    menu: &'static str,
    label: &'static str,
    icon: &'static str,
    shortcut: Option<KeyboardShortcut>,
    /// It starts a new group in its menu.
    is_apart: bool,
}

const fn entry(command: Command, menu: &'static str, label: &'static str, icon: &'static str) -> Entry {
    Entry { command, menu, label, icon, shortcut: None, is_apart: false }
}

impl Entry {
    const fn key(self, modifiers: Modifiers, key: Key) -> Self {
        Self { shortcut: Some(KeyboardShortcut::new(modifiers, key)), ..self }
    }

    const fn apart(self) -> Self {
        Self { is_apart: true, ..self }
    }
}

const BARE: Modifiers = Modifiers::NONE;
const CTRL: Modifiers = Modifiers::COMMAND;
const CTRL_SHIFT: Modifiers = Modifiers::COMMAND.plus(Modifiers::SHIFT);

pub const MENUS: [&str; 4] = ["File", "Edit", "Flow", "View"];

const ENTRIES: &[Entry] = &[
    entry(Command::New, "File", "New flow", icon::FILE_PLUS).key(CTRL, Key::N),
    entry(Command::Open, "File", "Open a flow…", icon::FOLDER_OPEN).key(CTRL, Key::O),
    entry(Command::AddData, "File", "Add a data file…", icon::FILE_ARROW_DOWN).key(CTRL, Key::I),
    entry(Command::Save, "File", "Save", icon::FLOPPY_DISK).key(CTRL, Key::S).apart(),
    entry(Command::SaveAs, "File", "Save as…", icon::FLOPPY_DISK_BACK).key(CTRL_SHIFT, Key::S),
    entry(Command::Import, "File", "Import from ADF…", icon::DOWNLOAD_SIMPLE).apart(),
    entry(Command::Export, "File", "Export to ADF, Spark or JSON…", icon::EXPORT).key(CTRL, Key::E),
    entry(Command::Quit, "File", "Quit", icon::SIGN_OUT).key(CTRL, Key::Q).apart(),
    entry(Command::Undo, "Edit", "Undo", icon::ARROW_U_UP_LEFT).key(CTRL, Key::Z),
    entry(Command::Redo, "Edit", "Redo", icon::ARROW_U_UP_RIGHT).key(CTRL_SHIFT, Key::Z),
    entry(Command::Cut, "Edit", "Cut", icon::SCISSORS).key(CTRL, Key::X).apart(),
    entry(Command::Copy, "Edit", "Copy", icon::COPY).key(CTRL, Key::C),
    entry(Command::Paste, "Edit", "Paste", icon::CLIPBOARD).key(CTRL, Key::V),
    entry(Command::Duplicate, "Edit", "Duplicate", icon::COPY_SIMPLE).key(CTRL, Key::D),
    entry(Command::Delete, "Edit", "Delete", icon::TRASH).key(BARE, Key::Delete),
    entry(Command::SelectAll, "Edit", "Select all", icon::SELECTION_ALL).key(CTRL, Key::A).apart(),
    entry(Command::Rename, "Edit", "Rename", icon::PENCIL_SIMPLE).key(BARE, Key::F2),
    entry(Command::Note, "Edit", "Write a note", icon::NOTE),
    entry(Command::Run, "Flow", "Run", icon::PLAY).key(CTRL, Key::R),
    entry(Command::CancelRun, "Flow", "Cancel the run", icon::STOP).key(CTRL, Key::Period),
    entry(Command::ShowReport, "Flow", "Show the last run's report", icon::LIST_CHECKS),
    entry(Command::AddNode, "Flow", "Add a node…", icon::PLUS).key(BARE, Key::A).apart(),
    entry(Command::FlattenEverything, "Flow", "Flatten everything", icon::TREE_STRUCTURE),
    entry(Command::Parameters, "Flow", "Parameters…", icon::SLIDERS_HORIZONTAL),
    entry(Command::Bind, "Flow", "Bind sources and sinks…", icon::LINK),
    entry(Command::Refresh, "Flow", "Read the sources again", icon::ARROW_CLOCKWISE).key(BARE, Key::F5),
    entry(Command::ZoomIn, "View", "Zoom in", icon::MAGNIFYING_GLASS_PLUS).key(CTRL, Key::Equals),
    entry(Command::ZoomOut, "View", "Zoom out", icon::MAGNIFYING_GLASS_MINUS).key(CTRL, Key::Minus),
    entry(Command::Fit, "View", "Fit to view", icon::CORNERS_OUT).key(CTRL, Key::Num0),
    entry(Command::Tidy, "View", "Tidy the layout", icon::MAGIC_WAND).key(CTRL, Key::L),
    entry(Command::Search, "View", "Search the rows", icon::MAGNIFYING_GLASS).key(CTRL, Key::F).apart(),
    entry(Command::SwitchTheme, "View", "Switch between light and dark", icon::CIRCLE_HALF),
    entry(Command::Palette, "View", "Find a command…", icon::COMMAND).key(CTRL, Key::K),
];

/// Other keys that people reach for.
const SECOND_KEYS: [(Modifiers, Key, Command); 3] =
    [(CTRL, Key::Y, Command::Redo), (BARE, Key::Backspace, Command::Delete), (CTRL, Key::Plus, Command::ZoomIn)];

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
            Self::Cut | Self::Copy | Self::Duplicate | Self::Delete => !scene.selection.is_empty(),
            Self::Rename | Self::Note | Self::Search => scene.selected_node().is_some(),
            Self::Run => scene.running.is_none() && !scene.flow.nodes.is_empty(),
            Self::CancelRun => scene.running.is_some(),
            Self::ShowReport => scene.has_report,
            Self::FlattenEverything => scene.selected_node().is_some_and(|node| node.kind == "source"),
            Self::SelectAll | Self::Fit | Self::Tidy | Self::Export | Self::Bind => !scene.flow.nodes.is_empty(),
            _ => true,
        }
    }

    /// A text field that has the keyboard keeps the keys that mean something in it.
    fn yields_to_text(self) -> bool {
        matches!(
            self,
            Self::Undo
                | Self::Redo
                | Self::Cut
                | Self::Copy
                | Self::Paste
                | Self::SelectAll
                | Self::Delete
                | Self::AddNode
                | Self::Duplicate
        )
    }

    pub fn pressed(context: &egui::Context) -> Option<Self> {
        let is_typing = context.text_edit_focused();
        let first = ENTRIES.iter().filter_map(|entry| Some((entry.shortcut?, entry.command)));
        let mut keys: Vec<_> = first
            .chain(SECOND_KEYS.map(|(modifiers, key, command)| (KeyboardShortcut::new(modifiers, key), command)))
            .collect();
        // egui lets a shortcut match with Shift held too.
        keys.sort_by_key(|(shortcut, _)| !shortcut.modifiers.shift);
        keys.retain(|(_, command)| !(is_typing && command.yields_to_text()));
        context.input_mut(|input| {
            // The system turns these two shortcuts into events of their own.
            let of_clipboard = |event: &egui::Event| match event {
                egui::Event::Copy => Some(Self::Copy),
                egui::Event::Cut => Some(Self::Cut),
                _ => None,
            };
            let by_event = input.events.iter().find_map(of_clipboard).filter(|_| !is_typing);
            by_event.or_else(|| {
                keys.into_iter().find(|(shortcut, _)| input.consume_shortcut(shortcut)).map(|(_, command)| command)
            })
        })
    }

    pub fn button(self, ui: &Ui) -> Button<'static> {
        let shortcut = self.entry().shortcut.map(|shortcut| ui.ctx().format_shortcut(&shortcut)).unwrap_or_default();
        Button::new((widgets::glyph(self.icon()), self.label())).shortcut_text(shortcut)
    }

    pub fn menu_item(self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        if ui.add_enabled(self.is_enabled(scene), self.button(ui)).named(self.label()).clicked() {
            actions.push(Action::Command(self));
        }
    }
}

pub fn menu(ui: &mut Ui, name: &str, scene: &Scene, actions: &mut Vec<Action>) {
    ui.set_min_width(250.0);
    ui.spacing_mut().item_spacing.y = 2.0;
    for entry in ENTRIES.iter().filter(|entry| entry.menu == name) {
        if entry.is_apart {
            ui.separator();
        }
        entry.command.menu_item(ui, scene, actions);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_commands_share_a_shortcut() {
        let second = SECOND_KEYS.map(|(modifiers, key, _)| KeyboardShortcut::new(modifiers, key));
        let all: Vec<_> = ENTRIES.iter().filter_map(|entry| entry.shortcut).chain(second).collect();
        assert_eq!(all.iter().collect::<std::collections::HashSet<_>>().len(), all.len());
    }

    #[test]
    fn every_kind_has_its_icon() {
        crate::nodes::kinds().for_each(|kind| assert_ne!(widgets::kind_icon(kind), icon::QUESTION, "{}", kind.name));
    }
}
