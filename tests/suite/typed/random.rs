//! Random layouts, with any gaps and no alignment. rustc must find each scalar at the offset that the module gave it.

use std::fmt::Write;
use std::fs;

use anyspv::Module;
use anyspv::typed::Generator;

use super::rustc;
use crate::generated::random::Random;
use crate::generated::seeds;
use crate::tools;

/// Prints a type that was read from bytes which count upwards. `Debug` shows its scalars in memory order, and no padding.
const SHOW: &str = "fn show<T: anyspv::typed::bytemuck::Pod + std::fmt::Debug>() {
    let bytes: Vec<u8> = (0..size_of::<T>()).map(|at| (at % 251) as u8).collect();
    println!(\"{:?}\", anyspv::typed::bytemuck::pod_read_unaligned::<T>(&bytes));
}";

#[derive(Clone)]
struct Layout {
    id: String,
    /// The offset and the size of each scalar, in memory order.
    scalars: Vec<(usize, usize)>,
}

impl Layout {
    fn size(&self) -> usize {
        self.scalars.last().map_or(0, |(offset, size)| offset + size)
    }

    fn at(&self, start: usize) -> impl Iterator<Item = (usize, usize)> {
        self.scalars.iter().map(move |&(offset, size)| (start + offset, size))
    }
}

struct Types {
    random: Random,
    decorations: String,
    declarations: String,
    made: Vec<Layout>,
}

impl Types {
    fn gap(&mut self) -> usize {
        self.random.pick(&[0, 0, 0, 1, 2, 4, 12])
    }

    fn any(&mut self, depth: usize) -> Layout {
        let layout = match self.random.below(if depth == 0 { 1 } else { 6 }) {
            0 => {
                let (size, lanes) = (self.random.pick(&[1, 2, 4, 8]), self.random.pick(&[1, 1, 2, 3, 4]));
                let scalars = (0..lanes).map(|lane| (lane * size, size)).collect();
                return Layout { id: format!("%u{size}x{lanes}"), scalars };
            }
            1 if !self.made.is_empty() => return self.made[self.random.below(self.made.len())].clone(),
            1..=3 => self.array(depth - 1),
            _ => self.structure(depth - 1, 1),
        };
        self.made.push(layout.clone());
        layout
    }

    fn array(&mut self, depth: usize) -> Layout {
        let element = self.any(depth);
        let (id, length) = (format!("%t{}", self.made.len()), 1 + self.random.below(3));
        let stride = element.size() + self.gap();
        writeln!(self.decorations, "OpDecorate {id} ArrayStride {stride}").unwrap();
        writeln!(self.declarations, "{id} = OpTypeArray {} %n{length}", element.id).unwrap();
        Layout { id, scalars: (0..length).flat_map(|index| element.at(index * stride)).collect() }
    }

    fn structure(&mut self, depth: usize, least_members: usize) -> Layout {
        let members: Vec<_> = (0..least_members + self.random.below(3)).map(|_| self.any(depth)).collect();
        let mut whole = Layout { id: format!("%t{}", self.made.len()), scalars: Vec::new() };
        let mut order: Vec<_> = members.iter().enumerate().collect();
        order.rotate_left(self.random.below(members.len()));
        for (position, member) in order {
            let offset = whole.size() + self.gap();
            writeln!(self.decorations, "OpMemberDecorate {} {position} Offset {offset}", whole.id).unwrap();
            whole.scalars.extend(member.at(offset));
        }
        let ids: Vec<_> = members.iter().map(|member| member.id.as_str()).collect();
        writeln!(self.declarations, "{} = OpTypeStruct {}", whole.id, ids.join(" ")).unwrap();
        whole
    }
}

/// A module with one buffer, of the type `Root`.
fn random_module(seed: u64) -> (Module, Layout) {
    let mut types =
        Types { random: Random(seed), decorations: String::new(), declarations: String::new(), made: vec![] };
    for size in [1, 2, 4, 8] {
        let vectors = [2, 3, 4].map(|lanes| format!("%u{size}x{lanes} = OpTypeVector %u{size}x1 {lanes}\n"));
        writeln!(types.declarations, "%u{size}x1 = OpTypeInt {} 0\n{}", 8 * size, vectors.concat()).unwrap();
    }
    types.declarations += &[1, 2, 3].map(|n| format!("%n{n} = OpConstant %u4x1 {n}\n")).concat();
    let root = types.structure(3, 2);
    let (Types { decorations, declarations, .. }, id) = (types, &root.id);
    let module = tools::assemble(&format!(
        "OpCapability Shader OpCapability Int8 OpCapability Int16 OpCapability Int64 OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1 OpName {id} \"Root\"
        OpDecorate {id} Block OpDecorate %data DescriptorSet 0 OpDecorate %data Binding 0 {decorations}
        %void = OpTypeVoid %signature = OpTypeFunction %void {declarations}
        %null = OpConstantNull {id} %pointer = OpTypePointer StorageBuffer {id} %data = OpVariable %pointer StorageBuffer
        %main = OpFunction %void None %signature %entry = OpLabel OpStore %data %null OpReturn OpFunctionEnd"
    ));
    (module, root)
}

#[test]
fn every_scalar_keeps_its_offset() {
    let (mut items, mut calls, mut roots) = (String::from(SHOW), String::new(), Vec::new());
    for seed in seeds(40) {
        let (module, root) = random_module(seed);
        let source = Generator::new().generate(&format!("seed_{seed}"), &module);
        items += &source.unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}"));
        calls += &format!("show::<seed_{seed}::Root>();\n");
        roots.push((seed, root));
    }
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("layouts.rs");
    fs::write(&source, format!("{items}\nfn main() {{\n{calls}}}")).unwrap();
    let printed = rustc::stdout(&mut rustc::program(&source, folder.path()));

    assert_eq!(printed.lines().count(), roots.len());
    for (line, (seed, root)) in printed.lines().zip(roots) {
        let found: Vec<u64> = line.split([' ', ',', '[', ']']).filter_map(|word| word.parse().ok()).collect();
        let value =
            |(offset, size)| (offset..offset + size).rfold(0, |high: u64, at: usize| high << 8 | (at % 251) as u64);
        assert_eq!(found, root.scalars.into_iter().map(value).collect::<Vec<_>>(), "seed {seed}: {line}");
    }
}
