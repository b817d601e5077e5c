//! The results as an SVG chart: a panel for each row in which a GPU has a rival, and a bar for each peer.

use crate::peers::{ON_VULKAN, ON_WGPU};
use crate::report::{Entry, Figure, Report};

const PANEL_WIDTH: usize = 470;
const LABEL_WIDTH: usize = 130;
const LONGEST_BAR: f64 = 240.0;
const LINE: usize = 20;

pub fn draw(report: &Report) -> String {
    let rows = report.rows();
    let rows: Vec<_> =
        rows.iter().filter(|row| row.len() > 1 && row.iter().any(|entry| entry.peer == ON_VULKAN)).collect();
    let (mut body, mut top) = (text(10, LINE, "", &report.machine), 2 * LINE + 10);
    for pair in rows.chunks(2) {
        for (column, row) in pair.iter().enumerate() {
            body += &panel(row, 10 + column * PANEL_WIDTH, top);
        }
        top += (pair.iter().map(|row| row.len()).max().unwrap_or(0) + 2) * LINE;
    }
    let width = 2 * PANEL_WIDTH;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {top}\" font-family=\"sans-serif\" \
         font-size=\"13\">\n<rect width=\"{width}\" height=\"{top}\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn panel(row: &[&Entry], left: usize, top: usize) -> String {
    let direction = if row[0].higher_is_better { "more" } else { "less" };
    let mut svg = text(left, top, " font-weight=\"bold\"", &format!("{} ({direction} is better)", row[0].row));
    let largest = row.iter().map(|entry| entry.quartiles[1]).fold(f64::MIN_POSITIVE, f64::max);
    for (entry, baseline) in row.iter().zip((top + LINE..).step_by(LINE)) {
        let (median, start) = (entry.quartiles[1], left + LABEL_WIDTH);
        let length = (median / largest * LONGEST_BAR).ceil() as usize;
        let colour = match entry.peer.as_str() {
            ON_VULKAN => "#1f5fbf",
            ON_WGPU => "#7fb0ee",
            _ => "#a8a8a8",
        };
        svg += &text(start - 6, baseline, " text-anchor=\"end\"", &entry.peer);
        svg += &format!(
            "<rect x=\"{start}\" y=\"{}\" width=\"{length}\" height=\"14\" fill=\"{colour}\"/>\n",
            baseline - 12
        );
        svg += &text(start + length + 6, baseline, "", &format!("{} {}", Figure(median), entry.unit));
    }
    svg
}

fn text(x: usize, y: usize, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\"{attributes}>{content}</text>\n")
}
