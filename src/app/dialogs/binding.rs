//! The dialog that lists a flow's sources and sinks, so that each can be pointed at a file or an address.

use std::collections::HashMap;

use egui::{Align, Grid, Label, Layout, ScrollArea, Ui};

use super::{Answer, FilePurpose, close_button};
use crate::app::problems;
use crate::app::theme::Theme;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::flow::Node;
use crate::nodes;
use crate::nodes::common::{adf_passthrough, paths};
use crate::nodes::kinds::{sink, source, unsupported};

const ROW_HEIGHT: f32 = 26.0;

#[derive(Default)]
pub struct BindDialog {
    /// The paths being typed, by node. A path is applied only when it is complete, because its extension decides which
    /// of the node's settings stay.
    drafts: HashMap<String, String>,
}

impl BindDialog {
    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        ui.heading("Bind the sources and sinks");
        widgets::muted(ui, "Choose a file or an address for each. An export to ADF keeps their original locations.");
        ui.add_space(4.0);
        ScrollArea::vertical().max_height(380.0).show(ui, |ui| {
            Grid::new("bindings").min_col_width(20.0).spacing([8.0, 8.0]).show(ui, |ui| {
                for kind in [&source::KIND, &sink::KIND] {
                    for node in scene.flow.nodes.iter().filter(|node| kind.matches(node)) {
                        self.show_row(ui, scene, node, actions);
                    }
                }
            });
            ui.add_space(4.0);
            for node in &scene.flow.nodes {
                show_import_warning(ui, node, actions);
            }
        });
        widgets::hint(ui, format!("Relative paths start from {}", scene.folder.display()));
        let answer = close_button(ui, "Done")?;
        actions.extend(self.drafts.drain().map(|(node, path)| Action::Bind { node, path }));
        Some(answer)
    }

    fn show_row(&mut self, ui: &mut Ui, scene: &Scene, node: &Node, actions: &mut Vec<Action>) {
        let name = &node.name;
        let is_sink = sink::KIND.matches(node);
        widgets::tile(ui, nodes::kind(&node.kind).ok(), ROW_HEIGHT);
        ui.add_sized([150.0, ROW_HEIGHT], |ui: &mut Ui| {
            let label = ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                ui.set_width(150.0);
                ui.add(Label::new(name).truncate())
            });
            label.inner
        });

        let bound_path = paths::written(node);
        let mut path = self.drafts.get(name).cloned().unwrap_or_else(|| bound_path.to_owned());
        let hint = if is_sink { "A file to write" } else { "A file, a folder or a pattern" };
        let field = ui.add_sized([285.0, ROW_HEIGHT], widgets::text_field(&mut path, hint));
        let field = field.named(format!("File for {name}"));
        if field.changed() {
            self.drafts.insert(name.clone(), path);
        }
        if field.lost_focus()
            && let Some((node, path)) = self.drafts.remove_entry(name)
        {
            actions.push(Action::Bind { node, path });
        }
        if widgets::icon_button(ui, icon::FOLDER_OPEN, &format!("Browse for {name}")).clicked() {
            let node = name.clone();
            let purpose = if is_sink { FilePurpose::BindSink { node } } else { FilePurpose::BindSource { node } };
            actions.push(Action::ChooseFile(purpose));
        }

        let theme = Theme::of(ui);
        let problems = scene.analyzer.problems(name);
        let problem = problems.iter().find(|problem| !is_sink || problem.is_about(paths::KEY));
        let (icon, colour, status) = match problem {
            Some(problem) => {
                (icon::WARNING_CIRCLE, theme.warning, widgets::sentence(&problems::with_labels(node, &problem.text())))
            }
            None if bound_path.is_empty() => (icon::WARNING_CIRCLE, theme.warning, "Not bound".into()),
            None => (icon::CHECK_CIRCLE, theme.accent, "Bound".into()),
        };
        ui.label(widgets::glyph(icon).color(colour)).on_hover_text(status);
        ui.end_row();
    }
}

/// Warns if an imported node cannot run as it is.
fn show_import_warning(ui: &mut Ui, node: &Node, actions: &mut Vec<Action>) {
    if let Some(problem) = adf_passthrough::problem(node) {
        widgets::warning(ui, &format!("{}: {}", node.name, problems::with_labels(node, &problem.text())));
        ui.horizontal_wrapped(|ui| problems::buttons(ui, node, &problem, actions));
    } else if unsupported::KIND.matches(node) {
        widgets::warning(ui, &format!("{}: Flowmill cannot run this step. It is kept for export", node.name));
    }
}
