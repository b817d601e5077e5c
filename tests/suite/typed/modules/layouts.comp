// Writes a number of its own to each member. The test defines LAYOUT.
#extension GL_EXT_scalar_block_layout : enable
struct Inner { vec3 p; float16_t h; uint8_t b; };
struct Item { int8_t a; vec3 v; float f; mat3 m; float s[3]; Inner inner; Inner inners[2]; uint64_t big; int16_t t; };
layout(binding = 0, LAYOUT) buffer Data { uint count; layout(row_major) mat2x3 r; Item items[]; } data;

void main() {
    data.count = data.items.length();
    data.r = mat2x3(1, 2, 3, 4, 5, 6);
    data.items[1].a = int8_t(-7);
    data.items[1].v = vec3(8, 9, 10);
    data.items[1].f = 11;
    data.items[1].m = mat3(12, 13, 14, 15, 16, 17, 18, 19, 20);
    data.items[1].s = float[](21, 22, 23);
    data.items[1].inner = Inner(vec3(24, 25, 26), 27.0hf, uint8_t(28));
    data.items[1].inners[1] = Inner(vec3(29, 30, 31), 32.0hf, uint8_t(33));
    data.items[1].big = 34ul << 40;
    data.items[1].t = -35s;
}
