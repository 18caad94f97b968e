//! Column profiles: what each column of a table usually holds. Any one line is classified by comparing it with them.

use std::collections::{HashMap, HashSet};

use super::cell_type::CellType;
use super::line::{Cell, Line};

#[derive(Default)]
pub struct TableProfile {
    /// The number of lines that the profile was made from.
    pub rows: usize,
    /// The median number of values in a line.
    pub median_value_count: usize,
    /// Whether some line between the rows has only one value.
    pub has_single_value_rows: bool,
    columns: Vec<ColumnProfile>,
}

#[derive(Clone, Default)]
pub struct ColumnProfile {
    pub filled: usize,
    type_counts: [usize; CellType::COUNT],
    pub max_words: usize,
}

impl ColumnProfile {
    pub fn count(&self, cell_type: CellType) -> usize {
        self.type_counts[cell_type as usize]
    }

    /// Whether typed values, such as numbers and dates, outnumber texts in this column.
    pub fn is_typed(&self) -> bool {
        let texts = self.count(CellType::Text);
        self.filled - texts - self.count(CellType::Missing) > texts
    }
}

/// How many of a line's cells match the types of their columns, and how many conflict. Text columns do not count.
#[derive(Clone, Copy, Default)]
pub struct TypeAgreement {
    pub matches: usize,
    pub conflicts: usize,
}

/// The mode of some widths, and its count. A tie goes to the greater width.
pub fn most_frequent(widths: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = HashMap::new();
    for width in widths {
        *counts.entry(width).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|(width, count)| (*count, *width))
}

impl TableProfile {
    /// Profiles `lines`, leaving out those that are clearly not rows as long as others remain.
    pub fn of(lines: &[Line]) -> Self {
        // What follows a gap near the end may be a footer, which would outweigh the rows of a short table.
        let near_the_end = lines.len().saturating_sub(15).max(2)..lines.len();
        let end = near_the_end.into_iter().find(|index| lines[*index].follows_gap).unwrap_or(lines.len());
        let lines = &lines[..end];
        let mut value_counts: Vec<usize> = lines.iter().map(Line::value_count).collect();
        value_counts.sort_unstable();
        let median_value_count = value_counts.get(value_counts.len() / 2).copied().unwrap_or(0);
        let common_width = most_frequent(lines.iter().filter_map(|line| line.width)).map(|(width, _)| width);
        let is_regular = |line: &&Line| {
            (line.value_count() > 1 || median_value_count <= 1)
                && line.width >= common_width
                && !line.is_horizontal_rule()
                && !line.is_comment()
                && line.total_label().is_none()
        };
        let mut regular: Vec<&Line> = lines.iter().filter(is_regular).collect();
        if regular.is_empty() {
            regular = lines.iter().collect();
        }
        let width = regular.iter().map(|line| line.end_column()).max().unwrap_or(0);
        let mut columns = vec![ColumnProfile::default(); width];
        for cell in regular.iter().flat_map(|line| &line.cells) {
            let column = &mut columns[cell.column];
            column.filled += 1;
            column.type_counts[cell.cell_type as usize] += 1;
            column.max_words = column.max_words.max(cell.text.split_whitespace().count());
        }
        let last_full = lines.iter().rposition(|line| line.value_count() >= median_value_count).unwrap_or(0);
        let has_single_value_rows = lines[..last_full].iter().any(|line| line.value_count() == 1);
        Self { rows: regular.len(), median_value_count, has_single_value_rows, columns }
    }

    pub fn column(&self, index: usize) -> &ColumnProfile {
        const UNUSED: &ColumnProfile = &ColumnProfile { filled: 0, type_counts: [0; CellType::COUNT], max_words: 0 };
        self.columns.get(index).unwrap_or(UNUSED)
    }

    /// The columns that are filled in more than a third of the rows, and so hold more than a stray remark.
    pub fn used_columns(&self) -> impl Iterator<Item = usize> {
        let is_used = |index: &usize| self.columns[*index].filled * 3 > self.rows;
        (0..self.columns.len()).filter(is_used)
    }

    pub fn typed_columns(&self) -> impl Iterator<Item = usize> {
        self.used_columns().filter(|index| self.columns[*index].is_typed())
    }

    pub fn is_usually_filled(&self, column: usize) -> bool {
        self.rows > 0 && self.column(column).filled * 3 >= self.rows * 2
    }

    pub fn matches(&self, cell: &Cell) -> bool {
        let column = self.column(cell.column);
        cell.cell_type.is_typed() && column.is_typed() && column.count(cell.cell_type) > 0
    }

    pub fn conflicts(&self, cell: &Cell) -> bool {
        self.column(cell.column).is_typed() && cell.cell_type != CellType::Missing && !self.matches(cell)
    }

    pub fn agreement(&self, line: &Line) -> TypeAgreement {
        TypeAgreement {
            matches: line.cells.iter().filter(|cell| self.matches(cell)).count(),
            conflicts: line.cells.iter().filter(|cell| self.conflicts(cell)).count(),
        }
    }

    /// Whether a line is blank in a column that identifies rows, as totals and footers are.
    pub fn lacks_a_key(&self, line: &Line) -> bool {
        self.used_columns().any(|index| {
            let column = &self.columns[index];
            let is_key = index == 0 || column.count(CellType::Number) * 2 <= column.filled;
            is_key && self.is_usually_filled(index) && line.cell(index).is_none()
        })
    }
}

/// The distinct texts of each column.
pub struct DistinctValues(HashSet<(usize, String)>);

impl DistinctValues {
    pub fn of<'a>(lines: impl Iterator<Item = &'a Line>) -> Self {
        Self(lines.flat_map(|line| &line.cells).map(|cell| (cell.column, cell.text.clone())).collect())
    }

    pub fn contains(&self, column: usize, text: &str) -> bool {
        self.0.contains(&(column, text.to_owned()))
    }
}
