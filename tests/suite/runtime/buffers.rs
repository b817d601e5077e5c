//! Allocation, transfers, copies and fills.

use anyspv::Error;

use super::{assert_refused, on_each_device};

/// Bytes with no short period, so that a misplaced chunk shows.
fn noise(len: usize) -> Vec<u8> {
    (0..len as u64).map(|index| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

#[test]
fn new_buffers_are_zeroed_even_in_reused_memory() {
    on_each_device(|gpu| {
        for _ in 0..4 {
            for buffer in [gpu.buffer::<u32>(1001)?, gpu.host_buffer(1001)?] {
                assert_eq!(buffer.to_vec()?, [0; 1001]);
                buffer.write(&[u32::MAX; 1001])?;
            }
        }
        Ok(())
    });
}

#[test]
fn every_size_comes_back_whole() {
    for len in [0, 1, 2, 3, 5, 17, 65_536, 65_540, (17 << 20) + 3] {
        let bytes = noise(len);
        on_each_device(|gpu| {
            assert!(gpu.upload(&bytes)?.to_vec()? == bytes, "{len} bytes");
            let (host, device, back) = (gpu.host_buffer(len)?, gpu.buffer(len)?, gpu.host_buffer(len)?);
            host.write(&bytes)?;
            gpu.copy(&host, &device)?;
            host.write(&vec![0; len])?;
            gpu.copy(&device, &back)?;
            assert!(back.to_vec()? == bytes, "{len} bytes through host buffers");
            Ok(())
        });
    }
}

#[test]
fn ranges_at_odd_offsets_leave_their_neighbours_alone() {
    on_each_device(|gpu| {
        let mut model = noise(64);
        let buffer = gpu.upload(&model)?;
        for (start, len) in [(0, 1), (1, 2), (3, 2), (5, 11), (8, 8), (2, 0), (7, 24)] {
            let range = buffer.slice(start..start + len)?;
            let bytes: Vec<_> = (0..len).map(|index| (start * 16 + index) as u8).collect();
            range.write(&bytes)?;
            model[start..][..len].copy_from_slice(&bytes);
            assert_eq!(range.to_vec()?, bytes);

            gpu.copy(&range, &buffer.slice(33..)?.slice(..len)?)?;
            model.copy_within(start..start + len, 33);
            assert_eq!(buffer.to_vec()?, model);

            gpu.fill(&range, 0xa5)?;
            model[start..][..len].fill(0xa5);
            assert_eq!(buffer.to_vec()?, model);
        }
        Ok(())
    });
}

#[test]
fn a_fill_takes_elements_of_any_size() {
    on_each_device(|gpu| {
        let halves = gpu.buffer::<u16>(8)?;
        gpu.fill(&halves.slice(1..7)?, 0x1234)?;
        assert_eq!(halves.to_vec()?, [0, 0x1234, 0x1234, 0x1234, 0x1234, 0x1234, 0x1234, 0]);

        let doubles = gpu.buffer::<f64>(300_000)?;
        gpu.fill(&doubles, 0.1)?;
        assert!(doubles.to_vec()?.iter().all(|&value| value == 0.1));

        let triples = gpu.buffer::<[u8; 3]>(4)?;
        gpu.fill(&triples.slice(1..)?, [1, 2, 3])?;
        assert_eq!(triples.cast::<u8>()?.to_vec()?, [0, 0, 0, 1, 2, 3, 1, 2, 3, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn mistakes_are_refused_and_change_nothing() {
    on_each_device(|gpu| {
        let buffer = gpu.upload(&[1u16, 2, 3])?;
        assert_refused(buffer.write(&[9, 9]), "the data has 2 elements and the buffer 3");
        assert_refused(buffer.read(&mut [0; 4]), "the data has 4 elements and the buffer 3");
        assert_refused(buffer.slice(2..4), "2..4 is not a range of a buffer of 3 elements");
        assert_refused(buffer.slice(..=usize::MAX), "is not a range");
        assert_refused(buffer.cast::<u32>(), "6 bytes are not a whole number of 4-byte elements");
        assert_refused(gpu.copy(&buffer.slice(..2)?, &buffer.slice(1..)?), "overlaps");
        assert_refused(gpu.copy(&buffer.slice(..1)?, &buffer.slice(1..)?), "has 1 elements and its destination 2");
        assert!(matches!(gpu.buffer::<u64>(usize::MAX), Err(Error::Limit { .. })));
        assert!(matches!(gpu.buffer::<u8>(1 << 50), Err(Error::Limit { .. } | Error::OutOfMemory(_))));
        assert_eq!(buffer.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn reused_memory_shows_nothing_of_its_last_owner() {
    on_each_device(|gpu| {
        let kernel = super::load(gpu, super::AXPY);
        for _ in 0..3 {
            drop(gpu.upload(&[0xffu8; 1024])?);
            // The kernel reads whole words, and so may see the padding after these bytes.
            let (odd, y) = (gpu.upload(&[1u8; 1001])?, gpu.buffer::<u32>(256)?);
            gpu.run(kernel.bind("x", &odd).bind("y", &y).push("a", 1).threads(256))?;
            let found = y.to_vec()?;
            assert!(found[..250] == [0x0101_0101; 250] && found[250..].iter().all(|&word| word <= 1), "{found:x?}");
        }
        Ok(())
    });
}

#[test]
fn a_range_knows_its_place() {
    on_each_device(|gpu| {
        let (x, other) = (gpu.scratch::<u32>(10)?, gpu.buffer::<u32>(10)?);
        let (front, back) = (x.slice(..4)?, x.slice(4..)?);
        assert_eq!([front.byte_offset(), back.byte_offset()], [0, 16]);
        assert!(x.overlaps(&back) && back.cast::<u8>()?.overlaps(&x.slice(3..5)?));
        assert!(!front.overlaps(&back) && !x.overlaps(&x.slice(2..2)?) && !x.overlaps(&other));
        assert!(gpu.owns(&back) && !anyspv::cpu::Config::new().open()?.owns(&back));
        assert_refused(gpu.scratch::<u64>(usize::MAX / 9), "the size of the buffer");
        Ok(())
    });
}
