//! The dialog that lists a source's files or stacked sheets, each with its number of rows and how its columns differ.

use std::sync::Arc;
use std::time::{Duration, Instant};

use egui::text::LayoutJob;
use egui::{Align, Frame, Label, Layout, RichText, ScrollArea, TextFormat, Ui, UiBuilder, vec2};
use indicatif::HumanCount;

use super::{Answer, buttons};
use crate::app::background::{AsyncMemo, Publish};
use crate::app::memo::Memo;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named};
use crate::app::{Action, Scene, problems};
use crate::diagnostics::{Fix, Result, messages};
use crate::engine::Control;
use crate::flow::Node;
use crate::formats::Source;
use crate::formats::comparison::{self, ComparedTable};
use crate::formats::survey::TableSummary;
use crate::nodes::TypedSetting;
use crate::nodes::kinds::source::SourceConfig;

const ROW_HEIGHT: f32 = 27.0;
const NAME_WIDTH: f32 = 230.0;
const COUNT_WIDTH: f32 = 80.0;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub struct SourceFilesDialog {
    node: String,
    /// The key is the source and the columns that the flow names.
    survey: AsyncMemo<(Arc<Source>, Vec<String>), Arc<Survey>>,
    search: String,
    shows_only_differing: bool,
    /// The indexes of the listed tables, by the survey's time and the two filters.
    listed: Memo<(Instant, String, bool), Vec<usize>>,
}

/// The tables that have been read so far.
struct Survey {
    tables: Vec<ComparedTable>,
    rows: u64,
    differing: usize,
    /// The length of the folders that every name starts with.
    shared_prefix: usize,
    taken: Instant,
}

impl Survey {
    fn new(source: &Source, summaries: &[Arc<TableSummary>], required: &[String]) -> Arc<Self> {
        let tables = comparison::compare(source, summaries, required);
        let first = source.files.first().map_or("", |file| &file.display_name);
        let mut folders = first.rmatch_indices('/').map(|(index, _)| &first[..=index]);
        let shared = folders.find(|folder| source.files.iter().all(|file| file.display_name.starts_with(folder)));
        Arc::new(Self {
            rows: summaries.iter().map(|table| table.rows).sum(),
            differing: tables.iter().filter(|table| table.stands_out()).count(),
            tables,
            shared_prefix: shared.map_or(0, str::len),
            taken: Instant::now(),
        })
    }

    fn read(source: &Source, required: &[String], control: &Control, publish: Publish<Arc<Self>>) -> Result<Arc<Self>> {
        let mut summaries = Vec::new();
        let mut published = Instant::now();
        source.survey(&|| control.check(), &mut |table| {
            summaries.push(Arc::new(table));
            if published.elapsed() > PROGRESS_INTERVAL {
                publish(Self::new(source, &summaries, required));
                published = Instant::now();
            }
        })?;
        Ok(Self::new(source, &summaries, required))
    }
}

/// The files of a node, if it is a source of several tables.
pub fn several_tables<'a>(scene: &Scene<'a>, node: &str) -> Option<&'a Arc<Source>> {
    scene.analyzer.compiled()?.nodes.get(node)?.files.as_ref().filter(|source| source.has_several_tables())
}

impl SourceFilesDialog {
    pub fn new(node: String) -> Self {
        Self {
            node,
            survey: AsyncMemo::default(),
            search: String::new(),
            shows_only_differing: false,
            listed: Memo::default(),
        }
    }

    pub fn is_working(&self) -> bool {
        self.survey.working().is_some()
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        let (Some(node), Some(source)) = (scene.flow.node(&self.node), several_tables(scene, &self.node)) else {
            return Some(Answer::Close);
        };
        let scan = scene.analyzer.compiled().and_then(|compiled| compiled.bound_plan().scan_of(&node.name));
        let required = scan.map(|scan| scan.schema.required_keys()).unwrap_or_default();
        self.survey.follow(ui.ctx(), (source.clone(), required.clone()), || {
            let source = source.clone();
            move |control: &Control, publish: Publish<Arc<Survey>>| Survey::read(&source, &required, control, publish)
        });
        let noun = source.table_noun();
        ui.heading(format!("The {noun}s of {}", messages::one_line(&node.name, 40)));
        self.show_totals(ui, source, noun);
        if let Some(problem) = scene.analyzer.problems(&node.name).first() {
            problems::show(ui, scene, problem, actions);
        }
        ui.add_space(4.0);
        ui.horizontal(|ui| {
            let label = format!("Find a {noun} or a column");
            ui.add(widgets::text_field(&mut self.search, &label).desired_width(NAME_WIDTH)).named(&label);
            widgets::checkbox(ui, &mut self.shows_only_differing, "Only those that differ");
        });
        self.show_list(ui, node, actions);
        show_buttons(ui, node, source, actions)
    }

    fn show_totals(&self, ui: &mut Ui, source: &Source, noun: &str) {
        ui.horizontal(|ui| {
            if let Some(error) = self.survey.error() {
                return widgets::problem(ui, error);
            }
            let Some(survey) = self.survey.fresh().filter(|_| !self.is_working()) else {
                widgets::spinner(ui, 14.0);
                let read = self.survey.fresh().map_or(0, |survey| survey.tables.len());
                widgets::muted(ui, format!("Counting the rows: {} so far", messages::counted(read as u64, noun)));
                return;
            };
            let tables = messages::counted(survey.tables.len() as u64, noun);
            let mut text = format!("{tables} with {}. ", messages::counted(survey.rows, "row"));
            text += &match survey.differing {
                0 => "All have the same columns.".to_owned(),
                1 => "1 differs from the others.".to_owned(),
                count => format!("{} differ from the others.", HumanCount(count as u64)),
            };
            if let Some(limit) = source.limit {
                text += &format!(" The source reads only the first {}.", HumanCount(limit as u64));
            }
            widgets::muted(ui, text);
        });
    }

    fn show_list(&mut self, ui: &mut Ui, node: &Node, actions: &mut Vec<Action>) {
        let space = ui.ctx().content_rect().height() * 0.8 - ui.min_rect().height() - 120.0;
        let survey = self.survey.value().cloned();
        let table_count = survey.as_ref().map_or(0, |survey| survey.tables.len());
        let height = (table_count as f32 * ROW_HEIGHT).min(space).max(3.0 * ROW_HEIGHT);
        Frame::canvas(ui.style()).inner_margin(4).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            row(ui, false, |ui| {
                cell(ui, NAME_WIDTH, Layout::left_to_right(Align::Center), |ui| widgets::caption(ui, "Name"));
                cell(ui, COUNT_WIDTH, Layout::right_to_left(Align::Center), |ui| widgets::caption(ui, "Rows"));
                ui.add_space(12.0);
                widgets::caption(ui, "Columns");
            });
            let Some(survey) = survey else { return ui.add_space(height) };
            let search = self.search.trim().to_lowercase();
            let only_differing = self.shows_only_differing;
            let listed = self.listed.get((survey.taken, search.clone(), only_differing), || {
                let is_listed =
                    |table: &ComparedTable| (table.stands_out() || !only_differing) && matches(table, &search);
                (0..survey.tables.len()).filter(|index| is_listed(&survey.tables[*index])).collect()
            });
            let scroll = ScrollArea::vertical().max_height(height).min_scrolled_height(height).auto_shrink(false);
            scroll.show_rows(ui, ROW_HEIGHT, listed.len(), |ui, visible| {
                for position in visible {
                    let table = &survey.tables[listed[position]];
                    let name = &table.summary.name[survey.shared_prefix..];
                    row(ui, position % 2 == 0, |ui| show_table(ui, node, name, table, actions));
                }
                if listed.is_empty() {
                    ui.vertical_centered(|ui| widgets::muted(ui, "\nNone"));
                }
            });
        });
    }
}

/// Whether a table's name, or that of a column in which it differs, holds a text in lower case.
fn matches(table: &ComparedTable, search: &str) -> bool {
    let mut names = [&table.summary.name].into_iter().chain(&table.difference.new).chain(&table.difference.missing);
    search.is_empty() || names.any(|name| name.to_lowercase().contains(search))
}

fn row(ui: &mut Ui, is_striped: bool, add_cells: impl FnOnce(&mut Ui)) {
    let (id, rect) = ui.allocate_space(vec2(ui.available_width(), ROW_HEIGHT));
    if is_striped {
        ui.painter().rect_filled(rect, 4.0, Theme::of(ui).stripe);
    }
    let builder = UiBuilder::new().id_salt(id).max_rect(rect.shrink2(vec2(8.0, 0.0)));
    add_cells(&mut ui.new_child(builder.layout(Layout::left_to_right(Align::Center))));
}

fn cell<R>(ui: &mut Ui, width: f32, layout: Layout, add_content: impl FnOnce(&mut Ui) -> R) {
    ui.allocate_ui_with_layout(vec2(width, ROW_HEIGHT), layout, |ui| {
        ui.set_min_width(width);
        add_content(ui);
    });
}

fn show_table(ui: &mut Ui, node: &Node, name: &str, table: &ComparedTable, actions: &mut Vec<Action>) {
    let summary = &table.summary;
    cell(ui, NAME_WIDTH, Layout::left_to_right(Align::Center), |ui| ui.add(Label::new(name).truncate()));
    cell(ui, COUNT_WIDTH, Layout::right_to_left(Align::Center), |ui| {
        let count = if summary.problem.is_some() { "?".into() } else { HumanCount(summary.rows).to_string() };
        let label = ui.label(&count);
        ui.ctx().accesskit_node_builder(label.id, |node| node.set_label(format!("Rows of {name}: {count}")));
    });
    ui.add_space(12.0);
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if let Some(fix) = &table.difference.fix {
            show_fix(ui, node, name, fix, actions);
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| match &summary.problem {
            Some(problem) => {
                let text = problems::with_labels(node, &problem.text());
                ui.add(Label::new(RichText::new(text).color(Theme::of(ui).problem)).truncate())
            }
            None => ui.add(Label::new(describe_columns(table, Theme::of(ui))).truncate()),
        });
    });
}

fn show_fix(ui: &mut Ui, node: &Node, table: &str, fix: &Fix, actions: &mut Vec<Action>) {
    let label = messages::one_line(&fix.label, 40);
    if widgets::chip(ui, &label, &format!("{table}: {}", fix.label)).on_hover_text(&fix.label).clicked() {
        problems::apply(node, fix, actions);
    }
}

fn describe_columns(table: &ComparedTable, theme: &Theme) -> LayoutJob {
    let mut job = LayoutJob::default();
    let mut append = |text: &str, colour| {
        let gap = if job.is_empty() { "" } else { "   " };
        job.append(&format!("{gap}{text}"), 0.0, TextFormat::simple(theme::regular(13.0), colour));
    };
    let difference = &table.difference;
    for (label, names, colour) in
        [("Missing", &difference.missing, theme.warning), ("New", &difference.new, theme.accent)]
    {
        if !names.is_empty() {
            append(&format!("{label}: {}", messages::one_line(&names.join(", "), 400)), colour);
        }
    }
    if !table.stands_out() {
        append(&messages::counted(table.summary.columns.len() as u64, "column"), theme.muted);
    }
    job
}

/// Shows Close, and a button for each column that would say where a row comes from.
fn show_buttons(ui: &mut Ui, node: &Node, source: &Source, actions: &mut Vec<Action>) -> Option<Answer> {
    type Origin = (&'static TypedSetting<Option<String>>, &'static str);
    let mut choices: Vec<(&str, Option<Origin>)> = vec![("Close", None)];
    if source.files.len() > 1 && !SourceConfig::FILE_COLUMN.is_set(node) {
        choices.push(("Add a file name column", Some((&SourceConfig::FILE_COLUMN, "File"))));
    }
    if source.options.stacks_sheets() && !SourceConfig::SHEET_COLUMN.is_set(node) {
        choices.push(("Add a sheet name column", Some((&SourceConfig::SHEET_COLUMN, "Sheet name"))));
    }
    if let Some((setting, name)) = buttons(ui, &choices)? {
        actions.push(Action::Edit(setting.edit(&node.name, name)));
    }
    Some(Answer::Close)
}
