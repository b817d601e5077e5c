//! Every device's sampling against the CPU device's, over random sizes, formats, samplers, levels and points.
//!
//! Where a device's rounding could pick another texel, face or level, the two may differ by any amount, so the points
//! keep a little away from those edges.

use anyspv::{
    AddressMode, BindingKind, Border, Compare, Dimension, Encoding, Filter, Format, ImageShape, Sampler, cpu,
};
use half::f16;

use super::{Way, ways};
use crate::generated::random::Random;
use crate::generated::seeds;
use crate::tools;

const POINTS: usize = 48;
/// The contract's bound, as a share of the range of the texels.
const BOUND: f32 = 1.0 / 64.0;

const FORMATS: [Format; 9] = {
    use Format::*;
    [Rgba8Unorm, Rg8Snorm, R8Unorm, Rgba8UnormSrgb, Bgra8Unorm, Rgb10a2Unorm, Rgba16Float, R32Float, Rgba32Float]
};

#[derive(Clone, Copy)]
struct Grid {
    /// GLSL's name, after `sampler`.
    name: &'static str,
    dimension: Dimension,
    arrayed: bool,
    compares: bool,
}

impl Grid {
    fn is_cube(self) -> bool {
        self.dimension == Dimension::Cube
    }

    /// The lanes of a point without its layer.
    fn axes(self) -> usize {
        if self.is_cube() { 3 } else { self.dimension.axes().into() }
    }

    /// The lookups, in GLSL, of the point `p` with the level `l`, the gradients `dx` and `dy` and the reference `r`.
    fn lookups(self) -> Vec<String> {
        let first = |name: &str, lanes: usize| format!("{name}.{}", &"xyzw"[..lanes]);
        let point = first("p", self.axes() + usize::from(self.arrayed));
        let [dx, dy] = ["dx", "dy"].map(|name| first(name, self.axes()));
        let offset = ["3", "ivec2(3, -2)", "ivec3(3, -2, 1)"][self.axes() - 1];
        if self.compares {
            return vec![
                format!("vec4(textureLod(image, vec3({point}, r), 0.0))"),
                format!("vec4(textureLodOffset(image, vec3({point}, r), l, {offset}))"),
                format!("textureGather(image, {point}, r)"),
            ];
        }
        let mut lookups = vec![format!("textureLod(image, {point}, l)")];
        if !self.is_cube() {
            lookups.push(format!("textureGrad(image, {point}, {dx}, {dy})"));
            lookups.push(format!("textureLodOffset(image, {point}, l, {offset})"));
        }
        if self.dimension == Dimension::D2 {
            lookups.push(format!("textureGather(image, {point}, 0)"));
            lookups.push(format!("textureGatherOffset(image, {point}, ivec2(-13, 9) * int(r > 0.5), 0)"));
        }
        lookups
    }

    fn source(self) -> String {
        let lookups = self.lookups();
        let store = |(at, lookup)| format!("results[{} * i + {at}] = {lookup};\n", lookups.len());
        let stores: String = lookups.iter().enumerate().map(store).collect();
        format!(
            "layout(local_size_x = {POINTS}) in;
            layout(binding = 0) uniform sampler{} image;
            layout(binding = 1) readonly buffer Points {{ vec4 points[]; }};
            layout(binding = 2) buffer Results {{ vec4 results[]; }};
            void main() {{
                uint i = gl_GlobalInvocationID.x;
                vec4 p = points[4 * i], dx = points[4 * i + 1], dy = points[4 * i + 2];
                float l = points[4 * i + 3].x, r = points[4 * i + 3].y;
                {stores}
            }}",
            self.name
        )
    }
}

fn between(random: &mut Random, low: f32, high: f32) -> f32 {
    low + (high - low) * (random.word() >> 8) as f32 / (1 << 24) as f32
}

#[derive(Debug)]
struct Case {
    format: Format,
    shape: ImageShape,
    sampler: Sampler,
}

impl Case {
    fn new(random: &mut Random, grid: Grid) -> Self {
        let mut size = [1; 3];
        for extent in &mut size[..grid.dimension.axes().into()] {
            *extent = 1 + random.below(12) as u32;
        }
        let mut shape = if grid.is_cube() { ImageShape::cube(size[0]) } else { ImageShape::new(grid.dimension, size) };
        if grid.arrayed {
            shape = shape.layers((1 + random.below(3) as u32) * if grid.is_cube() { 6 } else { 1 });
        }
        let shape = shape.levels(1 + random.below(shape.all_levels().levels as usize) as u32);

        use AddressMode::*;
        let mut sampler = Sampler::NEAREST;
        for filter in [&mut sampler.mag_filter, &mut sampler.min_filter, &mut sampler.mip_filter] {
            *filter = random.pick(&[Filter::Nearest, Filter::Linear]);
        }
        let common = [ClampToEdge, Repeat, MirroredRepeat];
        let modes = if random.one_in(3) { &[Repeat, ClampToBorder, MirrorClampToEdge][..] } else { &common };
        sampler.address_modes = [(); 3].map(|()| random.pick(modes));
        sampler.border = random.pick(&[Border::TransparentBlack, Border::OpaqueBlack, Border::OpaqueWhite]);
        if random.one_in(3) {
            sampler = sampler.levels(random.pick(&[0.0, 0.25, 1.0]), random.pick(&[1.0, 1.75]));
        }
        sampler.normalized = grid.is_cube() || !random.one_in(8);
        let mut format = random.pick(&FORMATS);
        if grid.compares {
            use Compare::*;
            sampler =
                sampler.compare(random.pick(&[Never, Less, Equal, LessEqual, Greater, NotEqual, GreaterEqual, Always]));
            format = random.pick(&[Format::Depth16Unorm, Format::Depth32Float, Format::R32Float]);
        }
        Self { format, shape, sampler }
    }

    /// Floats lie between 0 and 1. Depths are sixteenths, which no reference comes near.
    fn texels(&self, random: &mut Random, bytes: u64) -> Vec<u8> {
        let mut texels = Vec::new();
        while (texels.len() as u64) < bytes {
            let sixteenth = random.below(17) as f32 / 16.0;
            match (self.format.encoding(), self.format.channel_bits()[0]) {
                (Encoding::Float, 32) => texels.extend(sixteenth.to_le_bytes()),
                (Encoding::Float, _) => texels.extend(f16::from_f32(sixteenth).to_le_bytes()),
                (_, 16) => texels.extend(((sixteenth * 65535.0) as u16).to_le_bytes()),
                _ => texels.push(random.word() as u8),
            }
        }
        texels
    }

    /// A coordinate along an axis that is near no centre and no edge of a texel, in any level.
    fn coordinate(&self, random: &mut Random, axis: usize, reach: f32) -> f32 {
        loop {
            let unit = between(random, 0.5 - reach, 0.5 + reach);
            let is_clear = |level| {
                let halves = 2.0 * unit * self.shape.level_size(level)[axis] as f32;
                (halves - halves.round()).abs() > 0.04
            };
            if (0..self.shape.levels).all(is_clear) {
                return if self.sampler.normalized { unit } else { unit * self.shape.size[axis] as f32 };
            }
        }
    }

    /// The point, its two gradients, and its level and reference.
    fn point(&self, random: &mut Random, grid: Grid) -> [[f32; 4]; 4] {
        let [mut point, mut dx, mut dy] = [[0.0; 4]; 3];
        for (axis, coordinate) in point.iter_mut().enumerate().take(grid.axes()) {
            *coordinate = match grid.is_cube() {
                true => 2.0 * self.coordinate(random, 0, 0.5) - 1.0,
                false => self.coordinate(random, axis, 2.0),
            };
        }
        if grid.is_cube() {
            point[random.below(3)] = random.pick(&[-1.0, 1.0]);
            let length = between(random, 0.1, 9.0);
            point = point.map(|lane| lane * length);
        } else {
            // Vulkan lets a device approximate the length of a gradient that is not along an axis, and its logarithm.
            let axis = random.below(grid.axes());
            dx[axis] = random.pick(&[0.5, 2.0, -4.0, 8.0]) / self.shape.size[axis] as f32;
            dy[axis] = dx[axis] / 4.0;
        }
        if grid.arrayed {
            point[grid.axes()] = random.below(5) as f32 - 1.0 + between(random, -0.4, 0.4);
        }
        let level = random.below(5) as f32 - 1.0 + random.pick(&[0.125, 0.375, 0.625, 0.875]);
        let reference = (random.below(16) as f32 + 0.5) / 16.0;
        [point, dx, dy, [level, reference, 0.0, 0.0]]
    }
}

fn compare_with_the_cpu(name: &'static str, dimension: Dimension) {
    let grid = Grid { name, dimension, arrayed: name.contains("Array"), compares: name.contains("Shadow") };
    let (module, lookups) = (tools::glsl(&grid.source()), grid.lookups());
    let gpu = &*Box::leak(Box::new(cpu::Config::new().open().unwrap()));
    let reference = Way { name: "the reference".into(), gpu, kernel: gpu.load(&module).unwrap() };
    let (ways, mut failures) = (ways(&module), Vec::new());
    // A queue that cannot draw keeps depths in a buffer.
    let has_format = |way: &Way| !grid.compares || !way.gpu.info().target.formats.of(Format::Depth32Float).is_empty();
    for way in ways.iter().filter(|way| way.name == "vulkan" && has_format(way)) {
        let has_sampler = way.kernel.legalized().slots().iter().any(|slot| slot.kind == BindingKind::Sampler);
        assert!(has_sampler, "the driver's own sampling is not tested");
    }
    for seed in seeds(24) {
        let random = &mut Random(seed);
        let case = Case::new(random, grid);
        let texels = case.texels(random, gpu.image(case.format, case.shape).unwrap().byte_len());
        let points: Vec<_> = (0..POINTS).map(|_| case.point(random, grid)).collect();
        let run = |Way { gpu, kernel, .. }: &Way| -> anyspv::Result<Vec<[f32; 4]>> {
            let (image, results) = (gpu.image(case.format, case.shape)?, gpu.buffer(POINTS * lookups.len())?);
            image.write(&texels)?;
            let dispatch = kernel.bind("points", &gpu.upload(&points)?).bind("results", &results);
            gpu.run(dispatch.sampled("image", &image, case.sampler).groups(1))?;
            results.to_vec()
        };
        let expected = run(&reference).unwrap();
        assert!(
            expected.as_flattened().iter().all(|value| (-1.001..=1.001).contains(value)),
            "seed {seed}: {expected:?}"
        );
        let bound = if case.format.encoding() == Encoding::Snorm { 2.0 * BOUND } else { BOUND };
        for way in &ways {
            let found = run(way).unwrap_or_else(|error| panic!("seed {seed}, {}: {error}", way.name));
            let agrees = |at: &usize| found[*at].iter().zip(expected[*at]).all(|(a, b)| (a - b).abs() <= bound);
            failures.extend((0..found.len()).find(|at| !agrees(at)).map(|at| {
                let (lookup, point) = (&lookups[at % lookups.len()], points[at / lookups.len()]);
                format!(
                    "seed {seed}, {}: {lookup} gives {:?}, not {:?}, at {point:?} of {case:?}",
                    way.name, found[at], expected[at]
                )
            }));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn rows() {
    compare_with_the_cpu("1D", Dimension::D1);
    compare_with_the_cpu("1DArray", Dimension::D1);
}

#[test]
fn planes() {
    compare_with_the_cpu("2D", Dimension::D2);
    compare_with_the_cpu("2DArray", Dimension::D2);
}

#[test]
fn volumes() {
    compare_with_the_cpu("3D", Dimension::D3);
}

#[test]
fn cubes() {
    compare_with_the_cpu("Cube", Dimension::Cube);
    compare_with_the_cpu("CubeArray", Dimension::Cube);
}

#[test]
fn depths() {
    compare_with_the_cpu("2DShadow", Dimension::D2);
}
