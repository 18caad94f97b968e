//! The rows as a grid. Only the cells in view are laid out, however many rows and columns there are.

use egui::{Align2, Id, Rect, Sense, Ui, UiBuilder, pos2, vec2};
use egui_table::{CellInfo, Column, HeaderCellInfo, HeaderRow, TableDelegate};
use indicatif::HumanCount;

use super::chart;
use super::table::{Cells, Table};
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, icon, paint_line};
use crate::authoring::insert;
use crate::engine::{Preview, Summary};
use crate::flow::Node;
use crate::nodes::kinds::flatten;
use crate::nodes::kinds::parse::ParseFormat;
use crate::value::Type;
use crate::value::cells::CellWriter;
use crate::value::formulas::FormulaGuard;
use crate::value::print::Printer;

const ROW_HEIGHT: f32 = 23.0;
const HEADER_HEIGHT: f32 = 64.0;
const BAR_WIDTH: f32 = 11.0;
const PADDING: f32 = 8.0;

pub enum Request {
    Profile { column: usize },
    Value { row: usize, column: usize },
    Record { row: usize },
    Step(Node),
}

pub fn show(ui: &mut Ui, id: Id, table: &mut Table) -> Vec<Request> {
    let (count, rect) = (table.count().0, ui.available_rect_before_wrap());
    let in_view = ((rect.height() - HEADER_HEIGHT - BAR_WIDTH) / ROW_HEIGHT).floor().max(1.0) as usize;
    let bar = Rect::from_min_max(pos2(rect.right() - BAR_WIDTH, rect.top() + HEADER_HEIGHT), rect.max);
    table.first_row = scroll(ui, id, rect, bar, table.first_row, in_view, count);
    let (first_row, selected) = (table.first_row as usize, table.selected);
    let matching = table.take_match();
    let Some(rows) = table.rows() else { return vec![] };

    let types: Vec<(&str, &Type)> = rows.columns.iter().collect();
    let gutter = Column::new(22.0 + 7.5 * HumanCount(count as u64).to_string().len() as f32).resizable(false);
    let gutter = gutter.range(gutter.current..=gutter.current);
    let columns = types.iter().enumerate().map(|(place, (name, ty))| {
        Column::new(width(rows, place, name)).range(56.0..=900.0).id(Id::new((name, ty.name())))
    });
    let columns: Vec<Column> = [gutter].into_iter().chain(columns).collect();
    let widths = columns.iter().map(|column| column.current).collect();
    let mut grid = Grid {
        rows,
        widths,
        summary: table.summary(),
        first_row,
        selected,
        requests: vec![],
        types: &types,
        search: table.search.to_lowercase(),
    };
    let mut inner = ui.new_child(UiBuilder::new().max_rect(rect.with_max_x(bar.left())));
    inner.visuals_mut().widgets.noninteractive.bg_stroke.color = Theme::of(ui).border.gamma_multiply(0.6);
    matching
        .into_iter()
        .fold(egui_table::Table::new(), |grid, column| grid.scroll_to_column(column + 1, None))
        .id_salt((id, &table.port))
        .columns(columns)
        .num_sticky_cols(1)
        .headers([HeaderRow::new(HEADER_HEIGHT)])
        .num_rows(in_view.min(count.saturating_sub(first_row)) as u64)
        .show(&mut inner, &mut grid);
    let Grid { selected, requests, .. } = grid;
    table.selected = selected;
    requests
}

/// Enough for the name and the first values.
fn width(rows: &Preview, place: usize, name: &str) -> f32 {
    // With many columns, looking at values on every frame would take longer than drawing them.
    let first = rows.batches.first().filter(|batch| batch.num_columns() <= 100).map(|batch| batch.column(place));
    let texts = first.iter().flat_map(|values| {
        let printer = Printer::new(values);
        (0..values.len().min(if values.data_type().is_nested() { 1 } else { 12 }))
            .filter_map(move |row| printer.to_text(row))
    });
    let longest = texts.map(|text| unicode_width::UnicodeWidthStr::width(text.as_str())).max().unwrap_or(0);
    (longest as f32 * 7.0 + 22.0).max(name.chars().count() as f32 * 7.6 + 44.0).clamp(96.0, 240.0)
}

/// Scrolls by whole rows with a bar of its own, and gives the row at the top.
fn scroll(ui: &mut Ui, id: Id, rect: Rect, bar: Rect, mut first_row: f64, in_view: usize, count: usize) -> f64 {
    let last = count.saturating_sub(in_view) as f64;
    if ui.rect_contains_pointer(rect) {
        first_row -= f64::from(ui.input_mut(|input| std::mem::take(&mut input.smooth_scroll_delta.y)) / ROW_HEIGHT);
        let pressed = |key| {
            f64::from(u8::from(!ui.ctx().egui_wants_keyboard_input() && ui.input(|input| input.key_pressed(key))))
        };
        first_row += (pressed(egui::Key::PageDown) - pressed(egui::Key::PageUp)) * in_view as f64;
        first_row += (pressed(egui::Key::End) - pressed(egui::Key::Home)) * last;
    }
    if last > 0.0 && bar.height() > 30.0 {
        let response = ui.interact(bar, id.with("rows"), Sense::click_and_drag()).named("Scroll the rows");
        let thumb = (bar.height() * in_view as f32 / count as f32).max(24.0);
        if let Some(pointer) = response.interact_pointer_pos() {
            first_row = f64::from((pointer.y - bar.top() - thumb / 2.0) / (bar.height() - thumb)) * last;
        }
        let top = bar.top() + (bar.height() - thumb) * (first_row / last).clamp(0.0, 1.0) as f32;
        let colour = if response.hovered() || response.dragged() { Theme::of(ui).faint } else { Theme::of(ui).border };
        ui.painter().rect_filled(
            Rect::from_min_size(pos2(bar.left(), top), vec2(BAR_WIDTH, thumb)).shrink(2.0),
            4.0,
            colour,
        );
    }
    first_row.clamp(0.0, last)
}

/// The selected cells as a spreadsheet takes them from the clipboard, where no text may become a formula.
pub fn selected_text(rows: &Preview, cells: Cells) -> String {
    let (mut writer, mut text) = (CellWriter::new("\t", false), Vec::new());
    writer.formula_guard = FormulaGuard::default();
    for (batch, row) in cells.rows().filter_map(|row| rows.locate(row)) {
        let columns: Vec<_> = batch
            .columns()
            .iter()
            .take(cells.columns().end)
            .skip(cells.columns().start)
            .map(|it| writer.column(it))
            .collect();
        writer.row(columns.iter().map(|column| (column, row)), &mut text);
        text.push(b'\n');
    }
    text.pop();
    String::from_utf8_lossy(&text).into_owned()
}

struct Grid<'a> {
    rows: &'a Preview,
    types: &'a [(&'a str, &'a Type)],
    widths: Vec<f32>,
    summary: Option<&'a Summary>,
    first_row: usize,
    search: String,
    selected: Option<Cells>,
    requests: Vec<Request>,
}

impl TableDelegate for Grid<'_> {
    fn default_row_height(&self) -> f32 {
        ROW_HEIGHT
    }

    fn header_cell_ui(&mut self, ui: &mut Ui, cell: &HeaderCellInfo) {
        let (theme, rect) = (Theme::of(ui), ui.max_rect());
        ui.painter().hline(rect.x_range(), rect.bottom() - 0.5, (1.0, theme.border));
        // The table fits a column to what its cells ask for, and they are only painted.
        if ui.is_sizing_pass() {
            return ui.set_min_width(self.widths[cell.col_range.start]);
        }
        let Some(column) = cell.col_range.start.checked_sub(1).filter(|_| ui.is_rect_visible(rect)) else {
            return;
        };
        let ((name, ty), inner) = (self.types[column], rect.shrink2(vec2(PADDING, 5.0)));
        let response = widgets::as_button(
            ui.interact(rect.shrink2(vec2(3.0, 0.0)), ui.id().with("header"), Sense::click()),
            format!("Column {name}"),
        );
        if response.hovered() {
            ui.painter().rect_filled(rect.with_max_y(rect.bottom() - 1.0), 0.0, theme.stripe);
        }
        paint_line(
            ui.painter(),
            inner.left_top(),
            Align2::LEFT_TOP,
            name,
            theme::strong(12.5),
            theme.text,
            inner.width() - 16.0,
        );
        let written = paint_line(
            ui.painter(),
            inner.left_top() + vec2(0.0, 17.0),
            Align2::LEFT_TOP,
            &ty.brief(),
            theme::regular(11.0),
            theme.ty(ty),
            inner.width(),
        );
        let profile = self
            .summary
            .and_then(|summary| Some((summary.profile.children.get(column)?, summary.top_values.get(column)?)));
        if let Some((profile, top)) = profile {
            chart::paint_small(
                ui.painter(),
                theme,
                inner.with_min_y(inner.bottom() - 18.0),
                profile,
                top,
                theme.ty(ty),
            );
            if profile.nulls > 0 {
                let nulls = format!("{} null", chart::share(profile.nulls, profile.count));
                paint_line(
                    ui.painter(),
                    pos2(inner.right(), written.top()),
                    Align2::RIGHT_TOP,
                    &nulls,
                    theme::regular(11.0),
                    theme.faint,
                    inner.right() - written.right() - 2.0,
                );
            }
        }
        if response.clicked() {
            self.requests.push(Request::Profile { column });
        }
        let samples = profile.map_or(&[][..], |(profile, _)| &profile.samples);
        let corner = Rect::from_min_size(rect.right_top() + vec2(-28.0, 1.0), vec2(24.0, 24.0));
        let button = widgets::icon_button(
            &mut ui.new_child(UiBuilder::new().max_rect(corner)),
            icon::CARET_DOWN,
            &format!("Next step for {name}"),
        );
        for menu in [egui::Popup::menu(&button), egui::Popup::context_menu(&response)] {
            let step = menu
                .close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside)
                .show(|ui| next_step(ui, name, ty, samples));
            self.requests.extend(step.and_then(|shown| shown.inner).map(Request::Step));
        }
    }

    fn cell_ui(&mut self, ui: &mut Ui, cell: &CellInfo) {
        let (theme, rect, row) = (Theme::of(ui), ui.max_rect(), self.first_row + cell.row_nr as usize);
        if ui.is_sizing_pass() || !ui.is_rect_visible(rect) {
            return;
        }
        let (column, inner) = (cell.col_nr.checked_sub(1), rect.shrink2(vec2(PADDING, 0.0)));
        let is_selected = self
            .selected
            .zip(column)
            .is_some_and(|(cells, column)| cells.rows().contains(&row) && cells.columns().contains(&column));
        ui.painter().rect_filled(
            rect,
            0.0,
            if is_selected {
                ui.visuals().selection.bg_fill
            } else if row % 2 == 1 {
                theme.stripe
            } else {
                theme.panel
            },
        );
        let paint = |text: &str, colour, is_number: bool| {
            let (at, anchor) = if is_number {
                (inner.right_center(), Align2::RIGHT_CENTER)
            } else {
                (inner.left_center(), Align2::LEFT_CENTER)
            };
            paint_line(ui.painter(), at, anchor, text, theme::regular(12.5), colour, inner.width());
        };
        let response = ui.interact(rect, ui.id().with("cell"), Sense::click());
        let value = column
            .zip(self.rows.locate(row))
            .map(|(column, (batch, place))| Printer::new(batch.column(column)).to_text(place));
        let ty = column.map_or(&Type::Long, |column| self.types[column].1);
        if !self.search.is_empty() && value.iter().flatten().any(|text| text.to_lowercase().contains(&self.search)) {
            ui.painter().rect_filled(rect.shrink(1.0), 3.0, theme.warning.gamma_multiply(0.2));
        }
        match (&value, column) {
            (_, None) => paint(&HumanCount(row as u64 + 1).to_string(), theme.faint, true),
            (None, _) => paint("…", theme.faint, false),
            (Some(None), _) => paint("null", theme.faint, ty.is_number()),
            (Some(Some(text)), _) if text.is_empty() => paint("\"\"", theme.muted, false),
            (Some(Some(text)), _) => {
                paint(text, if ty.is_nested() { theme.ty(ty) } else { theme.text }, ty.is_number())
            }
        }
        response.widget_info(|| {
            egui::WidgetInfo::labeled(egui::WidgetType::Label, true, value.clone().flatten().unwrap_or_default())
        });

        if response.clicked() || response.secondary_clicked() && !is_selected {
            let (head, own) = ((row, column.unwrap_or(self.types.len() - 1)), (row, column.unwrap_or(0)));
            let anchor =
                self.selected.filter(|_| ui.input(|input| input.modifiers.shift)).map_or(own, |cells| cells.anchor);
            self.selected = Some(Cells { anchor, head });
        }
        match column {
            Some(column) if response.double_clicked() || response.clicked() && ty.is_nested() => {
                self.requests.push(Request::Value { row, column })
            }
            None if response.double_clicked() => self.requests.push(Request::Record { row }),
            _ => {}
        }
        response.context_menu(|ui| {
            if let Some(cells) = self.selected.filter(|_| ui.button("Copy").clicked()) {
                ui.ctx().copy_text(selected_text(self.rows, cells));
            }
            self.requests.extend(
                column
                    .filter(|_| ui.button("Show the whole value").clicked())
                    .map(|column| Request::Value { row, column }),
            );
            self.requests.extend(ui.button("Show the source record").clicked().then_some(Request::Record { row }));
        });
    }
}

/// A column's menu. Gives the node that was chosen.
fn next_step(ui: &mut Ui, name: &str, ty: &Type, samples: &[String]) -> Option<Node> {
    ui.set_width(190.0);
    let path = [name.to_owned()];
    let mut chosen = None;
    let mut offer = |ui: &mut Ui, suits: bool, glyph: &str, label: &str, node: &dyn Fn() -> Node| {
        if suits && ui.button((widgets::glyph(glyph), label)).named(label).clicked() {
            chosen = Some(node());
        }
    };
    offer(ui, matches!(ty, Type::Array(_) | Type::Map(_)), icon::TREE_STRUCTURE, "Flatten into rows", &|| {
        insert::flatten(&path, ty)
    });
    offer(ui, matches!(ty, Type::Struct(_)), icon::TREE_STRUCTURE, "Spread structs into columns", &|| {
        insert::node(&flatten::KIND)
    });
    offer(ui, *ty == Type::String, icon::BRACKETS_CURLY, "Parse this text", &|| {
        insert::parse(&path, insert::format_of_texts(samples).unwrap_or(ParseFormat::Delimited))
    });
    offer(ui, ty.is_nested(), icon::QUOTES, "Turn into text", &|| insert::stringify(&path));
    offer(ui, true, icon::SIGMA, "Group by this", &|| insert::group_by(name));
    offer(ui, true, icon::TRASH, "Drop this column", &|| insert::drop_column(name));
    ui.separator();
    let id = ui.id().with(name);
    let mut typed: String = ui.data(|data| data.get_temp(id)).unwrap_or_default();
    let field = ui.add(widgets::text_field(&mut typed, "Rename to…")).named("Rename to");
    if field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter)) && !typed.is_empty() {
        chosen = Some(insert::rename(name, &std::mem::take(&mut typed)));
    }
    ui.data_mut(|data| data.insert_temp(id, typed));
    chosen.inspect(|_| ui.close())
}
