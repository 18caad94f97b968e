//! The controls that choose what a chart shows.

use egui::{Align, Button, Layout, Ui, vec2};

use crate::app::widgets::{self, Named, icon};
use crate::diagnostics::messages;
use crate::engine::chart::{CategoryOrder, ChartKind, ChartSpec, Grouping, Measure, is_chartable};
use crate::value::{Fields, Type};

const LABEL_WIDTH: f32 = 42.0;
const KINDS: [(ChartKind, &str, &str); 3] = [
    (ChartKind::Bar, icon::CHART_BAR, "Bar chart"),
    (ChartKind::Line, icon::CHART_LINE, "Line chart"),
    (ChartKind::Scatter, icon::CHART_SCATTER, "Scatter chart"),
];
const ORDERS: [(CategoryOrder, &str); 3] = [
    (CategoryOrder::LargestFirst, "Largest first"),
    (CategoryOrder::ByLabel, "By label"),
    (CategoryOrder::AsInRows, "As in the rows"),
];

pub fn show(ui: &mut Ui, spec: &mut ChartSpec, columns: &Fields) {
    let before = spec.clone();
    ui.columns(KINDS.len(), |cells| {
        for (ui, (kind, icon, name)) in cells.iter_mut().zip(KINDS) {
            let button = Button::new(widgets::glyph(icon)).selected(spec.kind == kind);
            if ui.add_sized(vec2(ui.available_width(), 24.0), button).named(name).on_hover_text(name).clicked()
                && spec.kind != kind
            {
                *spec = spec.with_kind(kind);
            }
        }
    });
    let named = |test: &dyn Fn(&Type) -> bool| -> Vec<(Option<String>, String)> {
        let suited = columns.iter().filter(|(_, ty)| test(ty));
        suited.map(|(name, _)| (Some(name.to_owned()), messages::one_line(name, 50))).collect()
    };

    let mut x = Some(spec.x.clone());
    choose(ui, "X axis", &mut x, named(&|ty| spec.accepts_x(ty)));
    spec.x = x.unwrap_or_default();
    if let Some(ty) = columns.get(&spec.x) {
        let groupings = spec.groupings(ty);
        if !groupings.is_empty() {
            choose(
                ui,
                "Group",
                &mut spec.grouping,
                groupings.into_iter().map(|it| (it, grouping_label(it, ty))).collect(),
            );
        }
        if spec.has_categories(ty) {
            choose(ui, "Order", &mut spec.order, ORDERS.map(|(order, label)| (order, label.to_owned())).into());
        }
    }
    let is_scatter = spec.kind == ChartKind::Scatter;
    if !is_scatter {
        choose(
            ui,
            "Y axis",
            &mut spec.measure,
            Measure::ALL.map(|measure| (measure, measure.label().to_owned())).into(),
        );
    }
    if spec.needs_y() {
        choose(ui, if is_scatter { "Y axis" } else { "Of" }, &mut spec.y, named(&Type::is_number));
    }
    choose(ui, "Series", &mut spec.series, [vec![(None, "None".into())], named(&is_chartable)].concat());
    if *spec != before {
        spec.complete(columns);
    }
}

fn grouping_label(grouping: Grouping, ty: &Type) -> String {
    match grouping {
        Grouping::Automatic if ty.is_number() => "In ranges".into(),
        Grouping::Automatic => "Automatic".into(),
        Grouping::EachValue => "Each value".into(),
        Grouping::By(period) => format!("By {}", period.name()),
    }
}

/// A labelled drop-down list. If `value` is not among the choices, it asks for one.
fn choose<T: PartialEq>(ui: &mut Ui, name: &str, value: &mut T, mut choices: Vec<(T, String)>) {
    ui.horizontal(|ui| {
        ui.allocate_ui_with_layout(vec2(LABEL_WIDTH, 24.0), Layout::left_to_right(Align::Center), |ui| {
            ui.set_min_width(LABEL_WIDTH);
            widgets::muted(ui, name);
        });
        let selected = choices.iter().position(|(choice, _)| choice == value);
        let text = selected.map_or("Choose…", |index| &choices[index].1);
        let combo = egui::ComboBox::from_id_salt(name).width(ui.available_width()).truncate().icon(widgets::caret);
        let combo = combo.selected_text(text).show_ui(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            if choices.is_empty() {
                widgets::muted(ui, "No column suits");
            }
            let mut clicked = None;
            for (index, (_, label)) in choices.iter().enumerate() {
                if ui.selectable_label(selected == Some(index), label).named(format!("{name}: {label}")).clicked() {
                    clicked = Some(index);
                }
            }
            clicked
        });
        combo.response.named(format!("Choose: {name}"));
        if let Some(index) = combo.inner.flatten() {
            *value = choices.swap_remove(index).0;
        }
    });
}
