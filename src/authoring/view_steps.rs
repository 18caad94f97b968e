//! How a grid is sorted and filtered. That is shown by computing the very nodes that keeping it would add to the flow,
//! so the two cannot give different rows.

use super::insert;
use super::view_filter::{ColumnFilter, FilterTest, FlowForm, has_comparable_values};
use crate::flow::Node;
use crate::nodes::kinds::clean::{self, CellValue, CleanConfig};
use crate::nodes::kinds::filter::{self, FilterConfig};
use crate::nodes::kinds::sort::{self, SortConfig};
use crate::value::{Fields, Type, quote_name};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ViewSteps {
    /// A row is shown if it passes all of these.
    pub filters: Vec<ColumnFilter>,
    /// The first key decides, and each later one breaks the ties.
    pub order: Vec<SortColumn>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortColumn {
    pub column: String,
    pub descending: bool,
}

impl ViewSteps {
    pub fn is_empty(&self) -> bool {
        self.filters.is_empty() && self.order.is_empty()
    }

    pub fn filter_on(&self, column: &str) -> Option<&ColumnFilter> {
        self.filters.iter().find(|filter| filter.column == column)
    }

    /// A column's place among the sort keys.
    pub fn sort_index(&self, column: &str) -> Option<usize> {
        self.order.iter().position(|key| key.column == column)
    }

    /// Adds a last sort key, or changes the direction of a column that is one already.
    pub fn then_sort_by(&mut self, column: &str, descending: bool) {
        match self.sort_index(column) {
            Some(index) => self.order[index].descending = descending,
            None => self.order.push(SortColumn { column: column.to_owned(), descending }),
        }
    }

    pub fn show_only(&mut self, column: &str, value: CellValue) {
        self.filters.retain(|filter| filter.column != column);
        self.filters.push(ColumnFilter::new(column, FilterTest::OneOf, vec![value]));
    }

    /// Hides the rows with a value, by changing the column's ticked values if it has any.
    pub fn hide(&mut self, column: &str, value: CellValue) {
        for filter in self.filters.iter_mut().filter(|filter| filter.column == column) {
            if filter.test == FilterTest::NoneOf {
                return filter.values.push(value);
            }
            if filter.test == FilterTest::OneOf && filter.values.len() > 1 && filter.values.contains(&value) {
                return filter.values.retain(|other| *other != value);
            }
        }
        self.filters.push(ColumnFilter::new(column, FilterTest::NoneOf, vec![value]));
    }

    /// Drops the filters and keys whose column is gone, or has got a type that they do not suit.
    pub fn retain_suited(&mut self, columns: &Fields) {
        self.filters.retain(|filter| columns.get(&filter.column).is_some_and(|ty| filter.flow_form(ty).is_ok()));
        self.order.retain(|key| columns.get(&key.column).is_some_and(has_comparable_values));
    }

    /// The nodes that give the view's rows from rows with these columns: a Clean, a Filter and a Sort, as needed.
    pub fn nodes(&self, columns: &Fields) -> Vec<Node> {
        let mut suited = self.clone();
        suited.retain_suited(columns);
        let mut steps = Vec::new();
        let mut conditions = Vec::new();
        for filter in &suited.filters {
            match columns.get(&filter.column).and_then(|ty| filter.flow_form(ty).ok()) {
                Some(FlowForm::Step(step)) => steps.push(step),
                Some(FlowForm::Condition(condition)) => conditions.push(condition),
                None => {}
            }
        }
        let mut nodes = Vec::new();
        if !steps.is_empty() {
            let mut node = insert::node(&clean::KIND);
            CleanConfig::STEPS.set(&mut node, steps);
            nodes.push(node);
        }
        if !conditions.is_empty() {
            let mut node = insert::node(&filter::KIND);
            FilterConfig::CONDITION.set(&mut node, conditions.join(" && "));
            nodes.push(node);
        }
        if !suited.order.is_empty() {
            nodes.push(sort_node(&suited.order, columns));
        }
        nodes
    }
}

/// Text is sorted as a spreadsheet sorts it, with `apple` before `Banana`.
fn sort_node(order: &[SortColumn], columns: &Fields) -> Node {
    let line = |key: &SortColumn| {
        let name = quote_name(&key.column);
        if key.descending { format!("desc({name})") } else { name.into_owned() }
    };
    let mut node = insert::node(&sort::KIND);
    SortConfig::ORDER.set(&mut node, order.iter().map(line).collect::<Vec<_>>());
    if order.iter().any(|key| columns.get(&key.column) == Some(&Type::String)) {
        SortConfig::IGNORE_CASE.set(&mut node, true);
    }
    node
}
