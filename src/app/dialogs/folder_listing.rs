//! The list of a folder's entries in the built-in file chooser, in which several files can be ticked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use egui::{Button, Frame, ScrollArea, Ui, vec2};

use crate::app::memo::Memo;
use crate::app::widgets::{self, Named, icon};
use crate::flow::is_flow_file;

pub const PARENT_FOLDER: &str = "..";
const LIST_HEIGHT: f32 = 250.0;
const ROW_HEIGHT: f32 = 25.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Choosing {
    File,
    Files,
    Folder,
}

#[derive(Clone)]
pub struct FolderEntry {
    pub name: String,
    pub is_folder: bool,
}

#[derive(Default)]
pub struct FolderListing {
    entries: Memo<PathBuf, Vec<FolderEntry>>,
    /// They stay ticked while another folder is browsed.
    pub ticked: BTreeSet<PathBuf>,
    /// The file that was ticked last, from which Shift ticks a range.
    anchor: Option<PathBuf>,
}

impl FolderListing {
    /// Returns the entry that was clicked. Once a file is ticked, or with Ctrl or Shift, a click on a file ticks it instead.
    pub fn show(&mut self, ui: &mut Ui, folder: &Path, lists_flows: bool, choosing: Choosing) -> Option<FolderEntry> {
        let entries = self.entries.get(folder.to_owned(), || list_folder(folder, lists_flows));
        let modifiers = ui.input(|input| input.modifiers);
        let click_ticks = !self.ticked.is_empty() || modifiers.command || modifiers.shift;
        let mut clicked = None;
        let mut toggled = None;
        Frame::canvas(ui.style()).inner_margin(4).show(ui, |ui| {
            ui.spacing_mut().item_spacing = vec2(2.0, 0.0);
            let scroll =
                ScrollArea::vertical().id_salt(folder).max_height(LIST_HEIGHT).min_scrolled_height(LIST_HEIGHT);
            scroll.auto_shrink(false).show_rows(ui, ROW_HEIGHT, entries.len(), |ui, visible| {
                for index in visible {
                    let entry = &entries[index];
                    let can_tick = choosing == Choosing::Files && !entry.is_folder;
                    ui.horizontal(|ui| {
                        ui.set_height(ROW_HEIGHT);
                        if choosing == Choosing::Files {
                            let mut is_ticked = self.ticked.contains(&folder.join(&entry.name));
                            let builder =
                                if can_tick { egui::UiBuilder::new() } else { egui::UiBuilder::new().invisible() };
                            let checkbox =
                                ui.scope_builder(builder, |ui| widgets::checkbox(ui, &mut is_ticked, "")).inner;
                            if checkbox.named(format!("Tick {}", entry.name)).changed() {
                                toggled = Some(index);
                            }
                        }
                        if entry_button(ui, entry, entry.is_folder || choosing != Choosing::Folder) {
                            if can_tick && click_ticks { toggled = Some(index) } else { clicked = Some(entry.clone()) }
                        }
                    });
                }
            });
        });
        if let Some(index) = toggled {
            let path = folder.join(&entries[index].name);
            let anchor = entries.iter().position(|entry| Some(folder.join(&entry.name)) == self.anchor);
            if let (Some(anchor), true) = (anchor, modifiers.shift) {
                let range = &entries[anchor.min(index)..=anchor.max(index)];
                self.ticked.extend(range.iter().map(|entry| folder.join(&entry.name)));
            } else if !self.ticked.remove(&path) {
                self.ticked.insert(path.clone());
            }
            self.anchor = Some(path);
        }
        clicked
    }
}

/// Returns whether it was clicked.
fn entry_button(ui: &mut Ui, entry: &FolderEntry, is_enabled: bool) -> bool {
    let icon = widgets::glyph(if entry.is_folder { icon::FOLDER } else { icon::FILE });
    let button = Button::new((icon, entry.name.as_str(), egui::Atom::grow())).frame_when_inactive(false);
    let button = button.truncate().min_size(vec2(ui.available_width(), ROW_HEIGHT));
    ui.add_enabled(is_enabled, button).named(&entry.name).clicked()
}

/// Lists the subfolders, and then either the flows or the other files. Hidden entries are left out.
fn list_folder(folder: &Path, lists_flows: bool) -> Vec<FolderEntry> {
    let mut entries = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && entry.path().is_dir());
        if !name.starts_with('.') && (is_folder || is_flow_file(Path::new(&name)) == lists_flows) {
            entries.push(FolderEntry { name, is_folder });
        }
    }
    entries.sort_by_cached_key(|entry| (!entry.is_folder, entry.name.to_lowercase()));
    if folder.parent().is_some() {
        entries.insert(0, FolderEntry { name: PARENT_FOLDER.into(), is_folder: true });
    }
    entries
}
