// The page's behaviour. All that comes from a module is set as text, never as markup.

import init, { Device, Job, Picture, Shader, sample } from "./pkg/anyspv.js";

/** The longest side of a picture, so that the CPU device finishes too. */
const MAX_SIDE = 1024;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function get(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id */
const part = (id) => get(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {...(Node | string)} children
 */
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/**
 * Runs `work`, and shows its error, or none, in the element `id`.
 * @param {string} id
 * @param {() => unknown} work
 */
async function attempt(id, work) {
  part(id).textContent = "";
  try {
    await work();
  } catch (error) {
    const isTrap = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
    const message = error instanceof Error ? error.message : String(error);
    part(id).textContent = isTrap ? `anyspv stopped (${message}). Reload the page to go on.` : message;
  }
}

const samples = get("sample", HTMLSelectElement);
const entries = get("entry", HTMLSelectElement);
const targets = get("target", HTMLSelectElement);
/** @type {{name: string, shader: Shader} | undefined} */
let module;
/** @type {Job | undefined} */
let job;
/** @type {import("./pkg/anyspv.js").Output | undefined} */
let output;
/** @type {Picture} */
let picture;
/** @type {Device} */
let device;

/**
 * @param {string} name
 * @param {() => Uint8Array | Promise<Uint8Array>} read
 */
function load(name, read) {
  return attempt("module-error", async () => {
    module = job = undefined;
    for (const id of ["entry-label", "interface", "run", "output"]) part(id).hidden = true;
    module = { name, shader: new Shader(await read()) };
    entries.replaceChildren(...module.shader.entries().map((entry) => make("option", entry)));
    part("entry-label").hidden = entries.length < 2;
    showEntry();
  });
}

function showEntry() {
  if (!module) return;
  for (const id of ["interface", "run", "output"]) part(id).hidden = true;
  const rows = module.shader.interface(entries.selectedIndex);
  const cells = rows.map((row) => [row.name, row.kind, row.place, row.holds].map((text) => make("td", text)));
  part("file-name").textContent = module.name;
  part("rows").replaceChildren(...cells.map((row) => make("tr", ...row)));
  part("interface").hidden = part("output").hidden = false;
  showOutput();
  job = Job.of(module.shader, entries.selectedIndex);
  if (job) showForm(job);
}

function showOutput() {
  output = undefined;
  attempt("output-error", () => (output = module?.shader.legalize(entries.selectedIndex, targets.value)));
  showCode();
}

function showCode() {
  /** @param {string[]} lines */
  const items = (lines = []) => (lines.length ? lines : ["None"]).map((line) => make("li", line));
  part("repairs").replaceChildren(...items(output?.repairs));
  part("changes").replaceChildren(...items(output?.changes));
  part("code").textContent = output?.text ?? "";
  part("copied").textContent = "";
  for (const id of ["made", "copy", "save"]) part(id).hidden = !output;
}

/** @param {Job} job */
function showForm(job) {
  /** @param {string} value */
  const field = (value) => (/** @type {string} */ name) => make("label", name, Object.assign(make("input"), { value }));
  const fields = [...job.buffers().map(field("1, 2, 3, 4, 5, 6, 7, 27")), ...job.constants().map(field("2"))];
  part("fields").replaceChildren(...fields);
  get("threads", HTMLInputElement).value = "";
  part("hint").hidden = fields.length === 0;
  part("picture-label").hidden = part("given").hidden = !job.takesPicture();
  for (const id of ["results", "run-error"]) part(id).replaceChildren();
  part("run").hidden = false;
}

/**
 * @param {Picture} shown
 * @param {string} name
 */
function draw({ width, height, pixels }, name) {
  const canvas = Object.assign(make("canvas"), { width, height, role: "img", ariaLabel: name });
  canvas.getContext("2d")?.putImageData(new ImageData(new Uint8ClampedArray(pixels), width, height), 0, 0);
  return canvas;
}

/** @param {Blob} file */
async function setPicture(file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  const context = new OffscreenCanvas(width, height).getContext("2d");
  if (!context) throw new Error("this browser cannot read a picture");
  context.drawImage(bitmap, 0, 0, width, height);
  picture = new Picture(width, height, new Uint8Array(context.getImageData(0, 0, width, height).data.buffer));
  part("given").replaceChildren(make("figcaption", `Picture, ${width} × ${height}`), draw(picture, "The picture"));
}

async function run() {
  const started = job;
  if (!started) return;
  const fields = [...part("fields").querySelectorAll("input")].map((input) => input.value);
  const running = make("p", "Running…");
  part("results").replaceChildren(running);
  const threads = get("threads", HTMLInputElement).value;
  const results = await started.run(device, fields, picture, threads).finally(() => running.remove());
  if (job !== started) return;
  const figures = results.map(({ name, numbers, picture }) =>
    make("figure", make("figcaption", name), picture ? draw(picture, name) : make("samp", numbers ?? "")),
  );
  part("results").replaceChildren(...(figures.length ? figures : ["The kernel ran, and writes nothing."]));
}

function save() {
  if (!module || !output) return;
  const extension = targets.value === "wgsl" ? "wgsl" : `${targets.value}.spv`;
  const href = URL.createObjectURL(new Blob([new Uint8Array(output.bytes)]));
  Object.assign(make("a"), { href, download: `${module.name.replace(/\.\w+$/, "")}.${extension}` }).click();
  URL.revokeObjectURL(href);
}

/** @param {File | undefined} file */
function take(file) {
  if (file?.type.startsWith("image/")) {
    attempt(job ? "run-error" : "module-error", () => setPicture(file));
  } else if (file) {
    samples.value = "";
    load(file.name, async () => new Uint8Array(await file.arrayBuffer()));
  }
}

function listen() {
  samples.onchange = () => load(samples.value, () => sample(samples.value));
  entries.onchange = () => attempt("module-error", showEntry);
  targets.onchange = showOutput;
  for (const input of ["file", "picture-file"].map((id) => get(id, HTMLInputElement))) {
    input.onchange = () => {
      take(input.files?.[0]);
      // The same file may be chosen again after an edit.
      input.value = "";
    };
  }
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    if (event.dataTransfer?.files.length) event.preventDefault();
    take(event.dataTransfer?.files[0]);
  };
  part("form").onsubmit = (event) => {
    event.preventDefault();
    attempt("run-error", run);
  };
  part("save").onclick = save;
  part("copy").onclick = () =>
    attempt("output-error", async () => {
      await navigator.clipboard.writeText(output?.text ?? "");
      part("copied").textContent = "Copied";
    });
}

await attempt("module-error", async () => {
  await init();
  device = await Device.open();
  await setPicture(new Blob([new Uint8Array(sample("rings.png"))]));
  listen();
  await load(samples.value, () => sample(samples.value));
  const fallback = device.name.startsWith("cpu") ? ", as this browser has no WebGPU" : "";
  part("device").textContent = `Kernels run on ${device.name}${fallback}.`;
});
