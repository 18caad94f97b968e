//! The designer without a pointer.

use egui::{Key, Modifiers};
use flowmill::flow::{Flow, Port};
use serde_json::json;

use super::driver::Window;
use crate::project::{FLOW, Project, sink, source};

impl Window {
    fn keys(&mut self, keys: &[Key]) -> &mut Self {
        for key in keys {
            self.press(Modifiers::NONE, *key);
        }
        self
    }

    fn add_by_key(&mut self, kind: &str) -> &mut Self {
        self.keys(&[Key::A]).type_text(kind).keys(&[Key::Enter])
    }

    /// Presses a key until the control of this name has the focus.
    #[track_caller]
    fn reach(&mut self, key: Key, name: &str) -> &mut Self {
        let mut passed = Vec::new();
        while self.focused().as_deref() != Some(name) {
            assert!(passed.len() < 20, "{name:?} is not among {passed:?}");
            passed.push(self.focused());
            self.keys(&[key]);
        }
        self
    }

    fn selected(&mut self) -> Vec<String> {
        Flow::from_text(&self.copy()).unwrap().nodes.into_iter().map(|node| node.name).collect()
    }
}

#[test]
fn a_flow_with_a_join_is_built_saved_and_run_by_keyboard() {
    let project = Project::new();
    project
        .write("sales.csv", "shop,amount,memo\n1,5,a\n2,70,b\n3,90,c\n")
        .write("shops.csv", "shop,city\n1,Oslo\n2,Kiel\n");
    let mut window = Window::open(&project, None);
    window
        .add_by_key("source")
        .type_text("shops.csv")
        .keys(&[Key::Enter, Key::F2])
        .type_text("shops")
        .keys(&[Key::Enter]);
    window.add_by_key("source").type_text("sales.csv").keys(&[Key::Escape]);
    window.add_by_key("filter").type_text("amount > 10").keys(&[Key::Escape]).sees("3 in, 2 out");

    // The column menu drops the third column.
    window.keys(&[Key::F6, Key::F6, Key::ArrowRight, Key::ArrowRight]).press(Modifiers::ALT, Key::ArrowDown);
    window.reach(Key::ArrowDown, "Drop this column").keys(&[Key::Enter]).lacks("Column memo");

    window.add_by_key("join").keys(&[Key::W]).type_text("shops").sees("As the right input of join").keys(&[Key::Enter]);
    window.keys(&[Key::Enter]).reach(Key::Tab, "shop == shop").keys(&[Key::Space, Key::Escape]);
    window
        .press(Modifiers::SHIFT, Key::F6)
        .press(Modifiers::COMMAND, Key::ArrowRight)
        .press(Modifiers::ALT, Key::ArrowDown);
    window
        .reach(Key::ArrowDown, "Change case")
        .keys(&[Key::Enter])
        .reach(Key::ArrowDown, "UPPER CASE")
        .keys(&[Key::Enter]);
    window.add_by_key("sink").press(Modifiers::COMMAND, Key::A).type_text("big.csv").keys(&[Key::Enter]);
    window.press(Modifiers::COMMAND, Key::S).press(Modifiers::COMMAND, Key::A).type_text("big").keys(&[Key::Enter]);
    window.press(Modifiers::COMMAND, Key::R).sees("1 row written").keys(&[Key::Escape]);
    assert_eq!(project.read("big.csv"), "shop,amount,shop_2,city\n2,70,2,KIEL\n");
    assert_eq!(Flow::load(&project.path("big.flow.json")).unwrap().nodes, window.flow().nodes);
}

#[test]
fn arrows_follow_wires_and_f6_goes_round_the_panes() {
    let project = Project::new();
    let union = json!({ "kind": "union", "inputs": ["source", "source"] });
    project.write("in.csv", "id,name\n1,Ada\n2,Grace\n").flow(&[source("in.csv"), sink("out.csv"), union]);
    let mut window = Window::open(&project, Some(FLOW));
    for (key, node) in
        [(Key::ArrowRight, "sink"), (Key::ArrowDown, "union"), (Key::ArrowDown, "union"), (Key::ArrowLeft, "source")]
    {
        assert_eq!(window.keys(&[key]).selected(), [node]);
    }
    assert_eq!(window.keys(&[Key::F6]).focused().unwrap(), "File or address");
    assert_eq!(window.keys(&[Key::F6, Key::ArrowDown, Key::ArrowRight]).copy(), "Grace");
    assert_eq!(window.keys(&[Key::F6]).selected(), ["source"]);
    assert_eq!(window.press(Modifiers::SHIFT, Key::F6).copy(), "Grace");
    assert_eq!(window.keys(&[Key::Escape, Key::ArrowRight]).selected(), ["sink"]);

    // A list is opened, chosen from and left by keys, and Delete on it leaves the node alone.
    window.keys(&[Key::Enter]).reach(Key::Tab, "Format").keys(&[Key::Space]).reach(Key::ArrowDown, "JSON");
    assert_eq!(window.keys(&[Key::Enter]).lacks("Delimited text").focused().unwrap(), "Format");
    assert_eq!(window.keys(&[Key::Delete]).flow().node("sink").unwrap().settings["format"], "json");

    window.keys(&[Key::Escape, Key::ArrowDown, Key::W]).lacks("union, As").keys(&[Key::Enter]).sees("6 out");
    assert_eq!(window.flow().node("union").unwrap().inputs, [(); 3].map(|()| Port::main("source")));
    window.press(Modifiers::COMMAND, Key::Slash).sees("Wire an input").sees("F6").sees("Back to the canvas");
}
