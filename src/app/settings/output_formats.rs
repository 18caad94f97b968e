//! The buttons below a sink's path, which switch it to another format.

use egui::{Button, Ui};

use super::Form;
use crate::app::Action;
use crate::app::widgets::Named;
use crate::authoring::output::{self, OutputFormat};
use crate::connect::Location;
use crate::flow::Port;
use crate::nodes::common::paths;

impl Form<'_> {
    pub(super) fn output_formats(&mut self, ui: &mut Ui) {
        if self.drafted().is_some() || !matches!(paths::location(self.node), Location::Local(_)) {
            return;
        }
        let current = OutputFormat::of(self.node);
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            ui.spacing_mut().button_padding.x = 6.0;
            for format in OutputFormat::ALL {
                let is_current = current == Some(format);
                let button = ui.add(Button::selectable(is_current, format.label()));
                if button.named(format!("Write {}", format.label())).clicked() && !is_current {
                    let columns = self.scene.analyzer.columns(&Port::main(&self.node.name));
                    let edits = output::change_format(self.scene.flow, self.scene.folder, self.node, columns, format);
                    self.actions.extend(edits.into_iter().map(Action::Edit));
                }
            }
        });
    }
}
