//! The small forms that open beside a column's header, for the entries of its menu that need more than one choice.

mod filter;
mod group;
mod pivot;

use std::sync::Arc;

use egui::{Align, Id, Label, Layout, Popup, PopupCloseBehavior, Rect, RectAlign, RichText, Ui, pos2, vec2};
pub use filter::FilterForm;
pub use group::GroupForm;
pub use pivot::PivotForm;

use super::table::Table;
use crate::app::analyzer::Analyzer;
use crate::app::background::{AsyncMemo, Publish};
use crate::app::theme;
use crate::app::widgets::{self, Named, icon};
use crate::authoring::view_steps::ViewSteps;
use crate::engine::{Control, Summary, View};
use crate::flow::{Node, Port};
use crate::value::Fields;

const WIDTH: f32 = 364.0;
/// A form starts far enough from the bottom of the window to grow this tall, so that its controls stay in place.
const MAX_HEIGHT: f32 = 480.0;

pub enum Form {
    Filter(FilterForm),
    Group(GroupForm),
    Pivot(PivotForm),
}

/// What the user asked for in a form.
pub enum Outcome {
    /// To sort and filter the grid like this. The form stays open.
    View(ViewSteps),
    /// To put these nodes into the flow.
    Nodes(Vec<Node>),
}

/// The rows that a form is about.
struct Subject<'a> {
    analyzer: &'a Analyzer,
    port: &'a Port,
    columns: &'a Fields,
    steps: &'a ViewSteps,
}

impl Subject<'_> {
    /// Says that a new node gets more rows than the grid shows, if it does.
    fn show_filter_notice(&self, ui: &mut Ui) {
        if !self.steps.filters.is_empty() {
            widgets::warning(ui, "This takes all the rows. To take only those in view, keep the view as a step first.");
        }
    }
}

pub struct OpenForm {
    form: Form,
    id: Id,
    /// The header or the chip that it was opened from.
    anchor: Rect,
    pub is_closed: bool,
}

impl OpenForm {
    pub fn open(context: &egui::Context, form: Form, anchor: Rect) -> Self {
        // With the id of the form before it, the click that opens this one would also close it.
        let id = Id::new(("column form", context.cumulative_pass_nr()));
        Popup::open_id(context, id);
        Self { form, id, anchor, is_closed: false }
    }

    pub fn is_working(&self) -> bool {
        match &self.form {
            Form::Filter(form) => form.values.is_working(),
            Form::Group(_) => false,
            Form::Pivot(form) => form.lookup.is_working(),
        }
    }

    pub fn show(&mut self, ui: &Ui, analyzer: &Analyzer, table: &Table) -> Option<Outcome> {
        self.is_closed = true;
        let port = table.port.as_ref()?;
        let subject = Subject { analyzer, port, columns: analyzer.columns(port)?, steps: table.steps() };
        let top = self.anchor.top().min(ui.ctx().content_rect().bottom() - MAX_HEIGHT);
        let popup = Popup::new(self.id, ui.ctx().clone(), pos2(self.anchor.right() + 2.0, top), ui.layer_id())
            .open_memory(None)
            .close_behavior(PopupCloseBehavior::CloseOnClickOutside)
            .align(RectAlign::BOTTOM_START)
            .align_alternatives(&[])
            .frame(egui::Frame::popup(ui.style()).inner_margin(12));
        let shown = popup.show(|ui| {
            ui.set_width(WIDTH);
            // A popup otherwise offers only the height that it had, and its lists could not grow.
            ui.set_max_height(MAX_HEIGHT);
            let outcome = match &mut self.form {
                Form::Filter(form) => form.show(ui, &subject).map(Outcome::View),
                Form::Group(form) => form.show(ui, &subject).map(Outcome::Nodes),
                Form::Pivot(form) => form.show(ui, &subject).map(Outcome::Nodes),
            };
            if matches!(outcome, Some(Outcome::Nodes(_))) {
                ui.close();
            }
            outcome
        })?;
        self.is_closed = false;
        shown.inner
    }
}

/// The profile of all the rows that some nodes would give, computed in the background.
#[derive(Default)]
struct SummaryLookup(AsyncMemo<(u64, Vec<Node>), Option<Arc<Summary>>>);

impl SummaryLookup {
    fn is_working(&self) -> bool {
        self.0.working().is_some()
    }

    /// Returns the profile once there is one. Until then it shows a spinner, or the error that keeps it from coming.
    fn follow(&mut self, ui: &mut Ui, subject: &Subject, chain: Vec<Node>) -> Option<Arc<Summary>> {
        let analysis = subject.analyzer.analysis()?;
        self.0.follow(ui.ctx(), (analysis.serial, chain.clone()), || {
            let engine = subject.analyzer.engine.clone();
            let analysis = analysis.clone();
            let port = subject.port.clone();
            move |control: &Control, publish: Publish<Option<Arc<Summary>>>| {
                let (compiled, port) = analysis.compiled.extended(&analysis.job, &port, &chain)?;
                let view = View { port, search: String::new(), rows: 0..1, wants_profile: true };
                let state = engine.view(&compiled, &view, control, &|state| publish(state.summary.clone()))?;
                state.page.transpose()?;
                Ok(state.summary)
            }
        });
        let summary = self.0.fresh().cloned().flatten();
        if let Some(error) = self.0.error() {
            widgets::problem(ui, error);
        } else if summary.is_none() && self.is_working() {
            widgets::spinner(ui, 16.0);
        }
        summary
    }
}

/// Shows a form's title, and the button that closes it.
fn title(ui: &mut Ui, text: &str) {
    ui.allocate_ui_with_layout(vec2(ui.available_width(), 24.0), Layout::right_to_left(Align::Center), |ui| {
        if widgets::icon_button(ui, icon::X, "Close the form").clicked() {
            ui.close();
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(Label::new(RichText::new(text).font(theme::strong(13.0))).truncate());
        });
    });
}

/// Lays out options in as many lines as they need.
fn options(ui: &mut Ui, add_options: impl FnOnce(&mut Ui)) {
    ui.horizontal_wrapped(|ui| {
        ui.spacing_mut().item_spacing = vec2(4.0, 4.0);
        add_options(ui);
    });
}

/// Shows one of several options, and returns whether it was clicked. `name` is its accessible name.
fn option(ui: &mut Ui, is_chosen: bool, label: &str, name: &str) -> bool {
    let button = egui::Button::new(RichText::new(label).size(12.0)).selected(is_chosen);
    ui.add(button.wrap_mode(egui::TextWrapMode::Extend)).named(name).clicked()
}

/// Shows the button that ends a form, and returns whether it was clicked.
fn submit(ui: &mut Ui, icon: &str, label: &str, is_enabled: bool) -> bool {
    let row = vec2(ui.available_width(), 26.0);
    let button = ui.allocate_ui_with_layout(row, Layout::right_to_left(Align::Center), |ui| {
        ui.add_enabled_ui(is_enabled, |ui| widgets::primary_button(ui, icon, label)).inner
    });
    button.inner.clicked()
}

/// Adds an item to a list, or removes it if it is there.
fn toggle<T: PartialEq>(list: &mut Vec<T>, item: T) {
    match list.iter().position(|other| *other == item) {
        Some(index) => _ = list.remove(index),
        None => list.push(item),
    }
}
