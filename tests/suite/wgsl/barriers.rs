//! Barriers at random places in random control flow. No data passes through them, so the WGSL must give what the same
//! program gives without them, and the CPU device must find every barrier reached by all invocations.

use anyspv::{Gpu, Module, cpu};

use super::wgsl;
use crate::devices;
use crate::tools::glsl;

const INVOCATIONS: usize = 8;

struct Generator(u64);

impl Generator {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % bound
    }

    /// A number that is the same in all invocations and provably so, or the same but not provably, or not the same.
    fn number(&mut self) -> String {
        let source = ["uint(data.length())", "gl_NumWorkGroups.x", "data[8]", "x", "x"][self.below(5) as usize];
        format!("(({source} + {}u) % 3u)", self.below(3))
    }

    fn list(&mut self, depth: u32, in_loop: bool) -> String {
        (0..1 + self.below(3)).map(|_| self.statement(depth, in_loop)).collect()
    }

    fn statement(&mut self, depth: u32, in_loop: bool) -> String {
        let (number, step) = (self.number(), self.below(1000));
        let mut inner = |in_loop| self.list(depth.saturating_sub(1), in_loop);
        match (step % 9, depth) {
            (0, _) => "barrier();".into(),
            (1, _) if in_loop => format!("if ({number} == 0u) {};", ["break", "continue"][step as usize % 2]),
            (2, _) if step % 4 == 0 => format!("if ({number} == 0u) {{ data[i] = x; return; }}"),
            (3 | 4, 1..) => format!("if ({number} != 0u) {{ {} }} else {{ {} }}", inner(in_loop), inner(in_loop)),
            (5 | 6, 1..) => format!("for (uint k = {number}; k < 3u; k++) {{ x += k; {} }}", inner(true)),
            (7, 1..) => {
                let [a, b, c] = [in_loop; 3].map(inner);
                format!("switch ({number}) {{ case 2u: {{ {a} }} default: {{ {b} }} break; case 0u: {{ {c} }} }}")
            }
            _ => format!("x = x * 5u + {step}u; x ^= x >> 3;"),
        }
    }
}

fn run(gpu: &Gpu, module: &Module) -> Vec<u32> {
    let data = gpu.upload(&[3u32, 1, 4, 15, 9, 2, 6, 5, 35]).unwrap();
    gpu.run(gpu.load(module).unwrap().bind("0:0", &data).groups(1)).unwrap();
    data.to_vec().unwrap()
}

#[test]
fn every_barrier_ends_up_uniform_and_changes_no_result() {
    let (checker, findings) = cpu::Config::new().open_checking().unwrap();
    let mut votes = 0;
    for seed in 0..std::env::var("ANYSPV_CASES").map_or(12, |n| n.parse().unwrap()) {
        let mut generator = Generator(seed);
        let body: String = (0..2).map(|_| generator.list(3, false)).collect();
        let source = format!(
            "layout(local_size_x = {INVOCATIONS}) in; layout(binding = 0) buffer Data {{ uint data[]; }};
             void main() {{ uint i = gl_LocalInvocationIndex, x = data[i]; {body} data[i] = x; }}"
        );
        let expected = run(&checker, &glsl(&source.replace("barrier();", "x += 0u;")));
        let text = wgsl(&glsl(&source)).unwrap();
        votes += text.matches("workgroupUniformLoad").count();
        let printed = Module::from_wgsl(&text).unwrap();
        for gpu in devices::all().iter().filter(|_| seed < 4).chain([&checker]) {
            assert_eq!(run(gpu, &printed), expected, "seed {seed} on {gpu:?}:\n{source}");
        }
    }
    assert!(votes > 0);
    assert_eq!(findings.take(), []);
}
