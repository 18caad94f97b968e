//! Prepares the points of a line: thins out a long one, and brings a count down to zero where there are no rows.

use super::Point;
use super::buckets::Buckets;

/// A long line is cut into this many stretches, each of which is narrower than the line is thick.
pub const STRETCHES: usize = 1000;
pub const MAX_POINTS: usize = 4 * STRETCHES;

/// Keeps the first, last, lowest and highest point of each stretch of `range`, which draw the same picture as all the
/// points do. This is the M4 algorithm. It also sorts them, and may be repeated as more are added.
pub fn thin_out(points: &mut Vec<Point>, (min, max): (f64, f64)) {
    let mut stretches: Vec<Option<[Point; 4]>> = vec![None; STRETCHES];
    for point in points.drain(..) {
        let fraction = (point.x / 2.0 - min / 2.0) / (max / 2.0 - min / 2.0);
        let index = ((fraction * STRETCHES as f64) as usize).min(STRETCHES - 1);
        let kept = stretches[index].get_or_insert([point; 4]);
        let beats = [point.x < kept[0].x, point.x > kept[1].x, point.y < kept[2].y, point.y > kept[3].y];
        for (kept, is_beaten) in kept.iter_mut().zip(beats) {
            if is_beaten {
                *kept = point;
            }
        }
    }
    points.extend(stretches.into_iter().flatten().flatten());
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    points.dedup();
}

/// Adds a point at zero to each end of each run of empty buckets in `range`. The points must be sorted.
pub fn with_zeros(points: &[Point], buckets: Buckets, (min, max): (f64, f64)) -> Vec<Point> {
    let zero = |x| Point { x, y: 0.0, rows: 0 };
    let mut filled = Vec::new();
    let mut expected = buckets.start(min);
    let end = zero(buckets.next(buckets.start(max)));
    for point in points.iter().chain([&end]) {
        if point.x > expected {
            filled.extend([zero(expected), zero(buckets.start(point.x - buckets.width() / 2.0))]);
        }
        filled.push(*point);
        expected = buckets.next(point.x);
    }
    filled.pop();
    filled.dedup();
    filled
}
