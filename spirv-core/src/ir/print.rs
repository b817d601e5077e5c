//! The IR as text. Values, locals and labels are numbered as they appear, so that equal programs print alike.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{
    AccessFlags, Bound, Func, Handle, ImageKind, Inst, Key, Local, MatrixOp, Op, Program, Role, Shape, ShapeKind,
    Specials, Stmt,
};
use super::{Type, Value, Var, eval};

impl Program {
    /// One instruction as a line of text.
    pub fn show(&self, value: Value) -> String {
        Printer::new(self).instruction(value)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self);
        for var in self.used_variables() {
            writeln!(f, "{}", printer.declaration(var))?;
        }
        for owner in self.body_owners() {
            let [x, y, z] = self.workgroup_size;
            match owner {
                None if self.stage != crate::Stage::Compute => writeln!(f, "entry {:?}, {} {{", self.name, self.stage)?,
                None => writeln!(f, "entry {:?}, workgroup {x} {y} {z} {{", self.name)?,
                Some(func) => writeln!(f, "function {} {{", printer.function(func))?,
            }
            printer.list(f, self.body(owner), 2)?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

struct Printer<'a> {
    program: &'a Program,
    /// For each sigil, the number of each key.
    numbers: FxHashMap<char, FxHashMap<usize, usize>>,
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program) -> Self {
        Self { program, numbers: FxHashMap::default() }
    }

    /// A name from the module is cut to its letters and digits, so that it cannot pass for syntax.
    fn name(&mut self, sigil: char, key: impl Key, name: Option<&str>) -> String {
        let numbers = self.numbers.entry(sigil).or_default();
        let next = numbers.len();
        let number = *numbers.entry(key.index()).or_insert(next);
        let plain: String = name.unwrap_or_default().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect();
        if plain.is_empty() { format!("{sigil}{number}") } else { format!("{sigil}{number}.{plain}") }
    }

    fn variable(&mut self, var: Var) -> String {
        self.name('@', var, self.program[var].name.as_deref())
    }

    fn function(&mut self, func: Func) -> String {
        self.name('&', func, self.program.functions[func].name.as_deref())
    }

    fn local(&mut self, local: Local) -> String {
        let declared = &self.program[local];
        let name = self.name('$', local, declared.name.as_deref());
        match declared.role {
            Role::Own => name,
            Role::Parameter(_) => format!("parameter {name}"),
            Role::Result(_) => format!("result {name}"),
        }
    }

    fn declaration(&mut self, var: Var) -> String {
        let variable = &self.program[var];
        let space = format!("{:?}", variable.space).to_lowercase();
        let mut text = format!("{space} {}: {}", self.variable(var), shape(&variable.shape));
        text.extend(variable.resource.map(|at| format!(", binding {}:{}", at.set, at.binding)));
        text.extend(variable.initializer.as_ref().map(|bytes| format!(", {} initial bytes", bytes.len())));
        let coherent = variable.coherent || variable.ordered;
        let marks = [(coherent, ", coherent"), (variable.volatile, ", volatile"), (variable.aliased, ", aliased")];
        text.extend(marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1));
        text
    }

    fn operand(&mut self, value: Value) -> String {
        let inst = &self.program[value];
        match (inst.op, inst.ty) {
            (Op::Constant(bits), Type::BOOL) => (bits != 0).to_string(),
            (Op::Constant(bits), Type::I32) => (bits as i32).to_string(),
            (Op::Constant(bits), Type::Data(scalar, _)) if scalar.is_float() => {
                format!("{:?}{}", eval::to_f64(scalar, bits), inst.ty)
            }
            (Op::Constant(bits), Type::Data(scalar, _)) => format!("{}{}", scalar.signed(bits), inst.ty),
            (Op::Constant(_), _) => "null".into(),
            (Op::ConstantVector, _) => format!("({})", self.operands(inst).join(", ")),
            _ => self.name('%', value, None),
        }
    }

    fn operands(&mut self, inst: &Inst) -> Vec<String> {
        inst.args.iter().map(|&arg| self.operand(arg)).collect()
    }

    /// What the operation holds besides its operands.
    fn immediate(&mut self, op: Op) -> Option<String> {
        Some(match op {
            Op::Extract(lane) => format!("lane {lane}"),
            Op::PackedDot { a_signed, b_signed } => format!("signed {a_signed} {b_signed}"),
            Op::Builtin(builtin) => format!("{builtin:?}"),
            Op::Get(local) | Op::Set(local) => self.local(local),
            Op::Unwritten { var, offset } => format!("{} + {offset}", self.variable(var)),
            Op::Call(func) => self.function(func),
            Op::Offset { stride, bound: Bound::Array(length) } => format!("stride {stride} below {length}"),
            Op::Offset { stride, bound } => format!("stride {stride} in {}", format!("{bound:?}").to_lowercase()),
            Op::PointsInto(space) => format!("{space:?}"),
            Op::ArrayLength { offset, stride } => format!("from {offset} stride {stride}"),
            Op::Load(flags) | Op::Store(flags) => return access(flags),
            Op::Atomic(atomic) => format!("{:?} {:?} {:#x}", atomic.op, atomic.scope, atomic.semantics.bits()),
            Op::Barrier { execution, memory, semantics } => {
                let execution = execution.map(|scope| format!("holds {scope:?} ")).unwrap_or_default();
                format!("{execution}orders {memory:?} {:#x}", semantics.bits())
            }
            Op::Subgroup(subgroup) => {
                let mut text = format!("{:?}", subgroup.op);
                text.extend(subgroup.operation.map(|operation| format!(" {operation:?}")));
                text.extend(subgroup.cluster.map(|size| format!(" {size}")));
                text
            }
            Op::Stage(op) => return op.immediate(self.program),
            Op::Image(op) => match op.kind {
                ImageKind::Gather(channel) => format!("channel {channel}"),
                ImageKind::Read(flags) | ImageKind::Write(flags) => return access(flags),
                ImageKind::Atomic(atomic) => return self.immediate(Op::Atomic(atomic)),
                _ => return None,
            },
            Op::Opaque(id) => format!("{:?}", self.program.opaque[id].opcode),
            Op::Matrix(MatrixOp::Load(id) | MatrixOp::Store(id)) => {
                let tile = self.program.matrices.accesses[id];
                format!("{} of {}", if tile.column_major { "columns" } else { "rows" }, tile.element)
            }
            Op::Print(id) => format!("{:?}", self.program.formats[id].text),
            Op::Refusal(id) => format!("{:?}", self.program.refusals[id].to_string()),
            _ => self.variable(op.variable()?),
        })
    }

    fn instruction(&mut self, value: Value) -> String {
        let inst = &self.program[value];
        let (row, mut operands) = (inst.op.row(), self.operands(inst));
        if let Some((_, args)) = inst.as_image() {
            operands = args.named().zip(operands).map(|((name, _), operand)| format!("{name} {operand}")).collect();
        } else if operands.len() > 2 && operands.len() == row.operands.len() {
            // From three operands on, their order is no longer obvious.
            operands = row.operands.iter().zip(operands).map(|(name, operand)| format!("{name} {operand}")).collect();
        }
        let items: Vec<String> = self.immediate(inst.op).into_iter().chain(operands).collect();
        let mut text = String::new();
        // Writing to a string cannot fail.
        if inst.ty != Type::Void {
            let _ = write!(text, "{}: {} = ", self.operand(value), inst.ty);
        }
        let _ = write!(text, "{} {}", row.name, items.join(", "));
        text.truncate(text.trim_end().len());
        let asks = inst.specials == Specials::Ieee && inst.ty.scalar().is_float();
        text.extend([(inst.exact, " exact"), (asks, " ieee")].into_iter().filter(|mark| mark.0).map(|mark| mark.1));
        text
    }

    fn list(&mut self, f: &mut fmt::Formatter<'_>, list: &[Stmt], indent: usize) -> fmt::Result {
        for stmt in list {
            let label = stmt.label().map(|label| self.name('^', label, None)).unwrap_or_default();
            let line = match stmt {
                Stmt::Inst(value) => self.instruction(*value),
                Stmt::If { condition, .. } => format!("if {} {{", self.operand(*condition)),
                Stmt::Switch { selector, .. } => format!("switch {label} on {} {{", self.operand(*selector)),
                Stmt::Loop { .. } => format!("loop {label} {{"),
                Stmt::Block { .. } => format!("block {label} {{"),
                Stmt::Break(target) => format!("break {}", self.name('^', *target, None)),
                Stmt::Return => "return".into(),
            };
            writeln!(f, "{:indent$}{line}", "")?;
            for (at, nested) in stmt.lists().enumerate() {
                match stmt {
                    Stmt::If { .. } if at == 1 && !nested.is_empty() => writeln!(f, "{:indent$}}} else {{", "")?,
                    Stmt::Switch { cases, .. } => {
                        let default = if cases[at].is_default { " and default" } else { "" };
                        writeln!(f, "{:indent$}case {:?}{default}:", "", cases[at].literals)?;
                    }
                    _ => {}
                }
                self.list(f, nested, indent + 2)?;
            }
            if stmt.lists().next().is_some() {
                writeln!(f, "{:indent$}}}", "")?;
            }
        }
        Ok(())
    }
}

fn access(flags: AccessFlags) -> Option<String> {
    let marks =
        [(flags.volatile, "volatile"), (flags.coherent.is_some(), "coherent"), (flags.non_private, "non_private")];
    let marks: Vec<&str> = marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
    (!marks.is_empty()).then(|| marks.join(" "))
}

fn shape(whole: &Shape) -> String {
    match &whole.kind {
        ShapeKind::Data { ty, .. } => ty.to_string(),
        ShapeKind::Array { element, length, stride } => {
            let length = length.map(|length| format!("; {length}")).unwrap_or_default();
            format!("[{}{length}, stride {stride}]", shape(element))
        }
        ShapeKind::Struct { members, .. } => {
            let members: Vec<_> = members.iter().map(|it| format!("{}: {}", it.offset, shape(&it.shape))).collect();
            format!("{{{}}}", members.join(", "))
        }
        ShapeKind::Handle(Handle::Image(image)) => image.to_string(),
        ShapeKind::Handle(Handle::AccelerationStructure) => "acceleration structure".into(),
        ShapeKind::Handle(Handle::Sampler { compares: true }) => "comparison sampler".into(),
        ShapeKind::Handle(Handle::Sampler { compares: false }) => "sampler".into(),
        ShapeKind::Handle(Handle::Literal(sampler)) => format!("sampler {:#x}", sampler.words()[0]),
        ShapeKind::Opaque { .. } => "opaque".into(),
    }
}
