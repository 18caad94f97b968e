//! Shows the flow as its own JSON, as ADF's script or resource, or as a Spark script.

use egui::{Frame, RichText, ScrollArea, Ui};

use super::{Purpose, buttons};
use crate::app::background::AsyncMemo;
use crate::app::theme::Theme;
use crate::app::widgets::{self, icon};
use crate::app::{Action, Scene, bar};
use crate::diagnostics::Error;
use crate::engine::Control;
use crate::interop::export::{Exported, Target};

/// The target, the tab's label, what to do with the text, and its file's extension. The first is the flow itself.
const TABS: [(Option<Target>, &str, &str, &str); 4] = [
    (None, "Flow file", "Saved as a file, it runs anywhere with: flowmill run FILE", ""),
    (Some(Target::Script), "ADF script", "Paste it into the script of a data flow in Azure Data Factory.", "dfs"),
    (
        Some(Target::Adf),
        "ADF resource",
        "Put it in a factory's dataflow folder, and choose its linked service there.",
        "json",
    ),
    (Some(Target::Spark), "Spark", "It runs with: spark-submit FILE", "py"),
];
const HEIGHT: f32 = 330.0;

type Answer = Result<Exported, Vec<Error>>;

#[derive(Default)]
pub struct Exporter {
    tab: usize,
    answer: AsyncMemo<(u64, Target), Answer>,
}

impl Exporter {
    pub fn is_working(&self) -> bool {
        self.answer.working().is_some()
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<usize> {
        ui.heading("Export");
        ui.horizontal(|ui| {
            TABS.iter().enumerate().for_each(|(place, tab)| _ = ui.selectable_value(&mut self.tab, place, tab.1))
        });
        let ((target, _, advice, extension), name) = (TABS[self.tab], bar::flow_name(scene.document));
        widgets::muted(ui, advice);
        let own = target.is_none().then(|| Ok(Exported { text: scene.flow.to_text(), remarks: vec![] }));
        match target {
            None => self.answer.suspend(),
            Some(target) => self.answer.follow(ui.ctx(), (scene.analyzer.revision, target), || {
                let (engine, job, name) = (scene.analyzer.engine.clone(), scene.analyzer.job().clone(), name.clone());
                move |control: &Control, _: &dyn Fn(Answer)| Ok(target.export(&engine, &job, &name, control))
            }),
        }
        let answer = own.as_ref().or(self.answer.fresh());
        Frame::canvas(ui.style()).inner_margin(8).show(ui, |ui| {
            ui.set_height(HEIGHT);
            ui.set_width(ui.available_width());
            ui.push_id(self.tab, |ui| body(ui, answer));
        });
        let Some(Ok(Exported { text, .. })) = answer else { return buttons(ui, &["Close"]) };
        buttons(ui, &["Save a copy…", "Copy", "Close"]).inspect(|answer| match answer {
            0 if target.is_none() => actions.push(Action::Choose(Purpose::Export)),
            0 => actions
                .push(Action::Choose(Purpose::SaveText { name: format!("{name}.{extension}"), text: text.clone() })),
            1 => ui.ctx().copy_text(text.clone()),
            _ => {}
        })
    }
}

fn body(ui: &mut Ui, answer: Option<&Answer>) {
    match answer {
        None => {
            _ = ui.horizontal(|ui| (widgets::spinner(ui, 16.0), widgets::muted(ui, "Reading the input for its types")))
        }
        Some(Err(problems)) => {
            let named = |problem: &Error| problem.node.iter().fold(problem.clone(), Error::prefixed);
            ScrollArea::vertical()
                .show(ui, |ui| problems.iter().for_each(|problem| widgets::problem(ui, &named(problem))));
        }
        Some(Ok(Exported { text, remarks })) => {
            ScrollArea::vertical().id_salt("remarks").max_height(HEIGHT / 3.0).min_scrolled_height(0.0).show(
                ui,
                |ui| {
                    remarks
                        .iter()
                        .for_each(|remark| widgets::callout(ui, icon::WARNING, Theme::of(ui).warning, remark));
                },
            );
            let text = egui::Label::new(RichText::new(text).monospace()).extend().selectable(true);
            ScrollArea::both().auto_shrink(false).show(ui, |ui| ui.add(text));
        }
    }
}
