//! The dialog that nests flat rows into arrays and objects, with the first record as it would be.

use std::sync::Arc;

use arrow::array::RecordBatch;
use egui::{ComboBox, Frame, Label, RichText, ScrollArea, Ui};

use super::{Answer, buttons_enabled, close_button, is_accepted, show_reading};
use crate::app::background::{AsyncMemo, Task};
use crate::app::row_reader::EngineReader;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::authoring::inline;
use crate::authoring::nest::{NestRequest, Nesting, ValueCodes};
use crate::diagnostics::{Error, messages};
use crate::engine::Control;
use crate::flow::Port;
use crate::value::print::{NullFields, Printer};

const ROW_HEIGHT: f32 = 26.0;
const CHOICES_WIDTH: f32 = 470.0;
const NAME_WIDTH: f32 = 150.0;
/// The height of all that is not the choices or the preview, with room for a message.
const OTHER_HEIGHT: f32 = 330.0;
const MAX_HEIGHT: f32 = 390.0;
/// The most arrays and objects whose columns of ticks fit side by side.
const MAX_PLACES: usize = 5;
const MAX_PREVIEW_LINES: usize = 300;

pub struct NestDialog {
    port: Port,
    nesting: Nesting,
    /// The columns that the user selected for the array.
    inner: Vec<String>,
    /// All the rows, which are read once there is an array.
    codes: Option<Arc<ValueCodes>>,
    /// The work that places the columns anew after a change of keys.
    arranging: Option<Task<(Arc<ValueCodes>, Nesting)>>,
    error: Option<Error>,
    outcome: AsyncMemo<Nesting, Outcome>,
}

struct Outcome {
    first_record: String,
    /// How many rows give how many records.
    counts: Option<(usize, usize)>,
    warning: Option<String>,
}

/// A change after which all the rows decide where each column goes.
#[derive(Clone, Copy)]
enum Rearrangement {
    AddArray,
    NewKeys,
}

impl NestDialog {
    /// Returns `None` if the columns at the port are not known.
    pub fn new(context: &egui::Context, scene: &Scene, port: Port, request: NestRequest) -> Option<Self> {
        let nesting = Nesting::flat(scene.analyzer.columns(inline::wires_at(scene.flow, &port).0)?.names());
        let outcome = AsyncMemo::default();
        let mut dialog = Self { port, nesting, inner: vec![], codes: None, arranging: None, error: None, outcome };
        match request {
            NestRequest::Object(columns) => dialog.nesting.add_object(&columns),
            NestRequest::Array(columns) => dialog.inner = columns,
            NestRequest::Rows => {}
        }
        if dialog.nesting.objects.is_empty() {
            dialog.rearrange(context, scene, Rearrangement::AddArray);
        }
        Some(dialog)
    }

    pub fn is_working(&self) -> bool {
        self.arranging.is_some() || self.outcome.working().is_some()
    }

    fn rearrange(&mut self, context: &egui::Context, scene: &Scene, change: Rearrangement) {
        let engine = scene.analyzer.engine.clone();
        let job = scene.analyzer.job().clone();
        let port = inline::wires_at(scene.flow, &self.port).0.clone();
        let known = self.codes.clone();
        let inner = self.inner.clone();
        let mut nesting = self.nesting.clone();
        self.outcome.suspend();
        self.arranging = Some(Task::start(context, move |control, _| {
            let codes = match known {
                Some(codes) => codes,
                None => Arc::new(ValueCodes::read(&EngineReader { engine: &engine, control }, &job, &port)?),
            };
            nesting.adopt_columns(&codes);
            match change {
                Rearrangement::AddArray => nesting.add_array(&codes, &inner),
                Rearrangement::NewKeys => nesting.arrange(&codes, &inner),
            }
            Ok((codes, nesting))
        }));
    }

    fn follow_outcome(&mut self, context: &egui::Context, scene: &Scene) {
        self.outcome.follow(context, self.nesting.clone(), || {
            let engine = scene.analyzer.engine.clone();
            let job = scene.analyzer.job().clone();
            let port = self.port.clone();
            let open_step = scene.open_step.cloned();
            let codes = self.codes.clone();
            let nesting = self.nesting.clone();
            move |control: &Control, _: &dyn Fn(Outcome)| {
                let first = nesting.first_record(
                    &EngineReader { engine: &engine, control },
                    &job,
                    &port,
                    open_step.as_ref(),
                )?;
                Ok(Outcome {
                    first_record: first.as_ref().map_or_else(|| "There are no rows".to_owned(), indented_json),
                    counts: codes.as_ref().map(|codes| (codes.rows, nesting.record_count(codes))),
                    warning: codes.and_then(|codes| nesting.split_warning(&codes)),
                })
            }
        });
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        if let Some(arranged) = self.arranging.as_mut().and_then(Task::poll) {
            self.arranging = None;
            match arranged {
                Ok((codes, nesting)) => (self.codes, self.nesting) = (Some(codes), nesting),
                Err(error) => self.error = Some(error),
            }
        }
        ui.heading("Nest the rows");
        widgets::muted(ui, "Rows with the same key become one record. Columns that differ among them go in its array.");
        if self.error.is_some() || self.arranging.is_some() && self.codes.is_none() {
            show_reading(ui, self.error.as_ref());
            return close_button(ui, "Cancel");
        }
        ui.add_space(6.0);
        let height = (ui.ctx().content_rect().height() - OTHER_HEIGHT).clamp(120.0, MAX_HEIGHT);
        let mut problem = None;
        ui.horizontal_top(|ui| {
            ui.vertical(|ui| {
                ui.set_width(CHOICES_WIDTH);
                let area = ScrollArea::vertical().id_salt("choices").max_height(height).min_scrolled_height(height);
                let choices = area.auto_shrink(false).show(ui, |ui| {
                    ui.add_enabled_ui(self.arranging.is_none(), |ui| show_choices(ui, &mut self.nesting)).inner
                });
                if let Some(change) = choices.inner {
                    self.rearrange(ui.ctx(), scene, change);
                }
            });
            if self.arranging.is_none() {
                problem = self.nesting.check().err();
                if problem.is_none() {
                    self.follow_outcome(ui.ctx(), scene);
                } else {
                    self.outcome.suspend();
                }
            }
            ui.vertical(|ui| self.show_preview(ui, height));
        });
        if let Some(problem) = problem.as_ref().or(self.outcome.error()) {
            widgets::problem(ui, problem);
        } else if let Some(warning) = self.outcome.fresh().and_then(|outcome| outcome.warning.as_ref()) {
            widgets::warning(ui, warning);
        }
        let is_ready = self.arranging.is_none() && problem.is_none() && self.outcome.error().is_none();
        let is_wanted = match buttons_enabled(ui, is_ready, &[("Nest", true), ("Cancel", false)]) {
            Some(is_wanted) => is_wanted,
            None if is_ready && is_accepted(ui) => true,
            None => return None,
        };
        if is_wanted {
            actions.push(Action::AddInline(self.port.clone(), self.nesting.nodes()));
        }
        Some(Answer::Close)
    }

    fn show_preview(&self, ui: &mut Ui, height: f32) {
        let theme = Theme::of(ui);
        let fresh = self.outcome.fresh();
        ui.horizontal(|ui| {
            widgets::caption(ui, "The first record");
            if self.is_working() {
                widgets::spinner(ui, 14.0);
            } else if let Some((rows, records)) = fresh.and_then(|outcome| outcome.counts) {
                let [rows, records] =
                    [messages::counted(rows as u64, "row"), messages::counted(records as u64, "record")];
                widgets::hint(ui, format!("{records} from {rows}"));
            }
        });
        Frame::new().fill(theme.field).stroke((1.0, theme.border)).corner_radius(6).inner_margin(8).show(ui, |ui| {
            let height = height - ROW_HEIGHT - 22.0;
            let area = ScrollArea::both().id_salt("record").max_height(height).min_scrolled_height(height);
            area.auto_shrink(false).show(ui, |ui| {
                let text = self.outcome.value().map_or("", |outcome| &outcome.first_record);
                let colour = if fresh.is_some() { theme.text } else { theme.faint };
                ui.add(Label::new(RichText::new(text).monospace().color(colour)).extend());
            });
        });
    }
}

fn show_choices(ui: &mut Ui, nesting: &mut Nesting) -> Option<Rearrangement> {
    let mut change = None;
    for index in 0..nesting.arrays.len() {
        if ui.horizontal(|ui| show_array(ui, nesting, index)).inner {
            change = Some(Rearrangement::NewKeys);
            break;
        }
    }
    for index in 0..nesting.objects.len() {
        let remove = ui.horizontal(|ui| {
            show_name(ui, icon::BRACKETS_CURLY, &mut nesting.objects[index], &format!("Name of object {}", index + 1));
            widgets::icon_button(ui, icon::X, &format!("Remove the object {}", nesting.objects[index]))
        });
        if remove.inner.clicked() {
            nesting.remove_object(index);
            break;
        }
    }
    ui.horizontal(|ui| {
        if nesting.arrays.len() + nesting.objects.len() >= MAX_PLACES {
            ui.disable();
        }
        let label = if nesting.arrays.is_empty() { "Add an array" } else { "Add a level" };
        if nesting.arrays.len() < nesting.columns.len() && widgets::button(ui, icon::PLUS, label).clicked() {
            change = Some(Rearrangement::AddArray);
        }
        if widgets::button(ui, icon::PLUS, "Add an object").clicked() {
            nesting.add_object(&[]);
        }
    });
    if nesting.may_have_plain_values() {
        widgets::checkbox(ui, &mut nesting.has_plain_values, "An array of plain values, without nulls");
    }
    ui.separator();
    show_places(ui, nesting);
    change
}

/// Returns whether the name was changed.
fn show_name(ui: &mut Ui, icon: &str, name: &mut String, label: &str) -> bool {
    ui.label(widgets::glyph(icon).color(Theme::of(ui).muted));
    ui.add_sized([NAME_WIDTH, ROW_HEIGHT], widgets::text_field(name, "Name")).named(label).changed()
}

/// Returns whether the array was removed or given another key.
fn show_array(ui: &mut Ui, nesting: &mut Nesting, index: usize) -> bool {
    let keys: Vec<usize> = nesting.arrays.iter().map(|array| array.key).collect();
    let array = &mut nesting.arrays[index];
    array.is_named |= show_name(ui, icon::BRACKETS_SQUARE, &mut array.name, &format!("Name of array {}", index + 1));
    widgets::muted(ui, "for each");
    let combo = ComboBox::from_id_salt(("array key", index)).width(NAME_WIDTH).truncate().icon(widgets::caret);
    let combo = combo.selected_text(&nesting.columns[array.key].name).show_ui(ui, |ui| {
        for (key, column) in nesting.columns.iter().enumerate() {
            ui.selectable_value(&mut array.key, key, &column.name);
        }
    });
    combo.response.named(format!("Key of {}", array.name));
    let key = array.key;
    if widgets::icon_button(ui, icon::X, &format!("Remove the array {}", array.name)).clicked() {
        nesting.arrays.remove(index);
        for column in &mut nesting.columns {
            column.level = column.level.min(nesting.arrays.len());
        }
        return true;
    }
    // Choosing another level's key swaps the two.
    if let Some(other) = keys.iter().position(|other| *other == key) {
        nesting.arrays[other].key = keys[index];
    }
    key != keys[index]
}

/// Shows a row for each column, with a choice among the record, the arrays and the objects.
fn show_places(ui: &mut Ui, nesting: &mut Nesting) {
    let arrays = nesting.arrays.iter().map(|array| array.name.as_str());
    let places: Vec<&str> =
        ["Record"].into_iter().chain(arrays).chain(nesting.objects.iter().map(String::as_str)).collect();
    let levels = nesting.arrays.len() + 1;
    let width = (CHOICES_WIDTH - NAME_WIDTH - 16.0) / places.len().max(3) as f32 - ui.spacing().item_spacing.x;
    ui.spacing_mut().item_spacing.y = 0.0;
    ui.horizontal(|ui| {
        widgets::cell(ui, NAME_WIDTH, |ui| widgets::caption(ui, "Column"));
        ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Truncate);
        for place in &places {
            widgets::cell(ui, width, |ui| widgets::caption(ui, place));
        }
    });
    for column in &mut nesting.columns {
        ui.horizontal(|ui| {
            widgets::cell(ui, NAME_WIDTH, |ui| ui.add(Label::new(&column.name).truncate()));
            let current = column.object.map_or(column.level, |object| levels + object);
            for (index, place) in places.iter().enumerate() {
                let radio = widgets::cell(ui, width, |ui| widgets::radio(ui, index == current));
                if radio.named(format!("Put {} in {place}", column.name)).clicked() {
                    column.object = index.checked_sub(levels);
                    if index < levels {
                        column.level = index;
                    }
                }
            }
        });
    }
}

/// The first row as indented JSON. The text is indented as it is, since parsing it would round long numbers.
fn indented_json(record: &RecordBatch) -> String {
    let mut json = Vec::new();
    Printer::of_rows(record).json(0, NullFields::Keep, &mut json);
    let mut lines = vec![String::new()];
    let mut depth = 0;
    let mut is_in_text = false;
    let mut is_escaped = false;
    for ch in String::from_utf8_lossy(&json).chars() {
        if !is_in_text && matches!(ch, '}' | ']') {
            depth -= 1;
            lines.push("  ".repeat(depth));
        }
        let last = lines.len() - 1;
        lines[last].push(ch);
        match ch {
            '"' if !is_escaped => is_in_text = !is_in_text,
            ':' if !is_in_text => lines[last].push(' '),
            '{' | '[' | ',' if !is_in_text => {
                depth += usize::from(ch != ',');
                lines.push("  ".repeat(depth));
            }
            _ => {}
        }
        is_escaped = ch == '\\' && !is_escaped;
        if lines.len() > MAX_PREVIEW_LINES {
            lines.push("…".to_owned());
            break;
        }
    }
    let lines = lines.iter().filter(|line| !line.trim().is_empty());
    lines.map(|line| messages::one_line(line, 200)).collect::<Vec<_>>().join("\n")
}
