//! `cargo xtask bindings`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// The calls that `Api` loads, after their prefix `ze`.
const CALLS: &[&str] = &[
    "Init",
    "Driver(Get|GetProperties)",
    "Device(Get|GetStatus|Get(|Compute|Module|CommandQueueGroup)Properties)",
    "Context(Create|Destroy)",
    "Mem(AllocDevice|AllocHost|Free|GetAddressRange)",
    "Module(Create|Destroy|GetNativeBinary|BuildLogGetString|BuildLogDestroy)",
    "Kernel(Create|Destroy|SetArgumentValue|SetGroupSize|SetIndirectAccess)",
    "CommandList(Create|Destroy|Close)",
    "CommandListAppend(Barrier|LaunchKernel|LaunchKernelIndirect|MemoryCopy|MemoryFill|WriteGlobalTimestamp)",
    "CommandQueue(Create|Destroy|ExecuteCommandLists)",
    "Fence(Create|Destroy|HostSynchronize)",
];

/// What no call's signature leads to: the test driver's tables, and the names of flags.
const TYPES: &[&str] = &[
    "ze_(global|driver|device|context|mem|module|module_build_log|kernel|command_list|command_queue|fence)_dditable_t",
    "ze_(init|device_property|device_module|command_queue_group_property|kernel_indirect_access)_flag_t",
];

const NOTICE: &str = "// From the oneAPI Level Zero headers: Copyright (C) 2019-2021 Intel Corporation, MIT licence.
// Do not edit; `cargo xtask bindings` writes this file.";

#[derive(clap::Args)]
pub struct Bindings {
    /// The folder of ze_api.h and ze_ddi.h, version 1.4, as Debian 12's libze-dev has them
    #[arg(long, value_name = "DIR", default_value = "/usr/include/level_zero")]
    headers: PathBuf,
}

impl Bindings {
    pub fn run(&self) -> Result<()> {
        let mut command = Command::new("bindgen");
        command.arg(self.headers.join("ze_ddi.h"));
        command.args(CALLS.iter().map(|call| format!("--allowlist-function=ze{call}")));
        command.args(TYPES.iter().map(|name| format!("--allowlist-type={name}")));
        command.args(["--dynamic-loading=Api", "--dynamic-link-require-all", "--raw-line", NOTICE]);
        command.args(["--no-doc-comments", "--no-prepend-enum-name", "--with-derive-default", "--wrap-unsafe-ops"]);
        command.args(["--rust-target=1.85", "--rust-edition=2024"]);
        command.arg("--rustfmt-configuration-file").arg(process::root().join("rustfmt.toml"));
        command.arg("--output").arg(process::root().join("backend-levelzero/sys/src/bindings.rs"));
        process::run(&mut command).context("this needs the headers, libclang and `cargo install bindgen-cli@0.72.1`")
    }
}
