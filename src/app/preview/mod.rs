//! The panel below the canvas: the selected node's rows and their shape.

mod chart_pane;
mod column_menu;
mod column_name;
mod detail;
mod facets;
mod findings;
mod footer;
mod forms;
mod grid;
mod menu_key;
mod profile_chart;
mod requests;
mod schema;
mod selected_cells;
mod selection;
mod table;
mod view_bar;

use detail::Detail;
use egui::{Align, CentralPanel, Frame, Id, Layout, Margin, Panel, RichText, Ui};
use footer::Footer;
use grid::GridRequest;
use selection::{Cell, Selection};
use table::Table;

use super::analyzer::{Analyzer, Status};
use super::charts::ChartPanel;
use super::theme::{self, Theme};
use super::widgets::{self, Named, icon};
use super::{Action, Scene, layout, problems};
use crate::authoring::cleaning::StepAddress;
use crate::diagnostics::messages;
use crate::engine::{Preview, View};
use crate::flow::{Node, Port};
use crate::nodes;
use crate::nodes::kinds::clean;
use crate::value::Fields;

const SHAPE_WIDTH: f32 = 320.0;

#[derive(Default)]
pub struct PreviewPanel {
    output: Table,
    input: Table,
    /// Which of the node's outputs was asked for.
    output_name: String,
    /// The step whose rows are shown in place of its node's output.
    pub earlier_step: Option<StepAddress>,
    pub chart: ChartPanel,
    search: String,
    shows_input: bool,
    hides_shape: bool,
    /// Whether the user has asked for the schema, which then stays however little room the rows have.
    insists_on_shape: bool,
    /// Whether a table has had more columns than fit beside the schema. This stays set, so that the grid does not jump.
    is_crowded: bool,
    schema: schema::SchemaPanel,
    detail: Option<(Side, Detail)>,
    /// The revision of the flow that the detail is about.
    detail_revision: u64,
    /// The table that was clicked last, unless something else has been since.
    focused_side: Option<Side>,
    footer: Footer,
    /// The form that was opened from a header or a chip.
    form: Option<(Side, forms::OpenForm)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Side {
    Input,
    Output,
}

impl PreviewPanel {
    pub fn rows(&self) -> Option<&Preview> {
        self.output.fresh_rows()
    }

    /// The output that is shown for a node, or would be.
    pub fn port_of(&self, node: &Node) -> Port {
        if let Some(step) = &self.earlier_step
            && step.node == node.name
        {
            return clean::port_after(&step.node, step.index);
        }
        let is_chosen = self.output.port.as_ref().is_some_and(|port| port.node == node.name)
            && nodes::outputs(node).contains(&self.output_name);
        if is_chosen {
            Port { node: node.name.clone(), output: self.output_name.clone() }
        } else {
            nodes::first_port(node)
        }
    }

    /// What the panel shows, or is about to, while `node` is selected.
    pub fn views(&self, node: Option<&Node>) -> Vec<View> {
        let Some(node) = node else { return vec![] };
        let is_shown = self.output.port.as_ref().is_some_and(|port| port.node == node.name);
        let search = if is_shown { self.search.as_str() } else { "" };
        let mut views = vec![self.output.view_of(self.port_of(node), search)];
        if self.shows_input
            && let Some(input) = node.input(0)
        {
            views.push(self.input.view_of(input.clone(), search));
        }
        views
    }

    pub fn is_working(&self) -> bool {
        self.output.is_working()
            || self.chart.is_working()
            || self.input.is_working()
            || self.footer.is_working()
            || self.form.as_ref().is_some_and(|(_, form)| form.is_working())
            || self.detail.as_ref().is_some_and(|(_, detail)| detail.is_working())
    }

    /// Copies the selected cells, and returns whether there are any.
    pub fn copy(&mut self, context: &egui::Context, analyzer: &Analyzer, has_headers: bool) -> bool {
        let table = if self.input.selection.is_some() { &self.input } else { &self.output };
        self.footer.copy(context, table, analyzer, has_headers);
        table.selection.is_some()
    }

    /// Selects every cell if a grid was clicked last, and returns whether one was.
    pub fn select_all(&mut self) -> bool {
        let Some(side) = self.focused_side else { return false };
        let table = if side == Side::Input { &mut self.input } else { &mut self.output };
        let Some(last) = table.last_cell() else { return false };
        table.selection = Some(Selection::Columns((0..=last.column).collect()));
        true
    }

    /// Whether keys such as Delete are meant for the rows, and so not for the nodes.
    pub fn has_focus(&self) -> bool {
        self.focused_side.is_some_and(|side| self.table(side).selection.is_some())
    }

    /// Gives the keyboard to the grid, and returns whether that has any cells.
    pub fn take_focus(&mut self) -> bool {
        let side = if self.output.last_cell().is_some() { Side::Output } else { Side::Input };
        let table = if side == Side::Input { &mut self.input } else { &mut self.output };
        if table.last_cell().is_none() {
            return false;
        }
        table.selection.get_or_insert(Selection::cell(Cell { row: table.first_row as usize, column: 0 }));
        self.focused_side = Some(side);
        true
    }

    pub fn release_focus(&mut self) {
        self.focused_side = None;
    }

    /// Opens the menu of the column that the selection ends in.
    pub fn open_column_menu(&mut self, context: &egui::Context) {
        if self.has_focus() || self.take_focus() {
            menu_key::request(context);
        }
    }

    /// Whether the user has hidden the schema. It also gives way to the input's rows, for as long as they are shown.
    pub fn hides_schema(&self) -> bool {
        self.hides_shape && !self.shows_input
    }

    /// Forgets the rows and all that was chosen in them.
    pub fn reset(&mut self, hides_schema: bool) {
        *self = Self { hides_shape: hides_schema, ..Self::default() };
    }

    fn table(&self, side: Side) -> &Table {
        if side == Side::Input { &self.input } else { &self.output }
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        let node = scene.selected_node();
        self.follow_output(ui, scene, node);
        self.footer.poll(ui.ctx());
        if self.input.selection.is_none() && self.output.selection.is_none() {
            self.footer.suspend();
        }
        self.chart.begin_frame();
        let Some(node) = node else {
            self.input.follow(ui.ctx(), scene.analyzer, None, "");
            let hint = "Select a node to see its rows as you work.";
            return widgets::empty_state(ui, icon::TABLE, "No rows to show", hint);
        };
        let columns = scene.analyzer.columns(&self.port_of(node));
        let lacks_rows = self.output.error().is_some() || columns.is_none();
        let problem = scene.analyzer.problems(&node.name).first().copied().or(self.output.error()).cloned();
        let problem = problem.or_else(|| problems::fixable_upstream(scene, &node.name).cloned());
        // Until a node gives rows, its input is what there is to look at.
        let side =
            if lacks_rows && problem.is_some() && self.output.rows().is_none() { Side::Input } else { Side::Output };
        let input = if self.shows_input || side == Side::Input { node.input(0).cloned() } else { None };
        self.input.follow(ui.ctx(), scene.analyzer, input, &self.search);
        let has_page = self.table(side).rows().is_some();
        if let Some(rows) = self.table(side).rows().filter(|rows| is_flat(rows)) {
            let needed = grid::widths::total(ui, Id::new(side), rows, self.table(side).count().0);
            self.is_crowded |= needed > ui.available_width() - SHAPE_WIDTH;
        }

        let margins = Frame::new().inner_margin(Margin::symmetric(10, 5));
        Panel::top("preview bar").frame(margins).show(ui, |ui| self.bar(ui, scene, node, side));
        if let Some(step) = &self.earlier_step {
            let frame = margins.fill(Theme::of(ui).tint(Theme::of(ui).accent));
            Panel::top("preview step").frame(frame).show(ui, |ui| step_notice(ui, step.index, actions));
        }
        self.show_view_bars(ui, scene, actions);
        // The first rows may be there although a later one stops the run.
        if let Some(problem) = problem.as_ref().filter(|problem| lacks_rows || !problem.fixes.is_empty()) {
            let note = match side {
                Side::Input => "These are its input's rows.",
                Side::Output => "These rows are from before.",
            };
            Panel::top("preview problem").frame(margins).show(ui, |ui| {
                problems::show_with_note(ui, scene, problem, (has_page && lacks_rows).then_some(note), actions);
            });
        } else if lacks_rows && has_page && matches!(scene.analyzer.status(&node.name), Status::Waiting) {
            Panel::top("preview problem").frame(margins).show(ui, |ui| {
                ui.colored_label(
                    Theme::of(ui).warning,
                    "A node before this one needs attention. These rows are from before.",
                );
            });
        }
        if has_page {
            ui.multiply_opacity(if lacks_rows && side == Side::Output { 0.5 } else { 1.0 });
            self.body(ui, scene, side, actions);
        } else if let Some(columns) = columns
            && !columns.is_empty()
            && problem.is_some()
        {
            CentralPanel::default().frame(margins).show(ui, |ui| declared_columns(ui, columns));
        } else {
            self.placeholder(ui, scene.analyzer.status(&node.name));
        }
        self.show_form(ui, scene, actions);
        // A step may select a new Clean node, which shows the same rows and so should go on where this one was.
        self.output.carries_view = actions.iter().any(|action| matches!(action, Action::Clean(..)));
    }

    /// Points the output table at the selected node, and drops the state that no longer applies.
    fn follow_output(&mut self, ui: &Ui, scene: &Scene, node: Option<&Node>) {
        if self.output.port.as_ref().map(|port| &port.node) != node.map(|node| &node.name) {
            self.search.clear();
            self.output_name.clear();
            self.form = None;
        }
        let port = node.map(|node| self.port_of(node));
        // A profile follows its column through edits. A value or a record belongs to the rows as they were.
        let are_rows_new = self.output.search != self.search || self.detail_revision != scene.analyzer.revision;
        let is_profile = matches!(self.detail, Some((_, Detail::Profile { .. })));
        let is_dismissed = ui.input(|input| input.key_pressed(egui::Key::Escape));
        // It also follows its column into the Clean node that a step has inserted, and from one step to another.
        let is_cleaned = node.zip(self.output.port.as_ref()).is_some_and(|(node, shown)| cleans(scene, node, shown));
        let is_other_port = self.output.port != port;
        if is_dismissed || is_other_port && !(is_profile && is_cleaned) || are_rows_new && !is_profile {
            self.detail = None;
        }
        if is_other_port && let Some((side, _)) = &mut self.detail {
            *side = Side::Output;
        }
        self.detail_revision = scene.analyzer.revision;
        self.output.follow(ui.ctx(), scene.analyzer, port, &self.search);

        let is_pressed = ui.input(|input| input.pointer.any_pressed());
        let layer = ui.ctx().pointer_interact_pos().and_then(|pointer| ui.ctx().layer_id_at(pointer));
        let is_in_menu = layer.is_some_and(|layer| layer.order == egui::Order::Foreground);
        if is_pressed && !ui.rect_contains_pointer(ui.max_rect()) && !is_in_menu {
            self.focused_side = None;
        }
    }

    /// What stands in for the grid while there are no rows.
    fn placeholder(&self, ui: &mut Ui, status: Status) {
        match status {
            Status::Problem(_) if !self.input.is_working() => {}
            Status::Waiting => {
                let hint = "A node before this one needs attention.";
                widgets::empty_state(ui, icon::HOURGLASS, "Waiting for its input", hint);
            }
            _ => {
                ui.centered_and_justified(|ui| widgets::spinner(ui, 20.0));
            }
        }
    }

    /// The schema of a flat table says little that the headers do not, so it gives way to the columns. Any
    /// schema gives way to a chart.
    fn shows_shape(&self, side: Side) -> bool {
        let gives_way = self.chart.is_open || (self.is_crowded && self.table(side).rows().is_none_or(is_flat));
        !self.hides_shape && (self.insists_on_shape || !gives_way)
    }

    fn bar(&mut self, ui: &mut Ui, scene: &Scene, node: &Node, side: Side) {
        let outputs = nodes::outputs(node);
        ui.allocate_ui_with_layout(
            egui::vec2(ui.available_width(), 26.0),
            Layout::right_to_left(Align::Center),
            |ui| {
                let mut shows_shape = self.shows_shape(side);
                let toggle = widgets::toggle(ui, &mut shows_shape, icon::TREE_VIEW, "Schema");
                if toggle.on_hover_text("The columns and the fields inside them").clicked() {
                    self.hides_shape = !shows_shape;
                    self.insists_on_shape = shows_shape;
                }
                if !node.inputs.is_empty() {
                    let toggle = widgets::toggle(ui, &mut self.shows_input, icon::SQUARE_SPLIT_HORIZONTAL, "Input");
                    // Two grids need the room.
                    if toggle.on_hover_text("The input's rows beside the output's").clicked() {
                        self.hides_shape = self.shows_input;
                    }
                }
                self.chart_toggle(ui);
                ui.add(
                    widgets::text_field(&mut self.search, "Search the rows").id(Id::new("search")).desired_width(150.0),
                )
                .named("Search the rows");
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.label(RichText::new(messages::one_line(&node.name, 30)).font(theme::strong(13.5)));
                    let selected = self.port_of(node).output;
                    let choices = if outputs.len() > 1 { &outputs[..] } else { &[] };
                    for output in choices {
                        if ui
                            .selectable_label(*output == selected, if output.is_empty() { "accepted" } else { output })
                            .clicked()
                        {
                            self.output_name.clone_from(output);
                        }
                    }
                    // Rows that are left over from before a problem have no count.
                    let has_rows =
                        self.output.error().is_none() && scene.analyzer.columns(&self.port_of(node)).is_some();
                    if side == Side::Output && has_rows && self.output.rows().is_some() {
                        self.figures(ui, scene, node);
                    }
                });
            },
        );
    }

    fn figures(&self, ui: &mut Ui, scene: &Scene, node: &Node) {
        let theme = Theme::of(ui);
        let (count, is_all) = self.output.count();
        let is_partial = !is_all || self.output.rows().is_some_and(|rows| rows.is_partial);
        let shows_main_output = self.port_of(node).output.is_empty() && !nodes::outputs(node).is_empty();
        let account = scene.analyzer.report(&node.name).and_then(|report| row_counts(node, report));
        let shows_all = self.search.is_empty() && self.output.steps().filters.is_empty();
        let rows = messages::counted(count as u64, if shows_all { "row" } else { "matching row" });
        let text = if is_partial {
            format!("Partial: {rows} from the start of the input")
        } else if shows_main_output && shows_all {
            account.unwrap_or(rows)
        } else {
            rows
        };
        if is_partial && (self.output.is_working() || scene.analyzer.working().is_some()) {
            widgets::spinner(ui, 13.0);
        }
        ui.add(
            egui::Label::new(RichText::new(text).color(if is_partial { theme.warning } else { theme.muted }))
                .truncate(),
        );
    }

    fn body(&mut self, ui: &mut Ui, scene: &Scene, side: Side, actions: &mut Vec<Action>) {
        let padded = Frame::new().inner_margin(Margin { left: 10, right: 6, top: 6, bottom: 0 });
        let width = ui.available_width();
        let is_side_by_side = self.shows_input && side == Side::Output && self.input.rows().is_some();
        if let Some((of, mut detail)) = self.detail.take() {
            let panel = Panel::right(layout::DETAIL).frame(padded).default_size(270.0).size_range(200.0..=width * 0.6);
            let stays_open = panel.show(ui, |ui| detail.show(ui, scene, self.table(of), &self.search, actions)).inner;
            self.detail = stays_open.then_some((of, detail));
        }
        if self.shows_shape(side) {
            let panel =
                Panel::left(layout::SCHEMA).frame(padded).default_size(SHAPE_WIDTH).size_range(200.0..=width * 0.6);
            panel.show(ui, |ui| {
                ui.take_available_space();
                self.schema.show(ui, scene, if side == Side::Input { &self.input } else { &self.output }, actions);
            });
        }
        if self.chart.is_open && side == Side::Output {
            self.show_chart(ui, scene, actions);
        }
        if is_side_by_side {
            Panel::left("input rows").frame(Frame::NONE).exact_size(ui.available_width() / 2.0).resizable(false).show(
                ui,
                |ui| {
                    self.side_caption(ui, Side::Input);
                    self.grid(ui, scene, Side::Input, actions);
                },
            );
        }
        CentralPanel::no_frame().show(ui, |ui| {
            if is_side_by_side {
                self.side_caption(ui, Side::Output);
            }
            self.grid(ui, scene, side, actions);
        });
    }

    fn side_caption(&self, ui: &mut Ui, side: Side) {
        let rows = messages::counted(self.table(side).count().0 as u64, "row");
        Frame::new()
            .inner_margin(Margin { left: 10, top: 4, ..Margin::ZERO })
            .show(ui, |ui| widgets::caption(ui, &format!("{side:?}, {rows}")));
    }

    fn grid(&mut self, ui: &mut Ui, scene: &Scene, side: Side, actions: &mut Vec<Action>) {
        let (table, other) = match side {
            Side::Input => (&mut self.input, &mut self.output),
            Side::Output => (&mut self.output, &mut self.input),
        };
        if table.rows().is_some_and(|rows| rows.columns.is_empty()) {
            return widgets::empty_state(ui, icon::TABLE, "No columns", "The input is empty.");
        }
        if ui.input(|input| input.pointer.any_pressed()) && ui.rect_contains_pointer(ui.max_rect()) {
            self.focused_side = Some(side);
            other.selection = None;
        }
        if table.selection.is_some() || (side == Side::Output && other.selection.is_none()) {
            self.footer.show(ui, Id::new(side), table, scene.analyzer);
        }
        let has_keyboard = self.focused_side == Some(side)
            && !ui.ctx().egui_wants_keyboard_input()
            && !egui::Popup::is_any_open(ui.ctx())
            && ui.memory(|memory| memory.top_modal_layer().is_none());
        let selection_before = table.selection.clone();
        let mut requests = grid::show(ui, Id::new(side), table, has_keyboard);
        if table.selection != selection_before {
            ui.ctx().request_repaint();
        }
        // The profile may cover the header that is being renamed.
        if table.renaming.is_some() && self.detail.take().is_some() {
            ui.ctx().request_repaint();
        }
        // An open value or record follows the selection.
        if requests.is_empty()
            && table.selection != selection_before
            && let Some(Selection::Cells { head: Cell { row, column }, .. }) = table.selection
        {
            requests.extend(match self.detail {
                Some((_, Detail::Text { .. })) => Some(GridRequest::Value { row, column }),
                Some((_, Detail::Record { .. })) => Some(GridRequest::Record { row }),
                _ => None,
            });
        }
        for request in requests {
            self.handle(ui, scene, side, request, actions);
        }
    }
}

/// Whether `node` is a Clean node at a port, straight after it or straight before it.
fn cleans(scene: &Scene, node: &Node, port: &Port) -> bool {
    let feeds_port = scene.flow.node(&port.node).and_then(|shown| shown.input(0)) == Some(&Port::main(&node.name));
    clean::KIND.matches(node) && (port.node == node.name || node.input(0) == Some(port) || feeds_port)
}

/// A node's counts in one line. A Clean node lists the count of each step in its settings, so here they are added up.
fn row_counts(node: &Node, report: &crate::engine::NodeReport) -> Option<String> {
    if !clean::KIND.matches(node) {
        return report.row_counts();
    }
    let cells = messages::counted(clean::cells_changed(&report.stats), "cell");
    Some(format!("{}, {cells} changed", report.rows_in_and_out()?))
}

fn is_flat(rows: &Preview) -> bool {
    rows.columns.iter().all(|(_, ty)| !ty.is_nested())
}

/// Says that the rows are not the node's output, but those after one of its steps.
fn step_notice(ui: &mut Ui, index: usize, actions: &mut Vec<Action>) {
    ui.horizontal(|ui| {
        ui.label(format!("These are the rows after step {}. A new step goes in here.", index + 1));
        if widgets::chip(ui, "Show the final rows", "Show the final rows").clicked() {
            actions.push(Action::OpenStep(None));
        }
    });
}

/// The columns of a source that has no rows to show.
fn declared_columns(ui: &mut Ui, columns: &Fields) {
    widgets::caption(ui, "Its columns, as they are declared");
    super::tree::show(ui, Id::new("declared"), columns, ui.available_height(), |ui, branch| {
        ui.label(&branch.path[branch.path.len() - 1]);
        super::tree::type_label(ui, branch.ty);
    });
}
