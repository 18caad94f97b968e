//! Proposes the keys of a nesting and the level of each column, from all the rows.

use super::codes::{Groups, ValueCodes};
use super::{Array, Column, Nesting, shared_first_word};
use crate::diagnostics::messages;
use crate::value::words::{identified_by, plural, words};

/// At most this many columns are tried as a key, those named like an id first.
const MAX_CANDIDATES: usize = 24;
/// The records whose items are known as lines.
const HAVE_LINES: &str = "order invoice quote receipt";

impl Nesting {
    /// Takes the columns from all the rows, which may have more than a sample had.
    pub fn adopt_columns(&mut self, codes: &ValueCodes) {
        let known = |name: &String| self.columns.iter().find(|column| column.name == *name).cloned();
        let new = |name: &String| Column { name: name.clone(), level: 0, object: None };
        self.columns = codes.names.iter().map(|name| known(name).unwrap_or_else(|| new(name))).collect();
    }

    /// Adds a level, around or inside the others, by the key that suits best. The `inner` columns go innermost.
    pub fn add_array(&mut self, codes: &ValueCodes, inner: &[String]) {
        // Someone who starts from the records' id means it as the key, as when grouping by it.
        let inner = if matches!(inner, [only] if self.is_record_id(codes, only)) { &[] } else { inner };
        let keys: Vec<usize> = self.arrays.iter().map(|array| array.key).collect();
        let mut candidates: Vec<usize> = (0..self.columns.len()).filter(|column| !keys.contains(column)).collect();
        candidates.sort_by_key(|column| {
            let name = &self.columns[*column].name;
            (inner.contains(name), identified_by(name).is_none())
        });
        let innermost = codes.groups(keys.iter().copied());
        let outermost = codes.groups(keys.first().copied());
        let mut best = None;
        for &key in candidates.iter().take(MAX_CANDIDATES) {
            let is_outer = !keys.is_empty() && codes.is_constant(key, &outermost);
            let (groups, members) = if is_outer {
                (codes.groups([key]), outermost.count)
            } else {
                (codes.split(&innermost, key), codes.rows)
            };
            let divides = groups.count > if is_outer { 1 } else { innermost.count };
            let score = (
                !inner.contains(&self.columns[key].name),
                groups.count < members,
                self.score(codes, key, &groups, divides),
            );
            if best.as_ref().is_none_or(|(best_score, _, _)| score > *best_score) {
                best = Some((score, key, is_outer));
            }
        }
        let Some((_, key, is_outer)) = best else { return };
        let position = if is_outer { 0 } else { self.arrays.len() };
        self.arrays.insert(position, Array { name: String::new(), is_named: false, key });
        self.arrange(codes, inner);
    }

    /// Whether a column is named like an id, and each of its values has a stretch of rows to itself.
    fn is_record_id(&self, codes: &ValueCodes, name: &str) -> bool {
        let groups = codes.groups(self.columns.iter().position(|column| column.name == name));
        identified_by(name).is_some() && groups.count < codes.rows && groups.are_contiguous()
    }

    /// How good a key is. A record's key is usually named like an id, its rows are together, and other columns follow it.
    fn score(&self, codes: &ValueCodes, key: usize, groups: &Groups, divides: bool) -> (usize, usize) {
        let is_id = identified_by(&self.columns[key].name).is_some();
        let signs = [is_id, divides, divides && groups.are_contiguous()];
        let followers = (0..self.columns.len()).filter(|column| codes.is_constant(*column, groups)).count();
        (signs.into_iter().filter(|sign| *sign).count(), followers)
    }

    /// Puts each column on the outermost level within whose keys it is constant, and names the arrays.
    pub fn arrange(&mut self, codes: &ValueCodes, inner: &[String]) {
        let keys: Vec<usize> = self.arrays.iter().map(|array| array.key).collect();
        let levels: Vec<Groups> = (1..=keys.len()).map(|count| codes.groups(keys[..count].iter().copied())).collect();
        for (index, column) in self.columns.iter_mut().enumerate() {
            column.level = match keys.iter().position(|key| *key == index) {
                Some(level) => level,
                None if inner.contains(&column.name) => keys.len(),
                None => levels.iter().position(|groups| codes.is_constant(index, groups)).unwrap_or(keys.len()),
            };
        }
        // An array of plain values cannot hold a null.
        let has_nulls = self.columns.iter().zip(&codes.has_nulls).any(|(it, has)| it.level == keys.len() && *has);
        self.has_plain_values = self.may_have_plain_values() && !has_nulls;
        for array in self.arrays.iter_mut().filter(|array| !array.is_named) {
            array.name.clear();
        }
        for index in 0..self.arrays.len() {
            if !self.arrays[index].is_named {
                self.arrays[index].name = self.unused_name(&self.proposed_name(index));
            }
        }
    }

    fn proposed_name(&self, index: usize) -> String {
        let entity = |array: &Array| {
            let column = &self.columns[array.key].name;
            identified_by(column).unwrap_or_else(|| words(column).join("_"))
        };
        let members: Vec<&str> =
            self.columns.iter().filter(|column| column.level == index + 1).map(|column| column.name.as_str()).collect();
        let element = match (self.arrays.get(index + 1), &members[..]) {
            (Some(next), _) => Some(entity(next)),
            (None, [only]) => Some(words(only).join("_")),
            (None, _) => shared_first_word(members.into_iter()),
        };
        let owner = entity(&self.arrays[index]);
        let has_lines = HAVE_LINES.split(' ').any(|word| owner.ends_with(word));
        plural(element.as_deref().filter(|name| !name.is_empty()).unwrap_or(if has_lines { "line" } else { "item" }))
    }

    /// How many records the rows give.
    pub fn record_count(&self, codes: &ValueCodes) -> usize {
        if self.arrays.is_empty() {
            return codes.rows;
        }
        codes.groups((0..self.columns.len()).filter(|index| self.level_of(&self.columns[*index]) == 0)).count
    }

    /// Says which column, if any, gives one key several records.
    pub fn split_warning(&self, codes: &ValueCodes) -> Option<String> {
        for (level, array) in self.arrays.iter().enumerate() {
            let groups = codes.groups(self.arrays[..=level].iter().map(|array| array.key));
            for (index, column) in self.columns.iter().enumerate() {
                if self.level_of(column) == level && !codes.is_constant(index, &groups) {
                    let [name, key] = [column, &self.columns[array.key]].map(|it| messages::quoted(&it.name));
                    return Some(format!(
                        "{name} differs within one {key}, so each of its values gets a record of its own"
                    ));
                }
            }
        }
        None
    }
}
