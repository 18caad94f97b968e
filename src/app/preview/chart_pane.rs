//! Makes room for the node's chart beside its rows, and tells the chart what the grid knows of them.

use egui::{Frame, Panel, Ui};

use super::selection::Selection;
use super::{PreviewPanel, Side};
use crate::app::charts::ChartSubject;
use crate::app::widgets::{self, icon};
use crate::app::{Action, Scene};

const MIN_CHART_WIDTH: f32 = 300.0;
const MIN_GRID_WIDTH: f32 = 120.0;

impl PreviewPanel {
    pub(super) fn chart_toggle(&mut self, ui: &mut Ui) {
        let toggle = widgets::toggle(ui, &mut self.chart.is_open, icon::CHART_BAR, "Chart");
        // A chart needs the room.
        if toggle.on_hover_text("A bar, line or scatter chart of all the rows").clicked() {
            self.insists_on_shape = false;
            self.detail = None;
        }
    }

    pub(super) fn show_chart(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) {
        let (Some(port), Some(rows)) = (&self.output.port, self.output.rows()) else { return };
        let summary = self.output.summary();
        let subject = ChartSubject {
            port,
            columns: &rows.columns,
            selected: if let Some(Selection::Columns(selected)) = &self.output.selection { selected } else { &[] },
            profile: summary.map(|summary| &*summary.profile),
            awaits_profile: summary.is_none() && self.output.is_working(),
        };
        let width = ui.available_width();
        let sizes = MIN_CHART_WIDTH..=(width - MIN_GRID_WIDTH).max(MIN_CHART_WIDTH);
        // Each arrangement keeps its own width, or a profile that was opened once would leave the chart narrow.
        let id = egui::Id::new(("chart", self.shows_shape(Side::Output), self.detail.is_some()));
        Panel::right(id).frame(Frame::NONE).default_size(width * 0.76).size_range(sizes).show(ui, |ui| {
            ui.take_available_space();
            self.chart.show(ui, scene.analyzer, &subject, actions);
        });
    }
}
