//! Lists a flow's sources and sinks, to point each at a local file.

use std::collections::HashMap;

use egui::{Grid, RichText, ScrollArea, Ui};

use super::{Purpose, buttons};
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::flow::Node;
use crate::nodes;
use crate::nodes::common::{adf_passthrough, paths};

#[derive(Default)]
pub struct Binder {
    /// A path takes effect once it is whole, since its extension decides which of the node's settings stay.
    typed: HashMap<String, String>,
}

impl Binder {
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<usize> {
        ui.heading("Bind the sources and sinks");
        widgets::muted(
            ui,
            "Choose a file or an address for each. An export to ADF still names the places that they had there.",
        );
        ui.add_space(4.0);
        ScrollArea::vertical().max_height(380.0).show(ui, |ui| {
            Grid::new("bindings").min_col_width(20.0).spacing([8.0, 8.0]).show(ui, |ui| {
                for kind in ["source", "sink"] {
                    scene
                        .flow
                        .nodes
                        .iter()
                        .filter(|node| node.kind == kind)
                        .for_each(|node| self.row(ui, scene, node, actions));
                }
            });
            ui.add_space(4.0);
            for node in &scene.flow.nodes {
                let unsupported =
                    (node.kind == "unsupported").then(|| "Flowmill cannot run this step. It is kept for export".into());
                let problem = adf_passthrough::problem(node);
                if let Some(remark) = problem.as_ref().map(|it| it.text()).or(unsupported) {
                    widgets::callout(ui, icon::WARNING, Theme::of(ui).warning, &format!("{}: {remark}", node.name));
                }
                problem.inspect(|problem| widgets::fixes(ui, problem, actions));
            }
        });
        widgets::hint(ui, format!("Paths start in {}", scene.folder.display()));
        buttons(ui, &["Done"])
            .inspect(|_| actions.extend(self.typed.drain().map(|(node, path)| Action::Bind { node, path })))
    }

    fn row(&mut self, ui: &mut Ui, scene: &Scene, node: &Node, actions: &mut Vec<Action>) {
        let (name, writes) = (&node.name, node.kind == "sink");
        widgets::tile(ui, nodes::kind(&node.kind).ok(), 26.0);
        ui.add_sized([150.0, 26.0], |ui: &mut Ui| {
            ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                ui.set_width(150.0);
                ui.add(egui::Label::new(name).truncate())
            })
            .inner
        });
        let stored = || paths::written(node).to_owned();
        let mut path = self.typed.get(name).cloned().unwrap_or_else(stored);
        let hint = if writes { "A file to write" } else { "A file, a folder or a pattern" };
        let field = ui.add_sized([285.0, 26.0], widgets::text_field(&mut path, hint)).named(format!("File for {name}"));
        self.typed.extend(field.changed().then(|| (name.clone(), path)));
        if field.lost_focus() {
            actions.extend(self.typed.remove_entry(name).map(|(node, path)| Action::Bind { node, path }));
        }
        if widgets::icon_button(ui, icon::FOLDER_OPEN, &format!("Browse for {name}")).clicked() {
            actions.push(Action::Choose(Purpose::Bind { node: name.clone(), writes }));
        }
        let theme = Theme::of(ui);
        let problem = scene
            .analyzer
            .problems(name)
            .into_iter()
            .find(|problem| !writes || problem.setting.as_deref() == Some("path"));
        let (sign, colour, says) = match problem {
            Some(problem) => (icon::WARNING_CIRCLE, theme.warning, widgets::sentence(&problem.text())),
            None if stored().is_empty() => (icon::WARNING_CIRCLE, theme.warning, "Not bound".into()),
            None => (icon::CHECK_CIRCLE, theme.accent, "Bound".into()),
        };
        ui.label(RichText::color(widgets::glyph(sign), colour)).on_hover_text(says);
        ui.end_row();
    }
}
