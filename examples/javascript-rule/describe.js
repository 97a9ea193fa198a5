// Adds to rule.wasm what `herdr-hibernate rule inspect` shows, as custom sections.

import { appendFileSync } from "node:fs";
import { TextEncoder } from "node:util";

import project from "./package.json" with { type: "json" };

const sections = {
  "hibernate:name": project.name,
  version: project.version,
  description: project.description,
  "hibernate:settings": project.settings.map((setting) => JSON.stringify(setting)).join("\n"),
};

/**
 * A number in LEB128.
 * @param {number} value
 * @returns {number[]}
 */
function number(value) {
  return value < 128 ? [value] : [(value & 127) | 128, ...number(value >> 7)];
}

for (const [name, text] of Object.entries(sections)) {
  const body = [...number(name.length), ...new TextEncoder().encode(name + text)];
  appendFileSync("rule.wasm", Uint8Array.from([0, ...number(body.length), ...body]));
}
