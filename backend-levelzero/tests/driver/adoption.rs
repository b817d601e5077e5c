//! An application's own context, queue and memory.

use std::ptr::null_mut;

use backend_levelzero::sys::*;
use backend_levelzero::{Application, adopt, adopt_buffer};
use spirv_core::Error;

use crate::Rig;

#[test]
fn adopted_objects_are_used_in_place_and_left_to_their_owner() {
    let Some(_rig) = Rig::new() else { return };
    let ok = |code| assert_eq!(code, ZE_RESULT_SUCCESS);
    let (mut driver, mut device, mut context, mut queue, mut memory) =
        (null_mut(), null_mut(), null_mut(), null_mut(), null_mut());
    // SAFETY: each object is made before its use, and destroyed after the last handle that uses it is dropped.
    unsafe {
        let api = Api::load().unwrap();
        ok(api.zeDriverGet(&mut 1, &mut driver));
        ok(api.zeDeviceGet(driver, &mut 1, &mut device));
        let desc = ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
        ok(api.zeContextCreate(driver, &desc, &mut context));
        let desc = ze_command_queue_desc_t { stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ..Default::default() };
        ok(api.zeCommandQueueCreate(context, device, &desc, &mut queue));
        let desc = ze_host_mem_alloc_desc_t { stype: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, ..Default::default() };
        ok(api.zeMemAllocHost(context, &desc, 32, 16, &mut memory));
        memory.cast::<[u32; 8]>().write([1, 2, 3, 4, 5, 6, 7, 8]);

        let gpu = adopt(Application { driver, device, context, queue_group: 0, queue }).unwrap();
        let tail = memory.byte_add(16);
        for (pointer, len) in [(tail, 5), (memory.byte_add(4), 1), (null_mut(), 1)] {
            assert!(matches!(adopt_buffer::<u32>(&gpu, pointer, len), Err(Error::Argument(_))), "{pointer:p}");
        }
        let buffer = adopt_buffer::<u32>(&gpu, tail, 3).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [5, 6, 7]);
        gpu.fill(&buffer, 9).unwrap();
        drop((gpu, buffer));

        assert_eq!(memory.cast::<[u32; 8]>().read(), [1, 2, 3, 4, 9, 9, 9, 8]);
        ok(api.zeMemFree(context, memory));
        ok(api.zeCommandQueueDestroy(queue));
        ok(api.zeContextDestroy(context));
    }
}
