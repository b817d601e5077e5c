//! What only the CPU device does.

mod findings;
mod running;

use anyspv::{Gpu, Options};

use crate::tools::glsl;

/// Runs `main` in workgroups of `lanes` invocations over a buffer `data`. The source starts on line 1.
///
/// `lane` and `id` are the local and the global invocation's index.
fn run(gpu: &Gpu, lanes: u32, groups: u32, source: &str, data: &[u32]) -> anyspv::Result<Vec<u32>> {
    let module = glsl(&format!(
        "layout(local_size_x = {lanes}) in;
        layout(binding = 0) coherent buffer Data {{ uint data[]; }};
        #define lane gl_LocalInvocationIndex
        #define id gl_GlobalInvocationID.x
        #line 1\n{source}"
    ));
    let (kernel, buffer) = (gpu.load_with(&module, &Options::new())?, gpu.upload(data)?);
    gpu.run(kernel.bind("Data", &buffer).groups(groups))?;
    buffer.to_vec()
}
