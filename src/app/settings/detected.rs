//! Shows below a source's setting what the reader detected for it, and pins that on a click.

use std::sync::Arc;

use egui::Ui;

use super::Form;
use crate::app::background::AsyncMemo;
use crate::app::{Scene, widgets};
use crate::engine::Control;
use crate::flow::Node;
use crate::formats::Source;
use crate::nodes::common::read_settings::{self, Detected};

pub type Lookup = AsyncMemo<Arc<Source>, Vec<Detected>>;

pub fn follow(lookup: &mut Lookup, ui: &Ui, scene: &Scene, node: &Node) {
    let compiled = if node.inputs.is_empty() { scene.analyzer.compiled() } else { None };
    let scan = compiled.and_then(|compiled| compiled.bound_plan().scan_of(&node.name));
    let Some(scan) = scan.filter(|scan| !scan.source.files.is_empty()) else {
        *lookup = Lookup::default();
        return;
    };
    lookup.follow(ui.ctx(), scan.source.clone(), || {
        let source = scan.source.clone();
        let inferred = scan.inferred.clone();
        move |_: &Control, _: &dyn Fn(Vec<Detected>)| {
            Ok(read_settings::detected(source.format, &source.detect_first_file(&inferred.stats)?))
        }
    });
}

impl Form<'_> {
    pub(super) fn detected(&mut self, ui: &mut Ui) {
        let mut all = self.lookups.detected.value().into_iter().flatten();
        let Some(found) = all.find(|found| found.setting == self.setting.key).cloned() else { return };
        if self.setting.is_written(self.node) {
            return;
        }
        // A row is otherwise as high as a button, which would leave the line floating between two settings.
        let row_height = std::mem::take(&mut ui.spacing_mut().interact_size.y);
        ui.horizontal_wrapped(|ui| {
            widgets::hint(ui, format!("Detected: {}.", found.label));
            let (action, help) = if found.is_in_effect {
                ("Pin", "Always use this value, whatever the file holds")
            } else {
                ("Use it", "Use this value")
            };
            let link = ui.link(egui::RichText::new(action).small()).on_hover_text(help);
            if widgets::as_button(link, format!("{action}: {}", self.setting.label)).clicked() {
                self.set(found.value);
            }
        });
        ui.spacing_mut().interact_size.y = row_height;
    }
}
