//! Sparks that fly, fall and burn out. Each frame steps the live ones and gathers the survivors, whose number only the
//! device knows. The host looks at each frame while the device works on the next, so it never stalls the queue.

use anyspv::builder::{Builder, Combine, Vec4};
use anyspv::{Buffer, Gpu, Module, Result};

const SPARKS: u32 = 20_000;
const FRAMES: u32 = 40;
const TIME_STEP: f32 = 1.0 / 32.0;
const GRAVITY: f32 = 8.0;

/// Its height, its speed upwards, the time at which it burns out, and its number.
type Spark = [f32; 4];

fn kernel() -> Result<Module> {
    let b = Builder::new("step", [128, 1, 1]);
    let (sparks, survivors) = (b.buffer::<Vec4<f32>>("sparks"), b.buffer::<Vec4<f32>>("survivors"));
    let (count, surviving) = (b.buffer::<u32>("count"), b.buffer::<u32>("surviving"));
    let (now, i) = (b.push_constant::<f32>("now"), b.global_id().x());
    // The last workgroup runs whole, so it may reach past the count.
    b.if_(i.lt(count.get(0)), || {
        let spark = sparks.get(i);
        let speed = spark.y() - GRAVITY * TIME_STEP;
        let height = spark.x() + speed * TIME_STEP;
        b.if_(height.gt(0.0) & now.lt(spark.z()), || {
            survivors.set(
                surviving.at(0).atomic(Combine::Add, 1),
                b.val::<Vec4<f32>>([height, speed, spark.z(), spark.w()]),
            );
        });
    });
    b.finish()
}

/// The same step. Every number has few bits, so nothing is rounded and the device must agree exactly.
fn step_on_host(sparks: &mut Vec<Spark>, now: f32) {
    sparks.retain_mut(|[height, speed, end, _]| {
        *speed -= GRAVITY * TIME_STEP;
        *height += *speed * TIME_STEP;
        *height > 0.0 && now < *end
    });
}

struct Swarm {
    sparks: Buffer<Spark>,
    count: Buffer<u32>,
}

/// Gives the number of sparks in each frame.
pub fn run(gpu: &Gpu) -> Result<Vec<usize>> {
    let spark = |number: u32| [1.0, (number % 61) as f32 / 8.0, (number % 37) as f32 / 32.0, number as f32];
    let mut model: Vec<Spark> = (0..SPARKS).map(spark).collect();
    let step = gpu.load(&kernel()?)?;
    let mut old = Swarm { sparks: gpu.upload(&model)?, count: gpu.upload(&[SPARKS])? };
    let mut new = Swarm { sparks: gpu.buffer(model.len())?, count: gpu.buffer(1)? };

    let (mut behind, mut counts) = (None, Vec::new());
    for frame in 0..=FRAMES {
        let now = frame as f32 * TIME_STEP;
        gpu.fill(&new.count, 0)?;
        let from = step.bind("sparks", &old.sparks).bind("count", &old.count);
        let to = from.bind("survivors", &new.sparks).bind("surviving", &new.count);
        gpu.run(to.push("now", now).threads_from(&old.count).label("step"))?;
        let current = (now, new.count.read_later()?, new.sparks.read_later()?);
        std::mem::swap(&mut old, &mut new);

        let Some((then, count, sparks)) = behind.replace(current) else { continue };
        let mut sparks = sparks.wait()?;
        sparks.truncate(count.wait()?[0] as usize);
        // Survivors are gathered in any order.
        sparks.sort_by(|a, b| a[3].total_cmp(&b[3]));
        step_on_host(&mut model, then);
        assert!(sparks == model, "frame {} is wrong", frame - 1);
        counts.push(sparks.len());
    }
    Ok(counts)
}

#[cfg(not(test))]
fn main() -> Result<()> {
    let gpu = anyspv::open()?;
    println!("sparks in each frame, on {}: {:?}", gpu.info().name, run(&gpu)?);
    Ok(())
}
