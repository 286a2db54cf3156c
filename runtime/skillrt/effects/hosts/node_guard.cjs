// Calls one guard script: node node_guard.cjs SCRIPT FD_OR_PATH, with its argument on standard input.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");

// How long work that the guard did not await may continue, such as writing a file.
const GRACE_MS = 500;
const [script, target] = process.argv.splice(2);

function serializeEntries(context) {
  return new Map(Object.entries(context).map(([key, value]) => [key, JSON.stringify(value)]));
}

// Compared here, since a round trip through JavaScript can alter numbers that the guard did not change.
function findChanges(before, context) {
  const after = serializeEntries(context);
  const keys = [...new Set([...before.keys(), ...after.keys()])];
  const changed = keys.filter((key) => before.get(key) !== after.get(key));
  return Object.fromEntries(changed.map((key) => [key, JSON.parse(after.get(key) ?? "null")]));
}

// Values such as "false", [], {ok: false} and {error: "why"} are truthy, but most likely mean no.
function isAmbiguous(value) {
  if (typeof value === "string") return value.trim().toLowerCase() === "false";
  if (typeof value !== "object") return false;
  const fields = Object.values(value);
  return fields.length === 0 || fields.includes(false) || Boolean(value.error);
}

function toBoolean(value, isPassedField) {
  if (!value || value === true || !(isPassedField || isAmbiguous(value))) return Boolean(value);
  const type = Array.isArray(value) ? "array" : typeof value;
  throw `${isPassedField ? "`passed`" : "its result"} must be true or false, got a value of type ${type}`;
}

async function callGuard() {
  const argument = JSON.parse(readFileSync(0, "utf8"));
  const { context } = argument;
  const before = serializeEntries(context);
  const loaded = await import(pathToFileURL(script));
  const guard = [loaded, loaded.default ?? {}]
    .flatMap((exported) => [exported.default, exported.guard, exported.check])
    .find((candidate) => typeof candidate === "function");
  if (!guard) throw "it exports no function as its default, `guard` or `check`";
  const result = await guard(argument);
  const explained = result !== null && typeof result === "object" && "passed" in result;
  return {
    passed: toBoolean(explained ? await result.passed : result, explained),
    reason: explained && result.reason ? String(result.reason) : undefined,
    changes: findChanges(before, context),
  };
}

callGuard()
  .catch((error) => {
    const line = /:(\d+):\d+\)?$/.exec(String(error?.stack).split("\n").find((frame) => frame.includes(script)));
    return { error: String(error) + (line ? ` (line ${line[1]})` : "") };
  })
  .then((result) => {
    writeFileSync(Number(target) || target, JSON.stringify(result));
    setTimeout(process.exit, GRACE_MS).unref();
  });
