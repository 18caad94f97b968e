//! Which cells of a grid are selected, and how clicks and arrow keys change that. Knows nothing of their values.

use std::ops::Range;

use egui::Modifiers;

/// A cell's row and column, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub row: usize,
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    /// A rectangle. `head` is the corner that moved last.
    Cells { anchor: Cell, head: Cell },
    /// Whole columns, however many rows they turn out to have, in the order in which they were clicked.
    Columns(Vec<usize>),
}

fn span(from: usize, to: usize) -> Range<usize> {
    from.min(to)..from.max(to) + 1
}

impl Selection {
    pub fn cell(cell: Cell) -> Self {
        Self::Cells { anchor: cell, head: cell }
    }

    pub fn is_one_cell(&self) -> bool {
        matches!(self, Self::Cells { anchor, head } if anchor == head)
    }

    pub fn rows(&self) -> Range<usize> {
        match self {
            Self::Cells { anchor, head } => span(anchor.row, head.row),
            Self::Columns(_) => 0..usize::MAX,
        }
    }

    /// The columns, from left to right.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Cells { anchor, head } => span(anchor.column, head.column).collect(),
            Self::Columns(columns) => {
                let mut columns = columns.clone();
                columns.sort_unstable();
                columns
            }
        }
    }

    pub fn contains(&self, cell: Cell) -> bool {
        match self {
            Self::Cells { anchor, head } => {
                self.rows().contains(&cell.row) && span(anchor.column, head.column).contains(&cell.column)
            }
            Self::Columns(columns) => columns.contains(&cell.column),
        }
    }

    pub fn has_whole_column(&self, column: usize) -> bool {
        matches!(self, Self::Columns(columns) if columns.contains(&column))
    }

    /// The cell that stays in place while the selection is extended.
    pub fn anchor(&self) -> Cell {
        match self {
            Self::Cells { anchor, .. } => *anchor,
            Self::Columns(columns) => Cell { row: 0, column: columns[0] },
        }
    }

    /// The cell that the arrow keys move.
    pub fn head(&self) -> Cell {
        match self {
            Self::Cells { head, .. } => *head,
            Self::Columns(columns) => Cell { row: 0, column: columns[columns.len() - 1] },
        }
    }

    /// The selection after a click on a column's header. Ctrl adds or removes the column, and Shift extends to it.
    pub fn after_header_click(before: Option<&Self>, column: usize, modifiers: Modifiers) -> Option<Self> {
        let mut columns = vec![column];
        if modifiers.shift
            && let Some(before) = before
        {
            let anchor = before.anchor().column;
            columns = span(anchor, column).collect();
            if column < anchor {
                columns.reverse();
            }
        } else if modifiers.command
            && let Some(Self::Columns(before)) = before
        {
            columns = before.iter().copied().filter(|other| *other != column).collect();
            if !before.contains(&column) {
                columns.push(column);
            }
        }
        if columns.is_empty() { None } else { Some(Self::Columns(columns)) }
    }

    /// The selection after an arrow key, which moves by `rows` and `columns` but not past `last`. Shift extends the
    /// selection, and Ctrl goes all the way.
    pub fn after_arrow(&self, rows: isize, columns: isize, modifiers: Modifiers, last: Cell) -> Self {
        let distance = if modifiers.command { isize::MAX } else { 1 };
        let head = Cell {
            row: self.head().row.saturating_add_signed(rows * distance).min(last.row),
            column: self.head().column.saturating_add_signed(columns * distance).min(last.column),
        };
        match self {
            _ if !modifiers.shift => Self::cell(head),
            Self::Cells { anchor, .. } => Self::Cells { anchor: *anchor, head },
            Self::Columns(_) => {
                Self::after_header_click(Some(self), head.column, modifiers).unwrap_or_else(|| self.clone())
            }
        }
    }
}
