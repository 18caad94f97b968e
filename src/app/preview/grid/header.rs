//! A column's header in the grid: its name, type and chart, its menu, and the field in which it is renamed.

use egui::text::LayoutJob;
use egui::{Align, Align2, Id, Key, Margin, PointerButton, Popup, Pos2, Rect, Sense, TextFormat, Ui, UiBuilder, vec2};

use super::{CELL_PADDING, ColumnDrag, Grid, GridRequest};
use crate::app::preview::column_menu::{self, Choice, Clicked};
use crate::app::preview::profile_chart::{ColumnChart, percentage};
use crate::app::preview::selection::Selection;
use crate::app::preview::table::{Renaming, Table};
use crate::app::preview::{column_name, menu_key, view_bar};
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, icon, paint_line};
use crate::authoring::cleaning;
use crate::authoring::view_steps::ViewSteps;
use crate::value::Type;

/// The id of the field in which a column is renamed.
pub const NAME_FIELD: &str = "column name";

/// Starts renaming a column whose header was double-clicked. The header cannot tell by itself, because the first click
/// opens the profile, which may cover it.
pub fn renaming_by_double_click(ui: &Ui, table: &mut Table) -> Option<Renaming> {
    if !ui.input(|input| input.pointer.primary_clicked()) {
        return None;
    }
    let (column, first_click) = table.header_click.take()?;
    let is_second_click = ui.input(|input| {
        input.pointer.button_double_clicked(PointerButton::Primary)
            && input.pointer.interact_pos().is_some_and(|pointer| pointer.distance(first_click) < CELL_PADDING)
    });
    let (name, _) = table.rows()?.columns.get_index(column)?;
    is_second_click.then(|| Renaming { column, name: name.to_owned(), wants_focus: true })
}

impl Grid<'_> {
    pub(super) fn show_header(&mut self, ui: &mut Ui, column: usize) {
        let rect = ui.max_rect();
        let (name, ty) = self.column(column);
        let chart = self.summary.and_then(|summary| {
            let profile = summary.profile.children.get(column)?;
            Some(ColumnChart { ty, profile, top_values: summary.top_values.get(column)? })
        });
        let header = ui.interact(rect.shrink2(vec2(3.0, 0.0)), ui.id().with("column header"), Sense::click_and_drag());
        let mut header = widgets::as_button(header, format!("Column {}", column_name::visible(name)));
        if !name.is_empty() && column_name::visible(name) != name {
            header = header.on_hover_text("Each dot stands for a stray space in the name. Double-click to rename it");
        }
        self.headers.push((column, rect.x_range()));
        let is_selected = self.selection.as_ref().is_some_and(|selection| selection.has_whole_column(column));
        if is_selected || header.hovered() {
            let fill = if is_selected { ui.visuals().selection.bg_fill } else { Theme::of(ui).stripe };
            ui.painter().rect_filled(rect.with_max_y(rect.bottom() - 1.0), 0.0, fill);
        }
        paint_header(ui, name, ty, chart, self.steps);
        if header.drag_started_by(PointerButton::Primary) {
            let selection = self.selection.take().filter(|_| is_selected);
            self.column_drag = Some(ColumnDrag(
                self.selection.insert(selection.unwrap_or(Selection::Columns(vec![column]))).columns(),
            ));
        }
        let modifiers = ui.input(|input| input.modifiers);
        if header.clicked() && self.renaming.is_none() {
            self.selection = Selection::after_header_click(self.selection.as_ref(), column, modifiers);
            if modifiers.is_none() {
                self.header_click = header.interact_pointer_pos().map(|pointer| (column, pointer));
                self.requests.push(GridRequest::Profile { column });
            }
        }
        if self.renaming.as_ref().is_some_and(|renaming| renaming.column == column) {
            return self.show_name_field(ui, name);
        }

        let corner = Rect::from_min_size(rect.right_top() + vec2(-28.0, 1.0), vec2(24.0, 24.0));
        let mut corner_ui = ui.new_child(UiBuilder::new().max_rect(corner));
        let menu_button = widgets::icon_button(&mut corner_ui, icon::CARET_DOWN, &format!("Next step for {name}"));
        let samples = chart.map_or(&[][..], |chart| &chart.profile.samples);
        if self.selection.as_ref().is_some_and(|selection| selection.head().column == column) {
            menu_key::open_if_requested(&menu_button);
        }
        let whole_header = header.union(menu_button.clone());
        for popup in [Popup::menu(&menu_button), Popup::context_menu(&whole_header)] {
            popup.close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
                menu_key::focus_first_item(ui);
                let columns = match &self.selection {
                    Some(selection) if is_selected => selection.columns(),
                    _ => vec![column],
                };
                let columns: Vec<_> = columns.into_iter().map(|index| self.column(index)).collect();
                match column_menu::show(ui, &Clicked { name, ty, samples }, &columns, &self.rows.columns, self.steps) {
                    Some(Choice::Node(node)) => self.requests.push(GridRequest::AddNode(node)),
                    Some(Choice::Step(step)) => self.requests.push(GridRequest::Clean(step)),
                    Some(Choice::Nest(request)) => self.requests.push(GridRequest::Nest(request)),
                    Some(Choice::InlineNode(node)) => self.requests.push(GridRequest::InlineNodes(vec![node])),
                    Some(Choice::View(steps)) => self.requests.push(GridRequest::View(steps)),
                    Some(Choice::Form(form)) => self.requests.push(GridRequest::Form(form, rect)),
                    Some(Choice::Profile) => self.requests.push(GridRequest::Profile { column }),
                    Some(Choice::Rename) => self.start_renaming(column),
                    None => {}
                }
            });
        }
    }

    fn start_renaming(&mut self, column: usize) {
        self.renaming = Some(Renaming { column, name: self.column(column).0.to_owned(), wants_focus: true });
    }

    /// Shows the field in which a column is renamed. Enter or a click elsewhere accepts the name, and Escape does not.
    fn show_name_field(&mut self, ui: &mut Ui, old_name: &str) {
        let Some(renaming) = &mut self.renaming else { return };
        let rect = ui.max_rect().shrink(2.0);
        let mut ui = ui.new_child(UiBuilder::new().max_rect(rect.with_max_y(rect.top() + 24.0)));
        let field = widgets::text_field(&mut renaming.name, "").margin(Margin::symmetric(6, 2));
        let field = ui.add(field.id(Id::new(NAME_FIELD))).named("Column name");
        if std::mem::take(&mut renaming.wants_focus) {
            widgets::focus_and_select(&field, old_name);
        } else if !field.has_focus() {
            let is_cancelled = ui.input(|input| input.key_pressed(Key::Escape));
            if !is_cancelled && !renaming.name.trim().is_empty() && renaming.name != old_name {
                self.requests.push(GridRequest::Clean(cleaning::rename_step(old_name, &renaming.name)));
            }
            self.renaming = None;
        }
    }
}

/// Paints a column's name, its type, its small chart, and how it sorts and filters the rows or else its share of nulls.
fn paint_header(ui: &Ui, name: &str, ty: &Type, chart: Option<ColumnChart>, steps: &ViewSteps) {
    let theme = Theme::of(ui);
    let painter = ui.painter();
    let rect = ui.max_rect().shrink2(vec2(CELL_PADDING, 5.0));
    let title = column_name::visible(name);
    paint_line(
        painter,
        rect.left_top(),
        Align2::LEFT_TOP,
        &title,
        theme::strong(12.5),
        theme.text,
        rect.width() - 16.0,
    );
    let second_line = rect.with_min_y(rect.top() + 17.0);
    let font = theme::regular(11.0);
    let badge_width = paint_view_state(ui, second_line.right_top(), name, steps);
    let type_rect = paint_line(
        painter,
        second_line.left_top(),
        Align2::LEFT_TOP,
        &ty.brief(),
        font.clone(),
        theme.ty(ty),
        rect.width() - badge_width,
    );
    let Some(chart) = chart else { return };
    chart.paint_small(painter, theme, rect.with_min_y(rect.bottom() - 18.0));
    if chart.profile.nulls > 0 && badge_width == 0.0 {
        let nulls = format!("{} null", percentage(chart.profile.nulls, chart.profile.count));
        let room = rect.right() - type_rect.right() - 2.0;
        paint_line(painter, second_line.right_top(), Align2::RIGHT_TOP, &nulls, font, theme.faint, room);
    }
}

/// Paints a badge if the column filters or sorts the rows, with its place among several sort keys. Returns its width.
fn paint_view_state(ui: &Ui, right_top: Pos2, column: &str, steps: &ViewSteps) -> f32 {
    let theme = Theme::of(ui);
    let mut job = LayoutJob::default();
    let mut append = |text: &str, font_id| {
        job.append(
            text,
            0.0,
            TextFormat { font_id, color: theme.on_accent, valign: Align::Center, ..Default::default() },
        );
    };
    if steps.filter_on(column).is_some() {
        append(icon::FUNNEL, theme::icons(11.0));
    }
    if let Some(index) = steps.sort_index(column) {
        append(view_bar::sort_icon(steps.order[index].descending), theme::icons(11.0));
        if steps.order.len() > 1 {
            append(&(index + 1).to_string(), theme::strong(10.0));
        }
    }
    if job.is_empty() {
        return 0.0;
    }
    let text = ui.painter().layout_job(job);
    let badge = Align2::RIGHT_TOP.anchor_size(right_top, vec2(text.size().x + 8.0, 15.0));
    ui.painter().rect_filled(badge, 4.0, theme.accent);
    ui.painter().galley(badge.center() - text.size() / 2.0, text, theme.on_accent);
    badge.width()
}
