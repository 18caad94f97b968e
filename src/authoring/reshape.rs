//! The nodes that group, pivot and unpivot the columns that were chosen in the grid, and the step that moves them.

use super::insert;
use crate::diagnostics::messages;
use crate::flow::Node;
use crate::nodes::kinds::aggregate::{self, AggregateConfig};
use crate::nodes::kinds::assert::{self, AssertConfig, OnFailure};
use crate::nodes::kinds::clean::{Action, Step};
use crate::nodes::kinds::pivot::{self, PivotConfig};
use crate::nodes::kinds::unpivot::{self, UnpivotConfig};
use crate::value::{Fields, Type, quote_name};

/// The name of the column that a pivot makes for the rows whose key is null.
pub const NULL_KEY_COLUMN: &str = "(null)";

/// How the values of several rows become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Total {
    Sum,
    Average,
    Min,
    Max,
    /// The number of values that are not null.
    Count,
    List,
    /// The value of the only row. A second row stops the run.
    Single,
}

impl Total {
    pub const OF_NUMBERS: [Self; 4] = [Self::Sum, Self::Average, Self::Min, Self::Max];

    /// What a pivot's cells can hold of a column of this type, the most usual first.
    pub fn for_pivot(ty: &Type) -> Vec<Self> {
        let mut totals = Vec::new();
        if ty.is_number() {
            totals.extend(Self::OF_NUMBERS);
        }
        totals.push(Self::Single);
        if ty.is_datetime() {
            totals.extend([Self::Min, Self::Max]);
        }
        totals.extend([Self::Count, Self::List]);
        totals
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Sum => "Sum",
            Self::Average => "Average",
            Self::Min => "Min",
            Self::Max => "Max",
            Self::Count => "Count",
            Self::List => "List",
            Self::Single => "As it is",
        }
    }

    fn expression(self, column: &str) -> String {
        let column = quote_name(column);
        match self {
            Self::Sum => format!("sum({column})"),
            Self::Average => format!("avg({column})"),
            Self::Min => format!("min({column})"),
            Self::Max => format!("max({column})"),
            Self::Count => format!("count({column})"),
            Self::List => format!("collect({column})"),
            Self::Single => format!("first({column})"),
        }
    }
}

fn quoted_names(names: &[String]) -> Vec<String> {
    names.iter().map(|name| quote_name(name).into_owned()).collect()
}

/// An aggregate with a row for each combination of the keys. It gives the keys, the number of rows if it
/// `counts_rows`, and then the totals, under names such as `Amount_sum`.
pub fn group_by(keys: &[String], counts_rows: bool, totals: &[(String, Total)]) -> Node {
    let mut taken = keys.to_vec();
    let mut lines = Vec::new();
    let mut add_line = |wanted: &str, expression: &str| {
        let name = messages::unused_name(wanted, |name| taken.iter().any(|other| other.eq_ignore_ascii_case(name)));
        lines.push(format!("{} = {expression}", quote_name(&name)));
        taken.push(name);
    };
    if counts_rows {
        add_line("rows", "count()");
    }
    for (column, total) in totals {
        add_line(&format!("{}_{}", column.trim(), total.label().to_lowercase()), &total.expression(column));
    }
    let mut node = insert::node(&aggregate::KIND);
    AggregateConfig::GROUP_BY.set(&mut node, quoted_names(keys));
    if !lines.is_empty() {
        AggregateConfig::COLUMNS.set(&mut node, lines);
    }
    node
}

/// Turns every column but the `kept` ones into rows. Only those are named, so a column that appears later is not lost.
pub fn unpivot(kept: &[String]) -> Node {
    let mut node = insert::node(&unpivot::KIND);
    if !kept.is_empty() {
        UnpivotConfig::KEEP.set(&mut node, quoted_names(kept));
    }
    node
}

/// The choices that make a pivot.
pub struct Pivot {
    /// The column whose values become columns.
    pub key: String,
    /// The column whose values fill the cells.
    pub value: String,
    pub total: Total,
    /// The columns that identify a row of the result.
    pub groups: Vec<String>,
}

impl Pivot {
    /// The columns that identify a cell of the result. The key is the last.
    fn cell_keys(&self) -> Vec<String> {
        self.groups.iter().chain([&self.key]).cloned().collect()
    }

    /// An aggregate with a row for each cell of the result, which ends with its key and how many rows go into it.
    pub fn rows_per_cell(&self) -> Node {
        group_by(&self.cell_keys(), true, &[])
    }

    /// The pivot. If later rows could be lost in it, because their key is null or their cell takes only one, an Assert
    /// that stops the run comes first.
    pub fn nodes(&self, has_null_keys: bool) -> Vec<Node> {
        let mut rules = Vec::new();
        if !has_null_keys {
            rules.push(format!("expectTrue(!isNull({}))", quote_name(&self.key)));
        }
        if self.total == Total::Single {
            rules.push(format!("expectUnique([{}])", quoted_names(&self.cell_keys()).join(", ")));
        }
        let mut nodes = Vec::new();
        if !rules.is_empty() {
            let mut node = insert::node(&assert::KIND);
            AssertConfig::RULES.set(&mut node, rules);
            AssertConfig::ON_FAILURE.set(&mut node, OnFailure::Fail);
            nodes.push(node);
        }
        let mut node = insert::node(&pivot::KIND);
        PivotConfig::KEY.set(&mut node, quote_name(&self.key).into_owned());
        if !self.groups.is_empty() {
            PivotConfig::GROUP_BY.set(&mut node, quoted_names(&self.groups));
        }
        PivotConfig::COLUMNS
            .set(&mut node, [format!("{} = {}", quote_name(&self.value), self.total.expression(&self.value))]);
        if has_null_keys {
            PivotConfig::NULL_COLUMN.set(&mut node, NULL_KEY_COLUMN.to_owned());
        }
        nodes.push(node);
        nodes
    }
}

/// The step that moves the columns at the indexes `moved` to just before the one at `gap`, or `None` if they are there.
/// It names as few columns as it can, and any others follow them.
pub fn reorder_step(columns: &Fields, moved: &[usize], gap: usize) -> Option<Step> {
    let stays = |index: &usize| !moved.contains(index);
    let mut order: Vec<usize> = (0..gap).filter(stays).collect();
    order.extend(moved);
    order.extend((gap..columns.len()).filter(stays));
    let last_out_of_order = order.windows(2).rposition(|pair| pair[0] > pair[1])?;
    let names = order[..=last_out_of_order].iter().filter_map(|index| columns.get_index(*index));
    Some(Step::new(Action::Reorder, names.map(|(name, _)| name)))
}
