//! The dialog of "Flatten everything": which tables, their names and keys, and where they are written.

use egui::{Button, ComboBox, Label, RichText, ScrollArea, Ui, vec2};

use super::{Answer, buttons_enabled, close_button, is_accepted, show_reading};
use crate::app::background::AsyncMemo;
use crate::app::row_reader::EngineReader;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::authoring::flatten_all::{Destination, DestinationKind, KeyFitness, Table, Tables};
use crate::authoring::insert;
use crate::authoring::output::OutputFormat;
use crate::diagnostics::messages;
use crate::engine::Control;

const ROW_HEIGHT: f32 = 26.0;
const INDENT: f32 = 18.0;
const MAX_INDENTS: usize = 5;
/// The widths of a table's tick and name, its row count and its key. Its columns get the rest.
const WIDTHS: [f32; 3] = [280.0, 90.0, 170.0];
/// The height of all that is not the list of tables, with room for a message.
const OTHER_HEIGHT: f32 = 400.0;

const DESTINATIONS: [(DestinationKind, &str, &str); 4] = [
    (DestinationKind::Folder, icon::FOLDER, "A folder of files"),
    (DestinationKind::Workbook, icon::TABLE, "One workbook"),
    (DestinationKind::Sqlite, icon::DATABASE, "One SQLite file"),
    (DestinationKind::Database, icon::GLOBE, "A database"),
];

pub struct FlattenDialog {
    source: String,
    proposal: AsyncMemo<(), Tables>,
    choices: Option<Choices>,
}

struct Choices {
    tables: Tables,
    destination: Destination,
    /// The names of each table's columns, as one line.
    column_lists: Vec<String>,
    /// How many tables would go to a file that exists.
    existing: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    CreateAndRun,
    Create,
    Cancel,
}

impl FlattenDialog {
    pub fn new(source: &str) -> Self {
        Self { source: source.to_owned(), proposal: AsyncMemo::default(), choices: None }
    }

    pub fn is_working(&self) -> bool {
        self.choices.is_none() && self.proposal.error().is_none()
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        ui.heading("Flatten everything");
        widgets::muted(ui, "A table for the records and one for each list in them. Each row has its parents' keys.");
        self.proposal.follow(ui.ctx(), (), || {
            let engine = scene.analyzer.engine.clone();
            let job = scene.analyzer.job().clone();
            let source = self.source.clone();
            move |control: &Control, _: &dyn Fn(Tables)| {
                Tables::propose(&EngineReader { engine: &engine, control }, &job, &source)
            }
        });
        if self.choices.is_none() {
            self.choices = self.proposal.fresh().map(|tables| Choices::new(tables.clone(), scene));
        }
        let Some(choices) = &mut self.choices else {
            show_reading(ui, self.proposal.error());
            return close_button(ui, "Cancel");
        };
        ui.add_space(6.0);
        let is_changed = choices.show_tables(ui);
        ui.separator();
        if choices.show_destination(ui, scene) || is_changed {
            choices.refresh(scene);
        }
        let problem = choices.destination.check(&choices.tables).err();
        if let Some(problem) = &problem {
            widgets::problem(ui, problem);
        }
        let offered =
            [("Create and run", Choice::CreateAndRun), ("Create", Choice::Create), ("Cancel", Choice::Cancel)];
        let mut choice = buttons_enabled(ui, problem.is_none(), &offered);
        if choice.is_none() && problem.is_none() && is_accepted(ui) {
            choice = Some(Choice::CreateAndRun);
        }
        if choice? != Choice::Cancel {
            let edits = choices.tables.edits(scene.flow, scene.folder, &choices.destination);
            actions.push(Action::CreateTables { edits, runs: choice == Some(Choice::CreateAndRun) });
        }
        Some(Answer::Close)
    }
}

fn new_destination(kind: DestinationKind, tables: &Tables, scene: &Scene) -> Destination {
    Destination::new(kind, scene.flow, scene.folder, &insert::plain_name(&tables.tables[0].name))
}

impl Choices {
    fn new(tables: Tables, scene: &Scene) -> Self {
        let destination = new_destination(DestinationKind::Folder, &tables, scene);
        let mut choices = Self { tables, destination, column_lists: vec![], existing: 0 };
        choices.refresh(scene);
        choices
    }

    fn refresh(&mut self, scene: &Scene) {
        self.column_lists = (0..self.tables.tables.len()).map(|it| self.tables.column_names(it).join(", ")).collect();
        self.existing = self.destination.tables_in_existing_files(&self.tables, scene.folder);
    }

    /// Returns whether anything was changed.
    fn show_tables(&mut self, ui: &mut Ui) -> bool {
        let mut is_changed = false;
        let count = self.tables.tables.len();
        let written = self.tables.written().count();
        ui.horizontal(|ui| {
            widgets::cell(ui, WIDTHS[0], |ui| {
                // A checkbox without a label, as in the rows below, is inset by this much.
                ui.add_space(3.0);
                let mut are_all_written = written == count;
                let label = format!("{written} of {}", messages::counted(count as u64, "table"));
                if widgets::checkbox(ui, &mut are_all_written, &label).changed() {
                    for table in &mut self.tables.tables {
                        table.is_written = are_all_written;
                    }
                    is_changed = true;
                }
            });
            widgets::cell(ui, WIDTHS[1], |ui| widgets::caption(ui, "Size"));
            widgets::cell(ui, WIDTHS[2], |ui| widgets::caption(ui, "Key"));
            widgets::caption(ui, "Columns");
        });
        let max_height = (ui.ctx().content_rect().height() - OTHER_HEIGHT).max(3.0 * ROW_HEIGHT);
        let height = max_height.min(count as f32 * (ROW_HEIGHT + ui.spacing().item_spacing.y));
        ScrollArea::vertical().max_height(height).min_scrolled_height(height).show_rows(
            ui,
            ROW_HEIGHT,
            count,
            |ui, rows| {
                for index in rows {
                    let row = |ui: &mut Ui| show_table(ui, &mut self.tables.tables[index], &self.column_lists[index]);
                    is_changed |= ui.push_id(index, |ui| ui.horizontal(row).inner).inner;
                }
            },
        );
        is_changed
    }

    /// Returns whether anything was changed.
    fn show_destination(&mut self, ui: &mut Ui, scene: &Scene) -> bool {
        let before = self.destination.clone();
        ui.horizontal(|ui| {
            widgets::caption(ui, "Write to");
            for (kind, icon, label) in DESTINATIONS {
                if widgets::toggle(ui, &mut (kind == before.kind), icon, label).clicked() && kind != before.kind {
                    self.destination = new_destination(kind, &self.tables, scene);
                }
            }
        });
        let destination = &mut self.destination;
        let kind = destination.kind;
        ui.horizontal(|ui| {
            let hint = if kind == DestinationKind::Database { "postgres://user@host/name" } else { "" };
            let field = widgets::text_field(&mut destination.path, hint);
            ui.add_sized([WIDTHS.iter().sum(), ROW_HEIGHT], field).named("Destination");
            if kind == DestinationKind::Folder {
                for format in [OutputFormat::Csv, OutputFormat::Json, OutputFormat::JsonLines, OutputFormat::Parquet] {
                    ui.selectable_value(&mut destination.format, format, format.label());
                }
            }
        });
        if kind != DestinationKind::Database {
            widgets::hint(ui, format!("Relative paths start from {}", scene.folder.display()));
        }
        match kind {
            DestinationKind::Folder if self.existing > 0 => {
                let files = messages::counted(self.existing as u64, "file");
                widgets::warning(ui, &format!("A run will replace {files} in this folder."));
            }
            DestinationKind::Workbook if self.existing > 0 => {
                widgets::warning(ui, "This workbook exists. A run will replace its sheets of these names.");
            }
            _ if self.existing > 0 || kind == DestinationKind::Database => {
                widgets::checkbox(ui, &mut destination.replaces_tables, "Replace the rows of tables that exist")
                    .on_hover_text("Otherwise a run stops if one of the tables exists, also from an earlier run");
            }
            _ => {}
        }
        *destination != before
    }
}

/// Shows a table's row of the list, and returns whether anything was changed.
fn show_table(ui: &mut Ui, table: &mut Table, column_list: &str) -> bool {
    let key_before = table.key;
    let mut is_changed = false;
    widgets::cell(ui, WIDTHS[0], |ui| {
        ui.add_space(table.depth.min(MAX_INDENTS) as f32 * INDENT);
        is_changed |= widgets::checkbox(ui, &mut table.is_written, "").named(format!("Write {}", table.name)).changed();
        let theme = Theme::of(ui);
        let colour = if table.is_written { theme.text } else { theme.faint };
        let field = widgets::text_field(&mut table.name, "").text_color(colour);
        let field = ui.add_sized(vec2(ui.available_width(), ROW_HEIGHT), field);
        is_changed |= field.named(format!("Name of {}", table.origin)).on_hover_text(&table.origin).changed();
    });
    widgets::cell(ui, WIDTHS[1], |ui| widgets::muted(ui, messages::counted(table.rows, "row")));
    widgets::cell(ui, WIDTHS[2], |ui| show_key(ui, table));
    let columns = RichText::new(messages::one_line(column_list, 2000)).small().color(Theme::of(ui).muted);
    ui.add(Label::new(columns).truncate());
    is_changed || table.key != key_before
}

/// Offers the columns that are unique on all the rows, and says why an id that is not cannot be chosen.
fn show_key(ui: &mut Ui, table: &mut Table) {
    let numbering = table.numbering();
    let chosen = table.key.map_or(numbering, |key| &table.columns[key].name);
    let combo = ComboBox::from_id_salt("key column").width(WIDTHS[2]).truncate().icon(widgets::caret);
    let combo = combo.selected_text(chosen).show_ui(ui, |ui| {
        if table.row_column.is_none() {
            ui.selectable_value(&mut table.key, None, numbering);
        }
        for (index, column) in table.columns.iter().enumerate() {
            let fault = match column.fitness {
                KeyFitness::Unique => {
                    ui.selectable_value(&mut table.key, Some(index), &column.name);
                    continue;
                }
                KeyFitness::Repeats => "is repeated",
                KeyFitness::HasNulls => "is missing in some rows",
                KeyFitness::WrongType => continue,
            };
            if column.looks_like_id() {
                ui.add_enabled(false, Button::selectable(false, format!("{} {fault}", column.name)));
            }
        }
    });
    combo.response.named(format!("Key of {}", table.name));
}
