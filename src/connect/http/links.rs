//! Reads the link to the next page, in each of the forms that APIs use.

use super::envelope::fields;
use super::json::Json;
use super::vocabulary::{self, Meaning, is_one_of};

pub enum Link {
    To(String),
    /// The link is present, but marked as leading to no rows.
    Exhausted,
}

/// Reads the next link from a `Link` header: `<…>; rel="next"`.
pub fn in_header(header: &str) -> Option<Link> {
    for (target, attributes) in header.split('<').skip(1).filter_map(|link| link.split_once('>')) {
        let has = |name: &str, value: &str| {
            let mut pairs = attributes.split(';').filter_map(|attribute| attribute.split_once('='));
            pairs.any(|(own, values)| {
                own.trim().eq_ignore_ascii_case(name)
                    && values.split(['"', '\'', ' ', ',']).any(|own| own.eq_ignore_ascii_case(value))
            })
        };
        if has("rel", "next") {
            return Some(if has("results", "false") { Link::Exhausted } else { Link::To(target.trim().to_owned()) });
        }
    }
    None
}

/// Returns whether the value is a link, or an array of links, with a stated relation, as in Atom.
pub fn have_relations(links: Json) -> bool {
    each(links).into_iter().any(|link| relation(link).is_some())
}

/// Returns the address of the link whose relation is `next`.
pub fn by_relation(links: Json) -> Option<String> {
    let is_next = |link: &Json| relation(*link).is_some_and(|relation| relation.eq_ignore_ascii_case("next"));
    each(links).into_iter().find(is_next).and_then(in_object)
}

fn each(links: Json) -> Vec<Json> {
    if links.is_array() { links.elements() } else { vec![links] }
}

fn relation(link: Json) -> Option<String> {
    fields(link).into_iter().find(|field| is_one_of(&field.term, "rel relation"))?.value.text()
}

/// Reads the address from an object such as `{"href": "…"}`.
pub fn in_object(link: Json) -> Option<String> {
    let fields = fields(link);
    let target = fields.iter().find(|field| is_one_of(&field.term, "href url uri link"))?.value.text()?;
    let is_template = fields.iter().any(|field| field.term == "templated" && field.value.flag() == Some(true));
    // The variables of a URI template are optional, and expand to nothing.
    let target = if is_template { target.split('{').next().unwrap_or_default() } else { &target };
    (!target.is_empty()).then(|| target.to_owned())
}

/// Returns whether the value of a next-page key is an address, as opposed to a cursor.
pub fn is_address(term: &str, text: &str) -> bool {
    let is_absolute = text.starts_with("http://") || text.starts_with("https://");
    let may_be_base64 = vocabulary::names_a_token(term);
    let is_relative = text.starts_with('/') || text.split_once('?').is_some_and(|(_, query)| query.contains('='));
    is_absolute || vocabulary::names_an_address(term) || is_relative && !may_be_base64
}

/// Returns whether an address requests a page, as opposed to another record.
pub fn asks_for_a_page(address: &str) -> bool {
    let query = address.split_once('?').map_or("", |(_, query)| query);
    url::form_urlencoded::parse(query.as_bytes()).any(|(name, _)| {
        let meaning = vocabulary::meaning(&vocabulary::normalize(&name));
        matches!(meaning, Some((Meaning::PageNumber | Meaning::Offset | Meaning::Cursor | Meaning::Next, _)))
    })
}
