//! Compiled by a test, with the modules that it generates. Every number is written by name on one side, and read by name
//! on the other.

#![forbid(unsafe_code, non_ascii_idents)]
#![deny(warnings, missing_docs)]

#[path = "../../devices.rs"]
mod devices;

use anyspv::typed::{WithHeader, f16};
use anyspv::{Format, Gpu, Result, Sampler};

include!(concat!(env!("OUT_DIR"), "/all.rs"));

macro_rules! check_layout {
    ($gpu:ident, $module:ident, header: $header:literal, stride: $stride:literal) => {{
        use $module::{DataHeader, Inner, Item, main};
        assert_eq!((size_of::<DataHeader>(), size_of::<Item>()), ($header, $stride));
        let data = &WithHeader::zeroed($gpu, 3)?;
        $gpu.run(main::Kernel::load($gpu)?.dispatch(main::Arguments { data }).groups(1))?;
        let rows = [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]];
        assert_eq!(data.header().to_vec()?, [DataHeader::new(3, rows.map(Into::into))]);
        let written = Item {
            a: -7,
            v: [8.0, 9.0, 10.0],
            f: 11.0,
            m: [[12.0, 13.0, 14.0], [15.0, 16.0, 17.0], [18.0, 19.0, 20.0]].map(Into::into),
            s: [21.0f32, 22.0, 23.0].map(Into::into),
            inner: Inner::new([24.0, 25.0, 26.0], f16::from_f32(27.0), 28),
            inners: [Inner::default(), Inner::new([29.0, 30.0, 31.0], f16::from_f32(32.0), 33)],
            big: 34 << 40,
            t: -35,
            ..Item::default()
        };
        assert_eq!(data.elements().to_vec()?, [Item::default(), written, Item::default()]);
    }};
}

fn layouts(gpu: &Gpu) -> Result<()> {
    check_layout!(gpu, std140, header: 64, stride: 192);
    check_layout!(gpu, std430, header: 32, stride: 160);
    check_layout!(gpu, scalar, header: 32, stride: 136);
    Ok(())
}

fn stripped_names(gpu: &Gpu) -> Result<()> {
    use stripped::main::{Arguments, Kernel};
    let data = WithHeader::zeroed(gpu, 2)?;
    gpu.run(Kernel::load(gpu)?.dispatch(Arguments { binding_0_0: &data }).groups(1))?;
    let item = data.elements().to_vec()?[1];
    assert_eq!((data.header().to_vec()?[0].member_0, item.member_6[1].member_2, item.member_8), (2, 33, -35));
    Ok(())
}

fn uniforms_and_push_constants(gpu: &Gpu) -> Result<()> {
    use constants::main::{Arguments, Kernel};
    use constants::{Pair, Settings, Spaced};
    assert_eq!((size_of::<Spaced>(), size_of::<Settings>()), (64, 160));
    let turn = [[0.0; 3], [0.0; 3], [0.0, 2.0, 0.0]].map(Into::into);
    let points = [[0.0; 3], [0.0, 0.0, 5.0]].map(Into::into);
    let arguments = Arguments {
        echo: &gpu.buffer(10)?,
        settings: &gpu.upload(&[Settings::new(1.0, turn, Spaced::new(0.0, [0.0, 3.0], 4), points)])?,
        matrix: &gpu.upload(&[[[0.0; 4], [0.0; 4], [0.0; 4], [6.0, 0.0, 0.0, 0.0]]])?,
        first: 7,
        turn: [[0.0; 3], [0.0, 0.0, 8.0]].map(Into::into),
        pair: Pair::new(0.0, [0.0, 9.0, 0.0]),
        last: -10,
    };
    gpu.run(Kernel::load(gpu)?.dispatch(arguments).groups(1))?;
    assert_eq!(arguments.echo.to_vec()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, -10.0]);
    Ok(())
}

fn a_member_in_the_padding_of_an_array(gpu: &Gpu) -> Result<()> {
    use tight::main::{Arguments, Kernel};
    let data = &gpu.buffer::<tight::Tight>(1)?;
    gpu.run(Kernel::load(gpu)?.dispatch(Arguments { data }).groups(1))?;
    let read = data.to_vec()?[0];
    assert_eq!((read.list.first.map(u32::from), read.list.last, read.after), ([1, 2], 3, 4));
    Ok(())
}

fn kernel_arguments(gpu: &Gpu) -> Result<()> {
    use arguments::fill::{Arguments, Kernel};
    use arguments::{Packed, Pair};
    assert_eq!(size_of::<Packed>(), 25);
    let out = &gpu.buffer(2)?;
    let arguments = Arguments { out, tag: 1, argument_2: [2.0, 3.0, 4.0], pair: Pair::new(0, 5 << 50) };
    gpu.run(Kernel::load(gpu)?.dispatch(arguments).groups(1))?;
    assert_eq!(out.to_vec()?, [Packed::default(), Packed::new(1, 5 << 50, [2.0, 3.0, 4.0])]);
    Ok(())
}

fn images_arrays_and_options(gpu: &Gpu) -> Result<()> {
    use handles::main::{Arguments, Kernel, SPEC_LENGTH, SPEC_SCALE, options};
    let image = |value: f32| {
        let image = gpu.image(Format::R32Float, [1, 1])?;
        gpu.fill_image(&image, value).map(|_| image)
    };
    let arguments = Arguments {
        echo: &gpu.buffer(4)?,
        parts: &[&gpu.upload(&[0.0, 0.0])?, &gpu.upload(&[0.0, 2.0])?],
        combined: &[(&image(0.0)?, Sampler::NEAREST), (&image(2.0)?, Sampler::NEAREST)],
        apart: &image(3.0)?,
        nearest: Sampler::NEAREST,
        stored: &image(4.0)?,
    };
    gpu.run(Kernel::load(gpu)?.dispatch(arguments).groups(1))?;
    assert_eq!(arguments.echo.to_vec()?, [1.0, 2.0, 3.0, 4.0]);
    gpu.run(Kernel::load_with(gpu, &options().spec(SPEC_SCALE, 8.0))?.dispatch(arguments).groups(1))?;
    assert_eq!(arguments.echo.to_vec()?[0], 16.0);
    let refusal = Kernel::load_with(gpu, &options().spec(SPEC_LENGTH, 3)).unwrap_err().to_string();
    assert!(refusal.starts_with("these options change the type of binding `parts`"), "{refusal}");
    Ok(())
}

fn hostile_names(gpu: &Gpu) -> Result<()> {
    assert_eq!(names::u3c0::ENTRY_POINT, "π");
    names::self_::Kernel::load(gpu)?;
    names::compute::Kernel::load(gpu)?;
    let _: (names::Kernel, names::Option, names::Self_);
    Ok(())
}

fn main() -> Result<()> {
    assert_eq!((size_of::<drawing::Camera>(), size_of::<drawing::paint::PushConstants>()), (80, 16));
    assert_eq!(size_of::<deep::Level47>(), 4);
    for gpu in devices::all() {
        eprintln!("on {}", gpu.info().backend);
        layouts(gpu)?;
        stripped_names(gpu)?;
        uniforms_and_push_constants(gpu)?;
        a_member_in_the_padding_of_an_array(gpu)?;
        kernel_arguments(gpu)?;
        images_arrays_and_options(gpu)?;
        hostile_names(gpu)?;
    }
    println!("checked");
    Ok(())
}
