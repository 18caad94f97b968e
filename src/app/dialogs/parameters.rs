//! Edits the flow's parameters.

use egui::{ComboBox, Grid, Ui};
use serde_json::Value;

use super::buttons;
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::diagnostics::{Error, messages};
use crate::flow::{Edit, Flow, Parameter};

const TYPES: [&str; 8] = ["string", "long", "double", "boolean", "date", "timestamp", "string[]", Parameter::SECRET];

/// Names may be empty or clash while they are typed, which the flow's own list cannot hold.
pub struct ParameterRows {
    rows: Vec<(String, Parameter)>,
    /// The row that is to get the keyboard.
    added: Option<usize>,
    /// A secret's name and the value being typed for it, which counts once the field is left.
    secret: Option<(String, String)>,
}

impl ParameterRows {
    pub fn of(flow: &Flow) -> Self {
        Self { rows: flow.parameters.clone().into_iter().collect(), added: None, secret: None }
    }

    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, actions: &mut Vec<Action>) -> Option<usize> {
        ui.heading("Parameters");
        widgets::muted(
            ui,
            "Write $name in an expression or {$name} in a path. The window uses the defaults; on the command line, --param name=value overrules them. A secret is never saved: it comes from the environment variable of its name, or from what you type here.",
        );
        let (before, mut removed) = (self.rows.clone(), None);
        Grid::new("parameters").min_col_width(24.0).show(ui, |ui| {
            if !self.rows.is_empty() {
                ["Name", "Type", "Default"].iter().for_each(|title| _ = widgets::caption(ui, title));
                ui.end_row();
            }
            for (place, (name, parameter)) in self.rows.iter_mut().enumerate() {
                let field = ui
                    .add_sized([160.0, 26.0], widgets::text_field(name, "month"))
                    .named(format!("Name of parameter {}", place + 1));
                if field.changed() {
                    *name = name.replace(|sign: char| !sign.is_alphanumeric(), "_");
                }
                if self.added.take_if(|added| *added == place).is_some() {
                    widgets::focus_and_select(&field, name);
                }
                ComboBox::from_id_salt(place).width(110.0).selected_text(&parameter.ty).show_ui(ui, |ui| {
                    TYPES.iter().for_each(|ty| _ = ui.selectable_value(&mut parameter.ty, (*ty).to_owned(), *ty));
                });
                let mut default = parameter.default.as_ref().map(messages::unquoted).unwrap_or_default();
                if parameter.is_secret() {
                    actions.extend(parameter.default.take().map(|_| Action::SetSecret(name.clone(), default)));
                    let known = scene.analyzer.network_policy.secrets.get(name);
                    let mut typed = self
                        .secret
                        .as_ref()
                        .filter(|(own, _)| own == name)
                        .map(|(_, typed)| typed)
                        .or(known)
                        .cloned()
                        .unwrap_or_default();
                    let field = ui.add_sized(
                        [240.0, 26.0],
                        widgets::text_field(&mut typed, "From the environment").password(true),
                    );
                    let field = field.named(format!("Value of parameter {}", place + 1));
                    if field.changed() {
                        self.secret = Some((name.clone(), typed));
                    }
                    actions.extend(
                        self.secret.take_if(|_| field.lost_focus()).map(|(name, value)| Action::SetSecret(name, value)),
                    );
                } else if ui
                    .add_sized(
                        [240.0, 26.0],
                        widgets::text_field(&mut default, parameter.expression.as_deref().unwrap_or("None")),
                    )
                    .named(format!("Default of parameter {}", place + 1))
                    .changed()
                {
                    parameter.default = Some(default).filter(|text| !text.is_empty()).map(Value::String);
                }
                removed =
                    removed.or(widgets::icon_button(ui, icon::X, &format!("Remove {name}")).clicked().then_some(place));
                ui.end_row();
            }
        });
        removed.map(|place| self.rows.remove(place));
        if widgets::button(ui, icon::PLUS, "Add a parameter").clicked() {
            let name = messages::unused_name("parameter", |name| self.rows.iter().any(|(taken, _)| taken == name));
            self.rows.push((name, Parameter { ty: "string".into(), ..Parameter::default() }));
            self.added = Some(self.rows.len() - 1);
        }
        let parameters: indexmap::IndexMap<_, _> = self.rows.iter().cloned().collect();
        let is_word = |name: &String| crate::value::quote_name(name) == name.as_str();
        if parameters.len() < self.rows.len() || !parameters.keys().all(is_word) {
            widgets::problem(ui, &Error::invalid("Each parameter needs a name of its own, which starts with a letter"));
            return None;
        } else if self.rows != before {
            actions.push(Action::Edit(Edit::SetParameters(parameters)));
        }
        scene
            .analyzer
            .compiled()
            .into_iter()
            .flat_map(|compiled| &compiled.flow_problems)
            .for_each(|problem| widgets::problem(ui, problem));
        buttons(ui, &["Done"])
    }
}
