//! Rust source, line by line.

/// Lines that are indented by their braces.
#[derive(Default)]
pub struct Source {
    pub text: String,
    depth: usize,
}

impl Source {
    /// Adds each line of `lines`, whatever its own indentation. Only the first and last characters of a line open or
    /// close a block, so the braces in a literal do not count.
    pub fn add(&mut self, lines: &str) {
        for line in lines.split('\n').map(str::trim) {
            self.depth -= usize::from(line.starts_with('}'));
            if !line.is_empty() {
                self.text += &"    ".repeat(self.depth + usize::from(line.starts_with('.')));
                self.text += line;
            }
            self.text.push('\n');
            self.depth += usize::from(line.ends_with('{'));
        }
    }
}

/// [`Source::add`] with the arguments of `format!`.
macro_rules! add {
    ($source:expr, $($format:tt)*) => { $source.add(&format!($($format)*)) };
}
pub(super) use add;
