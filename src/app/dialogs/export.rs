//! The dialog that shows the flow as its own JSON, as an ADF script or resource, or as a Spark script.

use egui::{Frame, Label, RichText, ScrollArea, Ui};

use super::{Answer, FilePurpose, buttons, close_button};
use crate::app::background::AsyncMemo;
use crate::app::memo::Memo;
use crate::app::problems;
use crate::app::{Action, Scene, menu_bar, widgets};
use crate::diagnostics::Error;
use crate::engine::Control;
use crate::interop::export::{ExportFormat, Exported};

const HEIGHT: f32 = 330.0;

struct Tab {
    label: &'static str,
    /// What to export to. The flow file itself needs no export.
    target: Option<ExportFormat>,
    instructions: &'static str,
    extension: &'static str,
}

const TABS: [Tab; 4] = [
    Tab {
        label: "Flow file",
        target: None,
        instructions: "Save it as a file, and run it anywhere with: flowmill run FILE",
        extension: "",
    },
    Tab {
        label: "ADF script",
        target: Some(ExportFormat::Script),
        instructions: "Paste it into the script of a data flow in Azure Data Factory.",
        extension: "dfs",
    },
    Tab {
        label: "ADF resource",
        target: Some(ExportFormat::Adf),
        instructions: "Put it in a factory's dataflow folder, and choose its linked service there.",
        extension: "json",
    },
    Tab {
        label: "Spark",
        target: Some(ExportFormat::Spark),
        instructions: "Run it with: spark-submit FILE",
        extension: "py",
    },
];

type ExportResult = Result<Exported, Vec<Error>>;

#[derive(Clone, Copy)]
enum ExportButton {
    Save,
    Copy,
    Close,
}

#[derive(Default)]
pub struct ExportDialog {
    tab_index: usize,
    /// The flow file, by the document's revision.
    flow_file: Memo<u64, ExportResult>,
    /// The export, by the analyzer's revision and the target.
    export: AsyncMemo<(u64, ExportFormat), ExportResult>,
}

impl ExportDialog {
    pub fn is_working(&self) -> bool {
        self.export.working().is_some()
    }

    pub(super) fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<Answer> {
        ui.heading("Export");
        ui.horizontal(|ui| {
            for (index, tab) in TABS.iter().enumerate() {
                ui.selectable_value(&mut self.tab_index, index, tab.label);
            }
        });
        let tab = &TABS[self.tab_index];
        widgets::muted(ui, tab.instructions);
        let result = self.result(ui.ctx(), scene, tab.target);
        Frame::canvas(ui.style()).inner_margin(8).show(ui, |ui| {
            ui.set_height(HEIGHT);
            ui.set_width(ui.available_width());
            ui.push_id(tab.label, |ui| show_result(ui, scene, result, actions));
        });

        let Some(Ok(Exported { text, .. })) = result else { return close_button(ui, "Close") };
        let choices =
            [("Save a copy…", ExportButton::Save), ("Copy", ExportButton::Copy), ("Close", ExportButton::Close)];
        match buttons(ui, &choices)? {
            ExportButton::Save if tab.target.is_none() => actions.push(Action::ChooseFile(FilePurpose::SaveCopy)),
            ExportButton::Save => {
                let name = format!("{}.{}", menu_bar::flow_name(scene.document), tab.extension);
                actions.push(Action::ChooseFile(FilePurpose::SaveExport { name, text: text.clone() }));
            }
            ExportButton::Copy => ui.ctx().copy_text(text.clone()),
            ExportButton::Close => {}
        }
        Some(Answer::Close)
    }

    /// Returns `None` while the export is being made.
    fn result(
        &mut self,
        context: &egui::Context,
        scene: &Scene,
        target: Option<ExportFormat>,
    ) -> Option<&ExportResult> {
        let Some(target) = target else {
            self.export.suspend();
            let flow_file = || Ok(Exported { text: scene.flow.to_text(), warnings: vec![] });
            return Some(self.flow_file.get(scene.document.revision(), flow_file));
        };
        self.export.follow(context, (scene.analyzer.revision, target), || {
            let engine = scene.analyzer.engine.clone();
            let job = scene.analyzer.job().clone();
            let name = menu_bar::flow_name(scene.document);
            move |control: &Control, _: &dyn Fn(ExportResult)| Ok(target.export(&engine, &job, &name, control))
        });
        self.export.fresh()
    }
}

fn show_result(ui: &mut Ui, scene: &Scene, result: Option<&ExportResult>, actions: &mut Vec<Action>) {
    match result {
        None => {
            ui.horizontal(|ui| {
                widgets::spinner(ui, 16.0);
                widgets::muted(ui, "Reading the input to find its types");
            });
        }
        Some(Err(problems)) => {
            ScrollArea::vertical().show(ui, |ui| {
                for problem in problems {
                    match &problem.node {
                        Some(node) => _ = problems::show(ui, scene, &problem.clone().prefixed(node), actions),
                        None => widgets::problem(ui, problem),
                    }
                }
            });
        }
        Some(Ok(Exported { text, warnings })) => {
            ScrollArea::vertical().id_salt("warnings").max_height(HEIGHT / 3.0).min_scrolled_height(0.0).show(
                ui,
                |ui| {
                    for warning in warnings {
                        widgets::warning(ui, warning);
                    }
                },
            );
            let text = Label::new(RichText::new(text).monospace()).extend().selectable(true);
            ScrollArea::both().auto_shrink(false).show(ui, |ui| ui.add(text));
        }
    }
}
