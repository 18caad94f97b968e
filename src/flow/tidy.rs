//! The tidy layout: a new position for every node, wrapped like text where the flow would not be legible otherwise.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{COLUMN_STEP, Flow, Node, Position, ROW_STEP};

/// The canvas draws compact cards when it is zoomed out, so a layout may be this much too tall and still be read.
const HEIGHT_TOLERANCE: f32 = 2.2;
/// A layout that fits at this scale is not wrapped.
const LEGIBLE_SCALE: f32 = 0.5;
/// A wrapped layout gains nothing by fitting at a larger scale than this.
const AMPLE_SCALE: f32 = 0.8;
const MAX_LINE_COLUMNS: i32 = 40;
const MAX_BANDS: i32 = 16;
/// The extra room above a line for the titles of its groups.
const TITLE_HEIGHT: i32 = 60;

/// What is placed as a whole: a node, or a group.
struct Block {
    /// Its nodes, with their positions from its corner.
    nodes: IndexMap<String, Position>,
    size: Position,
    has_title: bool,
    /// The earlier blocks that feed it.
    inputs: Vec<usize>,
}

/// Blocks that stand side by side, by their indices.
type Line = Vec<usize>;

impl Flow {
    /// A new layout for all nodes. A node's column is the length of the longest path to it. Rows come from a
    /// depth-first search along first inputs, so that each branch has a row of its own. A group's nodes stay together.
    pub fn tidy_layout(&self) -> IndexMap<String, Position> {
        self.tidy_layout_within([f32::INFINITY; 2])
    }

    /// As [`Self::tidy_layout`] if that is legible on a canvas of this size. Otherwise long branches go on in the next
    /// row, and the rows are set in bands side by side, in the way that lets the cards be largest.
    pub fn tidy_layout_within(&self, room: [f32; 2]) -> IndexMap<String, Position> {
        let blocks = self.blocks(room);
        let branches = branches(&blocks);
        let scale = |corners: &[Position]| {
            let [width, height] = extent(corners.iter().zip(&blocks).map(|(corner, block)| (*corner, block.size)));
            (room[0] / width as f32).min(HEIGHT_TOLERANCE * room[1] / height as f32).min(AMPLE_SCALE)
        };
        let mut best = layered(&blocks, &branches);
        let mut best_score = scale(&best);
        if best_score < LEGIBLE_SCALE {
            for columns in 1..=MAX_LINE_COLUMNS {
                let lines = wrap(&blocks, &branches, columns * COLUMN_STEP);
                // Each break in a branch and each further band makes the wires harder to follow.
                let breaks = (lines.len() - branches.len()) as f32 / blocks.len() as f32;
                for bands in 1..=MAX_BANDS {
                    let corners = in_bands(&blocks, &lines, bands);
                    let score = scale(&corners) * (1.0 - 0.5 * breaks) * 0.98_f32.powi(bands);
                    if score > best_score {
                        best = corners;
                        best_score = score;
                    }
                }
            }
        }
        let mut layout = IndexMap::new();
        for (block, [left, top]) in blocks.into_iter().zip(best) {
            layout.extend(block.nodes.into_iter().map(|(name, [x, y])| (name, [left + x, top + y])));
        }
        layout
    }

    /// The blocks, each after those that feed it. Wires that would close a cycle among them are ignored.
    fn blocks(&self, room: [f32; 2]) -> Vec<Block> {
        let (ordered, in_cycles) = self.topological_order();
        let mut blocks: Vec<Block> = Vec::new();
        let mut block_of: HashMap<&str, usize> = HashMap::new();
        for node in ordered.into_iter().chain(in_cycles) {
            if block_of.contains_key(node.name.as_str()) {
                continue;
            }
            let mut members = vec![node];
            let mut block = Block {
                nodes: IndexMap::from([(node.name.clone(), [0, 0])]),
                size: [COLUMN_STEP, ROW_STEP],
                has_title: false,
                inputs: vec![],
            };
            if let Some(group) = self.group_of(&node.name) {
                members = self.nodes.iter().filter(|node| group.contains(&node.name)).collect();
                let inner = Self { nodes: members.iter().copied().map(Node::clone).collect(), ..Self::default() };
                block.nodes = inner.tidy_layout_within(room);
                if !group.is_folded {
                    block.size = extent(block.nodes.values().map(|position| (*position, block.size)));
                    block.has_title = true;
                }
            }
            let inputs = members.iter().flat_map(|member| &member.inputs);
            block.inputs = inputs.filter_map(|input| block_of.get(input.node.as_str()).copied()).collect();
            block_of.extend(members.iter().map(|member| (member.name.as_str(), blocks.len())));
            blocks.push(block);
        }
        blocks
    }
}

/// The size of the area from the origin that holds these rectangles, each a corner and a size.
fn extent(rectangles: impl Iterator<Item = (Position, Position)>) -> Position {
    rectangles.fold([1, 1], |[right, bottom], ([x, y], [width, height])| [right.max(x + width), bottom.max(y + height)])
}

/// Splits the blocks into branches, by a depth-first search along first inputs.
fn branches(blocks: &[Block]) -> Vec<Line> {
    let mut children = vec![Vec::new(); blocks.len()];
    let mut pending = Vec::new();
    for (index, block) in blocks.iter().enumerate().rev() {
        match block.inputs.first() {
            Some(parent) => children[*parent].push(index),
            None => pending.push(index),
        }
    }
    let mut branches = Vec::new();
    let mut branch = Vec::new();
    while let Some(index) = pending.pop() {
        branch.push(index);
        if children[index].is_empty() {
            branches.push(std::mem::take(&mut branch));
        }
        pending.extend(&children[index]);
    }
    branches
}

/// The room that a line needs above its blocks, and its whole height.
fn title_and_height(blocks: &[Block], line: &Line) -> (i32, i32) {
    let title = if line.iter().any(|index| blocks[*index].has_title) { TITLE_HEIGHT } else { 0 };
    (title, title + line.iter().map(|index| blocks[*index].size[1]).max().unwrap_or(0))
}

/// The blocks' corners with a row for each branch, and each block to the right of all its inputs.
fn layered(blocks: &[Block], branches: &[Line]) -> Vec<Position> {
    let mut corners = vec![[0, 0]; blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        let after_inputs = block.inputs.iter().map(|input| corners[*input][0] + blocks[*input].size[0]).max();
        corners[index][0] = after_inputs.unwrap_or(0);
    }
    let mut top = 0;
    for branch in branches {
        let (title, height) = title_and_height(blocks, branch);
        for index in branch {
            corners[*index][1] = top + title;
        }
        top += height;
    }
    corners
}

/// Breaks the branches into lines that are at most `max_width` wide.
fn wrap(blocks: &[Block], branches: &[Line], max_width: i32) -> Vec<Line> {
    let mut lines = Vec::new();
    for branch in branches {
        let mut line = Vec::new();
        let mut width = 0;
        for &index in branch {
            if !line.is_empty() && width + blocks[index].size[0] > max_width {
                lines.push(std::mem::take(&mut line));
                width = 0;
            }
            line.push(index);
            width += blocks[index].size[0];
        }
        lines.push(line);
    }
    lines
}

/// The blocks' corners with the lines shared out among bands of about equal height, like a newspaper's columns.
fn in_bands(blocks: &[Block], lines: &[Line], bands: i32) -> Vec<Position> {
    let total_height: i32 = lines.iter().map(|line| title_and_height(blocks, line).1).sum();
    let mut corners = vec![[0, 0]; blocks.len()];
    let mut left = 0;
    let mut right = 0;
    let mut top = 0;
    for line in lines {
        if top * bands >= total_height {
            left = right;
            top = 0;
        }
        let (title, height) = title_and_height(blocks, line);
        let mut x = left;
        for &index in line {
            corners[index] = [x, top + title];
            x += blocks[index].size[0];
        }
        right = right.max(x);
        top += height;
    }
    corners
}
