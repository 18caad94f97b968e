//! The chart beside a node's rows. The engine computes its data, and this lays it out, shows it and saves it.

mod axes;
mod controls;
mod data;
mod drawing;
mod layout;
mod picture;
mod raster;
mod svg;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Button, CentralPanel, Frame, Margin, Panel, ScrollArea, Ui, vec2};
pub use picture::Picture;
use picture::PictureFormat;
use view::ChartView;

use super::Action;
use super::analyzer::Analyzer;
use super::background::AsyncMemo;
use super::dialogs::FilePurpose;
use super::widgets::{self, Named, icon};
use crate::engine::chart::{Chart, ChartSpec};
use crate::engine::{Control, Profile};
use crate::flow::Port;
use crate::value::Fields;

const CONTROLS_WIDTH: f32 = 192.0;

#[derive(Default)]
pub struct ChartPanel {
    pub is_open: bool,
    /// The chart of each node that has shown one, by the node's name.
    specs: HashMap<String, ChartSpec>,
    /// The port that `chart` is of.
    port: Option<Port>,
    /// The chart, by the analysis's serial, whether its rows are provisional, and what it shows.
    chart: AsyncMemo<(u64, bool, ChartSpec), Arc<Chart>>,
    /// Whether this frame has asked for `chart`.
    is_followed: bool,
    view: ChartView,
}

/// The rows that are charted, as the grid knows them.
pub struct ChartSubject<'a> {
    pub port: &'a Port,
    pub columns: &'a Fields,
    /// The indexes of the columns that are selected as a whole.
    pub selected: &'a [usize],
    pub profile: Option<&'a Profile>,
    /// Whether a profile may still come, which would give a better first chart.
    pub awaits_profile: bool,
}

impl ChartPanel {
    pub fn is_working(&self) -> bool {
        self.chart.working().is_some()
    }

    /// Stops the work for a chart that the last frame did not show.
    pub fn begin_frame(&mut self) {
        if !std::mem::take(&mut self.is_followed) {
            self.chart.suspend();
        }
    }

    /// Hands a node's chart on to its new name, or to a node that cleans its rows. The old name keeps it, for an undo.
    pub fn hand_on(&mut self, old: &str, new: &str) {
        if let Some(spec) = self.specs.get(old).cloned() {
            self.specs.insert(new.to_owned(), spec);
        }
    }

    pub fn show(&mut self, ui: &mut Ui, analyzer: &Analyzer, subject: &ChartSubject, actions: &mut Vec<Action>) {
        if self.port.as_ref() != Some(subject.port) {
            self.port = Some(subject.port.clone());
            self.chart = AsyncMemo::default();
        }
        let suggest = || ChartSpec::suggest(subject.columns, subject.selected, subject.profile);
        let kept = self.specs.get(&subject.port.node).cloned();
        if kept.is_none() && subject.awaits_profile {
            ui.centered_and_justified(|ui| widgets::spinner(ui, 20.0));
            return;
        }
        let Some(mut spec) = kept.or_else(suggest) else {
            let advice = "A chart needs a column of text, numbers or dates. Flatten the nested ones first.";
            return widgets::empty_state(ui, icon::CHART_BAR, "Nothing to chart", advice);
        };

        let frame = Frame::new().inner_margin(Margin { left: 8, right: 10, top: 10, bottom: 4 });
        Panel::right("chart controls").frame(frame).exact_size(CONTROLS_WIDTH).resizable(false).show(ui, |ui| {
            ScrollArea::vertical().show(ui, |ui| {
                ui.spacing_mut().item_spacing = vec2(4.0, 5.0);
                controls::show(ui, &mut spec, subject.columns);
                if !subject.selected.is_empty()
                    && let Some(suggested) = suggest().filter(|suggested| *suggested != spec)
                    && widgets::chip(ui, "Chart the selected columns", "Chart the selected columns").clicked()
                {
                    spec = suggested;
                }
                self.follow(ui.ctx(), analyzer, subject.port, &spec);
                ui.separator();
                self.save_buttons(ui, actions);
            });
        });
        CentralPanel::no_frame().show(ui, |ui| {
            // A type that was taken from a sample may yet turn out to suit.
            let error = self
                .chart
                .error()
                .filter(|error| !analyzer.compiled().is_some_and(|it| it.may_be_sampling_error(error)));
            if let Some(error) = error {
                Frame::new().inner_margin(10).show(ui, |ui| {
                    widgets::problem(ui, error);
                    if let Some(suggested) = suggest().filter(|suggested| *suggested != spec)
                        && widgets::button(ui, icon::MAGIC_WAND, "Suggest a chart").clicked()
                    {
                        spec = suggested;
                        ui.ctx().request_repaint();
                    }
                });
            } else {
                self.show_chart(ui);
            }
        });
        self.specs.insert(subject.port.node.clone(), spec);
    }

    /// Starts to compute the chart, if it or the rows have changed.
    fn follow(&mut self, context: &egui::Context, analyzer: &Analyzer, port: &Port, spec: &ChartSpec) {
        let Some(analysis) = analyzer.analysis().filter(|analysis| analysis.compiled.relation(port).is_some()) else {
            return self.chart.suspend();
        };
        self.is_followed = true;
        self.chart.follow(
            context,
            (analysis.serial, analysis.is_provisional(&analysis.compiled, port), spec.clone()),
            || {
                let engine = analyzer.engine.clone();
                let compiled = analysis.compiled.clone();
                let port = port.clone();
                let spec = spec.clone();
                move |control: &Control, publish: &dyn Fn(Arc<Chart>)| {
                    engine.chart(&compiled, &port, &spec, control, &|partial| publish(Arc::new(partial))).map(Arc::new)
                }
            },
        );
    }

    fn show_chart(&mut self, ui: &mut Ui) {
        let Some(chart) = self.chart.value() else {
            if self.is_working() {
                ui.centered_and_justified(|ui| widgets::spinner(ui, 20.0));
            }
            return;
        };
        if self.is_working() {
            let corner = egui::Rect::from_min_size(ui.max_rect().right_top() + vec2(-26.0, 12.0), vec2(14.0, 14.0));
            widgets::spinner(&mut ui.new_child(egui::UiBuilder::new().max_rect(corner)), 14.0);
            // The chart from before an edit stays in view, and fades if the new one is long in coming.
            if self.chart.fresh().is_none() && widgets::is_slow(ui, ui.id().with("outdated")) {
                ui.multiply_opacity(0.5);
            }
        }
        self.view.show(ui, chart);
    }

    fn save_buttons(&self, ui: &mut Ui, actions: &mut Vec<Action>) {
        let whole = self.chart.fresh().filter(|chart| !chart.is_partial);
        ui.columns(PictureFormat::ALL.len(), |cells| {
            for (ui, format) in cells.iter_mut().zip(PictureFormat::ALL) {
                let label = format!("{}…", format.extension().to_uppercase());
                let name = format!("Save as {label}");
                let button = Button::new((widgets::glyph(icon::DOWNLOAD_SIMPLE), label));
                let button = ui.add_enabled(whole.is_some(), button).named(&name).on_hover_text(name);
                if button.on_disabled_hover_text("A chart can be saved once it shows all the rows").clicked()
                    && let Some(chart) = whole
                {
                    actions.push(Action::ChooseFile(FilePurpose::SavePicture(Picture::new(ui, chart.clone(), format))));
                }
            }
        });
    }
}
