export const SkillcPlugin = async ({ client, directory }) => {
  // A subagent has a session of its own, and belongs to the conversation of the root session.
  const rootSessionIds = new Map();
  const interruptedSessionIds = new Set();
  const sendSessionEvent = (name, sessionId, fields) =>
    sendEvent({
      hook_event_name: name,
      session_id: rootSessionIds.get(sessionId) ?? sessionId,
      agent_id: rootSessionIds.has(sessionId) ? sessionId : "",
      cwd: directory,
      ...fields,
    });

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const fields = { tool_name: tool, tool_input: args };
      const { denial } = await sendSessionEvent("PreToolUse", sessionID, fields);
      if (denial) throw new Error(denial);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const fields = { tool_name: tool, tool_input: args, tool_response: result };
      const { context } = await sendSessionEvent("PostToolUse", sessionID, fields);
      if (context && result.content) result.content.push({ type: "text", text: context });
      else if (context) result.output += `\n\n${context}`;
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      interruptedSessionIds.delete(sessionID);
      const typedParts = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typedParts.length) return;
      const prompt = typedParts.map((part) => part.text).join("\n");
      const { denial, context } = await sendSessionEvent("UserPromptSubmit", sessionID, { prompt });
      if (denial ?? context) typedParts.at(-1).text += `\n\n${denial ?? context}`;
    },
    "experimental.session.compacting": async ({ sessionID }, output) => {
      const { context } = await sendSessionEvent("SessionStart", sessionID, { source: "compact" });
      if (context) output.context.push(context);
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        const { id, parentID } = properties.info;
        rootSessionIds.set(id, rootSessionIds.get(parentID) ?? parentID);
      } else if (type === "session.created") {
        await sendSessionEvent("SessionStart", properties.info.id, { source: "startup" });
      } else if (type === "session.error") {
        interruptedSessionIds.add(properties.sessionID);
      } else if (type === "session.idle" && !interruptedSessionIds.has(properties.sessionID)) {
        const { denial } = await sendSessionEvent("Stop", properties.sessionID);
        const body = { parts: [{ type: "text", text: denial }] };
        if (denial) await client.session.promptAsync({ path: { id: properties.sessionID }, body });
      }
    },
  };
};
