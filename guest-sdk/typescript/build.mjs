// Turns the project in the current folder into a component: node build.mjs OUTPUT. `diffwarden policy build` runs it.

import { spawnSync } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire, SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";

import { componentize } from "@bytecodealliance/componentize-js";
import { build } from "esbuild";

/** @type {(path: string) => string} */
const inSdk = (path) => fileURLToPath(new URL(path, import.meta.url));

/** esbuild drops types without looking at them. */
function checkTypes() {
  const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
  if (spawnSync(process.execPath, [tsc, "--noEmit"], { stdio: "inherit" }).status !== 0) process.exit(1);
}

/** @returns {Promise<string>} One module, which ends with the table that `src/guest.ts` finds lines in. */
async function bundle() {
  const contents = `
    import * as exported from "./src/policy.ts";
    import { serve } from ${JSON.stringify(inSdk("src/guest.ts"))};
    export const guest = serve(exported);`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: process.cwd() },
    alias: { "diffwarden-sdk": inSdk("src/index.ts") },
    external: ["diffwarden:*"],
    bundle: true,
    format: "esm",
    target: "es2023",
    sourcemap: "external",
    outfile: "bundle.js",
    write: false,
  });
  /** @type {(suffix: string) => string} */
  const output = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix))?.text ?? "";
  // eslint-disable-next-line @typescript-eslint/no-unsafe-argument -- esbuild has just written it.
  const table = origins(output(".js"), new SourceMap(JSON.parse(output(".map"))));
  return `${output(".js")}\nvar diffwardenOrigins = ${JSON.stringify(table)};\n`;
}

/** @type {(code: string, map: SourceMap) => Record<number, [number, string][]>} */
function origins(code, map) {
  const foreign = [relative(".", inSdk("src")), "node_modules/", "<stdin>"];
  /** @type {Record<number, [number, string][]>} */
  const table = {};
  for (const [line, text] of code.split("\n").entries()) {
    for (const { index } of text.matchAll(/\w+/g)) {
      const entry = map.findEntry(line, index);
      if (!("originalSource" in entry) || foreign.some((part) => entry.originalSource.includes(part))) continue;
      const origin = `${entry.originalSource}:${entry.originalLine + 1}`;
      const starts = (table[line + 1] ??= []);
      if (starts.at(-1)?.[1] !== origin) starts.push([starts.length === 0 ? 0 : index, origin]);
    }
  }
  return table;
}

checkTypes();
const folder = await mkdtemp(join(tmpdir(), "diffwarden-"));
try {
  const sourcePath = join(folder, "bundle.js");
  await writeFile(sourcePath, await bundle());
  // The other features stay on: the host's inert WASI answers them better than a bare trap would.
  const { component } = await componentize({
    sourcePath,
    witPath: inSdk("../../wit"),
    worldName: "policy",
    disableFeatures: ["fetch-event"],
  });
  await writeFile(process.argv[2] ?? "policy.wasm", component);
} catch (error) {
  process.stderr.write(`${error instanceof Error ? error.message : String(error)}\n`);
  process.exitCode = 1;
} finally {
  await rm(folder, { recursive: true });
}
