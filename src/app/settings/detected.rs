//! Shows below a source's setting what the reader detected for it, with links that pin or correct that.

use std::borrow::Cow;
use std::sync::Arc;

use egui::Ui;

use super::Form;
use crate::app::background::AsyncMemo;
use crate::app::{Action, Scene, widgets};
use crate::connect::Connection;
use crate::diagnostics::messages;
use crate::engine::Control;
use crate::flow::{Edit, Node};
use crate::formats::{Format, Source};
use crate::nodes::common::detected::{self, Detected};
use crate::nodes::common::paths;
use crate::nodes::kinds::source::{self, SourceConfig};

#[derive(Default)]
pub struct Lookup {
    found: AsyncMemo<(Arc<Source>, Option<Connection>), Vec<Detected>>,
    /// The format of the files at a path. It stays while an edit has broken the source.
    format: Option<(String, Format)>,
    /// The format of a source that does not compile, from a list of its files.
    listed_format: AsyncMemo<u64, Format>,
}

impl Lookup {
    pub fn is_working(&self) -> bool {
        self.found.working().is_some() || self.listed_format.working().is_some()
    }

    pub fn follow(&mut self, ui: &Ui, scene: &Scene, node: &Node) {
        let path = paths::written(node);
        self.format.take_if(|(of, _)| of != path);
        let Some(analysis) = scene.analyzer.analysis().filter(|_| source::KIND.matches(node)) else {
            return *self = Self::default();
        };
        let is_of_this_path = analysis.job.flow.node(&node.name).is_some_and(|known| paths::written(known) == path);
        let scan = analysis.compiled.bound_plan().scan_of(&node.name);
        let Some(scan) = scan.filter(|scan| is_of_this_path && !scan.source.files.is_empty()) else {
            self.found = AsyncMemo::default();
            self.listed_format.follow(ui.ctx(), analysis.serial, || {
                let files = scene.source_files(node);
                move |_: &Control, _: &dyn Fn(Format)| Ok(files.source()?.format)
            });
            if let Some(format) = self.listed_format.fresh().filter(|_| is_of_this_path) {
                self.format = Some((path.to_owned(), *format));
            }
            return;
        };
        self.listed_format = AsyncMemo::default();
        self.format = Some((path.to_owned(), scan.source.format));
        let connection = analysis.compiled.nodes.get(&node.name).and_then(|compiled| compiled.plan.fetches.clone());
        self.found.follow(ui.ctx(), (scan.source.clone(), connection.clone()), || {
            let source = scan.source.clone();
            let inferred = scan.inferred.clone();
            move |_: &Control, _: &dyn Fn(Vec<Detected>)| detected::detect(&source, &inferred, connection.as_ref())
        });
    }

    /// The node with the format that its files turned out to have. That decides which settings apply where the path
    /// does not tell, as for a folder, an archive or an API.
    pub fn with_format<'a>(&self, node: &'a Node) -> Cow<'a, Node> {
        let mut node = Cow::Borrowed(node);
        if let Some((_, format)) = self.format
            && !SourceConfig::FORMAT.is_set(&node)
        {
            SourceConfig::FORMAT.set(node.to_mut(), format);
        }
        node
    }
}

impl Form<'_> {
    pub(super) fn detected(&mut self, ui: &mut Ui) {
        let mut all = self.lookups.detected.found.value().into_iter().flatten();
        let Some(found) = all.find(|found| found.setting == self.setting.key) else { return };
        if self.setting.is_written(self.node) {
            return;
        }
        // A row is otherwise as high as a button, which would leave the line floating between two settings.
        let row_height = std::mem::take(&mut ui.spacing_mut().interact_size.y);
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing = egui::vec2(8.0, 2.0);
            widgets::hint(ui, format!("Detected: {}.", found.label));
            for choice in &found.choices {
                let help = format!("Sets {} to {}, whatever the data holds", choice.setting, choice.value);
                let label = egui::RichText::new(messages::one_line(&choice.label, 40).replace(' ', "\u{a0}")).small();
                let link = ui.link(label).on_hover_text(help);
                if widgets::as_button(link, format!("{}: {}", choice.label, self.setting.label)).clicked() {
                    let node = self.node.name.clone();
                    let setting = choice.setting.to_string();
                    self.actions.push(Action::Edit(Edit::Configure { node, setting, value: choice.value.clone() }));
                }
            }
        });
        ui.spacing_mut().interact_size.y = row_height;
    }
}
