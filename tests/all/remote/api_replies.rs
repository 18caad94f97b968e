//! Single replies with the status of a success: which are whole, which are one page of many, and which are errors.

use serde_json::json;

use super::api::{fails, reading, rows};
use super::run;
use super::servers::{Api, reply};
use crate::project::Project;

/// Each case is a line: `records` or `-`, a header if there is one, and the body, in which `ROWS` stands for two rows.
/// `says` is in the message of a run that must fail.
#[track_caller]
fn check(cases: &str, says: Option<&str>) {
    let mut wrong = Vec::new();
    for case in cases.trim().lines().map(str::trim) {
        let (records, rest) = case.split_once(' ').unwrap();
        let (header, body) =
            rest.split_once(" | ").map_or((String::new(), rest), |(header, body)| (format!("{header}\r\n"), body));
        let body = body.replace("ROWS", r#"[{"id": 1}, {"id": 2}]"#).replace("\\n", "\n");
        let api = Api::start(move |_, _| reply(200, &header, &body));
        let settings = if records == "-" { json!({}) } else { json!({ "records": records }) };
        let project = Project::new();
        let [source, _] = reading(&api, "/a", settings);
        let result = run(&project, &[source, crate::project::sink("out.jsonl")]);
        let written = std::fs::read_to_string(project.path("out.jsonl")).ok();
        let is_right = match says {
            Some(says) => result.status == Some(1) && result.messages.contains(says) && written.is_none(),
            None => result.status == Some(0) && written.is_some_and(|rows| !rows.is_empty()),
        };
        // Only a reply that is one page of many leads to further requests.
        let is_asked_again = api.lines().len() != 1 && !result.messages.contains("only one page");
        if !is_right || is_asked_again {
            wrong.push(format!("{case}\n{}", result.messages));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_whole_list_is_not_refused() {
    let cases = r#"
        data {"data": ROWS, "total": 2, "page": 1, "pages": 1, "per_page": 2}
        data {"data": ROWS, "count": 2, "next": null, "previous": null}
        data {"data": ROWS, "has_more": false, "next_cursor": "x"}
        data {"data": ROWS, "limit": 100, "offset": 0}
        data {"data": ROWS, "meta": {"total": 2, "cursor": "x"}}
        data {"data": ROWS, "links": {"self": "/a", "next": ""}}
        data {"data": ROWS, "nextPage": 0, "isLast": true}
        data {"data": ROWS, "next_update": "2024-03-01", "nextSyncToken": "x", "offset": "+02:00"}
        data {"data": ROWS, "next_season_url": "/b", "nextId": 3}
        data {"data": ROWS, "total": 59.9}
        data {"data": ROWS, "total_price": 250, "summary": {"total": 250}, "facets": {"count": 9}}
        data {"data": ROWS, "error": null, "errors": [], "success": true, "status": "ok", "message": "No errors"}
        data {"data": ROWS, "error": false, "code": 0, "errcode": 0, "errmsg": "ok", "warnings": ["deprecated"]}
        data {"data": ROWS, "error": {"code": 0, "message": "fine"}}
        items {"id": 7, "total": 250, "items": ROWS}
        items {"currency": "EUR", "total": 250, "items": ROWS}
        steps {"id": 7, "status": "failed", "error": "disk full", "steps": ROWS}
        steps {"job_id": "j7", "status": "failed", "steps": ROWS}
        items {"total": 250, "items": [{"price": 100, "qty": 2}, {"price": 50, "qty": 1}]}
        lines {"number": "A-1", "total": 250, "lines": ROWS}
        options {"question": "Tea?", "total": 30, "options": [{"votes": 10}, {"votes": 20}]}
        errors {"errors": ROWS}
        - X-Total-Count: 2 | ROWS
        - X-RateLimit-Limit: 60 | ROWS
        - Content-Range: 0-1/2 | ROWS
        - Link: </b>; rel="prev" | ROWS
        - {"result": {"a": {"n": 1}, "b": {"n": 2}}, "count": 2}
        - [{"id": 1, "next": "/b", "total": 250, "has_more": true, "error": "timeout", "status": "failed"}]
        - [{"time": "10:00", "message": "error in line 3"}]
        - Content-Type: text/csv | id,error\n1,timeout\n
    "#;
    check(cases, None);
}

#[test]
fn a_lone_record_is_not_refused() {
    let cases = r#"
        - {"title": "Dune", "pages": 412, "total": 9}
        - {"id": 7, "total": 250, "items": ROWS}
        - {"id": 7, "title": "Part one", "next": "/posts/8", "tags": ["a"]}
        - {"id": 7, "status": "failed", "error": "disk full"}
        - {"job": "nightly", "status": "failed", "seconds": 3}
        - {"name": "ada", "count": 9000, "countries": ROWS}
        - {"value": 2.5, "error": 0.1}
        - {"checked": 90, "errors": 3}
        - {"message": "Hello", "status": "success"}
        - {"base": "EUR", "rates": {"USD": 1.1}}
        - {"data": {"id": 7, "pages": 412}}
        data {"data": {"title": "Dune", "total": 250}}
        - <book><title>Dune</title><pages>412</pages></book>
    "#;
    check(cases, None);
}

#[test]
fn any_sign_of_more_stops_the_run_and_offers_one_page() {
    let cases = r#"
        data {"data": ROWS, "total": 250}
        data {"data": ROWS, "total": "250"}
        data {"data": ROWS, "count": 250}
        data {"data": ROWS, "page": 1, "pages": 9}
        data {"data": ROWS, "isLast": false}
        data {"data": ROWS, "last": false}
        data {"data": ROWS, "more": true}
        data {"data": ROWS, "last_page": false}
        data {"data": ROWS, "nhits": 250}
        data {"data": [{"amount": 100}, {"amount": 150}], "total": 250}
        items {"items": [{"amount": 100}, {"amount": 150}], "total": 250, "page": 1}
        items {"items": [{"amount": 100}, {"amount": 100}], "total": 250}
        - {"kind": "Listing", "data": {"after": "t3_x", "dist": 2, "modhash": "", "children": ROWS, "before": null}}
        data {"data": ROWS, "truncated": true}
        data {"data": ROWS, "continuationToken": "x"}
        data {"data": ROWS, "after": "x"}
        data {"data": ROWS, "cursor": "x"}
        data {"data": ROWS, "offset": 2}
        data {"data": ROWS, "next": 2}
        data {"data": ROWS, "next_page": 2}
        data {"data": ROWS, "next_offset": 2}
        data {"data": ROWS, "next_max_id": 2}
        data {"data": ROWS, "page_size": 2}
        data {"data": ROWS, "remaining": 4}
        data {"data": ROWS, "stats": {"has_next": true}}
        data {"data": ROWS, "summary": {"total": 250, "returned": 2}}
        data {"data": ROWS, "meta": {"pagination": {"current_page": 1, "total_pages": 9}}}
        data {"data": ROWS, "meta": {"current_page": 1, "last_page": 9}}
        data {"data": ROWS, "pagination": {"more_items_in_collection": true, "next_start": 2}}
        data {"data": ROWS, "recordsTotal": 250, "recordsFiltered": 250}
        users {"users": ROWS, "total_users": 250}
        users {"id": "request-1", "users": ROWS, "page": 1, "total": 250}
        Items {"Items": ROWS, "Count": 2, "LastEvaluatedKey": {"id": {"N": "2"}}}
        items {"kind": "PodList", "metadata": {"continue": "x"}, "items": ROWS}
        data.children {"kind": "Listing", "data": {"after": "t3_x", "dist": 2, "children": ROWS}}
        query.pages {"continue": {"apcontinue": "B", "continue": "-||"}, "query": {"pages": ROWS}}
        hits.hits {"hits": {"total": {"value": 10000, "relation": "gte"}, "hits": ROWS}}
        comments {"id": 7, "next": "/posts/8", "comments": ROWS}
        R.Contents <R><Name>b</Name><IsTruncated>true</IsTruncated><Contents><Key>a</Key></Contents></R>
        - {"data": ROWS, "total": 250}
        - {"users": ROWS, "nextPageToken": "x"}
        - [{"page": 1, "pages": 9}, ROWS]
        - X-Total-Count: 250 | ROWS
        - X-Next-Page: 2 | ROWS
        - X-Pagination-Page-Count: 9 | ROWS
        - X-Has-More: true | ROWS
        - Content-Range: items 0-1/250 | ROWS
        - Sforce-Locator: MTAw | id,name\n1,a\n
        - X-Total-Count: 250 | id,name\n1,a\n2,b\n
    "#;
    check(cases, Some(r#"set "paging": "none""#));
}

#[test]
fn a_reply_without_its_list_is_empty_only_if_it_looks_so() {
    let cases = r#"
        data {"status": "pending"}
        data {"code": 50001}
        data {"fehler": "kaputt"}
        data {"items": [1, 2], "has_more": false}
        data null
    "#;
    check(cases, Some(r#"set "allow_empty": true"#));
}

#[test]
fn an_admitted_loss_stops_the_run() {
    let cases = r#"
        data {"data": ROWS, "errors": [{"message": "No access to one field"}]}
        items {"total_count": 2, "incomplete_results": true, "items": ROWS}
        hits.hits {"timed_out": true, "hits": {"hits": ROWS}}
        hits.hits {"_shards": {"total": 5, "successful": 4, "failed": 1}, "hits": {"hits": ROWS}}
        data {"data": [{"id": 1, "lines": {"data": ROWS, "has_more": true}}], "has_more": false}
        - {"id": 1, "result": null, "error": {"code": -32601, "message": "No such method"}}
        instances {"instances": ROWS, "unreachable": ["us-east1"]}
        - {"data": {"a": {"nodes": ROWS}, "b": {"nodes": [{"id": 3}], "pageInfo": {"hasNextPage": true}}}}
        - {"Response": "False", "Error": "No such film"}
    "#;
    check(cases, Some(r#"set "allow_partial": true"#));
}

#[test]
fn a_record_that_looks_like_an_error_is_read_only_by_a_setting() {
    let cases = r#"
        - {"status": "failed"}
        checks {"ok": false, "checks": ROWS}
    "#;
    check(cases, Some(r#"set "errors_as_data": true"#));
    let settings = json!({ "errors_as_data": true });
    let answering = |status| Api::start(move |_, _| reply(status, "", r#"{"status": "failed", "error": "full"}"#));
    assert_eq!(rows(&answering(200), "/a", settings.clone()), "status,error\nfailed,full\n");
    fails(&answering(403), settings, "403");
}

#[test]
fn an_error_is_never_data() {
    let cases = r#"
        - {"ok": false, "error": "invalid_auth"}
        - {"ok": false, "needed": "channels:read"}
        - {"data": null, "errors": [{"message": "No such field"}]}
        - {"error": {"code": 498, "message": "Token", "details": []}}
        - {"error": {"code": "E1", "message": "No", "details": [{"field": "a"}]}}
        - {"data": {"orders": null}, "errors": [{"message": "No access"}]}
        - {"success": false, "message": "No"}
        - {"status": "error", "message": "No", "data": []}
        - {"status": "REQUEST_DENIED", "error_message": "No key", "results": []}
        - {"status": "0", "message": "NOTOK", "result": "No key"}
        - {"result": "error", "error-type": "unknown-code"}
        - {"stat": "fail", "code": 100, "message": "No key"}
        - {"code": 401, "msg": "No key"}
        - {"errcode": 40013, "errmsg": "No key"}
        - {"errorMessages": ["No such project"], "errors": {}}
        - {"message": "Something went wrong"}
        - {"detail": "Authentication credentials were not provided."}
        - {"name": "ValidationError", "message": "No"}
        - {"$id": "1", "message": "No", "typeKey": "ProjectException", "errorCode": 0, "eventId": 3000}
        - {"type": "error", "status": 404, "code": "not_found", "request_id": "a"}
        - {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "No such method"}}
        - {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
        - {"schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"], "detail": "No", "status": "400"}
        - {"response": {"status": "error", "message": "No"}}
        - [{"message": "No session", "errorCode": "INVALID_SESSION_ID"}]
        - [{"message": [{"id": "120", "key": "Invalid value"}]}]
        - Content-Type: application/problem+json | {"title": "No credit", "balance": 30}
        - <Error><Code>NoSuchKey</Code><Key>a</Key></Error>
        - <response><error code="3">No key</error></response>
        - <s:Envelope xmlns:s="urn:s"><s:Body><s:Fault><faultstring>No</faultstring></s:Fault></s:Body></s:Envelope>
        - Content-Type: text/plain | Error: the key is not valid
        - Content-Type: text/csv | {"error": "No key"}
        - Content-Type: application/json | "Invalid key"
        data {"data": [], "message": "Quota exceeded"}
        data {"data": [], "error": "No key"}
        data {"data": {"error": "No key"}}
        data {"success": false, "data": ROWS}
        r.o <r><error>No key</error></r>
    "#;
    check(cases, Some("the reply is a failure"));
}
