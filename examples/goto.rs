//! Compiles a tiny language with `goto` through plain blocks. Each invocation replaces one element `x` by a result.

use std::collections::HashMap;
use std::error::Error;

use anyspv::builder::{Builder, Memory, Op, Pointer, Value};
use anyspv::{Gpu, Module};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Counts Collatz steps. The loop is entered at `odd` or at `even`, which no `while` can say.
const COLLATZ: &str = "
        steps = 0 + 0
        if x == 1 goto done
        parity = x % 2
        if parity == 0 goto even
    odd:
        x = x * 3
        x = x + 1
        steps = steps + 1
    even:
        x = x / 2
        steps = steps + 1
        parity = x % 2
        if parity == 0 goto even
        if x > 1 goto odd
    done:
        return steps
";

fn operator(token: &str) -> Result<Op> {
    Ok(match token {
        "+" => Op::Add,
        "-" => Op::Sub,
        "*" => Op::Mul,
        "/" => Op::Div,
        "%" => Op::Rem,
        "==" => Op::Eq,
        "<" => Op::Lt,
        ">" => Op::Gt,
        _ => return Err(format!("unknown operator `{token}`").into()),
    })
}

fn operand<'b>(b: &'b Builder, variables: &HashMap<&str, Pointer<'b>>, token: &str) -> Result<Value<'b>> {
    Ok(match variables.get(token) {
        Some(variable) => variable.load()?,
        None => b.literal(b.ty::<u32>()?, token.parse::<u32>().map_err(|_| format!("unknown variable `{token}`"))?)?,
    })
}

fn compile(source: &str) -> Result<Module> {
    let b = Builder::new("program", [64, 1, 1]);
    let (data, i) = (b.buffer::<u32>("data"), b.global_id().x());
    b.if_(i.ge(data.len()), || b.return_(()));
    let mut variables = HashMap::from([("x", Pointer::from(b.var(data.get(i))))]);

    let labels = source.split_whitespace().filter_map(|token| token.strip_suffix(':'));
    let blocks = labels.map(|label| Ok((label, b.block(label)?))).collect::<Result<HashMap<_, _>>>()?;
    let block = |label: &str| blocks.get(label).copied().ok_or_else(|| format!("unknown label `{label}`"));

    for line in source.lines() {
        let compute = |left, op, right| -> Result<_> {
            Ok(b.apply(operator(op)?, &[operand(&b, &variables, left)?, operand(&b, &variables, right)?])?)
        };
        let next = b.block("")?;
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => b.jump(next)?,
            [label] => {
                let labelled = block(label.trim_end_matches(':'))?;
                b.jump(labelled)?;
                labelled.enter()?;
                b.jump(next)?;
            }
            [name, "=", left, op, right] => {
                let value = compute(left, op, right)?;
                if !variables.contains_key(name) {
                    variables.insert(name, b.declare(Memory::Local, name, value.ty())?);
                }
                variables[name].store(value)?;
                b.jump(next)?;
            }
            ["goto", label] => b.jump(block(label)?)?,
            ["if", left, op, right, "goto", label] => b.branch(compute(left, op, right)?, block(label)?, next)?,
            ["return", result] => {
                data.set(i, operand(&b, &variables, result)?.typed::<u32>()?);
                b.ret(&[])?;
            }
            _ => return Err(format!("cannot read `{}`", line.trim()).into()),
        }
        next.enter()?;
    }
    Ok(b.finish()?)
}

/// Runs the program on the numbers 1 to 500 and checks each count.
pub fn run(gpu: &Gpu) -> Result<()> {
    let numbers: Vec<u32> = (1..=500).collect();
    let data = gpu.upload(&numbers)?;
    gpu.run(gpu.load(&compile(COLLATZ)?)?.bind("data", &data).threads(numbers.len()))?;

    let step = |&x: &u32| (x > 1).then_some(if x % 2 == 0 { x / 2 } else { 3 * x + 1 });
    let expected = numbers.iter().map(|&x| std::iter::successors(Some(x), step).count() as u32 - 1);
    assert_eq!(data.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let gpu = anyspv::open()?;
    run(&gpu).map(|()| println!("the Collatz counts are right on {}", gpu.info().name))
}
