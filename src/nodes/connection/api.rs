//! Makes the request and the paging of an API source from its settings.

use super::settings::*;
use super::{ConnectionResolver, names_of};
use crate::connect::{Api, ApiLimit, CursorSource, Paging, json_escaped, url_encoded};
use crate::diagnostics::{Error, Result};
use crate::flow::{Node, template};
use crate::formats::Format;
use crate::nodes::common::read_settings::{self, ALLOW_EMPTY, FORMAT, HEADER, ON_ERROR, RECORDS};
use crate::nodes::kinds::source::LIMIT;
use crate::value::Fields;

/// Taken for a page's number, one of these would give most rows several times.
const OFFSETS: [&str; 4] = ["offset", "skip", "startat", "startindex"];

impl ConnectionResolver<'_> {
    /// Returns the number of records after which a connector may stop fetching, from the source's `limit`.
    ///
    /// There is none if bad records are taken out, since more may then be needed. At least one record is fetched, for
    /// the columns' types.
    pub fn fetch_limit(&self) -> Option<u64> {
        if !matches!(ON_ERROR.text(self.node), Some("fail" | "null")) {
            return None;
        }
        let limit = u64::try_from(LIMIT.integer(self.node)?).ok()?;
        Some(limit.max(1))
    }

    pub fn api(&self) -> Result<Api> {
        let header = |line: &String| {
            let (name, value) =
                line.split_once(':').ok_or_else(|| Error::invalid("a header is written Name: value"))?;
            Ok((name.trim().to_owned(), template::fill(value.trim(), |_, name| self.any(name))?))
        };
        let mut headers: Vec<_> =
            headers(self.node).iter().map(header).collect::<Result<_>>().map_err(|error| HEADERS.error(error))?;
        let token = self.text(&TOKEN, |value| value)?;
        headers.extend(
            token.map(|token| {
                ("Authorization".into(), format!("Bearer {}", token.trim().trim_start_matches("Bearer ")))
            }),
        );
        let is_json = BODY
            .text(self.node)
            .is_some_and(|body| body.trim_start().starts_with(['{', '[']) && !body.starts_with("{$"));
        let body = self
            .text(&BODY, |value| if is_json { json_escaped(&value) } else { url_encoded(&value) })?
            .unwrap_or_default();
        let posts = METHOD.text(self.node) == Some("POST");
        if !posts && !body.is_empty() {
            return Err(BODY.error(Error::invalid("only a POST has a body. Set method")));
        }
        let node = self.node;
        let limit = match self.fetch_limit() {
            Some(records) => {
                Some(ApiLimit { records, read_options: read_settings::options(node, &Fields::default())? })
            }
            None => None,
        };
        Ok(Api {
            posts,
            headers,
            body,
            paging: paging(node)?,
            empty_pages: EMPTY_PAGES.count(node).map(|count| count.max(1) as u64),
            allow_partial: ALLOW_PARTIAL.is_on(node),
            errors_as_data: ERRORS_AS_DATA.is_on(node),
            records: RECORDS.text(node).map(names_of).unwrap_or_default(),
            format: FORMAT.text(node).and_then(Format::named),
            has_header: HEADER.flag(node) != Some(false),
            allow_empty: ALLOW_EMPTY.is_on(node),
            limit,
        })
    }
}

fn paging(node: &Node) -> Result<Paging> {
    if PAGING.text(node) == Some("none") {
        return Ok(Paging::None);
    }
    let address = CURSOR_ADDRESS.text(node);
    let parameter = CURSOR_PARAMETER.text(node).or(address.map(|_| ""));
    let by_cursor = |source| Paging::Cursor {
        source,
        parameter: parameter.unwrap_or("cursor").into(),
        address: address.map(str::to_owned),
    };
    match [&NEXT, &CURSOR, &CURSOR_HEADER, &PAGE_PARAMETER, &OFFSET_PARAMETER].map(|setting| setting.text(node)) {
        [None, None, None, None, None] if parameter.is_some() => Ok(by_cursor(None)),
        [path, None, None, None, None] => Ok(Paging::Links(path.map(names_of))),
        [None, Some(path), None, None, None] => Ok(by_cursor(Some(CursorSource::Body(names_of(path))))),
        [None, None, Some(name), None, None] => Ok(by_cursor(Some(CursorSource::Header(name.to_lowercase())))),
        [None, None, None, Some(name), None] if OFFSETS.iter().any(|word| name.to_lowercase().contains(word)) => {
            Err(PAGE_PARAMETER.error(Error::invalid(format!("{name} counts rows, not pages. Use offset_parameter"))))
        }
        [None, None, None, Some(name), None] => Ok(Paging::Pages { parameter: name.into() }),
        [None, None, None, None, Some(name)] => Ok(Paging::Offsets { parameter: name.into() }),
        _ => {
            let reason = "set just one of next, cursor, cursor_header, page_parameter and offset_parameter";
            Err(PAGING.error(Error::invalid(reason)))
        }
    }
}
