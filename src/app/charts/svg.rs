//! Writes a drawing as SVG, in which its text stays text.

use std::fmt::Write;

use egui::{Align, Color32};

use super::drawing::{Drawing, Mark, Text};

const FONTS: &str = "Inter, 'Segoe UI', 'Helvetica Neue', Arial, sans-serif";

pub fn svg(drawing: &Drawing, title: &str) -> String {
    let [width, height] = [drawing.size.x, drawing.size.y];
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         role=\"img\" font-family=\"{FONTS}\">\n<title>{}</title>\n<rect width=\"{width}\" height=\"{height}\" {}/>\n",
        escaped(title),
        paint("fill", drawing.background)
    );
    for mark in &drawing.marks {
        _ = writeln!(svg, "{}", element(mark));
    }
    svg + "</svg>\n"
}

fn element(mark: &Mark) -> String {
    match mark {
        Mark::Rect { rect, colour } => format!(
            r#"<rect x="{:.2}" y="{:.2}" width="{:.2}" height="{:.2}" {} shape-rendering="crispEdges"/>"#,
            rect.left(),
            rect.top(),
            rect.width(),
            rect.height(),
            paint("fill", *colour)
        ),
        Mark::Line { points, width, colour } => {
            let points: Vec<String> = points.iter().map(|point| format!("{:.2},{:.2}", point.x, point.y)).collect();
            format!(
                r#"<polyline points="{}" fill="none" {} stroke-width="{width}" stroke-linejoin="round"/>"#,
                points.join(" "),
                paint("stroke", *colour)
            )
        }
        Mark::Dot { centre, radius, colour } => {
            format!(r#"<circle cx="{:.2}" cy="{:.2}" r="{radius}" {}/>"#, centre.x, centre.y, paint("fill", *colour))
        }
        Mark::Text(Text { text, at, align, angle, style }) => {
            let anchor = match align {
                Align::Min => "start",
                Align::Center => "middle",
                Align::Max => "end",
            };
            // Office programs ignore `dominant-baseline`, so the baseline is placed by hand.
            let baseline = at.y + style.size * 0.36;
            let mut tag = format!(
                r#"<text x="{:.2}" y="{baseline:.2}" font-size="{}" text-anchor="{anchor}" {}"#,
                at.x,
                style.size,
                paint("fill", style.colour)
            );
            if style.is_strong {
                tag += r#" font-weight="600""#;
            }
            if *angle != 0.0 {
                _ = write!(tag, r#" transform="rotate({:.0} {:.2} {:.2})""#, angle.to_degrees(), at.x, at.y);
            }
            format!("{tag}>{}</text>", escaped(text))
        }
    }
}

/// The attributes that give a fill or a stroke its colour.
fn paint(attribute: &str, colour: Color32) -> String {
    let [red, green, blue, alpha] = colour.to_srgba_unmultiplied();
    let opaque = format!(r##"{attribute}="#{red:02x}{green:02x}{blue:02x}""##);
    if alpha == u8::MAX { opaque } else { format!(r#"{opaque} {attribute}-opacity="{:.2}""#, f32::from(alpha) / 255.0) }
}

/// Text as the content of an element. The characters that XML cannot hold at all are replaced.
fn escaped(text: &str) -> String {
    let is_forbidden = |ch: char| ch.is_control() || matches!(ch, '\u{fffe}' | '\u{ffff}');
    html_escape::encode_text(&text.replace(is_forbidden, "\u{fffd}")).into_owned()
}
