//! Looks up the rows that go into the open step, whose columns, values and types its editor offers.

use egui::Ui;

use crate::app::Scene;
use crate::app::all_rows::AllRows;
use crate::app::background::{AsyncMemo, Publish};
use crate::app::value_list::{Listing, ValueList};
use crate::authoring::proposals;
use crate::diagnostics::{Error, Result};
use crate::engine::{Control, ValueCounts};
use crate::expr::type_fit::{TypeFitCounter, TypeFits};
use crate::flow::Node;
use crate::nodes::kinds::clean::{self, CellValue};
use crate::plan::Fingerprint;
use crate::value::Fields;

/// The lookups are keyed by the fingerprint of the step's input, which editing the step itself does not change.
#[derive(Default)]
pub struct StepLookups {
    /// The index of the open step.
    index: Option<usize>,
    input: Option<AllRows>,
    type_fits: AsyncMemo<(Fingerprint, Vec<String>), TypeFits>,
    values: ValueList,
    is_scrolled_to: bool,
    pub(super) has_offered_focus: bool,
}

/// Tries each type on all the values of some columns. `publish` gets the result for the first rows of the first.
fn count_type_fits(
    rows: &AllRows,
    columns: &[String],
    control: &Control,
    publish: Publish<TypeFits>,
) -> Result<TypeFits> {
    let mut counter = TypeFitCounter::default();
    let mut is_partial = false;
    for (index, name) in columns.iter().enumerate() {
        let Some(ty) = rows.columns().get(name) else { continue };
        let publish_first = |first: ValueCounts| {
            let mut counter = TypeFitCounter::default();
            if index == 0 && proposals::count_fits(&mut counter, &first.listed(), ty, &|| control.check()).is_ok() {
                publish(TypeFits { is_partial: true, ..counter.finish() });
            }
        };
        let counts = rows.count_values(std::slice::from_ref(name), control, &publish_first)?;
        proposals::count_fits(&mut counter, &counts.listed(), ty, &|| control.check())?;
        is_partial |= counts.unlisted > 0;
    }
    Ok(TypeFits { is_partial, ..counter.finish() })
}

impl StepLookups {
    pub fn is_working(&self) -> bool {
        self.type_fits.working().is_some() || self.values.is_working()
    }

    pub(super) fn follow(&mut self, scene: &Scene, node: &Node, index: usize) {
        if self.index != Some(index) {
            *self = Self { index: Some(index), ..Self::default() };
        }
        let port = match index.checked_sub(1) {
            Some(previous) => Some(clean::port_after(&node.name, previous)),
            None => node.input(0).cloned(),
        };
        self.input = port.and_then(|port| AllRows::at(scene, &port));
        self.type_fits.poll();
        self.values.poll();
    }

    /// Whether to scroll to the open step, which is done once, when its editor has its full height.
    pub(super) fn take_wish_to_scroll(&mut self) -> bool {
        let has_height = !self.is_working() || self.type_fits.fresh().is_some();
        self.input.is_some() && has_height && !std::mem::replace(&mut self.is_scrolled_to, true)
    }

    pub(super) fn columns(&self) -> Option<&Fields> {
        self.input.as_ref().map(AllRows::columns)
    }

    /// Shows the values that some columns have in the step's input, to be ticked.
    pub(super) fn tick_values(
        &mut self,
        ui: &mut Ui,
        columns: &[String],
        ticked: &mut Vec<CellValue>,
        offers_null: bool,
    ) {
        if let Some(rows) = &self.input {
            let listing = Listing { rows, columns, offers_null, verb: "Use the value" };
            self.values.show(ui, ui.id().with("value list"), &listing, ticked);
        }
    }

    /// How many of the values of some columns each type fits: first of those in the first rows, and then of all.
    pub(super) fn type_fits(
        &mut self,
        context: &egui::Context,
        columns: &[String],
    ) -> Option<Result<&TypeFits, &Error>> {
        let input = self.input.as_ref()?;
        // An edit is compiled from samples first, and the counts from before it stay in view meanwhile.
        if let Some(key) = input.key() {
            self.type_fits.follow(context, (key, columns.to_vec()), || {
                let input = input.clone();
                let columns = columns.to_vec();
                move |control: &Control, publish: Publish<TypeFits>| count_type_fits(&input, &columns, control, publish)
            });
        }
        self.type_fits.fresh().map(Ok).or(self.type_fits.error().map(Err))
    }
}
