//! Choosing a chart, reading its values and saving it as a picture.

use egui::{Event, Key, Modifiers};
use serde_json::json;

use super::driver::Window;
use crate::project::{FLOW, Project, source};

const SALES: &str = "region,units,price,kind\nEast,1000,2.5,a\nWest,-30,4.5,b\nEast,200,1.5,b\nNorth,,3,a\n";

fn open(csv: &str) -> (Project, Window) {
    let project = Project::new();
    project.write("in.csv", csv);
    project.flow(&[source("in.csv"), json!({ "kind": "filter", "condition": "true()" })]);
    let mut window = Window::open(&project, Some(FLOW));
    window.click("source node");
    (project, window)
}

fn choose(window: &mut Window, control: &str, choice: &str) {
    window.click(&format!("Choose: {control}")).click(&format!("{control}: {choice}"));
}

fn save(window: &mut Window, format: &str, name: &str) {
    window.click(&format!("Save as {format}…")).replace("Path", name).press(Modifiers::NONE, Key::Enter);
}

/// The texts of an SVG file, which must be well-formed.
fn texts(svg: &str) -> Vec<String> {
    let mut reader = quick_xml::Reader::from_str(svg);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
    assert!(!svg.contains("NaN\"") && !svg.contains("inf\""), "{svg}");
    let text = regex::Regex::new("<text [^>]*>([^<]*)</text>").unwrap();
    text.captures_iter(svg).map(|found| quick_xml::escape::unescape(&found[1]).unwrap().into_owned()).collect()
}

#[test]
fn one_click_gives_a_chart_whose_controls_change_it() {
    let (_project, mut window) = open(SALES);
    window.click("Chart").sees("Sum of price by region. All 4 rows.").sees("region East, Sum of price 4, Rows 2");
    choose(&mut window, "Of", "units");
    window
        .sees("region East, Sum of units 1,200")
        .sees("Sum of units -30")
        .sees("Not shown: 1 row where units is null.");
    choose(&mut window, "Y axis", "Average");
    window.sees("region East, Average of units 600");
    choose(&mut window, "Series", "kind");
    window.sees("region East, kind b, Average of units 200");
    window.click("Line chart").sees("region West, kind b, Average of units -30");
    window.click("Scatter chart").sees("units against price, by kind").sees("price 2.5, kind a, units 1,000");
    window.comes_to_rest();
}

#[test]
fn the_pointer_shows_the_values_of_a_bar() {
    let (_project, mut window) = open("region,n\nEast,1234.5\nEast,1\nWest,900\n");
    let bar = window.click("Chart").centre("region East, Sum of n 1,235.5, Rows 2");
    window.event(Event::PointerMoved(bar)).centre("1,235.5");
}

#[test]
fn selected_columns_choose_the_chart() {
    let (_project, mut window) = open(SALES);
    window.hold(Modifiers::COMMAND).click("Column units").click("Column price").hold(Modifiers::NONE);
    window.click("Chart").sees("price against units").lacks("Chart the selected columns");
    window.click("Column region").click("Chart the selected columns").sees("region East, Number of rows 2");
}

#[test]
fn each_node_keeps_its_chart_which_follows_edits_and_a_new_name() {
    let (_project, mut window) = open(SALES);
    window.click("Chart");
    choose(&mut window, "Y axis", "Maximum");
    window.click("filter node").sees("Sum of price by region").click_nth("Keep rows where", 1);
    window.press(Modifiers::COMMAND, Key::A).type_text("kind == 'b'");
    window.sees("All 2 rows").sees("region East, Sum of price 1.5");
    window.press(Modifiers::COMMAND, Key::A).type_text("false()").sees("0 rows").lacks("region East");
    window.click("source node").sees("Maximum of price by region").press(Modifiers::NONE, Key::F2);
    window.type_text("sales").press(Modifiers::NONE, Key::Enter).sees("sales node").sees("Maximum of price by region");
}

#[test]
fn a_chart_stays_when_a_step_inserts_a_clean_node() {
    let (_project, mut window) = open(SALES);
    choose(window.click("Chart"), "Y axis", "Maximum");
    window.click("Next step for region").click("Change case").click("UPPER CASE");
    window.sees("clean node").sees("region EAST, Maximum of price 2.5");
}

#[test]
fn a_chart_whose_column_is_gone_says_so_and_offers_another() {
    let (project, mut window) = open(SALES);
    window.click("Chart").sees("Sum of price by region");
    project.write("in.csv", "town,n\nOslo,5\nBern,6\n");
    window.press(Modifiers::NONE, Key::F5).sees("\"region\"").click("Suggest a chart").sees("town Oslo, Sum of n 5");
}

#[test]
fn an_svg_holds_the_labels_as_escaped_text() {
    let long = "a very long label ".repeat(20);
    let (project, mut window) = open(&format!("R&D <1>,n\n</text><b>,12000\nA & B\u{ffff},-500\n{long}x,7\n"));
    save(window.click("Chart"), "SVG", "chart");
    window.sees("Saved the chart as");
    let texts = texts(&project.read("chart.svg"));
    for expected in ["Sum of n by R&D <1>", "All 3 rows", "</text><b>", "A & B\u{fffd}", "12,000", "-500", "10,000"] {
        assert!(texts.iter().any(|text| text == expected), "no {expected:?} among {texts:?}");
    }
    assert!(texts.iter().any(|text| text.starts_with("a very long") && text.ends_with('…')));
}

#[test]
fn one_row_and_extreme_numbers_give_a_picture_of_each_kind() {
    for rows in
        ["_1,_0\n", "_-1.7e308,_1.7e308\n_1.7e308,_-1.7e308\n", "_1e-320,_1e18\n_2e-320,_1.0000000000000002e18\n"]
    {
        let project = Project::new();
        project.write("in.csv", format!("x,y\n{rows}"));
        let doubles = ["x = toDouble(substring(x, 2))", "y = toDouble(substring(y, 2))"];
        project.flow(&[
            json!({ "kind": "source", "path": "in.csv", "header": true }),
            json!({ "kind": "derive", "columns": doubles }),
        ]);
        let mut window = Window::open(&project, Some(FLOW));
        window.click("derive node").click("Chart");
        choose(&mut window, "X axis", "x");
        for kind in ["Scatter chart", "Line chart", "Bar chart"] {
            save(window.click(kind), "SVG", kind);
            let texts = texts(&project.read(&format!("{kind}.svg")));
            assert!(
                texts.len() >= 6 && texts.iter().all(|text| !text.contains("NaN") && !text.contains("inf")),
                "{texts:?}"
            );
        }
    }
}

#[test]
fn a_png_has_bars_in_proportion_and_text_in_both_themes() {
    let (project, mut window) = open("k,n\na,100\nb,25\n");
    window.click("Chart");
    for (name, background, bar) in
        [("dark.png", [0x1a, 0x1d, 0x22], [0x6a, 0xab, 0xff]), ("light.png", [0xff; 3], [0x24, 0x69, 0xd6])]
    {
        save(&mut window, "PNG", name);
        let file = std::io::Cursor::new(std::fs::read(project.path(name)).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        assert_eq!(reader.next_frame(&mut bytes).map(|frame| (frame.width, frame.height)).unwrap(), (1600, 1000));
        let pixels = bytes.as_chunks::<3>().0;
        let area = |columns: std::ops::Range<usize>| {
            pixels.chunks(1600).flat_map(|row| &row[columns.clone()]).filter(|pixel| **pixel == bar).count() as f64
        };
        assert!((area(0..800) / area(800..1600) - 4.0).abs() < 0.1);
        assert_eq!(pixels[0], background);
        let title_ink = pixels[..1600 * 82].iter().filter(|pixel| pixel[0].abs_diff(background[0]) > 150).count();
        assert!((500..5000).contains(&title_ink), "{title_ink}");
        window.click("Switch between light and dark");
    }
}
