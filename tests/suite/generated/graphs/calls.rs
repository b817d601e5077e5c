//! How the data gets into a function and out again.

use spirv::{Op, StorageClass};

use super::super::assembler::{Assembler, Id};
use super::{Carrier, DATA, Function, Passing};

const LONG: u32 = 70;

/// A variable that holds the data.
#[derive(Clone, Copy)]
pub struct Storage {
    variable: Id,
    carrier: Carrier,
    passing: Passing,
}

pub struct Callee {
    id: Id,
    result: Id,
    carrier: Carrier,
    passing: Passing,
    /// The variable of [`Passing::Global`].
    global: Option<Id>,
}

impl Carrier {
    fn ty(self, asm: &mut Assembler) -> Id {
        let uint = asm.int(32);
        match self {
            Self::Struct => {
                let pair = asm.vector(uint, 2);
                asm.ty(Op::TypeStruct, &[uint, pair])
            }
            Self::Array => asm.array(uint, DATA as u32),
            Self::LongArray => asm.array(uint, LONG),
        }
    }

    /// The indices that lead to each word of the data.
    fn paths(self) -> [&'static [u32]; DATA] {
        match self {
            Self::Struct => [&[1, 1], &[0], &[1, 0]],
            Self::Array => [&[0], &[1], &[2]],
            Self::LongArray => [&[LONG - 1], &[0], &[33]],
        }
    }
}

impl Storage {
    fn pointers(self, asm: &mut Assembler) -> [Id; DATA] {
        let class = if self.passing == Passing::Global { StorageClass::Private } else { StorageClass::Function };
        let uint = asm.int(32);
        let pointer = asm.pointer(class, uint);
        self.carrier.paths().map(|path| {
            let operands: Vec<Id> = [self.variable].into_iter().chain(path.iter().map(|&at| asm.u32(at))).collect();
            asm.value(Op::AccessChain, pointer, &operands)
        })
    }

    pub fn load(self, asm: &mut Assembler) -> [Id; DATA] {
        self.pointers(asm).map(|pointer| asm.word(Op::Load, &[pointer]))
    }

    fn store(self, asm: &mut Assembler, data: &[Id]) {
        for (pointer, &word) in self.pointers(asm).into_iter().zip(data) {
            asm.emit(Op::Store, &[pointer, word]);
        }
    }

    fn load_whole(self, asm: &mut Assembler) -> Id {
        let ty = self.carrier.ty(asm);
        asm.value(Op::Load, ty, &[self.variable])
    }

    /// Gives the instruction that returns the data.
    pub fn give_back(self, asm: &mut Assembler, data: &[Id]) -> (Op, Vec<Id>) {
        self.store(asm, data);
        match self.passing {
            Passing::Value => (Op::ReturnValue, vec![self.load_whole(asm)]),
            Passing::Pointer | Passing::Global => (Op::Return, Vec::new()),
        }
    }
}

impl Callee {
    /// `declare` adds the function's variables, which must come first. `body` finds the data in the storage.
    pub fn define<T>(
        asm: &mut Assembler,
        &Function { carrier, passing, .. }: &Function,
        declare: impl FnOnce(&mut Assembler) -> T,
        body: impl FnOnce(&mut Assembler, T, Storage),
    ) -> Self {
        let (ty, void) = (carrier.ty(asm), asm.ty(Op::TypeVoid, &[]));
        let global = (passing == Passing::Global).then(|| asm.zeroed_variable(StorageClass::Private, ty));
        let (result, parameter) = match passing {
            Passing::Value => (ty, Some(ty)),
            Passing::Pointer => (void, Some(asm.pointer(StorageClass::Function, ty))),
            Passing::Global => (void, None),
        };
        let id = asm.function(result, parameter.as_slice(), |asm, parameters| {
            let declared = declare(asm);
            let variable = match passing {
                Passing::Value => {
                    let own = asm.variable(StorageClass::Function, ty);
                    asm.emit(Op::Store, &[own, parameters[0]]);
                    own
                }
                Passing::Pointer => parameters[0],
                Passing::Global => global.unwrap(),
            };
            body(asm, declared, Storage { variable, carrier, passing });
        });
        Self { id, result, carrier, passing, global }
    }

    /// Where a caller puts the data. This must come at the start of that function.
    pub fn declare_carrier(&self, asm: &mut Assembler) -> Storage {
        let ty = self.carrier.ty(asm);
        let variable = self.global.unwrap_or_else(|| asm.zeroed_variable(StorageClass::Function, ty));
        Storage { variable, carrier: self.carrier, passing: self.passing }
    }

    pub fn call(&self, asm: &mut Assembler, storage: Storage, data: &[Id]) -> [Id; DATA] {
        storage.store(asm, data);
        let argument = match self.passing {
            Passing::Value => Some(storage.load_whole(asm)),
            Passing::Pointer => Some(storage.variable),
            Passing::Global => None,
        };
        let result = asm.value(Op::FunctionCall, self.result, &[&[self.id], argument.as_slice()].concat());
        match self.passing {
            Passing::Value => {
                self.carrier.paths().map(|path| asm.word(Op::CompositeExtract, &[&[result], path].concat()))
            }
            Passing::Pointer | Passing::Global => storage.load(asm),
        }
    }
}
