//! Short names for tables and columns that still say what each holds.

use indexmap::IndexMap;

use crate::authoring::insert::plain_name;
use crate::diagnostics::messages;
use crate::formats::infer::XML_TEXT;
use crate::value::words::{singular, words};
use crate::value::{Fields, Type};

/// The length of Excel's longest sheet name.
const MAX_TABLE_NAME: usize = 31;

/// Names that only say that something is inside.
const CONTAINERS: &str = "attributes content data edges elements entries fields item items list node nodes payload properties record records response result results root row rows source value values";
/// The objects in which APIs wrap a record's own fields.
const ENVELOPES: [&str; 7] = ["_source", "attributes", "data", "fields", "node", "payload", "properties"];
/// Names that mean nothing without that of the object that has them.
const VAGUE: &str = "amount code count date description height href id identification_code key kind label login name number status text title total type url value width";

fn is_listed(list: &str, words: &[String]) -> bool {
    let name = words.join("_");
    list.split(' ').any(|listed| listed == name)
}

/// One name of a path.
#[derive(Clone)]
pub struct Segment {
    written: String,
    pub words: Vec<String>,
}

impl Segment {
    pub fn new(name: &str, siblings: &Fields) -> Self {
        let mut words = words(name);
        if words.is_empty() {
            words.push(name.to_owned());
        }
        if matches!(siblings.get(name), Some(Type::Struct(_))) {
            words = telling_words(words, siblings);
        }
        Self { written: name.to_owned(), words }
    }

    pub fn is_envelope(&self) -> bool {
        ENVELOPES.contains(&self.written.as_str())
    }
}

/// Leaves out the first and the last word of an object's name if a sibling object has them both, so that
/// `AccountingSupplierParty` is `supplier` beside `AccountingCustomerParty`.
fn telling_words(own: Vec<String>, siblings: &Fields) -> Vec<String> {
    let [first, middle @ .., last] = own.as_slice() else { return own };
    let is_alike = |(name, ty): (&str, &Type)| {
        let other = words(name);
        matches!(ty, Type::Struct(_)) && other != own && other.first() == Some(first) && other.last() == Some(last)
    };
    if !middle.is_empty() && siblings.iter().any(is_alike) { middle.to_vec() } else { own }
}

/// Whether a field is just the value of the object that has it: an element's text, or MongoDB's `$oid` and the like.
pub fn is_wrapper(name: &str, siblings: &Fields) -> bool {
    const MONGO_TYPES: [&str; 7] =
        ["$oid", "$date", "$uuid", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal"];
    name == XML_TEXT || siblings.len() == 1 && MONGO_TYPES.contains(&name)
}

/// Excel and SQL ignore the case of names.
pub fn is_among(name: &str, taken: &[String]) -> bool {
    let lower = || name.chars().flat_map(char::to_lowercase);
    taken.iter().any(|other| other.chars().flat_map(char::to_lowercase).eq(lower()))
}

pub fn unused(wanted: &str, taken: &[String]) -> String {
    messages::unused_name(wanted, |name| is_among(name, taken))
}

/// The name of the first table: the last of the `candidates` that says something, or else the source's.
pub fn root_name(source: &str, candidates: &[String]) -> String {
    let telling = candidates.iter().map(|name| words(name)).rfind(|words| !is_listed(CONTAINERS, words));
    telling.map_or_else(|| source.to_owned(), |words| words.join("_"))
}

/// The root's name and one for each path, all of which are valid and distinct as the names of sheets.
pub fn table_names(root: &str, paths: &[Vec<Segment>]) -> Vec<String> {
    let mut drafts = Vec::new();
    for path in paths {
        let mut draft = Draft::of_last(path);
        if let [.., _, last] = path.as_slice()
            && is_listed(CONTAINERS, &last.words)
        {
            draft.is_used[path.len() - 2] = true;
        }
        drafts.push(draft);
    }
    let mut wanted = Vec::new();
    for name in [root.to_owned()].into_iter().chain(tell_apart(drafts)) {
        wanted.push(plain_name(&match name.to_lowercase().as_str() {
            "" => format!("{root}_values"),
            // Excel reserves this name.
            "history" if wanted.is_empty() => "history_rows".to_owned(),
            "history" => format!("{root}_history"),
            _ => name,
        }));
    }
    let mut names: Vec<String> = Vec::new();
    for name in &wanted {
        names.push(fitted_table_name(name, &wanted, |name| is_among(name, &names)));
    }
    names
}

/// A name that is short enough for a sheet and is not taken. `all` are the names that are wanted beside it.
pub fn fitted_table_name(name: &str, all: &[String], is_taken: impl Fn(&str) -> bool) -> String {
    let mut fitted = shortened(name, MAX_TABLE_NAME, all);
    let mut number = 1;
    while is_taken(&fitted) {
        number += 1;
        let suffix = format!("_{number}");
        fitted = shortened(name, MAX_TABLE_NAME - suffix.len(), all) + &suffix;
    }
    fitted
}

/// Drops words before the last until a name fits, first those that most of `all` the names have.
fn shortened(name: &str, max_chars: usize, all: &[String]) -> String {
    let mut words: Vec<&str> = name.split('_').collect();
    let uses = |word: &str| all.iter().filter(|other| other.split('_').any(|own| own == word)).count();
    while words.join("_").chars().count() > max_chars
        && let Some(index) = (0..words.len() - 1).max_by_key(|index| (uses(words[*index]), words[*index].len()))
    {
        words.remove(index);
    }
    words.join("_").chars().take(max_chars).collect()
}

/// A distinct name for each path. A nested field is named for its outermost object and for itself, and a plain value
/// for the `entity` that it is.
pub fn column_names(entity: &str, paths: &[Vec<Segment>]) -> Vec<String> {
    let mut drafts = Vec::new();
    for path in paths {
        let mut draft = Draft::of_last(path);
        if let Some(owner) = path.iter().position(|segment| !segment.is_envelope()) {
            draft.is_used[owner] = true;
            for index in (owner + 1..path.len()).rev() {
                if !path[index].written.starts_with('@') && !is_listed(VAGUE, &path[index].words) {
                    break;
                }
                draft.is_used[index - 1] = true;
            }
        }
        drafts.push(draft);
    }
    let short = tell_apart(drafts);
    let mut names = Vec::new();
    for (name, path) in short.iter().zip(paths) {
        let wanted = if name.is_empty() {
            entity.to_owned()
        } else if short.iter().filter(|other| *other == name).count() > 1 {
            // Only their spelling tells `id` from `_id`.
            path.iter().map(|segment| segment.written.as_str()).collect::<Vec<_>>().join("_")
        } else {
            name.clone()
        };
        names.push(unused(&wanted, &names));
    }
    names
}

/// A name that is made of some of a path's segments.
struct Draft<'a> {
    path: &'a [Segment],
    is_used: Vec<bool>,
}

impl<'a> Draft<'a> {
    fn of_last(path: &'a [Segment]) -> Self {
        Self { path, is_used: (1..=path.len()).map(|count| count == path.len()).collect() }
    }

    /// Joins the segments, without one that the next repeats: `Price.PriceAmount` gives `price_amount`.
    fn name(&self) -> String {
        let mut parts: Vec<String> = Vec::new();
        for (segment, _) in self.path.iter().zip(&self.is_used).filter(|(_, is_used)| **is_used) {
            let part = segment.words.join("_");
            parts.pop_if(|last| *last == part || singular(last) == part || part.starts_with(&format!("{last}_")));
            parts.push(part);
        }
        parts.join("_")
    }

    fn has(&self, segment: &Segment) -> bool {
        self.path.iter().any(|own| own.words == segment.words)
    }
}

/// Lengthens all the names that are alike, each by the outermost segment that is not in all their paths.
fn tell_apart(mut drafts: Vec<Draft>) -> Vec<String> {
    loop {
        let mut by_name: IndexMap<String, Vec<usize>> = IndexMap::new();
        for (index, draft) in drafts.iter().enumerate() {
            by_name.entry(draft.name()).or_default().push(index);
        }
        let mut additions = Vec::new();
        for alike in by_name.values().filter(|alike| alike.len() > 1) {
            for &index in alike {
                let draft = &drafts[index];
                let tells = |position: &usize| {
                    !draft.is_used[*position] && !alike.iter().all(|other| drafts[*other].has(&draft.path[*position]))
                };
                if let Some(position) = (0..draft.path.len()).find(tells) {
                    additions.push((index, position));
                }
            }
        }
        if additions.is_empty() {
            return drafts.iter().map(Draft::name).collect();
        }
        for (index, position) in additions {
            drafts[index].is_used[position] = true;
        }
    }
}
