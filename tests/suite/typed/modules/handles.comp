// Takes every kind of binding, and arrays of them.
layout(constant_id = 3) const float SCALE = 1;
layout(constant_id = 4) const uint LENGTH = 2;
layout(binding = 0) buffer Echo { float echo[]; };
layout(binding = 1) buffer Part { float values[LENGTH]; } parts[];
layout(binding = 2) uniform sampler2D combined[2];
layout(binding = 3) uniform texture2D apart;
layout(binding = 4) uniform sampler nearest;
layout(binding = 5, r32f) uniform image2D stored;
layout(binding = 6) buffer Unused { float unused[]; };

void main() {
    echo[0] = SCALE * parts[gl_NumWorkGroups.x].values[1];
    echo[1] = textureLod(combined[1], vec2(0.5), 0).x;
    echo[2] = textureLod(sampler2D(apart, nearest), vec2(0.5), 0).x;
    echo[3] = imageLoad(stored, ivec2(0)).x;
}
