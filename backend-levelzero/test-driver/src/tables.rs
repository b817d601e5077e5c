//! What the loader asks a driver for: a table of calls for each kind of object.

use level_zero_sys::*;

use crate::{destroy, device, kernel, list, memory, queue};

/// A newer loader's tables are longer. It has zeroed them, and their first entries are ours.
macro_rules! tables {
    ($($getter:ident($table:ty) { $($entry:ident: $call:expr,)* })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(_: ze_api_version_t, table: *mut $table) -> ze_result_t {
            // SAFETY: the loader passes a table of at least this version.
            let table = unsafe { &mut *table };
            $(table.$entry = Some($call);)*
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t) {
        pfnInit: device::init,
    }
    zeGetDriverProcAddrTable(ze_driver_dditable_t) {
        pfnGet: device::drivers,
        pfnGetApiVersion: device::api_version,
        pfnGetProperties: device::driver_properties,
        pfnGetExtensionProperties: device::extensions,
    }
    zeGetDeviceProcAddrTable(ze_device_dditable_t) {
        pfnGet: device::devices,
        pfnGetStatus: device::status,
        pfnGetProperties: device::properties,
        pfnGetComputeProperties: device::compute_properties,
        pfnGetModuleProperties: device::module_properties,
        pfnGetCommandQueueGroupProperties: device::queue_groups,
    }
    zeGetContextProcAddrTable(ze_context_dditable_t) {
        pfnCreate: memory::create_context,
        pfnDestroy: destroy::<memory::Context, _>,
    }
    zeGetMemProcAddrTable(ze_mem_dditable_t) {
        pfnAllocDevice: memory::allocate_device,
        pfnAllocHost: memory::allocate_host,
        pfnFree: memory::free,
        pfnGetAddressRange: memory::address_range,
    }
    zeGetModuleProcAddrTable(ze_module_dditable_t) {
        pfnCreate: kernel::create_module,
        pfnDestroy: destroy::<kernel::Module, _>,
        pfnGetNativeBinary: kernel::native_binary,
    }
    zeGetModuleBuildLogProcAddrTable(ze_module_build_log_dditable_t) {
        pfnGetString: kernel::log_string,
        pfnDestroy: destroy::<kernel::Log, _>,
    }
    zeGetKernelProcAddrTable(ze_kernel_dditable_t) {
        pfnCreate: kernel::create_kernel,
        pfnDestroy: destroy::<kernel::Kernel, _>,
        pfnSetGroupSize: kernel::set_group_size,
        pfnSetArgumentValue: kernel::set_argument,
        pfnSetIndirectAccess: kernel::set_indirect_access,
    }
    zeGetCommandListProcAddrTable(ze_command_list_dditable_t) {
        pfnCreate: list::create_list,
        pfnDestroy: destroy::<list::List, _>,
        pfnClose: list::close,
        pfnAppendBarrier: list::append_barrier,
        pfnAppendMemoryCopy: list::append_copy,
        pfnAppendMemoryFill: list::append_fill,
        pfnAppendLaunchKernel: list::append_launch,
        pfnAppendLaunchKernelIndirect: list::append_indirect_launch,
        pfnAppendWriteGlobalTimestamp: list::append_timestamp,
    }
    zeGetCommandQueueProcAddrTable(ze_command_queue_dditable_t) {
        pfnCreate: queue::create_queue,
        pfnDestroy: destroy::<queue::Queue, _>,
        pfnExecuteCommandLists: queue::execute,
    }
    zeGetFenceProcAddrTable(ze_fence_dditable_t) {
        pfnCreate: queue::create_fence,
        pfnDestroy: destroy::<queue::Fence, _>,
        pfnHostSynchronize: queue::wait,
    }
}
