// The page, driven as a user would.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page */
async function run(page) {
  await page.getByRole("button", { name: "Run" }).click();
  await page.locator("#results figure, #run-error:not(:empty)").first().waitFor();
  return (await page.locator("#results samp, #run-error").allTextContents()).join("");
}

/**
 * Drops a file on the page, and waits for what becomes of it.
 * @param {Page} page
 * @param {string} name
 * @param {Buffer} bytes
 */
async function drop(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle(({ name, bytes }) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
  }, { name, bytes: [...bytes] });
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await page.locator("#interface:visible, #module-error:visible").waitFor();
}

/** @param {Page} page */
async function save(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}

/**
 * @param {Page} page
 * @param {string} selector
 */
function pixels(page, selector) {
  return page.locator(selector).evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
    const { width, height } = canvas;
    return { width, data: [...(canvas.getContext("2d")?.getImageData(0, 0, width, height).data ?? [])] };
  });
}

/** @param {Page} page */
async function byKeyboard(page) {
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowDown");
  await page.getByText("push constant", { exact: true }).waitFor();
  await page.keyboard.press("Tab");
  for (const text of ["1, 2, 3", "10*3", "0.5"]) {
    await page.keyboard.press("Tab");
    await page.keyboard.type(text);
  }
  await page.keyboard.press("Enter");
  assert.equal(await page.textContent("#results samp"), "10.5, 11, 11.5");
}

/** @param {Page} page */
async function repairsAndRuns(page) {
  await page.selectOption("#sample", "collatz.spv");
  await page.selectOption("#target", "wgsl");
  assert.match(await page.innerText("#rows"), /numbers\s+storage buffer, read and written\s+0:0\s+u64/);
  assert.match(await page.innerText("#repairs"), /loops/);
  assert.equal(await run(page), "0, 1, 7, 2, 5, 8, 16, 111");
}

/** @param {Page} page */
async function blursAPicture(page) {
  await page.selectOption("#sample", "blur.wgsl");
  assert.equal(await run(page), "");
  const [{ width, data }, blurred] = [await pixels(page, "#given canvas"), await pixels(page, "#results canvas")];
  const taps = Array.from({ length: 49 }, (_, tap) => [(tap % 7) - 3, Math.floor(tap / 7) - 3]);
  const weights = taps.map(([x, y]) => Math.exp(-(x * x + y * y) / 4.5));
  for (let at = 4 * (3 * width + 3); at < 4 * (4 * width - 3); at += 1) {
    const sum = taps.reduce((sum, [x, y], tap) => sum + weights[tap] * data[at + 4 * (y * width + x)], 0);
    assert.ok(Math.abs(blurred.data[at] - sum / weights.reduce((a, b) => a + b)) <= 1, `byte ${at}`);
  }
}

/** @param {Page} page */
async function copiesAndSaves(page) {
  await page.selectOption("#sample", "saxpy.wgsl");
  await page.selectOption("#target", "wgsl");
  await page.click("#copy");
  await page.getByText("Copied").waitFor();
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /@compute/);
  assert.equal((await save(page)).bytes.toString(), await page.textContent("#code"));
  await page.selectOption("#target", "levelzero");
  assert.match(await page.innerText("#code"), /OpEntryPoint Kernel/);
  await page.selectOption("#target", "vulkan1.3");
  const { name, bytes } = await save(page);
  assert.equal(name, "saxpy.vulkan1.3.spv");
  await drop(page, name, bytes);
  assert.equal(await run(page), "3, 6, 9, 12, 15, 18, 21, 81");
}

/** @param {Page} page */
async function showsRefusals(page) {
  await page.selectOption("#sample", "triangle.wgsl");
  await page.selectOption("#entry", "shade (fragment)");
  await page.selectOption("#target", "levelzero");
  assert.match(await page.innerText("#output-error"), /Fragment entry point `shade` is not supported/);
  assert.ok(!(await page.isVisible("#code")) && !(await page.isVisible("#run")));
  await drop(page, "broken.wgsl", Buffer.from("fn main( {"));
  assert.match(await page.innerText("#module-error"), /^line 1, column 10/);
  await drop(page, "cut.spv", Buffer.from([3, 2, 35, 7, 0, 0]));
  assert.match(await page.innerText("#module-error"), /malformed/);
  await page.selectOption("#sample", "saxpy.wgsl");
  await page.getByLabel("x", { exact: true }).fill("1, two");
  assert.equal(await run(page), "x: `two` is not a number");
}

/** @param {Page} page */
async function keepsNamesAsText(page) {
  await page.selectOption("#sample", "collatz.spv");
  await page.selectOption("#target", "vulkan1.1");
  const module = (await save(page)).bytes.toString("latin1").replaceAll("numbers", "<i>n<b>");
  await drop(page, "<i>.spv", Buffer.from(module, "latin1"));
  await run(page);
  for (const id of ["#rows", "#fields", "#results", "#code"]) assert.match(await page.innerText(id), /<i>n<b>/);
  assert.equal(await page.locator("i, b").count(), 0);
}

/**
 * @param {string} screenshots
 * @param {boolean} hasWebGpu
 * @returns {[string, (page: Page) => Promise<void>][]}
 */
export function pageTests(screenshots, hasWebGpu) {
  /** @param {Page} page */
  async function fitsEachWidth(page) {
    for (const width of [1280, 360]) {
      await page.setViewportSize({ width, height: 800 });
      for (const show of [repairsAndRuns, blursAPicture, showsRefusals]) {
        await show(page);
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways");
        await page.screenshot({ path: `${screenshots}/${show.name}-${width}.png`, fullPage: true });
      }
    }
  }
  const running = [byKeyboard, repairsAndRuns, blursAPicture];
  const all = [...running, copiesAndSaves, showsRefusals, keepsNamesAsText, fitsEachWidth];
  return (hasWebGpu ? all : running).map((test) => [test.name, test]);
}
