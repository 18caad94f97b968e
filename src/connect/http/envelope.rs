//! Separates a response's document into its rows and the envelope: the objects around the rows. The content of a row is
//! never part of the envelope.

use super::json::{Json, MissingKey};
use super::vocabulary::{self, ERRORS, LISTS, RECORD_KEYS, REQUEST_ECHOES, Relevance, SIDE_LISTS, is_one_of};

/// The depth to which objects beside the row path are searched, and to which a list is looked for.
const MAX_DEPTH: usize = 4;

/// A member of an object.
pub struct Field<'a> {
    pub name: String,
    /// The normalised name, by which the vocabulary is searched.
    pub term: String,
    pub value: Json<'a>,
}

/// An object outside the rows.
pub struct Section<'a> {
    pub path: Vec<String>,
    /// The fields, except the one that leads to the rows.
    pub fields: Vec<Field<'a>>,
    pub scope: Relevance,
    /// The object is the document itself, or lies on the path to the rows.
    pub is_on_row_path: bool,
}

/// What the document has at the path of the rows.
pub enum RowsContent<'a> {
    /// The path and the elements of the first array on the path to the rows. These are what an API counts.
    List(Vec<String>, Vec<Json<'a>>),
    /// An object that is one row.
    Single(Json<'a>),
    Null,
    /// A scalar is at this path, where the rows or an object above them should be.
    Scalar(Vec<String>),
    Missing(MissingKey),
}

/// A document, split into its rows and the objects around them.
pub struct Envelope<'a> {
    pub content: RowsContent<'a>,
    /// The objects around the rows. The document itself comes first.
    pub sections: Vec<Section<'a>>,
    /// The path of the rows was given by the `records` setting, and not guessed.
    pub is_declared: bool,
}

/// Returns the members of an object with their terms, or none for any other value.
pub fn fields(object: Json) -> Vec<Field> {
    object
        .members()
        .into_iter()
        .map(|(name, value)| Field { term: vocabulary::normalize(&name), name, value })
        .collect()
}

/// Returns whether an object has keys that only the description of a page would have.
fn has_paging(fields: &[Field]) -> bool {
    let has = |terms: &str| fields.iter().any(|field| is_one_of(&field.term, terms));
    fields.iter().any(|field| vocabulary::is_paging(&field.term))
        || has("offset page returned") && has("limit size total count pages")
}

impl<'a> Section<'a> {
    pub fn get(&self, term: &str) -> Option<Json<'a>> {
        self.fields.iter().find(|field| field.term == term).map(|field| field.value)
    }

    /// Returns whether the object has a key that is in a list of terms.
    pub fn has_any(&self, terms: &str) -> bool {
        self.fields.iter().any(|field| is_one_of(&field.term, terms))
    }

    pub fn path_of(&self, field: &Field) -> Vec<String> {
        [&self.path[..], std::slice::from_ref(&field.name)].concat()
    }
}

impl<'a> Envelope<'a> {
    /// Finds the rows at `records`. Without that path, a document that wraps a list is one row to the reader, but is
    /// paged as that list.
    pub fn of(document: Json<'a>, records: &[String], is_xml: bool) -> Self {
        let is_declared = !records.is_empty();
        let mut envelope = Self { content: RowsContent::Single(document), sections: vec![], is_declared };
        if document.is_array() {
            match document.elements()[..] {
                [only] if is_declared && only.is_object() => return Self::of(only, records, is_xml),
                // Some APIs put the page's description and its rows side by side in an array.
                [head, rows]
                    if head.is_object() && (rows.is_array() || rows.is_null() && has_paging(&fields(head))) =>
                {
                    envelope.content = RowsContent::List(vec![], rows.elements());
                    envelope.add_sibling(head, vec![], Relevance::Page, 0);
                }
                ref rows => envelope.content = RowsContent::List(vec![], rows.to_vec()),
            }
            return envelope;
        }
        let path = if is_declared { records.to_vec() } else { guess_list_path(document, is_xml) };
        envelope.descend(document, &path, is_xml);
        let is_record = envelope.row_container().is_none_or(|row_container| row_container.scope == Relevance::Record);
        if !is_declared && (is_record || !matches!(envelope.content, RowsContent::List(..))) {
            envelope.content = RowsContent::Single(document);
        }
        envelope
    }

    /// Returns the innermost object on the path to the rows.
    pub fn row_container(&self) -> Option<&Section<'a>> {
        self.sections.iter().rfind(|section| section.is_on_row_path)
    }

    /// Returns the fields of the objects on the path to the rows.
    pub fn fields_beside_rows(&self) -> impl Iterator<Item = &Field<'a>> {
        self.sections.iter().filter(|section| section.is_on_row_path).flat_map(|section| &section.fields)
    }

    pub fn rows(&self) -> &[Json<'a>] {
        match &self.content {
            RowsContent::List(_, rows) => rows,
            RowsContent::Single(row) => std::slice::from_ref(row),
            RowsContent::Null | RowsContent::Scalar(..) | RowsContent::Missing(_) => &[],
        }
    }

    /// Returns the values of an object that holds rows under their ids, instead of in a list.
    pub fn keyed_rows(&self) -> Option<Vec<Json<'a>>> {
        let RowsContent::Single(mut object) = self.content else { return None };
        if !self.is_declared {
            object = fields(object).into_iter().find(|field| is_one_of(&field.term, LISTS))?.value;
        }
        let values: Vec<Json> = object.members().into_iter().map(|(_, value)| value).collect();
        let are_rows = values.iter().all(|value| value.is_object()) && (self.is_declared || !values.is_empty());
        are_rows.then_some(values)
    }

    /// Walks down `path`, adding a section for each object on it, and sets the content from what is at its end.
    fn descend(&mut self, mut object: Json<'a>, path: &[String], is_xml: bool) {
        let Some(last) = path.len().checked_sub(1) else {
            let fields = fields(object);
            let is_wrapper = fields.iter().any(|field| is_one_of(&field.term, LISTS) && field.value.is_object());
            return self.add(vec![], fields, if is_wrapper { Relevance::Mixed } else { Relevance::Record }, true, 0);
        };
        for (depth, name) in path.iter().enumerate() {
            let mut fields = fields(object);
            let inner = fields.iter().position(|field| field.name == *name).map(|index| fields.remove(index).value);
            let keys = fields.iter().map(|field| field.name.clone()).collect();
            let scope = self.scope(&fields, name);
            self.add(path[..depth].to_vec(), fields, scope, true, 0);
            let here = || path[..=depth].to_vec();
            self.content = match inner {
                Some(list) if list.is_array() => RowsContent::List(here(), list.elements()),
                Some(inner) if inner.is_object() && depth < last => {
                    object = inner;
                    continue;
                }
                // In XML, a list of one is not an array, and a list of none is an empty element.
                Some(empty) if is_xml && depth < last && empty.is_blank() => RowsContent::Null,
                Some(row) if is_xml && depth == last => RowsContent::List(here(), vec![row]),
                Some(row) if row.is_object() => RowsContent::Single(row),
                Some(null) if null.is_null() => RowsContent::Null,
                Some(_) => RowsContent::Scalar(here()),
                None => RowsContent::Missing(MissingKey { name: name.clone(), keys }),
            };
            return;
        }
    }

    /// Returns the scope of an object on the path to the rows. The path continues under the name `onward`.
    fn scope(&self, fields: &[Field], onward: &str) -> Relevance {
        let has = |term: &str| fields.iter().any(|field| field.term == term);
        if has_paging(fields) || is_one_of(&vocabulary::normalize(onward), LISTS) {
            return Relevance::Page;
        }
        let data: Vec<&Field> = fields.iter().filter(|field| vocabulary::is_data(&field.term)).collect();
        let is_named = data.len() > 1 || has("name") || has("title");
        if data.iter().any(|field| is_one_of(&field.term, RECORD_KEYS)) || is_named && !self.is_declared {
            Relevance::Record
        } else if data.is_empty() {
            Relevance::Page
        } else {
            Relevance::Mixed
        }
    }

    /// Adds a section, followed by those of the objects inside it.
    fn add(&mut self, path: Vec<String>, fields: Vec<Field<'a>>, scope: Relevance, is_on_row_path: bool, depth: usize) {
        let section = Section { path, fields, scope, is_on_row_path };
        let mut inner = Vec::new();
        for field in &section.fields {
            if depth < MAX_DEPTH && field.value.is_object() && !is_one_of(&field.term, REQUEST_ECHOES) {
                let inner_scope = if scope <= Relevance::Sibling {
                    scope
                } else if vocabulary::holds_paging(&field.term) {
                    Relevance::Page
                } else {
                    Relevance::Sibling
                };
                inner.push((field.value, section.path_of(field), inner_scope));
            }
        }
        self.sections.push(section);
        for (object, path, scope) in inner {
            self.add_sibling(object, path, scope, depth + 1);
        }
    }

    /// Adds an object that is not on the path to the rows.
    fn add_sibling(&mut self, object: Json<'a>, path: Vec<String>, scope: Relevance, depth: usize) {
        let fields = fields(object);
        // The keys of an object that has its own list are about that list.
        let has_own_list = fields.iter().any(|field| field.value.is_array() && !is_one_of(&field.term, SIDE_LISTS));
        if scope == Relevance::Page || !has_own_list {
            let scope = if scope == Relevance::Sibling && has_paging(&fields) { Relevance::Page } else { scope };
            self.add(path, fields, scope, false, depth);
        }
    }
}

/// Returns the path of the array that most likely holds the rows, or an empty path. Arrays are ranked by whether they
/// hold objects, then by whether they have a common name for a list, and then by length.
fn guess_list_path(document: Json, is_xml: bool) -> Vec<String> {
    let mut best = None;
    let mut objects = vec![(document, vec![])];
    while let Some((object, above)) = objects.pop() {
        for Field { name, term, value } in fields(object) {
            if is_one_of(&term, SIDE_LISTS) || is_one_of(&term, ERRORS) || vocabulary::holds_paging(&term) {
                continue;
            }
            let path = [above.clone(), vec![name]].concat();
            let has_list_name = is_one_of(&term, LISTS) || term == "items";
            if value.is_array() {
                let rows = value.elements();
                let rank = (rows.first().map_or(has_list_name, |row| row.is_object()), has_list_name, rows.len());
                if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                    best = Some((rank, path));
                }
            } else if value.is_object() && path.len() < MAX_DEPTH {
                objects.push((value, path));
            }
        }
    }
    match best {
        Some((_, path)) => path,
        // The root element is only a name for the document, so the path leads through it.
        None if is_xml => {
            let root = fields(document).into_iter().filter(|root| !is_one_of(&root.term, ERRORS));
            root.flat_map(|root| [root.name, String::new()]).collect()
        }
        None => vec![],
    }
}
