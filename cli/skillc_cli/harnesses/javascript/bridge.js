import { execFile } from "node:child_process";

// Sends `event` to the hook, in Claude Code's format. A hook that fails or is missing has no verdict.
function sendEvent(event) {
  const [program, ...args] = COMMAND;
  return new Promise((resolve) => {
    const options = { timeout: TIMEOUT_MS, windowsHide: true };
    const child = execFile(program, args, options, (_error, stdout) => resolve(parseVerdict(stdout)));
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify(event));
  }).catch(() => ({}));
}

function parseVerdict(stdout) {
  try {
    const output = JSON.parse(stdout);
    return { denial: output.reason, context: output.hookSpecificOutput?.additionalContext };
  } catch {
    return {};
  }
}
