//! The sizes and the layout of a product.

/// What [`matmul`](crate::matmul) multiplies. `[m, n, k]` converts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Shape {
    pub(super) sizes: [usize; 3],
    pub(super) batch: usize,
    pub(super) is_transposed: [bool; 2],
}

impl Shape {
    /// One product of an m × k matrix and a k × n one.
    pub fn new([m, n, k]: [usize; 3]) -> Self {
        Self { sizes: [m, n, k], batch: 1, is_transposed: [false; 2] }
    }

    /// The buffer `a` holds the transpose of the first factor, which is k × m.
    pub fn transpose_a(self) -> Self {
        Self { is_transposed: [true, self.is_transposed[1]], ..self }
    }

    /// The buffer `b` holds the transpose of the second factor, which is n × k.
    pub fn transpose_b(self) -> Self {
        Self { is_transposed: [self.is_transposed[0], true], ..self }
    }

    /// Each buffer holds `count` matrices, one after another, for as many products.
    pub fn batch(self, count: usize) -> Self {
        Self { batch: count, ..self }
    }

    /// The lengths of the three buffers.
    pub(super) fn lens(self) -> Option<[usize; 3]> {
        let [m, n, k] = self.sizes;
        let len = |rows: usize, columns: usize| rows.checked_mul(columns)?.checked_mul(self.batch);
        Some([len(m, k)?, len(k, n)?, len(m, n)?])
    }
}

impl From<[usize; 3]> for Shape {
    fn from(sizes: [usize; 3]) -> Self {
        Self::new(sizes)
    }
}
