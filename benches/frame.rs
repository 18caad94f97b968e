//! The processor time of one frame with 200 nodes in view, while the canvas is panned.

use std::time::{Duration, Instant};

use flowmill::app::{App, Setup};
use flowmill::engine::{Engine, Options};
use serde_json::json;

const NODES: usize = 200;
const FRAMES: usize = 300;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/flows/donuts/donuts.json");
    let node = |number: usize| match number % 10 {
        0 => json!({ "name": format!("n{number}"), "kind": "source", "path": data }),
        _ => {
            json!({ "name": format!("n{number}"), "kind": "derive", "inputs": [format!("n{}", number - 1)], "columns": ["ppu = ppu + 1"] })
        }
    };
    let file = folder.path().join("large.flow.json");
    std::fs::write(&file, json!({ "version": 1, "nodes": (0..NODES).map(node).collect::<Vec<_>>() }).to_string())
        .unwrap();
    let setup = Setup {
        engine: Engine::new(Options::default()).unwrap(),
        home: folder.path().into(),
        store: folder.path().join("store"),
        has_system_dialogs: false,
        file: Some(file),
        example: None,
    };
    let mut window =
        egui_kittest::Harness::builder().with_size([1920.0, 1080.0]).build_eframe(|it| App::new(&it.egui_ctx, setup));
    window.run_steps(3);
    while window.state().is_working() {
        window.step();
    }

    let start = egui::pos2(1500.0, 80.0);
    window.drag_at(start);
    let frame = |number: usize| {
        window.hover_at(start + egui::vec2((number % 20) as f32, 0.0));
        let began = Instant::now();
        window.step();
        let shapes = window.output().shapes.clone();
        std::hint::black_box(window.ctx.tessellate(shapes, 1.0));
        began.elapsed()
    };
    let mut times: Vec<Duration> = (0..FRAMES).map(frame).collect();
    times.sort();
    println!(
        "A frame with {NODES} nodes: median {:.1?}, 99th percentile {:.1?}",
        times[FRAMES / 2],
        times[FRAMES * 99 / 100]
    );
}
