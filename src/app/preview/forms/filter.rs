//! The form that filters the grid by one column. Each change applies at once.

use std::sync::Arc;

use egui::Ui;

use super::{Subject, option, options, submit, title};
use crate::app::all_rows::AllRows;
use crate::app::memo::Memo;
use crate::app::preview::column_name;
use crate::app::value_list::{Listing, ValueList};
use crate::app::widgets::{self, Named, icon};
use crate::authoring::view_filter::{self, ColumnFilter, FilterTest};
use crate::authoring::view_steps::ViewSteps;
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::flow::Node;
use crate::value::Type;

pub struct FilterForm {
    draft: ColumnFilter,
    /// The view's filter that this form edits. There is none while the draft is unfinished or wrong.
    applied: Option<ColumnFilter>,
    /// Whether the field for the value has yet to get the keyboard focus.
    wants_focus: bool,
    /// The rows that pass the other filters, by the analysis and the nodes that give them.
    rows: Memo<(u64, Vec<Node>), Result<AllRows>>,
    pub(super) values: Box<ValueList>,
}

impl FilterForm {
    pub fn editing(filter: &ColumnFilter) -> Self {
        Self {
            draft: filter.clone(),
            applied: Some(filter.clone()),
            wants_focus: true,
            rows: Memo::default(),
            values: Box::default(),
        }
    }

    /// Edits the column's filter, or starts one if it has none.
    pub fn of_column(steps: &ViewSteps, column: &str, ty: &Type) -> Self {
        match steps.filter_on(column) {
            Some(filter) => Self::editing(filter),
            None => {
                let draft = ColumnFilter::new(column, FilterTest::for_type(ty)[0], vec![]);
                Self { applied: None, ..Self::editing(&draft) }
            }
        }
    }

    /// Returns the view's new steps if they have changed.
    pub(super) fn show(&mut self, ui: &mut Ui, subject: &Subject) -> Option<ViewSteps> {
        let Some(ty) = subject.columns.get(&self.draft.column) else {
            ui.close();
            return None;
        };
        self.values.poll();
        let mut steps = subject.steps.clone();
        let index = steps.filters.iter().position(|filter| Some(filter) == self.applied.as_ref());
        if let Some(index) = index {
            steps.filters.remove(index);
        }

        title(ui, &format!("Show the rows where {}", column_name::visible(&self.draft.column)));
        options(ui, |ui| {
            for test in FilterTest::for_type(ty) {
                if option(ui, self.draft.test == test, test.label(ty), test.label(ty)) {
                    self.draft.test = test;
                    self.wants_focus = true;
                }
            }
        });
        match self.draft.test {
            FilterTest::OneOf | FilterTest::NoneOf => self.show_values(ui, subject, &steps),
            FilterTest::IsEmpty | FilterTest::IsNotEmpty => {
                let blank = if *ty == Type::String { ", or holds only white space" } else { "" };
                widgets::hint(ui, format!("A cell is empty if it is null{blank}."));
            }
            _ => self.show_operands(ui, ty),
        }
        self.applied = None;
        match self.draft.flow_form(ty) {
            Ok(_) => self.applied = Some(self.draft.clone()),
            Err(error) if error.kind == ErrorKind::Unfinished => {}
            Err(error) => widgets::problem(ui, &error),
        }
        if submit(ui, icon::CHECK, "Done", true) {
            ui.close();
        }

        if let Some(filter) = &self.applied {
            steps.filters.insert(index.unwrap_or(steps.filters.len()), filter.clone());
        }
        (steps != *subject.steps).then_some(steps)
    }

    /// Lists the values of the rows that pass the `other` filters.
    fn show_values(&mut self, ui: &mut Ui, subject: &Subject, other: &ViewSteps) {
        let unsorted = ViewSteps { filters: other.filters.clone(), order: vec![] };
        let Some(analysis) = subject.analyzer.analysis() else { return };
        let chain = unsorted.nodes(subject.columns);
        let rows = self.rows.get((analysis.serial, chain.clone()), || {
            let (compiled, port) = analysis.compiled.extended(&analysis.job, subject.port, &chain)?;
            let relation = compiled.relation(&port).ok_or_else(|| Error::unfinished("there are no rows yet"))?;
            Ok(AllRows { engine: subject.analyzer.engine.clone(), compiled: Arc::new(compiled), relation })
        });
        match rows {
            Ok(rows) => {
                let columns = std::slice::from_ref(&self.draft.column);
                let listing = Listing { rows, columns, offers_null: true, verb: "Filter by" };
                self.values.show(ui, ui.id().with("listed values"), &listing, &mut self.draft.values);
            }
            Err(error) => widgets::problem(ui, error),
        }
    }

    fn show_operands(&mut self, ui: &mut Ui, ty: &Type) {
        let example = view_filter::example_value(ty);
        let mut last = ui.add(widgets::text_field(&mut self.draft.operand, example)).named("Filter value");
        if std::mem::take(&mut self.wants_focus) {
            widgets::focus_and_select(&last, &self.draft.operand);
        }
        if self.draft.test == FilterTest::Between {
            widgets::hint(ui, "and, including both ends");
            let upper = ui.add(widgets::text_field(&mut self.draft.upper, example)).named("Upper value");
            if widgets::is_submitted(&last) {
                upper.request_focus();
            }
            last = upper;
        }
        if widgets::is_submitted(&last) && self.draft.flow_form(ty).is_ok() {
            ui.close();
        }
    }
}
