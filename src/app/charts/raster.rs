//! Turns a drawing into pixels without a GPU. egui cuts it into triangles as it does for the window, and this fills them.

use egui::epaint::text::Fonts;
use egui::epaint::{Mesh, TessellationOptions, Tessellator, Vertex};
use egui::{ColorImage, Pos2, Vec2};

use super::drawing::Drawing;
use crate::diagnostics::{Error, Result};

const METRES_PER_INCH: f32 = 0.0254;
const POINTS_PER_INCH: f32 = 96.0;

/// Rows of red, green and blue bytes, from the top.
struct Pixels {
    width: usize,
    height: usize,
    bytes: Vec<u8>,
}

/// A drawing as a PNG file, with `scale` pixels to a point.
pub fn png(drawing: &Drawing, fonts: &mut Fonts, scale: f32) -> Result<Vec<u8>> {
    let shapes = drawing.shapes(&mut fonts.with_pixels_per_point(scale), Vec2::ZERO, scale);
    let atlas = fonts.texture_atlas();
    let mut tessellator = Tessellator::new(scale, TessellationOptions::default(), atlas.size(), atlas.prepared_discs());
    let mut mesh = Mesh::default();
    for shape in shapes {
        tessellator.tessellate_shape(shape, &mut mesh);
    }
    let [width, height] = [drawing.size.x, drawing.size.y].map(|side| (side * scale).round() as usize);
    let mut pixels = Pixels { width, height, bytes: drawing.background.to_array()[..3].repeat(width * height) };
    for corners in mesh.indices.as_chunks::<3>().0 {
        let vertex =
            |index: u32| Vertex { pos: mesh.vertices[index as usize].pos * scale, ..mesh.vertices[index as usize] };
        pixels.fill_triangle(corners.map(vertex), atlas.image());
    }
    pixels.encode(scale).map_err(|error| Error::internal(format!("cannot encode the picture: {error}")))
}

/// Twice the signed area of a triangle, which tells on which side of the edge from `a` to `b` the point `c` lies.
fn area(a: Pos2, b: Pos2, c: Pos2) -> f64 {
    let from_c = |point: Pos2| (f64::from(point.x) - f64::from(c.x), f64::from(point.y) - f64::from(c.y));
    let (a, b) = (from_c(a), from_c(b));
    a.0 * b.1 - a.1 * b.0
}

/// How much ink the font atlas has at a texture coordinate, interpolated between its four nearest pixels.
fn coverage(atlas: &ColorImage, uv: Vec2) -> f32 {
    let [width, height] = atlas.size;
    let x = (uv.x * width as f32 - 0.5).max(0.0);
    let y = (uv.y * height as f32 - 0.5).max(0.0);
    let at = |right: usize, down: usize| {
        f32::from(atlas[((x as usize + right).min(width - 1), (y as usize + down).min(height - 1))].a()) / 255.0
    };
    let along = |down: usize| egui::lerp(at(0, down)..=at(1, down), x.fract());
    egui::lerp(along(0)..=along(1), y.fract())
}

impl Pixels {
    /// Blends a triangle's premultiplied colours into each pixel whose centre it covers.
    fn fill_triangle(&mut self, mut corners: [Vertex; 3], atlas: &ColorImage) {
        let whole = area(corners[0].pos, corners[1].pos, corners[2].pos);
        if whole == 0.0 {
            return;
        }
        if whole < 0.0 {
            corners.swap(1, 2);
        }
        let [a, b, c] = corners.map(|corner| corner.pos);
        let edges = [(b, c), (c, a), (a, b)];
        // A centre on an edge that two triangles share belongs to only one, or it would be blended twice.
        let owns_edge = edges.map(|(from, to)| (to.y, from.x) < (from.y, to.x));
        let bounds = egui::Rect::from_points(&[a, b, c]);
        for y in bounds.top() as usize..(bounds.bottom().ceil() as usize).min(self.height) {
            for x in bounds.left() as usize..(bounds.right().ceil() as usize).min(self.width) {
                let centre = Pos2::new(x as f32 + 0.5, y as f32 + 0.5);
                let areas = edges.map(|(from, to)| area(from, to, centre));
                if areas.iter().zip(owns_edge).all(|(area, is_owned)| *area > 0.0 || (*area == 0.0 && is_owned)) {
                    self.blend(x, y, &corners, areas.map(|area| (area / whole.abs()) as f32), atlas);
                }
            }
        }
    }

    fn blend(&mut self, x: usize, y: usize, corners: &[Vertex; 3], weights: [f32; 3], atlas: &ColorImage) {
        let mut uv = Vec2::ZERO;
        let mut colour = [0.0; 4];
        for (corner, weight) in corners.iter().zip(weights) {
            uv += corner.uv.to_vec2() * weight;
            for (sum, channel) in colour.iter_mut().zip(corner.color.to_array()) {
                *sum += f32::from(channel) * weight;
            }
        }
        let ink = coverage(atlas, uv);
        let start = (y * self.width + x) * 3;
        for (byte, channel) in self.bytes[start..start + 3].iter_mut().zip(colour) {
            *byte = (channel * ink + f32::from(*byte) * (1.0 - colour[3] / 255.0 * ink)).round() as u8;
        }
    }

    /// The file states its density, so that a document shows it at the size of the drawing.
    fn encode(&self, scale: f32) -> Result<Vec<u8>, png::EncodingError> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let per_metre = (scale * POINTS_PER_INCH / METRES_PER_INCH).round() as u32;
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.bytes)?;
        writer.finish()?;
        Ok(file)
    }
}
