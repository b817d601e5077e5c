// `node run.js PLAN` runs in Chromium what `cargo xtask browser` lists in the file PLAN, and prints the counts.

import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { pageTests } from "./page.js";

/**
 * @typedef {object} Plan
 * @property {string} chromium The program.
 * @property {string} url Where the page is served.
 * @property {string} screenshots A folder for them.
 * @property {string} shaderCache The folder of the scripts' compiled shaders.
 * @property {string[]} files All that scripts may read.
 * @property {string[]} scripts What runs on WebGPU.
 * @property {string[]} cpuScripts What runs without it.
 * @property {string[]} wgsl What Chromium compiles.
 */
/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").JSHandle<Library>} Handle */
/** @typedef {{anyspv: typeof import("../page/pkg/anyspv.js"), device: import("../page/pkg/anyspv.js").Device}} Library */

/** @type {Plan} */
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
/** A panic inside a future leaves its promise pending, and so does a kernel that never ends. */
const TIMEOUT_MS = 180_000;
const SLOW_MS = 10_000;
const counts = { passed: 0, failed: 0, skipped: 0 };

/**
 * Opens the page in a new browser. `trouble` is rejected by anything that the page logs as an error or loads from elsewhere.
 * @template T
 * @param {boolean} hasWebGpu
 * @param {(page: Page) => Promise<T>} prepare
 */
async function open(hasWebGpu, prepare) {
  const browser = await chromium.launch({
    executablePath: plan.chromium,
    // Chromium cannot start its sandbox as root.
    chromiumSandbox: process.getuid?.() !== 0,
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"],
  });
  const page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
  page.setDefaultTimeout(TIMEOUT_MS);
  /** @type {Promise<never>} */
  const trouble = new Promise((_, reject) => {
    page.on("pageerror", reject).on("crash", () => reject(new Error("the page crashed")));
    page.on("console", (message) => message.type() === "error" && reject(new Error(message.text())));
    page.on("request", (request) => request.url().includes(plan.url) || reject(new Error(`loaded ${request.url()}`)));
  });
  if (!hasWebGpu) await page.addInitScript(() => Reflect.deleteProperty(Navigator.prototype, "gpu"));
  await page.goto(plan.url);
  const ready = page.getByText(`Kernels run on ${hasWebGpu ? "wgpu" : "cpu"}`).waitFor();
  return { browser, trouble, prepared: await Promise.race([ready.then(() => prepare(page)), trouble]) };
}

/**
 * Runs tests in one browser, which is replaced after a failure. A test gives a reason if it is skipped.
 * @template T
 * @param {string} title
 * @param {boolean} hasWebGpu
 * @param {(page: Page) => Promise<T>} prepare
 * @param {[string, (prepared: T) => Promise<string | void>][]} tests
 */
async function group(title, hasWebGpu, prepare, tests) {
  const [start, before] = [Date.now(), counts.passed];
  let opened;
  for (const [name, test] of tests) {
    opened ??= await open(hasWebGpu, prepare);
    const begun = Date.now();
    let timer;
    /** @type {Promise<never>} */
    const timeout = new Promise((_, reject) => (timer = setTimeout(reject, TIMEOUT_MS, "it timed out")));
    try {
      const reason = await Promise.race([opened.trouble, timeout, test(opened.prepared)]);
      counts[reason ? "skipped" : "passed"] += 1;
      if (reason) console.log(`SKIP ${name} (${title}): ${reason}`);
    } catch (error) {
      counts.failed += 1;
      console.log(`FAIL ${name} (${title}): ${String(error).split("\n    at ")[0]}`);
      await opened.browser.close();
      opened = undefined;
    }
    clearTimeout(timer);
    if (Date.now() - begun > SLOW_MS) console.error(`${name} took ${Math.round((Date.now() - begun) / 1000)} s`);
  }
  await opened?.browser.close();
  console.log(`${title}: ${counts.passed - before} of ${tests.length} in ${Math.round((Date.now() - start) / 1000)} s`);
}

/**
 * @param {Page} page
 * @returns {Promise<Handle>}
 */
function library(page) {
  const files = plan.files.map((path) => ({ path, base64: readFileSync(path, "base64") }));
  return page.evaluateHandle(async (files) => {
    /** @type {Library["anyspv"]} */
    const anyspv = await import(`${location.origin}/pkg/anyspv.js`);
    for (const { path, base64 } of files) anyspv.mount(path, Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)));
    return { anyspv, device: await anyspv.Device.open() };
  }, files);
}

/** @param {string} name */
const libraryCase = (name) => (/** @type {Handle} */ handle) =>
  handle.evaluate(({ anyspv, device }, name) => anyspv.runCase(device, name), name);

/** @param {string} path */
const script = (path) => (/** @type {Handle} */ handle) =>
  handle.evaluate(({ anyspv, device }, [path, cache]) => anyspv.runScript(device, path, cache), [path, plan.shaderCache]);

/** @param {Page} page */
function compiler(page) {
  return page.evaluateHandle(async () => {
    const adapter = await navigator.gpu.requestAdapter();
    if (!adapter) throw new Error("Chromium has no adapter");
    return adapter.requestDevice({ requiredFeatures: /** @type {GPUFeatureName[]} */ ([...adapter.features]) });
  });
}

/** @param {string} path */
const compile = (path) => (/** @type {import("playwright-core").JSHandle<GPUDevice>} */ handle) =>
  handle.evaluate(async (device, code) => {
    const optional = { f16: "shader-f16", dual_source_blending: "dual-source-blending", primitive_index: "primitive-index" };
    for (const [extension, feature] of Object.entries(optional)) {
      if (code.includes(`enable ${extension};`) && !device.features.has(feature)) return `the adapter lacks ${feature}`;
    }
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    const error = messages.find((message) => message.type === "error");
    if (error) throw new Error(`line ${error.lineNum}: ${error.message}`);
  }, readFileSync(path, "utf8"));

await group("WGSL", true, compiler, plan.wgsl.map((path) => [path, compile(path)]));
const first = await open(false, library);
const cases = await first.prepared.evaluate(({ anyspv }) => anyspv.caseNames());
await first.browser.close();
for (const hasWebGpu of [true, false]) {
  const [where, scripts] = hasWebGpu ? ["on WebGPU", plan.scripts] : ["on the CPU device", plan.cpuScripts];
  await group(`library ${where}`, hasWebGpu, library, cases.map((name) => [name, libraryCase(name)]));
  await group(`scripts ${where}`, hasWebGpu, library, scripts.map((path) => [path, script(path)]));
  await group(`page ${where}`, hasWebGpu, async (page) => page, pageTests(plan.screenshots, hasWebGpu));
}
console.log(`${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`);
process.exitCode = counts.failed ? 1 : 0;
