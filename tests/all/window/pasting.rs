//! Tables that are pasted from the clipboard, and held in the flow.

use egui::{Event, Key, Modifiers};
use serde_json::json;

use super::driver::Window;
use super::opening::rows;
use crate::project::{FLOW, Project, sink};

fn paste<'a>(window: &'a mut Window, text: &str) -> &'a mut Window {
    window.event(Event::Paste(text.into()))
}

#[test]
fn what_other_programs_copy_becomes_a_source() {
    let cases = [
        ("name\tnote\r\nAda\ta, b, c\r\nBo\t\"two\nlines\"\r\n", "name,note\nAda,\"a, b, c\"\nBo,\"two\nlines\"\n"),
        ("Town \tPeople\nOslo \t709000\nHull \t267000", "Town,People\nOslo ,709000\nHull ,267000\n"),
        ("id,code\n1,007\n2,{$x}\n", "id,code\n1,007\n2,{$x}\n"),
        (
            "NAME    READY   AGE\nweb-1   yes     12\nweb-2   no      7\ndb      yes     30\n",
            "NAME,READY,AGE\nweb-1,yes,12\nweb-2,no,7\ndb,yes,30\n",
        ),
        (
            "| name  | qty |\n|:------|----:|\n| Ann   |   3 |\n| a\\|\"b\" |  12 |\n",
            "name,qty\nAnn,3\n\"a|\"\"b\"\"\",12\n",
        ),
        (
            " id | name  | x\n----+-------+---\n  1 | Ann   |\n    | Bo, b | y\n(2 rows)\n",
            "id,name,x\n1,Ann,\n,\"Bo, b\",y\n",
        ),
        ("+----+-----+\n| id | a   |\n+----+-----+\n|  1 | oak |\n|  2 | -   |\n+----+-----+\n", "id,a\n1,oak\n2,-\n"),
        ("city\nOslo\nHull\n", "city\nOslo\nHull\n"),
        (r#"[{"id": 1, "nodes": 2}, {"id": 2}]"#, "id,nodes\n1,2\n2,\n"),
        (r#"{"id": 1}"#, "id\n1\n"),
    ];
    let project = Project::new();
    let mut window = Window::open(&project, None);
    for (text, expected) in cases {
        paste(&mut window, text);
        assert_eq!(rows(&project, &window, "pasted"), expected);
        assert!(window.press(Modifiers::COMMAND, Key::Z).flow().nodes.is_empty());
    }
    paste(&mut window, "just some words, and no more").sees("holds no nodes and no table");
    paste(&mut window, &"1234,5678\n".repeat(25_001)).sees("a flow holds at most 250.0 kB");
    assert!(window.flow().nodes.is_empty());
}

#[test]
fn a_pasted_table_is_edited_restored_after_a_crash_saved_and_moved() {
    let project = Project::new();
    let mut window = Window::open(&project, None);
    paste(&mut window, "code\trate\nEUR\t1\n").sees("1 row").lacks("File or address");
    window
        .click("Pasted text field")
        .press(Modifiers::NONE, Key::ArrowDown)
        .press(Modifiers::NONE, Key::ArrowDown)
        .type_text("NOK");
    window.press(Modifiers::NONE, Key::Tab).type_text("11").sees("2 rows").click("Add Sink");
    let flow = window.flow();
    drop(window);

    let mut window = Window::open(&project, None);
    assert_eq!(window.click("Restore").flow(), flow);
    window.press(Modifiers::COMMAND, Key::S).click("Save");
    let elsewhere = Project::new();
    elsewhere.write(FLOW, project.read("pasted.flow.json")).run().ok();
    assert_eq!(elsewhere.read("out/result.csv"), "code,rate\nEUR,1\nNOK,11\n");
    Window::open(&elsewhere, Some(FLOW)).sees("2 rows").sees("NOK");
    for target in ["adf", "spark"] {
        elsewhere.call(&["export", FLOW, "--to", target]).fails(1, "Save the text as a file");
    }
    let both = json!({ "kind": "source", "path": "a.csv", "content": "k\n1\n" });
    elsewhere.flow(&[both, sink("out.csv")]).run().fails(1, "a file or pasted text, and this has both");
}
