//! What SQLite's own SQL makes of the values that Flowmill writes, and what a killed run leaves.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{run, run_with, with};
use crate::project::{CommandResult, FLOW, Project, sink, source};

fn table(step: fn(&str) -> Value, settings: Value) -> Value {
    with(with(step("d.db"), json!({ "table": "t" })), settings)
}

fn write(project: &Project, rows: &str, settings: Value) -> CommandResult {
    run(project.write("in.csv", rows), &[source("in.csv"), table(sink, settings)])
}

#[track_caller]
fn read(project: &Project) -> String {
    run(project, &[table(source, json!({})), sink("out.csv")]).ok();
    project.read("out.csv")
}

fn open(project: &Project) -> rusqlite::Connection {
    rusqlite::Connection::open(project.path("d.db")).unwrap()
}

#[track_caller]
fn ids(project: &Project, rest: &str) -> Vec<i64> {
    let database = open(project);
    let mut statement = database.prepare(&format!("select id from t {rest}")).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// The rows whose time compares so with a parameter.
#[track_caller]
fn ids_at(project: &Project, operator: &str) -> String {
    let query = with(source("d.db"), json!({ "query": format!("select id from t where at {operator} {{$at}}") }));
    let parameters = json!({ "at": { "type": "timestamp", "default": "2024-03-01T10:00:00Z" } });
    run_with(project, &[query, sink("out.csv")], parameters, &[]).ok();
    project.read("out.csv")
}

#[test]
fn prices_compare_as_numbers_and_read_back_as_they_were() {
    let rows = "id,price\n1,9.50\n2,100.00\n3,-20.25\n4,19.99\n5,9007199254740993.00\n6,\n";
    for settings in [json!({}), json!({ "mode": "upsert", "keys": ["id"] })] {
        let project = Project::new();
        write(&project, rows, settings).ok();
        assert_eq!(ids(&project, "order by price"), [6, 3, 1, 4, 2, 5]);
        assert_eq!(ids(&project, "where price > 50"), [2, 5]);
        assert_eq!(ids(&project, "where price in (19.99, '9.50')"), [1, 4]);
        assert_eq!(read(&project), rows);
        write(&project, "id,price\n7,912345678901234.57\n", json!({ "mode": "append" }))
            .fails(1, "which would change \"912345678901234.57\"");
    }
}

#[test]
fn a_decimal_with_too_many_digits_is_kept_as_text_only_where_it_still_sorts_rightly() {
    let project = Project::new();
    let rows = "id,price\n1,12345678901234567890.12\n2,9.50\n3,100.00\n";
    write(&project, rows, json!({})).ok();
    assert_eq!(ids(&project, "where price > 50 order by price"), [3, 1]);
    assert_eq!(read(&project), rows);
    for misordered in ["-12345678901234567890.12", "0.12345678901234567891", "912345678901234.57"] {
        write(&project, &format!("id,price\n4,{misordered}\n5,1.50\n"), json!({ "mode": "append" }))
            .fails(1, "more digits than a number in SQLite");
    }
    assert_eq!(read(&project), rows);
}

#[test]
fn long_decimals_compare_as_numbers_and_read_back_with_every_digit() {
    let quotients = "id,v\n1,14285.71428571428571428571\n2,-0.33333333333333333333\n3,9.50000000000000000000\n4,\n5,0.66666666666666666667\n";
    let wide = "id,v\n1,12345678901234567890123456789012345678\n2,-12345678901234567890123456789012345678\n3,9345678901234567890\n4,\n5,5\n";
    let close = "id,v\n1,100000000000000007.5\n2,-99999999999999999.9\n3,100000000000000003.0\n4,\n5,0.5\n";
    for (rows, ty) in [(quotients, "decimal(38,20)"), (wide, "decimal(38,0)"), (close, "decimal(20,1)")] {
        let project = Project::new();
        project.write("in.csv", rows);
        for mode in [json!({}), json!({ "mode": "replace" }), json!({ "mode": "upsert", "keys": ["id"] })] {
            let typed = with(source("in.csv"), json!({ "schema": ["id as long", format!("v as {ty}")] }));
            let messages = run(&project, &[typed, table(sink, mode)]).ok().messages;
            assert!(messages.contains("with the last digits of v only in flowmill_digits"), "{messages}");
            assert_eq!(ids(&project, "order by v"), [4, 2, 5, 3, 1]);
            assert_eq!(ids(&project, "where v between 0 and 9"), [5]);
            assert_eq!(read(&project), rows);
        }
    }
}

#[test]
fn long_decimals_keep_their_digits_through_appends_and_new_names() {
    let project = Project::new();
    let third = "0.33333333333333333333";
    let append = json!({ "mode": "append" });
    write(&project, &format!("id,a,b\n1,{third},0.33333333333333333334\n"), json!({})).ok();
    write(&project, &format!("id,a,b\n2,{third},1.00000000000000000001\n"), append.clone()).ok();
    for close in ["a\n3,0.3333333333333333", "a\n3,0.33333333333333333334", "b\n3,1"] {
        write(&project, &format!("id,{close}\n"), append.clone()).fails(1, "would treat them as equal");
    }
    assert_eq!(ids(&project, "where (select round(sum(a), 6) from t) = 0.666667"), [1, 2]);
    open(&project).execute_batch("alter table t rename to u; create view t as select a, b as c from u").unwrap();
    assert_eq!(read(&project), format!("a,c\n{third},0.33333333333333333334\n{third},1.00000000000000000001\n"));
    open(&project).execute_batch("drop view t; alter table u rename to t").unwrap();
    write(&project, "id,a\n3,0.3333333333333333\n", json!({ "mode": "replace" })).ok();
    assert_eq!(read(&project), "id,a,b\n3,0.33333333333333330000,\n");
}

#[test]
fn replace_turns_a_column_of_decimal_text_into_numbers_and_keeps_the_table() {
    let project = Project::new();
    let earlier = r#"create table t (id, net_price DECIMAL_TEXT(9,2), price DECIMAL_TEXT(9,2)); create unique index once on t (price);
        insert into t values (1, null, '9.50')"#;
    open(&project).execute_batch(earlier).unwrap();
    write(&project, "id,price\n2,1.50\n3,1.50\n", json!({ "mode": "replace" })).fails(1, "UNIQUE");
    assert_eq!(ids(&project, "where price = '9.50' and typeof(price) = 'text'"), [1]);
    let rows = "id,price\n2,100.10\n3,9.10\n";
    write(&project, rows, json!({ "mode": "replace" })).ok();
    assert_eq!(ids(&project, "order by price"), [3, 2]);
    assert_eq!(ids(&project, "where price > 50 and 'ok' in (select * from pragma_integrity_check)"), [2]);
    assert_eq!(read(&project), "id,net_price,price\n2,,100.10\n3,,9.10\n");
    let types = "select group_concat(type, ' ') from pragma_table_info('t') where name <> 'id'";
    let types: String = open(&project).query_row(types, [], |row| row.get(0)).unwrap();
    assert_eq!(types, "DECIMAL_TEXT(9,2) DECIMAL(9,2)");
    let released = r#"drop table t; CREATE TABLE "t" ("price" DECIMAL_TEXT(9,2), "id" INTEGER)"#;
    open(&project).execute_batch(released).unwrap();
    write(&project, rows, json!({ "mode": "replace" })).ok();
    assert_eq!(ids(&project, "order by price"), [3, 2]);
}

#[test]
fn a_key_matches_however_it_is_spelled() {
    let project = Project::new();
    let earlier = "create table t (id, price DECIMAL_TEXT(9,2), at TIMESTAMP); \
        insert into t values (1, '9.50', '2024-03-01T10:00:00.500Z'), (2, '10.00', '2024-03-01T13:00:00+02:00')";
    open(&project).execute_batch(earlier).unwrap();
    let upsert = |rows: &str, key: &str| write(&project, rows, json!({ "mode": "upsert", "keys": [key] })).ok();
    upsert("id,price\n3,9.5\n", "price");
    upsert("id,price\n4,10\n5,100\n", "price");
    assert_eq!(ids(&project, ""), [3, 4, 5]);
    upsert("id,at\n6,2024-03-01T10:00:00.5Z\n7,2024-03-01 11:00\n", "at");
    assert_eq!(ids(&project, ""), [6, 7, 5]);
}

#[test]
fn text_for_a_column_of_timestamps_is_spelled_like_the_others() {
    let project = Project::new();
    write(&project, "id,at\n1,2024-03-01T10:00:00Z\n", json!({})).ok();
    let rows = "id,at\n2,2024-03-01T11:00:00+02:00\n3,2024-03-01T09:30:00.5Z\n4,unknown\n";
    write(&project, rows, json!({ "mode": "append" })).ok();
    assert_eq!(ids(&project, "order by at"), [2, 3, 1, 4]);
    assert_eq!(ids(&project, "where at in (datetime('2024-03-01 09:00'), 'unknown')"), [2, 4]);
}

#[test]
fn timeout_ends_the_wait_for_a_lock_or_a_query() {
    let project = Project::new();
    write(&project, "id\n1\n", json!({})).ok();
    let endless = "with recursive c(n) as (select 1 union all select n + 1 from c) select count(*) from c";
    run(&project, &[with(source("d.db"), json!({ "query": endless, "timeout": 1 })), sink("out.csv")])
        .fails(1, "gave no row in 1 s");
    let reader = open(&project);
    reader.execute_batch("begin").unwrap();
    reader.query_row("select id from t", [], |_| Ok(())).unwrap();
    let other = with(sink("other.db"), json!({ "table": "t" }));
    let locked = table(sink, json!({ "mode": "append", "timeout": 1, "inputs": ["source"] }));
    run(&project, &[source("in.csv"), other, locked]).fails(1, "raise `timeout`");
    assert!(!project.path("other.db").exists());
}

#[test]
fn timestamps_compare_with_those_of_datetime_and_read_back_as_they_were() {
    let project = Project::new();
    let rows = "id,at\n1,2024-03-01T10:00:00.500001Z\n2,2024-03-01T10:00:00.500Z\n3,2024-03-01T10:00:00Z\n4,2024-03-01T09:00:00Z\n";
    write(&project, rows, json!({})).ok();
    assert_eq!(ids(&project, "order by at"), [4, 3, 2, 1]);
    assert_eq!(ids(&project, "where at > datetime('2024-03-01 09:30:00')"), [1, 2, 3]);
    assert_eq!(ids(&project, "where at = datetime('2024-03-01T10:00:00Z')"), [3]);
    assert_eq!(read(&project), rows);
    assert_eq!(ids_at(&project, ">"), "id\n1\n2\n");
}

#[test]
fn a_column_that_holds_text_keeps_its_spelling_so_that_keys_match() {
    let project = Project::new();
    let earlier = "create table t (at TIMESTAMP, price DECIMAL_TEXT(9,2), id); insert into t values ('2024-03-01T10:00:00Z', '9.50', 1)";
    open(&project).execute_batch(earlier).unwrap();
    write(&project, "at,price,id\n2024-03-01T10:00:00Z,9.50,2\n", json!({ "mode": "upsert", "keys": ["at", "price"] }))
        .ok();
    assert_eq!(ids(&project, ""), [2]);
    assert_eq!(ids_at(&project, "="), "id\n2\n");
}

#[test]
fn replace_stops_where_a_trigger_keeps_the_old_rows() {
    let project = Project::new();
    let keeping = "create table t (id); insert into t values (1); create trigger keep before delete on t begin select raise(ignore); end";
    open(&project).execute_batch(keeping).unwrap();
    write(&project, "id\n2\n", json!({ "mode": "replace" })).fails(1, "keeps rows from being deleted");
}

/// Kills a load once `is_under_way` says so.
fn kill_load(project: &Project, is_under_way: impl Fn() -> bool) {
    project.write("in.csv", format!("id,text\n{}", format!("2,{}\n", "x".repeat(100)).repeat(300_000)));
    project.flow(&[source("in.csv"), table(sink, json!({ "mode": "replace" }))]);
    let mut load = project.command(&["run", FLOW]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let start = Instant::now();
    while !is_under_way() {
        assert!(start.elapsed() < Duration::from_secs(120) && load.try_wait().unwrap().is_none(), "it never began");
        std::thread::sleep(Duration::from_millis(1));
    }
    load.kill().unwrap();
    load.wait().unwrap();
}

fn is_large(file: &std::path::Path) -> bool {
    file.metadata().is_ok_and(|facts| facts.len() > 1_000_000)
}

#[test]
fn a_killed_run_leaves_a_database_as_it_was() {
    let project = Project::new();
    write(&project, "id,text\n1,old\n", json!({})).ok();
    kill_load(&project, || is_large(&project.path("d.db")));
    assert!(project.path("d.db-journal").exists());
    assert_eq!(read(&project), "id,text\n1,old\n");
}

#[test]
fn a_killed_run_leaves_no_new_database() {
    let project = Project::new();
    kill_load(&project, || project.list("").iter().any(|name| is_large(&project.path(name).join("database"))));
    assert!(!project.list("").iter().any(|name| name.starts_with("d.db")));
    write(&project, "id\n1\n", json!({})).ok();
    assert_eq!(project.list(""), ["d.db", "in.csv", FLOW, "tmp"]);
}

#[test]
fn a_limit_ends_a_view_or_a_query_that_would_fail_later() {
    let project = Project::new();
    // The view never ends, and its fourth row overflows.
    let view = "create view t as with recursive n(id) as (select 1 union all select id + 1 from n) \
        select id, abs(iif(id < 4, -id, -9223372036854775807 - 1)) as v from n";
    open(&project).execute_batch(view).unwrap();
    for (settings, expected) in [
        (json!({ "table": "t" }), "id,v\n1,1\n2,2\n3,3\n"),
        (json!({ "query": "select v, v from t -- twice" }), "v,v_2\n1,1\n2,2\n3,3\n"),
        (json!({ "query": "select v from t limit 100;" }), "v\n1\n2\n3\n"),
    ] {
        let limited =
            |limit: u64| [with(with(source("d.db"), settings.clone()), json!({ "limit": limit })), sink("out.csv")];
        run(&project, &limited(3)).ok();
        assert_eq!(project.read("out.csv"), expected);
        run(&project, &limited(4)).fails(1, "integer overflow");
    }
}

#[test]
fn a_limit_keeps_the_declared_types_and_every_digit() {
    let project = Project::new();
    let rows = "id,v,at\n1,0.33333333333333333333,2024-03-01\n2,9.50000000000000000000,2024-03-02\n";
    write(&project, &format!("{rows}3,1.00000000000000000001,2024-03-03\n"), json!({})).ok();
    for settings in [json!({ "table": "t" }), json!({ "query": "select * from t order by id" })] {
        run(&project, &[with(with(source("d.db"), settings), json!({ "limit": 2 })), sink("out.csv")]).ok();
        assert_eq!(project.read("out.csv"), rows);
    }
}

#[test]
fn only_a_foreign_key_gets_the_hint_about_referring_rows() {
    let keeps_rows = "create trigger keep before delete on t begin select raise(abort, 'a foreign key, in words'); end";
    for (obstacle, has_hint) in [
        ("create table child (id references t); insert into child values (1)", true),
        ("create table child (id references t on delete restrict); insert into child values (1)", true),
        (keeps_rows, false),
    ] {
        let project = Project::new();
        let tables = format!("create table t (id integer primary key); insert into t values (1); {obstacle}");
        open(&project).execute_batch(&tables).unwrap();
        let result = write(&project, "id\n2\n", json!({ "mode": "replace" }));
        assert_eq!(result.messages.contains("Upsert the rows"), has_hint, "{}", result.messages);
        result.fails(1, "cannot write t");
    }
}

#[test]
fn rows_are_loaded_in_order_whether_or_not_they_fill_the_last_statement() {
    for count in [127, 128, 300] {
        let project = Project::new();
        let rows: String = (0..count).rev().map(|id| format!("{{\"id\":{id},\"name\":\"n{id}\"}}\n")).collect();
        project.write("in.jsonl", &rows).flow(&[source("in.jsonl"), table(sink, json!({}))]).run().ok();
        assert_eq!(ids(&project, "ORDER BY rowid"), (0..count).rev().collect::<Vec<_>>());
    }
}
