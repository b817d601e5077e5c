//! What a module asks of its caller. It is the same for every target.

use crate::{
    DataType, Error, Features, ImageClass, ImageType, ImageUse, Number, Result, ScalarType, Stage, Texel, Varying,
};

/// The interface of one specialized entry point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reflection {
    /// The entry point's name.
    pub entry_point: String,
    /// What it is for.
    pub stage: Stage,
    /// A vertex or a fragment shader's inputs: the locations in order, and then the builtins that it uses.
    pub inputs: Vec<Varying>,
    /// Its outputs, in the same order.
    pub outputs: Vec<Varying>,
    /// Invocations in a workgroup, along each axis. A vertex or a fragment shader has one.
    pub workgroup_size: [u32; 3],
    /// The size of subgroup that the module requires, if it requires one.
    pub subgroup_size: Option<u32>,
    /// Bytes of workgroup memory in use, apart from `unsized_local_arguments`.
    pub workgroup_memory: u32,
    /// The `__local` arguments of a Kernel module, by name or else by number, that need a size from
    /// [`Options::local_memory`](crate::Options::local_memory) before it can be legalized or run.
    pub unsized_local_arguments: Vec<String>,
    /// Buffers and images, by set and binding. A Kernel module's pointer argument `n` is set 0, binding `n`.
    pub bindings: Vec<Binding>,
    /// The members of the push-constant block, or a Kernel module's by-value arguments.
    pub push_constants: Vec<PushConstant>,
    /// The size of that block in bytes.
    pub push_size: u32,
    /// Specialization constants, by id.
    pub spec_constants: Vec<SpecConstant>,
    /// The features that the code uses, whatever the module declares.
    pub features: Features,
    /// Why running needs [`Options::trusted`](crate::Options::trusted), if it does.
    pub needs_trust: Option<String>,
}

impl Reflection {
    /// Refuses a binding that the code uses, but that no device can be given.
    pub(crate) fn check_bindable(&self) -> Result<()> {
        self.bindings.iter().filter(|binding| binding.is_used()).try_for_each(Binding::check_bindable)
    }
}

/// What a binding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BindingKind {
    /// A storage buffer.
    Storage,
    /// A uniform buffer.
    Uniform,
    /// An image or a texel buffer, perhaps with its sampler. [`Binding::image`] says more.
    Image,
    /// A sampler.
    Sampler,
    /// What ray queries search. They pass through to Vulkan, and no device binds one.
    AccelerationStructure,
}

/// What the code does to a binding. A binding with neither flag is unused, and need not be bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// It may be read, or asked for its length.
    pub read: bool,
    /// It may be written.
    pub write: bool,
}

/// One descriptor, or one pointer argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Binding {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The argument's number, in a Kernel module.
    pub argument: Option<u32>,
    /// Every name that it goes by, best first: its variables, their blocks, and a block's only member.
    pub names: Vec<String>,
    /// What it holds.
    pub kind: BindingKind,
    /// What the code does to it.
    pub access: Access,
    /// How many descriptors it takes: 1, unless it is an array. `None` is an array whose length is left open.
    pub count: Option<u32>,
    /// The type of its scalars, if they all have one type.
    pub element: Option<ScalarType>,
    /// The fewest bytes that may be bound: all that precedes a run-time array.
    pub min_size: u32,
    /// The stride of the run-time array that ends it, if one does.
    pub stride: Option<u32>,
    /// The members of its structs, flattened, up to 1,024. There are none if it holds just one thing, or one array.
    pub members: Vec<Member>,
    /// The type of the whole buffer, if it is one: a struct, which has no name if the module declares no block. Of several
    /// views it is the first that the code uses.
    pub ty: Option<DataType>,
    /// Whether the code declares it in several ways, or accesses it as another type than it declares.
    pub has_several_views: bool,
    /// The type of its image, if it holds one.
    pub image: Option<ImageType>,
    /// What the code does with its image or its sampler.
    pub image_use: ImageUse,
}

/// A member of a struct in a buffer, which is no struct or array of structs itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The way to it, such as `particles[].position`, with positions where the module gives no names.
    pub name: String,
    /// Its first byte within the buffer, in the first element of each array that holds it.
    pub offset: u32,
    /// Its size in bytes, with any padding inside it. A run-time array has none.
    pub size: u32,
    /// The type of its scalars.
    pub element: Option<ScalarType>,
}

impl Binding {
    /// Whether the code touches it. One that it does not touch need not be bound.
    pub fn is_used(&self) -> bool {
        self.access.read || self.access.write
    }

    pub(crate) fn label(&self) -> String {
        format!("binding {}", self.short_label())
    }

    pub(crate) fn short_label(&self) -> String {
        match self.names.first() {
            Some(name) => format!("`{name}` ({}:{})", self.set, self.binding),
            None => format!("{}:{}", self.set, self.binding),
        }
    }

    fn check_bindable(&self) -> Result<()> {
        let what = match self.image {
            Some(ImageType { multisampled: true, .. }) => "a multisampled image",
            Some(ImageType { class: ImageClass::Attachment(_), .. }) => "an input attachment",
            Some(ImageType { texel: Texel::Sint64 | Texel::Uint64, .. }) => "an image of 64-bit texels",
            _ if self.kind == BindingKind::AccelerationStructure => "an acceleration structure",
            _ if self.count.is_none() => {
                return Err(Error::Argument(format!(
                    "{} is an array without a length; give one with `Options::descriptor_count`",
                    self.label()
                )));
            }
            _ => return Ok(()),
        };
        Err(Error::unsupported(self.label(), format!("it is {what}, which no device binds"), None))
    }
}

/// A member of the push-constant block, or a by-value argument.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PushConstant {
    /// Its name, or its position in decimal where the module gives none.
    pub name: String,
    /// The argument's number, in a Kernel module.
    pub argument: Option<u32>,
    /// Its first byte within the block.
    pub offset: u32,
    /// Its size in bytes, with any padding inside it.
    pub size: u32,
    /// Each of its scalars in memory order, as an offset within the block and a type.
    pub scalars: Vec<(u32, ScalarType)>,
    /// Its type.
    pub ty: DataType,
    /// Whether the code may read it. One that it cannot read need not be given.
    pub used: bool,
}

/// A specialization constant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its name, where the module gives one.
    pub name: Option<String>,
    /// Its type.
    pub ty: ScalarType,
    /// The value in force: the one given, or else the module's default.
    pub value: Number,
}
