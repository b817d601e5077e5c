//! Vertex and fragment shaders: what is reflected, reported and refused. Their pixels are the renderer's business.

use anyspv::builder::{Builder, Location, Vec2, Vec4};
use anyspv::{BindingKind, Error, Feature, Interpolation, Module, Options, SamplePoint, ScalarType, Semantic};
use anyspv::{Stage, StageBuiltin, Target, Varying};

use super::{count, legalize, legalize_for, output};
use crate::devices;
use crate::tools::{self, Validator};

const COLOUR: &str = "layout(location = 0) out vec4 colour;";

fn vertex(source: &str) -> Module {
    tools::shader("vert", source)
}

fn fragment(source: &str) -> Module {
    tools::shader("frag", source)
}

/// Such as `3.2 light.rays[1] f32x2`.
fn listed(all: &[Varying]) -> Vec<String> {
    let one = |varying: &Varying| match varying.semantic {
        Semantic::Location { location, component, .. } => {
            let name = varying.name.as_deref().unwrap_or_default();
            format!("{location}.{component} {name} {}x{}", varying.element, varying.lanes)
        }
        _ => format!("{:?}", varying.builtin().unwrap()),
    };
    all.iter().map(one).collect()
}

#[test]
fn the_interface_is_listed_by_location() {
    let module = vertex(
        "layout(location = 0) in mat2x3 frame;
        layout(location = 2) in dvec4 wide;
        layout(location = 4) in int unread;
        layout(location = 1) out Light { noperspective centroid vec2 rays[2]; flat uint id; } light;
        layout(location = 5, component = 3) out float last;
        invariant gl_Position;
        void main() { gl_Position = vec4(frame[1], wide.w + gl_InstanceIndex); }",
    );
    let reflection = module.reflect(&Options::new()).unwrap();
    assert_eq!((reflection.stage, reflection.workgroup_size), (Stage::Vertex, [1; 3]));
    let inputs = ["0.0 frame[0] f32x3", "1.0 frame[1] f32x3", "2.0 wide f64x4", "4.0 unread i32x1", "InstanceIndex"];
    assert_eq!(listed(&reflection.inputs), inputs);
    assert!(reflection.inputs.iter().map(|input| input.used).eq([false, true, true, false, true]));
    let outputs =
        ["1.0 light.rays[0] f32x2", "2.0 light.rays[1] f32x2", "3.0 light.id u32x1", "5.3 last f32x1", "Position"];
    assert_eq!(listed(&reflection.outputs), outputs);
    let (ray, id) = (&reflection.outputs[1], &reflection.outputs[2]);
    assert_eq!((ray.interpolation, ray.position), (Interpolation::Linear, SamplePoint::Centroid));
    assert_eq!((id.interpolation, id.element), (Interpolation::Flat, ScalarType::U32));
    assert!(reflection.outputs[4].invariant);

    // Legalized code has the same outputs, and only the inputs that it reads.
    let again = output(&legalize(&module).unwrap()).reflect(&Options::new()).unwrap();
    assert_eq!(again.outputs, reflection.outputs);
    assert_eq!(listed(&again.inputs), [inputs[1], inputs[2], inputs[4]]);
}

#[test]
fn members_of_per_vertex_count_only_where_they_are_written() {
    let features = |body: &str| {
        let code = legalize(&vertex(&format!("layout(location = 0) in int at; void main() {{ {body} }}"))).unwrap();
        (code.features().to_string(), count(&output(&code), "PointSize"))
    };
    assert_eq!(features("gl_Position = vec4(at);"), (String::new(), 0));
    assert_eq!(features("gl_Position[at] = 1.0; gl_ClipDistance[0] = 1.0;"), ("clip-distances".into(), 0));
    assert_eq!(features("gl_CullDistance[0] = gl_PointSize = 1.0;"), ("cull-distances".into(), 1));
}

#[test]
fn extensions_pass_through_to_vulkan_and_are_named_for_wgsl() {
    let sampler = "layout(binding = 0) uniform sampler2D image;";
    let scene = "layout(binding = 0) uniform accelerationStructureEXT scene;";
    let query = "rayQueryEXT q; rayQueryInitializeEXT(q, scene, 0, 255, vec3(0), 0, vec3(1), 9); while (rayQueryProceedEXT(q)) {}
        colour = rayQueryGetIntersectionObjectToWorldEXT(q, true)[3].xyzx;";
    let sparse = "if (!sparseTexelsResidentARB(sparseTextureClampARB(image, gl_FragCoord.xy, 1.0, colour))) discard;";
    let interlock = "beginInvocationInterlockARB(); colour = vec4(1); endInvocationInterlockARB();";
    for (extensions, declarations, body, word) in [
        ("EXT_multiview", "", "colour = vec4(gl_ViewIndex);", "ViewIndex"),
        ("EXT_fragment_shading_rate", "", "colour = vec4(gl_ShadingRateEXT);", "ShadingRate"),
        ("EXT_fragment_shader_barycentric", "", "colour = gl_BaryCoordEXT.xyzx;", "BaryCoord"),
        (
            "EXT_fragment_shader_barycentric",
            "layout(location = 0) pervertexEXT in vec4 all3[3];",
            "colour = all3[2];",
            "PerVertexKHR",
        ),
        ("ARB_shader_stencil_export", "", "gl_FragStencilRefARB = 3;", "FragStencilRef"),
        ("ARB_fragment_shader_interlock", "layout(pixel_interlock_ordered) in;", interlock, "PixelInterlockOrderedEXT"),
        ("ARB_sparse_texture2 ARB_sparse_texture_clamp", sampler, sparse, "OpImageSparseSampleImplicitLod"),
        ("EXT_ray_query", scene, query, "OpRayQueryInitializeKHR"),
        (
            "",
            "layout(location = 0) in vec4 v[2];",
            "colour = interpolateAtOffset(v[int(gl_FragCoord.x)], vec2(0.25));",
            "Interpolate",
        ),
    ] {
        let enabled: String =
            extensions.split_whitespace().map(|name| format!("#extension GL_{name} : require\n")).collect();
        let module = fragment(&format!("{enabled}{COLOUR} {declarations} void main() {{ {body} }}"));
        let code = legalize(&module).unwrap_or_else(|error| panic!("{word}: {error}"));
        assert!(output(&code).disassemble().contains(word), "{word}");
        let mut validator = Validator::new("vulkan1.1");
        validator.add("old", module.legalize(&Target::vulkan_1_1(), &Options::new()).unwrap().spirv().unwrap());
        validator.run().unwrap();
        let error = module.legalize(&Target::wgsl(), &Options::new()).unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }) && error.to_string().contains(word), "{word}: {error}");
    }
}

#[test]
fn an_acceleration_structure_is_a_binding_that_is_only_read() {
    let module = fragment(
        "#extension GL_EXT_ray_query : require
        layout(binding = 3) uniform accelerationStructureEXT scene;
        void main() { rayQueryEXT q; rayQueryInitializeEXT(q, scene, 0, 255, vec3(0), 0, vec3(1), 9); }",
    );
    let code = legalize(&module).unwrap();
    let slot = &code.slots()[0];
    assert_eq!((slot.binding, slot.kind, slot.access.write), (3, BindingKind::AccelerationStructure, false));
    assert!(!code.features().contains(Feature::FragmentStores));
}

#[test]
fn transform_feedback_keeps_each_offset() {
    let module = vertex(
        "layout(location = 0, xfb_buffer = 1, xfb_stride = 64, xfb_offset = 8) out vec2 pairs[2];
        layout(location = 2) out float uncaptured;
        void main() { pairs[1] = vec2(1); uncaptured = 2; }",
    );
    let text = output(&legalize(&module).unwrap()).disassemble();
    let offsets: Vec<_> = text.lines().filter_map(|line| Some(line.split_once(" Offset ")?.1.trim())).collect();
    assert_eq!(offsets, ["8", "16"]);
    assert_eq!((text.matches("XfbBuffer 1").count(), text.matches("XfbStride 64").count()), (2, 2));
}

#[test]
fn other_stages_are_refused_by_name() {
    let module = tools::shader("geom", "layout(points) in; layout(points, max_vertices = 1) out; void main() {}");
    assert_eq!(module.entry_points().count(), 0);
    assert!(module.reflect(&Options::new()).unwrap_err().to_string().contains("the Geometry entry point `main`"));
}

#[test]
fn no_device_loads_a_shader_and_each_says_what_to_do() {
    let module = fragment(&format!("{COLOUR} void main() {{ colour = vec4(1); }}"));
    let errors = devices::all().iter().map(|gpu| gpu.load(&module).map(drop).unwrap_err());
    for error in errors.chain([legalize_for(&module, &Target::level_zero()).unwrap_err()]) {
        let text = error.to_string();
        assert!(
            text.contains("the Fragment entry point `main`") && text.contains("legalize it for Vulkan or WGSL"),
            "{text}"
        );
    }
}

#[test]
fn an_instruction_of_the_wrong_stage_and_a_wrong_interface_are_refused() {
    let module = |model: &str, decorations: &str, body: &str| {
        tools::assemble(&format!(
            r#"OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint {model} %main "main" %a %b
            {decorations}
            %void = OpTypeVoid
            %action = OpTypeFunction %void
            %float = OpTypeFloat 32
            %to_float = OpTypePointer Output %float
            %one = OpConstant %float 1
            %a = OpVariable %to_float Output
            %b = OpVariable %to_float Output
            %main = OpFunction %void None %action
            %entry = OpLabel
            OpStore %a %one
            {body}
            OpFunctionEnd"#
        ))
    };
    let at = |location| format!("OpDecorate %a Location {location}\n");
    for (model, decorations, body, cause) in [
        ("Vertex", at(0), "%d = OpDPdx %float %one\nOpStore %a %d\nOpReturn", "only a fragment shader"),
        ("Vertex", at(0), "OpKill", "OpKill cannot end a block"),
        ("Vertex", String::new(), "OpReturn", "has no Location"),
        ("Vertex", at(0) + "OpDecorate %b Location 0", "OpReturn", "overlap"),
        ("Vertex", at(0) + "OpDecorate %a Component 4", "OpReturn", "Component"),
        ("Vertex", at(5000), "OpReturn", "a location is 5000"),
        ("Vertex", "OpDecorate %a BuiltIn FragDepth".into(), "OpReturn", "the builtin FragDepth"),
        ("Vertex", "OpDecorate %a BuiltIn Position".into(), "OpReturn", "wrong type for the builtin Position"),
        ("Vertex", format!("OpExecutionMode %main DepthLess\n{}", at(0)), "OpReturn", "only a fragment shader has"),
        ("Fragment", format!("OpExecutionMode %main OriginLowerLeft\n{}", at(0)), "OpReturn", "OriginLowerLeft"),
    ] {
        let error = legalize(&module(model, &decorations, body)).unwrap_err().to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn the_builder_writes_valid_shaders_beside_a_kernel() {
    let b = Builder::vertex("corners");
    let scale = b.push_constant::<f32>("scale");
    let flat = Location::new(1).interpolated(Interpolation::Flat, SamplePoint::Center);
    b.set_position(b.input::<Vec4<f32>>("position", 0) * scale);
    b.output("uv", 0, b.input::<Vec2<f32>>("uv", 1));
    b.output("weight", flat, b.instance_index().cast::<f32>());
    let paint = || {
        let uv = b.input::<Vec2<f32>>("uv", 0);
        b.if_(!b.front_facing(), || b.discard());
        b.set_depth(b.frag_coord().z() * b.input::<f32>("weight", flat));
        b.output("slope", 0, uv.ddx() + uv.ddy());
        Ok(())
    };
    b.shader("paint", Stage::Fragment, paint).unwrap();
    let count = || {
        b.buffer::<u32>("data").set(b.global_id().x(), 1);
        Ok(())
    };
    b.entry_point("count", [8, 1, 1], count).unwrap();
    let module = b.finish().unwrap();
    let mut validator = Validator::new("vulkan1.2");
    validator.add("built", module.words());
    validator.run().unwrap();

    assert!(module.stages().eq([("corners", Stage::Vertex), ("paint", Stage::Fragment), ("count", Stage::Compute)]));
    let reflect = |options: Options| module.reflect(&options);
    assert_eq!(reflect(Options::new()).unwrap().entry_point, "count");
    let paint = reflect(Options::new().stage(Stage::Fragment)).unwrap();
    assert_eq!(listed(&paint.inputs), ["0.0 uv f32x2", "1.0 weight f32x1", "FragCoord", "FrontFacing"]);
    assert_eq!(listed(&paint.outputs), ["0.0 slope f32x2", "FragDepth"]);
    let error = reflect(Options::new().entry("paint").stage(Stage::Vertex)).unwrap_err().to_string();
    assert!(error.contains("no vertex entry point `paint`; it has `corners` (vertex)"), "{error}");
}

#[test]
fn the_builder_names_a_mistake_of_stage() {
    let mistake = |b: Builder, write: fn(&Builder)| {
        write(&b);
        b.finish().unwrap_err().to_string()
    };
    assert!(mistake(Builder::vertex("main"), |b| b.discard()).contains("only a fragment shader has `discard`"));
    assert!(mistake(Builder::vertex("main"), |b| b.set_depth(0.5)).contains("cannot write the builtin FragDepth"));
    assert!(mistake(Builder::new("main", [1; 3]), |b| _ = b.frag_coord()).contains("only the entry point of a vertex"));
    assert!(mistake(Builder::fragment("main"), |b| b.output("flag", 0, true)).contains("`flag` is a bool"));
    let two_types = |b: &Builder| _ = (b.input::<f32>("a", 0), b.input::<u32>("a", 0));
    assert!(mistake(Builder::fragment("main"), two_types).contains("location 0 has two types"));
}

#[cfg(feature = "naga")]
mod wgsl {
    use super::*;

    fn wgsl(module: &Module, options: &Options) -> String {
        let text = module.legalize(&Target::wgsl(), options).unwrap().wgsl().unwrap();
        Module::from_wgsl(&text).unwrap();
        text
    }

    fn refusal(module: &Module) -> String {
        module.legalize(&Target::wgsl(), &Options::new()).unwrap_err().to_string()
    }

    #[test]
    fn y_is_negated_between_the_languages_unless_the_user_chooses() {
        let spirv = vertex("layout(location = 0) in vec4 p; void main() { gl_Position = p; }");
        let text = "@vertex fn main(@location(0) p: vec4f) -> @builtin(position) vec4f { return p; }";
        let text = Module::from_wgsl(text).unwrap();
        let flips = |module: &Module, target: Target, options: Options| {
            let code = module.legalize(&target, &options).unwrap();
            code.report().iter().any(|change| change.what == "positions with Y negated")
        };
        let [vulkan, wgsl] = [Target::vulkan_1_3, Target::wgsl];
        assert!(flips(&spirv, wgsl(), Options::new()) && flips(&text, vulkan(), Options::new()));
        assert!(!flips(&spirv, vulkan(), Options::new()) && !flips(&text, wgsl(), Options::new()));
        assert!(
            !flips(&spirv, wgsl(), Options::new().flip_y(false))
                && flips(&spirv, vulkan(), Options::new().flip_y(true))
        );
        assert_eq!(count(&Module::from_words(text.words()).unwrap(), "OpFNegate"), 1);
    }

    #[test]
    fn a_point_size_other_than_one_needs_the_users_word() {
        let sized = |body| vertex(&format!("layout(location = 0) in float size; void main() {{ {body} }}"));
        wgsl(&sized("if (size > 0) gl_PointSize = 1.0;"), &Options::new());
        let (any, place) = (
            sized("gl_PointSize = size;"),
            fragment(&format!("{COLOUR} void main() {{ colour = gl_PointCoord.xyxy; }}")),
        );
        assert!(refusal(&any).contains("PointSize") && refusal(&any).contains("--drop-point-size"));
        assert!(refusal(&place).contains("PointCoord"));
        assert!(!wgsl(&any, &Options::new().drop_point_size()).contains("size"));
        assert!(wgsl(&place, &Options::new().drop_point_size()).contains("0.5f"));
    }

    #[test]
    fn the_text_says_what_to_bind_and_what_to_enable() {
        let module = vertex(
            "layout(push_constant) uniform Push { vec3 offset; };
            layout(location = 20) out float far;
            void main() { gl_Position = vec4(offset, gl_BaseInstance); gl_ClipDistance[0] = far = 1.0; }",
        );
        let code = module.legalize(&Target::wgsl(), &Options::new()).unwrap();
        assert_eq!(code.draw_constants(), [(StageBuiltin::BaseInstance, 16)]);
        assert!(code.features().iter().eq([Feature::ClipDistances]));
        let text = wgsl(&module, &Options::new());
        for line in [
            "// @group(0) @binding(999): uniform, at least 32 bytes: push constants, offset at byte 0",
            "// Write the draw's BaseInstance at byte 16 of the push constants",
            "// Needs 21 locations between the stages, above the default maxInterStageShaderVariables of 16",
            "enable clip_distances;",
        ] {
            assert!(text.lines().any(|found| found == line), "{line}\n{text}");
        }
        let error = module.legalize(&Target::wgsl(), &Options::new().without(Feature::ClipDistances)).unwrap_err();
        assert!(matches!(error, Error::Unsupported { missing: Some(Feature::ClipDistances), .. }));
    }

    #[test]
    fn the_proof_of_uniformity_is_waived_only_for_derivatives() {
        let waives = |value| {
            let module = fragment(&format!("{COLOUR} void main() {{ if (gl_FragCoord.x > 8) colour = {value}; }}"));
            wgsl(&module, &Options::new()).contains("diagnostic(off, derivative_uniformity);")
        };
        assert!(waives("fwidth(gl_FragCoord)") && !waives("gl_FragCoord"));
    }

    /// Lavapipe ends every loop after a while, so no picture shows this.
    #[test]
    fn no_loop_waits_for_a_kill_to_end_it() {
        let search = "for (int i = 0;; i++) for (int j = 0; j < n; j++) if (i * j == n) discard;";
        let module = fragment(&format!("layout(location = 0) flat in int n; void main() {{ {search} }}"));
        let text = wgsl(&module, &Options::new());
        let end_of_loops = text.find("\n    loop {").and_then(|start| Some(start + text[start..].find("\n    }")?));
        assert!(text.find("discard").unwrap() > end_of_loops.unwrap(), "{text}");
    }

    #[test]
    fn what_webgpu_lacks_is_refused_by_name() {
        let data = "layout(binding = 0) buffer Data { uint data; };";
        for (module, cause) in [
            (vertex(&format!("{data} void main() {{ data = 1; }}")), "`vertex-stores`"),
            (vertex("void main() { gl_CullDistance[0] = 1; }"), "CullDistance"),
            (vertex("layout(location = 0) in double wide; void main() { gl_Position = vec4(wide); }"), "64-bit"),
            (fragment(&format!("{COLOUR} void main() {{ colour = vec4(gl_ClipDistance[0]); }}")), "ClipDistance"),
            (fragment(&format!("{COLOUR} void main() {{ colour = gl_SamplePosition.xyxy; }}")), "SamplePosition"),
            (
                fragment(&format!("layout(early_fragment_tests) in; {data} void main() {{ data = 1; }}")),
                "EarlyFragmentTests",
            ),
            (fragment(&format!("{data} void main() {{ data = 1; memoryBarrierBuffer(); }}")), "barriers"),
        ] {
            legalize(&module).unwrap();
            assert!(refusal(&module).contains(cause), "{cause}: {}", refusal(&module));
        }
    }
}
