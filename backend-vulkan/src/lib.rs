//! The Vulkan backend of anyspv.
