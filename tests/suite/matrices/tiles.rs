//! Loads and stores at any offset and stride. Each component in range is moved, and nothing else changes.

use anyspv::ScalarType::{F16, F32, I8, U8, U32};
use anyspv::builder::{Builder, Memory, Order, Pointer, Role, Type, Val};
use anyspv::{Backend, Feature, Gpu, Module, Options, Result, ScalarType};

use super::size_on;
use crate::devices;

/// The bytes on either side of the array, which must not change.
const MARGIN: usize = 256;

#[derive(Clone, Copy, Debug)]
struct Case {
    component: ScalarType,
    role: Role,
    /// The array's scalar, and the lanes of each element.
    element: (ScalarType, u32),
    memory: Memory,
    order: Order,
}

/// A case with the sizes that it has on one device.
struct Fitted {
    case: Case,
    rows: u32,
    columns: u32,
}

impl Fitted {
    fn lines(&self) -> u32 {
        if self.case.order == Order::RowMajor { self.rows } else { self.columns }
    }

    fn pitch(&self) -> usize {
        self.case.element.0.size() * self.case.element.1 as usize
    }

    fn line_bytes(&self) -> usize {
        (self.rows * self.columns / self.lines()) as usize * self.case.component.size()
    }

    /// The elements of a line, with the padding that makes the next one start at an element.
    fn line(&self) -> u32 {
        self.line_bytes().div_ceil(self.pitch()) as u32
    }

    /// The elements of the array, which has room for two matrices.
    fn length(&self) -> u32 {
        2 * self.lines() * self.line()
    }

    /// Moves a matrix from `array` to `packed`, or if `stores` the other way. An array in workgroup memory is copied
    /// from the buffer and back, with its margins.
    fn kernel(&self) -> Result<Module> {
        let (b, Case { component, role, element: (scalar, lanes), memory, order }) =
            (Builder::new("tile", [64, 1, 1]), self.case);
        let scalar = b.scalar_type(scalar);
        let element = if lanes > 1 { scalar.vector(lanes)? } else { scalar };
        let matrix = b.scalar_type(component).cooperative(role, self.rows, self.columns)?;
        let [first, stride, stores] = ["first", "stride", "stores"].map(|name| b.push_constant::<u32>(name));
        let buffer = b.declare(Memory::Storage, "array", element.slice()?)?;
        let packed = b.declare(Memory::Storage, "packed", element.slice()?)?;
        let (zero, line) = (b.constant(0u32).into(), b.constant(self.line()).into());
        let parts = (memory == Memory::Workgroup).then(|| self.shared_parts(&b, element)).transpose()?;
        let array = parts.map_or(buffer, |parts| parts[1]);
        if let Some(parts) = parts {
            copy(&b, buffer, parts, |outer, inner| inner.store(outer.load()?));
            b.barrier();
        }
        b.if_(b.subgroup_id().eq(0), || {
            b.if_(stores.eq(0), || {
                let loaded = array.load_matrix(matrix, first.into(), stride.into(), order).unwrap();
                packed.store_matrix(zero, line, order, loaded).unwrap();
            });
            b.if_(stores.ne(0), || {
                let loaded = packed.load_matrix(matrix, zero, line, order).unwrap();
                array.store_matrix(first.into(), stride.into(), order, loaded).unwrap();
            });
        });
        if let Some(parts) = parts {
            b.storage_barrier();
            copy(&b, buffer, parts, |outer, inner| outer.store(inner.load()?));
        }
        b.finish()
    }

    fn shared_parts<'b>(&self, b: &'b Builder, element: Type<'b>) -> Result<[Pointer<'b>; 3]> {
        let (margin, array) = (element.array((MARGIN / self.pitch()) as u32)?, element.array(self.length())?);
        let all = b.struct_type("Shared", &[("before", margin), ("array", array), ("after", margin)])?;
        let all = b.declare(Memory::Workgroup, "shared", all)?;
        Ok([all.part(0)?, all.part(1)?, all.part(2)?])
    }

    /// Places that fit, that straddle the end or lie past it, that are misaligned, and whose sums wrap round.
    fn places(&self) -> Vec<(u32, u32)> {
        let (line, length, half) = (self.line(), self.length(), self.length() / 2);
        let firsts = [0, 1, half, half + 1, half + line, length - 1, length, 1 << 30, 1 << 31, 0u32.wrapping_sub(line)];
        let strides = [line + 1, 2 * line, 3 * line, 1 << 28, 1 << 31, 0u32.wrapping_sub(line)];
        firsts.map(|first| (first, line)).into_iter().chain(strides.map(|stride| (line, stride))).collect()
    }

    /// For each byte of the matrix that lies in the array: where it is when packed, where it is there, and whether all
    /// of its component does. Only a misaligned one can straddle the end, and its bytes may be moved or not.
    fn bytes_in_range(&self, (first, stride): (u32, u32)) -> impl Iterator<Item = (usize, usize, bool)> {
        let (pitch, size) = (self.pitch() as u64, self.case.component.size() as u64);
        let end = u64::from(self.length()) * pitch;
        let bytes =
            (0..u64::from(self.lines())).flat_map(|line| (0..self.line_bytes() as u64).map(move |at| (line, at)));
        bytes.filter_map(move |(line, at)| {
            let place = (u64::from(first) + line * u64::from(stride)) * pitch + at;
            let packed = line * u64::from(self.line()) * pitch + at;
            (place < end).then_some((packed as usize, place as usize, place - at % size + size <= end))
        })
    }

    fn check(&self, gpu: &Gpu, options: &Options) {
        let kernel = gpu.load_with(&self.kernel().unwrap(), options).unwrap();
        let bytes = self.length() as usize * self.pitch();
        // As floats of any width, these are neither denormal nor infinite.
        let pattern =
            |length: usize, seed: usize| (0..length).map(|at| 0x21 + ((at * seed + at / 61) % 61) as u8).collect();
        let (around, matrix): (Vec<u8>, Vec<u8>) = (pattern(bytes + 2 * MARGIN, 7), pattern(bytes / 2, 11));
        for place in self.places() {
            let run = |stores: u32| {
                let (whole, packed) = (gpu.upload(&around).unwrap(), gpu.upload(&matrix).unwrap());
                let margin = if self.case.memory == Memory::Storage { MARGIN } else { 0 };
                let array = whole.slice(margin..around.len() - margin).unwrap();
                let dispatch = kernel.bind("array", &array).bind("packed", &packed).push("stores", stores);
                gpu.run(dispatch.push("first", place.0).push("stride", place.1).groups(1)).unwrap();
                (whole.to_vec().unwrap(), packed.to_vec().unwrap())
            };
            let ((untouched, loaded), (stored, _)) = (run(0), run(1));
            let what = format!("{:?} at {place:?} on {}", self.case, gpu.info().backend);
            let mut expected = around.clone();
            for (packed, place, is_whole) in self.bytes_in_range(place) {
                assert!(!is_whole || loaded[packed] == around[MARGIN + place], "byte {packed} of a load, {what}");
                expected[MARGIN + place] = if is_whole { matrix[packed] } else { stored[MARGIN + place] };
            }
            assert!(untouched == around, "a load wrote, {what}");
            assert_eq!(stored.iter().zip(&expected).position(|(a, b)| a != b), None, "a store, {what}");
        }
    }
}

/// Gives `each` every element of the parts, and the one of `buffer` that it stands for.
fn copy<'b>(
    b: &'b Builder,
    buffer: Pointer<'b>,
    parts: [Pointer<'b>; 3],
    each: fn(Pointer<'b>, Pointer<'b>) -> Result<()>,
) {
    let mut start = 0;
    for part in parts {
        let length = part.pointee().parts().unwrap();
        b.for_step(b.local_index(), length, 64, |index: Val<u32>| {
            each(buffer.at((index + start).into()).unwrap(), part.at(index.into()).unwrap()).unwrap();
        });
        start += length;
    }
}

fn check(component: ScalarType, role: Role, element: (ScalarType, u32), memory: Memory, order: Order) {
    let case = Case { component, role, element, memory, order };
    for gpu in devices::all() {
        let (rows, columns) = size_on(gpu, component, role);
        let fitted = Fitted { case, rows, columns };
        fitted.check(gpu, &Options::new());
        if memory == Memory::Storage && gpu.info().backend == Backend::Vulkan {
            fitted.check(gpu, &Options::new().without(Feature::RobustBuffers));
        }
    }
}

#[test]
fn floats_in_a_buffer() {
    check(F32, Role::Accumulator, (F32, 1), Memory::Storage, Order::RowMajor);
}

#[test]
fn floats_in_a_buffer_of_bytes() {
    check(F32, Role::Accumulator, (U8, 1), Memory::Storage, Order::ColumnMajor);
}

#[test]
fn halves_in_a_buffer_of_wider_vectors() {
    check(F16, Role::Right, (U32, 4), Memory::Storage, Order::ColumnMajor);
}

#[test]
fn halves_in_workgroup_vectors_of_halves() {
    check(F16, Role::Left, (F16, 2), Memory::Workgroup, Order::RowMajor);
}

#[test]
fn halves_in_workgroup_vectors_of_floats() {
    check(F16, Role::Accumulator, (F32, 4), Memory::Workgroup, Order::ColumnMajor);
}

#[test]
fn bytes_in_workgroup_words() {
    check(I8, Role::Left, (U32, 1), Memory::Workgroup, Order::RowMajor);
}
