//! The settings panel. It is drawn from a kind's declared settings, so a new kind needs no code here.

mod aliases;
mod arrays;
mod completion;
mod detected;
mod expression;
mod flowlet;
mod incremental;
mod key_advice;
mod keys;
mod lines;
mod menus;
mod output_formats;
mod parsed;
mod remote;
mod several;
mod simple;
mod sinks;
mod source_data;
mod steps;

use egui::{CollapsingHeader, Id, RichText, ScrollArea, Ui};
use serde_json::Value;

use super::background::AsyncMemo;
use super::theme::{self, Theme};
use super::widgets::{self, Named, icon};
use super::{Action, Scene, problems};
use crate::diagnostics::{Error, Result, SettingKey, messages};
use crate::engine::Preview;
use crate::flow::{Edit, Node};
use crate::nodes::connection::settings::{self, LoadConfig};
use crate::nodes::incremental::IncrementalConfig;
use crate::nodes::kinds::call::CallConfig;
use crate::nodes::kinds::source;
use crate::nodes::{self, Editor, Kind, Setting};
use crate::value::{Fields, Type};

#[derive(Default)]
pub struct Panel {
    /// The name of the node that the panel shows.
    node_name: String,
    /// The text of the name field, which differs while a new name is being typed.
    typed_name: String,
    pub wants_rename: bool,
    /// The setting to bring into view, and to give the focus.
    pub wanted_setting: Option<SettingKey>,
    /// Whether the first setting should take the keyboard focus.
    pub wants_focus: bool,
    /// A node's name and the columns that its expressions could last read. They stay while an edit has broken the node.
    offered: Option<(String, Fields)>,
    lookups: Lookups,
    draft: Option<remote::Draft>,
    sinks_draft: Option<sinks::Draft>,
}

/// The background queries that the editors make for the selected node.
#[derive(Default)]
struct Lookups {
    row_estimates: arrays::RowEstimates,
    parsed_types: AsyncMemo<(u64, String), Vec<(String, Type)>>,
    detected: detected::Lookup,
    probe: remote::Probe,
    step: steps::StepLookups,
    keys: key_advice::KeyAdvice,
}

/// One setting of one node, being edited.
struct Form<'a> {
    scene: &'a Scene<'a>,
    node: &'a Node,
    setting: &'static Setting,
    offered: Option<&'a Fields>,
    problems: Vec<&'a Error>,
    /// The node's first rows.
    rows: Option<&'a Preview>,
    lookups: &'a mut Lookups,
    draft: &'a mut Option<remote::Draft>,
    actions: &'a mut Vec<Action>,
}

impl Form<'_> {
    fn id(&self) -> Id {
        Id::new((&self.node.name, self.setting.key))
    }

    /// Empty text and empty lists take the setting away, so that the file holds only what was chosen.
    fn set(&mut self, value: impl Into<Value>) {
        let value = value.into();
        let value = if nodes::is_empty_value(&value) { Value::Null } else { value };
        let edit = Edit::Configure { node: self.node.name.clone(), setting: self.setting.key.to_string(), value };
        self.actions.push(Action::Edit(edit));
    }

    /// The lines as they are stored, including blank ones.
    fn lines(&self) -> Vec<String> {
        let stored = self.setting.raw(self.node).as_array().into_iter().flatten();
        stored.map(messages::unquoted).collect()
    }

    fn input(&self) -> Option<&Fields> {
        self.input_at(0)
    }

    fn input_at(&self, index: usize) -> Option<&Fields> {
        self.scene.analyzer.columns(self.node.input(index)?)
    }

    fn show(mut self, ui: &mut Ui) {
        ui.add_space(6.0);
        let help = self.setting.help.replace('`', "");
        if !matches!(self.setting.editor, Editor::Flag(_)) {
            widgets::caption(ui, self.setting.label).on_hover_text(&help);
        }
        ui.push_id(self.id(), |ui| match self.setting.editor {
            Editor::InputPath | Editor::OutputPath => self.path(ui),
            Editor::FlowPath => self.flow_path(ui),
            Editor::Arguments => self.arguments(ui),
            Editor::Text(hint) | Editor::TextOr(hint) => self.text(ui, hint),
            Editor::IntegerOr(default) => self.integer(ui, &default.to_string()),
            Editor::Count(hint) | Editor::Integer(hint) => self.integer(ui, hint),
            Editor::Value => self.value(ui),
            Editor::Flag(default) => self.flag(ui, default, &help),
            Editor::OptionalFlag { unset, on, off } => {
                self.choose(ui, unset, [(true.into(), on.into()), (false.into(), off.into())])
            }
            Editor::Choice(options) => self.choose(ui, options[0].1, simple::options(&options[1..])),
            Editor::DetectedChoice(options) => self.choose(ui, "Detect", simple::options(options)),
            Editor::Delimiter(default) => self.delimiter(ui, default),
            Editor::Records => self.records(ui),
            Editor::Sheet => self.sheet(ui),
            Editor::Members => self.members(ui),
            Editor::Range => self.range(ui),
            Editor::Content => self.content(ui),
            Editor::Column => self.column(ui),
            Editor::Arrays => self.arrays(ui),
            Editor::Root => self.root(ui),
            Editor::Condition => self.condition(ui),
            Editor::DeferredText(hint) if self.setting.key == CallConfig::PATH.key => self.address(ui, hint),
            Editor::DeferredText(hint) | Editor::DeferredMultiline(hint) => self.deferred_text(ui, hint),
            Editor::Headers => self.deferred_text(ui, "X-Api-Key: …"),
            Editor::Table => self.table(ui),
            Editor::Script => self.script(ui),
            Editor::ReadOnlyJson => self.adf_passthrough(ui),
            Editor::Lines(purpose) => self.list(ui, purpose),
            Editor::Steps => self.steps(ui),
            Editor::Aliases => self.aliases(ui),
        });
        self.detected(ui);
        if self.setting.key == IncrementalConfig::INCREMENTAL.key {
            self.incremental_state(ui);
        }
        // The problem of a step is shown in that step.
        for problem in self.problems.iter().filter(|problem| problem.step.is_none()) {
            problems::show(ui, self.scene, problem, self.actions);
        }
    }
}

impl Panel {
    pub fn is_working(&self) -> bool {
        let Lookups { row_estimates, parsed_types, detected, probe, step, keys } = &self.lookups;
        row_estimates.working().or(parsed_types.working()).is_some()
            || detected.is_working()
            || probe.is_working()
            || step.is_working()
            || keys.is_working()
    }

    /// Stops the background work of a panel that is out of view.
    pub fn suspend(&mut self) {
        self.lookups = Lookups::default();
    }

    /// Drops the list of tables, to which a run may have added.
    pub fn forget_tables(&mut self) {
        self.lookups.probe = Default::default();
    }

    /// Takes the edits for what was typed into a field that defers them, if it has lost the focus or `is_needed`.
    pub fn take_draft(&mut self, context: &egui::Context, is_needed: bool) -> Result<Vec<Edit>> {
        if let Some(draft) = self.sinks_draft.take_if(|_| is_needed || sinks::Draft::is_left(context)) {
            return draft.edits;
        }
        let draft = self.draft.take_if(|draft| is_needed || draft.is_left(context));
        Ok(draft.into_iter().map(remote::Draft::into_edit).collect())
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, rows: Option<&Preview>, actions: &mut Vec<Action>) {
        let Some(node) = scene.selected_node() else {
            self.lookups = Lookups::default();
            if scene.selection.len() > 1 {
                return self.show_several(ui, scene, actions);
            }
            let advice = "Select a node to change its settings.";
            return widgets::empty_state(ui, icon::CURSOR_CLICK, "No node selected", advice);
        };
        if self.node_name != node.name {
            self.node_name.clone_from(&node.name);
            self.typed_name.clone_from(&node.name);
            self.lookups = Lookups::default();
        }
        if let Some(offered) =
            scene.analyzer.compiled().and_then(|compiled| compiled.nodes.get(&node.name)?.offered.clone())
        {
            self.offered = Some((node.name.clone(), offered));
        }
        self.offered.take_if(|(of, _)| *of != node.name || !source::KIND.matches(node) && node.inputs.is_empty());
        self.lookups.keys.poll();
        self.lookups.detected.follow(ui, scene, node);
        let kind = nodes::kind(&node.kind).ok();
        self.heading(ui, scene, node, kind, actions);
        ui.separator();
        ScrollArea::vertical()
            .id_salt(&node.name)
            .auto_shrink(false)
            .show(ui, |ui| self.body(ui, scene, node, kind, rows, actions));
    }

    fn heading(&mut self, ui: &mut Ui, scene: &Scene, node: &Node, kind: Option<&Kind>, actions: &mut Vec<Action>) {
        ui.horizontal(|ui| {
            widgets::tile(ui, kind, 36.0);
            ui.vertical(|ui| {
                ui.spacing_mut().item_spacing.y = 1.0;
                let field =
                    egui::TextEdit::singleline(&mut self.typed_name).font(theme::strong(15.0)).frame(egui::Frame::NONE);
                let response = ui.add(field.id(Id::new("node name")).desired_width(f32::INFINITY));
                let response = response.named("Node name").on_hover_text("Click to rename");
                if std::mem::take(&mut self.wants_rename) {
                    widgets::focus_and_select(&response, &node.name);
                }
                if response.lost_focus() && !ui.input(|input| input.key_pressed(egui::Key::Escape)) {
                    actions.push(Action::Edit(Edit::Rename {
                        node: node.name.clone(),
                        to: self.typed_name.trim().to_owned(),
                    }));
                }
                if !response.has_focus() && !ui.memory(|memory| memory.has_focus(response.id)) {
                    self.typed_name.clone_from(&node.name);
                }
                let typed_name = self.typed_name.trim();
                let problem = if typed_name == node.name { None } else { scene.flow.check_new_name(typed_name).err() };
                match problem {
                    Some(problem) => {
                        ui.label(RichText::new(widgets::sentence(&problem.text())).small().color(Theme::of(ui).problem))
                    }
                    None => widgets::hint(ui, kind.map_or("An unknown kind of node", |kind| kind.help)),
                };
            });
        });
    }

    fn body(
        &mut self,
        ui: &mut Ui,
        scene: &Scene,
        node: &Node,
        kind: Option<&Kind>,
        rows: Option<&Preview>,
        actions: &mut Vec<Action>,
    ) {
        // A setting that does not apply is still shown while it is set, so that it can be taken away.
        let as_read = self.lookups.detected.with_format(scene.with_connection(node));
        let is_visible = |setting: &&Setting| (setting.applies)(&as_read) || setting.is_written(node);
        let visible: Vec<&'static Setting> = kind.into_iter().flat_map(Kind::all_settings).filter(is_visible).collect();
        let problems = scene.analyzer.problems(&node.name);
        for problem in problems.iter().filter(|problem| !visible.iter().any(|setting| problem.is_about(setting.key))) {
            show_node_problem(ui, scene, node, problem, actions);
        }
        let wanted = self.wanted_setting;
        let mut wanted_area = None;
        let mut show = |ui: &mut Ui, setting: &'static Setting| {
            let is_mode_of_file = setting.key == LoadConfig::MODE.key && settings::may_append(node);
            let setting = if is_mode_of_file { &settings::MODE_OF_FILE } else { setting };
            let top = ui.cursor().min;
            let problems = problems.iter().copied().filter(|problem| problem.is_about(setting.key)).collect();
            let offered = self.offered.as_ref().map(|(_, columns)| columns);
            Form {
                scene,
                node,
                setting,
                offered,
                problems,
                rows,
                lookups: &mut self.lookups,
                draft: &mut self.draft,
                actions,
            }
            .show(ui);
            if wanted == Some(setting.key) {
                wanted_area = Some(egui::Rect::from_min_max(top, ui.min_rect().max));
            }
        };
        let (advanced, basic): (Vec<&'static Setting>, Vec<_>) =
            visible.into_iter().partition(|setting| setting.is_advanced);
        let first_field = basic.first().map(|setting| Id::new((&node.name, setting.key)));
        if self.wants_focus {
            widgets::focus_next(ui);
        }
        for setting in basic {
            show(ui, setting);
        }
        if self.wants_focus {
            // A text field is preferred to the buttons beside it.
            if let Some(field) = first_field.and_then(|id| ui.ctx().read_response(id)) {
                field.request_focus();
            }
            // A new node's pickers appear only once its input's columns are known.
            let is_checked = scene.analyzer.compiled().is_some_and(|flow| flow.nodes.contains_key(&node.name));
            self.wants_focus = !is_checked && scene.analyzer.working().is_some() && !ui.ctx().text_edit_focused();
        }
        ui.add_space(8.0);
        // Warnings go below the settings, which would otherwise move under the pointer whenever a notice came or went.
        for warning in
            scene.analyzer.report(&node.name).map(|report| report.warnings()).unwrap_or_default().iter().take(6)
        {
            widgets::callout(
                ui,
                icon::WARNING,
                Theme::of(ui).warning,
                &widgets::sentence(&problems::with_labels(node, warning)),
            );
        }
        let is_in_use = advanced.iter().any(|setting| setting.is_written(node));
        let has_problem = advanced.iter().any(|setting| problems.iter().any(|problem| problem.is_about(setting.key)));
        let wants_advanced = advanced.iter().any(|setting| wanted == Some(setting.key));
        let more = CollapsingHeader::new("More settings")
            .id_salt(&node.name)
            .default_open(is_in_use)
            .open((has_problem || wants_advanced).then_some(true));
        let section = more.show_unindented(ui, |ui| {
            for setting in advanced {
                show(ui, setting);
            }
        });
        if (section.fully_open() || !wants_advanced)
            && let Some(key) = self.wanted_setting.take()
            && let Some(area) = wanted_area
        {
            ui.scroll_to_rect(area, Some(egui::Align::Center));
            // Only a text field has this id.
            if let Some(field) = ui.ctx().read_response(Id::new((&node.name, key))) {
                field.request_focus();
            }
        }
        widgets::scroll_to_focus(ui);
    }
}

/// Shows a problem that belongs to no visible setting. If it is about an unknown setting, a button removes that.
fn show_node_problem(ui: &mut Ui, scene: &Scene, node: &Node, problem: &Error, actions: &mut Vec<Action>) {
    problems::show(ui, scene, problem, actions);
    if let Some(key) = &problem.setting
        && node.settings.contains_key(key)
        && problem.fixes.is_empty()
        && widgets::button(ui, icon::TRASH, &format!("Remove {key}")).clicked()
    {
        actions.push(Action::Edit(Edit::Configure {
            node: node.name.clone(),
            setting: key.clone(),
            value: Value::Null,
        }));
    }
}
