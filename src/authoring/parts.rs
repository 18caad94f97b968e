//! Turns a choice among a file's sheets, members or lists into sources, and proposes that choice.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::insert::{name_from, plain_name};
use super::likeness::ColumnSet;
use crate::compile::Job;
use crate::diagnostics::stats::StatsCollector;
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Edit, Flow, Node};
use crate::formats::excel::{ALL_SHEETS, is_pattern};
use crate::formats::io::location::{FileSelection, MATCHING};
use crate::formats::io::members;
use crate::formats::parts::{Aside, Container, Part, PartKind};
use crate::formats::{Format, Source};
use crate::nodes::common::read_settings::ReadConfig;
use crate::nodes::kinds::source::SourceConfig;
use crate::nodes::{Setting, TypedSetting};
use crate::value::Fields;

/// Unlike parts are all ticked, to become a source each, only if there are at most this many.
const MAX_PROPOSED_SOURCES: usize = 8;

/// A source node, with all that it takes to find its files on another thread, even if it does not compile.
#[derive(Clone)]
pub struct SourceFiles {
    pub job: Arc<Job>,
    pub node: Node,
    /// The copy of a remote source.
    pub fetched: Option<Arc<Source>>,
}

impl SourceFiles {
    fn selection(&self, config: &SourceConfig) -> Result<FileSelection> {
        let path = self.job.connection_resolver(&self.node, |resolver| resolver.local_path())?;
        Ok(config.selection(&self.job.folder, &path.ok_or_else(|| Error::unfinished("choose a file to read"))?))
    }

    /// Lists the files. Their rows are not limited.
    pub fn source(&self) -> Result<Source> {
        let config = SourceConfig::of(&self.node);
        let (files, format) = match (config.pasted()?, &self.fetched) {
            (Some(pasted), _) => pasted,
            (None, Some(fetched)) => (fetched.files.clone(), fetched.format),
            (None, None) => self.selection(&config)?.list(config.format, &StatsCollector::default())?,
        };
        Ok(Source { files, format, options: config.read_options(&Fields::default())?, limit: None })
    }

    pub fn container(&self, kind: PartKind) -> Result<Container> {
        match kind {
            PartKind::Sheet => self.source().map(Container::Workbook),
            PartKind::List => self.source().map(Container::Document),
            PartKind::Member => {
                let config = SourceConfig::of(&self.node);
                let file = self.selection(&config)?.archive().ok_or_else(members::not_an_archive)?;
                let options = config.read_options(&Fields::default())?;
                Ok(Container::Archive { file: Arc::new(file), format: config.format, options })
            }
        }
    }

    /// The source's one file, if the user may have to choose among its parts and has not done so.
    pub fn undecided_container(&self) -> Option<Container> {
        let is_undecided =
            |container: &Container| !setting(container.kind()).is_set(&self.node) && container.may_need_a_choice();
        if let Some(archive) = self.container(PartKind::Member).ok().filter(is_undecided) {
            return Some(archive);
        }
        let source = self.source().ok().filter(|source| source.files.len() == 1)?;
        let container = match source.format {
            Format::Excel => Container::Workbook(source),
            Format::Json | Format::Xml => Container::Document(source),
            _ => return None,
        };
        Some(container).filter(is_undecided)
    }
}

/// The setting that names the parts.
fn setting(kind: PartKind) -> &'static Setting {
    match kind {
        PartKind::Sheet => &ReadConfig::SHEET.setting,
        PartKind::Member => &SourceConfig::MEMBERS.setting,
        PartKind::List => &SourceConfig::RECORDS.setting,
    }
}

/// The setting that adds a column with each row's part, and the name to propose for it. Lists cannot be stacked.
fn origin_column(kind: PartKind) -> Option<(&'static TypedSetting<Option<String>>, &'static str)> {
    match kind {
        PartKind::Sheet => Some((&SourceConfig::SHEET_COLUMN, "Sheet")),
        PartKind::Member => Some((&SourceConfig::FILE_COLUMN, "File")),
        PartKind::List => None,
    }
}

fn column_names(part: &Part) -> impl Iterator<Item = &str> {
    part.sample.iter().flat_map(|sample| sample.columns.names())
}

/// The indices of the parts that look like data.
pub fn data_parts(parts: &[Part]) -> BTreeSet<usize> {
    (0..parts.len()).filter(|index| parts[*index].aside.is_none()).collect()
}

/// Groups parts that have one format and columns like those of the group's first.
fn like_groups(parts: &[Part], among: &BTreeSet<usize>) -> Vec<BTreeSet<usize>> {
    let mut groups: Vec<(Option<Format>, ColumnSet, BTreeSet<usize>)> = Vec::new();
    for &index in among {
        let part = &parts[index];
        let names = ColumnSet::new(column_names(part));
        match groups.iter_mut().find(|(format, first, _)| *format == part.format && names.is_like(first)) {
            Some((.., group)) => _ = group.insert(index),
            None => groups.push((part.format, names, BTreeSet::from([index]))),
        }
    }
    groups.into_iter().map(|(.., group)| group).collect()
}

/// Which parts to read, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub kind: PartKind,
    /// The indices of the chosen parts.
    pub ticked: BTreeSet<usize>,
    /// Whether several parts go into one source. If the user has not said, they do where they are alike.
    pub wants_stack: Option<bool>,
    /// Whether stacked rows get a column with their part's name.
    pub adds_origin: bool,
    /// Whether a stack is of all the data, including parts that the file gains later.
    pub includes_later: bool,
}

impl Selection {
    /// What the source reads now or, if it has not been told, what it most likely should read.
    pub fn initial(node: &Node, kind: PartKind, parts: &[Part]) -> Self {
        let config = SourceConfig::of(node);
        let written = match kind {
            PartKind::Sheet => config.read.sheet,
            PartKind::Member => config.members,
            PartKind::List => Vec::from_iter(config.records),
        };
        let includes_later = kind == PartKind::Sheet && written == [ALL_SHEETS];
        let ticked = if written.is_empty() {
            proposed(kind, parts)
        } else if includes_later {
            data_parts(parts)
        } else {
            (0..parts.len()).filter(|index| written.iter().any(|name| names(name, kind, parts, *index))).collect()
        };
        let wants_stack = (!written.is_empty() && ticked.len() > 1).then_some(true);
        let adds_origin = origin_column(kind).is_some_and(|(setting, _)| setting.is_set(node));
        Self { kind, ticked, wants_stack, adds_origin, includes_later }
    }

    fn parts<'a>(&self, parts: &'a [Part]) -> impl Iterator<Item = &'a Part> + Clone {
        self.ticked.iter().map(|index| &parts[*index])
    }

    /// Why the ticked parts cannot go into one source, if they cannot.
    pub fn stack_obstacle(&self, parts: &[Part]) -> Option<&'static str> {
        let formats: HashSet<Format> = self.parts(parts).filter_map(|part| part.format).collect();
        if self.kind == PartKind::List {
            Some("A source reads one list. A Union node can stack them.")
        } else {
            (formats.len() > 1).then_some("Files of different formats cannot be stacked.")
        }
    }

    pub fn is_stacked(&self, parts: &[Part]) -> bool {
        self.ticked.len() > 1
            && self.stack_obstacle(parts).is_none()
            && self.wants_stack.unwrap_or_else(|| like_groups(parts, &self.ticked).len() == 1)
    }

    /// Whether just the parts that look like data are ticked, so that the source need not name them.
    pub fn is_all_data(&self, parts: &[Part]) -> bool {
        self.ticked == data_parts(parts)
    }

    /// The number of rows in the ticked parts, once all are counted.
    pub fn rows(&self, parts: &[Part]) -> Option<u64> {
        self.parts(parts).map(|part| part.rows).sum()
    }

    /// Describes the first ticked part that lacks a column of another.
    pub fn difference(&self, parts: &[Part]) -> Option<String> {
        let mut seen = HashSet::new();
        let all: Vec<&str> =
            self.parts(parts).flat_map(column_names).filter(|name| seen.insert(name.to_lowercase())).collect();
        self.parts(parts).filter(|part| part.sample.is_some()).find_map(|part| {
            let own = ColumnSet::new(column_names(part));
            let missing: Vec<&str> = all.iter().copied().filter(|name| !own.contains(name)).collect();
            let listed = messages::one_line(&missing.join(", "), 60);
            (!missing.is_empty()).then(|| format!("The columns differ: {} lacks {listed}.", part.name))
        })
    }

    /// The edits that make `node` read the first or all of the ticked parts, and a new source for each other one.
    pub fn apply(&self, flow: &Flow, node: &Node, parts: &[Part]) -> (Vec<Edit>, Vec<Node>) {
        let key = setting(self.kind).key;
        let edit = |value: Value| Edit::Configure { node: node.name.clone(), setting: key.to_string(), value };
        if self.is_stacked(parts) {
            let value = match self.kind {
                _ if !self.includes_later || !self.is_all_data(parts) => {
                    self.parts(parts).map(|part| part.name.as_str()).collect()
                }
                PartKind::Sheet => ALL_SHEETS.into(),
                _ => Value::Null,
            };
            return (Vec::from_iter([edit(value)].into_iter().chain(self.origin_edit(node, parts))), vec![]);
        }
        let mut ticked = self.parts(parts);
        let Some(first) = ticked.next() else { return (vec![], vec![]) };
        let mut edits = vec![edit(first.name.as_str().into())];
        let mut others = Vec::new();
        for part in ticked {
            let mut other = Node { name: self.node_name(part), ..node.clone() };
            other.settings.insert(key.to_string(), part.name.as_str().into());
            others.push(other);
        }
        let name = self.node_name(first);
        if !others.is_empty() && name != node.name {
            edits.push(Edit::Rename { node: node.name.clone(), to: flow.unused_name(&name) });
        }
        (edits, others)
    }

    fn origin_edit(&self, node: &Node, parts: &[Part]) -> Option<Edit> {
        let (setting, wanted) = origin_column(self.kind)?;
        if self.adds_origin == setting.is_set(node) {
            return None;
        }
        if !self.adds_origin {
            return Some(setting.removal(&node.name));
        }
        let taken = ColumnSet::new(self.parts(parts).flat_map(column_names));
        Some(setting.edit(&node.name, messages::unused_name(wanted, |name| taken.contains(name))))
    }

    fn node_name(&self, part: &Part) -> String {
        match self.kind {
            PartKind::Sheet => plain_name(&part.name),
            PartKind::Member => name_from(Path::new(&part.name)),
            PartKind::List => plain_name(part.name.trim_end_matches(".*").rsplit('.').next().unwrap_or_default()),
        }
    }
}

/// Whether an entry of a setting stands for a part.
fn names(written: &str, kind: PartKind, parts: &[Part], index: usize) -> bool {
    let name = &parts[index].name;
    if kind != PartKind::Sheet {
        return written == name;
    }
    if is_pattern(written) {
        let is_visible = parts[index].aside != Some(Aside::Hidden);
        return is_visible && glob::Pattern::new(written).is_ok_and(|pattern| pattern.matches_with(name, MATCHING));
    }
    written.to_lowercase() == name.to_lowercase() || written == format!("#{}", index + 1)
}

/// The largest group of like parts. Where none are alike, it is the first sheet, or all of a few members or lists.
fn proposed(kind: PartKind, parts: &[Part]) -> BTreeSet<usize> {
    let data = data_parts(parts);
    let largest = like_groups(parts, &data).into_iter().rev().max_by_key(BTreeSet::len).unwrap_or_default();
    let has_stack = largest.len() > 1 && kind != PartKind::List;
    if has_stack || kind == PartKind::Sheet || data.len() > MAX_PROPOSED_SOURCES { largest } else { data }
}
