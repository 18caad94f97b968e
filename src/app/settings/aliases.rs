//! The editor of a source's other names for its columns.

use egui::{Align, Label, Layout, Ui, vec2};

use super::Form;
use crate::app::widgets::{self, Named, icon};
use crate::diagnostics::messages::quoted;
use crate::formats::aliases::ColumnAliases;
use crate::nodes::SettingValue;

impl Form<'_> {
    pub(super) fn aliases(&mut self, ui: &mut Ui) {
        let aliases = ColumnAliases::parse(self.setting, self.setting.raw(self.node));
        let row_size = vec2(ui.available_width(), 26.0);
        for (alias, column) in &aliases.0 {
            ui.allocate_ui_with_layout(row_size, Layout::right_to_left(Align::Center), |ui| {
                if widgets::icon_button(ui, icon::X, &format!("Remove {alias}")).clicked() {
                    self.set(aliases.without(alias).to_json());
                }
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.add(Label::new(format!("{} is read as {}", quoted(alias), quoted(column))).truncate());
                });
            });
        }
        let id = self.id().with("typed");
        let (mut alias, mut column): (String, String) = ui.data(|data| data.get_temp(id)).unwrap_or_default();
        ui.horizontal(|ui| {
            let width = (row_size.x - 24.0) / 2.0 - ui.spacing().item_spacing.x;
            let alias_field = widgets::text_field(&mut alias, "Name in a file").id(self.id());
            ui.add_sized([width, row_size.y], alias_field).named("Name in a file");
            let field = ui.add_sized([width, row_size.y], widgets::text_field(&mut column, "Read as")).named("Read as");
            let is_complete = !alias.trim().is_empty() && !column.trim().is_empty();
            let add = ui.add_enabled_ui(is_complete, |ui| widgets::icon_button(ui, icon::PLUS, "Add the name")).inner;
            if is_complete && (add.clicked() || widgets::is_submitted(&field)) {
                self.set(aliases.with(&[(alias.trim().to_owned(), column.trim().to_owned())]).to_json());
                alias.clear();
                column.clear();
            }
        });
        ui.data_mut(|data| data.insert_temp(id, (alias, column)));
    }
}
