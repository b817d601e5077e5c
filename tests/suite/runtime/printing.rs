//! What kernels print. Each test opens devices of its own, as a device has one callback.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyspv::builder::Builder;
use anyspv::{Gpu, Module, Result};

use super::{assert_refused, load};
use crate::devices;

const COUNT: &str = r#"
    enable wgpu_debug_printf;
    struct Constants { first: u32 }
    var<immediate> constants: Constants;
    fn say(n: u32) { debugPrintf("n = %u", n); }
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { say(constants.first + id.x); }"#;

/// Gives the test a way to take the lines so far.
fn on_each_device(test: impl Fn(&Gpu, &dyn Fn() -> Vec<String>) -> Result<()>) {
    for shared in devices::all() {
        println!("on {shared:?}");
        let (gpu, lines) = (anyspv::open_backend(shared.info().backend).unwrap(), Arc::new(Mutex::new(Vec::new())));
        let sink = lines.clone();
        gpu.on_print(move |line| sink.lock().unwrap().push(line.to_owned()));
        test(&gpu, &|| std::mem::take(&mut lines.lock().unwrap())).unwrap();
    }
}

fn numbers(lines: &[String]) -> Vec<u32> {
    let mut numbers: Vec<u32> = lines.iter().map(|line| line["n = ".len()..].parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn every_type() -> Result<Module> {
    let b = Builder::new("main", [1, 1, 1]);
    let n = b.buffer::<i32>("n").at(0).load();
    let (wide, half) = (n.cast::<i64>() * (1i64 << 33), n.cast::<f32>() / 2.0);
    b.print("%d %ld %hhu %5.1f%%", (n, wide, n.cast::<u8>(), half));
    b.print("%v3u %d %n %s", (b.global_id(), n.cast::<i16>(), n));
    b.finish()
}

#[test]
fn lines_arrive_in_order_before_a_wait_ends() {
    on_each_device(|gpu, take| {
        let (types, count) = (gpu.load(&every_type()?)?.bind("n", &gpu.upload(&[-3])?).groups(1), load(gpu, COUNT));
        let mut recorder = gpu.record();
        recorder.dispatch(types.clone())?.dispatch(count.dispatch().push("first", 0).groups(2))?.dispatch(types)?;
        let batch = recorder.finish()?;
        for first in [0, 1000] {
            if first == 0 { batch.submit()? } else { batch.replay().push("first", first).submit()? }
                .wait(Duration::MAX)?;
            let lines = take();
            assert_eq!(lines[..2], ["-3 -25769803776 253  -1.5%", "0,0,0 -3 %n 4294967293"]);
            assert_eq!(numbers(&lines[2..130]), Vec::from_iter(first..first + 128));
            assert_eq!(lines[130..], lines[..2]);
        }
        Ok(())
    });
}

#[test]
fn too_many_lines_are_counted() {
    on_each_device(|gpu, take| {
        gpu.run(load(gpu, COUNT).dispatch().push("first", 0).threads(128_000))?.wait(Duration::MAX)?;
        let mut lines = take();
        assert_eq!(lines.pop().unwrap(), format!("[{} more lines were dropped]", 128_000 - lines.len()));
        let numbers = numbers(&lines);
        assert!(numbers.len() > 80_000 && numbers.is_sorted_by(|a, b| a < b) && numbers[numbers.len() - 1] < 128_000);
        Ok(())
    });
}

#[test]
fn lines_arrive_though_nobody_waits() {
    on_each_device(|gpu, _| {
        let (sender, lines) = mpsc::channel();
        gpu.on_print(move |line| sender.send(line.to_owned()).unwrap());
        gpu.run(load(gpu, COUNT).dispatch().push("first", 7).groups(1))?;
        let lines: Vec<_> = (0..64).map(|_| lines.recv_timeout(Duration::from_secs(100)).unwrap()).collect();
        assert_eq!(numbers(&lines), Vec::from_iter(7..71));
        Ok(())
    });
}

#[test]
fn a_callback_that_waits_or_panics_stops_nothing_else() {
    on_each_device(|gpu, _| {
        let (dispatch, buffer) = (load(gpu, COUNT).dispatch().push("first", 0).groups(1), gpu.upload(&[5u32])?);
        let (sender, results) = mpsc::channel();
        let inner = buffer.clone();
        gpu.on_print(move |_| sender.send(inner.read_later().and_then(|it| it.wait())).unwrap());
        gpu.run(dispatch.clone())?.wait(Duration::MAX)?;
        assert_refused(results.recv().unwrap(), "a callback of `on_print` cannot wait for the device");

        gpu.on_print(|_| std::panic::resume_unwind(Box::new(())));
        assert_refused(gpu.run(dispatch)?.wait(Duration::MAX), "the callback of `on_print` panicked");
        assert_eq!(buffer.to_vec()?, [5]);
        Ok(())
    });
}
