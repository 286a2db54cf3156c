let session = {};
let isContinuation = false;
// Cline cannot extend a turn that has ended, so its reminder accompanies the next prompt.
let pendingReminder;

const sendAgentEvent = (name, snapshot, fields) =>
  sendEvent({
    hook_event_name: name,
    session_id: session.id ?? snapshot.conversationId,
    agent_id: snapshot.parentAgentId ? snapshot.agentId : "",
    cwd: session.cwd ?? process.cwd(),
    ...fields,
  });

async function sendStop(snapshot) {
  const { denial } = await sendAgentEvent("Stop", snapshot, { stop_hook_active: isContinuation });
  isContinuation ||= Boolean(denial);
  return { denial };
}

export default {
  name: "skillc",
  manifest: { capabilities: ["hooks"] },
  setup(_api, context) {
    session = { id: context.session?.sessionId, cwd: context.cwd };
    // Cline does not wait for this, so the first prompt may see the previous index.
    sendAgentEvent("SessionStart", {}, { source: "startup" });
  },
  hooks: {
    async beforeRun({ snapshot }) {
      if (snapshot.parentAgentId) return undefined;
      const parts = snapshot.messages.at(-1)?.content ?? [];
      const text = parts.map((part) => part.text ?? "").join("\n");
      // Only what the user typed is inside this element.
      const prompt = /<user_input[^>]*>(.*)<\/user_input>/s.exec(text)?.[1] ?? "";
      const { denial, context } = await sendAgentEvent("UserPromptSubmit", snapshot, { prompt });
      const appendContext = [pendingReminder, denial, context].filter(Boolean).join("\n\n");
      [pendingReminder, isContinuation] = [undefined, false];
      return appendContext ? { appendContext } : undefined;
    },
    async beforeTool({ snapshot, toolCall: { toolName }, input }) {
      const fields = { tool_name: toolName, tool_input: input };
      const { denial } = await (toolName === "submit_and_exit"
        ? sendStop(snapshot)
        : sendAgentEvent("PreToolUse", snapshot, fields));
      return denial ? { skip: true, reason: denial } : undefined;
    },
    async afterTool({ snapshot, toolCall: { toolName }, input, result }) {
      const response = { output: result.output, ...(result.isError && { error: true }) };
      const fields = { tool_name: toolName, tool_input: input, tool_response: response };
      const { context } = await sendAgentEvent("PostToolUse", snapshot, fields);
      return context ? { appendContext: context } : undefined;
    },
    async afterRun({ snapshot, result }) {
      if (snapshot.parentAgentId || result.status !== "completed") return;
      pendingReminder = (await sendStop(snapshot)).denial;
    },
  },
};
