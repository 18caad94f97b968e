//! Mocks that page as well-known services do. Each is read as a user would read it: with no paging settings, and then
//! with the first fix that the run offers.

use std::cell::Cell;

use serde_json::{Value, json};

use super::api::reading;
use super::servers::{Api, Request, json_reply, json_with, reply};
use super::with;
use crate::project::{FLOW, Project};

const SIZE: usize = 3;

/// A list of so many rows, whose ids count from 1.
#[derive(Clone, Copy)]
struct List(usize);

impl List {
    fn ids(self, start: usize) -> impl Iterator<Item = usize> {
        (1..=self.0).skip(start).take(SIZE)
    }

    fn rows(self, start: usize) -> Vec<Value> {
        self.ids(start).map(|id| json!({ "id": id })).collect()
    }

    /// Where the page after this one starts, if there is one.
    fn next(self, start: usize) -> Option<usize> {
        Some(start + SIZE).filter(|next| *next < self.0)
    }

    fn token(self, start: usize) -> Option<String> {
        self.next(start).map(token)
    }

    fn pages(self) -> usize {
        self.0.div_ceil(SIZE)
    }
}

/// It has characters that must be escaped in an address.
fn token(start: usize) -> String {
    format!("itr/{start}+=")
}

fn start_of(token: Option<impl AsRef<str>>) -> usize {
    token.map_or(0, |token| token.as_ref().strip_prefix("itr/").unwrap().strip_suffix("+=").unwrap().parse().unwrap())
}

fn address(request: &Request, query: String) -> String {
    request.url().join(&format!("?{query}")).unwrap().into()
}

/// Most services leave a key out where others give null.
fn without_nulls(mut body: Value) -> String {
    body.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    json_reply(body)
}

/// `fixes` are the settings that the runs must lead to. Lists end with a short page, with a full one, and at once.
#[track_caller]
fn check(mut settings: Value, fixes: Value, service: fn(&Request, List) -> String) {
    let path =
        settings.as_object_mut().unwrap().remove("path").map_or("/list".into(), |it| it.as_str().unwrap().to_owned());
    let read = |length: usize, settings: &Value| {
        let api = Api::start(
            move |request, count| if count < 30 { service(request, List(length)) } else { reply(410, "", "") },
        );
        let project = Project::new();
        project.flow(&reading(&api, &path, settings.clone()));
        let result = project.call(&["run", FLOW, "--report", "report.json"]);
        if result.status != Some(0) {
            let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
            return Err((report["problems"][0]["fixes"][0].clone(), format!("{} {:?}", result.messages, api.lines())));
        }
        let expected: String = (1..=length).map(|id| format!("{id}\n")).collect();
        assert_eq!(project.read("out.csv").split_once('\n').unwrap().1, expected, "{settings} {:?}", api.lines());
        Ok(())
    };
    let settings = with(json!({ "schema": ["id as long"], "other_columns": "drop" }), settings);
    let mut taken = json!({});
    if let Err((fix, messages)) = read(7, &with(settings.clone(), taken.clone())) {
        let setting = fix["setting"].as_str().unwrap_or_else(|| panic!("no fix: {messages}"));
        taken[setting] = fix["value"].clone();
    }
    assert_eq!(taken, fixes);
    for length in [7, 6, 2, 1, 0] {
        read(length, &with(settings.clone(), fixes.clone())).unwrap();
    }
    // What fits one page needs no paging settings.
    read(2, &settings).unwrap();
}

fn records(path: &str) -> Value {
    json!({ "records": path })
}

fn posting(body: Value, path: &str) -> Value {
    json!({ "method": "POST", "body": body.to_string(), "records": path })
}

fn cursor(name: &str) -> Value {
    json!({ "cursor_parameter": name })
}

#[test]
fn airtable() {
    check(records("records"), cursor("offset"), |request, list| {
        let start = start_of(request.query("offset"));
        without_nulls(json!({ "records": list.rows(start), "offset": list.token(start) }))
    });
}

#[test]
fn azure_devops() {
    let service = |request: &Request, list: List| {
        let start = start_of(request.query("continuationToken"));
        let header = list.token(start).map(|token| format!("x-ms-continuationtoken: {token}\r\n")).unwrap_or_default();
        json_with(200, &header, json!({ "count": list.rows(start).len(), "value": list.rows(start) }))
    };
    check(records("value"), cursor("continuationToken"), service);
    let explicit = json!({ "cursor_header": "X-MS-ContinuationToken", "cursor_parameter": "continuationToken" });
    check(with(records("value"), explicit), json!({}), service);
}

#[test]
fn arcgis() {
    check(records("features.attributes"), json!({ "offset_parameter": "resultOffset" }), |request, list| {
        let start = request.number("resultOffset").unwrap_or(0);
        without_nulls(json!({
            "objectIdFieldName": "id",
            "spatialReference": { "wkid": 4326 },
            "fields": [{ "name": "id", "type": "esriFieldTypeOID" }],
            "features": Value::from_iter(list.rows(start).iter().map(|row| json!({ "attributes": row }))),
            "exceededTransferLimit": list.next(start).map(|_| true),
        }))
    });
}

#[test]
fn scim() {
    check(records("Resources"), json!({ "offset_parameter": "startIndex" }), |request, list| {
        let index = request.number("startIndex").unwrap_or(1).max(1);
        let rows = list.rows(index - 1);
        without_nulls(json!({
            "schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
            "totalResults": list.0,
            "startIndex": index,
            "itemsPerPage": rows.len(),
            "Resources": (!rows.is_empty()).then_some(rows),
        }))
    });
}

#[test]
fn fhir() {
    let service = |request: &Request, list: List| {
        let start = request.number("_getpagesoffset").unwrap_or(0);
        let links = [("self", Some(start)), ("next", list.next(start)), ("previous", start.checked_sub(SIZE))];
        let links = links.into_iter().filter_map(|(relation, to)| {
            Some(json!({ "relation": relation, "url": address(request, format!("_getpagesoffset={}", to?)) }))
        });
        let entries = Vec::from_iter(list.rows(start).into_iter().map(|row| json!({ "resource": row })));
        without_nulls(json!({
            "resourceType": "Bundle",
            "id": "b1",
            "meta": { "lastUpdated": "2024-03-01T10:00:00Z" },
            "type": "searchset",
            "total": list.0,
            "link": Value::from_iter(links),
            "entry": (!entries.is_empty()).then_some(entries),
        }))
    };
    check(records("entry.resource"), json!({}), service);
    check(with(records("entry.resource"), json!({ "next": "link.url" })), json!({}), service);
}

#[test]
fn notion() {
    check(posting(json!({ "page_size": SIZE }), "results"), cursor("start_cursor"), |request, list| {
        let body = request.json();
        let is_valid =
            |(key, value): (&String, &Value)| key == "page_size" || key == "start_cursor" && value.is_string();
        if request.url().query().is_some() || !body.as_object().unwrap().iter().all(is_valid) {
            return json_with(400, "", json!({ "object": "error", "status": 400, "code": "validation_error" }));
        }
        let start = start_of(body["start_cursor"].as_str());
        let next = list.token(start);
        json_reply(json!({
            "object": "list", "results": list.rows(start), "has_more": next.is_some(), "next_cursor": next,
            "type": "page", "page": {},
        }))
    });
}

#[test]
fn elasticsearch() {
    let service = |request: &Request, list: List| {
        let body = request.json();
        let start = body["from"].as_u64().or(body["search_after"][0].as_u64()).unwrap_or(0) as usize;
        let hits = list.ids(start).map(|id| {
            let hit = json!({ "_id": id.to_string(), "_source": { "id": id } });
            if body["sort"].is_null() { hit } else { with(hit, json!({ "sort": [id, "tie"] })) }
        });
        json_reply(json!({
            "took": 1,
            "timed_out": false,
            "_shards": { "total": 5, "successful": 5, "skipped": 0, "failed": 0 },
            "hits": { "total": { "value": list.0, "relation": "eq" }, "hits": Value::from_iter(hits) },
        }))
    };
    check(posting(json!({ "sort": ["id", "tie"] }), "hits.hits._source"), cursor("search_after"), service);
    check(posting(json!({}), "hits.hits._source"), json!({ "offset_parameter": "from" }), service);
}

thread_local! {
    /// The position of a scroll, which the server keeps. Each mock runs on a thread of its own.
    static SCROLLED: Cell<usize> = const { Cell::new(0) };
}

fn scroll(is_first: bool) -> usize {
    SCROLLED.set(if is_first { 0 } else { SCROLLED.get() + SIZE });
    SCROLLED.get()
}

#[test]
fn elasticsearch_scroll() {
    let settings = with(posting(json!({ "size": SIZE }), "hits.hits"), json!({ "path": "/logs/_search?scroll=1m" }));
    check(settings, json!({ "cursor_address": "/_search/scroll?scroll=5m" }), |request, list| {
        let is_first = request.url().path() == "/logs/_search";
        if request.json() != if is_first { json!({ "size": SIZE }) } else { json!({ "scroll_id": "s1" }) } {
            return reply(400, "", "");
        }
        let hits = json!({ "total": { "value": list.0, "relation": "eq" }, "hits": list.rows(scroll(is_first)) });
        json_reply(json!({ "_scroll_id": "s1", "hits": hits }))
    });
}

#[test]
fn crossref() {
    check(records("message.items"), json!({ "offset_parameter": "offset" }), |request, list| {
        let rows = list.rows(request.number("offset").unwrap_or(0));
        json_reply(json!({ "status": "ok", "message": { "total-results": list.0, "items": rows } }))
    });
    let settings = json!({ "path": "/list?cursor=*", "records": "message.items", "cursor_parameter": "cursor" });
    check(settings, json!({}), |request, list| {
        let rows = list.rows(scroll(request.query("cursor").unwrap() == "*"));
        json_reply(json!({ "status": "ok", "message": { "next-cursor": "c", "total-results": list.0, "items": rows } }))
    });
}

#[test]
fn dropbox() {
    check(
        posting(json!({ "path": "" }), "entries"),
        json!({ "cursor_address": "./list/continue" }),
        |request, list| {
            let body = request.json();
            let key = if request.url().path() == "/list/continue" { "cursor" } else { "path" };
            if request.url().query().is_some() || !body.as_object().unwrap().keys().eq([key]) {
                return reply(400, "", "");
            }
            let start = start_of(body["cursor"].as_str());
            let has_more = list.next(start).is_some();
            json_reply(json!({ "entries": list.rows(start), "cursor": token(start + SIZE), "has_more": has_more }))
        },
    );
}

#[test]
fn confluence() {
    check(json!({ "path": "/wiki/rest/content", "records": "results" }), json!({}), |request, list| {
        if request.url().path() != "/wiki/rest/content" {
            return reply(404, "", "");
        }
        let start = request.number("start").unwrap_or(0);
        let next = list.next(start).map(|to| format!("/rest/content?start={to}"));
        json_reply(json!({ "results": list.rows(start), "_links": { "context": "/wiki", "next": next } }))
    });
}

#[test]
fn mediawiki() {
    check(records("query.allpages"), cursor("continue"), |request, list| {
        let start = start_of(request.query("apcontinue"));
        let next = list.token(start).map(|token| json!({ "apcontinue": token, "continue": "-||" }));
        without_nulls(json!({ "batchcomplete": "", "continue": next, "query": { "allpages": list.rows(start) } }))
    });
}

#[test]
fn intercom() {
    check(records("data"), cursor("starting_after"), |request, list| {
        let start = start_of(request.query("starting_after"));
        let next = list.token(start).map(|token| json!({ "page": start / SIZE + 2, "starting_after": token }));
        let pages = json!({ "page": start / SIZE + 1, "total_pages": list.pages(), "next": next });
        json_reply(json!({ "data": list.rows(start), "total_count": list.0, "pages": pages }))
    });
}

#[test]
fn zendesk_export() {
    check(records("tickets"), json!({}), |request, list| {
        let start = request.number("cursor").unwrap_or(0);
        json_reply(json!({
            "tickets": list.rows(start), "after_cursor": (start + SIZE).to_string(),
            "after_url": address(request, format!("cursor={}", start + SIZE)),
            "end_of_stream": list.next(start).is_none(),
        }))
    });
}

#[test]
fn quickbooks() {
    let settings = json!({ "path": "/list?query=select * from Bill maxresults 3", "records": "QueryResponse.Bill" });
    check(settings, json!({ "offset_parameter": "startPosition" }), |request, list| {
        let query = request.query("query").unwrap().to_lowercase();
        let clause = query.strip_prefix("select * from bill").unwrap().strip_suffix(" maxresults 3").unwrap();
        let position = clause.strip_prefix(" startposition ").map_or(1, |number| number.parse().unwrap()).max(1);
        let rows = list.rows(position - 1);
        let page =
            json!({ "Bill": rows, "startPosition": position, "maxResults": rows.len(), "totalCount": rows.len() });
        json_reply(json!({ "QueryResponse": if rows.is_empty() { json!({}) } else { page }, "time": "10:00" }))
    });
}

#[test]
fn postgrest() {
    check(json!({}), json!({ "offset_parameter": "offset" }), |request, list| {
        let start = request.number("offset").unwrap_or(0);
        let rows = list.rows(start);
        let range = if rows.is_empty() { "*".into() } else { format!("{start}-{}", start + rows.len() - 1) };
        json_with(200, &format!("Content-Range: {range}/*\r\n"), json!(rows))
    });
}

#[test]
fn a_parameter_that_the_reply_does_not_name_is_found_by_trying() {
    check(records("result.results"), json!({ "offset_parameter": "start" }), |request, list| {
        let rows = list.rows(request.number("start").unwrap_or(0));
        json_reply(json!({ "success": true, "result": { "count": list.0, "results": rows } }))
    });
    check(records("data"), json!({ "page_parameter": "pagination[page]" }), |request, list| {
        let page = request.number("pagination[page]").unwrap_or(1);
        let meta = json!({ "pagination": { "page": page, "pageCount": list.pages() } });
        json_reply(json!({ "data": list.rows(page.saturating_sub(1) * SIZE), "meta": meta }))
    });
    check(records("content"), json!({ "page_parameter": "page" }), |request, list| {
        let start = request.number("page").unwrap_or(0) * SIZE;
        json_reply(json!({ "content": list.rows(start), "last": list.next(start).is_none() }))
    });
}

#[test]
fn spring_data() {
    check(records("content"), json!({ "page_parameter": "page" }), |request, list| {
        let number = request.number("page").unwrap_or(0);
        let rows = list.rows(number * SIZE);
        json_reply(json!({
            "content": rows, "pageable": { "pageNumber": number, "pageSize": SIZE, "offset": number * SIZE },
            "totalElements": list.0, "totalPages": list.pages(), "last": list.next(number * SIZE).is_none(),
            "first": number == 0, "size": SIZE, "number": number, "numberOfElements": rows.len(),
            "empty": rows.is_empty(),
        }))
    });
}

#[test]
fn hal_as_spring_data_rest_gives_it() {
    check(records("_embedded.people"), json!({}), |request, list| {
        let number = request.number("page").unwrap_or(0);
        let mut links = json!({ "self": { "href": "/list" } });
        if list.next(number * SIZE).is_some() {
            links["next"] = json!({ "href": format!("/list?page={}{{&sort}}", number + 1), "templated": true });
        }
        let rows = list.rows(number * SIZE);
        without_nulls(json!({
            "_embedded": (!rows.is_empty()).then(|| json!({ "people": rows })),
            "_links": links,
            "page": { "size": SIZE, "totalElements": list.0, "totalPages": list.pages(), "number": number },
        }))
    });
}

#[test]
fn django_rest_framework() {
    let service = |request: &Request, list: List| {
        let number = request.number("page").unwrap_or(1);
        if !(1..=list.pages().max(1)).contains(&number) {
            return json_with(404, "", json!({ "detail": "Invalid page." }));
        }
        let start = (number - 1) * SIZE;
        let next = list.next(start).map(|_| address(request, format!("page={}", number + 1)));
        json_reply(json!({ "count": list.0, "next": next, "previous": null, "results": list.rows(start) }))
    };
    check(records("results"), json!({}), service);
    check(with(records("results"), json!({ "page_parameter": "page" })), json!({}), service);
}

#[test]
fn sentry() {
    check(json!({}), json!({}), |request, list| {
        let start = request.query("cursor").map_or(0, |cursor| cursor.split(':').nth(1).unwrap().parse().unwrap());
        let link = |relation: &str, to: usize, has_results: bool| {
            let target = address(request, format!("cursor=0:{to}:0"));
            format!("<{target}>; rel=\"{relation}\"; results=\"{has_results}\"; cursor=\"0:{to}:0\"")
        };
        let links = [link("previous", 0, start > 0), link("next", start + SIZE, list.next(start).is_some())];
        json_with(200, &format!("Link: {}\r\n", links.join(", ")), json!(list.rows(start)))
    });
}

#[test]
fn ckan() {
    fn page(request: &Request, list: List, total: Option<usize>) -> String {
        let start = request.number("offset").unwrap_or(0);
        let mut result = json!({
            "resource_id": "r1", "fields": [{ "id": "id", "type": "int" }], "records": list.rows(start), "limit": SIZE,
            "_links": { "start": "/list", "next": format!("/list?offset={}", start + SIZE) },
        });
        if let Some(total) = total {
            result["total"] = total.into();
        }
        json_reply(json!({ "help": "/help", "success": true, "result": result }))
    }
    check(records("result.records"), json!({}), |request, list| page(request, list, Some(list.0)));
    check(records("result.records"), json!({}), |request, list| page(request, list, None));
}

#[test]
fn okta_system_log() {
    check(json!({}), json!({}), |request, list| {
        let start = request.number("after").unwrap_or(0);
        let next = address(request, format!("after={}", start + list.rows(start).len()));
        let links = format!("link: <{}>; rel=\"self\"\r\nlink: <{next}>; rel=\"next\"\r\n", request.url());
        json_with(200, &links, json!(list.rows(start)))
    });
}

#[test]
fn google() {
    check(records("messages"), cursor("pageToken"), |request, list| {
        let start = start_of(request.query("pageToken"));
        let rows = list.rows(start);
        // A full page has a token, though nothing may follow.
        let next = (rows.len() == SIZE).then(|| token(start + SIZE));
        without_nulls(json!({
            "resultSizeEstimate": if rows.is_empty() { 0 } else { 201 },
            "messages": (!rows.is_empty()).then_some(rows),
            "nextPageToken": next,
        }))
    });
    check(records("items"), cursor("pageToken"), |request, list| {
        let start = start_of(request.query("pageToken"));
        without_nulls(json!({
            "kind": "calendar#events", "summary": "Mill", "defaultReminders": [{ "minutes": 10 }],
            "nextPageToken": list.token(start), "nextSyncToken": list.next(start).is_none().then_some("s"),
            "items": list.rows(start),
        }))
    });
}

#[test]
fn github() {
    check(records("items"), json!({}), |request, list| {
        let number = request.number("page").unwrap_or(1);
        let start = (number - 1) * SIZE;
        let links = list.next(start).map(|_| {
            let [next, last] = [number + 1, list.pages()].map(|to| address(request, format!("page={to}")));
            format!("Link: <{next}>; rel=\"next\", <{last}>; rel=\"last\"\r\n")
        });
        let headers = format!("x-ratelimit-limit: 60\r\nx-ratelimit-remaining: 59\r\n{}", links.unwrap_or_default());
        json_with(
            200,
            &headers,
            json!({ "total_count": list.0, "incomplete_results": false, "items": list.rows(start) }),
        )
    });
}

#[test]
fn shopify() {
    check(records("orders"), json!({}), |request, list| {
        let start = request.number("page_info").unwrap_or(0);
        let link =
            list.next(start).map(|next| format!("Link: </list?fields=id,name&page_info={next}>; rel=\"next\"\r\n"));
        json_with(200, &link.unwrap_or_default(), json!({ "orders": list.rows(start) }))
    });
}

#[test]
fn stripe() {
    check(records("data"), cursor("starting_after"), |request, list| {
        let start = request.number("starting_after").unwrap_or(0);
        let has_more = list.next(start).is_some();
        json_reply(json!({ "object": "list", "url": "/list", "has_more": has_more, "data": list.rows(start) }))
    });
}

#[test]
fn slack() {
    check(records("members"), cursor("cursor"), |request, list| {
        let start = start_of(request.query("cursor"));
        let metadata = json!({ "next_cursor": list.token(start).unwrap_or_default() });
        json_reply(json!({ "ok": true, "members": list.rows(start), "cache_ts": 1, "response_metadata": metadata }))
    });
}

#[test]
fn hubspot() {
    check(records("results"), json!({}), |request, list| {
        let start = request.number("after").unwrap_or(0);
        let next =
            |to: usize| json!({ "next": { "after": to.to_string(), "link": address(request, format!("after={to}")) } });
        without_nulls(json!({ "results": list.rows(start), "paging": list.next(start).map(next) }))
    });
    check(posting(json!({ "limit": SIZE }), "results"), cursor("after"), |request, list| {
        let start = request.json()["after"].as_str().map_or(0, |after| after.parse().unwrap());
        let paging = list.next(start).map(|to| json!({ "next": { "after": to.to_string() } }));
        without_nulls(json!({ "total": list.0, "results": list.rows(start), "paging": paging }))
    });
}

#[test]
fn salesforce() {
    check(records("records"), json!({}), |request, list| {
        let start = request.line.split_once('-').map_or(0, |(_, start)| start.parse().unwrap());
        let next = list.next(start).map(|to| format!("/query/01g-{to}"));
        without_nulls(
            json!({ "totalSize": list.0, "done": next.is_none(), "nextRecordsUrl": next, "records": list.rows(start) }),
        )
    });
}

#[test]
fn jira() {
    check(records("issues"), json!({ "offset_parameter": "startAt" }), |request, list| {
        let start = request.number("startAt").unwrap_or(0);
        json_reply(json!({ "startAt": start, "maxResults": SIZE, "total": list.0, "issues": list.rows(start) }))
    });
    check(records("issues"), cursor("nextPageToken"), |request, list| {
        let start = start_of(request.query("nextPageToken"));
        let next = list.token(start);
        without_nulls(json!({ "issues": list.rows(start), "isLast": next.is_none(), "nextPageToken": next }))
    });
}

#[test]
fn odata() {
    check(records("value"), json!({}), |request, list| {
        let start = request.number("$skiptoken").unwrap_or(0);
        let next = list.next(start).map(|to| address(request, format!("$skiptoken={to}")));
        let delta = next.is_none().then(|| address(request, "$deltatoken=1".into()));
        without_nulls(json!({ "@odata.nextLink": next, "@odata.deltaLink": delta, "value": list.rows(start) }))
    });
    check(records("d.results"), json!({}), |request, list| {
        let start = request.number("$skiptoken").unwrap_or(0);
        let next = list.next(start).map(|to| address(request, format!("$skiptoken={to}")));
        json_reply(json!({ "d": { "__count": list.0.to_string(), "results": list.rows(start), "__next": next } }))
    });
}

#[test]
fn graphql_connection() {
    let settings = posting(json!({ "query": "…", "variables": {} }), "data.shop.orders.edges.node");
    check(settings, cursor("variables.after"), |request, list| {
        let start = start_of(request.json()["variables"]["after"].as_str());
        let edges = Value::from_iter(list.rows(start).iter().map(|row| json!({ "node": row })));
        let info = json!({ "hasNextPage": list.next(start).is_some(), "endCursor": token(start + SIZE) });
        json_reply(json!({ "data": { "shop": { "orders": { "edges": edges, "pageInfo": info } } } }))
    });
}

#[test]
fn graphql_with_a_variable_of_another_name() {
    let body = json!({ "query": "query($from: String) { orders(after: $from) { … } }" });
    check(posting(body, "data.orders.nodes"), cursor("variables.from"), |request, list| {
        let start = start_of(request.json()["variables"]["from"].as_str());
        let info = json!({ "hasNextPage": list.next(start).is_some(), "endCursor": token(start + SIZE) });
        json_reply(json!({ "data": { "orders": { "nodes": list.rows(start), "pageInfo": info } } }))
    });
}

#[test]
fn json_api() {
    check(records("data"), json!({}), |request, list| {
        let start = request.number("page[offset]").unwrap_or(0);
        let next = list.next(start).map(|to| address(request, format!("page[offset]={to}")));
        let links = json!({ "self": "/list", "next": next, "last": "/list?page[offset]=6" });
        json_reply(
            json!({ "links": links, "data": list.rows(start), "included": [{ "id": 9 }], "meta": { "count": list.0 } }),
        )
    });
}

#[test]
fn hydra() {
    check(records("{hydra:member}"), json!({}), |request, list| {
        let number = request.number("page").unwrap_or(1);
        let start = (number - 1) * SIZE;
        let view =
            json!({ "@id": "/list", "hydra:next": list.next(start).map(|_| format!("/list?page={}", number + 1)) });
        json_reply(
            json!({ "@id": "/list", "hydra:member": list.rows(start), "hydra:totalItems": list.0, "hydra:view": view }),
        )
    });
}

#[test]
fn wordpress() {
    check(json!({}), json!({ "page_parameter": "page" }), |request, list| {
        let number = request.number("page").unwrap_or(1);
        if number == 0 || number > list.pages() && list.0 > 0 {
            return json_with(400, "", json!({ "code": "rest_post_invalid_page_number" }));
        }
        let headers = format!("X-WP-Total: {}\r\nX-WP-TotalPages: {}\r\n", list.0, list.pages());
        json_with(200, &headers, json!(list.rows((number - 1) * SIZE)))
    });
}

#[test]
fn solr() {
    check(records("response.docs"), json!({ "offset_parameter": "start" }), |request, list| {
        let start = request.number("start").unwrap_or(0);
        let response = json!({ "numFound": list.0, "start": start, "docs": list.rows(start) });
        json_reply(json!({ "responseHeader": { "status": 0, "params": { "q": "*" } }, "response": response }))
    });
}

/// Its replies show no sign of more, so the setting has to be given.
#[test]
fn socrata() {
    check(json!({ "offset_parameter": "$offset" }), json!({}), |request, list| {
        json_reply(json!(list.rows(request.number("$offset").unwrap())))
    });
    check(json!({ "offset_parameter": "$offset" }), json!({}), |request, list| {
        let lines = list.ids(request.number("$offset").unwrap()).map(|id| format!("\"{id}\",\"a\nb\"\n"));
        reply(200, "Content-Type: text/csv\r\n", &format!("\"id\",\"note\"\n{}", String::from_iter(lines)))
    });
}

#[test]
fn atom_and_numbered_xml() {
    fn feed(list: List, start: usize, head: String) -> String {
        let entries = String::from_iter(list.ids(start).map(|id| format!("<entry><id>{id}</id></entry>")));
        let feed = format!("<feed xmlns='http://www.w3.org/2005/Atom'>{head}{entries}</feed>");
        reply(200, "Content-Type: application/atom+xml\r\n", &feed)
    }
    check(records("feed.entry"), json!({}), |request, list| {
        let start = request.number("s").unwrap_or(0);
        let next = list.next(start).map(|to| format!("<link rel='next' href='?s={to}'/>")).unwrap_or_default();
        feed(list, start, format!("<id>urn:mill</id><title>Mill</title>{next}<link rel='self' href='/list'/>"))
    });
    check(records("feed.entry"), json!({ "page_parameter": "page" }), |request, list| {
        let start = request.number("page").unwrap_or(1).saturating_sub(1) * SIZE;
        feed(list, start, format!("<totalPages>{}</totalPages>", list.pages()))
    });
}
