//! Loops and runs of neighbouring accesses whose ranges partly stray, under our own buffer guards.
//!
//! Every access in range must happen. Canaries lie round both ranges: none may be overwritten, and none may be read.

mod program;

use anyspv::{Buffer, Feature, Gpu, Kernel, Options, Target};

use self::program::{Access, PARAMETERS, Program};
use super::random::Random;
use super::{Failures, seeds};
use crate::{devices, tools};

const CANARY: u32 = 0xc0ff_ee11;
/// The words before each range, and the most words in and after it.
const MARGIN: usize = 256;
const ROOM: usize = 1024;
const RUNS: usize = 32;

/// Values that make an index wrap round, a start negative, or a step huge.
const EDGES: [u32; 10] = [!0, !1, !6, !40, 1 << 31, (1 << 31) - 1, (1 << 31) - 5, 1 << 30, (1 << 30) + 1, 1 << 16];

fn source(program: &Program) -> String {
    format!(
        "layout(push_constant) uniform Push {{ uint p[{PARAMETERS}]; uint readable; }};
        layout(binding = 0) readonly buffer Source {{ uint source[]; }};
        layout(binding = 1) writeonly buffer Sink {{ uint sink[]; }};
        layout(binding = 2) writeonly buffer Result {{ uint hash_of_loads; uint canaries_read; }};
        #define LOAD(at) x = source[at]; canaries += uint(x == {CANARY}u); hash = hash * 31 + x * uint((at) < readable)
        #define STORE(at) sink[at] = ++stores
        void main() {{
            uint x, hash = 0, canaries = 0, stores = 0;
            {}
            hash_of_loads = hash;
            canaries_read = canaries;
        }}",
        program.glsl()
    )
}

struct Run {
    parameters: [u32; PARAMETERS],
    accesses: Vec<Access>,
    /// Of the source and of the sink.
    lengths: [usize; 2],
}

impl Run {
    fn new(program: &Program, random: &mut Random) -> Self {
        let odds = random.pick(&[3, 6, 1000]);
        let parameters = std::array::from_fn(|at| match random.one_in(odds) {
            true => random.pick(&EDGES),
            false => random.below(if at + 1 == PARAMETERS { 40 } else { 10 }) as u32,
        });
        let accesses = program.accesses(parameters);
        // Most ranges end at the farthest access that is near, or just before it.
        let lengths = [false, true].map(|writes| {
            let indices = accesses.iter().filter(|it| it.writes == writes).map(|it| it.index as usize);
            let farthest = indices.filter(|&index| index < ROOM - MARGIN).max().unwrap_or(0);
            match random.below(12) {
                0 => 0,
                1 => random.below(farthest + 1),
                2..5 => farthest,
                5..9 => farthest + 1,
                _ => ROOM - MARGIN,
            }
        });
        Self { parameters, accesses, lengths }
    }

    fn check(&self, gpu: &Gpu, kernel: &Kernel) -> Result<(), String> {
        let element = |at: usize| 1000 + at as u32;
        let with_canaries = |length: usize| {
            let mut words = vec![CANARY; MARGIN + ROOM];
            words.splice(MARGIN..MARGIN + length, (0..length).map(element));
            words
        };
        let [source, mut sink] = self.lengths.map(with_canaries);
        let buffers = [&source, &sink].map(|words| gpu.upload(words).unwrap());
        let (mut hash, mut stores) = (0u32, 0);
        for &Access { writes, index } in &self.accesses {
            let inside = Some(index as usize).filter(|&index| index < self.lengths[usize::from(writes)]);
            stores += u32::from(writes);
            match (writes, inside) {
                (true, Some(index)) => sink[MARGIN + index] = stores,
                (true, None) => {}
                (false, _) => hash = hash.wrapping_mul(31).wrapping_add(inside.map_or(0, element)),
            }
        }

        let range = |at: usize| -> Buffer<u32> { buffers[at].slice(MARGIN..MARGIN + self.lengths[at]).unwrap() };
        let result = gpu.buffer::<u32>(2).unwrap();
        let bound = kernel.bind(0, &range(0)).bind(1, &range(1)).bind(2, &result);
        gpu.run(bound.push_values("p", self.parameters).push("readable", self.lengths[0] as u32).groups(1)).unwrap();
        let fault = match (result.to_vec().unwrap(), buffers[1].to_vec().unwrap()) {
            (_, found) if found != sink => "the stores differ",
            (found, _) if found[1] != 0 => "a canary was read",
            (found, _) if found[0] != hash => "the loads differ",
            _ => return Ok(()),
        };
        Err(format!("{fault} on {} with p = {:?} and lengths {:?}", gpu.info().backend, self.parameters, self.lengths))
    }
}

#[test]
fn only_the_accesses_in_range_happen() {
    let (mut failures, mut hoisted, mut merged) = (Failures::default(), 0, 0);
    let options = Options::new().without(Feature::RobustBuffers);
    let seeds = seeds(24);
    for seed in seeds.clone() {
        let mut random = Random(seed);
        let program = Program::new(&mut random);
        let runs: Vec<_> = (0..RUNS).map(|_| Run::new(&program, &mut random)).collect();
        let source = source(&program);
        let module = tools::glsl(&source);
        failures.attempt_on_file(&format!("strays_{seed}.comp"), source.as_bytes(), || {
            let code = module.legalize(&Target::vulkan_1_3(), &options).map_err(|error| error.to_string())?;
            let reports = |what| u64::from(code.report().iter().any(|change| change.what.contains(what)));
            hoisted += reports("tested once");
            merged += reports("share a test");
            devices::all().iter().try_for_each(|gpu| {
                let kernel = gpu.load_with(&module, &options).map_err(|error| error.to_string())?;
                runs.iter().try_for_each(|run| run.check(gpu, &kernel))
            })
        });
        if failures.are_many() {
            break;
        }
    }
    failures.finish();
    let count = seeds.end - seeds.start;
    assert!(hoisted >= count / 3 && merged >= count / 3, "of {count}, {hoisted} were hoisted and {merged} merged");
}
