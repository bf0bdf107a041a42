// speedscope.js FILE: checks an export against speedscope's own schema, and prints its totals by leaf and by root.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import Ajv from "ajv";

const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const schema = read(new URL("node_modules/speedscope/dist/release/file-format-schema.json", import.meta.url));
const validate = new Ajv({ strict: false }).compile(schema);
const file = read(process.argv[2]);
assert(validate(file), JSON.stringify(validate.errors));
assert(!validate({ ...file, profiles: [{ type: "sampled" }] }), "the schema must be able to refuse a file");

const totals = new Map();
const add = (name, weight) => totals.set(name, (totals.get(name) ?? 0) + weight);
for (const { samples, weights } of file.profiles) {
  assert.equal(samples.length, weights.length);
  samples.forEach((stack, i) => {
    const names = stack.map((frame) => file.shared.frames[frame].name);
    add("all", weights[i]);
    add(names.at(-1), weights[i]);
    add(`root:${names[0]}`, weights[i]);
  });
}
for (const [name, total] of totals) console.log(name, total);
